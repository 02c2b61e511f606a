"""Gives reductions, scans and constant tables the dtypes that their kernels have."""

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.rewrites.nodes import Fill
from opwright.dtypes import DType, float32, int32, int64
from opwright.errors import EmitError
from opwright.ir import indexed
from opwright.ir.node import (
    Node,
    Reduce,
    beneath_widening,
    cast,
)
from opwright.ir.program import Program
from opwright.ir.routines import Scan

MOST_CONSTANTS = 4096


def accumulated_in(dtype: DType) -> DType:
    """The dtype in which a kernel combines elements of `dtype`."""
    if dtype in dtypes.FLOATS:
        return float32
    return int64 if dtype.itemsize == 8 else int32


def with_kernel_dtypes(program: Program) -> Program:
    def rule(_: Node, new: Node) -> Node:
        match new:
            case Reduce() if new.dtype not in dtypes.FLOATS:
                is_exact_in_floats = new.op != "add" and beneath_widening(new.source).dtype.itemsize <= 2
                narrow = new.dtype if new.op == "add" else beneath_widening(new.source).dtype
                dtype = float32 if is_exact_in_floats else accumulated_in(narrow)
                terms = cast(beneath_widening(new.source), dtype)
                return cast(Reduce(dtype, new.op, terms, new.axes, new.keepdims), new.dtype)
            case Scan(args=(terms,)):
                dtype = accumulated_in(new.dtype)
                return cast(Scan(dtype, (cast(terms, dtype),), new.of, new.op, new.axis, new.is_reversed), new.dtype)
            case indexed.Data():
                return _filled(new)
        return new

    return program.rewritten(rule)


def _filled(data: indexed.Data) -> Node:
    values = np.frombuffer(data.content, data.dtype)
    if values.size > MOST_CONSTANTS:
        raise EmitError(
            f"it has a constant tensor of {values.size:,} elements, and {MOST_CONSTANTS:,} is the limit. "
            "Pass that tensor as an input."
        )
    dtype = accumulated_in(data.dtype)
    return cast(Fill(dtype, (), data.of, values.astype(dtype).tobytes()), data.dtype)
