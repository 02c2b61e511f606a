"""Cuts a graph into groups of calls, each of which becomes one program for the fuser.

It takes time in proportion to the number of edges.
"""

import operator
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from opwright.graph.inference import Call
from opwright.graph.rules import Rule
from opwright.ir.signature import Role
from opwright.plan.phases import levels_of


class _Limits(NamedTuple):
    """What one group may hold."""

    calls: int
    tensors: int
    phases: int
    operations: int


# More would save little traffic, and leave only small tiles in an Ascend chip's buffer.
_ONE_KERNEL = _Limits(64, 12, 4, 512)
# A group with views, indices or products is many kernels anyway, and a cut through one would store what need not be.
_MANY_KERNELS = _Limits(512, 72, 256, 8192)  # a call of more than 80 tensors has no shortcut


def needed(calls: Sequence[Call], kept: Iterable[str]) -> list[Call]:
    """The calls that the values in `kept` depend on."""
    wanted = set(kept)
    found = []
    for call in reversed(calls):
        if not wanted.isdisjoint(call.gives):
            found.append(call)
            wanted.update(call.inputs)
    return found[::-1]


def partition(calls: Sequence[Call], uses: Counter[str], literals: Mapping[Call, Container[str]]) -> list[list[Call]]:
    """The calls of each group, in an order in which they can run.

    `uses` counts how often each value is read or kept. Each call has some inputs as `literals`.
    """
    makers = {name: call for call in calls for name in call.gives}
    sources = {call: [makers[name] for name in call.inputs if name in makers] for call in calls}
    users: dict[Call, list[Call]] = {call: [] for call in calls}
    for call in calls:
        for source in sources[call]:
            users[source].append(call)
    rounds = _rounds(calls, sources, users, {call for call in calls if _stands_alone(call, literals[call])})
    regions = sorted(_regions(calls, sources, users, rounds), key=lambda region: rounds[region[0]])
    return [group for region in regions for group in _groups(region, uses, literals)]


def _stands_alone(call: Call, literals: Container[str]) -> bool:
    """Whether a call must be a group by itself.

    It must if it updates a tensor, has a scalar that the host has to check or a length from the data, or is an operator
    that cuts a tensor.
    """
    scalars = [call.inputs[place] for place in call.matched.places(Role.SCALAR)]
    cuts = call.program.moves_elements and call.program.ranks is None and not isinstance(call.matched.by, Rule)
    return bool(call.updates or call.program.counts) or cuts or not all(name in literals for name in scalars)


def _rounds(
    calls: Sequence[Call], sources: Mapping[Call, list[Call]], users: Mapping[Call, list[Call]], alone: set[Call]
) -> dict[Call, int]:
    """A round for each call. Rounds never fall along an edge, and they rise at a call that stands alone.

    Joining calls of one round therefore makes no cycle. Each goes as late as it can, to be with its users.
    """
    rounds: dict[Call, int] = {}
    for call in calls:
        rounds[call] = max((rounds[s] + (s in alone or call in alone) for s in sources[call]), default=0)
    for call in reversed(calls):
        rounds[call] = min((rounds[u] - (u in alone or call in alone) for u in users[call]), default=rounds[call])
    return rounds


def _regions(
    calls: Sequence[Call], sources: Mapping[Call, list[Call]], users: Mapping[Call, list[Call]], rounds: dict[Call, int]
) -> Iterable[list[Call]]:
    """The connected calls of each round. They are listed depth first, so that each chain stays in one piece."""
    leaders: dict[Call, Call] = {}
    for leader in calls:
        pending = [leader]
        while pending:
            if (call := pending.pop()) not in leaders:
                leaders[call] = leader
                pending += [other for other in (*sources[call], *users[call]) if rounds[other] == rounds[call]]

    regions: dict[Call, list[Call]] = {}
    seen: set[Call] = set()
    stack = [(call, False) for call in reversed(calls) if not users[call]]
    while stack:
        call, is_ready = stack.pop()
        if is_ready:
            regions.setdefault(leaders[call], []).append(call)
        elif call not in seen:
            seen.add(call)
            stack += [(call, True), *((source, False) for source in reversed(sources[call]))]
    return regions.values()


def _groups(
    region: Sequence[Call], uses: Mapping[str, int], literals: Mapping[Call, Container[str]]
) -> Iterator[list[Call]]:
    """A region, cut wherever a group would pass a limit."""
    limits = _MANY_KERNELS if any(call.program.ranks is not None for call in region) else _ONE_KERNEL
    group = _OpenGroup(uses, limits)
    for call in region:
        tensors = [name for name in call.inputs if name and name not in literals[call]]
        if not group.try_add(call, tensors):
            yield group.calls
            group = _OpenGroup(uses, limits)
            group.try_add(call, tensors)
    yield group.calls


class _OpenGroup:
    def __init__(self, uses: Mapping[str, int], limits: _Limits) -> None:
        self.calls: list[Call] = []
        self._uses = uses
        self._limits = limits
        self._read: set[str] = set()
        self._left: dict[str, int] = {}  # how often each value that it gives is used outside it
        self._operations = self._phases = 0

    def try_add(self, call: Call, tensors: Sequence[str]) -> bool:
        """Adds the call if there is room. If not, the group is closed."""
        for name in tensors:
            if name not in self._left:
                self._read.add(name)
            elif self._left[name] == 1:
                del self._left[name]
            else:
                self._left[name] -= 1
        self._left |= {name: self._uses[name] for name in call.gives if self._uses[name]}
        self._operations += len(call.program.nodes) - len(call.program.inputs)
        self._phases += sum(bool(phase.reductions) for level in levels_of(call.program) for phase in level)
        held = _Limits(len(self.calls) + 1, len(self._read) + len(self._left), self._phases, self._operations)
        fits = not self.calls or all(map(operator.le, held, self._limits))
        if fits:
            self.calls.append(call)
        return fits
