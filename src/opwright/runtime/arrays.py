"""Turns what users pass as tensors into NumPy views of the same memory."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, ArgumentTypeError, brief
from opwright.ir.signature import Role, Signature
from opwright.runtime import torch_tensors
from opwright.runtime.arguments import choose_dtypes


def inputs(signature: Signature, values: Mapping[str, object]) -> dict[str, Array]:
    """The tensor inputs, in dtypes that the signature takes."""
    arrays = {
        port.name: view(f"{signature.name}: {port.name}", values[port.name], written=port.role is Role.IN_OUT)
        for port in signature.tensors
        if not (port.is_optional and values[port.name] is None)
    }
    offered = {name: (dtype_of(array), is_weak(values[name])) for name, array in arrays.items()}
    for (name, (_, weak)), dtype in zip(offered.items(), choose_dtypes(signature, offered), strict=True):
        if weak:
            arrays[name] = fitted(f"{signature.name}: {name}", arrays[name], dtype)
    return arrays


def view(label: str, value: Any, *, written: bool) -> Array:
    """The memory of an array or tensor, or a new array for anything else that NumPy can read."""
    if torch_tensors.is_tensor(value):
        return torch_tensors.view(label, value, written=written)
    items = value if isinstance(value, list | tuple) else [value]
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())  # there is none unless that has been imported
    if any(issubclass(kind, masked) for kind in set(map(type, items))):
        raise ArgumentTypeError(f"{label} is a masked array, whose mask would be lost. Pass .filled() or .data.")
    if written and not isinstance(value, np.ndarray):
        raise ArgumentTypeError(f"{label} is {brief(value)}, which cannot be written to. Pass an array or a tensor.")
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ArgumentError(f"{label} is {brief(value)}, which NumPy cannot make one array of: {error}") from None
    if array.dtype.kind in "OSU" or (array.dtype.kind == "V" and array.dtype.name.startswith("void")):
        raise ArgumentTypeError(f"{label} is {brief(value)}. Pass an array, a tensor or a list of numbers.")
    return array


def dtype_of(array: Array) -> DType:
    """The dtype, whatever the byte order."""
    return array.dtype if array.dtype.isnative else array.dtype.newbyteorder()


def dtypes_of(arrays: Mapping[str, Array]) -> tuple[DType, ...]:
    return tuple(map(dtype_of, arrays.values()))


def shapes_of(arrays: Mapping[str, Array]) -> tuple[tuple[int, ...], ...]:
    return tuple(array.shape for array in arrays.values())


def copied(value: Any) -> Any:
    """A writable copy of an array or a tensor."""
    return value.clone() if torch_tensors.is_tensor(value) else np.array(value, dtype_of(value))


def address(array: Array) -> int:
    return int(array.ctypes.data)


def is_weak(value: object) -> bool:
    """Whether `value` holds Python's own numbers, which have no dtype. Only its first element is looked at."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return type(value) in (bool, int, float, list, tuple, range)


def fitted(label: str, array: Array, dtype: DType) -> Array:
    """An array that was made of Python's numbers, in `dtype`. It refuses a number that does not fit."""
    if dtype_of(array) not in dtypes.ALL:
        raise ArgumentTypeError(f"{label} holds {array.dtype} numbers. Pass floats, or ints below 2^63.")
    converted = dtypes.convert(array, dtype)
    lost = np.isfinite(array) & ~np.isfinite(converted) if dtype in dtypes.FLOATS else converted != array
    if lost.any():
        raise ArgumentError(f"{label} holds {array[lost][0]}, which does not fit in {dtype}. Pass values that do.")
    return converted
