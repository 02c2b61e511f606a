"""The element types, as NumPy dtypes in native byte order, and how they combine."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = NDArray[Any]

bool_: DType = np.dtype(np.bool_)
uint8: DType = np.dtype(np.uint8)
uint16: DType = np.dtype(np.uint16)
uint32: DType = np.dtype(np.uint32)
uint64: DType = np.dtype(np.uint64)
int8: DType = np.dtype(np.int8)
int16: DType = np.dtype(np.int16)
int32: DType = np.dtype(np.int32)
int64: DType = np.dtype(np.int64)
float16: DType = np.dtype(np.float16)
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)

HALVES = (float16, bfloat16)
FLOATS = (float32, *HALVES, float64)
WIDE_UNSIGNED = (uint16, uint32, uint64)
INTEGERS = (uint8, int8, int16, int32, int64, *WIDE_UNSIGNED)
ALL = (*FLOATS, *INTEGERS, bool_)

_NAMED = {dtype.name: dtype for dtype in ALL} | {
    "fp16": float16,
    "half": float16,
    "bf16": bfloat16,
    "fp32": float32,
    "float": float32,
    "fp64": float64,
    "double": float64,
}


def parse(spelling: object) -> DType | None:
    """The dtype that a name, a NumPy type or a PyTorch dtype stands for, or None if it is not one of ours."""
    if isinstance(spelling, type):
        return _NAMED.get(np.dtype(spelling).name)
    return _NAMED.get(str(spelling).strip().lower().removeprefix("torch."))


def kind(dtype: DType) -> int:
    """Orders bool (0) below the integers (1) below the floats (2)."""
    if dtype in FLOATS:
        return 2
    return 0 if dtype == bool_ else 1


def widened(dtype: DType) -> DType:
    """The dtype in which arithmetic on `dtype` is done."""
    return float32 if dtype in HALVES else dtype


def promote(a: DType, b: DType) -> DType:
    """The dtype of a result that mixes two, by PyTorch's rule: an integer never widens a float."""
    if kind(a) != kind(b):
        return max(a, b, key=kind)
    return a if a == b else np.promote_types(widened(a), widened(b))


def holds(wide: DType, narrow: DType) -> bool:
    """Whether `wide` can represent every value of `narrow`."""
    if wide in FLOATS and narrow != wide:
        return narrow.itemsize < wide.itemsize
    return narrow == wide or (narrow not in FLOATS and np.can_cast(narrow, wide))


def finfo(dtype: DType) -> "np.finfo[Any]":
    """The limits of a float dtype, bfloat16 included."""
    limits: np.finfo[Any] = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return limits


def convert(values: ArrayLike, dtype: DType) -> Array:
    """`values` in `dtype`, as every back end casts: floats round once, and floats to integers saturate."""
    source = np.asarray(values)
    with np.errstate(all="ignore"):
        if dtype in INTEGERS and source.dtype in FLOATS:
            wide = source.astype(float64)
            limits = np.iinfo(dtype)
            inside = np.where(np.isnan(wide), 0, np.maximum(wide, limits.min)).astype(dtype)
            return np.where(wide >= limits.max, dtype.type(limits.max), inside)
        if dtype == bfloat16:  # ml_dtypes goes through float32, which would round twice
            wide = source.astype(float64)
            step = np.ldexp(1.0, np.maximum(np.frexp(wide)[1] - 8, -133))
            source = np.asarray(np.rint(wide / step) * step)
        return source.astype(dtype)
