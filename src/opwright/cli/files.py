"""Reads tensors from files, and writes results so that no input is lost and a failure leaves nothing half done."""

import contextlib
import json
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opwright.dtypes import Array
from opwright.errors import ArgumentError, listing
from opwright.sim import tensor_types

_RAW = re.compile(r"(.+):(\w+):[\[(]?([\d\s,xX*]*)[\])]?")


class _Input(NamedTuple):
    label: str  # as "the input x" or "the --cases file"
    path: Path


class _Output(NamedTuple):
    option: str
    path: Path
    replaces: str | None  # the label of the input whose new value it holds


class Guard:
    """Keeps one command from overwriting a file that it reads, or from writing one file twice.

    A command declares each input before it uses it, and each output before it starts the work. The order does not
    matter, since whichever of a clashing pair comes second is refused.
    """

    def __init__(self) -> None:
        self._inputs: dict[tuple[int, int], list[_Input]] = {}  # by `_identity`
        self._existing: dict[tuple[int, int], list[_Output]] = {}  # the outputs that are there already, likewise
        self._outputs: dict[Path, _Output] = {}  # by their real paths
        self._folders: dict[Path, _Output] = {}  # those that the outputs lie in

    def reads(self, label: str, paths: Iterable[Path]) -> None:
        """Declares inputs. One that does not exist cannot be lost."""
        for path in paths:
            if identity := _identity(path):
                self._inputs.setdefault(identity, []).append(_Input(label, path))
                self._check_inputs(identity)

    def writes(self, option: str, path: Path | None, *, updates: str | None = None) -> None:
        """Declares an output, if there is one. It may replace the file of the tensor `updates`."""
        if path is None:
            return
        _check_destination(path)
        output = _Output(option, path, None if updates is None else _tensor_label(updates))
        if identity := _identity(path):
            self._existing.setdefault(identity, []).append(output)
            self._check_inputs(identity)
        real = _real(path)
        for other in (self._folders.get(real), *map(self._outputs.get, (real, *real.parents))):
            if other:
                raise ArgumentError(
                    f"{other.option} would write {other.path} and {option} would write {path}, which need the same "
                    "place. Give each a place of its own. Nothing was written."
                )
        self._outputs[real] = output
        self._folders |= dict.fromkeys(real.parents, output)

    def _check_inputs(self, identity: tuple[int, int]) -> None:
        for output in self._existing.get(identity, []):
            for source in self._inputs.get(identity, []):
                if source.label != output.replaces:
                    spelt = "" if _real(source.path) == output.path.absolute() else f" ({source.path})"
                    raise ArgumentError(
                        f"{output.option} would overwrite {output.path}, which is {source.label}{spelt}. "
                        f"Give {output.option} another place, or move that file. Nothing was written."
                    )


def _tensor_label(name: str) -> str:
    return f"the input {name}"


def _expanded(path: Path) -> Path:
    """Unlike `Path.expanduser`, this leaves a name such as ~draft.json alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _real(path: Path) -> Path:
    """Also through folders that a write would first make, as in new/../x.npy."""
    return Path(os.path.realpath(_expanded(path)))


def _identity(path: Path) -> tuple[int, int] | None:
    """What all the names of an existing file share, also where the file system ignores letter case."""
    try:
        status = _real(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def read_tensor(name: str, text: str, guard: Guard) -> Array:
    """The array in a .npy file, or in a raw one given as FILE:DTYPE:SHAPE. Writing to it does not change the file."""
    raw = _RAW.fullmatch(text)
    guard.reads(_tensor_label(name), [Path(raw[1] if raw else text)])
    if raw:
        return _read_raw(name, Path(raw[1]), raw[2], tuple(map(int, re.findall(r"\d+", raw[3]))))
    if (path := Path(text.partition(":")[0])).suffix.lower() == ".bin":
        raise ArgumentError(f"{name}: {path} does not say its dtype and shape. Add them, as {path}:float16:8x1024.")
    path = Path(text)
    try:
        array = np.asarray(np.lib.format.open_memmap(path.expanduser(), mode="c"))
    except OSError as error:
        raise ArgumentError(f"{name}: cannot read {path}: {error.strerror}. Give the path of a .npy file.") from None
    except Exception as error:  # NumPy's header parser raises many kinds
        raise ArgumentError(
            f"{name}: {path} is not a whole .npy file of numbers ({error}). Save one array with numpy.save."
        ) from None
    return array.view(tensor_types.as_loaded(array.dtype))


def _read_raw(name: str, path: Path, spelling: str, shape: tuple[int, ...]) -> Array:
    if (dtype := tensor_types.parse(spelling)) is None:
        names = [kind.name for kind in tensor_types.BY_NUMBER.values()]
        raise ArgumentError(f"{name}: the dtype is {spelling!r}. Pass {listing(names)}.")
    try:
        size, wanted = path.expanduser().stat().st_size, tensor_types.of(dtype).bytes_for(math.prod(shape))
        if size != wanted:
            raise ArgumentError(
                f"{name}: {path} has {size:,} bytes, but {dtype} of shape {shape} takes {wanted:,}. Mend either."
            )
        return tensor_types.of(dtype).read(path.expanduser(), math.prod(shape)).reshape(shape)
    except OSError as error:
        raise ArgumentError(f"{name}: cannot read {path}: {error.strerror}. Give the path of a file.") from None


def _check_destination(path: Path) -> None:
    place = _expanded(path).absolute()
    if place.is_dir():
        raise ArgumentError(f"{path} is a folder, so no file can be written there. Choose another place.")
    folder = next(parent for parent in place.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ArgumentError(f"cannot write {path}, because {folder} is not a writable folder. Choose another place.")


def save_tensors(paths: Sequence[Path], arrays: Sequence[Array], names: Sequence[str] = ()) -> None:
    """Writes .npy files in one folder, and says so, with the name of each tensor whose file has another."""
    with _drafts(paths) as drafts:
        for draft, array in zip(drafts, arrays, strict=True):
            np.save(draft, array.view(tensor_types.as_saved(array.dtype)))
    for path, array, name in zip(paths, arrays, names or [path.stem for path in paths], strict=True):
        label = "" if name == path.stem else f"{name!r}, "
        print(f"{path}: {label}{tensor_types.name_of(array.dtype)}, shape {array.shape}")


def save_json(path: Path, content: object) -> None:
    save_text(path, json.dumps(content, indent=2) + "\n")


def save_text(path: Path, text: str) -> None:
    with _drafts([path]) as (draft,):
        draft.write_text(text, "utf-8", "replace")


@contextlib.contextmanager
def _drafts(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Places to write files that share a folder. They take the place of `paths` once all are written."""
    paths = [_expanded(path) for path in paths]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=paths[0].parent) as scratch:
        places = [Path(scratch, path.name) for path in paths]
        yield places
        for draft, path in zip(places, paths, strict=True):
            draft.replace(path)
