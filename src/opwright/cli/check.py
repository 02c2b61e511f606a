"""`opwright check`."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from opwright import dtypes
from opwright.check import binding, card, case_files, declarations, formats, own_calls, sarif, usage
from opwright.check.acceptance import Acceptance, Report
from opwright.check.cases import Case
from opwright.check.folder_subject import FolderSubject
from opwright.check.generation import Generator
from opwright.check.judging import FAILED, UNJUDGED
from opwright.check.limits import Limit
from opwright.check.page import page
from opwright.check.rules import SCALED, Rule
from opwright.check.subjects import Subject
from opwright.cli import building, calls, files, operators, progress, settings, subjects, tables
from opwright.errors import ArgumentError, listing
from opwright.sim import tensor_types
from opwright.sim.build import sources

_MOST_SHOWN = 3


def check(
    target: Annotated[
        str, typer.Argument(metavar="OP|DIR", help="A built-in, file.py:function, or an Ascend C folder.")
    ],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=INPUT...", help="Check one call: a file or DTYPE:SHAPE for each."),
    ] = None,
    on: Annotated[str | None, typer.Option(metavar="BACKEND", help=operators.BACK_END_HELP)] = None,
    cases: Annotated[Path | None, typer.Option(metavar="FILE", help="Cases of cann-bench, TTK or ATK.")] = None,
    golden: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py[:FUNCTION]", help="What the results should be. Or name a function, such as torch.sinh."
        ),
    ] = None,
    rule: Annotated[
        str | None,
        typer.Option(help="One rule alone: mixed, mere, dual-l0, dual-l1, dual-l2 or scaled. + joins several."),
    ] = None,
    max_ulp: Annotated[float | None, typer.Option(min=0, help="Also fail a larger error.")] = None,
    dtype: Annotated[
        list[str] | None, typer.Option(help="Only this dtype of the first input. May be repeated.")
    ] = None,
    attr: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Fix an attribute. May be repeated.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help='Skip the calls outside it, such as "x.size > 0". May be repeated.'),
    ] = None,
    like: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=INPUT", help="A number, KIND:A:B or DTYPE:SHAPE for generated cases. May be repeated."
        ),
    ] = None,
    updates: Annotated[
        list[str] | None,
        typer.Option(metavar="INPUT", help="An input that a folder's kernel updates in place. May be repeated."),
    ] = None,
    on_device: Annotated[
        bool, typer.Option("--on-device", help="Keep the values of the given inputs from the host code.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of the random inputs.")] = 0,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at the first case that fails.")] = False,
    measured: Annotated[
        Path | None, typer.Option(metavar="results.json", help="Compare with what tests/st/run.py saved on a card.")
    ] = None,
    op_type: Annotated[str | None, typer.Option(help="Which operator, if the folder defines several.")] = None,
    libraries: building.Libraries = None,
    defines: building.Defines = None,
    tensor_formats: building.Formats = None,
    report_file: Annotated[Path | None, typer.Option("--report", metavar="FILE.html", help="Write a page.")] = None,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write JSON.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE.xml", help="Write JUnit XML.")] = None,
    sarif_file: building.Sarif = None,
) -> None:
    """Accept an operator: run its cases, judge their precision, and predict its time on a card. This runs its code."""
    guard = files.Guard()
    guard.writes("--report", report_file)
    guard.writes("--json", json_file)
    guard.writes("--junit", junit)
    guard.writes("--sarif", sarif_file)
    saved = Path(target).expanduser() / card.OWN_RESULTS
    guard.reads("the folder's record of values and times on a card", [saved, saved.with_name(card.VALUES)])
    if measured:
        guard.reads("the --measured file", [measured])
        guard.reads("the values beside --measured", [measured.parent / card.VALUES])
    if cases:
        guard.reads("the --cases file", [cases])
        guard.reads("the prototype beside --cases", [cases.parent / case_files.PROTOTYPE])
    if inputs and cases:
        raise ArgumentError("both inputs and --cases are given. Pass one of them.")
    if like and (inputs or cases):
        raise ArgumentError(
            "--like shapes generated cases, and none is generated. Leave it out, or the inputs and --cases."
        )
    if (on_device or tensor_formats) and not inputs:
        raise ArgumentError(f"{'--on-device' if on_device else '--format'} is for one call. Give its inputs too.")
    listed = case_files.read(cases) if cases else case_files.CaseFile([])
    chosen = Rule((rule or f"{listed.rule}+{SCALED}").lower(), listed.thresholds, max_ulp)
    with operators.users_errors(), _without_numeric_warnings():
        build = {"op_type": op_type, **building.options(libraries, building.macros(defines))}
        subject = subjects.named(target, on, golden, build, listed.numbers | settings.names_in(attr), guard)
        declared = _declarations(subject, guard)
        names = [*subject.inputs, *subject.kinds]
        subject.limits = [Limit(text, names) for text in (*declared.limits, *(limit or []))]
        _declare_updates(subject, [*declared.updates, *(updates or [])])
        fixed, wanted = subjects.attributes(subject, attr or []), _dtypes(subject, dtype or [])
        on_card = card.results_for(subject, measured)
        repeated_options: dict[str, object] = {
            "--on": on,
            "--golden": golden,
            "--op-type": op_type,
            "--max-ulp": max_ulp,
            "--seed": seed or None,
            "--rule": None if chosen.name == Rule().name else chosen.name,
            "--limit": limit,
            "--updates": updates,
            "--with": libraries,
            "-D": defines,
        }
        command = ["opwright", "check", target, *_words(repeated_options)]

        with progress.counting("building") as advance:
            acceptance = Acceptance(subject, chosen, seed, fail_fast, advance)
            if inputs:
                case = replace(calls.one_case(subject, inputs, fixed, guard), on_device=on_device)
                report = acceptance.listed([_in_formats(subject, case, tensor_formats or [])], command)
            elif cases:
                every = binding.bound(subject, listed.cases, fixed, listed.ties)
                report = acceptance.listed([case for case in every if _has_dtype(case, wanted)], command)
            else:
                known, notes = _usage(subject, declared.like, like or [], guard)
                report = replace(acceptance.generated(Generator(subject, fixed, wanted, known), command), notes=notes)
            report = acceptance.beside_a_card(report, on_card)
            report = replace(report, notes=[*report.notes, *formats.notes_on_cases(report)])

    _show(report)
    if report_file:
        files.save_text(report_file, page(report))
    if json_file:
        files.save_json(json_file, formats.as_json(report))
    if junit:
        files.save_text(junit, formats.as_junit(report))
    if sarif_file:
        stem, is_python, _ = target.partition(".py:")
        files.save_json(sarif_file, sarif.of_report(report, Path(f"{stem}.py") if is_python else None))
    raise typer.Exit(_exit_status(report))


def _without_numeric_warnings() -> "warnings.catch_warnings[None]":
    """The cases include empty tensors and NaN on purpose, and a golden in NumPy warns of those."""
    return warnings.catch_warnings(action="ignore", category=RuntimeWarning)


def _words(options: Mapping[str, object]) -> Iterator[str]:
    """Each option that has a value, and once for each value of a list."""
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None:
                yield from (name, str(value))


def _has_dtype(case: Case, wanted: Sequence[dtypes.DType]) -> bool:
    first = next(iter(case.inputs.values()), None)
    return not wanted or first is None or first.dtype in wanted


def _exit_status(report: Report) -> int:
    if report.passed:
        return 0
    if report.counts[FAILED]:
        return 1
    return 3 if report.counts[UNJUDGED] else 2


def _declarations(subject: Subject, guard: files.Guard) -> declarations.Declarations:
    if not isinstance(subject, FolderSubject):
        return declarations.Declarations()
    guard.reads("the folder's declarations", [subject.folder / declarations.FILE])
    return declarations.read(subject.folder / declarations.FILE)


def _declare_updates(subject: Subject, names: Sequence[str]) -> None:
    for name in names:
        if not isinstance(subject, FolderSubject):
            raise ArgumentError(f"--updates is for a folder. Mark {name} as ow.InOut instead.")
        if name not in subject.inputs:
            raise ArgumentError(f"{name!r} is declared as updated, but is no input. Name {listing(subject.inputs)}.")
        subject.updates.append(name)


def _usage(
    subject: Subject, declared: Mapping[str, str], words: Sequence[str], guard: files.Guard
) -> tuple[usage.Usage, list[str]]:
    """With notes on where it comes from. An emitted folder's host code states all that is needed."""
    if subject.lists or not subject.inputs:
        reason = f"{subject.lists[0]} is a list of tensors" if subject.lists else "it has no input"
        raise ArgumentError(f"no cases can be generated for {subject.op_type}, since {reason}. Pass --cases FILE.")
    texts: dict[str, str] = {}
    for each in ([f"{name}={text}" for name, text in declared.items()], words):
        texts |= settings.pairs(each, subject.inputs, "an input", subject.op_type)
    found, notes = usage.Usage(), list[str]()
    if isinstance(subject, FolderSubject) and not subject.checks_shapes:
        guard.reads("the folder's own cases", own_calls.files_of_cases(subject.folder))
        for example in own_calls.examples(subject.folder):
            guard.reads("the folder's example", sources.of_example(example, subject.folder))
        found, notes = own_calls.usage_of(subject)
    found = usage.amended(found, texts, subject.inputs[0])
    if found.source:
        notes.append(f"shapes and ranges follow {found.source}")
    if not found.resizes:
        notes.append("only the shapes given there are tried, since it is not known how they go together")
    return found, notes


def _dtypes(subject: Subject, spellings: Sequence[str]) -> list[dtypes.DType]:
    taken = {dtype: None for row in subject.rows for dtype in list(row.values())[:1]}
    for spelling in spellings:
        if tensor_types.parse(spelling) not in taken:
            raise ArgumentError(f"--dtype is {spelling!r}. Pass {listing([dtype.name for dtype in taken])}.")
    return [dtype for dtype in taken if dtype in {*map(tensor_types.parse, spellings)}]


def _in_formats(subject: Subject, case: Case, tensor_formats: Sequence[str]) -> Case:
    if tensor_formats and not subject.takes_layouts:
        raise ArgumentError("--format is for a folder of Ascend C. Leave it out.")
    names = dict.fromkeys([*subject.inputs, *subject.outputs])
    case = replace(case, formats=settings.pairs(tensor_formats, names, "the format of a tensor", subject.op_type))
    if refusal := subject.within(case).exclusion(case.blanks(), case.attributes):
        raise ArgumentError(refusal)
    return case


def _show(report: Report) -> None:
    for found in (
        formats.precision(report),
        formats.distance(report),
        formats.timing(report),
        formats.differences(report),
    ):
        if found.rows:
            tables.show(found.title, found.headings, found.rows, range(found.words))
    for note in report.notes:
        typer.echo(f"note: {note}")
    for line in (*formats.agreement(report), *formats.left_aside(report)):
        typer.echo(line)
    for text in formats.advice(report):
        typer.echo(f"advice: {text}")
    for verdict in report.failures[:_MOST_SHOWN]:
        typer.echo(f"\nfailed: {verdict.case.name} ({verdict.case.dtypes})\n{formats.explanation(report, verdict)}")
    if others := report.failures[_MOST_SHOWN:]:
        typer.echo(f"\nalso failed: {'; '.join(f'{v.case.name} ({v.case.dtypes})' for v in others)}")
    typer.echo(formats.summary(report))
