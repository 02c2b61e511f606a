"""Reads the tiling data by field, with the layout that the kernel's debugging information gives its struct."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile

from opwright import dtypes

_MARKER = "opwright_tiling"  # in kernel.h
_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_enumeration_type")
_STRUCTS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_KINDS = {2: "b", 4: "f", 5: "i", 6: "i"}  # NumPy's, by DW_AT_encoding. The others are unsigned.
_SMALL_FLOATS = {"Float16<5>": dtypes.float16, "Float16<8>": dtypes.bfloat16}  # in numbers.h


def by_field(program: Path, markers: Sequence[int], data: bytes) -> dict[str, dict[str, Any]]:
    """The values of each struct that the kernel has read `data` as. `markers` are their variables' addresses."""
    with program.open("rb") as stream:
        structs = [_plain(_type(_type(variable))) for variable in _variables(ELFFile(stream), markers)]
        return {_name(struct): _value(struct, data) for struct in structs}


def _variables(program: ELFFile, addresses: Sequence[int]) -> Iterator[DIE]:
    for unit in program.get_dwarf_info().iter_CUs():
        parser = DWARFExprParser(unit.structs)
        for entry in unit.get_top_DIE().iter_children():
            if entry.tag != "DW_TAG_variable" or "DW_AT_location" not in entry.attributes:
                continue
            declared = entry
            if "DW_AT_specification" in entry.attributes:
                declared = entry.get_DIE_from_attribute("DW_AT_specification")
            if not _name(declared).startswith(_MARKER):
                continue
            operation = parser.parse_expr(entry.attributes["DW_AT_location"].value)[0]
            address = operation.args[0]
            if operation.op_name == "DW_OP_addrx":
                address = unit.dwarfinfo.get_addr(unit, address)
            if address in addresses:
                yield declared


def _value(kind: DIE, data: bytes) -> Any:
    kind = _plain(kind)
    if kind.tag == "DW_TAG_array_type":
        item = _plain(_type(kind))
        lengths = _lengths(kind)
        items = [_value(item, data[place * _size(item) :]) for place in range(math.prod(lengths))]
        for length in reversed(lengths[1:]):
            items = [items[start : start + length] for start in range(0, len(items), length or 1)]
        return items
    if kind.tag in _STRUCTS and _name(kind) not in _SMALL_FLOATS:
        return _fields(kind, data)
    letter = _KINDS.get(_number(kind, "encoding"), "u")
    dtype = _SMALL_FLOATS.get(_name(kind)) or np.dtype(f"{letter}{_size(kind)}")
    value = np.frombuffer(data[: dtype.itemsize].ljust(dtype.itemsize, b"\0"), dtype)[0]
    return float(str(value)) if dtype in dtypes.FLOATS else value.item()  # the shortest digits of its own dtype


def _fields(struct: DIE, data: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for member in struct.iter_children():
        if member.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or "DW_AT_declaration" in member.attributes:
            continue
        if width := _number(member, "bit_size"):
            bits = int.from_bytes(data, "little") >> _first_bit(member) & (2**width - 1)
            is_signed = _KINDS.get(_number(_plain(_type(member)), "encoding")) == "i"
            fields[_name(member)] = bits - 2**width if is_signed and bits >> (width - 1) else bits
            continue
        value = _value(_type(member), data[_number(member, "data_member_location") :])
        fields |= {_name(member): value} if _name(member) else value  # a base class, or a union with no name
    return fields


def _first_bit(member: DIE) -> int:
    """Of a bit field. GCC's DWARF 4 counts from the most significant bit of the word that holds it."""
    if "DW_AT_bit_offset" not in member.attributes:
        return _number(member, "data_bit_offset")
    word_end = 8 * (_number(member, "data_member_location") + _number(member, "byte_size"))
    return word_end - _number(member, "bit_offset") - _number(member, "bit_size")


def _type(entry: DIE) -> DIE:
    return entry.get_DIE_from_attribute("DW_AT_type")


def _plain(kind: DIE) -> DIE:
    while kind.tag in _ALIASES:
        kind = _type(kind)
    return kind


def _name(entry: DIE) -> str:
    name = entry.attributes.get("DW_AT_name")
    return name.value.decode(errors="replace") if name else ""


def _number(entry: DIE, name: str) -> int:
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return int(attribute.value) if attribute else 0


def _lengths(array: DIE) -> list[int]:
    return [
        _number(axis, "upper_bound") + 1 if "DW_AT_upper_bound" in axis.attributes else _number(axis, "count")
        for axis in array.iter_children()
    ]


def _size(kind: DIE) -> int:
    if kind.tag == "DW_TAG_array_type":
        return math.prod(_lengths(kind)) * _size(_plain(_type(kind)))
    return _number(kind, "byte_size") or kind.cu["address_size"]
