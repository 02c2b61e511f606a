"""The `opwright` command: arguments in, tables and progress out."""

import sys

import typer

from opwright.bench.measurement import WrongResultError
from opwright.cli.bench import bench
from opwright.cli.check import check
from opwright.cli.emit import emit
from opwright.cli.explain import explain
from opwright.cli.graph import graph
from opwright.cli.listing import list_operators
from opwright.cli.run import run
from opwright.cli.sim import sim
from opwright.cli.tune import tune
from opwright.errors import FindingError, OpwrightError

app = typer.Typer(
    help="Write a tensor operator once, and run it fast.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(list_operators)
app.command()(run)
app.command()(explain)
app.command()(bench)
app.command()(emit)
app.command()(sim)
app.command()(check)
app.command()(tune)
app.command()(graph)


def main() -> None:
    """Exits with 0 for success, 1 if an operator is at fault, and 2 for bad usage or input."""
    try:
        app(prog_name="opwright")
    except (OpwrightError, OSError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, WrongResultError | FindingError) else 2)
