"""Runs a direct-launch program: sources whose `main` calls `kernel<<<blocks, ...>>>`."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from opwright import chips
from opwright.errors import ArgumentError, ArgumentTypeError, brief
from opwright.sim.build import kernel
from opwright.sim.build.source_trees import Libraries, SourceTrees
from opwright.sim.run import process
from opwright.sim.run.process import Outcome

SUFFIXES = (".asc", ".cpp")


def run_program(
    file: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    soc: str = "ascend910b",
    *,
    cores: int | None = None,
    ub_bytes: int | None = None,
    auto_sync: bool = True,
    libraries: Libraries = (),
    defines: Mapping[str, object] | None = None,
    arguments: Sequence[str] = (),
    timeout: float = 120,
    gdb: bool = False,
    timed: bool = False,
) -> Outcome:
    """Builds a file, or a list of them, and runs it in the current folder, with these `arguments` for its `main`.

    The other options are as for `Simulator`.
    """
    if isinstance(arguments, str):
        raise ArgumentTypeError(f"arguments is {brief(arguments)}. Pass a list of words.")
    files = [file] if isinstance(file, str | os.PathLike) else list(file)
    given = files or [""]  # so that an empty list is refused below
    paths = [Path(each).resolve() for each in given]
    chip = chips.chip(soc, cores, ub_bytes)
    settings = process.Settings(chip, auto_sync, timeout, "main" if gdb else None, timed)
    for name, path in zip(given, paths, strict=True):
        if not path.is_file() or path.suffix not in SUFFIXES:
            raise ArgumentError(f"{name} is not an existing .asc or .cpp file. Pass one, or an operator's folder.")
    trees = SourceTrees(paths[0].parent, libraries, defines)
    with tempfile.TemporaryDirectory() as scratch:
        process.install(kernel.build_program(paths, trees, chip, debug=gdb), Path(scratch, "kernel"))
        return process.execute(Path(scratch), settings, trees, None, list(map(str, arguments)))
