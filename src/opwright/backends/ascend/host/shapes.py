"""The shapes that the host works out for a call, and its checks that they fit."""

from collections.abc import Sequence

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.lowering.passes import Operand
from opwright.errors import listing
from opwright.ir.node import Extent, Join, View
from opwright.ir.program import Program
from opwright.ir.shapes import unused_if_empty
from opwright.ir.signature import Role
from opwright.ir.symbols import (
    Axes,
    Axis,
    Chosen,
    Divided,
    Joined,
    Onto,
    Reduced,
    Refit,
    Shape,
    in_order,
    inputs_in,
)

_DERIVED: dict[type, tuple[str, str]] = {
    Reduced: ("reduced", "a reduction"),
    Divided: ("part", "a part"),
    Joined: ("joined", "a join"),
}


class ShapeNames:
    """Each shape is a member of the host's `Call`. `derived` describes those that are no tensor's."""

    def __init__(self, interface: Interface) -> None:
        self.derived: dict[str, str] = {}
        self._inputs = {tensor.source: tensor for tensor in interface.inputs}
        self._attributes = {setting.declared.name: setting.variable for setting in interface.attributes}
        self._members: dict[Shape, str] = {frozenset({t.source}): t.variable for t in interface.inputs}
        both = [*(t.variable for t in interface.tensors), *(setting.variable for setting in interface.attributes)]
        self._free = cpp.Names([*both, "dtypeMode", "variant"])

    def __getitem__(self, shape: Shape) -> str:
        if shape not in self._members:
            names = sorted(self._inputs[name].name for name in inputs_in(shape))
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

    def axes(self, shape: Shape, axes: Axes) -> str:
        if isinstance(axes, Onto):
            return f"BroadcastAxes({self[shape]}, {self[axes.target]})"
        return f"EveryAxis({self[shape]})" if axes is None else f"{{{', '.join(map(self.axis, axes))}}}"

    def axis(self, axis: Axis) -> str:
        return f"call.{self._attributes[axis.attribute]}" if isinstance(axis, Chosen) else str(axis)

    def layout(self, operand: Operand) -> str:
        """Where a pass finds its elements."""
        whole = operand.memory
        text = f"Dense({self[whole.shape]})"
        if whole.counts:
            text = f"Dense(Along({self[whole.shape]}, {self.axes(whole.shape, whole.counts.axes)}))"
        for window in operand.windows:
            if isinstance(window, Refit):
                text = f"Refit({text}, {self[window.whole]}, {self[window.shape]})"
                continue
            before = ", ".join(self[shape] for shape in window.cut.shapes[: window.place])
            text = f"Piece({text}, {self.axis(window.cut.axis)}, {{{before}}}, {self[window.shape]})"
        return text


def shape_steps(interface: Interface, programs: Sequence[Program], names: ShapeNames) -> list[str]:
    """Calls that fill in the shapes of one trace. Each gives false, and logs why, if they do not fit."""
    steps: dict[str, None] = {}

    def known(shape: Shape) -> str:
        parts = in_order(shape)
        if len(parts) > 1:
            for operand in [known(frozenset({part})) for part in parts]:
                steps[f"Broadcast({operand}, {names[shape]})"] = None
        elif parts and isinstance(part := parts[0], Reduced):
            axes, kept = along(part.source, part.axes), cpp.literal(part.keepdims, dtypes.bool_)
            steps[f"Reduce({axes}, {kept}, {names[shape]})"] = None
        elif parts and isinstance(part, Divided):
            steps[f"Divide({known(part.source)}, {names.axis(part.axis)}, {part.count}, {names[shape]})"] = None
        elif parts and isinstance(part, Joined):
            steps[f"Join({{{', '.join(map(known, part.sources))}}}, {names.axis(part.axis)}, {names[shape]})"] = None
        return names[shape]

    def along(shape: Shape, axes: Axes) -> str:
        if isinstance(axes, Onto):
            known(axes.target)
        both = f"{known(shape)}, {names.axes(shape, axes)}"
        steps.update({f"HasAxes({both})": None} if axes and isinstance(axes, tuple) else {})
        return both

    steps.update({f"IsScalar(call.{t.variable})": None for t in interface.inputs if t.role is Role.SCALAR})
    tensors = {tensor.source: tensor for tensor in interface.tensors}
    for program in programs:
        for rule in program.shape_rules:
            first, *others = shapes = list(dict.fromkeys(known(shape) for _, shape in rule.tensors))
            steps.update({f"Match({first}, {other})": None for other in others if rule.equal})
            steps.update(
                {
                    f"HasElements({s}, EveryAxis({s}))": None
                    for s in (shapes[:1] if rule.equal else shapes)
                    if rule.non_empty
                }
            )
        for part in program.nodes:
            if isinstance(part, View | Join):
                for shape in (part.shape, *(part.cut.shapes if isinstance(part, Join) else [part.window.whole])):
                    known(shape)
        for node in program.reductions:
            along(node.source.shape, node.axes)
            known(node.shape)
        for extent in program.scalars:
            if isinstance(extent, Extent):
                along(extent.of, extent.axes)
        for store in program.stores:
            if not store.in_place:
                steps[f"Produce({known(store.shape)}, call.{tensors[store.name].variable})"] = None
            elif not store.value.shape <= store.shape:
                steps[f"Match({known(store.shape | store.value.shape)}, {known(store.shape)})"] = None
        for node in (node for node in program.reductions if node.op != "add"):
            unused = [f"MayBeEmpty({{{', '.join(map(known, group))}}})" for group in unused_if_empty(program, node)]
            tests = dict.fromkeys([*unused, f"HasElements({along(node.source.shape, node.axes)})"])
            steps[f"({' || '.join(tests)})"] = None
    return list(steps)
