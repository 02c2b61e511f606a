"""Finds where one vector instruction must wait for an earlier one, so that a kernel is right without auto-sync."""

import enum
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from opwright.backends.ascend.lowering.statements import Branch, EndBranch, Narrow, Statement, Value, Widen, values_of


class Barrier(enum.Enum):
    ALWAYS = enum.auto()
    IF_CAST = enum.auto()  # only for dtypes in which some tensor is cast


@dataclass
class _InFlight:
    """The places that instructions since the last barrier use, in a call where the tensors `cast` are not float32."""

    cast: Collection[str]
    read: set[object] = field(default_factory=set)
    written: set[object] = field(default_factory=set)

    def places(self, statement: Statement) -> tuple[set[object], set[object]]:
        read, written = values_of(statement)
        if isinstance(statement, Widen | Narrow) and (read or written)[0].tensor not in self.cast:
            return set(), set()
        return {self._place(value.home) for value in read}, {self._place(value.home) for value in written}

    def blocks(self, statement: Statement) -> bool:
        read, written = self.places(statement)
        return bool(self.written & (read | written) or self.read & written)

    def _place(self, value: Value) -> object:
        return value.tensor if value.tensor and value.tensor not in self.cast else (value.is_mask, value.slot)


def barriers(
    statements: Sequence[Statement], modes: Collection[Collection[str]], kept: Collection[str]
) -> dict[int, Barrier]:
    """The barrier before each statement that needs one.

    Each of `modes` is the set of tensors that one combination of dtypes casts. The last tile's instructions may still
    be at work on the scratch tiles, and on the outputs that are `kept` from one tile to the next.
    """
    scratch = {(v.is_mask, v.home.slot) for statement in statements for v in values_of(statement)[1]}
    states = [_InFlight(cast, written={*scratch, *kept}) for cast in modes]
    forks: list[list[_InFlight]] = []
    found = {}
    for place, statement in enumerate(statements):
        if isinstance(statement, Branch):
            if statement.condition is None:
                states, forks[-1] = forks[-1], states
            else:
                forks.append([_InFlight(s.cast, set(s.read), set(s.written)) for s in states])
        elif isinstance(statement, EndBranch):
            for state, other in zip(states, forks.pop(), strict=True):
                state.read |= other.read
                state.written |= other.written
        else:
            if blocked := [state for state in states if state.blocks(statement)]:
                plain = [state for state in states if not state.cast]
                found[place] = Barrier.IF_CAST if plain and plain[0] not in blocked else Barrier.ALWAYS
            for state in states:
                if place in found and (state.cast or found[place] is Barrier.ALWAYS):
                    state.read, state.written = set(), set()
                read, written = state.places(statement)
                state.read |= read
                state.written |= written
    return found
