"""The source lines of the addresses in a built kernel, from its DWARF of version 4."""

import bisect
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

Line = tuple[str, int]

_CODE = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine", "DW_TAG_lexical_block")
_SCOPES = ("DW_TAG_namespace", "DW_TAG_structure_type", "DW_TAG_class_type")


class LineTable:
    def __init__(self, program: Path) -> None:
        elf: Any = ELFFile(io.BytesIO(program.read_bytes()))
        self._dwarf = elf.get_dwarf_info()
        self._units: dict[int, _Unit] = {}

    def lines(self, address: int) -> list[Line]:
        """The line of the instruction, and then that of each call into which it is inlined."""
        for unit in self._dwarf.iter_CUs():
            if _covers(unit.get_top_DIE(), address):
                if unit.cu_offset not in self._units:
                    self._units[unit.cu_offset] = _Unit(unit)
                return self._units[unit.cu_offset].lines(address)
        return []


class _Unit:
    def __init__(self, unit: Any) -> None:
        program = unit.dwarfinfo.line_program_for_CU(unit)
        folders = [b"", *program["include_directory"]]
        self._files = [""]  # they count from 1
        self._files += [str(Path(*map(os.fsdecode, (folders[f.dir_index], f.name)))) for f in program["file_entry"]]
        rows = [entry.state for entry in program.get_entries() if entry.state]
        self._rows = sorted(rows, key=lambda row: (row.address, not row.end_sequence))
        self._functions = list(_functions(unit.get_top_DIE()))

    def lines(self, address: int) -> list[Line]:
        row = self._rows[bisect.bisect_right(self._rows, address, key=lambda row: row.address) - 1]
        calls: list[Line] = []
        entries = self._functions
        while inner := next((entry for entry in entries if _covers(entry, address)), None):
            if "DW_AT_call_line" in inner.attributes:
                file, line = (inner.attributes[name].value for name in ("DW_AT_call_file", "DW_AT_call_line"))
                calls.append((self._files[file], line))
            entries = [child for child in inner.iter_children() if child.tag in _CODE]
        return [(self._files[row.file], row.line), *reversed(calls)]


def _functions(scope: Any) -> Iterator[Any]:
    """Those that have code. One may be described inside another, as a lambda is."""
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_subprogram" and {"DW_AT_low_pc", "DW_AT_ranges"} & entry.attributes.keys():
            yield entry
        if entry.tag in (*_SCOPES, "DW_TAG_subprogram", "DW_TAG_lexical_block"):
            yield from _functions(entry)


def _covers(entry: Any, address: int) -> bool:
    return any(start <= address < end for start, end in _ranges(entry))


def _ranges(entry: Any) -> Iterator[tuple[int, int]]:
    attributes = entry.attributes
    if "DW_AT_high_pc" in attributes:
        start, end = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        yield start, end.value if end.form == "DW_FORM_addr" else start + end.value
    elif "DW_AT_ranges" in attributes:
        unit_start = entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = unit_start.value if unit_start else 0
        lists = entry.dwarfinfo.range_lists()
        for part in lists.get_range_list_at_offset(attributes["DW_AT_ranges"].value, cu=entry.cu):
            if isinstance(part, BaseAddressEntry):
                base = part.base_address
            elif part.is_absolute:
                yield part.begin_offset, part.end_offset
            else:
                yield base + part.begin_offset, base + part.end_offset
