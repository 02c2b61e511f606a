"""`opwright explain`."""

import functools
import math
import mmap
from collections.abc import Container
from typing import Annotated, Any

import numpy as np
import typer

from opwright.check.cases import parse_given
from opwright.cli import files, operators
from opwright.cli.run import read_call
from opwright.dtypes import Array
from opwright.errors import ArgumentError
from opwright.ir.signature import Role, Signature

_INPUT_HELP = "Each input, as NAME=DTYPE:SHAPE or NAME=FILE.npy. A scalar may be NAME=NUMBER."


def explain(
    op: Annotated[str, typer.Argument(help=operators.OP_HELP)],
    inputs: Annotated[list[str] | None, typer.Argument(metavar="INPUT...", help=_INPUT_HELP)] = None,
    attr: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An attribute. May be repeated.")] = None,
    on: Annotated[str, typer.Option(metavar="BACKEND", help=operators.BACK_END_HELP)] = "cpu",
) -> None:
    """Print an operator's program, its kernels, and what each reads and writes. Nothing runs."""
    from opwright.runtime import explanation  # the back ends load on first use

    guard = files.Guard()

    def tensor(updated: Container[str], name: str, text: str) -> Array:
        if (given := parse_given(name, text)) is None:
            if ":" in text and "." not in text:
                raise ArgumentError(f"{name} is {text!r}. Write DTYPE:SHAPE, as in float32:8x100, or name a file.")
            return files.read_tensor(name, text, guard)
        try:
            if name in updated:
                return np.empty(given.shape, given.dtype)  # it is never touched, and so takes no memory
            size = max(math.prod(given.shape) * given.dtype.itemsize, 1)
            addresses = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)  # which need no memory behind them
            return np.ndarray(given.shape, given.dtype, addresses)
        except (ValueError, MemoryError, OverflowError, OSError):
            raise ArgumentError(f"{name} is {text!r}, which no array here can be. Give a smaller shape.") from None

    def updated_by(signature: Signature) -> list[str]:
        return [port.name for port in signature.ports if port.role is Role.IN_OUT]

    def read(signature: Signature) -> dict[str, Any]:
        return read_call(signature, inputs or [], attr or [], functools.partial(tensor, updated_by(signature)))

    operator, values = operators.find_for_call(op, guard, attr or [], read)
    if updated_by(operator._signature):  # which only the call tells of a PyTorch function
        values = read(operator._signature)
    with operators.users_errors():
        print(explanation.explain(operator._source, operator._dispatcher, (), values, on))
