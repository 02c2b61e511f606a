"""What the host works out from a call's numbers: whether they meet the requirements, and the tiling data's fields."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.host.shapes import HostShapes
from opwright.backends.ascend.interface import Interface, Tensor
from opwright.backends.ascend.lowering.fields import field_dtype
from opwright.backends.ascend.lowering.scalars import ON_HOST, Expressions, on_host
from opwright.chips.data_types import cpp_type
from opwright.errors import listing
from opwright.ir.expand import expand
from opwright.ir.node import Constant, Extent, Node, Parameter
from opwright.ir.program import Program
from opwright.ir.walks import walk


@dataclass(frozen=True)
class Refusal:
    condition: str
    format: str  # for printf, as a literal
    arguments: tuple[str, ...]


class HostNumbers:
    """The host's C++ for one variant: `statements`, then a test for each of `refusals`, then a store of `fields`."""

    def __init__(
        self, interface: Interface, programs: Mapping[int, Program], fields: Mapping[Node, str], shapes: HostShapes
    ) -> None:
        """`programs` has one trace's program for each of its combinations of dtypes, by the combination's index."""
        self._shapes = shapes
        self._interface = interface
        self._attrs = {attr.declared.name: attr for attr in interface.attributes}
        self._inputs = {tensor.source: tensor for tensor in interface.inputs}
        modes_of: dict[Node, set[int]] = {}  # the combinations of dtypes that have each requirement
        texts: dict[Node, str] = {}
        for mode, program in programs.items():
            for requirement in program.requirements:
                if requirement.condition in on_host(walk([requirement.condition]), lambda _: True):
                    modes_of.setdefault(requirement.condition, set()).add(mode)
                    texts[requirement.condition] = requirement.text
        roots = [*modes_of, *fields]
        expanded = dict(zip(roots, expand(roots, ON_HOST), strict=True))
        self.scalars = self._scalars_in(roots)
        names = cpp.Names(["call", "job", "context", *(f"{t.variable}Input" for t in self.scalars)])
        origins = next(iter(programs.values())).origins
        self._expressions = Expressions(list(expanded.values()), self._leaf, names, origins)
        self.statements = self._expressions.statements
        self.functions = self._expressions.functions
        self.refusals = [
            self._refusal(expanded[condition], texts[condition], sorted(modes) if len(modes) < len(programs) else [])
            for condition, modes in modes_of.items()
        ]
        self.fields = {name: self._as_field(expanded[node]) for node, name in fields.items()}

    def _scalars_in(self, roots: Iterable[Node]) -> list[Tensor]:
        names = {node.name for node in walk(roots) if isinstance(node, Parameter)}
        return [tensor for tensor in self._interface.inputs if tensor.source in names]

    def _as_field(self, node: Node) -> str:
        text = self._expressions[node]
        return text if field_dtype(node) == node.dtype else f"static_cast<{cpp_type(field_dtype(node))}>({text})"

    def _refusal(self, condition: Node, text: str, modes: Sequence[int]) -> Refusal:
        """Refuses a call that fails `condition`. If there are `modes`, the test is made only in those dtypes."""
        tests = [f"{tensor.variable}Input.visible" for tensor in self._scalars_in([condition])]
        if modes:
            tests.append(among_modes(modes))
        numbers = list({node.name: node for node in walk([condition]) if isinstance(node, Parameter)}.values())
        shown = [(self._inputs.get(node.name) or self._attrs[node.name]).name for node in numbers]
        have = f"{listing([f'{name} is %g' for name in shown], 'and')}, but " if shown else ""
        return Refusal(
            " && ".join([*tests, self._expressions.negated(condition)]),
            cpp.string(f"{have}{text.replace('%', '%%')} is required"),
            tuple(
                f"static_cast<double>({self._leaf(node)})" if node.dtype not in dtypes.FLOATS else self._leaf(node)
                for node in numbers
            ),
        )

    def _leaf(self, node: Node) -> str:
        if isinstance(node, Extent):
            return self._shapes.count(node.of, node.axes)
        if isinstance(node, Parameter):
            tensor = self._inputs.get(node.name)
            return f"{tensor.variable}Input.value" if tensor else f"call.{self._attrs[node.name].variable}"
        assert isinstance(node, Constant)
        return cpp.literal(node.value, node.dtype)


def among_modes(modes: Sequence[int]) -> str:
    """The test that a call has one of these combinations of dtypes."""
    either = " || ".join(f"call.dtypeMode == {mode}" for mode in modes)
    return f"({either})" if len(modes) > 1 else either


def premise(condition: Node, interface: Interface) -> str:
    """One expression that tests a condition on attributes."""
    variables = {attr.declared.name: f"call.{attr.variable}" for attr in interface.attributes}

    def leaf(node: Node) -> str:
        if isinstance(node, Parameter):
            return variables[node.name]
        assert isinstance(node, Constant)
        return cpp.literal(node.value, node.dtype)

    (expanded,) = expand([condition], ON_HOST)
    expressions = Expressions([expanded], leaf, cpp.Names(["call"]), {})
    if not expressions.statements:
        return expressions[expanded]
    return f"[&] {{ {' '.join(expressions.statements)} return {expressions[expanded]}; }}()"
