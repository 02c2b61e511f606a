"""Finds the calls that a folder's author has written down, in its case files or in its aclnn example."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from opwright.check import binding, case_files, usage
from opwright.check.cases import Case, Given
from opwright.check.folder_subject import FolderSubject
from opwright.check.usage import Usage
from opwright.errors import ArgumentError, OpwrightError
from opwright.sim import Simulator

_EXAMPLE_SECONDS = 20


def files_of_cases(folder: Path) -> list[Path]:
    found = [*folder.glob("cases.*"), *folder.glob("tests/cases.*"), *sorted(folder.glob("tests/st/**/*"))]
    return [p for p in found if p.suffix.lower() in (".csv", ".xlsx", ".json") and p.name != "results.json"]


def examples(folder: Path) -> list[Path]:
    return sorted(folder.glob("examples/**/test_aclnn*.cpp"))


def usage_of(subject: FolderSubject) -> tuple[Usage, list[str]]:
    """From the first file that shows any call, and why each one before it does not."""
    notes = []
    for path in [*files_of_cases(subject.folder), *examples(subject.folder)]:
        name = path.relative_to(subject.folder).as_posix()
        try:
            calls = _example_calls(subject, path) if path.suffix == ".cpp" else _listed_calls(subject, path)
        except OpwrightError as error:
            notes.append(f"{name} gives no shapes or ranges: {' '.join(str(error).splitlines()[:2])}")
            continue
        if (found := usage.of_calls(calls, name)).calls:
            return found, notes
        notes.append(f"{name} gives no shapes or ranges, since none of its calls fits the operator's definition")
    return Usage(), notes


def _listed_calls(subject: FolderSubject, path: Path) -> list[Case]:
    cases = binding.bound(subject, case_files.read(path).cases, {})
    required = {*subject.inputs} - {*subject.optional}
    return [case for case in cases if not case.skipped and required <= case.inputs.keys()]


def _example_calls(subject: FolderSubject, path: Path) -> list[Case]:
    """The example runs in a scratch folder, as far as its first call of the operator."""
    assert subject.chip
    calls = []

    class Listener(Simulator):
        def _planned(self, host: Any, tensors: Mapping[str, Any], attributes: Any, *_: Any, **__: Any) -> NoReturn:
            inputs = {name: _recipe(tensors[name]) for name in subject.inputs if name in tensors}
            calls.append(Case("the example's call", inputs, dict(attributes)))
            raise ArgumentError("the call is only noted")

    listener, path = Listener(subject.folder, subject.chip.name, **subject.options), path.resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        listener.run_example(path, timeout=_EXAMPLE_SECONDS)
    return [call for call in calls if subject.row_with({name: g.dtype for name, g in call.inputs.items()})]


def _recipe(array: Any) -> Given:
    values = np.asarray(array).astype(float)
    finite = values[np.isfinite(values)]
    bounds = (finite.min(), finite.max()) if finite.size else (0, 0)
    return Given(array.dtype, array.shape, "uniform", tuple(float(f"{bound:.7g}") for bound in bounds))
