"""Finds the author's line for an address in a built kernel, which is all that a raw pointer's access comes with."""

import subprocess
from pathlib import Path

from opwright.sim.build.toolchain import HOME, BuildError

_CODE_ADDRESS = "@"  # as `kCodeAddress` in the runtime
LIBRARIES = (str(HOME), "/include/c++/")  # parts of the paths that are not the author's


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
        try:
            command = ["addr2line", "--inlines", "--exe", str(self._program), hex(address)]
            listed = subprocess.run(command, capture_output=True, errors="surrogateescape").stdout
        except FileNotFoundError:
            raise BuildError("addr2line was not found. Install it, such as with `apt-get install binutils`.") from None
        for frame in listed.splitlines():  # the innermost first
            file, _, line = frame.partition(" (discriminator")[0].rpartition(":")
            if line.isdigit() and not any(part in file for part in LIBRARIES):
                return file, int(line)
        return "", 0
