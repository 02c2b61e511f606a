"""Lengths as an author writes them, which are ints or arithmetic on `x.shape`, and the shapes that they make."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import sizes
from opwright.ir.loops import bodies
from opwright.ir.node import Apply, Constant, Extent, Node, Parameter, cast
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Condition, Ranked, Shape, broadcast, count_name, lengths_of
from opwright.ir.walks import walk
from opwright.language.tensor import Tensor, as_axis, extent, lift
from opwright.language.trace import current, mistake, rank_error

MAX_RANK = 32

_ARITHMETIC: dict[str, Callable[..., Expression]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "minimum": sizes.minimum,
    "maximum": sizes.maximum,
    "floor_divide": lambda a, b: a // sizes.maximum(b, 1) * sizes.minimum(b, 1),  # by 0 it is 0, as for any integer
    "remainder": lambda a, b: a % sizes.maximum(b, 1),
}


def dims_of(x: Tensor) -> tuple[Expression, ...]:
    return lengths_of(x._node.shape, x.ndim)


def as_length(value: object) -> Expression:
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    if not isinstance(value, Tensor):
        raise mistake(f"{brief(value)} cannot be a length or an index.", "Give an int, or arithmetic on x.shape.")
    if not lift(value)._value.is_number:
        return _from_data(value)
    found: dict[Node, Expression] = {}
    for node in walk([value._node]):
        found[node] = _expression(node, [found[source] for source in node.sources])
    return found[value._node]


def _from_data(value: Tensor) -> Expression:
    """A length that depends on the data. A call works it out first, so values that it shares are computed twice."""
    state = current()
    node = cast(value._node, dtypes.int64)
    if value.ndim or value._value.dtype not in dtypes.INTEGERS:
        raise mistake(
            f"a length must be one whole number, but this is {value._value.dtype} with {value.ndim} dimensions.",
            "Use x.shape, or reduce a tensor of integers to one number.",
        )
    if node in bodies(walk([node])):
        raise mistake("a length cannot change from one turn of a loop to the next.", "Use a mask, with ow.where.")
    if node not in state.counts:
        state.counts.append(node)
    return lengths_of(frozenset({count_name(state.counts.index(node))}), 1)[0]


def from_length(length: Expression) -> Tensor:
    """The length as a run-time scalar, from which `as_length` gives it back."""
    if isinstance(length, int):
        return lift(length)
    if not sizes.is_at_most(0, length):
        return from_length(sizes.maximum(length, 0)) - from_length(sizes.maximum(-length, 0))
    return extent(frozenset({Ranked(frozenset(), 0, (length,))}), (0,))


def as_lengths(values: object) -> tuple[Expression, ...]:
    """One length or several, as a tuple."""
    is_one = isinstance(values, Tensor | str) or not isinstance(values, Iterable)
    return tuple(map(as_length, [values] if is_one else values))  # type: ignore[call-overload]


def _expression(node: Node, operands: Sequence[Expression]) -> Expression:
    if isinstance(node, Parameter) and node.dtype in dtypes.INTEGERS:
        raise mistake(
            f"a length or an index depends on {node.name}, which is not known until the operator is called.",
            f"Annotate it as {node.name}: ow.Static[int], to trace once for each value.",
        )
    if isinstance(node, Extent):
        match list(node.of):
            case [Ranked(source, lengths=(length,), conditions=())] if not source:
                return length
        rank = current().rank(node.of)
        dims = lengths_of(node.of, rank)
        if not isinstance(node.axes, tuple):
            return math.prod(dims)
        return math.prod(dims[normalised_axis(axis, rank)] for axis in map(operator.index, node.axes))
    if isinstance(node, Constant) and node.dtype in dtypes.INTEGERS:
        return int(node.value)
    if not isinstance(node, Apply) or node.op not in _ARITHMETIC or node.dtype not in dtypes.INTEGERS:
        raise mistake(
            "a length or an index must be a whole number that follows from shapes alone.",
            "Use x.shape with + - * // %, ow.minimum and ow.maximum. To choose by a tensor's values, use ow.where.",
        )
    if node.op in ("floor_divide", "remainder") and not sizes.is_at_most(0, operands[1]):
        raise mistake("a length is divided by a number that may be below 0.", "Divide by ow.maximum(number, 1).")
    return _ARITHMETIC[node.op](*operands)


def normalised_axis(axis: object, rank: int) -> int:
    """The axis, counted from 0."""
    named = operator.index(as_axis(axis))
    if not -rank <= named < rank:
        raise rank_error(f"there is no axis {named} among {rank}.")
    return named % rank


def normalised_axes(axes: object, rank: int) -> tuple[int, ...]:
    """One axis or several different ones, each counted from 0."""
    found = tuple(normalised_axis(axis, rank) for axis in (axes if isinstance(axes, tuple | list) else [axes]))
    if len(set(found)) < len(found):
        raise rank_error(f"the axes {brief(axes)} name one of {rank} twice.")
    return found


def ranked(source: Shape, lengths: Sequence[Expression], conditions: Iterable[Condition] = ()) -> Shape:
    """The shape that has these lengths. A call is refused if one is below 0, or if it fails a condition."""
    if len(lengths) > MAX_RANK:
        raise rank_error(f"this would have {len(lengths)} dimensions, and {MAX_RANK} is the limit.")
    signs = (Condition(length, "a shape would be {dims}, because {}. No length may be below 0.") for length in lengths)
    unproven = (condition for condition in (*conditions, *signs) if not _always_holds(condition))
    return frozenset({Ranked(source, current().rank(source), tuple(lengths), tuple(unproven))})


def _always_holds(condition: Condition) -> bool:
    return condition.value == 0 if condition.is_exact else sizes.is_at_most(0, condition.value)


def require_broadcast(value: Shape, goal: Shape, title: str) -> None:
    """Refuses a call in which a value is larger than the shape that it must fill."""
    if (both := broadcast([value, goal])) != goal:
        current().require_one_shape("that step", (title, goal), ("the value that fills it", both))
