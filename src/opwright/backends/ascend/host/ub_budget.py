"""What a flat kernel's tiles take of the UB, and so which key serves a call. Emitted tests hold the host to this."""

import math
from collections.abc import Container
from dataclasses import dataclass

from opwright.backends.ascend.interface import Row
from opwright.backends.ascend.keys import KEY_PADDED, KEY_SMALL, Invocation, Key
from opwright.backends.ascend.lowering.passes import Kind, Pass
from opwright.backends.ascend.variants import Lowered, Variant
from opwright.chips import Chip
from opwright.ir.shapes import Shapes

# These repeat the constants of the emitted host.
_BUFFERS = 2
_BLOCK_BYTES = 32
_REPEAT_ELEMENTS = 64
_SMALL_LENGTH = 2048
_SELECT_BYTES = 8192
_MOST_LANES = 255 * _REPEAT_ELEMENTS
_SHORT_ROW = 16


@dataclass(frozen=True)
class Budget:
    queue_bytes: int  # for each element of a tile
    scratch_bytes: int
    masks: int  # of one bit for each element
    spare_bytes: int

    def tile_length(self, chip: Chip) -> int:
        room = chip.ub_bytes - chip.withheld_ub_bytes - self.spare_bytes
        each = self.queue_bytes + self.scratch_bytes
        for length in range(room // each // _REPEAT_ELEMENTS * _REPEAT_ELEMENTS, 0, -_REPEAT_ELEMENTS):
            if length * each + self.masks * math.ceil(length / 8 / _BLOCK_BYTES) * _BLOCK_BYTES <= room:
                return length
        return 0


def budget(lowered: Lowered, invocation: Invocation, row: Row, buffers: int = _BUFFERS) -> Budget:
    """What a pass with a formula takes of the UB. A reduction also has a tile of terms and one of totals."""
    assert invocation.formula
    spare = _SELECT_BYTES if any(formula.needs_spare_ub for formula in lowered.kernels.formulas) else 0
    tiles = invocation.formula.tiles + 2 * len(invocation.of.spares)
    return Budget(buffers * sum(_item_sizes(invocation, row)), 4 * tiles, invocation.formula.masks, spare)


def keys_for(
    lowered: Lowered, variant: Variant, shapes: Shapes, row: Row, chip: Chip, zeros: Container[str] = ()
) -> list[Key]:
    """The key that the host chooses for a call, in which it sees the scalar inputs `zeros` to be 0.

    For rows that may or may not fit in the UB, both possible keys are given.
    """
    is_usual = all(shapes[a] == shapes[b] for a, b in variant.usual.equal_shapes) or not variant.usual_tests
    if variant.walked and variant.fused and is_usual:
        is_sure = True
        resident = [each for each in variant.fused.invocations if each.of.kind is Kind.RESIDENT]
        for each in resident:
            length = shapes.count(each.of.domain, each.of.axes)
            room = budget(lowered, each, row, 1).tile_length(chip)
            if length > _MOST_LANES or 0 in shapes[each.of.domain]:
                return [variant.walked]
            is_sure &= _has_dense_rows(each.of, shapes) and _SHORT_ROW <= length <= room // 2
        return [variant.fused] if is_sure else [variant.fused, variant.walked]
    first = variant.keys[0].invocations[0]
    if variant.walked and not (variant.flat and is_usual):
        return [variant.walked]
    total = math.prod(shapes[first.of.domain])
    if variant.walked and any(math.prod(shapes[operand.shape]) != total for operand in first.of.reads):
        return [variant.walked]
    cores = min(max(math.ceil(total / lowered.options.core_elements), 1), chip.vector_cores)
    if lowered.options.pad:
        flags = KEY_PADDED if total * min(_item_sizes(first, row)) % _BLOCK_BYTES else 0
    else:
        flags = KEY_SMALL if 0 < total / cores <= _SMALL_LENGTH <= budget(lowered, first, row).tile_length(chip) else 0
    fitting = [key for key in variant.flat if key.flags & (KEY_PADDED | KEY_SMALL) == flags] or variant.flat
    allowed = [key for key in fitting if all(tensor.source in zeros for tensor in key.zeros)]
    return [allowed[-1]]


def _has_dense_rows(each: Pass, shapes: Shapes) -> bool:
    is_plain = all(operand.is_plain for operand in each.operands)
    return is_plain and shapes.axes(each.domain, each.axes) == (len(shapes[each.domain]) - 1,)


def _item_sizes(invocation: Invocation, row: Row) -> list[int]:
    return [operand.dtype(row).itemsize for operand in (*invocation.of.reads, *invocation.of.writes)]
