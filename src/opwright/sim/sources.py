"""Lists the user's files that a simulation may read, without compiling anything."""

from pathlib import Path

from opwright import chips
from opwright.sim import kernel
from opwright.sim.folder import search_path

_PARTS = ("op_host", "op_kernel", "op_api", "op_graph")
_SUFFIXES = (".asc", ".c", ".cc", ".cpp", ".h", ".hpp")


def of_folder(folder: Path) -> list[Path]:
    """An operator's sources for every chip, with whatever they include, and its binary configurations."""
    folder = folder.resolve()
    own = [path for part in _PARTS for path in sorted((folder / part).rglob("*")) if path.suffix in _SUFFIXES]
    found = [*own, *folder.glob("op_host/config/*/*_binary.json")]
    for source in own:
        if source.suffix == ".cpp":
            found += _included(source, search_path(folder, source))
    return list(dict.fromkeys(found))


def of_example(file: Path, folder: Path) -> list[Path]:
    """An example or a unit test, with whatever it includes, and the CMake file that may give its dtypes."""
    file, folder = file.resolve(), folder.resolve()
    search = (*search_path(folder, file), folder / "op_graph")
    return [*_included(file, search), file.parent / "CMakeLists.txt"]


def of_program(file: Path) -> list[Path]:
    """A direct-launch program, with whatever it includes."""
    file = file.resolve()
    return _included(file, (file.parent,))


def _included(source: Path, search: tuple[Path, ...]) -> list[Path]:
    architectures = {chip.architecture: chip for chip in chips.CHIPS.values()}
    return [path for chip in architectures.values() for path in kernel.listing_unit(source, chip, {}, search).sources()]
