"""An Opwright operator on a back end, as a subject of `check`."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from opwright import chips, dtypes
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.project import samples
from opwright.backends.ascend.rewrites import counts
from opwright.backends.ascend.traces import CallSpec
from opwright.check import arithmetic, scaled
from opwright.check.faults import ignoring_case_errors
from opwright.check.goldens import Precision
from opwright.check.scaled import Arithmetic
from opwright.check.subjects import Attributes, Ran, Seen, Subject, Tensors, combinations_of, seconds_allowed
from opwright.dtypes import DType
from opwright.errors import ArgumentError
from opwright.ir.fitting import fitted
from opwright.ir.indexed import Scatter, Table
from opwright.ir.loops import bodies
from opwright.ir.program import Program, any_program
from opwright.ir.routines import Order
from opwright.ir.shapes import Dims
from opwright.ir.signature import REQUIRED, Role, Statics, scalar_dtype
from opwright.language.operator import Operator
from opwright.plan import host
from opwright.runtime import arguments, arrays, dispatch, simulated
from opwright.runtime.on_device import CUDA, INTERPRETER, device_of
from opwright.sim import Simulator


class OperatorSubject(Subject):
    delivered: tuple[Interface, Simulator] | None = None  # an emitted project, which then serves every call

    def __init__(self, operator: Operator, back_end: str) -> None:
        self.operator, self.golden = operator, None
        self.back_end = dispatch.back_end(operator._signature.name, back_end)
        if self.back_end in (CUDA, INTERPRETER):
            device_of(self.back_end)  # or else its absence would count against each case
        self.chip = chips.chip(self.back_end.removeprefix("sim:")) if self.back_end.startswith("sim:") else None
        self._signature = signature = simulated.served(operator._source) if self.chip else operator._signature
        self.op_type, self.inputs = signature.op_type, [port.name for port in signature.ports]
        self.kinds = {attribute.name: attribute.type for attribute in signature.attributes}
        self.defaults = {a.name: a.default for a in signature.attributes if a.default is not REQUIRED}
        self.optional, self.rows = [port.name for port in signature.tensors if port.is_optional], []
        for types in signature.dtypes:
            named = {port.name: dtype for port, dtype in zip(signature.tensors, types, strict=True)}
            self.rows.append({name: named.get(name, dtypes.widened(scalar_dtype(types))) for name in self.inputs})

    def row_with(self, types: Mapping[str, DType]) -> dict[str, DType] | None:
        """A call takes a scalar input in any dtype."""
        tensors = [port.name for port in self._signature.tensors]
        given = {name: dtype for name, dtype in types.items() if name in tensors or name in self.lists}
        takes_any = self._signature.takes_any_dtypes and all(dtype in dtypes.ALL for dtype in given.values())
        return super().row_with(given) or (self.rows[0] | given if takes_any else None)

    def settings(self, fixed: Attributes, seen: Seen) -> list[dict[str, Any]]:
        choices = {}
        for a in (attribute for attribute in self._signature.attributes if attribute.static):
            listed = a.choices or {bool: (False, True), int: (-1, 0)}.get(a.type, ())
            default = [] if a.default is REQUIRED else [a.default]
            choices[a.name] = [fixed[a.name]] if a.name in fixed else [*default, *listed]
        settings = sorted(combinations_of(choices), key=lambda setting: not self._traces(setting))
        numbers = self._numbers(settings[0])
        return [{name: {**numbers, **setting, **fixed}[name] for name in self.kinds} for setting in settings]

    def scalars(self, attributes: Attributes) -> dict[str, float]:
        numbers = self._numbers(attributes)
        return {port.name: numbers[port.name] for port in self._signature.scalars}

    def shapes_near(self, shape: Dims, names: Sequence[str], attributes: Attributes) -> list[dict[str, Dims]]:
        with ignoring_case_errors():
            types = tuple(tensor.dtype for tensor in self._program(attributes).inputs)
            trace = functools.partial(self.operator._dispatcher.trace, types, self._statics(attributes))
            if found := list(fitted(trace, shape, names)):
                return found
        return super().shapes_near(shape, names, attributes)

    def prepared(self, tensors: Tensors, attributes: Attributes) -> Tensors:
        ordered = {name: tensors.get(name) for name in self.inputs}
        return self.golden.prepared(ordered, attributes, {}) if self.golden else tensors

    def run(self, tensors: Tensors, attributes: Attributes, *, on_device: bool = False) -> Ran:
        program = self.operator._dispatcher.program((), {**tensors, **attributes})
        if not self.chip:
            updated = [port.name for port in self._signature.ports if port.role is Role.IN_OUT]
            values = {**tensors, **attributes} | {name: tensors[name].copy() for name in updated}
            written = program.written(values, self.operator.on(self.back_end)(**values))
            return Ran({store.name: array for store, array in zip(program.stores, written, strict=True)})
        interface, simulator, call = self._built(tensors, attributes)
        given = simulated.translated(interface, call, {name: tensors[name] for name in call.types})
        shapes = counts.shapes_at_capacity(program, dict(zip(call.types, call.example, strict=True)))
        turns = {node: math.prod(shapes[own.count]) for node, own in bodies(program.nodes).items()}
        work = sum(math.prod(shapes[node.shape]) * turns.get(node, 1) for node in program.nodes)
        result = simulator.run(*given, timeout=seconds_allowed(tensors, work), on_device=on_device)
        found = simulated.by_store(program, interface, call, simulated.written(interface, result))
        outputs = {s.name: found[s.name].astype(s.dtype, copy=False) for s in program.stores if s.name in found}
        return Ran(outputs, result.findings, result.blocks, result.tiling_key, result.repeats)

    def expected(self, tensors: Tensors, attributes: Attributes, names: Sequence[str], precision: Precision) -> Tensors:
        dispatcher, values = self.operator._dispatcher, {**tensors, **attributes}
        found: Tensors = {}
        if self.golden:
            ordered = {name: tensors.get(name) for name in self.inputs}
            returned = dispatcher.program((), values).returns or (() if self.golden.is_its_function else names)
            found = self.golden(ordered, attributes, returned, precision, [n for n in names if n not in returned])
            if found.keys() >= {*names}:
                return found
        narrow = precision in (Precision.OWN, Precision.SINGLE)
        return {**dispatcher.reference((), values, narrow=narrow, unrounded=precision is Precision.EXACT), **found}

    def arithmetic(self, tensors: Tensors, attributes: Attributes, ran: Ran) -> Arithmetic:
        least = arithmetic.error_of_instructions(self.chip, ran.instructions)
        if self.back_end == CUDA and all(array.dtype in dtypes.HALVES for array in ran.outputs.values()):
            least = scaled.APPROXIMATIONS  # it takes the GPU's approximate functions
        program = self.operator._dispatcher.program((), {**tensors, **attributes})
        return arithmetic.of_program(program, least, is_goldens_formula=not self.golden)

    def simulator(self, tensors: Tensors, attributes: Attributes) -> tuple[Simulator, Tensors, Attributes]:
        interface, simulator, call = self._built(tensors, attributes)
        return simulator, *simulated.translated(interface, call, {name: tensors[name] for name in call.types})

    def follows_data(self, tensors: Tensors, attributes: Attributes) -> bool:
        program = self.operator._dispatcher.program((), {**tensors, **attributes})
        return bool(program.counts) or any(isinstance(node, Table | Scatter | Order) for node in program.nodes)

    def call_spec(self, tensors: Tensors, attributes: Attributes) -> CallSpec:
        values = arguments.bind(self._signature, (), {**tensors, **attributes})
        return simulated.call_spec(self._signature, values, arrays.inputs(self._signature, values))

    def interface_for(self, tensors: Tensors, attributes: Attributes) -> Interface:
        """That of the project which serves the call."""
        return self._built(tensors, attributes)[0]

    def _check_definition(self, tensors: Tensors, attributes: Attributes) -> None:
        values = arguments.bind(self._signature, (), {**tensors, **attributes})
        names = [port.name for port in self._signature.tensors if port.name in tensors]
        arguments.choose_dtypes(self._signature, {name: (tensors[name].dtype, False) for name in names})
        program = self.operator._dispatcher.program((), values)
        program = program.counting[0] if program.counts else program  # the rest depends on the data
        shapes = host.run(program, {name: tensors[name].shape for name in names})
        arguments.check_requirements(program, arguments.run_time_numbers(self._signature, values), shapes)

    def _built(self, tensors: Tensors, attributes: Attributes) -> tuple[Interface, Simulator, CallSpec]:
        call = self.call_spec(tensors, attributes)
        back_end = self.operator._versions.current().on(self.back_end)
        assert isinstance(back_end, simulated.Simulated)
        return *(self.delivered or back_end.build(call)), call

    def _program(self, attributes: Attributes) -> Program:
        """For the first dtypes with which it can be traced."""
        statics = self._statics(attributes)
        for types in self._signature.dtypes:
            with ignoring_case_errors():
                return any_program(self.operator._dispatcher.trace, types, statics)
        return any_program(self.operator._dispatcher.trace, self._signature.dtypes[0], statics)

    def _statics(self, attributes: Attributes) -> Statics:
        return tuple((a.name, attributes[a.name]) for a in self._signature.attributes if a.static)

    def _traces(self, attributes: Attributes) -> bool:
        with ignoring_case_errors():
            self._program(attributes)
            return True
        return False

    def _numbers(self, attributes: Attributes) -> dict[str, Any]:
        """Run-time attributes and scalar inputs that meet the requirements, for some shape."""
        signature, program = self._signature, self._program(attributes)
        shapes_to_try = ((length,) * rank for rank, length in itertools.product(range(2, 9), (2, 1, 3, 4)))
        names, types = [tensor.name for tensor in program.inputs], tuple(tensor.dtype for tensor in program.inputs)
        for dims in (dims for shape in shapes_to_try for dims in self.shapes_near(shape, names, attributes)):
            try:
                program = self.operator._dispatcher.trace(types, self._statics(attributes), tuple(dims.values()))
                shapes = host.run(program, dims)
            except ArgumentError:
                continue
            if (found := samples.numbers(program, shapes, attributes)) is not None:
                return found
        raise ArgumentError(f"no call of {signature.name} was found that meets its requirements. Pass --cases.")
