"""How a call was divided among the cores: the tiling data, and what each core touched."""

import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from opwright.sim.run import elements


@dataclass(frozen=True)
class Touched:
    core: int
    tensor: str  # as "input x"
    writes: bool
    elements: str  # as "0 to 127". The workspace counts in bytes.
    count: int


@dataclass(frozen=True)
class Division:
    tiling: dict[str, dict[str, Any]]  # the fields of each struct that the kernel reads the tiling data as
    touched: list[Touched]

    def __str__(self) -> str:
        lines = []
        for struct, fields in self.tiling.items():
            lines += [struct, *(f"  {name} = {value}" for name, value in _flattened(fields, ""))]
        for core, accesses in itertools.groupby(self.touched, lambda access: access.core):
            lines.append(f"core {core}")
            for access in accesses:
                unit = "bytes" if access.tensor == "workspace" else "elements"
                lines.append(f"  {'writes' if access.writes else 'reads '} {access.tensor}, {unit} {access.elements}")
        return "\n".join(lines)

    def record(self) -> dict[str, Any]:
        """As JSON can hold it, with an infinity or a NaN as text."""
        record: dict[str, Any] = json.loads(json.dumps(asdict(self)), parse_constant=str)
        return record


def read_division(job: Path, tiling_size: int) -> Division:
    from opwright.sim.run import tiling_data  # pyelftools takes a twentieth of a second to import

    data = (job / "tiling.bin").read_bytes()
    if (job / "tilings.txt").exists():
        markers = list(map(int, (job / "tilings.txt").read_text().split()))
        tiling = tiling_data.by_field(job / "kernel", markers, data)
    else:  # no GET_TILING_DATA macro has named a struct
        tiling = {"tiling data": {"words": np.frombuffer(data, np.uint32, tiling_size // 4).tolist()}}
    touched = [
        Touched(core, tensor, bool(writes), elements.in_words(pattern), pattern["count"])
        for core, tensor, writes, pattern in map(json.loads, (job / "ranges.jsonl").read_text().splitlines())
    ]
    return Division(tiling, sorted(touched, key=lambda access: (access.core, access.writes)))


def _flattened(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for field, inner in value.items():
            yield from _flattened(inner, f"{name}.{field}" if name else field)
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        for place, item in enumerate(value):
            yield from _flattened(item, f"{name}[{place}]")
    else:
        yield name, value
