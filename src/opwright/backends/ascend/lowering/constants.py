"""Names for the numbers in a kernel."""

import math

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.chips.data_types import cpp_type
from opwright.ir.node import Constant

_WORDS = ["ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE", "TEN"]
_SHIFTS: dict[float, str] = {31: "SIGN_SHIFT"}
_FAMILIAR = {
    0.5: "ONE_HALF",
    math.pi: "PI_FLOAT",
    math.pi / 2: "HALF_PI",
    math.e: "EULER",
    math.log(2): "LN_TWO",
    math.sqrt(2): "ROOT_TWO",
    math.sqrt(0.5): "ROOT_HALF",
    math.inf: "INFINITE",
    float(dtypes.finfo(dtypes.float32).max): "LARGEST_FLOAT",
}


class Constants:
    """Gives a kernel's constants names. `declarations` has each one that has been asked for, but for 0, 1 and -1."""

    def __init__(self) -> None:
        self.declarations: list[str] = []
        self._names = cpp.Names()
        self._known: dict[str, str] = {}

    def __getitem__(self, number: Constant) -> str:
        dtype = dtypes.float32 if number.dtype in dtypes.FLOATS else dtypes.int32
        if number.value in (0, 1, -1):
            return cpp.literal(number.value, number.dtype)
        text = cpp.literal(number.value, dtype)
        if text not in self._known:
            name = _name(abs(number.value))
            if number.value < 0:
                name = f"MINUS_{name}"
            if dtype == dtypes.int32:
                name = _SHIFTS.get(number.value, f"INTEGER_{name.replace('VALUE_', '')}")
            self._known[text] = self._names.new(name)
            self.declarations.append(f"constexpr {cpp_type(dtype)} {self._known[text]} = {text};")
        return self._known[text]


def _name(size: float) -> str:
    def equals(exact: float) -> bool:
        return bool(dtypes.convert(exact, dtypes.float32) == size)

    if math.isnan(size):
        return "NOT_A_NUMBER"
    if familiar := next((name for exact, name in _FAMILIAR.items() if equals(exact)), None):
        return familiar
    fraction, exponent = math.frexp(size)
    if size % 1 == 0 and size < (2**16 if fraction == 0.5 else 10**10):
        return _WORDS[int(size)] if size < len(_WORDS) else f"VALUE_{int(size)}"
    if 1e-5 < size < 1 and equals(1 / round(1 / size)):
        return f"ONE_OVER_{round(1 / size)}"
    if fraction == 0.5:
        return f"TWO_TO_{exponent - 1}" if exponent >= 1 else f"TWO_TO_MINUS_{1 - exponent}"
    return "COEFFICIENT"
