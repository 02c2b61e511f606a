"""`torch.export`, ONNX and the transforms of `torch.func`, against the same models in PyTorch's own calls."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F

import opwright as ow
from opwright import ops


@ow.operator
def attend(q, k, v):
    scores = q @ np.swapaxes(k, -1, -2)
    e = np.exp(scores - scores.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True) @ v


@ow.operator
def embed(table, ids, *, scale: float = 1.0):
    return table[ids] * scale


@ow.operator
def shift(x):
    return np.pad(x[:, 1:], ((0, 0), (0, 1), (0, 0))).cumsum(1)


@ow.operator
def ranked(x):
    return np.sort(x)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.table, self.gain = torch.nn.Parameter(torch.randn(20, 8)), torch.nn.Parameter(torch.randn(8))
        self.gate = ow.from_torch(lambda x: F.silu(x) * x.mean(-1, keepdim=True))

    def forward(self, ids):
        x = ops.rms_norm(embed(self.table, ids, scale=0.5), self.gain)
        return self.gate(ops.sinh(shift(attend(x, x, x)) / 8)) + ranked(x)

    def expected(self, ids):
        x = F.rms_norm(self.table[ids] * 0.5, (8,), self.gain, 1e-6)
        y = torch.sinh(F.pad(F.scaled_dot_product_attention(x, x, x, scale=1)[:, 1:], (0, 0, 0, 1)).cumsum(1) / 8)
        return F.silu(y) * y.mean(-1, keepdim=True) + x.sort().values


IDS, OTHER_IDS = torch.arange(15).reshape(3, 5), torch.arange(14).reshape(2, 7) - 4
DYNAMIC = [{0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}]
LOADS = """
import sys, torch
torch.save(torch.export.load("model.pt2").module()(torch.load("ids.pt")), "y.pt")
assert "opwright" not in sys.modules
"""


def test_an_exported_model_loads_in_a_process_without_opwright(tmp_path):
    model = Model()
    program = torch.export.export(model, (IDS,), dynamic_shapes=DYNAMIC)
    torch.export.save(program, tmp_path / "model.pt2")
    torch.save(OTHER_IDS, tmp_path / "ids.pt")
    subprocess.run([sys.executable, "-c", LOADS], cwd=tmp_path, check=True)
    torch.testing.assert_close(torch.load(tmp_path / "y.pt"), model.expected(OTHER_IDS))
    with pytest.raises(RuntimeError, match="embed: ids has the index"):
        program.module()(IDS + 6)


@pytest.mark.filterwarnings("ignore")
def test_a_model_exports_to_onnx(tmp_path):
    model = Model().eval()
    torch.onnx.export(model, (IDS,), tmp_path / "model.onnx", input_names=["ids"], dynamic_shapes=DYNAMIC)
    (y,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"ids": OTHER_IDS.numpy()})
    torch.testing.assert_close(torch.from_numpy(y), model.expected(OTHER_IDS).detach())


class Calls(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


FUNCTIONS = {
    "sort": lambda x: x.sort(-1, descending=True),
    "scans": lambda x: x.cumprod(0) + x.cummax(1).values + x.flip(1).prod(),
    "scatter": lambda x: x.index_add(0, torch.tensor([2, 2, 0, 1]), x),
    "windows": lambda x: F.max_pool1d(F.conv1d(x[None], x[:, :, None].expand(4, 6, 2)[:, :4], padding=1), 2),
    "integers": lambda x: (x * 9).long() // (x * 3).long().abs().clamp(min=1) + (x.int() << 2) % 3,
    "statistics": lambda x: x.var(0) + x.logsumexp(0) + x.norm() + F.gelu(x) + x.sign() + x.copysign(-x),
    "loop": lambda x: torch.searchsorted(x[0].sort().values, x),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_kind_of_primitive_exports(name):
    x, other = torch.randn(2, 4, 6, generator=torch.Generator().manual_seed(1))
    program = torch.export.export(Calls(ow.from_torch(FUNCTIONS[name])), (x,))
    assert "opwright" not in program.graph_module.code
    torch.testing.assert_close(program.module()(other), FUNCTIONS[name](other))


def test_a_length_from_the_data_compiles_but_is_not_exported_or_mapped():
    positive, x = ow.operator(lambda x: x[x > 0]), torch.tensor([1.0, -2.0, 3.0])
    compiled = torch.compile(lambda x: positive(x) * 2, fullgraph=True, backend="aot_eager")
    assert compiled(x).tolist() == [2, 6]
    with pytest.raises(ow.ArgumentError, match="depends on the data, so it cannot be exported"):
        torch.export.export(Calls(positive), (x,))
    with pytest.raises(ow.ArgumentError, match="cannot map it"):
        torch.vmap(positive)(x[None])


PAIRS = {
    "element-wise": (ow.operator(lambda x, w: np.sinh(x) * w), lambda x, w: x.sinh() * w),
    "rows": (ops.rms_norm, lambda x, w: F.rms_norm(x, (4,), w, 1e-6)),
    "fewer axes": (ow.operator(lambda x, w: x.sum(-1) * w[:3]), lambda x, w: x.sum(-1) * w[:3]),
    "two ranks": (ow.operator(lambda x, w: x.sum(-2) * w), lambda x, w: x.sum(-2) * w),
    "all axes": (ow.operator(lambda x, w: x / (x * w).sum()), lambda x, w: x / (x * w).sum()),
    "first axis": (ow.operator(lambda x, w: (x * w).mean(0)), lambda x, w: (x * w).mean(0)),
    "product": (ow.operator(lambda x, w: np.tanh(x @ w)), lambda x, w: (x @ w).tanh()),
}


@pytest.mark.parametrize("name", PAIRS)
def test_vmap_and_the_transforms_of_torch_func(name):
    torch.manual_seed(0)
    xs, ws = torch.rand(3, 4, 4, dtype=torch.float64) + 1, torch.rand(4, 4, dtype=torch.float64) + 1

    def results(f):
        slopes = torch.func.grad(lambda x, w: f(x, w).square().sum(), argnums=(0, 1))
        return [
            torch.vmap(f, in_dims=(1, 0))(xs, ws),
            torch.vmap(f, in_dims=(None, 1))(xs[:, 0], ws),
            torch.vmap(torch.vmap(f, in_dims=(2, None)), in_dims=(None, 0))(xs, ws),
            slopes(xs[:, 0], ws[0]),
            torch.vmap(slopes, in_dims=(1, None))(xs, ws[0]),
            torch.func.grad(lambda w: torch.vmap(f, in_dims=(1, None))(xs, w).sum())(ws[0]),
            torch.func.jacrev(torch.func.grad(lambda w: f(xs[:, 0], w).square().sum()))(ws[0]),
        ]

    ours, theirs = PAIRS[name]
    torch.testing.assert_close(results(ours), results(theirs))


def test_vmap_over_scalars_updates_and_no_items():
    @ow.operator
    def step(x: ow.InOut, rate: ow.Scalar):
        x *= rate

    x = torch.ones(3, 2)
    torch.vmap(lambda x, rate: (step(x, rate), x)[1])(x, torch.tensor([1.0, 2.0, 3.0]))
    assert x.tolist() == [[1, 1], [2, 2], [3, 3]]
    assert torch.vmap(attend)(*[torch.ones(0, 2, 3)] * 3).shape == (0, 2, 3)
    with pytest.raises(ow.ArgumentError, match="forward-mode"):
        torch.func.jvp(ops.sinh, (x,), (x,))


def test_what_a_trace_assumes_of_a_length_is_a_guard():
    model = Calls(ow.from_torch(lambda x: x * 2 if x.shape[0] > 4 else x * 3))
    module = torch.export.export(model, (torch.ones(3),), dynamic_shapes=[{0: torch.export.Dim.AUTO}]).module()
    assert module(torch.ones(4)).tolist() == [3] * 4
    with pytest.raises((AssertionError, RuntimeError), match=r"Guard failed|<= 4"):
        module(torch.ones(6))
