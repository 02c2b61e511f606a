"""The tensors that an operator's function is traced with."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import brief, listing
from opwright.ir.node import Extent, Node, constant
from opwright.ir.symbols import Axes, Chosen, Shape
from opwright.language import arithmetic, mistakes, traced_dtype
from opwright.language.promotion import Typed, computed_in, converted, rounded
from opwright.language.trace import current, mistake

Value: TypeAlias = "Tensor | float"

_NUMPY_OPERATORS = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__",
    "power": "__rpow__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
    "equal": "__eq__",
    "not_equal": "__ne__",
}


def _binary(op: str) -> tuple[Callable[[Tensor, Value], Tensor], Callable[[Tensor, Value], Tensor]]:
    return lambda a, b: elementwise(op, a, b), lambda a, b: elementwise(op, b, a)


def _augmented(function: Callable[[Any, Any], Tensor]) -> Callable[[Any, Value], Any]:
    return lambda tensor, other: tensor._updated(function(tensor, other))


class Tensor:
    """A tensor in an operator's definition. It has no data: what is done to it is recorded.

    A 16-bit float tensor is computed in float32, and rounded when it is returned, stored or cast.
    """

    def __init__(self, value: Typed, *, port: str | None = None) -> None:
        """`port` names the input that this is, if it is one."""
        self._value, self._port = value, port
        self._whole: Tensor | None = None  # what it was split from
        self._splits: list[Sequence[Tensor]] = []
        self._is_stale = False  # a tensor that shares its elements has been updated
        self._trace = current()
        self._trace.note(value.node)

    @property
    def _node(self) -> Node:
        return self._value.node

    @property
    def dtype(self) -> DType:
        return traced_dtype.as_seen_from(sys._getframe(1), self._value.dtype)

    @property
    def size(self) -> Tensor:
        """The number of elements, as a run-time scalar."""
        return extent(self._node.shape, None)

    @property
    def shape(self) -> _Shape:
        """`x.shape[axis]` is the length of an axis, as a run-time scalar."""
        return _Shape(self)

    def astype(self, dtype: object) -> Tensor:
        """This tensor, rounded to `dtype`. A float is cut toward 0 to give an integer, and saturates."""
        if (goal := dtypes.parse(dtype)) is None:
            raise mistake(
                f"{brief(dtype)} is not a dtype.",
                f"Use {listing([f'ow.{d}' for d in dtypes.ALL])}.".replace("ow.bool", "ow.bool_"),
            )
        return Tensor(rounded(typed(self), goal))

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide")
    __pow__, __rpow__ = _binary("power")
    __floordiv__, __rfloordiv__ = _binary("floor_divide")
    __mod__, __rmod__ = _binary("remainder")
    __and__, __rand__ = _binary("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor")
    __lt__, __gt__ = _binary("less")
    __le__, __ge__ = _binary("less_equal")

    __iadd__, __isub__, __imul__ = _augmented(operator.add), _augmented(operator.sub), _augmented(operator.mul)
    __itruediv__, __ifloordiv__ = _augmented(operator.truediv), _augmented(operator.floordiv)
    __imod__, __ipow__ = _augmented(operator.mod), _augmented(operator.pow)
    __iand__, __ior__, __ixor__ = _augmented(operator.and_), _augmented(operator.or_), _augmented(operator.xor)
    __ilshift__, __irshift__ = _augmented(operator.lshift), _augmented(operator.rshift)

    def _updated(self, new: Tensor) -> Tensor:
        """What `x += y` leaves. As in Python and NumPy, a number is replaced, and a tensor changes under every name."""
        if self._value.is_number:
            return new
        whole = self
        while whole._whole is not None:
            whole = whole._whole
        if whole._port:
            raise mistakes.lost_update(whole._port, is_part=whole is not self)
        self._overwrite(new._value)
        return self

    def _overwrite(self, value: Typed) -> None:
        self._value = value
        self._trace.note(value.node)
        for tensor in self._overlapping():
            tensor._is_stale = True

    def _overlapping(self, but: Tensor | None = None, *, upward: bool = True) -> Iterator[Tensor]:
        """The other tensors that share elements with this one, or with its part `but`."""
        for parts in self._splits:
            if not any(part is but for part in parts):
                for part in parts:
                    yield part
                    yield from part._overlapping(upward=False)
        if upward and self._whole is not None:
            yield self._whole
            yield from self._whole._overlapping(self)

    def _divided(self, values: Sequence[Typed]) -> list[Tensor]:
        """These parts of it, which are views in NumPy."""
        parts = [Tensor(value) for value in values]
        for part in parts:
            part._whole = self
        self._splits.append(tuple(parts))
        return parts

    def __eq__(self, other: Value) -> Tensor:  # type: ignore[override]
        return elementwise("equal", self, other)

    def __ne__(self, other: Value) -> Tensor:  # type: ignore[override]
        return elementwise("not_equal", self, other)

    def __neg__(self) -> Tensor:
        return elementwise("negative", self)

    def __pos__(self) -> Tensor:
        return Tensor(typed(self))

    def __abs__(self) -> Tensor:
        return elementwise("abs", self)

    def __invert__(self) -> Tensor:
        return elementwise("invert", self)

    def __lshift__(self, bits: int) -> Tensor:
        return Tensor(arithmetic.shifted("left_shift", typed(self), bits))

    def __rshift__(self, bits: int) -> Tensor:
        return Tensor(arithmetic.shifted("right_shift", typed(self), bits))

    def __repr__(self) -> str:
        return f"<traced {self._value.dtype} tensor>"

    def __bool__(self) -> NoReturn:
        raise mistakes.truth_value(self._node)

    def __float__(self) -> NoReturn:
        raise mistakes.plain_number(self._node)

    __int__ = __index__ = __round__ = __trunc__ = __float__

    def __getitem__(self, key: object) -> Tensor:
        if key is Ellipsis:
            return +self
        raise mistake("a traced tensor cannot be indexed.", "Select with ow.where(...), or take parts with ow.split.")

    def __setitem__(self, key: object, value: Value) -> None:
        raise mistake(
            "only an input that is annotated as ow.InOut can be assigned to.",
            "Annotate it and write x[...] = value, or make a new tensor with ow.where(...).",
        )

    def __len__(self) -> NoReturn:
        raise mistake("a traced tensor has no length and no items.", "Use x.shape[0], or reduce with ow.sum(x).")

    __iter__ = __len__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise mistakes.foreign_method(name)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise mistakes.foreign_function("np", "asarray")

    def __array_function__(self, function: Any, *rest: object) -> NoReturn:
        raise mistakes.foreign_function("np", function.__name__)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: object) -> Any:
        if (
            method == "__call__"
            and ufunc.__name__ in _NUMPY_OPERATORS
            and isinstance(inputs[0], np.generic | np.ndarray)
        ):
            return getattr(self, _NUMPY_OPERATORS[ufunc.__name__])(inputs[0])  # as in np.sqrt(2) * x
        raise mistakes.foreign_function("np", ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}")

    @classmethod
    def __torch_function__(cls, function: Any, *rest: object, **kwargs: object) -> NoReturn:
        raise mistakes.foreign_function("torch", function.__name__)


class Scalar(Tensor):
    """Annotates an input that is one number. Callers pass a number or a tensor of one element."""


class InOut(Tensor):
    """Annotates an input that is updated in place, by `x[...] = value` or by `x += value` and its like."""

    _assigned = False

    def __setitem__(self, key: object, value: Value) -> None:
        if key is not Ellipsis and not (isinstance(key, slice) and key == slice(None)):
            raise mistake("only a whole tensor can be assigned.", "Write x[...] = ow.where(condition, value, x).")
        new, dtype = typed(value), self._value.dtype
        if dtypes.kind(new.dtype) > dtypes.kind(dtype):
            raise mistake(
                f"a {new.dtype} value would lose digits in this {dtype} tensor.",
                "Convert it yourself, with value.astype(x.dtype).",
            )
        self._overwrite(Typed(converted(new, computed_in(dtype)), dtype))
        self._assigned = True

    def _updated(self, new: Tensor) -> Tensor:
        self[...] = new
        return self


class TracedAxis:
    """What an `ow.Axis` attribute is in the function, which may pass it as an axis and do nothing else with it."""

    def __init__(self, chosen: Chosen) -> None:
        self._chosen = chosen

    def __repr__(self) -> str:
        return f"<the axis {self._chosen}>"

    def __bool__(self, *others: object) -> NoReturn:
        raise mistake(
            f"{self._chosen} is an ow.Axis, whose value is not known until the operator is called.",
            "Only pass it as an axis, or annotate it as ow.Static[int] to trace once for each value.",
        )

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __index__ = __neg__ = __bool__
    __add__ = __radd__ = __sub__ = __rsub__ = __mod__ = __bool__


class _Shape:
    def __init__(self, tensor: Tensor) -> None:
        self._of = tensor._node.shape

    def __getitem__(self, axis: int) -> Tensor:
        return extent(self._of, (as_axis(axis),))

    def __len__(self) -> NoReturn:
        raise mistake("an operator serves every rank, so a shape has no length.", "Count from the end: x.shape[-1].")

    def __eq__(self, other: object) -> NoReturn:
        raise mistake(
            "whole shapes are not known until the operator is called.",
            "Write @ow.operator(broadcast=False), or compare one axis: ow.require(x.shape[0] == y.shape[0]).",
        )

    __iter__ = __len__


def as_axis(axis: object) -> int | Chosen:
    if isinstance(axis, TracedAxis):
        return axis._chosen
    if isinstance(axis, Tensor):
        raise mistakes.traced_axis(axis._node)
    if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
        raise mistake(f"{brief(axis)} is not an axis.", "Give an int, such as -1 for the last axis.")
    return int(axis)


def extent(shape: Shape, axes: Axes) -> Tensor:
    """How many elements lie along these axes."""
    return Tensor(Typed(Extent(dtypes.int64, shape, axes), dtypes.int64, weak=True))


def lift(value: object) -> Tensor:
    """A tensor of the running trace, from one or from a number."""
    trace = current()
    if isinstance(value, Tensor):
        if value._trace is not trace:
            raise mistake("this tensor was left over from another trace.", "Compute it from this operator's arguments.")
        if value._is_stale:
            raise mistakes.stale_part()
        return value
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        raise mistake(
            f"{brief(value)} is neither a traced tensor nor a number of at most 64 bits.",
            "Pass arrays to the operator as inputs.",
        )
    dtype = dtypes.bool_ if isinstance(value, bool) else dtypes.int64 if isinstance(value, int) else dtypes.float64
    return Tensor(Typed(constant(value, dtype), dtype, weak=True))


def typed(value: object) -> Typed:
    return lift(value)._value


def elementwise(op: str, *values: object, floats: bool = False) -> Tensor:
    """A function of `opwright.ir.functions`, on promoted operands."""
    return Tensor(arithmetic.applied(op, [typed(value) for value in values], floats=floats))
