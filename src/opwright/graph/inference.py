"""Follows the nodes in order, and works out each value's type, the state of each variable and any small constant."""

import functools
import math
import typing
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, OpwrightError, RanksNeededError, TraceError
from opwright.graph.matching import Matched
from opwright.graph.model import Lengths, Node, TensorType, is_known, port_name
from opwright.graph.rules import Rule
from opwright.graph.settings import NodeSettings
from opwright.graph.shapes import PartialShapes
from opwright.ir import reference
from opwright.ir.options import AscendOptions
from opwright.ir.program import Program, Store, example_of
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.signature import REQUIRED, Example, Port, Ranks, Role, Signature
from opwright.language import tracer
from opwright.language.operator import Operator
from opwright.plan.host import resolve
from opwright.runtime import arguments

_LARGEST_FOLDED = 64  # elements in a constant that is worked out beforehand
_NAMELESS = "the node"  # the name of a rule's signature, which messages replace by that of the node


@dataclass(frozen=True, eq=False)
class Call:
    """A node, as it runs. No value changes: an update gives a new one, which later readers of the variable get."""

    matched: Matched
    inputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    program: Program
    outputs: tuple[str, ...]  # one for each port, and "" if it is not used
    updates: Mapping[int, str]  # from the place of each input that is updated, to its new value

    @property
    def gives(self) -> list[str]:
        return [name for name in dict.fromkeys([*self.outputs, *self.updates.values()]) if name]


class Inference:
    def __init__(
        self,
        types: Mapping[str, TensorType],
        constants: Mapping[str, Array],
        given: Mapping[str, Array] | None = None,
        fixed: Container[str] | None = None,
    ) -> None:
        """`given` has the values of the inputs that are settings. Only the `fixed` constants are alike in all runs."""
        self.types = {**types, **{name: TensorType(array.dtype, array.shape) for name, array in constants.items()}}
        self.constants = dict(constants)
        self._given = given or {}
        self._fixed = fixed
        self._carriers: dict[object, str] = {}
        self._made_from: dict[str, tuple[str, ...]] = {}
        self.calls: list[Call] = []
        self.latest: dict[str, str] = {}  # for each value that has been updated, what it has become
        self.open: list[str] = []  # what has to be known before the calls can run
        self.setting_values: set[str] = set()  # the values that are settings, such as axes or a shape
        self._roots: dict[str, str] = {}  # for each update, the value that it began as

    def is_fixed(self, name: str) -> bool:
        return name in self.constants and (self._fixed is None or name in self._fixed)

    def add(self, matched: Matched) -> tuple[str, ...]:
        """Adds a node, and gives the names of its outputs. A node that is refused changes nothing."""
        try:
            return self._add(matched)
        except OpwrightError as error:
            inputs = ", ".join(f"{name!r} is {self.types[name]}" for name in matched.inputs if name)
            reason = str(error).removeprefix(f"{_NAMELESS}: ")
            raise type(error)(f"{matched.node}: {reason}\n  Its inputs: {inputs}.") from None

    def _add(self, matched: Matched) -> tuple[str, ...]:
        roots = {
            place: self._roots.get(matched.inputs[place], matched.inputs[place])
            for place in matched.places(Role.IN_OUT)
        }
        if fixed := [root for root in roots.values() if root in self.constants]:
            raise ArgumentError(f"it updates {fixed[0]!r}, which is a constant. Make that a variable.")
        read = [roots.get(place, name) for place, name in enumerate(matched.inputs)]
        inputs = tuple(self.latest.get(name, name) for name in read)
        if shared := [root for place, root in roots.items() if inputs.count(inputs[place]) > 1]:
            raise ArgumentError(f"it updates {shared[0]!r}, and also has that as another input. Add an Identity.")
        if isinstance(rule := matched.by, Rule):
            places = range(len(inputs)) if rule.on_host and "dims" not in rule.parameters else rule.settings
            self._mark_as_settings([inputs[k] for k in places if k < len(inputs) and not rule.takes_dtype_of(k)])
        if any(name and self.types[name].dtype is None for name in inputs):
            self.types |= dict.fromkeys(filter(None, matched.node.outputs or ()), TensorType(None, None))
            self.open.append(f"the dtypes of the inputs of {matched.node}")
            return matched.node.outputs or ()

        attributes = dict(matched.attributes)
        lacking = ""
        if isinstance(matched.by, Rule):
            rule = matched.by
            present = {k: name for k, name in enumerate(inputs) if name}
            rule.check_dtypes({k: (name, self._dtype(name)) for k, name in present.items() if k not in rule.settings})
            if rule.on_host:
                return self._add_on_host(matched, rule, inputs)
            settings = NodeSettings(rule, matched.node, inputs, attributes, self)
            inputs = settings.inputs
            lacking = settings.lacking
            if not (traced := settings.can_trace and self._rule_program(rule, inputs, attributes)):
                types = self._untraced_types(rule, present, attributes)
                return self._add_open(matched.node, types, lacking or "the ranks of the inputs")
            program = traced
        else:
            program = self._operator_program(matched.by, inputs, attributes)
        by_port = dict(zip((port.name for port in program.signature.ports), inputs, strict=False))
        axes_known = not lacking or ("axes" not in attributes and "axis" not in attributes)
        shapes = self._shapes(program, by_port, attributes, axes_known=axes_known)

        outputs = _outputs(matched.node, len(program.returns))
        names = dict(zip(program.returns, outputs, strict=True))
        updates = {}
        for place, root in roots.items():
            port = program.signature.ports[place].name
            updates[place] = names[port] = names.get(port) or f"{root} after call {len(self.calls)}"
        stores = {names[store.name]: store for store in program.stores if names.get(store.name)}
        lengths = shapes.lengths if isinstance(shapes, PartialShapes) else shapes.__getitem__
        self.types |= {name: TensorType(store.dtype, lengths(store.shape)) for name, store in stores.items()}
        self.latest |= {root: updates[place] for place, root in roots.items()}
        self._roots |= {updates[place]: root for place, root in roots.items()}
        if lacking:
            self.open.append(f"{lacking} for {matched.node}")

        has_shapes = not isinstance(shapes, PartialShapes)
        has_values = has_shapes and all(self.value(name) is not None for name in inputs if name)
        if has_values and isinstance(matched.by, Rule) and all(map(self._is_small, filter(None, (*inputs, *stores)))):
            self._fold(stores, by_port, shapes)
        else:
            self.calls.append(Call(matched, inputs, attributes, program, outputs, updates))
            if isinstance(matched.by, Rule):
                self._made_from |= dict.fromkeys(outputs, inputs)
        return outputs

    def _untraced_types(
        self, rule: Rule, present: Mapping[int, str], attributes: Mapping[str, Any]
    ) -> list[TensorType]:
        """The types of the outputs of a rule that cannot be traced yet. Only their dtypes are known."""
        count = attributes.get("outputs") or attributes.get("num_outputs") or 1
        by_place = {place: self.types[name].dtype for place, name in present.items()}
        return [TensorType(by_place.get(k) if isinstance(k, int) else k, None) for k in rule.gives or (0,) * count]

    def _fold(self, stores: Mapping[str, Store], by_port: Mapping[str, str], shapes: Shapes) -> None:
        """Works out the results of a call whose inputs are all known, and keeps them as constants."""
        values: dict[str, Any] = {port: self.value(name) for port, name in by_port.items() if name}
        found = reference.evaluate([store.value for store in stores.values()], values, shapes, narrow=True)
        for name, store in stores.items():
            result = np.broadcast_to(found[store.value], shapes[store.shape])
            self.constants[name] = dtypes.convert(result, store.dtype)

    def value(self, name: str) -> Array | None:
        return self.constants.get(name, self._given.get(name))

    def shape_carrier(self, name: str, lengths: tuple[int | None, ...]) -> str:
        """The name of an empty tensor of the shape (0, *lengths), which passes a setting to a kernel."""
        if lengths not in self._carriers:
            self._carriers[lengths] = carrier = f"lengths of {name}"
            self.types[carrier] = TensorType(dtypes.uint8, (0, *lengths))
            if is_known(lengths):
                self.constants[carrier] = np.empty((0, *typing.cast("Dims", lengths)), dtypes.uint8)
        return self._carriers[lengths]

    def _mark_as_settings(self, names: list[str]) -> None:
        """Notes that these values are needed before any kernel runs, as are the small ones they are made from."""
        while names:
            if (name := names.pop()) and name not in self.setting_values:
                self.setting_values.add(name)
                names += [source for source in self._made_from.get(name, ()) if source and self._is_small(source)]

    def _add_open(self, node: Node, types: Sequence[TensorType], lacking: str) -> tuple[str, ...]:
        outputs = _outputs(node, len(types))
        self.types |= {name: kind for name, kind in zip(outputs, types, strict=True) if name}
        self.open.append(f"{lacking} for {node}")
        return outputs

    def _add_on_host(self, matched: Matched, rule: Rule, inputs: Sequence[str]) -> tuple[str, ...]:
        """Runs a rule on the host. Given None for what is not known, it gives what it can of its result's type."""
        by_shape = "dims" in rule.parameters
        values = [self.value(name) for name in inputs]
        context = {"dims": self.types[inputs[0]].shape} if by_shape else {}
        result = rule(*values, **matched.attributes, **context)
        if isinstance(result, TensorType):
            kind = result if result.dtype is not None else TensorType(self._dtype(inputs[0]), result.shape)
            return self._add_open(matched.node, [kind], f"the {'shape' if by_shape else 'value'} of {inputs[0]!r}")
        (name,) = outputs = _outputs(matched.node, 1)
        self.constants[name] = result
        self.types[name] = TensorType(result.dtype, result.shape)
        return outputs

    def _rule_program(self, rule: Rule, inputs: Sequence[str], attributes: Mapping[str, Any]) -> Program | None:
        """The program of a rule, or None if that depends on a rank that is not known."""
        types = tuple(self._dtype(name) if name else None for name in inputs)
        if program := _trace(rule, types, tuple(attributes.items()), None):
            return program
        shapes = [self.types[name].shape for name in inputs if name]
        ranks = tuple(len(shape) for shape in shapes if shape is not None)
        return _trace(rule, types, tuple(attributes.items()), ranks) if len(ranks) == len(shapes) else None

    def _operator_program(self, operator: Operator, inputs: Sequence[str], attributes: Mapping[str, Any]) -> Program:
        signature = operator._signature
        given = {port.name: name for port, name in zip(signature.ports, inputs, strict=False) if name}
        offered = {p.name: (self._dtype(given[p.name]), False) for p in signature.tensors if p.name in given}
        by_port = {port.name: given.get(port.name) for port in signature.ports}
        statics = arguments.statics(signature, {**by_port, **attributes})
        shapes = [self.types[given[port]].shape for port in offered]
        try:
            types = arguments.choose_dtypes(signature, offered)
            return operator._dispatcher.trace(types, statics, _example(shapes))
        except RanksNeededError:
            raise ArgumentError("it depends on the ranks of its inputs. Declare the shapes of the graph's.") from None

    def _shapes(
        self, program: Program, by_port: Mapping[str, str], attributes: Mapping[str, Any], *, axes_known: bool
    ) -> Shapes:
        """The shapes of a call. It makes each check of that call that is possible with what is known."""
        signature = program.signature
        numbers = {}
        for port in signature.scalars:
            if not (name := by_port.get(port.name)):
                numbers[port.name] = arguments.number(signature, port.name, port.default)
            elif name in self.constants:
                numbers[port.name] = arguments.number(signature, port.name, self.constants[name])
            elif any(isinstance(length, int) and length != 1 for length in self.types[name].shape or ()):
                raise ArgumentError(f"its input {port.name} is one number. Pass a tensor of one element.")
        given = {tensor.name: self.types[by_port[tensor.name]].shape for tensor in program.inputs}
        if program.counts or not (axes_known and all(map(is_known, given.values()))):
            return PartialShapes(program, given, axes_known=axes_known)
        shapes = resolve(program, typing.cast("tuple[Dims, ...]", tuple(given.values())))
        if program.requirements and len(numbers) == len(signature.scalars):
            arguments.check_requirements(program, {**attributes, **numbers}, shapes)
        return shapes

    def _dtype(self, name: str) -> DType:
        return typing.cast("DType", self.types[name].dtype)

    def _is_small(self, name: str) -> bool:
        shape = self.types[name].shape
        return is_known(shape) and math.prod(typing.cast("Dims", shape)) <= _LARGEST_FOLDED


def _outputs(node: Node, count: int) -> tuple[str, ...]:
    if node.outputs is None:
        return tuple(port_name(node.name, port) for port in range(count))
    if any(node.outputs[count:]):
        raise ArgumentError(f"it has {count} outputs, but a further one is used.")
    return (*node.outputs, *[""] * count)[:count]


def _example(shapes: Sequence[Lengths]) -> Example | None:
    """Shapes to trace with, in which unknown lengths are made up. It is None if a rank is not known."""
    known = [shape for shape in shapes if shape is not None]
    usual = example_of(tuple(map(len, known)))
    dims = (
        tuple(n if isinstance(n, int) else m for n, m in zip(*pair, strict=True))
        for pair in zip(known, usual, strict=True)
    )
    return tuple(dims) if len(known) == len(shapes) else None


def signature_of(
    name: str,
    op_type: str,
    ports: tuple[Port, ...],
    rows: tuple[tuple[DType, ...], ...] = (),
    outputs: tuple[str, ...] = (),
) -> Signature:
    """The signature of a rule or of a group. It has no attributes, and its tensors broadcast."""
    return Signature(
        name=name,
        op_type=op_type,
        ports=ports,
        attributes=(),
        dtypes=rows,
        outputs=outputs,
        broadcast=True,
        allow_empty=True,
        widen=True,
        stated_dtypes=True,
        ascend=AscendOptions(),
    )


@functools.lru_cache(maxsize=4096)
def _trace(
    rule: Rule, types: tuple[DType | None, ...], attributes: tuple[tuple[str, Any], ...], ranks: Ranks | None
) -> Program | None:
    """The program of a rule on tensors of these dtypes. It is None if the rule needs `ranks`, and there are none."""
    ports = tuple(Port(f"input {k}", Role.TENSOR, None if dtype is None else REQUIRED) for k, dtype in enumerate(types))
    signature = signature_of(_NAMELESS, _NAMELESS, ports)
    absent = tuple((port.name, None) for port in ports if port.is_optional)
    present = tuple(dtype for dtype in types if dtype is not None)
    example = None if ranks is None else example_of(ranks)
    try:
        return tracer.trace(lambda *tensors: rule(*tensors, **dict(attributes)), signature, present, absent, example)
    except RanksNeededError:
        return None
    except TraceError as error:  # without the line of Python, which is not the user's
        problem, _, *fix = str(error).splitlines()
        raise ArgumentError(" ".join([problem, *fix])) from None
