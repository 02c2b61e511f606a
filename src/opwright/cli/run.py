"""`opwright run`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import typer

from opwright.cli import files, operators, settings
from opwright.errors import ArgumentError
from opwright.ir.signature import Port, Role


def run(
    op: Annotated[str, typer.Argument(help=operators.OP_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUTDIR", help="The folder for the results.")],
    inputs: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=FILE.npy...", help="Each input. A scalar may be NAME=NUMBER.")
    ] = None,
    attr: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An attribute. May be repeated.")] = None,
    on: Annotated[str, typer.Option(metavar="BACKEND", help=operators.BACK_END_HELP)] = "cpu",
) -> None:
    """Run an operator on .npy files, and write each output and each updated input to OUTDIR/NAME.npy."""
    guard = files.Guard()
    operator = operators.find(op, guard)
    call = operator.on(on)
    signature = operator._signature
    ports = {port.name: port for port in signature.ports}
    given = settings.pairs(inputs or [], ports, "an input", signature)
    values = settings.attributes(signature, attr or [])
    if twice := values.keys() & given.keys():
        raise ArgumentError(f"{twice.pop()} is given twice, as an input and with --attr. Give it once.")
    values |= {name: _read(ports[name], text, guard) for name, text in given.items()}

    with operators.users_errors():
        program = operator._dispatcher.program((), values)
    paths = [output / f"{store.name}.npy" for store in program.stores]
    for path, store in zip(paths, program.stores, strict=True):
        guard.writes("-o", path, updates=store.name if store.in_place else None)
    files.save_tensors(paths, program.written(values, call(**values)))


def _read(port: Port, text: str, guard: files.Guard) -> Any:
    if port.role is Role.SCALAR:
        with contextlib.suppress(ValueError):
            return float(text)
    return files.read_tensor(port.name, text, guard)
