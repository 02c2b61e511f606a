"""Finds the lengths at which a subject's own tiling takes a second or last core, another key or another tile."""

import functools
from collections.abc import Callable
from typing import TypeVar

from opwright.check.cases import Case
from opwright.check.faults import ignoring_case_errors
from opwright.check.subjects import Attributes, Subject, Tensors

_Answer = TypeVar("_Answer")

UNIT, _LONGEST = 32, 2**22  # the tiling is probed in whole blocks of any dtype, up to this length
_MOST_KEYS = 4
_MOST_STEPS = 32  # in units, from a length that the author has ruled out to one that is served


class Search:
    """A bisection within the subject's limits. `sized` makes the case of a length."""

    def __init__(self, subject: Subject, sized: Callable[[int], Case]) -> None:
        self._subject, self._sized = subject, sized
        self._served = functools.cache(self._served_near)
        self._tiling = functools.cache(lambda units: self._probe(subject.tiling, units))
        self._tiles = functools.cache(lambda units: self._probe(subject.predict, units).copies_out)
        self.lengths: dict[str, int] = {}  # the last one before each change
        self.faulty: list[Case] = []  # the probes that failed
        with ignoring_case_errors():
            self._search()

    @property
    def three_tiles(self) -> int:
        """A ragged length that takes at least so many."""
        return min(self.lengths.get("another tile", _LONGEST // 16) * 5 // 2, _LONGEST) + 7

    def _search(self) -> None:
        powers = [2**power for power in range((_LONGEST // UNIT).bit_length())]
        served = [units for units in powers if self._served(units)]
        if not served:
            return
        low = served[0]
        top = _last(lambda units: bool(self._served(units)), served[-1], powers[-1]) or served[-1]

        def blocks(units: int) -> int:
            return self._tiling(units)[0]

        def same_key(first: int, units: int) -> bool:
            return self._tiling(first)[1] == self._tiling(units)[1]

        self._note("a second core", _last(lambda units: blocks(units) == blocks(low), low, top))
        self._note("the last core", full := _last(lambda units: blocks(units) < blocks(top), low, top))
        start = low
        for _ in range(_MOST_KEYS):
            if edge := _last(functools.partial(same_key, start), start, top):
                self._note(f"tiling key {self._tiling(edge + 1)[1]}", edge)
                start = edge + 1
        start = min(max(start, 2 * (full or low)), top)
        self._note("another tile", _last(lambda units: self._tiles(units) <= self._tiles(start), start, top))

    def _note(self, name: str, units: int) -> None:
        if units:
            self.lengths[name] = units * UNIT

    def _served_near(self, units: int) -> Case | None:
        """Only a limit, such as on a remainder, is worth the further steps."""
        steps = range(_MOST_STEPS if self._subject.limits else 1)
        cases = (self._sized((units + step) * UNIT) for step in steps)
        return next((case for case in cases if not self._subject.exclusion(case.blanks(), case.attributes)), None)

    def _probe(self, ask: Callable[[Tensors, Attributes], _Answer], units: int) -> _Answer:
        case = self._served(units) or self._sized(units * UNIT)
        try:
            return ask(case.blanks(), case.attributes)
        except Exception:
            self.faulty.append(case)
            raise


def _last(holds: Callable[[int], bool], low: int, high: int) -> int:
    """A number that `holds`, whose next does not. It is 0 unless `low` holds and `high` does not."""
    if not holds(low) or holds(high):
        return 0
    while high - low > 1:
        middle = min(2 * low, (low + high) // 2)  # doubling first, so that it finds an early one
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
