"""Times an operator beside its peers, on the same data, in interleaved rounds, after checking every result."""

import importlib.metadata
import math
import platform
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import opwright as ow
from opwright import dtypes
from opwright.bench import sides, workloads
from opwright.bench.model_workloads import MODELS
from opwright.bench.sides import COPY, ON_ARRAYS, ON_TENSORS, PEERS, Job, Side
from opwright.bench.translate import translate
from opwright.dtypes import Array, DType
from opwright.errors import OpwrightError
from opwright.ir.shapes import Dims
from opwright.native.target import host
from opwright.plan.host import resolve
from opwright.runtime import arguments, arrays, torch_tensors

SIZES = (2**10, 2**16, 2**20, 2**24)
GPU_SIZES = (2**26,)
DTYPES = (dtypes.float32, dtypes.float16, dtypes.bfloat16)

_BATCH_SECONDS = 0.02
_SETTLE_SECONDS = 0.015  # for the last side's threads to stop spinning
_TOLERANCE = 8  # in epsilons of the output's dtype; peers round after each operation
_FLOAT32_TOLERANCE = 1e-4  # peers' sums lose digits with length
_MOST_OFF_BY_ONE = 0.01  # the share of integers that may be off by 1, as when a float near a tie is rounded


class WrongResultError(OpwrightError, ArithmeticError):
    """Opwright's own result failed the check."""


@dataclass(frozen=True)
class Case:
    operator: ow.Operator
    types: tuple[DType, ...]
    shape: Dims
    numbers: Mapping[str, Any]
    device: str = "cpu"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Timing:
    operator: str
    dtype: str
    size: int
    seconds: dict[str, float]  # the median time of one call, for each side
    notes: dict[str, str]  # for each peer that failed or gave another result

    @property
    def fastest_peer(self) -> str | None:
        return min(self.seconds.keys() & PEERS, key=self.seconds.__getitem__, default=None)

    @property
    def ratios(self) -> dict[str, float]:
        """How many times as fast as the fastest peer each of our sides is."""
        if (peer := self.fastest_peer) is None:
            return {}
        ours = [side for side in (ON_ARRAYS, ON_TENSORS) if side in self.seconds]
        return {side: self.seconds[peer] / self.seconds[side] for side in ours}


Benchmark = Callable[[Sequence[str], int], Timing]  # it takes the peers and the number of rounds


def measure(case: Case, peers: Sequence[str], rounds: int) -> Timing:
    job = _job(case)
    golden = list(case.operator.reference(**job.tensors, **job.numbers).values())
    ready: dict[str, Side] = {}
    notes = {}
    with np.errstate(all="ignore"):
        for name, make in sides.makers(job, peers):
            try:
                side = make()
                problem = difference(side.written(side.call()), golden, [s.dtype for s in job.program.stores])
            except Exception as error:
                if name not in PEERS:
                    raise
                notes[name] = not_timed(error)
                continue
            if problem and name not in PEERS:
                raise WrongResultError(f"{job.program.signature.name}, {case.size:,} elements: {name} {problem}.")
            if problem:  # it still competes: leaving it out could only flatter us
                notes[name] = problem
            ready[name] = side
        written = sum(
            array.size * store.dtype.itemsize for array, store in zip(golden, job.program.stores, strict=True)
        )
        ready[COPY] = sides.copy(job, written + sum(array.nbytes for array in job.tensors.values()))
        del golden
        seconds = _timed_on(case.device, ready, rounds)
    dtype = ", ".join(dict.fromkeys(dtype.name for dtype in case.types))
    return Timing(job.program.signature.name, dtype, case.size, seconds, notes)


def not_timed(error: Exception) -> str:
    """The note for a peer that has failed."""
    first_line = str(error).strip().partition("\n")[0]
    return f"not timed: {type(error).__name__}: {first_line}"


def compared(name: str, ready: Mapping[str, Side], exact: Sequence[Any], kind: DType, size: int, rounds: int) -> Timing:
    """Times sides that give PyTorch tensors, after comparing each with the `exact` ones, on their device."""
    golden = list(map(sides.as_float64, exact))
    notes = {}
    for label, side in ready.items():
        if problem := difference(side.written(side.call()), golden, [kind] * len(golden)):
            if label == ON_TENSORS:
                raise WrongResultError(f"{name}: {label} {problem}.")
            notes[label] = problem
    return Timing(name, kind.name, size, _timed_on(exact[0].device.type, ready, rounds), notes)


def summary(timings: Iterable[Timing]) -> dict[int, dict[str, dict[str, float]]]:
    """`overall`, for each size."""
    by_size: dict[int, list[Timing]] = {}
    for timing in timings:
        by_size.setdefault(timing.size, []).append(timing)
    summaries = {size: overall(group) for size, group in by_size.items()}
    return {size: found for size, found in summaries.items() if found}


def overall(timings: Iterable[Timing]) -> dict[str, dict[str, float]]:
    """For each of our sides, the geometric mean and the worst of the ratios."""
    ratios: dict[str, list[float]] = {}
    for timing in timings:
        for side, ratio in timing.ratios.items():
            ratios.setdefault(side, []).append(ratio)
    return {side: {"geometric_mean": statistics.geometric_mean(r), "worst": min(r)} for side, r in ratios.items()}


def machine(peers: Sequence[str], device: str) -> dict[str, Any]:
    gpu = {} if device == "cpu" else {"gpu": torch_tensors.torch().cuda.get_device_name()}
    packages = ["opwright", "llvmlite", "numpy", *(PEERS[peer] for peer in peers)]
    if gpu:
        packages.append("triton")
    versions = {name: importlib.metadata.version(name) for name in packages}
    return gpu | {
        "cpu": f"{platform.machine()} {host().cpu}",
        "vector_bits": 8 * host().vector_bytes,
        "threads": ow.get_num_threads(),
        "versions": {"python": platform.python_version(), **versions},
    }


def _job(case: Case) -> Job:
    workload = (workloads.HEADLINE | MODELS).get(case.operator, workloads.Workload())
    tensors, numbers = workloads.arguments(case.operator, workload, case.types, case.shape, case.numbers)
    program = case.operator._dispatcher.program((), tensors | numbers)
    if workload.formula and not case.numbers:
        return Job(case.operator, program, tensors, numbers, workload.formula, workload.native, case.device)
    scalars = arguments.run_time_numbers(program.signature, arguments.bind(program.signature, (), tensors | numbers))
    formula = translate(program, scalars, resolve(program, arrays.shapes_of(tensors)), case.device)
    return Job(case.operator, program, tensors, numbers, formula, {}, case.device)


def difference(
    results: Sequence[Any], golden: Sequence[Array], types: Sequence[DType], whose: str = "the float64 reference"
) -> str | None:
    for result, exact, dtype in zip(results, golden, types, strict=True):
        got = sides.as_float64(result)
        wanted = dtypes.convert(exact, dtype).astype(np.float64)
        tolerance = 0.0
        if dtype in dtypes.FLOATS:
            tolerance = max(_TOLERANCE * float(dtypes.finfo(dtype).eps), _FLOAT32_TOLERANCE)
        typical = np.abs(wanted).mean(where=np.isfinite(wanted)) if np.isfinite(wanted).any() else 0
        wrong = ~np.isclose(got, wanted, rtol=tolerance, atol=tolerance * typical, equal_nan=True)
        is_off_by_one = (
            dtype in dtypes.INTEGERS and np.abs(got - wanted).max(initial=0) <= 1 and wrong.mean() < _MOST_OFF_BY_ONE
        )
        if wrong.any() and not is_off_by_one:
            return f"differs from {whose} in {wrong.sum():,} of {wrong.size:,} elements"
    return None


def timed(ready: Mapping[str, Side], rounds: int) -> dict[str, float]:
    timers = {name: timeit.Timer(side.call) for name, side in ready.items()}
    once = {name: min(timer.repeat(2, 1)) for name, timer in timers.items()}
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            time.sleep(_SETTLE_SECONDS)
            calls = max(round(_BATCH_SECONDS / once[name]), 1)
            is_quick = once[name] < 5 * _BATCH_SECONDS
            timer.timeit(calls // 4 + 1 if is_quick else calls // 4)  # wakes its threads and fills the caches
            samples[name].append(timer.timeit(calls) / calls)
    return {name: statistics.median(times) for name, times in samples.items()}


def _timed_on(device: str, ready: Mapping[str, Side], rounds: int) -> dict[str, float]:
    """The median seconds of each side. On a GPU each is replayed as a CUDA graph, so only the device's time counts."""
    if device == "cpu":
        return timed(ready, rounds)
    from triton.testing import do_bench_cudagraph

    samples = [[do_bench_cudagraph(side.call, return_mode="median") for side in ready.values()] for _ in range(rounds)]
    return {
        name: statistics.median(times) / 1000 for name, times in zip(ready, zip(*samples, strict=True), strict=True)
    }
