"""Error in units in the last place."""

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array, DType


def ulp(values: Array, dtype: DType) -> Array:
    """The step of `dtype` at each of the float64 `values`."""
    limits = dtypes.finfo(dtype)
    exponent = np.frexp(np.clip(np.abs(values), float(limits.smallest_normal), float(limits.max)))[1]
    return np.asarray(np.ldexp(1.0, exponent - 1 - limits.nmant))


def ulp_error(actual: Array, exact: Array) -> Array:
    """The distance of each element from the float64 `exact`, in steps of `actual`'s dtype at the exact value."""
    with np.errstate(all="ignore"):
        return np.asarray(distance(actual.astype(np.float64), exact, actual.dtype) / ulp(exact, actual.dtype))


def distance(got: Array, wanted: Array, dtype: DType) -> Array:
    """An infinity counts as the step after the largest number of `dtype`. A NaN on one side only is infinitely far."""
    beyond = np.ldexp(1.0, dtypes.finfo(dtype).maxexp)
    error = np.abs(np.clip(got, -beyond, beyond) - np.clip(wanted, -beyond, beyond))
    agree = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    return np.where(agree, 0.0, np.where(np.isnan(error), np.inf, error))
