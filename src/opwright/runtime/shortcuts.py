"""Records what the general path decided for a call, so that `replay` can repeat it for arguments of the same form."""

import ctypes
import functools
import math
import numbers as number_types
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.ir.node import Parameter
from opwright.ir.shapes import Dims
from opwright.ir.signature import Signature
from opwright.native import jit
from opwright.native.llvm_builder import WORD_BYTES, Arena
from opwright.runtime import torch_tensors
from opwright.runtime.call import Call
from opwright.runtime.fingerprint import MAX_OBJECTS, Host, is_like_lead
from opwright.runtime.replay import Allocation, Apart, Reading, ScalarSource, Shortcut, write_replay

_MOST_SHORTCUTS = 1024  # for each operator
_METH_VARARGS_KEYWORDS = 0x3
_NEW_FROM_DESCR = 94  # in NumPy's C API table
_TO_DLTENSOR = 5  # in words from the start of DLPack's exchange table

_host, _host_objects = jit.forever((Host(), Arena()))


class Shortcuts:
    """One operator's shortcuts."""

    def __init__(self, signature: Signature, general: Callable[..., Any]) -> None:
        self._table: dict[bytes, tuple[int, Arena]] = {}
        self._statics = frozenset(attribute.name for attribute in signature.attributes if attribute.static)
        self.replay = _built_in("replay", (self._table, self._statics, general))
        self._key = _built_in("key", (self._table, self._statics, lambda *args, **kwargs: None))

    def record(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any], numbers: Mapping[str, float]) -> None:
        _meet_torch()
        given = _by_name(call, args, kwargs)
        readable = all(_is_array(given[name]) or _is_number(given[name]) for name in numbers.keys() & given)
        readable &= not any(_is_array(kwargs[name]) for name in self._statics & kwargs.keys())  # keyed by identity
        readable &= len(call.new) + len(call.kernel.temporaries) <= MAX_OBJECTS // 2
        if not readable or call.detours or not all(map(_is_array, call.objects.values())):
            return
        if (key := self._key(*args, **kwargs)) is None:
            return
        arena, shape = Arena(), _stretching_shape(call)
        arena.reference([call.kernel, *kwargs, *(kwargs[name] for name in self._statics & kwargs.keys())])
        arena.reference([type(value) for value in given.values()])
        if len(self._table) >= _MOST_SHORTCUTS:
            self._table.clear()
        shortcut = _shortcut(call, given, numbers, arena, stretches=bool(shape))
        self._table[key[: len(key) - len(shape) * WORD_BYTES]] = arena.array([shortcut]), arena


def _by_name(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments in the order in which the fingerprint meets them, with `out` under its outputs' names."""
    given = {port.name: value for port, value in zip(call.program.signature.ports, args, strict=False)}
    for name, value in kwargs.items():
        if name == "out" and value is not None:
            given |= {store.name: call.objects[store.name] for store in call.new}
        else:
            given[name] = value
    return given


def _stretching_shape(call: Call) -> Dims:
    """The lead's shape if the plan is one dense row, and so serves any other size too. Otherwise ()."""
    shape = call.arrays[call.program.inputs[0].name].shape
    totals = {store.name for store in call.new if not store.shape}
    dense = all(
        is_like_lead(array, shape) and array.dtype.isnative for n, array in call.arrays.items() if n not in totals
    )
    return shape if dense and call.kernel.one_row == shape and not call.shapes.extents else ()


def _shortcut(
    call: Call, given: Mapping[str, Any], numbers: Mapping[str, float], arena: Arena, *, stretches: bool
) -> Shortcut:
    kernel = call.kernel
    allocated = [store for store in call.new if store.name not in given]
    place = {name: k for k, name in enumerate([*given, *(store.name for store in allocated)])}

    scalars = []
    for node, (bits,) in zip(call.program.scalars, struct.iter_unpack("q", kernel.scalars(numbers)), strict=True):
        if isinstance(node, Parameter) and node.name in given:
            reading = Reading.ITEM if _is_array(given[node.name]) else Reading.FLOAT
            scalars.append(ScalarSource(reading if node.dtype in dtypes.FLOATS else Reading.INTEGER, place[node.name]))
        else:
            scalars.append(ScalarSource(Reading.FIXED, bits))

    allocations = []
    for store in allocated:
        array = call.arrays[store.name]
        dtype = torch_tensors.torch_dtype(store.dtype) if call.gives_tensors else store.dtype
        wanted = Allocation(is_tensor=call.gives_tensors, dtype=arena.reference(dtype), rank=array.ndim)
        if not (stretches and array.ndim):
            unit = array.itemsize if call.gives_tensors else 1
            wanted.dims, wanted.strides = arena.array(array.shape), arena.array([n // unit for n in array.strides])
        allocations.append(wanted)
    for temporary in kernel.temporaries:
        size = arena.array([math.prod(call.shapes[temporary.shape])])
        allocations.append(Allocation(dtype=arena.reference(temporary.dtype), rank=1, dims=size))

    aparts = [
        Apart(place[name], place[other], call.may_coincide(name, other))
        for k, name in enumerate(call.given)
        for other in call.arrays
        if other in given and other not in call.given[: k + 1]
    ]
    marked = [place[name] for name in call.given if torch_tensors.is_tensor(call.objects[name])]
    tables = (
        scalars,
        aparts,
        allocations,
        [*(place[n] for n in kernel.names), *range(len(place), len(place) + len(kernel.temporaries))],
        marked,
        [place[n] for n in call.program.returns],
    )
    counted = (word for table in tables for word in (arena.array(table), len(table)))
    return Shortcut(kernel.guard, kernel.entry, kernel.plan, 0 if stretches else max(kernel.elements, 1), *counted)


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
    _host.ndarray, _host.item = id(np.ndarray), _host_objects.reference("item")
    _host.new_from_descr = _capsule_table(np._core.multiarray._ARRAY_API, None)[_NEW_FROM_DESCR]  # type: ignore[attr-defined]
    found = jit.load(
        "replay", lambda _: write_replay(), ["replay", "key"], {"host": ctypes.addressof(_host)}, tuned=False
    )
    return jit.forever({name: _MethodDef(name.encode(), code, _METH_VARARGS_KEYWORDS) for name, code in found.items()})


def _meet_torch() -> None:
    """Tells native code about PyTorch, once that is imported. Without DLPack's table, its calls get no shortcuts."""
    tensor = getattr(torch_tensors.torch(), "Tensor", None)
    if not _host.tensor and (api := getattr(tensor, "__dlpack_c_exchange_api__", None)):
        table = _capsule_table(api, b"dlpack_exchange_api")
        if table[0] & 0xFFFFFFFF == 1 and table[_TO_DLTENSOR]:  # the major version
            _host.to_dltensor = table[_TO_DLTENSOR]
            _host.empty_strided = _host_objects.reference(torch_tensors.allocator())
            _host.is_ordinary = _host_objects.reference(torch_tensors.is_ordinary())
            _host.mark_written = _host_objects.reference(torch_tensors.mark_written)
            _host.tensor, _host.parameter = id(tensor), id(torch_tensors.torch().nn.Parameter)


def _capsule_table(capsule: object, name: bytes | None) -> Any:
    pointer = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int64), ctypes.py_object, ctypes.c_char_p)
    return pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
