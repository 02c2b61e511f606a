"""The order in which a kernel walks the axes of its domain, and the merging of those that lie end to end.

This file imports nothing of Opwright's, because a Triton module that stands alone has copies of its functions.
"""

from collections.abc import Sequence

Dims = tuple[int, ...]


def by_stride(shape: Dims, strides: Dims) -> Dims:
    """The axes that are longer than 1, outermost in memory first. Those that a tensor is broadcast along lead."""
    axes = [axis for axis, length in enumerate(shape) if length != 1]
    return tuple(sorted(axes, key=lambda axis: (strides[axis] != 0, -abs(strides[axis]))))


def merged(shape: Dims, strides: Sequence[Dims], axes: Dims) -> list[tuple[int, Dims]]:
    """The fewest axes that walk `axes` in their order, innermost first. Each has a length and every tensor's stride."""
    found: list[tuple[int, Dims]] = []
    for axis in (axis for axis in reversed(axes) if shape[axis] != 1):
        steps = tuple(each[axis] for each in strides)
        if found and steps == tuple(found[-1][0] * inner for inner in found[-1][1]):
            found[-1] = found[-1][0] * shape[axis], found[-1][1]
        else:
            found.append((shape[axis], steps))
    return found
