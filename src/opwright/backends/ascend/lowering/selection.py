"""Chooses the vector instruction for each node of a legal graph, with its scalar and fused forms."""

import collections
import enum
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.lowering import scalars
from opwright.backends.ascend.lowering.int64_emulation import HIGH, LOW
from opwright.backends.ascend.lowering.row_folds import FOLDS, SPREAD, per_row
from opwright.backends.ascend.lowering.subnormals import KEEPING
from opwright.backends.ascend.rewrites.nodes import UNLESS_NEGATIVE, is_op
from opwright.chips import Chip
from opwright.dtypes import DType, bool_, float32, int32
from opwright.errors import EmitError
from opwright.ir.functions.arithmetic import ROUNDINGS
from opwright.ir.jumps import decisive
from opwright.ir.node import COMPARISONS, Apply, Constant, Input, Node, constant
from opwright.ir.walks import walk

BITS: DType = dtypes.int16  # what And, Or and Not take

_UNSIGNED: DType = np.dtype(np.uint32)

_UNARY = {"abs": "Abs", "sqrt": "Sqrt", "exp": "Exp", "log": "Ln", "reciprocal": "Reciprocal", "rsqrt": "Rsqrt"}
_UNARY |= {op: f"{name}WithSubnormals" for op, name in KEEPING.items()}
RARE = {"rare_fmod": ("RareRemainders", "")}  # each function's name and template argument
RARE |= {f"rare_{name}": ("RareLanes", f"Lane{name.title()}") for name in ("sin", "cos", "tan")}
_COMMUTING = {"add": "Add", "multiply": "Mul", "maximum": "Max", "minimum": "Min"}
_RECTIFYING = {"add": "AddRelu", "subtract": "SubRelu"}
_BITWISE = {"bitwise_and": "And", "bitwise_or": "Or", "invert": "Not"}
_SHIFTS = {"left_shift": "ShiftLeft", "right_shift": "ShiftRight"}
# As written, and mirrored.
_MODES = {"less": ("LT", "GT"), "less_equal": ("LE", "GE"), "equal": ("EQ", "EQ"), "not_equal": ("NE", "NE")}


class Count(enum.Enum):
    """How many lanes an instruction takes, as C++."""

    ELEMENTS = "count"
    REPEATS = "wholeCount"  # rounded up to whole repeats
    MASK_WORDS = "wholeCount / MASK_WORD_BITS"
    HALF_WORDS = "count * 2"  # of 32-bit elements
    QUARTERS = "count * 4"  # of 64-bit elements
    ROWS = "walk, tile"
    LANES = "scratch.rowShape, count"  # for a function that must pass over the lanes between rows


@dataclass(frozen=True)
class Tile:
    """An operand that is a tensor, seen as `dtype`. A scalar node is first spread over one."""

    node: Node
    dtype: DType


@dataclass(frozen=True)
class Instruction:
    """One instruction. A plain node among its operands is a scalar, and a string is C++."""

    name: str
    dtype: DType  # in which the destination is seen
    operands: tuple[Tile | Node | str, ...]
    count: Count = Count.ELEMENTS
    updates: Node | None = None  # a source whose tile is the destination too
    spares: tuple[DType, ...] = ()  # further tiles and masks that it takes, to work in
    template: str = ""  # its template argument

    @property
    def tiles(self) -> list[Node]:
        read = [base(operand.node) for operand in self.operands if isinstance(operand, Tile)]
        return [*read, self.updates] if self.updates else read


@dataclass(frozen=True)
class Choice:
    """A `where` whose condition is a scalar, so that only one side need be computed."""

    condition: Node
    sides: tuple[Node, Node]

    @property
    def tiles(self) -> list[Node]:
        return [base(side) for side in self.sides]


def base(node: Node) -> Node:
    """The node that holds these bits."""
    while is_op(node, "bitcast"):
        node = node.args[0]
    return node


def rounding(source: DType, goal: DType, chip: Chip) -> str | None:
    """The mode in which one Cast converts as the language does, if the chip has that Cast."""
    modes = ("TRUNC",) if source in dtypes.FLOATS and goal in dtypes.INTEGERS else ("RINT", "NONE")
    return next((mode for mode in modes if f"Cast {source} to {goal} with CAST_{mode}" in chip.instructions), None)


class Selection:
    """`chosen` has the instruction of each node that needs a tile, after its sources. It has no input or fused node."""

    def __init__(self, results: Sequence[Node], chip: Chip, intact: Container[str]) -> None:
        """No instruction overwrites the inputs that are named in `intact`."""
        self._chip = chip
        self._intact = intact
        nodes = walk(results)
        self.scalars = scalars.on_core(nodes)
        self.per_row = per_row(nodes)
        self._uses = collections.Counter([*results, *(source for node in nodes for source in node.sources)])
        self._results = {base(node) for node in results}
        self._placed: set[Node] = set()  # the sides of a choice, which are written where they must end up
        self._exact = decisive(results)
        self.chosen: dict[Node, Instruction | Choice] = {}
        needed = set(self._results)
        for node in reversed(nodes):
            if node in needed and node not in self.scalars and not isinstance(node, Input):
                assert isinstance(node, Apply)
                instruction = self.chosen[node] = self._choose(node)
                needed.update(instruction.tiles)
                if isinstance(instruction, Choice):
                    self._placed.update(instruction.tiles)
        self.chosen = dict(reversed(self.chosen.items()))

    def spread(self, node: Node) -> Instruction:
        """Fills a tile with a scalar."""
        if node.dtype == bool_:
            ones, zeros = constant(-1, BITS), constant(0, BITS)
            if isinstance(node, Constant):
                word = ones if node.value else zeros
            else:
                word = Apply(BITS, "where", (node, ones, zeros))
            return Instruction("Duplicate", BITS, (word,), Count.MASK_WORDS)
        if node is constant(0, dtypes.int64):
            return Instruction("Duplicate", int32, (constant(0, int32),), Count.HALF_WORDS)
        if node.dtype.itemsize not in (2, 4):
            raise EmitError(f"it fills a whole {node.dtype} tensor with one value. Write int32 or a float instead.")
        return Instruction("Duplicate", node.dtype, (node,))

    def _choose(self, node: Apply) -> Instruction | Choice:
        op = node.op
        dtype = node.dtype
        a = node.args[0]
        b = node.args[-1]
        if op == "where":
            return Choice(a, (node.args[1], b)) if a in self.scalars else self.select(node)
        if op in COMPARISONS:
            return self._comparison(op, a, b)
        if op in _BITWISE:
            count = {bool_: Count.MASK_WORDS, dtypes.int64: Count.QUARTERS}.get(dtype, Count.HALF_WORDS)
            return Instruction(_BITWISE[op], BITS, tuple(Tile(arg, BITS) for arg in node.args), count)
        if op in FOLDS or op == SPREAD:
            name = "SpreadResults" if op == SPREAD else "FoldRows"
            spares = () if op == SPREAD and self._chip.has_registers else (dtype,)
            return Instruction(name, dtype, (_tile(a),), Count.ROWS, spares=spares, template=FOLDS.get(op, ""))
        if op in RARE:
            name, template = RARE[op]
            tiles = tuple(map(_tile, node.args))
            return Instruction(name, dtype, tiles, Count.LANES, spares=(dtype, dtype, bool_), template=template)
        if op == UNLESS_NEGATIVE:
            return Instruction(
                "UnlessNegative", dtype, (_tile(a), _tile(b)), Count.LANES, spares=(float32, float32, bool_)
            )
        if op in (LOW, HIGH):
            return Instruction("TakeWords", dtype, (_tile(a),), Count.REPEATS, template=op.upper())
        if op == "cast" and dtype in dtypes.INTEGERS and is_op(a, *ROUNDINGS):
            op = a.op
            a = a.args[0]
        if op == "cast" or op in ROUNDINGS:
            mode = rounding(a.dtype, dtype, self._chip) if op == "cast" else op.upper().replace("ROUND", "RINT")
            if mode is None:
                raise EmitError(f"{self._chip.name} has no Cast from {a.dtype} to {dtype}. Convert by way of float32.")
            return Instruction("Cast", dtype, (_tile(a), f"RoundMode::CAST_{mode}"))
        if op in _UNARY:
            return Instruction(_UNARY[op], dtype, (_tile(a),))
        if op in _SHIFTS:
            seen = _UNSIGNED if op == "left_shift" else dtype  # a signed ShiftLeft would keep the sign bit
            return Instruction(_SHIFTS[op], seen, (Tile(a, seen), Apply(seen, "cast", (b,)) if seen != dtype else b))
        if op == "negative":
            return Instruction("Muls", dtype, (_tile(a), constant(-1, dtype)))
        if op == "divide":
            return Instruction("Div", dtype, (_tile(a), _tile(b)))
        if op in ("add", "subtract") and (fused := self._fused(node)):
            return fused
        if op == "subtract":
            negated = self._negated(b)
            return (
                Instruction("Adds", dtype, (_tile(a), negated))
                if negated
                else Instruction("Sub", dtype, (_tile(a), _tile(b)))
            )
        if a in self.scalars:
            a, b = b, a
        if op == "maximum" and b is constant(0, float32) and (rectified := self._rectified(a)):
            return rectified
        if b in self.scalars:
            return Instruction(f"{_COMMUTING[op]}s", dtype, (_tile(a), b))
        return Instruction(_COMMUTING[op], dtype, (_tile(a), _tile(b)))

    def _comparison(self, op: str, a: Node, b: Node) -> Instruction:
        mode, mirrored = _MODES[op]
        if a in self.scalars and b not in self.scalars:
            a, b = b, a
            mode = mirrored
        if b in self.scalars:
            return Instruction("CompareScalar", bool_, (_tile(a), b, f"CMPMODE::{mode}"), Count.REPEATS)
        return Instruction("Compare", bool_, (_tile(a), _tile(b), f"CMPMODE::{mode}"), Count.REPEATS)

    def select(self, node: Node) -> Instruction:
        """A `where` that computes both sides."""
        condition, first, second = node.sources
        if self._chip.has_registers:
            return Instruction("Select", node.dtype, (_tile(first), _tile(second), _tile(condition)))
        dtype = float32 if node.dtype == int32 else node.dtype  # Select only moves bits, but takes floats alone
        by_scalar = second in self.scalars and dtype == node.dtype
        mode = f"SELMODE::VSEL_TENSOR_{'SCALAR' if by_scalar else 'TENSOR'}_MODE"
        other = second if by_scalar else Tile(second, dtype)
        return Instruction("Select", dtype, (_tile(condition), Tile(first, dtype), other, mode))

    def _fused(self, node: Apply) -> Instruction | None:
        """A multiplication and this sum in one instruction, which overwrites an operand that nothing else needs."""
        a, b = node.args
        if node in self._results and not all(self._fuses(term, node) for term in node.args):
            return None  # a result would need a copy. That is worth a rounding less only where two products may cancel.
        orders = [(a, b), (b, a)] if node.op == "add" else [(a, b)]
        for addend, product in orders:
            needs_tile = addend in self.scalars and not self._chip.has_registers
            if node in self._placed or needs_tile or not self._fuses(product, node):
                continue
            left, right = sorted(product.sources, key=self.scalars.__contains__)
            if right in self.scalars and self._is_spare(addend):
                factor = right if node.op == "add" else self._negated(right)
                return Instruction("Axpy", node.dtype, (_tile(left), factor), updates=addend) if factor else None
            if right in self.scalars or node.op != "add":
                continue
            for spare, other in ((left, right), (right, left)):
                if self._is_spare(spare):
                    return Instruction("FusedMulAdd", node.dtype, (_tile(other), _tile(addend)), updates=spare)
            if self._is_spare(addend):
                return Instruction("MulAddDst", node.dtype, (_tile(left), _tile(right)), updates=addend)
        return None

    def _rectified(self, node: Node) -> Instruction | None:
        """A sum or a difference of two tiles, and its maximum with 0, in one instruction."""
        if not isinstance(node, Apply) or node.op not in _RECTIFYING or not self._is_spare(node):
            return None
        if self._chip.has_registers or not self.scalars.isdisjoint(node.args) or self._fused(node):
            return None
        return Instruction(_RECTIFYING[node.op], node.dtype, tuple(map(_tile, node.args)))

    def _fuses(self, term: Node, total: Node) -> bool:
        """Whether `term` is a product that may go unrounded. In float16 the author has asked for every rounding."""
        may_round_otherwise = total.dtype == float32 and total not in self._exact
        return is_op(term, "multiply") and self._is_spare(term) and may_round_otherwise

    def _is_spare(self, node: Node) -> bool:
        """Whether the node's only user may overwrite its tile."""
        is_intact = isinstance(node, Input) and node.name in self._intact and not self._chip.has_registers
        return self._uses[node] == 1 and node not in self.scalars and base(node) is node and not is_intact

    def _negated(self, node: Node) -> Node | None:
        """The negative of a scalar, if the scalar unit can give it."""
        if isinstance(node, Constant):
            return constant(-node.value, node.dtype) if node.value != -(2**31) else None
        return -node if node in self.scalars and node.dtype != dtypes.float16 else None


def _tile(node: Node) -> Tile:
    return Tile(node, node.dtype)
