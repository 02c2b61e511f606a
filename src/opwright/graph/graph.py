"""`Graph`: what users build, load and run."""

import contextlib
import functools
import threading
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, ArgumentTypeError, brief, listing
from opwright.graph import matching, ordering
from opwright.graph.execution import Execution
from opwright.graph.feeds import Feeds
from opwright.graph.groups import Group
from opwright.graph.inference import Inference
from opwright.graph.matching import Matched
from opwright.graph.model import Length, Model, Node, TensorType, lengths, port_name
from opwright.graph.onnx_ops import NEWEST_OPSET
from opwright.graph.rules import Rule
from opwright.ir.signature import Role
from opwright.language.declaration import MAX_PARAMETERS
from opwright.language.operator import Operator
from opwright.runtime import arrays

_MOST_PLANS = 256  # one is made for each set of input shapes, but all share their kernels


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a graph that is being built."""

    name: str
    type: TensorType
    _graph: "Graph" = field(repr=False)


class Graph:
    """A graph of operators. Build it node by node, or get it from `load`.

    Args:
        operators: Your own, which nodes then match by their op types.
        fuse: If False, each node has a kernel of its own.

    Attributes:
        variables: The present value of each variable. A run that succeeds puts new arrays here. So may you.
    """

    def __init__(self, operators: Iterable[Operator] = (), *, fuse: bool = True) -> None:
        self.variables: dict[str, Any] = {}
        self._matcher = matching.Matcher(operators)
        self._fuse = fuse
        self._model = Model()
        self._matches: list[Matched] = []
        self._declared = Inference({}, {})
        self._plans: dict[object, Execution] = {}
        self._operators: dict[object, Operator] = {}
        self._on_device: dict[object, Any] = {}
        self._lock = threading.Lock()

    def _adopt(self, model: Model) -> "Graph":
        """Takes the graph of a file. A constant that a node updates is a variable, since ONNX has no other kind."""
        matches = self._matcher.matches(model)
        self._model = model
        self._matches = [matches[place] for place in ordering.order(model)]
        for name in (matched.inputs[place] for matched in matches for place in matched.places(Role.IN_OUT)):
            if name in model.constants:
                self.variables[name] = array = model.constants.pop(name).copy()
                model.variables[name] = TensorType(array.dtype, array.shape)
                model.inputs.pop(name, None)
        self._declared = self._infer(model.inputs | model.variables, model.constants, {})
        return self

    @property
    def inputs(self) -> dict[str, TensorType]:
        """What a run must be given, besides a first value for any variable that has none."""
        return {name: kind for name, kind in self._model.inputs.items() if name not in self._model.constants}

    @property
    def outputs(self) -> dict[str, TensorType]:
        """What a run gives, as far as that follows from the types of `inputs`."""
        return {name: self._declared.types[value] for name, value in self._model.outputs.items()}

    def input(self, name: str, dtype: object, shape: Sequence[Length] | None = None) -> Value:
        """Adds an input. A length is an int, a name, or None or -1 if unknown. With no shape, any rank will do."""
        if (parsed := dtypes.parse(dtype)) is None:
            raise ArgumentTypeError(f"dtype is {brief(dtype)}. Pass {listing([d.name for d in dtypes.ALL])}.")
        is_list = isinstance(shape, list | tuple) and all(isinstance(n, int | np.integer | str | None) for n in shape)
        if shape is not None and not is_list:
            raise ArgumentTypeError(f"shape is {brief(shape)}. Pass a tuple of ints, names and Nones, or None.")
        dims = None if shape is None else lengths(int(n) if isinstance(n, np.integer) else n for n in shape)
        self._model.inputs[self._checked_new_name(name)] = kind = TensorType(parsed, dims)
        return self._value(name, kind)

    def constant(self, name: str, value: Any) -> Value:
        """Adds a constant, as a copy of `value`."""
        array = _array(self._checked_new_name(name), value)
        self._model.constants[name] = self._declared.constants[name] = array
        return self._value(name, TensorType(array.dtype, array.shape))

    def variable(self, name: str, value: Any) -> Value:
        """Adds a tensor that nodes may update, and that keeps its value from run to run. It begins as `value`."""
        self.variables[name] = array = _array(self._checked_new_name(name), value)
        self._model.variables[name] = kind = TensorType(array.dtype, array.shape)
        return self._value(name, kind)

    def add(self, op: str | Operator, /, *inputs: Any, name: str | None = None, **attributes: Any) -> Any:
        """Adds a node of an op type or of an operator, and gives its `Value`, or a tuple if it has several.

        An input is a `Value`, a number, an array, or None if it is left out.
        """
        if not isinstance(op, str | Operator):
            raise ArgumentTypeError(f"op is {brief(op)}. Pass an op type, such as 'Add', or an operator.")
        op_type = op if isinstance(op, str) else op.op_type
        name = self._unused_name(op_type.lower()) if name is None else self._checked_new_name(name)
        for port in range(1, MAX_PARAMETERS):
            self._checked_new_name(port_name(name, port))
        node = Node(name, op_type, (), None, attributes, NEWEST_OPSET)
        if (by := self._matcher.find(node) if isinstance(op, str) else op) is None:
            raise ArgumentError(self._matcher.refusal([node]))
        node = replace(node, inputs=tuple(self._operand(node, by, inputs, place) for place in range(len(inputs))))
        matched = matching.match(node, by)
        outputs = self._declared.add(matched)
        self._matches.append(replace(matched, node=replace(node, outputs=outputs)))
        values = tuple(self._value(output, self._declared.types[output]) for output in outputs)
        self._plans.clear()
        return values[0] if len(values) == 1 else values or None

    def output(self, name: str, value: Value) -> None:
        """Has each run give `value` under this name. A variable is given as the run leaves it."""
        if not isinstance(name, str) or not name or name in self._model.outputs:
            raise ArgumentError(f"name is {brief(name)}. Pass a string that no other output has.")
        self._model.outputs[name] = self._name_of("value", value)
        self._plans.clear()

    def infer(self, inputs: Mapping[str, Any] | None = None) -> dict[str, TensorType]:
        """The type of every value, from the declared types or from these inputs."""
        inference = self._declared if inputs is None else self._plan(self._feeds(inputs)).inference
        return dict(inference.types)

    def groups(self, inputs: Mapping[str, Any] | None = None) -> list[Group]:
        """The kernels in the order in which they run, for the declared types or for these inputs."""
        plan = self._planned(self._declared) if inputs is None else self._plan(self._feeds(inputs))
        return list(plan.groups)

    def run(self, inputs: Mapping[str, Any] | None = None, *, on: str | None = None) -> dict[str, Any]:
        """Each output by name. `inputs` may also set variables. A run that fails changes no variable and no input.

        Args:
            inputs: An array, a tensor or a number for each name.
            on: The back end. By default "cuda" if an input is on a GPU, and otherwise "cpu".
        """
        with self._lock if self._declared.latest or self._model.variables else contextlib.nullcontext():
            feeds = self._feeds({} if inputs is None else inputs, on)
            plan = self._plan(feeds)
            latest = plan.inference.latest
            constants = plan.inference.constants
            updated = [name for name in latest if name in self._model.inputs]
            feeds.check_writable(updated)
            made = plan.run(feeds.values, feeds.back_end, functools.partial(feeds.placed, kept=self._on_device))

            results = {}
            taken = {latest[name] for name in self._model.variables if name in latest}
            for name, value in self._model.outputs.items():
                value = latest.get(value, value)
                found = next(table[value] for table in (made, feeds.values, constants) if value in table)
                results[name] = feeds.returned(found if value in made and value not in taken else arrays.copied(found))
                taken.add(value)
            for name in updated:
                feeds.write(name, made[latest[name]])
            for name in self._model.variables:
                if name in latest or feeds.values[name] is not self.variables.get(name):
                    final = made[latest[name]] if name in latest else arrays.copied(feeds.values[name])
                    self.variables[name] = feeds.as_variable(final)
            return results

    def _updated(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of each input that a run would write to."""
        feeds = self._feeds(inputs)
        return {
            n: arrays.copied(feeds.values[n]) for n in self._plan(feeds).inference.latest if n in self._model.inputs
        }

    def _written(self, inputs: Mapping[str, Any]) -> list[str]:
        """The inputs and variables that a run would update."""
        return list(self._plan(self._feeds(inputs)).inference.latest)

    def _feeds(self, inputs: Mapping[str, Any], on: str | None = None) -> Feeds:
        return Feeds(self._model, inputs, self.variables, on)

    def _plan(self, feeds: Feeds) -> Execution:
        settings = {name: feeds.on_host(name) for name in self._declared.setting_values if name in feeds.values}
        key = *feeds.types.items(), *(array.tobytes() for array in settings.values())
        if (plan := self._plans.get(key)) is None:
            constants = {name: array for name, array in self._model.constants.items() if name not in feeds.values}
            plan = self._planned(self._infer(feeds.types, constants, settings, self._declared.constants))
            kept = self._plans if len(self._plans) < _MOST_PLANS else {}
            self._plans = {**kept, key: plan}
        return plan

    def _planned(self, inference: Inference) -> Execution:
        state = [inference.latest[n] for n in (*self._model.inputs, *self._model.variables) if n in inference.latest]
        kept = [*state, *(inference.latest.get(value, value) for value in self._model.outputs.values())]
        if not kept and not inference.open:
            raise ArgumentError("the graph has no output, and updates no variable. Name an output.")
        return Execution(inference, kept, self._operators, self._fuse)

    def _infer(
        self,
        types: Mapping[str, TensorType],
        constants: Mapping[str, Array],
        settings: Mapping[str, Array],
        fixed: Container[str] | None = None,
    ) -> Inference:
        inference = Inference(types, constants, settings, fixed)
        for matched in self._matches:
            inference.add(matched)
        return inference

    def _operand(self, node: Node, by: Operator | Rule, inputs: Sequence[Any], place: int) -> str:
        """The name of a node's input. Python's numbers become a constant in the dtype of the tensors beside them."""
        value = inputs[place]
        label = f"{node}: input {place}"
        if value is None:
            return ""
        if isinstance(value, Value):
            return self._name_of(label, value)
        dtype: DType | None = None
        if isinstance(by, Operator) and _is_scalar_port(by, place):
            dtype = dtypes.float64
        elif isinstance(by, Rule) and (by.takes_dtype_of(1) or place in by.apart):
            dtype = dtypes.float64 if _needs_float64(label, value, inputs) else None
        elif isinstance(by, Rule) and by.attributes.keys() & {"to", "dst_type"}:  # a cast rounds a float once
            dtype = dtypes.float64 if arrays.view(label, value, written=False).dtype.kind == "f" else None
        elif not (isinstance(by, Rule) and (place in by.settings or by.on_host)):
            others = {*by.apart, *by.settings} - {place} if isinstance(by, Rule) else set()
            beside = [x.type.dtype for k, x in enumerate(inputs) if isinstance(x, Value) and k not in others]
            dtype = max(beside, key=lambda kind: -1 if kind is None else dtypes.kind(kind), default=None)
            dtype = None if dtype == dtypes.bool_ else dtype
        return self.constant(self._unused_name("constant"), _array(label, value, dtype)).name

    def _name_of(self, label: str, value: Value) -> str:
        if not isinstance(value, Value) or value._graph is not self:
            raise ArgumentTypeError(f"{label} is {brief(value)}. Pass a Value that this graph has given.")
        return value.name

    def _checked_new_name(self, name: str) -> str:
        if not isinstance(name, str) or not name or name in self._declared.types:
            raise ArgumentError(f"name is {brief(name)}. Pass a string that nothing else in the graph has.")
        return name

    def _unused_name(self, stem: str) -> str:
        number = len(self._declared.types)
        while f"{stem}_{number}" in self._declared.types:
            number += 1
        return f"{stem}_{number}"

    def _value(self, name: str, kind: TensorType) -> Value:
        self._declared.types[name] = kind
        self._plans.clear()
        return Value(name, kind, self)

    def __repr__(self) -> str:
        return f"<graph of {len(self._matches):,} nodes, from {list(self.inputs)} to {list(self.outputs)}>"


def _is_scalar_port(operator: Operator, place: int) -> bool:
    ports = operator._signature.ports
    return place < len(ports) and ports[place].role is Role.SCALAR


def _needs_float64(label: str, value: Any, inputs: Sequence[Any]) -> bool:
    """Whether `value` holds floats that stand beside a tensor with more digits than float32 has."""
    if arrays.view(label, value, written=False).dtype.kind != "f":
        return False
    for other in inputs:
        if other is not None and not arrays.is_weak(other):
            dtype = other.type.dtype if isinstance(other, Value) else _array(label, other).dtype
            if dtype is not None and dtype in (dtypes.float64, *dtypes.INTEGERS):
                return True
    return False


def _array(label: str, value: Any, dtype: DType | None = None) -> Array:
    """A copy of `value` as an array. Python's numbers get `dtype`, or else floats become float32."""
    array = arrays.view(label, value, written=False)
    if arrays.is_weak(value):
        array = arrays.fitted(label, array, dtype or (dtypes.float32 if array.dtype.kind == "f" else array.dtype))
    if arrays.dtype_of(array) not in dtypes.ALL:
        raise ArgumentTypeError(f"{label} is {array.dtype}. Pass {listing([d.name for d in dtypes.ALL])}.")
    return np.array(array, arrays.dtype_of(array))
