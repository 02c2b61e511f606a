"""The host's shapes for a trace that has ranks. Lengths and strides are then arithmetic on the inputs' lengths."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence

from opwright.backends.ascend import cpp, layouts, matrices
from opwright.backends.ascend.host.shapes import HostShapes, Members
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.layouts import Layout, dense, spread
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

    def __init__(self, interface: Interface, members: Members, program: Program, lengths: Lengths) -> None:
        super().__init__(interface, members)
        self._lengths, self._pending = lengths, list[str]()
        self._by_lengths = {
            lengths.of(shape): self._names[shape] for shape in (frozenset({t.name}) for t in program.inputs[::-1])
        }
        most = counts.capacities(program)
        self._capacities: dict[Shape, Extent] = {
            frozenset({count_name(place)}): extent for place, extent in enumerate(most)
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
        found, self._pending = self._pending, []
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
        seen = self._seen(operand, domain)
        if seen == spread(dense(self._lengths.of(domain)), seen.lengths) and not flipped:
            return self._call("Dense", self[domain])
        strides, offset = list(seen.strides), seen.offset
        for axis in self._lengths.axes(domain, flipped):
            strides[axis], offset = -strides[axis], offset + (seen.lengths[axis] - 1) * strides[axis]
        return self._printed_layout(seen._replace(strides=tuple(strides), offset=offset))

    def summed(self, positions: Sequence[tuple[Operand, Sequence[Extent | Constant]]], domain: Shape) -> str:
        lengths = self._lengths.of(domain)
        totals: list[Expression] = [0] * (len(lengths) + 2)
        for operand, factors in positions:
            factor = math.prod(self._lengths.count(f) if isinstance(f, Extent) else int(f.value) for f in factors)
            _, strides, *starts = self._seen(operand, domain)
            totals = [total + own * factor for total, own in zip(totals, (*strides, *starts), strict=True)]
        return self._printed_layout(Layout(lengths, tuple(totals[:-2]), *totals[-2:]))

    def product(self, each: Pass) -> tuple[matrices.Product, str]:
        factors, (domain, axes) = each.factors[:2], each.sums[0]
        seen = [self._seen(factor, factor.shape) for factor in factors]
        found = matrices.product(self._lengths, seen, domain, axes)
        self._require_equal_terms(seen, factors[0], domain, axes)
        lines = [self._braced(axis) for axis in (found.rows, found.columns, found.terms)]
        offsets = [*found.offsets, each.destination.offset if each.destination else 0]
        offsets += [each.bias.offset] if each.bias else []
        starts = [self._braced(numbers) for numbers in (offsets, found.turn_strides)]
        batch = f"{{{', '.join(map(self._braced, found.batch))}}}"
        return found, f"{{{', '.join([*lines, *starts[: 1 + (found.turn_strides != (0, 0))]])}}}, {batch}"

    def attention(self, each: Pass) -> tuple[matrices.Attention, str]:
        factors, logits, sums = each.factors, each.domain, each.sums
        seen, query_rows = [self._seen(factor, factor.shape) for factor in factors], list[Sizes]()
        if (views := each.query_views) is not None:
            query_rows += list(zip(seen[0].lengths, seen[0].strides, strict=True))[-2::-1]
            copy = dense(seen[0].lengths)._replace(offset=seen[0].offset)
            seen[0] = layouts.seen(self._lengths, copy, views, views[-1].shape if views else factors[0].shape)
        found = matrices.attention(self._lengths, seen, sums)
        assert found
        values, (summed,) = factors[2], self._lengths.axes(*sums[1])
        self._require_equal_terms(seen[:2], factors[0], *sums[0])
        difference = self._lengths.of(values.shape)[summed - len(self._lengths.of(sums[1][0]))] - found.keys.length
        self._pending += self._holding(difference, True, values.place.shape, _UNEQUAL_TERMS)
        rows = math.prod(axis.length for axis in (found.rows, *found.batch))
        results = math.prod(length for axis, length in enumerate(self._lengths.of(sums[1][0])) if axis != summed)
        scores = math.prod(self._lengths.of(logits))
        for excess in (scores - rows * found.keys.length, results - rows * found.values.length):
            self._pending += self._holding(excess, True, factors[0].place.shape, _WIDENED_SCORES)
        result_rows = each.destination.axes[1:] if each.destination else ((rows, found.values.length),)
        start = each.destination.offset if each.destination else 0
        axes = [self._braced(axis) for axis in (found.rows, found.keys, found.terms, found.values)]
        lists = (
            [*axes, self._braced([*found.offsets, start])],
            *(map(self._braced, own) for own in (found.batch, result_rows, query_rows)),
        )
        return found, ", ".join(f"{{{', '.join(own)}}}" for own in lists)

    def _require_equal_terms(self, factors: Sequence[Layout], blamed: Operand, domain: Shape, axes: Axes) -> None:
        first, second = (factor.lengths for factor in factors)
        rank = len(self._lengths.of(domain))
        for axis in (axis - rank for axis in self._lengths.axes(domain, axes) if self._lengths.of(domain)[axis] != 1):
            self._pending += self._holding(first[axis] - second[axis], True, blamed.place.shape, _UNEQUAL_TERMS)

    def number(self, size: Expression) -> str:
        """An expression in the lengths that `Lengths` has left open."""
        texts = []
        for product, factor in sizes.terms(size):
            words = sorted(map(self._atom, sizes.factors(product)))
            words = [str(abs(factor)), *words] if abs(factor) != 1 or not words else words
            texts.append((factor < 0, not product, " * ".join(words)))
        signed = "".join(f" {'-' if is_negative else '+'} {text}" for is_negative, _, text in sorted(texts))
        return signed.removeprefix(" + ") if signed.startswith(" + ") else f"-{signed[3:]}"

    def _atom(self, atom: sizes.Atom) -> str:
        if isinstance(atom, sizes.Operation):
            return self._call(_FUNCTIONS[atom.name], self.number(atom.left), self.number(atom.right))
        assert isinstance(atom.key, Length)
        return f"{self[atom.key.of]}[{atom.key.axis}]"

    def _enclosed(self, size: Expression) -> str:
        return (
            self.number(size)
            if len(list(sizes.terms(size))) == 1 and " " not in self.number(size)
            else f"({self.number(size)})"
        )

    def _braced(self, numbers: Iterable[Expression]) -> str:
        return f"{{{', '.join(map(self.number, numbers))}}}"

    def _printed_layout(self, layout: Layout) -> str:
        starts = [layout.offset, layout.turn_stride][: 2 if layout.turn_stride != 0 else int(layout.offset != 0)]
        return f"{{{', '.join([self._braced(layout.strides), *map(self.number, starts)])}}}"

    def _seen(self, operand: Operand, domain: Shape) -> Layout:
        place = operand.place
        lengths = self._lengths.of(place.shape)
        layout = dense(lengths)
        if place.counts:
            counted = self._lengths.axes(place.shape, place.counts.axes)
            along = dense(tuple(length if axis in counted else 1 for axis, length in enumerate(lengths)))
            layout = spread(along, lengths)
        return layouts.seen(self._lengths, layout, operand.views, domain)

    def _printed(self, steps: Iterable[host.Step]) -> list[str]:
        texts = []
        for step in steps:
            own = list(self._step(step))
            texts += [*self.further(), *own]
        found = [text for text in dict.fromkeys(texts) if text not in self._done]
        self._done.update(found)
        return found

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
                    yield from self._holding(self._lengths.value(size), is_exact, source, complaint)
            case [Divided(source, axis, count)]:
                rest = self._lengths.of(source)[operator.index(axis)] % count
                yield from self._holding(rest, True, source, f"{{}}, which does not split into {count} equal parts")
            case [Joined(sources, axis)]:
                first = self._lengths.of(sources[0])
                for source in sources[1:]:
                    for place, (a, b) in enumerate(zip(first, self._lengths.of(source), strict=True)):
                        if place != operator.index(axis) % len(first):
                            yield from self._holding(a - b, True, source, "{}, which cannot be joined to the others")

    def _holding(self, size: Expression, is_exact: bool, source: Shape, complaint: str) -> Iterator[str]:
        if size != 0 if is_exact else not is_never_negative(size):
            text = cpp.string(complaint.removesuffix("."))
            yield self._call("Holds", self.relation(size, is_exact=is_exact), self[source], text)

    def relation(self, size: Expression, *, is_exact: bool) -> str:
        """The test that `size` is 0, or at least that."""
        below = sum(sizes.Size(frozenset({(p, -f)})) if p else -f for p, f in sizes.terms(size) if f < 0)
        return f"{self.number(size + below)} {'==' if is_exact else '>='} {self.number(below)}"
