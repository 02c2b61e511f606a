"""`@` and `einsum`, values and gradients, against PyTorch."""

import numpy as np
import pytest
import torch
from support import within_tolerance

import opwright as ow

pytestmark = pytest.mark.parametrize("on", ["cpu", "triton-interpreter"])


def agrees(ours, theirs, shapes, on, rng):
    inputs = [torch.from_numpy(rng.normal(size=shape)).requires_grad_() for shape in shapes]
    wanted, plain = theirs(*inputs), [x.detach() for x in inputs]
    seed, operator = torch.from_numpy(rng.normal(size=wanted.shape)), ow.operator(ours)
    torch.testing.assert_close(operator.on(on)(*plain), wanted)
    np.testing.assert_allclose(*operator.reference(*plain).values(), wanted.detach(), atol=1e-12)
    gradients = operator.gradient().on(on)(*plain, seed)
    torch.testing.assert_close(
        gradients if len(shapes) > 1 else (gradients,), torch.autograd.grad(wanted, inputs, seed)
    )


@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 70), (70, 33)],
        [(7,), (7,)],
        [(7,), (2, 7, 3)],
        [(2, 3, 7), (7,)],
        [(2, 1, 3, 4), (5, 4, 6)],
        [(2, 0), (0, 3)],
    ],
    ids=str,
)
def test_matmul(shapes, on, rng):
    agrees(lambda a, b: a @ b, torch.matmul, shapes, on, rng)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("bqd, bkd -> bqk", [(2, 3, 40), (2, 5, 40)]),
        ("kj,ik", [(4, 3), (5, 4)]),
        ("...i,j...->j...", [(2, 1, 3), (4, 5)]),
        ("i,j->ji", [(3,), (4,)]),
        ("iji->ij", [(3, 2, 3)]),
        ("iii", [(3, 3, 3)]),
        ("ab,bc,cd->da", [(2, 3), (3, 4), (4, 5)]),
    ],
    ids=str,
)
def test_einsum(subscripts, shapes, on, rng):
    ours = [
        lambda a: np.einsum(subscripts, a),
        lambda a, b: np.einsum(subscripts, a, b),
        lambda a, b, c: ow.einsum(subscripts, a, b, c),
    ]
    agrees(ours[len(shapes) - 1], lambda *operands: torch.einsum(subscripts, *operands), shapes, on, rng)


def attend(q, k, v):
    s = q @ np.swapaxes(k, -1, -2)
    e = np.exp(s - s.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True) @ v


def test_attention(on, rng):
    agrees(attend, lambda q, k, v: (q @ k.mT).softmax(-1) @ v, [(2, 5, 8), (2, 6, 8), (2, 6, 4)], on, rng)
    text = ow.operator(attend).explain(*np.ones((3, 2, 5, 8)), on=on)
    assert "= temporary(" in text  # the weights, which would otherwise be computed for each column of v


def test_dtypes(on, rng):
    a, b = rng.integers(-128, 128, (2, 20, 20), np.int8)
    wide = ow.operator(lambda a, b: (a @ b, a.astype(ow.int32) @ b), dtypes=[ow.int8]).on(on)
    for got, wanted in zip(wide(a, b), [a @ b, a.astype(np.int32) @ b], strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
    ones = np.ones((1, 5000), np.float16)
    within_tolerance(ow.operator(lambda a: a @ a.T).on(on)(ones), [[5000]])


def test_lengths_that_differ_are_refused(on):
    product = ow.operator(lambda a, b: a @ b).on(on)
    product(np.ones((2, 3)), np.ones((3, 4)))
    for rows in (1, 5):
        with pytest.raises(
            ow.ArgumentError, match=rf"\(2, 3\) and b has shape \({rows}, 4\), which cannot be multiplied"
        ):
            product(np.ones((2, 3)), np.ones((rows, 4)))
