"""A node neither overflows, wraps nor cancels where its result fits, and its slopes at kinks are PyTorch's."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from onnx import helper
from support.back_ends import TRITON
from support.graph_files import saved

import opwright as ow
from opwright.graph import Graph, load

SLOW = pytest.mark.exhaustive
EVERYWHERE = pytest.mark.parametrize(
    "on", ["cpu", *TRITON, "sim:ascend910b", pytest.param("sim:ascend950", marks=SLOW)]
)


def node(op_type, *inputs, on=None, **attributes):
    graph, named = Graph(), {f"x{k}": x for k, x in enumerate(inputs)}
    result = graph.add(op_type, *(graph.input(name, x.dtype) for name, x in named.items()), **attributes)
    graph.output("y", result[0] if isinstance(result, tuple) else result)
    return graph.run(named, on=on)["y"]


@pytest.fixture
def cann_node(tmp_path):
    def run(op_type, x, **attributes):
        kind = helper.np_dtype_to_tensor_dtype(x.dtype if isinstance(x, np.ndarray) else x.detach().numpy().dtype)
        ends = [[helper.make_tensor_value_info(name, kind, x.shape)] for name in "xy"]
        nodes = [helper.make_node(op_type, ["x"], ["y"], domain="cann", **attributes)]
        return load(saved(helper.make_model(helper.make_graph(nodes, "one", *ends)), tmp_path)).run({"x": x})["y"]

    return run


def test_integers_keep_their_digits(cann_node):
    big = 1_700_000_000_000_000_001
    assert node("ReduceL2", np.int32([300_000, 400_000])) == 500_000
    rows = [[big] * 5 + [big + 11], [-big] * 5 + [-big - 11], [2**63 - 1] * 6, [-(2**63)] * 6, [big, -big, -7, 0, 0, 0]]
    means = node("ReduceMean", np.array(rows), axes=[1], keepdims=0)
    assert means.tolist() == [big + 1, -big - 1, 2**63 - 1, -(2**63), -1]
    assert node("ReduceMean", np.uint64([2**64 - 1, 2**64 - 3])).item() == 2**64 - 2
    assert node("Pow", np.float32([-1, -1]), np.array([2**24 + 1, 2**24])).tolist() == [-1, 1]
    assert node("Pow", np.array([3, 4, 2]), np.float32([39, 0.5, -1])).tolist() == [3**39, 2, 0]
    x = np.array([big, -big, 1, 0])
    assert cann_node("Adds", x, value=1.0).tolist() == [big + 1, 1 - big, 2, 1]
    assert cann_node("Adds", x, value=-0.5).tolist() == [big - 1, -big, 0, 0]
    assert cann_node("Muls", x, value=-3.0).tolist() == [-3 * big, 3 * big, -3, 0]
    assert node("Shrink", x, bias=2.0, lambd=1.5).tolist() == [big - 2, 2 - big, 0, 0]
    assert cann_node("Muls", np.int32([2**25 + 3]), value=0.5) == 2**24 + 1


def test_a_number_is_cast_with_all_its_digits():
    graph = Graph()
    graph.output("y", graph.add("Mul", graph.input("x", "float64"), graph.add("Cast", 0.1, to="float64")))
    assert graph.run({"x": np.ones(1)})["y"] == 0.1


@EVERYWHERE
@pytest.mark.long_on_chips
def test_normalisations_of_constant_huge_and_tiny_rows(on, rng):
    spread = rng.standard_normal(768)
    rows = [np.full(768, 11566.6), np.full(768, 3e38), 11566.6 + spread / 64, spread * 1e30, spread * 1e-30, spread]
    x, gamma = np.float32(rows), np.ones(768, np.float32)
    wide = torch.tensor(x, dtype=torch.float64)
    centred = wide - wide[:, :1]
    found = node("LayerNormalization", x, gamma, on=on)
    np.testing.assert_array_equal(found[:2], 0)
    np.testing.assert_allclose(found, F.layer_norm(centred, [768]), atol=3e-6)
    found = node("LayerNormalization", x[2:], gamma, on=on, epsilon=0.0)
    np.testing.assert_allclose(found, F.layer_norm(centred[2:], [768], eps=0), atol=3e-6)
    np.testing.assert_allclose(node("RMSNormalization", x, gamma, on=on), F.rms_norm(wide, [768], eps=1e-5), 2e-6)
    norms = node("ReduceL2", x[2:], on=on, axes=[1], keepdims=0)
    np.testing.assert_allclose(norms, wide[2:].norm(dim=1), 2e-6)


def test_sums_that_overflow_or_cancel_on_the_way():
    huge = np.float32([3e38, 3e38])
    np.testing.assert_allclose(node("ReduceMean", huge), [3e38], 1e-6)
    np.testing.assert_allclose(node("ReduceSum", np.float32([3e38] * 32 + [-3e38] * 31)), [3e38], 1e-5)
    np.testing.assert_allclose(node("Sum", huge, huge, -huge), huge, 1e-6)
    np.testing.assert_allclose(node("Mean", huge, huge, huge), huge, 1e-6)
    np.testing.assert_allclose(node("ReduceLogSum", huge), [math.log(6e38)], 1e-6)
    np.testing.assert_allclose(node("ReduceLogSumExp", np.float32([0, -30])), [math.exp(-30)], 1e-6)


def test_the_logarithm_to_base_2_is_exact_on_powers_of_two(cann_node):
    exponents = np.arange(-100, 100, dtype=np.float32)
    np.testing.assert_array_equal(cann_node("Log", np.exp2(exponents), base=2.0), exponents)


ENDS = np.float32([-np.inf, -1e20, 1e20, np.inf])


@pytest.mark.parametrize("op_type", ["Swish", "HardSwish", "Gelu", "Mish", "Softplus", "Relu"])
def test_activations_and_their_slopes_reach_their_limits(op_type):
    x = torch.tensor(ENDS, requires_grad=True)
    y = node(op_type, x)
    assert y.tolist() == np.maximum(ENDS, 0).tolist()
    assert torch.autograd.grad(y, x, torch.ones(4))[0].tolist() == [0, 0, 1, 1]


def test_softsign_reaches_its_limits():
    assert node("Softsign", ENDS).tolist() == [-1, -1, 1, 1]
    x = torch.tensor([-1e10, 1e10], requires_grad=True)
    np.testing.assert_allclose(torch.autograd.grad(node("Softsign", x).sum(), x)[0], [1e-20] * 2, 1e-6)


KINKS = {
    "Relu": (F.relu, {}),
    "Relu6": (F.relu6, {}),
    "LeakyRelu": (F.leaky_relu, {}),
    "Elu": (lambda x: F.elu(x, 0.5), {"alpha": 0.5}),
    "Celu": (lambda x: F.celu(x, 0.5), {"alpha": 0.5}),
    "Selu": (F.selu, {}),
    "HardSigmoid": (F.hardsigmoid, {"alpha": 1 / 6}),
    "HardSwish": (F.hardswish, {}),
    "Softplus": (F.softplus, {}),
    "Softsign": (F.softsign, {}),
    "Abs": (torch.abs, {}),
    "ReduceLogSumExp": (lambda x: x.logsumexp(0), {}),
    "LogSoftmax": (lambda x: x.log_softmax(0), {}),
}


@pytest.mark.parametrize("op_type", KINKS)
def test_slopes_at_kinks(op_type, cann_node):
    ours = cann_node if op_type == "Relu6" else node
    theirs, attributes = KINKS[op_type]
    x = torch.tensor([-3, -0.0, 0, 1, 3, 6, 6], dtype=torch.float64, requires_grad=True)
    slopes = [torch.autograd.grad(y.sum(), x)[0] for y in (ours(op_type, x, **attributes), theirs(x))]
    torch.testing.assert_close(*slopes)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_the_slopes_of_clip_on_its_bounds(dtype):
    points = torch.tensor([-1, 0.3, 0.5, 0.7, 2], dtype=dtype)
    inputs = [column.clone().requires_grad_() for column in torch.cartesian_prod(points, points, points).T]
    ordered = inputs[1] != inputs[2]  # between equal bounds, PyTorch gives an outer x's gradient to neither
    clipped = ow.operator(lambda x, low, high: ow.clip(x, low, high))(*inputs)
    ours, theirs = (torch.stack(torch.autograd.grad(y.sum(), inputs)) for y in (clipped, torch.clamp(*inputs)))
    torch.testing.assert_close(ours[:, ordered], theirs[:, ordered])
    assert (ours.sum(0) == 1).all()
    x = points.clone().requires_grad_()
    assert torch.autograd.grad(ow.operator(lambda x: ow.clip(x, 0.3, 0.7))(x).sum(), x)[0].tolist() == [0, 1, 1, 1, 0]


def test_the_norm_of_zeros_has_slope_0():
    x = torch.tensor([[0.0, 0], [3, 4]], requires_grad=True)
    (slope,) = torch.autograd.grad(node("ReduceL2", x, axes=[1]).sum(), x)
    torch.testing.assert_close(slope, torch.tensor([[0, 0], [0.6, 0.8]]))


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("root", ["Sqrt", ow.operator(lambda x: ow.sqrt(x))], ids=["rule", "operator"])
def test_a_branch_that_is_not_chosen_adds_nothing(fuse, root):
    graph = Graph(fuse=fuse)
    value = graph.input("x", "float64")
    graph.output("y", graph.add("Where", graph.add("Greater", value, 0), graph.add(root, value), 0))
    x = torch.tensor([-1, 0, 4], dtype=torch.float64, requires_grad=True)
    seed = torch.zeros_like(x, requires_grad=True)
    assert torch.autograd.grad(graph.run({"x": x})["y"].sum(), x)[0].tolist() == [0, 0, 0.25]
    (slope,) = torch.autograd.grad(graph.run({"x": x})["y"], x, seed, create_graph=True)
    assert torch.autograd.grad(slope.sum(), seed)[0].tolist() == [0, 0, 0.25]
