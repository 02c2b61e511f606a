import numpy as np
import pytest
import torch
from support import HALVES, USUAL, as_tensor, same_bits, twice, worst_ulp

import opwright as ow
from opwright import ops

REDUCTIONS = ["none", "sum", "mean", "batchmean"]


@pytest.mark.filterwarnings("ignore:reduction. 'mean'")
@pytest.mark.parametrize("dtype", [*USUAL, ow.float64])
@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("log_target", [False, True])
def test_it_matches_pytorch(dtype, reduction, log_target, rng):
    for shape in [(), (1,), (7,), (5, 1031), (2, 3, 4)]:
        x, target = np.array(rng.uniform(-9, -5, shape), dtype), rng.uniform(0.05, 1, shape)
        target = np.array(np.log(target) if log_target else target, dtype)
        options = {"reduction": reduction, "log_target": log_target}
        wanted = torch.nn.functional.kl_div(as_tensor(x).double(), as_tensor(target).double(), **options).numpy()
        got = twice(ops.kl_div_v2, x, target, **options)
        assert (got.dtype, got.shape) == (dtype, wanted.shape)
        assert worst_ulp(got, wanted) <= (1 if dtype in HALVES else 4)
        if dtype != ow.float64 and not log_target:
            same_bits(ops.kl_div(x, target, reduction=reduction), got)


@pytest.mark.parametrize("dtype", USUAL)
def test_a_target_of_zero_gives_zero_whatever_x_is(dtype):
    x, zeros = np.array([-np.inf, np.inf, np.nan, -1] * 20, dtype), np.zeros(80, dtype)
    same_bits(ops.kl_div(x, zeros, reduction="none"), zeros)
    same_bits(ops.kl_div_v2(x, np.full(80, -np.inf, dtype), reduction="none", log_target=True), zeros)
    assert ops.kl_div(np.array([0, -np.inf], dtype), np.array([1, 0], dtype), reduction="sum") == 0
    assert np.isnan(ops.kl_div(zeros[:1], np.array([-0.5], dtype), reduction="sum"))


@pytest.mark.parametrize(("reduction", "wanted"), [("batchmean", 100), ("mean", 1), ("sum", np.inf)])
def test_float16_overflows_only_if_the_result_does(reduction, wanted):
    ones = np.ones((1000, 100), np.float16)
    same_bits(ops.kl_div(-ones, ones, reduction=reduction), np.float16(wanted))


@pytest.mark.parametrize(
    ("shape", "reduction", "wanted"),
    [
        ((0,), "sum", 0),
        ((3, 0), "mean", np.nan),
        ((0, 3), "batchmean", np.nan),
        ((3, 0), "batchmean", 0),
        ((0,), "none", []),
    ],
)
def test_empty_input(shape, reduction, wanted):
    empty = np.empty(shape, np.float32)
    same_bits(twice(ops.kl_div, empty, empty, reduction=reduction), np.array(wanted, np.float32))


@pytest.mark.parametrize("varied", [False, True])
def test_the_error_of_a_sum_does_not_grow_with_length(varied, rng):
    """2^27 terms, as a broadcast view of one row."""
    x, target = (rng.uniform(low, high, 2**10 if varied else 1).astype(np.float32) for low, high in [(-3, 0), (0, 1)])
    terms = target.astype(float) * (np.log(target.astype(float)) - x)
    repeats = 2**27 // x.size
    got = ops.kl_div(*(np.broadcast_to(row, (repeats, x.size)) for row in (x, target)), reduction="sum")
    print(f"error: {abs(got - terms.sum() * repeats) / (abs(terms).sum() * repeats):.1e}")
    assert abs(got - terms.sum() * repeats) <= 1e-6 * abs(terms).sum() * repeats


def test_bad_arguments():
    x = np.ones((2, 3), np.float32)
    with pytest.raises(TypeError, match="reduction must be given"):
        ops.kl_div(x, x)
    with pytest.raises(ValueError, match=r"reduction is 'avg'. Pass 'none', 'sum', 'mean' or 'batchmean'"):
        ops.kl_div(x, x, reduction="avg")
    with pytest.raises(TypeError, match="no argument named 'log_target'"):
        ops.kl_div(x, x, reduction="sum", log_target=True)
    with pytest.raises(TypeError, match=r"log_target is 'no'. Pass True or False"):
        ops.kl_div_v2(x, x, log_target="no")
    with pytest.raises(ValueError, match=r"target has shape \(3,\)"):
        ops.kl_div_v2(x, x[0])
    with pytest.raises(TypeError, match="x is float64"):
        ops.kl_div(x.astype(float), x.astype(float), reduction="sum")
