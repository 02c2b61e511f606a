"""Moves instructions up beside others that they do not depend on, so that one barrier serves them all."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from opwright.backends.ascend.lowering.allocation import Allocator, Scratch
from opwright.backends.ascend.lowering.barriers import Barrier
from opwright.backends.ascend.lowering.statements import Statement, Value, units_of, values_of

_FARTHEST = 24  # the most statements that one may be moved past
_MOST_STATEMENTS = 200  # the search takes time with their square

Waits = Mapping[int, Barrier]


@dataclass(frozen=True)
class _Unit:
    """What moves as one: a statement, or a whole `if`."""

    statements: Sequence[Statement]
    read: frozenset[Value]
    written: frozenset[Value]

    def clashes(self, other: "_Unit") -> bool:
        return bool(self.written & (other.read | other.written) or self.read & other.written)


def hoisted(
    statements: Sequence[Statement], allocator: Allocator, room: Scratch, waits: Callable[[Sequence[Statement]], Waits]
) -> list[Statement] | None:
    """An order that needs fewer barriers and no more than `room`, if one is found. Its values are left allocated."""
    if len(statements) > _MOST_STATEMENTS:
        return None

    def tried(units: Sequence[_Unit]) -> Waits | None:
        needed = allocator.allocate(_flat(units), room)
        return waits(_flat(units)) if needed.tiles <= room.tiles and needed.masks <= room.masks else None

    allocator.forget()
    units = _units(statements)
    allocator.allocate(statements)
    least = waits(statements)
    best = None
    if (current := tried(units)) is None:
        return None
    for place in range(len(units) + 1):
        if _no_more(current, least) and not _no_more(least, current):
            least = current
            best = units
        for later in _movable(units, place, current):
            trial = [*units[:place], units[later], *units[place:later], *units[later + 1 :]]
            found = tried(trial)
            if found is not None and _no_more(found, current):  # a move that gains nothing may let the next one gain
                units, current = trial, found
                break
    if best is None:
        return None
    tried(best)
    return _flat(best)


def _movable(units: Sequence[_Unit], place: int, waits: Waits) -> list[int]:
    """The later units that could run before the barrier of the unit at `place`, if that has one."""
    starts = list(itertools.accumulate((len(unit.statements) for unit in units), initial=0))

    def has_barrier(index: int) -> bool:
        return any(statement in waits for statement in range(starts[index], starts[index + 1]))

    if place in (0, len(units)) or not has_barrier(place):
        return []
    first = next((index for index in reversed(range(place)) if has_barrier(index)), 0)
    if waits.get(starts[place]) is Barrier.IF_CAST:  # the barrier of a later statement may serve this one too
        first = place
    candidates = range(place + 1, min(place + _FARTHEST, len(units)))
    return [later for later in candidates if not any(units[later].clashes(unit) for unit in units[first:later])]


def _no_more(these: Waits, those: Waits) -> bool:
    """Whether `these` are at most as many barriers, both with casts and without."""
    always = [sum(barrier is Barrier.ALWAYS for barrier in waits.values()) for waits in (these, those)]
    return len(these) <= len(those) and always[0] <= always[1]


def _units(statements: Sequence[Statement]) -> list[_Unit]:
    units = []
    for own in units_of(statements):
        uses = [values_of(each) for each in own]
        read = frozenset(value.home for values, _ in uses for value in values)
        written = frozenset(value.home for _, values in uses for value in values)
        units.append(_Unit(own, read, written))
    return units


def _flat(units: Sequence[_Unit]) -> list[Statement]:
    return [statement for unit in units for statement in unit.statements]
