"""`opwright list`."""

import inspect
import shutil
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from opwright.cli import files, operators
from opwright.errors import ArgumentError
from opwright.language.operator import Operator

_LEAST_ROOM = 20  # for a summary


def list_operators(
    file: Annotated[Path | None, typer.Argument(help="A Python file to list instead of the built-ins.")] = None,
    long: Annotated[bool, typer.Option("--long", help="Also show each one's arguments, op type and dtypes.")] = False,
) -> None:
    """Show what each built-in operator does, or each one in a file."""
    found = list(operators.in_file(file, "the listed file", files.Guard()).values()) if file else operators.BUILT_IN
    if not found:
        raise ArgumentError(
            f"{file} has no operators. An operator is a function with @ow.operator. "
            f"Give a PyTorch function to the other commands as {file}:FUNCTION."
        )
    width = max(len(operator._signature.name) for operator in found) + 2
    for operator in found:
        signature = operator._signature
        if long:
            rows = (row[0].name if len(set(row)) == 1 else f"({', '.join(map(str, row))})" for row in signature.dtypes)
            typer.secho(str(signature), bold=True)
            for line in filter(None, [_summary(operator), f"{signature.op_type}: {', '.join(rows)}"]):
                typer.echo(f"    {line}")
        else:
            room = max(shutil.get_terminal_size().columns - width, _LEAST_ROOM)
            summary = textwrap.shorten(_summary(operator), room, placeholder=" ...")
            typer.echo(typer.style(signature.name.ljust(width), bold=True) + summary)


def _summary(operator: Operator) -> str:
    return inspect.cleandoc(operator.__doc__ or "").partition("\n")[0]
