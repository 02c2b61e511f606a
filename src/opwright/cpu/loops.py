"""The functions of a plan that come from a program: each loop's `body` and `fold`, and the `guard`."""

import math
from collections.abc import Sequence

from llvmlite import ir

from opwright import dtypes
from opwright.cpu.instructions import compute, instruction
from opwright.cpu.lowering import Lowered, lower
from opwright.cpu.records import SLOT_BYTES
from opwright.cpu.rows import Row, Stream, running
from opwright.cpu.schedule import Loop
from opwright.cpu.target import Target
from opwright.cpu.vectors import Vectors
from opwright.cpu.words import WORD_BYTES, Code, Word
from opwright.dtypes import DType
from opwright.ir.node import Apply, Constant, Node, walk


def write_loop(target: Target, loop: Loop, scalars: Sequence[Node]) -> ir.Module:
    """`body` and `fold`, as `records.LoopRecord` describes them, and `cost`, which spares a warm start the lowering."""
    module, graph = ir.Module(), Lowered(loop)
    _write_body(Vectors(Code(module, "body", 6), target), loop, graph, scalars)
    Code(module, "cost", 0).give(graph.cost)
    v = Vectors(Code(module, "fold", 2), target)
    for slot, reduction in enumerate(loop.reductions, len(loop.held)):
        addresses, dtype = [start + slot * SLOT_BYTES for start in v.code.arguments], _wide(reduction.dtype)
        both = instruction(v, reduction.op, dtype, *(v.load(address, dtype, 1) for address in addresses))
        v.store(addresses[0], both, dtype)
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
    pointers, table, earlier, results, rows, length = code.arguments
    held = {graph.leaves[r]: earlier + k * SLOT_BYTES for k, r in enumerate(loop.held) if r in graph.leaves}
    tensors = [Stream(pointers[place], tensor.dtype) for place, tensor in enumerate([*loop.reads, *loop.writes])]
    uniform = _scalars(v, table, scalars)
    _compute_known(v, nodes, uniform)

    with code.count(rows) as row:
        streams = [Stream(tensor.at(row * length), tensor.dtype) for tensor in tensors]
        reads = {graph.leaves[node]: stream for node, stream in zip(loop.reads, streams, strict=False)}
        fixed = dict(uniform)
        if loop.over_rows:
            reads |= {leaf: Stream(slot, _wide(leaf.dtype)) for leaf, slot in held.items()}
        else:
            fixed |= {leaf: _load_wide(v, slot + row * WORD_BYTES, leaf.dtype) for leaf, slot in held.items()}
        _compute_known(v, nodes, fixed)
        totals = Row(v, graph, loop.reductions, fixed, reads, streams[len(loop.reads) :]).write(length)
        for slot, (reduction, total) in enumerate(zip(loop.reductions, totals, strict=True), len(loop.held)):
            wide = _wide(reduction.dtype)
            v.store(results + slot * SLOT_BYTES + row * WORD_BYTES, v.convert(total, running(reduction), wide), wide)
    code.give()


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
    return dtypes.float64 if dtype in dtypes.FLOATS else dtypes.int64
