"""Cuts a program into phases, and decides which values pass from one to another through memory."""

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from opwright.ir.indexed import Scatter, Table
from opwright.ir.loops import Loop, Outcome, bodies
from opwright.ir.node import Apply, Input, Join, Node, Reduce, Reindex, Routine, Temporary, Update
from opwright.ir.program import Program, Store
from opwright.ir.routines import Contract
from opwright.ir.symbols import Axes, Reshape, Shape, Turns
from opwright.ir.walks import TENSORS, frontier
from opwright.plan.kernels import Phase, Write
from opwright.plan.reuse import with_values_stored

# A value is computed again by each phase that needs it, until it takes the results of more levels than this.
_MOST_LEVELS = 6


@functools.lru_cache(maxsize=1024)
def levels_of(program: Program) -> tuple[tuple[Phase, ...], ...]:
    """The phases, in groups of which each needs only the groups before it. The last group writes the outputs."""
    levels = _Levels(program)
    read = {source for node in program.nodes for source in node.sources}
    bases: list[Write] = []
    outputs: list[Write] = []
    routines: list[Phase] = []
    for store in program.stores:
        if not _is_written_in_parts(store):
            outputs.append(Write(store, store.value))
            read.add(store.value)
        elif isinstance(store.value, Routine):
            routines.append(_routine(store, store.value))
        else:
            base, parts = _parts(store, store.value)
            bases += base
            outputs += parts
    for node in program.nodes:
        if node in read:
            levels.add(node)
    return *levels.in_order(), tuple(_writing(bases)), (*routines, *_writing(outputs))


class _Levels:
    """A level's key is its depth. Within a loop, the key is the loop's depth and number, and then the level's depth."""

    def __init__(self, program: Program) -> None:
        self._depths = _depths(program)
        self._bodies = bodies(program.nodes)
        loops = (node for node in program.nodes if isinstance(node, Loop))
        self._loops = {loop.turns: (self._depths[loop], number) for number, loop in enumerate(loops, 1)}
        self._phases: dict[tuple[int, ...], list[Phase]] = {}
        reducing: dict[tuple[int, Turns | None, Shape, Axes], list[Reduce]] = {}
        for node in program.reductions:
            key = self._depths[node], self._bodies.get(node), node.source.shape, node.axes
            reducing.setdefault(key, []).append(node)
        for (depth, turns, domain, axes), reductions in reducing.items():
            self._put([Phase(domain, axes, tuple(reductions))], depth, turns)

    def in_order(self) -> list[tuple[Phase, ...]]:
        return [tuple(self._phases[level]) for level in sorted(self._phases)]

    def add(self, node: Node) -> None:
        depth = self._depths[node]
        turns = self._bodies.get(node)
        match node:
            case Routine():
                self._put([_routine(node, node)], depth, turns)
            case Join() | Update() | Scatter():
                base, parts = _parts(node, node)
                self._put(_writing(base), depth - 1, turns)
                self._put(_writing(parts), depth, turns)
            case Temporary():
                self._put(_writing([Write(node, node.source)]), depth, turns)
            case Loop():
                firsts = _writing(Write(part, part.sources[0]) for part in node.state)
                self._phases.setdefault((*self._loops[node.turns], -1), []).extend(firsts)
                pairs = zip(node.state, node.next_state, strict=True)
                self._put(_writing(Write(part, new) for part, new in pairs), depth + 1, node.turns)
            case Outcome(kind="every"):
                self._put(_writing([Write(node, node.value, node.item)]), self._depths[node.loop], node.loop.turns)
            case Outcome():
                self._put(_writing([Write(node, node.value)]), depth, None)

    def _put(self, phases: Iterable[Phase], depth: int, turns: Turns | None) -> None:
        level = (*self._loops[turns], depth) if turns else (depth,)
        for phase in phases:
            self._phases.setdefault(level, []).append(replace(phase, turns=turns))


def _is_written_in_parts(store: Store) -> bool:
    is_whole = isinstance(store.value, Join | Update | Scatter | Routine) and store.value.shape == store.shape
    return is_whole and not store.in_place


def _routine(target: Store | Node, node: Routine) -> Phase:
    writes = (Write(target, node),)
    if isinstance(node, Contract):
        return Phase(node.domain, node.axes, writes=writes, routine=node)
    return Phase(node.shape, writes=writes, routine=node)


def _parts(target: Store | Node, node: Node) -> tuple[list[Write], list[Write]]:
    """The write that fills a whole tensor first, if it needs one, and then those of its parts."""
    if isinstance(node, Join):
        return [], [Write(target, part, piece) for piece, part in zip(node.cut.pieces, node.parts, strict=True)]
    if isinstance(node, Scatter):
        base, offset, value = node.args
        return [Write(target, base)], [Write(target, value, follows_base=True, offset=offset, op=node.op)]
    assert isinstance(node, Update)
    bases = [] if isinstance(node.view, Reshape) else [Write(target, node.base)]
    return bases, [Write(target, node.value, node.view, follows_base=True)]


@functools.lru_cache(maxsize=1024)
def without_sums(program: Program, trivial: frozenset[Reduce]) -> Program:
    """The program with each of the `trivial` sums, which have one term, replaced by that term."""
    if not trivial:
        return program
    return program.rewritten(lambda old, new: new.sources[0] if old in trivial else new)


@functools.lru_cache(maxsize=1024)
def reading_copies(program: Program, copied: frozenset[str]) -> Program:
    """The program with each of these inputs read from a copy."""

    def rule(old: Node, new: Node) -> Node:
        return Temporary(new.dtype, new) if isinstance(new, Input) and new.name in copied else new

    return program.rewritten(rule) if copied else program


@functools.lru_cache(maxsize=1024)
def with_chains_cut(program: Program, most: int = _MOST_LEVELS) -> Program:
    """The program with temporaries that cut a long chain of reductions.

    In a chain of n reductions, each phase would otherwise compute all the links before it, which is n² / 2 in all.
    """
    depths = _depths(program)
    if max(depths.values()) <= _MOST_LEVELS:
        return program
    users = Counter(source for node in program.nodes for source in set(node.sources))
    levels: dict[Node, frozenset[int]] = {}
    cuts: set[Node] = set()
    for node in program.nodes:
        if node in TENSORS:
            levels[node] = frozenset({depths[node]} - {0})
        else:
            levels[node] = frozenset().union(*(levels[source] for source in node.sources))
        if isinstance(node, Apply) and users[node] > 1 and len(levels[node]) > most:
            cuts.add(node)
            levels[node] = frozenset()
    return with_values_stored(program, cuts)


def read_out_of_step(program: Program) -> set[str]:
    """The inputs of which one element may be read while, or after, an output's element in another place is written."""
    if any(isinstance(store.value, Update) and _is_written_in_parts(store) for store in program.stores):
        return {tensor.name for tensor in program.inputs}
    viewed = frontier(node.sources[0] for node in program.nodes if isinstance(node, Reindex | Table))
    return {tensor.name for tensor in viewed if isinstance(tensor, Input)}


def _depths(program: Program) -> dict[Node, int]:
    """How many phases must end, one after another, before each node can be read."""
    depths: dict[Node, int] = {}
    for node in program.nodes:
        depth = max((depths[source] for source in node.sources), default=0)
        if isinstance(node, Update | Scatter):
            depth += 2  # the base is written first
        elif isinstance(node, Reduce | Join | Temporary | Routine | Loop | Outcome):
            depth += 1
        depths[node] = depth
    return depths


def _writing(writes: Iterable[Write]) -> list[Phase]:
    """Writes of one shape share a phase. A scatter has its own."""
    groups: dict[tuple[Shape, Write | None], list[Write]] = {}
    for write in writes:
        groups.setdefault((write.shape, write if write.offset else None), []).append(write)
    return [Phase(domain, writes=tuple(group)) for (domain, _), group in groups.items()]
