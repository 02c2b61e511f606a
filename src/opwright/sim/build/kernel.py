"""Builds an operator's kernel as the vendor's build does: for one combination of dtypes and one tiling key."""

import enum
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opwright.chips import Chip
from opwright.sim.build import cube_kernels, key_selections, toolchain, ub_variables
from opwright.sim.build.folder import Entry
from opwright.sim.build.source_trees import SourceTrees
from opwright.sim.build.toolchain import HOME, CallError, Search, Unit
from opwright.sim.definition import Definition
from opwright.sim.tensor_types import BY_NUMBER

_RUNTIME = Unit(toolchain.include(HOME / "runtime/kernel_runtime.cpp"), ("-O2",))
_REGISTER_RUNTIME = Unit(toolchain.include(HOME / "runtime/registers/all.cpp"), ("-O2",))
CUBE_RUNTIME = Unit(toolchain.include(HOME / "runtime/cube/all.cpp"), ("-O2",))
# Kernels for the cube unit ask for the toolkit's version, which is that of acl_base.h.
CUBE = {"SIM_CUBE": 1, "ASC_DEVKIT_MAJOR": 9, "ASC_DEVKIT_MINOR": 0, "ASC_DEVKIT_VERSION_NUM": 90_000_000}
LATE_KEY = "::sim::TilingKey()"

_INTEGER, _PLAIN, _DATA_TYPE, _BOOL = range(4)  # as `sim::KeyField::Kind`
_ANY_OF_A_TENSOR = 100_000_000  # ASCENDC_TPL_INPUT and ASCENDC_TPL_OUTPUT start here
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
    macros: dict[str, object] = {}
    formats = {p.name: p.format for p in (*definition.inputs, *definition.outputs)}
    for name, number in types.items():
        if number in BY_NUMBER:
            upper = name.upper()
            macros |= {
                f"DTYPE_{upper}": BY_NUMBER[number].cpp,
                f"ORIG_DTYPE_{upper}": number,
                f"FORMAT_{upper}": formats[name],
            }
    late = kind != Build.DEBUG and not entry.is_template and _may_share_a_build(entry.file, chip, macros, search)
    macros["TILING_KEY_VAR"] = LATE_KEY if late else f"{plan['key']}ULL"
    function = entry.symbol + (f"<{', '.join(_template_arguments(plan))}>" if entry.is_template else "")
    count = len(definition.inputs) + len(definition.outputs) + any(p.is_computed for p in definition.outputs) + 2
    source = _source(entry.file, _NO_LAUNCH, entry)
    texts = _texts(_TYPE_MACROS + source, macros, chip, search)
    uses_cube, selection = any(map(cube_kernels.uses_the_cube, texts)), key_selections.Selection()
    if uses_cube and entry.is_template and any(map(key_selections.are_in, texts)):
        expanded = Unit(
            _chip_defines(chip, {**macros, "ASCENDC_TPL_PRE": 1}) + _TYPE_MACROS + source, (), search
        ).expanded()
        selection = key_selections.selected(expanded, plan["key"], _key_values(plan))
    parts = [
        _TYPE_MACROS,
        tiling_structs(definition, plan["key"]),
        _default_tiling(selection.tiling_struct or _late_default(entry.file)),
        source,
        _kernel_type(selection.kernel_type, plan["key"]),
    ]
    text, call = "".join(parts), f"sim::Call<{count}>(&{function}, arguments);"
    if uses_cube and any(map(cube_kernels.tests_the_kind, texts)):
        return _program(_one_for_each_kind(text, call, macros, chip, search, kind), chip)
    return _program([_unit(text + _main(call), macros, chip, search, kind)], chip)


def _one_for_each_kind(
    text: str, call: str, macros: Mapping[str, object], chip: Chip, search: Search, kind: Build
) -> list[Unit]:
    """The kernel as it is built for a cube core, and for a vector core."""
    suffix, signature = "OnCube", 'extern "C" void simEntry{}(uint8_t** arguments)'
    cube = f"{cube_kernels.for_one_kind(chip, is_cube=True)}{text}{signature.format('')} {{ {call} }}\n"
    vector = f"{cube_kernels.for_one_kind(chip, is_cube=False)}{text}{signature.format(suffix)};\n"
    vector += _main(f"if (sim::onCubeCore) simEntry{suffix}(arguments); else {call}")
    units = [_unit(each, macros, chip, search, kind, uses_cube=True) for each in (cube, vector)]
    return [replace(units[0], suffix=suffix), units[1]]


def _main(call: str) -> str:
    return f"int main() {{ sim::RunJob([](uint8_t** arguments) {{ {call} }}); }}\n"


def _kernel_type(name: str | None, key: int) -> str:
    return f'static const bool simIsSelected = sim::Declare({{"", {name}, true, {key}ULL}});\n' if name else ""


def build_program(files: Sequence[Path], trees: SourceTrees, chip: Chip, *, debug: bool) -> bytes:
    kind = Build.DEBUG if debug else Build.WATCHED
    units = [_unit(_source(file, _REAL_LAUNCH), {"SIM_PROGRAM": 1}, chip, trees.search(file), kind) for file in files]
    return _program(units, chip)


def _program(units: Sequence[Unit], chip: Chip) -> bytes:
    uses_cube = any(_defines(CUBE) in unit.prelude + unit.text for unit in units)
    return toolchain.program([*runtime(chip), *[CUBE_RUNTIME] * uses_cube, *units])


def runtime(chip: Chip) -> list[Unit]:
    return [_RUNTIME, _REGISTER_RUNTIME] if chip.has_registers else [_RUNTIME]


def first_build(entry: Entry, trees: SourceTrees, chip: Chip) -> Build:
    """Only to save a build: a kernel that takes pointers for certain is watched from the start."""
    sources = listing_unit(entry.file, chip, {}, trees.search(entry.file)).sources() if chip.has_registers else []
    return Build.WATCHED if any(_VECTOR_FUNCTION.search(path.read_bytes()) for path in sources) else Build.QUICK


def head(chip: Chip, macros: Mapping[str, object]) -> str:
    """What the vendor's build puts before a kernel's source."""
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
    places, uses_cube = any(map(ub_variables.are_in, texts)), uses_cube or any(map(cube_kernels.uses_the_cube, texts))
    declares = uses_cube and any(map(cube_kernels.needs_editing, texts))
    text = _defines(macros) + "#undef __ubuf__\n" * places + "#undef __vector__\n" * declares + text
    edits = (*[ub_variables.placed] * places, *[cube_kernels.edited] * declares)
    prelude = head(chip, CUBE if uses_cube else {})
    if kind in (Build.QUICK, Build.WATCHED):
        return Unit(text, kind.value, search, prelude, edits)
    return Unit(prelude + text, kind.value, search, edits=edits)  # too rare to precompile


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
    before, *registered = _DEFAULT_TILING.split(file.read_text("utf-8-sig", "replace"))
    if len(registered) == 2 and re.search(r"^\s*GET_TILING_DATA\(", before, re.MULTILINE):
        return str(registered[0])
    return None


def _source(file: Path, launch: str, entry: Entry | None = None) -> str:
    """Includes a file. If it launches kernels or its entry needs another name, a copy with the same lines serves."""
    written = file.read_text("utf-8-sig", "replace")
    text = _LAUNCH.sub(launch, written)
    if entry:
        text = re.sub(rf"(__global__[\w\s]+void\s+){entry.function}\b", rf"\1{entry.symbol}", text)
    return toolchain.include(file) if text == written else toolchain.in_place_of(file, text)


def _template_arguments(plan: Mapping[str, Any]) -> list[str]:
    key, arguments = plan["key"], []
    for field in plan["key_fields"]:
        key, part = divmod(key, 2 ** field["bits"])
        if field["kind"] == _INTEGER and part < len(field["values"]):
            arguments.append(str(field["values"][part]))
        elif field["kind"] == _DATA_TYPE and part in BY_NUMBER:
            arguments.append(BY_NUMBER[part].cpp)
        elif field["kind"] == _BOOL or (field["kind"] == _PLAIN and _declares(field["values"], part)):
            arguments.append(str(part))
    if key or not arguments or len(arguments) < len(plan["key_fields"]):
        raise CallError(f"the tiling key {plan['key']} selects no kernel. Set one that ASCENDC_TPL_ARGS_DECL declares.")
    return arguments


def _key_values(plan: Mapping[str, Any]) -> dict[str, int]:
    """The template's arguments that are numbers, by their names."""
    pairs = zip(plan["key_fields"], _template_arguments(plan), strict=True)
    return {field["name"]: int(argument) for field, argument in pairs if argument.isdigit()}


def _declares(values: list[int], value: int) -> bool:
    return value in values or max(values, default=_ANY_OF_A_TENSOR) >= _ANY_OF_A_TENSOR


def tiling_structs(definition: Definition, key: int | None = None) -> str:
    """The structs of `BEGIN_TILING_DATA_DEF`. One may be registered for a single key, as OpType_KEY."""
    chosen = definition.tilings.get(f"{definition.op_type}_{key}") or definition.tilings.get(definition.op_type)
    structs = [f"struct alignas(8) {name} {{ {fields} }};\n" for name, fields in definition.structs.items()]
    return "".join([*structs, f"using SimDefaultTiling = {chosen};\n"] if chosen else structs)
