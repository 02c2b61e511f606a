"""One operator's folder on one simulated chip."""

import contextlib
import copy
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from opwright import chips
from opwright.dtypes import Array
from opwright.errors import ArgumentError, ArgumentTypeError, FindingError, listing
from opwright.sim.build import examples, kernel
from opwright.sim.build.folder import kernel_entry
from opwright.sim.build.host import Host
from opwright.sim.build.source_trees import Libraries, SourceTrees
from opwright.sim.definition import Definition, parameter_of
from opwright.sim.run import arguments, requests
from opwright.sim.run.division import Division, read_division
from opwright.sim.run.findings import Finding
from opwright.sim.run.process import FollowsPointers, Outcome, Settings, execute, install
from opwright.sim.timing.prediction import Timing


@dataclass(frozen=True)
class Result:
    outputs: dict[str, Array]  # empty if the kernel did not run to its end
    findings: list[Finding]
    blocks: int
    tiling_key: int
    printed: str = ""  # by printf and DumpTensor
    changed: dict[str, Array] = dataclasses.field(default_factory=dict)  # inputs that were written, though no outputs
    repeats: dict[str, int] = dataclasses.field(default_factory=dict)  # of each vector instruction, on all cores
    barriers: int = 0  # between vector instructions, whether written or implied
    timing: Timing | None = None  # the prediction, if one was asked for
    division: Division | None = None  # the tiling data and each core's ranges, likewise
    is_uninferred: bool = False  # shape inference has refused the call, and the expected shapes have served


class _Call(NamedTuple):
    """A call that the host code has planned."""

    scratch: Path
    arrays: Mapping[str, Array]
    types: Mapping[str, int]
    plan: Mapping[str, Any]


class Simulator:
    """An Ascend C operator's folder, built for a chip. Creating and running it executes the folder's code.

    Args:
        folder: The folder that holds `op_host` and `op_kernel`.
        soc: ascend910b, ascend910_93 or ascend950.
        op_type: Which operator, if the folder defines several.
        cores: The number of vector cores, if your card's differs.
        ub_bytes: The size of each core's unified buffer, likewise.
        auto_sync: If False, what the vendor's compiler would order is not taken as given (`--cce-auto-sync=off`).
        libraries: Trees of C++ beyond the folder's own repository, in which headers and sources are looked for.
        defines: Macros for the host's and the kernel's sources.
        formats: The format of each tensor that is not in ND, such as {"x": "NCHW"}.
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
        libraries: Libraries = (),
        defines: Mapping[str, object] | None = None,
        formats: Mapping[str, str] | None = None,
    ) -> None:
        self._chip = chip = chips.chip(soc, cores, ub_bytes)
        self._folder = Path(folder).resolve()
        self._auto_sync = auto_sync
        self._trees = SourceTrees(self._folder, libraries, defines)
        self._host = Host(self._trees, chip, meanwhile=kernel.runtime(chip))
        records = [record for record in self._host.definitions if op_type in (None, record["op_type"])]
        if len(records) != 1:
            defined = listing([record["op_type"] for record in self._host.definitions], "and") or "none"
            raise ArgumentError(
                f"{folder} must define one operator with OP_ADD, or op_type must name one. It defines {defined}."
            )
        op_type = records[0]["op_type"]
        self._host.find_tiling(op_type)
        self._definition = Definition(self._host.record_of(op_type), chip.name).in_formats(formats or {})
        self._entry = kernel_entry(self._folder, chip, self._definition.op_type, self._definition.kernel_file)
        self._build = kernel.first_build(self._entry, self._trees, chip)  # until the kernel follows a raw pointer
        if self._entry.is_template:
            self._host.learn_keys(self._entry.file)

    @property
    def declared_socs(self) -> list[str]:
        """The chips that the operator's definition lists."""
        return self._definition.socs

    def in_formats(self, formats: Mapping[str, str]) -> "Simulator":
        """The same build, for calls whose tensors have these formats."""
        other = copy.copy(self)
        other._definition = self._definition.in_formats(formats)
        return other

    def run(
        self,
        tensors: Mapping[str, Any],
        attributes: Mapping[str, Any] | None = None,
        *,
        timeout: float = 120,
        gdb: bool = False,
        on_device: bool = False,
        timed: bool = False,
        division: bool = False,
    ) -> Result:
        """Runs the host code and the kernel on copies of `tensors`.

        A DYNAMIC input is a list of arrays. An output may be given too, which fixes its shape and dtype. A DYNAMIC
        output may be given as its length, and its members come back as NAME.0, NAME.1 and so on.
        `timeout` is in seconds. With `gdb`, the kernel starts in that debugger, which stops at its entry and at
        each new finding. With `on_device`, the host code is told that the inputs' values are out of its reach.
        With `timed`, the result has a prediction of the time on a card. With `division`, it has the tiling data by
        field, and what each core reads and writes.
        """
        debug_from = self._entry.symbol if gdb else None
        settings = Settings(self._chip, self._auto_sync, timeout, debug_from, logs=timed, describes=division)
        with self._planned(self._host, tensors, attributes or {}, on_device) as call:
            return self._simulate(call, settings)

    def predict(
        self, tensors: Mapping[str, Any], attributes: Mapping[str, Any] | None = None, *, timeout: float = 120
    ) -> Timing:
        """The time that a call would take on a card. It computes no results and makes no checks, so it is quick.

        An input of more than 1 MiB is taken as zeros, so `np.broadcast_to` can stand for one.
        """
        settings = Settings(self._chip, self._auto_sync, timeout, logs=True, timing_only=True)
        with self._planned(self._host, tensors, attributes or {}, False, timing_only=True) as call:
            outcome = self._launch(call, settings)
        if outcome.timing is None:
            raise FindingError(f"{self._definition.op_type} does not run to its end.\n\n{outcome.findings[-1]}")
        return outcome.timing

    def tiling(self, tensors: Mapping[str, Any], attributes: Mapping[str, Any] | None = None) -> tuple[int, int]:
        """The blocks and the tiling key that the host code chooses. Inputs are as for `predict`."""
        with self._planned(self._host, tensors, attributes or {}, False, timing_only=True) as call:
            return call.plan["blocks"], call.plan["key"]

    def blank_outputs(
        self, tensors: Mapping[str, Any], attributes: Mapping[str, Any] | None = None
    ) -> dict[str, Array]:
        """Arrays of the dtypes and shapes that the host code infers. Inputs are as for `predict`."""
        with self._planned(self._host, tensors, attributes or {}, False, timing_only=True) as call:
            return arguments.blank_outputs(call.plan)

    def run_example(self, file: str | os.PathLike[str], *, timeout: float = 120) -> Outcome:
        """Builds and runs, in the current folder, an aclnn example, a GE example or a unit test of this operator."""
        settings = Settings(self._chip, self._auto_sync, timeout)
        path = Path(file).resolve()
        if not path.is_file():
            raise ArgumentError(f"{file} is not a file. Pass the example's .cpp file.")
        example = examples.build(path, self._trees, self._chip, self._definition, self._host.units)
        host = self._host
        if example.is_graph:
            host = Host(self._trees, self._chip, in_graph=True)
            host.find_tiling(self._definition.op_type)
            if self._entry.is_template:
                host.learn_keys(self._entry.file)
        findings: list[Finding] = []
        printed: list[str] = []

        def serve(tensors: Mapping[str, Array], attributes: Mapping[str, Any], launch: bool) -> requests.Served:
            with self._planned(host, tensors, attributes, True) as call:
                if not launch:
                    return arguments.blank_outputs(call.plan), call.plan["workspace"]
                result = self._simulate(call, settings)
                findings.extend(finding for finding in result.findings if finding not in findings)
                printed.append(result.printed)
                return result.changed | result.outputs, call.plan["workspace"]

        with tempfile.TemporaryDirectory() as job:
            install(example.program, Path(job, "kernel"))
            with requests.serving(Path(job), self._definition, serve) as errors:
                outcome = execute(Path(job), settings, self._trees, None)
        for error in errors:
            if not isinstance(error, ArgumentError | ArgumentTypeError):
                raise error
            printed.append(f"a call was refused: {error}\n")
        return Outcome(findings + outcome.findings, example.note + outcome.printed + "".join(printed), outcome.status)

    @contextlib.contextmanager
    def _planned(
        self,
        host: Host,
        tensors: Mapping[str, Any],
        attributes: Mapping[str, Any],
        on_device: bool,
        *,
        timing_only: bool = False,
    ) -> Iterator[_Call]:
        definition = self._definition
        definition.check_names(tensors, attributes)
        given = definition.tensors(tensors)
        rows = definition.combinations(given.dtypes)
        attributes = {**definition.implied(given), **attributes}
        encoded = [a.encoded(definition.op_type, attributes.get(a.name)) for a in definition.attributes]
        with tempfile.TemporaryDirectory() as folder:
            for name, array in given.arrays.items():
                arguments.write_input(Path(folder, f"{name}.tensor"), array, timing_only=timing_only)
            plan = host.plan(definition, given, rows, encoded, Path(folder), on_device)
            types = rows[0] | {parameter_of(name): output["type"] for name, output in plan["outputs"].items()}
            yield _Call(Path(folder), given.arrays, types, plan)

    def _launch(self, call: _Call, settings: Settings) -> Outcome:
        if settings.debug_from:
            build = kernel.Build.DEBUG
        elif settings.describes:
            build = kernel.Build.DESCRIBED
        else:
            build = self._build
        program = kernel.build(self._trees, self._entry, self._chip, self._definition, call.types, call.plan, build)
        install(program, call.scratch / "kernel")
        arguments.write(
            call.scratch, self._definition, self._chip, call.arrays, call.plan, timing_only=settings.timing_only
        )
        try:
            return execute(call.scratch, settings, self._trees, call.scratch)
        except FollowsPointers:
            self._build = kernel.Build.WATCHED
            return self._launch(call, settings)

    def _simulate(self, call: _Call, settings: Settings) -> Result:
        scratch, arrays, _, plan = call
        outcome = self._launch(call, settings)
        result = Result(
            outputs={},
            findings=[self._with_workspace(finding, plan["workspace"]) for finding in outcome.findings],
            blocks=plan["blocks"],
            tiling_key=plan["key"],
            printed=outcome.printed,
            is_uninferred=plan["is_uninferred"],
            division=read_division(scratch, plan["tiling_size"]) if settings.describes else None,
        )
        if outcome.status is None:
            return result
        repeats, barriers = arguments.read_work(scratch)
        return dataclasses.replace(
            result,
            outputs=arguments.read_outputs(scratch, self._definition, plan),
            changed=arguments.read_changed(scratch, arrays),
            repeats=repeats,
            barriers=barriers,
            timing=outcome.timing,
        )

    def _with_workspace(self, finding: Finding, asked: int) -> Finding:
        """Says why the kernel has less of the workspace than the tiling function asks for."""
        if (finding.kind, finding.tensor) != ("global-bounds", "workspace"):
            return finding
        system = f"the first {self._chip.system_workspace} (GetLibApiWorkSpaceSize) are the system's"
        return dataclasses.replace(finding, message=f"{finding.message}; tiling asks for {asked}, and {system}")
