"""Serves lengths that depend on the data. The host cannot know them, so it plans for the most that each can be.

The elements beyond the real length are computed too, and never reach a result. The kernel reports the real shapes.
"""

import functools
import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace

from opwright import dtypes
from opwright.backends.ascend.rewrites.index_checks import with_checks_inline
from opwright.backends.ascend.rewrites.nodes import CHECKED, WITHIN, is_op, location_of
from opwright.dtypes import int32, int64
from opwright.errors import EmitError
from opwright.ir import sizes
from opwright.ir.indexed import Scatter, Table
from opwright.ir.lengths import Lengths
from opwright.ir.loops import Loop
from opwright.ir.node import (
    Extent,
    Join,
    Node,
    Position,
    Reduce,
    Reindex,
    Update,
    apply,
    beneath_widening,
    cast,
    constant,
    where,
)
from opwright.ir.program import Program, Store
from opwright.ir.routines import Order, Scan
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.symbols import Axes, Indexing, Length, Piece, Reshape, Shape, count_name
from opwright.ir.walks import walk
from opwright.plan import host

_FUNCTIONS = {"//": "floor_divide", "%": "remainder", "min": "minimum", "max": "maximum"}


def capacities(program: Program) -> list[Extent]:
    """The most that each count can be."""
    found = []
    for count in program.counts:
        total = beneath_widening(count)
        if not isinstance(total, Reduce) or total.op != "add" or beneath_widening(total.source).dtype != dtypes.bool_:
            raise EmitError(
                "a length depends on the data and has no bound, so no output can be made for it. "
                "Count the elements of a mask, or pass the length as an attribute."
            )
        found.append(Extent(int64, total.source.shape, None))
    return found


def shapes_at_capacity(program: Program, inputs: Mapping[str, Dims]) -> Shapes:
    """The shapes that the emitted host works out for a call. It raises if the inputs do not fit each other."""
    most: list[int] = []
    for extent in capacities(program):
        most.append(Shapes(program.signature.name, program.with_counts(inputs, most)).extent(extent))
    return host.run(program, inputs, most)


def length_name(output: str) -> str:
    """The name of the store that has an output's real first length."""
    return f"{output} length"


def at_capacity(program: Program, lengths: Lengths) -> Program:
    """The program with each counted length at its capacity.

    The checks of indices are put inline too, because those that the counts depend on must be.
    """
    counts = (Store(count_name(k), count, count.dtype, count.shape, False) for k, count in enumerate(program.counts))
    own = len(program.stores)
    inline = with_checks_inline(replace(program, stores=(*program.stores, *counts)), lengths)
    program = replace(inline, stores=inline.stores[:own], counts=tuple(store.value for store in inline.stores[own:]))
    if not program.counts:
        return program
    rewriter = _Rewriter(program, lengths)
    stores = [replace(store, value=rewriter.real(store.value)) for store in program.stores]
    for store in program.stores:
        if axes := rewriter.varying_axes(store.shape):
            rewriter.refuse_unless(axes == [0], store.value, "gives an output another such length than its first")
            length = cast(rewriter.real(Extent(int64, store.shape, (0,))), int32)
            stores.append(Store(length_name(store.name), length, int32, frozenset(), in_place=False))
    origins = {rewriter.new.get(node, node): origin for node, origin in program.origins.items()}
    return replace(program, stores=tuple(stores), origins=origins)


class _Rewriter:
    def __init__(self, program: Program, lengths: Lengths) -> None:
        self._program = program
        self._lengths = lengths
        self._counts = {Length(frozenset({count_name(k)}), 0): count for k, count in enumerate(program.counts)}
        self.new: dict[Node, Node] = {}

    def varies(self, node: Node) -> bool:
        return isinstance(node, Extent) and self._varies(self._lengths.count(node))

    def varying_axes(self, shape: Shape, axes: Axes = None) -> list[int]:
        return [axis for axis in self._lengths.axes(shape, axes) if self._varies(self._lengths.of(shape)[axis])]

    def real(self, root: Node) -> Node:
        """`root`, computed with the real lengths and from the real elements alone."""
        for node in walk([root], stop=self.new):
            if node not in self.new:
                self._check(node)
                self.new[node] = self._rewritten(node, node.with_sources(self.new[source] for source in node.sources))
        return self.new[root]

    def refuse_unless(self, holds: bool, node: Node, what: str) -> None:
        if not holds:
            place = location_of(node, self._program.origins)
            raise EmitError(
                f"a length depends on the data, and the formula {what}{place}. Use a mask with ow.where instead."
            )

    def _varies(self, size: sizes.Expression) -> bool:
        """Whether `size` depends on a count. A broadcast of such lengths has a variable of its own."""
        keys = set(sizes.keys_in(size))
        parts = (frozenset({part}) for key in keys if len(key.of) > 1 for part in key.of)
        return not keys.isdisjoint(self._counts) or any(self.varying_axes(part) for part in parts)

    def _varies_only_first(self, shape: Shape) -> bool:
        return self.varying_axes(shape) in ([], [0])

    def _rewritten(self, old: Node, new: Node) -> Node:
        if self.varies(old):
            assert isinstance(old, Extent)
            size = self._lengths.count(old)
            self.refuse_unless(all(len(key.of) == 1 for key in sizes.keys_in(size)), old, "broadcasts it")
            return self._as_node(size)
        if is_op(old, WITHIN):
            return new.with_sources([new.sources[0], old.sources[1]])
        if isinstance(new, Reduce):
            return new.with_sources([self._masked(new.source, new.source.shape, new.axes, new.identity)])
        if is_op(old, CHECKED):
            return new.with_sources([self._masked(new.sources[0], new.shape, None, 0), old.sources[1], new.sources[2]])
        return new

    def _as_node(self, size: sizes.Expression) -> Node:
        """`size` as arithmetic on nodes. The terms are sorted, since a set's order differs between processes."""
        terms = []
        for product, coefficient in sorted(
            sizes.terms(size), key=lambda term: sorted(map(str, sizes.factors(term[0])))
        ):
            factors = [self._atom(atom) for atom in sorted(sizes.factors(product), key=str)]
            terms.append(functools.reduce(operator.mul, factors, constant(coefficient, int64)))
        return functools.reduce(operator.add, terms)

    def _atom(self, atom: sizes.Atom) -> Node:
        if isinstance(atom, sizes.Operation):
            return apply(_FUNCTIONS[atom.name], self._as_node(atom.left), self._as_node(atom.right))
        key = atom.key
        assert isinstance(key, Length)
        return self.real(self._counts[key]) if key in self._counts else Extent(int64, key.of, (key.axis,))

    def _masked(self, value: Node, shape: Shape, axes: Axes, otherwise: float) -> Node:
        tests = [
            Position(int64, shape, (axis,)) < self.real(Extent(int64, shape, (axis,)))
            for axis in self.varying_axes(shape, axes)
        ]
        if not tests:
            return value
        return where(functools.reduce(operator.and_, tests), value, constant(otherwise, value.dtype))

    def _check(self, node: Node) -> None:
        for holds, what in self._conditions(node):
            self.refuse_unless(holds, node, what)

    def _conditions(self, node: Node) -> Iterator[tuple[bool, str]]:
        """What must hold for a node, each with the words for a formula that breaks it.

        Under these conditions the real elements come first in each tensor, and depend on no others.
        """
        match node:
            case Reindex(view=view) | Update(view=view):
                if isinstance(view, Indexing):
                    starts = (self._lengths.value(index.start) for index in view.indices)
                    yield not any(map(self._varies, starts)), "counts from its end"
                elif isinstance(view, Piece):
                    yield not self.varying_axes(view.whole, (view.cut.axis,)), "splits along it"
                elif isinstance(view, Reshape):
                    yield self._varies_only_first(view.whole) and self._varies_only_first(view.shape), "reshapes it"
                if isinstance(node, Update):
                    yield not self.varying_axes(view.shape), "assigns along it"
            case Join(cut=cut):
                yield not any(self.varying_axes(shape, (cut.axis,)) for shape in cut.shapes[:-1]), "appends to it"
            case Position():
                outermost = self._lengths.axes(node.of, node.axes)[:1]
                yield self.varying_axes(node.of, node.axes) in ([], outermost), "counts it"
            case Table(args=(table,)):
                yield self._varies_only_first(table.shape), "indexes a tensor that has it inside"
            case Scatter(args=(_, offset, _)):
                yield not self.varying_axes(offset.shape), "scatters that many values"
                yield self._varies_only_first(node.of), "scatters into a tensor that has it inside"
            case Order(args=(keys,)):
                yield not self.varying_axes(keys.shape, (-1,)), "sorts along it"
            case Scan(is_reversed=True):
                yield not self.varying_axes(node.of, (node.axis,)), "scans back along it"
            case Loop():
                yield not self.varying_axes(node.turns.count), "loops that often"
