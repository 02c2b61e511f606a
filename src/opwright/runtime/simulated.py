"""Calls an operator on a simulated chip: it is emitted as Ascend C, built, and run with every check on."""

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
from opwright.dtypes import Array
from opwright.errors import ArgumentError, ArgumentTypeError, EmitError, FindingError, listing
from opwright.ir.program import Program, Source
from opwright.ir.signature import Role, Signature, Statics
from opwright.runtime import arguments, arrays
from opwright.runtime.dispatch import Dispatcher
from opwright.runtime.operands import Operands
from opwright.sim import Result, Simulator


class Simulated:
    def __init__(self, source: Source, dispatcher: Dispatcher, soc: str) -> None:
        self._source, self._dispatcher, self._soc = source, dispatcher, soc
        self._signature = source.signature.off_cpu()
        self._built: dict[object, tuple[Interface, Simulator]] = {}

    def __repr__(self) -> str:
        return f"<operator {self._source.signature} on a simulated {self._soc}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        signature = self._signature
        values = arguments.bind(signature, args, kwargs)
        inputs = arrays.inputs(signature, values)
        numbers, statics = arguments.run_time_numbers(signature, values), arguments.statics(signature, values)
        program = self._dispatcher.trace(tuple(map(arrays.dtype_of, inputs.values())), statics)
        operands = Operands(program, values, inputs, kwargs.get("out"))
        arguments.check_requirements(program, numbers, operands.shapes)

        interface, simulator = self.build(program, statics)
        if harm := carried_numbers.harm(program, numbers, operands.shapes):
            raise ArgumentError(f"{signature.name}: {harm}. Pass a number that float32 holds. Nothing was updated.")
        given = {**inputs, **numbers, **dict(statics)}
        outputs = run(interface, simulator, given)

        def store() -> None:
            for name, array in outputs.items():
                operands.arrays[name][...] = array

        return operands.write(store)

    def build(self, program: Program, statics: Statics) -> tuple[Interface, Simulator]:
        """The whole operator, as it is delivered. If that cannot serve the call, just what the call needs."""
        signature, row = self._signature, self._signature.row_of(program.inputs)
        axes = {attribute.name for attribute in signature.attributes if attribute.is_axis}
        if (key := (row, repr([pair for pair in statics if pair[0] not in axes]))) not in self._built:
            _check_doubles(self._source, program, statics)
            try:
                interface = Interface(self._source, Prototype(), {})
                types = {tensor.name: tensor.dtype for tensor in program.inputs}
                serves = interface.trace_for(statics) in interface.traces and interface.row_for(types)
                project = Project(interface, [self._soc]) if serves else None
            except EmitError:
                project = None
            if project is None:
                interface = interface_of_call(self._source, program, statics)
                project = Project(interface, [self._soc])
            self._built[key] = interface, Simulator(_stored(project.operator_files()), self._soc)
        return self._built[key]


def interface_of_call(source: Source, program: Program, statics: Statics) -> Interface:
    """For just these dtypes and attributes."""
    _check_doubles(source, program, statics)
    signature = source.signature.off_cpu()
    narrowed = replace(source, signature=replace(signature, dtypes=(source.signature.row_of(program.inputs),)))
    return Interface(narrowed, Prototype(), {tensor.name: True for tensor in program.inputs} | dict(statics))


def _check_doubles(source: Source, program: Program, statics: Statics) -> None:
    signature = source.signature
    wide = [f"{tensor.name} is float64" for tensor in program.inputs if tensor.dtype == dtypes.float64]
    if wide and (reason := doubles.refusal(source, signature.row_of(program.inputs), [statics])):
        raise ArgumentTypeError(f"{signature.name}: {listing(wide, 'and')}, but {reason}")


def served(source: Source) -> Signature:
    """The signature with the dtypes that a chip serves. If it serves none, all are kept, so that a call says why."""
    signature = source.signature.off_cpu()
    try:
        traces = signature.traces({})
    except EmitError:  # an attribute has no value to trace with
        return signature
    rows = tuple(row for row in signature.dtypes if not doubles.refusal(source, row, traces))
    return replace(signature, dtypes=rows or signature.dtypes)


def run(interface: Interface, simulator: Simulator, given: Mapping[str, Any]) -> dict[str, Array]:
    """Each tensor that the kernel writes. Arguments and results go by the operator's own names."""
    result = simulator.run(*translated(interface, given))
    if result.findings:
        raise FindingError(
            "\n\n".join([f"{interface.op_type} is at fault in the simulator.", *map(str, result.findings)])
        )
    return written(interface, result)


def translated(interface: Interface, given: Mapping[str, Any]) -> tuple[dict[str, Array], dict[str, Any]]:
    """The tensors and the attributes as the emitted operator takes them."""
    present = [tensor for tensor in interface.inputs if given.get(tensor.source) is not None]
    tensors = [tensor for tensor in present if tensor.role is not Role.SCALAR]
    types = {tensor.source: arrays.dtype_of(given[tensor.source]) for tensor in tensors}
    row = interface.row_for(types)
    if row is None:
        raise ArgumentTypeError(f"{interface.op_type} was not emitted for {types}. Pass dtypes that it has.")
    values = {t.name: (np.asarray(given[t.source]), row[t.source]) for t in present}
    attributes = {setting.name: given[setting.declared.name] for setting in interface.attributes}
    return (
        {
            name: array if array.dtype == dtype else dtypes.convert(array, dtype)
            for name, (array, dtype) in values.items()
        },
        {name: carried_numbers.single(v) if isinstance(v, float) else v for name, v in attributes.items()},
    )


def written(interface: Interface, result: Result) -> dict[str, Array]:
    found = result.changed | result.outputs
    tensors = [tensor for tensor in interface.tensors if tensor in interface.outputs or tensor.role is Role.IN_OUT]
    return {tensor.source: found[tensor.name] for tensor in tensors if tensor.name in found}


def _stored(files: Mapping[str, str]) -> Path:
    """A folder of these files. It is named by them, so that what was built from it is found again."""
    folder = cache.directory() / "emitted" / hashlib.sha256(repr(files).encode()).hexdigest()[:32]
    for name, text in files.items():
        path, content = folder / name, text.encode()
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                (draft := Path(scratch, path.name)).write_bytes(content)
                draft.replace(path)
    return folder
