"""The host program as Python: the lines with which a launcher works out a call's shapes and checks them."""

import copy
from collections.abc import Mapping

from opwright.generated import Names
from opwright.ir import sizes
from opwright.ir.program import Program
from opwright.ir.symbols import (
    AtTurn,
    Axes,
    Axis,
    Chosen,
    Divided,
    Indexing,
    Joined,
    Onto,
    Piece,
    Ranked,
    Reduced,
    Shape,
    Stacked,
    View,
    count_name,
    in_order,
)
from opwright.plan import host
from opwright.python_text import one_line, tuple_of


class HostLines:
    """Writes the host program into `lines`. A shape is given a variable where it is first needed."""

    def __init__(self, program: Program, variables: Mapping[str, str], names: Names) -> None:
        self.lines: list[str] = []
        self._program = program
        self._variables = variables
        self._names = names
        self._shapes: dict[Shape, str] = {frozenset({t.name}): f"{variables[t.name]}.shape" for t in program.inputs}
        self._shapes |= {frozenset({name}): variables[name] for name in map(count_name, range(len(program.counts)))}

    def branch(self) -> "HostLines":
        """A writer for the body of an `if`, whose variables do not outlive it."""
        branch = copy.copy(self)
        branch.lines = []
        branch._shapes = dict(self._shapes)
        return branch

    def check(self) -> None:
        """Writes every step of the host program up front, so that no kernel has run when one fails."""
        conditions: dict[str, str] = {}
        for step in host.steps_of(self._program):
            match step:
                case host.Match(_, (first, a), (other, b)):
                    conditions.setdefault(f"{self.shape(a)} == {self.shape(b)}", f"one shape for {first}, {other}")
                case host.HasElements(shape=shape):
                    conditions[f"all({self.shape(shape)})"] = "a tensor with at least one element"
                case host.Output(store) if step.needed != store.shape:
                    fits = f"{self.shape(step.needed)} == {self.shape(store.shape)}"
                    conditions[fits] = f"room in {store.name} for its new value"
                case host.HasTerms(node, groups):
                    unused = [" and ".join(f"0 in {self.shape(shape)}" for shape in group) for group in groups]
                    has_terms = f"{self.count(node.source.shape, node.axes)} > 0"
                    conditions[" or ".join([has_terms, *unused])] = "at least one element along the reduced axes"
                case host.Derive(shape):
                    self.shape(shape)
        self.lines += [f"_require({condition}, {one_line(meaning)})" for condition, meaning in conditions.items()]

    def shape(self, shape: Shape) -> str:
        if not shape:
            return "()"
        if shape not in self._shapes:
            text = self._derived(shape)
            self._shapes[shape] = self._names.new("shape")
            self.lines.append(f"{self._shapes[shape]} = {text}")
        return self._shapes[shape]

    def axes(self, shape: Shape, axes: Axes) -> str:
        if isinstance(axes, Onto):
            return f"_broadcast_axes({self.shape(shape)}, {self.shape(axes.target)})"
        named = None if axes is None else tuple_of(list(map(self._axis, axes)))
        return f"_counted_axes({self.shape(shape)}, {named})"

    def count(self, shape: Shape, axes: Axes) -> str:
        return f"_count({self.shape(shape)}, {self.axes(shape, axes)})"

    def seen(self, tensor: str, view: View) -> str:
        """A tensor through a view."""
        if isinstance(view, Piece):
            shapes = ", ".join(self.shape(shape) for shape in view.cut.shapes[: view.place + 1])
            return f"_piece({tensor}, {self.shape(view.whole)}, {self._axis(view.cut.axis)}, [{shapes}])"
        whole, shape = self.shape(view.whole), self.shape(view.shape)
        if isinstance(view, Indexing):
            indices = ", ".join(f"({self._size(index.start)}, {index.moves})" for index in view.indices)
            return f"_indexed({tensor}, {whole}, {shape}, [{indices}])"
        if isinstance(view, AtTurn):
            return f"_item({tensor}, {whole}, turn)"
        return f"_reshaped({tensor}, {whole}, {shape})"

    def _size(self, size: sizes.Expression) -> str:
        return sizes.printed(size, lambda key: f"{self.shape(key.of)}[{key.axis}]")

    def _derived(self, shape: Shape) -> str:
        match in_order(shape):
            case [Reduced(source, axes, keepdims)]:
                return f"_reduced({self.shape(source)}, {self.axes(source, axes)}, {keepdims})"
            case [Divided(source, axis, count)]:
                return f"_divided({self.shape(source)}, {self._axis(axis)}, {count})"
            case [Joined(sources, axis)]:
                return f"_joined([{', '.join(map(self.shape, sources))}], {self._axis(axis)})"
            case [Stacked(source, count)]:
                return f"(*{self.shape(count)}, *{self.shape(source)})"
            case [Ranked(source, rank, lengths)]:
                self.lines.append(f"_of_rank({self.shape(source)}, {rank})")
                return tuple_of(list(map(self._size, lengths)))
            case parts:
                return f"_broadcast({', '.join(self.shape(frozenset({part})) for part in parts)})"

    def _axis(self, axis: Axis) -> str:
        return self._variables[axis.attribute] if isinstance(axis, Chosen) else str(axis)
