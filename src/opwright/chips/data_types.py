"""CANN's numbers and C++'s names for the dtypes."""

import ml_dtypes
import numpy as np

from opwright import dtypes
from opwright.dtypes import DType

BY_NUMBER: dict[int, DType] = {  # ge::DataType
    0: dtypes.float32,
    1: dtypes.float16,
    2: dtypes.int8,
    3: dtypes.int32,
    4: dtypes.uint8,
    6: dtypes.int16,
    7: dtypes.uint16,
    8: dtypes.uint32,
    9: dtypes.int64,
    10: dtypes.uint64,
    11: dtypes.float64,
    12: dtypes.bool_,
    27: dtypes.bfloat16,
}
# The 950 can store a float in these. The language has neither, and sees a float32 in its place.
FLOAT8: dict[int, DType] = {35: np.dtype(ml_dtypes.float8_e5m2), 36: np.dtype(ml_dtypes.float8_e4m3fn)}
_CPP_NAMES = {dtypes.float16: "half", dtypes.float32: "float", dtypes.float64: "double", dtypes.bool_: "bool"}
_CANN_NAMES = {dtypes.float32: "FLOAT", dtypes.float64: "DOUBLE", dtypes.bfloat16: "BF16"}


def cpp_type(dtype: DType) -> str:
    return _CPP_NAMES.get(dtype, f"{dtype.name.replace('float8', 'fp8')}_t")


def cann_name(dtype: DType) -> str:
    """What follows DT_ or ACL_."""
    return _CANN_NAMES.get(dtype, dtype.name.upper())


def ge_type(dtype: DType) -> str:
    return f"ge::DT_{cann_name(dtype)}"


def traced_as(dtype: DType) -> DType:
    return dtypes.float32 if dtype in FLOAT8.values() else dtype


def parse_stored(spelling: object) -> DType | None:
    """As `dtypes.parse`, with the float8 dtypes."""
    name = np.dtype(spelling).name if isinstance(spelling, type) else str(spelling).strip().lower()
    names = {dtype.name: dtype for dtype in FLOAT8.values()}
    return dtypes.parse(spelling) or names.get(name.removeprefix("torch.").replace("fp8", "float8"))
