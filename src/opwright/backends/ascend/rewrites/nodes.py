"""The nodes that only a chip's programs have, the terms of an offset, and small helpers for any node."""

import functools
import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, TypeGuard

from opwright.dtypes import DType, int64
from opwright.ir.node import Apply, Constant, Extent, Node, Position, Routine, apply, beneath_stretches, constant
from opwright.ir.program import Origin
from opwright.ir.symbols import Axes, Shape, View
from opwright.ir.walks import beneath

# Each of these takes a table, then `picks` in memory, then a sum of positions. The last two add up to an offset.
TAKE_ELEMENTS = "take_elements"
TAKE_ROWS = "take_rows"
TAKES = (TAKE_ELEMENTS, TAKE_ROWS)
ROWS_AT = "rows_at"  # the offset of a scatter that copies rows: its picks, and its sum of positions
ELEMENTS_AT = "elements_at"  # the same for one whose threads each take an element
PUTS = (ROWS_AT, ELEMENTS_AT)
POSITIONS = "positions"  # a sum of positions, as one int32 operand

CHECKED = "checked"  # an index, the length of its axis, and whether it may count from the end
WITHIN = "within"  # an offset, and the last one that is safe
SATURATED = "saturated"  # the int32 that is nearest to an int64
UNLESS_NEGATIVE = "unless_negative"  # its first argument. The kernel stops if the second is below 0 anywhere.
# The host can compute none of these.
OF_KERNELS = frozenset({*PUTS, POSITIONS, CHECKED, WITHIN, SATURATED, UNLESS_NEGATIVE, "gcd"})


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
        """The position that `value` is a view of, if the term only rises along the axes."""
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


def is_op(node: Node, *ops: str) -> TypeGuard[Apply]:
    return isinstance(node, Apply) and node.op in ops


def clipped(x: Node, low: Node | float, high: Node | float) -> Node:
    return apply("minimum", apply("maximum", x, low), high)


def retyped(node: Node, dtype: DType) -> Node:
    """The same node with another dtype. Unlike a cast, it changes the dtype in which the node computes."""
    return type(node)(dtype, *(getattr(node, field.name) for field in fields(node)[1:]))


def variable_of(node: Node | None, origins: Mapping[Node, Origin]) -> str:
    """The name that the author gave a node, or "" if it has none."""
    origin = origins.get(node) if node else None
    return (origin and origin.variable) or ""


def location_of(node: Node, origins: Mapping[Node, Origin]) -> str:
    """Where the author wrote a node, in brackets and after a space, for the end of a message."""
    return f" ({origins[node]})" if node in origins else ""
