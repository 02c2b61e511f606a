"""Follows the nodes in order, and works out each value's type, the state of each variable and any small constant."""

import functools
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, OpwrightError, RanksNeededError
from opwright.graph.matching import Matched
from opwright.graph.model import TensorType, is_known, port_name
from opwright.graph.rules import Rule
from opwright.graph.shapes import PartialShapes
from opwright.ir import reference
from opwright.ir.options import AscendOptions
from opwright.ir.program import Program, example_of
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.signature import REQUIRED, Port, Role, Signature
from opwright.language import tracer
from opwright.language.operator import Operator
from opwright.plan.host import resolve
from opwright.runtime import arguments

_LARGEST_FOLDED = 64  # elements in a constant that is worked out beforehand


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

    def add(self, matched: Matched) -> tuple[str, ...]:
        """Gives the names of its outputs. A node that is refused changes nothing."""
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
        if isinstance(matched.by, Rule) and matched.by.second == "axes":
            self.steering.update(inputs[1:])
        if any(name and self.types[name].dtype is None for name in inputs):
            self.types |= dict.fromkeys(filter(None, matched.node.outputs or ()), TensorType(None, None))
            self.open.append(f"the dtypes of the inputs of {matched.node}")
            return matched.node.outputs or ()

        attributes, lacking = dict(matched.attributes), ""
        if isinstance(matched.by, Rule):
            inputs, lacking = inputs[: 1 if matched.by.second else None], self._settle(matched.by, inputs, attributes)
            program = self._rule_program(matched.by, inputs, attributes)
        else:
            program = self._operator_program(matched.by, inputs, attributes)
        by_port = dict(zip((port.name for port in program.signature.ports), inputs, strict=False))
        shapes = self._shapes(program, by_port, attributes, axes_known=not lacking)

        named = matched.node.outputs
        if named is None:
            named = tuple(port_name(matched.node.name, port) for port in range(len(program.returns)))
        if any(named[len(program.returns) :]):
            raise ArgumentError(f"it has {len(program.returns)} outputs, but a further one is used.")
        outputs = (*named, *[""] * len(program.returns))[: len(program.returns)]
        names, updates = dict(zip(program.returns, outputs, strict=True)), {}
        for place, root in roots.items():
            port = program.signature.ports[place].name
            updates[place] = names[port] = names.get(port) or f"{root} after call {len(self.calls)}"
        stores = {name: store for store in program.stores if (name := names.get(store.name))}
        lengths = shapes.lengths if isinstance(shapes, PartialShapes) else shapes.__getitem__
        self.types |= {name: TensorType(store.dtype, lengths(store.shape)) for name, store in stores.items()}
        self.latest |= {root: updates[place] for place, root in roots.items()}
        self._roots |= {updates[place]: root for place, root in roots.items()}
        self.open += [f"{lacking} for {matched.node}"] if lacking else []

        has_shapes = not isinstance(shapes, PartialShapes)
        if has_shapes and isinstance(matched.by, Rule) and all(map(self._is_small, filter(None, inputs))):
            values = {port: self.constants[name] for port, name in by_port.items() if name}
            found = reference.evaluate([store.value for store in stores.values()], values, shapes, narrow=True)
            for name, store in stores.items():
                self.constants[name] = dtypes.convert(
                    np.broadcast_to(found[store.value], shapes[store.shape]), store.dtype
                )
        else:
            self.calls.append(Call(matched, inputs, attributes, program, outputs, updates))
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
        shapes = [self.types[given[port]].shape for port in offered]
        example = example_of(tuple(len(shape) for shape in shapes if shape is not None))
        try:
            types = arguments.choose_dtypes(signature, offered)
            return operator._dispatcher.trace(types, statics, example if len(example) == len(shapes) else None)
        except RanksNeededError:
            raise ArgumentError("it depends on the ranks of its inputs. Declare the shapes of the graph's.") from None

    def _shapes(
        self, program: Program, by_port: Mapping[str, str], attributes: Mapping[str, Any], *, axes_known: bool
    ) -> Shapes:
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
            return PartialShapes(program, given, axes_known=axes_known)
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
