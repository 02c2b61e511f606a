"""A `Plan`: the kernels that compute a program, in order, and the temporaries between them.

A kernel reads each of its tensors from memory once. It is a map, which has one phase, or it goes along rows. A row is
the elements that are reduced together, and each phase visits it once and may use the results of the phases before.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from opwright.dtypes import DType
from opwright.ir.node import Node, Reduce, Routine
from opwright.ir.program import Program, Store
from opwright.ir.shapes import Shapes
from opwright.ir.symbols import Axes, Shape, Turns, View
from opwright.ir.walks import beneath, frontier
from opwright.plan.axes import cut_into_blocks


@dataclass(frozen=True)
class Write:
    """`value` goes to an output or a temporary, or to a view of it."""

    target: Store | Node
    value: Node
    view: View | None = None
    follows_base: bool = False  # it replaces part of what an earlier write has left there
    offset: Node | None = None  # of each value's place, in a scatter
    op: str = "set"  # the function that combines a value with what is in its place

    @property
    def dtype(self) -> DType:
        return self.target.dtype

    @property
    def shape(self) -> Shape:
        if self.offset:
            return self.offset.shape
        return self.view.shape if self.view else self.target.shape


@dataclass(frozen=True)
class Phase:
    """One visit to each element of `domain`. It either reduces along `axes`, or writes.

    A phase that is `per_row` has one element for each row of its kernel, and reads nothing but the kernel's results.
    One that has a `routine` is a kernel by itself, whose one write is that routine's result.
    """

    domain: Shape
    axes: Axes = ()
    reductions: tuple[Reduce, ...] = ()
    writes: tuple[Write, ...] = ()
    per_row: bool = False
    routine: Routine | None = None
    turns: Turns | None = None  # of the loop whose body it is in

    @property
    def stands_alone(self) -> bool:
        return self.routine is not None or any(write.offset for write in self.writes)

    @cached_property
    def roots(self) -> list[Node]:
        """The terms that it reduces, or the values that it writes and then any offsets, or a routine's arguments."""
        if self.routine:
            return list(self.routine.args)
        offsets = (write.offset for write in self.writes if write.offset)
        return [*(node.source for node in self.reductions), *(write.value for write in self.writes), *offsets]

    @cached_property
    def reads(self) -> list[Node]:
        return frontier(self.roots)


@dataclass(frozen=True)
class Blocks:
    """Several kernels take turns at one block of rows after another, so that some temporaries hold only a block.

    Each kernel counts the rows along axes of its own. `axes` and `domain` are those of the kernel with the finest axes.
    """

    domain: Shape
    axes: tuple[int, ...]  # outermost first
    local: tuple[Node, ...]
    most_elements: int  # of a block of the first local temporary, unless that leaves too few rows

    def cut(self, shapes: Shapes) -> tuple[int, int, int]:
        """How many rows there are in all, in a run, and in a block."""
        lengths = tuple(shapes[self.domain][axis] for axis in self.axes)
        return cut_into_blocks(lengths, shapes.count(self.local[0].shape, None), self.most_elements)


@dataclass(frozen=True)
class Kernel:
    phases: tuple[Phase, ...]
    spilled: tuple[Reduce, ...] = ()  # the results that later kernels read, each from a temporary
    blocks: Blocks | None = None
    row_axes: tuple[int, ...] = ()  # of its domain, outermost first, if it runs in `blocks`

    @property
    def routine(self) -> Routine | None:
        return self.phases[0].routine

    @property
    def repeats(self) -> Turns | Blocks | None:
        return self.phases[0].turns or self.blocks

    @property
    def domain(self) -> Shape:
        return self.phases[0].domain

    @property
    def axes(self) -> Axes:
        return self.phases[0].axes

    @cached_property
    def results(self) -> tuple[Reduce, ...]:
        """The reductions of all its phases. A map has none."""
        return tuple(reduction for phase in self.phases for reduction in phase.reductions)

    @cached_property
    def reads(self) -> list[Node]:
        """The tensors that it takes from memory, and the positions that it counts."""
        own = set(self.results)
        return list(dict.fromkeys(node for phase in self.phases for node in phase.reads if node not in own))

    @cached_property
    def writes(self) -> tuple[Write, ...]:
        return tuple(write for phase in self.phases for write in phase.writes)

    @property
    def holds_rows(self) -> bool:
        """Whether it visits a row more than once. If not, several workers may each take a part of the row."""
        return sum(not phase.per_row for phase in self.phases) > 1


@dataclass(frozen=True)
class Plan:
    program: Program  # as the fuser has rewritten it
    kernels: tuple[Kernel, ...]
    overwriting: frozenset[str]  # the stores that replace the elements of an input

    def overwrites_an_input(self, kernel: Kernel) -> bool:
        return any(isinstance(write.target, Store) and write.target.name in self.overwriting for write in kernel.writes)

    @cached_property
    def spans(self) -> list[tuple[Turns | Blocks | None, list[Kernel]]]:
        """The kernels, in runs that are repeated together or not at all."""
        return [(repeats, list(run)) for repeats, run in itertools.groupby(self.kernels, lambda each: each.repeats)]

    @cached_property
    def temporaries(self) -> list[Node]:
        targets = (write.target for kernel in self.kernels for write in kernel.writes)
        spilled = (result for kernel in self.kernels for result in kernel.spilled)
        return list(dict.fromkeys([*spilled, *(target for target in targets if isinstance(target, Node))]))

    def with_split_reductions(self, stays_whole: Callable[[Kernel], bool] = lambda kernel: False) -> Plan:
        """The plan for a back end that divides a row among workers.

        A kernel that visits each row only once leaves its writes to maps.
        """
        kernels: list[Kernel] = []
        for kernel in self.kernels:
            if kernel.holds_rows or kernel.blocks or stays_whole(kernel):
                kernels.append(kernel)
            else:
                kernels += [Kernel((replace(phase, per_row=False),)) for phase in kernel.phases]
        return replace(self, kernels=spilling(kernels))


def spilling(kernels: Iterable[Kernel]) -> tuple[Kernel, ...]:
    """`kernels`, each with `spilled` set to those of its results that another kernel reads."""
    kernels = list(kernels)
    wanted = {beneath(node)[0] for kernel in kernels for node in kernel.reads}
    return tuple(replace(kernel, spilled=tuple(r for r in kernel.results if r in wanted)) for kernel in kernels)
