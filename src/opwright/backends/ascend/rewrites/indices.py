"""Turns gathers and scatters into the forms that kernels have.

An offset is taken apart into positions, which are strides to a kernel, and the rest, which an earlier pass leaves in
memory as `picks`. If the picks do not change along the last axis, whole rows are copied.
"""

from collections.abc import Sequence
from dataclasses import replace

from opwright.backends.ascend.rewrites.nodes import (
    ELEMENTS_AT,
    POSITIONS,
    ROWS_AT,
    TAKE_ELEMENTS,
    TAKE_ROWS,
    WITHIN,
    Merge,
    Term,
    is_op,
    terms_of,
    total,
)
from opwright.backends.ascend.rewrites.routines import accumulated_in
from opwright.chips import Chip
from opwright.dtypes import float32, int32, int64
from opwright.ir.cuts import on_views
from opwright.ir.indexed import Scatter, Table
from opwright.ir.lengths import Lengths
from opwright.ir.node import (
    Apply,
    Extent,
    Node,
    Position,
    Reindex,
    Temporary,
    apply,
    beneath_stretches,
    cast,
    stretched,
)
from opwright.ir.program import Program, Requirement
from opwright.ir.routines import Order
from opwright.ir.symbols import Indexing, Shape, inverse, permuting

MOST_OFFSET = 2**30  # so that the words of an int64 table have int32 offsets too
_ATOMIC = ("add", "maximum", "minimum")


def with_picks(program: Program, lengths: Lengths, chip: Chip) -> Program:
    splitter = _Splitter(lengths, chip)

    def rule(_: Node, new: Node) -> Node:
        if isinstance(new, Scatter):
            return splitter.scatter(new)
        return splitter.take(new) if is_op(new, "take") else new

    program = program.rewritten(rule)
    text = "a tensor of at most 2^30 elements to index"
    limits = (Requirement(size <= MOST_OFFSET, text) for size in splitter.sizes)
    return replace(program, requirements=(*program.requirements, *limits))


class _Offset:
    def __init__(self, terms: Sequence[Term], domain: Shape, whole: Shape) -> None:
        self.terms = terms
        self.domain = domain
        self.whole = whole
        self.positions = [term for term in terms if term.position]
        self.others = [term for term in terms if not term.position]

    def picks(self) -> Node:
        """The part of the offset that the data chooses. It is clipped, so that no position leads out of the table."""
        reach = []
        for term in self.positions:
            assert term.position
            reach.append(Term(Extent(int64, term.position.of, term.position.axes) - 1, term.factors))
        last = apply("maximum", Extent(int64, self.whole, None) - 1 - total(reach), 0)
        return Temporary(int32, cast(Apply(int64, WITHIN, (total(self.others), last)), int32))


class _Splitter:
    def __init__(self, lengths: Lengths, chip: Chip) -> None:
        self._lengths = lengths
        self._chip = chip
        self.sizes: dict[Node, None] = {}

    def take(self, node: Node) -> Node:
        table = node.sources[0].sources[0]
        offset = self._offset(node.sources[1], table.shape)
        if self._has_rows(offset):
            return stretched(_taken(TAKE_ROWS, table, offset.picks(), offset.positions), node.shape)
        moved = None if self._chip.has_registers else self._with_index_last(offset)
        if not moved:
            return stretched(self._elements(table, offset), node.shape)
        offset, of_table, of_domain = moved
        found = stretched(self._elements(_viewed(table, of_table), offset), offset.domain)
        return Reindex(node.dtype, Temporary(node.dtype, found), inverse(of_domain))

    def scatter(self, node: Scatter) -> Node:
        dtype = accumulated_in(node.dtype)
        offset = self._offset(node.args[1], node.of)
        base, values = cast(node.args[0], dtype), cast(node.args[2], dtype)
        is_atomic = dtype != int64 and (node.op == "add" or (node.op in _ATOMIC and dtype == int32))
        threads_have_op = node.op in ("set", "add") or (node.op in _ATOMIC and dtype != float32)
        by_threads = self._chip.has_registers and threads_have_op
        is_permutation = node.op == "set" and _is_a_permutation(offset) and not by_threads
        by_rows = (is_atomic and self._has_rows(offset)) or is_permutation
        if by_rows or by_threads:
            places = Apply(int64, ROWS_AT if by_rows else ELEMENTS_AT, (offset.picks(), total(offset.positions)))
            return cast(Scatter(dtype, (base, stretched(places, offset.domain), values), node.of, node.op), node.dtype)
        if not (moved := self._with_index_last(offset)):
            return cast(_merged(base, offset, values, node.op), node.dtype)
        offset, of_table, of_domain = moved
        merged = _merged(_viewed(base, of_table), offset, _viewed(values, of_domain), node.op)
        return cast(Reindex(dtype, merged, inverse(of_table)), node.dtype)

    def _offset(self, node: Node, whole: Shape) -> _Offset:
        self.sizes[Extent(int64, whole, None)] = None
        plain = beneath_stretches(node)
        return _Offset(list(terms_of(plain.sources[0] if is_op(plain, WITHIN) else plain)), node.shape, whole)

    def _has_rows(self, offset: _Offset) -> bool:
        is_constant = self._lengths.of(total(offset.others).shape)[-1:] in ((), (1,))
        return is_constant and any(not term.factors for term in offset.positions)

    def _elements(self, table: Node, offset: _Offset) -> Node:
        """Takes single elements. The Gather instruction has only those of 2 and 4 bytes, so bytes are widened."""
        picks = offset.picks()
        size = table.dtype.itemsize
        if size == 1 and not self._chip.has_registers:
            wide = _taken(TAKE_ELEMENTS, Temporary(float32, cast(table, float32)), picks, offset.positions)
            return cast(wide, table.dtype)
        return _taken(TAKE_ELEMENTS, table, picks, offset.positions)

    def _with_index_last(self, offset: _Offset) -> tuple[_Offset, Indexing, Indexing] | None:
        """The offset with its one indexed axis last, and the views of the table and of the domain that put it there.

        Neighbouring elements then use a small part of the table.
        """
        match offset.others:
            case [Term(index, (Extent(of=whole, axes=tuple() as later),))]:
                if not self._lengths.are_equal(whole, offset.whole):
                    return None
            case _:
                return None
        rank = len(self._lengths.of(whole))
        domain_rank = len(self._lengths.of(offset.domain))
        axis = rank - len(later) - 1
        terms = []
        leading = []
        for term in offset.positions:
            if not isinstance(term.value, Position) or len(self._lengths.of(term.value.of)) != domain_rank:
                return None
            is_before = any(isinstance(f, Extent) and axis in self._lengths.axes(f.of, f.axes) for f in term.factors)
            terms.append(term if is_before else term.times(Extent(int64, whole, (axis,))))
            leading += self._lengths.axes(term.value.of, term.value.axes)
        of_table = permuting(offset.whole, (*range(axis), *range(axis + 1, rank), axis))
        of_domain = permuting(offset.domain, tuple(dict.fromkeys([*sorted(leading), *range(domain_rank)])))
        terms = [Term(on_views(term.value, of_domain), term.factors) for term in (*terms, Term(index))]
        return _Offset(terms, of_domain.shape, of_table.shape), of_table, of_domain


def _viewed(node: Node, view: Indexing) -> Node:
    return stretched(on_views(node, view), view.shape)


def _taken(op: str, table: Node, picks: Node, positions: Sequence[Term]) -> Node:
    return Apply(table.dtype, op, (Table(table.dtype, (table,), frozenset()), picks, total(positions)))


def _merged(base: Node, offset: _Offset, values: Node, op: str) -> Node:
    last = apply("maximum", Extent(int64, offset.whole, None) - 1, 0)
    positions = [Term(cast(Apply(int32, POSITIONS, (total(offset.positions),)), int64))] if offset.positions else []
    places = cast(Apply(int64, WITHIN, (total([*offset.others, *positions]), last)), int32)
    args = stretched(base, offset.whole), stretched(places, offset.domain), stretched(values, offset.domain)
    return Merge(base.dtype, args, offset.whole, op)


def _is_a_permutation(offset: _Offset) -> bool:
    """Whether the offset is the sorted order of one row, and so has no place twice."""
    match offset.terms:
        case [Term(Apply(op="minimum", args=(Apply(op="maximum", args=(Order() as order, _)), _)), ())]:
            return order.shape == offset.whole
    return False
