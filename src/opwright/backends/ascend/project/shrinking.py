"""Smaller shapes that a program with ranks serves too, found from those of one call."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping

from opwright.ir.signature import Example

_SMALL_LENGTHS = (3, 5, 7, 2, 4, 8, 9, 13, 16, 33)


def shrunk(example: Example, most_elements: int, is_served: Callable[[Example], bool]) -> Example:
    """`example`, shrunk until no tensor has more than `most_elements`, or until no smaller shapes are served."""
    while max(map(math.prod, example)) > most_elements:
        candidates = itertools.chain(_smaller(example), _with_smaller_sums(example))
        if (smaller := next(filter(is_served, candidates), None)) is None:
            break
        example = smaller
    return example


def _smaller(example: Example) -> Iterator[Example]:
    """Smaller shapes to try, for the longest length first. Equal lengths change together, and so may multiples."""
    for length, new in _reductions(example):
        yield _replaced(example, {length: new})
        yield tuple(tuple(own // length * new if own % length == 0 else own for own in dims) for dims in example)


def _with_smaller_sums(example: Example) -> Iterator[Example]:
    """A length changes together with one that is its sum with a third, as where a formula splits joined weights."""
    lengths = _lengths(example)
    for length, new in _reductions(example):
        for other in lengths:
            if length + other in lengths:
                yield _replaced(example, {length: new, length + other: new + other})


def _reductions(example: Example) -> Iterator[tuple[int, int]]:
    """Each length, with each shorter one that could take its place."""
    for length in _lengths(example):
        for new in dict.fromkeys([(length // 4) | 1, length // 2, *_SMALL_LENGTHS]):
            if 1 < new < length:
                yield length, new


def _lengths(example: Example) -> list[int]:
    return sorted({length for dims in example for length in dims if length}, reverse=True)


def _replaced(example: Example, lengths: Mapping[int, int]) -> Example:
    return tuple(tuple(lengths.get(own, own) for own in dims) for dims in example)
