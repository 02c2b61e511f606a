"""The float64 golden: a program evaluated with NumPy. It shares the trace, so it judges lowering, not formulas."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.ir.functions import FUNCTIONS
from opwright.ir.node import Apply, Constant, Extent, Input, Join, Node, Parameter, Position, Reduce, Reindex, Update
from opwright.ir.shapes import Shapes
from opwright.ir.walks import walk

_REDUCTIONS: dict[str, Callable[..., Array]] = {"add": np.sum, "maximum": np.max, "minimum": np.min}


def evaluate(
    roots: Iterable[Node],
    arguments: Mapping[str, ArrayLike],
    shapes: Shapes | None = None,
    *,
    only_roots: bool = False,
    narrow: bool = False,
    unrounded: bool = False,
) -> dict[Node, Array]:
    """The value of every node that `roots` need. Sizes and reductions need the `shapes`.

    Floats are held in float64. They are rounded only where the author asked for it: at a cast, and after each
    operation that is done in 16 bits. With `narrow`, they are also rounded after each one in float32. With
    `unrounded`, no step or cast rounds a float. With `only_roots`, other values are dropped as soon as they can be.
    """
    values: dict[Node, Array] = {}
    nodes = walk(kept := dict.fromkeys(roots))
    last_use = {source: node for node in nodes for source in node.sources if only_roots and source not in kept}
    with np.errstate(all="ignore"):
        for node in nodes:
            match node:
                case Constant():
                    value = _rounded(node.value, node.dtype)
                case Input() | Parameter():
                    value = _rounded(arguments[node.name], node.dtype)
                case Extent() if shapes:
                    value = _rounded(shapes.extent(node), node.dtype)
                case Reduce() if shapes:
                    axes = shapes.axes(node.source.shape, node.axes)
                    terms = np.broadcast_to(values[node.source], shapes[node.source.shape])
                    value = np.reshape(_REDUCTIONS[node.op](terms, axes, initial=node.identity), shapes[node.shape])
                case Position() if shapes:
                    dims = shapes.positions(node.of, node.axes).dims
                    value = np.broadcast_to(np.arange(math.prod(dims)).reshape(dims), shapes[node.of])
                case Reindex() if shapes:
                    value = shapes.through(node.view, np.broadcast_to(values[node.source], shapes[node.view.whole]))
                case Update() if shapes:
                    value = np.broadcast_to(values[node.base], shapes[node.shape]).copy()
                    value.reshape(-1)[shapes.places(node.view)] = values[node.value]
                case Join() if shapes:
                    pairs = zip(node.parts, node.cut.shapes, strict=True)
                    parts = [np.broadcast_to(values[part], shapes[shape]) for part, shape in pairs]
                    value = np.concatenate(parts, shapes.axis(node.shape, node.cut.axis))
                case Apply(op="cast") if unrounded and node.dtype in dtypes.FLOATS:
                    value = _rounded(values[node.args[0]], dtypes.float64)
                case Apply(op="cast"):
                    value = _rounded(values[node.args[0]], node.dtype)
                case Apply():
                    value = FUNCTIONS[node.op].reference(*(values[arg] for arg in node.args))
            computed = isinstance(node, Reduce) or (isinstance(node, Apply) and node.op != "cast")
            rounds = computed and (node.dtype in dtypes.HALVES or (narrow and node.dtype == dtypes.float32))
            values[node] = _rounded(value, node.dtype) if rounds and not unrounded else np.asarray(value)
            for source in {source for source in node.sources if last_use.get(source) is node}:
                del values[source]
    return values


def _rounded(value: ArrayLike, dtype: DType) -> Array:
    given = np.asarray(value)
    return (given if given.dtype == dtype else dtypes.convert(given, dtype)).astype(
        dtypes.float64 if dtype in dtypes.FLOATS else dtype
    )
