"""Finds what computes each node, by its domain and exact op type, and checks its inputs' count and its attributes."""

import typing
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from opwright import ops
from opwright.errors import ArgumentError, ArgumentTypeError, OpwrightError, brief, listing
from opwright.graph import cann_ops, ge_attributes, microsoft_ops, onnx_ops
from opwright.graph.model import CANN_DOMAINS, ONNX_DOMAIN, Dropped, Model, Node
from opwright.graph.rules import Rule
from opwright.ir.signature import REQUIRED, Role
from opwright.language.declaration import MAX_PARAMETERS
from opwright.language.operator import Operator
from opwright.runtime import arguments

_BUILT_IN: dict[str, Operator] = {getattr(ops, name).op_type: getattr(ops, name) for name in ops.__all__}
_BUILT_IN["ApplyProximalAdagradD"] = ops.inplace_apply_proximal_adagrad  # deprecated, and has both ports

_RULES: dict[str, Mapping[str, Rule]] = {
    ONNX_DOMAIN: onnx_ops.RULES,
    microsoft_ops.DOMAIN: microsoft_ops.RULES,
    **dict.fromkeys(CANN_DOMAINS, cann_ops.RULES),
}
_DOMAINS_OF_BUILT_INS = (ONNX_DOMAIN, *CANN_DOMAINS)
_MOST_LISTED = 30
_RETIRED_IN = 7  # the first opset without `onnx_ops.RETIRED_ATTRIBUTES`


@dataclass(frozen=True)
class Matched:
    """A node, what computes it, and each attribute of that, as its own type."""

    node: Node
    inputs: tuple[str, ...]  # without those at the end that are left out
    by: Operator | Rule
    attributes: Mapping[str, Any]

    def places(self, role: Role) -> list[int]:
        """The places of the inputs that have this role."""
        roles = [port.role for port in self.by._signature.ports] if isinstance(self.by, Operator) else None
        return [k for k, name in enumerate(self.inputs) if name and (roles[k] if roles else Role.TENSOR) is role]


class Matcher:
    def __init__(self, operators: Iterable[Operator]) -> None:
        self._users: dict[str, Operator] = {}
        self._passed_built_ins: dict[str, Operator] = {}  # a file may merely import one, so they displace no rule
        if not isinstance(operators, Iterable) or isinstance(operators, str):
            raise ArgumentTypeError(f"operators is {brief(operators)}. Pass a list of operators.")
        for operator in operators:
            if not isinstance(operator, Operator):
                raise ArgumentTypeError(f"operators holds {brief(operator)}. Pass functions that have @ow.operator.")
            if _BUILT_IN.get(operator.op_type) is operator:
                self._passed_built_ins[operator.op_type] = operator
            elif self._users.setdefault(operator.op_type, operator) is not operator:
                raise ArgumentError(f"operators has two of the op type {operator.op_type}. Leave one out.")

    def find(self, node: Node) -> Operator | Rule | None:
        if node.opset:
            standard = onnx_ops.rule(node.op_type, node.opset)
        else:
            standard = _RULES.get(node.domain, {}).get(node.op_type)
        return self._users.get(node.op_type) or standard or self._built_ins(node.domain).get(node.op_type)

    def _built_ins(self, domain: str) -> Mapping[str, Operator]:
        return _BUILT_IN if domain in _DOMAINS_OF_BUILT_INS else self._passed_built_ins

    def matches(self, model: Model) -> list[Matched]:
        """A match for each node of the model. One error lists every node that has none."""
        matches = []
        problems = []
        unsupported = []
        for node in model.nodes:
            if (by := self.find(node)) is None:
                unsupported.append(node)
                continue
            try:
                matches.append(match(node, by))
            except OpwrightError as error:
                problems.append(str(error))
        problems = [*model.problems, *problems]
        problems[_MOST_LISTED:] = _rest(problems[_MOST_LISTED:], "There are {} further problems.")
        if unsupported:
            problems.insert(0, self.refusal(unsupported))
        if problems:
            raise ArgumentError("\n".join(problems))
        return matches

    def refusal(self, unsupported: Iterable[Node]) -> str:
        by_type: dict[tuple[str, str], list[Node]] = {}
        for node in unsupported:
            by_type.setdefault((node.domain, node.op_type), []).append(node)
        lines = ["these nodes are not supported:"]
        for (_, op_type), nodes in by_type.items():
            which = f"{len(nodes):,} nodes, the first of which is " if len(nodes) > 1 else ""
            lines.append(f"  {op_type}{self._hint(nodes[0])}: {which}{brief(nodes[0].name)}")
        lines[_MOST_LISTED + 1 :] = _rest(lines[_MOST_LISTED + 1 :], "  and {} further op types")
        lines.append("Take them out, or pass an operator of each op type, with operators= or --ops.")
        if any(domain not in _RULES for domain, _ in by_type):
            domains = listing([repr(domain) for domain in CANN_DOMAINS])
            lines.append(f"A built-in operator may be passed too. A node that has CANN's meaning belongs in {domains}.")
        return "\n".join(lines)

    def _hint(self, node: Node) -> str:
        """Why nothing computes this node, if there is more to say than its op type."""
        if node.domain not in _RULES:
            return f" (of the unknown domain {node.domain!r})"
        known = [*self._users, *_RULES[node.domain], *self._built_ins(node.domain)]
        near = [name for name in known if name.lower() == node.op_type.lower().replace("_", "")]
        if node.op_type in near:
            return f" (of opset {node.opset})"
        if near:
            return f" (did you mean {near[0]}?)"
        return "" if node.opset or node.is_dumped else f" (of the domain {node.domain!r})"


def _rest(lines: Collection[str], summary: str) -> list[str]:
    return [summary.format(f"{len(lines):,}")] if lines else []


def match(node: Node, by: Operator | Rule) -> Matched:
    inputs = node.inputs[: max((place + 1 for place, name in enumerate(node.inputs) if name), default=0)]
    try:
        _check_count(inputs, by)
        attributes = _of_operator(node, by) if isinstance(by, Operator) else _of_rule(node, by, inputs)
    except OpwrightError as error:
        raise type(error)(f"{node}: {error}") from None
    return Matched(node, inputs, by, attributes)


def _is_connected(inputs: tuple[str, ...], place: int) -> bool:
    return place < len(inputs) and bool(inputs[place])


def _check_count(inputs: tuple[str, ...], by: Operator | Rule) -> None:
    if isinstance(by, Operator):
        required = [port.default is REQUIRED for port in by._signature.ports]
    elif by.is_variadic:
        required = [True] * min(max(len(inputs), 1), MAX_PARAMETERS)
    else:
        ports = iter(port.default is REQUIRED for port in by.ports)
        places = range(len(by.ports) + len(by.settings))
        required = [by.takes_dtype_of(place) if place in by.settings else next(ports) for place in places]
    if len(inputs) > len(required):
        raise ArgumentError(f"it has {len(inputs)} inputs, but takes at most {len(required)}.")
    if missing := [place for place, needed in enumerate(required) if needed and not _is_connected(inputs, place)]:
        raise ArgumentError(f"nothing is connected to input {missing[0]}, counting from 0, which is required.")


def _check_names(node: Node, takes: Collection[str], ignores: Collection[str] = ()) -> None:
    """Refuses an attribute that would go unread, unless it is known to change no value."""
    for name in node.attributes:
        if name not in takes and name not in ignores and not _is_harmless(node, name):
            fix = "Rename or remove it." if takes else "Remove it."
            raise ArgumentError(f"it has the attribute {name!r}, but takes {listing([*takes], 'and') or 'none'}. {fix}")


def _is_harmless(node: Node, name: str) -> bool:
    if node.opset:
        return node.opset < _RETIRED_IN and name in onnx_ops.RETIRED_ATTRIBUTES
    if node.is_dumped and ge_attributes.is_bookkeeping(name):
        return True
    return node.domain in CANN_DOMAINS and ge_attributes.changes_nothing(node.op_type, name, node.attributes[name])


def _of_rule(node: Node, rule: Rule, inputs: tuple[str, ...]) -> dict[str, Any]:
    parameters = dict(rule.attributes)
    for place, name in rule.settings.items():
        if _is_connected(inputs, place):
            del parameters[name]
            if name in node.attributes:
                raise ArgumentError(f"it has the attribute {name!r}, which its input {place} gives too. Remove it.")
        elif name not in node.attributes and parameters[name].default is REQUIRED:
            raise ArgumentError(f"nothing is connected to input {place}, counting from 0, which gives {name}.")
    _check_names(node, parameters, rule.ignores)
    values = {}
    for name, parameter in parameters.items():
        if name in node.attributes:
            values[name] = rule.attribute(name, node.attributes[name])
        else:
            is_text = typing.get_origin(parameter.annotation) is typing.Literal and isinstance(parameter.default, str)
            values[name] = _default(node, name, parameter.default, is_text=is_text)
    return values


def _of_operator(node: Node, operator: Operator) -> dict[str, Any]:
    signature = operator._signature
    values = {}
    is_kl_div = operator is ops.kl_div
    _check_names(node, [declared.name for declared in signature.attributes], ["log_target"] if is_kl_div else [])
    for declared in signature.attributes:
        if declared.name in node.attributes:
            value = node.attributes[declared.name]
            if declared.type is bool and type(value) is int and value in (0, 1):
                value = bool(value)
        else:
            value = _default(node, declared.name, declared.default, is_text=declared.type is str)
        values[declared.name] = arguments.attribute(signature, declared, value)
    if is_kl_div and node.attributes.get("log_target"):
        warnings.warn(f"{node}: log_target is ignored, so target holds probabilities. KLDivV2 takes it.", stacklevel=2)
    return values


def _default(node: Node, name: str, default: Any, *, is_text: bool) -> Any:
    if node.dropped is Dropped.ALL or (node.dropped and is_text):
        raise ArgumentError(f"the attribute {name} is missing: {node.dropped.value}. Dump it with DUMP_GE_GRAPH=1.")
    if default is REQUIRED:
        raise ArgumentError(f"the attribute {name} is required, and has no default. Set it.")
    return default
