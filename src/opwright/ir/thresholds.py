"""What a tensor is compared with in place of a number, so that the number takes the tensor's dtype.

A 16-bit tensor is held in float32. Its elements are never rounded for a comparison: the threshold moves instead.
"""

import enum
import math
from dataclasses import dataclass

from opwright import dtypes
from opwright.dtypes import DType, float32
from opwright.ir import reference
from opwright.ir.functions.arithmetic import at_least, at_most, equal, not_equal
from opwright.ir.functions.table import primitive
from opwright.ir.node import Apply, Constant, Node, cast, constant, where

_TO_NEIGHBOUR = 0.625  # times a number's size and its dtype's epsilon, this reaches into the next number's interval


class Kind(enum.Enum):
    NEAREST = "nearest_number"  # of the dtype
    LEAST = "least_alike"  # the least float32 that rounds as the number does
    GREATEST = "greatest_alike"


# Each of these functions gives its first argument. The other two say what that was made from, for a back end that
# serves several dtypes at once.
for _kind in Kind:
    primitive(_kind.value, lambda value, number, bits: value).otherwise(lambda value, number, bits: value)

_BY_BITS = {dtypes.finfo(dtype).nmant: dtype for dtype in (float32, *dtypes.HALVES)}


@dataclass(frozen=True)
class Threshold:
    kind: Kind
    number: Node  # a float32
    dtype: DType  # the tensor's

    @classmethod
    def of(cls, node: Node) -> "Threshold | None":
        if not isinstance(node, Apply) or node.op not in {kind.value for kind in Kind}:
            return None
        _, number, bits = node.args
        assert isinstance(bits, Constant)
        return cls(Kind(node.op), number, _BY_BITS[int(bits.value)])

    @property
    def node(self) -> Node:
        """The threshold as a node. It is the number itself if that is a constant which every dtype leaves as it is."""
        if all(self._value(dtype) is self.number for dtype in dtypes.HALVES):
            return self.number
        bits = constant(dtypes.finfo(self.dtype).nmant, float32)
        return Apply(float32, self.kind.value, (self._value(self.dtype), self.number, bits))

    def _value(self, dtype: DType) -> Node:
        if dtype == float32:
            return self.number
        if self.kind is Kind.NEAREST:
            return _rounded(self.number, dtype)
        edge = _edge(self.number, dtype, 1 if self.kind is Kind.GREATEST else -1)
        if isinstance(self.number, Constant):
            return constant(reference.evaluate([edge], {}, narrow=True)[edge].item(), float32)
        return edge


def _rounded(x: Node, dtype: DType) -> Node:
    return cast(cast(x, dtype), float32)


def _edge(number: Node, dtype: DType, side: int) -> Node:
    """The float32 furthest to that `side` that rounds to the same `dtype` value as `number` does.

    A number that the dtype holds stays as it is. So does one that the dtype would take for 0 or for infinite.
    """
    limits = dtypes.finfo(dtype)
    near = _rounded(number, dtype)
    step = at_least(abs(near) * (_TO_NEIGHBOUR * float(limits.eps)), float(limits.smallest_subnormal))
    overflow = (float(limits.max) + 2.0**limits.maxexp) / 2
    tie = at_least(at_most(near * 0.5 + _rounded(near + step * side, dtype) * 0.5, overflow), -overflow)
    edge = where(equal(_rounded(tie, dtype), near), tie, tie - at_least(abs(tie) * 2.0**-24, 2.0**-149) * side)
    return where(not_equal(near, number) & (abs(near) > 0) & (abs(near) < math.inf), edge, number)
