"""Products and convolutions on the simulated cube unit, against NumPy and PyTorch in float64."""

import contextlib
import functools
import re

import numpy as np
import pytest
import torch
from support.emitting import command

import opwright as ow
from opwright import ops
from opwright.dtypes import bfloat16
from opwright.sim import Simulator

SOCS = ["ascend910b", "ascend950"]
exhaustive = pytest.mark.exhaustive
ONE_CHIP_QUICKLY = [SOCS[0], pytest.param(SOCS[1], marks=exhaustive)]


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


@pytest.mark.parametrize(
    ("soc", "dtype"),
    [
        ("ascend910b", np.float32),
        ("ascend910b", np.int8),
        ("ascend950", np.float16),
        pytest.param("ascend910b", np.float16, marks=exhaustive),
        pytest.param("ascend950", np.float32, marks=exhaustive),
        pytest.param("ascend950", np.int8, marks=exhaustive),
    ],
)
def test_every_order_at_ragged_lengths(soc, dtype):
    for m, k, n in [(2, 3, 2), (17, 33, 47), (130, 1100, 270), (3, 70000, 2), (66000, 9, 2)]:
        a, b = whole_numbers((m, k), dtype), whole_numbers((k, n), dtype)
        expected = a.astype(np.float64) @ b.astype(np.float64)
        for found in every_order.on(f"sim:{soc}")(a, b, a.T.copy(), b.T.copy()):
            np.testing.assert_array_equal(found, expected.astype(np.int64).astype(found.dtype))


@pytest.mark.parametrize("soc", ONE_CHIP_QUICKLY)
def test_the_error_of_a_long_sum_stays_small(soc, rng):
    """In one run, the 8,192 roundings of these sums would leave an error of about 12 times float32's epsilon."""
    a, b = (rng.uniform(-1, 1, shape).astype(np.float32) for shape in ((16, 2**16), (2**16, 16)))
    exact = a.astype(np.float64) @ b
    error = matmul.on(f"sim:{soc}")(a, b) - exact
    assert error.std() < 5 * np.finfo(np.float32).eps * exact.std()


@pytest.mark.parametrize("soc", ONE_CHIP_QUICKLY)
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


def test_an_attribute_may_have_the_name_of_an_array_in_the_tiling_data():
    @ow.operator
    def scaled(a: ow.Tensor, b: ow.Tensor, *, products: float = 2.0):
        return (a @ b) * products

    a, b = whole_numbers((5, 9), np.float32), whole_numbers((9, 7), np.float32)
    np.testing.assert_array_equal(scaled.on("sim:ascend910b")(a, b), (a @ b) * 2)


def launched(operator, call, folder):
    """The calls with which an emitted kernel runs its passes."""
    operator.emit(folder, SOCS[0], calls=[call], prototype=ow.Prototype(op_type="Tried"))
    return re.findall(r"\b(Run[A-Z]\w+|AttentionKernel)<", (folder / "op_kernel/tried.h").read_text())


def grouped(x, weights, by_column, by_row):
    y = x.new_zeros(x.shape[0], weights.shape[2])
    y[:3], y[3:] = x[:3] @ weights[0] + by_column[1], x[3:] @ weights[1]
    return y, x @ weights[1] + by_row[:, None]


@pytest.mark.parametrize("soc", ONE_CHIP_QUICKLY)
@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, *(pytest.param(d, marks=exhaustive) for d in (torch.half, torch.float))]
)
def test_biases_and_pieces_of_an_output_need_no_vector_pass(soc, dtype, tmp_path):
    operator = ow.from_torch(grouped)
    for m, k, n in [(7, 9, 5), (300, 40, 290)]:
        shapes = {"x": (m, k), "weights": (2, k, n), "by_column": (2, n), "by_row": (m,)}
        call = {name: torch.from_numpy(whole_numbers(shape, np.float32)) for name, shape in shapes.items()}
        wanted = tuple(y.to(dtype) for y in grouped(**call))
        call = {name: tensor.to(dtype) for name, tensor in call.items()}
        torch.testing.assert_close(operator.on(f"sim:{soc}")(**call), wanted, atol=0, rtol=0)
    assert launched(operator, call, tmp_path) == ["RunProduct"] * 3


@ow.operator
def scaled_product(x: ow.Tensor, weight: ow.Tensor):
    return (x * 3) @ weight


@pytest.mark.parametrize("soc", ONE_CHIP_QUICKLY)
def test_a_float32_factor_of_bfloat16_weights_keeps_its_digits_and_infinities(soc):
    x = np.random.default_rng(0).standard_normal((40, 300)).astype(np.float32)
    x[1, 0], x[2, 0], x[3, 0], x[4, 1], x[5, 1] = np.inf, 1.13e38, 1e-30, 1, 0
    weight = np.eye(300, 20).astype(bfloat16)
    weight[0, 2:], weight[1, 1] = 1e-38, -np.inf
    with np.errstate(all="ignore"):
        wanted = ((x * 3).astype(np.float64)[..., None] * weight.astype(np.float64)).sum(1)
    np.testing.assert_allclose(scaled_product.on(f"sim:{soc}")(x, weight), wanted, 2**-21)


@pytest.mark.parametrize(
    ("left", "right"), [((3, 9, 20), (20, 11)), pytest.param((2, 1, 9, 20), (3, 20, 11), marks=exhaustive)]
)
def test_the_gradients_of_a_product_are_products(left, right):
    a, b = (torch.from_numpy(whole_numbers(shape, np.float32)) for shape in (left, right))
    y, pull_back = torch.func.vjp(torch.matmul, a, b)
    seed, gradient = torch.from_numpy(whole_numbers(y.shape, np.float32)), matmul.gradient().on("sim:ascend910b")
    torch.testing.assert_close(gradient(a, b, seed), pull_back(seed), atol=0, rtol=0)
    assert matmul.gradient().explain(a, b, seed, on="sim:ascend910b").count("= contract(") == 2


def test_the_gradients_of_a_layer_with_a_bias():
    def dense(x, weight, bias):
        return x @ weight + bias

    given = [torch.from_numpy(whole_numbers(shape, np.float32)) for shape in [(5, 9), (9, 8), (8,), (5, 8)]]
    wanted = torch.func.vjp(dense, *given[:3])[1](given[3])
    torch.testing.assert_close(ow.operator(dense).gradient().on("sim:ascend910b")(*given), wanted, atol=0, rtol=0)


def grouped_queries(q, k, v):
    """Each tensor is laid out by position and then by head, and a head of keys serves a group of queries' heads."""
    (length, heads, width), groups = q.shape, k.shape[1]
    rows = q.transpose(0, 1).reshape(groups, heads // groups * length, width)
    found = torch.softmax(rows @ k.permute(1, 2, 0), -1) @ v.transpose(0, 1)
    return found.reshape(heads, length, v.shape[2]).transpose(0, 1).contiguous()


@pytest.mark.parametrize("soc", SOCS)
@exhaustive
def test_attention_reads_and_writes_groups_of_heads_where_they_lie(soc, tmp_path):
    operator = ow.from_torch(grouped_queries)
    for length, heads, keys, values in [(3, 10, 24, 7), (75, 6, 600, 40)]:
        shapes = {"q": (length, heads, 24), "k": (keys, 2, 24), "v": (keys, 2, values)}
        call = {name: normal(shape, torch.bfloat16, len(name) + shape[0]) for name, shape in shapes.items()}
        wanted = grouped_queries(*(tensor.double() for tensor in call.values()))
        torch.testing.assert_close(operator.on(f"sim:{soc}")(**call).double(), wanted, atol=2e-4, rtol=2**-8)
    assert launched(operator, call, tmp_path) == ["AttentionKernel"] * 2  # on each kind of core


def attention(q, k, v, mask=None, is_causal=False):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal)


def normal(shape, dtype, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [pytest.param(torch.float32, 1e-5, marks=pytest.mark.exhaustive), (torch.float16, 2e-3)]
)
def test_attention_over_several_steps_of_keys(soc, dtype, tolerance):
    operator = ow.from_torch(attention).on(f"sim:{soc}")
    for heads, rows, keys, terms, values in [(3, 5, 7, 9, 11), (2, 301, 1100, 72, 600), (26, 131, 530, 16, 8)]:
        q, k = normal((2, heads, rows, terms), dtype, 0), normal((2, heads, keys, terms), dtype, 1)
        v, mask = normal((2, heads, keys, values), dtype, 2), normal((rows, keys), torch.float32, 3) > -1
        mask[1], mask[2, :-1], mask[2, -1] = False, False, True
        wanted = attention(q.double(), k.double(), v.double(), mask)
        torch.testing.assert_close(operator(q, k, v, mask).double(), wanted, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("soc", ONE_CHIP_QUICKLY)
def test_a_strided_convolution_in_groups_and_its_gradients(soc):
    def convolution(x, weight):
        return torch.nn.functional.conv2d(x, weight, stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2)

    x, weight = (torch.from_numpy(whole_numbers(shape, np.float32)) for shape in [(2, 6, 9, 13), (10, 3, 3, 2)])
    wanted, pull_back = torch.func.vjp(convolution, x, weight)
    operator, seed = ow.from_torch(convolution), torch.from_numpy(whole_numbers(wanted.shape, np.float32))
    assert torch.equal(operator.on(f"sim:{soc}")(x, weight), wanted)
    torch.testing.assert_close(operator.gradient().on(f"sim:{soc}")(x, weight, seed), pull_back(seed), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("operator", "weight", "is_on_the_cube"),
    [
        (ow.operator(lambda x, w: ow.conv(x, w, groups=x.shape[1])), (12, 1, 3, 3), False),
        (ow.operator(lambda x, w: ow.conv(x, w, groups=w.shape[0])), (6, 1, 3, 3), False),
        (ow.operator(lambda x, w: ow.conv(x, w[:, None], groups=6)), (6, 3, 3), False),
        (ow.from_torch(lambda x, w: torch.conv2d(x, w, groups=6)), (6, 1, 3, 3), False),
        (ow.from_torch(lambda x, w: torch.conv2d(x, w, groups=2)), (10, 3, 3, 3), True),
        (ow.from_torch(lambda x, w: torch.conv2d(x, w, groups=2)), (10, 3, 1, 3), True),
        (ow.operator(lambda x, w: ow.conv(x[:, :1], w[:, None])), (10, 3, 3), True),
    ],
    ids=["by channels", "by filters", "added axis", "PyTorch", "groups", "groups with one row of taps", "one channel"],
)
def test_only_a_depthwise_convolution_stays_on_the_vector_cores(operator, weight, is_on_the_cube, tmp_path):
    call = {"x": torch.zeros(2, 6, 9, 13), "w": torch.zeros(weight)}
    assert ("RunProduct" in launched(operator, call, tmp_path)) == is_on_the_cube


@exhaustive
@pytest.mark.parametrize("soc", SOCS)
def test_a_depthwise_convolution_with_two_filters_for_each_channel_and_its_gradients(soc):
    operator = ow.operator(lambda x, w: ow.conv(x, w, padding=1, groups=x.shape[1]))
    x, w = (torch.from_numpy(whole_numbers(shape, np.float32)) for shape in [(2, 3, 9, 13), (6, 1, 3, 3)])
    wanted, pull_back = torch.func.vjp(functools.partial(torch.conv2d, padding=1, groups=3), x, w)
    seed = torch.from_numpy(whole_numbers(wanted.shape, np.float32))
    assert torch.equal(operator.on(f"sim:{soc}")(x, w), wanted)
    torch.testing.assert_close(operator.gradient().on(f"sim:{soc}")(x, w, seed), pull_back(seed), atol=0, rtol=0)


@ow.operator
def plain_attention(q: ow.Tensor, k: ow.Tensor, v: ow.Tensor, bias: ow.Tensor):
    scores = q @ k.T + bias
    weights = ow.exp(scores - ow.max(scores, -1, keepdims=True))
    return (weights / ow.sum(weights, -1, keepdims=True)) @ v


def test_a_running_softmax_at_its_edges():
    """Values near the largest float, a largest logit that comes last, and a row with no key, which is 0 / 0."""
    q, k, bias = np.zeros((3, 8), np.float32), np.zeros((1200, 8), np.float32), np.zeros((3, 1200), np.float32)
    v = np.full((1200, 8), 3e38, np.float32)
    v[-1], bias[1, -1], bias[2] = 1, 1e30, -np.inf
    found = plain_attention.on("sim:ascend910b")(q, k, v, bias)
    np.testing.assert_allclose(found[:, 0], [3e38 * 1199 / 1200, 1, np.nan], 1e-5)


def test_an_infinite_value_stays_infinite_in_16_bits():
    q, k, bias = np.zeros((2, 8), np.float16), np.zeros((40, 8), np.float16), np.zeros((2, 40), np.float16)
    v = np.ones((40, 8), np.float16)
    v[3, 0], v[4, 1], bias[1] = np.inf, -np.inf, -np.arange(40) * 2
    np.testing.assert_array_equal(
        plain_attention.on("sim:ascend910b")(q, k, v, bias)[:, :3], [[np.inf, -np.inf, 1]] * 2
    )


@pytest.mark.parametrize("soc", ONE_CHIP_QUICKLY)
@pytest.mark.parametrize(("rows", "keys", "values"), [(70, 0, 3), (5, 7, 0), (0, 7, 3)])
def test_attention_with_an_empty_axis(soc, rows, keys, values):
    shapes = (rows, 8), (keys, 8), (keys, values), (rows, keys)
    found = plain_attention.on(f"sim:{soc}")(*(np.ones(shape, np.float32) for shape in shapes))
    np.testing.assert_array_equal(found, np.zeros((rows, values), np.float32), strict=True)


def shifted_by_hand(q, k, v):
    scores = q @ k.T
    return (scores - scores.mean(0)).softmax(-1) @ v


def rounded_by_hand(q, k, v):
    return (q @ k.T).softmax(-1).half().to(v.dtype) @ v


@pytest.mark.parametrize("function", [shifted_by_hand, pytest.param(rounded_by_hand, marks=exhaustive)])
def test_what_only_looks_like_attention(function):
    q, k, v = (normal((21, 16), torch.float32, seed) / 2 for seed in range(3))
    found = ow.from_torch(function).on("sim:ascend910b")(q, k, v)
    assert (found - function(q, k, v)).abs().median() < 1e-6


def test_scores_take_no_more_memory_for_more_keys(tmp_path):
    def call(keys):
        shapes = {"q": (4096, 64), "k": (keys, 64), "v": (keys, 64), "bias": (keys,)}
        return {name: np.broadcast_to(np.float16(0), shape) for name, shape in shapes.items()}

    plain_attention.emit(tmp_path, "ascend910b", calls=[call(1024)])
    simulator = Simulator(tmp_path)
    with simulator._planned(simulator._host, call(2**20), {}, False, timing_only=True) as planned:
        assert planned.plan["workspace"] < 64 * 2**20  # whole scores would take 16 GiB


@pytest.mark.exhaustive
def test_a_whole_project_for_both_architectures(tmp_path):
    (tmp_path / "linear.py").write_text(
        "import opwright as ow\n\n@ow.operator\ndef dense(x, w, b):\n    return ow.maximum(x @ w + b, 0)\n"
    )
    call = "x=float16:70x40 w=float16:40x50 b=float16:50"
    options = "--call", call, "--soc", ",".join(SOCS), "-o", (folder := tmp_path / "dense"), "--simulate"
    done = command(f"{tmp_path}/linear.py:dense", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    for test in ("op_host/test_dense_tiling.cpp", "op_kernel/test_dense.cpp"):
        with contextlib.chdir(tmp_path):
            outcome = Simulator(folder).run_example(folder / "tests/ut" / test)
        assert (outcome.status, outcome.findings) == (0, []), outcome.printed


def test_the_gradient_of_the_values_sums_along_the_queries():
    """With square scores, that product has the very lengths of attention's own."""

    @ow.operator
    def self_attention(x: ow.Tensor, v: ow.Tensor):
        return ops.softmax(x @ x.T) @ v

    x, v, seed = (normal((24, 16), torch.float32, seed) / 2 for seed in range(3))
    wanted = torch.softmax(x.double() @ x.double().T, -1).T @ seed.double()
    found = self_attention.gradient("v").on("sim:ascend910b")(x, v, seed)
    torch.testing.assert_close(found.double(), wanted, atol=1e-5, rtol=1e-5)


def test_products_in_a_loop_into_slices_of_an_output():
    @ow.operator
    def recurrence(x: ow.Tensor, w: ow.Tensor, h: ow.Tensor, scale: ow.Scalar):
        ow.require(ow.exp(scale) > 2)
        last, _ = ow.loop(lambda state, item: (ow.minimum(state @ w + item @ w, scale), None), h, x)
        y = np.zeros_like(last)
        y[:2], y[2:5] = last[:2] * 2, last[2:5] * 3
        return y

    x, w, h = (whole_numbers(shape, np.float32) for shape in [(3, 7, 20), (20, 20), (7, 20)])
    wanted = functools.reduce(lambda state, item: np.minimum(state @ w + item @ w, 5), x, h)
    found = recurrence.on("sim:ascend950")(x, w, h, 5)
    np.testing.assert_array_equal(found, wanted * np.c_[[2, 2, 3, 3, 3, 0, 0]])
