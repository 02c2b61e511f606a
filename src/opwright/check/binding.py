"""Fits the cases of a file to an operator's own inputs and attributes."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opwright import chips
from opwright.check.cases import Case, Given, unfit_elements
from opwright.check.listed import Listed, Stated, as_list
from opwright.check.subjects import Attributes, Subject
from opwright.check.ties import Ties
from opwright.dtypes import DType
from opwright.errors import ArgumentError, brief, listing
from opwright.sim.definition import Expected, parameter_of
from opwright.sim.tensor_types import FORMATS
from opwright.spelling import plain

_AXIS = re.compile("dims?|dimensions?|ax[ie]s")
_TRUTH = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
_WANTED = {bool: "True or False", int: "a whole number", float: "a number", list: "a list of numbers"}


class _UnfitError(Exception):
    """A case is well formed, and asks for what the operator does not have."""


def bound(
    subject: Subject, listed: Sequence[Listed], fixed: Attributes, ties: Mapping[int, Ties] | None = None
) -> list[Case]:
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
    return [replace(case, ties=ties or {}) for case in cases]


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
        named, unnamed, ignored = _numbers(subject, listed)
        places = _places(subject, listed, named)
        inputs = _members(subject, {name: listed.tensors[place] for name, place in places.items()})
        free = [name for name in (*subject.inputs, *subject.kinds) if name not in named and name not in places]
        if len(unnamed) > len(free):
            raise _UnfitError(f"the operator has no attribute to take {brief(unnamed[len(free)])}")
        named |= dict(zip(free, unnamed, strict=False))

        constants = [name for name in subject.inputs if named.get(name) is not None]
        row = _row(subject, inputs, constants)
        inputs |= {name: _constant(name, named[name], row[name], inputs.get(name)) for name in constants}
        attributes = {n: _typed(n, kind, named[n]) for n, kind in subject.kinds.items() if named.get(n) is not None}
        outputs, formats = _outputs(subject, listed), _formats(subject, listed, places)
    except _UnfitError as reason:
        return Case(listed.name, inputs, skipped=str(reason))
    ordered = dict(sorted(inputs.items(), key=lambda pair: subject.inputs.index(parameter_of(pair[0]))))
    return Case(listed.name, ordered, attributes | dict(fixed), outputs=outputs, formats=formats, ignored=ignored)


def _members(subject: Subject, tensors: Mapping[str, Stated]) -> dict[str, Given]:
    """A list's members get names of their own."""
    found: dict[str, Given] = {}
    for name, stated in tensors.items():
        members = as_list(stated) if stated else []
        if name in subject.lists:
            found |= {f"{name}.{place}": member for place, member in enumerate(members)}
        elif len(members) > 1:
            raise _UnfitError("it has a list of tensors")
        elif members:
            found[name] = members[0]
    return found


def _row(subject: Subject, inputs: Mapping[str, Given], constants: Collection[str]) -> Mapping[str, DType]:
    """An input whose elements are given may have another dtype than its file says."""
    types = {parameter_of(name): given.dtype for name, given in inputs.items()}
    for known in (types, {name: dtype for name, dtype in types.items() if name not in constants}):
        if (row := subject.row_with(known)) is not None:
            return row
    raise _UnfitError(f"the operator does not take {listing([dtype.name for dtype in types.values()], 'and')}")


def _constant(name: str, value: Any, dtype: DType, stated: Given | None) -> Given:
    """An input whose elements stand among the attributes. One number fills it."""
    elements = np.array(value, object)
    numbers = tuple(_number(name, int if dtype.kind in "iu" else float, element) for element in elements.flat)
    if unfit := unfit_elements(dtype, numbers):
        if unfit[0] % 1:
            raise ValueError(f"{name} has {unfit[0]}, and not a whole number")
        raise _UnfitError(f"{name} has {unfit[0]}, which {dtype} cannot hold")
    if not isinstance(value, list):
        return Given(dtype, stated.shape if stated else (1,), "uniform", numbers * 2)
    keeps_shape = stated and stated.size == elements.size and elements.ndim == 1
    return Given(dtype, stated.shape if stated and keeps_shape else elements.shape, "values", numbers)


def _outputs(subject: Subject, listed: Listed) -> dict[str, Expected]:
    if not subject.takes_layouts:
        return {}
    stated = {n: each for n, each in zip(subject.outputs, listed.outputs, strict=False) if n not in subject.inputs}
    return {name: Expected(given.dtype, given.shape) for name, given in _members(subject, stated).items()}


def _formats(subject: Subject, listed: Listed, places: Mapping[str, int]) -> dict[str, str]:
    of_inputs, of_outputs = listed.formats if subject.takes_layouts else ((), ())
    stated = dict(zip(subject.outputs, of_outputs, strict=False))
    stated |= {name: of_inputs[place] for name, place in places.items() if of_inputs}
    formats = {name: spelling.strip().upper() for name, spelling in stated.items()}
    if unknown := {*formats.values()} - FORMATS.keys():
        raise _UnfitError(f"the simulator has no format {min(unknown)}")
    return {name: spelling for name, spelling in formats.items() if spelling != "ND"}


def _numbers(subject: Subject, listed: Listed) -> tuple[dict[str, Any], list[Any], tuple[str, ...]]:
    """Those with a name, by the operator's own names; those without; and the names that the operator lacks.

    TTK passes over such a name in a kernel's case, which is one that states its outputs.
    """
    named, names = {}, [*subject.inputs, *subject.kinds]
    for name, value in listed.numbers:
        if own := _own_name(name, names):
            if own in named:
                raise ValueError(f"{own} is given twice")
            named[own] = value
    others = tuple(name for name, _ in listed.numbers if name and not _own_name(name, names))
    for name in others:
        attributes, inputs = ([own for own in side if own not in named] for side in (subject.kinds, subject.inputs))
        if near := _nearest(name, attributes, 0.65) or _nearest(name, inputs, 0.85):
            raise ValueError(f"{subject.op_type} has no attribute {name!r}, but it has {near}")
        if not (listed.outputs and subject.takes_layouts):
            raise _UnfitError(f"the operator has no attribute {name}")
    return named, [value for name, value in listed.numbers if not name], others


def _places(subject: Subject, listed: Listed, numbers: Mapping[str, Any]) -> dict[str, int]:
    """Where each input stands among the tensors. One with its name is that input. The others follow in order."""
    found: dict[str, int] = {}
    others = []
    for place, name in enumerate(listed.tensor_names or [""] * len(listed.tensors)):
        if own := _own_name(name, subject.inputs):
            if own in found:
                raise ValueError(f"{own} is given twice")
            found[own] = place
        elif not _own_name(name, ["out", "output", *subject.outputs]):
            others.append((name, place))
    free = [name for name in subject.inputs if name not in found]
    unnamed = [name for name in free if name not in numbers]
    if len(others) < len(free) and not any(listed.tensors[place] for _, place in others[len(unnamed) :]):
        free = unnamed  # otherwise an absent input has kept its place in the list too
    if any(listed.tensors[place] for _, place in others[len(free) :]):
        raise _UnfitError(f"it has {len(found) + len(others)} inputs, and the operator {len(found) + len(free)}")
    for own, (name, place) in zip(free, others, strict=False):
        if (near := _nearest(name, free, 0.8)) not in ("", own) and not _nearest(name, [own], 0.8):
            raise ValueError(f"the input {name!r} looks like a misspelt {near}, but stands in the place of {own}")
        found[own] = place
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
    if kind is object:
        return value
    if kind in (str, np.dtype):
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
