"""The C++ with which a kernel tests, before it writes anything, the requirements that its host may not be able to."""

import functools
import operator
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row
from opwright.backends.ascend.lowering.doubles import known_to_host
from opwright.backends.ascend.lowering.fields import Fields
from opwright.backends.ascend.lowering.kernels import Formula, Kernels
from opwright.backends.ascend.lowering.narrowing import narrowed
from opwright.backends.ascend.lowering.operands import Operand, Place
from opwright.backends.ascend.lowering.passes import Graph, Kind, Pass
from opwright.backends.ascend.lowering.scalars import Expressions, on_core
from opwright.ir.expand import widen_halves
from opwright.ir.node import Constant, Node, Parameter, cast, constant
from opwright.ir.program import Program
from opwright.ir.walks import rewrite, walk

_LONGEST_COMMENT = 80


@dataclass(frozen=True)
class Check:
    """A function that traps unless the requirements hold. `formula` tests those that need the vector unit."""

    name: str
    bodies: tuple[tuple[str, tuple[str, ...]], ...]  # a condition on the dtypes, and the lines that serve it
    formula: Formula | None
    parameters: frozenset[str]  # the members of `Scalars` that it reads

    @property
    def is_template(self) -> bool:
        return len(self.bodies) > 1 or self.formula is not None


class Checks:
    """Collects the checks of an operator's variants. Equal ones are shared."""

    def __init__(self, interface: Interface, kernels: Kernels) -> None:
        self.functions: list[Check] = []
        self._interface = interface
        self._kernels = kernels
        self._names = cpp.Names()

    def of(
        self, programs: Sequence[Program], fields: Fields, rows: Sequence[Row], variant: str, absent: frozenset[str]
    ) -> Check | None:
        """The check of one trace, which has a program for each of `rows` and leaves out the inputs `absent`."""
        by_row = [self._conditions(program, fields) for program in programs]
        if not any(by_row):
            return None
        groups: dict[tuple[str, ...], list[Row]] = {}
        for row, conditions in zip(rows, by_row, strict=True):
            groups.setdefault(_lines(conditions), []).append(row)
        bodies = tuple((self._kernels.types.condition(own, absent), lines) for lines, own in groups.items())
        nodes = walk(condition for conditions in by_row for condition in conditions)
        parameters = frozenset(node.name for node in nodes if isinstance(node, Parameter))
        unnamed = Check("", bodies, self._formula(by_row, rows, variant, absent), parameters)
        for known in self.functions:
            if known == replace(unnamed, name=known.name):
                return known
        self.functions.append(replace(unnamed, name=self._names.new("CheckRequirements")))
        return self.functions[-1]

    def _conditions(self, program: Program, fields: Fields) -> dict[Node, str]:
        """The text of each requirement that the host may not see, by its condition on the kernel's scalars."""
        known = known_to_host(program)
        texts = {r.condition: r.text for r in program.requirements if r.condition not in known}
        given = fields.stand_ins(list(texts), {}, program.origins)
        return dict(zip(rewrite(texts, given=given), texts.values(), strict=True))

    def _formula(
        self, by_row: Sequence[Mapping[Node, str]], rows: Sequence[Row], variant: str, absent: frozenset[str]
    ) -> Formula | None:
        rest = [[node for node in conditions if _on_scalar_unit(node) is None] for conditions in by_row]
        if not any(rest):
            return None
        joint = [functools.reduce(operator.and_, nodes or [constant(True, dtypes.bool_)]) for nodes in rest]
        graphs = tuple(Graph((cast(node, dtypes.float32),), {}) for node in joint)
        verdict = Operand("requirementsMet", Place("requirementsMet", frozenset()))
        testing = Pass(Kind.MAP, frozenset(), (), (verdict,), graphs, tuple(rows), absent=absent)
        return self._kernels.formula(testing, variant)


def _on_scalar_unit(condition: Node) -> Node | None:
    """The condition as the scalar unit computes it, if it can."""
    (plain,) = widen_halves(narrowed([condition]))
    return plain if plain in on_core(walk([plain])) else None


def _lines(conditions: Mapping[Node, str]) -> tuple[str, ...]:
    texts = {}
    for node, text in conditions.items():
        if plain := _on_scalar_unit(node):
            texts[plain] = text
    expressions = Expressions(list(texts), _leaf, cpp.Names(["scalars"]), {})
    lines = list(expressions.statements)
    for node, text in texts.items():
        comment = cpp.comment_line(f"{textwrap.shorten(text, _LONGEST_COMMENT)} is required")
        lines += [f"if ({expressions.negated(node)}) {{", f"    Trap();  {comment}", "}"]
    return tuple(lines)


def _leaf(node: Node) -> str:
    if isinstance(node, Parameter):
        return f"scalars.{node.name}"
    assert isinstance(node, Constant)
    return cpp.literal(node.value, node.dtype)
