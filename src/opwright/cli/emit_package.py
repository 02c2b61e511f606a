"""`opwright emit --package`."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from opwright.check import case_files
from opwright.cli import emitted_calls, files, operators, progress
from opwright.errors import listing
from opwright.runtime import emission


def emit(
    name: str,
    targets: Sequence[str],
    cases_files: Sequence[Path] | None,
    output: Path,
    socs: Sequence[str],
    guard: files.Guard,
    options: Mapping[str, Any],
    *,
    simulates: bool,
) -> bool:
    """It gives whether all that was simulated has passed."""
    listed = [case_files.read(path) for path in cases_files or ()] or [case_files.CaseFile([]) for _ in targets]
    found = [operators.find_any(target, guard, own.numbers) for target, own in zip(targets, listed, strict=True)]
    served, members = [], []
    with operators.users_errors(), operators.warnings_shown(), progress.working("writing the package"):
        for operator, own in zip(found, listed, strict=True):
            served.append(emitted_calls.served_cases(operator, own, [], [], guard) if cases_files else [])
            calls = emitted_calls.arguments_of(served[-1])
            members.append((operator._for_calls(calls)._source, calls))
        guarded = functools.partial(guard.writes, "-o")
        emitted = emission.emit_package(name, members, output, socs, before_change=guarded, **options)
    op_types = [project.lowered.interface.op_type for project in emitted.projects.values()]
    typer.echo(f"{output}: the package {name} with {listing(op_types, 'and')}, {len(emitted.paths)} files")

    if not simulates:
        return True
    passed = True
    for (folder, project), operator, cases, own in zip(emitted.projects.items(), found, served, listed, strict=True):
        typer.echo(f"\n{project.lowered.interface.op_type}")
        if cases:
            passed &= emitted_calls.passes_cases(operator, project, folder, cases, own)
        else:
            passed &= emitted_calls.passes_trials({folder: project}, folder)
    return passed
