"""Places `__ubuf__` variables in the UB, which standard C++ cannot do, by rewriting their declarations.

Each becomes a reference to memory from `static_arrays.h`. The text keeps its lines.
"""

import re

BEFORE_EDITING = "#undef __ubuf__\n"

_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)\s*"
_VARIABLE = rf"(\w+)\s*((?:\[[^;\]]*\]\s*)*)(?:{_ATTRIBUTE})?(?:\{{\s*\}}\s*|(=[^;]*))?"
_WORDS = rf"(?:[\w \t:<>]|alignas\(\w+\)|{_ATTRIBUTE}){{0,200}}?"
_DECLARATION = re.compile(
    rf"(?:^|(?<=[;{{}}]))(?!\s*typedef\b)(?P<before>{_WORDS})\b__ubuf__\b(?P<after>(?:[\w\s:<>,]|{_ATTRIBUTE}){{0,200}}?)"
    rf"\b(?P<variables>{_VARIABLE}(?:,\s*{_VARIABLE})*);",
    re.MULTILINE,
)
_NOT_THE_TYPE = re.compile(rf"\b(?:static|extern)\b|alignas\(\w+\)|{_ATTRIBUTE}")
_LITERAL = re.compile(r'("(?:[^"\\\n]|\\.)*__ubuf__(?:[^"\\\n]|\\.)*")')
_LINE_ON = re.compile(r"^.*\b__ubuf__\b[^;]{0,2000};?.*", re.MULTILINE)  # to the end of its statement


def are_in(source: str) -> bool:
    return "__ubuf__" in source and any(map(_DECLARATION.search, _LINE_ON.findall(source)))


def placed(text: str) -> str:
    """`text` starts with `BEFORE_EDITING`, and so is preprocessed with `__ubuf__` left as it is."""

    def in_lines(lines: re.Match[str]) -> str:
        parts = _LITERAL.split(lines[0])
        parts[::2] = [re.sub(r"\b__ubuf__\b", "", _DECLARATION.sub(_references, code)) for code in parts[::2]]
        return "".join(parts)

    return _LINE_ON.sub(in_lines, text)


def _references(declaration: re.Match[str]) -> str:
    kind = _NOT_THE_TYPE.sub("", declaration["before"] + declaration["after"])
    made = []
    for name, lengths, value in re.findall(_VARIABLE, declaration["variables"]):
        if value:
            made.append(f'static_assert(!sizeof(int), "{name} lies in the UB, so it cannot have an initial value");')
        if re.fullmatch(r"\[\s*\]\s*", lengths):
            made.append(f"static {kind}* {name} = ::sim::DynamicArray({name});")
        else:
            made.append(f"{kind} (&{name}){lengths} = ::sim::StaticArray<{kind}{lengths}>([] {{}});")
    return " ".join(" ".join(made).split()) + "\n" * declaration[0].count("\n")
