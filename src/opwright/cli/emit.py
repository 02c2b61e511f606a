"""`opwright emit`."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opwright.backends.ascend import prototype
from opwright.backends.ascend.project import licence
from opwright.chips import CHIPS
from opwright.cli import files, operators, settings
from opwright.errors import ArgumentError, listing

if TYPE_CHECKING:
    from opwright.backends.ascend.project.contents import Project


def emit(
    op: Annotated[str, typer.Argument(help=operators.OP_HELP)],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The project's folder, or the Triton file.")
    ] = None,
    soc: Annotated[list[str] | None, typer.Option(help=f"{listing(list(CHIPS))}. May be repeated.")] = None,
    triton: Annotated[bool, typer.Option("--triton", help="Write a Triton module instead.")] = False,
    layout: Annotated[str | None, typer.Option(metavar="in-tree|standalone", help="How it is built.")] = None,
    prototype_file: Annotated[
        Path | None, typer.Option("--prototype", metavar="FILE.json", help="A msopgen file to match.")
    ] = None,
    op_type: Annotated[str | None, typer.Option(help="Another op type.")] = None,
    dtypes: Annotated[
        list[str] | None,
        typer.Option("--dtypes", metavar="DTYPE[,DTYPE...]", help="One combination of dtypes. May be repeated."),
    ] = None,
    attr: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Emit only this value of an attribute.")
    ] = None,
    licence_file: Annotated[
        Path | None, typer.Option("--licence", "--license", metavar="FILE", help="A header for each source file.")
    ] = None,
    language: Annotated[
        str | None, typer.Option(metavar="zh|en", help="Of the README and the aclnn page. In-tree the default is zh.")
    ] = None,
    grad: Annotated[bool, typer.Option("--grad", help="Emit the operator's gradient instead.")] = False,
    torch: Annotated[bool, typer.Option("--torch", help="Add a torch_npu binding, forward and backward.")] = False,
    wrt: Annotated[
        list[str] | None, typer.Option(metavar="INPUT", help="An input to differentiate by. May be repeated.")
    ] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Then try every kernel in the simulator.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that you have changed.")] = False,
) -> None:
    """Write an operator as a complete Ascend C project, or as a Triton module that stands alone."""
    for_ascend = {"--soc": soc, "--layout": layout, "--prototype": prototype_file, "--op-type": op_type}
    others = {**for_ascend, "--language": language, "--torch": torch, "--simulate": simulate}
    if triton and (given := [flag for flag, value in others.items() if value]):
        raise ArgumentError(f"--triton does not go with {listing(given)}, which is for Ascend C. Leave one out.")
    if not triton and not (soc and output):
        raise ArgumentError("an Ascend C project needs --soc SOC and -o DIR. Pass both, or --triton for a GPU.")
    guard = files.Guard()
    if prototype_file:
        guard.reads("the --prototype file", [prototype_file])
    if licence_file:
        guard.reads("the --licence file", [licence_file])
    operator, names = operators.find(op, guard), _words(wrt or [])
    if names and not (grad or torch):
        raise ArgumentError(f"--wrt is {listing(names, 'and')}, but no gradient is emitted. Add --grad or --torch.")
    if grad:
        with operators.users_errors():
            operator, names = operator.gradient(*names), []
    rows = [words[0] if len(words) == 1 else tuple(words) for words in (text.split(",") for text in dtypes or [])]
    fixed = settings.attributes(operator._signature, attr or [])
    header = _read_licence(licence_file) if licence_file else ""
    if triton:
        with operators.users_errors():
            text = operator.triton(dtypes=rows, attributes=fixed, licence=header)
        _save_module(text, output or Path(), operator._signature.name, guard, force=force)
        return
    assert output and soc
    matching = prototype.read(prototype_file, op_type or operator.op_type) if prototype_file else prototype.Prototype()
    matching = dataclasses.replace(matching, op_type=op_type or matching.op_type, dtypes=rows or matching.dtypes)
    with operators.users_errors(), operators.warnings_shown():
        emitted = operator._emit(
            output,
            _words(soc),
            layout=layout,
            matching=matching,
            attributes=fixed,
            licence=header,
            force=force,
            language=language,
            torch=names or torch,
            before_change=functools.partial(guard.writes, "-o"),
        )
    for folder, project in emitted.projects.items():
        count = sum(path.is_relative_to(folder) for path in emitted.paths)
        typer.echo(f"{folder}: {project.lowered.interface.op_type} for {listing(project.socs, 'and')}, {count} files")

    raise typer.Exit(int(simulate and not _passes_trials(emitted.projects, output.expanduser())))


def _save_module(text: str, output: Path, name: str, guard: files.Guard, *, force: bool) -> None:
    """`output` is the file if it ends in .py, and otherwise its folder."""
    path = (output if output.suffix.lower() == ".py" else output / f"{name}_triton.py").expanduser()
    guard.writes("-o", path)
    if not force and path.is_file() and path.read_bytes() != text.encode():
        raise ArgumentError(f"{path} exists, and has other content. Pass --force to overwrite it, or another -o.")
    files.save_text(path, text)
    typer.echo(f"{path}: {name} for Triton, {len(text.splitlines()):,} lines")


def _passes_trials(projects: Mapping[Path, "Project"], root: Path) -> bool:
    from opwright.check.trial import trials

    failed = False
    for folder, project in projects.items():
        label = "gradient, " * (folder != root)
        for chip in project.socs:
            for trial in trials(project.lowered, folder, chip):
                typer.echo(f"{label}{trial.description} on a simulated {chip}: {trial.fault or 'passed'}")
                failed |= bool(trial.fault)
    return not failed


def _words(texts: list[str]) -> list[str]:
    return [word for text in texts for word in text.replace(",", " ").split()]


def _read_licence(path: Path) -> str:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            return file.read(licence.MOST_CHARACTERS + 1)
    except OSError as error:
        raise ArgumentError(f"--licence: cannot read {path}: {error.strerror}. Give the path of a text file.") from None
    except UnicodeDecodeError:
        raise ArgumentError(f"--licence: {path} is not UTF-8 text. Save it as UTF-8.") from None
