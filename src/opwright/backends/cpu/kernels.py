"""Lowers one kernel of a plan to its records, for the shapes and strides of a call."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from opwright.backends.cpu.caching import bypasses_cache, prefetches
from opwright.backends.cpu.compiled import compile_loop
from opwright.backends.cpu.copies import copier, counter
from opwright.backends.cpu.fallback_sums import fallback_sums
from opwright.backends.cpu.host_program import Table
from opwright.backends.cpu.loops import Loop, Output, Pattern, Read, Scatter, kept_values, output_of, slot_dtype
from opwright.backends.cpu.placement import Place, Site
from opwright.backends.cpu.records import BUFFER_SLACK, AxesRecord, LoopRecord, OperandRecord, Space, axes_fields
from opwright.backends.cpu.tiling import (
    MOST_PIECES,
    Axis,
    Tiling,
    count,
    merged_axes,
    tiling_in_order,
    tiling_of_map,
    tiling_of_rows,
)
from opwright.ir import indexed
from opwright.ir.node import Node, Reduce
from opwright.ir.shapes import Dims
from opwright.ir.walks import frontier, walk
from opwright.native.llvm_builder import WORD_BYTES
from opwright.plan.accesses import access_of, per_row_access
from opwright.plan.host_tracing import least, round_up
from opwright.plan.kernels import Kernel, Phase, Write

_LONGEST_KEPT = 2**16  # elements of a row, whose costly values then stay in the L2 cache between its phases
_BUFFER_COST = 4  # instructions, for each element of an operand that passes through a buffer

Fields: TypeAlias = dict[str, int]
Operand: TypeAlias = Node | Write  # a reduction stands for its own temporary


class KernelLowering:
    def __init__(self, kernel: Kernel, site: Site, scalars: tuple[Node, ...], table: Table) -> None:
        self._kernel = kernel
        self._scalars = scalars
        self._table = table
        self._scatter = next((Scatter(write.op, write.offset) for write in kernel.writes if write.offset), None)
        self._is_empty = 0 in site.domain  # in the rows' elements, so that only their results are written

        self._per_row: list[Operand] = [write for phase in kernel.phases if phase.per_row for write in phase.writes]
        self._per_row += kernel.spilled
        whole: list[Operand] = [*kernel.reads, *(write for write in kernel.writes if write not in self._per_row)]
        self._places = self._place_operands(site, whole)
        self._numbers = {operand: number for number, operand in enumerate(self._places)}
        self._tiling = self._choose_tiling(site.domain, site.shapes.axes(kernel.domain, kernel.axes), whole)

        # The slots of one loop's results lie side by side, so the fallback sums of a phase follow its plain ones.
        self._fallbacks = fallback_sums(site.plan)
        by_loop = [r for phase in kernel.phases for r in sorted(phase.reductions, key=self._fallbacks.__contains__)]
        self._slot_bytes = self._tiling.block_rows * WORD_BYTES
        self._slots = {result: place * self._slot_bytes for place, result in enumerate(by_loop)}

        self._choose_kept()
        self._bypasses_cache = self._may_bypass_cache(site, whole)
        self._cost = 0

    def record(self) -> Fields:
        tiling, kernel = self._tiling, self._kernel
        phases = [(place, phase) for place, phase in enumerate(kernel.phases) if not phase.per_row]
        loops = [loop for place, phase in phases for loop in self._loops(place, phase)]
        if self._per_row:
            outputs = {each: _per_row_output(each) for each in self._per_row}
            loops.append(self._loop_record(outputs, per_row=True))
        outer = [*tiling.outer_elements, *tiling.outer_rows]
        return {
            "outer_lengths": self._table.array(axis.length for axis in outer),
            "outer_rank": len(outer),
            "outer_rows": count(tiling.outer_rows),
            "rows": count(tiling.rows),
            "block_rows": tiling.block_rows,
            "outer_length": count(tiling.outer_elements),
            "length": 0 if self._is_empty else count(tiling.elements),
            "tile_length": tiling.tile_length,
            "most_pieces": tiling.most_pieces if kernel.results else MOST_PIECES,
            "joins_lines": tiling.joins_lines,
            "loops": self._table.records(LoopRecord, loops),
            "loop_count": len(loops),
            "slot_bytes": self._slot_bytes if kernel.results else 0,
            "slot_count": len(kernel.results),
            "kept_bytes": self._kept_bytes,
            "cost": max(self._cost, 1),
            "serial": self._scatter is not None,
        }

    def described(self) -> str:
        tiling = self._tiling
        if self._kernel.results:
            text = f"vectors lie {'across' if tiling.across else 'along'} the rows"
        else:
            text = "vectors follow the output's memory"
        rows = min(tiling.block_rows, count(tiling.rows))
        length = min(tiling.tile_length, count(tiling.elements))
        text += f", in tiles of {rows} × {length}"
        buffered = sum(self._direct_strides(each, per_row=each in self._per_row) is None for each in self._places)
        if buffered:
            text += f", with {buffered} of its tensors in buffers"
        return f"{text}; it writes past the cache" if self._bypasses_cache else text

    def _place_operands(self, site: Site, whole: Sequence[Operand]) -> dict[Operand, Place]:
        """The place of each operand: first of those that cover the `whole` domain, then of those with one per row."""
        rank = len(site.domain)
        places = {operand: site.place(access_of(operand), rank) for operand in whole}
        places |= {operand: site.place(per_row_access(self._kernel, operand), rank) for operand in self._per_row}
        if self._is_empty:
            for operand in whole:
                is_table = isinstance(operand, indexed.Table)
                places[operand] = Place(Space.RESULTS, 0, (0,) * rank, operand.dtype.itemsize, is_counted=is_table)
        return places

    def _choose_tiling(self, domain: Dims, reduced: Dims, whole: Sequence[Operand]) -> Tiling:
        """A map follows the memory of a tensor that it writes. A reduction follows its first largest operand."""
        places = list(self._places.values())
        if self._is_empty:
            domain = tuple(1 if axis in reduced else length for axis, length in enumerate(domain))
        strides = [place.strides for place in places]
        itemsizes = [-1 if place.swapped else place.unit for place in places[: len(whole)]]  # never dense
        candidates = [k for k in range(len(whole)) if not places[k].is_counted] or [0]
        if self._scatter:
            return tiling_in_order(domain, strides)
        if not self._kernel.results:
            return tiling_of_map(domain, strides, itemsizes, len(whole) - 1)
        lead = max(candidates, key=lambda k: sum(stride != 0 for stride in strides[k]))
        return tiling_of_rows(domain, reduced, strides, itemsizes, lead, len(self._kernel.results))

    def _choose_kept(self) -> None:
        """Chooses the values that one phase leaves on the stack for a later one."""
        tiling = self._tiling
        length = count(tiling.elements)
        self._kept: dict[Node, int] = {}
        self._kept_operands: dict[Node, Fields] = {}
        self._kept_bytes = 0
        if not self._kernel.holds_rows or tiling.outer_elements or tiling.across != tiling.has_short_rows:
            return
        gathered = {node for node in self._kernel.reads if self._direct_strides(node, per_row=False) is None}
        kept = kept_values(self._kernel, gathered)
        if not kept or (not tiling.across and length * tiling.block_rows > _LONGEST_KEPT):
            return
        self._kept = kept
        for node in kept:
            size = node.dtype.itemsize
            row_stride, stride = (size, tiling.block_rows * size) if tiling.across else (length * size, size)
            self._kept_operands[node] = _local(Space.KEPT, self._kept_bytes, row_stride, stride)
            self._kept_bytes += round_up(tiling.block_rows * length * size, BUFFER_SLACK)

    def _may_bypass_cache(self, site: Site, whole: Sequence[Operand]) -> bool:
        """No output bypasses the cache if one replaces an input, is soon visited again, or is buffered."""
        kernel, plan = self._kernel, site.plan
        if plan.overwrites_an_input(kernel) or kernel.repeats:
            return False
        revisited = {write.target for each in plan.kernels for write in each.writes if write.follows_base}
        if any(write.target in revisited for write in kernel.writes):
            return False
        writes = [operand for operand in whole if isinstance(operand, Write)]
        if not writes or not all(self._direct_strides(write, per_row=False) for write in writes):
            return False
        moved = sum(math.prod(site.shapes[operand.shape]) * operand.dtype.itemsize for operand in whole)
        return bypasses_cache(self._kernel, self._tiling, moved)

    def _loops(self, place: int, phase: Phase) -> list[Fields]:
        """The phase's own loop, and then one for any sums that are needed only in a block where another overflows."""
        outputs: dict[Operand, Output] = {write: output_of(write) for write in phase.writes}
        outputs |= {node: Output(node, node.dtype) for node, first in self._kept.items() if first == place}
        given = [node for node, first in self._kept.items() if first < place]
        plain = tuple(reduction for reduction in phase.reductions if reduction not in self._fallbacks)
        loops = [self._loop_record(outputs, plain, given, self._prefetched(place))]
        if fallbacks := tuple(reduction for reduction in phase.reductions if reduction in self._fallbacks):
            cost = self._cost  # this loop seldom runs, so it adds nothing to the kernel's cost
            watched = [self._slots[self._fallbacks[reduction]] for reduction in fallbacks]
            record = self._loop_record({}, fallbacks, given)
            loops.append(record | {"watched_slots": self._table.array(watched), "watched_count": len(watched)})
            self._cost = cost
        return loops

    def _prefetched(self, place: int) -> list[Fields]:
        """What the loop of a phase asks the cache for as it goes, each at its distance ahead."""
        found = []
        for operand, rows, elements in prefetches(self._kernel, place, self._tiling):
            strides = self._direct_strides(operand, per_row=False)
            if strides is None or (isinstance(operand, Write) and self._bypasses_cache):
                continue
            row_stride, stride = strides
            if stride and not self._places[operand].is_counted and (row_stride or not self._tiling.rows):
                fields = self._operand(operand, per_row=False, written=False)
                found.append(fields | {"offset": fields["offset"] + rows * row_stride + elements * stride})
        return found

    def _loop_record(
        self,
        outputs: dict[Operand, Output],
        reductions: tuple[Reduce, ...] = (),
        given: Sequence[Node] = (),
        prefetched: Sequence[Fields] = (),
        *,
        per_row: bool = False,
    ) -> Fields:
        across = per_row or self._tiling.across
        roots = [*(reduction.source for reduction in reductions), *(output.value for output in outputs.values())]
        if self._scatter:
            roots.append(self._scatter.offset)
        stop = {*frontier(roots), *given}
        reads, operands = [], []
        for node in walk(roots, stop):
            if node in stop:
                read, fields = self._read(node, is_kept=node in given, per_row=per_row)
                reads.append(read)
                operands.append(fields)
        for each in outputs:
            if isinstance(each, Node) and not per_row:
                operands.append(self._kept_operands[each])
            else:
                operands.append(self._operand(each, per_row=per_row, written=True))
        operands += [_local(Space.PARTIAL, self._slots[reduction], WORD_BYTES, 0) for reduction in reductions]
        operands += prefetched

        scratch = 0
        buffered = [fields for fields in operands if _is_buffered(fields)]
        for fields in buffered:
            length = 1 if per_row else least(self._tiling.tile_length, count(self._tiling.elements))
            size = self._tiling.block_rows * length * fields["itemsize"]
            fields["buffer"] = scratch
            scratch += (size // BUFFER_SLACK + 2) * BUFFER_SLACK
        only_writes = bool(outputs) and all(isinstance(each, Write) for each in outputs)
        loop = Loop(
            tuple(reads),
            tuple(outputs.values()),
            reductions,
            across=across,
            has_short_rows=self._tiling.has_short_rows and not per_row,
            bypasses_cache=self._bypasses_cache and only_writes and not per_row,
            prefetched=tuple(fields["itemsize"] for fields in prefetched),
            scatter=self._scatter,
        )
        code = compile_loop(loop, self._scalars)
        if not per_row:
            self._cost += code.cost + _BUFFER_COST * len(buffered)
        return {
            "body": code.body,
            "fold": code.fold,
            "first_slot": self._slots[reductions[0]] if reductions else 0,
            "across": across,
            "lines_at_once": self._tiling.lines_at_once(reduces=bool(reductions)) if self._tiling.across else 1,
            "per_row": per_row,
            "operands": self._table.records(OperandRecord, operands),
            "operand_count": len(operands),
            "scratch_bytes": scratch,
        }

    def _read(self, node: Node, *, is_kept: bool, per_row: bool) -> tuple[Read, Fields]:
        """How a loop reads `node`, and the record of that operand."""
        stored = node.dtype
        is_counted = False
        if is_kept:
            fields = self._kept_operands[node]
        elif isinstance(node, Reduce) and node in self._slots:
            fields = _local(Space.RESULTS, self._slots[node], WORD_BYTES, 0)
            stored = slot_dtype(node.dtype)
        else:
            fields = self._operand(node, per_row=per_row, written=False)
            is_counted = self._places[node].is_counted and not _is_buffered(fields)
        return Read(node, stored, _pattern(fields, across=per_row or self._tiling.across), is_counted), fields

    def _operand(self, operand: Operand, *, per_row: bool, written: bool) -> Fields:
        tiling = self._tiling
        place = self._places[operand]
        number = self._numbers[operand]
        outer = self._table.array(axis.strides[number] for axis in (*tiling.outer_elements, *tiling.outer_rows))
        fields = {"source": place.source, "offset": place.offset, "itemsize": place.itemsize, "outer_strides": outer}
        if strides := self._direct_strides(operand, per_row=per_row):
            return fields | {"row_stride": strides[0], "stride": strides[1]}
        rows, elements = self._inner_axes(operand)
        lines, columns = (elements, rows) if per_row or tiling.across else (rows, elements)
        sides = [axes_fields(self._table, lines), axes_fields(self._table, columns)]
        copy = counter() if place.is_counted else copier(place.itemsize, swapped=place.swapped, scatter=written)
        return fields | {"inner_axes": self._table.records(AxesRecord, sides), "scatter" if written else "gather": copy}

    def _inner_axes(self, operand: Operand) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
        """The operand's own lengths and strides, for the rows of a block and for the elements of a tile."""
        number = self._numbers[operand]
        return _own_axes(self._tiling.rows, number), _own_axes(self._tiling.elements, number)

    def _direct_strides(self, operand: Operand, *, per_row: bool) -> tuple[int, int] | None:
        """The operand's strides from row to row and along a row, or None if it needs a buffer."""
        place = self._places[operand]
        rows, elements = self._inner_axes(operand)
        if place.swapped or len(rows) > 1 or len(elements) > 1:
            return None
        _, row_stride = rows[0]
        length, stride = elements[0]
        if self._tiling.joins_lines:
            is_dense = stride == place.unit and row_stride == length * stride
            return (row_stride, stride) if is_dense or (stride == 0 and row_stride == 0) else None
        along_line = row_stride if per_row or self._tiling.across else stride
        return (row_stride, stride) if along_line in (place.unit, 0) else None


def _per_row_output(operand: Operand) -> Output:
    return output_of(operand) if isinstance(operand, Write) else Output(operand, operand.dtype)


def _own_axes(axes: Sequence[Axis], operand: int) -> list[tuple[int, int]]:
    lengths = tuple(axis.length for axis in axes)
    strides = tuple(axis.strides[operand] for axis in axes)
    return merged_axes(lengths, strides, tuple(reversed(range(len(axes)))))


def _local(space: Space, offset: int, row_stride: int, stride: int) -> Fields:
    return {"source": space, "offset": offset, "row_stride": row_stride, "stride": stride}


def _is_buffered(fields: Fields) -> bool:
    return "inner_axes" in fields


def _pattern(fields: Fields, *, across: bool) -> Pattern:
    if _is_buffered(fields):
        return Pattern.DENSE
    if fields["row_stride" if across else "stride"] == 0:
        return Pattern.BY_LINE
    return Pattern.BY_COLUMN if across and fields["stride"] == 0 else Pattern.DENSE
