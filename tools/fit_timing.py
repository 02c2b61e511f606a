"""Fits the timing model to timings from cards, and prints it: `python tools/fit_timing.py TIMINGS.csv [KERNELS.py]`.

The file has cann-bench's published times of the vendor's operators, with the columns `chip`, `operator`,
`input_shapes`, `dtypes`, `attrs`, `measured_us` and `baseline_kernels`. KERNELS.py runs the kernels that were timed:
its `predict(row, soc)` gives what `Simulator.predict` does for a row, or None if it has no such kernel. The one that
Opwright emits then stands in, from the vendor's formula where that is not ours. Each operator's error is that of a fit
to the other operators.

With `--cube` in place of KERNELS.py, it fits the cube cores to the rows of `quant_matmul` and `grouped_matmul`.
The bare product that Opwright emits stands in for each. Two operators are too few to leave one out, so there each
case's error is that of a fit to the other four fifths of the cases.
"""

import csv
import dataclasses
import itertools
import json
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import scipy.optimize

import opwright as ow
from opwright import chips, dtypes, ops
from opwright.check.operator_subject import OperatorSubject
from opwright.sim import Timing

Ranges = dict[str, tuple[float, float]]

CARDS = {"910B2": "ascend910b", "950PR": "ascend950"}
# With what the hardware allows for each.
FIGURES = {
    "launch_us": (0.5, 10),
    "first_use_us": (0.01, 1),
    "issue_cycles": (1, 60),
    "copy_latency_us": (0.1, 2),
    "burst_bytes": (32, 1024),
    "memory_gb_s": (600, 1800),
    "l2_gb_s": (1800, 8000),
    "l2_kept_mb": (10, 200),
}
CUBE_FIGURES = {
    "core_bytes_per_cycle": (32, 256),
    "burst_bytes": (32, 1024),
    "first_use_us": (0.05, 2),
    "issue_cycles": (5, 300),
}
ROUNDS, STEP, REACH = 4, 0.1, 0.8  # the last two in natural logarithms of a figure
FOLDS = 5
SEVERAL_KERNELS = ("exp", "masked_scale")  # on the 910B2, which alone lists them


@ow.operator
def sigmoid(x):
    return 1 / (1 + ow.exp(-x))


@ow.operator
def gelu(x, *, approximate: Literal["none", "tanh"]):
    return x / (1 + ow.exp((x * x * x + x * (1 / 0.044715)) * (-1.595769 * 0.044715)))


@ow.operator
def mish(x):
    falling, rising = 2 * ow.exp(-x) + 1, ow.exp(2 * x) + 2 * ow.exp(x)
    return x * ow.where(x > 0, falling / (falling + 2 * ow.exp(-2 * x)), rising / (rising + 2))


@ow.operator
def product(a, b):
    return a @ b


@ow.operator
def product_with_transpose(a, b):
    return a @ np.swapaxes(b, -1, -2)


OPERATORS = {name: getattr(ops, name) for name in ops.__all__} | {"sigmoid": sigmoid, "gelu": gelu, "mish": mish}


class Sample(NamedTuple):
    operator: str
    timing: Timing
    measured_us: float
    is_stand_in: bool


def samples(path: Path, card: str, own_kernel: Callable[[dict[str, str], str], Timing | None]) -> Iterator[Sample]:
    """Those of one tuned kernel, which is at hand or is of an operator that is built in."""
    subjects = {name: OperatorSubject(operator, f"sim:{CARDS[card]}") for name, operator in OPERATORS.items()}
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["chip"] == card and "+" not in row["baseline_kernels"]]
    timings = [own_kernel(row, CARDS[card]) for row in rows]
    at_hand = {row["operator"] for row, timing in zip(rows, timings, strict=True) if timing}
    for row, timing in zip(rows, timings, strict=True):
        name, measured = row["operator"], float(row["measured_us"])
        if timing:
            yield Sample(name, timing, measured, is_stand_in=False)
        elif name in subjects.keys() - SEVERAL_KERNELS - at_hand:
            yield Sample(name, stand_in(subjects[name], row), measured, is_stand_in=True)


def product_samples(path: Path, card: str) -> Iterator[Sample]:
    """A grouped product is taken as a batch of groups of the mean size."""
    subjects = [OperatorSubject(operator, f"sim:{CARDS[card]}") for operator in (product, product_with_transpose)]
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["chip"] == card]
    for row in (row for row in rows if row["operator"] in ("quant_matmul", "grouped_matmul")):
        (left, right, *_), dtype = json.loads(row["input_shapes"]), dtypes.parse(json.loads(row["dtypes"])[0])
        if row["operator"] == "grouped_matmul":
            left = [right[0], -(-left[0] // right[0]), left[1]]
        a, b = (np.broadcast_to(np.ones((), dtype), shape) for shape in (left, right))
        subject = subjects[json.loads(row["attrs"]).get("transpose_weight", False)]
        yield Sample(row["operator"], subject.predict({"a": a, "b": b}, {}), float(row["measured_us"]), True)


def stand_in(subject: OperatorSubject, row: dict[str, str]) -> Timing:
    columns = subject.inputs, json.loads(row["input_shapes"]), json.loads(row["dtypes"])
    tensors = {n: np.broadcast_to(np.ones((), dtypes.parse(d)), s) for n, s, d in zip(*columns, strict=True)}
    return subject.predict(tensors, {n: subject.kinds[n](v) for n, v in json.loads(row["attrs"] or "{}").items()})


def with_figures(chip: chips.Chip, ranges: Ranges, logarithms: np.ndarray) -> chips.Chip:
    figures = dict(zip(ranges, np.exp(logarithms).tolist(), strict=True))
    if ranges is CUBE_FIGURES:
        figures = {"cube": dataclasses.replace(chip.speeds.cube, **figures)}
    return dataclasses.replace(chip, speeds=dataclasses.replace(chip.speeds, **figures))


def misses(found: Sequence[Sample], chip: chips.Chip) -> np.ndarray:
    """The logarithms of predicted over measured."""
    return np.log([Timing(sample.timing._log, chip).microseconds / sample.measured_us for sample in found])


def improved(ranges: Ranges, point: np.ndarray, missed: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """One robust Gauss-Newton step."""
    low, high = np.log(list(ranges.values())).T
    bounds = np.maximum(low, point - REACH), np.minimum(high, point + REACH)
    options = {"bounds": bounds, "loss": "soft_l1", "f_scale": 0.05}
    return scipy.optimize.least_squares(lambda x: missed + slopes @ (x - point), point, **options).x


def fit(found: Sequence[Sample], chip: chips.Chip, ranges: Ranges) -> None:
    if not found:
        raise SystemExit(f"The file has no timings to fit for {chip.name}. Add rows for the operators of this fit.")
    best = np.log(list(ranges.values())).mean(axis=1)
    for _ in range(ROUNDS):
        point, missed = best, misses(found, with_figures(chip, ranges, best))
        moved = [misses(found, with_figures(chip, ranges, point + step)) for step in STEP * np.eye(len(ranges))]
        slopes = (np.column_stack(moved) - missed[:, None]) / STEP
        best = improved(ranges, point, missed, slopes)
    print(", ".join(f"{name}={value:.3g}" for name, value in zip(ranges, np.exp(best), strict=True)))

    names, ratios = np.array([sample.operator for sample in found]), np.zeros(len(found))
    folds = np.arange(len(found)) % FOLDS if ranges is CUBE_FIGURES else names
    for own in (folds == fold for fold in dict.fromkeys(folds)):
        without = with_figures(chip, ranges, improved(ranges, point, missed[~own], slopes[~own]))
        ratios[own] = np.exp(misses(list(itertools.compress(found, own)), without))
    for name, own in ((name, names == name) for name in dict.fromkeys(names)):
        report(name + " (stand-in)" * any(sample.is_stand_in for sample in itertools.compress(found, own)), ratios[own])
    report("all", ratios)


def report(name: str, ratios: np.ndarray) -> None:
    error, ratio = np.median(abs(ratios - 1)), np.median(ratios)
    print(f"  {name}: {len(ratios)} cases, median error {error:.1%}, median of predicted / measured {ratio:.2f}")


if __name__ == "__main__":
    timings, option = Path(sys.argv[1]), "".join(sys.argv[2:3])
    own_kernel = runpy.run_path(option)["predict"] if option not in ("", "--cube") else lambda row, soc: None
    for card, soc in CARDS.items():
        print(card, end=": ")
        if option == "--cube":
            fit(list(product_samples(timings, card)), chips.chip(soc), CUBE_FIGURES)
        else:
            fit(list(samples(timings, card, own_kernel)), chips.chip(soc), FIGURES)
