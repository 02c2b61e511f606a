"""The `opwright` command: arguments in, tables and progress out."""

import sys

import typer

from opwright.cli.bench import bench
from opwright.cli.listing import list_operators
from opwright.cli.run import run
from opwright.errors import OpwrightError
from opwright.verify.bench import WrongResultError

app = typer.Typer(
    help="Write a tensor operator once, and run it fast.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(list_operators)
app.command()(run)
app.command()(bench)


def main() -> None:
    """Exits with 0 for success, 1 if an operator gave a wrong result, and 2 for bad usage or input."""
    try:
        app(prog_name="opwright")
    except (OpwrightError, OSError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, WrongResultError) else 2)
