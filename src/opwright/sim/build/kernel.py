"""Builds an operator's kernel as the vendor's build does: for one combination of dtypes and one tiling key."""

import enum
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opwright.chips import Chip
from opwright.sim.build import cpp_text, cube_kernels, key_selections, template_keys, toolchain, ub_variables
from opwright.sim.build.folder import Entry
from opwright.sim.build.source_trees import SourceTrees
from opwright.sim.build.toolchain import HOME, Search, Unit
from opwright.sim.definition import Definition
from opwright.sim.tensor_types import BY_NUMBER

_RUNTIME = Unit(toolchain.include(HOME / "runtime/kernel_runtime.cpp"), ("-O2",))
_REGISTER_RUNTIME = Unit(toolchain.include(HOME / "runtime/registers/all.cpp"), ("-O2",))
_CUBE_RUNTIME = Unit(toolchain.include(HOME / "runtime/cube/all.cpp"), ("-O2",))
# Kernels for the cube unit ask for the toolkit's version, which is that of acl_base.h.
_CUBE_MACROS = {"SIM_CUBE": 1, "ASC_DEVKIT_MAJOR": 9, "ASC_DEVKIT_MINOR": 0, "ASC_DEVKIT_VERSION_NUM": 90_000_000}
RUN_TIME_KEY = "::sim::TilingKey()"  # with which one build serves every tiling key

_KEY_USE = re.compile(rb"TILING_KEY_IS\s*\(|TILING_KEY_VAR")
_PLAIN_KEY_TEST = re.compile(rb"^[^#\n]*\bif\s*\(\s*TILING_KEY_IS\s*\(", re.MULTILINE)
_TYPE_MACROS = '#include "opwright/type_macros.h"\n'
_FEW_KEYS = 4
_DEFAULT_TILING = re.compile(r"^\s*REGISTER_TILING_DEFAULT\(\s*([\w:]+)\s*\)", re.MULTILINE)
_VECTOR_FUNCTION = re.compile(rb"__VEC_SCOPE__|__sim[dt]_vf__")
_LAUNCH = re.compile(r"(?<![\w:])([\w:]+)(<[^;{}()#]{0,500}?>|)(\s*)<<<(?!>)([^;{}]{1,500}?)>>>")
_REAL_LAUNCH = r'::sim::Launcher([&](auto... simArguments) { \1\2(simArguments...); }, "\1", ::sim::Site::Here(),\3\4)'
_NO_LAUNCH = r"([](auto...) {}(\4), [](auto...) {})\3"  # beside an operator's kernel, in a wrapper that nothing calls


class Build(enum.Enum):
    """The compiler's flags for a kernel. ThreadSanitizer's calls before each access go to `pointers.cpp`.

    The DWARF is version 4, which is the one that `line_table` reads.
    """

    QUICK = ("-O1",)  # a kernel that follows a pointer into a tensor is stopped, to be built as WATCHED
    WATCHED = ("-O1", "-gdwarf-4", "-g1", "-fsanitize=thread")
    DESCRIBED = ("-O1", "-gdwarf-4", "-fsanitize=thread")  # with the fields of its structs
    DEBUG = ("-O0", "-gdwarf-4", "-fsanitize=thread")


def build(
    trees: SourceTrees,
    entry: Entry,
    chip: Chip,
    definition: Definition,
    types: Mapping[str, int],
    plan: Mapping[str, Any],
    kind: Build,
) -> bytes:
    search = trees.search(entry.file)
    key = plan["key"]
    macros = _tensor_macros(definition, types)
    is_shared = kind != Build.DEBUG and not entry.is_template and _may_share_a_build(entry.file, chip, macros, search)
    macros["TILING_KEY_VAR"] = RUN_TIME_KEY if is_shared else f"{key}ULL"
    call = _entry_call(entry, definition, plan)
    source = _source(entry.file, _NO_LAUNCH, entry)
    texts = _texts(_TYPE_MACROS + source, macros, chip, search)
    uses_cube = any(map(cube_kernels.uses_the_cube, texts))

    selection = key_selections.Selection()
    if uses_cube and entry.is_template and any(map(key_selections.are_in, texts)):
        defines = _chip_defines(chip, {**macros, "ASCENDC_TPL_PRE": 1})
        expanded = Unit(defines + _TYPE_MACROS + source, (), search).expanded()
        selection = key_selections.selected(expanded, key, template_keys.numbers_by_name(plan))
    text = (
        _TYPE_MACROS
        + tiling_structs(definition, key)
        + _default_tiling(selection.tiling_struct or _late_default(entry.file))
        + source
        + _kernel_type(selection.kernel_type, key)
    )
    if uses_cube and any(map(cube_kernels.tests_the_kind, texts)):
        return _program(_one_for_each_kind(text, call, macros, chip, search, kind), chip)
    return _program([_unit(text + _main(call), macros, chip, search, kind)], chip)


def _tensor_macros(definition: Definition, types: Mapping[str, int]) -> dict[str, object]:
    """The macros by which a kernel knows each tensor's dtype and format."""
    formats = {p.name: p.format for p in definition.parameters}
    macros: dict[str, object] = {}
    for name, number in types.items():
        if number in BY_NUMBER:
            macros[f"DTYPE_{name.upper()}"] = BY_NUMBER[number].cpp
            macros[f"ORIG_DTYPE_{name.upper()}"] = number
            macros[f"FORMAT_{name.upper()}"] = formats[name]
    return macros


def _entry_call(entry: Entry, definition: Definition, plan: Mapping[str, Any]) -> str:
    function = entry.symbol
    if entry.is_template:
        function += f"<{', '.join(template_keys.arguments(plan))}>"
    count = len(definition.parameters) + 2  # with the workspace and the tiling data
    if any(p.is_computed for p in definition.outputs):
        count += 1  # the table of the shapes that the kernel decides
    return f"sim::Call<{count}>(&{function}, arguments);"


def _one_for_each_kind(
    text: str, call: str, macros: Mapping[str, object], chip: Chip, search: Search, kind: Build
) -> list[Unit]:
    """The kernel as it is built for a cube core, and for a vector core."""
    suffix = "OnCube"  # which the toolchain adds to each symbol of the cube core's unit

    def unit(ending: str, *, is_cube: bool) -> Unit:
        whole = cube_kernels.for_one_kind(chip, is_cube=is_cube) + text + ending
        return _unit(whole, macros, chip, search, kind, uses_cube=True)

    cube_entry = f'extern "C" void simEntry(uint8_t** arguments) {{ {call} }}\n'
    declaration = f'extern "C" void simEntry{suffix}(uint8_t** arguments);\n'
    main = _main(f"if (sim::onCubeCore) simEntry{suffix}(arguments); else {call}")
    return [replace(unit(cube_entry, is_cube=True), suffix=suffix), unit(declaration + main, is_cube=False)]


def _main(call: str) -> str:
    return f"int main() {{ sim::RunJob([](uint8_t** arguments) {{ {call} }}); }}\n"


def _kernel_type(name: str | None, key: int) -> str:
    return f'static const bool simIsSelected = sim::Declare({{"", {name}, true, {key}ULL}});\n' if name else ""


def build_program(files: Sequence[Path], trees: SourceTrees, chip: Chip, *, debug: bool) -> bytes:
    kind = Build.DEBUG if debug else Build.WATCHED
    units = [_unit(_source(file, _REAL_LAUNCH), {"SIM_PROGRAM": 1}, chip, trees.search(file), kind) for file in files]
    return _program(units, chip)


def _program(units: Sequence[Unit], chip: Chip) -> bytes:
    uses_cube = any(_defines(_CUBE_MACROS) in unit.prelude + unit.text for unit in units)
    return toolchain.program([*runtime(chip, uses_cube=uses_cube), *units])


def runtime(chip: Chip, *, uses_cube: bool = False) -> list[Unit]:
    units = [_RUNTIME]
    if chip.has_registers:
        units.append(_REGISTER_RUNTIME)
    if uses_cube:
        units.append(_CUBE_RUNTIME)
    return units


def first_build(entry: Entry, trees: SourceTrees, chip: Chip) -> Build:
    """A kernel with vector functions is sure to follow pointers, so it is WATCHED from the start, to save a build."""
    sources = listing_unit(entry.file, chip, {}, trees.search(entry.file)).sources() if chip.has_registers else []
    return Build.WATCHED if any(_VECTOR_FUNCTION.search(path.read_bytes()) for path in sources) else Build.QUICK


def head(chip: Chip, macros: Mapping[str, object], *, uses_cube: bool) -> str:
    """What the vendor's build puts before a kernel's source."""
    if uses_cube:
        macros = {**macros, **_CUBE_MACROS}
    return _chip_defines(chip, macros) + '#include "opwright/kernel.h"\n'


def listing_unit(file: Path, chip: Chip, macros: Mapping[str, object], search: Search) -> Unit:
    """A unit whose `sources` are those of a kernel on this chip."""
    return Unit(_chip_defines(chip, macros) + toolchain.include(file), (), search)


def _chip_defines(chip: Chip, macros: Mapping[str, object]) -> str:
    mode = {"HIGH_PERFORMANCE": 1}  # the implementation mode that the vendor's build defaults to
    return _defines({"__NPU_ARCH__": chip.architecture, **dict(chip.macros), **mode, **macros})


def _defines(macros: Mapping[str, object]) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


def _texts(text: str, macros: Mapping[str, object], chip: Chip, search: Search) -> list[str]:
    """`text`, and that of each of the user's files that it includes."""
    numbers = (HOME / "include/opwright/type_macros.h").read_text()  # a listing opens none of our headers
    sources = Unit(_chip_defines(chip, macros) + text.replace(_TYPE_MACROS, numbers), (), search).sources()
    return [text, *(path.read_text("latin-1") for path in sources)]


def _unit(
    text: str, macros: Mapping[str, object], chip: Chip, search: Search, kind: Build, *, uses_cube: bool = False
) -> Unit:
    texts = _texts(text, macros, chip, search)
    uses_cube = uses_cube or any(map(cube_kernels.uses_the_cube, texts))
    before = _defines(macros)
    edits: list[Callable[[str], str]] = []
    if any(map(ub_variables.are_in, texts)):
        before += ub_variables.BEFORE_EDITING
        edits.append(ub_variables.placed)
    if uses_cube and any(map(cube_kernels.needs_editing, texts)):
        before += cube_kernels.BEFORE_EDITING
        edits.append(cube_kernels.edited)
    prelude = head(chip, {}, uses_cube=uses_cube)
    if kind in (Build.QUICK, Build.WATCHED):
        return Unit(before + text, kind.value, search, prelude, tuple(edits))
    return Unit(prelude + before + text, kind.value, search, edits=tuple(edits))  # too rare to precompile


def _may_share_a_build(file: Path, chip: Chip, macros: Mapping[str, object], search: Search) -> bool:
    """Whether the kernel has only a few keys, and tests them in plain `if` statements alone."""
    unit = listing_unit(file, chip, macros, search)
    text = b"".join(path.read_bytes() for path in unit.sources())
    tests = len(_PLAIN_KEY_TEST.findall(text))
    return tests <= _FEW_KEYS and tests == len(_KEY_USE.findall(text))


def _default_tiling(struct: str | None) -> str:
    return f"#undef SIM_DEFAULT_TILING\n#define SIM_DEFAULT_TILING {struct}\n" if struct else ""


def _late_default(file: Path) -> str | None:
    """The vendor's build reads REGISTER_TILING_DEFAULT from the text, so it may come after GET_TILING_DATA."""
    before, *registered = _DEFAULT_TILING.split(cpp_text.read(file))
    if len(registered) == 2 and re.search(r"^\s*GET_TILING_DATA\(", before, re.MULTILINE):
        return str(registered[0])
    return None


def _source(file: Path, launch: str, entry: Entry | None = None) -> str:
    """Includes a file. If it launches kernels or its entry needs another name, a copy with the same lines serves."""
    written = cpp_text.read(file)
    text = _LAUNCH.sub(launch, written)
    if entry:
        text = re.sub(rf"(__global__[\w\s]+void\s+){entry.function}\b", rf"\1{entry.symbol}", text)
    return toolchain.include(file) if text == written else toolchain.in_place_of(file, text)


def tiling_structs(definition: Definition, key: int | None = None) -> str:
    """The structs of `BEGIN_TILING_DATA_DEF`. One may be registered for a single key, as OpType_KEY."""
    chosen = definition.tilings.get(f"{definition.op_type}_{key}") or definition.tilings.get(definition.op_type)
    structs = [f"struct alignas(8) {name} {{ {fields} }};\n" for name, fields in definition.structs.items()]
    if chosen:
        structs.append(f"using SimDefaultTiling = {chosen};\n")
    return "".join(structs)
