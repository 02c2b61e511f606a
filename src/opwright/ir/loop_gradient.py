"""The gradient of a loop, which is a loop in reverse. Each turn computes its body again, from the state that it had."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from opwright import dtypes
from opwright.ir.cuts import viewed
from opwright.ir.indexed import Table
from opwright.ir.loops import Carried, Loop, Outcome, bodies
from opwright.ir.node import Node, Reindex, constant, stretched
from opwright.ir.symbols import AtTurn, Stacked, Turns
from opwright.ir.walks import rewrite, walk

# From some nodes with their gradients, to the gradient of each of some others.
Differentiate: TypeAlias = Callable[[Iterable[tuple[Node, Node]], Sequence[Node]], list[Node]]


def loop_gradients(
    loop: Loop, seeds: Mapping[Outcome, Node], wanted: Container[Node], differentiate: Differentiate
) -> list[tuple[Node, Node]]:
    """The gradient of each node that the loop reads from outside, given those of some of its outcomes."""
    turns = Turns(loop.turns.count, not loop.turns.is_reversed, (loop.turns, *seeds.values()))
    body = [node for node, own in bodies(walk(loop.args)).items() if own == loop.turns]
    items = {n: n.view for n in body if isinstance(n, Reindex) and isinstance(n.view, AtTurn)}
    inside = set(body)
    floats = [k for k, part in enumerate(loop.state) if part.dtype in dtypes.FLOATS]
    read = [source for node in body if not isinstance(node, Carried) and node not in items for source in node.sources]
    read = [node.args[0] if isinstance(node, Table) else node for node in read]
    outer = [node for node in dict.fromkeys([*read, *loop.args]) if node not in inside and node in wanted]
    wanted_items = [item for item in items if item in wanted]

    # The reverse loop's state is the gradient of each float part of the state, and then of each `outer` node.
    last = {outcome.place: seed for outcome, seed in seeds.items() if outcome.kind == "last"}
    firsts = [*(last.get(k) or _zeros(loop.state[k]) for k in floats), *map(_zeros, outer)]
    primals = [*(loop.state[k] for k in floats), *outer]
    state = [
        Carried(first.dtype, (first,), primal.shape, turns, place)
        for place, (first, primal) in enumerate(zip(firsts, primals, strict=True))
    ]

    own_seeds: list[tuple[Node, Node]] = [(loop.next_state[k], part) for k, part in zip(floats, state, strict=False)]
    for outcome, seed in seeds.items():
        if outcome.kind == "every":
            own_seeds.append((outcome.value, viewed(seed, replace(outcome.item, turns=turns))))
    found = differentiate(own_seeds, [*primals, *wanted_items])
    for place in range(len(floats), len(state)):  # what every turn reads gets the sum of their gradients
        found[place] = state[place] + found[place]

    recomputed: dict[Node, Node] = {
        item: viewed(item.source, replace(view, turns=turns)) for item, view in items.items()
    }
    recomputed[loop] = loop  # a seed may be computed from its outcomes, which stay as they are
    for place, part in enumerate(loop.state):
        assert isinstance(part, Carried)
        history = Outcome(part.dtype, (loop,), frozenset({Stacked(part.shape, turns.count)}), "every", place)
        recomputed[part] = viewed(history, replace(history.item, turns=turns))
    back = Loop(dtypes.float32, (*state, *rewrite(found, given=recomputed)), frozenset(), turns, len(state))

    sources = [*(loop.state[k].sources[0] for k in floats), *outer]
    totals: list[tuple[Node, Node]] = [
        (source, Outcome(part.dtype, (back,), part.shape, "last", k))
        for k, (source, part) in enumerate(zip(sources, state, strict=True))
    ]
    for k, item in enumerate(wanted_items, 2 * len(state)):
        totals.append((item.source, Outcome(back.args[k].dtype, (back,), items[item].whole, "every", k)))
    return totals


def _zeros(like: Node) -> Node:
    return stretched(constant(0, dtypes.widened(like.dtype)), like.shape)
