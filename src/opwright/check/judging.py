"""Runs one case, and judges what comes out."""

import functools
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from opwright import dtypes
from opwright.check import faults, rules
from opwright.check.cases import Case
from opwright.check.goldens import GoldenError, NoValueError, Precision
from opwright.check.rules import Errors, Fault, Rule
from opwright.check.scaled import Yardstick
from opwright.check.subjects import Attributes, Ran, Subject, Tensors
from opwright.check.ulp import ulp_error
from opwright.dtypes import Array

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
UNJUDGED = "unjudged"  # it ran with no finding, and there is no golden for its values

# The causes of a failure.
REFUSED, RAISED, FINDING, WRONG = "refusal", "error", "finding", "wrong result"

_BYTES_PER_ELEMENT = 48  # a few float64 values of the golden, beside the tensors and their copies
_POINTS = 60


@dataclass(frozen=True)
class Verdict:
    case: Case
    status: str
    reason: str = ""
    cause: str = ""  # the reason in short, which other cases share
    rules: Mapping[str, str] = field(default_factory=dict)  # each one that was applied, and its fault if it has one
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
        return Verdict(case, SKIPPED, case.skipped, case.skipped)
    if (needed := bytes_needed(case)) > memory():
        reason = f"it needs about {needed / 2**30:,.0f} GiB of memory, and {memory() / 2**30:,.0f} are at hand"
        return Verdict(case, SKIPPED, reason, "it needs too much memory")
    subject = subject.within(case)
    tensors: Tensors = case.tensors(seed)
    start, unjudged = time.perf_counter(), subject.unjudged
    if limit := subject.broken_limit(tensors, case.attributes):
        return Verdict(case, SKIPPED, limit, limit)
    if exclusion := subject.exclusion(tensors, case.attributes):
        return Verdict(case, SKIPPED, exclusion, "the operator's definition rules it out")
    try:
        tensors = subject.prepared(tensors, case.attributes)
    except Exception as error:
        unjudged = _goldens_fault(error)
    try:
        ran = subject.run(tensors, case.attributes, on_device=case.on_device)
    except Exception as error:
        if not faults.is_of_one_case(error):
            raise
        if isinstance(error, faults.REFUSALS):
            return Verdict(case, FAILED, f"the operator refuses it, and declares no such limit: {error}", REFUSED)
        return Verdict(case, FAILED, faults.described(error), RAISED)

    if not ran.outputs:
        verdict = Verdict(case, FAILED, "the kernel did not run to its end", FINDING)
    elif ran.spoiled:
        reason = f"it changes the input {ran.spoiled[0]}, which is no output. If that is meant, pass --updates"
        verdict = Verdict(case, FAILED, reason, WRONG)
    elif unjudged:
        verdict = Verdict(case, UNJUDGED, unjudged, subject.unjudged or "the golden raises")
    else:
        verdict = _compared(subject, case, rule, tensors, ran)
    if ran.findings:
        verdict = replace(verdict, status=FAILED, reason=str(ran.findings[0]).partition("\n")[0], cause=FINDING)
    return replace(verdict, ran=replace(ran, outputs={}), seconds=time.perf_counter() - start)


def _goldens_fault(error: Exception) -> str:
    if not faults.is_of_one_case(error):
        raise error
    return f"the golden raises {faults.described(error)}"


def _in_parts(array: Array) -> Array:
    """Complex numbers are judged as pairs of floats."""
    return np.stack([array.real, array.imag], axis=-1) if np.iscomplexobj(array) else array


class _References:
    """The golden of one call in its other precisions, which only some results need."""

    def __init__(self, subject: Subject, tensors: Tensors, attributes: Attributes, ran: Ran) -> None:
        self._subject, self._tensors, self._attributes, self._ran = subject, tensors, attributes, ran

    def expected(self, precision: Precision, tensors: Tensors) -> Tensors:
        found = self._subject.expected(tensors, self._attributes, list(self._ran.outputs), precision)
        return {name: _in_parts(array) for name, array in found.items()}

    def second(self, name: str) -> Array:
        return dtypes.convert(self._seconds[name], _in_parts(self._ran.outputs[name]).dtype)

    def yardstick(self, name: str) -> Yardstick:
        def output(precision: Precision, tensors: Tensors) -> Array | None:
            try:
                return np.asarray(self.expected(precision, tensors)[name])
            except Exception:  # it need not take inputs other than the case's
                return None

        exact, rounded = (functools.partial(output, precision) for precision in (Precision.EXACT, Precision.SINGLE))
        arithmetic = self._subject.arithmetic(self._tensors, self._attributes, self._ran)
        return Yardstick(self._tensors, exact, rounded, arithmetic)

    @functools.cached_property
    def _seconds(self) -> Tensors:
        return self.expected(Precision.OWN, self._tensors)


def _compared(subject: Subject, case: Case, rule: Rule, tensors: Tensors, ran: Ran) -> Verdict:
    references = _References(subject, tensors, case.attributes, ran)
    try:
        goldens = references.expected(Precision.USUAL, tensors)
    except NoValueError as error:
        return Verdict(case, UNJUDGED, str(error), str(error))
    except Exception as error:
        return Verdict(case, UNJUDGED, _goldens_fault(error), "the golden raises")
    errors: dict[str, Errors] = {}
    is_own_formula = not subject.golden or subject.golden.is_its_function
    texts = dict.fromkeys(rule.parts, "")
    verdict = Verdict(case, PASSED, rules=texts, errors=errors)
    for name, golden in goldens.items():
        if name not in ran.outputs:
            return Verdict(case, FAILED, f"{name} is not written", WRONG)
        actual = _in_parts(ran.outputs[name])
        is_as_stated = name in case.outputs and case.outputs[name].shape == ran.outputs[name].shape
        if actual.size == golden.size and (ran.outputs[name].size <= 1 or is_as_stated):
            golden = golden.reshape(actual.shape)
        if actual.shape != golden.shape:
            return Verdict(case, FAILED, f"{name} has shape {actual.shape}, and the golden {golden.shape}", WRONG)
        if actual.dtype not in dtypes.ALL:
            raise GoldenError(
                f"{name} is {actual.dtype}, for which there is no rule. Choose other dtypes with --dtype."
            )
        if (ties := case.ties.get(list(ran.outputs).index(name))) and actual.dtype in dtypes.INTEGERS:
            golden = ties.settled(actual, golden, tensors, {**subject.defaults, **case.attributes})
        second = functools.partial(references.second, name)
        if actual.dtype not in dtypes.FLOATS and is_own_formula and (actual != golden).any():
            golden = np.where(actual == second(), actual, golden)  # the formula's own float32 steps tip a tie
        errors[name] = found = rules.measure(actual, golden)
        if len(errors) == 1 and tensors:
            verdict = replace(verdict, points=_points(next(iter(tensors.values())), actual, golden, found))
        for part, fault in rule.faults(actual, golden, found, second, references.yardstick(name)).items():
            texts[part] = texts.get(part) or _described(name, fault, actual, golden)
            if verdict.status != FAILED:
                worst = _inputs_at(fault.worst, tensors, actual)
                verdict = replace(verdict, status=FAILED, reason=texts[part], cause=WRONG, worst=worst)
    if verdict.status == PASSED and (missing := ran.outputs.keys() - goldens.keys()):
        reason = f"the golden does not return the updated {min(missing)} after the outputs"
        return replace(verdict, status=UNJUDGED, reason=reason, cause=reason)
    return verdict


def _described(name: str, fault: Fault, actual: Array, golden: Array) -> str:
    got, wanted = (array.reshape(-1)[fault.worst].item() for array in (actual, golden))
    place = [int(index) for index in np.unravel_index(fault.worst, actual.shape)]
    return f"{name}: {fault.text}. At {place} it is {got:.9g}, and should be {wanted:.9g}"


def _inputs_at(place: int, tensors: Tensors, actual: Array) -> dict[str, float]:
    """Empty unless each element of the result has one of every input."""
    fitting = (array.size == 1 or array.shape == actual.shape for array in tensors.values())
    if not all(fitting) or any(map(np.iscomplexobj, tensors.values())):
        return {}
    return {name: array.reshape(-1)[place % array.size].item() for name, array in tensors.items()}


def _points(first: Array, actual: Array, golden: Array, found: Errors) -> tuple[tuple[float, float], ...]:
    if first.shape != actual.shape or np.iscomplexobj(first) or actual.dtype not in dtypes.FLOATS or not actual.size:
        return ()
    places = np.unique(np.append(np.linspace(0, actual.size - 1, _POINTS).astype(int), found.worst))
    inputs, got, wanted = (array.reshape(-1)[places] for array in (first, actual, golden))
    pairs = zip(inputs.astype(float).tolist(), ulp_error(got, wanted.astype(float)).tolist(), strict=True)
    return tuple(pair for pair in pairs if np.isfinite(pair).all())
