"""The dtypes and formats that a simulated operator's tensors may have. There are more than Opwright computes with."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np

from opwright import dtypes
from opwright.chips import data_types
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, brief, listing


@dataclass(frozen=True)
class TensorType:
    name: str
    dtype: DType
    cpp: str
    is_packed: bool = False  # two elements share a byte on the chip, the first in its low half

    def bytes_for(self, count: int) -> int:
        return (count + 1) // 2 if self.is_packed else count * self.dtype.itemsize

    def write(self, array: Array, file: Path) -> None:
        if self.is_packed:
            halves = np.append(array.ravel().view(np.uint8) & 15, np.zeros(array.size % 2, np.uint8))
            array = halves[::2] | halves[1::2] << 4
        np.ascontiguousarray(array).tofile(file)

    def read(self, file: Path, count: int) -> Array:
        stored = np.fromfile(file, np.uint8, self.bytes_for(count))
        if self.is_packed:
            stored = np.stack([stored & 15, stored >> 4], axis=-1).ravel()[:count]
        return stored.view(self.dtype)


def _as_bits(name: str) -> DType:
    """A named byte, which stands for a dtype that NumPy and ml_dtypes lack."""
    return np.dtype([(name, np.uint8)])


BY_NUMBER = {  # ge::DataType
    **{n: TensorType(dtype.name, dtype, data_types.cpp_type(dtype)) for n, dtype in data_types.BY_NUMBER.items()},
    16: TensorType("complex64", np.dtype(np.complex64), "AscendC::Complex<float>"),
    17: TensorType("complex128", np.dtype(np.complex128), "AscendC::Complex<double>"),
    29: TensorType("int4", np.dtype(ml_dtypes.int4), "AscendC::int4b_t", is_packed=True),
    33: TensorType("complex32", np.dtype(ml_dtypes.complex32), "AscendC::Complex<half>"),
    34: TensorType("hifloat8", _as_bits("hifloat8"), "hifloat8_t"),
    35: TensorType("float8_e5m2", np.dtype(ml_dtypes.float8_e5m2), "fp8_e5m2_t"),
    36: TensorType("float8_e4m3fn", np.dtype(ml_dtypes.float8_e4m3fn), "fp8_e4m3fn_t"),
    37: TensorType("float8_e8m0", np.dtype(ml_dtypes.float8_e8m0fnu), "fp8_e8m0_t"),
    40: TensorType("float4_e2m1", np.dtype(ml_dtypes.float4_e2m1fn), "fp4x2_e2m1_t", is_packed=True),
    41: TensorType("float4_e1m2", _as_bits("float4_e1m2"), "fp4x2_e1m2_t", is_packed=True),
}
NUMBERS = {kind.dtype: number for number, kind in BY_NUMBER.items()}
_NAMED = {name: kind.dtype for kind in BY_NUMBER.values() for name in (kind.name, kind.dtype.name)}

FORMATS = {  # ge::Format
    "NCHW": 0,
    "NHWC": 1,
    "ND": 2,
    "NC1HWC0": 3,
    "FRACTAL_Z": 4,
    "HWCN": 16,
    "NDHWC": 27,
    "FRACTAL_NZ": 29,
    "NCDHW": 30,
    "DHWCN": 31,
    "NDC1HWC0": 32,
    "FRACTAL_Z_3D": 33,
    "NCL": 47,
}


def of(dtype: DType) -> TensorType:
    return BY_NUMBER[NUMBERS[dtype]]


def name_of(dtype: DType) -> str:
    return of(dtype).name if dtype in NUMBERS else dtype.name


def as_saved(dtype: DType) -> DType:
    """A .npy file cannot name the dtypes of ml_dtypes, so a field has the name. Two bare bytes are bfloat16."""
    if dtype.type.__module__ != "ml_dtypes":
        return dtype
    return np.dtype("V2" if dtype == dtypes.bfloat16 else [(name_of(dtype), f"u{dtype.itemsize}")])


def as_loaded(dtype: DType) -> DType:
    return next((kind for kind in NUMBERS if as_saved(kind) == dtype), dtype)


def parse(spelling: object) -> DType | None:
    """As `dtypes.parse`, with the further names."""
    usual = dtypes.parse(spelling)
    return _NAMED.get(str(spelling).strip().lower().removeprefix("torch.")) if usual is None else usual


class Original(NamedTuple):
    """A tensor's format and shape before it was put into blocks."""

    format: int
    shape: tuple[int, ...]


def parse_format(tensor: str, spelling: object) -> tuple[int, Original | None]:
    """`spelling` is the stored format alone, or with the original format and shape, as in FRACTAL_NZ:ND:100x200."""
    stored, *original = str(spelling).split(":")
    if not original:
        return _format_number(tensor, spelling), None
    if len(original) != 2 or not re.fullmatch(r"\d{1,18}(x\d{1,18}){0,7}", original[1], re.ASCII | re.IGNORECASE):
        raise ArgumentError(
            f"the format of {tensor} is {brief(spelling)}. "
            "Give an original format with its shape, as in FRACTAL_NZ:ND:100x200."
        )
    shape = tuple(map(int, original[1].lower().split("x")))
    return _format_number(tensor, stored), Original(_format_number(tensor, original[0]), shape)


def _format_number(tensor: str, spelling: object) -> int:
    if (number := FORMATS.get(str(spelling).strip().upper().removeprefix("FORMAT_"))) is None:
        raise ArgumentError(f"the format of {tensor} is {brief(spelling)}. Pass {listing(list(FORMATS))}.")
    return number
