"""`opwright run`."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from opwright.cli import files, operators, settings
from opwright.errors import ArgumentError
from opwright.ir.signature import Port, Role, Signature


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

    def read(signature: Signature) -> dict[str, Any]:
        return read_call(signature, inputs or [], attr or [], lambda name, text: files.read_tensor(name, text, guard))

    operator, values = operators.find_for_call(op, guard, attr or [], read)
    call = operator.on(on)
    with operators.users_errors():
        program = operator._dispatcher.program((), values)
    paths = [output / f"{store.name}.npy" for store in program.stores]
    for path, store in zip(paths, program.stores, strict=True):
        guard.writes("-o", path, updates=store.name if store.in_place else None)
    files.save_tensors(paths, program.written(values, call(**values)))


def read_call(
    signature: Signature, inputs: Sequence[str], attributes: Sequence[str], read_tensor: Callable[[str, str], Any]
) -> dict[str, Any]:
    """The arguments by name, from a command's NAME=VALUE words."""

    def read(port: Port, text: str) -> Any:
        if port.role is Role.SCALAR:
            with contextlib.suppress(ValueError):
                return float(text)
        return read_tensor(port.name, text)

    ports = {port.name: port for port in signature.ports}
    given = settings.pairs(inputs, ports, "an input", signature)
    values = settings.attributes(signature, attributes)
    if twice := values.keys() & given.keys():
        raise ArgumentError(f"{twice.pop()} is given twice, as an input and with --attr. Give it once.")
    return values | {name: read(ports[name], text) for name, text in given.items()}
