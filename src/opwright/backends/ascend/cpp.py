"""C++ as text: types, names, literals and comments. Whatever a user wrote passes through here on its way into code."""

import math
import re
import textwrap
from collections.abc import Iterable

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType

WIDTH = 120

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const
constexpr continue decltype default delete do double else enum explicit export extern false float for friend goto if
inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
requires return short signed sizeof static struct switch template this throw true try typedef typeid typename typeof
union unsigned using virtual void volatile while xor xor_eq"""
_MACROS = "assert errno half likely linux main stderr stdin stdout std unix unlikely"
RESERVED = frozenset(f"{_KEYWORDS} {_MACROS}".split())


class Names:
    """Hands out identifiers that differ from each other and from C++'s own words."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*RESERVED, *taken}
        self._next: dict[str, int] = {}

    def new(self, wanted: str, also: str = "") -> str:
        """`wanted`, with a number after it if it is taken. The name with the ending `also` is reserved too."""
        name = wanted
        while name in self._taken or name + also in self._taken:
            self._next[wanted] = self._next.get(wanted, 1) + 1
            separator = "_" if wanted.isupper() or wanted[-1].isdigit() else ""
            name = f"{wanted}{separator}{self._next[wanted]}"
        self._taken |= {name, name + also}
        return name


def camel(name: str) -> str:
    """`log_target` as `logTarget`, in ASCII. It begins in lower case, as neither macros nor Ascend C's functions do."""
    joined = "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", name))
    return joined[0].lower() + joined[1:] if joined[:1].isalpha() else f"value{joined}"


def pascal(name: str) -> str:
    return camel(name)[0].upper() + camel(name)[1:]


def snake(name: str) -> str:
    """`KLDivV2` as `kl_div_v2`, which is how the vendor names an operator's files."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def literal(value: float, dtype: DType) -> str:
    """The literal for a number of `dtype`. A 16-bit float is written as a float32."""
    if dtype == dtypes.bool_:
        return "true" if value else "false"
    if dtype in dtypes.INTEGERS:
        bits = 8 * dtype.itemsize
        return f"INT{bits}_MIN" if bits >= 32 and value == -(2 ** (bits - 1)) else str(int(value))
    suffix = "" if dtype == dtypes.float64 else "f"
    if math.isnan(value):
        return f'__builtin_nan{suffix}("")'
    if math.isinf(value):
        return f"{'-' if value < 0 else ''}__builtin_inf{suffix}()"
    return f"{np.float32(value)!s}f" if suffix else repr(float(value))


def string(text: str) -> str:
    """A string literal. Octal escapes leave no quote, line break or trigraph in it."""
    plain = re.compile(rb"[A-Za-z0-9 _.,:;<>=!+*/()\[\]{}&|^'%-]")
    letters = (chr(byte) if plain.match(bytes([byte])) else f"\\{byte:03o}" for byte in text.encode(errors="replace"))
    return '"' + "".join(letters) + '"'


def braced(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def one_line(text: str) -> str:
    """Text with nothing in it that could end a line."""
    return " ".join(_printable(text).split())


def comment_line(text: str) -> str:
    """One line of comment. It does not end in a backslash or its trigraph, which would swallow the next line."""
    line = f"// {_printable(text)}".replace("clang-format", "clang format").rstrip()
    return f"{line} ." if line.endswith(("\\", "??/")) else line


def comment(text: str, width: int = 100) -> list[str]:
    return [comment_line(line) for line in textwrap.wrap(one_line(text), width)]


def with_short_comments(source: str) -> str:
    """`source` with each long line of comment broken, so that clang-format does not run it into the next."""
    return "".join(f"{part}\n" for line in source.splitlines() for part in _broken(line))


def _broken(line: str) -> list[str]:
    start = re.match(r"( *)// ", line)
    if not start or len(line) <= WIDTH:
        return [line]
    margin = start[1]
    text = line[start.end() :]
    indent = "    " if text.startswith(" ") else ""
    pieces = textwrap.wrap(text, WIDTH - len(margin) - 5, subsequent_indent=indent)
    return [margin + comment_line(piece) for piece in pieces]
