"""Which of a program's stages share a kernel.

Stages that reduce the same rows and then use the results do, so that a row comes from memory once. Only a result that
another kernel needs is written to a temporary tensor.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from opwright.ir.node import Input, Join, Node, Reduce
from opwright.ir.program import Patch, Program, Stage, Store, without_sums
from opwright.ir.symbols import Axes, Onto, Shape
from opwright.ir.walks import beneath, frontier

Same = Callable[[Shape, Shape], bool]  # whether two shapes that differ as symbols are equal in the call


@dataclass(frozen=True)
class Kernel:
    """One stage that stores, or stages along the same rows, of which only the last may store."""

    stages: tuple[Stage, ...]
    spilled: tuple[Reduce, ...] = ()

    @property
    def domain(self) -> Shape:
        return self.stages[0].domain

    @property
    def axes(self) -> Axes:
        return self.stages[0].axes

    @cached_property
    def held(self) -> tuple[Reduce, ...]:
        return tuple(reduction for stage in self.stages for reduction in stage.reductions)

    @cached_property
    def reads(self) -> list[Node]:
        return [node for node in frontier(n for stage in self.stages for n in stage.roots) if node not in self.held]

    @property
    def writes(self) -> tuple[Store | Patch, ...]:
        return self.stages[-1].stores

    @property
    def may_split(self) -> bool:
        """Whether several programs can each take a part of a row."""
        return len(self.stages) == 1 and bool(self.held)


@dataclass(frozen=True)
class Schedule:
    program: Program
    kernels: tuple[Kernel, ...]

    @property
    def copied(self) -> list[Input]:
        """The inputs that one kernel updates and a later one reads, which must then see a copy from before."""
        updated: set[str] = set()
        found: dict[Input, None] = {}
        for kernel in self.kernels:
            tensors = (beneath(node)[0] for node in kernel.reads)
            found |= dict.fromkeys(t for t in tensors if isinstance(t, Input) and t.name in updated)
            updated |= {store.name for store in kernel.writes if isinstance(store, Store) and store.in_place}
        return list(found)


def schedule(program: Program, same: Same, suits: Callable[[Shape, Axes], bool]) -> Schedule:
    """`suits` says whether rows are short enough, or many enough, for one program to take each of them whole."""

    def equal(a: Shape, b: Shape) -> bool:
        return a == b or same(a, b)

    def continues(kernel: Kernel, stage: Stage) -> bool:
        used = [node for node in frontier(stage.roots) if beneath(node)[0] in kernel.held]
        in_place = all(isinstance(n, Reduce) and (n.keepdims or isinstance(n.axes, Onto)) for n in used)
        along = not stage.reductions or stage.axes == kernel.axes
        return (
            bool(used)
            and in_place
            and along
            and suits(kernel.domain, kernel.axes)
            and equal(kernel.domain, stage.domain)
        )

    idle = (r for r in program.reductions if isinstance(r.axes, Onto) and equal(r.shape, r.source.shape))
    program = without_sums(program, frozenset(idle))
    kernels: list[Kernel] = []
    outputs: list[Stage] = []
    for stage in program.stages:
        if stage.reductions and kernels and not kernels[-1].writes and continues(kernels[-1], stage):
            kernels[-1] = Kernel((*kernels[-1].stages, stage))
        elif stage.reductions or isinstance(getattr(stage.stores[0], "target", None), Join):
            kernels.append(Kernel((stage,)))
        elif (place := next((k for k, s in enumerate(outputs) if equal(s.domain, stage.domain)), None)) is None:
            outputs.append(stage)
        else:
            outputs[place] = replace(outputs[place], stores=outputs[place].stores + stage.stores)

    outputs.sort(key=lambda stage: any(isinstance(store, Store) and store.in_place for store in stage.stores))
    if last := next((stage for stage in outputs if kernels and continues(kernels[-1], stage)), None):
        kernels[-1] = Kernel((*kernels[-1].stages, last))
    kernels += [Kernel((stage,)) for stage in outputs if stage is not last]
    wanted = {beneath(node)[0] for kernel in kernels for node in kernel.reads}
    return Schedule(program, tuple(replace(k, spilled=tuple(r for r in k.held if r in wanted)) for k in kernels))
