"""AcoshGrad's golden.

Floats are held in float64. They are rounded only at the formula's own casts, and after each step that it does in
16 bits.
"""

import contextvars

import ml_dtypes  # noqa: F401 (it gives NumPy the dtype "bfloat16")
import numpy as np

__golden__ = {"kernel": {"acosh_grad": "acosh_grad_golden"}}

# The dtypes of the inputs, and then of the outputs that are not inputs too.
COMBINATIONS = [
    ("float32", "float32", "float32"),
    ("float16", "float16", "float16"),
    ("bfloat16", "bfloat16", "bfloat16"),
]

_FLOAT = contextvars.ContextVar("the dtype that floats are held in", default=np.float64)


def _convert(values, dtype):
    """Floats round once, and floats to integers saturate."""
    values, dtype = np.asarray(values), np.dtype(dtype)
    if dtype.kind in "iu" and values.dtype.kind == "f":
        limits = np.iinfo(dtype)
        inside = np.where(np.isnan(values), 0, np.maximum(values, limits.min)).astype(
            dtype
        )
        return np.where(values >= limits.max, dtype.type(limits.max), inside)
    if dtype.name == "bfloat16":  # astype goes through float32, which would round twice
        step = np.ldexp(
            1.0, np.maximum(np.frexp(values.astype(np.float64))[1] - 8, -133)
        )
        values = np.asarray(np.rint(values / step) * step)
    return values.astype(dtype)


def _widen(values):
    values = np.asarray(values)
    return values if values.dtype.kind in "iub" else values.astype(_FLOAT.get())


def _formula_1(y, dy):
    s = y / 8.0
    s2 = s * s
    value = s2 * (0.008333333767950535 + (s2 / 5040.0))
    value2 = 1.0 + (s2 * (0.1666666716337204 + value))
    value3 = s * value2
    value4 = (2.0 * value3) * np.sqrt((value3 * value3) + 1.0)
    value5 = (2.0 * value4) * np.sqrt((value4 * value4) + 1.0)
    v = (2.0 * value5) * np.sqrt((value5 * value5) + 1.0)
    return [dy / v]


def _combination(inputs):
    given = tuple(np.asarray(values).dtype.name for values in inputs)
    for place, dtypes in enumerate(COMBINATIONS):
        if dtypes[: len(given)] == given:
            return place
    raise TypeError(f"the operator does not take the dtypes {given}")


def exact(y, dy, **kwargs):
    """Each tensor that is written, by name and before it is rounded to its dtype."""
    _inputs = [y, dy]
    with np.errstate(all="ignore"):
        _results = _formula_1(*(_widen(_input) for _input in _inputs))
    return {
        "z": np.asarray(_results[0]),
    }


def rough(*inputs, **attributes):
    """`exact`, computed in float32. Its error shows how much accuracy the formula itself loses."""
    context = contextvars.copy_context()
    context.run(_FLOAT.set, np.float32)
    return context.run(exact, *inputs, **attributes)


def acosh_grad_golden(y, dy, **kwargs):
    """The output in its dtype. The inputs are left as they are."""
    _inputs = [y, dy]
    _dtypes = COMBINATIONS[_combination(_inputs)]
    _results = exact(*_inputs, **kwargs)
    with np.errstate(all="ignore"):
        return _convert(_results["z"], _dtypes[2])
