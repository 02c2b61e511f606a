"""Fits the timing model to timings from cards: `python tools/fit_timing.py TIMINGS.csv`. It prints the figures.

The file has cann-bench's published times of the vendor's operators, with the columns `chip`, `operator`, `input_shapes`,
`dtypes`, `attrs`, `measured_us` and `baseline_kernels`. The simulator cannot run the vendor's own kernels, so each is
stood for by the one that Opwright emits: from the vendor's formula where its ops-nn repository has another than ours.
"""

import csv
import dataclasses
import json
import statistics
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
FITTED_ON = ("sigmoid", "maximum", "rms_norm")
FIGURES = ("launch_us", "first_use_us", "memory_gb_s", "l2_gb_s", "l2_kept_mb")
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


def ratios(found: Sequence[Sample], chip: chips.Chip) -> np.ndarray:
    return np.array([Timing(sample.timing._log, chip).microseconds / sample.measured_us for sample in found])


def fitted(found: Sequence[Sample], chip: chips.Chip) -> chips.Chip:
    def scaled(logarithms: np.ndarray) -> chips.Chip:
        figures = {name: getattr(chip.speeds, name) * np.exp(x) for name, x in zip(FIGURES, logarithms, strict=True)}
        return dataclasses.replace(chip, speeds=dataclasses.replace(chip.speeds, **figures))

    def residuals(logarithms: np.ndarray) -> np.ndarray:
        return np.log(ratios(found, scaled(logarithms - 1)))

    options = {"loss": "soft_l1", "f_scale": 0.05, "diff_step": 0.02, "max_nfev": 8, "bounds": (-0.5, 2.5)}
    return scaled(scipy.optimize.least_squares(residuals, np.ones(len(FIGURES)), **options).x - 1)


def report(found: Sequence[Sample], chip: chips.Chip) -> None:
    print(", ".join(f"{name}={getattr(chip.speeds, name):.4g}" for name in FIGURES))
    pairs = list(zip(found, ratios(found, chip), strict=True))
    groups = {name: [r for s, r in pairs if s.operator == name] for name in dict.fromkeys(s.operator for s in found)}
    for name, group in [*groups.items(), ("all held out", [r for s, r in pairs if s.operator not in FITTED_ON])]:
        error, ratio = statistics.median(abs(r - 1) for r in group), statistics.median(group)
        print(f"  {name}: {len(group)} cases, median error {error:.1%}, median of predicted / measured {ratio:.2f}")


if __name__ == "__main__":
    for card, soc in CARDS.items():
        every = list(samples(Path(sys.argv[1]), card))
        print(card, end=": ")
        report(every, fitted([sample for sample in every if sample.operator in FITTED_ON], chips.chip(soc)))
