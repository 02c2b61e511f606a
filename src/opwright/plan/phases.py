"""Cuts a program into phases, and decides which values pass from one to another through memory."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable

from opwright.ir.node import Apply, Input, Join, Node, Reduce, Reindex, Temporary, Update
from opwright.ir.program import Program, Store
from opwright.ir.symbols import Axes, Reshape, Shape
from opwright.ir.walks import TENSORS, frontier, walk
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

    bases: list[Write] = []
    outputs: list[Write] = []
    for store in program.stores:
        if not _is_written_in_parts(store):
            outputs.append(Write(store, store.value))
            read.add(store.value)
        elif isinstance(store.value, Join):
            outputs += _pieces(store, store.value)
        elif isinstance(update := store.value, Update):
            bases += [] if isinstance(update.view, Reshape) else [Write(store, update.base)]
            outputs.append(Write(store, update.value, update.view, follows_base=True))
    for node in (node for node in program.nodes if node in read):
        if isinstance(node, Update):
            levels.setdefault(depths[node] - 1, []).extend(_writing([Write(node, node.base)]))
            levels.setdefault(depths[node], []).extend(
                _writing([Write(node, node.value, node.view, follows_base=True)])
            )
        elif isinstance(node, Join | Temporary):
            writes = _pieces(node, node) if isinstance(node, Join) else [Write(node, node.source)]
            levels.setdefault(depths[node], []).extend(_writing(writes))
    return *(tuple(levels[depth]) for depth in sorted(levels)), tuple(_writing(bases)), tuple(_writing(outputs))


def _is_written_in_parts(store: Store) -> bool:
    return isinstance(store.value, Join | Update) and not store.in_place and store.value.shape == store.shape


@functools.lru_cache(maxsize=1024)
def without_sums(program: Program, idle: frozenset[Reduce]) -> Program:
    """Those are the sums that have one term."""
    return program.rewritten(lambda old, new: new.sources[0] if old in idle else new) if idle else program


@functools.lru_cache(maxsize=1024)
def reading_copies(program: Program, copied: frozenset[str]) -> Program:
    """It reads each of these inputs from a copy."""

    def rule(old: Node, new: Node) -> Node:
        return Temporary(new.dtype, new) if isinstance(new, Input) and new.name in copied else new

    return program.rewritten(rule) if copied else program


def with_factors_stored(program: Program, are_equal: Callable[[Shape, Shape], bool]) -> Program:
    """In a matrix product, each factor is broadcast. One that is a formula would be computed anew for each use."""
    stored: set[Node] = set()
    for terms in (node.source for node in program.reductions if node.op == "add"):
        match _beneath_stretches(terms):
            case Apply(op="multiply", args=factors) if not any(are_equal(x.shape, terms.shape) for x in factors):
                stored.update(factor for factor in factors if factor.shape and _is_formula(factor))
    return (
        program.rewritten(lambda old, new: Temporary(new.dtype, new) if old in stored else new) if stored else program
    )


def _beneath_stretches(node: Node) -> Node:
    while isinstance(node, Apply) and node.op == "stretched":
        node = node.args[0]
    return node


def _is_formula(node: Node) -> bool:
    return any(isinstance(each, Apply) and each.op not in ("cast", "stretched") for each in walk([node], stop=TENSORS))


@functools.lru_cache(maxsize=1024)
def with_chains_cut(program: Program) -> Program:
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


def read_out_of_step(program: Program) -> set[str]:
    """The inputs of which one element may be read while, or after, an output's element in another place is written."""
    if any(isinstance(store.value, Update) and _is_written_in_parts(store) for store in program.stores):
        return {tensor.name for tensor in program.inputs}
    viewed = frontier(node.source for node in program.nodes if isinstance(node, Reindex))
    return {tensor.name for tensor in viewed if isinstance(tensor, Input)}


def _depths(program: Program) -> dict[Node, int]:
    """How many phases must end, one after another, before each node can be read."""
    depths: dict[Node, int] = {}
    for node in program.nodes:
        below = max((depths[source] for source in node.sources), default=0)
        depths[node] = below + (2 if isinstance(node, Update) else isinstance(node, Reduce | Join | Temporary))
    return depths


def _pieces(target: Store | Join, join: Join) -> list[Write]:
    return [Write(target, part, piece) for piece, part in zip(join.cut.pieces, join.parts, strict=True)]


def _writing(writes: Iterable[Write]) -> list[Phase]:
    by_shape: dict[Shape, list[Write]] = {}
    for write in writes:
        by_shape.setdefault(write.shape, []).append(write)
    return [Phase(domain, writes=tuple(group)) for domain, group in by_shape.items()]
