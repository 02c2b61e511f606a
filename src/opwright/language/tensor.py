"""The tensors that an operator's function is traced with."""

from __future__ import annotations

import functools
import importlib
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any, NoReturn, TypeAlias, overload

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import brief, listing
from opwright.ir.node import Extent, Marked, Node, Position, bitcast, cast, constant, stretched
from opwright.ir.symbols import Axes, Chosen, Indexing, Shape
from opwright.language import arithmetic, mistakes, traced_dtype
from opwright.language.promotion import Typed, assigned, computed_in, concrete, rounded
from opwright.language.trace import authors_frame, current, mistake

Value: TypeAlias = "Tensor | float"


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
        self._value = value
        self._port = port
        self._whole: Tensor | None = None  # what it is a part or a view of
        self._view: Indexing | None = None  # of that, if it is a slice or a transpose
        self._splits: list[Sequence[Tensor]] = []
        self._is_stale = False  # a tensor that shares its elements has been updated
        self._trace = current()
        self._is_in_loop = self._trace.is_in_loop
        self._trace.note(value.node)

    @property
    def _node(self) -> Node:
        return self._value.node

    @property
    def dtype(self) -> DType:
        return traced_dtype.as_seen_from(sys._getframe(1), self._value.dtype)

    @property
    def ndim(self) -> int:
        """The number of axes. An operator that asks for it is traced once for each rank."""
        return current().rank(self._node.shape)

    @property
    def size(self) -> Tensor:
        """The number of elements, as a run-time scalar."""
        return extent(self._node.shape, None)

    @property
    def shape(self) -> _Shape:
        """`x.shape[axis]` is the length of an axis, as a run-time scalar."""
        return _Shape(self)

    def astype(self, dtype: object, *, copy: bool = True) -> Tensor:
        """This tensor, rounded to `dtype`. A float is cut toward 0 to give an integer, and saturates."""
        if not copy and dtypes.parse(dtype) == self._value.dtype:
            return lift(self)
        if (goal := dtypes.parse(dtype)) is None:
            raise mistake(
                f"{brief(dtype)} is not a dtype.",
                f"Use {listing([f'ow.{d}' for d in dtypes.ALL])}.".replace("ow.bool", "ow.bool_"),
            )
        return Tensor(rounded(typed(self), goal))

    def view(self, dtype: object, *shape: object) -> Tensor:
        """The same bits, read as another dtype of the same size. It is a copy."""
        own = concrete(typed(self))
        goal = None if shape else dtypes.parse(dtype)
        if goal is None:
            raise mistakes.foreign_method("view")
        if goal.itemsize != own.dtype.itemsize or (goal != own.dtype and dtypes.bool_ in (goal, own.dtype)):
            raise mistake(
                f"the bits of {own.dtype} cannot be read as {goal}.", "Give a number's dtype of the same size."
            )
        if goal == own.dtype:
            return Tensor(own)
        bits = Marked(goal, bitcast(cast(own.node, own.dtype), goal), (), None, None)
        return Tensor(Typed(cast(bits, computed_in(goal)), goal))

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

    __iadd__ = _augmented(operator.add)
    __isub__ = _augmented(operator.sub)
    __imul__ = _augmented(operator.mul)
    __itruediv__ = _augmented(operator.truediv)
    __ifloordiv__ = _augmented(operator.floordiv)
    __imod__, __ipow__ = _augmented(operator.mod), _augmented(operator.pow)
    __iand__ = _augmented(operator.and_)
    __ior__ = _augmented(operator.or_)
    __ixor__ = _augmented(operator.xor)
    __ilshift__, __irshift__ = _augmented(operator.lshift), _augmented(operator.rshift)

    def _updated(self, new: Tensor) -> Tensor:
        """The result of `x += y`. As in Python and NumPy, a number is replaced and a tensor changes in place."""
        is_element = not self._node.shape or (self._trace.ranks is not None and not self.ndim)
        if self._value.is_number or (is_element and self._whole is None and not self._port):
            return new
        self._replace(new._value)
        return self

    def _replace(self, value: Typed) -> None:
        """Gives this tensor a new value.

        A slice or a transpose passes the change on to its whole. Any other tensor that shares elements becomes stale.
        """
        from opwright.language import subscripts  # which is built on this class

        root = self
        is_passed_on = True
        while root._whole is not None:
            is_passed_on = is_passed_on and root._view is not None
            root = root._whole
        if self._trace.is_in_loop and not root._is_in_loop:
            raise mistake("a loop's step updates a tensor from outside the loop.", "Make it a part of the state.")
        if root._port and not (is_passed_on and isinstance(root, InOut)):
            raise mistakes.lost_update(root._port, is_part=root is not self)
        if self._whole is not None and self._view is not None:
            self._whole._replace(subscripts.with_part(typed(self._whole), self._view, value))
            value = assigned(value, self._value).mapped(functools.partial(stretched, shape=self._view.shape))
        else:
            for tensor in self._overlapping():
                tensor._is_stale = True
        self._value = value
        self._is_stale = False
        self._trace.note(value.node)

    def _refresh(self) -> None:
        """Makes a stale slice or transpose show what its whole holds now. Any other stale tensor is an error."""
        from opwright.language import lengths  # which is built on this class

        if self._whole is None or self._view is None:
            raise mistakes.stale_part()
        lengths.require_broadcast(typed(self._whole).node.shape, self._view.whole, "the tensor that has a view")
        self._value = typed(self._whole).through(self._view)
        self._is_stale = False
        self._trace.note(self._node)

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
        """Tensors of these values, noted as parts of this one, since they would be views in NumPy."""
        parts = [Tensor(value) for value in values]
        for part in parts:
            part._whole = self
        self._splits.append(tuple(parts))
        return parts

    def __eq__(self, other: Value) -> Tensor:  # type: ignore[override]
        return elementwise("equal", self, other)

    def __ne__(self, other: Value) -> Tensor:  # type: ignore[override]
        return elementwise("not_equal", self, other)

    def __matmul__(self, other: Value) -> Tensor:
        return _numpy_names().call("matmul", self, other)  # type: ignore[no-any-return]

    def __imatmul__(self, other: Value) -> Tensor:
        product = self @ other
        shapes = ("the tensor", self._node.shape), ("the product", product._node.shape)
        current().require_one_shape("@=", *shapes)
        self[...] = product
        return self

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
        from opwright.language import subscripts  # which is built on this class

        return _Snapshot(typed(self)) if key is Ellipsis else subscripts.picked(self, key)

    def __setitem__(self, key: object, value: Value) -> None:
        from opwright.language import lengths, subscripts  # which are built on this class

        if _is_whole(key):
            shape = lift(self)._node.shape
            lengths.require_broadcast(typed(value).node.shape, shape, "the tensor that is assigned to")
            self._replace(assigned(typed(value), self._value).mapped(functools.partial(stretched, shape=shape)))
        else:
            subscripts.assign(self, key, value)

    def __len__(self) -> NoReturn:
        raise mistake("a traced tensor has no length and no items.", "Use x.shape[0], or reduce with ow.sum(x).")

    __iter__ = __len__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _numpy_names().attribute(self, name)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise mistakes.wants_numbers(authors_frame()) or mistakes.foreign_function("np", "asarray")

    def __array_function__(self, function: Any, types: object, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return _numpy_names().call(function.__name__, *args, **kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: object) -> Any:
        return _numpy_names().call_ufunc(ufunc, method, *inputs, **kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, *rest: object, **kwargs: object) -> NoReturn:
        raise mistakes.foreign_function("torch", function.__name__)


class _Snapshot(Tensor):
    """`x[...]`, which is a copy. In NumPy it is a view, so an assignment to it would be lost without a word."""

    def __setitem__(self, key: object, value: Value) -> NoReturn:
        raise mistake("x[...] is a copy here, so this would not change x.", "Assign to x itself, or to x.copy().")


class Scalar(Tensor):
    """Annotates an input that is one number. Callers pass a number or a tensor of one element."""


class InOut(Tensor):
    """Annotates an input that is updated in place, by `x[...] = value` or by `x += value` and its like."""

    def __init__(self, value: Typed, *, port: str | None = None) -> None:
        super().__init__(value, port=port)
        self._own_shape = value.node.shape
        self._assigned = False

    def __setitem__(self, key: object, value: Value) -> None:
        if _is_whole(key):
            self._replace(typed(value))
        else:
            super().__setitem__(key, value)

    def _replace(self, value: Typed) -> None:
        filled = assigned(value, self._value).mapped(functools.partial(stretched, shape=self._own_shape))
        super()._replace(filled)
        self._assigned = True

    def _updated(self, new: Tensor) -> Tensor:
        self._replace(new._value)
        return self


def _is_whole(key: object) -> bool:
    return key is Ellipsis or (isinstance(key, slice) and key.start is None and key.stop is None and key.step is None)


def _numpy_names() -> ModuleType:
    return importlib.import_module("opwright.language.numpy_names")  # which is built on this module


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
    """What `x.shape` gives. Asking it for one axis leaves the rank open."""

    def __init__(self, tensor: Tensor) -> None:
        self._of = tensor._node.shape

    @overload
    def __getitem__(self, axis: int) -> Tensor: ...

    @overload
    def __getitem__(self, axis: slice) -> tuple[Tensor, ...]: ...

    def __getitem__(self, axis: int | slice) -> Tensor | tuple[Tensor, ...]:
        return tuple(self)[axis] if isinstance(axis, slice) else extent(self._of, (as_axis(axis),))

    def __len__(self) -> int:
        return current().rank(self._of)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[axis] for axis in range(len(self)))

    def __add__(self, other: Iterable[Value]) -> tuple[Value, ...]:
        return *self, *other

    def __radd__(self, other: Iterable[Value]) -> tuple[Value, ...]:
        return *other, *self

    def __eq__(self, other: object) -> NoReturn:
        raise mistake(
            "whole shapes are not known until the operator is called.",
            "Write @ow.operator(broadcast=False), or compare one axis: ow.require(x.shape[0] == y.shape[0]).",
        )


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


def positions(shape: Shape, axis: int) -> Tensor:
    """The int64 index of each element along this axis."""
    return Tensor(Typed(Position(dtypes.int64, shape, (axis,)), dtypes.int64))


def lift(value: object) -> Tensor:
    """A tensor of the running trace, from one or from a number."""
    trace = current()
    if isinstance(value, Tensor):
        if value._trace is not trace:
            raise mistake("this tensor was left over from another trace.", "Compute it from this operator's arguments.")
        if value._is_stale:
            value._refresh()
        return value
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, np.ndarray):
        return importlib.import_module("opwright.language.creation").array(value)  # type: ignore[no-any-return]
    if not isinstance(value, int | float) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        raise mistake(
            f"{brief(value)} is neither a traced tensor nor a number of at most 64 bits.",
            "Pass it to the operator as an input, or make a constant of it with ow.array(...).",
        )
    if isinstance(value, bool):
        dtype = dtypes.bool_
    elif isinstance(value, int):
        dtype = dtypes.int64
    else:
        dtype = dtypes.float64
    return Tensor(Typed(constant(value, dtype), dtype, weak=True))


def typed(value: object) -> Typed:
    return lift(value)._value


def elementwise(op: str, *values: object, floats: bool = False) -> Tensor:
    """A function of `opwright.ir.functions`, on promoted operands."""
    return Tensor(arithmetic.applied(op, [typed(value) for value in values], floats=floats))
