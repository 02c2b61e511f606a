"""The native functions that come from a program: each loop's `body` and `fold`, and the `guard`."""

import math
from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from opwright import dtypes
from opwright.backends.cpu.instructions import instruction
from opwright.backends.cpu.lanes import Bfloat16Lanes, Lanes
from opwright.backends.cpu.loops import Loop, Pattern, slot_dtype
from opwright.backends.cpu.lowering import Lowered, division_depths, lower
from opwright.backends.cpu.sweeps import Stream, Sweep, Values, compute_all
from opwright.backends.cpu.vectors import Vectors
from opwright.dtypes import DType
from opwright.ir.node import Constant, Node, Reduce
from opwright.ir.walks import walk
from opwright.native.llvm_builder import WORD_BYTES, Code, Word
from opwright.native.target import Target

_REGISTERS = 4  # for each value. Independent chains hide the latency of a polynomial.
_NARROW_GROUPS = 8  # whose terms a sum adds in their own dtype
_FEW_REGISTERS = 2
_LIGHT_NODES = 4  # A map of no more waits only for memory, which keeps up better with few registers.
_STAGGERED_DEPTHS = range(2, 6)  # with fewer divisions the processor overlaps groups by itself, and more would spill


def write_loop(target: Target, loop: Loop, scalars: Sequence[Node]) -> ir.Module:
    """`body` and `fold`, as `records.LoopRecord` describes them, and `cost`, which spares a warm start the lowering."""
    module = ir.Module()
    graph = Lowered(loop)
    v = Vectors(Code(module, "body", 6), target)
    body = _AcrossRows if loop.across else _AlongRows
    body(v, loop, graph, scalars).write()
    if loop.bypasses_cache:
        v.end_streams()
    v.code.ret()
    Code(module, "cost", 0).ret(graph.cost)
    _write_fold(Vectors(Code(module, "fold", 4), target), loop.reductions)
    return module


def _write_fold(v: Vectors, reductions: Sequence[Reduce]) -> None:
    lanes = v.target.vector_bytes // WORD_BYTES
    results, further, slot_bytes, rows = v.code.arguments
    with v.code.count(rows, step=lanes) as row:
        for slot, reduction in enumerate(reductions):
            dtype = slot_dtype(reduction.dtype)
            place = slot * slot_bytes + row * WORD_BYTES
            live = rows - row
            both = (v.load(start + place, dtype, lanes, live) for start in (results, further))
            v.store(results + place, instruction(v, reduction.op, dtype, *both), dtype, live)
    v.code.ret()


def write_guard(target: Target, conditions: Sequence[Node], scalars: Sequence[Node]) -> ir.Module:
    """`guard(scalars)` gives 0, or 1 more than the place of the first condition that fails."""
    module = ir.Module()
    code = Code(module, "guard", 1)
    v = Vectors(code, target)
    roots = lower(conditions)
    values = _uniform_values(v, walk(roots), code.arguments[0], scalars)
    for place, root in enumerate(roots, 1):
        with code.builder.if_then(code.builder.not_(code.builder.extract_element(values[root][0], code.value(0)))):
            code.ret(place)
    code.ret()
    return module


class _Body:
    """What the two directions share. `uniform` has one lane for each value that is the same in the whole call."""

    def __init__(self, v: Vectors, loop: Loop, graph: Lowered, scalars: Sequence[Node]) -> None:
        self.v = v
        self.code = v.code
        self.loop = loop
        self.graph = graph
        pointers, table, self.lines, self.width, self.lines_at_once, self.is_further = v.code.arguments
        self.nodes = walk([*graph.careful, *graph.quick, *graph.rare])
        self.uniform = _uniform_values(v, self.nodes, table, scalars)
        widest = max(4, *(node.dtype.itemsize for node in [*graph.varying, *graph.careful]))
        are_wide = [node.dtype.itemsize == 8 for node in graph.varying]
        if any(read.is_counted for read in loop.reads) and 2 * sum(are_wide) <= len(are_wide):
            widest = 4  # its offsets and positions take two registers each, and the rest has full ones
        self.lane_count = v.target.vector_bytes // widest

        types = [
            *(dtypes.uint8 if read.is_counted else read.stored for read in loop.reads),
            *(output.dtype for output in loop.outputs),
            *(slot_dtype(reduction.dtype) for reduction in loop.reductions),
            *(np.dtype(f"u{size}") for size in loop.prefetched),
        ]
        by_line = iter([Stream(pointers[2 * k], pointers[2 * k + 1], dtype) for k, dtype in enumerate(types)])
        self.streamed: dict[Node, Stream] = {}
        self.held: dict[Node, Stream] = {}  # these stay the same while the innermost loop runs
        for leaf, read in zip(graph.leaves, loop.reads, strict=True):
            stream = next(by_line)._replace(is_spread=read.pattern is Pattern.BY_LINE, is_counted=read.is_counted)
            if loop.streams(read):
                self.streamed[leaf] = stream
            else:
                self.held[leaf] = stream
        self.outputs = [next(by_line)._replace(bypasses_cache=loop.bypasses_cache) for _ in loop.outputs]
        self.slots = [next(by_line) for _ in loop.reductions]
        self.prefetched = list(by_line)

    def spread(self, lanes: Lanes, known: Values) -> Values:
        """Each of the one-lane values in `known` that the innermost loop needs, copied to all lanes."""
        values: Values = {}
        for node in walk([*self.graph.careful, *self.graph.quick, *self.graph.rare], stop=known):
            if node not in known:
                continue
            if isinstance(node, Constant):
                values[node] = [self.v.constant(node.value, node.dtype, lanes.width)] * lanes.registers
            else:
                values[node] = lanes.spread(known[node][0])
        return values

    def new_total(self, reduction: Reduce, dtype: DType) -> ir.Value:
        total = self.code.slot(self.v.type(dtype, self.lane_count))
        self.v.builder.store(self.v.constant(reduction.identity, dtype, self.lane_count), total)
        return total

    def add(self, reduction: Reduce, total: ir.Value, dtype: DType, terms: ir.Value) -> None:
        v = self.v
        combined = instruction(v, reduction.op, dtype, v.builder.load(total), v.convert(terms, reduction.dtype, dtype))
        v.builder.store(combined, total)

    def store_results(
        self, reduction: Reduce, lanes: Lanes, address: Word, found: list[ir.Value], is_further: Word
    ) -> None:
        """Stores `found`, which has the slot's dtype, combined with any results that earlier elements have left."""
        dtype = slot_dtype(reduction.dtype)
        with self.code.either(is_further) as (further, first):
            with further:
                pairs = zip(lanes.load(address, dtype, dtype), found, strict=True)
                lanes.store(address, [instruction(self.v, reduction.op, dtype, *pair) for pair in pairs], dtype, dtype)
            with first:
                lanes.store(address, found, dtype, dtype)


class _AlongRows(_Body):
    """Each line is part of one row, and its lanes are combined at its end."""

    def write(self) -> None:
        v, reductions = self.v, self.loop.reductions
        with self.code.count(self.lines) as line:
            known = dict(self.uniform)
            for leaf, stream in self.held.items():
                address = stream.at(line)
                if stream.is_counted:
                    known[leaf] = [v.counted(address.value, 1)]
                else:
                    known[leaf] = [_load_lane(v, address, stream.dtype, leaf.dtype)]
            compute_all(v, self.nodes, known)
            self._totals = [self.new_total(reduction, _accumulator_dtype(reduction)) for reduction in reductions]
            self._recent = {r: self.new_total(r, r.dtype) for r in reductions if _accumulator_dtype(r) != r.dtype}
            self._groups = self.code.variable(0)
            self._write_line(line, known)
            self._widen_recent()
            for reduction, total, slot in zip(reductions, self._totals, self.slots, strict=True):
                lane = v.convert(self._one_lane(reduction, total), _accumulator_dtype(reduction), slot.dtype)
                self.store_results(reduction, Lanes(v, 1, 1), slot.at(line), [lane], self.is_further)

    def _write_line(self, line: Word, known: Values) -> None:
        """Whole groups come first, and then single registers, of which the last is masked."""
        graph = self.graph
        done = self.code.variable(0)
        if not graph.is_long:
            depths = division_depths([node for node in walk(graph.quick, stop=known) if node not in known])
            staggers = max(depths.values(), default=0) in _STAGGERED_DEPTHS and not graph.rare
            is_light = not self.loop.reductions and len(graph.varying) <= _LIGHT_NODES
            registers = _FEW_REGISTERS if staggers or is_light or self.loop.scatter else _REGISTERS
            layout = Bfloat16Lanes if graph.in_pairs else Lanes
            lanes = layout(self.v, registers, self.lane_count)
            sweep = self._sweep(lanes, line, known)
            end = self.width - self.width % lanes.count
            if staggers:
                sweep.staggered_groups(done, end, depths)
            else:
                sweep.whole_groups(done, end)
        with self.code.count(self.width, start=self.code.word(done), step=self.lane_count) as index:
            live = self.code.min(self.width - index, self.lane_count)
            self._sweep(Lanes(self.v, 1, self.lane_count, live), line, known).careful_group(index)

    def _sweep(self, lanes: Lanes, line: Word, known: Values) -> Sweep:
        def along(stream: Stream) -> Stream:
            return stream._replace(start=stream.at(line), stride=stream.dtype.itemsize)

        return Sweep(
            self.v,
            self.graph,
            lanes,
            step=lanes.count,
            reads={leaf: along(stream) for leaf, stream in self.streamed.items()},
            writes=[along(stream) for stream in self.outputs],
            fixed=self.spread(lanes, known),
            accumulate=self._accumulate,
            prefetched=[along(stream) for stream in self.prefetched],
            scatter_op=self.loop.scatter.op if self.loop.scatter else None,
        )

    def _accumulate(self, lanes: Lanes, groups: Sequence[list[ir.Value]]) -> None:
        v = self.v
        for reduction, total, terms in zip(self.loop.reductions, self._totals, groups, strict=True):
            if lanes.live is not None:
                identity = v.constant(reduction.identity, reduction.dtype, lanes.width)
                terms = [v.builder.select(v.below(lanes.width, lanes.live), terms[0], identity)]
            while len(terms) > 1:
                terms = [*terms[2:], instruction(v, reduction.op, reduction.dtype, *terms[:2])]
            self.add(reduction, self._recent.get(reduction, total), reduction.dtype, terms[0])
        if self._recent:
            self._groups.set(self._groups + 1)
            with self.code.when(self._groups % _NARROW_GROUPS == 0):
                self._widen_recent()

    def _widen_recent(self) -> None:
        """Moves the sums of the last few groups to the totals. Widening each group would cost as much as adding it."""
        v = self.v
        for reduction, total in zip(self.loop.reductions, self._totals, strict=True):
            if reduction in self._recent:
                self.add(reduction, total, _accumulator_dtype(reduction), v.builder.load(self._recent[reduction]))
                v.builder.store(v.constant(0, reduction.dtype, self.lane_count), self._recent[reduction])

    def _one_lane(self, reduction: Reduce, total: ir.Value) -> ir.Value:
        vector = self.v.builder.load(total)
        while half := vector.type.count // 2:
            halves = self.v.pick(vector, range(half)), self.v.pick(vector, range(half, 2 * half))
            vector = instruction(self.v, reduction.op, _accumulator_dtype(reduction), *halves)
        return vector


class _AcrossRows(_Body):
    """Each lane has a row of its own. A group of columns goes down several lines while its totals stay in registers."""

    def write(self) -> None:
        code = self.code
        count = _REGISTERS * self.lane_count
        whole = code.word(0) if self.graph.is_long else self.width - self.width % count
        lines = code.max(self.lines, 1)  # empty rows still get their identities
        with code.count(lines, step=self.lines_at_once) as first:
            end = code.min(first + self.lines_at_once, self.lines)
            if not self.graph.is_long:
                with code.count(whole, step=count) as column:
                    self._write_columns(Lanes(self.v, _REGISTERS, self.lane_count), column, first, end)
            with code.count(self.width, start=whole, step=self.lane_count) as column:
                live = code.min(self.width - column, self.lane_count)
                self._write_columns(Lanes(self.v, 1, self.lane_count, live), column, first, end)

    def _write_columns(self, lanes: Lanes, column: Word, first: Word, end: Word) -> None:
        def down(stream: Stream) -> Stream:
            return stream if stream.is_spread else stream._replace(start=stream.start + column * stream.dtype.itemsize)

        def accumulate(_: Lanes, groups: Sequence[list[ir.Value]]) -> None:
            for reduction, dtype, registers, terms in zip(reductions, types, totals, groups, strict=True):
                for total, term in zip(registers, terms, strict=True):
                    self.add(reduction, total, dtype, term)

        v, reductions = self.v, self.loop.reductions
        types = [_accumulator_dtype(r) if self.loop.has_short_rows else r.dtype for r in reductions]
        totals = [
            [self.new_total(reduction, dtype) for _ in range(lanes.registers)]
            for reduction, dtype in zip(reductions, types, strict=True)
        ]
        fixed = self.spread(lanes, self.uniform)
        fixed |= {leaf: down(stream).load(lanes, 0, leaf.dtype) for leaf, stream in self.held.items()}
        compute_all(v, self.nodes, fixed)

        sweep = Sweep(
            v,
            self.graph,
            lanes,
            step=1,
            fixed=fixed,
            reads={leaf: down(stream) for leaf, stream in self.streamed.items()},
            writes=[down(stream) for stream in self.outputs],
            accumulate=accumulate,
            prefetched=[down(stream) for stream in self.prefetched],
        )
        if lanes.live is None:
            sweep.whole_groups(self.code.variable(first), end)
        else:
            with self.code.count(end, start=first) as line:
                sweep.careful_group(line)
        for reduction, dtype, registers, slot in zip(reductions, types, totals, self.slots, strict=True):
            found = [v.convert(v.builder.load(total), dtype, slot.dtype) for total in registers]
            self.store_results(reduction, lanes, down(slot).start, found, self.is_further | first)


def _uniform_values(v: Vectors, nodes: Sequence[Node], table: Word, scalars: Sequence[Node]) -> Values:
    values: Values = {node: [v.constant(node.value, node.dtype, 1)] for node in nodes if isinstance(node, Constant)}
    for place, node in enumerate(scalars):
        values[node] = [_load_lane(v, table + place * WORD_BYTES, slot_dtype(node.dtype), node.dtype)]
    compute_all(v, nodes, values)
    return values


def _load_lane(v: Vectors, address: Word, stored: DType, dtype: DType) -> ir.Value:
    """A NaN becomes the default one, as `Bfloat16Lanes` expects."""
    value = v.load(address, stored, 1)
    if stored in (dtypes.float32, dtypes.float64):
        is_nan = instruction(v, "not_equal", stored, value, value)
        value = v.builder.select(is_nan, v.constant(math.nan, stored, 1), value)
    return v.convert(value, stored, dtype)


def _accumulator_dtype(reduction: Reduce) -> DType:
    """Floats are summed in float64, so that the error of a float32 sum does not grow with its length."""
    return dtypes.float64 if reduction.op == "add" and reduction.dtype in dtypes.FLOATS else reduction.dtype
