import mpmath as mp
import numpy as np
import pytest
import torch
from support import HALVES, SPECIALS, USUAL, every_value, random_bits, same_bits, worst_ulp, worst_ulp_by_mpmath

import opwright as ow
from opwright import ops


def exact(y, dy):
    """Past 700, float64's own sinh would overflow, while the result in 32 bits or fewer has long been 0."""
    wide = y.astype(float)
    return dy.astype(float) / np.sinh(np.where(np.isinf(wide), wide, np.clip(wide, -700, 700)))


@pytest.mark.parametrize("dtype", USUAL)
def test_acosh_grad_is_its_formula_step_for_step(dtype, rng):
    y, dy = (np.concatenate([rng.uniform(-45, 45, 5000), SPECIALS]).astype(dtype) for _ in range(2))
    f = np.float32
    s = y.astype(f) / f(8)
    v = s * (f(1) + s * s * (f(1 / 6) + s * s * (f(1 / 120) + s * s / f(5040))))
    for _ in range(3):
        v = f(2) * v * np.sqrt(v * v + f(1))
    same_bits(ops.acosh_grad(y, dy), (dy.astype(f) / v).astype(dtype))


@pytest.mark.parametrize(("y", "error"), [(8, 1.4e-5), (20, 0.014), (40, 0.54)])
def test_acosh_grad_keeps_the_older_operators_error(y, error):
    its_sinh = 1 / ops.acosh_grad(np.float32(y), np.float32(1))
    assert 1 - its_sinh / np.sinh(y) == pytest.approx(error, rel=0.06)


def test_v2_in_float32(rng):
    y = np.concatenate([random_bits(rng, ow.float32, 200_000), *(rng.uniform(-r, r, 300_000) for r in (1, 10, 200))])
    y = y.astype(np.float32)
    at_the_top_of_a_binade = (np.sinh(y.astype(float)) * 1.9999995).astype(np.float32)
    for dy in (random_bits(rng, ow.float32, y.size), at_the_top_of_a_binade, np.ones_like(y)):
        assert worst_ulp(ops.acosh_grad_v2(y, dy), exact(y, dy)) <= 3


@pytest.mark.exhaustive
def test_v2_for_every_float32_y():
    """A relative error counts for the most ULP just below a power of two, so dy puts the result there."""
    worst, chunk = 0, np.arange(2**17, dtype=np.uint32)
    for start in range(0, int(np.float32(256).view(np.uint32)), chunk.size):
        y = (chunk + np.uint32(start)).view(np.float32)
        fraction, exponent = np.frexp(np.sinh(y.astype(float)))
        dy = np.ldexp(fraction * 1.9999995, np.clip(exponent, -100, 126)).astype(np.float32)
        worst = max(worst, worst_ulp(ops.acosh_grad_v2(y, dy), exact(y, dy)))
    print(f"acosh_grad_v2: {worst:.3f} ULP")
    assert worst <= 3


def test_v2_in_float64(rng):
    y = np.concatenate([rng.uniform(-r, r, 1000) for r in (1e-200, 1, 25, 1400)])
    dy = rng.uniform(-2, 2, y.size) * np.where(abs(y) > 600, 1e300, 1)
    assert worst_ulp_by_mpmath(ops.acosh_grad_v2(y, dy), lambda y, dy: dy / mp.sinh(y), y, dy) <= 3


@pytest.mark.parametrize("dtype", HALVES)
def test_v2_for_every_16_bit_y(dtype, rng):
    y = every_value(dtype)
    for dy in (np.ones_like(y), *(rng.permutation(y) for _ in range(8))):
        assert worst_ulp(ops.acosh_grad_v2(y, dy), exact(y, dy)) <= 1


@pytest.mark.parametrize("operator", [ops.acosh_grad, ops.acosh_grad_v2])
def test_zeros_and_infinities_divide_as_in_ieee(operator):
    y, dy = np.array([[0, -0.0, 0, np.inf, -np.inf, np.inf, 1], [1, 1, 0, 1, 1, np.inf, -0.0]], np.float32)
    same_bits(operator(y, dy), np.array([np.inf, -np.inf, np.nan, 0, -0.0, np.nan, -0.0], np.float32))


def test_v2_is_pytorchs_gradient_of_acosh():
    x = torch.linspace(1.1, 50, 100, dtype=torch.float64, requires_grad=True)
    y, dy = torch.acosh(x), torch.linspace(-1, 1, 100, dtype=torch.float64)
    y.backward(dy)
    torch.testing.assert_close(ops.acosh_grad_v2(y.detach(), dy), x.grad, rtol=1e-14, atol=0)


def test_shapes_and_dtypes_must_agree():
    y = np.ones(3, np.float32)
    with pytest.raises(ValueError, match=r"dy has shape \(1,\) and y has shape \(3,\).*does not broadcast"):
        ops.acosh_grad(y, y[:1])
    with pytest.raises(TypeError, match="y is float32 and dy is float16"):
        ops.acosh_grad_v2(y, y.astype(np.float16))
    with pytest.raises(TypeError, match="y is float64"):
        ops.acosh_grad(y.astype(float), y.astype(float))
