"""Runs cann-bench on the CPU and the simulated chips: `python -m tools.cann_bench.run TASKS RESULTS [NAME...]`.

`TASKS` is the folder of that name in cann-bench. Each run adds a line to its task's file in `RESULTS`. A run that is
already there is not repeated, so a sweep can be stopped and taken up again. All the tasks take several hours.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from opwright.check import binding, judging, times
from opwright.check.cases import Case
from opwright.check.family_subject import subject_of
from opwright.check.operator_subject import OperatorSubject
from opwright.check.rules import SCALED, Rule
from opwright.cli import calls, emitted_calls, files, operators
from opwright.sim import Simulator
from tools.cann_bench.tasks import CARDS, CPU, Task, number_of, tasks_in

VERSION = 1

Record = dict[str, Any]


def subject_for(task: Task, target: str) -> OperatorSubject:
    source, guard = task.source(target), files.Guard()
    operator = operators.find_any(f"{source}:{task.name}", guard, task.case_file.numbers)
    subject = subject_of(operator, CPU if target == CPU else f"sim:{target}")
    if source != task.golden:
        subject.golden = calls.golden_of(f"{task.golden}:{task.name}", subject, guard)
    return subject


def emit_for(subject: OperatorSubject, task: Task, cases: Sequence[Case], soc: str, folder: Path) -> None:
    """Writes one project for all the cases, which then serves each call of the subject."""
    arguments = emitted_calls.arguments_of(cases)
    operator = operators.find_any(f"{task.source(soc)}:{task.name}", files.Guard(), task.case_file.numbers)
    options = {"layout": None, "matching": None, "attributes": {}, "licence": "", "force": False, "torch": False}
    emitted = operator._for_calls(arguments)._emit(folder, soc, calls=arguments, **options)
    subject.delivered = emitted.projects[folder].lowered.interface, Simulator(folder, soc)


def by_project(cases: Sequence[Case]) -> list[list[Case]]:
    """A project's output dtypes follow from its inputs' dtypes, so each `output_dtype` needs a project of its own."""
    groups: dict[object, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.attributes.get("output_dtype"), []).append(case)
    return list(groups.values())


def prediction(subject: OperatorSubject, task: Task, case: Case, soc: str) -> Record:
    """At full size, for the cases that the vendor has timed. Where it has timed none, for every case."""
    timed = task.vendors_times(soc)
    if timed and number_of(case) not in timed:
        return {}
    timing = times.predicted(subject, case)
    return {"microseconds": timing.microseconds} if timing else {}


def record_of(subject: OperatorSubject, task: Task, case: Case, target: str) -> Record:
    rule = Rule(f"{task.case_file.rule}+{SCALED}", task.case_file.thresholds)
    as_run = task.as_run(case, target)
    verdict = judging.judge(subject, as_run, rule, seed=0)
    return {
        "version": VERSION,
        "target": target,
        "case": number_of(case),
        "status": verdict.status,
        "reason": verdict.reason,
        "findings": len(verdict.ran.findings),
        "is_reduced": as_run is not case,
        **({} if target == CPU else prediction(subject, task, case, target)),
    }


def missing_records(task: Task, done: set[tuple[str, str]], scratch: Path) -> Iterator[Record]:
    subjects = {target: subject_for(task, target) for target in (CPU, *CARDS)}
    cases = binding.bound(subjects[CPU], task.case_file.cases, {}, task.case_file.ties)
    for place, group in enumerate(by_project(cases)):
        runs = [(case, target) for case in group for target in subjects if (target, number_of(case)) not in done]
        for soc in CARDS.keys() & {target for _, target in runs}:
            emit_for(subjects[soc], task, group, soc, scratch / f"{soc}_{place}")
        for case, target in runs:
            yield record_of(subjects[target], task, case, target)


def records_in(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run(task: Task, results: Path) -> None:
    path = results / f"{task.name}.jsonl"
    done = {(record["target"], record["case"]) for record in records_in(path)}
    with tempfile.TemporaryDirectory() as scratch, path.open("a") as file:
        for record in missing_records(task, done, Path(scratch)):
            print(json.dumps(record), file=file, flush=True)
            print(f"{task.name} {record['case']} on {record['target']}: {record['status']} {record['reason']}")


if __name__ == "__main__":
    tasks, results = tasks_in(Path(sys.argv[1])), Path(sys.argv[2])
    results.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")  # the cases have NaN on purpose, and most tasks have a built-in's name
    for name in sys.argv[3:] or tasks:
        run(tasks[name], results)
