"""The one small call that a project's examples make, with its tensors as C++."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.project import cases, samples
from opwright.backends.ascend.traces import Trace
from opwright.chips.data_types import FLOAT8, cpp_type
from opwright.dtypes import Array, DType
from opwright.ir.shapes import Dims
from opwright.ir.signature import AttributeValue

_SHAPE = (2, 4)
_FEW_ELEMENTS = 256
_HELD_AS = {dtypes.float16: "uint16_t", dtypes.bfloat16: "uint16_t", dtypes.bool_: "uint8_t"}
_HELD_AS |= dict.fromkeys(FLOAT8.values(), "uint8_t")


@dataclass(frozen=True)
class Values:
    dtype: DType
    dims: Dims
    given: list[str]  # empty for a tensor that is only written
    expected: list[str]  # empty for one that is only read
    absolute: float  # the absolute tolerance for `expected`

    @property
    def type(self) -> str:
        """The C++ type of an element on the host, where a narrow float is held as its bits."""
        return _HELD_AS.get(self.dtype) or cpp_type(self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @property
    def tolerance(self) -> tuple[float, float]:
        return samples.TOLERANCES.get(self.dtype, (0.0, 0.0))[0], float(f"{self.absolute:.2g}")


@dataclass(frozen=True)
class Example:
    tensors: Mapping[Tensor, Values]  # without the optional inputs that are left out
    attributes: Mapping[str, AttributeValue]  # by their names in the program


def example(interface: Interface) -> Example:
    """A small call. It has the attributes' defaults and dtypes whose literals C++ has, as far as it can."""
    defaults = {attr.declared.name: attr.default for attr in interface.attributes}
    complete = [trace for trace in interface.traces if cases.suits_tests(interface, trace)]
    shapes = {trace: cases.some_shape(interface, trace, _SHAPE) for trace in complete}

    def merit(trace: Trace) -> tuple[int, int, int]:
        made = samples.call(interface, interface.rows_of(trace)[0], trace, shapes[trace])
        assert made
        size = max(map(math.prod, made.dims.values()))
        usual = sum(name in defaults and defaults[name] == value for name, value in trace.statics)
        return -(size // _FEW_ELEMENTS), len(made.dims), usual

    trace = max(complete, key=merit)
    row: Row = min(interface.rows_of(trace), key=lambda row: sum(dtype in _HELD_AS for dtype in row.values()))
    sample = samples.sample(interface, row, trace, shapes[trace])
    tensors = {}
    for tensor in interface.tensors:
        if tensor.source not in sample.dims:
            continue
        given, expected = sample.inputs.get(tensor.source), sample.expected.get(tensor.source)
        tensors[tensor] = Values(
            row[tensor.source],
            sample.dims[tensor.source],
            [] if given is None else _given(given),
            [] if expected is None else _expected(expected, row[tensor.source]),
            sample.absolute.get(tensor.source, 0.0),
        )
    return Example(tensors, sample.attributes)


def _given(array: Array) -> list[str]:
    if array.dtype in (*dtypes.HALVES, *FLOAT8.values()):
        return [f"0x{bits:0{2 * array.itemsize}X}" for bits in array.view(f"u{array.itemsize}").flat]
    return [cpp.literal(value, dtypes.uint8 if array.dtype == dtypes.bool_ else array.dtype) for value in array.flat]


def _expected(array: Array, dtype: DType) -> list[str]:
    """The literals of a golden result.

    What overflows `dtype` is infinite. Floats lose their last digits, which differ between NumPy's builds.
    """
    rounded = dtypes.convert(array, dtype).astype(dtypes.float64)
    if dtype in samples.TOLERANCES:
        rounded = np.array([float(f"{value:.7g}") for value in np.where(~np.isfinite(rounded), rounded, array).flat])
    return [cpp.literal(value, dtypes.float64) for value in rounded.flat]
