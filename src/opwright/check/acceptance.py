"""One run of `opwright check`, from the cases to the report."""

import collections
import functools
import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from opwright.check import card, judging, times
from opwright.check.card import CardResults, Comparison
from opwright.check.cases import Case
from opwright.check.culprit import culprit
from opwright.check.distance import Distance, distances
from opwright.check.faults import ignoring_case_errors
from opwright.check.generation import Generator
from opwright.check.judging import FAILED, PASSED, UNJUDGED, Verdict
from opwright.check.operator_subject import OperatorSubject
from opwright.check.rules import Rule
from opwright.check.shrinking import shrunk
from opwright.check.subjects import Subject
from opwright.check.times import Time

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
Progress = Callable[[str, int, int], None]  # a step, how much of it is done, and how much there is

_MOST_SHRUNK = 3
_PLACES = {"cpu": "the CPU", "cuda": "the GPU", "triton-interpreter": "Triton's interpreter"}


@dataclass(frozen=True)
class Report:
    subject: Subject
    rule: Rule
    command: Sequence[str]  # the words that a case's own follow
    verdicts: Sequence[Verdict]
    times: Sequence[Time]
    distances: Sequence[Distance]
    notes: Sequence[str] = ()  # on where the cases come from
    comparisons: Sequence[Comparison] = ()  # of a card's values with the simulator's

    @property
    def counts(self) -> collections.Counter[str]:
        return collections.Counter(verdict.status for verdict in self.verdicts)

    @property
    def passed(self) -> bool:
        return self.counts[PASSED] > 0 and not self.counts[FAILED] and not self.counts[UNJUDGED]

    def causes(self, status: str) -> dict[str, list[Verdict]]:
        """The cases with that status by their cause, the most common first."""
        groups: dict[str, list[Verdict]] = {}
        for verdict in self.verdicts:
            if verdict.status == status:
                groups.setdefault(verdict.cause, []).append(verdict)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))

    @property
    def failures(self) -> list[Verdict]:
        """Those that were shrunk come first."""
        return sorted((v for v in self.verdicts if v.status == FAILED), key=lambda verdict: not verdict.smallest)

    @property
    def place(self) -> str:
        back_end = self.subject.back_end
        return _PLACES.get(back_end) or f"a simulated {back_end.removeprefix('sim:')}"

    def repeat(self, verdict: Verdict) -> str:
        if verdict.cause == card.WRONG_ON_CARD:
            return card.repeating_command(self.subject)
        return shlex.join([*self.command, *(verdict.smallest or verdict).case.words()])


@dataclass(frozen=True)
class Acceptance:
    subject: Subject
    rule: Rule
    seed: int = 0
    stops_early: bool = False
    progress: Progress = lambda step, done, total: None

    def generated(self, generator: Generator, command: Sequence[str]) -> Report:
        rows, subject = generator.rows, self.subject
        by_row = self._each("generating cases", generator.cases, rows)
        verdicts = self._verdicts([case for cases in by_row for case in cases])
        sizes: list[list[Time]] = []
        if not (self.stops_early and any(verdict.status == FAILED for verdict in verdicts)):
            sizes = self._each("timing", lambda row: list(times.by_size(subject, generator, row)), rows)
        timed = [time for each in sizes for time in each if time.predicted or time.cpu_us is not None]
        untimed = [time.case for each in sizes for time in each if subject.chip and not time.predicted]
        if untimed and not any(verdict.status == FAILED for verdict in verdicts):
            verdicts += self._verdicts(untimed[:1])
        far: list[Distance] = []
        if isinstance(subject, OperatorSubject):
            for row in rows:
                with ignoring_case_errors():
                    far += distances(subject, generator, row)
        return Report(subject, self.rule, command, verdicts, timed, far)

    def listed(self, cases: Sequence[Case], command: Sequence[str]) -> Report:
        """Each case gets a prediction, even one that is too large to be simulated."""
        verdicts = self._verdicts(cases)
        timed = [Time(verdict.case) for verdict in verdicts if self.subject.chip and not verdict.case.skipped]
        found = [time for time in self._with_predictions(timed) if time.predicted]
        return Report(self.subject, self.rule, command, verdicts, found, [])

    def beside_a_card(self, report: Report, results: CardResults) -> Report:
        """The report with a card's times and values. A case that failed on the card fails it."""
        timed = [Time(run.case, card_us=run.microseconds) for run in results.runs if run.microseconds is not None]
        with_values = [run for run in results.runs if run.outputs]
        return replace(
            report,
            verdicts=[*report.verdicts, *results.failures],
            times=[*report.times, *self._with_predictions(timed)],
            notes=[*report.notes, *results.notes],
            comparisons=self._each(
                "comparing with the card", functools.partial(card.compared, self.subject), with_values
            ),
        )

    def _with_predictions(self, given: Sequence[Time]) -> list[Time]:
        return self._each(
            "timing", lambda time: replace(time, predicted=times.predicted(self.subject, time.case)), given
        )

    def _verdicts(self, cases: Sequence[Case]) -> list[Verdict]:
        failed = False

        def judged(case: Case) -> Verdict | None:
            nonlocal failed
            if failed:
                return None
            verdict = self._judge(case)
            failed |= self.stops_early and verdict.status == FAILED
            return verdict

        share = judging.memory() // self._workers
        together = [place for place, case in enumerate(cases) if judging.bytes_needed(case) <= share]
        found = dict(zip(together, self._each("running cases", judged, [cases[p] for p in together]), strict=True))
        for place in (place for place in range(len(cases)) if place not in found):
            self.progress("running cases", len(found), len(cases))
            found[place] = judged(cases[place])
        verdicts = [verdict for _, verdict in sorted(found.items()) if verdict]

        # One for each kind of fault and dtype, the smallest first.
        kinds: dict[object, int] = {}
        for place in sorted(range(len(verdicts)), key=lambda place: verdicts[place].case.size):
            if (verdict := verdicts[place]).status == FAILED:
                kinds.setdefault(
                    (verdict.case.dtypes, verdict.cause, *(f.kind for f in verdict.ran.findings[:1])), place
                )
        places = list(kinds.values())[:_MOST_SHRUNK]
        for place, verdict in zip(
            places, self._each("shrinking", self._explained, [verdicts[p] for p in places]), strict=True
        ):
            verdicts[place] = verdict
        return verdicts

    def _explained(self, verdict: Verdict) -> Verdict:
        subject, smallest = self.subject, shrunk(verdict, self._judge)
        wrong = ""
        if (
            isinstance(subject, OperatorSubject)
            and smallest.errors
            and not smallest.ran.findings
            and smallest.case.size < 2**22
        ):
            with ignoring_case_errors():
                wrong = culprit(subject, smallest.case.tensors(self.seed), smallest.case.attributes)
        return replace(verdict, smallest=smallest, culprit=wrong)

    def _judge(self, case: Case) -> Verdict:
        return judging.judge(self.subject, case, self.rule, self.seed)

    @property
    def _workers(self) -> int:
        """A simulated call is a process of its own. A call on the CPU has all the threads, and is timed."""
        return min(os.cpu_count() or 1, 8) if self.subject.chip else 1

    def _each(self, step: str, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        results: list[_Result] = []
        pool = ThreadPoolExecutor(self._workers)
        try:
            self.progress(step, 0, len(items))
            found: Iterable[_Result] = pool.map(work, items) if self._workers > 1 else map(work, items)
            for result in found:
                results.append(result)
                self.progress(step, len(results), len(items))
        finally:
            pool.shutdown(cancel_futures=True)
        return results
