"""Builds a program that comes with an operator: an aclnn example, a GE example or a unit test."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opwright.chips import Chip
from opwright.sim.build import compiler, cpp_text, cube_kernels, kernel, toolchain
from opwright.sim.build.errors import BuildError
from opwright.sim.build.folder import aclnn_sources
from opwright.sim.build.source_trees import SourceTrees
from opwright.sim.build.toolchain import Unit
from opwright.sim.definition import Definition
from opwright.sim.run import requests

_ACLNN_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<][^">\n]*aclnn[^">\n]*[">]', re.MULTILINE)
_UNIT_TEST_RUNTIME = toolchain.runtime("host_runtime.cpp", "host_shapes.cpp", "unit_tests.cpp", "legacy_library.cpp")


@dataclass(frozen=True)
class Example:
    program: bytes
    is_graph: bool = False
    note: str = ""


def build(file: Path, trees: SourceTrees, chip: Chip, definition: Definition, host: Sequence[Unit]) -> Example:
    """The headers that `file` includes tell its kind. `host` is the operator's host code."""
    text = cpp_text.read(file)
    search = trees.search(file, trees.folder / "op_graph")
    if _includes(text, "gtest.h"):
        if compiler.is_zig():
            raise BuildError(
                f"{file.name} needs GoogleTest, which the compiler from the package ziglang cannot link. "
                "Install both with `apt-get install g++ libgtest-dev`."
            )
        test = _ours("host/unit_tests") + toolchain.include(file)
        if _includes(text, "tikicpulib.h"):
            uses_cube = _kernel_uses_the_cube(trees.folder)
            head = _kernel_test_head(file, chip, definition, uses_cube=uses_cube)
            units = [*kernel.runtime(chip, uses_cube=uses_cube), _UNIT_TEST_RUNTIME]
            units.append(Unit(head + test, kernel.Build.WATCHED.value, search))
        else:
            units = [*kernel.runtime(chip), _UNIT_TEST_RUNTIME, Unit(_ours("host/host") + test, (), search)]
        return Example(toolchain.program([*units, *host], libraries=("-lgtest_main", "-lgtest", "-pthread")))
    if _includes(text, "ge_api.h"):
        unit = Unit(_ours("host/graph") + toolchain.include(file), (), search)
        return Example(toolchain.program([*kernel.runtime(chip), unit]), is_graph=True)
    return _aclnn_example(file, toolchain.in_place_of(file, _ACLNN_INCLUDE.sub("", text)), trees, chip, definition)


def _includes(text: str, header: str) -> bool:
    return bool(re.search(rf'^[ \t]*#[ \t]*include[ \t]*["<](\S*/)?{re.escape(header)}', text, re.MULTILINE))


def _ours(header: str) -> str:
    return f'#include "opwright/{header}.h"\n'


def _kernel_uses_the_cube(folder: Path) -> bool:
    files = (path for path in folder.glob("op_kernel/**/*") if path.is_file())
    return any(cube_kernels.uses_the_cube(path.read_text("latin-1")) for path in files)


def _kernel_test_head(file: Path, chip: Chip, definition: Definition, *, uses_cube: bool) -> str:
    """The test's own CMake file gives the dtypes."""
    cmake = "".join(path.read_text(errors="replace") for path in file.parent.glob("CMakeLists.txt"))
    macros = dict(re.findall(r"-D(DTYPE_\w+)=(\w+)", re.sub("#.*", "", cmake))) | {
        "TILING_KEY_VAR": kernel.RUN_TIME_KEY
    }
    return kernel.head(chip, macros, uses_cube=uses_cube) + _ours("cpu_debug") + kernel.tiling_structs(definition)


def _aclnn_example(file: Path, text: str, trees: SourceTrees, chip: Chip, definition: Definition) -> Example:
    """Links the operator's own aclnn layer if that builds, and otherwise the one derived from its OpDef."""
    runtime = kernel.runtime(chip)
    note = ""
    if layer := aclnn_sources(trees.folder):
        headers = "".join(map(toolchain.include, sorted(layer[0].parent.glob("aclnn_*.h"))))
        units = [Unit(_ours("host/aclnn_layer") + toolchain.include(path), (), trees.search(path)) for path in layer]
        search = trees.search(file, layer[0].parent)
        units.append(Unit(_ours("host/aclnn") + "#define ACLNN_API\n" + headers + text, (), search))
        try:
            return Example(toolchain.program([*runtime, *units]))
        except BuildError as error:
            note = f"note: the aclnn layer in op_api is left out, because with it {error}\n"
    unit = Unit(_derived_layer(definition) + text, (), trees.search(file))
    return Example(toolchain.program([*runtime, unit]), note=note)


def _derived_layer(definition: Definition) -> str:
    op_type = definition.op_type
    names = [f"argument{n}" for n in range(len(requests.parameter_names(definition)))]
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
