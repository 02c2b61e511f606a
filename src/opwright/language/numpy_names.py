"""NumPy's functions and array methods on traced tensors. Each leads to the function of the language of that meaning."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.errors import brief
from opwright.language import (
    arranging,
    composed,
    creation,
    functions,
    indices,
    mistakes,
    products,
    reductions,
    scans,
    sorting,
    statistics,
    subscripts,
    views,
    windows,
)
from opwright.language.tensor import Tensor, Value, lift
from opwright.language.trace import mistake

Function = Callable[..., Any]

_MODULES = (
    functions,
    composed,
    reductions,
    statistics,
    views,
    arranging,
    creation,
    products,
    indices,
    scans,
    sorting,
    windows,
)
_NOT_NUMPYS = {
    "require",
    "through",
    "indexing",
    "count_along",
    "safe_scale",
    "logsumexp_of_shifted",
    "along_axis",
    "places_of",
    "running_extreme",
    "pooled",
    "transposed_conv",
}
OWN = {
    name: member
    for module in _MODULES
    for name, member in vars(module).items()
    if inspect.getmodule(member) is module and name[0] != "_" and name not in _NOT_NUMPYS
}


def _on_tensors(function: Function) -> Function:
    return lambda *operands: function(*map(lift, operands))


def _logical(function: Function) -> Function:
    return lambda *operands: function(*(lift(operand).astype(dtypes.bool_) for operand in operands))


def _dot(a: Value, b: Value) -> Tensor:
    first, second = lift(a), lift(b)
    if not first.ndim or not second.ndim:
        return first * second
    if second.ndim > 2:
        raise mistakes.foreign_function("np", "dot")
    return first @ second


def _diff(x: Value, n: int = 1, axis: int = -1) -> Tensor:
    rows = views.moveaxis(x, axis, -1)
    for _ in range(n):
        rows = rows[..., 1:] != rows[..., :-1] if rows.dtype == dtypes.bool_ else rows[..., 1:] - rows[..., :-1]
    return +views.moveaxis(rows, -1, axis)


_OPERATORS: dict[str, Function] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "negative": operator.neg,
    "positive": operator.pos,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
}
_FUNCTIONS: dict[str, Function] = {
    **OWN,
    **{name: OWN[ours] for name, ours in mistakes.OUR_NAMES.items()},
    **{name: _on_tensors(function) for name, function in _OPERATORS.items()},
    **{f"logical_{name}": _logical(_OPERATORS[f"bitwise_{name}"]) for name in ("and", "or", "xor")},
    "logical_not": _logical(operator.invert),
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "astype": Tensor.astype,
    "copy": operator.pos,
    "fabs": lambda x: abs(x * 1.0),
    "outer": lambda a, b: views.ravel(a)[:, None] * views.ravel(b),
    "empty_like": creation.zeros_like,
    "vstack": lambda rows: arranging.concatenate([row if row.ndim > 1 else row.reshape(1, -1) for row in rows]),
    "hstack": lambda parts: arranging.concatenate(parts, int(parts[0].ndim > 1)),
    "dot": _dot,
    "diff": _diff,
    "ndim": operator.attrgetter("ndim"),
    "shape": operator.attrgetter("shape"),
    "size": lambda x, axis=None: x.size if axis is None else x.shape[axis],
}
_FOLDS = {
    "add": "sum",
    "maximum": "max",
    "minimum": "min",
    "logical_or": "any",
    "logical_and": "all",
    "multiply": "prod",
}
_SCANS = {"add": "cumsum", "multiply": "cumprod", "maximum": "cummax", "minimum": "cummin"}
_KEYWORDS = {"a_min": "low", "a_max": "high", "min": "low", "max": "high", "indices_or_sections": "parts"}
_TAKE_A_DTYPE = {"sum", "mean", "var", "std", "prod", "cumsum", "cumprod"}
_METHODS = {
    *("sum", "mean", "max", "min", "argmax", "argmin", "any", "all", "var", "std"),
    *("clip", "round", "copy", "ravel", "repeat", "squeeze", "swapaxes"),
    *("prod", "cumsum", "cumprod", "argsort", "take", "nonzero", "dot", "searchsorted"),
}


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name not in _FUNCTIONS:
        raise mistakes.foreign_function("np", name)
    if kwargs.pop("out", None) is not None:
        raise mistake(f"np.{name} cannot take out= here.", "Use its result, or assign that: y[...] = result.")
    kwargs = {_KEYWORDS.get(keyword, keyword): value for keyword, value in kwargs.items()}
    unsupported = {"order", "where", "casting"}
    if name in _OPERATORS:
        unsupported.add("dtype")
    if refused := kwargs.keys() & unsupported:
        raise mistake(f"np.{name} cannot take {min(refused)}= here.", "Leave it out.")
    if name == "einsum":
        kwargs.pop("optimize", None)  # it changes no value
    if name in ("sort", "argsort"):
        kwargs = {key: value for key, value in kwargs.items() if key not in ("kind", "stable")}  # every sort is stable
    if name == "where" and len(args) == 1:
        name = "nonzero"
    if name in _TAKE_A_DTYPE and (dtype := kwargs.pop("dtype", None)) is not None:
        return _FUNCTIONS[name](lift(args[0]).astype(dtype), *args[1:], **kwargs).astype(dtype)
    return _FUNCTIONS[name](*args, **kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
    if method == "__call__":
        return call(ufunc.__name__, *args, **kwargs)
    if method == "reduce" and ufunc.__name__ in _FOLDS:
        return call(_FOLDS[ufunc.__name__], *args, **({"axis": 0} | kwargs))
    if method == "accumulate" and ufunc.__name__ in _SCANS:
        default = {"axis": 0} if len(args) == 1 else {}
        return call(_SCANS[ufunc.__name__], *args, **(default | kwargs))
    if method == "at" and ufunc.__name__ in _SCANS and isinstance(args[0], Tensor):
        return subscripts.combine_at(args[0], args[1], args[2], ufunc.__name__)
    raise mistakes.foreign_function("np", f"{ufunc.__name__}.{method}")


def attribute(x: Tensor, name: str) -> Any:
    """A method or a property that NumPy's arrays have."""
    match name:
        case "T":
            return views.transpose(x)
        case "mT":
            return views.swapaxes(x, -1, -2)
        case "reshape":
            return lambda *shape, **options: call(name, x, shape[0] if len(shape) == 1 else shape, **options)
        case "transpose":
            return lambda *axes: views.transpose(x, _permutation(axes))
        case "flatten":
            return lambda *args, **options: +call("ravel", x, *args, **options)
        case _ if name in _METHODS:
            return functools.partial(call, name, x)
    raise mistakes.foreign_method(name)


def _permutation(axes: tuple[Any, ...]) -> Any:
    if axes in ((0, 1), (-2, -1)):
        raise mistake(
            f"x.transpose{brief(axes)} swaps two axes in PyTorch, but leaves them as they are in NumPy.",
            "Write x.swapaxes(first, second).",
        )
    return axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None
