"""Calls an operator on a simulated chip: it is emitted as Ascend C, built, and run with every check on."""

import contextlib
import hashlib
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from opwright import cache, dtypes
from opwright.backends.ascend.host import carried_numbers
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.lowering import doubles
from opwright.backends.ascend.project.contents import Project
from opwright.backends.ascend.prototype import Prototype
from opwright.backends.ascend.rewrites import counts
from opwright.backends.ascend.traces import CallSpec
from opwright.dtypes import Array
from opwright.errors import ArgumentError, ArgumentTypeError, EmitError, FindingError, TraceError, listing
from opwright.ir.program import Program, Source, Store
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.signature import Role, Signature, Statics, scalar_dtype
from opwright.ir.symbols import count_name
from opwright.runtime import arguments, arrays
from opwright.runtime.dispatch import Dispatcher
from opwright.runtime.operands import Operands
from opwright.sim import Result, Simulator


class Simulated:
    def __init__(self, source: Source, dispatcher: Dispatcher, soc: str) -> None:
        self._source = source
        self._dispatcher = dispatcher
        self._soc = soc
        self._signature = source.signature.off_cpu()
        self._built: list[tuple[Interface, Simulator]] = []
        self._has_tried_whole = False

    def __repr__(self) -> str:
        return f"<operator {self._source.signature} on a simulated {self._soc}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        signature = self._signature
        values = arguments.bind(signature, args, kwargs)
        inputs = arrays.inputs(signature, values)
        numbers = arguments.run_time_numbers(signature, values)
        statics = arguments.statics(signature, values)
        program = self._dispatcher.program_of(values, inputs)
        out = kwargs.get("out")
        call = call_spec(signature, values, inputs)
        operands = None if program.counts else Operands(program, values, inputs, out)
        interface, simulator = self.build(call)
        shapes = counts.shapes_at_capacity(program, dict(zip(call.types, call.example, strict=True)))
        arguments.check_requirements(program, numbers, shapes)
        for emitted, own in (planned(interface, each) for each in call.as_calls_of(interface.signature)):
            # An open trace leaves attributes open that the call's own program has fixed.
            judged, judged_shapes = (emitted, own) if self._source.open_trace else (program, shapes)
            if harm := carried_numbers.harm(judged, numbers | dict(statics), judged_shapes):
                raise ArgumentError(f"{signature.name}: {harm}. Pass a number that float32 holds. Nothing was updated.")
        found = by_store(program, interface, call, run(interface, simulator, call, inputs))
        if operands is None:
            operands = _OperandsOfFoundShapes(program, values, inputs, out, shapes, found)

        def store() -> None:
            for name, array in found.items():
                operands.arrays[name][...] = array

        return operands.write(store)

    def build(self, call: CallSpec) -> tuple[Interface, Simulator]:
        """A built operator that serves the call: the whole one that is delivered, or else just what the call needs."""
        source = self._source
        for_member = self._source.member_wise
        if for_member:
            source = for_member(tuple(call.types.values()), call.statics, call.example) or source
        members = call.as_calls_of(source.signature)
        _check_doubles(source, members[0])
        if not self._has_tried_whole and not source.open_trace:
            self._has_tried_whole = True
            with contextlib.suppress(EmitError, TraceError):
                self._add(Interface(source, Prototype(), {}))
        for interface, simulator in self._built:
            if interface.signature.ports == source.signature.ports and all(map(interface.trace_of, members)):
                return interface, simulator
        return self._add(Interface(source, Prototype(), {}, members))

    def _add(self, interface: Interface) -> tuple[Interface, Simulator]:
        files = Project(interface, [self._soc]).operator_files()
        self._built.append((interface, Simulator(stored(files), self._soc)))
        return self._built[-1]


class _OperandsOfFoundShapes(Operands):
    """The operands of a call whose outputs' shapes depend on the data, once the kernel has found them."""

    def __init__(
        self,
        program: Program,
        values: Mapping[str, Any],
        inputs: Mapping[str, Array],
        out: Any,
        capacities: Shapes,
        found: Mapping[str, Array],
    ) -> None:
        self._found = found
        lengths = tuple(capacities[frozenset({count_name(k)})][0] for k in range(len(program.counts)))
        super().__init__(program, values, inputs, out, lengths)

    def _shape_of(self, store: Store) -> Dims:
        return self._found[store.name].shape


def call_spec(signature: Signature, values: Mapping[str, Any], inputs: Mapping[str, Array]) -> CallSpec:
    """The call that has these arguments, of which `inputs` are the tensors."""
    types = {name: arrays.dtype_of(array) for name, array in inputs.items()}
    numbers = arguments.run_time_numbers(signature, values)
    return CallSpec(types, arguments.statics(signature, values), arrays.shapes_of(inputs), numbers)


def planned(interface: Interface, call: CallSpec) -> tuple[Program, Shapes]:
    """The program that serves a call, and the shapes that its host works out."""
    row = interface.row_for(call.types)
    trace = interface.trace_of(call)
    if row is None or trace is None:
        raise ArgumentTypeError(f"{interface.op_type} was not emitted for this call. Pass dtypes that it has.")
    program = interface.program(row, replace(trace, statics=_with_axes(interface, trace.statics, call.statics)))
    return program, counts.shapes_at_capacity(program, dict(zip(call.types, call.example, strict=True)))


def _with_axes(interface: Interface, traced: Statics, given: Statics) -> Statics:
    axes = {attribute.name for attribute in interface.signature.attributes if attribute.is_axis}
    return tuple((name, dict(given)[name] if name in axes else value) for name, value in traced)


def _check_doubles(source: Source, call: CallSpec) -> None:
    signature = source.signature
    usual = scalar_dtype(list(call.types.values()))
    wide = [f"{name} is float64" for name, dtype in call.types.items() if dtype == dtypes.float64]
    row = [call.types.get(port.name, usual) for port in signature.tensors]
    if wide and (reason := doubles.refusal(source, row, [(call.statics, call.example)])):
        raise ArgumentTypeError(f"{signature.name}: {listing(wide, 'and')}, but {reason}")


def served(source: Source) -> Signature:
    """The signature with the dtypes that a chip serves. If it serves none, all are kept, so that a call says why."""
    signature = source.signature.off_cpu()
    try:
        traces = [(statics, None) for statics in signature.traces({})]
    except EmitError:  # an attribute has no value to trace with
        return signature
    rows = tuple(row for row in signature.dtypes if not doubles.refusal(source, row, traces))
    return replace(signature, dtypes=rows or signature.dtypes)


def run(interface: Interface, simulator: Simulator, call: CallSpec, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Runs a call, and gives each tensor that the kernel writes. All go by the operator's own names."""
    result = simulator.run(*translated(interface, call, inputs))
    if result.findings:
        raise FindingError(
            "\n\n".join([f"{interface.op_type} is at fault in the simulator.", *map(str, result.findings)])
        )
    return written(interface, result)


def translated(
    interface: Interface, call: CallSpec, inputs: Mapping[str, Array]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tensors and the attributes as the emitted operator takes them, with any output that the kernel sizes."""
    members = call.as_calls_of(interface.signature)
    program, shapes = planned(interface, members[0])
    row = interface.row_for(members[0].types)
    assert row
    given = {**dict(call.statics), **call.numbers, **inputs}
    tensors: dict[str, Any] = {
        t.name: len(members) for t in interface.outputs if t.is_list and t not in interface.inputs
    }
    endings = [f".{place}" for place in range(len(members))] if any("." in name for name in call.types) else [""]
    for tensor in interface.inputs:
        values = [given.get(tensor.source + ending) for ending in (endings if tensor.is_list else [""])]
        if values[0] is not None:
            own = [_in_dtype(np.asarray(value), row[tensor.source]) for value in values]
            tensors[tensor.name] = own if tensor.is_list else own[0]
    sizes = {store.name: shapes[store.shape] for store in program.stores}
    tensors |= {t.name: np.broadcast_to(np.zeros((), row[t.source]), sizes[t.source]) for t in interface.computed}
    attributes = {setting.name: setting.carried(given[setting.declared.name]) for setting in interface.attributes}
    return tensors, {name: carried_numbers.single(v) if isinstance(v, float) else v for name, v in attributes.items()}


def _in_dtype(array: Array, dtype: dtypes.DType) -> Array:
    return array if array.dtype == dtype else dtypes.convert(array, dtype)


def written(interface: Interface, result: Result) -> dict[str, Array]:
    """Each tensor that a run has written, by the operator's own name. A list's members are NAME.0 and so on."""
    found = result.changed | result.outputs
    tensors = [tensor for tensor in interface.tensors if tensor in interface.outputs or tensor.role is Role.IN_OUT]
    sources = {tensor.name: tensor.source for tensor in tensors}
    renamed = {}
    for full_name, array in found.items():
        name, dot, place = full_name.partition(".")
        if name in sources:
            renamed[sources[name] + dot + place] = array
    return renamed


def by_store(program: Program, interface: Interface, call: CallSpec, outputs: Mapping[str, Array]) -> dict[str, Array]:
    """The tensors that `written` gives, by the names of the stores of `program`, which is the call's own."""
    members = call.as_calls_of(interface.signature)
    endings = [f".{place}" for place in range(len(members))] if interface.has_lists else [""]
    emitted = (store.name for store in planned(interface, members[0])[0].stores if not store.in_place)
    new = iter([name + ending for name in emitted for ending in endings])
    names = {store.name: store.name if store.in_place else next(new) for store in program.stores}
    return {own: outputs[name] for own, name in names.items() if name in outputs}


def stored(files: Mapping[str, str]) -> Path:
    """A folder that has these files. Its name is their hash, so that what was built from it is found again."""
    folder = cache.directory() / "emitted" / hashlib.sha256(repr(files).encode()).hexdigest()[:32]
    for name, text in files.items():
        path = folder / name
        content = text.encode()
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                (draft := Path(scratch, path.name)).write_bytes(content)
                draft.replace(path)
    return folder
