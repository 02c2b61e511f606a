"""The functions that the CPU has an instruction for. All others are expanded into these."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from llvmlite import ir

from opwright import dtypes
from opwright.backends.cpu.vectors import Vectors, splat
from opwright.dtypes import DType
from opwright.ir.node import Apply
from opwright.native.llvm_builder import WORD, Word

Rule: TypeAlias = Callable[..., ir.Value]  # from a `Vectors` and the operands

# The immediate operands of vrangeps.
_RANGE_OPERATIONS = {"minimum": 4, "maximum": 5}  # each keeps the sign of the operand that it chooses
_CURRENT_ROUNDING = 4


def _plain(name: str) -> Rule:
    return lambda v, *operands: getattr(v.builder, name)(*operands)


def _intrinsic(name: str) -> Rule:
    return lambda v, *operands: v.intrinsic(name, *operands)


def _compare(sign: str, on_floats: str = "fcmp_ordered") -> tuple[Rule, Rule, Rule]:
    def rule(name: str) -> Rule:
        return lambda v, a, b: getattr(v.builder, name)(sign, a, b)

    return rule(on_floats), rule("icmp_signed"), rule("icmp_unsigned")


def _divide(name: str) -> Rule:
    """Integer division without its traps. As in NumPy, a divisor of 0 gives 0 and the lowest number / -1 wraps."""

    def rule(v: Vectors, a: ir.Value, divisor: ir.Value) -> ir.Value:
        b = v.builder
        zero, one = splat(a.type, 0), splat(a.type, 1)
        by_zero = b.icmp_signed("==", divisor, zero)
        a = b.select(by_zero, zero, a)
        divisor = b.select(by_zero, one, divisor)
        if name in ("sdiv", "srem"):
            flips = b.icmp_signed("==", divisor, splat(a.type, -1))
            a = b.select(flips, b.sub(zero, a), a)
            divisor = b.select(flips, one, divisor)
        return getattr(b, name)(a, divisor)

    return rule


def _extreme(name: str) -> Rule:
    """AVX-512's range instruction orders the zeros too, so only NaN is left to see to."""

    def rule(v: Vectors, a: ir.Value, b: ir.Value) -> ir.Value:
        lanes = a.type.count
        single = isinstance(a.type.element, ir.FloatType)
        if not v.target.has("avx512dq") or lanes != (16 if single else 8):
            return v.intrinsic(name, a, b)
        choice = ir.IntType(32)(_RANGE_OPERATIONS[name])
        rounding = ir.IntType(32)(_CURRENT_ROUNDING)
        intrinsic = f"llvm.x86.avx512.mask.range.{'ps' if single else 'pd'}.512"
        ordered = v.builder.bitcast(v.builder.fcmp_ordered("ord", a, b), ir.IntType(lanes))
        return v.code.intrinsic(intrinsic, a.type, a, b, choice, splat(a.type, math.nan), ordered, rounding)

    return rule


def _unless_zeros(name: str) -> Rule:
    """The C library's function, one lane at a time. Lanes of 0 are not wanted, so if all are 0 it is skipped."""

    def rule(v: Vectors, x: ir.Value) -> ir.Value:
        b = v.builder
        result = v.code.slot(x.type)
        b.store(x, result)
        wanted = b.bitcast(b.fcmp_unordered("!=", x, x.type(None)), ir.IntType(x.type.count))
        with b.if_then(b.icmp_unsigned("!=", wanted, wanted.type(0)), likely=False):
            b.store(v.intrinsic(name, x), result)
        return b.load(result)

    return rule


def _gcd(v: Vectors, x: ir.Value, y: ir.Value) -> ir.Value:
    """Stein's algorithm on unsigned numbers, until every lane has ended."""
    b = v.builder
    zero = splat(x.type, 0)

    def trailing_zeros(z: ir.Value) -> ir.Value:
        return b.and_(v.intrinsic("cttz", z, ir.IntType(1)(0)), splat(z.type, z.type.element.width - 1))

    shared = trailing_zeros(b.or_(x, y))
    larger = v.intrinsic("umax", x, y)
    odd, rest = v.code.slot(x.type), v.code.slot(x.type)
    b.store(b.lshr(larger, trailing_zeros(larger)), odd)
    b.store(v.intrinsic("umin", x, y), rest)

    def is_going() -> Word:
        lanes = b.bitcast(b.icmp_unsigned("!=", b.load(rest), zero), ir.IntType(x.type.count))
        return Word(v.code, b.zext(lanes, WORD))

    with v.code.repeat(is_going):
        first, second = b.load(odd), b.load(rest)
        second = b.select(b.icmp_unsigned("==", second, zero), first, b.lshr(second, trailing_zeros(second)))
        smaller = v.intrinsic("umin", first, second)
        b.store(smaller, odd)
        b.store(b.sub(v.intrinsic("umax", first, second), smaller), rest)
    return b.shl(b.load(odd), shared)


def _magnitude(v: Vectors, x: ir.Value) -> ir.Value:
    return v.intrinsic("smax", x, _negate(v, x))


def _negate(v: Vectors, x: ir.Value) -> ir.Value:
    return v.builder.sub(splat(x.type, 0), x)


def _invert(v: Vectors, x: ir.Value) -> ir.Value:
    return v.builder.xor(x, splat(x.type, -1))


# For floats, for signed integers, and for unsigned ones and bool.
_RULES: dict[str, tuple[Rule | None, Rule | None, Rule | None]] = {
    "add": (_plain("fadd"), _plain("add"), _plain("add")),
    "subtract": (_plain("fsub"), _plain("sub"), _plain("sub")),
    "multiply": (_plain("fmul"), _plain("mul"), _plain("mul")),
    "divide": (_plain("fdiv"), None, None),
    "divide_to_zero": (None, _divide("sdiv"), _divide("udiv")),
    "fmod": (_plain("frem"), _divide("srem"), _divide("urem")),
    "negative": (_plain("fneg"), _negate, _negate),
    "abs": (_intrinsic("fabs"), _magnitude, lambda v, x: x),
    "gcd": (None, lambda v, x, y: _gcd(v, _magnitude(v, x), _magnitude(v, y)), _gcd),
    "maximum": (_extreme("maximum"), _intrinsic("smax"), _intrinsic("umax")),
    "minimum": (_extreme("minimum"), _intrinsic("smin"), _intrinsic("umin")),
    "fma": (_intrinsic("fmuladd"), None, None),
    "fused": (_intrinsic("fma"), None, None),
    "sqrt": (_intrinsic("sqrt"), None, None),
    "library_power": (_intrinsic("pow"), None, None),
    **{f"library_{name}": (_unless_zeros(name), None, None) for name in ("sin", "cos", "tan")},
    "round": (_intrinsic("roundeven"), None, None),
    "trunc": (_intrinsic("trunc"), None, None),
    "floor": (_intrinsic("floor"), None, None),
    "copysign": (_intrinsic("copysign"), None, None),
    "where": (_plain("select"), _plain("select"), _plain("select")),
    "less": _compare("<"),
    "less_equal": _compare("<="),
    "equal": _compare("=="),
    "not_equal": _compare("!=", "fcmp_unordered"),
    "bitwise_and": (None, _plain("and_"), _plain("and_")),
    "bitwise_or": (None, _plain("or_"), _plain("or_")),
    "bitwise_xor": (None, _plain("xor"), _plain("xor")),
    "invert": (None, _invert, _invert),
    "left_shift": (None, _plain("shl"), _plain("shl")),
    "right_shift": (None, _plain("ashr"), _plain("lshr")),
}

NATIVE = frozenset({*_RULES, "cast", "bitcast", "take"})


def instruction(v: Vectors, op: str, dtype: DType, *operands: ir.Value) -> ir.Value:
    """`op` on operands of `dtype`."""
    on_floats, on_signed, on_unsigned = _RULES[op]
    if dtype in dtypes.FLOATS:
        rule = on_floats
    elif dtype.kind == "i":
        rule = on_signed
    else:
        rule = on_unsigned
    assert rule, f"{op} is not defined on {dtype}"
    return rule(v, *operands)


def compute(v: Vectors, node: Apply, operands: Sequence[ir.Value]) -> ir.Value:
    """The vector of `node`, from those of its arguments."""
    if node.op == "cast":
        return v.convert(operands[0], node.args[0].dtype, node.dtype)
    if node.op == "take":
        return v.take(operands[0], operands[1], node.dtype)
    if node.op == "bitcast":
        return v.builder.bitcast(operands[0], v.type(node.dtype, operands[0].type.count))
    return instruction(v, node.op, node.args[-1].dtype, *operands)


def scatter(
    v: Vectors, op: str, start: Word, offsets: ir.Value, values: ir.Value, dtype: DType, live: Word | None
) -> None:
    """Combines each value with the element at its offset from `start`, from the first lane on."""

    def combine(offset: ir.Value, new: ir.Value) -> None:
        address = start + Word(v.code, offset) * dtype.itemsize
        if op != "set":
            new = instruction(v, op, dtype, v.load(address, dtype, new.type.count), new)
        v.store(address, new, dtype)

    def one_by_one() -> None:
        for lane in range(values.type.count):
            with contextlib.nullcontext() if live is None else v.code.when(live > lane):
                combine(v.lane(offsets, lane), v.pick(values, [lane]))

    if live is not None:
        one_by_one()
        return
    with v.builder.if_else(v.is_run(offsets)) as (together, apart):
        with together:
            combine(v.lane(offsets, 0), values)
        with apart:
            one_by_one()
