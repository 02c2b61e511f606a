"""The nodes that only a chip's programs have, and the parts of an offset."""

import functools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from opwright.dtypes import int64
from opwright.ir.node import Apply, Constant, Extent, Node, Position, Routine, beneath_stretches, constant
from opwright.ir.symbols import Axes, Shape, View
from opwright.ir.walks import beneath

# Each of these takes a table, then `picks` in memory, then a sum of positions. The last two add up to an offset.
TAKE_ELEMENTS, TAKE_ROWS = "take_elements", "take_rows"
TAKES = (TAKE_ELEMENTS, TAKE_ROWS)
ROWS_AT = "rows_at"  # the offset of a scatter that copies rows: its picks, and its sum of positions
ELEMENTS_AT = "elements_at"  # the same for one whose threads each take an element
PUTS = (ROWS_AT, ELEMENTS_AT)
POSITIONS = "positions"  # a sum of positions, as one int32 operand

CHECKED = "checked"  # an index, the length of its axis, and whether it may count from the end
WITHIN = "within"  # an offset, and the last one that is safe
SATURATED = "saturated"  # the int32 that is nearest to an int64
UNLESS_NEGATIVE = "unless_negative"  # its first argument. The kernel stops if the second is below 0 anywhere.
OF_KERNELS = frozenset(
    {*PUTS, POSITIONS, CHECKED, WITHIN, SATURATED, UNLESS_NEGATIVE, "gcd"}
)  # the host has none of these


@dataclass(frozen=True, eq=False, repr=False)
class Merge(Routine):
    """A scatter by sorting. Its arguments are the base, then offsets and values of one shape."""

    op: str

    def described(self, *args: str) -> str:
        return f"scatter({', '.join(args)}, {self.op})"


@dataclass(frozen=True, eq=False, repr=False)
class Fill(Routine):
    """Constant elements, which the kernel writes to the workspace."""

    content: bytes

    def described(self, *args: str) -> str:
        return "constants()"


class Scores(Position):
    """The first product of an `Attention`, which its logits are computed from. It is never in memory whole."""


@dataclass(frozen=True, eq=False, repr=False)
class Attention(Routine):
    """The product of a softmax and the values. Its arguments are the logits, then the queries, keys and values."""

    sums: tuple[tuple[Shape, Axes], ...]  # the domain and the axes of each of its two products
    zeroes_masked_rows: bool
    query_views: tuple[View, ...] | None = None  # the first product sees a dense copy of the queries through these


class Term(NamedTuple):
    """`value`, times a stride that the host works out."""

    value: Node
    factors: tuple[Extent | Constant, ...] = ()

    @property
    def position(self) -> Position | None:
        """The one that `value` is a view of, if the term only rises along the axes."""
        tensor = beneath(self.value)[0]
        rises = all(isinstance(factor, Extent) or factor.value > 0 for factor in self.factors)
        return tensor if isinstance(tensor, Position) and rises else None

    def times(self, factor: Extent | Constant) -> "Term":
        return Term(self.value, (*self.factors, factor))


def terms_of(offset: Node) -> Iterator[Term]:
    match node := beneath_stretches(offset):
        case Constant(value=0):
            pass
        case Apply(op="add", args=parts):
            yield from (term for part in parts for term in terms_of(part))
        case Apply(op="multiply", args=(index, Extent() | Constant() as factor)):
            yield from (term.times(factor) for term in terms_of(index))
        case _:
            yield Term(node)


def total(terms: Iterable[Term]) -> Node:
    products = [functools.reduce(operator.mul, term.factors, term.value) for term in terms]
    return functools.reduce(operator.add, products) if products else constant(0, int64)


def is_op(node: Node, *ops: str) -> bool:
    return isinstance(node, Apply) and node.op in ops
