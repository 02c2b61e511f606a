"""Tells a kernel that uses the cube unit, and turns the qualifiers of its type into declarations for `blocks.h`."""

import re

_USE = re.compile(
    r"\b(?:Mmad\w*|Fixpipe|LoadData|REGIST_MATMUL_OBJ|Matmul(?:Impl|Type)|Nd2NzParams|Nz2NdParamsFull|__cube__"
    r"|KERNEL_TYPE_(?:MIX_)?AIC_\w+|__mix__)\b"
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_QUALIFIER = re.compile(r"\b(?:(__cube__)|(__vector__)|__mix__\s*\(([^()]*)\))([^{};]*[{;])")
_CHOICE = re.compile(r"\bif\s+constexpr(?=\s*\([^{};]*\b(?:g_coreType|onCubeCore)\b)")


def uses_the_cube(source: str) -> bool:
    return bool(_USE.search(source) and _USE.search(_COMMENT.sub("", source)))


def needs_editing(source: str) -> bool:
    return bool(_QUALIFIER.search(source) or _CHOICE.search(source))


def edited(text: str) -> str:
    """`text` is preprocessed, with the qualifiers left as they are. A core's kind is tested when it runs."""

    def declared(match: re.Match[str]) -> str:
        cores, rest = "1, 0" if match[1] else "0, 1" if match[2] else match[3], match[4]
        return rest if rest.endswith(";") else rest + _DECLARATION.replace("CORES", cores)

    return _CHOICE.sub("if", _QUALIFIER.sub(declared, text))


_DECLARATION = (  # SIM_DECLARE_KERNEL, expanded
    "{ static constexpr const char* simFunction = __func__;"
    " struct SimDeclaration { static ::sim::KernelType Type() { return {simFunction, {CORES}}; } };"
    " (void)&::sim::isDeclared<SimDeclaration>; }"
)
