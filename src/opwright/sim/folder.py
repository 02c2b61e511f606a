"""Finds the host's sources and the kernel's entry in an operator's folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from opwright.chips import Chip
from opwright.errors import ArgumentError

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_ENTRY = re.compile(
    r"(template\s*<[^;{}()]*>\s*)?(?:extern\s*\"C\"\s*)?(?:\w+\s+)*?__global__\s+(?:\w+\s+)*?void\s+(\w+)\s*\("
)


@dataclass(frozen=True)
class Entry:
    file: Path
    function: str
    is_template: bool


def host_sources(folder: Path, chip: Chip) -> list[Path]:
    """The definition, inference and tiling. The aclnn layer is not part of a simulated call."""
    if not (folder / "op_host").is_dir() or not (folder / "op_kernel").is_dir():
        raise ArgumentError(f"{folder} is not an operator's folder. Pass the one that holds op_host and op_kernel.")
    return [path for path in _sources(folder / "op_host", chip) if not path.name.startswith("aclnn_")]


def kernel_entry(folder: Path, chip: Chip, op_type: str, file_stem: str) -> Entry:
    """The `__global__` function of the operator. `file_stem` is the file that its definition names, if any."""
    entries = [
        Entry(path, match[2], bool(match[1]))
        for path in _sources(folder / "op_kernel", chip)
        for match in _ENTRY.finditer(_COMMENT.sub("", path.read_text(errors="replace")))
    ]
    if not entries:
        raise ArgumentError(f"{folder / 'op_kernel'} has no __global__ function for {chip.name}. Check the soc.")

    def fit(entry: Entry) -> tuple[bool, ...]:
        return (
            entry.function.replace("_", "").lower() == op_type.lower(),
            entry.file.parent.name in (*chip.folders, chip.name) or entry.file.stem.endswith(chip.folders),
            entry.file.stem == file_stem,
            entry.file.stem.endswith("_apt") == ("arch35" in chip.folders),
            entry.is_template,  # a plain twin under #ifdef serves the vendor's unit tests
        )

    return max(entries, key=fit)


def search_path(folder: Path, source: Path) -> tuple[Path, ...]:
    """Where a source's includes may lie. In the vendor's repositories, some start from the repository's root."""
    roots = [place for root in folder.parents[:3] for place in (root, root / "common" / "inc")]
    return tuple(dict.fromkeys([source.parent, folder / "op_kernel", folder / "op_host", folder, *roots]))


def _sources(root: Path, chip: Chip) -> list[Path]:
    """The sources at the top and in the chip's own folders."""
    own = [path for name in ("", *chip.folders, chip.name) for path in sorted((root / name).glob("*.cpp"))]
    return [path for path in own if not re.search(r"_arch\d+$", path.stem) or path.stem.endswith(chip.folders)]
