import numpy as np
import pytest
import torch
from support import TESTS, USUAL, same_bits

import opwright as ow
from opwright import ops
from opwright.native import jit

step = ops.inplace_apply_proximal_adagrad


def state(count=5, dtype=np.float32):
    return np.linspace(-1, 1, count).astype(dtype), np.full(count, 0.1, dtype), np.linspace(2, -1, count).astype(dtype)


@pytest.mark.parametrize("operator", [step, ops.apply_proximal_adagrad])
@pytest.mark.parametrize("run", range(6))
def test_it_matches_tensorflow(operator, run):
    with np.load(TESTS / "data" / "proximal_adagrad_tf.npz") as file:
        recorded = {name.split("_", 1)[1]: file[name] for name in file if name.startswith(f"{run}_")}
    var, accum = recorded["var"], recorded["accum"]
    for grad in recorded["grads"]:
        operator(var, accum, *recorded["hyper"], grad)
    np.testing.assert_allclose(accum, recorded["accum_out"], rtol=3e-7)
    np.testing.assert_allclose(var, recorded["var_out"], rtol=2e-6, atol=3e-7)
    np.testing.assert_array_equal(var == 0, recorded["var_out"] == 0)


@pytest.mark.parametrize("dtype", USUAL)
@pytest.mark.parametrize("l1", [0, 0.7])
@pytest.mark.parametrize("count", [1, 7, 16, 47, 48, 49, 1024, 50_001])
def test_it_computes_in_float32_and_rounds_once(dtype, l1, count):
    var, accum, grad = state(count, dtype)
    v, a, g, lr, shrink, l2 = (np.asarray(x).astype(np.float32) for x in (var, accum, grad, 0.3, l1, 0.2))
    a = a + g * g
    eta = lr / np.sqrt(a)
    prox = v - eta * g
    v = np.sign(prox) * np.maximum(abs(prox) - eta * shrink, 0) / (1 + eta * l2)
    step(var, accum, 0.3, l1, 0.2, grad)
    same_bits(var, v.astype(dtype))
    same_bits(accum, a.astype(dtype))


def test_the_ports_are_the_arguments_themselves():
    var, accum, grad = state()
    for _ in range(2):
        first, second = step(var, accum, 0.1, 0, 0, grad, use_locking=True)
        assert first is var and second is accum
        assert ops.apply_proximal_adagrad(var, accum, 0.1, 0, 0, grad) is var


@pytest.mark.parametrize(
    "form", [np.float32, np.float64, np.array, lambda x: np.array([[x]], np.float16), torch.tensor, lambda x: [x]]
)
def test_scalars_take_any_form(form):
    (var, accum, grad), (plain_var, plain_accum, _) = state(), state()
    for lr in (0.5, 0.25, 0.125):
        step(var, accum, form(lr), form(0.5), form(0.25), grad)
        step(plain_var, plain_accum, lr, 0.5, 0.25, grad)
    same_bits(var, plain_var)


def test_new_values_and_lengths_compile_nothing():
    var, accum, grad = state()
    step(var, accum, 0.1, 0.1, 0.1, grad)
    compiled = len(jit._loaded)
    for count, lr, l1 in [(9, 1, 0), (100_000, np.float32(0.2), 0.5), (1, np.array(3.0), 0.0)]:
        var, accum, grad = state(count)
        step(var, accum, lr, l1, 0, grad)
    assert len(jit._loaded) == compiled


@pytest.mark.parametrize(
    ("scalars", "message"),
    [
        ((0.0, 0.0, 0.0), "lr is 0, but lr > 0 is required"),
        ((-1.0, 0.0, 0.0), "lr is -1, but lr > 0"),
        ((0.1, -0.01, 0.0), "l1 is -0.01, but l1 >= 0 is required. Nothing was updated"),
        ((0.1, 0.0, -2.0), "l2 is -2, but l2 >= 0"),
        ((1e-50, 0.0, 0.0), "lr is 1e-50, which is 0 in float32"),
        ((np.nan, 0.0, 0.0), "lr is nan"),
        ((0.1, np.nan, 0.0), "l1 is nan"),
        ((0.1, 0.0, np.nan), "l2 is nan"),
        ((np.ones(2), 0.0, 0.0), r"lr has shape \(2,\)"),
    ],
)
def test_bad_scalars_change_nothing(scalars, message):
    var, accum, grad = state()
    step(var.copy(), accum.copy(), 0.1, 0.0, 0.0, grad)  # a shortcut must refuse them too
    with pytest.raises(ValueError, match=message):
        step(var, accum, *scalars, grad)
    with pytest.raises(ValueError, match=message):
        step.reference(var, accum, *scalars, grad)
    same_bits([var, accum], state()[:2])


@pytest.mark.parametrize("l1", [0, 0.1])
@pytest.mark.parametrize("l2", [0, 0.1])
def test_var_becomes_nan_where_the_accumulator_is_not_positive(l1, l2):
    var, accum, grad = np.array([[1, 1, 1, 1, 1], [0, -4, -5, np.nan, 1], [0, 2, 2, 1, 1]], np.float32)
    step(var, accum, 0.1, l1, l2, grad)
    assert np.isnan(var).tolist() == [True, True, True, True, False]


def test_empty_tensors_and_float64():
    var, accum, grad = state(0)
    with pytest.raises(ValueError, match=r"var has shape \(0,\).*at least one element"):
        step(var, accum, 0.1, 0, 0, grad)
    var, accum, grad = state(3, np.float64)
    with pytest.raises(ow.ArgumentTypeError, match="var is float64"):
        step(var, accum, 0.1, 0, 0, grad)
    wanted = var - 0.1 / np.sqrt(accum + grad**2) * grad
    same_bits(ops.apply_proximal_adagrad(var, accum, 0.1, 0, 0, grad), wanted)
