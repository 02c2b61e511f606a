"""Each way of tiling, with every remainder, against NumPy."""

import itertools

import numpy as np
import pytest
from support import same_bits, twice

import opwright as ow
from opwright import ops
from opwright.native import target


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_tiles_are_transposed_on_the_way_in_and_out(dtype, rng):
    add = ow.operator(lambda x, y: x + y, dtypes=[np.dtype(dtype)])
    for shape in itertools.product([16, 23, 64, 65, 135], repeat=2):
        x, y = (rng.integers(0, 100, shape).astype(dtype, order=order) for order in "CF")
        same_bits(twice(add, x, y), x + y)
        same_bits(twice(add, x, x, out=np.empty_like(y)), x + x)


def test_every_length_of_row_in_both_directions(rng):
    extremes = ow.operator(lambda x: (ow.sum(x, -1), ow.max(x, -1), x - ow.min(x, -1, keepdims=True)))
    for length, order in itertools.product([*range(1, 70), 255, 256, 257, 300], "CF"):
        x = rng.integers(-99, -1, (37, length)).astype(np.float32, order=order)
        for got, wanted in zip(extremes(x), [x.sum(-1), x.max(-1), x - x.min(-1, keepdims=True)], strict=True):
            same_bits(got, wanted)


def test_an_output_follows_the_memory_of_its_input(rng):
    x = rng.normal(size=(4, 5, 6)).astype(np.float32).transpose(2, 0, 1)
    assert twice(ops.softmax, x).strides == x.strides


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(700, 4), (700, 300), (3, 200_000)], ids=str)
@pytest.mark.parametrize(("dtype", "huge"), [(np.float32, 2e38), (np.float64, 1e308)])
def test_a_mean_is_right_where_only_some_rows_overflow(shape, order, dtype, huge):
    x = np.full(shape, 3, dtype, order)
    x[1], x[-1] = huge, -huge
    means, centred = ow.operator(lambda x: (ow.mean(x, -1), x * 2 / 4 - ow.mean(x / 2, -1, keepdims=True)))(x / 2)
    np.testing.assert_allclose(means, x[:, 0] / 2, rtol=1e-6)
    assert (abs(centred) <= abs(x) * 1e-6).all()


def test_a_scaled_sum_that_serves_in_any_case_is_always_added():
    @ow.operator
    def both(x):
        plain, scaled = ow.sum(x, -1), ow.sum(x / 4, -1)
        return ow.where(abs(plain) < np.inf, plain, scaled) + scaled

    assert both(np.ones((3, 100), np.float32)).tolist() == [125] * 3


@pytest.mark.parametrize("order", "CF")
def test_a_sum_of_equal_terms_keeps_its_digits(order):
    x = np.empty((40, 100_000), np.float32, order)
    x[...] = np.linspace(1, 2, 40)[:, None] + 2.0**-23
    np.testing.assert_allclose(ow.operator(lambda x: ow.sum(x, -1))(x), x.sum(-1, np.float64), rtol=1e-6)


@pytest.mark.parametrize("dtype", [ow.float32, ow.bfloat16, ow.int8])
@pytest.mark.parametrize("offset", [0, 1, 16])
def test_outputs_that_go_past_the_cache(dtype, offset, rng, monkeypatch):
    monkeypatch.setattr(target, "last_cache_bytes", lambda: 1024)
    shifted = ow.operator(lambda x: (x + 1, x > 3), dtypes=[dtype])
    below_top = ow.operator(lambda x: x - ow.max(x, 0, keepdims=True), dtypes=[dtype])
    x = rng.integers(0, 50, (333, 128)).astype(dtype)
    out = np.ndarray(x.shape, dtype, bytearray(offset + x.nbytes), offset)
    for got, wanted in zip(twice(shifted, x, out=(out, np.empty(x.shape, bool))), [x + 1, x > 3], strict=True):
        same_bits(got, wanted.astype(got.dtype))
    same_bits(twice(below_top, x, out=out), x - x.max(0))
    assert "past the cache" in below_top.explain(x)
