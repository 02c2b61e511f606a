"""Puts the user's licence header at the top of each source file."""

import re

from opwright.backends.ascend import cpp
from opwright.errors import ArgumentError

MOST_CHARACTERS = 2**16

_MARKS = re.compile(r"^\s*(/\*+!?|\*+(?!/)|//+|#+)? ?|\s*\*+/\s*$")
_SCRIPTS = (".py", ".sh", ".txt")


def lines_of(text: str) -> list[str]:
    """The header's own words, whether it is given as plain text or as a comment."""
    if len(text) > MOST_CHARACTERS:
        raise ArgumentError(
            f"licence has more than {MOST_CHARACTERS:,} characters. Pass just the header for each file."
        )
    bare = "\n".join(_MARKS.sub("", line).rstrip() for line in text.splitlines())
    return bare.strip("\n").splitlines()


def headed(path: str, text: str, licence: list[str]) -> str:
    if not licence or not path.endswith((".h", ".cpp", *_SCRIPTS)):
        return text
    lines = [cpp.comment_line(line) for line in licence]
    if path.endswith(_SCRIPTS):  # the first line is blank, lest Python take it for an encoding
        lines = ["#", "#", *(f"#{line.removeprefix('//')}" for line in lines)]
    first = text[: text.index("\n") + 1] if text.startswith("#!") else ""
    return first + "".join(f"{line}\n" for line in lines) + "\n" + text.removeprefix(first)
