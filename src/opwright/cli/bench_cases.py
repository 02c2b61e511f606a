"""`opwright bench --cases`."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opwright.bench import sides
from opwright.bench.measurement import Benchmark
from opwright.check import binding, case_files
from opwright.check.cases import Case
from opwright.check.family_subject import subject_of
from opwright.cli import files, operators
from opwright.errors import ArgumentError
from opwright.language.pytorch.family import TorchFamily
from opwright.sim.definition import grouped


def case_jobs(ops: Sequence[str], path: Path, golden: str | None, guard: files.Guard) -> list[Benchmark]:
    if len(ops) != 1 or not sides.installed("torch"):
        raise ArgumentError("--cases times one operator beside PyTorch. Name one, and install opwright[torch].")
    from opwright.bench import functions
    from opwright.check.torch_golden import TorchGolden

    guard.reads("the --cases file", [path])
    listed = case_files.read(path)
    operator = operators.find_any(ops[0], guard, listed.numbers)
    peer = operators.find_any(golden, guard, listed.numbers) if golden else operator
    if not isinstance(peer, TorchFamily):
        raise ArgumentError(
            f"{golden or ops[0]} is no PyTorch function. Name one to time, with --golden FILE.py:FUNCTION."
        )
    subject = subject_of(operator, "cpu")
    subject.golden = TorchGolden(peer._function)

    def arguments(case: Case) -> dict[str, Any]:
        return {**grouped(subject.within(case).prepared(case.tensors(0), case.attributes)), **case.attributes}

    cases = binding.bound(subject, listed.cases, {})
    if skipped := next((case for case in cases if case.skipped), None):
        raise ArgumentError(f"{path}: {skipped.name} cannot be timed, since {skipped.skipped}. Remove it.")
    return [
        functools.partial(
            functions.measure,
            f"{subject.op_type}, {case.name}",
            operator,
            peer._function,
            functools.partial(arguments, case),
        )
        for case in cases
    ]
