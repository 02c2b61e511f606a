"""Reads the user's C++ as text."""

import re
from pathlib import Path

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def read(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace")


def without_comments(source: str) -> str:
    return _COMMENT.sub("", source)
