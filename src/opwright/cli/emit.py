"""`opwright emit`."""

import dataclasses
import warnings
from pathlib import Path
from typing import Annotated

import typer

from opwright.ascend import licence, prototype
from opwright.cli import operators
from opwright.errors import ArgumentError, listing


def emit(
    op: Annotated[str, typer.Argument(help="A built-in's name or op type, or file.py:function.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The project's folder.")],
    soc: Annotated[list[str], typer.Option(help="ascend910b, ascend910_93 or ascend950. May be repeated.")],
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
    simulate: Annotated[bool, typer.Option("--simulate", help="Then try every kernel in the simulator.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that you have changed.")] = False,
) -> None:
    """Write an operator as a complete Ascend C project."""
    from opwright.runtime import emission
    from opwright.verify.trial import trials

    operator = operators.find(op)
    matching = prototype.read(prototype_file, op_type or operator.op_type) if prototype_file else prototype.Prototype()
    rows = [words[0] if len(words) == 1 else tuple(words) for words in (text.split(",") for text in dtypes or [])]
    matching = dataclasses.replace(matching, op_type=op_type or matching.op_type, dtypes=rows or matching.dtypes)
    with operators.users_errors(), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UserWarning)
        emitted = emission.emit(
            operator._source,
            output,
            [name for text in soc for name in text.replace(",", " ").split()],
            layout=layout,
            matching=matching,
            attributes=operators.attributes(operator._signature, attr or []),
            licence=_read_licence(licence_file) if licence_file else "",
            force=force,
        )
    for warning in warned:
        typer.echo(f"warning: {warning.message}", err=True)
    plan, socs = emitted.project.plan, emitted.project.socs
    typer.echo(f"{output}: {plan.interface.op_type} for {listing(socs, 'and')}, {len(emitted.paths)} files")

    failed = False
    for chip in socs if simulate else []:
        for trial in trials(plan, output.expanduser(), chip):
            typer.echo(f"{trial.description} on a simulated {chip}: {trial.fault or 'passed'}")
            failed |= bool(trial.fault)
    raise typer.Exit(int(failed))


def _read_licence(path: Path) -> str:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            return file.read(licence.MOST_CHARACTERS + 1)
    except OSError as error:
        raise ArgumentError(f"--licence: cannot read {path}: {error.strerror}. Give the path of a text file.") from None
    except UnicodeDecodeError:
        raise ArgumentError(f"--licence: {path} is not UTF-8 text. Save it as UTF-8.") from None
