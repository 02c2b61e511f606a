"""What a project's `tests/st/run.py` saved on a card, and where the simulator differs from it."""

import hashlib
import json
import shlex
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from opwright import chips, dtypes
from opwright.check import faults, judging, tables
from opwright.check.cases import Case, Given
from opwright.check.folder_subject import FolderSubject
from opwright.check.judging import FAILED, Verdict
from opwright.check.subjects import Subject
from opwright.check.ulp import ulp_error
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError
from opwright.sim import tensor_types

OWN_RESULTS = "tests/st/results.json"
VALUES = "values.zip"  # beside the results
WRONG_ON_CARD = "wrong on the card"  # the cause of a failure


@dataclass(frozen=True)
class CardRun:
    """One case, as the card ran it."""

    case: Case
    microseconds: float | None
    fault: str  # empty if it passed the project's own rules
    outputs: Mapping[str, bytes]  # empty if its values were not saved


@dataclass(frozen=True)
class CardResults:
    runs: Sequence[CardRun] = ()
    notes: Sequence[str] = ()
    status: int = 0  # with which the program that ran the cases ended

    @property
    def failures(self) -> list[Verdict]:
        found = [Verdict(run.case, FAILED, run.fault, WRONG_ON_CARD) for run in self.runs if run.fault]
        if self.status:
            reason = f"on your card, the program that runs the cases ended with the status {self.status}"
            found.append(Verdict(Case("the run on your card", {}), FAILED, reason, WRONG_ON_CARD))
        return found


@dataclass(frozen=True)
class Difference:
    """Between the card's elements of one output and the simulator's. Any two NaN count as the same."""

    elements: int
    differing: int
    max_ulp: float  # for integers, the largest difference
    index: list[int]  # of the element that differs most
    card: float
    simulator: float


@dataclass(frozen=True)
class Comparison:
    case: Case
    differences: Mapping[str, Difference] = field(default_factory=dict)  # of the outputs that differ
    obstacle: str = ""  # why the two could not be compared, if they could not

    @property
    def agrees(self) -> bool:
        return not self.differences and not self.obstacle


def results_for(subject: Subject, named: Path | None) -> CardResults:
    """Those in the file that the user has `named`, or else a folder's own. A simulated run has none."""
    path = named or (subject.folder / OWN_RESULTS if isinstance(subject, FolderSubject) else None)
    if path is None or not (named or path.is_file()):
        return CardResults()
    try:
        results = json.loads(tables.read_bytes(path))
        if results["version"] != 1:
            raise ValueError(f"its version is {results['version']}, and this Opwright reads 1")
        if results["simulated"]:
            return CardResults(notes=[f"{path} is of a simulated run, so nothing is compared with a card"])
        _check_operator(subject, results)
        if _is_of_other_code(subject, results):
            reason = "the folder's host or kernel code has changed since it was saved"
            if named:
                raise ValueError(reason)
            return CardResults(notes=[f"{path} is left out, because {reason}"])
        if not results["cases"]:
            raise ValueError("it has no cases")
        return replace(_read(subject, results, path.with_name(VALUES)), status=int(results["runner_status"]))
    except ArgumentError:
        raise
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        zipfile.BadZipFile,
    ) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise ArgumentError(
            f"{path} cannot give the card's results: {reason}. Pass what tests/st/run.py saved for this code."
        ) from None


def repeating_command(subject: Subject) -> str:
    """It runs every case, because its results replace the earlier ones."""
    assert subject.chip
    folder = subject.folder if isinstance(subject, FolderSubject) else Path()
    return shlex.join(["python3", str(folder / "tests/st/run.py"), "--soc", subject.chip.name])


def code_digest(folder: Path) -> str:
    """As run.py computes it. It does not depend on the ends of lines, which git may convert."""
    digest = hashlib.sha256()
    paths = [path for path in folder.glob("op_*/**/*") if path.suffix in (".h", ".cpp")]
    for path in sorted(paths, key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _check_operator(subject: Subject, results: Mapping[str, Any]) -> None:
    op_type, soc = results["op_type"], results["soc"]
    own_place = subject.chip.name if subject.chip else subject.back_end
    if (op_type, chips.canonical(soc)) != (subject.op_type, own_place):
        raise ValueError(f"it is of {op_type} on {soc}, not of {subject.op_type} on {own_place}")


def _is_of_other_code(subject: Subject, results: Mapping[str, Any]) -> bool:
    if not isinstance(subject, FolderSubject) or "code_sha256" not in results:
        return False
    return bool(results["code_sha256"] != code_digest(subject.folder))


def _read(subject: Subject, results: Mapping[str, Any], values: Path) -> CardResults:
    if "values_sha256" not in results or not values.is_file():
        runs = [_run(subject, record, None) for record in results["cases"]]
        return CardResults(runs, [f"the card's values are not compared, because its run has no {VALUES} beside it"])
    with values.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != results["values_sha256"]:
            raise ValueError(f"the {VALUES} beside it is of another run")
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > judging.memory():
                raise ValueError(f"the {VALUES} beside it does not fit in memory")
            return CardResults([_run(subject, record, archive) for record in results["cases"]])


def _run(subject: Subject, record: Mapping[str, Any], archive: zipfile.ZipFile | None) -> CardRun:
    saved = zipfile.Path(archive) / record["values"] if archive and record["values"] else None
    inputs = {}
    for name in subject.inputs:
        if record["shapes"][name] is None:  # an optional input that is left out
            continue
        dtype, shape = _dtype(record["dtypes"][name]), tuple(map(int, record["shapes"][name]))
        value = float(record["scalars"].get(name, 1))
        given = Given(dtype, shape, "uniform", (value, value))
        if saved:
            elements = np.frombuffer(_saved_file(saved, f"{name}.bin"), dtype).reshape(shape)
            given = Given(dtype, shape, stored=(f"{VALUES}/{saved.name}/{name}.bin", elements))
        inputs[_member(subject, name)] = given
    if unknown := record["attributes"].keys() - subject.kinds.keys():
        raise ValueError(f"it gives the attribute {min(unknown)}, which {subject.op_type} does not have")
    attributes = {name: subject.kinds[name](value) for name, value in record["attributes"].items()}
    outputs = {}
    for name, errors in record["errors"].items():
        if saved and "fault" not in errors:
            outputs[_member(subject, name)] = _saved_file(saved, f"{name}.out.bin")
    microseconds = None if record["time_us"] is None else float(record["time_us"])
    return CardRun(Case(str(record["name"]), inputs, attributes), microseconds, _fault(record), outputs)


def _saved_file(folder: zipfile.Path, name: str) -> bytes:
    if not (folder / name).exists():
        raise ValueError(f"the {VALUES} beside it lacks {folder.name}/{name}")
    return (folder / name).read_bytes()


def _dtype(name: str) -> DType:
    if (dtype := tensor_types.parse(name)) is None:
        raise ValueError(f"{name} is no dtype")
    return dtype


def _member(subject: Subject, name: str) -> str:
    """In a project's own cases, each list has one member."""
    return f"{name}.0" if name in subject.lists else name


def _fault(record: Mapping[str, Any]) -> str:
    for name, errors in record["errors"].items():
        if "fault" in errors:
            return f"on your card, {name} has no result: {errors['fault']}"
        if not errors["passed"]:
            return f"on your card, {name} is outside the tolerance, with errors up to {errors['max_absolute']:.3g}"
    return "" if record["verdict"] == "passed" else "it failed on your card"


def compared(subject: Subject, run: CardRun) -> Comparison:
    """Simulates the case on the inputs that the card had."""
    case, tensors = run.case, run.case.tensors(0)
    if exclusion := subject.exclusion(tensors, case.attributes):
        return Comparison(case, obstacle=f"the simulator does not run it: {exclusion}")
    try:
        ran = subject.run(tensors, case.attributes, on_device=True)
    except Exception as error:
        if not faults.is_of_one_case(error):
            raise
        return Comparison(case, obstacle=f"the simulator does not run it: {faults.described(error)}")
    if ran.findings:
        return Comparison(case, obstacle=f"the simulator has a finding: {str(ran.findings[0]).splitlines()[0]}")
    differences = {}
    for name, data in run.outputs.items():
        simulated = ran.outputs.get(name, np.empty(0))  # an empty tensor may be left out
        if simulated.nbytes != len(data):
            return Comparison(case, obstacle=f"{name} has another size in the simulator")
        if difference := _difference(data, simulated):
            differences[name] = difference
    return Comparison(case, differences)


def _difference(data: bytes, simulated: Array) -> Difference | None:
    on_card, flat = np.frombuffer(data, simulated.dtype), simulated.ravel()
    bits = np.dtype(f"u{flat.itemsize}")
    differs = on_card.view(bits) != flat.view(bits)
    differs &= ~(np.isnan(on_card) & np.isnan(flat))
    places = np.flatnonzero(differs)
    if not places.size:
        return None
    if flat.dtype in dtypes.INTEGERS or flat.dtype == dtypes.bool_:
        distances = np.abs(on_card[places].astype(object) - flat[places].astype(object))  # float64 would round int64
    else:
        distances = ulp_error(on_card[places], flat[places].astype(float))
    worst = places[distances.argmax()]
    return Difference(
        elements=flat.size,
        differing=places.size,
        max_ulp=float(distances.max()),
        index=[int(index) for index in np.unravel_index(worst, simulated.shape)],
        card=on_card[worst].item(),
        simulator=flat[worst].item(),
    )
