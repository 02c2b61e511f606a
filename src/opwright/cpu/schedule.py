"""Which of a program's stages run together, given the shapes of a call.

Stages that reduce the same rows and then use the results share a step, so that a row is read from memory once and its
results never leave the stack. Only a result that a step of another shape needs is written to a temporary tensor.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from opwright.ir.node import Input, Node, Reduce, walk
from opwright.ir.program import Program, Store
from opwright.ir.shapes import Dims, Shapes, padded

Tensor: TypeAlias = Input | Store | Reduce  # memory that a loop reads or writes; for a reduction, its temporary


@dataclass(frozen=True)
class Loop:
    """One pass over a step's elements or, with `over_rows`, over its rows. Its code depends on nothing else."""

    held: tuple[Reduce, ...]  # the step's earlier reductions, each in the slot of that place
    reductions: tuple[Reduce, ...] = ()  # these take the next slots
    writes: tuple[Store | Reduce, ...] = ()
    over_rows: bool = False

    @cached_property
    def roots(self) -> list[Node]:
        """The terms to reduce, then the values to write."""
        return [*(r.source for r in self.reductions), *(w.value if isinstance(w, Store) else w for w in self.writes)]

    @cached_property
    def nodes(self) -> list[Node]:
        return walk(self.roots, stop=_AnyReduction())

    @cached_property
    def reads(self) -> list[Input | Reduce]:
        return [node for node in self.nodes if isinstance(node, Input | Reduce) and node not in self.held]


@dataclass
class Step:
    domain: Dims
    axes: Dims  # those that are reduced
    loops: list[tuple[Loop, Dims]] = field(default_factory=list)  # each with the shape that it walks

    @property
    def held(self) -> tuple[Reduce, ...]:
        return tuple(reduction for loop, _ in self.loops for reduction in loop.reductions)


def schedule(program: Program, shapes: Shapes, overwritten: Collection[str]) -> list[Step]:
    """The steps of a call. `overwritten` names the stores whose memory is also an input's."""
    steps: list[Step] = []
    storing: dict[Dims, tuple[Store, ...]] = {}
    for stage in program.stages:
        domain = shapes[stage.domain]
        if stage.stores:
            storing[domain] = storing.get(domain, ()) + stage.stores
            continue
        step = Step(domain, shapes.axes(stage.domain, stage.axes))
        if not (
            steps and steps[-1].axes == step.axes and _lines_up(steps[-1], Loop((), stage.reductions), domain, shapes)
        ):
            steps.append(step)
        steps[-1].loops.append((Loop(steps[-1].held, stage.reductions), domain))

    # A loop reads only inputs that broadcast to its own shape. With the largest first, none is read after its update.
    for domain in sorted(storing, key=lambda dims: (math.prod(dims), len(dims)), reverse=True):
        loop = Loop((), writes=storing[domain])
        held = steps[-1].held if steps else ()
        fresh = not any(store.name in overwritten for store in storing[domain])  # other rows may still read an input
        if held and _lines_up(steps[-1], loop, domain, shapes):
            loop = Loop(held, writes=loop.writes)
        elif held and fresh and _is_per_row(steps[-1], loop, domain, shapes):
            loop = Loop(held, writes=loop.writes, over_rows=True)
        else:
            steps.append(Step(domain, ()))
        steps[-1].loops.append((loop, domain))

    wanted = {tensor for step in steps for loop, _ in step.loops for tensor in loop.reads}
    for step in steps:
        if spilled := tuple(reduction for reduction in step.held if reduction in wanted):
            step.loops.append((Loop(step.held, writes=spilled, over_rows=True), shapes[spilled[0].shape]))
    return steps


def _used_results(step: Step, loop: Loop, shapes: Shapes) -> list[Dims]:
    return [shapes[reduction.shape] for reduction in step.held if reduction in loop.reads]


def _lines_up(step: Step, loop: Loop, domain: Dims, shapes: Shapes) -> bool:
    """Whether `loop` walks the step's elements, and each of them uses the results of its own row."""
    per_row = tuple(1 if axis in step.axes else extent for axis, extent in enumerate(step.domain))
    return domain == step.domain and all(padded(d, len(domain)) == per_row for d in _used_results(step, loop, shapes))


def _is_per_row(step: Step, loop: Loop, domain: Dims, shapes: Shapes) -> bool:
    """Whether `loop` has exactly one element for each of the step's rows."""
    used = _used_results(step, loop, shapes)
    return bool(used) and all(padded(dims, len(domain)) == domain for dims in used)


class _AnyReduction:
    def __contains__(self, node: object) -> bool:
        return isinstance(node, Reduce)
