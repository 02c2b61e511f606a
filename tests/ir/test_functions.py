"""The math functions, against mpmath and NumPy."""

import functools
import itertools
import runpy
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from support import ROOT, SPECIALS, random_bits, same_bits, worst_ulp, worst_ulp_by_mpmath

import opwright as ow
from opwright.ir import reference
from opwright.ir.expand import MissingFunctionError, expand
from opwright.ir.functions import FUNCTIONS, coefficients
from opwright.ir.node import Apply, Node, Parameter
from opwright.ir.walks import walk

# Each function's exact form, NumPy's form, and the largest argument of interest in float64.
EXACT = {
    "exp": (mp.exp, np.exp, (-750, 712)),
    "expm1": (mp.expm1, np.expm1, (-50, 712)),
    "log": (mp.log, np.log, (0, 1e308)),
    "exp2": (lambda x: 2**x, np.exp2, (-1080, 1030)),
    "log2": (lambda x: mp.log(x, 2), np.log2, (0, 1e308)),
    "sin": (mp.sin, np.sin, (-1e308, 1e308)),
    "cos": (mp.cos, np.cos, (-1e308, 1e308)),
    "tan": (mp.tan, np.tan, (-1e308, 1e308)),
    "acos": (mp.acos, np.arccos, (-1, 1)),
    "atan": (mp.atan, np.arctan, (-1e308, 1e308)),
    "asinh": (mp.asinh, np.arcsinh, (-1e308, 1e308)),
    "acosh": (mp.acosh, np.arccosh, (1, 1e308)),
    "atanh": (mp.atanh, np.arctanh, (-1, 1)),
    "erf": (mp.erf, scipy.special.erf, (-30, 30)),
    "erfc": (mp.erfc, scipy.special.erfc, (-30, 30)),
    "log10": (mp.log10, np.log10, (0, 1e308)),
    "log1p": (mp.log1p, np.log1p, (-1, 1e308)),
    "sinh": (mp.sinh, np.sinh, (-712, 712)),
    "cosh": (mp.cosh, np.cosh, (-712, 712)),
    "tanh": (mp.tanh, np.tanh, (-25, 25)),
    "asin": (mp.asin, np.arcsin, (-1, 1)),
    "sigmoid": (lambda x: 1 / (1 + mp.exp(-x)), lambda x: 1 / (1 + np.exp(-x)), (-750, 50)),
    "rsqrt": (lambda x: 1 / mp.sqrt(x), lambda x: 1 / np.sqrt(x), (0, 1e308)),
    "reciprocal": (lambda x: 1 / x, np.reciprocal, (-1e308, 1e308)),
}
BINARY = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "power": lambda a, b: a**b,
    "atan2": mp.atan2,
    "maximum": max,
    "minimum": min,
    "remainder": lambda a, b: a % b,
    "copysign": lambda a, b: abs(a) * mp.sign(b),
    "over_sinh": lambda a, x: a / mp.sinh(x),
}
PAIRS = {"power": np.power, "atan2": np.arctan2}
ROUNDINGS = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint}


@functools.cache
def operator_of(name):
    return ow.operator(lambda x: getattr(ow, name)(x))


def test_every_bound_is_tested():
    assert {name for name, function in FUNCTIONS.items() if function.max_ulp} == {*EXACT, *PAIRS, "over_sinh"}


@pytest.mark.parametrize("name", EXACT)
def test_float32_is_within_its_bound(name, rng):
    x = np.concatenate([random_bits(rng, ow.float32, 300_000), *(rng.uniform(-r, r, 200_000) for r in (1, 10, 110))])
    x = x.astype(np.float32)
    worst = worst_ulp(operator_of(name)(x), EXACT[name][1](x.astype(float)))
    print(f"{name}, float32: {worst:.3f} ULP")
    assert worst <= FUNCTIONS[name].max_ulp


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("dtype", [ow.float32, ow.float64])
def test_functions_of_two_arguments(name, dtype, rng):
    operator, wider = ow.operator(lambda a, b: getattr(ow, name)(a, b)), float if dtype == ow.float32 else np.longdouble
    edges = np.array(list(itertools.product([*SPECIALS, 2, -2, 3, -3, 0.5, 1e-40, 3e38], repeat=2))).T
    whole = rng.uniform(-9, 9, 50_000), rng.integers(-30, 30, 50_000)
    near_one = 1 + rng.normal(0, 1e-4, 50_000), rng.normal(0, 3e5, 50_000)
    for pair in (
        edges,
        whole,
        near_one,
        rng.uniform(-30, 30, (2, 300_000)),
        random_bits(rng, dtype, 10**5).reshape(2, -1),
    ):
        a, b = np.asarray(pair, dtype)
        got, exact = operator(a, b), PAIRS[name](a.astype(wider), b.astype(wider))
        special = ~np.isfinite(exact.astype(dtype)) | (exact == 0)
        same_bits(got[special], exact[special].astype(dtype))
        worst = (abs(got - exact) / np.spacing(abs(exact).astype(dtype)))[~special].max()
        print(f"{name}, {dtype}: {worst:.3f} ULP")
        assert worst <= FUNCTIONS[name].max_ulp


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_digits_are_kept_near_multiples_of_a_right_angle(name):
    x = (np.arange(1, 400_000) * (np.pi / 2)).astype(np.float32)
    assert worst_ulp(operator_of(name)(x), EXACT[name][1](x.astype(float))) <= FUNCTIONS[name].max_ulp


@pytest.mark.parametrize(("name", "exact"), [("lgamma", lambda x: mp.log(abs(mp.gamma(x)))), ("digamma", mp.digamma)])
@pytest.mark.parametrize("dtype", [ow.float32, ow.float64])
def test_the_gamma_functions(name, exact, dtype, rng):
    """Their error is absolute near their zeros."""
    x = np.concatenate([rng.uniform(-30, 30, 300), 10 ** rng.uniform(-30, 30, 100)]).astype(dtype)
    bound = 32 * np.finfo(dtype).eps
    np.testing.assert_allclose(operator_of(name)(x), [float(exact(mp.mpf(float(v)))) for v in x], bound, bound)


@pytest.mark.parametrize("name", ROUNDINGS)
@pytest.mark.parametrize("dtype", [ow.float16, ow.float32, ow.float64])
def test_rounding_is_exact(name, dtype, rng):
    x = np.concatenate([np.array(SPECIALS, dtype), np.arange(-9, 9, 0.25, dtype), random_bits(rng, dtype, 10_000)])
    same_bits(operator_of(name)(x), ROUNDINGS[name](x))


@pytest.mark.parametrize(("dtype", "reach"), [(ow.float32, 15), (ow.float64, 40)])
def test_the_normal_distribution_is_within_its_bound(dtype, reach, rng):
    for low in range(-reach, 9):
        x = rng.uniform(low, low + 1, 60).astype(dtype)
        assert worst_ulp_by_mpmath(operator_of("ndtr")(x), mp.ncdf, x) <= 16 + min(low, 0) ** 2
    same_bits(operator_of("ndtr")(np.array([-np.inf, np.inf, np.nan], dtype)), np.array([0, 1, np.nan], dtype))


def test_powers_of_two_are_exact():
    k = np.arange(-149, 128, dtype=np.float32)
    same_bits(operator_of("exp2")(k), np.ldexp(np.float32(1), k.astype(int)))
    same_bits(operator_of("log2")(np.ldexp(np.float32(1), k.astype(int))), k)


@pytest.mark.parametrize("name", ["log", "log2", "log10"])
def test_logarithms_are_within_their_bounds_near_one(name, rng):
    """There no exponent hides the error of the mantissa's logarithm, or of the constant that scales it."""
    x = np.append(rng.uniform(0.7, 1.4, 2000), 1.321400627662394)
    assert worst_ulp_by_mpmath(operator_of(name)(x), EXACT[name][0], x) <= FUNCTIONS[name].max_ulp


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", EXACT)
def test_every_float32_is_within_its_bound(name):
    worst, chunk = 0, np.arange(2**17, dtype=np.uint32)
    for start in range(0, 2**32, chunk.size):
        x = (chunk + np.uint32(start)).view(np.float32)
        worst = max(worst, worst_ulp(operator_of(name)(x), EXACT[name][1](x.astype(float))))
    print(f"{name}: {worst:.3f} ULP")
    assert worst <= FUNCTIONS[name].max_ulp


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("count", [600, pytest.param(50_000, marks=pytest.mark.exhaustive)])
def test_float64_is_within_its_bound(name, count, rng):
    exact, _, (low, high) = EXACT[name]
    x = np.concatenate([random_bits(rng, ow.float64, count), *(rng.uniform(-r, r, count) for r in (1, 25, 750))])
    x = np.concatenate([x, [5e-324, 1e-310, 709.78, 710.47, -745.1, np.nextafter(1, 0)]])
    x = x[(low < x) & (x < high)]
    worst = worst_ulp_by_mpmath(operator_of(name)(x), exact, x)
    print(f"{name}: {worst:.3f} ULP")
    assert worst <= FUNCTIONS[name].max_ulp


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("dtype", [ow.float32, ow.float64])
def test_special_values_follow_ieee(name, dtype):
    limits = np.finfo(dtype)
    x = np.array([*SPECIALS, limits.max, limits.min, limits.smallest_subnormal, -limits.smallest_subnormal], dtype)
    got, exact = operator_of(name)(x), EXACT[name][1](x.astype(float)).astype(dtype)
    special = ~np.isfinite(exact) | (exact == 0) | (abs(exact) == limits.smallest_subnormal)
    same_bits(got[special], exact[special])


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("dtype", [ow.float32, ow.float64])
def test_bits_do_not_depend_on_neighbours(name, dtype, rng):
    """A NaN sends the rest of its tile through the careful loop."""
    for reach in (1, 86, 700):
        x = rng.uniform(0 if "log" in name else -reach, reach, 4000).astype(dtype)
        same_bits(operator_of(name)(np.insert(x, 0, np.nan))[1:], operator_of(name)(x))


def evaluated(node, **values):
    return reference.evaluate([node], values, None)[node] if isinstance(node, Node) else node


@pytest.mark.parametrize("name", [*EXACT, *BINARY, "sqrt", "abs", "negative", "ndtr", *ROUNDINGS])
def test_derivatives(name):
    others = {"ndtr": mp.ncdf, "sqrt": mp.sqrt, "abs": abs, "negative": lambda x: -x} | dict.fromkeys(
        ROUNDINGS, mp.floor
    )
    exact = (BINARY | others).get(name) or EXACT[name][0]
    point = {"a": 0.7, "b": -0.3} if name in BINARY else {"a": 1.7 if name == "acosh" else 0.7}
    args = [Parameter(ow.float64, key) for key in point]
    partials = FUNCTIONS[name].derivative(*args, FUNCTIONS[name](*args))
    for place, partial in enumerate(partials):
        wanted = mp.diff(exact, tuple(point.values()), tuple(int(k == place) for k in range(len(point))))
        assert evaluated(partial, **point) == pytest.approx(float(wanted), rel=1e-12, abs=1e-15)


@pytest.mark.parametrize("name", ["sinh", "tanh", "asin", "sigmoid", "log1p"])
def test_a_back_end_with_exp_and_log_needs_no_bit_operations(name):
    has = {"add", "subtract", "multiply", "divide", "negative", "abs", "sqrt", "exp", "log", "copysign"}
    has = frozenset({*has, "where", "less", "equal"})
    (root,) = expand([FUNCTIONS[name](Parameter(ow.float64, "x"))], has)
    assert {node.op for node in walk([root]) if isinstance(node, Apply)} <= has
    x = np.concatenate([np.linspace(-0.99, 0.99, 200), [1e-30, 30, 710]])
    np.testing.assert_allclose(evaluated(root, x=x), EXACT[name][1](x), rtol=2e-15)


def test_a_back_end_without_the_parts_is_told_which_function():
    with pytest.raises(MissingFunctionError, match="exp"):
        expand([FUNCTIONS["exp"](Parameter(ow.float32, "x"))], frozenset({"add", "multiply"}))


@pytest.mark.exhaustive
def test_the_coefficients_are_those_that_the_script_fits():
    script = runpy.run_path(str(ROOT / "tools" / "fit_polynomials.py"))
    assert script["source"]() == Path(coefficients.__file__).read_text()
