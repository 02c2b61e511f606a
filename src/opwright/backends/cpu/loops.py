"""The functions of a plan that come from a program: each loop's `body` and `fold`, and the `guard`."""

import math
from collections.abc import Sequence

from llvmlite import ir

from opwright import dtypes
from opwright.backends.cpu.instructions import compute, instruction
from opwright.backends.cpu.lowering import Lowered, lower
from opwright.backends.cpu.records import SLOT_BYTES
from opwright.backends.cpu.rows import Row, Stream, running
from opwright.backends.cpu.schedule import Loop
from opwright.backends.cpu.vectors import Vectors
from opwright.dtypes import DType
from opwright.ir.node import Apply, Constant, Node, Reduce
from opwright.ir.walks import walk
from opwright.native.llvm_builder import WORD_BYTES, Code, Word
from opwright.native.target import Target


def write_loop(target: Target, loop: Loop, scalars: Sequence[Node]) -> ir.Module:
    """`body` and `fold`, as `records.LoopRecord` describes them, and `cost`, which spares a warm start the lowering."""
    module, graph = ir.Module(), Lowered(loop)
    _write_body(Vectors(Code(module, "body", 7), target), loop, graph, scalars)
    Code(module, "cost", 0).give(graph.cost)
    v = Vectors(Code(module, "fold", 3), target)
    results, further, rows = v.code.arguments
    with v.code.count(rows) as row:
        for slot, reduction in enumerate(loop.reductions, len(loop.held)):
            place = slot * SLOT_BYTES + row * WORD_BYTES
            _combine(v, reduction, results + place, v.load(further + place, _wide(reduction.dtype), 1))
    v.code.give()
    return module


def write_guard(target: Target, conditions: Sequence[Node], scalars: Sequence[Node]) -> ir.Module:
    """`guard`, as `records.PlanRecord` describes it."""
    code = Code(module := ir.Module(), "guard", 1)
    v, roots = Vectors(code, target), lower(conditions)
    values = _scalars(v, code.arguments[0], scalars)
    _compute_known(v, walk(roots), values)
    for place, root in enumerate(roots, 1):
        with code.builder.if_then(code.builder.not_(code.builder.extract_element(values[root], code.value(0)))):
            code.give(place)
    code.give()
    return module


def _write_body(v: Vectors, loop: Loop, graph: Lowered, scalars: Sequence[Node]) -> None:
    code, nodes = v.code, walk([*graph.careful, *graph.quick, *graph.rare])
    pointers, table, earlier, results, lines, width, is_further = code.arguments
    held = {graph.leaves[r]: earlier + k * SLOT_BYTES for k, r in enumerate(loop.held) if r in graph.leaves}
    slots = [results + slot * SLOT_BYTES for slot in range(len(loop.held), len(loop.held) + len(loop.reductions))]
    operands = [(pointers[2 * k], pointers[2 * k + 1], t.dtype) for k, t in enumerate([*loop.reads, *loop.writes])]
    uniform = _scalars(v, table, scalars)
    _compute_known(v, nodes, uniform)
    with code.when(is_further == 0), code.count(width if loop.across else lines) as row:
        for reduction, slot in zip(loop.reductions, slots, strict=True):
            wide = _wide(reduction.dtype)
            v.store(slot + row * WORD_BYTES, v.constant(reduction.identity, wide, 1), wide)

    with code.count(lines) as line:
        streams = [Stream(start + line * pitch, dtype) for start, pitch, dtype in operands]
        reads = {graph.leaves[node]: stream for node, stream in zip(loop.reads, streams, strict=False)}
        fixed = dict(uniform)
        if loop.streams_results:
            reads |= {leaf: Stream(slot, _wide(leaf.dtype)) for leaf, slot in held.items()}
        else:
            fixed |= {leaf: _load_wide(v, slot + line * WORD_BYTES, leaf.dtype) for leaf, slot in held.items()}
        _compute_known(v, nodes, fixed)
        totals = [Stream(slot, _wide(r.dtype)) for r, slot in zip(loop.reductions, slots, strict=True) if loop.across]
        found = Row(v, graph, loop.reductions, fixed, reads, streams[len(loop.reads) :], totals).write(width)
        for reduction, slot, total in zip(loop.reductions, slots, found, strict=False):
            _combine(
                v, reduction, slot + line * WORD_BYTES, v.convert(total, running(reduction), _wide(reduction.dtype))
            )
    code.give()


def _combine(v: Vectors, reduction: Reduce, address: Word, lane: ir.Value) -> None:
    dtype = _wide(reduction.dtype)
    v.store(address, instruction(v, reduction.op, dtype, v.load(address, dtype, 1), lane), dtype)


def _compute_known(v: Vectors, nodes: Sequence[Node], values: dict[Node, ir.Value]) -> None:
    """Adds to `values` a single lane for each of `nodes` that follows from those already there."""
    for node in nodes:
        if isinstance(node, Constant):
            values[node] = v.constant(node.value, node.dtype, 1)
        elif isinstance(node, Apply) and node not in values and all(arg in values for arg in node.args):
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
    return dtypes.float64 if dtype in dtypes.FLOATS else dtype if dtype == dtypes.uint64 else dtypes.int64
