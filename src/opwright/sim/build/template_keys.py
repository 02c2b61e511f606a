"""Decodes a tiling key into the template arguments of a kernel, by the fields that ASCENDC_TPL_ARGS_DECL declares."""

from collections.abc import Mapping
from typing import Any

from opwright.sim.build.errors import CallError
from opwright.sim.tensor_types import BY_NUMBER

_INTEGER, _PLAIN, _DATA_TYPE, _BOOL = range(4)  # as `sim::KeyField::Kind`
_ANY_OF_A_TENSOR = 100_000_000  # ASCENDC_TPL_INPUT and ASCENDC_TPL_OUTPUT start here


def arguments(plan: Mapping[str, Any]) -> list[str]:
    """The template's arguments, as C++."""
    rest = plan["key"]
    decoded = []
    for field in plan["key_fields"]:
        rest, part = divmod(rest, 2 ** field["bits"])
        if field["kind"] == _INTEGER and part < len(field["values"]):
            decoded.append(str(field["values"][part]))
        elif field["kind"] == _DATA_TYPE and part in BY_NUMBER:
            decoded.append(BY_NUMBER[part].cpp)
        elif field["kind"] == _BOOL or (field["kind"] == _PLAIN and _declares(field["values"], part)):
            decoded.append(str(part))
    if rest or not decoded or len(decoded) < len(plan["key_fields"]):
        raise CallError(f"the tiling key {plan['key']} selects no kernel. Set one that ASCENDC_TPL_ARGS_DECL declares.")
    return decoded


def numbers_by_name(plan: Mapping[str, Any]) -> dict[str, int]:
    """The template's arguments that are numbers."""
    pairs = zip(plan["key_fields"], arguments(plan), strict=True)
    return {field["name"]: int(argument) for field, argument in pairs if argument.isdigit()}


def _declares(values: list[int], value: int) -> bool:
    return value in values or max(values, default=_ANY_OF_A_TENSOR) >= _ANY_OF_A_TENSOR
