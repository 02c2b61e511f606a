"""The order in which a kernel walks the axes of its domain, and the merging of those that lie end to end.

This file imports nothing of Opwright's, because a Triton module that stands alone has copies of its functions.
"""

import math
from collections.abc import Sequence

Dims = tuple[int, ...]
LEAST_BLOCK_ROWS = 128  # of a product, which reads all of its other factor again for each block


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


def cut_into_blocks(lengths: Dims, elements: int, most_elements: int) -> tuple[int, int, int]:
    """For rows that are counted along axes of these lengths: how many there are in all, in a run, and in a block.

    A block never leaves its run, so it is a box. It has whole axes, and a part of at most one.
    """
    rows, inner = math.prod(lengths), 1
    wanted = max(most_elements // (elements // rows), LEAST_BLOCK_ROWS)
    for length in reversed(lengths):
        if inner * length > wanted:
            parts = (inner * length + wanted - 1) // wanted
            return rows, inner * length, (length + parts - 1) // parts * inner
        inner *= length
    return rows, rows, rows


def narrowed(shape: Dims, axes: Dims, rows: int) -> Dims:
    """The shape of a block of that many of the rows that `axes` count."""
    lengths = list(shape)
    for axis in reversed(axes):
        lengths[axis], rows = (shape[axis], rows // shape[axis]) if rows >= shape[axis] else (rows, 1)
    return tuple(lengths)


def product_axes(shape: Dims, summed: Dims, a: Dims, b: Dims, result: Dims) -> tuple[Dims, Dims, Dims, Dims]:
    """From the three tensors' strides: the batch's axes, the result's rows and columns, and the summed axes.

    `a` has the rows and `b` the columns. Each list has the outermost axis first.
    """
    kept = [axis for axis in by_stride(shape, result) if axis not in summed]
    rows = tuple(axis for axis in kept if b[axis] == 0)
    columns = tuple(axis for axis in kept if a[axis] == 0 and axis not in rows)
    batch = tuple(axis for axis in kept if axis not in rows and axis not in columns)
    return batch, rows, columns, tuple(axis for axis in by_stride(shape, a) if axis in summed)
