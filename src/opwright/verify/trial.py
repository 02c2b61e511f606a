"""A first trial of an emitted project: each of its kernels runs in the simulator, against the float64 golden."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opwright.ascend import samples
from opwright.ascend.interface import Row
from opwright.ascend.plan import Plan, Variant
from opwright.errors import ArgumentError, EmitError, FindingError
from opwright.ir.shapes import Dims
from opwright.runtime import simulated
from opwright.sim import Simulator

_SHAPES = ((7, 143), (16, 64), (263, 1021))  # ragged, aligned, and more than a small tile for every core


@dataclass(frozen=True)
class Trial:
    description: str
    fault: str  # empty if it passed


def trials(plan: Plan, folder: Path, soc: str) -> Iterator[Trial]:
    """One for each combination of dtypes and each variant. Their builds run side by side."""
    simulator = Simulator(folder, soc)
    jobs = [(row, variant) for variant in plan.variants for row in plan.interface.rows]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(lambda job: _trial(plan, simulator, *job), jobs)


def _trial(plan: Plan, simulator: Simulator, row: Row, variant: Variant) -> Trial:
    types = ", ".join(dict.fromkeys(row[tensor.source].name for tensor in plan.interface.inputs))
    cases = [(shape, False) for shape in _SHAPES]
    if variant.walked and plan.interface.signature.broadcast:
        cases.append((_SHAPES[0], True))
    faults = (_fault(plan, simulator, row, variant, *case) for case in cases)
    return Trial("; ".join(filter(None, [types, variant.meaning])), next(filter(None, faults), ""))


def _fault(plan: Plan, simulator: Simulator, row: Row, variant: Variant, shape: Dims, broadcast: bool) -> str:
    try:
        sample = samples.sample(plan.interface, row, variant.traces[0], shape, broadcast)
    except EmitError:
        if broadcast:  # its own rules on shapes may forbid this one
            return ""
        raise
    try:
        outputs = simulated.run(plan.interface, simulator, {**sample.inputs, **sample.attributes})
    except (FindingError, ArgumentError) as error:
        return f"at shape {shape}, {error}"
    for name, expected in sample.expected.items():
        actual = outputs[name].reshape(expected.shape)
        if (missed := samples.misses(actual, expected)).any():
            first = np.unravel_index(missed.argmax(), missed.shape)
            return (
                f"at shape {shape}, {missed.sum():,} of the {missed.size:,} elements of {name} are out of tolerance. "
                f"The first is {actual[first]}, and should be {expected[first]}."
            )
    return ""
