"""Shapes to try for an operator's inputs, when a test or a benchmark has only one shape in mind."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from opwright.errors import ArgumentError, RankError
from opwright.ir.node import Reindex
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.signature import Example
from opwright.ir.symbols import Piece, inputs_in

_HIGHEST_RANK = 8
_SHORT_AXIS = 64
_MOST_GROWTH = 16  # how many times as large as the largest input any value may be


def near(shape: Dims, names: Sequence[str], parts: int) -> Iterator[dict[str, Dims]]:
    """Shapes for the inputs: `shape` for all, then with some as one row, and with lengths that `parts` divides."""
    rounded = tuple(-(-length // parts) * parts for length in shape)
    singly = [(*shape[:axis], rounded[axis], *shape[axis + 1 :]) for axis in reversed(range(len(shape)))]
    others = [(), *((name,) for name in names[1:]), tuple(names[1:])]
    for full, rows in itertools.product(dict.fromkeys([shape, *singly, rounded]), dict.fromkeys(others)):
        yield {name: full[-1:] if name in rows else full for name in names}


def fitted(program_for: Callable[[Example], Program], shape: Dims, names: Sequence[str]) -> Iterator[dict[str, Dims]]:
    """The inputs' shapes that are `near` the given one.

    A formula that has a rank also gets other ranks, reversed shapes and equal lengths. Shapes that such a formula would
    broadcast to a far larger size are left out.
    """

    def candidates(full: Dims, program: Program) -> Iterator[dict[str, Dims]]:
        yield from near(full, names, parts_of(program))
        if program.has_ranked_shapes:
            yield from ({**dict.fromkeys(names, full), name: full[::-1]} for name in names[1:])

    with contextlib.suppress(RankError):
        program = program_for((shape,) * len(names))
        if not program.has_ranked_shapes:
            yield from (completed(program, dims) for dims in candidates(shape, program))
            return
    for full in dict.fromkeys(_reshaped(shape)):
        for other_rank in dict.fromkeys((len(full), 1)):
            others = [full[-other_rank:]] * (len(names) - 1)
            with contextlib.suppress(RankError):
                for dims in candidates(full, program_for((full, *others))):
                    with contextlib.suppress(ArgumentError):
                        program = program_for(tuple(dims.values()))
                        found = completed(program, dims)
                        if _stays_small(program, found):
                            yield found
                break


def in_rank(shape: Dims, rank: int) -> Dims:
    """`shape` in another rank: with short axes in front, or with its first axes merged."""
    extra = rank - len(shape)
    if extra < 0:
        return math.prod(shape[: 1 - extra]), *shape[1 - extra :]
    twos = min(extra, 2)
    return (2,) * twos + (1,) * (extra - twos) + tuple(shape)


def _reshaped(shape: Dims) -> Iterator[Dims]:
    """The shape in each rank, then with equal lengths and about as many elements, and at last small."""
    ranks = sorted(range(1, _HIGHEST_RANK + 1), key=lambda rank: abs(rank - len(shape)))
    yield shape
    yield from (in_rank(shape, rank) for rank in ranks)
    yield from ((round(math.prod(shape) ** (1 / rank)),) * rank for rank in ranks)
    yield tuple(min(length, _SHORT_AXIS) for length in shape)


def _stays_small(program: Program, dims: Mapping[str, Dims]) -> bool:
    shapes = Shapes(program.signature.name, program.with_counts(dims))
    most = max(_MOST_GROWTH * max(map(math.prod, dims.values())), _SHORT_AXIS**3)
    return all(math.prod(shapes[node.shape]) <= most for node in program.nodes)


def completed(program: Program, dims: Mapping[str, Dims]) -> dict[str, Dims]:
    """`dims`, in which an input that must have a result's shape gets it, if the other inputs' shapes fit."""
    found = dict(dims)
    for rule in program.shape_rules:
        if not rule.follows:
            continue
        (_, shape), (_, follower) = rule.tensors
        with contextlib.suppress(ArgumentError):
            found |= dict.fromkeys(inputs_in(follower), Shapes(program.signature.name, found)[shape])
    return found


def parts_of(program: Program) -> int:
    """A length that each of the program's splits divides."""
    views = (node.view for node in program.nodes if isinstance(node, Reindex))
    cuts = {view.cut for view in views if isinstance(view, Piece) and view.cut.is_even}
    return math.prod(len(cut.shapes) for cut in cuts)
