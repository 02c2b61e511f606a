"""What a flat kernel's tiles take of the UB, and so which key serves a call. Emitted tests hold the host to this."""

import math
from dataclasses import dataclass

from opwright.backends.ascend.interface import Row
from opwright.backends.ascend.project.samples import Call
from opwright.backends.ascend.variants import KEY_PADDED, KEY_SMALL, KEY_ZERO, Key, Plan, Run, Variant
from opwright.chips import Chip

_BUFFERS, _BLOCK_BYTES, _REPEAT_ELEMENTS, _SMALL_LENGTH, _SELECT_BYTES = 2, 32, 64, 2048, 8192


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


def budget(plan: Plan, run: Run, row: Row, buffers: int = _BUFFERS) -> Budget:
    """A reduction also has a tile of terms and one of totals."""
    spare = any(formula.needs_spare_ub for formula in plan.kernels.formulas)
    queues = buffers * sum(_sizes(run, row))
    return Budget(queues, 4 * (run.formula.tiles + 2 * len(run.of.folds)), run.formula.masks, _SELECT_BYTES * spare)


def keys_for(plan: Plan, variant: Variant, call: Call, row: Row, chip: Chip, *, zero: bool) -> list[Key]:
    """`zero` says that the host sees the often-zero scalar to be 0. Of rows that may or may not fit, both are given."""
    run = variant.keys[0].runs[0]
    total = math.prod(call.shapes[run.of.domain])
    if variant.walked and variant.resident:
        run, domain = variant.resident.runs[0], call.shapes[run.of.domain]
        room = budget(plan, run, row, buffers=1).tile_length(chip) - call.shapes.count(run.of.domain, run.of.axes)
        if room < 0 or not total or any(call.shapes[shape] != domain for shape in run.of.others):
            return [variant.walked]
        is_last = call.shapes.axes(run.of.domain, run.of.axes) == (len(domain) - 1,) and run.of.is_plain
        return [variant.resident, *[variant.walked] * (not is_last)]
    if variant.walked and not (variant.flat and all(math.prod(call.shapes[o.shape]) == total for o in run.of.reads)):
        return [variant.walked]
    cores = min(max(math.ceil(total / plan.options.core_elements), 1), chip.vector_cores)
    if plan.options.pad:
        flags = KEY_PADDED * bool(total * min(_sizes(run, row)) % _BLOCK_BYTES)
    else:
        flags = KEY_SMALL * (0 < total / cores <= _SMALL_LENGTH <= budget(plan, run, row).tile_length(chip))
    number = variant.flat[0].number + flags + KEY_ZERO * zero
    return [next((key for key in variant.flat if key.number == number), variant.flat[0])]


def _sizes(run: Run, row: Row) -> list[int]:
    return [operand.dtype(row).itemsize for operand in (*run.of.reads, *run.of.writes)]
