"""The C++ of a formula's statements, as calls on whole tiles."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.lowering import thresholds
from opwright.backends.ascend.lowering.barriers import Barrier
from opwright.backends.ascend.lowering.constants import Constants
from opwright.backends.ascend.lowering.loop_rerolling import COEFFICIENT, Kind, Line, rerolled
from opwright.backends.ascend.lowering.register_code import FormulaScope, VectorFunction
from opwright.backends.ascend.lowering.row_folds import FOLDS
from opwright.backends.ascend.lowering.scalars import Expressions
from opwright.backends.ascend.lowering.selection import Count, Instruction, Tile
from opwright.backends.ascend.lowering.statements import (
    Branch,
    Chain,
    Compute,
    EndBranch,
    Narrow,
    Statement,
    Value,
    Widen,
    values_in,
)
from opwright.backends.ascend.lowering.subnormals import KEEPING
from opwright.backends.ascend.rewrites.nodes import variable_of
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


def _element(dtype: DType) -> str:
    return "uint8_t" if dtype == dtypes.bool_ else cpp_type(dtype)


class TileWriter:
    def __init__(
        self,
        statements: Sequence[Statement],
        origins: Mapping[Node, Origin],
        tensors: Collection[str],
        per_row: Collection[Node],
        context: Context,
    ) -> None:
        self._origins = origins
        self._per_row = per_row
        self._context = context
        self._names = cpp.Names([*_OWN_NAMES, *tensors])
        self._head: list[str] = []
        self._lines: list[Line] = []
        self.uses: set[str] = set()  # the parameters and the functions that its lines name
        self.functions: list[str] = []
        self._named: dict[Value, str] = {}
        self._spares: dict[tuple[DType, int], str] = {}
        self._borrowed: dict[Value, str] = {}  # the name of a tensor's tile while it holds something else
        self._depth = 0
        self._line = ""
        self._quoted_at = 0
        self._declare_counts(statements)
        self._name_tensors(statements)
        every = [each for s in statements for each in (s.statements if isinstance(s, Chain) else [s])]
        chosen = [statement.instruction for statement in every if isinstance(statement, Compute)]
        scalars = [operand for instruction in chosen for operand in instruction.operands if isinstance(operand, Node)]
        conditions = [each.condition for each in every if isinstance(each, Branch) and each.condition]
        self._scalars = Expressions([*scalars, *conditions], self._leaf, self._names, origins)
        self._head += self._scalars.statements
        self.uses |= self._scalars.functions

    def _declare_counts(self, statements: Sequence[Statement]) -> None:
        """Declares the counts in whole repeats that the statements use."""
        computes = [statement for statement in statements if isinstance(statement, Compute)]
        for name, count in (("wholeCount", "count"), ("wholeResults", "tile.results")):
            if any(
                name in self._count(statement.instruction.count, self._sized_as(statement)) for statement in computes
            ):
                self.uses.add("RoundUp")
                self._head.append(f"const uint32_t {name} = RoundUp({count}, REPEAT_ELEMENTS);")

    def _name_tensors(self, statements: Sequence[Statement]) -> None:
        """Names the values that lie in the formula's own parameters."""
        on_tiles = {value.home for value in values_in(each for each in statements if isinstance(each, Compute))}
        for value in dict.fromkeys(value.home for value in values_in(statements)):
            if not value.tensor:
                continue
            self.uses.add(value.tensor)
            if self._context.chip.has_registers and value not in on_tiles:
                self._named[value] = value.tensor
            elif not value.staged:
                self._named[value] = name = self._names.new(_stem(value.tensor))
                self._head.append(f"const LocalTensor<{_element(value.dtype)}>& {name} = {value.tensor};")

    def finished(self) -> list[Line]:
        spares = [
            f"const LocalTensor<{_element(dtype)}> {name} = {self._slot(dtype, slot)};"
            for (dtype, slot), name in sorted(self._spares.items(), key=lambda spare: spare[1])
        ]
        head = [*self._head, *spares]
        if head:
            head.append("")
        return [*map(Line, head), *rerolled(self._lines, self._names.new)]

    def write(self, statement: Statement, barrier: Barrier | None, *, is_early: bool) -> None:
        """Adds a statement. One that `is_early` stands among those of an earlier source line than its own."""
        if not is_early and (isinstance(statement, Compute) or (isinstance(statement, Branch) and statement.condition)):
            self._quote_source(statement.node)
        if barrier is Barrier.ALWAYS:
            self._lines.append(Line(self._called("PipeBarrier", "PIPE_V"), self._depth, Kind.BARRIER))
        elif barrier is Barrier.IF_CAST:
            self._lines.append(Line(self._called("BarrierIfCast", self._context.types), self._depth, Kind.BARRIER))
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
        for statement in chain.statements:
            if isinstance(statement, Compute):
                self._check(statement.instruction)
        scope = FormulaScope(self._origins, self._context.tensor_types, self._destination, self._scalar)
        function = VectorFunction(chain, scope, self._context.function_name)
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
        function = f"{name}<{template}>" if template else name
        return f"{function}({', '.join(arguments)});"

    def _slot(self, dtype: DType, slot: int) -> str:
        self.uses.add("scratch")
        return f"scratch.Mask({slot})" if dtype == dtypes.bool_ else f"scratch.Tile<{_element(dtype)}>({slot})"

    def _quote_source(self, node: Node | None) -> None:
        """Quotes the author's line where its instructions begin."""
        origin = self._origins.get(node) if node else None
        if origin and origin.source not in ("", self._line):
            self._line = origin.source
            self._quoted_at = len(self._lines)
            if self._lines and not self._lines[-1].text.endswith("{"):
                self._lines.append(Line(""))
            for line in cpp.comment(origin.source):
                self._add(line)

    def _compute(self, statement: Compute) -> None:
        """Adds an instruction.

        The last turn of an author's loop names its result afterwards, so that it reads as the other turns do.
        """
        before = len(self._lines)
        result = statement.result
        destination = self._destination(result)
        is_declared = len(self._lines) > before and not (result.continues or result.tensor)
        unnamed = self._call(statement, self._spares.get((result.dtype, result.slot), ""))
        if is_declared and unnamed in self._lines[self._quoted_at :]:
            self._lines.insert(before, unnamed)
        else:
            self._lines.append(self._call(statement, destination))

    def _call(self, statement: Compute, destination: str) -> Line:
        instruction = statement.instruction
        sources = iter(statement.sources)
        self._check(instruction)
        arguments = [_seen_as(instruction.dtype, destination, statement.result)]
        for operand in instruction.operands:
            if isinstance(operand, Tile):
                source = next(sources)
                arguments.append(_seen_as(operand.dtype, self._named[source], source))
            else:
                arguments.append(operand if isinstance(operand, str) else self._scalar(operand))
        arguments += [self._slot(spare.dtype, spare.slot) for spare in statement.spares]
        if instruction.name == "FoldRows":
            arguments.append("scratch")
        arguments.append(self._count(instruction.count, self._sized_as(statement)))
        adds = (
            instruction.name == "Adds"
            and instruction.dtype == dtypes.float32
            and isinstance(instruction.operands[1], Constant)
        )
        text = self._called(instruction.name, instruction.template, *arguments)
        return Line(text, self._depth, Kind.INSTRUCTION, addend=arguments[2] if adds else "")

    def _sized_as(self, statement: Compute) -> Node | None:
        """The node whose lanes a statement takes. A fold has none, since it takes all the elements of its rows."""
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
        text = text.replace("count", "tile.results").replace("Count", "Results")
        return text.replace("scratch.rowShape", "RowShape()")

    def _check(self, instruction: Instruction) -> None:
        first = instruction.operands[0]
        dtype = first.dtype if isinstance(first, Tile) and instruction.dtype == dtypes.bool_ else instruction.dtype
        listed = f"{_LISTED_AS.get(instruction.name, instruction.name)} {dtype}"
        is_there = instruction.name in _ALWAYS_THERE or (
            instruction.name == "Select" and self._context.chip.has_registers
        )
        if not is_there and listed not in self._context.chip.instructions:
            raise EmitError(
                f"{self._context.chip.name} has no {instruction.name} for {dtype}. Convert to float32 first."
            )

    def _destination(self, value: Value) -> str:
        """The name of the tile that holds a value, which is declared if it is new."""
        if value not in self._named:
            self._name_if_special(value)
        if value not in self._named:
            key = value.dtype, value.home.slot
            if key not in self._spares:
                kind = _SPARE_NAMES.get(value.dtype, "shorts")
                self._spares[key] = self._names.new(f"{kind}{value.home.slot}")
            self._named[value] = self._spares[key]
        return self._named[value]

    def _name_if_special(self, value: Value) -> None:
        """Names a value that the author has named, or that lies in a tensor's tile. Any other is in a spare tile."""
        variable = variable_of(value.node, self._origins)
        if value.continues:
            before = _seen_as(value.dtype, self._named[value.continues], value.continues)
            if variable:
                self._declare(value, cpp.camel(variable), before)
            elif value.home in self._borrowed:
                self._named[value] = self._borrowed[value.home]
            elif value.home.tensor:
                self._declare(value, "partial", before)
                self._borrowed[value.home] = self._named[value]
        elif value.tensor:
            stem = _stem(value.tensor)
            wanted = f"new{cpp.pascal(stem)}" if stem in self._named.values() else stem
            self._declare(value, wanted, f"Stage({value.tensor}, {self._slot(value.dtype, value.slot)})")
        elif variable:
            self._declare(value, cpp.camel(variable), self._slot(value.dtype, value.slot))

    def _declare(self, value: Value, wanted: str, place: str) -> None:
        self._named[value] = self._names.new(wanted)
        self._add(f"const LocalTensor<{_element(value.dtype)}> {self._named[value]} = {place};")

    def _scalar(self, node: Node) -> str:
        """The text of a scalar, which an instruction takes in exactly the tensor's type."""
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
            name = self._names.new(node.name)
            self._head.append(f"const float {name} = {text};")
            return name
        assert isinstance(node, Constant)
        text = self._context.constants[node]
        return f"static_cast<half>({text})" if node.dtype == dtypes.float16 else text


def _stem(parameter: str) -> str:
    return parameter.removesuffix("In") if parameter.endswith("In") else parameter.removesuffix("Out")


def _seen_as(dtype: DType, name: str, value: Value) -> str:
    return name if dtype == value.dtype else f"{name}.ReinterpretCast<{_element(dtype)}>()"
