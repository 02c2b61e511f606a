"""Which of a program's stages run together, given the shapes of a call.

Stages that reduce the same rows and then use the results share a step, so that a row is read from memory once and its
results never leave the stack. Only a result that a step of another shape needs is written to a temporary tensor.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

from opwright import dtypes
from opwright.backends.cpu.instructions import NATIVE
from opwright.ir.node import Apply, Join, Node, Reduce
from opwright.ir.program import Patch, Program, Store, without_sums
from opwright.ir.shapes import Dims, Shapes, padded
from opwright.ir.symbols import Onto
from opwright.ir.walks import TENSORS, beneath, dependents, walk

Written: TypeAlias = Store | Patch | Node  # a reduction goes to its temporary, and any other node to the stack

_SHORT_ROW = 32  # elements. Rows of at most this many are taken side by side.
_SIDE_BY_SIDE = 16  # the fewest rows for which that pays
_LONGEST_KEPT = 2**16  # elements of a row, whose costly values then stay in the L2 cache between its loops
_MOST_KEPT = 2


@dataclass(frozen=True)
class Loop:
    """One pass over a step's elements or, with `over_rows`, over its rows. Its code depends on nothing else."""

    held: tuple[Reduce, ...]  # the step's earlier reductions, each in the slot of that place
    reductions: tuple[Reduce, ...] = ()  # these take the next slots
    writes: tuple[Written, ...] = ()
    over_rows: bool = False
    across: bool = False  # as its step is
    kept: tuple[Node, ...] = ()  # what an earlier loop has left on the stack

    @cached_property
    def roots(self) -> list[Node]:
        """The terms to reduce, then the values to write."""
        return [*(r.source for r in self.reductions), *map(_to_write, self.writes)]

    @cached_property
    def nodes(self) -> list[Node]:
        return walk(self.roots, stop=self)

    @cached_property
    def reads(self) -> list[Node]:
        return [node for node in self.nodes if node in self and node not in self.held]

    def __contains__(self, node: object) -> bool:
        """Whether it is given that node, rather than computing it."""
        return node in TENSORS or node in self.kept

    @property
    def streams_results(self) -> bool:
        """Whether each of its lanes has a row of its own."""
        return self.over_rows or self.across


@dataclass
class Step:
    domain: Dims
    axes: Dims  # those that are reduced
    loops: list[tuple[Loop, Dims]] = field(default_factory=list)  # each with the shape that it walks

    @property
    def held(self) -> tuple[Reduce, ...]:
        return tuple(reduction for loop, _ in self.loops for reduction in loop.reductions)

    @property
    def kept(self) -> list[Node]:
        return list(dict.fromkeys(node for loop, _ in self.loops for node in loop.kept))

    @property
    def length(self) -> int:
        return math.prod(self.domain[axis] for axis in self.axes)

    @property
    def rows(self) -> int:
        return math.prod(extent for axis, extent in enumerate(self.domain) if axis not in self.axes)

    @property
    def across(self) -> bool:
        """Whether a vector takes one element of several rows, which suits short rows and those that are columns."""
        last = max((axis for axis in self.axes if self.domain[axis] > 1), default=-1)
        return (self.rows if self.length <= _SHORT_ROW else math.prod(self.domain[last + 1 :])) >= _SIDE_BY_SIDE


def without_single_sums(program: Program, shapes: Shapes) -> Program:
    """A gradient's sum over the broadcast axes is no pass of its own in a call that does not broadcast."""
    single = (r for r in program.reductions if isinstance(r.axes, Onto) and shapes[r.shape] == shapes[r.source.shape])
    return without_sums(program, frozenset(single))


def schedule(program: Program, shapes: Shapes, overwritten: Collection[str]) -> list[Step]:
    """The steps of a call. `overwritten` names the stores whose memory is also an input's."""
    steps: list[Step] = []
    storing: dict[Dims, tuple[Store | Patch, ...]] = {}
    for stage in program.stages:
        domain = shapes[stage.domain]
        if stage.reductions:
            step, last = Step(domain, shapes.axes(stage.domain, stage.axes)), steps[-1] if steps else Step((), ())
            if not (
                last.held and last.axes == step.axes and _lines_up(last, Loop((), stage.reductions), domain, shapes)
            ):
                steps.append(step)
            steps[-1].loops.append((Loop(steps[-1].held, stage.reductions, across=step.across), domain))
        elif isinstance(first := stage.stores[0], Patch) and isinstance(first.target, Join):
            steps.append(Step(domain, (), [(Loop((), writes=stage.stores), domain)]))
        else:
            storing[domain] = storing.get(domain, ()) + stage.stores

    # A loop reads only inputs that broadcast to its own shape. With the largest first, none is read after its update.
    for domain in sorted(storing, key=lambda dims: (math.prod(dims), len(dims)), reverse=True):
        loop = Loop((), writes=storing[domain])
        held = steps[-1].held if steps else ()
        names = {store.name for store in storing[domain] if isinstance(store, Store)}
        fresh = names.isdisjoint(overwritten)  # other rows may still read an input
        if held and _lines_up(steps[-1], loop, domain, shapes):
            loop = Loop(held, writes=loop.writes, across=steps[-1].across)
        elif held and fresh and _is_per_row(steps[-1], loop, domain, shapes):
            loop = Loop(held, writes=loop.writes, over_rows=True)
        else:
            steps.append(Step(domain, ()))
        steps[-1].loops.append((loop, domain))

    wanted = {beneath(tensor)[0] for step in steps for loop, _ in step.loops for tensor in loop.reads}
    for step in steps:
        if step.held and not step.across and step.length <= _LONGEST_KEPT:
            _keep_costly_values(step)
        if spilled := tuple(reduction for reduction in step.held if reduction in wanted):
            step.loops.append((Loop(step.held, writes=spilled, over_rows=True), shapes[spilled[0].shape]))
    return steps


def _keep_costly_values(step: Step) -> None:
    """A math function that two loops need is computed by the first alone."""
    loops = [loop for loop, _ in step.loops]
    for later in reversed([place for place, loop in enumerate(loops) if not loop.over_rows]):
        for node in reversed(loops[later].nodes):
            loop = loops[later]
            is_costly = isinstance(node, Apply) and node.op not in NATIVE and node.dtype not in dtypes.HALVES
            if not is_costly or node not in loop.nodes or node not in dependents(loop.nodes, loop.reads):
                continue
            first = next(place for place, other in enumerate(loops) if node in other.nodes)
            if first < later and len({node, *(n for other in loops for n in other.kept)}) <= _MOST_KEPT:
                loops[first] = replace(loops[first], writes=tuple(dict.fromkeys([*loops[first].writes, node])))
                loops[later] = replace(loop, kept=(*loop.kept, node))
    step.loops = [(loop, domain) for loop, (_, domain) in zip(loops, step.loops, strict=True)]


def _to_write(written: Written) -> Node:
    """Without a last rounding that the write repeats."""
    if isinstance(written, Node):
        return written
    match written.value:
        case Apply(op="cast", args=(Apply(op="cast", dtype=narrow, args=(value,)),)) if narrow == written.dtype:
            return value
    return written.value


def _used_results(step: Step, loop: Loop, shapes: Shapes) -> list[Dims | None]:
    """The shape of each. It is None for one that is seen through a view, which only its temporary can serve."""
    return [shapes[node.shape] if node in step.held else None for node in loop.reads if beneath(node)[0] in step.held]


def _all_are(results: list[Dims | None], dims: Dims) -> bool:
    return all(result is not None and padded(result, len(dims)) == dims for result in results)


def _lines_up(step: Step, loop: Loop, domain: Dims, shapes: Shapes) -> bool:
    """Whether `loop` walks the step's elements, and each of them uses the results of its own row."""
    per_row = tuple(1 if axis in step.axes else extent for axis, extent in enumerate(step.domain))
    return domain == step.domain and _all_are(_used_results(step, loop, shapes), per_row)


def _is_per_row(step: Step, loop: Loop, domain: Dims, shapes: Shapes) -> bool:
    """Whether `loop` has exactly one element for each of the step's rows."""
    used = _used_results(step, loop, shapes)
    return bool(used) and _all_are(used, domain)
