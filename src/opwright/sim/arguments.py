"""The files behind a kernel's arguments, and their list in `job.txt`, which `launch.cpp` reads."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from opwright.chips import Chip
from opwright.chips.data_types import BY_NUMBER
from opwright.dtypes import Array
from opwright.errors import ArgumentError
from opwright.sim.definition import Definition, Parameter

_MOST_BYTES = 2**34  # in one output or the workspace
_MOST_SKIMMED_BYTES = 2**20


def write_input(file: Path, array: Array, *, skims: bool) -> None:
    if skims and array.nbytes > _MOST_SKIMMED_BYTES:
        _room(file, array.nbytes, file.stem)
    else:
        np.ascontiguousarray(array).tofile(file)


def write(
    scratch: Path,
    definition: Definition,
    chip: Chip,
    arrays: Mapping[str, Array],
    plan: Mapping[str, Any],
    *,
    skims: bool = False,
) -> None:
    """Prepares one launch. Each of `arrays` is in `scratch` already, as NAME.tensor."""
    updated = {p.name for p in definition.outputs} & {p.name for p in definition.inputs} & arrays.keys()
    lines = [f"{plan['blocks']} {plan['key']}"]
    for p in definition.inputs:  # an output with an input's name is that input's memory
        if p.name in definition.lists:
            lines += _list(scratch, p, arrays)
            continue
        if p.name in updated:
            write_input(scratch / f"{p.name}.out", arrays[p.name], skims=skims)
        array, file = arrays.get(p.name), f"{p.name}.{'out' if p.name in updated else 'tensor'}"
        place = "- 0 1" if array is None else f"{file} {array.nbytes} {array.itemsize}"
        lines.append(f"input {p.name} {place} 1 {int(p.name in updated)}")
    for p, output in zip(definition.outputs, plan["outputs"], strict=True):
        place = "0 1 1" if p.name in updated else _new_output(scratch, p, output, clears=plan["clears"])
        lines.append(f"output {p.name} {p.name}.out {place} 1")
    system = min(chip.system_workspace, plan["workspace"]) if plan["workspace"] > 0 else 0  # it always comes first
    workspace = _room(scratch / "workspace.bin", plan["workspace"] - system, "the workspace")
    lines.append(f"workspace - workspace.bin {workspace} 1 0 0")
    lines.append(f"tiling - tiling.bin {(scratch / 'tiling.bin').stat().st_size} 1 1 0")
    (scratch / "job.txt").write_text("\n".join(lines))


def read_outputs(scratch: Path, definition: Definition, plan: Mapping[str, Any]) -> dict[str, Array]:
    return {
        p.name: np.fromfile(scratch / f"{p.name}.out", BY_NUMBER[output["type"]]).reshape(output["shape"])
        for p, output in zip(definition.outputs, plan["outputs"], strict=True)
    }


def blank_outputs(definition: Definition, plan: Mapping[str, Any]) -> dict[str, Array]:
    """Their dtypes and shapes, with no memory behind them."""
    return {
        p.name: np.broadcast_to(np.zeros((), BY_NUMBER[output["type"]]), output["shape"])
        for p, output in zip(definition.outputs, plan["outputs"], strict=True)
        if output["type"] in BY_NUMBER and min(output["shape"], default=0) >= 0
    }


def read_changed(scratch: Path, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The inputs that are no outputs, but that the kernel has written to."""
    paths = {name: scratch / f"{name}.changed" for name in arrays}
    return {
        name: np.fromfile(p, arrays[name].dtype).reshape(arrays[name].shape) for name, p in paths.items() if p.exists()
    }


def read_work(scratch: Path) -> tuple[dict[str, int], int]:
    """The repeats of each vector instruction, and the barriers between them."""
    lines = (line.rpartition(" ") for line in (scratch / "work.txt").read_text().splitlines())
    counts = {name: int(count) for name, _, count in lines}
    barriers = counts.pop("barriers")
    return counts, barriers


def _list(scratch: Path, p: Parameter, arrays: Mapping[str, Array]) -> list[str]:
    """A list's members, and then the table that `ListTensorDesc` reads. The runtime fills in its addresses."""
    members = {name: arrays[name] for name in p.names(arrays)}
    shapes = [word for place, a in enumerate(members.values()) for word in (a.ndim | place << 32, *a.shape)]
    table = np.array([8 * (1 + len(shapes)), *shapes, *[0] * len(members)], np.uint64)
    table.tofile(scratch / f"{p.name}.list")
    lines = [f"member {name} {name}.tensor {a.nbytes} {a.itemsize} 1 0" for name, a in members.items()]
    return [*lines, f"list {p.name} {p.name}.list {table.nbytes} 8 1 0"]


def _new_output(scratch: Path, p: Parameter, output: Mapping[str, Any], *, clears: bool) -> str:
    """Makes an output's file. Gives its size, its item size and whether it starts defined."""
    if output["type"] not in BY_NUMBER or min(output["shape"], default=0) < 0:
        raise ArgumentError(f"inference leaves the dtype or the shape of {p.name} open. Give {p.name} as a tensor.")
    dtype, count, file = BY_NUMBER[output["type"]], math.prod(output["shape"]), scratch / f"{p.name}.out"
    size, filled = _room(file, count * dtype.itemsize, p.name), clears and bool(p.initial)
    if filled:
        value = dict(zip(p.types, p.initial, strict=False)).get(output["type"], p.initial[0])
        np.full(count, np.array(value).astype(dtype)).tofile(file)
    return f"{size} {dtype.itemsize} {int(filled)}"


def _room(file: Path, size: int, what: str) -> int:
    if not 0 <= size <= _MOST_BYTES:
        raise ArgumentError(f"the host code asks for {size:,} bytes for {what}, and the simulator takes 0 to 16 GiB.")
    with file.open("wb") as stream:
        stream.truncate(size)
    return size
