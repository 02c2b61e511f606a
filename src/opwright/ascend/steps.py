"""Puts a selection's instructions in order, and gives each value a scratch tile that is used again once it is dead."""

import collections
import heapq
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from opwright import dtypes
from opwright.ascend.selection import BITS, Choice, Count, Form, Selection, Tile, base
from opwright.dtypes import DType
from opwright.ir.node import Input, Node
from opwright.ir.walks import walk

_DEEPEST_BRANCH = 4  # below it, a scalar condition is spread over a mask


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
    def kind(self) -> int:
        """Which scratch holds it: tiles (0), masks (1), or pairs of tiles for 64 bits (2)."""
        return 1 if self.is_mask else 2 * (self.dtype.itemsize == 8)

    @property
    def needs_slot(self) -> bool:
        return self.staged or self.tensor is None


@dataclass(frozen=True)
class Compute:
    form: Form
    result: Value
    sources: tuple[Value, ...]  # for the tiles among the form's operands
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


Step = Compute | Widen | Narrow | Branch | EndBranch


def values_of(step: Step) -> tuple[list[Value], list[Value]]:
    """What a step reads, and what it writes."""
    match step:
        case Compute():
            return [*step.sources, *[step.result] * bool(step.form.updates)], [step.result, *step.spares]
        case Widen():
            return [], [step.result, *filter(None, [step.via])]
        case Narrow():
            return [step.source], []
    return [], [step.result]


@dataclass
class Schedule:
    steps: list[Step] = field(default_factory=list)
    tiles: int = 0
    masks: int = 0


def schedule(selection: Selection, results: Mapping[str, Node], casts: Mapping[str, int]) -> Schedule:
    """`casts` is the most Cast instructions that each input and each of `results` may need to or from float32."""
    steps = _Ordering(selection, results, casts).steps
    if not any(isinstance(step, Branch) for step in steps):
        _borrow_tensors(steps, results)
    last = _last_uses(steps)
    free: tuple[list[int], ...] = ([], [], [])
    counts = [0, 0, 0]

    def release(value: Value) -> None:
        if value.slot >= 0 and last.pop(value, None) is not None:
            heapq.heappush(free[value.kind], value.slot)

    def claim(value: Value) -> None:
        if value.needs_slot and value.slot < 0:
            value.slot = heapq.heappop(free[value.kind]) if free[value.kind] else counts[value.kind]
            counts[value.kind] = max(counts[value.kind], value.slot + 1)

    for place, step in enumerate(steps):
        read, written = ([value.home for value in side] for side in values_of(step))
        dying = [value for value in (*read, *written) if last.get(value) == place]
        for spare in step.spares if isinstance(step, Compute) else ():
            claim(spare)
        for value in dying:  # an instruction may overwrite its source only if the two overlap exactly
            if value not in written and all(value.dtype.itemsize == other.dtype.itemsize for other in written):
                release(value)
        for value in written:
            claim(value)
        for value in dying:
            release(value)
    tiles, masks, pairs = counts
    for value in (value for value in _last_uses(steps) if value.kind == 2 and value.slot >= 0):
        value.slot = tiles + 2 * value.slot
    return Schedule(steps, tiles + 2 * pairs, masks)


def _last_uses(steps: Sequence[Step]) -> dict[Value, int]:
    return {value.home: place for place, step in enumerate(steps) for side in values_of(step) for value in side}


def _borrow_tensors(steps: Sequence[Step], outputs: Container[str]) -> None:
    """Computes in an output's own tile on the way to it, and in an input's once that is dead, to save scratch."""
    last = _last_uses(steps)
    computes = [
        (place, step) for place, step in enumerate(steps) if isinstance(step, Compute) and not step.form.updates
    ]

    def dying(place: int, step: Compute) -> list[Value]:
        homes = [source.home for source in step.sources]
        return [home for home in homes if last[home] == place and home.dtype == step.result.dtype and not home.staged]

    for place, step in reversed(computes):
        if not (goal := step.result.home).needs_slot and (spare := [v for v in dying(place, step) if not v.tensor]):
            spare[-1].continues = goal
    for place, step in computes:
        inputs = [value for value in dying(place, step) if value.tensor and value.tensor not in outputs]
        if inputs and step.result.home is step.result and not step.result.tensor:
            step.result.continues, last[inputs[0]] = inputs[0], last[step.result]


class _Ordering:
    def __init__(self, selection: Selection, results: Mapping[str, Node], casts: Mapping[str, int]) -> None:
        self.steps: list[Step] = []
        self._selection, self._casts = selection, casts
        self._values: dict[Node, Value] = {}
        self._depths: dict[Node, int] = collections.defaultdict(int)
        for node, form in selection.forms.items():
            self._depths[node] = 1 + max(self._depths[source] for source in form.tiles)
        self._roots = [base(node) for node in results.values()]

        outputs = {name: Value(node.dtype, node, name, casts[name] > 0) for name, node in results.items()}
        self._goals = {base(value.node): value for value in reversed(outputs.values()) if value.node}
        self._compute(self._roots, 0)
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
                sources = self._selection.forms[node].tiles if node in self._selection.forms else []
                pending += [(source, False) for source in sorted(sources, key=lambda s: -self._depths[s])[::-1]]
        return list(done)

    def _compute(self, roots: Sequence[Node], depth: int) -> None:
        private: set[Node] = set()
        for node in self._needed(roots):
            if isinstance(self._selection.forms.get(node), Choice) and depth < _DEEPEST_BRANCH:
                private |= self._private(node)
        for node in self._needed(roots):
            if node not in private:
                self._define(node, depth)

    def _private(self, node: Node) -> set[Node]:
        """The nodes that one side of a Choice needs, and nothing else does."""
        first, second = (set(self._needed([side])) for side in self._selection.forms[node].tiles)
        return (first ^ second) - set(walk(self._roots, stop=[node]))

    def _define(self, node: Node, depth: int) -> None:
        if isinstance(node, Input):
            value = Value(node.dtype, node, node.name, self._casts[node.name] > 0)
            if value.staged:
                self.steps.append(Widen(value, Value(dtypes.float16) if self._casts[node.name] > 1 else None))
        else:
            value, form = self._goals.get(node) or Value(node.dtype, node), self._selection.forms[node]
            if isinstance(form, Form):
                self._issue(form, value, node)
            elif depth < _DEEPEST_BRANCH:
                self._branch(node, form, value, depth)
            else:
                self._issue(self._selection.select(node), value, node)
            self._finish(value)
        self._values[node] = value

    def _finish(self, value: Value) -> None:
        if value.staged:
            self.steps.append(Narrow(value))

    def _branch(self, node: Node, choice: Choice, result: Value, depth: int) -> None:
        first, second = choice.tiles
        negated = first in self._values and second not in self._values
        first, second = (second, first) if negated else (first, second)
        spare = second in self._values and second not in walk(self._roots, stop=[node])
        if spare and result.tensor is None and first is not second and depth == 0:
            result.continues = self._values[second]  # so that side needs no instruction
        self.steps.append(Branch(node, choice.condition, result, negated))
        self._side(first, result, depth)
        if not result.continues:
            self.steps.append(Branch(node, None, result))
            self._side(second, result, depth)
        self.steps.append(EndBranch(result))

    def _side(self, node: Node, result: Value, depth: int) -> None:
        form = self._selection.forms.get(node)
        if node not in self._values and isinstance(form, Form):
            self._compute(form.tiles, depth + 1)
            self._issue(form, result, node)
        else:
            self._compute([node], depth + 1)
            self._copy(node, result)

    def _copy(self, node: Node, result: Value) -> None:
        if node in self._selection.scalars:
            self._issue(self._selection.spread(node), result)
        elif result.is_mask:
            self._issue(Form("Or", BITS, (Tile(node, BITS),) * 2, Count.MASK_WORDS), result)
        else:
            self._issue(Form("DataCopy", result.dtype, (Tile(node, result.dtype),), Count.REPEATS), result)

    def _issue(self, form: Form, result: Value, node: Node | None = None) -> None:
        sources = []
        for source in (base(operand.node) for operand in form.operands if isinstance(operand, Tile)):
            if source in self._selection.scalars:  # a fresh tile each time, which is cheaper than keeping one
                sources.append(Value(source.dtype))
                self.steps.append(Compute(self._selection.spread(source), sources[-1], (), node))
            else:
                sources.append(self._values[source])
        if form.updates:
            result.continues = self._values[form.updates]
        self.steps.append(Compute(form, result, tuple(sources), node, tuple(map(Value, form.spares))))
