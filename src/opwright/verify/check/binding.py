"""Fits the cases of a file to an operator's own inputs and attributes."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from opwright import chips
from opwright.errors import ArgumentError, brief, listing
from opwright.spelling import plain
from opwright.verify.check.case_files import Listed
from opwright.verify.check.cases import Case, Given
from opwright.verify.check.subjects import Attributes, Subject

_AXIS = re.compile("dims?|dimensions?|ax[ie]s")
_TRUTH = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
_WANTED = {bool: "True or False", int: "a whole number", float: "a number", list: "a list of numbers"}


class _UnfitError(Exception):
    """A case is well formed, and asks for what the operator does not have."""


def bound(subject: Subject, listed: Sequence[Listed], fixed: Attributes) -> list[Case]:
    """In a file of several operators, the cases of the others are skipped."""

    def is_ours(case: Listed) -> bool:
        return plain(case.operator).removeprefix("aclnn") == plain(subject.op_type)

    mixed = any(map(is_ours, listed))
    cases = []
    for case in listed:
        other = f"it is for {case.operator}" if mixed and case.operator and not is_ours(case) else ""
        reason = case.skipped or other or _other_chip(subject, case.socs)
        try:
            cases.append(Case(case.name, {}, skipped=reason) if reason else _case(subject, case, fixed))
        except ValueError as error:
            raise ArgumentError(f"{case.place}: {error}. Mend or remove that case.") from None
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
    inputs: dict[str, Given] = {}
    try:
        named, unnamed = _numbers(subject, listed)
        tensors = _tensors(subject, listed, named)
        inputs = {name: given for name, given in tensors.items() if given}
        free = [name for name in (*subject.inputs, *subject.kinds) if name not in named and name not in tensors]
        if len(unnamed) > len(free):
            raise _UnfitError(f"the operator has no attribute to take {brief(unnamed[len(free)])}")
        named |= dict(zip(free, unnamed, strict=False))

        row = subject.row_with({name: given.dtype for name, given in inputs.items()})
        if row is None:
            raise _UnfitError(f"the operator does not take {listing([g.dtype.name for g in inputs.values()], 'and')}")
        for name in (name for name in subject.inputs if named.get(name) is not None):
            if isinstance(named[name], list | dict):
                raise _UnfitError(f"it gives the elements of {name}, which only a number can do here")
            value = _typed(name, float, named[name])
            inputs[name] = Given(row[name], inputs[name].shape if name in inputs else (1,), "uniform", (value, value))
        attributes = {n: _typed(n, kind, named[n]) for n, kind in subject.kinds.items() if named.get(n) is not None}
    except _UnfitError as reason:
        return Case(listed.name, inputs, skipped=str(reason))
    ordered = {name: inputs[name] for name in subject.inputs if name in inputs}
    return Case(listed.name, ordered, attributes | dict(fixed))


def _numbers(subject: Subject, listed: Listed) -> tuple[dict[str, Any], list[Any]]:
    """Those with a name, by the operator's own names, and then those without."""
    named, names = {}, [*subject.inputs, *subject.kinds]
    for name, value in listed.numbers:
        if own := _own_name(name, names):
            if own in named:
                raise ValueError(f"{own} is given twice")
            named[own] = value
    for name in (name for name, _ in listed.numbers if name and not _own_name(name, names)):
        if near := _nearest(name, [own for own in subject.kinds if own not in named], 0.65):
            raise ValueError(f"{subject.op_type} has no attribute {name!r}, but it has {near}")
        raise _UnfitError(f"the operator has no attribute {name}")
    return named, [value for name, value in listed.numbers if not name]


def _tensors(subject: Subject, listed: Listed, numbers: Mapping[str, Any]) -> dict[str, Given | None]:
    """One with an input's name is that input. The others fill the remaining inputs in order."""
    found: dict[str, Given | None] = {}
    others = []
    for name, given in zip(listed.tensor_names or [""] * len(listed.tensors), listed.tensors, strict=True):
        if own := _own_name(name, subject.inputs):
            if own in found:
                raise ValueError(f"{own} is given twice")
            found[own] = given
        elif not _own_name(name, ["out", "output", *subject.outputs]):
            others.append((name, given))
    places = [name for name in subject.inputs if name not in found]
    if len(others) < len(places):
        places = [name for name in places if name not in numbers]
    if any(given for _, given in others[len(places) :]):
        raise _UnfitError(f"it has {len(found) + len(others)} inputs, and the operator {len(found) + len(places)}")
    for place, (name, given) in zip(places, others, strict=False):
        if (near := _nearest(name, places, 0.8)) not in ("", place) and not _nearest(name, [place], 0.8):
            raise ValueError(f"the input {name!r} looks like a misspelt {near}, but stands in the place of {place}")
        found[place] = given
    return found


def _nearest(name: str, names: Sequence[str], likeness: float) -> str:
    """The one of `names` that `name` may be a slip for, if any."""
    spellings = {spelling(own): own for own in names for spelling in (plain, _stem)}
    return next((spellings[near] for near in difflib.get_close_matches(plain(name), spellings, 1, likeness)), "")


def _own_name(name: str, names: Collection[str]) -> str:
    """The one of `names` that is meant, if any. The aclnn layer spells some in its own way."""
    for spelling in (plain, _stem):
        if len(found := [own for own in names if name and spelling(own) == spelling(name)]) == 1:
            return found[0]
    return name if name in names else ""


def _stem(name: str) -> str:
    stem = re.sub("(?<=.)(ref|optional|tensor)$", "", plain(name))
    return {"eps": "epsilon", "keepdim": "keepdims"}.get(stem, "axis" if _AXIS.fullmatch(stem) else stem)


def _typed(name: str, kind: type, value: Any) -> Any:
    """A file may have 0.0 or "0" for 0, and one number for a list of one."""
    if kind is str:
        if not isinstance(value, str):
            raise _UnfitError(f"it gives a number for {name}, where the operator takes a word")
        return value
    if kind is list:
        return [_number(name, kind, item) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, list):
        if len(value) != 1:
            raise _UnfitError(f"it gives a list for {name}, where the operator takes one value")
        (value,) = value
    found = _TRUTH.get(str(value).strip().lower()) if kind is bool else _number(name, kind, value)
    if found is None or (kind is int and not isinstance(found, int)):
        raise ValueError(f"{name} is {brief(value)}, and not {_WANTED[kind]}")
    return found


def _number(name: str, kind: type, value: Any) -> float:
    """It is an int if it is whole, unless `kind` is float."""
    try:
        number = value if isinstance(value, int) else float(value)
        if kind is float:
            return float(number)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"{name} is {brief(value)}, and not {_WANTED[kind]}") from None
    return int(number) if isinstance(number, int) or number.is_integer() else number
