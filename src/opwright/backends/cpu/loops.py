"""A `Loop`: all that the machine code of one phase depends on."""

import enum
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from opwright import dtypes
from opwright.backends.cpu.instructions import NATIVE
from opwright.dtypes import DType
from opwright.ir.node import Apply, Node, Reduce
from opwright.ir.walks import TENSORS, dependents, walk
from opwright.plan.kernels import Kernel, Write

_MOST_KEPT = 3


class Pattern(enum.Enum):
    """How an operand varies over a tile."""

    DENSE = enum.auto()
    BY_LINE = enum.auto()  # it has one value for each line
    BY_COLUMN = enum.auto()  # every line is the same, in a loop that goes across


class Read(NamedTuple):
    node: Node
    stored: DType
    pattern: Pattern
    is_counted: bool = False  # each element's value is its address, and dense ones are 1 apart


class Scatter(NamedTuple):
    """The one output goes to these offsets, where `op` combines it with what is there."""

    op: str
    offset: Node


class Output(NamedTuple):
    value: Node
    dtype: DType


@dataclass(frozen=True)
class Loop:
    """Its operands are `reads`, then `outputs`, then a slot for each of `reductions`, and then those `prefetched`."""

    reads: tuple[Read, ...]
    outputs: tuple[Output, ...]
    reductions: tuple[Reduce, ...] = ()
    across: bool = False
    has_short_rows: bool = False  # a tile has all of each row
    bypasses_cache: bool = False  # with its outputs
    prefetched: tuple[int, ...] = ()  # the itemsizes of memory that a later loop will need
    scatter: Scatter | None = None

    @cached_property
    def roots(self) -> list[Node]:
        """The terms to reduce, then the values to write, and then any offsets."""
        offsets = [self.scatter.offset] if self.scatter else []
        return [*(r.source for r in self.reductions), *(output.value for output in self.outputs), *offsets]

    @cached_property
    def nodes(self) -> list[Node]:
        return walk(self.roots, stop={read.node for read in self.reads})

    def streams(self, read: Read) -> bool:
        """Whether `read` changes from one turn of the innermost loop to the next."""
        return read.pattern is not (Pattern.BY_COLUMN if self.across else Pattern.BY_LINE)


def output_of(write: Write) -> Output:
    """The loop's output for a write, without a last rounding that the store would repeat."""
    match write.value:
        case Apply(op="cast", args=(Apply(op="cast", dtype=narrow, args=(value,)),)) if narrow == write.dtype:
            return Output(value, write.dtype)
    return Output(write.value, write.dtype)


def slot_dtype(dtype: DType) -> DType:
    """The dtype in which a scalar or a reduction's result is passed."""
    if dtype in dtypes.FLOATS:
        return dtypes.float64
    return dtypes.uint64 if dtype == dtypes.uint64 else dtypes.int64


def kept_values(kernel: Kernel, gathered: Container[Node]) -> dict[Node, int]:
    """The values that a later phase should take from the stack, each with the phase that puts it there.

    They are the math functions, and the tensors that are `gathered` into a buffer.
    """
    kept: dict[Node, int] = {}
    costly: dict[Node, int] = {}
    for place, phase in enumerate(kernel.phases):
        if phase.per_row:
            continue
        nodes = _needed(phase.roots, costly, kept)
        varying = dependents(nodes, [node for node in nodes if node in kept or node in kernel.reads])
        for node in nodes:
            is_function = isinstance(node, Apply) and node.op not in NATIVE and node.dtype not in dtypes.HALVES
            is_taken = isinstance(node, Apply) and node.op == "take"
            if node in gathered or ((is_function or is_taken) and node in varying):
                costly.setdefault(node, place)
    return kept


def _needed(roots: Sequence[Node], costly: dict[Node, int], kept: dict[Node, int]) -> list[Node]:
    """The nodes of a phase. The `costly` ones that are nearest to its roots join `kept`, while there is room."""
    reached = set(roots)
    for node in reversed(walk(roots, stop=TENSORS)):
        if node in reached and node in costly and (node in kept or len(kept) < _MOST_KEPT):
            kept[node] = costly[node]
        elif node in reached and node not in TENSORS:
            reached.update(node.sources)
    return [node for node in walk(roots, stop=TENSORS) if node in reached]
