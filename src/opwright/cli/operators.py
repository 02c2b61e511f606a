"""Finds the operator that a command names, and shows what goes wrong in a user's own code."""

import contextlib
import difflib
import importlib.util
import inspect
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from opwright import graph, ops
from opwright.check import faults
from opwright.cli import settings
from opwright.cli.files import Guard
from opwright.errors import ArgumentError, OpwrightError, listing
from opwright.ir.signature import Signature
from opwright.language.families import Family
from opwright.language.operator import Operator
from opwright.language.pytorch.family import TorchFamily
from opwright.spelling import identifier, plain

BUILT_IN: list[Operator] = [getattr(ops, name) for name in ops.__all__]

OP_HELP = "A built-in's name or op type, file.py:function (of Opwright or PyTorch), or a graph's MODEL:fused_N."
BACK_END_HELP = "cpu, cuda, triton-interpreter, or sim:SOC for a simulated chip."


def find(spelling: str, guard: Guard) -> Operator:
    """One with a signature that serves all of its calls."""
    found = find_any(spelling, guard)
    return found._usual() if isinstance(found, Family) else found


def find_for_call(
    spelling: str, guard: Guard, attributes: Iterable[str], read: Callable[[Signature], dict[str, Any]]
) -> tuple[Operator, dict[str, Any]]:
    """The operator that serves one call, and its arguments. `attributes` are the NAME=VALUE words of --attr."""
    found = find_any(spelling, guard, settings.names_in(attributes))
    if not isinstance(found, Family):
        return found, read(found._signature)
    values = read(found._usual()._signature)
    with users_errors():
        return found._for_values({}, values), values


def find_any(spelling: str, guard: Guard, attributes: Collection[str] = ()) -> Operator:
    """A built-in by its Python name or op type, `file.py:function`, or a fused group of a graph's file.

    A plain function is taken for PyTorch's. Its parameters among `attributes` are no tensors.
    """
    file, colon, name = spelling.rpartition(":")
    if not colon and spelling.endswith(".py"):
        raise ArgumentError(f"{spelling} is a file. Name an operator in it, as {spelling}:FUNCTION.")
    if colon and name.lower().startswith("fused") and not file.lower().endswith(".py"):
        return _group(file, name, guard)
    if colon:
        members = vars(module_in(Path(file), "the operator's file", guard))
        offered = {name: value for name, value in members.items() if isinstance(value, Operator)}
        plain_function = members.get(name)
        if (
            name not in offered
            and callable(plain_function)
            and not isinstance(plain_function, type)
            and "torch" in sys.modules
        ):
            return TorchFamily(plain_function, attributes)
    else:
        offered = {operator._signature.name: operator for operator in BUILT_IN}
    if name in offered:
        return offered[name]
    for python_name, operator in offered.items():
        if _spells(name, python_name, operator):
            return operator
    if colon:
        raise ArgumentError(
            f"{file} has no operator {name!r}; it has {listing(list(offered), 'and') or 'none'}. "
            "An operator is a function with @ow.operator, or a PyTorch function."
        )
    near = "".join(f" Did you mean {guess}?" for guess in difflib.get_close_matches(name.lower(), offered, 1))
    raise ArgumentError(f"there is no operator {name!r}.{near} See `opwright list`, or give file.py:function.")


def load_graph(path: Path, own: Iterable[Operator], guard: Guard, *, fuse: bool = True) -> graph.Graph:
    guard.reads("the model", [path])
    loaded = graph.load(path, own, fuse=fuse)
    guard.reads("the model's external data", loaded._model.data_files)
    return loaded


def _group(file: str, name: str, guard: Guard) -> Operator:
    with warnings_shown():
        groups = load_graph(Path(file), [], guard).groups()
    if found := [group for group in groups if plain(group.name) == plain(name)]:
        return found[0].operator
    raise ArgumentError(f"{file} has no group {name!r}, but {len(groups)} others. See `opwright graph {file} --show`.")


def is_built_in(spelling: str) -> bool:
    return any(_spells(spelling, operator._signature.name, operator) for operator in BUILT_IN)


def in_file(path: Path, label: str, guard: Guard) -> dict[str, Operator]:
    """The operators that a Python file defines. This runs the file."""
    module = module_in(path, label, guard)
    return {name: value for name, value in vars(module).items() if isinstance(value, Operator)}


def module_in(path: Path, label: str, guard: Guard) -> ModuleType:
    """Runs a Python file. It is an input of the command, known as `label`, and so is whatever it imports."""
    guard.reads(label, [path])
    spec = importlib.util.spec_from_file_location(faults.USERS_MODULE + path.stem, path.resolve())
    if not path.is_file() or spec is None or spec.loader is None:
        raise ArgumentError(f"{path} is not a Python file. Give the path of a .py file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # so that it can import its neighbours
    before = set(sys.modules)
    with users_errors():
        spec.loader.exec_module(module)
    guard.reads(f"imported by {path}", _files_of(sys.modules.keys() - before))
    return module


def _files_of(modules: Iterable[str]) -> Iterator[Path]:
    for name in modules:
        file = inspect.getattr_static(sys.modules[name], "__file__", None)  # which wakes no lazy module
        if isinstance(file, str):
            yield Path(file)


@contextlib.contextmanager
def users_errors() -> Iterator[None]:
    """Shortens an exception from a user's file to its message and line."""
    try:
        yield
    except OpwrightError:
        raise
    except SyntaxError as error:
        raise ArgumentError(f"{error.filename}:{error.lineno}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        if not faults.users_line(error):
            raise
        raise ArgumentError(faults.described(error)) from None


@contextlib.contextmanager
def warnings_shown() -> Iterator[None]:
    """Prints each warning as one line."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        yield


def _spells(spelling: str, python_name: str, operator: Operator) -> bool:
    op_type = "" if isinstance(operator, Family) else operator.op_type
    return identifier(spelling) in (identifier(python_name), identifier(op_type))
