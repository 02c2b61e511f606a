"""A program as calls to NumPy, PyTorch or JAX, so that any operator has peers to be timed against."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from opwright import dtypes
from opwright.bench.workloads import Formula, special
from opwright.dtypes import DType
from opwright.errors import ArgumentError
from opwright.ir import reference
from opwright.ir.node import Apply, Input, Join, Node, Position, Reduce, Reindex, Temporary, Update
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.walks import TENSORS, dependents, walk

_Step = Callable[..., Any]  # from the array module and the operands


def _plain(function: Callable[..., Any]) -> _Step:
    return lambda xp, *operands: function(*operands)


def _bound(name: str) -> _Step:
    """The step for `maximum` or `minimum`. It uses `clip` for a plain number, which PyTorch's own two do not take."""

    def step(xp: Any, a: Any, b: Any) -> Any:
        a, b = (b, a) if isinstance(a, int | float) else (a, b)
        if not isinstance(b, int | float):
            return getattr(xp, name)(a, b)
        return xp.clip(a, b, None) if name == "maximum" else xp.clip(a, None, b)

    return step


def _where(xp: Any, condition: Any, a: Any, b: Any) -> Any:
    if isinstance(condition, bool):
        return a if condition else b
    return xp.where(condition, a, b)


def _unit_scale(xp: Any, x: Any) -> Any:
    most = 1022 if x.dtype == xp.float64 else 126
    return xp.exp2(-xp.clip(xp.floor(xp.log2(abs(x))), -most, most))


_OPERATORS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "negative": "neg",
    "power": "pow",
    "less": "lt",
    "less_equal": "le",
    "equal": "eq",
    "not_equal": "ne",
    "remainder": "mod",
    "floor_divide": "floordiv",
    "left_shift": "lshift",
    "right_shift": "rshift",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
    "invert": "invert",
}
_STEPS: dict[str, _Step] = {name: _plain(getattr(operator, python)) for name, python in _OPERATORS.items()} | {
    "maximum": _bound("maximum"),
    "minimum": _bound("minimum"),
    "stretched": lambda xp, x, blank: x,
    "over_sinh": lambda xp, a, x: a / xp.sinh(x),
    "unit_scale": _unit_scale,
    "rsqrt": lambda xp, x: xp.rsqrt(x) if hasattr(xp, "rsqrt") else 1 / xp.sqrt(x),
    "sigmoid": lambda xp, x: xp.sigmoid(x) if hasattr(xp, "sigmoid") else 1 / (1 + xp.exp(-x)),
    "erf": lambda xp, x: special(xp).erf(x),
    "ndtr": lambda xp, x: special(xp).ndtr(x),
    "copysign": lambda xp, a, b: xp.copysign(a * xp.ones_like(b) if isinstance(a, float) else a, b),
    "where": _where,
}


def translate(program: Program, numbers: Mapping[str, Any], shapes: Shapes, device: str = "cpu") -> Formula:
    """The program for these scalars and shapes. As users would, it leaves 16-bit inputs for the library to widen."""
    nodes = walk(store.value for store in program.stores)
    varying = dependents(nodes, [node for node in nodes if node in TENSORS])
    fixed = reference.evaluate([node for node in nodes if node not in varying], numbers, shapes)
    order = [*program.inputs, *fixed, *(node for node in nodes if node in varying and not isinstance(node, Input))]
    place = {node: k for k, node in enumerate(order)}
    known = [value.item() for value in fixed.values()]
    computed = order[len(program.inputs) + len(known) :]
    steps = [(_step(node, shapes, device), [place[source] for source in node.sources]) for node in computed]
    results = [(_cast(store.dtype), place[store.value]) for store in program.stores]

    def formula(xp: Any, *tensors: Any) -> tuple[Any, ...]:
        values = [*tensors, *known]
        for step, operands in steps:
            values.append(step(xp, *[values[k] for k in operands]))
        return tuple([convert(xp, values[k]) for convert, k in results])

    return formula


def _step(node: Node, shapes: Shapes, device: str) -> _Step:
    place = {} if device == "cpu" else {"device": device}

    def filled(xp: Any, x: Any, dims: Dims) -> Any:
        return xp.broadcast_to(xp.asarray(x, **place) if isinstance(x, int | float) else x, dims)

    if isinstance(node, Reduce):
        axes = shapes.axes(node.source.shape, node.axes)
        domain = shapes[node.source.shape]
        dims = shapes[node.shape]
        function = {"add": "sum", "maximum": "amax", "minimum": "amin"}[node.op]
        wide = node.dtype.name

        def reduce(xp: Any, x: Any) -> Any:
            options = {"dtype": getattr(xp, wide)} if function == "sum" else {}
            terms = filled(xp, x, domain)
            return (getattr(xp, function)(terms, axis=axes, **options) if axes else terms).reshape(dims)

        return reduce
    if isinstance(node, Position):
        dims = shapes.positions(node.of, node.axes).dims
        return lambda xp: xp.arange(math.prod(dims), **place).reshape(dims)
    if isinstance(node, Reindex):
        view = node.view
        return lambda xp, x: shapes.through(view, filled(xp, x, shapes[view.whole]), xp.flip)
    if isinstance(node, Update):
        places = shapes.places(node.view)
        whole = shapes[node.shape]
        convert = _cast(node.dtype)

        def update(xp: Any, base: Any, value: Any) -> Any:
            flat = xp.asarray(convert(xp, filled(xp, base, whole)).reshape(-1), copy=True)
            part = convert(xp, filled(xp, value, places.shape))
            if hasattr(flat, "at"):  # JAX's arrays cannot be assigned to
                return flat.at[places].set(part).reshape(whole)
            flat[places] = part
            return flat.reshape(whole)

        return update
    if isinstance(node, Join):
        axis = shapes.axis(node.shape, node.cut.axis)
        each = [shapes[shape] for shape in node.cut.shapes]
        return lambda xp, *parts: xp.concatenate([filled(xp, *pair) for pair in zip(parts, each, strict=True)], axis)
    if isinstance(node, Temporary):
        return lambda xp, x: x
    if not isinstance(node, Apply) or node.op in ("take", "bitcast"):
        return _untranslatable
    if node.op == "cast":
        widens = (
            isinstance(node.args[0], Input) and node.args[0].dtype in dtypes.HALVES and node.dtype == dtypes.float32
        )
        return (lambda xp, x: x) if widens else _cast(node.dtype)
    name = node.op
    return _STEPS.get(name) or (lambda xp, *operands: getattr(xp, name)(*operands))


def _untranslatable(*_: Any) -> Any:
    raise ArgumentError("it has indices, a scan, a sort or a loop. Time it with --cases and --golden.")


def _cast(dtype: DType) -> _Step:
    name = dtype.name
    return lambda xp, x: x.to(getattr(xp, name)) if xp.__name__ == "torch" else xp.asarray(x, dtype)
