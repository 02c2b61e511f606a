"""Chooses from the tensors' strides the order of a kernel's loops, the axis along which vectors lie, and the tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opwright.ir.shapes import Dims
from opwright.plan.axes import by_stride, merged
from opwright.plan.host_tracing import least, most

TILE = 4096  # elements, which fit the L1 cache with those of a few other tensors
SHORT_ROW = 32  # elements. Rows of fewer are taken side by side.
MOST_PIECES = 256  # into which threads divide a block
_SIDE_BY_SIDE = 16  # the fewest rows for which that pays
_SHORT_LINE = 16  # elements. A map joins lines of fewer into one.
_LEAST_TILE = 256  # elements. Axes that give fewer are walked with the next, even if some tensors must be buffered.
_SQUARE = 64  # the side of a tile in which a tensor is transposed
_MOST_ROWS = 1024  # in a block
_MOST_RESULTS = 4096  # of a block, or of all the pieces of a long row


class Axis(NamedTuple):
    length: int
    strides: Dims  # of each operand


@dataclass(frozen=True)
class Tiling:
    """Each list of axes has the innermost first."""

    rows: Sequence[Axis]
    elements: Sequence[Axis]
    outer_rows: Sequence[Axis]
    outer_elements: Sequence[Axis]
    block_rows: int
    tile_length: int
    across: bool = False
    has_short_rows: bool = False
    joins_lines: bool = False

    def lines_at_once(self, *, reduces: bool) -> int:
        """How many lines a group of columns goes down at a time, in a loop that goes across.

        Many lines spread the cost of the rows' own values. But far-apart lines would overfill a set of the L1 cache,
        and a sum of many loses digits.
        """
        if self.has_short_rows:
            return self.tile_length
        return least(most(TILE // self.block_rows, 8), 16 if reduces else 64)

    @property
    def most_pieces(self) -> int:
        return least(most(_MOST_RESULTS // self.block_rows, 16), MOST_PIECES)


def count(axes: Sequence[Axis]) -> int:
    return math.prod(axis.length for axis in axes)


def merged_axes(domain: Dims, strides: Dims, axes: Dims) -> list[tuple[int, int]]:
    """The lengths and strides, innermost first, with which one tensor walks `axes`. There is at least one pair."""
    return [(length, stride) for length, (stride,) in merged(domain, [strides], axes)] or [(1, 0)]


def tiling_of_map(domain: Dims, strides: Sequence[Dims], itemsizes: Sequence[int], lead: int) -> Tiling:
    """A tiling that follows the memory of the operand `lead`."""
    axes = _merged(domain, strides, by_stride(domain, strides[lead]))
    columns, others = axes[:1], axes[1:]
    length = count(columns)
    if not others:
        return Tiling([], columns, [], [], block_rows=1, tile_length=_tile_length(columns, itemsizes, 256))
    if length < _SHORT_LINE:
        rows, outer = _innermost(others, length, _LEAST_TILE)
        return Tiling(
            rows, columns, outer, [], block_rows=TILE // length // 64 * 64, tile_length=length, joins_lines=True
        )
    if (crossing := _transposed_axis(columns, others, itemsizes)) is not None:
        rows = [others.pop(crossing)]
        return Tiling(rows, columns, others, [], block_rows=_SQUARE, tile_length=_SQUARE)
    rows, outer = _innermost(others, length, _LEAST_TILE)
    tiles = 4 if _is_dense(columns, itemsizes) and len(rows) == 1 else 1
    return Tiling(rows, columns, outer, [], block_rows=most(tiles * TILE // length, 1), tile_length=TILE)


def tiling_in_order(domain: Dims, strides: Sequence[Dims]) -> Tiling:
    """For a map that must visit its elements in C order."""
    axes = _merged(domain, strides, tuple(range(len(domain))))
    columns = axes[:1]
    length = count(columns)
    rows, outer = _innermost(axes[1:], length, _LEAST_TILE)
    return Tiling(rows, columns, outer, [], block_rows=most(TILE // length, 1), tile_length=TILE)


def tiling_of_rows(
    domain: Dims, reduced: Dims, strides: Sequence[Dims], itemsizes: Sequence[int], lead: int, results: int
) -> Tiling:
    """Vectors go across the rows if those are short, or if it is rows that lie side by side in the memory of `lead`."""
    order = by_stride(domain, strides[lead])
    kept = _merged(domain, strides, tuple(axis for axis in order if axis not in reduced))
    summed = _merged(domain, strides, tuple(axis for axis in order if axis in reduced))
    length = count(summed)
    widest = min(max(_MOST_RESULTS // results // 64, 1) * 64, _MOST_ROWS)
    lie_side_by_side = bool(order) and order[-1] not in reduced

    if (lie_side_by_side or count(kept) >= _SIDE_BY_SIDE) and length < SHORT_ROW:
        rows, outer = _innermost(kept, 1, _SIDE_BY_SIDE)
        block_rows = least(most(TILE // 2 // most(length, 1) // 64, 1) * 64, widest)
        return Tiling(rows, summed, outer, [], block_rows, most(length, 1), across=True, has_short_rows=True)
    if lie_side_by_side:
        elements, outer = _innermost(summed, kept[0].length, _LEAST_TILE)
        if not _is_dense(kept[:1], itemsizes) or len(elements) > 1:
            return Tiling(kept[:1], elements, kept[1:], outer, block_rows=_SQUARE, tile_length=_SQUARE, across=True)
        block_rows = least(kept[0].length, widest)
        tile_length = most(4 * TILE // block_rows // 64, 1) * 64
        return Tiling(kept[:1], elements, kept[1:], outer, block_rows, tile_length, across=True)

    elements, outer_elements = _innermost(summed, 1, SHORT_ROW)
    rows, outer_rows = _innermost(kept, count(elements), _LEAST_TILE)
    if _transposed_axis(elements, rows[:1], itemsizes) is not None:
        return Tiling(rows, elements, outer_rows, outer_elements, block_rows=_SQUARE // 4, tile_length=_SQUARE * 4)
    block_rows = least(most(2 * TILE // most(count(elements), 1), 1), widest) if rows else 1
    return Tiling(rows, elements, outer_rows, outer_elements, block_rows, _tile_length(elements, itemsizes, 64))


def _tile_length(line: Sequence[Axis], itemsizes: Sequence[int], tiles: int) -> int:
    """Where no tensor needs a buffer, a long line is cut into about that many longer tiles, to start fewer."""
    if len(line) > 1 or not _is_dense(line, itemsizes):
        return TILE
    return least(most(count(line) // (tiles * TILE), 1), 16) * TILE


def _is_dense(columns: Sequence[Axis], itemsizes: Sequence[int]) -> bool:
    return not any(_is_strided(columns, operand, itemsize) for operand, itemsize in enumerate(itemsizes))


def _merged(domain: Dims, strides: Sequence[Dims], axes: Dims) -> list[Axis]:
    return [Axis(*axis) for axis in merged(domain, strides, axes)]


def _innermost(axes: Sequence[Axis], times: int, wanted: int) -> tuple[Sequence[Axis], Sequence[Axis]]:
    """The fewest inner axes for which `times` times their lengths is at least `wanted`, and the other axes."""
    taken = 1
    while taken < len(axes) and count(axes[:taken]) * times < wanted:
        taken += 1
    return axes[:taken], axes[taken:]


def _is_strided(columns: Sequence[Axis], operand: int, itemsize: int) -> bool:
    return bool(columns) and columns[0].strides[operand] not in (itemsize, 0)


def _transposed_axis(columns: Sequence[Axis], others: Sequence[Axis], itemsizes: Sequence[int]) -> int | None:
    """The place among `others` of the axis along which an operand is dense, if it is not so along the columns."""
    for operand, itemsize in enumerate(itemsizes):
        if _is_strided(columns, operand, itemsize):
            for place, axis in enumerate(others):
                if axis.strides[operand] == itemsize:
                    return place
    return None
