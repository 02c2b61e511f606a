"""Where tensors lie on a chip, as far as that is the same in every call."""

import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence

from opwright.ir.lengths import Lengths, Sizes
from opwright.ir.node import Position
from opwright.ir.program import Store
from opwright.ir.sizes import Expression
from opwright.ir.symbols import (
    AtTurn,
    Indexing,
    Refit,
    Reshape,
    View,
)
from opwright.plan.accesses import Access


class StaticMemory:
    """Tells the fuser's passes what is a view and what is dense in every call. A chip is given dense tensors."""

    def __init__(self, lengths: Lengths, is_stored_as_it_is: Mapping[str, bool]) -> None:
        """An output is not stored as it is if the prototype gives it another dtype."""
        self._lengths = lengths
        self._is_stored_as_it_is = is_stored_as_it_is

    def is_view(self, access: Access) -> bool:
        steps = zip(access.views, self._densities(access), strict=False)
        return all(is_dense or self._only_splits(view) for view, is_dense in steps if isinstance(view, Reshape))

    def is_dense(self, access: Access) -> bool:
        """Whether `access` shows all of a tensor in memory, in C order."""
        tensor = access.tensor
        if isinstance(tensor, Position) or any(isinstance(view, AtTurn) for view in access.views):
            return False
        if isinstance(tensor, Store) and not self._is_stored_as_it_is[tensor.name]:
            return False
        return all(self._densities(access))

    def _densities(self, access: Access) -> Iterator[bool]:
        """Whether the elements lie end to end before each view, and after the last."""
        tensor = access.tensor
        shape = access.tensor.shape
        is_dense = not isinstance(tensor, Position) or self._lengths.count(tensor) == math.prod(self._lengths.of(shape))
        for view in access.views:
            is_dense &= _without_ones(self._lengths.of(shape)) == _without_ones(self._lengths.of(view.whole))
            yield is_dense
            is_dense &= isinstance(view, Reshape | Refit | AtTurn) or self._keeps_order(view)
            shape = view.shape
        yield is_dense

    def _keeps_order(self, view: View) -> bool:
        """Whether the view only adds or drops axes of length 1."""
        before = self._lengths.of(view.whole)
        if not isinstance(view, Indexing) or _without_ones(before) != _without_ones(self._lengths.of(view.shape)):
            return False
        moving = [index for index, length in zip(view.indices, before, strict=True) if length != 1]
        axes = [index.axis for index in moving if index.axis is not None and index.step == 1 and not index.window]
        return len(axes) == len(moving) and axes == sorted(set(axes))

    def _only_splits(self, view: Reshape) -> bool:
        """Whether all axes but one stay as they are."""
        before = _without_ones(self._lengths.of(view.whole))
        after = _without_ones(self._lengths.of(view.shape))
        leading = _common_prefix_length(before, after)
        return leading + _common_prefix_length(before[leading:][::-1], after[leading:][::-1]) >= len(before) - 1


def _without_ones(lengths: Sizes) -> list[Expression]:
    return [length for length in lengths if length != 1]


def _common_prefix_length(a: Sequence[Expression], b: Sequence[Expression]) -> int:
    return len(list(itertools.takewhile(bool, map(operator.eq, a, b))))
