"""The instructions of one call, as `runtime/log.cpp` records them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opwright.dtypes import Array
from opwright.sim.run.sites import Sites

PIPES = ("scalar", "vector", "MTE2", "MTE3")
SCALAR, VECTOR, MTE2, MTE3 = range(4)

_ENTRY = np.dtype(
    [
        *((name, np.int32) for name in ("core", "epoch", "pipe", "label")),
        ("waits", np.int32, len(PIPES)),  # for each pipe, the entry that must be complete first, counted from 1
        *((name, np.int32) for name in ("repeats", "width", "rows", "bytes")),
    ]
)


@dataclass(frozen=True)
class Log:
    entries: Array  # in the order of issue. SyncAll, or another launch, begins an epoch.
    labels: list[tuple[str, str]]  # an instruction's name, and its "file:line"
    blocks: int
    ub_bytes: int
    input_bytes: int  # of the tensors that are read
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
