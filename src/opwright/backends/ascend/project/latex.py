"""An operator's programs as equations in LaTeX."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from opwright import dtypes
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.rewrites.nodes import is_op, variable_of
from opwright.ir.indexed import Data, InRange, Scatter, Table
from opwright.ir.loops import Carried
from opwright.ir.node import Apply, Constant, Extent, Input, Join, Node, Parameter, Position, Reduce, Reindex
from opwright.ir.program import Program
from opwright.ir.routines import Order, Scan
from opwright.ir.signature import AttributeValue
from opwright.ir.symbols import Axes, Axis, Chosen, Indexing, Onto, Piece, Refit, Reshape, Shape, permutes, source_axes
from opwright.ir.thresholds import Threshold
from opwright.ir.walks import rewrite, walk

MOST_EQUATIONS = 48
_MOST_INLINE_STEPS = 12


class _Binding(IntEnum):
    """How tightly an expression holds together."""

    CASES = 0
    LOGIC = 1
    RELATION = 2
    SUM = 3
    PRODUCT = 4
    FRACTION = 5
    ATOM = 6


_INFIX = {
    "add": ("+", _Binding.SUM),
    "subtract": ("-", _Binding.SUM),
    "multiply": (r"\cdot", _Binding.PRODUCT),
    "less": (r"\lt", _Binding.RELATION),
    "less_equal": (r"\le", _Binding.RELATION),
    "equal": ("=", _Binding.RELATION),
    "not_equal": (r"\ne", _Binding.RELATION),
    "bitwise_and": (r"\land", _Binding.LOGIC),
    "bitwise_or": (r"\lor", _Binding.LOGIC),
    "bitwise_xor": (r"\oplus", _Binding.LOGIC),
}
_MIRRORED = {r"\lt": r"\gt", r"\le": r"\ge"}
# These enclose their operands, which then need no brackets.
_ENCLOSING = {
    "divide": (r"\frac{%s}{%s}", _Binding.FRACTION),
    "reciprocal": (r"\frac{1}{%s}", _Binding.FRACTION),
    "rsqrt": (r"\frac{1}{\sqrt{%s}}", _Binding.FRACTION),
    "over_sinh": (r"\frac{%s}{\sinh\left(%s\right)}", _Binding.FRACTION),
    "floor_divide": (r"\left\lfloor \frac{%s}{%s} \right\rfloor", _Binding.ATOM),
    "sqrt": (r"\sqrt{%s}", _Binding.ATOM),
    "abs": (r"\left\lvert %s \right\rvert", _Binding.ATOM),
    "floor": (r"\left\lfloor %s \right\rfloor", _Binding.ATOM),
    "ceil": (r"\left\lceil %s \right\rceil", _Binding.ATOM),
}
_FUNCTIONS = {name: f"\\{name}" for name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")} | {
    "log": r"\ln",
    "log2": r"\log_2",
    "asin": r"\arcsin",
    "acos": r"\arccos",
    "atan": r"\arctan",
    "maximum": r"\max",
    "minimum": r"\min",
    "ndtr": r"\Phi",
}
_KINDS: dict[type, str] = {Reindex: "view", Order: "argsort", Data: "constants", Carried: "state"}
_REDUCTIONS = {"add": r"\sum", "maximum": r"\max", "minimum": r"\min"}


@dataclass(frozen=True)
class Formula:
    """`equations` is empty if there would be more than `MOST_EQUATIONS`."""

    when: list[dict[str, AttributeValue | None]]  # each choice of attributes, with None for an input that is left out
    equations: tuple[str, ...]


def formulas(interface: Interface) -> list[Formula]:
    """A formula for each trace that reads differently. A prime marks the new value of an updated tensor."""
    names = {t.source: t.name for t in interface.tensors} | {s.declared.name: s.name for s in interface.attributes}
    choosing = {attr.declared.name for attr in interface.attributes if attr.choices}
    found: dict[tuple[str, ...], Formula] = {}
    for trace in interface.traces:
        rows = interface.rows_of(trace)
        row = next((row for row in rows if {*row.values()} == {dtypes.float32}), rows[0])
        equations = _Printer(interface.program(row, trace), names).equations()
        shown = equations if len(equations) <= MOST_EQUATIONS else ()
        choice = {}
        for name, value in trace.statics:
            is_left_out = value is None and name in names
            if name in choosing or is_left_out:
                choice[names[name]] = value
        found.setdefault(shown, Formula([], shown)).when.append(choice)
    return list(found.values())


@dataclass(frozen=True)
class _Term:
    text: str
    binding: _Binding = _Binding.ATOM
    steps: int = 0

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else rf"\left({self.text}\right)"


class _Printer:
    """A value gets an equation of its own if it is used twice, if it is long, or if it has cases."""

    def __init__(self, program: Program, names: Mapping[str, str]) -> None:
        self._program = program
        self._names = names
        self._taken = set(names.values())
        self._terms: dict[Node, _Term] = {}
        plain = dict(zip(program.nodes, rewrite(program.nodes, _as_written), strict=True))
        self._values = [plain[store.value] for store in program.stores]
        self._origins = {plain[node]: program.origins[node] for node in program.nodes if node in program.origins}

    def equations(self) -> tuple[str, ...]:
        stores = self._program.stores
        symbols = [_symbol(self._names[store.name]) + ("'" if store.in_place else "") for store in stores]
        results = list(zip(symbols, self._values, strict=True))
        result_of = {value: symbol for symbol, value in reversed(results)}
        nodes = walk(result_of)
        lines = []
        uses = Counter(source for node in nodes for source in node.sources)
        for node in nodes:
            term = self._term(node)
            is_named = uses[node] > 1 or term.steps > _MOST_INLINE_STEPS or term.binding is _Binding.CASES
            if node in result_of or (term.steps and is_named):
                symbol = result_of.get(node) or self._new_symbol(node)
                lines.append(f"{symbol} = {term.within(_Binding.SUM if term.binding else _Binding.CASES)}")
                term = _Term(symbol) if term.steps else term
            self._terms[node] = term
        return (*lines, *(f"{symbol} = {result_of[value]}" for symbol, value in results if symbol != result_of[value]))

    def _new_symbol(self, node: Node) -> str:
        wanted = variable_of(node, self._origins)
        stem = wanted if re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,19}", wanted) else "t"
        name = stem
        number = 0
        while name in self._taken or name == "t":
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return f"{_symbol(stem)}_{{{number}}}" if number else _symbol(stem)

    def _term(self, node: Node) -> _Term:
        operands = [self._terms[source] for source in node.sources]
        if _keeps_value(node):
            return operands[0]
        if isinstance(node, Constant):
            return _number(node)
        if isinstance(node, Input | Parameter):
            return _Term(_symbol(self._names[node.name]))
        text, binding = self._applied(node, operands) if isinstance(node, Apply) else self._by_axes(node, operands)
        return _Term(text, binding, 1 + sum(operand.steps for operand in operands))

    def _applied(self, node: Apply, operands: list[_Term]) -> tuple[str, _Binding]:
        texts = tuple(operand.text for operand in operands)
        if node.op in _ENCLOSING:
            pattern, binding = _ENCLOSING[node.op]
            return pattern % texts, binding
        if node.op in _INFIX:
            sign, binding = _INFIX[node.op]
            left, right = operands
            if sign in _MIRRORED and isinstance(node.args[0], Constant):
                sign, left, right = _MIRRORED[sign], right, left
            chains = binding >= _Binding.SUM
            associates = node.op in ("add", "multiply") and not right.text.startswith("-")
            first = left.within(binding if chains else binding + 1)
            second = right.within(binding if associates else binding + 1)
            return f"{first} {sign} {second}", binding
        match node.op:
            case "where":
                condition, chosen, other = texts
                cases = rf"{chosen}, & {condition} \\ {other}, & \text{{otherwise}}"
                return rf"\begin{{cases}} {cases} \end{{cases}}", _Binding.CASES
            case "negative":
                return f"-{operands[0].within(_Binding.PRODUCT)}", _Binding.SUM
            case "invert":
                return rf"\lnot {operands[0].within(_Binding.ATOM)}", _Binding.PRODUCT
            case "power":
                return f"{{{operands[0].within(_Binding.ATOM)}}}^{{{texts[1]}}}", _Binding.FRACTION
        name = node.dtype.name if node.op == "cast" else node.op
        return _call(_FUNCTIONS.get(name) or _operator(name), *texts), _Binding.ATOM

    def _by_axes(self, node: Node, operands: list[_Term]) -> tuple[str, _Binding]:
        """A node that is not element-wise."""
        texts = [operand.text for operand in operands]
        match node:
            case Reduce(axes=Onto(target=target)):
                text = _call(_operator("sum_to_shape"), *texts, *self._tensors(target))
            case Reduce():
                text = _call(_REDUCTIONS[node.op] + self._subscript(node.axes), *texts)
            case Extent() | Position():
                function = _operator("size" if isinstance(node, Extent) else "index") + self._subscript(node.axes)
                tensors = self._tensors(node.of)
                text = _call(function, *tensors) if tensors else function
            case Reindex(view=Piece(cut=cut, place=place)):
                text = _call(_operator("split") + self._subscript((cut.axis,)), *texts) + f"_{{{place}}}"
            case Reindex(view=Indexing() as view) if permutes(view):
                text = _call(_operator("transpose") + self._subscript(source_axes(view)), *texts)
            case Join():
                text = _call(_operator("concat") + self._subscript((node.cut.axis,)), *texts)
            case Scan() | Scatter():
                text = _call(_operator(f"{type(node).__name__.lower()}_{node.op}"), *texts)
            case _:
                text = _call(_operator(_KINDS.get(type(node), type(node).__name__.lower())), *texts)
        return text, _Binding.ATOM

    def _subscript(self, axes: Axes) -> str:
        if not isinstance(axes, tuple):
            return ""
        return rf"_{{\mathrm{{axis}}={','.join(map(self._axis, axes))}}}"

    def _axis(self, axis: Axis) -> str:
        return _symbol(self._names[axis.attribute]) if isinstance(axis, Chosen) else str(axis)

    def _tensors(self, shape: Shape) -> list[str]:
        """The inputs that broadcast to `shape`, if it is no more than that."""
        names = [part for part in shape if isinstance(part, str)]
        return [_symbol(self._names[name]) for name in sorted(names)] if len(names) == len(shape) else []


def _as_written(node: Node) -> Node:
    """A threshold as its number, and a mean without the second sum that serves only where the first overflows."""
    if threshold := Threshold.of(node):
        return threshold.number
    match node:
        case Apply(op="add", args=(index, InRange())):
            return index
        case Apply(op="cast", args=(Apply(op="minimum", args=(Apply(op="cast", args=(offset,)), _)) as held,)) if (
            held.dtype == dtypes.uint64
        ):
            return offset
        case Apply(
            op="where",
            args=(
                _,
                Apply(op="divide", args=(Reduce(op="add") as total, count)) as mean,
                Apply(op="multiply", args=(_, Constant(value=scale))) as rescaled,
            ),
        ) if scale and rescaled is total.with_sources([total.source * (1 / scale)]) / count * scale:
            return mean
    return node


def _keeps_value(node: Node) -> bool:
    """Whether a node changes only the shape or the precision, which the equations do not show."""
    if isinstance(node, Reindex):
        return isinstance(node.view, Refit | Reshape)
    if isinstance(node, Table):
        return True
    if is_op(node, "cast"):
        return node.dtype in dtypes.FLOATS
    return is_op(node, "stretched")


def _number(node: Constant) -> _Term:
    if math.isnan(node.value):
        return _Term(r"\mathrm{NaN}")
    text = str(dtypes.convert(node.value, node.dtype)).removesuffix(".0").replace("inf", r"\infty")
    digits, _, exponent = text.partition("e") if node.dtype in dtypes.FLOATS else (str(int(node.value)), "", "")
    term = _Term(rf"{digits} \times 10^{{{int(exponent)}}}", _Binding.PRODUCT) if exponent else _Term(digits)
    return _Term(term.text, _Binding.SUM) if text.startswith("-") else term


def _symbol(name: str) -> str:
    return name if len(name) == 1 else r"\mathrm{" + name.replace("_", r"\_") + "}"


def _operator(name: str) -> str:
    return r"\operatorname{" + name.replace("_", r"\_") + "}"


def _call(function: str, *arguments: str) -> str:
    return rf"{function}\left({', '.join(arguments)}\right)"
