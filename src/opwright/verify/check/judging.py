"""Runs one case, and judges what comes out."""

import functools
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array
from opwright.verify.check import rules
from opwright.verify.check.cases import Case
from opwright.verify.check.goldens import GoldenError
from opwright.verify.check.rules import Errors, Rule
from opwright.verify.check.subjects import REFUSALS, Ran, Subject, Tensors
from opwright.verify.ulp import ulp_error

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"

_BYTES_PER_ELEMENT = 48  # a few float64 values of the golden, beside the tensors and their copies
_POINTS = 60


@dataclass(frozen=True)
class Verdict:
    case: Case
    status: str
    reason: str = ""
    errors: Mapping[str, Errors] = field(default_factory=dict)
    ran: Ran = field(default_factory=lambda: Ran({}))  # without its outputs
    worst: Mapping[str, float] = field(default_factory=dict)  # each input's element where the result is most wrong
    points: tuple[tuple[float, float], ...] = ()  # some elements of the first input, and the error there in ULP
    seconds: float = 0
    smallest: "Verdict | None" = None  # the smallest case that was found to fail too
    culprit: str = ""  # the first intermediate that is wrong


def bytes_needed(case: Case) -> int:
    tensors = sum(given.size * (3 * given.dtype.itemsize + 8) for given in case.inputs.values())
    return tensors + case.size * _BYTES_PER_ELEMENT


def memory() -> int:
    """The bytes that cases may take: most of the machine's, or of its control group's."""
    total, limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), Path("/sys/fs/cgroup/memory.max")
    stated = limit.read_text().strip() if limit.is_file() else ""
    return min(total, int(stated) if stated.isdigit() else total) * 3 // 4


def judge(subject: Subject, case: Case, rule: Rule, seed: int) -> Verdict:
    if case.skipped:
        return Verdict(case, SKIPPED, case.skipped)
    if (needed := bytes_needed(case)) > memory():
        return Verdict(
            case,
            SKIPPED,
            f"it needs about {needed / 2**30:,.0f} GiB of memory, and {memory() / 2**30:,.0f} are at hand",
        )
    start, tensors = time.perf_counter(), case.tensors(seed)
    if subject.golden:
        tensors = subject.golden.prepared(tensors, case.attributes)
    try:
        ran = subject.run(tensors, case.attributes)
    except REFUSALS as error:
        return Verdict(case, FAILED, f"the operator refuses it: {error}")
    verdict = _compared(subject, case, rule, tensors, ran.outputs) if ran.outputs else Verdict(case, FAILED)
    if ran.findings:
        verdict = replace(verdict, status=FAILED, reason=str(ran.findings[0]).partition("\n")[0])
    return replace(verdict, ran=replace(ran, outputs={}), seconds=time.perf_counter() - start)


def _compared(subject: Subject, case: Case, rule: Rule, tensors: Tensors, outputs: Tensors) -> Verdict:
    goldens = subject.expected(tensors, case.attributes, list(outputs), narrow=False)
    seconds = functools.cache(lambda: subject.expected(tensors, case.attributes, list(outputs), narrow=True))
    errors: dict[str, Errors] = {}
    verdict = Verdict(case, PASSED, errors=errors)
    for name, golden in goldens.items():
        if name not in outputs:
            return Verdict(case, FAILED, f"{name} is not written")
        if (actual := outputs[name]).shape != golden.shape and not actual.size == golden.size <= 1:
            return Verdict(case, FAILED, f"{name} has shape {actual.shape}, and the golden {golden.shape}")
        if actual.dtype not in dtypes.ALL:
            raise GoldenError(
                f"{name} is {actual.dtype}, for which there is no rule. Choose other dtypes with --dtype."
            )
        if actual.dtype not in dtypes.FLOATS and not subject.golden and (actual != golden).any():
            golden = np.where(actual == seconds()[name], actual, golden)  # the formula's own float32 steps tip a tie
        errors[name] = found = rules.measure(actual, golden)

        def second(name: str = name, like: Array = actual) -> Array:
            return dtypes.convert(seconds()[name], like.dtype)

        if len(errors) == 1:
            verdict = replace(verdict, points=_points(next(iter(tensors.values())), actual, golden, found))
        if verdict.status == FAILED or not (fault := rule.fault(actual, golden, found, second)):
            continue
        values = actual.reshape(-1)[found.worst].item(), golden.reshape(-1)[found.worst].item()
        place = [int(index) for index in np.unravel_index(found.worst, actual.shape)]
        reason = f"{name}: {fault}. At {place} it is {values[0]:.9g}, and should be {values[1]:.9g}"
        alike = all(array.size == 1 or array.shape == actual.shape for array in tensors.values())
        worst = {n: array.reshape(-1)[found.worst % array.size].item() for n, array in tensors.items() if alike}
        verdict = replace(verdict, status=FAILED, reason=reason, worst=worst)
    return verdict


def _points(first: Array, actual: Array, golden: Array, found: Errors) -> tuple[tuple[float, float], ...]:
    if first.shape != actual.shape or actual.dtype not in dtypes.FLOATS or not actual.size:
        return ()
    places = np.unique(np.append(np.linspace(0, actual.size - 1, _POINTS).astype(int), found.worst))
    inputs, got, wanted = (array.reshape(-1)[places] for array in (first, actual, golden))
    pairs = zip(inputs.astype(float).tolist(), ulp_error(got, wanted.astype(float)).tolist(), strict=True)
    return tuple(pair for pair in pairs if np.isfinite(pair).all())
