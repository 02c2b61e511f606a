"""Every function and reduction on every back end, against NumPy in float64, on the values where back ends part ways."""

import functools
import inspect
import itertools
import math
import re
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.special
from support import SPECIALS, TESTS, every_value, random_bits, same_bits, worst_ulp_by_mpmath
from support.back_ends import TRITON

import opwright as ow
from opwright import ops
from opwright.check.ulp import ulp_error
from opwright.language.statistics import safe_scale

A910, A950 = "sim:ascend910b", "sim:ascend950"
CHIPS = [A910, A950]
BACK_ENDS = ["cpu", *TRITON, *CHIPS]
LONG = pytest.mark.exhaustive
EXACT = 0  # as a bound: the exact result, rounded once


def extreme(pick, zero):
    """NumPy leaves the choice between zeros open."""
    return lambda a, b: np.where((a == 0) & (b == 0), np.where(np.signbit(a) == np.signbit(zero), a, b), pick(a, b))


def over_sinh(a, x):
    huge = np.isfinite(x) & (abs(x) > 700)
    return np.where(huge, a * np.sign(x) * 1e-300, a / np.sinh(x))


def bound_of_logaddexp(a, b):
    """The difference of the two is rounded, and the larger may cancel the logarithm."""
    added, result = np.log1p(np.exp(-abs(a - b))), abs(np.logaddexp(a, b))
    return 1 + np.nan_to_num((6 + 2 * abs(a - b)) * added / result, posinf=np.inf)


# Each function's oracle, and its bound in ULP of float32 on the back end where it is worst.
OF_ONE = {
    "abs": (np.abs, EXACT),
    "sign": (np.sign, EXACT),
    "floor": (np.floor, EXACT),
    "ceil": (np.ceil, EXACT),
    "trunc": (np.trunc, EXACT),
    "round": (np.rint, EXACT),
    "isnan": (np.isnan, EXACT),
    "isinf": (np.isinf, EXACT),
    "isfinite": (np.isfinite, EXACT),
    "stop_gradient": (np.positive, EXACT),
    "square": (np.square, EXACT),
    "sqrt": (np.sqrt, EXACT),
    "reciprocal": (np.reciprocal, 1),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1.5),
    "exp": (np.exp, 1.5),
    "exp2": (np.exp2, 1.5),
    "expm1": (np.expm1, 3),
    "log": (np.log, 1.5),
    "log2": (np.log2, 2.5),
    "log10": (np.log10, 3.5),
    "log1p": (np.log1p, 2),
    "sigmoid": (scipy.special.expit, 3),
    "sinh": (np.sinh, 7),
    "cosh": (np.cosh, 4),
    "tanh": (np.tanh, 2),
    "asinh": (np.arcsinh, 3),
    "acosh": (np.arccosh, 3),
    "atanh": (np.arctanh, 3),
    "sin": (np.sin, 4),
    "cos": (np.cos, 4),
    "tan": (np.tan, 6),
    "asin": (np.arcsin, 3),
    "acos": (np.arccos, 3),
    "atan": (np.arctan, 3),
    "erf": (scipy.special.erf, 3),
    "erfc": (scipy.special.erfc, 12),
    "ndtr": (scipy.special.ndtr, lambda x: 16 + np.clip(np.nan_to_num(x), -15, 0) ** 2),
}
# The same, after how the language spells it.
OF_TWO = {
    "add": (lambda a, b: a + b, np.add, EXACT),
    "subtract": (lambda a, b: a - b, np.subtract, EXACT),
    "multiply": (lambda a, b: a * b, np.multiply, EXACT),
    "divide": (lambda a, b: a / b, np.divide, 1),
    "remainder": (lambda a, b: a % b, np.remainder, EXACT),
    "floor_divide": (lambda a, b: a // b, np.floor_divide, lambda a, b: np.where(abs(a / b) < 2**21, 0.5, 3)),
    "power": (ow.power, np.power, 1),
    "over_sinh": (lambda a, b: a / ow.sinh(b), over_sinh, 6),
    "atan2": (ow.atan2, np.arctan2, 3),
    "maximum": (ow.maximum, extreme(np.maximum, 0.0), EXACT),
    "minimum": (ow.minimum, extreme(np.minimum, -0.0), EXACT),
    "clip": (lambda a, b: ow.clip(a, 0.5, b), lambda a, b: np.clip(a, 0.5, b), EXACT),
    "fmod": (ow.fmod, np.fmod, EXACT),
    "fmax": (ow.fmax, extreme(np.fmax, 0.0), EXACT),
    "fmin": (ow.fmin, extreme(np.fmin, -0.0), EXACT),
    "hypot": (ow.hypot, np.hypot, 2),
    "logaddexp": (ow.logaddexp, np.logaddexp, bound_of_logaddexp),
    "copysign": (ow.copysign, np.copysign, EXACT),
    "where": (lambda a, b: ow.where(a < b, a, -b), lambda a, b: np.where(a < b, a, -b), EXACT),
    "less_equal": (lambda a, b: a <= b, np.less_equal, EXACT),
    "equal": (lambda a, b: a == b, np.equal, EXACT),
    "not_equal": (lambda a, b: a != b, np.not_equal, EXACT),
}
# NumPy's own operators are the oracle for these.
OF_INTEGERS = {
    "arithmetic": lambda xp, a, b: a * b - (a + b),
    "power": lambda xp, a, b: a**3,
    "bits": lambda xp, a, b: (a & b) ^ (~a | b << 3) ^ (a >> 2),
    "extremes": lambda xp, a, b: xp.maximum(a, b) - xp.minimum(a, -b),
    "sign": lambda xp, a, b: xp.sign(a) + xp.abs(b) + (a if xp is np else xp.floor(a)),  # NumPy 2.0 gives a float
    "where": lambda xp, a, b: xp.where((a < b) | (a == 1), a, b),
    "remainder": lambda xp, a, b: a % b,
    "floor_divide": lambda xp, a, b: a // b,
}
REDUCTIONS = ["sum", "mean", "max", "min", "argmax", "argmin"]
CASTS = [ow.float32, ow.float16, ow.bfloat16, ow.int64, ow.int32, ow.int16, ow.int8, ow.uint8, ow.bool_]
NO_ARITHMETIC = {"operator", "from_torch", "require", "get_num_threads", "set_num_threads"}


def test_no_function_is_left_out():
    """Each is here, or else is called by a test that compares the back ends that have it with NumPy or PyTorch."""
    others = [
        "language/test_numpy_names.py",
        "conformance/test_views.py",
        "conformance/test_products.py",
        "conformance/test_indices.py",
        "conformance/test_along_axes.py",
        "support/cases.py",
    ]
    elsewhere = set(re.findall(r"\.(\w+)\(", "".join((TESTS / name).read_text() for name in others)))
    public = {getattr(ow, name) for name in ow.__all__ if name not in NO_ARITHMETIC | elsewhere}
    tested = {getattr(ow, name, None) for name in (*OF_ONE, *OF_TWO, *REDUCTIONS, "split", "concatenate", "transpose")}
    assert {function for function in public if inspect.isfunction(function)} <= tested


def cases(dtypes, longer=(), chips=CHIPS):
    """Each back end in each dtype. The default run has only these `chips`, and no `longer` dtype."""

    def case(back_end, dtype):
        is_long = dtype in longer or (back_end in CHIPS and back_end not in chips)
        return pytest.param(back_end, dtype, id=f"{back_end}-{dtype}", marks=LONG if is_long else ())

    every = itertools.product(BACK_ENDS, [*dtypes, *longer])
    return pytest.mark.parametrize(("back_end", "dtype"), [case(*pair) for pair in every])


def on(back_end, operator):
    return operator if back_end == "cpu" else operator.on(back_end)


@functools.cache
def only_for(dtype, formula, **options):
    return ow.operator(dtypes=[dtype], **options)(formula)


def with_neighbours(x):
    bits = x.view(f"u{x.itemsize}")
    near = np.concatenate([bits, bits + 1, bits - 1]).view(x.dtype)
    return np.concatenate([near, -near])


def edges(dtype):
    """Few enough to take in every pair."""
    limits = ow.dtypes.finfo(dtype)
    tiny, normal, most = (float(x) for x in (limits.smallest_subnormal, limits.smallest_normal, limits.max))
    sizes = [tiny, 3 * tiny, normal / 3, normal - tiny, normal, 5 * normal, 2.0**-100, 1e-20, 1e-3, 0.1, 1 / 3, 1.5]
    sizes += [1 - float(limits.epsneg), 1 + float(limits.eps), 2, 3, 4, 5, 10, 13, 49, 89.2, 100, 180, 190, 300, 8192]
    sizes += [2**24, 3e7, 1e10, 1e20, 2.0**104, most / 3, most]
    return np.array([*SPECIALS, *sizes, *(-size for size in sizes)]).astype(dtype)


def singles(dtype, rng, count=3000):
    if dtype.itemsize == 2:
        return every_value(dtype)
    limits = np.finfo(dtype)
    powers = np.ldexp(1.0, np.arange(limits.minexp - limits.nmant, limits.maxexp))
    ties = np.concatenate([np.arange(200) / 2, 2.0 ** np.arange(20, 25) - 0.5])
    right_angles = np.concatenate([np.arange(1, 60), rng.integers(1, 10**7, 300)]) * (np.pi / 2)
    marks = np.concatenate([edges(dtype), powers, ties, right_angles, NEAREST_TO_RIGHT_ANGLES]).astype(dtype)
    drawn = [rng.uniform(-reach, reach, count).astype(dtype) for reach in (1, 10, 110)]
    return np.concatenate([with_neighbours(marks), random_bits(rng, dtype, count), *drawn])


# Of all float32, these leave about the least when multiples of π/2 are taken off.
NEAREST_TO_RIGHT_ANGLES = [252.8982086181640625, 16367173 * 2.0**72, 52516.43359375, 2709675.5, 21999384576.0]


def pairs(dtype, rng, count=3000):
    grid = np.array(list(itertools.product(edges(dtype), repeat=2)), dtype).T
    divisors = rng.uniform(0.1, 9, count).astype(dtype)
    multiples = divisors.astype(float) * np.rint(2 ** rng.uniform(0, 26, count))
    near_one = 1 + rng.normal(0, 1e-4, count), rng.normal(0, 3e5, count)
    drawn = [rng.uniform(-30, 30, (2, count)), rng.integers(-12, 13, (2, count)), (multiples, divisors), near_one]
    drawn = [np.asarray(pair).astype(dtype) for pair in drawn]
    return np.concatenate([grid, random_bits(rng, dtype, 4 * count).reshape(2, -1), *drawn], axis=1)


def complaint(name, got, exact, bound, *inputs):
    """What is wrong with `got`, if anything. NaN, infinities and the sign of 0 are never a matter of rounding."""
    if got.dtype not in ow.dtypes.FLOATS:
        wrong = got != exact
    else:
        rounded, wide = ow.dtypes.convert(exact, got.dtype).astype(float), got.astype(float)
        if callable(bound):
            bound = bound(*(x.astype(float) for x in inputs))
        if got.itemsize == 2:  # it is computed in float32, and rounded again
            bound = np.where(bound == EXACT, 0.5001, 0.6)
        same = (wide == rounded) | np.isnan(wide) & np.isnan(rounded)
        wrong = ~same & ~(ulp_error(got, exact) <= bound)
        wrong |= (wide == 0) & (rounded == 0) & (np.signbit(wide) != np.signbit(rounded))
    places = np.flatnonzero(wrong)
    shown = [
        f"{[x[i].item() for x in inputs]}: {got[i].item()} for {exact[i].item()}"
        for i in places[:: len(places) // 3 + 1]
    ]
    return f"{name} is wrong {len(places)} times: {'; '.join(shown)}" if len(places) else None


def assert_none(complaints):
    found = [text for text in complaints if text]
    assert not found, "\n".join(found)


def some_functions_of_one(x):
    return [getattr(ow, name)(x) for name in list(OF_ONE)[:20]]


def other_functions_of_one(x):
    """An operator has at most 32 results."""
    return [getattr(ow, name)(x) for name in list(OF_ONE)[20:]]


def functions_of_two(a, b):
    return [formula(a, b) for formula, _, _ in OF_TWO.values()]


def check_functions_of_one(back_end, x):
    results = [
        y for f in (some_functions_of_one, other_functions_of_one) for y in on(back_end, only_for(x.dtype, f))(x)
    ]
    rows = zip(OF_ONE.items(), results, strict=True)
    assert_none(complaint(name, got, oracle(x.astype(float)), bound, x) for (name, (oracle, bound)), got in rows)


def check_functions_of_two(back_end, a, b):
    results = on(back_end, only_for(a.dtype, functions_of_two, broadcast=False))(a, b)
    rows = zip(OF_TWO.items(), results, strict=True)
    wide = a.astype(float), b.astype(float)
    assert_none(complaint(name, got, oracle(*wide), bound, a, b) for (name, (_, oracle, bound)), got in rows)


@cases([ow.float32], [ow.float16, ow.bfloat16])
def test_functions_of_one_argument(back_end, dtype, rng):
    check_functions_of_one(back_end, singles(dtype, rng))


@cases([ow.float32], [ow.float16, ow.bfloat16])
def test_functions_of_two_arguments(back_end, dtype, rng):
    check_functions_of_two(back_end, *pairs(dtype, rng))


@LONG
@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_many_more_arguments(back_end, rng):
    check_functions_of_one(back_end, singles(ow.float32, rng, 100_000))
    check_functions_of_two(back_end, *pairs(ow.float32, rng, 60_000))


def in_16_bits(a, b):
    return a / b, ow.reciprocal(a), ow.sqrt(a), ow.exp(a), ow.log(a), a % b, a * b + a


@cases([ow.float16], [ow.bfloat16], [A950])
def test_each_step_in_16_bits(back_end, dtype, rng):
    a, b = pairs(dtype, rng)
    results = on(back_end, only_for(dtype, in_16_bits, widen=False, broadcast=False))(a, b)
    x, y = a.astype(float), b.astype(float)
    exact = x / y, 1 / x, np.sqrt(x), np.exp(x), np.log(x), x % y, ow.dtypes.convert(x * y, dtype).astype(float) + x
    for place, (got, wanted) in enumerate(zip(results, exact, strict=True)):
        if (place, back_end, dtype) == (1, A910, ow.float16):  # that chip's Reciprocal has 9 bits
            assert ulp_error(got, wanted).max() <= 2.5
        else:
            assert_none([complaint(f"result {place}", got, wanted, 1, a, b)])


def in_float64(a, b):
    return a**b, a % b, a // b, ow.sin(a), ow.exp2(a), ow.log2(a)


@pytest.mark.parametrize("back_end", ["cpu", *TRITON])
def test_float64(back_end, rng):
    a, b = pairs(ow.float64, rng, 500)
    large_results = rng.uniform(0.5, 2, 500)
    a, b = np.append(a, large_results), np.append(b, rng.uniform(-700, 700, 500) / np.log(large_results))
    power, remainder, quotient, sine, exp2, log2 = on(back_end, only_for(ow.float64, in_float64))(a, b)
    same_bits(remainder, a % b)
    same_bits(quotient, a // b)
    for got, function in [(sine, np.sin), (exp2, np.exp2), (log2, np.log2)]:
        assert_none([complaint(function.__name__, got, function(a), 3, a)])
    ordinary = np.isfinite(a) & np.isfinite(b) & np.isfinite(a**b) & (a**b != 0) & (a != 0) & (abs(a) != 1)
    same_bits(power[~ordinary], (a**b)[~ordinary])
    assert worst_ulp_by_mpmath(power[ordinary], mpmath.power, a[ordinary], b[ordinary]) <= 1


def powers_of_two(x, y):
    return ow.exp2(x), ow.log2(x), ow.floor(ow.log2(x)), x**y, 2**y


@cases([ow.float32], chips=[A910])
def test_powers_that_a_float_holds_are_exact(back_end, dtype):
    call = on(back_end, only_for(dtype, powers_of_two, broadcast=False))
    k = np.arange(-149, 128, dtype=ow.float32)
    powers = np.ldexp(np.float32(1), k.astype(int))
    exp2, *_, of_two = call(k, k)
    same_bits(exp2, powers)  # exp2(13) is among them
    same_bits(of_two, powers)
    for got in call(powers, k)[1:3]:  # and so is floor(log2(8192))
        same_bits(got, k)
    whole = [(base, n, base**n) for base in range(-4096, 4097) for n in range(1, 25) if abs(base) ** n <= 2**24]
    roots = [(base**2, n / 2, base**n) for base in range(1, 256) for n in (1, 3)]
    base, exponent, exact = np.array([*whole, *roots], ow.float32).T
    same_bits(call(base, exponent)[3], exact)


@cases([ow.float32], chips=CHIPS)
@pytest.mark.long_on_chips
def test_a_safe_scale_is_the_inverse_of_the_power_of_two_below(back_end, dtype):
    k = np.arange(-149, 128)
    x = np.concatenate([np.ldexp(1.0, k), np.ldexp(-1.5, k), [0, np.inf]]).astype(dtype)
    exponents = np.clip([*k, *k, -149, 128], -126, 126)
    same_bits(on(back_end, only_for(dtype, safe_scale))(x), np.ldexp(1.0, -exponents).astype(dtype))


def whole_exponents(x):
    return ow.floor(ow.log2(x)), x // 3


@cases([ow.float16], chips=[])
def test_a_rounding_never_sees_an_approximation(back_end, dtype):
    x = every_value(dtype)[1:0x7C00]
    exponents, thirds = on(back_end, only_for(dtype, whole_exponents))(x)
    same_bits(exponents, (np.frexp(x.astype(float))[1] - 1).astype(dtype))
    same_bits(thirds, (x.astype(float) // 3).astype(dtype))


def test_a_gpu_approximates_only_where_nothing_jumps():
    """The interpreter computes the approximate instructions exactly, so only the text shows them."""

    def code(formula):
        return re.sub("#.*", "", only_for(ow.float16, formula).triton())

    smooth, jumping = code(lambda x: ow.log2(x) / x), code(whole_exponents)
    assert "tl.log2(" in smooth
    assert "div_rn" not in smooth
    assert "tl.log2(" not in jumping
    assert "div_rn" in jumping
    assert "tl.exp(" in code(lambda x: ow.where(ow.sum(ow.exp(x)) == 0, 0, x))
    assert "tl.exp(" not in code(lambda x: ow.where(ow.sum(ow.exp(x)) == 1, 0, x))


def large_arguments(x, divisor):
    rest, sine = x % divisor, ow.sin(x)
    return rest, sine, ow.cos(ow.max(x, -1)), sine - ow.max(sine, -1, keepdims=True), ow.sum(rest, 0)


@cases([ow.float32], chips=[A910])
@pytest.mark.long_on_chips
def test_large_arguments_among_ordinary_ones(back_end, dtype, rng):
    """Rows that are broadcast or reduced leave lanes between them, which hold nothing."""
    call = on(back_end, only_for(dtype, large_arguments))
    rest, sine, *_ = call(np.float32([[1e10, 3e7]]), np.float32([3]))
    assert (rest[0, 0], round(float(sine[0, 1]), 4)) == (1, 0.9641)
    for shape in [(300, 5), (70, 67), (2, 9001)]:
        for rare in ([], [-1], [5, 6, 150, 1001]):
            x, divisor = rng.uniform(-9, 9, shape).astype(ow.float32), rng.integers(1, 9, shape[-1]).astype(ow.float32)
            x.flat[rare] *= 1e20
            wide = x.astype(float)
            exact = [wide % divisor, np.sin(wide), np.cos(wide.max(-1))]
            exact += [np.sin(wide) - np.sin(wide).max(-1, keepdims=True), (wide % divisor).sum(0)]
            for got, wanted in zip(call(x, divisor), exact, strict=True):
                np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=4e-7)


def of_scalars(x, s: ow.Scalar):
    return x % s, s % x, s**x, x**s, x + ow.sin(s), x + ow.exp2(s), x + ow.log2(s), x % 0.1


@cases([], [ow.float32])
def test_scalars_and_constants_take_the_same_care(back_end, dtype):
    x = edges(dtype)
    wide = x.astype(float)
    for s in np.array([13, 8192, 3e7, 1e-40], dtype):
        exact = [wide % s, s % wide, float(s) ** wide, wide**s]
        exact += [wide + f(float(s)).astype(dtype) for f in (np.sin, np.exp2, np.log2)] + [wide % np.float32(0.1)]
        rows = enumerate(zip(on(back_end, only_for(dtype, of_scalars))(x, float(s)), exact, strict=True))
        for place, (got, wanted) in rows:
            near = 1e-7 * (4 <= place <= 6)  # a sum may cancel
            np.testing.assert_allclose(got, wanted.astype(dtype), 2e-7, max(near, 2e-45), err_msg=f"{place}, {s}")


def functions_of_integers(a, b):
    return [formula(ow, a, b) for formula in OF_INTEGERS.values()]


def integers(dtype):
    limits = np.iinfo(dtype)
    powers = [
        sign * 2**bits + step for bits in (0, 3, 7, 15, 24, 31, 32, 53) for sign in (1, -1) for step in (-1, 0, 1)
    ]
    return np.array([n for n in (*powers, limits.min, limits.max) if limits.min <= n <= limits.max], dtype)


@cases([ow.int32], [ow.int64, ow.int16, ow.int8, ow.uint8], [A950])
def test_integers(back_end, dtype, rng):
    grid = np.array(list(itertools.product(integers(dtype), repeat=2)), dtype).T
    a, b = np.concatenate([grid, random_bits(rng, dtype, 2000).reshape(2, -1)], axis=1)
    operator = only_for(dtype, functions_of_integers, broadcast=False)
    rows = zip(OF_INTEGERS.items(), on(back_end, operator)(a, b), strict=True)
    assert_none(complaint(name, got, oracle(np, a, b), EXACT, a, b) for (name, oracle), got in rows)


def casts(x):
    return [x.astype(dtype) for dtype in CASTS]


def cast_by_python(value, dtype):
    """Floats saturate as integers, and integers wrap."""
    if dtype == ow.bool_:
        return value != 0
    if dtype in ow.dtypes.FLOATS:
        limits = ow.dtypes.finfo(dtype)
        if value == 0 or not math.isfinite(value):
            return value
        step = Fraction(2) ** (max(math.frexp(value)[1] - 1, limits.minexp) - limits.nmant)
        size = round(abs(Fraction(value)) / step) * step
        return math.copysign(size if size <= float(limits.max) else math.inf, value)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, low), high))
    return (value - low) % (high - low + 1) + low


@cases([ow.float32, ow.int64], [ow.float16, ow.bfloat16, ow.int32, ow.int16, ow.int8, ow.uint8], [A910])
@pytest.mark.long_on_chips
def test_casts(back_end, dtype, rng):
    if dtype in ow.dtypes.FLOATS:
        ties = [
            1 + 2.0**-8,
            1 + 3 * 2.0**-8,
            1 + 2.0**-11,
            2.0**-25,
            2.0**-134,
            65520,
            127.5,
            255.5,
            2**15,
            2**31,
            2**63,
        ]
        x = np.concatenate([with_neighbours(np.append(edges(dtype), ties).astype(dtype)), random_bits(rng, dtype, 999)])
        values = x.astype(float).tolist()
    else:
        ties = [
            2**bits + 2 ** (bits - digits) + step for bits in (12, 30, 50) for digits in (8, 11) for step in (-1, 0, 1)
        ]
        x = np.concatenate([integers(dtype), np.array(ties).astype(dtype), random_bits(rng, dtype, 999)])
        values = x.tolist()
    results = on(back_end, only_for(dtype, casts))(x)
    assert [got.dtype for got in results] == CASTS
    exact = [np.array([cast_by_python(value, goal) for value in values]) for goal in CASTS]
    assert_none(complaint(got.dtype.name, got, wanted, EXACT, x) for got, wanted in zip(results, exact, strict=True))


def reductions(x):
    return [getattr(ow, name)(x, -1) for name in REDUCTIONS]


@cases([ow.float32], [ow.float16, ow.bfloat16, ow.int32, ow.int8], [A950])
@pytest.mark.long_on_chips
def test_reductions(back_end, dtype, rng):
    """Each row has two values many times over, so that its extremes are tied."""
    is_float = dtype in ow.dtypes.FLOATS
    values = edges(dtype) if is_float else integers(dtype)
    if is_float:  # whether the largest overflow on the way to a sum depends on the order of its terms
        values = values[~np.isfinite(values) | ~(abs(values.astype(float)) > 1e37)]
    both = np.array(list(itertools.combinations_with_replacement(values, 2)), dtype)
    for length in (3, 70):
        x = np.take_along_axis(both, rng.integers(0, 2, (len(both), length)), axis=1)
        wide = x.astype(float if is_float else ow.int64)
        total, mean, *others = on(back_end, only_for(dtype, reductions))(x)
        for name, got in zip(REDUCTIONS[2:], others, strict=True):  # either zero is the extreme of the two
            np.testing.assert_array_equal(got.astype(wide.dtype), getattr(np, name)(wide, -1), name)
        for got, count in ((total, 1), (mean, length)):
            wanted = wide.sum(-1) / count
            close = abs(got.astype(float) - wanted) <= 1e-6 * abs(wide).sum(-1) / count
            assert (close | (ulp_error(got, wanted) <= 1) if got.dtype in ow.dtypes.FLOATS else got == wanted).all()


def rejoined(x):
    return ow.concatenate(ow.split(x, 2)[::-1])


@cases([], [ow.float32, ow.float16, ow.bfloat16])
def test_splitting_and_joining_keep_every_bit(back_end, dtype):
    x = with_neighbours(edges(dtype))
    same_bits(on(back_end, only_for(dtype, rejoined))(x), np.roll(x, len(x) // 2))


@cases([ow.float32], chips=[A950])
def test_a_subnormal_probability(back_end, dtype):
    x, target = np.log(np.array([0.2, 0.3, 0.5], dtype)), np.array([1e-40, 0.5, 0.5], dtype)
    exact = target * (np.log(target.astype(float)) - x)
    call = on(back_end, ops.kl_div_v2)
    np.testing.assert_allclose(call(x, target, reduction="none")[:2], exact[:2], rtol=1e-6)
    np.testing.assert_allclose(call(x, target), exact.mean(), rtol=1e-6)
    np.testing.assert_allclose(call(x[:1].repeat(3), target[:1].repeat(3)), exact[0], rtol=1e-6)
