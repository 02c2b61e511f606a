"""The C++ statements that compute one tile."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.lowering import chains, thresholds
from opwright.backends.ascend.lowering.allocation import Allocator
from opwright.backends.ascend.lowering.barriers import Barrier, barriers
from opwright.backends.ascend.lowering.constants import Constants
from opwright.backends.ascend.lowering.hoisting import hoisted
from opwright.backends.ascend.lowering.loop_rerolling import COEFFICIENT, Kind, Line, rolled
from opwright.backends.ascend.lowering.register_code import Surroundings, VectorFunction
from opwright.backends.ascend.lowering.row_folds import FOLDS
from opwright.backends.ascend.lowering.scalars import Expressions
from opwright.backends.ascend.lowering.selection import Count, Form, Selection, Tile
from opwright.backends.ascend.lowering.statements import (
    Branch,
    Chain,
    Compute,
    EndBranch,
    Narrow,
    Statement,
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
_ALWAYS_THERE = (
    "Cast",
    "DataCopy",
    "FoldRows",
    "SpreadResults",
    "TakeWords",
    "RareLanes",
    "RareRemainders",
    "UnlessNegative",
)
_SPARE_NAMES = {dtypes.float32: "tmp", dtypes.float16: "halves", dtypes.int32: "ints", dtypes.bool_: "mask"}
_SPARE_NAMES |= {dtypes.int64: "longs"}
_OWN_NAMES = ("count", "wholeCount", "scratch", "scalars", "walk", "tile", "wholeResults", COEFFICIENT)


@dataclass(frozen=True)
class Body:
    lines: tuple[str, ...]
    tiles: int
    masks: int
    needs_spare_ub: bool
    uses: frozenset[str]
    functions: tuple[str, ...] = ()  # the lines of the vector functions that it calls


@dataclass(frozen=True)
class Context:
    """What the bodies of one formula share."""

    chip: Chip
    constants: Constants
    types: str  # its template arguments
    parameters: Mapping[str, str]  # how to read each scalar
    kept: Collection[str]  # the outputs whose tile is the same each time
    intact: Collection[str]  # the tensors whose tile may hold nothing else
    tensor_types: Mapping[str, str]
    function_name: Callable[[str], str]  # a new one, from its stem


def body(
    results: Mapping[str, Node], origins: Mapping[Node, Origin], modes: Sequence[Mapping[str, int]], context: Context
) -> Body:
    """`results` are legal, and every tensor goes by the name of its C++ parameter.

    Each of `modes` is one combination of dtypes, as the casts that each tensor needs to or from float32.
    """
    selection = Selection(list(results.values()), context.chip, context.intact)
    casts = {name: max(mode[name] for mode in modes) for name in modes[0]}
    statements = ordered(selection, results, casts)
    if context.chip.has_registers:
        statements = statements if chains.may_branch(statements) else ordered(selection, results, casts, branches=False)
        statements, modes = chains.chained(statements, selection.per_row), [dict.fromkeys(casts, 0)]
    cast = list(dict.fromkeys(frozenset(name for name in mode if mode[name]) for mode in modes))
    waits = functools.partial(barriers, modes=cast, kept=context.kept)

    def written(order: Sequence[Statement]) -> tuple[list[Line], _Writer]:
        writer, found = _Writer(order, origins, modes[0], selection.per_row, context), waits(order)
        early = _ahead_of_turn(order, statements)
        for place, statement in enumerate(order):
            writer.write(statement, found.get(place), is_early=place in early)
        return writer.finished(), writer

    allocator = Allocator(statements, results, context.intact)
    scratch = allocator.allocate(statements)
    lines, writer = written(statements)
    if not context.chip.has_registers and (order := hoisted(statements, allocator, scratch, waits)):
        quicker = written(order)
        if _calls(quicker[0]) <= _calls(lines):  # or else it has unrolled a loop
            lines, writer = quicker
    uses = frozenset(writer.uses)
    spare = ("Select" in uses and context.chip.select_needs_spare_ub) or "TakeWords" in uses  # GatherMask's page
    return Body(tuple(map(str, lines)), scratch.tiles, scratch.masks, spare, uses, tuple(writer.functions))


def _ahead_of_turn(order: Sequence[Statement], usual: Sequence[Statement]) -> set[int]:
    """The places in `order` of the statements that have passed another."""
    turns = {id(statement): turn for turn, statement in enumerate(usual)}
    found, least = set(), len(usual)
    for place in reversed(range(len(order))):
        if turns[id(order[place])] > least:
            found.add(place)
        least = min(least, turns[id(order[place])])
    return found


def _calls(lines: Sequence[Line]) -> int:
    return sum(line.kind is Kind.INSTRUCTION for line in lines)


def _element(dtype: DType) -> str:
    return "uint8_t" if dtype == dtypes.bool_ else cpp_type(dtype)


class _Writer:
    def __init__(
        self,
        statements: Sequence[Statement],
        origins: Mapping[Node, Origin],
        tensors: Collection[str],
        per_row: Collection[Node],
        context: Context,
    ) -> None:
        self._origins, self._per_row, self._context = origins, per_row, context
        self._names = cpp.Names([*_OWN_NAMES, *tensors])
        self._head: list[str] = []
        self._lines: list[Line] = []
        self.uses: set[str] = set()  # the parameters and the functions that its lines name
        self.functions: list[str] = []
        self._named: dict[Value, str] = {}
        self._spares: dict[tuple[DType, int], str] = {}
        self._borrowed: dict[Value, str] = {}  # the name of a tensor's tile while it holds something else
        self._depth, self._line, self._quoted_at = 0, "", 0
        computes = [statement for statement in statements if isinstance(statement, Compute)]
        for name, count in (("wholeCount", "count"), ("wholeResults", "tile.results")):
            if any(name in self._count(statement.form.count, self._sized_as(statement)) for statement in computes):
                self.uses.add("RoundUp")
                self._head.append(f"const uint32_t {name} = RoundUp({count}, REPEAT_ELEMENTS);")
        on_tiles = {value.home for statement in computes for side in values_of(statement) for value in side}
        for value in dict.fromkeys(
            value.home for statement in statements for side in values_of(statement) for value in side
        ):
            if value.tensor:
                self.uses.add(value.tensor)
            if value.tensor and context.chip.has_registers and value not in on_tiles:
                self._named[value] = value.tensor
            elif value.tensor and not value.staged:
                self._named[value] = name = self._names.new(_stem(value.tensor))
                self._head.append(f"const LocalTensor<{_element(value.dtype)}>& {name} = {value.tensor};")
        every = [each for s in statements for each in (s.statements if isinstance(s, Chain) else [s])]
        forms = [statement.form for statement in every if isinstance(statement, Compute)]
        scalars = [operand for form in forms for operand in form.operands if isinstance(operand, Node)]
        conditions = [each.condition for each in every if isinstance(each, Branch) and each.condition]
        self._scalars = Expressions([*scalars, *conditions], self._leaf, self._names, origins)
        self._head += self._scalars.statements
        self.uses |= self._scalars.functions

    def finished(self) -> list[Line]:
        spares = [
            f"const LocalTensor<{_element(dtype)}> {name} = {self._slot(dtype, slot)};"
            for (dtype, slot), name in sorted(self._spares.items(), key=lambda spare: spare[1])
        ]
        head = [*self._head, *spares]
        return [*map(Line, [*head, ""] if head else []), *rolled(self._lines, self._names.new)]

    def write(self, statement: Statement, barrier: Barrier | None, *, is_early: bool) -> None:
        """An early statement stands among those of an earlier line than its own."""
        if not is_early and (isinstance(statement, Compute) or (isinstance(statement, Branch) and statement.condition)):
            self._explain(statement.node)
        if barrier:
            name, template = (
                ("PipeBarrier", "PIPE_V") if barrier is Barrier.ALWAYS else ("BarrierIfCast", self._context.types)
            )
            self._lines.append(Line(self._called(name, template), self._depth, Kind.BARRIER))
        match statement:
            case Widen(result=value):
                places = [self._slot(v.dtype, v.slot) for v in (value, statement.via) if v]
                self._declare(value, _stem(str(value.tensor)), f"Widen({value.tensor}, {', '.join(places)}, count)")
            case Narrow(source=value):
                arguments = str(value.tensor), self._named[value], self._count(Count.ELEMENTS, value.node)
                self._lines.append(Line(self._called("Narrow", "", *arguments), self._depth, Kind.INSTRUCTION))
            case Compute():
                self._compute(statement)
                origin = self._origins.get(statement.node) if statement.node else None
                if is_early and origin and origin.source not in ("", self._line):
                    self._lines[-1] = replace(self._lines[-1], remark="for a later line")
            case Branch(condition=None):
                self._add("} else {", -1, 1)
                self._line = ""
            case Branch(condition=Node() as condition):
                self._destination(statement.result)
                test = f"!{self._scalars.operand(condition)}" if statement.negated else self._scalars[condition]
                self._add(f"if ({test}) {{", 0, 1)
            case EndBranch():
                self._add("}", -1)
            case Chain():
                self._chain(statement)

    def _chain(self, chain: Chain) -> None:
        for form in (statement.form for statement in chain.statements if isinstance(statement, Compute)):
            self._check(form)
        around = Surroundings(self._origins, self._context.tensor_types, self._destination, self._scalar)
        function = VectorFunction(chain, around, self._context.function_name)
        self.functions += ["", *function.lines]
        self.uses |= function.uses
        arguments = ", ".join([*function.arguments, "tile.results" if chain.is_per_row else "count"])
        self._dispatch(function, arguments, ())

    def _dispatch(self, function: VectorFunction, arguments: str, flags: tuple[str, ...]) -> None:
        if len(flags) == len(function.conditions):
            template = f"<{', '.join(flags)}>" if flags else ""
            self._add(f"asc_vf_call<{function.name}{template}>({arguments});")
            return
        self._add(f"if ({self._scalars[list(function.conditions)[len(flags)]]}) {{", 0, 1)
        self._dispatch(function, arguments, (*flags, "true"))
        self._add("} else {", -1, 1)
        self._dispatch(function, arguments, (*flags, "false"))
        self._add("}", -1)

    def _add(self, line: str, before: int = 0, after: int = 0) -> None:
        self._lines.append(Line(line, self._depth + before))
        self._depth += before + after

    def _called(self, name: str, template: str, *arguments: str) -> str:
        self.uses |= {name, template}
        return f"{name}{f'<{template}>' if template else ''}({', '.join(arguments)});"

    def _slot(self, dtype: DType, slot: int) -> str:
        self.uses.add("scratch")
        return f"scratch.Mask({slot})" if dtype == dtypes.bool_ else f"scratch.Tile<{_element(dtype)}>({slot})"

    def _explain(self, node: Node | None) -> None:
        """Quotes the author's line where its instructions begin."""
        origin = self._origins.get(node) if node else None
        if origin and origin.source not in ("", self._line):
            self._line, self._quoted_at = origin.source, len(self._lines)
            if self._lines and not self._lines[-1].text.endswith("{"):
                self._lines.append(Line(""))
            for line in cpp.comment(origin.source):
                self._add(line)

    def _compute(self, statement: Compute) -> None:
        """The last turn of an author's loop names its result afterwards, so that it reads as the other turns do."""
        before, result = len(self._lines), statement.result
        destination = self._destination(result)
        is_declared = len(self._lines) > before and not (result.continues or result.tensor)
        unnamed = self._call(statement, self._spares.get((result.dtype, result.slot), ""))
        if is_declared and unnamed in self._lines[self._quoted_at :]:
            self._lines.insert(before, unnamed)
        else:
            self._lines.append(self._call(statement, destination))

    def _call(self, statement: Compute, destination: str) -> Line:
        form, sources = statement.form, iter(statement.sources)
        self._check(form)
        arguments = [_seen_as(form.dtype, destination, statement.result)]
        for operand in form.operands:
            if isinstance(operand, Tile):
                source = next(sources)
                arguments.append(_seen_as(operand.dtype, self._named[source], source))
            else:
                arguments.append(operand if isinstance(operand, str) else self._scalar(operand))
        arguments += [self._slot(spare.dtype, spare.slot) for spare in statement.spares]
        if form.name == "FoldRows":
            arguments.append("scratch")
        arguments.append(self._count(form.count, self._sized_as(statement)))
        adds = form.name == "Adds" and form.dtype == dtypes.float32 and isinstance(form.operands[1], Constant)
        text = self._called(form.name, form.template, *arguments)
        return Line(text, self._depth, Kind.INSTRUCTION, addend=arguments[2] if adds else "")

    def _sized_as(self, statement: Compute) -> Node | None:
        """The terms of a fold are no fewer than its rows' elements."""
        is_fold = isinstance(statement.node, Apply) and statement.node.op in FOLDS
        return None if is_fold else statement.node or statement.result.node

    def _count(self, count: Count, node: Node | None) -> str:
        text: str = count.value
        if count is Count.MASK_WORDS:
            self.uses.add("MASK_WORD_BITS")
        if count is Count.LANES:
            self.uses |= {"RowShape"} if node in self._per_row else {"RowShape", "scratch"}
        if node not in self._per_row:
            return text
        return (
            text.replace("count", "tile.results").replace("Count", "Results").replace("scratch.rowShape", "RowShape()")
        )

    def _check(self, form: Form) -> None:
        first = form.operands[0]
        dtype = first.dtype if isinstance(first, Tile) and form.dtype == dtypes.bool_ else form.dtype
        listed = f"{_LISTED_AS.get(form.name, form.name)} {dtype}"
        is_there = form.name in _ALWAYS_THERE or (form.name == "Select" and self._context.chip.has_registers)
        if not is_there and listed not in self._context.chip.instructions:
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
                self._declare(value, wanted, f"Stage({value.tensor}, {self._slot(value.dtype, value.slot)})")
            elif variable:
                self._declare(value, variable, self._slot(value.dtype, value.slot))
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
            if not node.name.startswith(thresholds.TYPE):
                self.uses.add("scalars")
            if " " not in text:
                return text
            self._head.append(f"const float {(name := self._names.new(node.name))} = {text};")
            return name
        assert isinstance(node, Constant)
        text = self._context.constants[node]
        return f"static_cast<half>({text})" if node.dtype == dtypes.float16 else text


def _stem(parameter: str) -> str:
    return parameter.removesuffix("In") if parameter.endswith("In") else parameter.removesuffix("Out")


def _seen_as(dtype: DType, name: str, value: Value) -> str:
    return name if dtype == value.dtype else f"{name}.ReinterpretCast<{_element(dtype)}>()"
