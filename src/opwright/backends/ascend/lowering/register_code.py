"""The C++ of a chain: a vector function, whose one loop takes a register's worth of each tile in each turn.

Every lane has 32 bits. A narrower element lies in the low part of its lane, so one mask serves all dtypes.
"""

import collections
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.lowering.selection import BITS, Instruction, Tile
from opwright.backends.ascend.lowering.statements import (
    Branch,
    Chain,
    Compute,
    EndBranch,
    Narrow,
    Statement,
    Unit,
    Value,
    Widen,
    units_of,
)
from opwright.backends.ascend.rewrites.nodes import is_op, variable_of
from opwright.chips.data_types import cpp_type
from opwright.dtypes import DType, bool_
from opwright.ir.node import Constant, Node
from opwright.ir.program import Origin

_MOST_CONSTANT_REGISTERS = 12  # of 32
_RENAMED = {"FusedMulAdd": "MulDstAdd", "CompareScalar": "Compares"}
_RENAMED |= {"ShiftLeft": "ShiftLefts", "ShiftRight": "ShiftRights"}
_OWN_FUNCTIONS = ("Reciprocal", "Rsqrt", "ExpWithSubnormals", "LnWithSubnormals", "SqrtWithSubnormals")
_SPARE_NAMES = {dtypes.float32: "tmp", dtypes.float16: "halves", dtypes.int32: "ints", bool_: "holds"}
_LITERAL_NAMES = {"0": "zero", "1": "one", "-1": "minus_one"}
_OWN_NAMES = ("count", "mask", "turn", "turns", "at")


@dataclass(frozen=True)
class FormulaScope:
    """What a chain's function needs to know of the formula around it."""

    origins: Mapping[Node, Origin]
    tensor_types: Mapping[str, str]
    tile: Callable[[Value], str]  # gives a tile's name
    scalar: Callable[[Node], str]


class VectorFunction:
    """A chain's function, which is a template on its `conditions`. `arguments` are those of its call, but the count."""

    def __init__(self, chain: Chain, scope: FormulaScope, named: Callable[[str], str]) -> None:
        self._chain = chain
        self._scope = scope
        self._names = cpp.Names(_OWN_NAMES)
        self._parameters: dict[str, tuple[str, str]] = {}  # the type and the name, by the argument
        self._registers: dict[Value, str] = {}
        self._declared: dict[DType, list[str]] = collections.defaultdict(list)
        self._free: dict[DType, list[str]] = collections.defaultdict(list)
        self._spares: set[str] = set()
        self._constants: dict[tuple[DType, str], str] = {}
        self._body: list[str] = []
        self._depth = 0
        self._quoted = ""
        self._last = {value: each for each in chain.statements for value in self._read(each)}
        self.uses: set[str] = {"Address"}
        self.conditions: dict[Node, str] = {}
        results = [*chain.narrowed.values(), *map(scope.tile, chain.stores.values())]
        stem = results[0].removesuffix("Out").rstrip("0123456789")
        self.name = named("Step" if stem in _SPARE_NAMES.values() else cpp.pascal(stem))
        for unit in units_of(chain.statements):
            self._unit(unit)
        pointers = {argument: (kind, name) for argument, (kind, name) in self._parameters.items() if kind.endswith("*")}
        self._parameters = pointers | self._parameters  # the pointers come first

    @property
    def arguments(self) -> list[str]:
        return list(self._parameters)

    @property
    def lines(self) -> list[str]:
        parameters = [*(f"{kind} {name}" for kind, name in self._parameters.values()), "uint32_t count"]
        inside = [
            *(f"{_register_type(dtype)} {', '.join(names)};" for dtype, names in self._declared.items()),
            *(f"Reg::Duplicate({name}, {text});" for (_, text), name in self._constants.items()),
            "const uint16_t turns = CeilDivision(count, REPEAT_ELEMENTS);",
            "for (uint16_t turn = 0; turn < turns; ++turn) {",
            "    const uint32_t at = turn * REPEAT_ELEMENTS;",
            "    Reg::MaskReg mask = Reg::UpdateMask<float>(count);",
            *_indented(self._body),
            "}",
        ]
        flags = ", ".join(f"bool {name}" for name in self.conditions.values())
        head = [f"template <{flags}>"] if flags else []
        head.append(f"static __simd_vf__ inline void {self.name}({', '.join(parameters)})")
        return [*head, "{", *_indented(inside), "}"]

    def _read(self, statement: Statement) -> list[Value]:
        if isinstance(statement, Compute):
            continued = self._chain.continued.get(statement.result)
            return [*statement.sources, continued] if continued else list(statement.sources)
        return [statement.source] if isinstance(statement, Narrow) else []

    def _unit(self, unit: Unit) -> None:
        chain = self._chain
        first = unit[0]
        if isinstance(first, Compute | Branch):
            self._quote_source(first.node)
        wanted = [first.result] if isinstance(first, Widen) else [v for each in unit for v in self._read(each)]
        for value in wanted:
            if value not in self._registers and (value in chain.loads or value in chain.widened):
                self._load(value)
        for statement in unit:
            self._statement(statement)
        if isinstance(first, Compute | Branch | Widen) and first.result in chain.stores:
            self._store(first.result)

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Compute():
                self._compute(statement)
            case Narrow(source=value):
                address = self._tensor_address(self._chain.narrowed[value])
                self._call("StoreFloats", address, self._registers[value], "mask")
            case Branch(condition=None):
                self._depth -= 1
                self._add("} else {", 1)
            case Branch(condition=Node() as condition):
                flag = self.conditions.setdefault(condition, f"CONDITION_{len(self.conditions) + 1}")
                self._destination(statement.result)
                test = f"!{flag}" if statement.negated else flag
                self._add(f"if constexpr ({test}) {{", 1)
            case EndBranch():
                self._depth -= 1
                self._add("}")

    def _load(self, value: Value) -> None:
        if tensor := self._chain.widened.get(value):
            self._call("LoadFloats", self._new(value, tensor.removesuffix("In")), self._tensor_address(tensor), "mask")
        else:
            tile = self._chain.loads[value]
            name = self._new(value, (tile.tensor or "").removesuffix("In"))
            self._call("Reg::LoadAlign" if value.is_mask else "LoadLanes", name, self._tile_address(tile))

    def _store(self, value: Value) -> None:
        arguments = self._tile_address(self._chain.stores[value]), self._registers[value]
        if value.is_mask:
            self._call("Reg::StoreAlign", *arguments)
        else:
            self._call("StoreLanes", *arguments, "mask")

    def _compute(self, statement: Compute) -> None:
        instruction = statement.instruction
        result = statement.result
        if instruction.name == "Duplicate" and self._hoist_constant(statement):
            return
        dtype = _lane_dtype(instruction, result)
        sources = iter(statement.sources)
        arguments = []
        for operand in instruction.operands:
            if isinstance(operand, Tile):
                source = next(sources)
                seen = dtype if operand.dtype == BITS == instruction.dtype else operand.dtype
                arguments.append(_seen_as(seen, self._registers[source], source))
            elif isinstance(operand, Node):
                arguments.append(self._scalar(operand, is_shift=instruction.name.startswith("Shift")))
        if instruction.name in _OWN_FUNCTIONS:  # these read their source after they have begun to write
            self._destination(result)
        for source in statement.sources:
            if self._last[source] is statement and not self._depth and source is not self._chain.continued.get(result):
                self._release(source)
        self._write_call(instruction, dtype, _seen_as(dtype, self._destination(result), result), arguments)

    def _write_call(self, instruction: Instruction, dtype: DType, destination: str, arguments: list[str]) -> None:
        name = _RENAMED.get(instruction.name, instruction.name)
        first = instruction.operands[0]
        mode = instruction.operands[-1]
        if name == "DataCopy":
            self._call("Reg::Move", destination, *arguments, "mask")
        elif name == "Duplicate":
            self._call("SpreadFlag" if dtype == bool_ else "Reg::Duplicate", destination, *arguments, "mask")
        elif name == "Select":
            self._call("Reg::Select", destination, *arguments)
        elif isinstance(first, Tile) and isinstance(mode, str):
            is_cast = name == "Cast" and first.dtype != dtype
            function = f"Reg::{'Truncate' if name == 'Cast' else name}<{cpp_type(first.dtype)}, {mode}>"
            self._call(f"CastLanes<{mode}>" if is_cast else function, destination, *arguments, "mask")
        else:
            self._call(f"{name}OfLanes" if name in _OWN_FUNCTIONS else f"Reg::{name}", destination, *arguments, "mask")

    def _hoist_constant(self, statement: Compute) -> bool:
        """Spreads a number that is only an operand over a register ahead of the loop, and says whether it did."""
        result = statement.result
        (number,) = statement.instruction.operands
        assert isinstance(number, Node)
        if result.node or result.is_mask or result in self._chain.stores:
            return False
        text = self._scalar(number)
        key = result.dtype, text
        if key not in self._constants and len(self._constants) < _MOST_CONSTANT_REGISTERS:
            stem = text.lower() if text.isidentifier() else _LITERAL_NAMES.get(text.removesuffix(".0f"), "number")
            self._constants[key] = self._declare(result.dtype, f"{cpp.camel(stem)}Lanes")
        if key in self._constants:
            self._registers[result] = self._constants[key]
        return key in self._constants

    def _destination(self, value: Value) -> str:
        if value not in self._registers and value in self._chain.continued:
            self._registers[value] = self._registers[self._chain.continued[value]]
        if value in self._registers:
            return self._registers[value]
        variable = variable_of(value.node, self._scope.origins)
        return self._new(value, cpp.camel(variable) if variable else "")

    def _new(self, value: Value, name: str) -> str:
        """Gives a value a register. With no `name`, that is one of the spares."""
        if name:
            self._registers[value] = self._declare(value.dtype, name)
        elif free := self._free[value.dtype]:
            self._registers[value] = free.pop()
        else:
            number = len(self._spares.intersection(self._declared[value.dtype]))
            stem = _SPARE_NAMES.get(value.dtype, f"{cpp_type(value.dtype).removesuffix('_t')}s")
            self._registers[value] = self._declare(value.dtype, f"{stem}{number}")
            self._spares.add(self._registers[value])
        return self._registers[value]

    def _release(self, value: Value) -> None:
        if (name := self._registers[value]) in self._spares and name not in self._free[value.dtype]:
            self._free[value.dtype].append(name)

    def _declare(self, dtype: DType, wanted: str) -> str:
        self._declared[dtype].append(self._names.new(wanted))
        return self._declared[dtype][-1]

    def _tensor_address(self, tensor: str) -> str:
        self.uses.add(tensor)
        return self._parameter(f"Address({tensor})", f"__ubuf__ {self._scope.tensor_types[tensor]}*", tensor) + " + at"

    def _tile_address(self, tile: Value) -> str:
        name = self._scope.tile(tile)
        wanted = tile.tensor or f"{name}Tile"
        return self._parameter(f"Address({name})", f"__ubuf__ {cpp_type(tile.dtype)}*", wanted) + " + at"

    def _scalar(self, node: Node, *, is_shift: bool = False) -> str:
        """The text of a scalar. A vector function does no arithmetic on scalars, so all but constants are passed in."""
        if is_shift and is_op(node, "cast"):
            node = node.args[0]
        text = self._scope.scalar(node)
        if not isinstance(node, Constant):
            name = text.removeprefix("scalars.")
            text = self._parameter(text, cpp_type(node.dtype), name if name.isidentifier() else "factor")
        return f"static_cast<int16_t>({text})" if is_shift else text

    def _parameter(self, argument: str, kind: str, wanted: str) -> str:
        if argument not in self._parameters:
            self._parameters[argument] = kind, self._names.new(wanted)
        return self._parameters[argument][1]

    def _quote_source(self, node: Node | None) -> None:
        origin = self._scope.origins.get(node) if node else None
        if origin and origin.source not in ("", self._quoted):
            self._quoted = origin.source
            self._body += ["", *cpp.comment(origin.source)]

    def _call(self, function: str, *arguments: str) -> None:
        self.uses.add(function.partition("<")[0])
        self._add(f"{function}({', '.join(arguments)});")

    def _add(self, line: str, deeper: int = 0) -> None:
        self._body.append("    " * self._depth + line)
        self._depth += deeper


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def _lane_dtype(instruction: Instruction, result: Value) -> DType:
    """The dtype in which an instruction sees its destination. On tiles, a bitwise one sees any bits as int16."""
    if result.is_mask:
        return bool_
    return dtypes.int32 if instruction.dtype == BITS and instruction.name in ("And", "Or", "Not") else instruction.dtype


def _register_type(dtype: DType) -> str:
    return "Reg::MaskReg" if dtype == bool_ else f"Lanes<{cpp_type(dtype)}>"


def _seen_as(dtype: DType, name: str, value: Value) -> str:
    return name if dtype == value.dtype else f"({_register_type(dtype)}&){name}"
