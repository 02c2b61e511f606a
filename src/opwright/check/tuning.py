"""Searches the settings of a kernel for the least predicted time. Only those with which a call passes count."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from opwright.check import judging, times
from opwright.check.cases import Case
from opwright.check.rules import Rule
from opwright.check.subjects import Subject
from opwright.sim import BuildError, Timing

Settings: TypeAlias = Mapping[str, str]  # what is not among them stays as it is

_MOST_IN_A_GRID = 24


@dataclass(frozen=True)
class Candidate:
    settings: Settings
    timing: Timing | None  # if it has passed
    fault: str = ""

    @property
    def microseconds(self) -> float:
        return self.timing.microseconds if self.timing else math.inf


def tried(settings: Settings, build: Callable[[Settings], Subject], case: Case, rule: Rule) -> Candidate:
    try:
        subject = build(settings)
    except BuildError:
        return Candidate(settings, None, "it does not compile")
    verdict = judging.judge(subject, case, rule, 0)
    if verdict.status != judging.PASSED:
        return Candidate(settings, None, verdict.reason.partition("\n")[0] or verdict.status)
    timing = times.predicted(subject, case)
    return Candidate(settings, timing, "" if timing else "its time depends on the data, and the call is too large")


def search(choices: Mapping[str, Sequence[str]], attempt: Callable[[Settings], Candidate]) -> Iterator[Candidate]:
    """The first has no settings.

    One or two names get every combination if those are few, and otherwise each name gets a turn.
    """
    yield (best := attempt({}))
    if math.prod(map(len, choices.values())) <= _MOST_IN_A_GRID and len(choices) < 3:
        yield from (attempt(dict(zip(choices, each, strict=True))) for each in itertools.product(*choices.values()))
        return
    for name, values in choices.items():
        start = best.settings
        for value in values:
            yield (candidate := attempt({**start, name: value}))
            best = min(best, candidate, key=lambda each: each.microseconds)
