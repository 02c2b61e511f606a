"""The host program as C++: the shapes that the host works out for a call, and its checks that they fit."""

from collections.abc import Iterable, Iterator, Sequence

from opwright import dtypes
from opwright.backends.ascend import cpp, matrices
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.lowering.operands import Operand
from opwright.backends.ascend.lowering.passes import Pass
from opwright.errors import listing
from opwright.ir import sizes
from opwright.ir.node import Constant, Extent
from opwright.ir.program import Program
from opwright.ir.symbols import (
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
    Refit,
    Shape,
    Stacked,
    in_order,
    inputs_in,
    source_axes,
)
from opwright.plan import host

MOST_AXES = 8  # of a tensor
_DERIVED: dict[type, tuple[str, str]] = {
    Reduced: ("reduced", "a reduction"),
    Divided: ("part", "a part"),
    Joined: ("joined", "a join"),
    Ranked: ("view", "a view"),
    Stacked: ("turns", "a loop"),
}


class CallMembers:
    """What the host's shapes add to a project. `derived` describes each member of `Call` that is no tensor's."""

    def __init__(self) -> None:
        self.derived: dict[str, str] = {}
        self.functions: set[str] = set()  # the project's own functions that the host's code calls


class HostShapes:
    """Writes the shapes of a trace that serves all ranks. Each shape is a member of the host's `Call`."""

    def __init__(self, interface: Interface, members: CallMembers) -> None:
        self._members = members
        self._tensors = {tensor.source: tensor for tensor in interface.tensors}
        self._scalars = interface.scalar_inputs
        self._attributes = {attr.declared.name: attr.variable for attr in interface.attributes}
        self._names: dict[Shape, str] = {frozenset({t.source}): t.variable for t in interface.inputs}
        self._free = cpp.Names([*(part.variable for part in interface.parameters), "dtypeMode", "variant"])
        self._done: set[str] = set()

    def __getitem__(self, shape: Shape) -> str:
        if shape not in self._names:
            self._names[shape] = self._new_member(shape)
        return f"call.{self._names[shape]}"

    def steps(self, programs: Sequence[Program]) -> list[str]:
        """Calls that fill in the shapes of one trace. Each gives false, and logs why, if they do not fit."""
        scalars = [self._call("IsScalar", f"call.{tensor.variable}") for tensor in self._scalars]
        return [*scalars, *self._printed(step for program in programs for step in host.steps_of(program))]

    def further(self) -> list[str]:
        """The steps that work out the shapes which have been named since the last steps were given."""
        return self._printed(host.steps_for(list(self._names)))

    def most_axes(self, shape: Shape) -> int:
        return MOST_AXES

    def results(self, domain: Shape, axes: Axes) -> str:
        """The layout of a tensor that has an element for each result of a reduction."""
        return f"Dense(Kept({self[domain]}, {self.axes(domain, axes)}))"

    def summed(self, positions: Sequence[tuple[Operand, Sequence[Extent | Constant]]], domain: Shape) -> str:
        """The layout whose offsets are the sum of these positions, each times its factors."""
        raise AssertionError("only a program with ranks has indices")

    def product(self, each: Pass) -> tuple[matrices.Product, str]:
        """A pass's product, and the arguments that describe it to `SetProduct`."""
        raise AssertionError("only a program with ranks has products")

    def attention(self, each: Pass) -> tuple[matrices.Attention, str]:
        """A pass's attention, and the arguments that describe it to `DivideAttention`."""
        raise AssertionError("only a program with ranks has products")

    def _new_member(self, shape: Shape) -> str:
        names = sorted(self._tensors[name].name if name in self._tensors else "count" for name in inputs_in(shape))
        if not shape:
            wanted, meaning = "single", "a single value"
        elif len(shape) == 1:
            ending, kind = _DERIVED.get(type(next(iter(shape))), ("most", "the most"))
            wanted = f"{names[0] if names else 'value'}_{ending}"
            meaning = f"{kind} of {listing(names, 'and') or 'a value'}"
        else:
            wanted, meaning = "broadcast", f"the broadcast of {listing(names, 'and')}"
        name = self._free.new(cpp.camel(wanted))
        self._members.derived.setdefault(name, meaning)
        return name

    def axes(self, shape: Shape, axes: Axes) -> str:
        if isinstance(axes, Onto):
            return self._call("BroadcastAxes", self[shape], self[axes.target])
        return self._call("EveryAxis", self[shape]) if axes is None else cpp.braced(map(self._axis, axes))

    def count(self, shape: Shape, axes: Axes) -> str:
        return self._call("Count", self[shape], self.axes(shape, axes))

    def layout(self, operand: Operand, domain: Shape, flipped: Axes = ()) -> str:
        """Where a pass over `domain` finds the operand's elements. The pass walks the `flipped` axes backwards."""
        whole = operand.place
        shape = self[whole.shape]
        if whole.counts:
            shape = self._call("Along", shape, self.axes(whole.shape, whole.counts.axes))
        text = self._call("Dense", shape)
        for view in operand.views:
            if isinstance(view, Refit):
                text = self._call("Refit", text, self[view.whole], self[view.shape])
            elif isinstance(view, Indexing):
                text = self._call("Permuted", text, cpp.braced(map(str, source_axes(view))))
            else:
                assert isinstance(view, Piece)
                before = cpp.braced(self[shape] for shape in view.cut.shapes[: view.place])
                text = self._call("Piece", text, self._axis(view.cut.axis), before, self[view.shape])
        return text

    def _printed(self, steps: Iterable[host.Step]) -> list[str]:
        return self._not_yet_printed(text for step in steps for text in self._step(step))

    def _not_yet_printed(self, texts: Iterable[str]) -> list[str]:
        """The `texts` that no earlier call has returned, each once."""
        found = [text for text in dict.fromkeys(texts) if text not in self._done]
        self._done.update(found)
        return found

    def _step(self, step: host.Step) -> Iterator[str]:
        match step:
            case host.Derive(shape):
                yield from self._derivation(shape)
            case host.HasAxes(shape, axes):
                yield self._call("HasAxes", self[shape], self.axes(shape, axes))
            case host.Match(_, (_, first), (_, other)):
                yield self._call("Match", self[first], self[other])
            case host.HasElements(shape=shape):
                yield self._call("HasElements", self[shape], self.axes(shape, None))
            case host.Output(store) if not store.in_place:
                yield self._call("Produce", self[store.shape], f"call.{self._tensors[store.name].variable}")
            case host.Output(store) if step.needed != store.shape:
                yield self._call("Match", self[step.needed], self[store.shape])
            case host.HasTerms(node, groups):
                unused = [self._call("MayBeEmpty", cpp.braced(self[shape] for shape in group)) for group in groups]
                has_terms = self._call("HasElements", self[node.source.shape], self.axes(node.source.shape, node.axes))
                yield f"({' || '.join([*unused, has_terms])})"

    def _derivation(self, shape: Shape) -> list[str]:
        match in_order(shape):
            case [Reduced(source, axes, keepdims)]:
                kept = cpp.literal(keepdims, dtypes.bool_)
                return [self._call("Reduce", self[source], self.axes(source, axes), kept, self[shape])]
            case [Divided(source, axis, count)]:
                return [self._call("Divide", self[source], self._axis(axis), str(count), self[shape])]
            case [Joined(sources, axis)]:
                return [
                    self._call("Join", cpp.braced(self[source] for source in sources), self._axis(axis), self[shape])
                ]
            case [Ranked(source, rank, lengths)]:
                texts = (sizes.printed(length, lambda key: f"Length({self[key.of]}, {key.axis})") for length in lengths)
                return [self._call("Reshape", self[source], str(rank), cpp.braced(texts), self[shape])]
            case parts:
                return [self._call("Broadcast", self[frozenset({part})], self[shape]) for part in parts]

    def _axis(self, axis: Axis) -> str:
        return f"call.{self._attributes[axis.attribute]}" if isinstance(axis, Chosen) else str(axis)

    def _call(self, function: str, *arguments: str) -> str:
        self._members.functions.add(function)
        return f"{function}({', '.join(arguments)})"
