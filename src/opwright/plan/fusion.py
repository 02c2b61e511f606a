"""The fuser, which decides for every back end which phases share a kernel.

A back end tells it which shapes are equal, which rows one worker can hold, and where the call's tensors lie.
"""

import graphlib
import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from opwright.ir.indexed import InRange
from opwright.ir.node import Input, Node, Reduce
from opwright.ir.program import Program, Store
from opwright.ir.symbols import Axes, Onto, Reduced, Shape, in_order
from opwright.ir.walks import beneath
from opwright.plan.arguments import with_arguments_placed
from opwright.plan.kernels import Kernel, Phase, Plan, spilling
from opwright.plan.memory import Memory
from opwright.plan.phases import (
    levels_of,
    read_out_of_step,
    reading_copies,
    with_chains_cut,
    without_sums,
)
from opwright.plan.products import with_products_found
from opwright.plan.reshapes import with_reshapes_placed, writing_through_reshapes
from opwright.plan.reuse import with_broadcasts_stored, with_equal_joins_last, with_temporaries_reused

AreEqual: TypeAlias = Callable[[Shape, Shape], bool]  # asked only of shapes that differ as symbols
HoldsRows: TypeAlias = Callable[[Shape, Axes], bool]
Aliases: TypeAlias = tuple[tuple[str, str], ...]  # each is an output, and an input whose very elements it replaces


def fuse(
    program: Program, are_equal: AreEqual, holds_rows: HoldsRows, aliases: Aliases = (), memory: Memory | None = None
) -> Plan:
    """No kernel overwrites an input that is still to be read. Where no order allows that, the input is copied."""

    def equal(a: Shape, b: Shape) -> bool:
        return a == b or are_equal(a, b)

    aliases += tuple((store.name, store.name) for store in program.stores if store.in_place)
    overwriting = frozenset(output for output, _ in aliases)
    overwritten = frozenset(name for _, name in aliases)
    sums = (node for node in program.reductions if isinstance(node.axes, Onto))
    program = without_sums(program, frozenset(node for node in sums if equal(node.shape, node.source.shape)))

    def planned(copied: frozenset[str]) -> Plan:
        rewritten = reading_copies(program, copied)
        if memory and program.ranks is not None:  # no other program has a reshape, a product or a routine
            rewritten = _for_memory(rewritten, memory, equal, overwriting)
        rewritten = with_chains_cut(rewritten)
        levels = ([_with_named_axes(phase, equal) for phase in level] for level in levels_of(rewritten))
        *early, outputs = (_merged(level, equal) for level in levels)
        fuser = _Fuser(equal, holds_rows, aliases)
        for phase in itertools.chain(*early, _readers_first(outputs, aliases)):
            fuser.add(phase)
        kernels = spilling(Kernel(tuple(phases)) for phases in fuser.kernels)
        return Plan(rewritten, kernels, overwriting)

    try:
        return planned(overwritten & read_out_of_step(program))
    except graphlib.CycleError:
        return planned(overwritten)


def _for_memory(program: Program, memory: Memory, equal: AreEqual, overwriting: Container[str]) -> Program:
    """The passes that depend on one call's lengths and strides."""
    program = with_reshapes_placed(program, memory)
    program = with_equal_joins_last(program, equal)
    program = with_products_found(program, memory)
    program = with_reshapes_placed(program, memory)  # of the reductions that have become formulas
    program = with_temporaries_reused(program)
    program = with_broadcasts_stored(program, memory.shapes)
    program = writing_through_reshapes(program, memory, overwriting)
    return with_arguments_placed(program, memory, overwriting)


class _Fuser:
    """Takes the phases in an order in which they can run. Each joins the last kernel that it must follow, if it can."""

    def __init__(self, equal: AreEqual, holds_rows: HoldsRows, aliases: Aliases) -> None:
        self.kernels: list[list[Phase]] = []
        self._equal = equal
        self._holds_rows = holds_rows
        self._aliases = aliases
        self._last_writer: dict[Node | Store, int] = {}
        self._last_reader: dict[str, int] = {}
        self._last_check = -1  # no output is written until every index has been checked

    def add(self, phase: Phase) -> None:
        writers = [self._last_writer.get(beneath(node)[0], -1) for node in phase.reads]
        readers = [self._last_reader.get(name, -1) for name in _overwritten(phase, self._aliases)]
        bases = [self._last_writer.get(write.target, -1) for write in phase.writes if write.follows_base]
        if any(isinstance(write.target, Store) for write in phase.writes):
            bases.append(self._last_check)
        place = max([*writers, *readers, *bases], default=-1)
        used = [node for node, writer in zip(phase.reads, writers, strict=True) if writer == place]
        joined = None
        if place >= 0 and used and place not in bases:
            joined = self._joined(self.kernels[place][0], phase, used)
        if joined is None or (joined.per_row and place in readers):  # another row may still read what it replaces
            place = self._add_after(place, phase)
        else:
            self.kernels[place].append(joined)

        if isinstance(phase.routine, InRange):
            self._last_check = place
        for made in (*phase.reductions, *(write.target for write in phase.writes)):
            self._last_writer[made] = max(place, self._last_writer.get(made, place))
        for name in _inputs_read(phase):
            self._last_reader[name] = max(place, self._last_reader.get(name, place))

    def _add_after(self, earliest: int, phase: Phase) -> int:
        """Puts `phase` in a kernel after the one at `earliest`, and gives that kernel's place.

        Sums onto equal shapes, such as the gradients of a norm's weight and bias, share their visit to memory.
        """
        for place, (first, *_) in enumerate(self.kernels[earliest + 1 :], earliest + 1):
            if (
                _may_share(first, phase)
                and isinstance(first.axes, Onto)
                and isinstance(phase.axes, Onto)
                and self._equal(first.axes.target, phase.axes.target)
                and self._equal(first.domain, phase.domain)
            ):
                self.kernels[place][0] = replace(first, reductions=first.reductions + phase.reductions)
                return place
        self.kernels.append([phase])
        return len(self.kernels) - 1

    def _joined(self, first: Phase, phase: Phase, used: Sequence[Node]) -> Phase | None:
        """`phase` as a part of the kernel that begins with `first` and gives it `used`, if it can be one."""
        results = [node for node in used if isinstance(node, Reduce)]
        if len(results) < len(used) or not _may_share(first, phase):
            return None
        is_whole = not any(write.view for write in phase.writes)
        if phase.writes and is_whole and used == phase.reads and all(self._equal(r.shape, phase.domain) for r in used):
            return replace(phase, per_row=True)
        fits = (
            all(map(_broadcasts_to_own_row, results))
            and (not phase.reductions or phase.axes == first.axes)
            and self._holds_rows(first.domain, first.axes)
            and self._equal(first.domain, phase.domain)
        )
        return phase if fits else None


def _may_share(a: Phase, b: Phase) -> bool:
    return a.turns == b.turns and not a.stands_alone and not b.stands_alone


def _broadcasts_to_own_row(result: Reduce) -> bool:
    return result.keepdims or not isinstance(result.axes, tuple)


def _with_named_axes(phase: Phase, equal: AreEqual) -> Phase:
    """A gradient's sum onto the shape of a reduction goes along that reduction's rows, if it has the same domain."""
    if not isinstance(phase.axes, Onto) or phase.routine:
        return phase
    match in_order(phase.axes.target):
        case [Reduced(source, axes, keepdims=True)] if equal(phase.domain, source):
            return replace(phase, axes=axes)
    return phase


def _merged(level: Iterable[Phase], equal: AreEqual) -> list[Phase]:
    """The phases that do the same kind of work on equal shapes become one."""
    merged: list[Phase] = []
    for phase in level:
        for place, other in enumerate(merged):
            if (
                _may_share(other, phase)
                and bool(other.writes) == bool(phase.writes)
                and other.axes == phase.axes
                and equal(other.domain, phase.domain)
            ):
                reductions = other.reductions + phase.reductions
                merged[place] = replace(other, reductions=reductions, writes=other.writes + phase.writes)
                break
        else:
            merged.append(phase)
    return merged


def _readers_first(outputs: Sequence[Phase], aliases: Aliases) -> list[Phase]:
    """A phase that overwrites an input comes after every other that reads it."""
    readers = {
        phase: [other for other in outputs if other is not phase and _inputs_read(other) & _overwritten(phase, aliases)]
        for phase in outputs
    }
    return list(graphlib.TopologicalSorter(readers).static_order())


def _inputs_read(phase: Phase) -> set[str]:
    tensors = (beneath(node)[0] for node in phase.reads)
    return {tensor.name for tensor in tensors if isinstance(tensor, Input)}


def _overwritten(phase: Phase, aliases: Aliases) -> set[str]:
    outputs = {write.target.name for write in phase.writes if isinstance(write.target, Store)}
    return {name for output, name in aliases if output in outputs}
