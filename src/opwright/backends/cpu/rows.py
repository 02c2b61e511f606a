"""The code for one dense line: a quick loop over whole groups of elements, then a careful one for whatever is left."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from llvmlite import ir

from opwright import dtypes
from opwright.backends.cpu.instructions import compute, instruction
from opwright.backends.cpu.lanes import Bfloat16Lanes, Lanes
from opwright.backends.cpu.lowering import Lowered, phases
from opwright.backends.cpu.vectors import Vectors
from opwright.dtypes import DType
from opwright.ir.node import Apply, Constant, Node, Reduce
from opwright.ir.walks import walk
from opwright.native.llvm_builder import Variable, Word

REGISTERS = 4  # for each value. Independent chains hide the latency of a polynomial.
_STAGGERED_REGISTERS = 2
_STAGGERED_PHASES = range(3, 7)  # with fewer the processor overlaps groups by itself, and more would spill

_PREFETCH_BYTES = 1024
_CACHE_LINE = 64

Values: TypeAlias = dict[Node, list[ir.Value]]


class Stream(NamedTuple):
    """Dense memory that holds elements of `dtype`."""

    start: Word
    dtype: DType

    def at(self, index: Word) -> Word:
        return self.start + index * self.dtype.itemsize


class Row:
    """Writes a line's code. `fixed` has one lane for each value that is the same along the line.

    With `results`, each element belongs to a row of its own, and its terms are combined into those streams.
    """

    def __init__(
        self,
        v: Vectors,
        graph: Lowered,
        reductions: Sequence[Reduce],
        fixed: Mapping[Node, ir.Value],
        reads: Mapping[Node, Stream],
        writes: Sequence[Stream],
        results: Sequence[Stream],
    ) -> None:
        self.v, self.code, self.graph = v, v.code, graph
        self.reductions, self.reads, self.writes, self.results = reductions, reads, writes, results
        self.phase = phases([node for node in walk(graph.quick, stop=fixed) if node not in fixed])
        self.phase_count = 1 + max(self.phase.values(), default=0)
        if self.phase_count not in _STAGGERED_PHASES or graph.rare or graph.is_long:
            self.phase_count = 1
        widest = max(4, *(node.dtype.itemsize for node in [*graph.varying, *graph.careful]))
        registers = 1 if graph.is_long else REGISTERS if self.phase_count == 1 else _STAGGERED_REGISTERS
        self.lanes = (Bfloat16Lanes if graph.in_pairs else Lanes)(v, registers, v.target.vector_bytes // widest)
        needed = walk([*graph.careful, *graph.quick, *graph.rare], stop=fixed)
        self.fixed = {node: [self._spread(node, fixed[node])] * registers for node in needed if node in fixed}
        self.totals = [self.code.slot(v.type(running(r), self.lanes.width)) for r in reductions if not results]

    def write(self, length: Word) -> list[ir.Value]:
        """Gives one lane with the result of each reduction, in its `running` dtype, unless there are `results`."""
        totals = list(zip(self.reductions, self.totals, strict=False))
        for reduction, total in totals:
            self.v.builder.store(self.v.constant(reduction.identity, running(reduction), self.lanes.width), total)
        done = self.code.variable(0)
        if not self.graph.is_long:
            (self._quick_loop if self.phase_count == 1 else self._staggered_loop)(done, length)
        self._careful_loop(done, length)
        return [self._one_lane(reduction, total) for reduction, total in totals]

    def _quick_loop(self, done: Variable, length: Word) -> None:
        """Stops for good at the first group with a rare element, so that many of them cost little more than one."""
        builder, whole = self.v.builder, length - length % self.lanes.count
        with self.code.repeat(lambda: done < whole) as leave:
            values = self.fixed | {node: self._load(node, stream.at(done)) for node, stream in self.reads.items()}
            self._compute(self.graph.rare, values)
            if masks := [mask for condition in self.graph.rare for mask in values[condition]]:
                flags = builder.bitcast(functools.reduce(builder.or_, masks), ir.IntType(self.lanes.width))
                with builder.if_then(builder.icmp_unsigned("!=", flags, flags.type(0)), likely=False):
                    leave()
            self._compute(self.graph.quick, values)
            self._finish(self.graph.quick, values, self.code.word(done))
            done.set(done + self.lanes.count)

    def _staggered_loop(self, done: Variable, length: Word) -> None:
        """Each turn takes several groups one phase further, so that none waits for its own division.

        It leaves the groups that are still under way at the end to be done again.
        """
        code, builder, last, count = self.code, self.v.builder, self.phase_count - 1, self.lanes.count
        computed = [node for node in self.phase if node not in self.reads]
        needed_until = {
            source: self.phase[node] for node in sorted(computed, key=self.phase.__getitem__) for source in node.sources
        }
        needed_until |= dict.fromkeys(self.graph.quick, last)
        carried = {
            (node, phase): [code.slot(self.v.type(node.dtype, self.lanes.width)) for _ in range(self.lanes.registers)]
            for node in computed
            for phase in range(self.phase[node] + 1, needed_until[node] + 1)
        }
        for (node, _), slots in carried.items():
            for slot in slots:
                builder.store(self.v.constant(1, node.dtype, self.lanes.width), slot)

        with code.count(length - length % count, step=count) as front:
            self._prefetch(front)
            for phase in reversed(range(self.phase_count)):
                index = code.max(front - phase * count, 0)
                values = self.fixed | {node: self._load(node, stream.at(index)) for node, stream in self.reads.items()}
                values |= {node: [*map(builder.load, slots)] for (node, at), slots in carried.items() if at == phase}
                self._compute([node for node in computed if self.phase[node] == phase], values)
                for node in (node for node, at in carried if at == phase + 1):
                    for vector, slot in zip(values[node], carried[node, phase + 1], strict=True):
                        builder.store(vector, slot)
                if phase == last:
                    with code.when(front >= last * count):
                        self._finish(self.graph.quick, values, index)
                        done.set(index + count)

    def _careful_loop(self, done: Variable, length: Word) -> None:
        """A group that is not whole goes by way of the stack, so that no element's bits depend on its position."""
        code, count = self.code, self.lanes.count
        with code.count(length, start=code.word(done), step=count) as index:
            live = code.min(length - index, count)
            short = live < count
            padded = [code.stack(count * stream.dtype.itemsize) for stream in [*self.reads.values(), *self.writes]]
            places = [
                code.choose(short, space, stream.at(index))
                for space, stream in zip(padded, [*self.reads.values(), *self.writes], strict=True)
            ]
            with code.when(short):
                for space, stream in zip(padded, self.reads.values(), strict=False):
                    self.v.store(space, self.v.constant(0, stream.dtype, count), stream.dtype)
                    code.copy(space, stream.at(index), live * stream.dtype.itemsize)
            values = self.fixed | {
                node: self._load(node, place) for node, place in zip(self.reads, places, strict=False)
            }
            self._compute(self.graph.careful, values)
            self._finish(self.graph.careful, values, index, places[len(self.reads) :], live)
            with code.when(short):
                for space, stream in zip(padded[len(self.reads) :], self.writes, strict=True):
                    code.copy(stream.at(index), space, live * stream.dtype.itemsize)

    def _prefetch(self, index: Word) -> None:
        """Free while the divider sets the pace. In a loop that is bound by its instruction count, it costs a tenth."""
        for stream in self.reads.values():
            for line in range(0, self.lanes.count * stream.dtype.itemsize, _CACHE_LINE):
                address, flags = (
                    stream.at(index) + _PREFETCH_BYTES + line,
                    map(ir.IntType(32), (0, 3, 1)),
                )  # data to read
                self.code.intrinsic("llvm.prefetch.p0", ir.VoidType(), address.pointer, *flags)

    def _spread(self, node: Node, lane: ir.Value) -> ir.Value:
        if isinstance(node, Constant):
            return self.v.constant(node.value, node.dtype, self.lanes.width)
        return self.v.pick(lane, [0] * self.lanes.width)

    def _load(self, node: Node, address: Word) -> list[ir.Value]:
        return self.lanes.load(address, self.reads[node].dtype, node.dtype)

    def _compute(self, roots: Sequence[Node], values: Values) -> None:
        """Each instruction is written for all registers before the next."""
        for node in walk(roots, stop=values):
            if isinstance(node, Apply) and node not in values:
                values[node] = [compute(self.v, node, args) for args in zip(*map(values.get, node.args), strict=True)]

    def _finish(
        self, roots: Sequence[Node], values: Values, index: Word, places: Sequence[Word] = (), live: Word | None = None
    ) -> None:
        """Adds a group's terms to the totals, and stores its results."""
        v, builder, places = self.v, self.v.builder, places or [stream.at(index) for stream in self.writes]
        for reduction, stream, root in zip(self.reductions, self.results, roots, strict=False):
            dtype = running(reduction)  # a slot has room for whole groups
            pairs = zip(self.lanes.load(stream.at(index), stream.dtype, dtype), values[root], strict=True)
            sums = [instruction(v, reduction.op, dtype, a, v.convert(b, reduction.dtype, dtype)) for a, b in pairs]
            self.lanes.store(stream.at(index), sums, dtype, stream.dtype)
        for reduction, total, root in zip(self.reductions, self.totals, roots, strict=False):
            terms = values[root]
            if live is not None:
                identity = v.constant(reduction.identity, reduction.dtype, self.lanes.width)
                terms = [
                    builder.select(v.below(self.lanes.positions(k), live), x, identity) for k, x in enumerate(terms)
                ]
            while len(terms) > 1:
                terms = [*terms[2:], instruction(v, reduction.op, reduction.dtype, *terms[:2])]
            term = v.convert(terms[0], reduction.dtype, running(reduction))
            builder.store(instruction(v, reduction.op, running(reduction), builder.load(total), term), total)
        for root, place, stream in zip(roots[len(self.reductions) :], places, self.writes, strict=True):
            self.lanes.store(place, values[root], root.dtype, stream.dtype)

    def _one_lane(self, reduction: Reduce, total: ir.Value) -> ir.Value:
        vector = self.v.builder.load(total)
        while half := vector.type.count // 2:
            halves = self.v.pick(vector, range(half)), self.v.pick(vector, range(half, 2 * half))
            vector = instruction(self.v, reduction.op, running(reduction), *halves)
        return vector


def running(reduction: Reduce) -> DType:
    """The accumulator's dtype. In float64, the error of a float32 sum does not grow with its length."""
    return dtypes.float64 if reduction.op == "add" and reduction.dtype in dtypes.FLOATS else reduction.dtype
