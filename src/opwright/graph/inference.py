"""Follows the nodes in order, and works out each value's type, the state of each variable and any small constant."""

import functools
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, OpwrightError
from opwright.graph.matching import Step
from opwright.graph.model import TensorType, is_known, port_name
from opwright.graph.rules import Rule
from opwright.graph.shapes import PartialShapes
from opwright.ir import reference
from opwright.ir.options import AscendOptions
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes, resolve
from opwright.ir.signature import REQUIRED, Port, Role, Signature
from opwright.language import tracer
from opwright.language.operator import Operator
from opwright.runtime import arguments

_LARGEST_FOLDED = 64  # elements in a constant that is worked out beforehand


@dataclass(frozen=True, eq=False)
class Call:
    """A step, as it runs. No value changes: an update gives a new one, which later readers of the variable get."""

    step: Step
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
        self, types: Mapping[str, TensorType], constants: Mapping[str, Array], given: Mapping[str, Array] | None = None
    ) -> None:
        """`given` has the values of the inputs that name axes."""
        self.types = {**types, **{name: TensorType(array.dtype, array.shape) for name, array in constants.items()}}
        self.constants, self._given = dict(constants), given or {}
        self.calls: list[Call] = []
        self.latest: dict[str, str] = {}  # for each value that has been updated, what it has become
        self.open: list[str] = []  # what has to be known before the calls can run
        self.steering: set[str] = set()  # the values that name axes
        self._roots: dict[str, str] = {}  # for each update, the value that it began as

    def add(self, step: Step) -> tuple[str, ...]:
        """Gives the names of its outputs. A step that is refused changes nothing."""
        try:
            return self._add(step)
        except OpwrightError as error:
            inputs = ", ".join(f"{name!r} is {self.types[name]}" for name in step.inputs if name)
            reason = str(error).removeprefix(f"{_NAMELESS}: ")
            raise type(error)(f"{step.node}: {reason}\n  Its inputs: {inputs}.") from None

    def _add(self, step: Step) -> tuple[str, ...]:
        roots = {place: self._roots.get(step.inputs[place], step.inputs[place]) for place in step.places(Role.IN_OUT)}
        if fixed := [root for root in roots.values() if root in self.constants]:
            raise ArgumentError(f"it updates {fixed[0]!r}, which is a constant. Make that a variable.")
        read = [roots.get(place, name) for place, name in enumerate(step.inputs)]
        inputs = tuple(self.latest.get(name, name) for name in read)
        if shared := [root for place, root in roots.items() if inputs.count(inputs[place]) > 1]:
            raise ArgumentError(f"it updates {shared[0]!r}, and also has that as another input. Add an Identity.")
        if isinstance(step.by, Rule) and step.by.second == "axes":
            self.steering.update(inputs[1:])
        if any(name and self.types[name].dtype is None for name in inputs):
            self.types |= dict.fromkeys(filter(None, step.node.outputs or ()), TensorType(None, None))
            self.open.append(f"the dtypes of the inputs of {step.node}")
            return step.node.outputs or ()

        attributes, lacking = dict(step.attributes), ""
        if isinstance(step.by, Rule):
            inputs, lacking = inputs[: 1 if step.by.second else None], self._settle(step.by, inputs, attributes)
            program = self._rule_program(step.by, inputs, attributes)
        else:
            program = self._operator_program(step.by, inputs, attributes)
        by_port = dict(zip((port.name for port in program.signature.ports), inputs, strict=False))
        shapes = self._shapes(program, by_port, attributes, axes_known=not lacking)

        named = step.node.outputs
        if named is None:
            named = tuple(port_name(step.node.name, port) for port in range(len(program.returns)))
        if any(named[len(program.returns) :]):
            raise ArgumentError(f"it has {len(program.returns)} outputs, but a further one is used.")
        outputs = (*named, *[""] * len(program.returns))[: len(program.returns)]
        names, updates = dict(zip(program.returns, outputs, strict=True)), {}
        for place, root in roots.items():
            port = program.signature.ports[place].name
            updates[place] = names[port] = names.get(port) or f"{root} after call {len(self.calls)}"
        stores = {name: store for store in program.stores if (name := names.get(store.name))}
        self.types |= {name: TensorType(store.dtype, shapes[store.shape]) for name, store in stores.items()}
        self.latest |= {root: updates[place] for place, root in roots.items()}
        self._roots |= {updates[place]: root for place, root in roots.items()}
        self.open += [f"{lacking} for {step.node}"] if lacking else []

        if isinstance(shapes, Shapes) and isinstance(step.by, Rule) and all(map(self._is_small, filter(None, inputs))):
            values = {port: self.constants[name] for port, name in by_port.items() if name}
            found = reference.evaluate([store.value for store in stores.values()], values, shapes, narrow=True)
            for name, store in stores.items():
                self.constants[name] = dtypes.convert(
                    np.broadcast_to(found[store.value], shapes[store.shape]), store.dtype
                )
        else:
            self.calls.append(Call(step, inputs, attributes, program, outputs, updates))
        return outputs

    def _settle(self, rule: Rule, inputs: Sequence[str], attributes: dict[str, Any]) -> str:
        """Adds the keywords that follow from the inputs. Gives what is lacking, if a stand-in has to serve."""
        shape, lacking = self.types[inputs[0]].shape, ""
        if "empty" in rule.parameters:
            attributes["empty"] = shape is not None and 0 in shape
        if rule.second == "to":
            attributes["to"] = str(self.types[inputs[1]].dtype)
        elif rule.second and len(inputs) > 1:
            axes = self.constants.get(inputs[1], self._given.get(inputs[1]))
            attributes["axes"] = (0,) if axes is None else rule.attribute("axes", axes.ravel())
            lacking = f"the value of {inputs[1]!r}" if axes is None else ""
        if rule.from_end and shape is None and attributes["axis"] >= 0:
            attributes["axis"], lacking = -1, f"the rank of {inputs[0]!r}"
        elif rule.from_end and shape is not None:
            if not -len(shape) <= attributes["axis"] < len(shape):
                raise ArgumentError(f"axis is {attributes['axis']}, but its input has {len(shape)} dimensions.")
            attributes["axis"] = attributes["axis"] % len(shape) - len(shape)
        return lacking

    def _rule_program(self, rule: Rule, inputs: Sequence[str], attributes: Mapping[str, Any]) -> Program:
        rule.check_dtypes([(name, self._dtype(name)) if name else None for name in inputs])
        return _trace(rule, tuple(self._dtype(name) if name else None for name in inputs), tuple(attributes.items()))

    def _operator_program(self, operator: Operator, inputs: Sequence[str], attributes: Mapping[str, Any]) -> Program:
        signature = operator._signature
        given = {port.name: name for port, name in zip(signature.ports, inputs, strict=False) if name}
        offered = {p.name: (self._dtype(given[p.name]), False) for p in signature.tensors if p.name in given}
        statics = arguments.statics(
            signature, {port.name: given.get(port.name) for port in signature.ports} | {**attributes}
        )
        return operator._dispatcher.trace(arguments.choose_dtypes(signature, offered), statics)

    def _shapes(
        self, program: Program, by_port: Mapping[str, str], attributes: Mapping[str, Any], *, axes_known: bool
    ) -> Shapes | PartialShapes:
        """Makes each check of a call that what is known allows."""
        signature, numbers = program.signature, {}
        for port in signature.scalars:
            if not (name := by_port.get(port.name)):
                numbers[port.name] = arguments.number(signature, port.name, port.default)
            elif name in self.constants:
                numbers[port.name] = arguments.number(signature, port.name, self.constants[name])
            elif any(isinstance(length, int) and length != 1 for length in self.types[name].shape or ()):
                raise ArgumentError(f"its input {port.name} is one number. Pass a tensor of one element.")
        given = {tensor.name: self.types[by_port[tensor.name]].shape for tensor in program.inputs}
        if not (axes_known and all(map(is_known, given.values()))):
            partial = PartialShapes(program, given, axes_known=axes_known)
            for store in program.stores:
                _ = partial[store.shape]
            return partial
        shapes = resolve(program, typing.cast("tuple[Dims, ...]", tuple(given.values())))
        if program.requirements and len(numbers) == len(signature.scalars):
            arguments.check_requirements(program, {**attributes, **numbers}, shapes)
        return shapes

    def _dtype(self, name: str) -> DType:
        return typing.cast("DType", self.types[name].dtype)

    def _is_small(self, name: str) -> bool:
        return name in self.constants and self.constants[name].size <= _LARGEST_FOLDED


_NAMELESS = "the node"


@functools.lru_cache(maxsize=1024)
def _trace(rule: Rule, types: tuple[DType | None, ...], attributes: tuple[tuple[str, Any], ...]) -> Program:
    """A rule by itself, on tensors of these dtypes."""
    ports = tuple(Port(f"input {k}", Role.TENSOR, None if dtype is None else REQUIRED) for k, dtype in enumerate(types))
    signature = Signature(_NAMELESS, _NAMELESS, ports, (), (), (), True, True, True, True, AscendOptions())
    absent = tuple((port.name, None) for port in ports if port.is_optional)
    present = tuple(dtype for dtype in types if dtype is not None)
    return tracer.trace(lambda *tensors: rule.function(*tensors, **dict(attributes)), signature, present, absent)
