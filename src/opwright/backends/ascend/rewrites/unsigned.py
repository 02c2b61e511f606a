"""Carries uint16, uint32 and uint64 in the signed dtypes with the same bits, since the chips have little else."""

from dataclasses import replace

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.rewrites.nodes import clipped, retyped
from opwright.dtypes import WIDE_UNSIGNED, DType, float32, int16, int32, int64, uint64
from opwright.errors import EmitError
from opwright.ir.indexed import Scatter
from opwright.ir.node import COMPARISONS, Apply, Constant, Node, Reduce, apply, cast, constant, where
from opwright.ir.program import Program
from opwright.ir.routines import Order, Scan

_SIGNED = dict(zip(WIDE_UNSIGNED, (int16, int32, int64), strict=True))
_ON_BITS = """add subtract multiply negative bitwise_and bitwise_or bitwise_xor invert left_shift where equal not_equal
stretched take bitcast"""
_EXTREMES = ("maximum", "minimum")


def signed(dtype: DType) -> DType:
    return _SIGNED.get(dtype, dtype)


def with_signed_dtypes(program: Program) -> Program:
    if not any(node.dtype in _SIGNED for node in (*program.inputs, *program.nodes)):
        return program
    program = program.rewritten(_carried)
    stores = tuple(replace(store, dtype=signed(store.dtype)) for store in program.stores)
    return replace(program, stores=stores, inputs=tuple(map(_as_signed, program.inputs)))  # type: ignore[arg-type]


def _carried(old: Node, new: Node) -> Node:
    match old:
        case Constant() if old.dtype in _SIGNED:
            return constant(np.array(old.value, old.dtype).view(signed(old.dtype)).item(), signed(old.dtype))
        case Apply(op="cast", args=(source,)) if {source.dtype, old.dtype} & _SIGNED.keys():
            return _converted(new.sources[0], source.dtype, old.dtype)
        case Apply() if old.args[-1].dtype in _SIGNED and old.op not in _ON_BITS.split():
            return _applied(old, new.sources)
        case Order(args=(keys,)) if keys.dtype in _SIGNED:
            return new.with_sources([_flipped(new.sources[0])])
        case Reduce() | Scan() | Scatter() if old.dtype in _SIGNED and old.op in _EXTREMES:
            pairs = zip(old.sources, new.sources, strict=True)
            return _flipped(_as_signed(new.with_sources(_flipped(b) if a.dtype == old.dtype else b for a, b in pairs)))
    return _as_signed(new)


def _as_signed(node: Node) -> Node:
    return retyped(node, signed(node.dtype))


def _flipped(x: Node) -> Node:
    """`x` with its top bit flipped. The signed order of such numbers is the unsigned order of the originals."""
    return x + int(np.iinfo(x.dtype).min)


def _widened(x: Node) -> Node:
    """A uint16 or a uint32 in the next wider signed dtype."""
    return cast(x, int32 if x.dtype == int16 else int64) & ((1 << (8 * x.dtype.itemsize)) - 1)


def _applied(old: Apply, args: tuple[Node, ...]) -> Node:
    if old.op in COMPARISONS:
        return apply(old.op, *map(_flipped, args))
    if old.op in _EXTREMES:
        return _flipped(apply(old.op, *map(_flipped, args)))
    if old.op == "abs" or (old.op == "right_shift" and args[1] is constant(0, args[1].dtype)):
        return args[0]
    if old.op == "sign":
        return cast(apply("not_equal", args[0], 0), args[0].dtype)
    if old.op == "right_shift" and isinstance(bits := args[1], Constant) and 0 < bits.value < 8 * old.dtype.itemsize:
        kept_bits = 8 * old.dtype.itemsize - int(bits.value)
        return (args[0] >> bits) & ((1 << kept_bits) - 1)
    if old.args[-1].dtype == uint64:
        raise EmitError(
            f"it takes {old.op} of uint64, which the chips cannot. If its values are below 2^63, convert to int64."
        )
    return cast(apply(old.op, *map(_widened, args)), signed(old.dtype))


def _converted(x: Node, source: DType, goal: DType) -> Node:
    if source in dtypes.FLOATS:
        x = cast(x, float32)
        if goal != uint64:
            whole = cast(x, int32 if goal == dtypes.uint16 else int64)
            return cast(clipped(whole, 0, int(np.iinfo(goal).max)), signed(goal))
        return where(x >= 2.0**63, _flipped(cast(x - 2.0**63, int64)), cast(apply("maximum", x, 0), int64))
    if source not in _SIGNED or (goal not in dtypes.FLOATS and goal.itemsize <= source.itemsize):
        return cast(x, signed(goal))
    if source != uint64:
        return cast(_widened(x), signed(goal))
    halved = ((x >> 1) & (2**63 - 1)) | (x & 1)  # its last bit still decides a tie
    return cast(where(x < 0, cast(halved, float32) * 2, cast(x, float32)), goal)
