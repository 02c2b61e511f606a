"""Runs a direct-launch program: one file whose `main` calls `kernel<<<blocks, ...>>>`."""

import os
import tempfile
from pathlib import Path

from opwright import chips
from opwright.errors import ArgumentError
from opwright.sim import kernel, process
from opwright.sim.process import Outcome


def run_program(
    file: str | os.PathLike[str],
    soc: str = "ascend910b",
    *,
    cores: int | None = None,
    ub_bytes: int | None = None,
    auto_sync: bool = True,
    timeout: float = 120,
    gdb: bool = False,
    timed: bool = False,
) -> Outcome:
    """Builds and runs `file` in the current folder. The options are those of `Simulator` and its `run`."""
    path, chip = Path(file).resolve(), chips.chip(soc, cores, ub_bytes)
    settings = process.Settings(chip, auto_sync, timeout, "main" if gdb else None, timed)
    if not path.is_file() or path.suffix not in (".asc", ".cpp"):
        raise ArgumentError(f"{file} is not an existing .asc or .cpp file. Pass one, or an operator's folder.")
    with tempfile.TemporaryDirectory() as scratch:
        process.install(kernel.build_program(path, chip, debug=gdb), Path(scratch, "kernel"))
        return process.execute(Path(scratch), settings, path.parent, None)
