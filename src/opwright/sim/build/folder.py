"""Finds the host's sources and the kernel's entry in an operator's folder."""

import ctypes
import re
from dataclasses import dataclass
from pathlib import Path

from opwright.chips import Chip
from opwright.errors import ArgumentError
from opwright.sim.build import cpp_text

_ARCHITECTURE = re.compile(r"(?:^|_)(arch\d+)$")
_UNIT_TESTS_ONLY = re.compile(r"#\s*if(?:def\s+|\s+defined\W+)__CCE_[KU]T_TEST__.*?#\s*(?:else|endif)", re.DOTALL)
_ENTRY = re.compile(
    r"(template\s*<[^;{}()]*>\s*)?(?:extern\s*\"C\"\s*)?(?:\w+\s+)*?__global__\s+(?:\w+\s+)*?void\s+(\w+)\s*\("
)


@dataclass(frozen=True)
class Entry:
    file: Path
    function: str
    is_template: bool

    @property
    def symbol(self) -> str:
        """The function's name in the build. A card has no C library, so a kernel may be called `floor` or `abs`."""
        return f"{self.function}_kernel" if hasattr(ctypes.CDLL("libm.so.6"), self.function) else self.function


def host_sources(folder: Path, chip: Chip) -> list[Path]:
    """The definition, inference and tiling. The aclnn layer is not part of a simulated call."""
    if not (folder / "op_host").is_dir() or not (folder / "op_kernel").is_dir():
        raise ArgumentError(f"{folder} is not an operator's folder. Pass the one that holds op_host and op_kernel.")
    sources = _sources(folder / "op_host", chip) + _sources(folder / "op_host" / "op_tiling", chip)
    return [path for path in sources if not path.name.startswith("aclnn_")]


def aclnn_sources(folder: Path) -> list[Path]:
    return [path for name in ("op_api", "op_host/op_api") for path in sorted((folder / name).glob("*.cpp"))]


def has_own_launcher(folder: Path) -> bool:
    """Whether the operator's aclnn layer launches its kernel itself, and not through the generated functions."""
    return any(b"ADD_TO_LAUNCHER_LIST_AICORE" in path.read_bytes() for path in aclnn_sources(folder))


def kernel_entry(folder: Path, chip: Chip, op_type: str, file_stem: str) -> Entry:
    """The `__global__` function of the operator. `file_stem` is the file that its definition names, if any."""
    entries = [
        Entry(path, match[2], bool(match[1]))
        for path in _sources(folder / "op_kernel", chip)
        for match in _ENTRY.finditer(_UNIT_TESTS_ONLY.sub("", cpp_text.without_comments(cpp_text.read(path))))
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


def is_for(source: Path, chip: Chip) -> bool:
    """Whether neither the source's name nor its folder names an architecture other than the chip's."""
    named = [*_ARCHITECTURE.findall(source.stem), *_ARCHITECTURE.findall(source.parent.name)]
    return all(name in chip.folders for name in named)


def _sources(root: Path, chip: Chip) -> list[Path]:
    """The sources at the top and in the chip's own folders."""
    own = [path for name in ("", *chip.folders, chip.name) for path in sorted((root / name).glob("*.cpp"))]
    return [path for path in own if is_for(path, chip)]
