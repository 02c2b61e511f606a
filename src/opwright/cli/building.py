"""The options that say how Ascend C is built and called, which `sim` and `check` share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

Libraries = Annotated[
    list[Path] | None,
    typer.Option("--with", metavar="DIR", help="A further tree of headers and sources. May be repeated."),
]
Defines = Annotated[
    list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="A macro for the C++. May be repeated.")
]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--format", metavar="NAME=FORMAT", help="A tensor's format, as x=NCHW or w=FRACTAL_NZ:ND:8x64. May be repeated."
    ),
]
Sarif = Annotated[
    Path | None,
    typer.Option("--sarif", metavar="FILE", help="Write the findings as SARIF, for editors and code review."),
]


def options(libraries: Sequence[Path] | None, defines: Mapping[str, str]) -> dict[str, object]:
    """Those of `Simulator` that are given."""
    given = {"libraries": libraries, "defines": defines}
    return {name: value for name, value in given.items() if value}


def macros(words: Sequence[str] | None) -> dict[str, str]:
    """As for a compiler, a name alone is defined as 1."""
    return {name: value if equals else "1" for name, equals, value in (word.partition("=") for word in words or ())}
