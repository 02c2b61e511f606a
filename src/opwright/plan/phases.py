"""Cuts a program into phases, and decides which values pass from one to another through memory."""

import functools
from collections import Counter
from collections.abc import Iterable

from opwright.ir.node import Apply, Input, Join, Node, Reduce, Reindex, Temporary
from opwright.ir.program import Program, Store
from opwright.ir.symbols import Axes, Shape
from opwright.ir.walks import TENSORS
from opwright.plan.kernels import Phase, Write

# A value is computed again by each phase that needs it, until it takes the results of more levels than this.
_MOST_LEVELS = 6


@functools.lru_cache(maxsize=1024)
def levels_of(program: Program) -> tuple[tuple[Phase, ...], ...]:
    """The phases, in groups of which each needs only the groups before it. The last group writes the outputs."""
    depths, read = _depths(program), {source for node in program.nodes for source in node.sources}
    reducing: dict[tuple[int, Shape, Axes], list[Reduce]] = {}
    for reduction in program.reductions:
        reducing.setdefault((depths[reduction], reduction.source.shape, reduction.axes), []).append(reduction)
    levels: dict[int, list[Phase]] = {}
    for (depth, domain, axes), reductions in reducing.items():
        levels.setdefault(depth, []).append(Phase(domain, axes, tuple(reductions)))

    outputs: list[Write] = []
    for store in program.stores:
        if isinstance(store.value, Join) and not store.in_place and store.value.shape == store.shape:
            outputs += _pieces(store, store.value)
        else:
            outputs.append(Write(store, store.value))
            read.add(store.value)
    for node in program.nodes:
        if isinstance(node, Join | Temporary) and node in read:
            writes = _pieces(node, node) if isinstance(node, Join) else [Write(node, node.source)]
            levels.setdefault(depths[node], []).extend(_writing(writes))
    return *(tuple(levels[depth]) for depth in sorted(levels)), tuple(_writing(outputs))


@functools.lru_cache(maxsize=1024)
def prepared(program: Program, idle_sums: frozenset[Reduce], copied: frozenset[str]) -> Program:
    """Without the sums that have one term, reading each input of `copied` from a copy, and with long chains cut."""

    def rule(old: Node, new: Node) -> Node:
        if old in idle_sums:
            return new.sources[0]
        return Temporary(new.dtype, new) if isinstance(new, Input) and new.name in copied else new

    return _with_chains_cut(program.rewritten(rule) if idle_sums or copied else program)


def _with_chains_cut(program: Program) -> Program:
    """In a chain of n reductions, each phase would compute all the links before it, which is n² / 2 in all."""
    depths = _depths(program)
    if max(depths.values()) <= _MOST_LEVELS:
        return program
    users = Counter(source for node in program.nodes for source in set(node.sources))
    levels: dict[Node, frozenset[int]] = {}
    cuts = set()
    for node in program.nodes:
        if node in TENSORS:
            levels[node] = frozenset({depths[node]} - {0})
        else:
            levels[node] = frozenset().union(*(levels[source] for source in node.sources))
        if isinstance(node, Apply) and users[node] > 1 and len(levels[node]) > _MOST_LEVELS:
            cuts.add(node)
            levels[node] = frozenset()
    return program.rewritten(lambda old, new: Temporary(new.dtype, new) if old in cuts else new) if cuts else program


def viewed_inputs(program: Program) -> set[str]:
    views = (node for node in program.nodes if isinstance(node, Reindex))
    return {view.source.name for view in views if isinstance(view.source, Input)}


def _depths(program: Program) -> dict[Node, int]:
    """How many phases must end, one after another, before each node can be read."""
    depths: dict[Node, int] = {}
    for node in program.nodes:
        below = max((depths[source] for source in node.sources), default=0)
        depths[node] = below + isinstance(node, Reduce | Join | Temporary)
    return depths


def _pieces(target: Store | Join, join: Join) -> list[Write]:
    return [Write(target, part, piece) for piece, part in zip(join.cut.pieces, join.parts, strict=True)]


def _writing(writes: Iterable[Write]) -> list[Phase]:
    by_shape: dict[Shape, list[Write]] = {}
    for write in writes:
        by_shape.setdefault(write.shape, []).append(write)
    return [Phase(domain, writes=tuple(group)) for domain, group in by_shape.items()]
