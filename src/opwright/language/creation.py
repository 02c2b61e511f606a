"""The functions of the language that make a tensor from numbers. None takes memory."""

import numpy as np

from opwright import dtypes
from opwright.errors import brief
from opwright.ir.indexed import Data
from opwright.ir.node import cast, stretched
from opwright.ir.symbols import Shape
from opwright.language.lengths import as_length, as_lengths, ranked, require_broadcast
from opwright.language.promotion import Typed, computed_in, concrete, converted
from opwright.language.subscripts import steps_between
from opwright.language.tensor import Tensor, Value, lift, positions
from opwright.language.trace import current, mistake
from opwright.language.views import Lengths

MAX_CONSTANT_ELEMENTS = 2**20


def arange(start: Value, stop: "Value | None" = None, step: int = 1, dtype: object = None) -> Tensor:
    """The integers of Python's `range`, as int64."""
    first, end = (0, start) if stop is None else (start, stop)
    if type(step) is not int or not step:
        raise mistake(f"the step of ow.arange is {brief(step)}.", "Give an int other than 0, and scale the result.")
    shape = ranked(frozenset(), [steps_between(as_length(first), as_length(end), step)])
    numbers = positions(shape, 0)
    if step != 1:
        numbers = numbers * step
    if stop is not None:
        numbers = numbers + first
    return numbers if dtype is None else numbers.astype(dtype)


def array(values: object, dtype: object = None) -> Tensor:
    """A constant table, of an array or of nested lists. Python's floats take the dtype that `full` gives them."""
    if isinstance(values, Tensor):
        return +values if dtype is None else values.astype(dtype)
    if isinstance(values, np.ma.MaskedArray):
        raise mistake("a masked array would lose its mask.", "Give .filled() or .data.")
    given = np.asarray(values)
    own = dtypes.parse(given.dtype.name)
    if own is None or given.size > MAX_CONSTANT_ELEMENTS:
        raise mistake(
            f"{brief(values)} is not a table of at most {MAX_CONSTANT_ELEMENTS:,} real numbers.",
            "Pass it to the operator as an input.",
        )
    shape = ranked(frozenset(), given.shape)
    content = given.astype(own).tobytes()
    table = Tensor(Typed(cast(Data(own, (), shape, content, given.shape), computed_in(own)), own))
    if dtype is None and own in dtypes.FLOATS and not isinstance(values, np.ndarray):
        dtype = current().float_dtype
    return table if dtype is None else table.astype(dtype)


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
