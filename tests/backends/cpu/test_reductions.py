import numpy as np
import pytest
import torch
from support import USUAL, as_tensor, same_bits, twice, worst_ulp

import opwright as ow

SHAPES = [(1,), (7,), (1000, 3), (300, 33), (2, 3, 64), (5, 4097), (3, 70_001), (2**20 + 9,)]


@ow.operator
def softmax(x):
    e = ow.exp(x - ow.max(x, axis=-1, keepdims=True))
    return e / ow.sum(e, axis=-1, keepdims=True)


@ow.operator
def layer_norm(x, weight, *, eps: float = 1e-5):
    mean = ow.mean(x, -1, keepdims=True)
    scale = ow.rsqrt(ow.mean((x - mean) ** 2, -1, keepdims=True) + eps)
    return (x - mean) * scale * weight, mean, scale


@ow.operator
def total(x):
    return ow.sum(x)


@pytest.mark.parametrize("dtype", USUAL)
@pytest.mark.parametrize("shape", SHAPES)
def test_softmax(dtype, shape, rng):
    x = rng.normal(size=shape).astype(dtype)
    x.flat[1::5] = -np.inf
    assert worst_ulp(twice(softmax, x), torch.softmax(as_tensor(x).double(), -1)) <= (10 if dtype == ow.float32 else 1)


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_results_for_each_row_beside_those_for_each_element(shape, rng):
    x, weight = torch.from_numpy(rng.normal(size=shape)), torch.from_numpy(rng.normal(size=shape[-1]))
    wanted = torch.native_layer_norm(x, shape[-1:], weight, None, 1e-5)
    torch.testing.assert_close(twice(layer_norm, x, weight), wanted, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("axis", [None, -1, 0, 1, (0, 2), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_any_axes(axis, keepdims, rng):
    names = ["sum", "mean", "max", "min"]
    x = rng.integers(-100, 100, (5, 70, 9))
    every = ow.operator(dtypes=[ow.float64, ow.int16])(lambda x: [getattr(ow, n)(x, axis, keepdims) for n in names])
    for dtype in (np.float64, np.int16):
        for got, name in zip(every(x.astype(dtype)), names, strict=True):
            wanted = getattr(np, name)(x.astype(dtype), axis, keepdims=keepdims)
            same_bits(got, wanted.astype(np.float32) if (name, dtype) == ("mean", np.int16) else wanted)


@pytest.mark.parametrize(
    "formula",
    [
        lambda xp, x, y: x - xp.sum(x, -1),  # a square matrix: the result lies along the rows
        lambda xp, x, y: xp.sum(x * y, -1) + y,
        lambda xp, x, y: x * xp.sum(y),
        lambda xp, x, y: xp.max(xp.sum(x, -1, keepdims=True) * x, 0),
        lambda xp, x, y: xp.sum(xp.max(x, -1)) - xp.min(y) + xp.sum(x, 0, keepdims=True),
        lambda xp, x, y: xp.max(x > 8, -1) & xp.min(y > -10),
    ],
)
@pytest.mark.parametrize("side", [1, 6, 300])
def test_results_used_in_another_shape(formula, side, rng):
    x, y = rng.integers(-9, 10, (side, side)).astype(float), rng.integers(-9, 10, side).astype(float)
    np.testing.assert_array_equal(
        twice(ow.operator(lambda x, y: formula(ow, x, y)), x, y), formula(np, x, y), strict=True
    )


def test_outputs_may_take_the_place_of_inputs(rng):
    x, y = rng.integers(-9, 10, (600, 600)).astype(float), rng.integers(-9, 10, 600).astype(float)
    product = ow.operator(lambda x, y: ow.sum(x * y, -1))
    product(x, y, out=y.copy())  # leaves a shortcut that writes each row's result at once
    for _ in range(2):
        wanted = x @ y
        same_bits(product(x, y, out=y), wanted)
        wanted = softmax(x)
        same_bits(softmax(z := x.copy(), out=z), wanted)


@pytest.mark.parametrize("shape", [(1500, 701), (3, 300_001)])
def test_bits_do_not_depend_on_the_threads_and_a_layout_changes_only_rounding(shape, rng):
    x = rng.normal(size=shape)
    for view in (x, np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], x.astype(">f8")):
        ow.set_num_threads(1)
        wanted = total(view), softmax(view)
        np.testing.assert_allclose(wanted[0], total(x), rtol=1e-11)
        np.testing.assert_allclose(wanted[1], softmax(x), rtol=1e-13)
        for threads in (2, 3, 7):
            ow.set_num_threads(threads)
            same_bits(total(view), wanted[0])
            same_bits(softmax(view), wanted[1])
    same_bits(softmax(x[1]), softmax(x)[1])


def test_nan_and_empty_rows():
    x = np.zeros((2, 50))
    x[0, 41] = np.nan
    row_max, row_sum = (ow.operator(lambda x, *, name=name: getattr(ow, name)(x, -1)) for name in ("max", "sum"))
    same_bits(row_max(x), [np.nan, 0])
    same_bits(row_max(x[:0]), x[:0, 0])
    same_bits(row_sum(x[:, :0]), [0.0, 0.0])
    same_bits(row_sum(np.array(3.0)), 3.0)
    with pytest.raises(ValueError, match=r"maximum of no elements is undefined, and x has shape \(2, 0\)"):
        row_max(x[:, :0])
    with pytest.raises(ValueError, match=r"no axis 2, because x has shape \(2, 50\)"):
        ow.operator(lambda x: ow.sum(x, 2))(x)
