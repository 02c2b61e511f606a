"""What the host works out for a call: the shapes, whether they fit, the requirements and the tiling data's numbers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from opwright import dtypes
from opwright.ascend import cpp
from opwright.ascend.fields import field_dtype
from opwright.ascend.interface import Interface, Tensor
from opwright.ascend.passes import Operand
from opwright.ascend.scalars import ON_HOST, Expressions, on_host
from opwright.errors import listing
from opwright.ir.expand import expand
from opwright.ir.node import Constant, Extent, Join, Node, Parameter, View, walk
from opwright.ir.program import Program
from opwright.ir.signature import Role
from opwright.ir.symbols import Axes, Axis, Chosen, Derived, Divided, Joined, Onto, Reduced, Refit, Shape, inputs_in
from opwright.ir.text import text as as_python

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


def _in_order(shape: Shape) -> list[str | Derived]:
    """A set's own order changes from one process to the next."""

    def key(part: str | Derived) -> str:
        if isinstance(part, str):
            return part
        facts = [value for name, value in vars(part).items() if not name.startswith("source")]
        if isinstance(part, Reduced) and isinstance(part.axes, Onto):
            facts = [key(p) for p in _in_order(part.axes.target)]
        return f"~{[[key(p) for p in _in_order(source)] for source in part.sources]}{facts}"

    return sorted(shape, key=key)


def shape_steps(interface: Interface, programs: Sequence[Program], names: ShapeNames) -> list[str]:
    """Calls that fill in the shapes of one trace. Each gives false, and logs why, if they do not fit."""
    steps: dict[str, None] = {}

    def known(shape: Shape) -> str:
        parts = _in_order(shape)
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
            both = along(node.source.shape, node.axes)
            steps.update({f"HasElements({both})": None} if node.op != "add" else {})
            known(node.shape)
        for extent in program.scalars:
            if isinstance(extent, Extent):
                along(extent.of, extent.axes)
        for store in program.stores:
            if not store.in_place:
                steps[f"Produce({known(store.shape)}, call.{tensors[store.name].variable})"] = None
            elif not store.value.shape <= store.shape:
                steps[f"Match({known(store.shape | store.value.shape)}, {known(store.shape)})"] = None
    return list(steps)


@dataclass(frozen=True)
class Refusal:
    condition: str
    format: str  # for printf, as a literal
    arguments: tuple[str, ...]


class HostNumbers:
    """The `statements` come first. Then each of `refusals` is tested, and each of `fields` is assigned."""

    def __init__(
        self, interface: Interface, programs: Sequence[Program], fields: Mapping[Node, str], shapes: ShapeNames
    ) -> None:
        self._shapes, self._interface = shapes, interface
        self._settings = {setting.declared.name: setting for setting in interface.attributes}
        self._inputs = {tensor.source: tensor for tensor in interface.inputs}
        rows: dict[Node, list[int]] = {}
        texts: dict[Node, str] = {}
        for mode, program in enumerate(programs):
            for requirement in program.requirements:
                if requirement.condition in on_host(walk([requirement.condition]), lambda _: True):
                    rows.setdefault(requirement.condition, []).append(mode)
                    texts[requirement.condition] = requirement.text
        for node in (node for node in fields if node.dtype == dtypes.int64):
            fits = (node >= -(2**31)) & (node < 2**31)
            rows[fits], texts[fits] = list(range(len(programs))), f"a value of {as_python(node)} that fits in int32"
        roots = [*rows, *fields]
        expanded = dict(zip(roots, expand(roots, ON_HOST), strict=True))
        self.scalars = self._scalars_in(roots)
        names = cpp.Names(["call", "job", "context", *(f"{t.variable}Input" for t in self.scalars)])
        self._expressions = Expressions(list(expanded.values()), self._leaf, names, programs[0].origins)
        self.statements = self._expressions.statements
        self.refusals = [self._refusal(expanded[n], texts[n], sorted({*rows[n]})) for n in rows]
        self.fields = {name: self._as_field(expanded[node]) for node, name in fields.items()}

    def _scalars_in(self, roots: Iterable[Node]) -> list[Tensor]:
        names = {node.name for node in walk(roots) if isinstance(node, Parameter)}
        return [tensor for tensor in self._interface.inputs if tensor.source in names]

    def _as_field(self, node: Node) -> str:
        text = self._expressions[node]
        return text if field_dtype(node) == node.dtype else f"static_cast<{cpp.type_of(field_dtype(node))}>({text})"

    def _refusal(self, condition: Node, text: str, modes: Sequence[int]) -> Refusal:
        tests = [f"{tensor.variable}Input.visible" for tensor in self._scalars_in([condition])]
        if len(modes) < len(self._interface.rows):
            tests.append(f"({' || '.join(f'call.dtypeMode == {mode}' for mode in modes)})")
        numbers = [node for node in walk([condition]) if isinstance(node, Parameter)]
        shown = [(self._inputs.get(node.name) or self._settings[node.name]).name for node in numbers]
        have = listing([f"{name} is %g" for name in shown], "and") or "the shapes do not fit"
        return Refusal(
            " && ".join([*tests, f"!{self._expressions.operand(condition)}"]),
            cpp.string(f"{have}, but {text.replace('%', '%%')} is required"),
            tuple(
                f"static_cast<double>({self._leaf(node)})" if node.dtype not in dtypes.FLOATS else self._leaf(node)
                for node in numbers
            ),
        )

    def _leaf(self, node: Node) -> str:
        if isinstance(node, Extent):
            return f"Count({self._shapes[node.of]}, {self._shapes.axes(node.of, node.axes)})"
        if isinstance(node, Parameter):
            tensor = self._inputs.get(node.name)
            return f"{tensor.variable}Input.value" if tensor else f"call.{self._settings[node.name].variable}"
        assert isinstance(node, Constant)
        return cpp.literal(node.value, node.dtype)
