"""The tensors that an operator's function is traced with, and their rules of promotion."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import brief, listing
from opwright.ir import node as nodes
from opwright.ir.functions.arithmetic import ROUNDINGS
from opwright.ir.functions.hyperbolic import over_sinh
from opwright.ir.node import COMPARISONS, Apply, Constant, Extent, Node
from opwright.ir.program import Requirement
from opwright.ir.symbols import Chosen
from opwright.ir.text import text
from opwright.lang import mistakes
from opwright.lang.trace import current, mistake

Value: TypeAlias = "Tensor | float"

_ON_BOOLS = {"maximum", "minimum", *COMPARISONS}
_LARGEST_UNROLLED_POWER = 4  # beyond it, the rounding errors of a product of floats add up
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


class Tensor:
    """A tensor in an operator's definition. It has no data: what is done to it is recorded.

    A 16-bit float tensor is computed in float32, and rounded when it is returned, stored or cast.
    """

    def __init__(self, node: Node, dtype: DType, *, weak: bool = False) -> None:
        self._node, self._dtype = node, dtype
        self._weak = weak  # a Python number, an attribute or a size: it takes on the dtype of the tensor that it meets
        self._trace = current()
        self._trace.note(node)

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def size(self) -> Tensor:
        """The number of elements, as a run-time scalar."""
        return Tensor(Extent(dtypes.int64, self._node.shape, None), dtypes.int64, weak=True)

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
        return Tensor(nodes.cast(nodes.cast(lift(self)._node, goal), computed_in(goal)), goal)

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __floordiv__, __rfloordiv__ = _binary("floor_divide")
    __mod__, __rmod__ = _binary("remainder")
    __and__, __rand__ = _binary("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor")
    __lt__, __gt__ = _binary("less")
    __le__, __ge__ = _binary("less_equal")

    def __eq__(self, other: Value) -> Tensor:  # type: ignore[override]
        return elementwise("equal", self, other)

    def __ne__(self, other: Value) -> Tensor:  # type: ignore[override]
        return elementwise("not_equal", self, other)

    def __truediv__(self, other: Value) -> Tensor:
        return _divide(self, other)

    def __rtruediv__(self, other: Value) -> Tensor:
        return _divide(other, self)

    def __pow__(self, other: Value) -> Tensor:
        return _power(self, other)

    def __rpow__(self, other: Value) -> Tensor:
        return _power(other, self)

    def __neg__(self) -> Tensor:
        return elementwise("negative", self)

    def __pos__(self) -> Tensor:
        return self

    def __abs__(self) -> Tensor:
        return elementwise("abs", self)

    def __invert__(self) -> Tensor:
        return elementwise("invert", self)

    def __lshift__(self, bits: int) -> Tensor:
        return _shift("left_shift", self, bits)

    def __rshift__(self, bits: int) -> Tensor:
        return _shift("right_shift", self, bits)

    def __repr__(self) -> str:
        return f"<traced {self._dtype} tensor>"

    def __bool__(self) -> NoReturn:
        raise mistakes.truth_value(self._node)

    def __float__(self) -> NoReturn:
        raise mistakes.plain_number(self._node)

    __int__ = __index__ = __round__ = __trunc__ = __float__

    def __getitem__(self, key: object) -> Tensor:
        if key is Ellipsis:
            return Tensor(self._node, self._dtype, weak=self._weak)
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
        fix = (
            "Write x.astype(dtype) instead." if name in ("to", "float", "half", "double") else mistakes.instead_of(name)
        )
        raise mistake(f"a traced tensor has no .{name}.", fix)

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
        raise mistakes.foreign_function("np", ufunc.__name__)

    @classmethod
    def __torch_function__(cls, function: Any, *rest: object, **kwargs: object) -> NoReturn:
        raise mistakes.foreign_function("torch", function.__name__)


class Scalar(Tensor):
    """Annotates an input that is one number. Callers pass a number or a tensor of one element."""


def _updating(function: Callable[[Any, Any], Any]) -> Callable[[InOut, Value], InOut]:
    def update(tensor: InOut, other: Value) -> InOut:
        tensor[...] = function(tensor, other)
        return tensor

    return update


class InOut(Tensor):
    """Annotates an input that is updated in place, by `x[...] = value` or by `x += value` and its like."""

    _assigned = False

    def __setitem__(self, key: object, value: Value) -> None:
        if key is not Ellipsis and not (isinstance(key, slice) and key == slice(None)):
            raise mistake("only a whole tensor can be assigned.", "Write x[...] = ow.where(condition, value, x).")
        new = lift(value)
        if dtypes.kind(new.dtype) > dtypes.kind(self._dtype):
            raise mistake(
                f"a {new.dtype} value would lose digits in this {self._dtype} tensor.",
                "Convert it yourself, with value.astype(x.dtype).",
            )
        self._node, self._assigned = _as(new, computed_in(self._dtype)), True
        self._trace.note(self._node)

    __iadd__, __isub__, __imul__ = _updating(operator.add), _updating(operator.sub), _updating(operator.mul)
    __itruediv__, __ifloordiv__ = _updating(operator.truediv), _updating(operator.floordiv)
    __imod__, __ipow__ = _updating(operator.mod), _updating(operator.pow)
    __iand__, __ior__, __ixor__ = _updating(operator.and_), _updating(operator.or_), _updating(operator.xor)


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
        return Tensor(Extent(dtypes.int64, self._of, (as_axis(axis),)), dtypes.int64, weak=True)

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


def computed_in(dtype: DType) -> DType:
    return dtypes.widened(dtype) if current().widen else dtype


def lift(value: object) -> Tensor:
    """A tensor of the running trace, from one or from a number."""
    trace = current()
    if isinstance(value, Tensor):
        if value._trace is not trace:
            raise mistake("this tensor was left over from another trace.", "Compute it from this operator's arguments.")
        return value
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        raise mistake(
            f"{brief(value)} is neither a traced tensor nor a number of at most 64 bits.",
            "Pass arrays to the operator as inputs.",
        )
    dtype = dtypes.bool_ if isinstance(value, bool) else dtypes.int64 if isinstance(value, int) else dtypes.float64
    return Tensor(nodes.constant(value, dtype), dtype, weak=True)


def common_dtype(tensors: Sequence[Tensor], *, floats: bool = False) -> DType:
    """The dtype of a result. With `floats`, or if a weak operand is a float, integers become float32."""
    strong = [tensor.dtype for tensor in tensors if not tensor._weak]
    dtype = functools.reduce(dtypes.promote, strong or [tensor.dtype for tensor in tensors])
    needed = 2 if floats else max(dtypes.kind(tensor.dtype) for tensor in tensors)
    if needed > dtypes.kind(dtype):
        return dtypes.int64 if needed == 1 else dtypes.float32 if strong else dtypes.float64
    return dtype


def operands(values: Sequence[object], *, floats: bool = False) -> tuple[list[Node], DType, bool]:
    """The values as nodes of one dtype, the dtype of a result, and whether that is weak."""
    tensors = [lift(value) for value in values]
    dtype = common_dtype(tensors, floats=floats)
    return [_as(tensor, computed_in(dtype)) for tensor in tensors], dtype, all(tensor._weak for tensor in tensors)


def elementwise(op: str, *values: object, floats: bool = False) -> Tensor:
    """A function of `opwright.ir.functions`, on promoted operands."""
    tensors = [lift(value) for value in values]
    if op in COMPARISONS and common_dtype(tensors, floats=floats) in dtypes.INTEGERS and any(t._weak for t in tensors):
        tensors = [t if _fits(t, common_dtype(tensors)) else t.astype(dtypes.int64) for t in tensors]
    args, dtype, weak = operands(tensors, floats=floats)
    if op.startswith("bitwise") or op == "invert":
        if dtype in dtypes.FLOATS:
            raise mistake(
                f"&, |, ^ and ~ take bools or integers, but this is {dtype}.",
                "They bind tighter than comparisons, so write (x > 0) & (x < 1).",
            )
    elif op in ROUNDINGS and dtype not in dtypes.FLOATS:
        return tensors[0][...]
    elif dtype == dtypes.bool_ and op not in _ON_BOOLS:
        raise mistake(f"{op} is not defined on bools alone.", "Write &, | or ~, or convert with .astype(ow.int32).")
    return Tensor(nodes.apply(op, *args), dtypes.bool_ if op in COMPARISONS else dtype, weak=weak)


def _power(base: Value, exponent: Value) -> Tensor:
    """`base ** exponent`. A small whole exponent multiplies, 0.5 takes a root, and any other is slower."""
    x, y = lift(base), lift(exponent)
    known = y._node.value if isinstance(y._node, Constant) else None
    whole = common_dtype([x, y]) not in dtypes.FLOATS
    if known == 0.5:
        return elementwise("sqrt", x, floats=True)
    if known is not None and known % 1 == 0 and (known > 0 if whole else 0 < abs(known) <= _LARGEST_UNROLLED_POWER):
        (node, _), dtype, weak = operands([x, y])
        factor = product = Tensor(node, dtype, weak=weak)
        for bit in bin(abs(int(known)))[3:]:
            product = product * product * factor if bit == "1" else product * product
        return product if known > 0 else 1 / product
    if whole:
        raise mistake(
            "the power of an integer needs a constant exponent above 0.",
            "Make the base a float: 2.0 for 2, or x.astype(ow.float32).",
        )
    return elementwise("power", x, y)


def _shift(op: str, x: Tensor, bits: object) -> Tensor:
    if x.dtype not in dtypes.INTEGERS or type(bits) is not int or not 0 <= bits < 8 * x.dtype.itemsize:
        raise mistake(
            f"<< and >> move an integer by a constant number of its bits, but this moves {x.dtype} by {brief(bits)}.",
            "Give a Python int from 0 to one less than the dtype's width.",
        )
    return Tensor(nodes.apply(op, lift(x)._node, bits), x.dtype, weak=x._weak)


def _divide(dividend: Value, divisor: Value) -> Tensor:
    (a, b), dtype, weak = operands([dividend, divisor], floats=True)
    if isinstance(b, Apply) and b.op == "sinh" and b.dtype not in dtypes.HALVES:
        return Tensor(over_sinh(a, *b.args), dtype, weak=weak)  # the quotient outlasts the overflow of sinh
    return Tensor(a / b, dtype, weak=weak)


def _fits(tensor: Tensor, dtype: DType) -> bool:
    """Whether a tensor's values are sure to survive in the integer `dtype`."""
    node = tensor._node
    if isinstance(node, Constant):
        return bool(np.iinfo(dtype).min <= node.value <= np.iinfo(dtype).max)
    return not tensor._weak or np.can_cast(node.dtype, dtype)


def _as(tensor: Tensor, dtype: DType) -> Node:
    node = tensor._node
    if dtype in dtypes.INTEGERS and not _fits(tensor, dtype):
        if isinstance(node, Constant):
            raise mistake(f"{node.value} does not fit in {dtype}.", "Widen the tensor with .astype(ow.int64).")
        fits = (node >= int(np.iinfo(dtype).min)) & (node <= int(np.iinfo(dtype).max))
        current().requirements.append(Requirement(fits, f"a value of {text(node)} that fits in {dtype}"))
    return nodes.cast(node, dtype)
