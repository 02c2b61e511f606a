"""Puts a selection's instructions in an order that keeps few values alive."""

import collections
import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from opwright import dtypes
from opwright.backends.ascend.lowering.selection import BITS, Choice, Count, Instruction, Selection, Tile, base
from opwright.dtypes import DType
from opwright.ir.node import Input, Node
from opwright.ir.walks import walk

_DEEPEST_BRANCH = 4  # below it, a scalar condition is spread over a mask


class Pool(enum.IntEnum):
    """The kinds of scratch."""

    TILES = 0
    MASKS = 1
    PAIRS = 2  # of tiles, for 64 bits


@dataclass(eq=False)
class Value:
    """What one tile or mask holds for a while."""

    dtype: DType
    node: Node | None = None
    tensor: str | None = None  # the input or output in whose own tile it lies
    staged: bool = False  # if so, it lies there only when that tensor is float32, and otherwise in `slot`
    continues: "Value | None" = None  # the value whose place it takes over
    slot: int = -1

    @property
    def home(self) -> "Value":
        value = self
        while value.continues:
            value = value.continues
        return value

    @property
    def is_mask(self) -> bool:
        return self.dtype == dtypes.bool_

    @property
    def pool(self) -> Pool:
        if self.is_mask:
            return Pool.MASKS
        return Pool.PAIRS if self.dtype.itemsize == 8 else Pool.TILES

    @property
    def needs_slot(self) -> bool:
        return self.staged or self.tensor is None


@dataclass(frozen=True)
class Compute:
    instruction: Instruction
    result: Value
    sources: tuple[Value, ...]  # for the tiles among the instruction's operands
    node: Node | None = None
    spares: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Widen:
    result: Value
    via: Value | None  # for a dtype that needs two casts


@dataclass(frozen=True)
class Narrow:
    source: Value


@dataclass(frozen=True)
class Branch:
    """`if`, or with no condition its `else`. Both sides write `result`."""

    node: Node
    condition: Node | None
    result: Value
    negated: bool = False


@dataclass(frozen=True)
class EndBranch:
    result: Value


@dataclass(frozen=True, eq=False)
class Chain:
    """Statements that run in one loop on registers."""

    statements: tuple["Statement", ...]
    loads: Mapping[Value, Value]  # the tile that each is read from
    stores: Mapping[Value, Value]
    widened: Mapping[Value, str]  # the input that each is read from, in that input's own dtype
    narrowed: Mapping[Value, str]
    continued: Mapping[Value, Value]  # the value whose register each takes over
    is_per_row: bool


Statement = Compute | Widen | Narrow | Branch | EndBranch | Chain
Unit: TypeAlias = Sequence[Statement]  # one statement, or a whole `if`


def values_of(statement: Statement) -> tuple[list[Value], list[Value]]:
    """What a statement reads, and what it writes."""
    match statement:
        case Compute():
            updated = [statement.result] if statement.instruction.updates else []
            return [*statement.sources, *updated], [statement.result, *statement.spares]
        case Widen():
            return [], [statement.result, statement.via] if statement.via else [statement.result]
        case Narrow():
            return [statement.source], []
        case Chain():
            return list(statement.loads.values()), list(statement.stores.values())
    return [], [statement.result]


def values_in(statements: Iterable[Statement]) -> Iterator[Value]:
    """Each value that a statement reads or writes, as often as it does."""
    for statement in statements:
        read, written = values_of(statement)
        yield from read
        yield from written


def read_by(statements: Sequence[Statement]) -> list[Value]:
    """The values that `statements` read or that their results continue, but not a result that they only update."""
    found: list[Value | None] = []
    for statement in statements:
        if isinstance(statement, Compute):
            found += [*statement.sources, statement.result.continues]
        elif isinstance(statement, Narrow):
            found.append(statement.source)
    return list(dict.fromkeys(filter(None, found)))


def units_of(statements: Sequence[Statement]) -> list[Unit]:
    units = []
    start = 0
    depth = 0
    for end, statement in enumerate(statements, 1):
        if isinstance(statement, Branch) and statement.condition is not None:
            depth += 1
        elif isinstance(statement, EndBranch):
            depth -= 1
        if depth == 0:
            units.append(statements[start:end])
            start = end
    return units


def ordered(
    selection: Selection, results: Mapping[str, Node], casts: Mapping[str, int], *, branches: bool = True
) -> list[Statement]:
    """The statements of a selection. `casts` has the most Casts to or from float32 that each tensor may need."""
    return _Ordering(selection, results, casts, 0 if branches else _DEEPEST_BRANCH).statements


class _Ordering:
    def __init__(self, selection: Selection, results: Mapping[str, Node], casts: Mapping[str, int], depth: int) -> None:
        self.statements: list[Statement] = []
        self._selection = selection
        self._casts = casts
        self._values: dict[Node, Value] = {}
        self._depths: dict[Node, int] = collections.defaultdict(int)
        for node, instruction in selection.chosen.items():
            self._depths[node] = 1 + max(self._depths[source] for source in instruction.tiles)
        self._roots = [base(node) for node in results.values()]

        outputs = {name: Value(node.dtype, node, name, casts[name] > 0) for name, node in results.items()}
        self._goals = {base(value.node): value for value in reversed(outputs.values()) if value.node}
        self._compute(self._roots, depth)
        for root, output in zip(self._roots, outputs.values(), strict=True):
            if self._values.get(root) is not output:
                self._copy(root, output)
                self._finish(output)

    def _needed(self, roots: Sequence[Node]) -> list[Node]:
        """What `roots` still need, deepest source first, which keeps few values alive."""
        done: dict[Node, None] = {}
        pending = [(root, False) for root in reversed(roots)]
        while pending:
            node, ready = pending.pop()
            if ready:
                done[node] = None
            elif node not in done and node not in self._values and node not in self._selection.scalars:
                pending.append((node, True))
                sources = self._selection.chosen[node].tiles if node in self._selection.chosen else []
                pending += [(source, False) for source in sorted(sources, key=lambda s: -self._depths[s])[::-1]]
        return list(done)

    def _compute(self, roots: Sequence[Node], depth: int) -> None:
        private: set[Node] = set()
        for node in self._needed(roots):
            if isinstance(self._selection.chosen.get(node), Choice) and depth < _DEEPEST_BRANCH:
                private |= self._private(node)
        for node in self._needed(roots):
            if node not in private:
                self._define(node, depth)

    def _private(self, node: Node) -> set[Node]:
        """The nodes that one side of a Choice needs, and nothing else does."""
        first, second = (set(self._needed([side])) for side in self._selection.chosen[node].tiles)
        return (first ^ second) - set(walk(self._roots, stop=[node]))

    def _define(self, node: Node, depth: int) -> None:
        if isinstance(node, Input):
            value = Value(node.dtype, node, node.name, self._casts[node.name] > 0)
            if value.staged:
                self.statements.append(Widen(value, Value(dtypes.float16) if self._casts[node.name] > 1 else None))
        else:
            instruction = self._selection.chosen[node]
            goal = None if isinstance(instruction, Instruction) and instruction.updates else self._goals.get(node)
            value = goal or Value(node.dtype, node)
            if isinstance(instruction, Instruction):
                self._issue(instruction, value, node)
            elif depth < _DEEPEST_BRANCH:
                self._branch(node, instruction, value, depth)
            else:
                self._issue(self._selection.select(node), value, node)
            self._finish(value)
        self._values[node] = value

    def _finish(self, value: Value) -> None:
        if value.staged:
            self.statements.append(Narrow(value))

    def _branch(self, node: Node, choice: Choice, result: Value, depth: int) -> None:
        first, second = choice.tiles
        negated = first in self._values and second not in self._values
        if negated:
            first, second = second, first
        spare = second in self._values and second not in walk(self._roots, stop=[node])
        if spare and result.tensor is None and first is not second and depth == 0:
            result.continues = self._values[second]  # so that side needs no instruction
        self.statements.append(Branch(node, choice.condition, result, negated))
        self._side(first, result, depth)
        if not result.continues:
            self.statements.append(Branch(node, None, result))
            self._side(second, result, depth)
        self.statements.append(EndBranch(result))

    def _side(self, node: Node, result: Value, depth: int) -> None:
        instruction = self._selection.chosen.get(node)
        if node not in self._values and isinstance(instruction, Instruction):
            self._compute(instruction.tiles, depth + 1)
            self._issue(instruction, result, node)
        else:
            self._compute([node], depth + 1)
            self._copy(node, result)

    def _copy(self, node: Node, result: Value) -> None:
        if node in self._selection.scalars:
            self._issue(self._selection.spread(node), result)
        elif result.is_mask:
            self._issue(Instruction("Or", BITS, (Tile(node, BITS),) * 2, Count.MASK_WORDS), result)
        else:
            self._issue(Instruction("DataCopy", result.dtype, (Tile(node, result.dtype),), Count.REPEATS), result)

    def _issue(self, instruction: Instruction, result: Value, node: Node | None = None) -> None:
        sources = []
        for source in (base(operand.node) for operand in instruction.operands if isinstance(operand, Tile)):
            if source in self._selection.scalars:  # a fresh tile each time, which is cheaper than keeping one
                sources.append(Value(source.dtype))
                self.statements.append(Compute(self._selection.spread(source), sources[-1], (), node))
            else:
                sources.append(self._values[source])
        if instruction.updates:
            result.continues = self._values[instruction.updates]
        self.statements.append(
            Compute(instruction, result, tuple(sources), node, tuple(map(Value, instruction.spares)))
        )
