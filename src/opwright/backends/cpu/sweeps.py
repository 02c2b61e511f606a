"""The innermost loops, which take a group of registers at each turn.

A quick one serves ordinary values, and a careful one any. The two give the same bits.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from llvmlite import ir

from opwright.backends.cpu.instructions import compute, scatter
from opwright.backends.cpu.lanes import Lanes
from opwright.backends.cpu.lowering import Lowered
from opwright.backends.cpu.vectors import Vectors
from opwright.dtypes import DType
from opwright.ir.node import Apply, Node
from opwright.ir.walks import walk
from opwright.native.llvm_builder import CACHE_LINE, Term, Variable, Word

_PREFETCH_BYTES = 1024

Values: TypeAlias = dict[Node, list[ir.Value]]


class Stream(NamedTuple):
    """Memory that holds elements of `dtype`. A group of them is dense, or else one element that `is_spread`."""

    start: Word
    stride: Term  # in bytes, for each unit of the loop's index
    dtype: DType
    is_spread: bool = False
    bypasses_cache: bool = False
    is_counted: bool = False  # it is no memory, and each element is its own address

    def at(self, index: Term) -> Word:
        return self.start + index * self.stride

    def load(self, lanes: Lanes, index: Term, dtype: DType) -> list[ir.Value]:
        address = self.at(index)
        return lanes.counted(address) if self.is_counted else lanes.load(address, self.dtype, dtype)


@dataclass(frozen=True)
class Sweep:
    """Writes the loops over one line. Each starts at the variable `done`, and sets it to how far it has come."""

    v: Vectors
    graph: Lowered
    lanes: Lanes
    step: int  # of the index
    fixed: Values
    reads: Mapping[Node, Stream]
    writes: Sequence[Stream]
    accumulate: Callable[[Lanes, Sequence[list[ir.Value]]], None]  # is given the terms of each reduction
    prefetched: Sequence[Stream] = ()
    scatter_op: str | None = None  # how the one output is combined with the elements at the offsets that follow it

    def whole_groups(self, done: Variable, end: Word) -> None:
        """The quick loop stops for good at a rare element, so that many of them cost little more than one."""
        builder = self.v.builder
        with self.v.code.repeat(lambda: done < end) as leave:
            values = self._loaded(done)
            self._compute(self.graph.rare, values)
            if masks := [mask for condition in self.graph.rare for mask in values[condition]]:
                flags = builder.bitcast(functools.reduce(builder.or_, masks), ir.IntType(self.lanes.width))
                with builder.if_then(builder.icmp_unsigned("!=", flags, flags.type(0)), likely=False):
                    leave()
            self._finish(self.graph.quick, values, self.v.code.word(done))
            done.set(done + self.step)
        if self.graph.rare:
            with self.v.code.repeat(lambda: done < end):
                self.careful_group(self.v.code.word(done))
                done.set(done + self.step)

    def careful_group(self, index: Word) -> None:
        self._finish(self.graph.careful, self._loaded(index), index)

    def staggered_groups(self, done: Variable, end: Word, depths: Mapping[Node, int]) -> None:
        """Each turn takes several groups one division further, so that none waits for its own.

        It starts at 0, and leaves the groups that are still under way at the end to be done again.
        """
        code, builder = self.v.code, self.v.builder
        last = max(depths.values())
        computed = [node for node in depths if node not in self.reads]
        needed_until = {s: depths[node] for node in sorted(computed, key=depths.__getitem__) for s in node.sources}
        needed_until |= dict.fromkeys(self.graph.quick, last)
        carried = {
            (node, depth): [code.slot(self.v.type(node.dtype, self.lanes.width)) for _ in range(self.lanes.registers)]
            for node in computed
            for depth in range(depths[node] + 1, needed_until[node] + 1)
        }
        for (node, _), slots in carried.items():
            for slot in slots:
                builder.store(self.v.constant(1, node.dtype, self.lanes.width), slot)

        with code.count(end, step=self.step) as front:
            # This is free while the divider sets the pace. It costs a tenth of a loop that instructions bound.
            for stream in self.reads.values():
                self._prefetch(stream, front, _PREFETCH_BYTES)
            for depth in reversed(range(last + 1)):
                index = code.max(front - depth * self.step, 0)
                values = self._loaded(index)
                values |= {node: [*map(builder.load, slots)] for (node, at), slots in carried.items() if at == depth}
                self._compute([node for node in computed if depths[node] == depth], values)
                for node in (node for node, at in carried if at == depth + 1):
                    for vector, slot in zip(values[node], carried[node, depth + 1], strict=True):
                        builder.store(vector, slot)
                if depth == last:
                    with code.when(front >= last * self.step):
                        self._finish(self.graph.quick, values, index)
                        done.set(index + self.step)

    def _prefetch(self, stream: Stream, index: Word, distance: int) -> None:
        for line in range(0, self.lanes.count * stream.dtype.itemsize, CACHE_LINE):
            self.v.prefetch(stream.at(index) + distance + line)

    def _loaded(self, index: Word) -> Values:
        values = dict(self.fixed)
        for node, stream in self.reads.items():
            if stream.is_spread:
                values[node] = self.lanes.spread(*stream.load(Lanes(self.v, 1, 1), index, node.dtype))
            else:
                values[node] = stream.load(self.lanes, index, node.dtype)
        return values

    def _compute(self, roots: Sequence[Node], values: Values) -> None:
        compute_all(self.v, walk(roots, stop=values), values)

    def _finish(self, roots: Sequence[Node], values: Values, index: Word) -> None:
        """Adds a group's terms to the totals, and stores its results."""
        if self.lanes.live is None:
            for stream in self.prefetched:
                self._prefetch(stream, index, 0)
        self._compute(roots, values)
        if self.scatter_op:
            (stream,) = self.writes
            root, offsets = roots
            for vector, places in zip(values[root], values[offsets], strict=True):
                stored = self.v.convert(vector, root.dtype, stream.dtype)
                scatter(self.v, self.scatter_op, stream.start, places, stored, stream.dtype, self.lanes.live)
            return
        terms = len(roots) - len(self.writes)
        self.accumulate(self.lanes, [values[root] for root in roots[:terms]])
        for root, stream in zip(roots[terms:], self.writes, strict=True):
            self.lanes.store(stream.at(index), values[root], root.dtype, stream.dtype, streams=stream.bypasses_cache)


def compute_all(v: Vectors, nodes: Sequence[Node], values: Values) -> None:
    """Adds each of `nodes` that follows from `values`. An instruction is written for all registers before the next."""
    for node in nodes:
        if isinstance(node, Apply) and node not in values and all(arg in values for arg in node.args):
            values[node] = [compute(v, node, args) for args in zip(*(values[arg] for arg in node.args), strict=True)]
