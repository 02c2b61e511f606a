"""Views, indices, scans, sorts and loops on a simulated chip, against NumPy. One project serves each list of calls."""

import ml_dtypes
import numpy as np
import pytest

import opwright as ow
from opwright.chips import chip
from opwright.sim import Simulator

pytestmark = pytest.mark.parametrize("soc", ["ascend910b", pytest.param("ascend950", marks=pytest.mark.exhaustive)])
exhaustive = pytest.mark.exhaustive


def agree(body, soc, *calls, oracle=None, tolerance=0):
    on_chip = ow.operator(body).on(f"sim:{soc}")
    for call in calls:
        found, wanted = (
            each if isinstance(each, tuple) else (each,) for each in (on_chip(*call), (oracle or body)(*call))
        )
        for ours, theirs in zip(found, wanted, strict=True):
            assert ours.shape == theirs.shape
            if tolerance:
                np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
            else:
                np.testing.assert_array_equal(ours, theirs)


def numbers(rng, shape, dtype=np.float32):
    if np.dtype(dtype).kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.standard_normal(shape).astype(dtype)


@pytest.mark.parametrize(
    "dtype", [np.float16, *(pytest.param(d, marks=exhaustive) for d in (np.int8, np.int64, np.float32))]
)
def test_views(dtype, soc, rng):
    def views(x):
        padded = np.pad(x[::-1, 1:, ::-2], ((0, 0), (1, 2), (3, 0)))
        return x.transpose(2, 0, 1), padded, np.stack([x[0], x[-1]], -1), x.T.reshape(-1, x.shape[0])

    agree(
        views,
        soc,
        *[[numbers(rng, shape, dtype)] for shape in [(3, 5, 7), (1, 1, 1), (2, 150, 301), (700, 3, 2), (4, 2, 0)]],
    )


@exhaustive
@pytest.mark.parametrize("fill", [np.int8(-7), np.uint8(200), np.int64(-(2**50) + 2**30 + 5), np.True_], ids=str)
def test_a_pad_of_any_value(fill, soc):
    agree(lambda x: np.pad(x, 2, constant_values=fill.item()), soc, [np.zeros((2, 3), fill.dtype)])


@exhaustive
def test_a_gradient_gathers_from_a_sum_of_one_term(soc):
    def scaled(x, index, scale):
        y = np.zeros_like(x)
        np.add.at(y, index, x)
        return y * scale

    x, index, scale = np.float32([5, 6, 7]), np.int32([2, 2, 0]), np.float32([1, 10, 100])
    assert ow.operator(scaled).gradient("x").on(f"sim:{soc}")(x, index, scale, x).tolist() == [700, 700, 5]


@exhaustive
def test_windows_and_products(soc, rng):
    def mixed(x, w):
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 2), (1, 2))[:, ::2]
        return windows.max((-1, -2)), x @ w

    agree(mixed, soc, *[(numbers(rng, (3, 9, n)), numbers(rng, (n, 5))) for n in (2, 70, 333)], tolerance=1e-4)


@pytest.mark.parametrize(
    "dtype", [np.float16, *(pytest.param(d, marks=exhaustive) for d in (np.int8, np.int64, np.float32))]
)
def test_gathers(dtype, soc, rng):
    def gathers(x, index):
        return x[index[:, 0]], np.take_along_axis(x, index, 0), x.ravel()[index * (index + 1)]

    def call(rows, columns, count):
        return numbers(rng, (rows, columns), dtype), rng.integers(
            -min(rows, columns), min(rows, columns), (count, columns)
        )

    agree(gathers, soc, call(9, 11, 4), call(3, 3, 900), call(1300, 1400, 2), call(5, 4, 0))


def test_an_index_out_of_range_stops_the_kernel(soc):
    pick = ow.operator(lambda x, index: x[index]).on(f"sim:{soc}")
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert pick(x, np.array([-3, 2])).tolist() == [[0, 1], [4, 5]]
    for bad in (3, -4, 2**32, -(2**63)):
        with pytest.raises(ow.FindingError, match="Trap"):
            pick(x, np.array([0, bad]))


@pytest.mark.parametrize(
    "dtype", [np.int32, *(pytest.param(d, marks=exhaustive) for d in (np.int8, np.int64, np.float32))]
)
def test_scatters(dtype, soc, rng):
    ops = {"set": None, "add": np.add, "multiply": np.multiply, "maximum": np.maximum}

    def scatters(x, index, values):
        rows = x.copy()
        np.add.at(rows, index[:, 0], values)
        return rows, *(ow.scatter(x, index, values, 0, op) for op in ops)

    def oracle(x, index, values):
        results, places = [x.copy() for _ in range(1 + len(ops))], (index, np.arange(x.shape[1]))
        np.add.at(results[0], index[:, 0], values)
        for result, function in zip(results[1:], ops.values(), strict=True):
            result.__setitem__(places, values) if function is None else function.at(result, places, values)
        return tuple(results)

    def call(rows, columns, count):
        return (
            numbers(rng, (rows, columns), dtype),
            rng.integers(0, rows, (count, columns)),
            numbers(rng, (count, columns), dtype),
        )

    calls = call(5, 3, 9), call(300, 21, 200), call(2, 1, 5000), call(4, 2, 0)
    agree(scatters, soc, *calls, oracle=oracle, tolerance=1e-3 * (dtype == np.float32))


@pytest.mark.parametrize("dtype", [np.float32, *(pytest.param(d, marks=exhaustive) for d in (np.int32, np.int64))])
def test_scans(dtype, soc, rng):
    def scans(x):
        return np.cumsum(x, 0), np.cumsum(x, 1), np.maximum.accumulate(x, 1)

    shapes = (3, 5), (1, 30000), (130, 301), (2, 0)
    agree(scans, soc, *[[numbers(rng, shape, dtype)] for shape in shapes], tolerance=2e-3 * (dtype == np.float32))


@pytest.mark.parametrize(
    "dtype", [np.float32, *(pytest.param(d, marks=exhaustive) for d in (ml_dtypes.bfloat16, np.int32, np.int64))]
)
def test_sorts_are_stable_and_put_nan_last(dtype, soc, rng):
    def call(*shape):
        x = numbers(rng, shape, dtype)
        is_float = np.dtype(dtype).kind not in "iu"
        special = [np.nan, np.inf, -np.inf, 0.0, -0.0, ml_dtypes.finfo(dtype).max] if is_float else [0, -1, 255, 256]
        x.flat[::3] = rng.choice(np.array(special, dtype), x.flat[::3].size)
        return [x]

    def oracle(x):
        keys = x.astype(np.float32) if dtype == ml_dtypes.bfloat16 else x
        falling = keys.shape[1] - 1 - np.argsort(keys[:, ::-1], kind="stable")[:, ::-1]
        return np.argsort(keys, kind="stable"), falling[:, :3]

    agree(lambda x: (x.argsort(), ow.top_k(x, 3)[1]), soc, call(70, 5), call(3, 1000), call(2, 21000), oracle=oracle)


def test_lengths_that_depend_on_the_data(soc, rng):
    def census(x):
        return *np.unique(x, return_inverse=True), x[x > 0], x[x > 0].sum()

    calls = [[rng.integers(-50, most, size).astype(np.int16)] for most, size in [(50, 30), (0, 7), (900, 9000)]]
    agree(census, soc, *calls)


def test_loops_and_constants(soc, rng):
    def looped(x):
        weights = ow.array([1.0, 0.5, -2.0], ow.float32)
        last, every = ow.loop(lambda state, row: (state / 2 + row * weights, state.sum()), x[0], x, reverse=True)
        return last, every, np.searchsorted(ow.arange(x.shape[0]), x[:, 0])

    def oracle(x):
        state, every = x[0], []
        for row in x[::-1]:
            state, every = state / 2 + row * np.float32([1, 0.5, -2]), [state.sum(), *every]
        return state, np.array(every), np.searchsorted(np.arange(len(x)), x[:, 0])

    agree(looped, soc, [numbers(rng, (1, 3))], [numbers(rng, (9, 3)) * 5], oracle=oracle, tolerance=1e-5)


@exhaustive
def test_reductions_of_integers_have_no_limit_of_length(soc, rng):
    def totals(x, y):
        return x.sum(-1), x.max(0), x.argmin(-1), y.sum(), y.min(-1)

    agree(
        totals, soc, *[(numbers(rng, shape, np.int32), numbers(rng, shape, np.int64)) for shape in [(3, 5), (2, 70000)]]
    )


@pytest.mark.parametrize("dtype", [np.int16, *(pytest.param(d, marks=exhaustive) for d in (np.int32, np.int64))])
def test_integer_division_and_gcd(dtype, soc, rng):
    most, pell, fibonacci = np.iinfo(dtype).max, [1, 2], [1, 2]
    while 2 * pell[-1] + pell[-2] <= most:  # the slowest pairs for the nearest multiples, and for Euclid's own
        pell.append(2 * pell[-1] + pell[-2])
    while fibonacci[-1] + fibonacci[-2] <= most:
        fibonacci.append(fibonacci[-1] + fibonacci[-2])
    edges = np.array(
        [
            0,
            1,
            -1,
            2,
            3,
            most,
            -most,
            -most - 1,
            *pell[-3:],
            pell[-1] + pell[-2] if pell[-1] + pell[-2] <= most else 5,
            *fibonacci[-2:],
        ],
        dtype,
    )
    a, b = (
        np.concatenate(
            [grid.ravel(), numbers(rng, 3000, dtype) >> rng.integers(0, most.bit_length(), 3000).astype(dtype)]
        )
        for grid in np.meshgrid(edges, edges)
    )
    agree(lambda a, b: (a // b, a % b, np.gcd(a, b)), soc, (a, b))


@pytest.mark.parametrize("dtype", [np.float16, pytest.param(np.float32, marks=exhaustive)])
def test_one_value_for_each_row_or_run_of_rows(dtype, soc, rng):
    shapes = [(300, 1, 1), (300, 1, 1), (2, 3, 1), (1, 3, 1), (1, 1, 1), (5, 1, 1)]
    domains = [(300, 1, 70), (300, 3, 200), (2, 3, 9000), (40, 3, 130), (3, 2, 5), (5, 7, 3)]
    calls = [
        (numbers(rng, domain, dtype), numbers(rng, shape, dtype)) for domain, shape in zip(domains, shapes, strict=True)
    ]
    agree(lambda x, each: np.maximum(x, each), soc, *calls)


@exhaustive
def test_a_stack_along_the_last_axis_is_written_in_long_runs(soc, rng, tmp_path):
    def turned(x):
        return np.stack([-x[:, 1::2], x[:, ::2]], -1).reshape(x.shape[0], -1)

    x = numbers(rng, (50, 200))
    agree(turned, soc, [x], [x[:3, :2]])
    ow.operator(turned).emit(tmp_path, soc, calls=[{"x": x}])
    assert not [text for text in Simulator(tmp_path, soc).predict({"x": x}).advice if "bytes at a time" in text]


def test_two_products_that_cancel_are_rounded_once(soc):
    a, b = np.float32([1 + 2**-12]), np.float32([-1 - 2**-11])
    found = ow.operator(lambda a, b, c, d: c * d + a * b).on(f"sim:{soc}")(a, a.copy(), b, np.float32([1]))
    assert found.tolist() == [2**-24]


@ow.operator(dtypes="floats")
def total(x):
    return x.sum()


@exhaustive
def test_the_cores_get_equal_shares(soc, tmp_path):
    """With the largest tiles, 2^20 elements are 65 tiles, of which only half of the cores would take any."""
    total.emit(tmp_path, soc)
    timing = Simulator(tmp_path, soc).predict({"x": np.zeros(2**20, np.float16)})
    assert timing.blocks >= 0.9 * chip(soc).vector_cores


@exhaustive
def test_an_input_of_an_early_pass_comes_from_memory(soc, tmp_path):
    total.emit(tmp_path, soc)
    x = np.broadcast_to(np.float32(1), 2**24)
    assert Simulator(tmp_path, soc).predict({"x": x}).microseconds > x.nbytes / chip(soc).speeds.memory_gb_s / 1000


@exhaustive
def test_the_host_says_which_shapes_do_not_fit(soc, tmp_path):
    pick = ow.operator(lambda x, index: np.take_along_axis(x.reshape(x.shape[0], 4), index, 1))
    x, index = np.ones((3, 4), np.float32), np.zeros((3, 2), np.int32)
    pick.emit(tmp_path, soc, calls=[{"x": x, "index": index}])
    with pytest.raises(ow.OpwrightError, match=r"x has shape \[3, 5\], which cannot be reshaped to \[x\[0\], 4\]"):
        Simulator(tmp_path, soc).run({"x": np.ones((3, 5), np.float32), "index": index})
