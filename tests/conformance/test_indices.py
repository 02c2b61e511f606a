"""Gathers, scatters and masks, against NumPy and PyTorch."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.oracles import BACK_ENDS, agrees

import opwright as ow

pytestmark = pytest.mark.parametrize("on", BACK_ENDS)

I, J = np.array([[2, -1, 0], [0, 0, 1]]), np.array([1, 3, 1], np.int32)  # noqa: E741


@ow.operator
def pick(x, index):
    return x[index]


def assigned(x, i, values):
    y = x.clone() if isinstance(x, torch.Tensor) else x.copy()
    y[:, i] = values
    return y


def added(x, i, values):
    y = x.copy()
    np.add.at(y, i, values)
    return y


@pytest.mark.parametrize(
    "body",
    [
        lambda x, i, j: x[i],
        lambda x, i, j: x[i, j] * 2,
        lambda x, i, j: x[:, i, 1:4:2],
        lambda x, i, j: x[i, :, j],
        lambda x, i, j: x[None, ..., j],
        lambda x, i, j: (x * x)[[0, 2], 1],
        lambda x, i, j: x[j[0], j[1]],
        lambda x, i, j: x[x > 0],
        lambda x, i, j: x[:, x[0] > 0].sum(1),
    ],
)
def test_indexing_by_tensors(body, on, rng):
    agrees(body, body, [(3, 4, 5), I, J], on, rng)


@settings(max_examples=12)
@given(data=st.data())
def test_random_keys(on, data):
    x = np.arange(120, dtype=np.int16).reshape(2, 3, 4, 5).transpose(data.draw(st.permutations(range(4))))
    index = data.draw(arrays.arrays(np.int8, st.sampled_from([(3,), (2, 1), (0,)]), elements=st.integers(-2, 1)))
    items = st.sampled_from(["index", None, 1, slice(None), slice(None, None, -2), slice(1, None)])
    key = data.draw(st.permutations(["index", ..., *data.draw(st.lists(items, max_size=3))]))

    def body(x, index):
        return x[tuple(index if item == "index" else item for item in key)]

    np.testing.assert_array_equal(ow.operator(body).on(on)(x, index), body(x, index), strict=True)


def test_along_an_axis(on, rng):
    index = rng.integers(0, 40, (3, 70))
    agrees(lambda x, i: np.take_along_axis(x, i, 1), lambda x, i: x.gather(1, i), [(3, 40), index], on, rng)
    agrees(lambda x, i: np.take(x, i, 1, mode="wrap"), lambda x, i: x[:, i % 7], [(3, 7), index], on, rng)


@pytest.mark.parametrize(
    ("op", "name"), [("add", "sum"), ("multiply", "prod"), ("maximum", "amax"), ("minimum", "amin")]
)
def test_a_scatter_combines(op, name, on, rng):
    values = rng.integers(-2, 3, (3, 30)).astype(float)  # with ties and zeros
    agrees(
        lambda x, i, v: ow.scatter(x, i, v, 1, op),
        lambda x, i, v: x.scatter_reduce(1, i, v, name),
        [(3, 9), rng.integers(0, 8, (3, 30)), values],
        on,
        rng,
    )


def test_assignment_and_ufunc_at(on, rng):
    agrees(assigned, assigned, [(2, 5, 40), np.array([3, -1, 0]), (3, 1)], on, rng)
    agrees(added, lambda x, i, v: x.index_add(0, i, v), [(4, 50), J, (3, 50)], on, rng)


def test_the_last_value_is_kept_on_the_cpu_and_a_whole_one_anywhere(on):
    index, values = np.arange(9000) % 3, np.arange(9000).astype(np.float32)
    found = ow.operator(assigned).on(on)(np.zeros((1, 3), np.float32), index, values)
    assert (found[0] % 3).tolist() == [0, 1, 2]
    assert on != "cpu" or found.tolist() == [[8997, 8998, 8999]]


def test_the_gradient_of_a_gather_adds_up(on):
    found = pick.gradient("x").on(on)(np.ones(3, np.float32), np.array([2, 2, 0]), np.float32([1, 10, 100]))
    assert found.tolist() == [100, 0, 11]


@pytest.mark.parametrize("bad", [np.int64(3), np.int8(-4), np.uint64(2**63 - 1)], ids=str)
def test_an_index_out_of_range_is_named_and_nothing_is_written(bad, on):
    @ow.operator
    def step(count: ow.InOut, table: ow.InOut, index):
        count += 1
        table[index] = 7
        return count * 2

    count, table, out = np.zeros(4, np.float32), np.zeros(3, np.float32), np.zeros(4, np.float32)
    step.on(on)(count.copy(), table.copy(), np.zeros(2, bad.dtype), out=out.copy())
    with pytest.raises(IndexError, match=f"step: index has the index {bad}, but axis 0 has length 3") as caught:
        step.on(on)(count, table, np.array([0, bad], bad.dtype), out=out)
    assert isinstance(caught.value, ow.ArgumentError)
    assert not count.any() and not table.any() and not out.any()


def test_empty_tensors(on):
    assert pick.on(on)(np.zeros((0, 2)), np.zeros(0, int)).shape == (0, 2)
    assert pick.on(on)(np.zeros((3, 0)), np.array([2])).shape == (1, 0)
    with pytest.raises(ow.IndexRangeError, match="index 0, but axis 0 has length 0"):
        pick.on(on)(np.zeros(0), np.array([0]))


def test_lengths_that_depend_on_the_data(on, rng):
    @ow.operator
    def census(x):
        return (
            *np.nonzero(x),
            *np.unique(x, return_index=True, return_inverse=True, return_counts=True),
            np.bincount(x.ravel()),
        )

    for x in rng.integers(0, 5, (4, 6)), np.zeros((2, 3), int), np.zeros((0, 3), int):
        for found, wanted in zip(census.on(on)(x), census.__wrapped__(x), strict=True):
            np.testing.assert_array_equal(found, wanted)


def test_constant_tables_and_bit_casts(on):
    levels = np.float32([-1, 0.25, 8])
    decode = ow.operator(lambda code: (ow.array(levels)[code] * levels).view(np.int32))
    assert decode.on(on)(np.uint8([2, 0, 1])).tolist() == np.float32([-8, -0.25, 2]).view(np.int32).tolist()
    levels[0] = 2
    assert decode.on(on)(np.uint8([2, 0, 1])).tolist() == np.float32([16, 0.5, 2]).view(np.int32).tolist()


def test_flat_indices_and_counts(on):
    found = ow.operator(lambda x: (np.flatnonzero(x), np.bincount(x.ravel()))).on(on)(np.array([[0, 3], [1, 1]]))
    assert [each.tolist() for each in found] == [[1, 2, 3], [1, 2, 0, 1]]


def test_a_mask_for_the_first_axes(on):
    def drop(x):
        y = +x
        y[x[:, 0] > 0] = 0
        return y

    assert ow.operator(drop).on(on)(np.array([[-1, 2], [3, 4]])).tolist() == [[-1, 2], [0, 0]]


def test_put_along_axis(on):
    def put(x, indices):
        y = +x
        np.put_along_axis(y, indices, -1.0, 1)
        return y

    assert ow.operator(put).on(on)(np.ones((2, 2)), np.array([[1], [0]])).tolist() == [[1, -1], [-1, 1]]
