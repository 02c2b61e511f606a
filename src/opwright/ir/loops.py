"""A loop with state. Its body is the nodes that depend on its state, or on an item of one of its turns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from opwright.ir.node import Node, Primitive, Reindex
from opwright.ir.symbols import AtTurn, Shape, Turns


@dataclass(frozen=True, eq=False, repr=False)
class Carried(Primitive):
    """A part of the state at the start of a turn. Its argument is the initial value."""

    turns: Turns
    place: int


@dataclass(frozen=True, eq=False, repr=False)
class Loop(Primitive):
    """A loop's arguments are the state, then the next value of each part, and then the values that it collects.

    It is no tensor itself. An `Outcome` gives each of its results.
    """

    turns: Turns
    state_size: int

    @property
    def state(self) -> tuple[Node, ...]:
        return self.args[: self.state_size]

    @property
    def next_state(self) -> tuple[Node, ...]:
        return self.args[self.state_size : 2 * self.state_size]

    @property
    def collected(self) -> tuple[Node, ...]:
        return self.args[2 * self.state_size :]

    @property
    def shapes_used(self) -> tuple[Shape, ...]:
        return self.turns.count, *super().shapes_used


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(Primitive):
    """A part of the last state of a loop, or one of its values from every turn, along a new first axis."""

    kind: Literal["last", "every"]
    place: int  # of that value among the loop's arguments

    @property
    def loop(self) -> Loop:
        (loop,) = self.args
        assert isinstance(loop, Loop)
        return loop

    @property
    def value(self) -> Node:
        return self.loop.args[self.place]

    @property
    def item(self) -> AtTurn:
        """The view that one turn fills."""
        return AtTurn(self.of, self.value.shape, self.loop.turns)

    def described(self, *args: str) -> str:
        return f"{self.kind}({args[0]}, {self.place})"


def bodies(nodes: Iterable[Node]) -> dict[Node, Turns]:
    """The nodes that are in a loop's body, each with that loop's turns. `nodes` must be in the order of `walk`."""
    found: dict[Node, Turns] = {}
    for node in nodes:
        if isinstance(node, Carried):
            found[node] = node.turns
        elif isinstance(node, Reindex) and isinstance(node.view, AtTurn):
            found[node] = node.view.turns
        elif found and not isinstance(node, Loop):
            found.update((node, found[source]) for source in node.sources if source in found)
    return found
