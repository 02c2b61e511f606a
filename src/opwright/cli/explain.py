"""`opwright explain`."""

import math
import mmap
from typing import Annotated

import numpy as np
import typer

from opwright.check.cases import parse_given
from opwright.cli import files, operators
from opwright.cli.run import read_call
from opwright.dtypes import Array
from opwright.errors import ArgumentError
from opwright.ir.signature import Role

_INPUT_HELP = "Each input, as NAME=DTYPE:SHAPE or NAME=FILE.npy. A scalar may be NAME=NUMBER."


def explain(
    op: Annotated[str, typer.Argument(help=operators.OP_HELP)],
    inputs: Annotated[list[str] | None, typer.Argument(metavar="INPUT...", help=_INPUT_HELP)] = None,
    attr: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An attribute. May be repeated.")] = None,
    on: Annotated[str, typer.Option(metavar="BACKEND", help=operators.BACK_END_HELP)] = "cpu",
) -> None:
    """Print an operator's program, its kernels, and what each reads and writes. Nothing runs.

    For example: opwright explain softmax x=float32:8x100 --on sim:ascend910b
    """
    from opwright.runtime import explanation  # the back ends load on first use

    guard = files.Guard()
    operator = operators.find(op, guard)

    updated = [port.name for port in operator._signature.ports if port.role is Role.IN_OUT]

    def tensor(name: str, text: str) -> Array:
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

    values = read_call(operator._signature, inputs or [], attr or [], tensor)
    with operators.users_errors():
        print(explanation.explain(operator._source, operator._dispatcher, (), values, on))
