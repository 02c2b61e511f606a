"""Builds a program that comes with an operator: an aclnn example, a GE example or a unit test."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opwright.chips import Chip
from opwright.sim.build import cube_kernels, kernel, toolchain
from opwright.sim.build.source_trees import SourceTrees
from opwright.sim.build.toolchain import BuildError, Unit
from opwright.sim.definition import Definition
from opwright.sim.run import requests

_ACLNN_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<][^">\n]*aclnn[^">\n]*[">]', re.MULTILINE)
_FAKERS = toolchain.runtime("host_runtime.cpp", "host_shapes.cpp", "unit_tests.cpp", "legacy_library.cpp")


@dataclass(frozen=True)
class Example:
    program: bytes
    is_graph: bool = False
    note: str = ""


def build(file: Path, trees: SourceTrees, chip: Chip, definition: Definition, host: Sequence[Unit]) -> Example:
    """Its kind is known by the headers that it includes. `host` is the operator's host code."""
    text, search = file.read_text("utf-8-sig", "replace"), trees.search(file, trees.folder / "op_graph")
    if _includes(text, "gtest.h"):
        head = _ours("host/host")
        flags: tuple[str, ...] = ()
        runtime = kernel.runtime(chip)
        if _includes(text, "tikicpulib.h"):
            parts = (path for path in trees.folder.glob("op_kernel/**/*") if path.is_file())
            uses_cube = any(cube_kernels.uses_the_cube(path.read_text("latin-1")) for path in parts)
            head, flags = _kernel_test_head(file, chip, definition, uses_cube=uses_cube), kernel.Build.WATCHED.value
            runtime = [*runtime, *[kernel.CUBE_RUNTIME] * uses_cube]
        unit = Unit(head + _ours("host/unit_tests") + toolchain.include(file), flags, search)
        libraries = ("-lgtest_main", "-lgtest", "-pthread")
        return Example(toolchain.program([*runtime, _FAKERS, unit, *host], libraries=libraries))
    if _includes(text, "ge_api.h"):
        unit = Unit(_ours("host/graph") + toolchain.include(file), (), search)
        return Example(toolchain.program([*kernel.runtime(chip), unit]), is_graph=True)
    return _aclnn_example(file, toolchain.in_place_of(file, _ACLNN_INCLUDE.sub("", text)), trees, chip, definition)


def _includes(text: str, header: str) -> bool:
    return bool(re.search(rf'^[ \t]*#[ \t]*include[ \t]*["<](\S*/)?{re.escape(header)}', text, re.MULTILINE))


def _ours(header: str) -> str:
    return f'#include "opwright/{header}.h"\n'


def _kernel_test_head(file: Path, chip: Chip, definition: Definition, *, uses_cube: bool) -> str:
    """The test's own CMake file gives the dtypes."""
    cmake = "".join(path.read_text(errors="replace") for path in file.parent.glob("CMakeLists.txt"))
    macros = dict(re.findall(r"-D(DTYPE_\w+)=(\w+)", re.sub("#.*", "", cmake))) | {"TILING_KEY_VAR": kernel.LATE_KEY}
    return (
        kernel.head(chip, {**macros, **(kernel.CUBE if uses_cube else {})})
        + _ours("cpu_debug")
        + kernel.tiling_structs(definition)
    )


def _aclnn_example(file: Path, text: str, trees: SourceTrees, chip: Chip, definition: Definition) -> Example:
    """With the operator's own aclnn layer if that builds, and otherwise with the one derived from its OpDef."""
    note, folder, runtime = "", trees.folder, kernel.runtime(chip)
    if layer := [path for name in ("op_api", "op_host/op_api") for path in sorted((folder / name).glob("*.cpp"))]:
        headers = "".join(map(toolchain.include, sorted(layer[0].parent.glob("aclnn_*.h"))))
        units = [Unit(_ours("host/aclnn_layer") + toolchain.include(path), (), trees.search(path)) for path in layer]
        search = trees.search(file, layer[0].parent)
        units.append(Unit(_ours("host/aclnn") + "#define ACLNN_API\n" + headers + text, (), search))
        try:
            return Example(toolchain.program([*runtime, *units]))
        except BuildError as error:
            note = f"note: the aclnn layer in op_api is left out, because with it {error}\n"
    return Example(toolchain.program([*runtime, Unit(_derived(definition) + text, (), trees.search(file))]), note=note)


def _derived(definition: Definition) -> str:
    op_type, names = definition.op_type, [f"argument{n}" for n in range(len(requests.parameter_names(definition)))]
    parameters = "".join(f"sim::Argument {name}, " for name in names)
    outputs = {output.name for output in definition.outputs}
    inputs = [
        f"{{{place}, {json.dumps(p.name)}}}" for place, p in enumerate(definition.inputs) if p.name not in outputs
    ]
    return f"""{_ours("host/aclnn")}
inline aclnnStatus aclnn{op_type}GetWorkspaceSize({parameters}uint64_t* size, aclOpExecutor** call, SIM_SITE)
{{ return sim::Plan({{"{op_type}", {{{", ".join(names)}}}}}, {{{", ".join(inputs)}}}, size, call, site); }}
inline aclnnStatus aclnn{op_type}(void* workspace, uint64_t size, aclOpExecutor* call, aclrtStream stream, SIM_SITE)
{{ return sim::Execute(workspace, size, call, stream, site); }}
"""
