"""The ten operators on simulated chips, against PyTorch, TensorFlow's record and their own fixed formulas."""

import functools
import math

import mpmath
import numpy as np
import pytest
import torch
from support import SPECIALS, TESTS, every_value, within_tolerance

import opwright as ow
from opwright import ops

SOCS = ["ascend910b", "ascend910_93", "ascend950"]
USUAL = [ow.float32, ow.float16, ow.bfloat16]
WHOLE = [ow.int8, ow.uint8, ow.int16, ow.int32, ow.int64, ow.bool_]
SIZES = [0, 1, 7, 1024, 16 * 1024, 2049, 100_003, 1_500_007]  # up to many tiles on every core
DTYPES = dict.fromkeys(ops.__all__, USUAL) | {
    "sinh_custom": [ow.float16],
    "asin": [*USUAL, *WHOLE],
    "asin_with_agent": [ow.float32, ow.float16, ow.float64, *WHOLE],
}
QUICK = {
    ("sinh", "ascend910_93", "float32"),
    ("sinh_custom", "ascend910b", "float16"),
    ("asin", "ascend950", "bfloat16"),
    ("asin_with_agent", "ascend910b", "float64"),
    ("asin_with_agent", "ascend910b", "int8"),
    ("asin_with_agent", "ascend910b", "int64"),
    ("acosh_grad", "ascend910b", "float16"),
    ("acosh_grad_v2", "ascend910b", "float32"),
    ("apply_proximal_adagrad", "ascend910b", "bfloat16"),
    ("inplace_apply_proximal_adagrad", "ascend950", "float32"),
    ("kl_div", "ascend950", "float16"),
}


def everywhere(*names):
    cases = [(name, soc, dtype) for name in names for soc in SOCS for dtype in DTYPES[name]]
    slow = [pytest.mark.exhaustive]
    return pytest.mark.parametrize(
        ("name", "soc", "dtype"),
        [pytest.param(n, s, d, id=f"{n}-{s}-{d}", marks=[] if (n, s, d.name) in QUICK else slow) for n, s, d in cases],
    )


def on(name, soc):
    return getattr(ops, name).on(f"sim:{soc}")


def values(rng, size, dtype, low, high):
    x = rng.uniform(low, high, size)
    x[: len(SPECIALS)] = SPECIALS[:size] if size > 100 else x[: len(SPECIALS)]
    return x.astype(dtype)


def wide(x):
    return torch.from_numpy(x.astype(float))


@everywhere("sinh")
def test_sinh(name, soc, dtype, rng):
    for x in [*(values(rng, size, dtype, -12, 12) for size in SIZES), np.array([89.4, -89.4, 89.5], dtype)]:
        within_tolerance(on(name, soc)(x), wide(x).sinh())


@everywhere("sinh_custom")
def test_sinh_custom_is_its_formula_but_for_reciprocals_error(name, soc, dtype, rng):
    for x in [*(values(rng, size, dtype, -9, 9) for size in SIZES), every_value(dtype), np.zeros((8, 2048), dtype)]:
        e = np.exp(x.astype(float)).astype(dtype)
        formula = ((e - 1 / e) * dtype.type(0.5)).astype(float)
        got = on(name, soc)(x).astype(float)
        finite = np.isfinite(formula) & np.isfinite(got)
        allowed = 2.0**-9 * (1 + abs(formula) + 0.5 / e.astype(float))
        assert np.all(abs(got - formula)[finite] <= allowed[finite])
        np.testing.assert_array_equal(got[~finite], formula[~finite])


@everywhere("asin", "asin_with_agent")
def test_asin(name, soc, dtype, rng):
    series = np.polynomial.Polynomial([float(c) for c in mpmath.taylor(mpmath.asin, 0, 17)])
    for size in SIZES:
        x = rng.integers(-2, 3, size).astype(dtype) if dtype in WHOLE else values(rng, size, dtype, -1.05, 1.05)
        if dtype == ow.int64 and size > 2:
            x[:2] = 2**32, 2**32 + 1
        w, got = x.astype(float), on(name, soc)(x)
        formula = np.where(abs(w) < 0.5**0.5, series(w), np.sign(w) * (np.pi / 2 - series(np.sqrt(1 - w * w))))
        assert got.dtype == (ow.float32 if dtype in WHOLE else dtype)
        steep = (dtype == ow.float64) & (abs(abs(w) - 1) < 1e-6)  # where rounding to float32 is the whole error
        within_tolerance(got[~steep], (wide(x).asin().numpy() if name == "asin" else formula)[~steep])


@everywhere("acosh_grad", "acosh_grad_v2")
def test_acosh_grad(name, soc, dtype, rng):
    for size in SIZES:
        y, dy = values(rng, size, dtype, 0, 20), rng.normal(size=size).astype(dtype)
        s = y.astype(float) / 8
        v = sum(s**n / math.factorial(n) for n in (1, 3, 5, 7))
        v = functools.reduce(lambda v, _: 2 * v * np.sqrt(v * v + 1), range(3), v)
        v = np.copysign(v, s) if name == "acosh_grad" else wide(y).sinh().numpy()
        within_tolerance(on(name, soc)(y, dy), dy.astype(float) / v)


@everywhere("apply_proximal_adagrad", "inplace_apply_proximal_adagrad")
def test_proximal_adagrad(name, soc, dtype, rng):
    for size in SIZES[1:]:
        for lr, l1, l2 in [(0.25, 0.5, 0.125), (0.5, 0, 2)]:
            var, accum, grad = (rng.uniform(low, 1, size).astype(dtype) for low in (-1, 0.1, -1))
            total = accum.astype(float) + grad.astype(float) ** 2
            eta = lr / np.sqrt(total)
            prox = var.astype(float) - eta * grad.astype(float)
            on(name, soc)(var, accum, lr, l1, l2, grad)
            within_tolerance(accum, total)
            within_tolerance(var, np.sign(prox) * np.maximum(abs(prox) - eta * l1, 0) / (1 + eta * l2))


@pytest.mark.parametrize("run", [0, *(pytest.param(run, marks=pytest.mark.exhaustive) for run in range(1, 6))])
def test_proximal_adagrad_meets_the_dual_benchmark_against_tensorflow(run):
    with np.load(TESTS / "data" / "proximal_adagrad_tf.npz") as file:
        recorded = {name.split("_", 1)[1]: file[name] for name in file if name.startswith(f"{run}_")}
    var, accum = recorded["var"].copy(), recorded["accum"].copy()
    exact, total, (lr, l1, l2) = var.astype(float), accum.astype(float), recorded["hyper"].astype(ow.float32).tolist()
    for grad in recorded["grads"]:
        on("inplace_apply_proximal_adagrad", "ascend950")(var, accum, lr, l1, l2, grad)
        total = total + grad.astype(float) ** 2
        eta = lr / np.sqrt(total)
        exact = np.sign(exact - eta * grad) * np.maximum(abs(exact - eta * grad) - eta * l1, 0) / (1 + eta * l2)
    for ours, theirs, golden in [(var, recorded["var_out"], exact), (accum, recorded["accum_out"], total)]:
        mare = [np.max(abs(result - golden) / (abs(golden) + 1e-7)) for result in (ours, theirs)]
        assert mare[0] <= 10 * mare[1]


@everywhere("kl_div", "kl_div_v2")
def test_kl_div(name, soc, dtype, rng):
    for shape in [*((size,) for size in SIZES), (0, 3), (3, 0), (), (37, 11, 271)]:
        x, target = np.asarray(np.log(rng.random(shape)), dtype), np.asarray(rng.random(shape), dtype)
        for options in [{}, {"log_target": True}][: 1 + (name == "kl_div_v2")]:
            given = np.asarray(np.log(target.astype(float) + 1e-3), dtype) if options else target
            losses = torch.nn.functional.kl_div(wide(x), wide(given), reduction="none", **options)
            divisors = {"sum": 1, "mean": x.size, "batchmean": shape[0] if shape else 1}
            for reduction, wanted in [("none", losses), *((r, losses.sum() / d) for r, d in divisors.items())]:
                within_tolerance(
                    on(name, soc)(x, given, reduction=reduction, **options), wanted, f"{reduction} {shape}"
                )


def test_masked_logits_give_a_finite_loss():
    x, target = np.array([0, -np.inf], ow.float16), np.array([1, 0], ow.float16)
    assert on("kl_div", "ascend950")(x, target, reduction="sum") == 0


def test_tensors_and_out_work_as_on_the_cpu():
    x, out = torch.linspace(-1, 1, 12).reshape(3, 4).T, torch.zeros(4, 3)
    assert on("sinh", "ascend910_93")(x, out=out) is out
    torch.testing.assert_close(out, x.sinh())
    with pytest.raises(ow.ArgumentTypeError, match="x is float64, but it takes float32, float16 or bfloat16"):
        on("sinh", "ascend910_93")(x.double())
    with pytest.raises(ow.ArgumentError, match="at most 8 dimensions"):
        on("sinh", "ascend910_93")(np.zeros((1,) * 9, ow.float32))
