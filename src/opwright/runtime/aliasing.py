"""Which memory may be written, and what overlaps."""

import numpy as np

from opwright.dtypes import Array
from opwright.errors import ArgumentError
from opwright.runtime.arrays import address

_EFFORT = 10**6  # the exact answer can take exponential time; past this many steps, arrays count as overlapping


def check_writable(label: str, array: Array) -> None:
    if _overlaps_itself(array):
        raise ArgumentError(
            f"{label} is broadcast, or its elements share memory (shape {array.shape}, strides {array.strides} in "
            "bytes), so it cannot be written. Pass a copy."
        )
    if not array.flags.writeable:
        raise ArgumentError(f"{label} is read-only. Pass a writable array, such as a copy.")


def overlap(a: Array, b: Array) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def same_layout(a: Array, b: Array) -> bool:
    """Whether the two arrays would be the same elements if they began at the same address."""
    steps = [[stride for stride, extent in zip(x.strides, x.shape, strict=True) if extent > 1] for x in (a, b)]
    return a.shape == b.shape and a.itemsize == b.itemsize and steps[0] == steps[1]


def coincide(a: Array, b: Array) -> bool:
    """Whether the two arrays are exactly the same elements in the same order."""
    return address(a) == address(b) and same_layout(a, b)


def _overlaps_itself(array: Array) -> bool:
    """Whether two of the array's elements share memory.

    Such a pair first differs along some axis, and can be shifted so that one of them has index 0 there.
    """
    if array.size == 0 or array.flags.forc:
        return False
    for axis in range(array.ndim):
        rest = array[(0,) * axis]
        if overlap(rest[:1], rest[1:]):
            return True
    return False
