"""Shapes to try for an operator's inputs, when a test or a benchmark has only one shape in mind."""

import itertools
import math
from collections.abc import Iterator, Sequence

from opwright.ir.node import View
from opwright.ir.program import Program
from opwright.ir.shapes import Dims
from opwright.ir.symbols import Piece


def near(shape: Dims, names: Sequence[str], parts: int) -> Iterator[dict[str, Dims]]:
    """First that shape for all. Then some inputs are one row, and lengths are multiples of `parts`."""
    rounded = tuple(-(-length // parts) * parts for length in shape)
    singly = [(*shape[:axis], rounded[axis], *shape[axis + 1 :]) for axis in reversed(range(len(shape)))]
    others = [(), *((name,) for name in names[1:]), tuple(names[1:])]
    for full, rows in itertools.product(dict.fromkeys([shape, *singly, rounded]), dict.fromkeys(others)):
        yield {name: full[-1:] if name in rows else full for name in names}


def parts_of(program: Program) -> int:
    """A length that each of the program's splits divides."""
    windows = (node.window for node in program.nodes if isinstance(node, View))
    return math.prod(len(cut.shapes) for cut in {w.cut for w in windows if isinstance(w, Piece) and w.cut.is_even})
