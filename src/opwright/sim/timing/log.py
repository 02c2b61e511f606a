"""The instructions of one call, as `runtime/log.cpp` records them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opwright.chips import Chip
from opwright.dtypes import Array
from opwright.sim.run.findings import FIRST_CUBE
from opwright.sim.run.sites import Sites

PIPES = ("scalar", "vector", "MTE2", "MTE3", "MTE1", "cube", "FIX")
SCALAR, VECTOR, MTE2, MTE3, MTE1, CUBE, FIX = range(len(PIPES))
L0A, L0B = 2, 3  # the width of a load on MTE1, which is the number of the memory that it fills

_ENTRY = np.dtype(
    [
        *((name, np.int32) for name in ("core", "epoch", "pipe", "label")),
        ("waits", np.int32, len(PIPES)),  # for each pipe, the entry that must be complete first, counted from 1
        ("peer", np.int32),  # likewise, of another core
        *((name, np.int32) for name in ("repeats", "width", "rows", "bytes", "is_idle")),
    ]
)


@dataclass(frozen=True)
class Log:
    entries: Array  # in the order of issue. SyncAll, or another launch, begins an epoch.
    labels: list[tuple[str, str]]  # an instruction's name, and its "file:line"
    blocks: int
    ub_bytes: int
    input_bytes: int  # of the tensors that are read
    output_bytes: int  # of those that may be written, and of the workspace
    needless_barriers: int
    full_barriers: int
    lone_buffers: int  # how often a queue's only buffer is allocated again


def read_log(job: Path, sources: Path, sites: Sites) -> Log:
    facts = json.loads((job / "log.json").read_text(errors="replace"))
    labels = []
    for name, *site in facts.pop("labels"):
        file, line = sites.resolved(*site)
        path = Path(file).resolve()
        labels.append((name, f"{path.relative_to(sources) if path.is_relative_to(sources) else path.name}:{line}"))
    return Log(np.fromfile(job / "log.bin", _ENTRY), labels, **facts)


def is_global_copy(entries: Array) -> Array:
    """Whether each entry is a copy that goes to global memory, or comes from there."""
    pipe = entries["pipe"]
    return np.asarray(
        ((pipe == MTE2) | (pipe == MTE3) | (pipe == FIX))
        & (entries["bytes"] > 0)
        & ((entries["rows"] > 0) | (entries["core"] < FIRST_CUBE))
    )


def placed(entries: Array, chip: Chip) -> tuple[Array, Array]:
    """Each entry's core on the chip, with the cube cores last, and how many blocks that core has run before."""
    is_cube = entries["core"] >= FIRST_CUBE
    turn, core = np.divmod(entries["core"] % FIRST_CUBE, np.where(is_cube, chip.cube_cores, chip.vector_cores))
    return np.where(is_cube, core + chip.vector_cores, core), turn
