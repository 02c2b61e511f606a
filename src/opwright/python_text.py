"""Python as text. Whatever a user wrote passes through here on its way into a script."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

WIDTH = 120
_INDENT = 4
_PIECE = 80  # the most of a string that goes on one line, once it is escaped


@dataclass(frozen=True)
class Code:
    """An expression of ours, which `literal` leaves as it is."""

    text: str


def literal(value: object, indent: int = 0, taken: int = 0) -> str:
    """`value` on one line if that has room after `indent` and `taken` more columns, and else an item to a line."""
    flat = one_line(value)
    if indent + taken + len(flat) < WIDTH:
        return flat
    inner = indent + _INDENT
    if isinstance(value, Mapping):
        keys = [literal(key, inner) for key in value]
        pairs = zip(keys, value.values(), strict=True)
        lines = [f"{key}: {literal(item, inner, len(key.splitlines()[-1]) + 2)}," for key, item in pairs]
    elif isinstance(value, list | tuple):
        lines = [f"{literal(item, inner)}," for item in value]
    elif isinstance(value, str):
        return _block("(", map(one_line, _pieces(value)), ")", indent)
    else:
        return flat
    return _block(flat[0], lines, flat[-1], indent)


def enclosed(before: str, items: Iterable[str], after: str, indent: int = 0) -> str:
    """A call or a definition, with an item to a line if it is too long for one."""
    items = list(items)
    flat = before + ", ".join(items) + after
    return flat if indent + len(flat) <= WIDTH else _block(before, [f"{item}," for item in items], after, indent)


def _block(before: str, lines: Iterable[str], after: str, indent: int) -> str:
    return "\n".join([before, *(" " * (indent + _INDENT) + line for line in lines), " " * indent + after])


def _pieces(text: str) -> list[str]:
    pieces = [""]
    for letter in text:
        if len(one_line(pieces[-1] + letter)) > _PIECE:
            pieces.append("")
        pieces[-1] += letter
    return pieces


def one_line(value: object) -> str:
    match value:
        case Code():
            return value.text
        case str():
            return '"' + value.encode("unicode_escape").decode().replace('"', r"\"") + '"'
        case float() if not math.isfinite(value):
            return f'float("{value}")'
        case Mapping():
            pairs = (f"{one_line(key)}: {one_line(item)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        case list():
            return f"[{', '.join(map(one_line, value))}]"
        case tuple():
            return tuple_of([one_line(item) for item in value])
    return repr(value)


def tuple_of(items: Sequence[str]) -> str:
    """The tuple of these expressions."""
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
