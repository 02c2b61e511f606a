"""Writes a project's files, and remembers them, so that a later run can tell which the user has changed."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from opwright.errors import ArgumentError, listing

RECORD = ".opwright.json"
_VERSION = 1


def write(
    folder: Path, files: Mapping[str, str], *, force: bool, before_change: Callable[[Path], None] | None = None
) -> list[Path]:
    """Writes `files`, and removes what an earlier run wrote and this one does not. It does all of that or nothing.

    `before_change` is first called with each file that would be written or removed, and refuses by raising.
    """
    contents = {name: text.encode(errors="replace") for name, text in files.items()}
    earlier = _earlier(folder, force=force)
    for name in (*contents, RECORD):
        _check_place(folder / name)
    existing = [name for name in {*contents, *earlier} if (folder / name).is_file()]
    present = {name: _digest((folder / name).read_bytes()) for name in existing}
    new = {name: _digest(content) for name, content in contents.items()}
    due = [*(name for name in contents if present.get(name) != new[name]), RECORD]
    stale = sorted(present.keys() - new.keys())
    if before_change:
        for name in (*due, *stale):
            before_change(folder / name)
    changed = sorted(name for name, digest in present.items() if digest not in (earlier.get(name), new.get(name)))
    if changed and not force:
        raise ArgumentError(
            f"{folder} has your own {listing(changed, 'and')}, which emitting would overwrite or remove. "
            "Choose another folder, or pass --force (force=True) to lose those changes. Nothing was written."
        )

    contents[RECORD] = json.dumps({"version": _VERSION, "files": new}, indent=2).encode() + b"\n"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        drafts = {name: Path(scratch, str(number)) for number, name in enumerate(due)}
        for name, draft in drafts.items():
            draft.write_bytes(contents[name])
            if contents[name].startswith(b"#!"):
                draft.chmod(draft.stat().st_mode | 0o111)
        for name in stale:
            (folder / name).unlink()
        for name, draft in drafts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(folder / name)
    return [folder / name for name in files]


def unchanged(folder: Path) -> dict[str, bool]:
    """For each file that was emitted here, whether it is still as it was."""
    files = _earlier(folder, force=True)
    return {n: (folder / n).is_file() and _digest((folder / n).read_bytes()) == digest for n, digest in files.items()}


def _digest(content: bytes) -> str:
    """A file's hash. Line ends do not count, since git may change them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _check_place(path: Path) -> None:
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not parent.is_dir() or not os.access(parent, os.W_OK):
        obstacle = f"{path} is a folder" if path.is_dir() else f"{parent} is not a writable folder"
        raise ArgumentError(f"cannot write {path}, because {obstacle}. Choose another place. Nothing was written.")


def _earlier(folder: Path, *, force: bool) -> dict[str, str]:
    """The digest of each file that was last emitted here. A name that leads out of the folder is not ours."""
    path = folder / RECORD
    if not path.is_file():
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != _VERSION:
            raise ValueError(f"its version is {record['version']}, and this Opwright reads {_VERSION}")
        names = dict(record["files"])
        return {
            name: digest for name, digest in names.items() if (folder / name).resolve().is_relative_to(folder.resolve())
        }
    except (ValueError, KeyError, TypeError) as error:
        if force:
            return {}
        raise ArgumentError(
            f"{path} does not say which files were emitted ({error}). Choose another folder, or pass --force."
        ) from None
