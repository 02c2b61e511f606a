"""`opwright tune`."""

import copy
import functools
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from opwright import chips
from opwright.backends.ascend import tuning as emitted
from opwright.backends.ascend.project.contents import Project
from opwright.check import tuning
from opwright.check.cases import Case
from opwright.check.operator_subject import OperatorSubject
from opwright.check.rules import Rule
from opwright.check.subjects import Subject
from opwright.check.tuning import Candidate, Settings
from opwright.cli import building, calls, files, operators, progress, settings, subjects, tables
from opwright.errors import ArgumentError, listing
from opwright.runtime import simulated
from opwright.sim import Simulator
from opwright.sim.build import sources

_Build = Callable[[Settings], Subject]

_LEAST_GAIN = 0.001  # that the table can show


def tune(
    target: Annotated[
        str, typer.Argument(metavar="OP|DIR", help="A built-in, file.py:function, or an Ascend C folder.")
    ],
    inputs: Annotated[
        list[str], typer.Argument(metavar="NAME=INPUT...", help="The call: a file or DTYPE:SHAPE for each.")
    ],
    soc: Annotated[str, typer.Option(help=f"{listing(list(chips.CHIPS))}.")] = "ascend910b",
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B...", help="A macro of the folder, or a choice of an operator. May be repeated."),
    ] = None,
    attr: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An attribute. May be repeated.")] = None,
    golden: Annotated[str | None, typer.Option(metavar="FILE.py[:FUNCTION]", help="As for `check`.")] = None,
    libraries: building.Libraries = None,
    defines: building.Defines = None,
) -> None:
    """Search tile sizes, core counts and buffering for one call, by predicted time. This runs the operator's code."""
    guard, chip, choices = files.Guard(), chips.chip(soc), _choices(vary or [])

    def subject_with(macros: Settings) -> Subject:
        build = building.options(libraries, {**building.macros(defines), **macros})
        return subjects.named(target, f"sim:{chip.name}", golden, build, settings.names_in(attr), guard)

    with operators.users_errors():
        subject = subject_with({})
        case = calls.one_case(subject, inputs, subjects.attributes(subject, attr or []), guard)
        if refusal := subject.within(case).exclusion(case.blanks(), case.attributes):
            raise ArgumentError(refusal)
        build: _Build = subject_with
        if is_emitted := isinstance(subject, OperatorSubject):
            build, choices = _emitting(subject, case, chip, choices)
        else:
            _check_folder(subject, Path(target).expanduser(), libraries or [], choices)
        found = list[Candidate]()
        with progress.working("trying candidates") as status:
            for candidate in tuning.search(
                choices, functools.partial(tuning.tried, build=build, case=case, rule=Rule())
            ):
                found.append(candidate)
                status.update(f"trying candidates, {len(found)} so far")
    _show(found, list(choices), chip)
    typer.echo(_conclusion(found, "--tuning" if is_emitted else "-D"))
    raise typer.Exit(0 if any(candidate.timing for candidate in found) else 1)


def _choices(words: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for word in words:
        name, _, text = word.partition("=")
        if not name.strip().isidentifier() or not (values := text.replace(",", " ").split()):
            raise ArgumentError(f"--vary is {word!r}. Give a name and its values, as TILE=1024,2048.")
        found[name.strip()] = list(dict.fromkeys([*found.get(name.strip(), []), *values]))
    return found


def _emitting(
    subject: Subject, case: Case, chip: chips.Chip, choices: dict[str, list[str]]
) -> tuple[_Build, dict[str, list[str]]]:
    """Each candidate is a project of its own."""
    member = subject.within(case)
    assert isinstance(member, OperatorSubject)
    interface = member.interface_for(case.blanks(), case.attributes)
    for name, value in ((name, value) for name, values in choices.items() for value in values):
        emitted.tuning_from({name: value}, chip)

    def build(chosen: Settings) -> Subject:
        project = Project(interface, [chip.name], tuning=chosen)
        candidate = copy.copy(member)
        candidate.delivered = interface, Simulator(simulated.stored(project.operator_files()), chip.name)
        return candidate

    return build, choices or emitted.choices(chip, has_products=Project(interface, [chip.name]).has_products)


def _check_folder(subject: Subject, folder: Path, libraries: Sequence[Path], choices: dict[str, list[str]]) -> None:
    if not choices:
        raise ArgumentError(f"{folder} is tuned through its macros, and none is named. Pass --vary NAME=A,B.")
    if subject.unjudged:
        raise ArgumentError(f"no candidate could be judged, since {subject.unjudged}. Pass --golden.")
    texts = [path.read_text(errors="replace") for path in sources.of_folder(folder, libraries) if path.is_file()]
    for name in choices:
        if not any(re.search(rf"^\s*#\s*(?:if|elif)\w*\b.*\b{name}\b", text, re.MULTILINE) for text in texts):
            raise ArgumentError(
                f"--vary names {name}, but no source of {folder} lets a build set it. "
                f"Put its #define between #ifndef {name} and #endif."
            )


def _show(found: Sequence[Candidate], names: Sequence[str], chip: chips.Chip) -> None:
    start, rows = found[0], []
    for candidate in sorted(found, key=lambda each: each.microseconds):
        cells = ["", "", "", candidate.fault]
        if timing := candidate.timing:
            gain = f"{start.microseconds / timing.microseconds:.2f}" if start.timing else ""
            cells = [f"{timing.microseconds:,.1f}", gain, str(timing.blocks), timing.bottleneck]
        rows.append([*(candidate.settings.get(name, "as it is") for name in names), *cells])
    headings = [*names, "µs", "speed-up", "blocks", "limit, or why it is dropped"]
    last = range(len(headings) - 1, len(headings))
    tables.show(f"Predicted time on {chip.name}. Nothing ran on a card.", headings, rows, last)


def _conclusion(found: Sequence[Candidate], option: str) -> str:
    start, best = found[0], min(found, key=lambda each: each.microseconds)
    words = shlex.join(word for name, value in best.settings.items() for word in (option, f"{name}={value}"))
    if not best.timing:
        return "No candidate passes."
    if not start.timing:
        return f"It does not pass as it is. The fastest candidate that does has {words}"
    if (gain := 1 - best.microseconds / start.microseconds) < _LEAST_GAIN:
        return "No candidate is predicted to be faster than the kernel as it is."
    text = f"The best candidate saves {gain:.1%}."
    if gain < best.timing.error:
        text += f" That is less than the model's median error of {best.timing.error:.0%}, so time both on a card."
    return f"{text}\nTo build it, pass {words}"
