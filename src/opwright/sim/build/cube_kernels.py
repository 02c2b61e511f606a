"""Tells a kernel that uses the cube unit, and what its text needs for the two kinds of core."""

import re

from opwright.chips import Chip

_USE = re.compile(
    r"\b(?:Mmad\w*|Fixpipe|LoadData|REGIST_MATMUL_OBJ|Matmul(?:Impl|Type)|Nd2NzParams|Nz2NdParamsFull|__cube__"
    r"|KERNEL_TYPE_(?:MIX_)?AIC_\w+|__mix__)\b"
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_QUALIFIER = re.compile(r"\b(?:(__cube__)|(__vector__)|__mix__\s*\(([^()]*)\))([^{};]*[{;])")
_CHOICE = re.compile(r"\bif\s+constexpr(?=\s*\([^{};]*\b(?:g_coreType|onCubeCore)\b)")
_ATTRIBUTE = re.compile(r"(?<![\w\])])\[\s*aicore\s*\]")  # which some kernels define __aicore__ as
_KIND_MACRO = re.compile(r"\b__DAV_(?:C\d+_)?(?:CUBE|VEC)__\b")


def uses_the_cube(source: str) -> bool:
    return bool(_USE.search(source) and _USE.search(_COMMENT.sub("", source)))


def needs_editing(source: str) -> bool:
    return any(pattern.search(source) for pattern in (_QUALIFIER, _CHOICE, _ATTRIBUTE))


def tests_the_kind(source: str) -> bool:
    """Whether the preprocessor is asked for the kind of core, so that each kind needs a build of its own."""
    return bool(_KIND_MACRO.search(source))


def for_one_kind(chip: Chip, *, is_cube: bool) -> str:
    """The macros of such a build, which follow our headers."""
    family = f"__DAV_C{dict(chip.macros)['__CCE_AICORE__']}"
    own, other = ("CUBE", "VEC") if is_cube else ("VEC", "CUBE")
    macros = {
        f"{family}_{own}__": "1",
        f"__DAV_{own}__": "1",
        "ASCEND_IS_AIC": f"constexpr({int(is_cube)})",
        "ASCEND_IS_AIV": f"constexpr({int(not is_cube)})",
        "g_coreType": "simCoreAIC" if is_cube else "simCoreAIV",
    }
    lines = [f"#undef {name}\n#define {name} {value}\n" for name, value in macros.items()]
    return "".join([f"#undef {family}_{other}__\n", *lines])


def edited(text: str) -> str:
    """`text` is preprocessed, with the qualifiers left as they are. A core's kind is tested when it runs."""

    def declared(match: re.Match[str]) -> str:
        cores, rest = "1, 0" if match[1] else "0, 1" if match[2] else match[3], match[4]
        return rest if rest.endswith(";") else rest + _DECLARATION.replace("CORES", cores)

    return _CHOICE.sub("if", _QUALIFIER.sub(declared, _ATTRIBUTE.sub("", text)))


_DECLARATION = (  # SIM_DECLARE_KERNEL, expanded
    "{ static constexpr const char* simFunction = __func__;"
    " struct SimDeclaration { static ::sim::KernelType Type() { return {simFunction, {CORES}}; } };"
    " (void)&::sim::isDeclared<SimDeclaration>; }"
)
