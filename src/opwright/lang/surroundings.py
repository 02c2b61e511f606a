"""What a function can read from outside itself, so that a trace of it is not used after that has changed.

The search begins at the function's globals, closure and defaults. It goes on into containers, arrays and helper
functions, and into each attribute of an object or a module whose name the code mentions.
"""

import builtins
import contextlib
import dis
import functools
import operator
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from opwright.runtime import torch_tensors

_FIXED_PACKAGES = {"opwright", "numpy", "torch", "ml_dtypes", *sys.stdlib_module_names}
_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
_MAPPINGS = (dict, types.MappingProxyType)
_ATOMS = (type(None), int, float, complex, str, bytes, range, np.generic, np.dtype)
# Attributes that are read though no code names them.
_CALLS = {"__wrapped__", "__call__", "forward"}
_IMPLIED_NAMES = {*_CALLS, "__getattr__", "__getitem__", "__iter__", "__float__", "__bool__"}
_BY_COMPUTED_NAME = {"getattr", "hasattr", "vars", "__dict__"}
_MISSING = object()


class Surroundings:
    """A snapshot of all that a function can read.

    Attributes:
        key: It is equal for two snapshots that hold the same values.
        objects: Everything that the search met, code included.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._package = _package(getattr(function, "__module__", None))
        self._names = set(_IMPLIED_NAMES)
        known = 0
        while known < len(self._names):  # code that is met late may name attributes of an object that was met early
            known = len(self._names)
            self._search(function)

    @property
    def can_change(self) -> bool:
        return bool(self._checks)

    def is_unchanged(self) -> bool:
        """A quick test. It may fail though the key is the same, as when a number is replaced by an equal one."""
        for check in self._checks:  # noqa: SIM110 - `all` of a generator would double the cost of a small call
            if not check():
                return False
        return True

    def _search(self, function: object) -> None:
        self.objects: list[object] = []
        self._checks: list[Callable[[], bool]] = []
        self._tokens: list[object] = []
        self._pending = [function]
        places: dict[int, int] = {}
        while self._pending:
            value = self._pending.pop()
            if isinstance(value, _ATOMS):
                self._tokens.append((type(value), repr(value)))  # as text, -0.0 differs from 0.0 and NaN equals itself
                self.objects.append(value)
                if type(value).__module__ in ("builtins", "numpy", "numpy.dtypes", "ml_dtypes"):
                    continue
            if id(value) in places:
                self._tokens.append(places[id(value)])
                continue
            places[id(value)] = len(places)
            self.objects.append(value)
            self._enter(value)
        self.key = tuple(self._tokens)

    def _enter(self, value: Any) -> None:
        if isinstance(value, (*_MAPPINGS, list, set, deque, tuple, frozenset)):
            self._container(value)
        elif isinstance(value, np.ndarray) or torch_tensors.is_tensor(value):
            self._array(value)
            return
        elif isinstance(value, types.MethodType):
            self._pending += [value.__func__, value.__self__]
            return
        else:
            self._tokens.append((type(value), id(value)))  # `objects` keeps it alive, and so its id unique

        if isinstance(value, types.FunctionType):
            self._function(value)
        elif isinstance(value, types.CodeType):
            self._code(value)
        elif isinstance(value, functools.partial):
            self._pending += [value.func, value.args, *value.keywords.values()]
        elif isinstance(value, property):
            self._pending.append(value.fget)
        elif isinstance(value, functools.cached_property):
            self._pending.append(value.func)
        elif isinstance(value, types.BuiltinMethodType) and not isinstance(value.__self__, types.ModuleType):
            self._pending.append(value.__self__)
        elif isinstance(value, types.ModuleType):
            if not self._is_fixed(value.__name__):
                self._entries(vars(value), self._names & vars(value).keys())
        elif isinstance(value, type):
            spaces = [vars(base) for base in value.__mro__ if not self._is_fixed(base.__module__)]
            for space in spaces:  # a class may yet get an attribute that hides its base's
                self._entries(space, {name for each in spaces for name in self._names & each.keys()})
        else:
            self._instance(value)

    def _container(self, value: Any) -> None:
        if isinstance(value, _MAPPINGS):
            keys, items = list(value), list(value.values())
            self._checks.append(lambda: _are_same(value, keys) and _are_same(value.values(), items))
            self._pending += keys
        else:
            items = list(value)
            if not isinstance(value, tuple | frozenset):
                self._checks.append(lambda: _are_same(value, items))
        self._tokens.append((type(value), len(items)))
        self._pending += items

    def _array(self, value: Any) -> None:
        contents = _contents(value)
        self._tokens.append(contents)
        self._checks.append(lambda: _contents(value) == contents)

    def _function(self, function: types.FunctionType) -> None:
        cells = function.__closure__ or ()
        if "__wrapped__" in vars(function):
            self._pending.append(function.__wrapped__)  # type: ignore[attr-defined]
        if self._is_library(function):  # it may wrap the author's functions
            self._pending += [value for value in map(_content, cells) if callable(value)]
            return
        space = function.__globals__
        used = _operands(function.__code__, ("LOAD_GLOBAL", "LOAD_NAME"))
        self._entries(space, [name for name in used if name in space or not hasattr(builtins, name)])
        imported = _operands(function.__code__, ("IMPORT_NAME",))
        self._entries(sys.modules, [name for name in imported if not self._is_fixed(name)])
        self._entries(vars(function), self._names & vars(function).keys())
        for cell in cells:
            self._watch(functools.partial(_content, cell))
        self._pending += [function.__code__, function.__defaults__, *(function.__kwdefaults__ or {}).values()]

    def _code(self, code: types.CodeType) -> None:
        self._names.update(code.co_names, (word for word in code.co_consts if isinstance(word, str)))
        self._pending += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]

    def _instance(self, value: object) -> None:
        kind, own = type(value), getattr(value, "__dict__", {})
        if isinstance(value, staticmethod | classmethod):
            self._pending.append(value.__func__)
        elif _package(kind.__module__) == "opwright" or "__wrapped__" in own:
            self._pending.append(own.get("__wrapped__"))
            if self._is_fixed(kind.__module__):
                return
        self._pending.append(kind)
        names = self._names & own.keys()
        if hasattr(value, "__dict__"):  # it may yet get an attribute that hides its class's
            names |= {name for name in self._names - _IMPLIED_NAMES if _is_data(getattr(kind, name, _MISSING))}
        if not self._names.isdisjoint(_BY_COMPUTED_NAME):
            names |= {name for name in own if not name.startswith("_")}
            self._watch(own.__len__, operator.eq)
        if self._is_fixed(getattr(getattr(kind, "__getitem__", None), "__module__", None)):
            names |= own.keys()  # a library's container keeps its items in attributes of its own
        self._entries(own, names)
        for name in sorted(self._names - own.keys() - _IMPLIED_NAMES):
            is_slot = isinstance(getattr(kind, name, None), types.MemberDescriptorType)
            is_dynamic = hasattr(kind, "__getattr__") and not hasattr(kind, name)
            if (is_slot or is_dynamic) and _attribute(value, name) is not _MISSING:
                self._watch(functools.partial(_attribute, value, name))

    def _entries(self, space: Mapping[str, object], names: Iterable[str]) -> None:
        for name in sorted(names):
            self._tokens.append(name)
            self._watch(functools.partial(space.get, name, _MISSING))

    def _watch(self, read: Callable[[], object], is_same: Callable[[Any, Any], bool] = operator.is_) -> None:
        value = read()
        self._pending.append(value)
        if not (isinstance(value, types.ModuleType) and self._is_fixed(value.__name__)):
            self._checks.append(lambda: is_same(read(), value))

    def _is_fixed(self, module: str | None) -> bool:
        """Whether it belongs to a library whose state is none of the author's."""
        package = _package(module)
        return package == "opwright" or (package != self._package and package in _FIXED_PACKAGES)

    def _is_library(self, function: types.FunctionType) -> bool:
        module = function.__globals__.get("__name__")
        is_installed = _package(module) != self._package and function.__code__.co_filename.startswith(_INSTALLED)
        return is_installed or self._is_fixed(module)


def _package(module: str | None) -> str:
    return str(module).partition(".")[0]


@functools.lru_cache(maxsize=1024)
def _operands(code: types.CodeType, instructions: tuple[str, ...]) -> frozenset[str]:
    """The names that these instructions take, in `code` and in the functions that it defines."""
    names = frozenset(step.argval for step in dis.get_instructions(code) if step.opname in instructions)
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return names.union(*(_operands(each, instructions) for each in inner))


def _content(cell: types.CellType) -> object:
    with contextlib.suppress(ValueError):  # the variable has no value yet
        return cell.cell_contents
    return _MISSING


def _is_data(member: object) -> bool:
    return member is not _MISSING and not hasattr(member, "__get__")


def _attribute(value: object, name: str) -> object:
    try:
        return getattr(value, name)
    except (AttributeError, LookupError):  # a `__getattr__` that looks in a dict raises KeyError
        return _MISSING


def _contents(array: Any) -> Hashable:
    if isinstance(array, np.ndarray):
        return array.dtype, array.shape, array.tobytes()
    return array.dtype, tuple(array.shape), torch_tensors.values_of(array)


def _are_same(items: Any, before: list[object]) -> bool:
    return len(items) == len(before) and all(map(operator.is_, items, before))
