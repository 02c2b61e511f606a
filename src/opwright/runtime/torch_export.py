"""A program as PyTorch's own calls, which `torch.export` records. What it saves then needs nothing of Opwright's."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opwright import dtypes
from opwright.errors import ArgumentError
from opwright.ir import reference
from opwright.ir.expand import expand
from opwright.ir.indexed import Data, InRange, Scatter, Table
from opwright.ir.loops import Loop, Outcome, bodies
from opwright.ir.node import (
    Apply,
    Bound,
    Constant,
    Extent,
    Input,
    Join,
    Marked,
    Node,
    Parameter,
    Position,
    Reduce,
    Reindex,
    Update,
    apply,
    cast,
    where,
)
from opwright.ir.program import Program
from opwright.ir.routines import Contract, Order, Scan
from opwright.ir.shapes import Shapes
from opwright.ir.walks import rewrite, walk
from opwright.runtime import torch_private
from opwright.runtime.torch_functions import FUNCTIONS, converted
from opwright.runtime.torch_shapes import TorchShapes
from opwright.runtime.torch_tensors import torch_dtype

_SUPPORTED = frozenset({*FUNCTIONS, "cast", "bitcast"})
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "amax", "minimum": "amin"}
_SCANS = {"add": torch.cumsum, "multiply": torch.cumprod, "maximum": torch.cummax, "minimum": torch.cummin}


def exported(program: Program, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Computes the tensor of each store with PyTorch's calls. Every argument is a tensor, even a number."""
    name = program.signature.name
    conditions = [requirement.condition for requirement in program.requirements]
    roots = expand(rewrite([*program.traced.values, *conditions], _simplified), _SUPPORTED)
    if program.counts:
        raise ArgumentError(
            f"{name} has a length that depends on the data, so it cannot be exported. Use a mask, with ow.where."
        )
    for node in walk(roots):
        if not isinstance(node, Apply) or node.op in ("cast", "bitcast"):
            continue
        if node.args[-1].dtype in dtypes.WIDE_UNSIGNED:
            raise ArgumentError(
                f"{name} computes in {node.args[-1].dtype}, which PyTorch cannot, so it cannot be exported. Use int64."
            )
    shapes = TorchShapes(program, arguments)
    values = _Evaluation(arguments, arguments[program.inputs[0].name].device, shapes).run(roots, {})
    for requirement, root in zip(program.requirements, roots[len(program.stores) :], strict=True):
        torch_private.assert_async(values[root], f"{name}: {requirement.text} is required.")
    return {
        store.name: converted(values[root], torch_dtype(store.dtype)).expand(shapes[store.shape]).clone()
        for store, root in zip(program.stores, roots, strict=False)
    }


def _simplified(node: Node) -> Node:
    """Drops each mark but those that stop the gradient, and bounds offsets without the uint64 that PyTorch lacks."""
    match node:
        case Marked() if node.inputs:  # one without inputs passes no gradient on
            return node.value
        case Apply(dtypes.uint64, "minimum", args):
            a, b = (_signed(arg) for arg in args)
            return cast(where((a < 0) ^ (b < 0), apply("maximum", a, b), apply("minimum", a, b)), dtypes.uint64)
        case Apply(dtypes.int64, "cast", (Apply(dtypes.uint64) as unsigned,)):
            return _signed(unsigned)
    return reference.as_contraction(node)


def _signed(x: Node) -> Node:
    came_from_signed = isinstance(x, Apply) and x.op == "cast" and x.args[0].dtype == dtypes.int64
    return x.sources[0] if came_from_signed else cast(x, dtypes.int64)


class _Evaluation:
    def __init__(self, arguments: Mapping[str, Any], device: Any, shapes: Shapes) -> None:
        self._arguments = arguments
        self._device = device
        self._shapes = shapes
        self._arange = functools.partial(torch.arange, device=device)

    def run(self, roots: Sequence[Node], given: Mapping[Node, Any]) -> dict[Node, Any]:
        values = dict(given)
        nodes = walk(roots, stop=given)
        looped = bodies(nodes) if any(isinstance(node, Loop) for node in nodes) else {}
        for node in (node for node in nodes if node not in given and node not in looped):
            if isinstance(node, Loop):
                values[node] = self._unrolled(node, values)
            else:
                values[node] = self._value(node, *(values[source] for source in node.sources))
        return values

    def _unrolled(self, loop: Loop, outer: Mapping[Node, Any]) -> tuple[list[Any], list[list[Any]]]:
        """The last state, and for each turn the value of each of the loop's arguments."""
        turns = range(self._shapes.count(loop.turns.count, None))
        rows = []
        state = [self._filled(outer[part.sources[0]], part) for part in loop.state]
        for turn in reversed(turns) if loop.turns.is_reversed else turns:
            evaluation = _Evaluation(self._arguments, self._device, self._shapes.at_turn(turn))
            found = evaluation.run(loop.args, {**outer, **dict(zip(loop.state, state, strict=True))})
            rows.append([self._filled(found[arg], arg) for arg in loop.args])
            state = rows[-1][loop.state_size : 2 * loop.state_size]
        return state, rows[::-1] if loop.turns.is_reversed else rows

    def _filled(self, value: Any, node: Node) -> Any:
        return value.expand(self._shapes[node.shape])

    def _value(self, node: Node, *args: Any) -> Any:
        shapes = self._shapes
        dtype = torch_dtype(node.dtype)
        match node:
            case Constant():
                return torch.full((), node.value, dtype=dtype, device=self._device)
            case Extent():
                return torch.full((), shapes.extent(node), dtype=torch.int64, device=self._device).to(dtype)
            case Input() | Parameter():
                return self._arguments[node.name].to(self._device, dtype)
            case Data():
                numbers = node.reference(shapes).astype(dtypes.widened(node.dtype))
                return torch.tensor(numbers).to(self._device, dtype)
            case Apply(op="cast"):
                return converted(args[0], dtype)
            case Apply(op="bitcast"):
                return args[0].contiguous().view(dtype)
            case Apply():
                return FUNCTIONS[node.op](*args)
            case Marked():
                return args[0].detach()
            case Position():
                dims = shapes.positions(node.of, node.axes).dims
                return self._arange(math.prod(dims)).reshape(dims).to(dtype)
            case Reindex():
                return shapes.through(node.view, args[0].expand(shapes[node.view.whole]), torch.flip, self._arange)
            case Update():
                return self._scattered(node, args[0], shapes.places(node.view, self._arange), args[1], "set")
            case Join():
                parts = [part.expand(shapes[shape]) for part, shape in zip(args, node.cut.shapes, strict=True)]
                return torch.cat(parts, shapes.axis(node.shape, node.cut.axis))
            case Contract():
                return reference.contracted(node, shapes, *args, einsum=torch.einsum, broadcast_to=torch.broadcast_to)
            case Outcome():
                last, rows = args[0]
                if node.kind == "last":
                    return last[node.place]
                empty = torch.zeros(shapes[node.of], dtype=dtype, device=self._device)
                return torch.stack([row[node.place] for row in rows]) if rows else empty
        return self._of_whole_tensors(node, *map(self._filled, args, node.sources))

    def _of_whole_tensors(self, node: Node, *args: Any) -> Any:
        match node:
            case Bound():
                terms = torch.cat([args[0].reshape(-1), args[0].new_full((1,), node.identity)])
                return getattr(torch, _REDUCTIONS[node.op])(terms, 0)
            case Reduce():
                axes = self._shapes.axes(node.source.shape, node.axes)
                dims = self._shapes[node.shape]
                if not axes:
                    return args[0].reshape(dims)
                if node.op != "add" and any(args[0].shape[axis] == 0 for axis in axes):
                    return args[0].new_full(dims, node.identity)
                return getattr(torch, _REDUCTIONS[node.op])(args[0], axes).to(args[0].dtype).reshape(dims)
            case Table():
                return args[0].reshape(-1)
            case Scatter():
                return self._scattered(node, args[0], args[1], args[2], node.op)
            case InRange():
                length = self._shapes.extent(node.axis)
                lowest, highest = args
                holds = (highest < length) & (lowest >= (-length if node.counts_from_end else 0))
                torch_private.assert_async(holds, node.complaint.format(index="i", length="n"))
                return torch.zeros_like(lowest)
            case Scan():
                terms = args[0].flip([node.axis]) if node.is_reversed else args[0]
                found = _SCANS[node.op](terms, node.axis)
                scanned = (found if isinstance(found, torch.Tensor) else found.values).to(terms.dtype)
                return scanned.flip([node.axis]) if node.is_reversed else scanned
            case Order():
                stable = {} if torch.onnx.is_in_onnx_export() else {"stable": True}  # ONNX's TopK always is
                order = torch.sort(args[0], dim=-1, descending=node.is_descending, **stable).indices
                return order[..., : self._shapes[node.of][-1]]
        return args[0]  # a temporary

    def _scattered(self, node: Node, base: Any, offsets: Any, values: Any, op: str) -> Any:
        flat = self._filled(base, node).reshape(-1)
        sources = values.expand(offsets.shape).reshape(-1)
        if op == "set":
            return flat.scatter(0, offsets.reshape(-1), sources).reshape(self._shapes[node.shape])
        return flat.scatter_reduce(0, offsets.reshape(-1), sources, _REDUCTIONS[op]).reshape(self._shapes[node.shape])
