"""The host's shapes for a trace that has ranks. Lengths and strides are then arithmetic on the inputs' lengths."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence

from opwright.backends.ascend import cpp, layouts, matrices
from opwright.backends.ascend.host.shapes import CallMembers, HostShapes
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.layouts import Layout, broadcast_to, dense
from opwright.backends.ascend.lowering.operands import Operand
from opwright.backends.ascend.lowering.passes import Pass
from opwright.backends.ascend.rewrites import counts
from opwright.ir import sizes
from opwright.ir.lengths import Lengths, Sizes, is_never_negative
from opwright.ir.node import Constant, Extent
from opwright.ir.program import Program
from opwright.ir.sizes import Expression
from opwright.ir.symbols import (
    Axes,
    Divided,
    Joined,
    Length,
    Onto,
    Ranked,
    Shape,
    count_name,
    in_order,
)
from opwright.plan import host

_FUNCTIONS = {"//": "Quotient", "%": "Remainder", "min": "Lesser", "max": "Greater"}
_UNEQUAL_TERMS = "{}, but the factors of a product must have equal lengths along the axes that it sums"
_WIDENED_SCORES = "{}, but a mask or the values have a longer axis than its scores. Broadcast it beforehand"


class RankedShapes(HostShapes):
    """Shapes that have the same lengths share a member, and one that nothing needs has none."""

    def __init__(self, interface: Interface, members: CallMembers, program: Program, lengths: Lengths) -> None:
        super().__init__(interface, members)
        self._lengths = lengths
        self._pending: list[str] = []
        inputs = [frozenset({tensor.name}) for tensor in reversed(program.inputs)]  # so that the first one wins
        self._by_lengths = {lengths.of(shape): self._names[shape] for shape in inputs}
        self._capacities: dict[Shape, Extent] = {
            frozenset({count_name(place)}): extent for place, extent in enumerate(counts.capacities(program))
        }

    def __getitem__(self, shape: Shape) -> str:
        lengths = self._lengths.of(shape)
        if shape in self._names or lengths in self._by_lengths:
            return f"call.{self._names.get(shape) or self._by_lengths[lengths]}"
        if len(shape) > 1 and any(sizes.variable(Length(shape, axis)) == length for axis, length in enumerate(lengths)):
            calls = [("Broadcast", self[frozenset({part})]) for part in in_order(shape)]
        else:
            given = [self._lengths.count(self._capacities[shape])] if shape in self._capacities else lengths
            calls = [("Shape", self._braced(given))]
        name = self._by_lengths[lengths] = self._names[shape] = self._new_member(shape)
        self._pending += [self._call(function, argument, f"call.{name}") for function, argument in calls]
        return f"call.{name}"

    def steps(self, programs: Sequence[Program]) -> list[str]:
        return [*super().steps(programs), *self.further()]

    def further(self) -> list[str]:
        found = self._pending
        self._pending = []
        return found

    def most_axes(self, shape: Shape) -> int:
        return len(self._lengths.of(shape))

    def axes(self, shape: Shape, axes: Axes) -> str:
        return super().axes(shape, axes) if isinstance(axes, Onto) else self._braced(self._lengths.axes(shape, axes))

    def count(self, shape: Shape, axes: Axes) -> str:
        if isinstance(axes, Onto):
            return super().count(shape, axes)
        size = math.prod(self._lengths.of(shape)[axis] for axis in self._lengths.axes(shape, axes))
        return f"int64_t{{{size}}}" if isinstance(size, int) else self._enclosed(size)

    def layout(self, operand: Operand, domain: Shape, flipped: Axes = ()) -> str:
        if operand.is_plain and not flipped:
            return self._call("Dense", self[operand.shape])
        seen = self._layout_in(operand, domain)
        if seen == broadcast_to(dense(self._lengths.of(domain)), seen.lengths) and not flipped:
            return self._call("Dense", self[domain])
        strides = list(seen.strides)
        offset = seen.offset
        for axis in self._lengths.axes(domain, flipped):
            offset += (seen.lengths[axis] - 1) * strides[axis]
            strides[axis] = -strides[axis]
        return self._printed_layout(seen._replace(strides=tuple(strides), offset=offset))

    def summed(self, positions: Sequence[tuple[Operand, Sequence[Extent | Constant]]], domain: Shape) -> str:
        lengths = self._lengths.of(domain)
        total = Layout(lengths, (0,) * len(lengths))
        for operand, factors in positions:
            factor = math.prod(self._lengths.count(f) if isinstance(f, Extent) else int(f.value) for f in factors)
            term = self._layout_in(operand, domain)
            total = total._replace(
                strides=tuple(a + b * factor for a, b in zip(total.strides, term.strides, strict=True)),
                offset=total.offset + term.offset * factor,
                turn_stride=total.turn_stride + term.turn_stride * factor,
            )
        return self._printed_layout(total)

    def product(self, each: Pass) -> tuple[matrices.Product, str]:
        factors = each.factors[:2]
        domain, axes = each.sums[0]
        seen = [self._layout_in(factor, factor.shape) for factor in factors]
        found = matrices.product(self._lengths, seen, domain, axes)
        self._require_equal_terms(seen, factors[0], domain, axes)
        offsets = [*found.offsets, each.destination.offset if each.destination else 0]
        if each.bias:
            offsets.append(each.bias.offset)
        members: list[Sequence[Expression]] = [found.rows, found.columns, found.terms, offsets]
        if found.turn_strides != (0, 0):
            members.append(found.turn_strides)
        return found, f"{self._braced_rows(members)}, {self._braced_rows(found.batch)}"

    def attention(self, each: Pass) -> tuple[matrices.Attention, str]:
        factors = each.factors
        logits = each.domain
        sums = each.sums
        seen = [self._layout_in(factor, factor.shape) for factor in factors]
        query_rows: list[Sizes] = []
        if (views := each.query_views) is not None:
            query_rows += reversed(list(zip(seen[0].lengths[:-1], seen[0].strides[:-1], strict=True)))
            copy = dense(seen[0].lengths)._replace(offset=seen[0].offset)
            seen[0] = layouts.through_views(self._lengths, copy, views, views[-1].shape if views else factors[0].shape)
        found = matrices.attention(self._lengths, seen, sums)
        assert found
        values = factors[2]
        (summed,) = self._lengths.axes(*sums[1])
        self._require_equal_terms(seen[:2], factors[0], *sums[0])
        difference = self._lengths.of(values.shape)[summed - len(self._lengths.of(sums[1][0]))] - found.keys.length
        self._pending += self._check(difference, values.place.shape, _UNEQUAL_TERMS)
        rows = math.prod(axis.length for axis in (found.rows, *found.batch))
        results = math.prod(length for axis, length in enumerate(self._lengths.of(sums[1][0])) if axis != summed)
        scores = math.prod(self._lengths.of(logits))
        for excess in (scores - rows * found.keys.length, results - rows * found.values.length):
            self._pending += self._check(excess, factors[0].place.shape, _WIDENED_SCORES)
        result_rows = each.destination.axes[1:] if each.destination else ((rows, found.values.length),)
        start = each.destination.offset if each.destination else 0
        heads = [found.rows, found.keys, found.terms, found.values, (*found.offsets, start)]
        return found, ", ".join(self._braced_rows(own) for own in (heads, found.batch, result_rows, query_rows))

    def _require_equal_terms(self, factors: Sequence[Layout], blamed: Operand, domain: Shape, axes: Axes) -> None:
        first, second = (factor.lengths for factor in factors)
        rank = len(self._lengths.of(domain))
        for axis in self._lengths.axes(domain, axes):
            if self._lengths.of(domain)[axis] != 1:
                difference = first[axis - rank] - second[axis - rank]
                self._pending += self._check(difference, blamed.place.shape, _UNEQUAL_TERMS)

    def number(self, size: Expression) -> str:
        """The C++ for an expression in the lengths that `Lengths` has left open."""
        texts = []
        for product, factor in sizes.terms(size):
            words = sorted(map(self._atom, sizes.factors(product)))
            if abs(factor) != 1 or not words:
                words.insert(0, str(abs(factor)))
            texts.append((factor < 0, not product, " * ".join(words)))
        signed = "".join(f" {'-' if is_negative else '+'} {text}" for is_negative, _, text in sorted(texts))
        return signed.removeprefix(" + ") if signed.startswith(" + ") else f"-{signed[3:]}"

    def _atom(self, atom: sizes.Atom) -> str:
        if isinstance(atom, sizes.Operation):
            return self._call(_FUNCTIONS[atom.name], self.number(atom.left), self.number(atom.right))
        assert isinstance(atom.key, Length)
        return f"{self[atom.key.of]}[{atom.key.axis}]"

    def _enclosed(self, size: Expression) -> str:
        text = self.number(size)
        is_one_word = len(list(sizes.terms(size))) == 1 and " " not in text
        return text if is_one_word else f"({text})"

    def _braced(self, numbers: Iterable[Expression]) -> str:
        return cpp.braced(map(self.number, numbers))

    def _braced_rows(self, rows: Iterable[Iterable[Expression]]) -> str:
        return cpp.braced(map(self._braced, rows))

    def _printed_layout(self, layout: Layout) -> str:
        members = [self._braced(layout.strides)]
        if layout.offset != 0 or layout.turn_stride != 0:
            members.append(self.number(layout.offset))
        if layout.turn_stride != 0:
            members.append(self.number(layout.turn_stride))
        return cpp.braced(members)

    def _layout_in(self, operand: Operand, domain: Shape) -> Layout:
        place = operand.place
        lengths = self._lengths.of(place.shape)
        layout = dense(lengths)
        if place.counts:
            counted = self._lengths.axes(place.shape, place.counts.axes)
            along = dense(tuple(length if axis in counted else 1 for axis, length in enumerate(lengths)))
            layout = broadcast_to(along, lengths)
        return layouts.through_views(self._lengths, layout, operand.views, domain)

    def _printed(self, steps: Iterable[host.Step]) -> list[str]:
        texts = []
        for step in steps:
            own = list(self._step(step))
            texts += [*self.further(), *own]
        return self._not_yet_printed(texts)

    def _step(self, step: host.Step) -> Iterator[str]:
        match step:
            case host.Derive(shape) if len(shape) > 1:
                _ = self[shape]  # its parts must broadcast
            case host.Derive(shape):
                yield from self._conditions(shape)
            case host.HasAxes(shape, tuple() as axes):
                rank = max(len(self._lengths.of(shape)), 1)
                named = [operator.index(axis) for axis in axes]
                if len({axis % rank for axis in named if -rank <= axis < rank}) < len(named):
                    yield self._call("HasAxes", self[shape], self._braced(named))
            case host.Match(_, (_, first), (_, other)) if self._lengths.are_equal(first, other):
                pass
            case _:
                yield from super()._step(step)

    def _conditions(self, shape: Shape) -> Iterator[str]:
        match in_order(shape):
            case [Ranked(source, conditions=conditions)]:
                dims = ", ".join(map(self.number, self._lengths.of(shape))).replace("call.", "") if conditions else ""
                for size, pattern, is_exact in conditions:
                    complaint = pattern.format("{}", dims=f"[{dims}]")
                    yield from self._check(self._lengths.value(size), source, complaint, is_exact=is_exact)
            case [Divided(source, axis, count)]:
                rest = self._lengths.of(source)[operator.index(axis)] % count
                yield from self._check(rest, source, f"{{}}, which does not split into {count} equal parts")
            case [Joined(sources, axis)]:
                first = self._lengths.of(sources[0])
                for source in sources[1:]:
                    for place, (a, b) in enumerate(zip(first, self._lengths.of(source), strict=True)):
                        if place != operator.index(axis) % len(first):
                            yield from self._check(a - b, source, "{}, which cannot be joined to the others")

    def _check(self, size: Expression, source: Shape, complaint: str, *, is_exact: bool = True) -> Iterator[str]:
        """The step that tests `size` to be 0, or else to be at least 0, unless that is known to hold."""
        is_known = size == 0 if is_exact else is_never_negative(size)
        if not is_known:
            text = cpp.string(complaint.removesuffix("."))
            yield self._call("Holds", self.relation(size, is_exact=is_exact), self[source], text)

    def relation(self, size: Expression, *, is_exact: bool) -> str:
        """The test that `size` is 0, or at least that."""
        below = sum(sizes.Size(frozenset({(p, -f)})) if p else -f for p, f in sizes.terms(size) if f < 0)
        return f"{self.number(size + below)} {'==' if is_exact else '>='} {self.number(below)}"
