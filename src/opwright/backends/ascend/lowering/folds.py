"""How reductions, scans and scatters combine elements of one dtype."""

import math
from dataclasses import dataclass

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.lowering.kernels import Formula, Kernels
from opwright.backends.ascend.lowering.operands import Operand, Place
from opwright.backends.ascend.lowering.passes import Graph, Kind, Pass
from opwright.backends.ascend.lowering.row_folds import FOLDS
from opwright.chips import Chip
from opwright.chips.data_types import cpp_type
from opwright.dtypes import DType
from opwright.ir.node import Input, apply

_NAMES = {op.removeprefix("fold_"): name for op, name in FOLDS.items()} | {
    "multiply": "Multiplying",
    "set": "Replacing",
}
_ENDINGS = {dtypes.float32: "", dtypes.int32: "Ints", dtypes.int64: "Longs"}
_INSTRUCTIONS = {"add": "Add", "multiply": "Mul", "maximum": "Max", "minimum": "Min"}
_IDENTITIES = {"add": 0, "set": 0, "multiply": 1, "maximum": -math.inf, "minimum": math.inf}


@dataclass(frozen=True)
class Fold:
    op: str
    dtype: DType
    formula: Formula | None  # where the chip has no instruction for it

    @property
    def name(self) -> str:
        return _NAMES[self.op] + _ENDINGS[self.dtype]

    @property
    def type(self) -> str:
        return cpp_type(self.dtype)

    @property
    def instruction(self) -> str:
        return _INSTRUCTIONS[self.op]

    @property
    def identity(self) -> str:
        return cpp.literal(dtypes.convert(float(_IDENTITIES[self.op]), self.dtype).item(), self.dtype)

    @property
    def tiles(self) -> int:
        """The scratch tiles that it needs. The formula's result takes two."""
        return self.formula.tiles + 2 if self.formula else 0

    @property
    def masks(self) -> int:
        return self.formula.masks if self.formula else 0


class Folds:
    def __init__(self, kernels: Kernels, chip: Chip) -> None:
        self._kernels = kernels
        self._chip = chip
        self.used: dict[tuple[str, DType], Fold] = {}

    def of(self, each: Pass) -> list[Fold]:
        if each.kind in (Kind.RESIDENT, Kind.ATTENTION):
            return [self._fold(op, dtypes.float32, each) for op in each.folds]
        return [self._fold(op, o.dtype(each.rows[0]), each) for op, o in zip(each.folds, each.writes, strict=False)]

    def _fold(self, op: str, dtype: DType, each: Pass) -> Fold:
        if (op, dtype) not in self.used:
            formula = None
            if op != "set" and f"{_INSTRUCTIONS[op]} {dtype}" not in self._chip.instructions:
                total = Operand("total", Place("total", frozenset(), workspace_dtype=dtype))
                terms = Operand("terms", Place("terms", frozenset(), workspace_dtype=dtype))
                graph = Graph((apply(op, Input(dtype, "totalIn", ""), Input(dtype, "termsIn", "")),), {})
                combining = Pass(Kind.SCATTER, each.domain, (total, terms), (total,), (graph,), each.rows[:1])
                formula = self._kernels.formula(combining, "", purpose=_NAMES[op])
            self.used[op, dtype] = Fold(op, dtype, formula)
        return self.used[op, dtype]
