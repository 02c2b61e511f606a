"""The files behind a kernel's arguments, and their list in `job.txt`, which `launch.cpp` reads."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from opwright.chips import Chip
from opwright.dtypes import Array
from opwright.errors import ArgumentError
from opwright.sim import tensor_types
from opwright.sim.definition import DYNAMIC, Definition, Parameter
from opwright.sim.tensor_types import BY_NUMBER

_MOST_BYTES = 2**34  # in one output or the workspace
_MOST_BYTES_FOR_TIMING = 2**20
_SHAPE_WORDS = 9  # of each shape that the kernel decides: the rank, and room for eight lengths


def write_input(file: Path, array: Array, *, timing_only: bool) -> None:
    kind = tensor_types.of(array.dtype)
    if timing_only and array.nbytes > _MOST_BYTES_FOR_TIMING:
        _sparse_file(file, kind.bytes_for(array.size), file.stem)
    else:
        kind.write(array, file)


def write(
    scratch: Path,
    definition: Definition,
    chip: Chip,
    arrays: Mapping[str, Array],
    plan: Mapping[str, Any],
    *,
    timing_only: bool = False,
) -> None:
    """Prepares one launch. Each of `arrays` is in `scratch` already, as NAME.tensor."""
    outputs = plan["outputs"]
    lines = [f"{plan['blocks']} {plan['key']}"]
    places = {}  # a file, its size, its item size and whether it starts defined
    for p in definition.inputs:
        for name in p.names(arrays):
            if name not in arrays:
                continue
            file = scratch / f"{name}.tensor"
            if name in outputs:  # an output of the same name shares its memory
                file = scratch / f"{name}.out"
                write_input(file, arrays[name], timing_only=timing_only)
            places[name] = f"{file.name} {file.stat().st_size} {arrays[name].itemsize} 1"
        tensors = {n: (places.get(n, "- 0 1 1"), np.shape(arrays.get(n, ()))) for n in p.names(arrays)}
        lines += _lines(scratch, "input", p, tensors, is_written=any(name in outputs for name in tensors))
    for p in definition.outputs:
        for name in p.names(outputs):
            if name not in places:
                places[name] = _new_output(scratch, p, name, outputs[name], clears=plan["clears"])
        tensors = {name: (places[name], outputs[name]["shape"]) for name in p.names(outputs)}
        lines += _lines(scratch, "output", p, tensors, is_written=True)
    if computed := _computed(definition, plan):
        size = _sparse_file(scratch / "shapes.bin", 8 * _SHAPE_WORDS * len(computed), "the shapes")
        lines.append(f"argument shapes - shapes.bin {size} 8 0 1")
    system = min(chip.system_workspace, plan["workspace"]) if plan["workspace"] > 0 else 0  # it always comes first
    workspace = _sparse_file(scratch / "workspace.bin", plan["workspace"] - system, "the workspace")
    lines.append(f"argument workspace - workspace.bin {workspace} 1 0 0")
    lines.append(f"table tiling - tiling.bin {(scratch / 'tiling.bin').stat().st_size} 1 1 0")
    for name in computed:
        lines.append(f"computed output {name} {name}.out 0 {BY_NUMBER[outputs[name]['type']].bytes_for(2)} 0 0")
    (scratch / "job.txt").write_text("\n".join(lines))


def read_outputs(scratch: Path, definition: Definition, plan: Mapping[str, Any]) -> dict[str, Array]:
    shapes = {name: output["shape"] for name, output in plan["outputs"].items()}
    if computed := _computed(definition, plan):
        lines = (scratch / "shapes.txt").read_text().splitlines()
        shapes |= {name: list(map(int, line.split())) for name, line in zip(computed, lines, strict=True)}
    return {
        name: BY_NUMBER[output["type"]].read(scratch / f"{name}.out", math.prod(shapes[name])).reshape(shapes[name])
        for name, output in plan["outputs"].items()
    }


def blank_outputs(plan: Mapping[str, Any]) -> dict[str, Array]:
    """Arrays of the outputs' dtypes and shapes, with no memory behind them."""
    return {
        name: np.broadcast_to(np.zeros((), BY_NUMBER[output["type"]].dtype), output["shape"])
        for name, output in plan["outputs"].items()
        if output["type"] in BY_NUMBER and min(output["shape"], default=0) >= 0
    }


def read_changed(scratch: Path, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The inputs that are no outputs, but that the kernel has written to."""
    changed = {}
    for name, array in arrays.items():
        file = scratch / f"{name}.changed"
        if file.exists():
            changed[name] = tensor_types.of(array.dtype).read(file, array.size).reshape(array.shape)
    return changed


def read_work(scratch: Path) -> tuple[dict[str, int], int]:
    """The repeats of each vector instruction, and the barriers between them."""
    lines = (line.rpartition(" ") for line in (scratch / "work.txt").read_text().splitlines())
    counts = {name: int(count) for name, _, count in lines}
    barriers = counts.pop("barriers")
    return counts, barriers


def _computed(definition: Definition, plan: Mapping[str, Any]) -> list[str]:
    return [name for p in definition.outputs if p.is_computed for name in p.names(plan["outputs"])]


def _lines(
    scratch: Path, side: str, p: Parameter, tensors: Mapping[str, tuple[str, Sequence[int]]], *, is_written: bool
) -> list[str]:
    """A list's members come before the table that `ListTensorDesc` reads. The runtime fills in its addresses."""
    role = "member" if p.option == DYNAMIC else "argument"
    lines = [f"{role} {side} {name} {place} {int(is_written)}" for name, (place, _) in tensors.items()]
    if p.option != DYNAMIC:
        return lines
    shapes = [word for k, (_, shape) in enumerate(tensors.values()) for word in (len(shape) | k << 32, *shape)]
    table = np.array([8 * (1 + len(shapes)), *shapes, *[0] * len(tensors)], np.uint64)
    table.tofile(scratch / f"{p.name}.list")
    return [*lines, f"table list {p.name} {p.name}.list {table.nbytes} 8 1 0"]


def _new_output(scratch: Path, p: Parameter, name: str, output: Mapping[str, Any], *, clears: bool) -> str:
    if output["type"] not in BY_NUMBER or min(output["shape"], default=0) < 0:
        raise ArgumentError(f"inference leaves the dtype or the shape of {name} open. Give {p.name} as a tensor.")
    kind = BY_NUMBER[output["type"]]
    count = math.prod(output["shape"])
    file = scratch / f"{name}.out"
    size = _sparse_file(file, kind.bytes_for(count), name)
    filled = clears and bool(p.initial)
    if filled:
        value = dict(zip(p.types, p.initial, strict=False)).get(output["type"], p.initial[0])
        kind.write(np.full(count, np.array(value).astype(kind.dtype)), file)
    return f"{file.name} {size} {kind.dtype.itemsize} {int(filled)}"


def _sparse_file(file: Path, size: int, what: str) -> int:
    if not 0 <= size <= _MOST_BYTES:
        raise ArgumentError(f"the host code asks for {size:,} bytes for {what}, and the simulator takes 0 to 16 GiB.")
    with file.open("wb") as stream:
        stream.truncate(size)
    return size
