import math

import mpmath as mp
import numpy as np
import pytest
import torch
from support import HALVES, as_array, as_tensor, every_value, same_bits, twice, worst_ulp

import opwright as ow
from opwright import ops
from opwright.check.ulp import ulp_error

WHOLE = [ow.int8, ow.uint8, ow.int16, ow.int32, ow.int64]


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(("operator", "exact"), [(ops.sinh, np.sinh), (ops.asin, np.arcsin)])
def test_every_16_bit_input(operator, exact, dtype):
    x = every_value(dtype)
    errors = ulp_error(operator(x), exact(x.astype(float)))
    print(f"{errors.max():.4f} ULP, {np.sum(errors > 0.5)} not correctly rounded")
    assert errors.max() <= 1
    assert np.mean(errors <= 0.5) >= 0.999


def test_sinh_is_finite_for_as_long_as_its_value_is():
    same_bits(ops.sinh(np.full(17, 89, np.float32)), np.full(17, ops.sinh(np.float32(89))))
    assert ops.sinh(np.float32(89)) == pytest.approx(2.2448e38, rel=1e-4)
    edge = np.float32(89.41598)
    assert np.isfinite(ops.sinh(edge)) and ops.sinh(edge + np.float32(2e-5)) == np.inf


@pytest.mark.parametrize("dtype", [ow.float32, ow.float64, *HALVES])
@pytest.mark.parametrize("operator", [ops.sinh, ops.asin])
def test_bits_do_not_depend_on_length_or_position(operator, dtype, rng):
    x = rng.uniform(-1, 1, 16 * 1024 + 5).astype(dtype)
    whole = operator(x)
    for start, length in [(0, 0), (3, 1), (1, 7), (5, 33), (2, 1024), (7, 4099)]:
        same_bits(twice(operator, x[start : start + length]), whole[start : start + length])


def test_sinh_custom_is_its_formula_in_float16():
    x = every_value(ow.float16)
    e = np.exp(x.astype(float)).astype(np.float16)
    formula = (e - np.float16(1) / e) * np.float16(0.5)
    got = ops.sinh_custom(x)
    differs = (got != formula) & ~np.isnan(formula)
    # exp is rounded from float32, so it may fall on the other side of a near tie.
    assert np.all(ulp_error(e[differs], np.exp(x[differs].astype(float))) > 0.499)
    assert np.isnan(got).sum() == np.isnan(formula).sum()
    assert np.sum((got == 0) & (x != 0)) == 7167
    assert ops.sinh_custom(np.float16(11.5)) == np.inf


@pytest.mark.parametrize("dtype", [ow.float32, ow.float16, ow.float64])
def test_asin_with_agent_is_its_formula(dtype):
    taylor = [float(c) for c in mp.taylor(mp.asin, 0, 17)]
    x = np.linspace(-1, 1, 20_001).astype(dtype)
    wide = x.astype(float)
    series = np.polynomial.Polynomial(taylor)
    formula = np.where(abs(wide) < 0.5**0.5, series(wide), np.sign(wide) * (np.pi / 2 - series(np.sqrt(1 - wide**2))))
    got = ops.asin_with_agent(x)
    assert got.dtype == dtype
    # 1 - x² cancels near 1, so the formula's own rounding is largest there.
    np.testing.assert_allclose(got, formula, rtol=0, atol=20 * np.finfo(ow.float32).eps + (dtype == ow.float16) * 5e-4)
    if dtype != ow.float16:
        assert 2.3e-5 < abs(got - np.arcsin(wide)).max() < 2.5e-5


@pytest.mark.parametrize("operator", [ops.asin, ops.asin_with_agent])
@pytest.mark.parametrize("dtype", [*WHOLE, ow.bool_])
def test_whole_numbers_give_float32_as_in_pytorch(operator, dtype):
    extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max] if dtype in WHOLE else []
    x = np.array([0, 1, -1, 2, 16, 2**32, 2**32 + 1, *extremes]).astype(dtype)
    same_bits(twice(operator, x), as_array(torch.asin(as_tensor(x))))


@pytest.mark.parametrize("operator", [ops.asin, ops.asin_with_agent])
@pytest.mark.parametrize("dtype", [ow.float32, ow.float64])
def test_asin_at_and_beyond_its_ends(operator, dtype):
    computed_in = dtype if operator is ops.asin else ow.float32
    above = np.nextafter(computed_in.type(1), computed_in.type(2))
    x = np.array([0, -0.0, 1, -1, above, -above, np.inf, np.nan], dtype)
    wanted = np.array([0, -0.0, math.pi / 2, -math.pi / 2, *[np.nan] * 4], computed_in)
    same_bits(operator(x), wanted.astype(dtype))


@pytest.mark.parametrize(
    ("operator", "dtype"),
    [(ops.sinh_custom, ow.float32), (ops.asin_with_agent, ow.bfloat16), (ops.sinh, ow.int32), (ops.asin, np.complex64)],
)
def test_other_dtypes_are_refused(operator, dtype):
    with pytest.raises(TypeError, match=f"x is {np.dtype(dtype)}, but it takes .*float16"):
        operator(np.ones(3, dtype))


def test_ulp_error_counts_steps():
    one, largest = np.float32(1), np.finfo(np.float32).max
    assert worst_ulp([np.nextafter(one, np.float32(2))], [1.0]) == 1
    assert worst_ulp([one], [1 - 2**-24]) == 1
    assert worst_ulp([np.float32(0)], [2.0**-148]) == 2
    assert worst_ulp([np.float32(np.inf)], [float(largest)]) == 1
    assert worst_ulp([np.float32(np.inf)], [1e50]) == 0
    assert worst_ulp([np.float32(np.nan)], [1.0]) == worst_ulp([one], [np.nan]) == np.inf
