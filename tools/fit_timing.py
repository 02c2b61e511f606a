"""Fits the timing model to timings from cards: `python tools/fit_timing.py TIMINGS.csv`. It prints the figures.

The file has cann-bench's published times of the vendor's operators, with the columns `chip`, `operator`,
`input_shapes`, `dtypes`, `attrs`, `measured_us` and `baseline_kernels`. The simulator cannot run the vendor's own
kernels, so each is stood for by the one that Opwright emits: from the vendor's formula where its ops-nn repository has
another than ours. Each operator's error is that of a fit to the other operators.
"""

import csv
import dataclasses
import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import scipy.optimize

import opwright as ow
from opwright import chips, dtypes, ops
from opwright.sim import Timing
from opwright.verify.check.subjects import OperatorSubject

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
ROUNDS, STEP, REACH = 4, 0.1, 0.8  # the last two in natural logarithms of a figure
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


OPERATORS = {name: getattr(ops, name) for name in ops.__all__} | {"sigmoid": sigmoid, "gelu": gelu, "mish": mish}


class Sample(NamedTuple):
    operator: str
    timing: Timing
    measured_us: float


def samples(path: Path, card: str) -> Iterator[Sample]:
    """Those of one tuned kernel, of an operator that is built in."""
    subjects = {name: OperatorSubject(operator, f"sim:{CARDS[card]}") for name, operator in OPERATORS.items()}
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            name = row["operator"]
            if row["chip"] == card and name in subjects.keys() - SEVERAL_KERNELS and "+" not in row["baseline_kernels"]:
                columns = subjects[name].inputs, json.loads(row["input_shapes"]), json.loads(row["dtypes"])
                tensors = {
                    n: np.broadcast_to(np.ones((), dtypes.parse(d)), s) for n, s, d in zip(*columns, strict=True)
                }
                attributes = {n: subjects[name].kinds[n](v) for n, v in json.loads(row["attrs"] or "{}").items()}
                timing = subjects[name].predict(tensors, attributes)
                yield Sample(name, timing, float(row["measured_us"]))


def with_figures(chip: chips.Chip, logarithms: np.ndarray) -> chips.Chip:
    figures = dict(zip(FIGURES, np.exp(logarithms).tolist(), strict=True))
    return dataclasses.replace(chip, speeds=dataclasses.replace(chip.speeds, **figures))


def misses(found: Sequence[Sample], chip: chips.Chip) -> np.ndarray:
    """The logarithms of predicted over measured."""
    return np.log([Timing(sample.timing._log, chip).microseconds / sample.measured_us for sample in found])


def improved(point: np.ndarray, missed: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """One robust Gauss-Newton step."""
    low, high = np.log(list(FIGURES.values())).T
    bounds = np.maximum(low, point - REACH), np.minimum(high, point + REACH)
    options = {"bounds": bounds, "loss": "soft_l1", "f_scale": 0.05}
    return scipy.optimize.least_squares(lambda x: missed + slopes @ (x - point), point, **options).x


def fit(found: Sequence[Sample], chip: chips.Chip) -> None:
    best = np.log(list(FIGURES.values())).mean(axis=1)
    for _ in range(ROUNDS):
        point, missed = best, misses(found, with_figures(chip, best))
        moved = [misses(found, with_figures(chip, point + step)) for step in STEP * np.eye(len(FIGURES))]
        slopes = (np.column_stack(moved) - missed[:, None]) / STEP
        best = improved(point, missed, slopes)
    print(", ".join(f"{name}={value:.3g}" for name, value in zip(FIGURES, np.exp(best), strict=True)))

    names, ratios = np.array([sample.operator for sample in found]), np.zeros(len(found))
    for name in dict.fromkeys(names):
        own = names == name
        without = with_figures(chip, improved(point, missed[~own], slopes[~own]))
        ratios[own] = np.exp(misses(list(itertools.compress(found, own)), without))
        report(name, ratios[own])
    report("all", ratios)


def report(name: str, ratios: np.ndarray) -> None:
    error, ratio = np.median(abs(ratios - 1)), np.median(ratios)
    print(f"  {name}: {len(ratios)} cases, median error {error:.1%}, median of predicted / measured {ratio:.2f}")


if __name__ == "__main__":
    for card, soc in CARDS.items():
        print(card, end=": ")
        fit(list(samples(Path(sys.argv[1]), card)), chips.chip(soc))
