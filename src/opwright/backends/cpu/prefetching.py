"""Chooses what each loop of a kernel prefetches. The processor's own prefetcher is enough for a map."""

from typing import NamedTuple

from opwright.backends.cpu.tiling import Tiling, count
from opwright.ir.node import Node
from opwright.plan.kernels import Kernel, Write

_LONGEST_CACHED_ROW = 2**14  # elements, of which the cache holds one row beside the next
_ELEMENTS_AHEAD = 1024
_LINES_AHEAD = 16
_WIDEST_LINE = 256  # elements. The processor follows wider ones by itself.


class Prefetch(NamedTuple):
    """The memory that lies so many rows and elements beyond those that the loop is at."""

    operand: Node | Write
    rows: int = 0
    elements: int = 0


def prefetches(kernel: Kernel, place: int, tiling: Tiling) -> list[Prefetch]:
    """For the loop of the phase at `place`."""
    phase = kernel.phases[place]
    reads = [node for node in phase.reads if node not in kernel.results]
    if not kernel.results or tiling.has_short_rows:
        return []
    if tiling.across:
        operands: list[Node | Write] = [*reads, *phase.writes] if tiling.block_rows <= _WIDEST_LINE else []
        return [Prefetch(operand, elements=_LINES_AHEAD) for operand in operands]
    if kernel.holds_rows and tiling.rows and count(tiling.elements) <= _LONGEST_CACHED_ROW:
        return _between_phases(kernel, place, tiling)
    return [Prefetch(node, elements=_ELEMENTS_AHEAD) for node in reads] if phase.reductions else []


def _between_phases(kernel: Kernel, place: int, tiling: Tiling) -> list[Prefetch]:
    """Left alone, the phases of a block would take turns at waiting for memory and at computing.

    So the second asks for the next block's inputs, and the last but one for the memory of this block's outputs.
    """
    last = max(k for k, phase in enumerate(kernel.phases) if not phase.per_row)
    found = [Prefetch(node, rows=tiling.block_rows) for node in kernel.reads] if place == 1 else []
    if place == last - 1:
        found += map(Prefetch, kernel.phases[last].writes)
    return found
