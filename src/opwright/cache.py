"""The disk cache. An entry is named by what made it, so it never goes stale, and a damaged one is made again."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

_HEADER = b"opwright cache, format 1\n"


def directory() -> Path:
    """Where entries are kept."""
    return Path(os.environ.get("OPWRIGHT_CACHE_DIR") or platformdirs.user_cache_dir("opwright"))


def fetch(section: str, recipe: str, make: Callable[[], bytes]) -> bytes:
    """The bytes stored for `recipe`, which must state all that they depend on. `make` supplies them if need be."""
    content = load(section, recipe)
    if content is None:
        content = make()
        save(section, recipe, content)
    return content


def load(section: str, recipe: str) -> bytes | None:
    path = _path(section, recipe)
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        content = entry[len(_prefix(path, b"")) :]
        if entry.startswith(_prefix(path, content)):
            return content
    return None


def save(section: str, recipe: str, content: bytes) -> None:
    path = _path(section, recipe)
    with contextlib.suppress(OSError):  # a full or read-only disk costs only time
        _store(path, _prefix(path, content) + content)


def _path(section: str, recipe: str) -> Path:
    return directory() / section / hashlib.sha256(recipe.encode()).hexdigest()


def _prefix(path: Path, content: bytes) -> bytes:
    """What an entry has before its content: the header, and a checksum that also covers the file's name."""
    return _HEADER + hashlib.sha256(path.name.encode() + content).digest()


def _store(path: Path, entry: bytes) -> None:
    """Write beside the entry and rename, so that other processes see all of it or none."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(entry)
        draft.replace(path)
