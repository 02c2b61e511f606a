"""The host program as C++: the shapes that the host works out for a call, and its checks that they fit."""

from collections.abc import Iterable, Iterator, Sequence

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.lowering.passes import Operand, Pass
from opwright.errors import listing
from opwright.ir import sizes
from opwright.ir.program import Program
from opwright.ir.signature import Role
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
    in_order,
    inputs_in,
    source_axes,
)
from opwright.plan import host

_DERIVED: dict[type, tuple[str, str]] = {
    Reduced: ("reduced", "a reduction"),
    Divided: ("part", "a part"),
    Joined: ("joined", "a join"),
    Ranked: ("view", "a view"),
}


class HostShapes:
    """Each shape is a member of the host's `Call`. `derived` describes those that are no tensor's.

    `functions` has those of the project's own that its text has called so far.
    """

    def __init__(self, interface: Interface) -> None:
        self.derived: dict[str, str] = {}
        self.functions: set[str] = set()
        self._tensors = {tensor.source: tensor for tensor in interface.tensors}
        self._scalars = [tensor for tensor in interface.inputs if tensor.role is Role.SCALAR]
        self._attributes = {setting.declared.name: setting.variable for setting in interface.attributes}
        self._members: dict[Shape, str] = {frozenset({t.source}): t.variable for t in interface.inputs}
        both = [*(t.variable for t in interface.tensors), *(setting.variable for setting in interface.attributes)]
        self._free = cpp.Names([*both, "dtypeMode", "variant"])

    def __getitem__(self, shape: Shape) -> str:
        if shape not in self._members:
            names = sorted(self._tensors[name].name for name in inputs_in(shape))
            if not shape:
                wanted, meaning = "single", "a single value"
            elif len(shape) == 1:
                ending, kind = _DERIVED[type(next(iter(shape)))]
                wanted, meaning = f"{names[0] if names else 'value'}_{ending}", f"{kind} of {listing(names, 'and')}"
            else:
                wanted, meaning = "broadcast", f"the broadcast of {listing(names, 'and')}"
            self._members[shape] = self._free.new(cpp.camel(wanted))
            self.derived[self._members[shape]] = meaning
        return f"call.{self._members[shape]}"

    def steps(self, programs: Sequence[Program]) -> list[str]:
        """Calls that fill in the shapes of one trace. Each gives false, and logs why, if they do not fit."""
        scalars = [self._call("IsScalar", f"call.{tensor.variable}") for tensor in self._scalars]
        return [*scalars, *self._printed(step for program in programs for step in host.steps_of(program))]

    def tests(
        self, program: Program, equal: Sequence[tuple[Shape, Shape]], passes: Sequence[Pass]
    ) -> tuple[list[str], bool]:
        """Conditions that hold if each pair is `equal`, and whether they work out further shapes for the `passes`."""
        compared = [shape for pair in equal for shape in pair]
        before = host.derivations(program, compared)
        operands = [operand for each in passes for operand in (*each.reads, *each.writes)]
        viewed = [shape for operand in operands for view in operand.views for shape in (view.whole, view.shape)]
        used = [*(each.domain for each in passes), *(operand.memory.shape for operand in operands), *viewed]
        after = host.derivations(program, [*compared, *used])[len(before) :]
        comparisons = [f"{self[a]}.dims == {self[b]}.dims" for a, b in equal]
        return [*self._printed(before), *comparisons, *self._printed(after)], bool(before or after)

    def note(self, each: Pass) -> None:
        """The tiling will ask for the axes and the layouts of this pass."""
        if each.folds or each.is_resident:
            self.axes(each.domain, each.axes)
        for operand in (*each.reads, *each.writes):
            self.layout(operand)

    def axes(self, shape: Shape, axes: Axes) -> str:
        if isinstance(axes, Onto):
            return self._call("BroadcastAxes", self[shape], self[axes.target])
        return self._call("EveryAxis", self[shape]) if axes is None else _braced(map(self._axis, axes))

    def count(self, shape: Shape, axes: Axes) -> str:
        return self._call("Count", self[shape], self.axes(shape, axes))

    def layout(self, operand: Operand) -> str:
        """Where a pass finds its elements."""
        whole = operand.memory
        shape = self[whole.shape]
        if whole.counts:
            shape = self._call("Along", shape, self.axes(whole.shape, whole.counts.axes))
        text = self._call("Dense", shape)
        for view in operand.views:
            if isinstance(view, Refit):
                text = self._call("Refit", text, self[view.whole], self[view.shape])
            elif isinstance(view, Indexing):
                text = self._call("Permuted", text, _braced(map(str, source_axes(view))))
            else:
                assert isinstance(view, Piece)
                before = _braced(self[shape] for shape in view.cut.shapes[: view.place])
                text = self._call("Piece", text, self._axis(view.cut.axis), before, self[view.shape])
        return text

    def _printed(self, steps: Iterable[host.Step]) -> list[str]:
        return list(dict.fromkeys(text for step in steps for text in self._step(step)))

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
                unused = [self._call("MayBeEmpty", _braced(self[shape] for shape in group)) for group in groups]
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
                return [self._call("Join", _braced(self[source] for source in sources), self._axis(axis), self[shape])]
            case [Ranked(source, rank, lengths)]:
                texts = (sizes.printed(length, lambda key: f"Length({self[key.of]}, {key.axis})") for length in lengths)
                return [self._call("Reshape", self[source], str(rank), _braced(texts), self[shape])]
            case parts:
                return [self._call("Broadcast", self[frozenset({part})], self[shape]) for part in parts]

    def _axis(self, axis: Axis) -> str:
        return f"call.{self._attributes[axis.attribute]}" if isinstance(axis, Chosen) else str(axis)

    def _call(self, function: str, *arguments: str) -> str:
        self.functions.add(function)
        return f"{function}({', '.join(arguments)})"


def _braced(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"
