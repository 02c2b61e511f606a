"""The calls that `emit` is asked to serve, and their trial in the simulator."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from opwright.check import binding, case_files
from opwright.check.acceptance import Acceptance, Report
from opwright.check.cases import Case
from opwright.check.family_subject import subject_of
from opwright.check.rules import SCALED, Rule
from opwright.check.subjects import Subject
from opwright.cli import files, progress, settings
from opwright.cli.calls import one_case
from opwright.errors import ArgumentError
from opwright.language.operator import Operator
from opwright.sim import Simulator
from opwright.sim.definition import grouped

if TYPE_CHECKING:
    from opwright.backends.ascend.project.contents import Project


def served_cases(
    operator: Operator, listed: case_files.CaseFile, calls: Sequence[str], attr: Sequence[str], guard: files.Guard
) -> list[Case]:
    subject = subject_of(operator, "cpu")
    signature = subject.operator._signature
    fixed = settings.attributes(signature, attr)
    found = binding.bound(subject, listed.cases, fixed, listed.ties)
    for words in map(shlex.split, calls):
        tensors = [word for word in words if word.partition("=")[0] in subject.inputs]
        attributes = settings.attributes(signature, [word for word in words if word not in tensors])
        found.append(one_case(subject, tensors, fixed | attributes, guard))
    for case in (case for case in found if case.skipped):
        typer.echo(f"warning: {case.name} is not served, since {case.skipped}", err=True)
    if not (kept := [case for case in found if not case.skipped]):
        raise ArgumentError("--cases has no case that the operator can take. Pass a file of its own cases.")
    return kept


def arguments_of(cases: Sequence[Case]) -> list[dict[str, Any]]:
    """The calls as `Operator.emit` takes them."""
    return [grouped(case.blanks()) | dict(case.attributes) for case in cases]


def passes_cases(
    operator: Operator, project: "Project", folder: Path, cases: Sequence[Case], listed: case_files.CaseFile
) -> bool:
    """As `check` judges them, but on the files that were written."""
    passed, command = True, ["opwright", "check", str(folder)]
    for chip in project.socs:
        subject = subject_of(operator, f"sim:{chip}")
        subject.delivered = project.lowered.interface, Simulator(folder, chip)
        report = _judged(subject, Rule(f"{listed.rule}+{SCALED}", listed.thresholds), cases, command)
        for verdict in report.verdicts:
            outcome = ", since ".join(filter(None, [verdict.status, verdict.reason]))
            typer.echo(f"{verdict.case.name} ({verdict.case.dtypes}) on a simulated {chip}: {outcome}")
        passed &= report.passed
    return passed


def _judged(subject: Subject, rule: Rule, cases: Sequence[Case], command: Sequence[str]) -> Report:
    with progress.counting("building") as advance:
        return Acceptance(subject, rule, progress=advance).listed(cases, command)


def passes_trials(projects: Mapping[Path, "Project"], root: Path) -> bool:
    from opwright.check.trial import trials

    failed = False
    for folder, project in projects.items():
        label = "" if folder == root else "gradient, "
        for chip in project.socs:
            with progress.working(f"building and simulating for {chip}"):
                tried = list(trials(project.lowered, folder, chip))
            for trial in tried:
                typer.echo(f"{label}{trial.description} on a simulated {chip}: {trial.fault or 'passed'}")
                failed |= bool(trial.fault)
    return not failed
