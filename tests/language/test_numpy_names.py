"""A body in NumPy's words gives what NumPy itself gives."""

import numpy as np
import pytest
import scipy.special
import torch
from support import twice
from support.back_ends import TRITON

import opwright as ow
from opwright.bench import sm90


def rope(x):
    even, odd = x[..., ::2], x[..., 1::2]
    y = np.zeros_like(x)
    y[..., ::2], y[..., 1::2] = even * 0.6 - odd * 0.8, even * 0.8 + odd * 0.6
    return y


def group_norm(x):
    batch, *_ = x.shape
    groups = x.reshape(batch, 2, -1)
    return ((groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)).reshape(x.shape)


def pixel_shuffle(x):
    channels, height, width = x.shape
    return x.reshape(channels // 4, 2, 2, height, width).transpose(0, 3, 1, 4, 2).reshape(-1, height * 2, width * 2)


def masked(x):
    y = x.copy()
    y[y < 0] = 7
    y[0], y[1] = y[1], y[0]
    y.T[-1] *= 2
    return y


def elements(x):
    y = x[0, 0] * 1
    y[0], y[1] = y[1], y[0]
    pivot = total = y[2]
    y /= pivot
    total += y[3]
    return y * pivot + total


def views_follow(x):
    y = x[0] * 1
    row, columns = y[0], y.T
    y -= y.mean(0) + x[1]
    y @= x[2].T @ x[2]
    np.einsum("ij->ji", y)[1] = 9
    return row + columns[:, 1]


BODIES = {
    **{function.__name__: function for function in (rope, group_norm, pixel_shuffle, masked, elements, views_follow)},
    "ufuncs": lambda x: np.exp(x) + np.arctan2(x, 2) * np.absolute(x) - np.negative(x) + np.square(x) + np.rint(x),
    "scipy": lambda x: scipy.special.erf(x) + scipy.special.expit(x),
    "logic": lambda x: np.logical_xor(np.logical_not(np.floor(x)), np.logical_and(x, np.greater(x, 1))),
    "a number first": lambda x: np.sqrt(2) * x + np.float64(1) / np.maximum(1, x) + np.subtract(1, x),
    "clip": lambda x: np.clip(x, -1, None) + x.clip(max=0.5) + np.clip(x, a_min=0, a_max=1),
    "methods": lambda x: x.sum(-1) + x.max(axis=2) * x.min(2) - x.mean(-1) + x.argmax(-1) + x.std(-1, ddof=1),
    "folds": lambda x: np.add.reduce(x) + np.maximum.reduce(x, axis=0),
    "a sum's dtype": lambda x: np.sum(x > 0, axis=1, dtype=np.float64),
    "any and all": lambda x: np.any(x > 1, 1) ^ (x > -1).all(axis=1) ^ (np.count_nonzero(x > 0, 1) > 2),
    "norms": lambda x: sum(np.linalg.norm(x, order, -1) for order in (None, 0, 1, 2, 3, 0.5, np.inf, -np.inf)),
    "Frobenius": lambda x: np.linalg.norm(x, "fro", (1, 2), keepdims=True) + np.linalg.norm(x),
    "pairs": lambda x: np.hypot(x, x[0]) + np.logaddexp(x, x[1]) + np.fmod(x * 9, 2) + np.fmax(np.log(x), x[2]),
    "nan_to_num": lambda x: np.nan_to_num(np.log(np.floor(x)), nan=2) + np.fmin(np.sqrt(x), 1),
    "axes": lambda x: np.moveaxis(x, (0, 1), (-1, 0)).swapaxes(0, 1).mT.T,
    "new axes": lambda x: np.expand_dims(x, (0, -1)).squeeze(0)[:, None, ..., 0],
    "flat": lambda x: np.roll(x, 7).flatten() + x.ravel()[::-1] + np.repeat(x, 2)[::2],
    "roll": lambda x: np.roll(x, (1, -8), (0, 2)),
    "tile": lambda x: np.tile(x[0], (2, 1, 3)),
    "broadcast_to": lambda x: np.broadcast_to(x[0, :1], x.shape[:1] + (3, x.shape[-1])),  # noqa: RUF005
    "triangles": lambda x: np.tril(x, 1) - 2 * np.triu(x, -2),
    "split": lambda x: np.split(x, [1, -2], axis=-1)[1] + np.split(x, 2, -1)[0],
    "sizes": lambda x: x[: -(-x.shape[0] // 3), x.shape[1] - 1, -(x.shape[2] % 4) :] / np.size(x, 1) * x.ndim,
    "a padded mask": lambda x: np.pad(x > 0, 1),
    "filled": lambda x: np.ones_like(x) * np.full_like(x, 2.5) + np.matmul(x, x.mT)[..., :1],
    "0-D": lambda x: x[1, -2, 3][None] + np.stack([x.sum(), x.max()]),
    **{
        f"pad, {mode}": lambda x, *, mode=mode: np.pad(x, [(0, 0), (2, 1), (0, 3)], mode)
        for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    },
}


@pytest.mark.parametrize("on", ["cpu", *TRITON])
@pytest.mark.parametrize("name", BODIES)
def test_bodies(name, on, rng):
    x = rng.normal(size=(4, 5, 6))
    wanted = BODIES[name](x)
    got = twice(ow.operator(BODIES[name]).on(on), x)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(got, wanted, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("name", ["rope", "pixel_shuffle", "flat", "triangles", "filled"])
def test_the_kernels_of_views_compile_for_an_h100(name):
    kernels = sm90.compiled(ow.operator(BODIES[name]), torch.zeros(4, 5, 6))
    assert kernels and all(kernel.asm["cubin"] for kernel in kernels)


def test_new_tensors():
    @ow.operator
    def causal(x):
        rows, columns = x.shape
        bias = ow.zeros((rows, columns))
        bias[:, 0] = x[:, -1]
        return np.where(
            ow.arange(columns) <= ow.arange(rows)[:, None], x + bias, ow.full(x.shape, -1) * ow.ones(columns)
        ), ow.arange(9, rows, -2)

    y, falling = causal(np.arange(6, dtype=np.float16).reshape(2, 3))
    assert (y.dtype, y.tolist()) == (np.float16, [[2, -1, -1], [8, 4, -1]])
    assert (falling.dtype, falling.tolist()) == (np.int64, [9, 7, 5, 3])


def test_a_slice_of_an_input_is_updated():
    @ow.operator
    def shift_in(cache: ow.InOut, new):
        cache[:-1] = cache[1:]
        cache[-1] = new
        cache[:, 0] += 100

    cache = np.arange(6.0).reshape(3, 2)
    for new in ([6, 7], [8, 9]):
        shift_in(cache, np.array(new, float))
    assert cache.tolist() == [[204, 5], [206, 7], [108, 9]]


@pytest.mark.parametrize("on", ["cpu", *TRITON])
def test_an_input_keeps_its_shape_when_it_is_filled(on):
    def fill(x: ow.InOut, w):
        x[...] = w
        x[0] = 0
        x /= x.sum()
        x @= x

    ours, theirs, w = np.ones((3, 3)), np.ones((3, 3)), np.arange(3.0)
    ow.operator(fill).on(on)(ours, w)
    fill(theirs, w)
    np.testing.assert_allclose(ours, theirs, rtol=1e-14)


def test_new_floats_have_the_dtype_of_the_first_float_input():
    @ow.operator(dtypes=[ow.uint8, ow.float64])
    def filled(x):
        y = ow.zeros((2, *x.shape))
        y[:] = x > 0
        y[1] = x
        return y - 10

    for dtype, wanted in [(np.uint8, np.float32), (np.float64, np.float64)]:
        np.testing.assert_array_equal(
            filled(np.array([7, 0], dtype)), np.array([[-9, -10], [-3, -10]], wanted), strict=True
        )
