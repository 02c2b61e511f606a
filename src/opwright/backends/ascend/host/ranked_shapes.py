"""The host's shapes for a trace that has ranks. Lengths and strides are then arithmetic on the inputs' lengths."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from opwright.backends.ascend import cpp
from opwright.backends.ascend.host.shapes import HostShapes, Members
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.lowering.operands import Operand
from opwright.backends.ascend.rewrites import counts
from opwright.ir import sizes
from opwright.ir.lengths import Lengths, Sizes, is_never_negative
from opwright.ir.node import Constant, Extent
from opwright.ir.program import Program
from opwright.ir.sizes import Expression
from opwright.ir.symbols import (
    AtTurn,
    Axes,
    Divided,
    Indexing,
    Joined,
    Length,
    Onto,
    Piece,
    Ranked,
    Shape,
    View,
    count_name,
    in_order,
)
from opwright.plan import host

_FUNCTIONS = {"//": "Quotient", "%": "Remainder", "min": "Lesser", "max": "Greater"}


class _Layout(NamedTuple):
    lengths: Sizes
    strides: Sizes
    offset: Expression = 0
    turn_stride: Expression = 0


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
        if seen == _spread(_dense(self._lengths.of(domain)), seen.lengths) and not flipped:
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
        return self._printed_layout(_Layout(lengths, tuple(totals[:-2]), *totals[-2:]))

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

    def _printed_layout(self, layout: _Layout) -> str:
        starts = [layout.offset, layout.turn_stride][: 2 if layout.turn_stride != 0 else int(layout.offset != 0)]
        return f"{{{', '.join([self._braced(layout.strides), *map(self.number, starts)])}}}"

    def _seen(self, operand: Operand, domain: Shape) -> _Layout:
        place = operand.place
        lengths = self._lengths.of(place.shape)
        layout = _dense(lengths)
        if place.counts:
            counted = self._lengths.axes(place.shape, place.counts.axes)
            along = _dense(tuple(length if axis in counted else 1 for axis, length in enumerate(lengths)))
            layout = _spread(along, lengths)
        for view in operand.views:
            layout = self._through(_spread(layout, self._lengths.of(view.whole)), view)
        return _spread(layout, self._lengths.of(domain))

    def _through(self, whole: _Layout, view: View) -> _Layout:
        lengths = self._lengths.of(view.shape)
        if isinstance(view, AtTurn):
            return _Layout(lengths, whole.strides[1:], whole.offset, whole.strides[0])
        if isinstance(view, Piece):
            axis = operator.index(view.cut.axis)
            start = sum(self._lengths.of(shape)[axis] for shape in view.cut.shapes[: view.place])
            return whole._replace(lengths=lengths, offset=whole.offset + start * whole.strides[axis])
        if not isinstance(view, Indexing):
            return whole._replace(lengths=lengths, strides=_reshaped(whole, lengths))
        strides: list[Expression] = [0] * len(lengths)
        offset = whole.offset
        for index, stride in zip(view.indices, whole.strides, strict=True):
            offset += self._lengths.value(index.start) * stride
            for axis, step in index.moves:
                strides[axis] += step * stride
        return _Layout(lengths, tuple(strides), offset, whole.turn_stride)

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


def _dense(lengths: Sizes) -> _Layout:
    return _Layout(lengths, tuple(math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))))


def _spread(layout: _Layout, lengths: Sizes) -> _Layout:
    """Broadcast to these lengths. One that is not sure to be the same may be 1, and then has the stride 0."""
    strides: list[Expression] = [0] * (len(lengths) - len(layout.lengths))
    for own, stride, length in zip(layout.lengths, layout.strides, lengths[len(strides) :], strict=True):
        strides.append(stride if own == length != 1 else stride * sizes.minimum(sizes.maximum(own - 1, 0), 1))
    return layout._replace(lengths=lengths, strides=tuple(strides))


def _reshaped(whole: _Layout, lengths: Sizes) -> Sizes:
    """The axes at either end stay as they are. Those between lie end to end, as `StaticMemory` has made sure."""
    if whole.strides == _spread(_dense(whole.lengths), whole.lengths).strides:
        return _dense(lengths).strides
    before = [pair for pair in zip(whole.lengths, whole.strides, strict=True) if pair[0] != 1]
    moving = [axis for axis, length in enumerate(lengths) if length != 1]
    strides: list[Expression] = [0] * len(lengths)
    for end in (0, -1):
        while before and moving and before[end][0] == lengths[moving[end]]:
            strides[moving.pop(end)] = before.pop(end)[1]
    unit = before[-1][1] if before else 0
    for axis in reversed(moving):
        strides[axis], unit = unit, unit * lengths[axis]
    return tuple(strides)
