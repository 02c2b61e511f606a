"""Detects a kernel that uses the cube unit, and adapts its text to the two kinds of core."""

import re

from opwright.chips import Chip
from opwright.sim.build import cpp_text

_USE = re.compile(
    r"\b(?:Mmad\w*|Fixpipe|LoadData|REGIST_MATMUL_OBJ|Matmul(?:Impl|Type)|Nd2NzParams|Nz2NdParamsFull|__cube__"
    r"|KERNEL_TYPE_(?:MIX_)?AIC_\w+|__mix__)\b"
)
_QUALIFIER = re.compile(r"\b(?:(?P<cube>__cube__)|__vector__|__mix__\s*\((?P<mix>[^()]*)\))(?P<rest>[^{};]*[{;])")
_CHOICE = re.compile(r"\bif\s+constexpr(?=\s*\([^{};]*\b(?:g_coreType|onCubeCore)\b)")
_ATTRIBUTE = re.compile(r"(?<![\w\])])\[\s*aicore\s*\]")  # which some kernels define __aicore__ as
_KIND_MACRO = re.compile(r"\b__DAV_(?:C\d+_)?(?:CUBE|VEC)__\b")

# `edited` works after the preprocessor, so it cannot insert a macro. This line has the preprocessor expand it instead.
BEFORE_EDITING = "#undef __vector__\nsimDeclarationTemplate SIM_DECLARE_KERNEL({simBlockCores});\n"
_DECLARATION_TEMPLATE = re.compile(r"\bsimDeclarationTemplate\b(.*)")


def uses_the_cube(source: str) -> bool:
    return bool(_USE.search(source) and _USE.search(cpp_text.without_comments(source)))


def needs_editing(source: str) -> bool:
    return any(pattern.search(source) for pattern in (_QUALIFIER, _CHOICE, _ATTRIBUTE))


def tests_the_kind(source: str) -> bool:
    """Whether `source` tests the kind of core with the preprocessor, so that each kind needs a build of its own."""
    return bool(_KIND_MACRO.search(source))


def for_one_kind(chip: Chip, *, is_cube: bool) -> str:
    """The macros of a build for one kind of core. They come after our headers."""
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
    """Declares each qualified kernel's type in its body, and moves tests of the kind of core to run time.

    `text` starts with `BEFORE_EDITING`, and is preprocessed with the qualifiers left as they are.
    """
    before, declaration, after = _DECLARATION_TEMPLATE.split(text, maxsplit=1)

    def declared(match: re.Match[str]) -> str:
        if match["rest"].endswith(";"):
            return match["rest"]
        return match["rest"] + declaration.replace("simBlockCores", _block_cores(match))

    return _CHOICE.sub("if", _QUALIFIER.sub(declared, _ATTRIBUTE.sub("", before + after)))


def _block_cores(qualifier: re.Match[str]) -> str:
    """The numbers of cube cores and of vector cores in a block."""
    if qualifier["mix"] is not None:
        return qualifier["mix"]
    return "1, 0" if qualifier["cube"] else "0, 1"
