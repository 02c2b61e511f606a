"""Error in units in the last place."""

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array


def ulp_error(actual: Array, exact: Array) -> Array:
    """The distance of each element from the float64 `exact`, in steps of `actual`'s dtype at the exact value.

    An infinity counts as the step after the largest number. A NaN on one side only is infinitely far.
    """
    limits = dtypes.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        got, beyond = actual.astype(np.float64), np.ldexp(1.0, limits.maxexp)
        wanted = np.clip(exact, -beyond, beyond)
        exponent = np.frexp(np.clip(np.abs(wanted), float(limits.smallest_normal), float(limits.max)))[1]
        error = np.abs(np.clip(got, -beyond, beyond) - wanted) / np.ldexp(1.0, exponent - 1 - limits.nmant)
        agree = (got == exact) | (np.isnan(got) & np.isnan(exact))
        return np.where(agree, 0.0, np.where(np.isnan(error), np.inf, error))
