"""The shapes of a program's results, where lengths or ranks of its inputs are not known."""

from collections.abc import Mapping

from opwright.graph.model import Length, Lengths, shown
from opwright.ir.program import Program
from opwright.ir.shape_rules import UNKNOWN_LENGTH, UNKNOWN_RANK, has_rank
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.symbols import Axes, Derived, Reduced, Shape
from opwright.plan import host


class PartialShapes(Shapes):
    """Runs the host program with a negative number for each unknown length. It refuses shapes that can never fit."""

    def __init__(self, program: Program, inputs: Mapping[str, Lengths], *, axes_known: bool) -> None:
        self._axes_known = axes_known
        self._numbers: dict[str, int] = {}
        dims = {name: UNKNOWN_RANK if s is None else tuple(map(self._number, s)) for name, s in inputs.items()}
        super().__init__(program.signature.name, program.with_counts(dims))
        host.check(program, self)

    def lengths(self, shape: Shape) -> Lengths:
        names = {number: name for name, number in self._numbers.items()}
        return tuple(n if n >= 0 else names.get(n) for n in self[shape]) if has_rank(self[shape]) else None

    def shown(self, shape: Shape) -> str:
        return shown(self.lengths(shape))

    def axes(self, shape: Shape, axes: Axes) -> Dims:
        return super().axes(shape, axes) if self._axes_known else ()

    def derive(self, part: Derived) -> Dims:
        if self._axes_known or not isinstance(part, Reduced):
            return super().derive(part)
        if part.keepdims and has_rank(source := self[part.source]):
            return tuple(1 if length == 1 else UNKNOWN_LENGTH for length in source)
        return UNKNOWN_RANK

    def _number(self, length: Length) -> int:
        if isinstance(length, str):
            return self._numbers.setdefault(length, UNKNOWN_RANK[0] - 1 - len(self._numbers))
        return UNKNOWN_LENGTH if length is None else length
