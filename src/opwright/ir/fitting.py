"""Shapes to try for an operator's inputs, when a test or a benchmark has only one shape in mind."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from opwright.errors import ArgumentError
from opwright.ir.node import Reindex
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.symbols import Piece, inputs_in


def near(shape: Dims, names: Sequence[str], parts: int) -> Iterator[dict[str, Dims]]:
    """First that shape for all. Then some inputs are one row, and lengths are multiples of `parts`."""
    rounded = tuple(-(-length // parts) * parts for length in shape)
    singly = [(*shape[:axis], rounded[axis], *shape[axis + 1 :]) for axis in reversed(range(len(shape)))]
    others = [(), *((name,) for name in names[1:]), tuple(names[1:])]
    for full, rows in itertools.product(dict.fromkeys([shape, *singly, rounded]), dict.fromkeys(others)):
        yield {name: full[-1:] if name in rows else full for name in names}


def completed(program: Program, dims: Mapping[str, Dims]) -> dict[str, Dims]:
    """With each input that must have a result's shape given that, where the others allow it."""
    found = dict(dims)
    for (_, shape), (_, follower) in (rule.tensors for rule in program.shape_rules if rule.follows):
        with contextlib.suppress(ArgumentError):
            found |= dict.fromkeys(inputs_in(follower), Shapes(program.signature.name, found)[shape])
    return found


def parts_of(program: Program) -> int:
    """A length that each of the program's splits divides."""
    views = (node.view for node in program.nodes if isinstance(node, Reindex))
    return math.prod(len(cut.shapes) for cut in {w.cut for w in views if isinstance(w, Piece) and w.cut.is_even})
