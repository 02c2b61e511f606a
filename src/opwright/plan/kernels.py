"""A `Plan`: the kernels that compute a program, in order, and the temporaries between them.

A kernel reads each of its tensors from memory once. It is a map, which has one phase, or it goes along rows. A row is
the elements that are reduced together, and each phase visits it once and may use the results of the phases before.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from opwright.dtypes import DType
from opwright.ir.node import Join, Node, Reduce, Temporary, Update
from opwright.ir.program import Program, Store
from opwright.ir.symbols import Axes, Shape, View
from opwright.ir.walks import beneath, frontier


@dataclass(frozen=True)
class Write:
    """`value` goes to an output or a temporary, or to a view of it."""

    target: Store | Join | Update | Temporary
    value: Node
    view: View | None = None
    follows_base: bool = False  # it replaces part of what an earlier write has left there

    @property
    def dtype(self) -> DType:
        return self.target.dtype

    @property
    def shape(self) -> Shape:
        return self.view.shape if self.view else self.target.shape


@dataclass(frozen=True)
class Phase:
    """One visit to each element of `domain`. It either reduces along `axes`, or writes.

    A phase that is `per_row` has one element for each row of its kernel, and reads nothing but the kernel's results.
    """

    domain: Shape
    axes: Axes = ()
    reductions: tuple[Reduce, ...] = ()
    writes: tuple[Write, ...] = ()
    per_row: bool = False

    @cached_property
    def roots(self) -> list[Node]:
        """The terms that it reduces, or the values that it writes."""
        return [*(node.source for node in self.reductions), *(write.value for write in self.writes)]

    @cached_property
    def reads(self) -> list[Node]:
        return frontier(self.roots)


@dataclass(frozen=True)
class Kernel:
    phases: tuple[Phase, ...]
    spilled: tuple[Reduce, ...] = ()  # the results that later kernels read, each from a temporary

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
    def temporaries(self) -> list[Node]:
        targets = (write.target for kernel in self.kernels for write in kernel.writes)
        spilled = (result for kernel in self.kernels for result in kernel.spilled)
        return list(dict.fromkeys([*spilled, *(target for target in targets if isinstance(target, Node))]))

    def with_split_reductions(self) -> Plan:
        """For a back end that divides a row among workers: a kernel that visits it once leaves its writes to maps."""
        kernels: list[Kernel] = []
        for kernel in self.kernels:
            if kernel.holds_rows:
                kernels.append(kernel)
            else:
                kernels += [Kernel((replace(phase, per_row=False),)) for phase in kernel.phases]
        return replace(self, kernels=spilling(kernels))


def spilling(kernels: Iterable[Kernel]) -> tuple[Kernel, ...]:
    """Each with the results that another of them reads."""
    kernels = list(kernels)
    wanted = {beneath(node)[0] for kernel in kernels for node in kernel.reads}
    return tuple(replace(kernel, spilled=tuple(r for r in kernel.results if r in wanted)) for kernel in kernels)
