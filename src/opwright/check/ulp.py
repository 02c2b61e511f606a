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
    """The distance of each element from the float64 `exact`, in steps of `actual`'s dtype at the exact value.

    An infinity counts as the step after the largest number. A NaN on one side only is infinitely far.
    """
    with np.errstate(all="ignore"):
        got, beyond = actual.astype(np.float64), np.ldexp(1.0, dtypes.finfo(actual.dtype).maxexp)
        wanted = np.clip(exact, -beyond, beyond)
        error = np.abs(np.clip(got, -beyond, beyond) - wanted) / ulp(wanted, actual.dtype)
        agree = (got == exact) | (np.isnan(got) & np.isnan(exact))
        return np.where(agree, 0.0, np.where(np.isnan(error), np.inf, error))
