"""The vector code of a loop: one pass over dense tiles does the loads, conversions, arithmetic, reductions and stores."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from llvmlite import ir

from opwright import dtypes
from opwright.cpu.instructions import NATIVE, compute, instruction
from opwright.cpu.lanes import Bfloat16Lanes, Lanes
from opwright.cpu.records import SLOT_BYTES
from opwright.cpu.schedule import Loop
from opwright.cpu.target import Target
from opwright.cpu.vectors import Vectors
from opwright.cpu.words import WORD_BYTES, Code, Word
from opwright.dtypes import DType
from opwright.ir.expand import expand, widen_halves
from opwright.ir.node import Apply, Constant, Input, Node, Reduce, cast, rewrite, walk

UNROLL = 4  # registers for each value. Independent chains hide the latency of a polynomial.


def write_loop(module: ir.Module, target: Target, loop: Loop, scalars: Sequence[Node]) -> None:
    """Adds `body` and, if the loop reduces, `fold`, as `records.LoopRecord` describes them."""
    _Body(Code(module, "body", 6), target, loop, scalars).write()
    if loop.reductions:
        code = Code(module, "fold", 2)
        v = Vectors(code, target)
        for slot, reduction in enumerate(loop.reductions, len(loop.held)):
            addresses, dtype = [start + slot * SLOT_BYTES for start in code.arguments], _wide(reduction.dtype)
            both = instruction(v, reduction.op, dtype, *(v.load(address, dtype, 1) for address in addresses))
            v.store(addresses[0], both, dtype)
        code.give()


def write_guard(module: ir.Module, target: Target, conditions: Sequence[Node], scalars: Sequence[Node]) -> None:
    """Adds `guard`, as `records.PlanRecord` describes it."""
    code = Code(module, "guard", 1)
    v, roots = Vectors(code, target), _lowered(conditions)
    values = _scalars(v, code.arguments[0], scalars)
    _compute_known(v, walk(roots), values)
    for place, root in enumerate(roots, 1):
        failed = code.builder.not_(code.builder.extract_element(values[root], code.value(0)))
        with code.builder.if_then(failed):
            code.give(place)
    code.give()


def cost(loop: Loop) -> int:
    """Roughly how many vector instructions each element takes part in."""
    return len(walk(_lowered(loop.roots, _stand_ins(loop)))) + 2 * (len(loop.reads) + len(loop.writes))


class _Stream(NamedTuple):
    """Dense memory that holds, or is to hold, the elements of a node."""

    node: Node
    start: Word
    dtype: DType


class _Body:
    def __init__(self, code: Code, target: Target, loop: Loop, scalars: Sequence[Node]) -> None:
        self.code, self.v, self.loop, self.scalars = code, Vectors(code, target), loop, scalars
        self.leaves = _stand_ins(loop)
        self.roots = _lowered(loop.roots, self.leaves)
        in_pairs = self._widen_on_load()
        self.nodes = walk(self.roots)
        widest = max(4, *(node.dtype.itemsize for node in self._varying()))
        self.lanes = (Bfloat16Lanes if in_pairs else Lanes)(self.v, UNROLL, target.vector_bytes // widest)
        self.totals = [code.slot(self.v.type(_running(r), self.lanes.width)) for r in loop.reductions]

    def _widen_on_load(self) -> bool:
        """If `Bfloat16Lanes` suits the loop, makes each input a float32 leaf."""
        loop, written = self.loop, self.roots[len(self.loop.reductions) :]
        suits = not loop.over_rows and all(tensor.dtype == dtypes.bfloat16 for tensor in [*loop.reads, *loop.writes])
        if suits and all(root.dtype == dtypes.float32 for root in written):
            wide = {node: Input(dtypes.float32, f"read {k}", "") for k, node in enumerate(loop.reads)}
            given = {cast(node, dtypes.float32): leaf for node, leaf in wide.items()}
            self.roots = rewrite(self.roots, given=given | {node: cast(leaf, node.dtype) for node, leaf in wide.items()})
            self.leaves |= wide
            return True
        return False

    def _varying(self) -> list[Node]:
        varying: dict[Node, None] = {}
        for node in self.nodes:
            if isinstance(node, Input) or any(source in varying for source in node.sources):
                varying[node] = None
        return [*varying, *self.roots]

    def write(self) -> None:
        code, v, loop = self.code, self.v, self.loop
        pointers, scalars, earlier, results, rows, length = code.arguments
        held = {self.leaves[r]: earlier + k * SLOT_BYTES for k, r in enumerate(loop.held) if r in self.leaves}
        tensors = [*loop.reads, *loop.writes]
        nodes = [*(self.leaves.get(node, node) for node in loop.reads), *self.roots[len(loop.reductions) :]]
        starts = [pointers[place] for place in range(len(tensors))]
        uniform = _scalars(v, scalars, self.scalars)
        _compute_known(v, self.nodes, uniform)

        with code.count(rows) as row:
            streams = [
                _Stream(node, start + row * length * tensor.dtype.itemsize, tensor.dtype)
                for node, start, tensor in zip(nodes, starts, tensors, strict=True)
            ]
            reads, writes, fixed = streams[: len(loop.reads)], streams[len(loop.reads) :], dict(uniform)
            if loop.over_rows:
                reads += [_Stream(node, slot, _wide(node.dtype)) for node, slot in held.items()]
            else:
                fixed |= {node: _load_wide(v, slot + row * WORD_BYTES, node.dtype) for node, slot in held.items()}
            _compute_known(v, self.nodes, fixed)
            self._row(fixed, reads, writes, length)
            self._finish(results + row * WORD_BYTES)
        code.give()

    def _row(self, fixed: Mapping[Node, ir.Value], reads: list[_Stream], writes: list[_Stream], length: Word) -> None:
        code, v, count = self.code, self.v, self.lanes.count
        for reduction, total in zip(self.loop.reductions, self.totals, strict=True):
            code.builder.store(v.constant(reduction.identity, _running(reduction), self.lanes.width), total)
        spread = {
            node: v.constant(node.value, node.dtype, self.lanes.width)
            if isinstance(node, Constant)
            else v.pick(fixed[node], [0] * self.lanes.width)
            for node in walk(self.roots, stop=fixed)
            if node in fixed
        }

        def at(streams: list[_Stream], index: Word) -> list[_Stream]:
            return [stream._replace(start=stream.start + index * stream.dtype.itemsize) for stream in streams]

        def on_stack(streams: list[_Stream]) -> list[_Stream]:
            return [stream._replace(start=code.stack(count * stream.dtype.itemsize)) for stream in streams]

        rest = length % count
        whole = length - rest
        with code.count(whole, step=count) as index:
            self._group(spread, at(reads, index), at(writes, index), None)

        # The tail takes the same instructions by way of the stack, so that no element's bits depend on its position.
        with code.when(rest):
            padded_reads, padded_writes = on_stack(reads), on_stack(writes)
            for padded, stream in zip(padded_reads, at(reads, whole), strict=True):
                v.store(padded.start, v.constant(0, stream.dtype, count), stream.dtype)
                code.copy(padded.start, stream.start, rest * stream.dtype.itemsize)
            self._group(spread, padded_reads, padded_writes, rest)
            for padded, stream in zip(padded_writes, at(writes, whole), strict=True):
                code.copy(stream.start, padded.start, rest * stream.dtype.itemsize)

    def _group(
        self, fixed: Mapping[Node, ir.Value], reads: list[_Stream], writes: list[_Stream], live: Word | None
    ) -> None:
        """One group of elements. Each instruction is written for all registers before the next."""
        values = {node: [vector] * UNROLL for node, vector in fixed.items()}
        values |= {stream.node: self.lanes.load(stream.start, stream.dtype, stream.node.dtype) for stream in reads}
        for node in walk(self.roots, stop=values):
            if node not in values:
                assert isinstance(node, Apply)
                values[node] = [compute(self.v, node, args) for args in zip(*(values[a] for a in node.args), strict=True)]
        for reduction, total, root in zip(self.loop.reductions, self.totals, self.roots, strict=False):
            self._accumulate(reduction, total, values[root], live)
        for stream in writes:
            self.lanes.store(stream.start, values[stream.node], stream.node.dtype, stream.dtype)

    def _accumulate(self, reduction: Reduce, total: ir.Value, terms: list[ir.Value], live: Word | None) -> None:
        """The registers are combined pairwise in their own dtype, and then join the accumulator."""
        v, builder = self.v, self.code.builder
        if live is not None:
            identity = v.constant(reduction.identity, reduction.dtype, self.lanes.width)
            terms = [builder.select(v.below(self.lanes.positions(k), live), x, identity) for k, x in enumerate(terms)]
        while len(terms) > 1:
            terms = [*terms[2:], instruction(v, reduction.op, reduction.dtype, *terms[:2])]
        term = v.convert(terms[0], reduction.dtype, _running(reduction))
        builder.store(instruction(v, reduction.op, _running(reduction), builder.load(total), term), total)

    def _finish(self, results: Word) -> None:
        v, loop = self.v, self.loop
        for slot, (reduction, total) in enumerate(zip(loop.reductions, self.totals, strict=True), len(loop.held)):
            vector, running, wide = self.code.builder.load(total), _running(reduction), _wide(reduction.dtype)
            while (half := vector.type.count // 2) > 0:
                halves = v.pick(vector, range(half)), v.pick(vector, range(half, 2 * half))
                vector = instruction(v, reduction.op, running, *halves)
            v.store(results + slot * SLOT_BYTES, v.convert(vector, running, wide), wide)


def _stand_ins(loop: Loop) -> dict[Node, Node]:
    """A leaf for each finished reduction that the loop uses, so that lowering stops there."""
    used = [node for node in loop.nodes if isinstance(node, Reduce)]
    return {reduction: Input(reduction.dtype, f"result {place}", "") for place, reduction in enumerate(used)}


def _lowered(roots: Sequence[Node], stand_ins: Mapping[Node, Node] | None = None) -> list[Node]:
    return expand(widen_halves(rewrite(roots, given=stand_ins)), NATIVE)


def _compute_known(v: Vectors, nodes: Sequence[Node], values: dict[Node, ir.Value]) -> None:
    """Adds to `values` a single lane for each of `nodes` that follows from those already there."""
    for node in nodes:
        if node in values:
            continue
        if isinstance(node, Constant):
            values[node] = v.constant(node.value, node.dtype, 1)
        elif isinstance(node, Apply) and all(arg in values for arg in node.args):
            values[node] = compute(v, node, [values[arg] for arg in node.args])


def _scalars(v: Vectors, table: Word, scalars: Sequence[Node]) -> dict[Node, ir.Value]:
    return {node: _load_wide(v, table + place * WORD_BYTES, node.dtype) for place, node in enumerate(scalars)}


def _load_wide(v: Vectors, address: Word, dtype: DType) -> ir.Value:
    """One lane. A NaN becomes the default one, as `Bfloat16Lanes` expects."""
    value = v.load(address, _wide(dtype), 1)
    if dtype in dtypes.FLOATS:
        is_nan = instruction(v, "not_equal", dtypes.float64, value, value)
        value = v.builder.select(is_nan, v.constant(math.nan, dtypes.float64, 1), value)
    return v.convert(value, _wide(dtype), dtype)


def _wide(dtype: DType) -> DType:
    """The dtype in which a scalar or a reduction's result is passed."""
    return dtypes.float64 if dtype in dtypes.FLOATS else dtypes.int64


def _running(reduction: Reduce) -> DType:
    """The accumulator's dtype. In float64, the error of a float32 sum does not grow with its length."""
    return _wide(reduction.dtype) if reduction.op == "add" else reduction.dtype
