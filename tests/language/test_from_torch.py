"""`ow.from_torch`, against the functions themselves in eager PyTorch."""

import functools
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.oracles import BACK_ENDS, agrees
from typer.testing import CliRunner

import opwright as ow
from opwright.cli import app
from opwright.language.pytorch.family import TorchFamily

FUNCTIONS = {
    "group norm": (lambda x, w: F.group_norm(x, 2, w, w.flip(0)), [(2, 4, 5), (4,)]),
    "loss": (lambda x, labels: F.cross_entropy(x, labels, ignore_index=1), [(4, 5), np.array([0, 1, 4, 2])]),
    "losses": (lambda x, labels: F.cross_entropy(x, labels, reduction="none"), [(2, 5), np.array([4, 2])]),
    "resize": (lambda x: F.interpolate(x, size=(5, 3), mode="bilinear"), [(1, 2, 3, 4)]),
    "convolutions": (lambda x, w: F.conv_transpose1d(F.conv1d(x, w, padding=1), w, stride=2), [(2, 3, 6), (4, 3, 3)]),
    "routing": (lambda x: x.softmax(-1).topk(2), [(3, 6)]),
    "masks": (lambda x: x[x > 0].cumsum(0), [(3, 6)]),
}


@pytest.mark.parametrize("on", BACK_ENDS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(name, on, rng):
    function, specs = FUNCTIONS[name]
    operator = ow.from_torch(function)
    inputs = [torch.from_numpy(rng.normal(size=spec) if isinstance(spec, tuple) else spec) for spec in specs]
    torch.testing.assert_close(operator.on(on)(*inputs), function(*inputs))
    if on == "cpu":
        assert torch.autograd.gradcheck(operator, [x.requires_grad_(x.is_floating_point()) for x in inputs])


@pytest.mark.parametrize("on", BACK_ENDS)
def test_a_fully_masked_row_of_attention_is_0(on):
    def attend(x, mask):
        return F.scaled_dot_product_attention(x, x, x, mask)

    x, mask = torch.ones(1, 2, 3, requires_grad=True), torch.tensor([[True, False], [False, False]])
    assert ow.from_torch(attend).on(on)(x.detach(), mask).tolist() == [[[1, 1, 1], [0, 0, 0]]]
    ow.from_torch(attend)(x, mask).sum().backward()
    assert x.grad.tolist() == [[[1, 1, 1], [0, 0, 0]]]


def test_one_trace_serves_all_lengths_but_for_a_branch_on_them():
    traces = []

    def pairs(x, note=traces.append):
        note(x.ndim)
        y = x.reshape(x.shape[0], -1, 2).sum(-1) / x.shape[1]
        return -y if x.shape[0] > 100 else y

    operator = ow.from_torch(pairs)
    for shape, count in [((3, 4), 1), ((7, 10), 1), ((50, 6), 1), ((101, 4), 2), ((200, 8), 2), ((9, 12), 2)]:
        x = torch.randn(shape)
        torch.testing.assert_close(operator(x), pairs(x, lambda _: None))
        assert len(traces) == count


def test_attributes_lists_options_and_arrays():
    def scaled(tensors: list[torch.Tensor], bias: torch.Tensor | None = None, factor: float = 2.0, dims=(0,)):
        return [(x * factor).sum(dims) + (0 if bias is None else bias) for x in tensors], None

    operator, x = ow.from_torch(scaled), torch.arange(6.0).reshape(2, 3)
    for options in ({}, {"bias": x[0, :1]}, {"factor": -1.5, "dims": [0, 1]}):
        torch.testing.assert_close(operator([x, x.T], **options), scaled([x, x.T], **options))
    (y,), _ = pickle.loads(pickle.dumps(operator))([x.numpy()])
    np.testing.assert_array_equal(y, np.float32([6, 10, 14]), strict=True)


def test_a_function_of_lists_keeps_the_attributes_that_a_command_names():
    def scaled(xs: list[torch.Tensor], alpha):
        return [x * alpha for x in xs]

    operator, x = TorchFamily(scaled, ["alpha"]), np.ones(3, np.float32)
    for each in (operator, pickle.loads(pickle.dumps(operator))):
        signature = each._for_calls([{"xs": [x, x], "alpha": 2.0}])._signature
        assert [(port.name, port.is_list) for port in signature.ports] == [("xs", True)]


def test_an_update_in_place_reaches_the_callers_tensor():
    def step(weight, grad, lr: float):
        weight[1:].sub_(grad[1:], alpha=lr)
        return weight.sum()

    weight = torch.ones(3)
    assert ow.from_torch(step)(weight, torch.tensor([1.0, 2.0, 4.0]), 0.25).item() == 1.5
    assert weight.tolist() == [1, 0.5, 0]


def test_a_frozen_module_and_a_call_from_another_operator(rng):
    network = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.GELU(), torch.nn.LayerNorm(5)).double()
    with pytest.raises(ow.TraceError, match="requires grad, and it would get none"):
        ow.from_torch(network)(torch.ones(3, 4).double())
    inner = ow.from_torch(network.requires_grad_(False))
    agrees(lambda x: inner(x + 1) * 2, lambda x: network(x + 1) * 2, [(3, 4)], "cpu", rng)
    network[0].weight.mul_(-2)
    x = torch.randn(3, 4).double()
    torch.testing.assert_close(inner(x), network(x))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: torch.linalg.eigvalsh(x), "cannot take aten._linalg_eigh"),
        (lambda x: x + torch.rand_like(x), "is random"),
        (lambda x: x if x.sum() > 0 else -x, "control flow depends on a tensor's elements"),
        (lambda x: torch.fft.fft(x).abs(), "cannot take|complex"),
        (lambda x: x.reshape(3), "the function raises RuntimeError"),
    ],
)
def test_what_it_cannot_take_is_named_with_the_users_line(function, words):
    with pytest.raises(ow.TraceError, match=words) as caught:
        ow.from_torch(function)(torch.ones(2, 2))
    assert f"test_from_torch.py:{function.__code__.co_firstlineno} " in str(caught.value)


def test_an_update_depends_on_the_call_and_on_the_layout():
    def double(x, is_own=True):
        return (x.contiguous() if is_own else x + 0).mul_(2)

    operator = ow.from_torch(double)
    for _ in range(2):
        for x in (torch.ones(2, 3), torch.ones(3, 2).T):
            expected = x.clone()
            torch.testing.assert_close((operator(x), x), (double(expected), expected))
    operator(leaf := torch.ones(2, requires_grad=True), is_own=False).sum().backward()
    assert leaf.grad.tolist() == [2, 2]


def test_a_cache_keeps_no_tensor_of_the_trace():
    class Positions(torch.nn.Module):
        length, table = 0, None

        def forward(self, x):
            if self.length < x.shape[0]:
                self.length, self.table = x.shape[0], torch.arange(x.shape[0]).cos()
            return x * self.table[: x.shape[0]] + offsets(3).sum()

    offsets, module = functools.cache(lambda count: torch.arange(count)), Positions()
    operator = ow.from_torch(module)
    for length in (4, 6, 3):
        found, wanted = operator(torch.ones(length)), torch.arange(length).cos() + 3
        torch.testing.assert_close([found, module(torch.ones(length))], [wanted] * 2)

    kept = []
    with pytest.raises(ow.TraceError, match="keeps a tensor outside itself"):
        ow.from_torch(lambda x: kept.append(x + 1) or x * 2)(torch.ones(2))
    assert not kept


def test_a_stock_transformer_layer_and_named_results():
    layer, x = (
        torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval().requires_grad_(False),
        torch.randn(2, 3, 4),
    )
    torch.testing.assert_close(ow.from_torch(layer)(x), layer(x))
    operator = ow.from_torch(lambda x: x.topk(2))
    for _ in range(2):
        torch.testing.assert_close(operator(x).indices, x.topk(2).indices)


GOLDEN = """
import torch

def route(x, k):
    return x.float().cumsum(-1).topk(k)

def decay(weight: torch.Tensor, rate: float = 0.5):
    weight.mul_(rate)
"""


def test_a_case_names_an_absent_input_and_keeps_its_place_too(tmp_path):
    (tmp_path / "golden.py").write_text(
        "import torch\ndef scale(x, offset=None, by=None, bias=None):\n    return x * by"
    )
    (tmp_path / "cases.csv").write_text(
        "operator,case_id,input_shape,dtype,attrs,value_range\n"
        'Scale,1,"[[5], null, [5]]","[""float32"", null, ""float32""]","{""offset"": null, ""bias"": null}","[-1, 1]"\n'
    )
    words = ["check", f"{tmp_path}/golden.py:scale", "--cases", f"{tmp_path}/cases.csv"]
    assert "1 passed" in CliRunner().invoke(app, words).output


def test_the_commands_take_a_function(tmp_path, monkeypatch):
    def run(words):
        return CliRunner().invoke(app, words.split())

    monkeypatch.chdir(tmp_path)
    (tmp_path / "golden.py").write_text(GOLDEN)
    (tmp_path / "cases.csv").write_text(
        "operator,case_id,input_shape,dtype,attrs,value_range\n"
        'Route,1,"[[5, 300]]","[""float16""]","{""k"": 4}","[-1, 1]"\n'
        'Route,2,"[[5, 300]]","[""float32""]","{""k"": 4}","[0, 0]"\n'
    )
    np.save("x.npy", np.float32([2, 4]))
    assert "argsort" in run("explain golden.py:route x=float16:3x4 --attr k=2").output
    assert "weight" in run("explain golden.py:decay weight=float32:4").output
    assert run("run golden.py:decay weight=x.npy -o out").exit_code == 0
    assert np.load("out/weight.npy").tolist() == [1, 2]
    assert "2 passed" in (checked := run("check golden.py:route --cases cases.csv")).output and checked.exit_code == 0
    assert run("bench golden.py:route --cases cases.csv --peer torch --rounds 1").output.count("Route, case") == 2
    assert "is a PyTorch function" in str(run("emit golden.py:decay --soc ascend910b -o project").exception)


def test_a_module_that_the_function_makes_and_fills():
    def recurrent(x, weight):
        layer = torch.nn.GRU(3, 7, num_layers=3, bias=False).to(x.dtype)
        with torch.no_grad():
            for parameter in layer.parameters():
                parameter.copy_(weight[:, : parameter.shape[1]])
            return layer(x)[0]

    x, weight = torch.randn(4, 2, 3).double(), torch.randn(21, 7).double() / 3
    torch.testing.assert_close(ow.from_torch(recurrent)(x, weight), recurrent(x, weight))


def test_a_recurrent_network_is_traced_once_for_every_length():
    traces = []

    def recurrent(x, state, weights: list[torch.Tensor], note=traces.append):
        note(x.ndim)
        return torch.gru(x, state, weights, False, 1, 0.0, False, False, True)

    operator, state, weights = ow.from_torch(recurrent), torch.randn(1, 2, 5), [torch.randn(15, n) for n in (3, 5)]
    sequences = [torch.randn(2, length, 3) for length in (4, 9, 300)]
    found = [operator(x, state, weights) for x in sequences]
    assert len(traces) == 1
    torch.testing.assert_close(found[1], recurrent(sequences[1], state, weights))


@pytest.mark.parametrize("how", [{"size": (9, 14)}, {"scale_factor": 2.5}, {"size": (6, 8), "align_corners": True}])
@pytest.mark.parametrize("corner", [(0, 0), (0, -1), (-1, 0), (-1, -1)])
def test_interpolation_spreads_an_infinite_corner_as_pytorch_does(how, corner):
    def resize(x):
        return F.interpolate(x, mode="bilinear", **how)

    x = torch.arange(12.0).double().reshape(1, 1, 3, 4)
    x[(0, 0, *corner)] = -torch.inf
    torch.testing.assert_close(ow.from_torch(resize)(x), resize(x), equal_nan=True)
