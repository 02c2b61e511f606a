"""Runs a built kernel in a child process, and reads its findings."""

import errno
import json
import math
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opwright.chips import Chip
from opwright.errors import ArgumentError, brief
from opwright.sim.build.errors import BuildError, CallError
from opwright.sim.build.source_trees import SourceTrees
from opwright.sim.build.toolchain import HOME
from opwright.sim.run.findings import Finding, from_records
from opwright.sim.run.sites import LIBRARIES, Sites
from opwright.sim.timing.log import read_log
from opwright.sim.timing.prediction import Timing

_MOST_PRINTED = 2**20
_MOST_RUNS = 17  # of a launch, with the trials of `runtime/escapes.cpp`


class FollowsPointers(Exception):
    """The kernel has followed a raw pointer, which only a build that watches those can check."""


@dataclass(frozen=True)
class Settings:
    chip: Chip
    auto_sync: bool
    timeout: float
    debug_from: str | None = None  # the function at which gdb stops first, if it is to run in gdb
    logs: bool = False  # whether each instruction is logged, for the timing model
    timing_only: bool = False  # then each instruction touches only its first element
    describes: bool = False  # whether the tiling's struct, and what each core touches, are recorded

    def __post_init__(self) -> None:
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout < 10**6):
            raise ArgumentError(f"timeout is {brief(self.timeout)}. Pass seconds, above 0 and below 1,000,000.")


@dataclass(frozen=True)
class Outcome:
    findings: list[Finding]
    printed: str
    status: int | None  # None if a finding stopped the program
    timing: Timing | None = None


def install(program: bytes, path: Path) -> Path:
    path.write_bytes(program)
    path.chmod(0o700)
    return path


def run(command: Sequence[str | Path], **options: Any) -> subprocess.CompletedProcess[bytes]:
    """Runs a program that `install` wrote.

    If another thread forked during that write, its child holds the file open for a moment, so the start is tried again.
    """
    while True:
        try:
            return subprocess.run(command, **options)
        except OSError as error:
            if error.errno != errno.ETXTBSY:
                raise
            time.sleep(0.01)


def execute(
    scratch: Path, settings: Settings, trees: SourceTrees, cwd: Path | None, words: Sequence[str] = ()
) -> Outcome:
    """Runs the program `scratch/kernel`. Findings name their files relative to the folder of `trees`."""
    seconds = 0 if settings.debug_from else math.ceil(settings.timeout)
    (scratch / "machine.txt").write_text(_machine_text(settings, seconds))
    report = scratch / "findings.jsonl"
    complete = scratch / "complete"
    report.unlink(missing_ok=True)
    complete.unlink(missing_ok=True)
    command = [str(scratch / "kernel"), *words]
    environment = os.environ | {"OPWRIGHT_SIM_JOB": str(scratch)}

    with (scratch / "printed.txt").open("w+", errors="replace") as log:
        if settings.debug_from:
            done = subprocess.run([*_gdb(settings.debug_from), *command], cwd=cwd, env=environment)
        else:
            try:  # the program stops itself in time, and says where it was
                done = run(command, cwd=cwd, env=environment, stdout=log, stderr=log, timeout=_MOST_RUNS * seconds + 10)
            except subprocess.TimeoutExpired:
                raise CallError(f"the kernel did not end in {seconds} s. Check its loops.") from None
        log.seek(0)
        printed = log.read(_MOST_PRINTED) + ("\n[the rest is left out]\n" if log.read(1) else "")
    if (scratch / "pointers").exists():
        (scratch / "pointers").unlink()
        raise FollowsPointers
    if not report.exists():
        raise CallError(f"the kernel's process ended before the simulation did.\n{printed[-500:]}".strip())
    records = map(json.loads, report.read_text(errors="replace").splitlines())
    sites = Sites(scratch / "kernel")
    findings = from_records(records, trees, sites)
    if not complete.exists():
        return Outcome(findings, printed, None)
    timing = Timing(read_log(scratch, trees.folder, sites), settings.chip) if settings.logs else None
    return Outcome(findings, printed, done.returncode, timing)


def _machine_text(settings: Settings, seconds: int) -> str:
    """The chip and the settings, in the order in which `Configured` in `launch.cpp` reads them."""
    chip = settings.chip
    numbers = [
        settings.auto_sync,
        chip.approximate_reciprocals,
        chip.flushes_subnormals,
        chip.select_needs_spare_ub,
        chip.compares_whole_repeats,
        chip.counts_through_mask,
        settings.logs,
        settings.timing_only,
        settings.describes,
        seconds,
    ]
    first_line = " ".join([chip.figures, *(str(int(number)) for number in numbers)])
    return "\n".join([first_line, *chip.instructions])


def _gdb(function: str) -> list[str]:
    if not shutil.which("gdb"):
        raise BuildError("gdb was not found. Install it, such as with `apt-get install gdb`.")
    libraries = json.dumps("\n".join(LIBRARIES), ensure_ascii=False)
    commands = [f"set $libraries = {libraries}", f"source {HOME / 'run/gdb_commands.txt'}", f"tbreak {function}", "run"]
    return ["gdb", "-q", *(word for command in commands for word in ("-ex", command)), "--args"]
