"""The definition of the operator that is another's gradient."""

import functools
import operator
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import ArgumentError, RanksNeededError, brief, listing
from opwright.ir.functions.arithmetic import not_equal
from opwright.ir.gradient import Term, gradients
from opwright.ir.node import Input, Marked, Node, Parameter, cast, constant, differentiated_as, stretched
from opwright.ir.options import AscendOptions
from opwright.ir.program import Program, ShapeRule, Store, Tracer, any_program
from opwright.ir.signature import MOST_TRACES, REQUIRED, Example, Port, Role, Signature, Statics, scalar_dtype
from opwright.ir.symbols import Shape
from opwright.ir.walks import walk
from opwright.language import tracer
from opwright.language.promotion import Typed
from opwright.language.tensor import InOut, Tensor
from opwright.language.trace import current

Row: TypeAlias = tuple[DType, ...]


class UnknownOutputsError(ArgumentError):
    """Only a call can tell which outputs an operator has."""


class Gradient:
    """Defines a gradient operator, which takes the inputs and then the gradients of the float outputs.

    It computes again whatever it needs of the forward pass.

    Args:
        names: The inputs whose gradients it gives. If there are none, it is those that are required float tensors.
        call: The one program that it must serve, with its static attributes. If None, it serves all.
        outputs: The outputs that have a gradient. If None, all that are floats.
        drops_zero_seeds: Whether an output element whose gradient is 0 adds nothing, even if its slope is not finite.
    """

    def __init__(
        self,
        function: tracer.Function,
        signature: Signature,
        trace: Tracer,
        names: Sequence[str],
        call: tuple[Program, Statics] | None = None,
        outputs: Collection[str] | None = None,
        drops_zero_seeds: bool = False,
    ) -> None:
        self._function = function
        self._forward = signature
        self._drops_zero_seeds = drops_zero_seeds
        self._trace: Tracer = (lambda *_: call[0]) if call else trace
        self.names = _checked(signature, names or _floats(signature))
        self._ports = tuple(self._port(port) for port in signature.ports)
        rows = [signature.row_of(call[0].inputs)] if call else self._rows()
        traces, are_all_traces = ([call[1]], True) if call else _traces(replace(signature, ports=self._ports))
        by_row = [self._probe(row, traces[0]) for row in rows]
        by_trace = [self._probe(rows[0], s) for s in traces]
        are_all_traces &= all(program.ranks is None for program in by_trace)

        def seeded(program: Program) -> dict[str, Store]:
            return {s.name: s for s in program.stores if s.dtype in dtypes.FLOATS and s.name in (outputs or [s.name])}

        self._outputs = list(seeded(by_row[0]))
        if not self._outputs or any(list(seeded(program)) != self._outputs for program in (*by_row, *by_trace)):
            cause = "it gives no float"
            if self._outputs:
                cause = "which of its outputs are floats changes from call to call"
            raise ArgumentError(f"{signature.name} has no gradient operator, because {cause}.")
        self._places = [place for place, store in enumerate(by_row[0].stores) if store.name in self._outputs]

        taken = {"out", *signature.parameters}
        seeds = []
        for name in self._outputs:
            stores = [seeded(program)[name] for program in by_trace]
            alike = all(seeded(p)[name].dtype == scalar_dtype(row) for p, row in zip(by_row, rows, strict=True))
            is_single = are_all_traces and alike and not any(store.shape for store in stores)
            wanted = f"grad_new_{name}" if stores[0].in_place else f"grad_{name}"
            seeds.append(Port(_unused_name(wanted, taken), Role.SCALAR if is_single else Role.TENSOR))
        self._seeds = dict(zip(self._outputs, seeds, strict=True))
        tensors = [name for name, port in self._seeds.items() if port.role is Role.TENSOR]
        shapes = {tensor.shape for program in by_trace for tensor in program.inputs}
        shapes |= {seeded(program)[name].shape for program in by_trace for name in tensors}
        self.signature = replace(
            signature,
            name=f"{signature.name}_grad",
            op_type=f"{signature.op_type}Grad",
            stated_op_type=False,
            ports=(*self._ports, *seeds),
            dtypes=tuple((*row, *(seeded(p)[n].dtype for n in tensors)) for p, row in zip(by_row, rows, strict=True)),
            outputs=tuple(_unused_name(f"grad_{name}", taken) for name in self.names),
            broadcast=not (are_all_traces and len(shapes) == 1),
            widen=True,
            ascend=AscendOptions(),
        )

    @functools.cached_property
    def function(self) -> tracer.Function:
        """The gradient as a function of the language, which traces the forward one anew. Other operators inline it."""

        @functools.wraps(self._function)
        def backward(*ports: Any, **attributes: Any) -> Any:
            return self._inlined(dict(zip(self.signature.parameters, ports, strict=False)), attributes)

        backward.__name__ = backward.__qualname__ = self.signature.name
        backward.__doc__ = f"The gradient of `{self._forward.name}` by {listing(self.names, 'and')}."
        return backward

    def trace(self, types: Row, statics: Statics, example: Example | None = None, /) -> Program:
        """The gradient's program. Inputs that must have one shape are given one, so no broadcast is summed over."""
        count = len(self._forward.present(statics))
        forward = self._trace(types[:count], statics, example and example[:count])
        if forward.ranks is not None and example is None:
            raise RanksNeededError(
                f"{self._forward.name} depends on the ranks of its inputs, and so does its gradient."
            )
        alike = {tensor.name: tensor.shaped_like for tensor in forward.inputs}
        rules = forward.shape_rules
        for store in forward.stores:
            if (seed := self._seeds.get(store.name)) and seed.role is Role.TENSOR:
                rules += (self._follows(store.name, store.shape, frozenset({seed.name})),)
                if like := next((name for name in alike.values() if store.shape == {name}), None):
                    alike[seed.name] = like

        @functools.wraps(self.function)
        def backward(*ports: Any, **attributes: Any) -> Any:
            return self._from_trace(forward, dict(zip(self.signature.parameters, ports, strict=False)))

        program = tracer.trace(backward, self.signature, types, statics, example, alike=alike)
        return replace(program, shape_rules=tuple(dict.fromkeys([*rules, *program.shape_rules])))

    def _from_trace(self, forward: Program, values: dict[str, Any]) -> Any:
        """Differentiates the same nodes that the forward call ran. Its inputs are this trace's too."""
        stores = zip(forward.stores, forward.traced.values, strict=True)
        results = {store.name: (node, store.shape) for store, node in stores if store.dtype in dtypes.FLOATS}
        if not results.keys() >= self._seeds.keys() or not {*forward.inputs} <= {*walk(_nodes(values))}:
            raise ArgumentError(
                f"{self._forward.name} has other outputs than when this gradient was made. Call .gradient() again."
            )
        if whole := [name for name in self.names if values[name]._value.dtype not in dtypes.FLOATS]:
            raise ArgumentError(
                f"{self._forward.name}: {whole[0]} is {values[whole[0]]._value.dtype}, which has no gradient. "
                "Name the float inputs, as in .gradient('x')."
            )
        current().continues(forward)
        read = walk(node for node, _ in results.values())
        leaves = [node for node in read if isinstance(node, Input | Parameter) and node.name in self.names]
        found = self._gradients([results[name] for name in self._seeds], values, leaves)
        totals = []
        for name in self.names:  # a scalar may be read in two precisions
            like = values[name]._node
            parts = [cast(part, like.dtype) for leaf, part in zip(leaves, found, strict=True) if leaf.name == name]
            zeros = stretched(constant(0, like.dtype), like.shape)
            totals.append(functools.reduce(operator.add, parts) if parts else zeros)
        return self._returned(totals, values)

    def _inlined(self, values: dict[str, Any], attributes: dict[str, Any]) -> Any:
        state = current()
        owner = object()
        marks = {
            name: Marked(values[name]._node.dtype, values[name]._node, (), None, (owner, name)) for name in self.names
        }
        ports = []
        for port in self._forward.ports:
            kind = InOut if port.role is Role.IN_OUT else Tensor
            value = values[port.name]
            ports.append(None if value is None else kind(Typed(marks.get(port.name, value._node), value.dtype)))
        updated = [tensor._node.shape for tensor in ports if isinstance(tensor, InOut)]
        results = tracer.written(ports, tracer.inline(self._function, self._forward, ports, attributes))
        shapes = [*updated, *(result._node.shape for result in results[len(updated) :])]
        found = self._gradients([(results[k]._node, shapes[k]) for k in self._places], values, list(marks.values()))
        return self._returned(state.unmarked(found, marks.values()), values)

    def _gradients(
        self, results: Sequence[tuple[Node, Shape]], values: dict[str, Any], leaves: Sequence[Node]
    ) -> list[Node]:
        """The gradient of each of `leaves`, from the value and the shape of each output that has a seed."""
        state = current()
        seeds = []
        for (node, shape), (name, seed) in zip(results, self._seeds.items(), strict=True):
            gradient = values[seed.name]._node
            if gradient.shape:
                state.shape_rules.append(self._follows(name, shape, gradient.shape))
            seeds.append((node, Term(cast(gradient, dtypes.widened(node.dtype)), shape)))
        found = gradients(seeds, leaves, state.credit)
        if not self._drops_zero_seeds:
            return found
        masked = gradients([(node, t.within(not_equal(t.value, 0))) for node, t in seeds], leaves, state.credit)
        return list(map(differentiated_as, masked, found))  # the slope by a seed of 0 is not 0

    def _returned(self, found: Sequence[Node], values: dict[str, Any]) -> Any:
        tensors = tuple(Tensor(Typed(node, values[name].dtype)) for name, node in zip(self.names, found, strict=True))
        return tensors[0] if len(tensors) == 1 else tensors

    def _follows(self, output: str, shape: Shape, seed: Shape) -> ShapeRule:
        tensors = (f"the result {output}", shape), (self._seeds[output].name, seed)
        return ShapeRule(self.signature.name, tensors, equal=True, non_empty=False, follows=True)

    def _port(self, port: Port) -> Port:
        role = Role.TENSOR if port.role is Role.IN_OUT else port.role
        is_needed = port.is_optional and port.name in self.names
        return Port(port.name, role, REQUIRED if is_needed else port.default)

    def _rows(self) -> list[Row]:
        places = [place for place, port in enumerate(self._forward.tensors) if port.name in self.names]
        if rows := [row for row in self._forward.dtypes if all(row[place] in dtypes.FLOATS for place in places)]:
            return rows
        raise ArgumentError(
            f"{self._forward.name} has no dtypes with floats for {listing(self.names, 'and')}. Name float inputs."
        )

    def _probe(self, row: Row, statics: Statics) -> Program:
        present = self._forward.present(statics)
        types = tuple(dtype for dtype, port in zip(row, self._forward.tensors, strict=True) if port in present)
        return any_program(self._trace, types, statics)


def _nodes(values: dict[str, Any]) -> list[Node]:
    return [value._node for value in values.values() if value is not None]


def _floats(signature: Signature) -> list[str]:
    rows = [row for row in signature.dtypes if not {*row}.isdisjoint(dtypes.FLOATS)]
    columns = zip(signature.tensors, zip(*rows or signature.dtypes, strict=True), strict=True)
    return [port.name for port, column in columns if not port.is_optional and {*column} <= {*dtypes.FLOATS}]


def _checked(signature: Signature, names: Sequence[str]) -> list[str]:
    known = [port.name for port in signature.ports]
    if not names or not all(name in known for name in names) or len({*names}) < len(names):
        cause = f"the gradient is asked for by {brief(list(names))}" if names else "no input is always a float"
        raise ArgumentError(f"{signature.name}: {cause}. Name some of {listing(known, 'and')}, each once.")
    return list(names)


def _traces(signature: Signature) -> tuple[list[Statics], bool]:
    """The static values that can be listed for tracing, and whether they are all that there are."""
    unbounded = [a for a in signature.attributes if a.static and not (a.choices or a.type is bool or a.is_axis)]
    if unknown := [attribute.name for attribute in unbounded if attribute.default is REQUIRED]:
        raise UnknownOutputsError(
            f"{signature.name}: its gradient's outputs are found by tracing, and {unknown[0]} has no value "
            "to trace with. Give it a default, or list its values with Literal."
        )
    traces = signature.traces({})
    return traces, not unbounded and len(traces) <= MOST_TRACES


def _unused_name(wanted: str, taken: set[str]) -> str:
    name = next(name for name in (wanted, *(f"{wanted}{k}" for k in range(2, len(taken) + 2))) if name not in taken)
    taken.add(name)
    return name
