"""Finds the author's line for an address in a built kernel, which is all that a raw pointer's access comes with."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from opwright.sim.build.toolchain import HOME

if TYPE_CHECKING:
    from opwright.sim.run.line_table import LineTable

_CODE_ADDRESS = "@"  # as `kCodeAddress` in the runtime
LIBRARIES = (str(HOME), "/include/c++/", "/libcxx/include/")  # parts of the paths that are not the author's


class Sites:
    def __init__(self, program: Path) -> None:
        self._program = program
        self._known: dict[int, tuple[str, int]] = {}

    def resolved(self, file: str, line: int) -> tuple[str, int]:
        """The file and the line of a site as the runtime wrote it."""
        if file != _CODE_ADDRESS:
            return file, line
        if line not in self._known:
            self._known[line] = self._look_up(line)
        return self._known[line]

    def _look_up(self, address: int) -> tuple[str, int]:
        for file, line in self._table.lines(address):
            if line and not any(part in file for part in LIBRARIES):
                return file, line
        return "", 0

    @functools.cached_property
    def _table(self) -> "LineTable":
        from opwright.sim.run.line_table import LineTable  # pyelftools takes a twentieth of a second to import

        return LineTable(self._program)
