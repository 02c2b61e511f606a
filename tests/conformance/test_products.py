"""`@` and `einsum`, values and gradients, against PyTorch."""

import numpy as np
import pytest
import torch
from support import within_tolerance
from support.oracles import BACK_ENDS, agrees

import opwright as ow

pytestmark = pytest.mark.parametrize("on", BACK_ENDS)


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


@pytest.mark.parametrize("dtype", [ow.float32, ow.float16, ow.bfloat16, ow.int8], ids=str)
@pytest.mark.parametrize("layout", ["plain", "transposed", "strided"])
def test_blocks_and_their_ragged_edges(dtype, layout, on, rng):
    """Small integers make every sum exact."""
    rows, terms, columns = (277, 131, 291) if on == "cpu" else (67, 35, 19)
    a, b = (rng.integers(-3, 4, shape).astype(dtype) for shape in ((rows, terms), (terms, columns)))
    if layout != "plain":
        a, b = (np.asfortranarray(x) if layout == "transposed" else x.repeat(2, 1)[:, ::2] for x in (a, b))
    wide = ow.int32 if dtype == ow.int8 else ow.float32
    product = ow.operator(lambda a, b: a.astype(wide) @ b.astype(wide))
    assert "contract(" in product.explain(a, b, on=on)
    np.testing.assert_array_equal(product.on(on)(a, b), (a.astype(float) @ b.astype(float)).astype(wide), strict=True)


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(2, 4, 9, 21), (6, 2, 3, 2)], {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 3), "groups": 2}),
        ([(1, 3, 40), (3, 1, 4)], {"groups": 3}),
        ([(1, 2, 4, 5, 6), (5, 2, 2, 2, 2)], {"padding": 1}),
    ],
    ids=["2-D", "depthwise", "3-D"],
)
def test_convolution(shapes, options, on, rng):
    theirs = getattr(torch, f"conv{len(shapes[0]) - 2}d")
    agrees(lambda x, w: ow.conv(ow.tanh(x), w, **options), lambda x, w: theirs(x.tanh(), w, **options), shapes, on, rng)


@pytest.mark.parametrize(
    ("weight", "groups"),
    [((6, 1, 4), lambda x, w: x.shape[1]), ((2, 1, 4), lambda x, w: w.shape[0])],
    ids=["a group for each channel", "a group for each filter"],
)
def test_convolution_whose_groups_follow_a_shape(weight, groups, on, rng):
    agrees(
        lambda x, w: ow.conv(x, w, groups=groups(x, w)),
        lambda x, w: torch.conv1d(x, w, groups=groups(x, w)),
        [(2, 2, 11), weight],
        on,
        rng,
    )


def test_pooling(on, rng):
    nn = torch.nn.functional
    agrees(
        lambda x: (ow.max_pool(x, (3, 2), stride=2, padding=1), ow.avg_pool(x, (2, 3))),
        lambda x: (nn.max_pool2d(x, (3, 2), 2, 1), nn.avg_pool2d(x, (2, 3))),
        [(2, 7, 11)],
        on,
        rng,
    )


def attend_causally(q, k, v):
    scores = q @ np.swapaxes(k, -1, -2)
    scores = np.where(ow.arange(k.shape[-2]) <= ow.arange(q.shape[-2])[:, None], scores, -np.inf)
    e = np.exp(scores - scores.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True) @ v


@pytest.mark.parametrize("heads_and_rows", [(2, 139), (11, 30)], ids=str)
def test_attention_never_holds_all_of_its_scores(heads_and_rows, on, rng, monkeypatch):
    monkeypatch.setattr("opwright.backends.cpu.launch._BLOCK_ELEMENTS", 1000)
    monkeypatch.setattr("opwright.backends.triton.loading._BLOCK_ELEMENTS", 1000)
    shapes, operator = [(*heads_and_rows, 4)] * 3, ow.operator(attend_causally)

    def theirs(q, k, v):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1)

    agrees(operator, theirs, shapes, on, rng)
    for each, count in (operator, 3), (operator.gradient(), 4):
        kernels = each.explain(*[np.zeros(shapes[0])] * count, on=on).split("\nkernel ")[1:]
        with_scores = [text for text in kernels if f"{heads_and_rows[1]}, {heads_and_rows[1]}" in text]
        assert with_scores and all("for each block of rows" in text for text in with_scores)


def test_a_pool_that_is_flattened_for_a_product(on, rng):
    def ours(x, w):
        return ow.max_pool(x, (2, 2)).reshape(x.shape[0], -1) @ w

    def theirs(x, w):
        return torch.nn.functional.max_pool2d(x, 2).flatten(1) @ w

    agrees(ours, theirs, [(9, 2, 4, 6), (12, 10)], on, rng)


def test_a_few_long_rows(on, rng):
    a, b = rng.normal(size=(3, 1500)).astype(np.float32), rng.normal(size=(1500, 20)).astype(np.float32)
    found = ow.operator(lambda a, b: a @ b).on(on)(a, b)
    np.testing.assert_allclose(found, a.astype(float) @ b, 1e-7, 0 if on == "cpu" else 1e-3)


def test_windows(on, rng):
    agrees(lambda x: ow.sliding_window_view(x, 3, 1, step=2) * 2, lambda x: x.unfold(1, 3, 2) * 2, [(2, 8)], on, rng)
