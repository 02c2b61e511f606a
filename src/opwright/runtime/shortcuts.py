"""Records what the general path decided for a call, so that `replay` can repeat it for arguments like it."""

import ctypes
import functools
import numbers as number_types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opwright.backends.cpu.launch import Launch
from opwright.ir.signature import Signature
from opwright.native import jit
from opwright.native.llvm_builder import Arena
from opwright.runtime import numpy_private, torch_private, torch_tensors
from opwright.runtime.call import Call
from opwright.runtime.fingerprint import MAX_OBJECTS, Host
from opwright.runtime.replay import write_replay
from opwright.runtime.traced_calls import traced_shortcut

_MOST_SHORTCUTS = 1024  # for each operator
_METH_VARARGS_KEYWORDS = 0x3
_TO_DLTENSOR = 5  # in words from the start of DLPack's exchange table

_host, _host_objects = jit.forever((Host(), Arena()))


class Shortcuts:
    """One operator's shortcuts. Several may share a key and differ in their guards, and the latest is tried first."""

    def __init__(self, signature: Signature, general: Callable[..., Any]) -> None:
        self._table: dict[bytes, tuple[tuple[int, Arena], ...]] = {}
        self._recorded: set[tuple[bytes, Launch]] = set()  # a call that its own shortcut declines is not traced again
        self._statics = frozenset(attribute.name for attribute in signature.attributes if attribute.static)
        self.replay = _built_in("replay", (self._table, self._statics, general))
        self._key = _built_in("key", (self._table, self._statics, lambda *args, **kwargs: None))

    def record(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any], numbers: Mapping[str, float]) -> None:
        _link_torch()
        given = _by_name(call, args, kwargs)
        readable = all(_is_array(given[name]) or _is_number(given[name]) for name in numbers.keys() & given)
        readable &= not any(_is_array(kwargs[name]) for name in self._statics & kwargs.keys())  # keyed by identity
        readable &= len(call.new) <= MAX_OBJECTS // 2
        if not readable or call.staged or call.program.counts or not all(map(_is_array, call.objects.values())):
            return
        if (key := self._key(*args, **kwargs)) is None or (key, call.launch) in self._recorded:
            return
        if len(self._recorded) >= _MOST_SHORTCUTS:
            self._table.clear()
            self._recorded.clear()
        self._recorded.add((key, call.launch))
        arena = Arena()
        arena.reference(call.program)  # which holds its constant tables
        arena.reference([*kwargs, *(kwargs[name] for name in self._statics & kwargs.keys())])
        arena.reference([type(value) for value in given.values()])
        arrays = {name: value for name, value in given.items() if _is_array(value)}
        if shortcut := traced_shortcut(call, list(given), arrays, numbers, arena):
            self._table[key] = ((arena.array([shortcut]), arena), *self._table.get(key, ()))


def _by_name(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments in the order in which the fingerprint meets them, with `out` under its outputs' names."""
    given = {port.name: value for port, value in zip(call.program.signature.ports, args, strict=False)}
    for name, value in kwargs.items():
        if name == "out" and value is not None:
            given |= {store.name: call.objects[store.name] for store in call.new}
        else:
            given[name] = value
    return given


def _is_array(value: object) -> bool:
    return id(type(value)) in (id(np.ndarray), _host.tensor, _host.parameter)


def _is_number(value: object) -> bool:
    return isinstance(value, number_types.Real | np.generic)


class _MethodDef(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


def _built_in(name: str, self: object) -> Any:
    new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return new(("PyCFunction_NewEx", ctypes.pythonapi))(ctypes.byref(_definitions()[name]), self, None)


@functools.cache
def _definitions() -> dict[str, _MethodDef]:
    _host.ndarray = id(np.ndarray)
    _host.item = _host_objects.reference("item")
    _host.new_from_descr = _capsule_table(numpy_private.c_api(), None)[numpy_private.NEW_FROM_DESCR]
    found = jit.load(
        "replay", lambda _: write_replay(), ["replay", "key"], {"host": ctypes.addressof(_host)}, tuned=False
    )
    return jit.forever({name: _MethodDef(name.encode(), code, _METH_VARARGS_KEYWORDS) for name, code in found.items()})


def _link_torch() -> None:
    """Tells native code about PyTorch, once that is imported. Without DLPack's table, its calls get no shortcuts."""
    tensor = getattr(torch_tensors.torch(), "Tensor", None)
    if not _host.tensor and (api := getattr(tensor, "__dlpack_c_exchange_api__", None)):
        table = _capsule_table(api, b"dlpack_exchange_api")
        if table[0] & 0xFFFFFFFF == 1 and table[_TO_DLTENSOR]:  # the major version
            _host.to_dltensor = table[_TO_DLTENSOR]
            _host.empty_strided = _host_objects.reference(torch_private.empty_strided_cpu)
            _host.is_ordinary = _host_objects.reference(torch_private.ordinary_tensor_test())
            _host.mark_written = _host_objects.reference(torch_tensors.mark_written)
            _host.tensor = id(tensor)
            _host.parameter = id(torch_tensors.torch().nn.Parameter)


def _capsule_table(capsule: object, name: bytes | None) -> Any:
    pointer = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int64), ctypes.py_object, ctypes.c_char_p)
    return pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
