"""A first trial of an emitted project: each of its kernels runs in the simulator, against the float64 golden."""

import functools
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opwright import chips, dtypes
from opwright.backends.ascend.interface import Row
from opwright.backends.ascend.project import samples
from opwright.backends.ascend.traces import CallSpec
from opwright.backends.ascend.variants import Lowered, Variant
from opwright.check import arithmetic, faults, scaled
from opwright.chips import Chip
from opwright.chips.data_types import traced_as
from opwright.dtypes import Array
from opwright.errors import EmitError
from opwright.ir import reference
from opwright.ir.program import Program
from opwright.ir.shapes import Dims
from opwright.runtime import simulated
from opwright.sim import Simulator

_SHAPES = ((7, 143), (16, 64), (263, 1021))  # ragged, aligned, and more than a small tile for every core


@dataclass(frozen=True)
class Trial:
    description: str
    fault: str  # empty if it passed


def trials(lowered: Lowered, folder: Path, soc: str) -> Iterator[Trial]:
    """One for each combination of dtypes and each variant. Their builds run side by side."""
    simulator, chip = Simulator(folder, soc), chips.chip(soc)
    jobs = [(row, variant) for variant in lowered.variants for row in lowered.interface.rows_of(variant.traces[0])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(lambda job: _trial(lowered, simulator, chip, *job), jobs)


def _trial(lowered: Lowered, simulator: Simulator, chip: Chip, row: Row, variant: Variant) -> Trial:
    named = lowered.interface.tensors if lowered.interface.has_float8 else lowered.interface.inputs
    types = ", ".join(dict.fromkeys(row[tensor.source].name for tensor in named))
    cases = [(shape, False) for shape in _SHAPES]
    if variant.walked and lowered.interface.signature.broadcast:
        cases.append((_SHAPES[0], True))
    found = (_fault(lowered, simulator, chip, row, variant, *case) for case in cases)
    return Trial("; ".join(filter(None, [types, variant.meaning])), next(filter(None, found), ""))


def _fault(
    lowered: Lowered, simulator: Simulator, chip: Chip, row: Row, variant: Variant, shape: Dims, broadcast: bool
) -> str:
    try:
        sample = samples.sample(lowered.interface, row, variant.traces[0], shape, broadcast)
    except EmitError:
        if broadcast:  # its own rules on shapes may forbid this one
            return ""
        raise
    try:
        result = simulator.run(
            *simulated.translated(lowered.interface, _call_spec(lowered, variant, sample), sample.inputs)
        )
    except Exception as error:
        if not faults.is_of_one_case(error):
            raise
        return f"at shape {shape}, {faults.described(error)}"
    if result.findings:
        heading = f"at shape {shape}, {lowered.interface.op_type} is at fault in the simulator."
        return "\n\n".join([heading, *map(str, result.findings)])
    outputs, program = simulated.written(lowered.interface, result), lowered.interface.program(row, variant.traces[0])
    if lowered.interface.has_lists:  # each has one member
        outputs = {name.removesuffix(".0"): array for name, array in outputs.items()}
    least = arithmetic.error_of_instructions(chip, result.repeats)
    precision = arithmetic.of_program(program, least, is_goldens_formula=True)
    widened = {name: array.astype(traced_as(array.dtype), copy=False) for name, array in sample.inputs.items()}
    for name, expected in sample.expected.items():
        if name not in outputs:
            return f"at shape {shape}, {name} is not written."
        if outputs[name].size != expected.size:
            return f"at shape {shape}, {name} has shape {outputs[name].shape}, and should have {expected.shape}."
        output = functools.partial(_evaluated, program, sample, name)
        exact, rounded = functools.partial(output, unrounded=True), functools.partial(output, narrow=True)
        yardstick = scaled.Yardstick(widened, exact, rounded, precision)
        if fault := _wrong_values(name, outputs[name].reshape(expected.shape), expected, yardstick):
            return f"at shape {shape}, {fault}"
    return ""


def _call_spec(lowered: Lowered, variant: Variant, sample: samples.Sample) -> CallSpec:
    statics = tuple((name, sample.attributes.get(name, value)) for name, value in variant.traces[0].statics)
    tensors = {port.name: sample.inputs[port.name] for port in lowered.interface.signature.present(statics)}
    types, example = {name: array.dtype for name, array in tensors.items()}, tuple(a.shape for a in tensors.values())
    return CallSpec(types, statics, example, sample.attributes)


def _wrong_values(name: str, actual: Array, expected: Array, yardstick: scaled.Yardstick) -> str:
    """Each element must be within both the vendor's tolerance and the scaled one."""
    if (missed := samples.misses(actual, expected)).any():
        first = np.unravel_index(missed.argmax(), missed.shape)
        return (
            f"{missed.sum():,} of the {missed.size:,} elements of {name} are out of tolerance. "
            f"The first is {actual[first]}, and should be {expected[first]}."
        )
    if actual.dtype in dtypes.FLOATS and (excess := scaled.excess(actual, expected, yardstick)):
        got, wanted = actual.flat[excess.worst], expected.flat[excess.worst]
        return f"in {name}, {excess.describe(actual.size)}. That is {got}, and should be {wanted}."
    return ""


def _evaluated(
    program: Program, sample: samples.Sample, name: str, tensors: Mapping[str, Array], **rounding: bool
) -> Array:
    """One output of the sample's call, for other `tensors`."""
    scalars = {port.name: tensors[port.name][0] for port in program.signature.scalars}
    value = next(store.value for store in program.stores if store.name == name)
    arguments = {**tensors, **sample.attributes, **scalars}
    found = reference.evaluate([value], arguments, samples.real_shapes(program, arguments), only_roots=True, **rounding)
    return np.broadcast_to(found[value], sample.expected[name].shape)
