"""The operator or the folder that a command names, as a subject of `check`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from opwright.backends.ascend.project.folder import RECORD
from opwright.check import emitted, goldens
from opwright.check.family_subject import subject_of
from opwright.check.folder_subject import OWN_GOLDEN, FolderSubject
from opwright.check.operator_subject import OperatorSubject
from opwright.check.subjects import Subject
from opwright.cli import calls, files, operators, settings
from opwright.errors import ArgumentError
from opwright.sim.build import sources


def named(
    target: str,
    on: str | None,
    golden: str | None,
    build: Mapping[str, Any],
    numbers: Collection[str],
    guard: files.Guard,
) -> Subject:
    """A built-in's name means the built-in. A folder of that name is written with a slash. `build` is for a folder."""
    folder = Path(target).expanduser()
    if operators.is_built_in(target) or not (folder.is_dir() and ("/" in target or (folder / "op_kernel").is_dir())):
        if (folder / "op_kernel").is_dir():
            typer.echo(f"checking the built-in {target}. For the folder, write ./{target}", err=True)
        if build.keys() & {"libraries", "defines"}:
            raise ArgumentError(f"--with and -D are for a folder of Ascend C, and {target} is none. Leave them out.")
        own = subject_of(operators.find_any(target, guard, numbers), on or "cpu")
        own.golden = calls.golden_of(golden, own, guard) if golden else own.golden
        return own
    if on and not on.lower().startswith("sim:"):
        raise ArgumentError(f"--on is {on!r}, but Ascend C runs only in the simulator. Pass sim:SOC.")
    guard.reads(f"a source of {target}", [*sources.of_folder(folder, build.get("libraries", ())), folder / RECORD])
    subject = FolderSubject(folder, on and on[len("sim:") :], **build)
    if golden:
        subject.golden = calls.golden_of(golden, subject, guard)
    elif not (folder / OWN_GOLDEN).is_file():
        subject.unjudged = f"there is no --golden or {OWN_GOLDEN}"
    else:
        try:
            subject.golden = calls.golden_of(str(folder / OWN_GOLDEN), subject, guard)
        except ArgumentError as error:
            if not (isinstance(error, goldens.GoldenError) or isinstance(error.__context__, ImportError)):
                raise
            subject.unjudged = f"the folder's golden cannot be used: {str(error).rstrip('.')}"
    if subject.golden and subject.checks_shapes:
        subject.golden = emitted.with_formula(subject.golden)
    return subject


def attributes(subject: Subject, words: Sequence[str]) -> dict[str, Any]:
    if isinstance(subject, OperatorSubject):
        values = settings.attributes(subject.operator._signature, words)
        if scalars := values.keys() - subject.kinds.keys():
            raise ArgumentError(f"{min(scalars)} is an input, and not an attribute. Give it with the other inputs.")
        return values
    texts = settings.pairs(words, subject.kinds, "an attribute", subject.op_type)
    return {name: settings.typed(subject.kinds[name], text) for name, text in texts.items()}
