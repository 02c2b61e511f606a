"""What a function can read from outside itself, so that a trace of it is not used after that has changed.

The search begins with what the function takes from its globals and its closure, and goes on into the helpers that it
calls. An object that is passed around whole may be read in any way, so all its items count, and each attribute whose
name any of the code mentions. To watch too much costs only time.
"""

import array
import builtins
import contextvars
import functools
import inspect
import operator
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from opwright.language.accesses import accesses, imports, nested
from opwright.runtime import torch_tensors
from opwright.runtime.torch_private import MODULE_STATE

_LIBRARIES = {"opwright", "numpy", "torch", "ml_dtypes"}
_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
_MOST_OBJECTS = 20_000  # past it, the search gives up, and everything counts as changed

_ATOMS = (type(None), int, float, complex, str, bytes, range, np.generic, np.dtype)
_PLAIN_MODULES = ("builtins", "numpy", "numpy.dtypes", "ml_dtypes")  # an atom from any other may have attributes
_MAPPINGS = (dict, types.MappingProxyType)
_CHANGEABLE = (list, set, deque, bytearray, array.array)
_BY_COMPUTED_NAME = {"getattr", "hasattr", "vars", "__dict__"}
# Methods that run though no code names them.
_IMPLIED = {"forward", *(f"__{name}__" for name in ("call", "getattr", "getitem", "iter", "len", "float", "bool"))}
_CONSTRUCTORS = {"__new__", "__init__", "__post_init__"}
_CONTENTS = operator.attrgetter("cell_contents")
_MISSING = object()


class Captures:
    """A snapshot of all that a function can read.

    Attributes:
        key: It is equal for two snapshots that hold the same values.
        objects: Everything that the search met, code included.
        holders: What it went through on the way to those, such as a module's globals.
    """

    def __init__(self, function: Callable[..., Any] | None) -> None:
        self._package = _package(getattr(function, "__module__", None))
        self._names = set(_IMPLIED)
        known = 0
        while known < len(self._names):  # code that is met late may name attributes of an object that was met early
            known = len(self._names)
            self._search(function)

    @property
    def can_change(self) -> bool:
        return bool(self._checks)

    def is_unchanged(self) -> bool:
        """A quick test that nothing has changed. It may fail though the key is the same, as for an equal new item."""
        for check in self._checks:  # noqa: SIM110 - `all` of a generator would double the cost of a small call
            if not check():
                return False
        return True

    def _search(self, function: object) -> None:
        self.objects: list[object] = []
        self.holders: list[object] = []
        self._checks: list[Callable[[], bool]] = []
        self._tokens: list[object] = []
        self._pending = [function]
        places: dict[object, int] = {}
        while self._pending and len(places) < _MOST_OBJECTS:
            value = self._pending.pop()
            self.objects.append(value)  # which keeps it alive, and so its id unique
            is_method = isinstance(value, types.MethodType)
            identity = (id(value.__func__), id(value.__self__)) if is_method else id(value)  # type: ignore[attr-defined]
            if isinstance(value, _ATOMS) and type(value).__module__ in _PLAIN_MODULES:
                self._tokens.append((type(value), repr(value)))  # as text, -0.0 differs from 0.0 and NaN equals itself
            elif identity in places:
                self._tokens.append(places[identity])
            else:
                places[identity] = len(places)
                self._enter(value)
        if self._pending:
            self._tokens = [object()]
            self._checks = [lambda: False]
        self.key = tuple(self._tokens)

    def _enter(self, value: Any) -> None:
        if isinstance(value, np.ndarray) or torch_tensors.is_tensor(value):
            self._array(value)
        elif isinstance(value, types.MethodType):
            self._method(value.__func__, value.__self__)
        elif isinstance(value, types.BuiltinMethodType) and not isinstance(value.__self__, types.ModuleType):
            self._tokens.append(value.__name__)
            self._pending.append(value.__self__)
        elif isinstance(value, (*_MAPPINGS, *_CHANGEABLE, tuple, frozenset)):
            self._container(value)
            self._instance(value)
        else:
            self._tokens.append((type(value), id(value)))
            self._object(value)

    def _object(self, value: Any) -> None:
        if isinstance(value, types.FunctionType):
            self._function(value)
        elif isinstance(value, functools.partial):
            self._pending += [value.func, value.args, *value.keywords.values()]
        elif isinstance(value, property):
            self._pending.append(value.fget)
        elif isinstance(value, staticmethod | classmethod):
            self._pending.append(value.__func__)
        elif isinstance(value, contextvars.ContextVar):
            self._watch(functools.partial(value.get, _MISSING))
        elif isinstance(value, types.ModuleType):
            if not self._is_fixed(value.__name__):
                self._entries(vars(value), self._names & vars(value).keys())
        elif isinstance(value, type):
            spaces = [vars(base) for base in value.__mro__ if not self._is_fixed(base.__module__)]
            names = {name for space in spaces for name in (self._names | _CONSTRUCTORS) & space.keys()}
            for space in spaces:  # a class may yet get an attribute that hides its base's
                self._entries(space, names)
        else:
            self._instance(value)

    def _container(self, value: Any) -> None:
        if isinstance(value, _MAPPINGS):
            keys = list(value)
            items = list(value.values())
            self._checks.append(lambda: _are_same(value, keys) and _are_same(value.values(), items))
            self._pending += keys
        else:
            items = list(value)
            if isinstance(value, _CHANGEABLE):
                self._checks.append(lambda: _are_same(value, items))
        self._tokens.append((type(value), len(items)))
        self._pending += items

    def _array(self, value: Any) -> None:
        contents = _contents(value)
        self._tokens.append(contents)
        self._checks.append(lambda: _contents(value) == contents)

    def _function(self, function: types.FunctionType) -> None:
        code = function.__code__
        own = vars(function)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        self._pending.append(own.get("__wrapped__"))
        if self._is_library(function):  # it may wrap the author's functions, or dispatch to them
            held = (_read(cell, [_CONTENTS]) for cell in cells.values())
            wrapped = (each for value in held for each in (value if type(value) is tuple else [value]))
            self._pending += [own.get("registry"), *filter(callable, wrapped)]
            return
        space = function.__globals__
        for each in nested(code):
            self.objects.append(each)
            self._names.update(each.co_names, (word for word in each.co_consts if isinstance(word, str)))
        for name, is_global, steps in accesses(code):
            if is_global and (name in space or not hasattr(builtins, name)):
                self._follow(space, [operator.itemgetter(name), *steps])
            elif name in cells and not is_global:
                self._follow(cells[name], [_CONTENTS, *steps])
            elif name == "globals":
                self._entries(space, self._names & space.keys())
        self._entries(sys.modules, [name for name in imports(code) if not self._is_fixed(name)])
        self._entries(own, self._names & own.keys())
        self._pending += [function.__defaults__, *(function.__kwdefaults__ or {}).values()]

    def _method(self, function: object, owner: object) -> None:
        """Searches a bound method. Of a library's method, only what it reads directly from its object is followed."""
        self._pending.append(function)
        code = getattr(function, "__code__", None)
        if not isinstance(function, types.FunctionType) or not code or not code.co_argcount or "super" in code.co_names:
            self._pending.append(owner)
            return
        is_library = self._is_library(function)
        for name, is_global, steps in accesses(code):
            if name == code.co_varnames[0] and not is_global:
                target = _read(owner, steps)
                if is_library and isinstance(target, types.MethodType) and not hasattr(type(owner), "__getitem__"):
                    continue
                self.holders += [_read(owner, steps[:count]) for count in range(len(steps))]
                self._watch(functools.partial(_read, owner, steps))

    def _instance(self, value: object) -> None:
        kind = type(value)
        own = _read(value, [vars])
        own = own if isinstance(own, dict) else {}
        self._pending.append(own.get("__wrapped__"))
        if _package(kind.__module__) == "opwright" or kind.__module__ == "builtins":
            return
        listed = _read(value, [dir])
        names = self._names & {*own, *(listed if isinstance(listed, list) else ())}
        is_layer = own.keys() >= MODULE_STATE and self._is_library_layer(kind)
        if is_layer:
            names |= MODULE_STATE
        if is_layer or not self._names.isdisjoint(_BY_COMPUTED_NAME):
            names |= {name for name in own if not name.startswith("_")}
            self._watch(own.__len__)
        for name in sorted(names):
            member = inspect.getattr_static(kind, name, None)
            function = member.fget if isinstance(member, property) else member
            self._tokens.append(name)
            if isinstance(function, types.FunctionType) and name not in own:
                if name == "__getitem__" or not self._is_library(function):
                    self._pending.append(types.MethodType(function, value))
            elif not (name.startswith("__") or isinstance(member, types.MethodDescriptorType)):
                self._watch(functools.partial(_read, value, [operator.attrgetter(name)]))

    def _entries(self, space: Mapping[str, object], names: Iterable[str]) -> None:
        for name in sorted(names):
            self._tokens.append(name)
            self._watch(functools.partial(space.get, name, _MISSING))

    def _follow(self, holder: object, steps: Sequence[Callable[[Any], Any]]) -> None:
        """Watches the value that `steps` lead to from `holder`. The first step gives a variable's value."""
        variable = _read(holder, steps[:1])
        if isinstance(variable, types.ModuleType) and self._is_fixed(variable.__name__):
            self.objects.append(_read(holder, steps))
        else:
            self.holders += [_read(holder, steps[:count]) for count in range(len(steps))]
            self._watch(functools.partial(_read, holder, steps))

    def _watch(self, read: Callable[[], object]) -> None:
        value = read()
        self._pending.append(value)
        self._checks.append(lambda: (now := read()) is value or _is_equal_anew(now, value))

    def _is_fixed(self, module: str | None) -> bool:
        """Whether the module belongs to a library whose state the author's code does not change."""
        package = _package(module)
        return package in _LIBRARIES or (package != self._package and package in sys.stdlib_module_names)

    def _is_library_layer(self, kind: type) -> bool:
        """Whether one of PyTorch's modules runs code that the search does not read. That may use all of its state."""
        forwards = (vars(base).get("forward") for base in kind.__mro__ if base.__name__ != "Module")
        return any(isinstance(each, types.FunctionType) and self._is_library(each) for each in forwards)

    def _is_library(self, function: types.FunctionType) -> bool:
        module = function.__globals__.get("__name__")
        is_installed = _package(module) != self._package and function.__code__.co_filename.startswith(_INSTALLED)
        return is_installed or self._is_fixed(module)


def _package(module: str | None) -> str:
    return str(module).partition(".")[0]


def _read(value: Any, steps: Iterable[Callable[[Any], Any]]) -> Any:
    try:
        for step in steps:
            value = step(value)
    except Exception:  # if the function does get that far, it will raise the error itself
        return _MISSING
    return value


def _is_equal_anew(now: object, before: object) -> bool:
    """Whether two objects are equal values of a kind that is made afresh on each read: numbers, shapes or methods."""
    if type(now) is not type(before):
        return False
    if isinstance(now, tuple) and isinstance(before, tuple):
        return len(now) == len(before) and all(a is b or _is_equal_anew(a, b) for a, b in zip(now, before, strict=True))
    if isinstance(now, types.MethodType | types.BuiltinMethodType):
        return now == before
    return isinstance(now, _ATOMS) and repr(now) == repr(before)


def _contents(values: Any) -> Hashable:
    if isinstance(values, np.ndarray):
        return values.dtype, values.shape, values.tobytes()
    return _read(values, [lambda tensor: (tensor.dtype, tuple(tensor.shape), torch_tensors.values_of(tensor))])  # type: ignore[no-any-return]


def _are_same(items: Any, before: list[object]) -> bool:
    return len(items) == len(before) and all(map(operator.is_, items, before))
