"""One operator's folder on one simulated chip."""

import dataclasses
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opwright import chips
from opwright.dtypes import Array
from opwright.errors import ArgumentError, listing
from opwright.sim import kernel
from opwright.sim.definition import TYPES, Definition
from opwright.sim.findings import Finding
from opwright.sim.folder import kernel_entry
from opwright.sim.host import Host, install
from opwright.sim.process import GARBAGE, Settings, execute

_MOST_BYTES = 2**34  # in one output or the workspace


@dataclass(frozen=True)
class Result:
    outputs: dict[str, Array]  # empty if the kernel did not run to its end
    findings: list[Finding]
    blocks: int
    tiling_key: int
    printed: str = ""  # by printf and DumpTensor


class Simulator:
    """An Ascend C operator's folder, built for a chip. Creating and running it executes the folder's code.

    Args:
        folder: The folder that holds `op_host` and `op_kernel`.
        soc: ascend910b, ascend910_93 or ascend950.
        op_type: Which operator, if the folder defines several.
        cores: The number of vector cores, if your card's differs.
        ub_bytes: The size of each core's unified buffer, likewise.
        auto_sync: If False, what the vendor's compiler would order is not taken as given (`--cce-auto-sync=off`).
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        soc: str = "ascend910b",
        *,
        op_type: str | None = None,
        cores: int | None = None,
        ub_bytes: int | None = None,
        auto_sync: bool = True,
    ) -> None:
        self._chip = chip = chips.chip(soc, cores, ub_bytes)
        self._folder, self._auto_sync = Path(folder).resolve(), auto_sync
        self._host = Host(self._folder, self._chip, meanwhile=[kernel.RUNTIME])
        records = [record for record in self._host.definitions if op_type in (None, record["op_type"])]
        if len(records) != 1:
            defined = listing([record["op_type"] for record in self._host.definitions], "and") or "none"
            raise ArgumentError(
                f"{folder} must define one operator with OP_ADD, or op_type must name one. It defines {defined}."
            )
        self._definition = Definition(records[0], chip.name)
        self._entry = kernel_entry(self._folder, chip, self._definition.op_type, self._definition.kernel_file)

    @property
    def declared_socs(self) -> list[str]:
        """The chips that the operator's definition lists."""
        return self._definition.socs

    def run(
        self,
        tensors: Mapping[str, ArrayLike],
        attributes: Mapping[str, Any] | None = None,
        *,
        timeout: float = 120,
        gdb: bool = False,
    ) -> Result:
        """Runs the host code and the kernel on copies of `tensors`.

        An output may be given too, which fixes its shape and dtype. `timeout` is in seconds. With `gdb`, the kernel
        starts in that debugger, which stops at its entry and at each new finding.
        """
        definition, attributes = self._definition, attributes or {}
        settings = Settings(self._chip, self._auto_sync, timeout, self._entry.function if gdb else None)
        definition.check_names(tensors, attributes)
        arrays = {name: np.asarray(value) for name, value in tensors.items()}
        arrays = {name: a if a.dtype.isnative else a.astype(a.dtype.newbyteorder()) for name, a in arrays.items()}
        rows = definition.combinations({name: array.dtype for name, array in arrays.items()})
        encoded = [a.encoded(definition.op_type, attributes.get(a.name)) for a in definition.attributes]

        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            for name, array in arrays.items():
                array.tofile(scratch / f"{name}.tensor")
            plan = self._host.plan(definition, arrays, rows, encoded, scratch)
            types = rows[0] | {p.name: out["type"] for p, out in zip(definition.outputs, plan["outputs"], strict=True)}
            install(
                kernel.build(self._folder, self._entry, self._chip, definition, types, plan, debug=gdb),
                scratch / "kernel",
            )
            result = self._launch(scratch, arrays, plan, settings, GARBAGE[0])
            quietly = dataclasses.replace(settings, debug_from=None)
            return self._judge_scalars(result, lambda: self._launch(scratch, arrays, plan, quietly, GARBAGE[1]))

    def _judge_scalars(self, result: Result, again: Callable[[], Result]) -> Result:
        """No shadow follows a value into C++. So if garbage went there, see whether other garbage changes an output."""
        escaped = [finding for finding in result.findings if finding.kind == "garbage-scalar"]
        findings = [finding for finding in result.findings if finding not in escaped]
        if (
            escaped
            and result.outputs
            and not any(f.kind in ("uninitialised", "unwritten", "global-bounds") for f in findings)
        ):
            other = again().outputs
            if changed := [
                n for n, array in result.outputs.items() if n not in other or array.tobytes() != other[n].tobytes()
            ]:
                message = f"{escaped[0].message}; a scalar is read from there, and the output changes with its value"
                findings.append(
                    dataclasses.replace(
                        escaped[0], kind="uninitialised", message=message, tensor=f"output {changed[0]}"
                    )
                )
        return dataclasses.replace(result, findings=findings)

    def _launch(
        self, scratch: Path, arrays: Mapping[str, Array], plan: Mapping[str, Any], settings: Settings, garbage: int
    ) -> Result:
        (scratch / "job.txt").write_text("\n".join([str(plan["blocks"]), *self._arguments(scratch, arrays, plan)]))
        outcome = execute(scratch, settings, garbage, self._folder, scratch)
        outputs = {}
        if (scratch / "complete").exists():
            (scratch / "complete").unlink()
            for p, output in zip(self._definition.outputs, plan["outputs"], strict=True):
                outputs[p.name] = np.fromfile(scratch / f"{p.name}.out", TYPES[output["type"]].dtype).reshape(
                    output["shape"]
                )
        return Result(outputs, outcome.findings, plan["blocks"], plan["key"], outcome.printed)

    def _arguments(self, scratch: Path, arrays: Mapping[str, Array], plan: Mapping[str, Any]) -> list[str]:
        """Makes the files behind the kernel's arguments, and gives their lines as `launch.cpp` reads them."""

        def room(file: str, size: int, what: str) -> int:
            if not 0 <= size <= _MOST_BYTES:
                raise ArgumentError(
                    f"the host code asks for {size:,} bytes for {what}, and the simulator takes 0 to 16 GiB."
                )
            with (scratch / file).open("wb") as stream:
                stream.truncate(size)
            return size

        definition, lines = self._definition, []
        updated = {p.name for p in definition.outputs} & {p.name for p in definition.inputs} & arrays.keys()
        for p in definition.inputs:  # an output with an input's name is that input's memory
            if p.name in updated:
                shutil.copyfile(scratch / f"{p.name}.tensor", scratch / f"{p.name}.out")
            array, file = arrays.get(p.name), f"{p.name}.{'out' if p.name in updated else 'tensor'}"
            place = "- 0 1" if array is None else f"{file} {array.nbytes} {array.itemsize}"
            lines.append(f"input {p.name} {place} 1 {int(p.name in updated)}")
        for p, output in zip(definition.outputs, plan["outputs"], strict=True):
            if output["type"] not in TYPES or min(output["shape"], default=0) < 0:
                raise ArgumentError(
                    f"inference leaves the dtype or the shape of {p.name} open. Give {p.name} as a tensor."
                )
            itemsize = TYPES[output["type"]].dtype.itemsize
            size = 0 if p.name in updated else room(f"{p.name}.out", math.prod(output["shape"]) * itemsize, p.name)
            lines.append(f"output {p.name} {p.name}.out {size} {itemsize} {int(p.zeroed)} 1")
        system = self._chip.system_workspace if plan["workspace"] >= self._chip.system_workspace else 0
        lines.append(
            f"workspace - workspace.bin {room('workspace.bin', plan['workspace'] - system, 'the workspace')} 1 0 0"
        )
        return [*lines, f"tiling - tiling.bin {(scratch / 'tiling.bin').stat().st_size} 1 1 0"]
