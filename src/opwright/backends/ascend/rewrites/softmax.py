"""Recognises a softmax, in the ways that authors and PyTorch write it."""

import math
from typing import NamedTuple

import numpy as np

from opwright.backends.ascend.rewrites.nodes import is_op
from opwright.dtypes import FLOATS
from opwright.ir import reference
from opwright.ir.node import (
    COMPARISONS,
    Apply,
    Constant,
    Node,
    Reduce,
    Reindex,
    Temporary,
    apply,
    beneath_stretches,
    constant,
)
from opwright.ir.walks import rewrite, walk

_BY_SIGN = {*COMPARISONS, "abs", "negative", "invert", "bitwise_and", "bitwise_or", "stretched"}


class Softmax(NamedTuple):
    largest: Reduce  # of the logits
    zeroes_masked_rows: bool  # or else a row whose logits are all -inf is NaN


def softmax_beneath(factor: Node) -> Softmax | None:
    """The softmax that `factor` has its elements from, though they may have been rounded."""
    while factor.dtype in FLOATS and (isinstance(factor, Reindex | Temporary) or is_op(factor, "cast", "stretched")):
        factor = factor.sources[0]
    match factor:
        case Apply(op="where", args=(condition, zero, weights)) if _is_number(zero, 0):
            found = _normalised(beneath_stretches(weights))
            return Softmax(found.largest, True) if found and _marks_masked_rows(condition, found.largest) else None
    return _normalised(factor)


def _normalised(weights: Node) -> Softmax | None:
    match weights:
        case Apply(op="divide", args=(term, total)):
            return _quotient(term, total)
        case Apply(op="multiply", args=(term, Apply(op="divide", args=(one, total)))) if _is_number(one, 1):
            return _quotient(term, total)
    return None


def _quotient(term: Node, total: Node) -> Softmax | None:
    if not (is_op(term, "exp") and is_op(term.sources[0], "subtract")):
        return None
    logits, most = term.sources[0].sources
    is_guarded = is_op(most, "where") and is_op(total, "where")  # as in PyTorch's `_safe_softmax`
    if is_guarded:
        (is_masked, zero, most), (is_zero, one, total) = most.sources, total.sources
        if not (_is_number(zero, 0) and _is_number(one, 1) and is_zero is apply("equal", total, 0)):
            return None
    if not (isinstance(most, Reduce) and isinstance(total, Reduce)):
        return None
    facts = [(each.op, each.source, each.axes, each.keepdims) for each in (most, total)]
    is_softmax = facts == [("maximum", logits, most.axes, True), ("add", term, most.axes, True)]
    return Softmax(most, is_guarded) if is_softmax and (not is_guarded or _marks_masked_rows(is_masked, most)) else None


def _is_number(node: Node, number: float) -> bool:
    value = beneath_stretches(node)
    return isinstance(value, Constant) and value.value == number


def _marks_masked_rows(condition: Node, largest: Reduce) -> bool:
    """Whether `condition` says that `largest` is -inf.

    It may tell only signs and infinities apart, so a few trials decide.
    """

    def is_by_sign(node: Node) -> bool:
        is_edge = isinstance(node, Constant) and abs(node.value) in (0, math.inf)
        return is_edge or node is largest or (isinstance(node, Apply) and node.op in _BY_SIGN)

    def holds_for(number: float) -> bool:
        (tried,) = rewrite([condition], beneath_stretches, {largest: constant(number, largest.dtype)})
        return bool(np.all(reference.evaluate([tried], {})[tried]))

    others = (-1, 0, 1, math.inf, math.nan)
    return (
        all(map(is_by_sign, walk([condition], stop=[largest])))
        and holds_for(-math.inf)
        and not any(map(holds_for, others))
    )
