"""Smaller shapes that a program with ranks serves too, found from those of one call."""

import math
from collections.abc import Callable, Iterator

from opwright.ir.signature import Example

_SMALL_LENGTHS = (3, 5, 7, 2, 4, 8, 9, 13, 16, 33)


def shrunk(example: Example, most_elements: int, is_served: Callable[[Example], bool]) -> Example:
    """No tensor has more elements than that, if such shapes can be found."""
    while max(map(math.prod, example)) > most_elements:
        if (smaller := next(filter(is_served, _smaller(example)), None)) is None:
            break
        example = smaller
    return example


def _smaller(example: Example) -> Iterator[Example]:
    """Equal lengths change together, and so may a length's multiples. The longest are tried first."""
    for length in sorted({length for dims in example for length in dims if length > 2}, reverse=True):
        for new in (new for new in dict.fromkeys([length // 4 | 1, length // 2, *_SMALL_LENGTHS]) if 1 < new < length):
            yield tuple(tuple(new if own == length else own for own in dims) for dims in example)
            yield tuple(tuple(own // length * new if own % length == 0 else own for own in dims) for dims in example)
