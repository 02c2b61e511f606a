"""Turns calls that repeat back into a loop, which is less to read and less for a core to fetch."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

_LONGEST_TURN, _LEAST_SAVED = 100, 6  # lines


class Kind(enum.Enum):
    INSTRUCTION = enum.auto()
    BARRIER = enum.auto()
    OTHER = enum.auto()  # a declaration, a comment or a brace


@dataclass(frozen=True)
class Line:
    text: str
    depth: int = 0
    kind: Kind = Kind.OTHER
    remark: str = ""

    def __str__(self) -> str:
        return "    " * self.depth + self.text + (f"  // {self.remark}" if self.remark else "")


def rolled(lines: Sequence[Line], counter: str) -> Iterator[Line]:
    start = 0
    while start < len(lines):
        length, turns = max(_repeats(lines, start), key=lambda found: found[0] * (found[1] - 1), default=(1, 1))
        if length * (turns - 1) < _LEAST_SAVED:
            yield lines[start]
            start += 1
            continue
        depth = lines[start].depth
        yield Line(f"for (uint32_t {counter} = 0; {counter} < {turns}; ++{counter}) {{", depth)
        yield from (replace(line, depth=line.depth + 1) for line in lines[start : start + length])
        yield Line("}", depth)
        start += length * turns


def _repeats(lines: Sequence[Line], start: int) -> Iterator[tuple[int, int]]:
    """Each length of a sequence of calls from `start`, and how many times that sequence stands there."""
    for length, last in enumerate(lines[start : start + _LONGEST_TURN], 1):
        if last.kind is Kind.OTHER or last.remark:
            return
        turn, end = lines[start : start + length], start + length
        while lines[end : end + length] == turn:
            end += length
        yield length, (end - start) // length
