"""Lists the user's files that a simulation may read, without compiling anything."""

from collections.abc import Sequence
from pathlib import Path

from opwright import chips
from opwright.sim.build import kernel
from opwright.sim.build.source_trees import Libraries, SourceTrees
from opwright.sim.build.toolchain import Search

_PARTS = ("op_host", "op_kernel", "op_api", "op_graph")
_SUFFIXES = (".asc", ".c", ".cc", ".cpp", ".h", ".hpp")


def of_folder(folder: Path, libraries: Libraries = ()) -> list[Path]:
    """An operator's sources for every chip, with whatever they include, and its binary configurations."""
    trees = SourceTrees(folder, libraries)
    own = [path for part in _PARTS for path in sorted((trees.folder / part).rglob("*")) if path.suffix in _SUFFIXES]
    found = [*own, *trees.folder.glob("op_host/config/*/*_binary.json")]
    for source in own:
        if source.suffix == ".cpp":
            found += _included(source, trees.search(source))
    return list(dict.fromkeys(found))


def of_example(file: Path, folder: Path, libraries: Libraries = ()) -> list[Path]:
    """An example or a unit test, with whatever it includes, and the CMake file that may give its dtypes."""
    file = file.resolve()
    trees = SourceTrees(folder, libraries)
    return [*_included(file, trees.search(file, trees.folder / "op_graph")), file.parent / "CMakeLists.txt"]


def of_program(files: Sequence[Path], libraries: Libraries = ()) -> list[Path]:
    """The sources of a direct-launch program, with whatever they include."""
    trees = SourceTrees(files[0].parent, libraries)
    return [path for file in map(Path.resolve, files) for path in _included(file, trees.search(file))]


def _included(source: Path, search: Search) -> list[Path]:
    architectures = {chip.architecture: chip for chip in chips.CHIPS.values()}
    return [path for chip in architectures.values() for path in kernel.listing_unit(source, chip, {}, search).sources()]
