"""Products and convolutions on the simulated cube unit, against NumPy and PyTorch in float64."""

import numpy as np
import pytest
import torch

import opwright as ow
from opwright.dtypes import bfloat16

SOCS = ["ascend910b", "ascend950"]


def whole_numbers(shape, dtype, seed=0):
    """Their products and sums are exact, so any wrong term shows."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


@ow.operator
def every_order(a: ow.Tensor, b: ow.Tensor, c: ow.Tensor, d: ow.Tensor):
    """Each factor, once with its terms side by side and once with its lines."""
    return a @ b, a @ d.T, c.T @ b, c.T @ d.T


@ow.operator
def matmul(a: ow.Tensor, b: ow.Tensor):
    return a @ b


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
def test_every_order_at_ragged_lengths(soc, dtype):
    for m, k, n in [(2, 3, 2), (17, 33, 47), (130, 1100, 270), (3, 70000, 2), (66000, 9, 2)]:
        a, b = whole_numbers((m, k), dtype), whole_numbers((k, n), dtype)
        expected = a.astype(np.float64) @ b.astype(np.float64)
        for found in every_order.on(f"sim:{soc}")(a, b, a.T.copy(), b.T.copy()):
            np.testing.assert_array_equal(found, expected.astype(np.int64).astype(found.dtype))


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 0), (0, 3)),
        ((0, 4), (4, 3)),
        ((1, 40), (40, 1)),
        ((3, 1, 20, 24), (1, 2, 24, 18)),
        ((3, 20, 24), (24, 18)),
        ((40,), (40, 50)),
        ((50, 40), (40,)),
    ],
)
def test_batches_vectors_and_empty_sums(soc, left, right):
    a, b = whole_numbers(left, bfloat16), whole_numbers(right, bfloat16)
    expected = (a.astype(np.float64) @ b.astype(np.float64)).astype(bfloat16)
    np.testing.assert_array_equal(matmul.on(f"sim:{soc}")(a, b), expected)


def attention(q, k, v, mask=None, is_causal=False):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal)


def normal(shape, dtype, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 2e-3)])
def test_attention_over_several_steps_of_keys(soc, dtype, tolerance):
    operator = ow.from_torch(attention).on(f"sim:{soc}")
    for heads, rows, keys, terms, values in [(3, 5, 7, 9, 11), (2, 301, 1100, 72, 600), (26, 131, 530, 16, 8)]:
        q, k = normal((2, heads, rows, terms), dtype, 0), normal((2, heads, keys, terms), dtype, 1)
        v, mask = normal((2, heads, keys, values), dtype, 2), normal((rows, keys), torch.float32, 3) > -1
        mask[1], mask[2, :-1], mask[2, -1] = False, False, True
        wanted = attention(q.double(), k.double(), v.double(), mask)
        torch.testing.assert_close(operator(q, k, v, mask).double(), wanted, atol=tolerance, rtol=tolerance)
