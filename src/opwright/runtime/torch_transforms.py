"""A custom operator under `torch.vmap` and the other transforms of `torch.func`."""

import operator
from collections.abc import Sequence
from typing import Any, Protocol

import torch

from opwright.errors import ArgumentError
from opwright.ir.node import Extent, Join, Position, Primitive, Reduce, Reindex, Update
from opwright.ir.program import Program, Store
from opwright.ir.shapes import Shapes, padded
from opwright.ir.symbols import Axes, Onto, Reduced, Shape
from opwright.runtime.torch_shapes import TorchShapes
from opwright.runtime.torch_tensors import torch_dtype


class Custom(Protocol):
    program: Program
    names: list[str]
    stores: list[Store]

    def call(self, tensors: Sequence[Any]) -> tuple[Any, ...]: ...

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None: ...

    def backward(self, ctx: Any, *seeds: Any) -> tuple[Any, ...]: ...


def transformable(custom: Custom) -> Any:
    """The operator as an `autograd.Function` that transforms take. They refuse the one that `torch.library` makes."""

    class Transformable(torch.autograd.Function):  # type: ignore[misc]
        setup_context, backward = staticmethod(custom.save), staticmethod(custom.backward)

        @staticmethod
        def forward(*tensors: Any) -> tuple[Any, ...]:
            return custom.call(tensors)

        @staticmethod
        def vmap(info: Any, axes: Sequence[int | None], *tensors: Any) -> tuple[Sequence[Any], Sequence[int]]:
            return _mapped(custom, info.batch_size, axes, tensors), (0,) * len(custom.stores)

    return Transformable.apply


def _mapped(custom: Custom, size: int, axes: Sequence[int | None], tensors: Sequence[Any]) -> tuple[Any, ...]:
    """The `vmap` rule. Each result has the batch as its first axis."""
    program = custom.program
    count = len(custom.program.inputs)
    if program.counts:
        raise ArgumentError(
            f"{program.signature.name} has a length that depends on the data, so torch.vmap cannot map it. Use a loop."
        )
    batches = [
        tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)
        for tensor, axis in zip(tensors, axes, strict=True)
    ]
    blanks = (torch.empty(batch.shape[1:], device="meta") for batch in batches)
    item = TorchShapes(program, dict(zip(custom.names, blanks, strict=True)))
    dims = [(size, *item[store.shape]) for store in custom.stores]
    if size == 0:
        kinds = (torch_dtype(store.dtype) for store in custom.stores)
        return tuple(batches[0].new_empty(shape, dtype=kind) for shape, kind in zip(dims, kinds, strict=True))
    if all(axis is None for axis in axes[count:]) and _takes_a_batch(program, item):
        rank = max(batch.ndim for batch in batches[:count]) - 1
        aligned = [batch.reshape(size, *padded(tuple(batch.shape[1:]), rank)) for batch in batches[:count]]
        return tuple(map(torch.reshape, custom.call([*aligned, *tensors[count:]]), dims))
    results = [custom.call([batch[place] for batch in batches]) for place in range(size)]
    return tuple(map(torch.stack, zip(*results, strict=True)))


def _takes_a_batch(program: Program, item: Shapes) -> bool:
    """Whether the program treats a further first axis of every input as a batch."""

    def counts_from_end(shape: Shape, axes: Axes) -> bool:
        if isinstance(axes, Onto):
            return bool(axes.target) and keeps_rank(axes.target) and keeps_rank(shape)
        return axes is not None and bool(item[shape]) and all(operator.index(axis) < 0 for axis in axes)

    def keeps_rank(shape: Shape) -> bool:
        return all(
            isinstance(p, str) or (isinstance(p, Reduced) and p.keepdims and keeps_rank(p.source)) for p in shape
        )

    for node in program.nodes:
        if isinstance(node, Reindex | Join | Update | Primitive):
            return False
        if len(node.shape) > 1 and not keeps_rank(node.shape):
            return False
        if isinstance(node, Reduce) and not counts_from_end(node.source.shape, node.axes):
            return False
        if isinstance(node, Extent | Position) and not counts_from_end(node.of, node.axes):
            return False
    return program.ranks is None and all(store.shape for store in program.stores)
