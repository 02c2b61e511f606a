"""Turns calls that repeat back into a loop, which is less to read and less for a core to fetch."""

import enum
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from opwright.backends.ascend import cpp

_LONGEST_TURN = 100  # lines
_LEAST_SAVED = 6  # lines, for a loop to be worth making
COEFFICIENT = "coefficient"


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
    addend: str = ""  # the constant that it adds

    @property
    def step(self) -> "Line":
        """The line as a step of a polynomial, with the loop's coefficient in place of its addend."""
        if not self.addend:
            return self
        return replace(self, text=self.text.replace(f" {self.addend},", f" {COEFFICIENT},"), addend="")

    def __str__(self) -> str:
        return "    " * self.depth + self.text + (f"  // {self.remark}" if self.remark else "")


def rerolled(lines: Sequence[Line], new_name: Callable[[str], str]) -> Iterator[Line]:
    start = 0
    counter = new_name("turn")
    steps = [line.step for line in lines]
    while start < len(lines):
        length, turns = max(_repeats(steps, start), key=lambda found: found[0] * (found[1] - 1), default=(1, 1))
        turn = lines[start : start + length]
        every = lines[start : start + length * turns]
        addends = [line.addend for line in every if line.addend]
        is_same = list(every) == [*turn] * turns
        if length * (turns - 1) < _LEAST_SAVED or not (is_same or len(addends) == turns):
            yield lines[start]
            start += 1
            continue
        depth = lines[start].depth
        if is_same:
            yield Line(f"for (uint32_t {counter} = 0; {counter} < {turns}; ++{counter}) {{", depth)
        else:
            name = new_name("series")
            yield Line(f"const float {name}[] = {cpp.braced(addends)};", depth)
            yield Line(f"for (const float {COEFFICIENT} : {name}) {{", depth)
        yield from (replace(line if is_same else line.step, depth=line.depth + 1) for line in turn)
        yield Line("}", depth)
        start += length * turns


def _repeats(lines: Sequence[Line], start: int) -> Iterator[tuple[int, int]]:
    """Each length of a sequence of calls from `start`, and how many times that sequence stands there."""
    for length, last in enumerate(lines[start : start + _LONGEST_TURN], 1):
        if last.kind is Kind.OTHER or last.remark:
            return
        turn = lines[start : start + length]
        end = start + length
        while lines[end : end + length] == turn:
            end += length
        yield length, (end - start) // length
