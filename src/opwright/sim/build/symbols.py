"""Renames the symbols of an object file, so that two builds of one source can be linked into one program."""

import io
import re
import struct
from typing import Any

from elftools.elf.elffile import ELFFile

# The variables of the simulator and of the C++ library, and the identities of types, which both builds must share.
_SHARED_VARIABLE = re.compile(r"block_idx$|block_num$|_Z(?:GV)?Z?NK?(?:3sim|St)|_ZT[IS]|DW\.ref\.")
_EXTENT_IN_HEADER = 24  # where a section's header has its offset and its size, in 64-bit ELF


def with_suffix(code: bytes, suffix: str) -> bytes:
    """The object, with `suffix` after the name of each definition. The longer table of names goes at its end."""
    elf: Any = ELFFile(io.BytesIO(code))
    table = elf.get_section_by_name(".symtab")
    edited, names = bytearray(code), bytearray(table.stringtable.data())
    for number, symbol in enumerate(table.iter_symbols()):
        if _is_own(symbol):
            struct.pack_into("<I", edited, table["sh_offset"] + number * table["sh_entsize"], len(names))
            names += f"{symbol.name}{suffix}\0".encode()
    header = elf["e_shoff"] + table["sh_link"] * elf["e_shentsize"]
    struct.pack_into("<QQ", edited, header + _EXTENT_IN_HEADER, len(code), len(names))
    return bytes(edited + names)


def _is_own(symbol: Any) -> bool:
    kind = symbol["st_info"]["type"]
    if symbol["st_shndx"] == "SHN_UNDEF" or kind in ("STT_SECTION", "STT_FILE"):
        return False
    return not (kind in ("STT_OBJECT", "STT_TLS") and _SHARED_VARIABLE.match(symbol.name))
