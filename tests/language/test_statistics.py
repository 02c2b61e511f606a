"""Results that fit are right, however large, small or close together the elements are."""

import mpmath
import numpy as np
import pytest
import torch

import opwright as ow

ROWS = {
    "ordinary": [1, -2, 3.5, 0.25],
    "far from 0": [1e8, 1e8 + 8, 1e8 + 8],
    "huge": [3e38, -2e38, 1e38],
    "squares overflow": [2e19, -1e19, 1e19, 0],
    "squares vanish": [3e-30, -4e-30],
    "subnormal": [3e-42, -4e-42],
    "equal": [0.1] * 7,
    "zeros": [0, 0],
}


def variance(row):
    return sum((x - sum(row) / len(row)) ** 2 for x in row) / len(row)


FUNCTIONS = {
    "var": (lambda x: ow.var(x, -1), variance),
    "std": (lambda x: ow.std(x, -1), lambda row: mpmath.sqrt(variance(row))),
    "norm": (lambda x: ow.norm(x, axis=-1), mpmath.norm),
    "norm of order 5": (lambda x: ow.norm(x, 5, -1), lambda row: mpmath.norm(row, 5)),
    "logsumexp": (
        lambda x: ow.logsumexp(x, -1),
        lambda row: max(row) + mpmath.log(sum(mpmath.exp(x - max(row)) for x in row)),
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_against_mpmath(name):
    formula, exact = FUNCTIONS[name]
    operator = ow.operator(formula)
    for title, row in ROWS.items():
        x = np.array(row, np.float32)
        with mpmath.workprec(400):
            wanted = np.float32(float(exact(list(map(mpmath.mpf, x.tolist())))))
        np.testing.assert_allclose(operator(x), wanted, rtol=5e-7, atol=2e-45, err_msg=title)


def test_no_elements_and_infinities():
    operator = ow.operator(lambda x: (ow.var(x), ow.var(x, ddof=1), ow.norm(x), ow.any(x), ow.all(x)))
    np.testing.assert_array_equal(operator(np.zeros(0)), [np.nan, np.nan, 0, False, True])
    np.testing.assert_array_equal(operator(np.ones(1)), [0, np.nan, 1, True, True])
    np.testing.assert_array_equal(operator(np.array([np.inf, 0])), [np.nan, np.nan, np.inf, True, False])
    rows = np.array([[-np.inf, -np.inf], [np.inf, 0], [-np.inf, 2], [np.nan, 0]])
    np.testing.assert_array_equal(ow.operator(lambda x: ow.logsumexp(x, -1))(rows), [-np.inf, np.inf, 2, np.nan])


def test_pairs_at_the_ends_of_the_range():
    a, b = np.float32([3e38, 3e-42, np.inf, -np.inf, 0]), np.float32([1e38, 4e-42, np.nan, -np.inf, 0])
    for function in (np.hypot, np.logaddexp):
        np.testing.assert_allclose(ow.operator(lambda a, b: function(a, b))(a, b), function(a, b), rtol=2e-7)  # noqa: B023


@pytest.mark.parametrize("dtype", [np.int32, np.float16])
def test_dtypes(dtype):
    x = np.array([2**30, 2**30 + 1, 2**30 + 2] if dtype == np.int32 else [60000, 60032, 60064], dtype)
    got = ow.operator(lambda x: ow.std(x, ddof=1), dtypes=[dtype])(x)
    assert (got.dtype, got) == ((np.float32, 1) if dtype == np.int32 else (np.float16, 32))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda x: ow.var(x, 0, ddof=1), lambda x: x.var(0)),
        (lambda x: ow.std(x, -1, keepdims=True), lambda x: x.std(-1, correction=0, keepdim=True)),
        (lambda x: ow.norm(x, axis=1), lambda x: x.norm(dim=1)),
        (lambda x: ow.norm(x, 3, 1), lambda x: x.norm(3, 1)),
        (lambda x: ow.logsumexp(x, 1), lambda x: x.logsumexp(1)),
        (lambda x: ow.hypot(x, 2) + ow.logaddexp(x, x[0]), lambda x: x.hypot(x.new_tensor(2)) + x.logaddexp(x[0])),
    ],
)
def test_gradients(ours, theirs, rng):
    x = torch.from_numpy(rng.normal(size=(3, 5)) * [[1], [0], [100]]).requires_grad_()
    seed = torch.from_numpy(rng.normal(size=theirs(x).shape))
    torch.testing.assert_close(*(torch.autograd.grad(f(x), x, seed) for f in (ow.operator(ours), theirs)))
