"""Rewrites a graph in the functions and dtypes that the vector unit has.

Afterwards a value is a float32, a float16, an int32 or a mask of bits. A bfloat16 is carried in a float32, and a narrow
integer in an int32. Other dtypes occur only on the way from an input or to an output.
"""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.lowering import scalars
from opwright.backends.ascend.lowering.division import with_integer_division
from opwright.backends.ascend.lowering.int64_emulation import HIGH, LOW, in_words
from opwright.backends.ascend.lowering.narrowing import narrowed
from opwright.backends.ascend.lowering.ranges import Range, of_dtype
from opwright.backends.ascend.lowering.row_folds import FOLDS, SPREAD
from opwright.backends.ascend.lowering.selection import RARE
from opwright.backends.ascend.lowering.subnormals import FLUSHING, keeping_subnormals
from opwright.backends.ascend.rewrites.nodes import SATURATED, UNLESS_NEGATIVE, clipped, is_op
from opwright.chips import Chip
from opwright.dtypes import DType, bool_, float16, float32, int16, int32, int64
from opwright.ir.expand import expand, rounding_once, widen_halves
from opwright.ir.functions import FUNCTIONS
from opwright.ir.functions.arithmetic import ROUNDINGS
from opwright.ir.jumps import decisive
from opwright.ir.node import COMPARISONS, Apply, Constant, Input, Node, Parameter, apply, bitcast, constant, where
from opwright.ir.program import Origin
from opwright.ir.walks import rewrite, walk

_ARITHMETIC = "add subtract multiply divide negative abs sqrt exp log maximum minimum reciprocal rsqrt"
_OTHERS = "cast where copysign signed bitwise_and bitwise_or bitwise_xor invert left_shift right_shift"
_HAS = frozenset(f"{_ARITHMETIC} {_OTHERS}".split()) | {*COMPARISONS, *ROUNDINGS, *FOLDS, SPREAD, *RARE}
_HAS |= {*scalars.OF_A_TYPE, SATURATED, UNLESS_NEGATIVE}
# These are built from bits. An expansion that asks for the bits itself is the CPU's, and ignores the chip's Exp and Ln.
_FROM_BITS = frozenset({"ldexp", "nearest_exponent", "unit_scale"})
_OWN_BITCAST = "bitcast of the formula's own"
_NARROW = (dtypes.int8, dtypes.uint8, int16)
_MAY_OVERFLOW = ("add", "subtract", "multiply", "negative", "abs", "invert", "left_shift")


@dataclass(frozen=True)
class LegalGraph:
    """A legal graph. `results` are in the stored dtypes, but a float32 may be left for the kernel to round."""

    results: tuple[Node, ...]
    origins: Mapping[Node, Origin]


def legalize(
    values: Sequence[Node],
    stored: Sequence[DType],
    origins: Mapping[Node, Origin],
    chip: Chip,
    bounds: Mapping[str, Range] | None = None,
) -> LegalGraph:
    """The legal graph of `values`, which are `stored` in those dtypes. `bounds` has what is known of parameters.

    An input that is needed only as a float32 becomes one, so that dtypes which differ in no other way share code.
    """
    nodes = walk(values)
    narrow = with_integer_division(narrowed(nodes))
    expanded = dict(zip(nodes, in_words(_expanded(narrow, chip)), strict=True))
    roots = [expanded[value] for value in values]
    places = _inherited(expanded, origins)
    legalizer = _TypeLegalizer(roots, chip)
    for node in walk(roots):
        legalizer.add(node)
    results = tuple(_spreadable(legalizer.stored(root, dtype)) for root, dtype in zip(roots, stored, strict=True))
    legal = LegalGraph(results, _inherited(legalizer.carried, places))
    legal = _replaced(legal, _by_reciprocals(legal.results))
    if chip.flushes_subnormals:
        given = {node.name: of_dtype(node.dtype) for node in nodes if isinstance(node, Input)}
        given |= bounds or {}
        legal = _replaced(legal, keeping_subnormals(legal.results, stored, given))
    return legal


def _expanded(nodes: Sequence[Node], chip: Chip) -> list[Node]:
    """`nodes` in the functions that the chip has.

    No float16 is subnormal as a float32, so where the chip flushes subnormals, widening is the cheapest way to keep
    them.
    """
    has = _HAS | {"flushable"} if chip.flushes_subnormals else _HAS
    in_half = {(op, float16) for op in _ARITHMETIC.split() if not (chip.flushes_subnormals and op in FLUSHING)}
    wide = widen_halves(nodes, in_half)
    if not chip.flushes_subnormals:
        wide = rewrite(wide, _with_short_sigmoid)
    on_floats = expand(_renamed(wide, "bitcast", _OWN_BITCAST), has | _FROM_BITS | {_OWN_BITCAST})
    return expand(rounding_once(_renamed(on_floats, _OWN_BITCAST, "bitcast")), has | {"bitcast"})


def _with_short_sigmoid(node: Node) -> Node:
    """A sigmoid in four instructions and not seven. It needs a Div that keeps subnormals, and is 1 from 20 on."""
    if not is_op(node, "sigmoid"):
        return node
    e = apply("exp", apply("minimum", node.sources[0], 20))
    return e / (e + 1)


def _renamed(roots: Sequence[Node], op: str, new: str) -> list[Node]:
    return rewrite(roots, lambda node: Apply(node.dtype, new, node.sources) if is_op(node, op) else node)


def _replaced(legal: LegalGraph, new: Mapping[Node, Node]) -> LegalGraph:
    return LegalGraph(tuple(new[result] for result in legal.results), _inherited(new, legal.origins))


def _by_reciprocals(results: Sequence[Node]) -> dict[Node, Node]:
    """Each node, with x · (1/c) for x / c where that is exact, or where the last bit of a float32 decides nothing."""
    nodes = walk(results)
    exact = decisive(results)
    on_core = scalars.on_core(nodes)
    new: dict[Node, Node] = {}
    for node in nodes:
        new[node] = node.with_sources(new[source] for source in node.sources)
        if not isinstance(node, Apply) or node.op != "divide" or node in on_core:
            continue
        a, b = node.args
        if isinstance(b, Constant) and 2.0**-14 <= abs(b.value) <= 2.0 ** (126 if node.dtype == float32 else 14):
            is_power_of_two = abs(math.frexp(b.value)[0]) == 0.5
            if is_power_of_two or (node.dtype == float32 and node not in exact):
                new[node] = new[a] * (1 / b.value)
    return new


def _inherited(new: Mapping[Node, Node], origins: Mapping[Node, Origin]) -> dict[Node, Origin]:
    """A rewritten node keeps its origin, and the nodes that it is now made of get its line."""
    found: dict[Node, Origin] = {}
    for old, node in new.items():
        if origin := origins.get(old):
            for part in walk([node], stop=found):
                found.setdefault(part, origin if part is node else Origin(origin.file, origin.line))
    return found


def _cast(x: Node, *route: DType) -> Node:
    for dtype in route:
        if x.dtype != dtype:
            x = constant(x.value, dtype) if isinstance(x, Constant) else Apply(dtype, "cast", (x,))
    return x


def _to_narrow_integer(x: Node, dtype: DType) -> Node:
    """No Cast goes from int16 to a byte, so that takes two."""
    return _cast(x, int16) if dtype == int16 else _cast(x, int16, float16, dtype)


def _spreadable(x: Node) -> Node:
    """`x` in a form that can fill a tile.

    Duplicate takes elements of 2 and 4 bytes, so another constant is cast from those. A float32 holds 24 bits.
    """
    if not isinstance(x, Constant) or x.dtype.itemsize in (2, 4) or x is constant(0, int64):
        return x
    if x.dtype.itemsize == 1:
        return Apply(x.dtype, "cast", (constant(x.value, float16),))
    parts = (int(x.value) & bits for bits in (2**24 - 1, 2**48 - 2**24, -(2**48)))
    return functools.reduce(operator.or_, [Apply(int64, "cast", (constant(part, float32),)) for part in parts if part])


def _beneath_clips(x: Node, dtype: DType) -> Node:
    """`x` without any clips that are no tighter than the range of the integer `dtype`."""
    match x:
        case Apply(op="maximum", args=(inner, Constant(value=low))) if low <= np.iinfo(dtype).min:
            return _beneath_clips(inner, dtype)
        case Apply(op="minimum", args=(inner, Constant(value=high))) if high >= np.iinfo(dtype).max:
            return _beneath_clips(inner, dtype)
    return x


def _reinterpreted(x: Node, dtype: DType) -> Node:
    if isinstance(x, Constant):
        return constant(dtypes.convert(x.value, x.dtype).view(dtype).item(), dtype)
    return bitcast(x, dtype)


def _carrier(dtype: DType) -> DType:
    """The dtype that a value of `dtype` is computed in."""
    if dtype == dtypes.bfloat16:
        return float32
    return int32 if dtype in _NARROW else dtype


def _wrapped(x: Node, dtype: DType) -> Node:
    """An int32 as it is after a trip through the narrow `dtype`."""
    spare = 32 - 8 * dtype.itemsize
    return x & 0xFF if dtype == dtypes.uint8 else (x << spare) >> spare


def _not(x: Node) -> Node:
    if isinstance(x, Constant):
        return constant(not x.value, bool_)
    return x.args[0] if is_op(x, "invert") and x.dtype == bool_ else apply("invert", x)


def _never_negative(x: Node) -> bool:
    if isinstance(x, Constant):
        return math.copysign(1, x.value) > 0
    if is_op(x, "maximum"):
        return any(isinstance(arg, Constant) and _never_negative(arg) for arg in x.args)
    return is_op(x, "abs", "exp")


def _as_min_or_max(condition: Node, chosen: Node, x: Node) -> Node | None:
    """`where(x > c, c, x)` as one instruction, and its counterpart. With c = 0 they would differ in the sign of 0."""
    is_limit = isinstance(chosen, Constant) and abs(chosen.value) > 0 and x.dtype == float32
    if is_limit and is_op(condition, "less") and set(condition.sources) == {chosen, x}:
        return apply("minimum" if condition.sources[0] is chosen else "maximum", x, chosen)
    return None


def _propagates_nan(x: Node, source: Node, depth: int = 4) -> bool:
    """Whether `x` is a few steps of arithmetic on `source`, and so is NaN wherever that is."""
    if x is source:
        return True
    is_arithmetic = is_op(x, *_ARITHMETIC.split())
    return is_arithmetic and depth > 0 and any(_propagates_nan(arg, source, depth - 1) for arg in x.sources)


class _TypeLegalizer:
    """Builds, for each node, the one that carries its value on the chip."""

    def __init__(self, roots: Sequence[Node], chip: Chip) -> None:
        self.carried: dict[Node, Node] = {}
        self._chip = chip
        exact = [s for node in walk(roots) if not (is_op(node, "cast") and node.dtype == float32) for s in node.sources]
        self._raw = {n for n in (*roots, *exact) if isinstance(n, Input) and n.dtype in (float16, int32, int64)}

    def add(self, node: Node) -> None:
        match node:
            case Constant():
                new = constant(node.value, _carrier(node.dtype))
            case Parameter():
                new = _cast(Parameter(_carrier(dtypes.widened(node.dtype)), node.name), _carrier(node.dtype))
            case Input() if node in self._raw:
                new = node
            case Input():
                new = self._converted(self._widened(node), float32, node.dtype, fits=True)
            case Apply(op="cast", args=(Input() as tensor,)) if tensor not in self._raw and node.dtype == float32:
                new = self._widened(tensor)
            case Apply(op="cast", args=(source,)):
                new = self._converted(self.carried[source], source.dtype, node.dtype)
            case Apply(op="bitcast", args=(source,)):
                new = _reinterpreted(self.carried[source], node.dtype)
            case Apply() if node.op in (*FOLDS, SPREAD, LOW, HIGH, UNLESS_NEGATIVE):
                new = node.with_sources(self.carried[arg] for arg in node.args)
            case Apply():
                new = self._applied(node.op, *(self.carried[arg] for arg in node.args))
                if node.dtype in _NARROW and node.op in _MAY_OVERFLOW:
                    new = _wrapped(new, node.dtype)
        self.carried[node] = new

    def stored(self, node: Node, dtype: DType) -> Node:
        """The value to write. A rounding that the write repeats is left to it."""
        while is_op(node, "cast") and node.dtype in (float32, dtype):
            if dtype not in dtypes.HALVES or node.args[0].dtype not in (float32, dtype):
                break
            node = node.args[0]
        value = self._widened(node) if isinstance(node, Input) and node not in self._raw else self.carried[node]
        if dtype in dtypes.FLOATS and value.dtype == float32:
            return value
        if dtype in _NARROW and is_op(node, "cast") and node.dtype == dtype and node.sources[0].dtype == float32:
            unclipped = self.carried[_beneath_clips(node.sources[0], dtype)]  # each Cast saturates
            return _to_narrow_integer(unclipped, dtype)
        value = self._converted(self.carried[node], node.dtype, dtype)
        if dtype == bool_:
            ones_and_zeros = self._applied("where", value, constant(1, float32), constant(0, float32))
            return _cast(ones_and_zeros, float16, dtypes.uint8)
        return _to_narrow_integer(value, dtype) if dtype in _NARROW else value

    def _widened(self, tensor: Input) -> Node:
        return Input(float32, tensor.name, tensor.shaped_like)

    def _converted(self, x: Node, source: DType, goal: DType, *, fits: bool = False) -> Node:
        """The carrier of `goal` from that of `source`, as `dtypes.convert` gives it."""
        if source == goal:
            return x
        if goal == bool_:
            x = x if x.dtype == int32 else _cast(x, float32)
            return self._applied("not_equal", x, constant(0, x.dtype))
        if source == bool_:
            wide = float32 if goal in dtypes.FLOATS else int32
            return _cast(self._applied("where", x, constant(1, wide), constant(0, wide)), _carrier(goal))
        if goal in dtypes.FLOATS:
            return _cast(x, float32) if fits else _cast(x, float32, goal, _carrier(goal))
        x = _cast(x, float32, _carrier(goal)) if source in dtypes.FLOATS else _cast(x, _carrier(goal))
        if goal not in _NARROW or fits or np.can_cast(source, goal):
            return x
        if source in dtypes.FLOATS:
            return clipped(x, np.iinfo(goal).min, np.iinfo(goal).max)
        return _wrapped(x, goal)

    def _applied(self, op: str, *args: Node) -> Node:
        a = args[0]
        b = args[-1]
        dtype = args[-1].dtype
        if op == "where" and isinstance(a, Constant):
            return args[1 if a.value else 2]
        known = [dtypes.convert(x.value, x.dtype) for x in args if isinstance(x, Constant)]
        if len(known) == len(args):
            with np.errstate(all="ignore"):
                return constant(FUNCTIONS[op].reference(*known).item(), bool_ if op in COMPARISONS else dtype)
        if op == "where":
            return self._where(*args)
        if dtype == bool_:
            return self._logic(op, a, b)
        if op == "not_equal":  # the 910s' own gives false for NaN
            return _not(apply("equal", a, b))
        if dtype == int32:
            return self._integer(op, *args)
        if op in ("copysign", "signed"):
            size = a if op == "signed" or _never_negative(a) else self._applied("abs", a)
            if _propagates_nan(a, abs(b)):  # so |b| exists already, and `a` is NaN wherever `b` is
                sign = bitcast(b, int32) - bitcast(abs(b), int32)
            else:
                sign = (bitcast(b, int32) >> 31) << 31
            return bitcast(bitcast(size, int32) | sign, dtype)
        by_root = op == "divide" and dtype == float32 and is_op(b, "sqrt")
        if by_root and isinstance(a, Constant | Parameter) and not self._chip.approximate_reciprocals:
            return apply("rsqrt", *b.sources) * a  # this needs no tile for the dividend
        if op in ("reciprocal", "rsqrt") and dtype == float32 and self._chip.approximate_reciprocals:
            return FUNCTIONS[op].expansions[0](a)  # in float16 the instructions' error is of the order of a rounding
        return apply(op, *args)

    def _where(self, condition: Node, first: Node, second: Node) -> Node:
        if second.dtype == bool_:
            if_true, if_false = self._logic("minimum", condition, first), self._logic("less", condition, second)
            return self._logic("maximum", if_true, if_false)
        if is_op(condition, "invert"):
            return where(condition.args[0], second, first)
        if limit := _as_min_or_max(condition, first, second):
            return limit
        is_equality = is_op(condition, "equal") and condition.args[0].dtype == float32
        if is_equality and isinstance(first, Constant) and self._chip.nan_is_unequal:
            unequal = apply("not_equal", *condition.sources)
            return where(unequal, second, first)  # Select takes a scalar only as its second
        return where(condition, first, second)

    def _integer(self, op: str, *args: Node) -> Node:
        """A function of int32 values. The 910s compare integers for equality alone, and no chip has a cheap Xor."""
        a, b = args[0], args[-1]
        match op:
            case "abs":
                return apply("maximum", a, -a)
            case "less_equal":
                return apply("equal", apply("minimum", a, b), a)
            case "less":
                return _not(apply("equal", apply("maximum", a, b), a))
            case "bitwise_xor":
                return (a | b) - (a & b)
        return apply(op, *args)

    def _logic(self, op: str, a: Node, b: Node) -> Node:
        match op:
            case "invert":
                return _not(a)
            case "less":
                return self._logic("bitwise_and", _not(a), b)
            case "less_equal":
                return self._logic("bitwise_or", _not(a), b)
            case "equal":
                return _not(self._logic("not_equal", a, b))
            case "not_equal" | "bitwise_xor":
                return self._logic("bitwise_or", self._logic("less", a, b), self._logic("less", b, a))
        either = op in ("bitwise_or", "maximum")
        for known, other in ((a, b), (b, a)):
            if isinstance(known, Constant):
                return known if known.value == either else other
        return a | b if either else a & b
