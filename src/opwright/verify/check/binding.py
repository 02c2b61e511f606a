"""Fits the cases of a file to an operator's own inputs and attributes."""

import contextlib
from collections.abc import Sequence
from typing import Any

from opwright import chips
from opwright.errors import listing
from opwright.spelling import plain
from opwright.verify.check.case_files import Listed
from opwright.verify.check.cases import Case, Given
from opwright.verify.check.subjects import Attributes, Subject


def bound(subject: Subject, listed: Sequence[Listed], fixed: Attributes) -> list[Case]:
    """In a file of several operators, the cases of the others are skipped."""

    def is_ours(case: Listed) -> bool:
        return plain(case.operator).removeprefix("aclnn") == plain(subject.op_type)

    mixed = any(map(is_ours, listed))
    cases = []
    for case in listed:
        other = f"it is for {case.operator}" if mixed and case.operator and not is_ours(case) else ""
        reason = case.skipped or other or _other_chip(subject, case.socs)
        cases.append(Case(case.name, {}, skipped=reason) if reason else _case(subject, case, fixed))
    return cases


def _other_chip(subject: Subject, socs: Sequence[str]) -> str:
    if not subject.chip:
        return ""
    names = [chips.canonical(soc) for soc in socs]
    wanted = [name for name in names if not name.startswith("-")] or [subject.chip.name]
    if any(name.startswith(subject.chip.name) for name in wanted) and f"-{subject.chip.name}" not in names:
        return ""
    return f"it is for the chips {', '.join(socs)}"


def _case(subject: Subject, listed: Listed, fixed: Attributes) -> Case:
    known = {plain(name): name for name in (*subject.inputs, *subject.kinds)}
    named = {known[plain(name)]: value for name, value in listed.numbers if plain(name) in known}
    places = (
        subject.inputs if len(listed.tensors) >= len(subject.inputs) else [n for n in subject.inputs if n not in named]
    )
    inputs = {name: given for name, given in zip(places, listed.tensors, strict=False) if given}
    if any(listed.tensors[len(places) :]):
        return Case(listed.name, inputs, skipped=f"it has {len(listed.tensors)} inputs, and the operator {len(places)}")
    free = (name for name in (*places[len(listed.tensors) :], *subject.kinds) if name not in named)
    for name, value in listed.numbers:
        if plain(name) not in known:
            if name or not (name := next(free, "")):
                return Case(
                    listed.name, inputs, skipped=f"the operator has no attribute {name or 'to take ' + repr(value)}"
                )
            named[name] = value

    row = subject.row_with({name: given.dtype for name, given in inputs.items()})
    if row is None:
        types = listing([given.dtype.name for given in inputs.values()], "and")
        return Case(listed.name, inputs, skipped=f"the operator does not take {types}")
    for name in (name for name in subject.inputs if name in named):
        if type(value := _typed(float, named.pop(name))) is not float:
            return Case(
                listed.name, inputs, skipped=f"it gives the elements of {name}, which only a number can do here"
            )
        inputs[name] = Given(row[name], inputs[name].shape if name in inputs else (1,), "uniform", (value, value))
    attributes = {name: _typed(subject.kinds[name], value) for name, value in named.items() if value is not None}
    return Case(
        listed.name, {name: inputs[name] for name in subject.inputs if name in inputs}, attributes | dict(fixed)
    )


def _typed(kind: type, value: Any) -> Any:
    """What cannot be read as `kind` stays as it is, for the operator to refuse."""
    if kind is bool:
        return {"true": True, "1": True, "false": False, "0": False}.get(str(value).lower(), value)
    if kind is float or (kind is int and isinstance(value, str)):
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            return kind(value)
    return value
