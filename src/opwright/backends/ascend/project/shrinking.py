"""Smaller shapes that a program with ranks serves too, found from those of one call."""

import math
from collections.abc import Callable, Iterator

from opwright.ir.signature import Example

_SMALL_LENGTHS = (3, 5, 7, 2, 4, 8, 9, 13, 16, 33)


def shrunk(example: Example, most_elements: int, is_served: Callable[[Example], bool]) -> Example:
    """`example`, shrunk until no tensor has more than `most_elements`, or until no smaller shapes are served."""
    while max(map(math.prod, example)) > most_elements:
        if (smaller := next(filter(is_served, _smaller(example)), None)) is None:
            break
        example = smaller
    return example


def _smaller(example: Example) -> Iterator[Example]:
    """Smaller shapes to try, for the longest length first. Equal lengths change together, and so may multiples."""
    for length in sorted({length for dims in example for length in dims if length > 2}, reverse=True):
        for new in dict.fromkeys([(length // 4) | 1, length // 2, *_SMALL_LENGTHS]):
            if not 1 < new < length:
                continue
            yield tuple(tuple(new if own == length else own for own in dims) for dims in example)
            yield tuple(tuple(own // length * new if own % length == 0 else own for own in dims) for dims in example)
