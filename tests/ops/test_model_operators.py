"""The operators of cann-bench and the distillation loss, against PyTorch in float64."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import SPECIALS, as_tensor, within_tolerance

import opwright as ow
from opwright import ops

SLOW = pytest.mark.exhaustive
EVERYWHERE = pytest.mark.parametrize(
    ("on", "dtype"),
    [
        *(("cpu", dtype) for dtype in (ow.float32, ow.float16, ow.bfloat16)),
        ("sim:ascend910b", ow.float16),
        *(pytest.param("sim:ascend910b", dtype, marks=SLOW) for dtype in (ow.float32, ow.bfloat16)),
        *(pytest.param("sim:ascend950", dtype, marks=SLOW) for dtype in (ow.float32, ow.float16, ow.bfloat16)),
    ],
    ids=str,
)


def wide(x):
    return torch.from_numpy(x.astype(float))


def values(rng, dtype, *shape, reach=12):
    return rng.uniform(-reach, reach, shape).astype(dtype)


@EVERYWHERE
@pytest.mark.long_on_chips
def test_activations(on, dtype, rng):
    x = np.concatenate([values(rng, dtype, 3000), np.array([*SPECIALS, 30, -30, 100, -100, 6e4, -6e4], dtype)])
    within_tolerance(ops.sigmoid.on(on)(x), wide(x).sigmoid())
    finite = wide(x).clamp(-1e30, 1e30)  # at an infinity, PyTorch multiplies it by 0
    within_tolerance(ops.mish.on(on)(x), F.mish(finite).where(wide(x) != np.inf, np.inf))
    for approximate in ("none", "tanh"):
        expected = F.gelu(finite, approximate=approximate).where(wide(x) != np.inf, np.inf)
        within_tolerance(ops.gelu.on(on)(x, approximate=approximate), expected)
    within_tolerance(ops.exp.on(on)(x), wide(x).exp())
    within_tolerance(ops.exp.on(on)(x, base=10, scale=0.25, shift=-1), 10 ** (0.25 * wide(x) - 1))


def test_gelu_keeps_its_digits_where_it_is_tiny():
    x = np.linspace(-12, -3, 500, dtype=np.float32)
    np.testing.assert_allclose(ops.gelu(x), wide(x) * torch.special.log_ndtr(wide(x)).exp(), rtol=3e-5)


@EVERYWHERE
def test_swi_glu(on, dtype, rng):
    for shape, dim in [((7, 286), -1), ((900, 2), 1), ((6, 501), 0), ((3, 4, 35), -2)]:
        x = values(rng, dtype, *shape)
        gate, value = wide(x).chunk(2, dim)
        within_tolerance(ops.swi_glu.on(on)(x, dim=dim), F.silu(gate) * value)


@EVERYWHERE
def test_masked_scale(on, dtype, rng):
    x = values(rng, dtype, 7, 143)
    for kind in (ow.int8, ow.float32) if on != "cpu" else (ow.int8, ow.uint8, ow.bool_, ow.bfloat16, ow.float32):
        mask = rng.integers(0, 3, x.shape).astype(kind)
        y = ops.masked_scale.on(on)(x, mask, scale=1.25)
        assert y.dtype == dtype
        within_tolerance(y, wide(x) * wide(mask) * 1.25)


@pytest.mark.parametrize("on", ["cpu", "sim:ascend910b"])
@pytest.mark.parametrize("dtype", [ow.int8, ow.int64, ow.float16], ids=str)
def test_maximum(on, dtype, rng):
    a, b = (rng.integers(0, 256, (9, n * dtype.itemsize), np.uint8).view(dtype) for n in (143, 143))
    for other in (b, b[0], b[:, :1]):
        np.testing.assert_array_equal(ops.maximum.on(on)(a, other), torch.maximum(as_tensor(a), as_tensor(other)))


@EVERYWHERE
def test_softmax(on, dtype, rng):
    for shape, dim in [((7, 143), -1), ((900, 2), 1), ((60, 501), 0), ((2, 30011), 1), ((), 0), ((0, 5), 1)]:
        x = values(rng, dtype, *shape, reach=6) + dtype.type(100)
        x = np.where(rng.random(shape) < 0.1, -np.inf, x).astype(dtype)
        got = np.asarray(ops.softmax.on(on)(x, dim=dim))
        np.testing.assert_allclose(
            got.astype(float), wide(x).softmax(dim), 2**-7 if dtype == ow.bfloat16 else 2**-10, 1e-7
        )


@EVERYWHERE
def test_rms_norm(on, dtype, rng):
    for shape in [(5, 7, 143), (900, 2), (2, 30011)]:
        x, gamma = values(rng, dtype, *shape), values(rng, dtype, shape[-1])
        within_tolerance(ops.rms_norm.on(on)(x, gamma, epsilon=0.5), F.rms_norm(wide(x), shape[-1:], wide(gamma), 0.5))
    with pytest.raises(ow.ArgumentError, match="is required"):
        ops.rms_norm.on(on)(x, x)


@EVERYWHERE
def test_dynamic_quant(on, dtype, rng):
    for shape in [(5, 7, 143), (900, 2), (2, 30011)]:
        x = values(rng, dtype, *shape)
        x[0] = 0
        single = as_tensor(x).float()
        scale = single.abs().amax(-1).clamp(min=1e-12) / 127
        y, found = ops.dynamic_quant.on(on)(x)
        np.testing.assert_array_equal(found, scale, strict=True)
        np.testing.assert_array_equal(y, (single / scale[..., None]).round().to(torch.int8), strict=True)


@EVERYWHERE
@pytest.mark.parametrize("maximize", [False, True])
def test_apply_adam_w(on, dtype, maximize, rng):
    var, grad, m, v = values(rng, dtype, 4, 1001, reach=1)
    weight = wide(var)
    weight.grad = wide(grad)
    optimizer = torch.optim.AdamW([weight], 0.5, (0.75, 0.875), 1e-3, 0.25)
    optimizer.state[weight] = {"step": torch.tensor(4.0), "exp_avg": wide(m), "exp_avg_sq": wide(abs(v))}
    optimizer.step()
    options = {"lr": 0.5, "beta1": 0.75, "beta2": 0.875, "weight_decay": 0.25, "epsilon": 1e-3, "step": 5}
    got = ops.apply_adam_w.on(on)(var, grad, m, abs(v), **options, maximize=maximize)
    within_tolerance(got, 2 * wide(var) - weight if maximize else weight)


def kl_of_softmaxes(student, teacher, temperature):
    p = (teacher / temperature).softmax(-1)
    terms = torch.where(p > 0, p * (p.log() - (student / temperature).log_softmax(-1)), 0)
    return terms.sum(-1).mean() * temperature**2


@EVERYWHERE
@pytest.mark.long_on_chips
def test_distillation_loss(on, dtype, rng):
    for shape in [(5,), (300, 10), (2, 3, 700), (3, 20011)]:
        student, teacher = values(rng, dtype, 2, *shape)
        within_tolerance(
            ops.distillation_loss.on(on)(student, teacher, 2), kl_of_softmaxes(wide(student), wide(teacher), 2)
        )
        student[..., 1:3] = teacher[..., 2:4] = -np.inf
        assert ops.distillation_loss.on(on)(student, teacher, 0.5) == np.inf
        teacher[..., 1] = -np.inf
        loss = ops.distillation_loss.on(on)(student, teacher, 0.5)
        assert np.isfinite(loss)
        within_tolerance(loss, kl_of_softmaxes(wide(student), wide(teacher), 0.5))


@pytest.mark.parametrize("dtype", [ow.float32, ow.bfloat16, ow.float64], ids=str)
def test_activations_and_their_slopes_reach_their_limits(dtype):
    x = np.array([-np.inf, -1e20, 1e20, np.inf], dtype)
    expected = np.maximum(x, dtype.type(0))
    for operator, options in [(ops.gelu, {}), (ops.gelu, {"approximate": "tanh"}), (ops.mish, {})]:
        np.testing.assert_array_equal(operator(x, **options), expected)
        np.testing.assert_array_equal(operator.gradient()(x, np.ones_like(x), **options).astype(float), [0, 0, 1, 1])
    np.testing.assert_array_equal(ops.swi_glu(np.concatenate([x, np.ones_like(x)])), expected)


@pytest.mark.parametrize("on", ["cpu", "sim:ascend910b"])
def test_huge_and_tiny_rows_keep_their_formulas(on):
    sizes = np.array([[1e-42], [1e-30], [1e-13], [1], [1e20], [8e37]], np.float32)
    x, gamma = sizes * np.float32([1, -0.25, 4, 0]), np.ones(4, np.float32)
    for epsilon in (0.0, 1e-6):
        expected = F.rms_norm(wide(x), [4], eps=epsilon)
        np.testing.assert_allclose(ops.rms_norm.on(on)(x, gamma, epsilon=epsilon), expected, 1e-6, 1e-44)
    y, scale = ops.dynamic_quant.on(on)(x)
    np.testing.assert_array_equal(y, [[32, -8, 127, 0]] * len(x))
    np.testing.assert_allclose(scale, wide(x).abs().amax(-1) / 127, 1e-6, 1e-45)


@pytest.mark.parametrize(("size", "seed"), [(1e12, 1e15), (1e-14, 1), (1e-16, 1e-25), (1e30, 1e30)])
def test_the_gradient_of_huge_and_tiny_rows(size, seed):
    x, grad = np.float32([[2 * size, size, size * 1e-20]]), np.float32([[seed, 0, 0]])
    exact = wide(x).requires_grad_()
    (expected,) = torch.autograd.grad(F.rms_norm(exact, [3], eps=0), exact, wide(grad))
    found = ops.rms_norm.gradient("x")(x, np.ones(3, np.float32), grad, epsilon=0)
    np.testing.assert_allclose(found, expected, 1e-5, 1e-15 * seed / size)


def test_a_product_that_overflows_on_the_way_does_no_harm():
    huge, zero = np.float32([1e30, -1e25]), np.zeros(2, np.float32)
    np.testing.assert_allclose(ops.masked_scale(huge, huge, scale=1e-30), [1e30, 1e20], 1e-6)
    assert ops.masked_scale(np.float32([1e-30]), np.float32([np.inf]), scale=1e-30) == np.inf
    moved = ops.apply_adam_w(zero, huge, zero, zero, lr=0.5, beta1=0.9, beta2=0.999, weight_decay=0)
    np.testing.assert_allclose(moved, [-0.5, 0.5], 1e-6)


def test_logits_that_are_masked_with_the_lowest_float():
    lowest = np.finfo(np.float32).min
    student, teacher = np.float32([[1, 2, lowest, lowest]]), np.float32([[2, 1, lowest, -np.inf]])
    expected = kl_of_softmaxes(wide(student[:, :2]), wide(teacher[:, :2]), 0.5)
    within_tolerance(ops.distillation_loss(student, teacher, 0.5), expected)
    assert ops.distillation_loss(np.full_like(teacher, -np.inf), teacher, 0.5) == np.inf


def test_a_row_that_is_all_masked_adds_no_loss():
    student, teacher = np.array([[[1, 2], [-np.inf] * 2], [[2, 1], [-np.inf] * 2]], np.float32)
    assert ops.distillation_loss(student, teacher, 1) == pytest.approx(np.tanh(0.5) / 2)
    with pytest.raises(ow.ArgumentError, match="temperature is 0, but temperature > 0 is required"):
        ops.distillation_loss(student, teacher, 0)
