"""The files on which a compilation depends, from the list that the compiler prints under `-H`."""

import contextlib
import functools
import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

_OPENED = re.compile(r"(\.+) (.+)")  # a dot for each level of inclusion
_PRECOMPILED = re.compile(r"\.*[!x] .+| [^ ]+")  # a precompiled header that is taken or passed over, and who asked
_GUARD_ADVICE = "Multiple include guards may be useful for:"
_HAS_INCLUDE = re.compile(rb'__has_include\s*\(\s*["<]([^">\n]+)')
_SETTLING_SECONDS = 3  # a file system may give one time to two writes that are closer than this


@dataclass(frozen=True)
class Dependencies:
    files: list[str]  # that the compiler has opened
    rivals: list[str]  # places where a new file could be opened instead of one of those

    def state(self) -> str:
        """Changes whenever compiling again could give another result."""
        contents = [(file, _content(file)) for file in self.files]
        return json.dumps([contents, list(filter(os.path.exists, self.rivals))])

    def changed_since(self, moment: float) -> bool:
        with contextlib.suppress(OSError):
            return any(Path(file).stat().st_ctime > moment for file in self.files)
        return True

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @staticmethod
    def from_bytes(stored: bytes) -> "Dependencies":
        return Dependencies(**json.loads(stored))


def from_log(log: str, search: Sequence[Path], ours: Sequence[Path]) -> Dependencies:
    """`search` has the user's folders. Other digests cover the files under `ours`, and what those include."""
    files: dict[str, None] = {}
    rivals: dict[str, None] = {}
    includers: list[Path] = []
    roots = [folder for folder in (*ours, *search) if folder != folder.parent]
    for match in filter(None, map(_OPENED.fullmatch, log.splitlines())):
        path = Path(match[2])
        includers[len(match[1]) - 1 :] = [path]
        is_forward = not path.is_absolute()  # which the build has written, to lead to the next file
        if is_forward or any(includer.is_relative_to(folder) for includer in includers[:-1] for folder in ours):
            continue
        beside = [includer.parent for includer in includers[-2:-1] if includer.is_absolute()]
        rivals |= dict.fromkeys(str(folder / path.name) for folder in beside)

        names = [path.relative_to(root) for root in roots if path.is_relative_to(root)]
        if not any(map(path.is_relative_to, ours)):
            files[str(path)] = None
            if names:
                beside.append(path.parent)
                names += [Path(os.fsdecode(name)) for name in _HAS_INCLUDE.findall(path.read_bytes())]
        rivals |= dict.fromkeys(str(folder / name) for folder in (*beside, *search) for name in names)
    return Dependencies(
        list(files), [r for r in rivals if r not in files and not any(map(Path(r).is_relative_to, ours))]
    )


def messages(log: str) -> str:
    """What the compiler has printed besides the list."""
    lines = log.partition(_GUARD_ADVICE)[0].splitlines()
    return "\n".join(line for line in lines if not (_OPENED.fullmatch(line) or _PRECOMPILED.fullmatch(line)))


def _content(file: str) -> str | None:
    try:
        status = Path(file).stat()
        if time.time() - status.st_ctime < _SETTLING_SECONDS:
            return _digest(file)
        return _settled_digest(file, status.st_ino, status.st_ctime_ns)
    except OSError:
        return None


def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


@functools.lru_cache(4096)
def _settled_digest(file: str, inode: int, changed: int) -> str:
    return _digest(file)
