"""`opwright list`."""

import inspect
from pathlib import Path
from typing import Annotated

import typer

from opwright.cli import files, operators
from opwright.errors import ArgumentError


def list_operators(
    file: Annotated[Path | None, typer.Argument(help="A Python file to list instead of the built-ins.")] = None,
) -> None:
    """Show each operator with its arguments, op type and dtypes."""
    found = list(operators.in_file(file, "the listed file", files.Guard()).values()) if file else operators.BUILT_IN
    if not found:
        raise ArgumentError(
            f"{file} has no operators. An operator is a function with @ow.operator. "
            f"Give a PyTorch function to the other commands as {file}:FUNCTION."
        )
    for operator in found:
        signature = operator._signature
        rows = (row[0].name if len(set(row)) == 1 else f"({', '.join(map(str, row))})" for row in signature.dtypes)
        typer.secho(str(signature), bold=True)
        if operator.__doc__:
            typer.echo(f"    {inspect.cleandoc(operator.__doc__).splitlines()[0]}")
        typer.echo(f"    {signature.op_type}: {', '.join(rows)}")
