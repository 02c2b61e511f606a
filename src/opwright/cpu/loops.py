"""The vector code of a loop: one pass over dense tiles does the loads, conversions, arithmetic, reductions and stores."""

from collections.abc import Callable, Mapping, Sequence

from llvmlite import ir

from opwright import dtypes
from opwright.cpu.instructions import NATIVE, compute, instruction
from opwright.cpu.records import SLOT_BYTES
from opwright.cpu.schedule import Loop
from opwright.cpu.target import Target
from opwright.cpu.vectors import Vectors
from opwright.cpu.words import WORD_BYTES, Code, Word
from opwright.dtypes import DType
from opwright.ir.expand import expand, widen_halves
from opwright.ir.node import Apply, Constant, Input, Node, Reduce, rewrite, walk

UNROLL = 4  # registers for each value. Independent chains hide the latency of a polynomial.
FOLDED = 4  # terms that are combined in their own dtype before they join a wide accumulator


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
    _compute_known(v, walk(roots), values, 1)
    for place, root in enumerate(roots, 1):
        failed = code.builder.not_(code.builder.extract_element(values[root], code.value(0)))
        with code.builder.if_then(failed):
            code.give(place)
    code.give()


def cost(loop: Loop) -> int:
    """Roughly how many vector instructions each element takes part in."""
    return len(walk(_lowered(loop.roots, _stand_ins(loop)))) + 2 * (len(loop.reads) + len(loop.writes))


class _Body:
    def __init__(self, code: Code, target: Target, loop: Loop, scalars: Sequence[Node]) -> None:
        self.code, self.v, self.loop, self.scalars = code, Vectors(code, target), loop, scalars
        self.stand_ins = _stand_ins(loop)
        self.roots = _lowered(loop.roots, self.stand_ins)
        self.nodes = walk(self.roots)
        widest = max(4, *(node.dtype.itemsize for node in self._varying()))
        self.lanes = UNROLL * target.vector_bytes // widest
        self.totals = [code.slot(self.v.type(_running(r), self.lanes // FOLDED)) for r in loop.reductions]

    def _varying(self) -> list[Node]:
        varying: dict[Node, None] = {}
        for node in self.nodes:
            if isinstance(node, Input) or any(source in varying for source in node.sources):
                varying[node] = None
        return [*varying, *self.roots]

    def write(self) -> None:
        code, v, loop = self.code, self.v, self.loop
        pointers, scalars, earlier, results, rows, length = code.arguments
        held = {self.stand_ins[r]: earlier + k * SLOT_BYTES for k, r in enumerate(loop.held) if r in self.stand_ins}
        tensors = [pointers[place] for place in range(len(loop.reads) + len(loop.writes))]
        uniform = _scalars(v, scalars, self.scalars)
        _compute_known(v, self.nodes, uniform, 1)

        with code.count(rows) as row:
            streams = {
                self.stand_ins.get(node, node): (start + row * length * node.dtype.itemsize, node.dtype)
                for node, start in zip(loop.reads, tensors, strict=False)
            }
            sinks = [
                (start + row * length * written.dtype.itemsize, written.dtype)
                for written, start in zip(loop.writes, tensors[len(loop.reads) :], strict=True)
            ]
            fixed = dict(uniform)
            for node, slot in held.items():
                if loop.over_rows:
                    streams[node] = slot, _wide(node.dtype)
                else:
                    fixed[node] = _load_wide(v, slot + row * WORD_BYTES, node.dtype)
            _compute_known(v, self.nodes, fixed, 1)
            self._row(fixed, streams, sinks, length)
            self._finish(results + row * WORD_BYTES)
        code.give()

    def _row(
        self,
        fixed: Mapping[Node, ir.Value],
        streams: Mapping[Node, tuple[Word, DType]],
        sinks: Sequence[tuple[Word, DType]],
        length: Word,
    ) -> None:
        code, v, lanes = self.code, self.v, self.lanes
        for reduction, total in zip(self.loop.reductions, self.totals, strict=True):
            code.builder.store(v.constant(reduction.identity, _running(reduction), lanes // FOLDED), total)

        def group(read: Callable[[Word, DType], ir.Value], live: ir.Value | None) -> list[ir.Value]:
            values = {node: v.convert(read(*stream), stream[1], node.dtype) for node, stream in streams.items()}
            results = self._compute(fixed, values)
            self._accumulate(results, live)
            pairs = list(zip(self.roots, results, strict=True))[len(self.totals) :]
            return [v.convert(x, root.dtype, dtype) for (root, x), (_, dtype) in zip(pairs, sinks, strict=True)]

        rest = length % lanes
        whole = length - rest
        with code.count(whole, step=lanes) as i:
            outputs = group(lambda start, dtype: v.load(start + i * dtype.itemsize, dtype, lanes), None)
            for output, (start, dtype) in zip(outputs, sinks, strict=True):
                v.store(start + i * dtype.itemsize, output, dtype)

        # The tail takes the same instructions by way of the stack, so that no element's bits depend on its position.
        def read_tail(start: Word, dtype: DType) -> ir.Value:
            padded = code.stack(lanes * dtype.itemsize)
            v.store(padded, v.constant(0, dtype, lanes), dtype)
            code.copy(padded, start + whole * dtype.itemsize, rest * dtype.itemsize)
            return v.load(padded, dtype, lanes)

        with code.when(rest):
            outputs = group(read_tail, v.first_lanes(rest, lanes))
            for output, (start, dtype) in zip(outputs, sinks, strict=True):
                padded = code.stack(lanes * dtype.itemsize)
                v.store(padded, output, dtype)
                code.copy(start + whole * dtype.itemsize, padded, rest * dtype.itemsize)

    def _compute(self, fixed: Mapping[Node, ir.Value], values: dict[Node, ir.Value]) -> list[ir.Value]:
        """The roots' vectors, from the loaded `values` and the single lanes that are `fixed` for the row."""
        needed = walk(self.roots, stop=fixed)
        for node in needed:
            if node in fixed and not isinstance(node, Constant):
                values[node] = self.v.pick(fixed[node], [0] * self.lanes)
        _compute_known(self.v, needed, values, self.lanes)
        return [values[root] for root in self.roots]

    def _accumulate(self, terms: Sequence[ir.Value], live: ir.Value | None) -> None:
        v, builder = self.v, self.code.builder
        for reduction, total, term in zip(self.loop.reductions, self.totals, terms, strict=False):
            if live:
                term = builder.select(live, term, v.constant(reduction.identity, reduction.dtype, self.lanes))
            folded = _fold(v, reduction.op, reduction.dtype, term, self.lanes // FOLDED)
            folded = v.convert(folded, reduction.dtype, _running(reduction))
            builder.store(instruction(v, reduction.op, _running(reduction), builder.load(total), folded), total)

    def _finish(self, results: Word) -> None:
        for slot, (reduction, total) in enumerate(zip(self.loop.reductions, self.totals, strict=True)):
            one = _fold(self.v, reduction.op, _running(reduction), self.code.builder.load(total), 1)
            wide, address = _wide(reduction.dtype), results + (len(self.loop.held) + slot) * SLOT_BYTES
            self.v.store(address, self.v.convert(one, _running(reduction), wide), wide)


def _stand_ins(loop: Loop) -> dict[Node, Node]:
    """A leaf for each finished reduction that the loop uses, so that lowering stops there."""
    used = [node for node in loop.nodes if isinstance(node, Reduce)]
    return {reduction: Input(reduction.dtype, f"result {place}", "") for place, reduction in enumerate(used)}


def _lowered(roots: Sequence[Node], stand_ins: Mapping[Node, Node] | None = None) -> list[Node]:
    return expand(widen_halves(rewrite(roots, given=stand_ins)), NATIVE)


def _compute_known(v: Vectors, nodes: Sequence[Node], values: dict[Node, ir.Value], lanes: int) -> None:
    """Adds to `values` each of `nodes` that follows from those already there."""
    for node in nodes:
        if node in values:
            continue
        if isinstance(node, Constant):
            values[node] = v.constant(node.value, node.dtype, lanes)
        elif isinstance(node, Apply) and all(arg in values for arg in node.args):
            values[node] = compute(v, node, [values[arg] for arg in node.args])


def _scalars(v: Vectors, table: Word, scalars: Sequence[Node]) -> dict[Node, ir.Value]:
    return {node: _load_wide(v, table + place * WORD_BYTES, node.dtype) for place, node in enumerate(scalars)}


def _load_wide(v: Vectors, address: Word, dtype: DType) -> ir.Value:
    return v.convert(v.load(address, _wide(dtype), 1), _wide(dtype), dtype)


def _fold(v: Vectors, op: str, dtype: DType, vector: ir.Value, lanes: int) -> ir.Value:
    """Combines the two halves of `vector` until `lanes` lanes are left."""
    while (count := vector.type.count) > lanes:
        vector = instruction(v, op, dtype, v.pick(vector, range(count // 2)), v.pick(vector, range(count // 2, count)))
    return vector


def _wide(dtype: DType) -> DType:
    """The dtype in which a scalar or a reduction's result is passed."""
    return dtypes.float64 if dtype in dtypes.FLOATS else dtypes.int64


def _running(reduction: Reduce) -> DType:
    """The accumulator's dtype. In float64, the error of a float32 sum does not grow with its length."""
    return _wide(reduction.dtype) if reduction.op == "add" else reduction.dtype
