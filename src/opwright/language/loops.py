"""`ow.loop`, whose step is traced once however many turns it takes."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from opwright import dtypes
from opwright.errors import brief
from opwright.ir.loops import Carried, Loop, Outcome
from opwright.ir.node import Node, cast, stretched
from opwright.ir.symbols import AtTurn, Shape, Stacked, Turns
from opwright.language.lengths import as_length, dims_of, ranked, require_broadcast
from opwright.language.promotion import Typed, assigned, concrete
from opwright.language.tensor import Tensor, Value, typed
from opwright.language.trace import current, mistake, rank_error


def loop(
    step: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    items: Any = None,
    *,
    length: "Value | None" = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `state, result = step(state, item)` for each item along the first axis of `items`, or `length` times.

    It gives the last state, and the results along a new first axis. Each of the three is a tensor, a tuple or None.
    """
    trace = current()
    if trace.is_in_loop:
        raise mistake("one ow.loop cannot run inside another.", "Unroll the inner one with Python's `for`.")
    sequences = [Tensor(concrete(typed(each))) for each in _members(items)]
    turns = _turns(sequences, length, reverse)
    firsts = [concrete(typed(part)) for part in _members(state)]
    carried = [Carried(x.node.dtype, (x.node,), x.node.shape, turns, place) for place, x in enumerate(firsts)]

    trace.is_in_loop = True
    try:
        given = [Tensor(Typed(node, first.dtype)) for node, first in zip(carried, firsts, strict=True)]
        outcome = step(_like(state, given), _like(items, [_item(each, turns) for each in sequences]))
        if not (isinstance(outcome, tuple) and len(outcome) == 2 and len(_members(outcome[0])) == len(firsts)):
            raise mistake(
                f"a loop's step returns {brief(outcome)}.",
                f"Return a pair: a new state of {len(firsts)} tensors, and this turn's result or None.",
            )
        nexts = [_next(new, first) for new, first in zip(_members(outcome[0]), firsts, strict=True)]
        results = [concrete(typed(each)) for each in _members(outcome[1])]
    finally:
        trace.is_in_loop = False

    whole = Loop(dtypes.float32, (*carried, *nexts, *(x.node for x in results)), frozenset(), turns, len(carried))
    last = [_outcome(whole, first, first.node.shape, "last", place) for place, first in enumerate(firsts)]
    every = [
        _outcome(whole, x, frozenset({Stacked(x.node.shape, turns.count)}), "every", place)
        for place, x in enumerate(results, 2 * len(carried))
    ]
    return _like(state, last), _like(outcome[1], every)


def _turns(sequences: Sequence[Tensor], length: "Value | None", reverse: bool) -> Turns:
    if any(not each.ndim for each in sequences):
        raise rank_error("a loop's items need an axis to go along.")
    lengths = [] if length is None else [as_length(length)]
    lengths += [dims_of(each)[0] for each in sequences]
    if not lengths:
        raise mistake("a loop needs to know its number of turns.", "Give it items, or length=.")
    counts = [ranked(frozenset(), [each]) for each in lengths]
    trace = current()
    trace.require_one_shape("a loop", *((f"its sequence {k + 1}", count) for k, count in enumerate(counts)))
    turns = Turns(counts[0], bool(reverse), len(trace.loops))
    trace.loops.append(turns)
    return turns


def _item(sequence: Tensor, turns: Turns) -> Tensor:
    whole = sequence._node.shape
    return Tensor(sequence._value.through(AtTurn(whole, ranked(whole, dims_of(sequence)[1:]), turns)))


def _next(new: Value, first: Typed) -> Node:
    value = assigned(typed(new), first)
    require_broadcast(value.node.shape, first.node.shape, "the loop's first state")
    return stretched(cast(value.node, first.node.dtype), first.node.shape)


def _outcome(whole: Loop, like: Typed, shape: Shape, kind: Literal["last", "every"], place: int) -> Tensor:
    return Tensor(Typed(Outcome(like.node.dtype, (whole,), shape, kind, place), like.dtype))


def _members(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, tuple | list) else [value]


def _like(value: Any, members: Sequence[Tensor]) -> Any:
    if value is None:
        return None
    return tuple(members) if isinstance(value, tuple | list) else members[0]
