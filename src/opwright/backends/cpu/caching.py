"""Chooses how a kernel uses the caches: what each loop prefetches, and whether outputs go past them."""

from typing import NamedTuple

from opwright.backends.cpu.tiling import Tiling, count
from opwright.ir.node import Node
from opwright.native import target
from opwright.plan.kernels import Kernel, Write

_LONGEST_CACHED_ROW = 2**14  # elements, of which the cache holds one row beside the next
_ELEMENTS_AHEAD = 1024
_WHOLE_LINES = 64  # elements, which fill whole cache lines and leave no tail
_LINES_AHEAD = 16
_WIDEST_LINE = 256  # elements. The processor follows wider ones by itself.


class Prefetch(NamedTuple):
    """The memory that lies so many rows and elements beyond those that the loop is at."""

    operand: Node | Write
    rows: int = 0
    elements: int = 0


def bypasses_cache(kernel: Kernel, tiling: Tiling, moved_bytes: int) -> bool:
    """Bypassing pays once the outputs would push the inputs out, where a loop fills whole cache lines at a steady pace.

    The phases of a short row write in bursts, and gain more from prefetching.
    """
    cache_bytes = target.last_cache_bytes()
    if not cache_bytes or not target.host().is_x86 or moved_bytes <= cache_bytes * 3 // 4:
        return False
    if tiling.across:
        return (
            not tiling.has_short_rows and count(tiling.rows) <= _WIDEST_LINE and count(tiling.rows) % _WHOLE_LINES == 0
        )
    length = count(tiling.elements)
    if kernel.results:
        return length > _LONGEST_CACHED_ROW
    return tiling.joins_lines or length % _WHOLE_LINES == 0 or length > _LONGEST_CACHED_ROW


def prefetches(kernel: Kernel, place: int, tiling: Tiling) -> list[Prefetch]:
    """What the loop of the phase at `place` prefetches. The processor's own prefetcher is enough for a map."""
    phase = kernel.phases[place]
    reads = [node for node in phase.reads if node not in kernel.results]
    if not kernel.results or tiling.has_short_rows:
        return []
    if tiling.across:
        if tiling.block_rows > _WIDEST_LINE:
            return []
        operands: list[Node | Write] = [*reads, *phase.writes]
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
