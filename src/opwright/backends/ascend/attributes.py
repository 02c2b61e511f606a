"""An operator's attributes as CANN has them: their types, defaults and values."""

import contextlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.chips.data_types import BY_NUMBER
from opwright.errors import ArgumentError, EmitError, brief, listing
from opwright.ir.signature import REQUIRED, Attribute, AttributeValue

_OWN_NAMES = """context dtypeMode executor member members op pipe scalars shapes stream tiling tilingData
tilingPointer turn user variant workspace workspaceSize"""
TAKEN = cpp.RESERVED | frozenset(_OWN_NAMES.split())  # names that a tensor's or an attribute's variable must avoid
_TRUTH = {"true": True, "false": False}
_KINDS = {bool: "Bool", int: "Int", float: "Float", str: "String", np.dtype: "Int"}
_CPP_TYPES = {"Bool": "bool", "Int": "int64_t", "Float": "float", "String": "std::string"}
_NUMBERS = {dtype: number for number, dtype in BY_NUMBER.items()}


@dataclass(frozen=True)
class OpAttribute:
    """An attribute. For one that selects a trace, `choices` are the values that have a kernel."""

    name: str
    declared: Attribute
    default: AttributeValue
    choices: tuple[AttributeValue, ...]

    @property
    def variable(self) -> str:
        name = cpp.camel(self.name)
        return f"{name}Attr" if name in TAKEN else name

    @property
    def is_required(self) -> bool:
        return self.default is REQUIRED

    @property
    def is_list(self) -> bool:
        return self.declared.type is list

    @property
    def kind(self) -> str:
        """The attribute's type, as an `OpDef` names it."""
        return f"List{_KINDS[self.declared.items]}" if self.is_list else _KINDS[self.declared.type]

    @property
    def cpp_type(self) -> str:
        item = _CPP_TYPES[self.kind.removeprefix("List")]
        return f"std::vector<{item}>" if self.is_list else item

    @property
    def declares_default(self) -> bool:
        """Whether the `OpDef` has the default. CANN's build pastes that into C++, Python and an INI file as it prints.

        It prints a float with six digits, and a string without escapes.
        """
        if self.is_required:
            return False
        default = self.carried(self.default)
        return all(map(_survives_printing, default if self.is_list else [default]))

    def carried(self, value: AttributeValue) -> Any:
        """The value that CANN is given. None is an empty list or string, and a dtype is its `ge::DataType`."""
        if self.is_list:
            return [self.declared.items(item) for item in value or ()]
        if self.declared.type is np.dtype:
            return _NUMBERS[dtypes.parse(value)]  # type: ignore[index]
        return "" if value is None else self.declared.type(value)

    def literal(self, value: AttributeValue) -> str:
        """The C++ literal for `value`. CANN holds a float in 32 bits, and an int in 64."""
        carried = self.carried(value)
        return cpp.braced(map(_literal, carried)) if self.is_list else _literal(carried)

    def test(self, value: AttributeValue) -> str:
        """The host's test that the attribute has `value`."""
        member = f"call.{self.variable}"
        if self.kind == "Bool":
            return member if value else f"!{member}"
        if self.kind == "Float":
            member = f"static_cast<float>({member})"
        if self.is_list:
            return f"{member} == {self.cpp_type}{self.literal(value)}"
        return f"{member} == {self.literal(value)}"


def as_carried(attribute: Attribute, values: Sequence[AttributeValue]) -> Attribute | None:
    """`attribute`, with a type that holds all `values`. It is None for a single value that CANN has no type for."""
    given = [value for value in values if value is not None]
    kind: type | None = attribute.type
    items = attribute.items
    if attribute.takes_any:
        if given:
            kind = _type_of(given)
        elif kind not in (str, list):
            kind = None
        if kind is int and attribute.type is float:
            kind = float
        items = _type_of([item for value in given for item in value] or [0]) if kind is list else float
    has_none = len(given) < len(values)
    if kind is None or (kind is list and items not in (int, float)) or (has_none and kind not in (str, list)):
        if len(set(map(repr, values))) == 1:
            return None
        raise EmitError(
            f"its attribute {attribute.name} is {listing([brief(value) for value in dict.fromkeys(values)], 'and')}, "
            "and no type of CANN's holds all of those. Emit it for one of them."
        )
    if has_none and any(not value for value in given):
        raise EmitError(f"CANN cannot tell None from an empty {attribute.name}. Emit it for one of the two.")
    return replace(attribute, type=kind, items=items)


def typed_default(name: str, attribute: Attribute, value: Any) -> AttributeValue:
    """A prototype's default in the attribute's type. msopgen's files often have it as text."""
    if value is None:
        return REQUIRED
    kind = attribute.type
    typed = value
    if kind is list and isinstance(value, list | tuple):
        return tuple(typed_default(name, replace(attribute, type=attribute.items), item) for item in value)
    if kind is np.dtype and (dtype := dtypes.parse(value)):
        return dtype
    if kind is bool:
        typed = _TRUTH.get(str(value).lower(), value)
    elif kind in (int, float) and (isinstance(value, str) or (kind is float and type(value) is int)):
        with contextlib.suppress(ValueError, OverflowError):
            typed = kind(value)
    if type(typed) is not kind or (attribute.choices and typed not in attribute.choices):
        wanted = listing([repr(choice) for choice in attribute.choices]) or f"a {kind.__name__}"
        raise ArgumentError(f"the default of {name} is {brief(value)}. Give {wanted}.")
    return typed


def _type_of(values: Sequence[Any]) -> Any:
    kinds = {list if isinstance(value, tuple) else type(value) for value in values}
    if not kinds & {bool, int, float, str, list} and all(dtypes.parse(value) for value in values):
        return np.dtype
    if kinds == {int, float}:
        return float
    return next((kind for kind in (bool, int, float, str, list) if kinds == {kind}), None)


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return cpp.string(value)
    return cpp.literal(value, {bool: dtypes.bool_, int: dtypes.int64, float: dtypes.float32}[type(value)])


def _survives_printing(value: Any) -> bool:
    if isinstance(value, float):
        single = dtypes.convert(value, dtypes.float32)
        is_negative_zero = single == 0 and math.copysign(1, single) < 0  # its "-0" is an integer
        printed = dtypes.convert(float(f"{single:.6g}"), dtypes.float32)
        return math.isfinite(single) and bool(printed == single) and not is_negative_zero
    if isinstance(value, str):
        return value.isprintable() and value == value.strip() and not re.search(r'["\\=]', value)
    return bool(value > -(2**63))  # the least int64 has no literal, since its digits alone overflow
