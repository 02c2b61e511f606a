"""The C++ statements that compute one tile."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.lowering.allocation import Allocator
from opwright.backends.ascend.lowering.barriers import Barrier, barriers
from opwright.backends.ascend.lowering.constants import Constants
from opwright.backends.ascend.lowering.hoisting import hoisted
from opwright.backends.ascend.lowering.loop_rerolling import CALL, rolled
from opwright.backends.ascend.lowering.row_folds import FOLDS
from opwright.backends.ascend.lowering.scalars import Expressions
from opwright.backends.ascend.lowering.selection import Count, Form, Selection, Tile
from opwright.backends.ascend.lowering.statements import (
    Branch,
    Compute,
    EndBranch,
    Narrow,
    Step,
    Value,
    Widen,
    ordered,
    values_of,
)
from opwright.backends.ascend.lowering.subnormals import KEEPING
from opwright.chips import Chip
from opwright.chips.data_types import cpp_type
from opwright.dtypes import DType
from opwright.errors import EmitError
from opwright.ir.node import Apply, Constant, Input, Node, Parameter
from opwright.ir.program import Origin

_LISTED_AS = {"CompareScalar": "Compare"} | {f"{name}WithSubnormals": name for name in KEEPING.values()}
# A Cast has been looked up already, a copy takes any dtype, and the rest are the project's own functions.
_ALWAYS_THERE = ("Cast", "DataCopy", "FoldRows", "SpreadResults", "TakeWords", "Rare")
_SPARE_NAMES = {dtypes.float32: "tmp", dtypes.float16: "halves", dtypes.int32: "ints", dtypes.bool_: "mask"}
_SPARE_NAMES |= {dtypes.int64: "longs"}
_OWN_NAMES = ("count", "wholeCount", "scratch", "scalars", "walk", "tile", "wholeResults")


@dataclass(frozen=True)
class Body:
    lines: tuple[str, ...]
    tiles: int
    masks: int
    needs_spare_ub: bool


@dataclass(frozen=True)
class Context:
    """What the bodies of one formula share."""

    chip: Chip
    constants: Constants
    types: str  # its template arguments
    parameters: Mapping[str, str]  # how to read each scalar
    kept: Collection[str]  # the outputs whose tile is the same each time


def body(
    results: Mapping[str, Node], origins: Mapping[Node, Origin], modes: Sequence[Mapping[str, int]], context: Context
) -> Body:
    """`results` are legal, and every tensor goes by the name of its C++ parameter.

    Each of `modes` is one combination of dtypes, as the casts that each tensor needs to or from float32.
    """
    selection = Selection(list(results.values()), context.chip)
    steps = ordered(selection, results, {name: max(mode[name] for mode in modes) for name in modes[0]})
    cast = list(dict.fromkeys(frozenset(name for name in mode if mode[name]) for mode in modes))
    waits = functools.partial(barriers, modes=cast, kept=context.kept)

    def written(order: Sequence[Step]) -> list[str]:
        writer, found = _Writer(order, origins, modes[0], selection.per_row, context), waits(order)
        early = _ahead_of_turn(order, steps)
        for place, step in enumerate(order):
            writer.write(step, found.get(place), is_early=place in early)
        return writer.finished()

    allocator = Allocator(steps, results)
    scratch = allocator.allocate(steps)
    lines = written(steps)
    if order := hoisted(steps, allocator, scratch, waits):
        quicker = written(order)
        if _calls(quicker) <= _calls(lines):  # or else it has unrolled a loop
            lines = quicker
    names = {step.form.name.partition("<")[0] for step in steps if isinstance(step, Compute)}
    spare = ("Select" in names and context.chip.select_needs_spare_ub) or "TakeWords" in names  # GatherMask's page
    return Body(tuple(lines), scratch.tiles, scratch.masks, spare)


def _ahead_of_turn(order: Sequence[Step], usual: Sequence[Step]) -> set[int]:
    """The places in `order` of the steps that have passed another."""
    turns = {id(step): turn for turn, step in enumerate(usual)}
    found, least = set(), len(usual)
    for place in reversed(range(len(order))):
        if turns[id(order[place])] > least:
            found.add(place)
        least = min(least, turns[id(order[place])])
    return found


def _calls(lines: Sequence[str]) -> int:
    return sum(bool(CALL.fullmatch(line.partition("  // ")[0])) and "Barrier" not in line for line in lines)


def _element(dtype: DType) -> str:
    return "uint8_t" if dtype == dtypes.bool_ else cpp_type(dtype)


class _Writer:
    def __init__(
        self,
        steps: Sequence[Step],
        origins: Mapping[Node, Origin],
        tensors: Collection[str],
        per_row: Collection[Node],
        context: Context,
    ) -> None:
        self._origins, self._per_row, self._context = origins, per_row, context
        self._names = cpp.Names([*_OWN_NAMES, *tensors])
        self._head: list[str] = []
        self._lines: list[str] = []
        self._named: dict[Value, str] = {}
        self._spares: dict[tuple[DType, int], str] = {}
        self._borrowed: dict[Value, str] = {}  # the name of a tensor's tile while it holds something else
        self._depth, self._line, self._quoted_at = 0, "", 0
        computes = [step for step in steps if isinstance(step, Compute)]
        for name, count in (("wholeCount", "count"), ("wholeResults", "tile.results")):
            if any(name in self._count(step.form.count, self._sized_as(step)) for step in computes):
                self._head.append(f"const uint32_t {name} = RoundUp({count}, REPEAT_ELEMENTS);")
        for value in dict.fromkeys(value.home for step in steps for side in values_of(step) for value in side):
            if value.tensor and not value.staged:
                self._named[value] = name = self._names.new(_stem(value.tensor))
                self._head.append(f"const LocalTensor<{_element(value.dtype)}>& {name} = {value.tensor};")
        scalars = [operand for step in computes for operand in step.form.operands if isinstance(operand, Node)]
        conditions = [step.condition for step in steps if isinstance(step, Branch) and step.condition]
        self._scalars = Expressions([*scalars, *conditions], self._leaf, self._names, origins)
        self._head += self._scalars.statements

    def finished(self) -> list[str]:
        spares = [
            f"const LocalTensor<{_element(dtype)}> {name} = {_slot(dtype, slot)};"
            for (dtype, slot), name in sorted(self._spares.items(), key=lambda spare: spare[1])
        ]
        head = [*self._head, *spares]
        return [*head, *[""] * bool(head), *rolled(self._lines, self._names.new("turn"))]

    def write(self, step: Step, barrier: Barrier | None, *, is_early: bool) -> None:
        """An early step stands among those of an earlier line than its own."""
        if not is_early and (isinstance(step, Compute) or (isinstance(step, Branch) and step.condition)):
            self._explain(step.node)
        if barrier:
            self._add(
                "PipeBarrier<PIPE_V>();" if barrier is Barrier.ALWAYS else f"BarrierIfCast<{self._context.types}>();"
            )
        match step:
            case Widen(result=value):
                places = [_slot(v.dtype, v.slot) for v in (value, step.via) if v]
                self._declare(value, _stem(str(value.tensor)), f"Widen({value.tensor}, {', '.join(places)}, count)")
            case Narrow(source=value):
                self._add(f"Narrow({value.tensor}, {self._named[value]}, {self._count(Count.ELEMENTS, value.node)});")
            case Compute():
                self._compute(step)
                origin = self._origins.get(step.node) if step.node else None
                if is_early and origin and origin.source not in ("", self._line):
                    self._lines[-1] += "  // for a later line"
            case Branch(condition=None):
                self._add("} else {", -1, 1)
                self._line = ""
            case Branch(condition=Node() as condition):
                self._destination(step.result)
                test = f"!{self._scalars.operand(condition)}" if step.negated else self._scalars[condition]
                self._add(f"if ({test}) {{", 0, 1)
            case EndBranch():
                self._add("}", -1)

    def _add(self, line: str, before: int = 0, after: int = 0) -> None:
        self._lines.append("    " * (self._depth + before) + line)
        self._depth += before + after

    def _explain(self, node: Node | None) -> None:
        """Quotes the author's line where its instructions begin."""
        origin = self._origins.get(node) if node else None
        if origin and origin.source not in ("", self._line):
            self._line, self._quoted_at = origin.source, len(self._lines)
            if self._lines and not self._lines[-1].endswith("{"):
                self._lines.append("")
            for line in cpp.comment(origin.source):
                self._add(line)

    def _compute(self, step: Compute) -> None:
        """The last turn of an author's loop names its result afterwards, so that it reads as the other turns do."""
        before, call, result = len(self._lines), self._call(step), step.result
        spare = self._spares.get((result.dtype, result.slot))
        declared = len(self._lines) > before and self._lines[-1].endswith(f" = {_slot(result.dtype, result.slot)};")
        unnamed = "    " * self._depth + call.replace(f"({self._named[result]},", f"({spare},", 1)
        if declared and unnamed in self._lines[self._quoted_at :]:
            self._lines.insert(before, unnamed)
        else:
            self._add(call)

    def _call(self, step: Compute) -> str:
        form, sources = step.form, iter(step.sources)
        self._check(form)
        arguments = [_seen_as(form.dtype, self._destination(step.result), step.result)]
        for operand in form.operands:
            if isinstance(operand, Tile):
                source = next(sources)
                arguments.append(_seen_as(operand.dtype, self._named[source], source))
            else:
                arguments.append(operand if isinstance(operand, str) else self._scalar(operand))
        arguments += [_slot(spare.dtype, spare.slot) for spare in step.spares]
        return f"{form.name}({', '.join(arguments)}, {self._count(form.count, self._sized_as(step))});"

    def _sized_as(self, step: Compute) -> Node | None:
        """The terms of a fold are no fewer than its rows' elements."""
        node = step.node or step.result.node
        return None if isinstance(node, Apply) and node.op in FOLDS else node

    def _count(self, count: Count, node: Node | None) -> str:
        text: str = count.value
        if node not in self._per_row:
            return text
        return (
            text.replace("count", "tile.results").replace("Count", "Results").replace("scratch.rowShape", "RowShape()")
        )

    def _check(self, form: Form) -> None:
        first = form.operands[0]
        dtype = first.dtype if isinstance(first, Tile) and form.dtype == dtypes.bool_ else form.dtype
        listed = f"{_LISTED_AS.get(form.name, form.name)} {dtype}"
        if not form.name.startswith(_ALWAYS_THERE) and listed not in self._context.chip.instructions:
            raise EmitError(f"{self._context.chip.name} has no {form.name} for {dtype}. Convert to float32 first.")

    def _destination(self, value: Value) -> str:
        if value not in self._named:
            origin = self._origins.get(value.node) if value.node else None
            variable = origin and origin.variable and cpp.camel(origin.variable)
            if value.continues:
                before = self._named[value.continues]
                if variable:
                    self._declare(value, variable, _seen_as(value.dtype, before, value.continues))
                elif value.home.tensor:
                    if value.home not in self._borrowed:
                        self._declare(value, "partial", _seen_as(value.dtype, before, value.continues))
                    self._named[value] = self._borrowed.setdefault(value.home, self._named.get(value, ""))
            elif value.tensor:
                stem = _stem(value.tensor)
                wanted = f"new{cpp.pascal(stem)}" if any(stem == name for name in self._named.values()) else stem
                self._declare(value, wanted, f"Stage({value.tensor}, {_slot(value.dtype, value.slot)})")
            elif variable:
                self._declare(value, variable, _slot(value.dtype, value.slot))
        if value not in self._named:
            key = value.dtype, value.home.slot
            if key not in self._spares:
                kind = _SPARE_NAMES.get(value.dtype, "shorts")
                self._spares[key] = self._names.new(f"{kind}{value.home.slot}")
            self._named[value] = self._spares[key]
        return self._named[value]

    def _declare(self, value: Value, wanted: str, place: str) -> None:
        self._named[value] = self._names.new(wanted)
        self._add(f"const LocalTensor<{_element(value.dtype)}> {self._named[value]} = {place};")

    def _scalar(self, node: Node) -> str:
        """An instruction takes its scalar in exactly the tensor's type."""
        text = self._scalars[node]
        return f"static_cast<int16_t>({text})" if node.dtype == dtypes.int16 and "static_cast" not in text else text

    def _leaf(self, node: Node) -> str:
        assert not isinstance(node, Input)
        if isinstance(node, Parameter):
            text = self._context.parameters[node.name]
            if " " not in text:
                return text
            self._head.append(f"const float {(name := self._names.new(node.name))} = {text};")
            return name
        assert isinstance(node, Constant)
        text = self._context.constants[node]
        return f"static_cast<half>({text})" if node.dtype == dtypes.float16 else text


def _stem(parameter: str) -> str:
    return parameter.removesuffix("In") if parameter.endswith("In") else parameter.removesuffix("Out")


def _slot(dtype: DType, slot: int) -> str:
    return f"scratch.Mask({slot})" if dtype == dtypes.bool_ else f"scratch.Tile<{_element(dtype)}>({slot})"


def _seen_as(dtype: DType, name: str, value: Value) -> str:
    return name if dtype == value.dtype else f"{name}.ReinterpretCast<{_element(dtype)}>()"
