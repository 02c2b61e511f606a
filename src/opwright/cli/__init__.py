"""The `opwright` command: arguments in, tables and progress out."""

import importlib.metadata
import sys
from collections.abc import Callable
from typing import Annotated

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
    help="Write a tensor operator once. Run it here, make an Ascend C project of it, and check that with no NPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# Each command, with the example that ends its help.
COMMANDS: dict[str, tuple[Callable[..., None], str]] = {
    "list": (list_operators, "--long"),
    "run": (run, "softmax x=x.npy --attr dim=0 -o results"),
    "explain": (explain, "softmax x=float16:8x1000 --on sim:ascend910b"),
    "bench": (bench, "sinh --size 2^20"),
    "emit": (emit, "my_ops.py:relu --soc ascend910b -o my_relu --simulate"),
    "sim": (sim, "my_relu x=float32:1003 --time"),
    "check": (check, "my_relu --golden torch.relu --report my_relu.html"),
    "tune": (tune, "sinh x=float32:65536"),
    "graph": (graph, "model.onnx x=x.npy -o results"),
}
for name, (function, example) in COMMANDS.items():
    app.command(name, epilog=f"Example: opwright {name} {example}")(function)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"opwright {importlib.metadata.version('opwright')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Exits with 0 for success, 1 if an operator is at fault, and 2 for bad usage or input."""
    try:
        app(prog_name="opwright")
    except (OpwrightError, OSError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, WrongResultError | FindingError) else 2)
