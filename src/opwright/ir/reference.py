"""The float64 golden: a program evaluated with NumPy. It shares the trace, so it judges lowering, not formulas."""

import functools
import math
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.ir.functions import FUNCTIONS
from opwright.ir.indexed import Data, Scatter
from opwright.ir.loops import Loop, Outcome, bodies
from opwright.ir.node import (
    Apply,
    Constant,
    Extent,
    Input,
    Join,
    Node,
    Parameter,
    Position,
    Primitive,
    Product,
    Reduce,
    Reindex,
    Temporary,
    Update,
)
from opwright.ir.routines import Contract, Scan, factors_of
from opwright.ir.shapes import Shapes, padded
from opwright.ir.walks import rewrite, walk

_Values: TypeAlias = dict[Node, Any]

_REDUCTIONS: dict[str, Callable[..., Array]] = {"add": np.sum, "maximum": np.max, "minimum": np.min}
_EINSUM = functools.partial(np.einsum, optimize=True)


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
    given = list(roots)
    nodes = rewrite(given, as_contraction) if only_roots else given
    with np.errstate(all="ignore"):
        values = _Evaluation(arguments, narrow, unrounded).run(nodes, {}, shapes, only_roots=only_roots)
    return values | {root: values[node] for root, node in zip(given, nodes, strict=True)}


def as_contraction(node: Node) -> Node:
    """A matrix product as a `Contract`, whose terms are never all in memory. Any other node stays as it is."""
    if not isinstance(node, Product) or not factors_of(node):
        return node
    return Contract(node.dtype, factors_of(node), node.shape, node.source.shape, node.axes)


@dataclass(frozen=True)
class _Evaluation:
    arguments: Mapping[str, ArrayLike]
    narrow: bool
    unrounded: bool

    def run(self, roots: Sequence[Node], given: _Values, shapes: Shapes | None, *, only_roots: bool) -> _Values:
        values = dict(given)
        nodes = walk(roots, stop=given)
        looped = bodies(nodes) if any(isinstance(node, Loop) for node in nodes) else {}
        last_use: dict[Node, Node] = {}
        if only_roots and not looped:
            kept = set(roots)
            last_use = {source: node for node in nodes for source in node.sources if source not in kept}
        for node in nodes:
            if node in given or node in looped:
                continue
            if isinstance(node, Loop) and shapes:
                values[node] = self._looped(node, values, shapes)
                continue
            value = self._value(node, values, shapes)
            values[node] = _rounded(value, node.dtype) if self._rounds(node) else np.asarray(value)
            for source in {source for source in node.sources if last_use.get(source) is node}:
                del values[source]
        return values

    def _rounds(self, node: Node) -> bool:
        """Whether the result of this node's arithmetic is rounded to its dtype."""
        if self.unrounded:
            return False
        is_function = isinstance(node, Apply) and node.op != "cast"
        if not (is_function or isinstance(node, Reduce | Scan | Scatter | Contract)):
            return False
        return node.dtype in dtypes.HALVES or (self.narrow and node.dtype == dtypes.float32)

    def _looped(self, loop: Loop, outer: _Values, shapes: Shapes) -> list[list[Array]]:
        """For each index the values of the loop's arguments, and then the last state."""
        turns = range(shapes.count(loop.turns.count, None))
        state = [outer[part.sources[0]] for part in loop.state]
        rows = []
        for turn in reversed(turns) if loop.turns.is_reversed else turns:
            given = outer | dict(zip(loop.state, state, strict=True))
            found = self.run(loop.args, given, shapes.at_turn(turn), only_roots=False)
            rows.append([np.broadcast_to(found[arg], shapes[arg.shape]) for arg in loop.args])
            state = rows[-1][loop.state_size : 2 * loop.state_size]
        return [*(reversed(rows) if loop.turns.is_reversed else rows), state]

    def _value(self, node: Node, values: _Values, shapes: Shapes | None) -> Any:
        match node:
            case Constant():
                return _rounded(node.value, node.dtype)
            case Input() | Parameter():
                return _rounded(self.arguments[node.name], node.dtype)
            case Apply(op="cast") if self.unrounded and node.dtype in dtypes.FLOATS:
                return _rounded(values[node.args[0]], dtypes.float64)
            case Apply(op="cast"):
                return _rounded(values[node.args[0]], node.dtype)
            case Apply(op="bitcast"):
                return _rounded(dtypes.convert(values[node.args[0]], node.args[0].dtype).view(node.dtype), node.dtype)
            case Apply():
                return FUNCTIONS[node.op].reference(*(values[arg] for arg in node.args))
            case Temporary():
                return values[node.source]
        assert shapes
        return _of_whole_tensors(node, values, shapes)


def _of_whole_tensors(node: Node, values: _Values, shapes: Shapes) -> Any:
    match node:
        case Extent():
            return _rounded(shapes.extent(node), node.dtype)
        case Contract():
            return contracted(node, shapes, *(np.asarray(values[arg]) for arg in node.args))
        case Reduce():
            axes = shapes.axes(node.source.shape, node.axes)
            terms = np.broadcast_to(values[node.source], shapes[node.source.shape])
            return np.reshape(_REDUCTIONS[node.op](terms, axes, initial=node.identity), shapes[node.shape])
        case Position():
            dims = shapes.positions(node.of, node.axes).dims
            return np.broadcast_to(np.arange(math.prod(dims)).reshape(dims), shapes[node.of])
        case Reindex():
            return shapes.through(node.view, np.broadcast_to(values[node.source], shapes[node.view.whole]))
        case Update():
            value = np.array(np.broadcast_to(values[node.base], shapes[node.shape]), order="C")
            value.reshape(-1)[shapes.places(node.view)] = values[node.value]
            return value
        case Join():
            pairs = zip(node.parts, node.cut.shapes, strict=True)
            parts = [np.broadcast_to(values[part], shapes[shape]) for part, shape in pairs]
            return np.concatenate(parts, shapes.axis(node.shape, node.cut.axis))
        case Outcome():
            *rows, last = values[node.loop]
            if node.kind == "last":
                return last[node.place]
            return _rounded(np.empty(shapes[node.of]), node.dtype) if not rows else [row[node.place] for row in rows]
        case Data():
            return _rounded(node.reference(shapes), node.dtype)
    assert isinstance(node, Primitive)
    return node.reference(shapes, *(values[arg] for arg in node.args))


def contracted(
    node: Contract,
    shapes: Shapes,
    *factors: Any,
    einsum: Callable[..., Any] = _EINSUM,
    broadcast_to: Callable[..., Any] = np.broadcast_to,
) -> Any:
    """The value of a `Contract` on any library's arrays. `einsum` and `broadcast_to` are that library's."""
    domain = shapes[node.domain]
    summed = shapes.axes(node.domain, node.axes)
    first, second = (factor.reshape(padded(tuple(factor.shape), len(domain))) for factor in factors)
    lacking = tuple(length if second.shape[axis] != length else first.shape[axis] for axis, length in enumerate(domain))
    terms, operands = [], []
    for factor in (broadcast_to(first, lacking), second):
        axes = [axis for axis, length in enumerate(factor.shape) if length != 1]
        terms.append("".join(string.ascii_letters[axis] for axis in axes))
        operands.append(factor.reshape([factor.shape[axis] for axis in axes]))
    kept = (string.ascii_letters[axis] for axis, length in enumerate(domain) if length != 1 and axis not in summed)
    return einsum(f"{','.join(terms)}->{''.join(kept)}", *operands).reshape(shapes[node.shape])


def _rounded(value: ArrayLike, dtype: DType) -> Array:
    given = np.asarray(value)
    converted = given if given.dtype == dtype else dtypes.convert(given, dtype)
    return converted.astype(dtypes.float64 if dtype in dtypes.FLOATS else dtype)
