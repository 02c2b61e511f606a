"""The functions of the language that make a tensor from numbers. None takes memory."""

from opwright import dtypes
from opwright.errors import brief
from opwright.ir.node import Position, stretched
from opwright.ir.symbols import Shape
from opwright.language.lengths import as_length, as_lengths, ranked, require_broadcast
from opwright.language.promotion import Typed, concrete, converted
from opwright.language.subscripts import steps_between
from opwright.language.tensor import Tensor, Value, lift
from opwright.language.trace import mistake
from opwright.language.views import Lengths


def arange(start: Value, stop: "Value | None" = None, step: int = 1, dtype: object = None) -> Tensor:
    """The integers of Python's `range`, as int64."""
    first, end = (0, start) if stop is None else (start, stop)
    if type(step) is not int or not step:
        raise mistake(f"the step of ow.arange is {brief(step)}.", "Give an int other than 0, and scale the result.")
    shape = ranked(frozenset(), [steps_between(as_length(first), as_length(end), step)])
    numbers = Tensor(Typed(Position(dtypes.int64, shape, (0,)), dtypes.int64))
    if step != 1:
        numbers = numbers * step
    if stop is not None:
        numbers = numbers + first
    return numbers if dtype is None else numbers.astype(dtype)


def full(shape: Lengths, fill_value: Value, dtype: object = None) -> Tensor:
    """With no `dtype`, a Python float takes that of the operator's first float input, or else float32."""
    return _filled(ranked(frozenset(), as_lengths(shape)), fill_value, dtype)


def zeros(shape: Lengths, dtype: object = None) -> Tensor:
    return full(shape, 0.0, dtype)


def ones(shape: Lengths, dtype: object = None) -> Tensor:
    return full(shape, 1.0, dtype)


def full_like(x: Value, fill_value: Value, dtype: object = None) -> Tensor:
    """It has the shape of `x`, and its dtype unless another is given."""
    tensor = lift(x)
    return _filled(tensor._node.shape, fill_value, tensor.dtype if dtype is None else dtype)


def zeros_like(x: Value, dtype: object = None) -> Tensor:
    return full_like(x, 0, dtype)


def ones_like(x: Value, dtype: object = None) -> Tensor:
    return full_like(x, 1, dtype)


def _filled(shape: Shape, value: Value, dtype: object) -> Tensor:
    fill = lift(value)
    goal = None if dtype is None else dtypes.parse(dtype)
    if goal is not None and {fill.dtype, goal} <= {*dtypes.INTEGERS}:
        converted(fill._value, goal)  # which refuses a number that would wrap
    fill = Tensor(concrete(fill._value)) if dtype is None else fill.astype(dtype)
    require_broadcast(fill._node.shape, shape, "the new tensor")
    return Tensor(fill._value.mapped(lambda node: stretched(node, shape)))
