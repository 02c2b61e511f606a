"""Scans, products, sorts and loops, against NumPy and PyTorch."""

import numpy as np
import pytest
import torch
from support.oracles import BACK_ENDS, agrees

import opwright as ow

pytestmark = pytest.mark.parametrize("on", BACK_ENDS)


@pytest.mark.parametrize("axis", [0, -1])
def test_scans(axis, on, rng):
    agrees(
        lambda x: (
            np.cumsum(x, axis),
            x.cumprod(axis),
            np.maximum.accumulate(x, axis),
            ow.cummin(x, axis),
            x.prod(axis),
        ),
        lambda x: (x.cumsum(axis), x.cumprod(axis), x.cummax(axis)[0], x.cummin(axis)[0], x.prod(axis)),
        [rng.integers(-3, 4, (5, 3, 19)).astype(float)],  # with ties and zeros
        on,
        rng,
    )


def test_sums_and_products_keep_their_digits_and_their_range(on):
    total = ow.operator(lambda x: np.cumsum(x)).on(on)
    assert total(np.float32([2**24, 1, 1, 1, 1]))[-1] == 2**24 + 4
    assert total(np.int8([127, 127])).tolist() == [127, 254]
    products = ow.operator(lambda x: (np.cumprod(x), np.prod(x))).on(on)
    running, whole = products(
        np.array([2.0**1000, 3 * 2.0**1000, 2.0**-1070, 2.0**-1070, 2.0**-1070, 2.0**1000, 2.0**210])
    )
    assert running.tolist() == [2.0**1000, np.inf, 3 * 2.0**930, 3 * 2.0**-140, 0, 3 * 2.0**-210, 3]
    assert whole == 3
    assert products(np.zeros(0))[1] == 1
    np.testing.assert_array_equal(products(np.array([-2, np.inf, 0, 1]))[0], [-2, -np.inf, np.nan, np.nan])


@pytest.mark.parametrize("dtype", [ow.float32, ow.float16, ow.float64, ow.int8, ow.uint64, ow.bool_], ids=str)
def test_a_sort_is_stable_and_puts_nan_last(dtype, on, rng):
    x = rng.integers(-3, 4, (3, 300)).astype(dtype)
    if dtype.kind == "f":
        x[:, ::7], x[:, 1::11], x[:, 2::13], x[:, 3::17] = np.nan, -0.0, -np.inf, -np.nan
    ordered, order, top = ow.operator(lambda x: (np.sort(x), x.argsort(0), ow.top_k(x, 5, largest=False)[1])).on(on)(x)
    assert ordered.tobytes() == np.take_along_axis(x, x.argsort(kind="stable"), -1).tobytes()
    np.testing.assert_array_equal(order, x.argsort(0, kind="stable"))
    np.testing.assert_array_equal(top, x.argsort(kind="stable")[:, :5])


def test_top_k(on, rng):
    agrees(lambda x: ow.top_k(x, 3, 0), lambda x: x.topk(3, 0), [(9, 4)], on, rng)
    largest = ow.operator(lambda x: ow.top_k(x, 3)[1]).on(on)
    assert largest(np.float32([1, 5, np.nan, 5])).tolist() == [2, 1, 3]
    with pytest.raises(ow.ArgumentError, match="too short"):
        largest(np.float32([1, 5]))


def test_searchsorted(on):
    table, keys = np.array([0, 1, 1, 4, np.nan]), np.array([[1, -1], [9, np.nan]])
    for side in "left", "right":
        found = ow.operator(lambda a, v, side=None: np.searchsorted(a, v, "right" if side is not None else "left")).on(
            on
        )
        np.testing.assert_array_equal(
            found(table, keys, *[keys] * (side == "right")), np.searchsorted(table, keys, side)
        )


@pytest.mark.parametrize("reverse", [False, True])
def test_a_loop_with_state(reverse, on, rng):
    def step(state, x, w, tanh):
        h, total = state
        h = tanh(h @ w + x)
        return (h, total + (h * state[0]).sum()), h * x[0]

    def ours(xs, h, w):
        (h, total), ys = ow.loop(lambda s, x: step(s, x, w * 0.5, np.tanh), (h, 0.0), xs, reverse=reverse)
        return h, total, ys

    def theirs(xs, h, w):
        state, ys = (h, 0.0), []
        for x in xs.flip(0) if reverse else xs:
            state, y = step(state, x, w * 0.5, torch.tanh)
            ys.append(y)
        return *state, torch.stack(ys[::-1] if reverse else ys)

    agrees(ours, theirs, [(4, 6, 10), (6, 10), (10, 10)], on, rng)


def test_a_loop_is_not_unrolled_and_its_state_changes_all_at_once(on):
    @ow.operator
    def fibonacci(turns):
        return ow.loop(lambda pair, _: ((pair[1], pair[0] + pair[1]), pair[0]), (0, 1), length=turns.shape[0])[1]

    assert fibonacci.on(on)(np.zeros(8)).tolist() == [0, 1, 1, 2, 3, 5, 8, 13]
    assert fibonacci.on(on)(np.zeros(0)).tolist() == []
    assert fibonacci.explain(np.zeros(8)).count("\nkernel") == fibonacci.explain(np.zeros(8000)).count("\nkernel")


def test_indices_in_a_loop_are_checked_and_have_gradients(on, rng):
    def ours(table, indices):
        return ow.loop(lambda total, i: (total * 0.5 + table[i], None), table[0], indices)[0]

    agrees(ours, lambda t, i: t[0] / 8 + t[2] / 4 + t[2] / 2 + t[1], [(3, 5), np.array([2, 2, 1])], on, rng)
    with pytest.raises(ow.IndexRangeError, match="index 3"):
        ow.operator(ours).on(on)(np.zeros((3, 5)), np.array([0, 3, 1]))


def test_small_functions(on, rng):
    def ours(x, a, b):
        return ow.lgamma(x), ow.digamma(x), np.signbit(x), np.gcd(a, b), np.lcm(a, b)

    def theirs(x, a, b):
        return x.lgamma(), x.digamma(), x.signbit(), a.gcd(b), a.lcm(b)

    agrees(ours, theirs, [(50,), *rng.integers(-60, 60, (2, 50))], on, rng)


def test_a_loops_results_are_used_again(on, rng):
    def ours(x, w):
        def step(state, item):
            return state + item, ((state + item) @ w, (state * item).sum())

        last, (outputs, totals) = ow.loop(step, np.zeros_like(x[0]), x)
        again = ow.loop(lambda state, item: (np.tanh(state + item), None), last[:1], totals)[0]
        return np.tanh(outputs), totals * totals * again

    def theirs(x, w):
        states = x.cumsum(0)
        totals, again = ((states - x) * x).sum(1), states[-1, :1]
        for total in totals:
            again = (again + total).tanh()
        return (states @ w).tanh(), totals * totals * again

    agrees(ours, theirs, [(3, 2), (2, 4)], on, rng)


def test_many_reductions_along_short_rows(on, rng):
    def balanced(x):
        y = x * x + 1
        for _ in range(6):
            y = y / y.sum(-1, keepdims=True)
            y = y / y.sum(-2, keepdims=True)
        return y, y.sum(-1)

    agrees(balanced, balanced, [(37, 3, 4)], on, rng)
