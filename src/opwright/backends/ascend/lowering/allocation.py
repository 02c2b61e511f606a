"""Gives each value a scratch tile or mask, which is used again once the value is dead."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opwright.backends.ascend.lowering.selection import Count
from opwright.backends.ascend.lowering.statements import (
    Branch,
    Chain,
    Compute,
    EndBranch,
    Pool,
    Statement,
    Value,
    values_in,
    values_of,
)


class Scratch(NamedTuple):
    tiles: int = 0
    masks: int = 0


class Allocator:
    """Allocates for any order of `statements`. Their values hold the outcome of the latest call."""

    def __init__(self, statements: Sequence[Statement], outputs: Iterable[str], intact: Iterable[str]) -> None:
        self._outputs = set(outputs)
        self._intact = set(intact)
        self._continued = {value: value.continues for value in values_in(statements)}

    def forget(self) -> None:
        for value, continued in self._continued.items():
            value.continues = continued
            value.slot = -1

    def allocate(self, statements: Sequence[Statement], room: Scratch | None = None) -> Scratch:
        """Gives each value its slot. With `room`, it takes up to that much where a reuse would cost a barrier."""
        self.forget()
        if any(isinstance(statement, Branch) for statement in statements):
            _branch_in_place(statements)
        else:
            _borrow_tensors(statements, self._outputs, self._intact)
        last = _last_uses(statements)
        slots = _Slots(room)
        for place, statement in enumerate(statements):
            read, written = ([value.home for value in side] for side in values_of(statement))
            dying = [value for value in (*read, *written) if last[value] == place]
            slots.begin(read)
            if isinstance(statement, Compute):
                for spare in statement.spares:
                    slots.claim(spare)
            if _may_overwrite_sources(statement):
                for value in dying:
                    overlaps_exactly = all(value.dtype.itemsize == other.dtype.itemsize for other in written)
                    if value not in written and overlaps_exactly:
                        slots.release(value)
            for value in written:
                slots.claim(value)
            for value in dying:
                slots.release(value)
            slots.end(read, written)
        tiles, masks, pairs = slots.counts
        for value in last:
            if value.pool is Pool.PAIRS and value.slot >= 0:
                value.slot = tiles + 2 * value.slot
        return Scratch(tiles + 2 * pairs, masks)


class _Slots:
    """The slots of each `Pool`, and the values that the instructions since the last barrier use."""

    def __init__(self, room: Scratch | None) -> None:
        self.counts = [0, 0, 0]
        self._room = (*room, 0) if room else None
        self._free: tuple[set[int], ...] = (set(), set(), set())
        self._held: set[Value] = set()
        self._used: set[Value] = set()
        self._written: set[Value] = set()

    def begin(self, read: Sequence[Value]) -> None:
        if not self._written.isdisjoint(read):
            self._wait()

    def end(self, read: Sequence[Value], written: Sequence[Value]) -> None:
        self._used.update(read, written)
        self._written.update(written)

    def release(self, value: Value) -> None:
        if value in self._held:
            self._held.remove(value)
            self._free[value.pool].add(value.slot)

    def claim(self, value: Value) -> None:
        if not value.needs_slot or value.slot >= 0:
            return
        pool = value.pool
        free = self._free[value.pool]
        if self._room:
            if idle := free - {other.slot for other in self._used if other.pool == pool}:
                free = idle
            elif self.counts[pool] < self._room[pool]:
                free = set()
            elif free:
                self._wait()
        value.slot = min(free, default=self.counts[pool])
        self.counts[pool] = max(self.counts[pool], value.slot + 1)
        self._free[pool].discard(value.slot)
        self._held.add(value)

    def _wait(self) -> None:
        self._used = set()
        self._written = set()


def _may_overwrite_sources(statement: Statement) -> bool:
    """Whether a result may take a source's slot.

    A chain would then need barriers, and an instruction along rows writes other lanes than it reads.
    """
    is_along_rows = isinstance(statement, Compute) and statement.instruction.count is Count.ROWS
    return not (is_along_rows or isinstance(statement, Chain))


def _last_uses(statements: Sequence[Statement]) -> dict[Value, int]:
    return {value.home: place for place, statement in enumerate(statements) for value in values_in([statement])}


def _branch_in_place(statements: Sequence[Statement]) -> None:
    for start, statement in enumerate(statements):
        if isinstance(statement, Branch) and statement.condition is not None and not statement.result.home.tensor:
            end = statements.index(EndBranch(statement.result), start)
            if statement.result.continues:
                _update_early(statements[start + 1 : end], statement.result)
            else:
                statement.result.continues = _dying_in(statements, start, end, statement.result)


def _dying_in(statements: Sequence[Statement], start: int, end: int, result: Value) -> Value | None:
    """A value whose tile the `result` of a branch may take, as only the last instruction of a side writes that."""
    last = _last_uses(statements)
    earlier = _last_uses(statements[:start])
    inside = [statement for statement in statements[start:end] if isinstance(statement, Compute)]
    copied = {source.home for statement in inside if statement.node is None for source in statement.sources}
    for value in (source.home for statement in inside for source in statement.sources):
        dies = value in earlier and last[value] < end and value not in copied
        if dies and value.dtype == result.dtype and not value.tensor:
            return value
    return None


def _update_early(side: Sequence[Statement], result: Value) -> None:
    """Where an `if` updates a value, the last instruction but one may overwrite that if the last does not read it."""
    match side[-2:]:
        case [Compute(result=partial) as before, Compute() as final] if final.node is not None:
            reads = [result.home in [source.home for source in statement.sources] for statement in (before, final)]
            is_own = partial.home is partial and not partial.tensor and partial in final.sources
            if is_own and reads == [True, False] and partial.dtype.itemsize == result.dtype.itemsize:
                partial.continues = result.continues


def _borrow_tensors(statements: Sequence[Statement], outputs: set[str], intact: set[str]) -> None:
    """Computes in an output's own tile on the way to it, and in an input's once that is dead, to save scratch."""
    last = _last_uses(statements)
    computes = [
        (place, statement)
        for place, statement in enumerate(statements)
        if isinstance(statement, Compute) and not statement.instruction.updates and _may_overwrite_sources(statement)
    ]

    def dying(place: int, statement: Compute) -> list[Value]:
        homes = [source.home for source in statement.sources]
        dead = [home for home in homes if last[home] == place]
        return [home for home in dead if home.dtype == statement.result.dtype and not home.staged]

    for place, statement in reversed(computes):
        goal = statement.result.home
        spare = [value for value in dying(place, statement) if not value.tensor]
        if spare and not goal.needs_slot and goal.tensor not in intact:
            spare[-1].continues = goal
    for place, statement in computes:
        inputs = [value for value in dying(place, statement) if value.tensor and value.tensor not in outputs | intact]
        if inputs and statement.result.home is statement.result and not statement.result.tensor:
            statement.result.continues = inputs[0]
            last[inputs[0]] = last[statement.result]
