"""Whole networks that PyTorch exports, and shapes that a graph works out for itself."""

import numpy as np
import onnxruntime
import pytest
import torch
from support.back_ends import TRITON
from support.graph_files import onnx_text, saved
from torch import nn

import opwright as ow
from opwright import graph

pytestmark = pytest.mark.filterwarnings("ignore")


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places, self.norm = nn.Embedding(50, 24), nn.Embedding(20, 24), nn.LayerNorm(24)
        self.projection, self.out = nn.Linear(24, 72), nn.Linear(24, 24)

    def forward(self, ids):
        x = self.words(ids) + self.places(torch.arange(ids.shape[1]))
        q, k, v = (part.view(*ids.shape, 3, 8).transpose(1, 2) for part in self.projection(x).chunk(3, -1))
        mask = (ids > 4)[:, None, None].expand(-1, 1, ids.shape[1], -1)
        heads = (q @ k.transpose(-1, -2) / 8**0.5).masked_fill(~mask, -1e9).softmax(-1) @ v
        return self.norm(x + self.out(heads.transpose(1, 2).reshape(*ids.shape, 24)))[:, 0]


class Sequences(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LSTM(3, 4, bidirectional=True, batch_first=True), nn.GRU(8, 2, batch_first=True)

    def forward(self, x):
        return self.second(self.first(x)[0])[0]


def images():
    layers = [
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Upsample(scale_factor=2),
    ]
    return nn.Sequential(
        *layers, nn.ConvTranspose2d(8, 4, 2, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 5)
    )


MODELS = {
    "encoder": (Encoder, lambda batch, length: torch.randint(50, (batch, length))),
    "images": (images, lambda batch, length: torch.randn(batch, 3, 12, 16)),
    "sequences": (Sequences, lambda batch, length: torch.randn(batch, length, 3)),
}


@pytest.mark.parametrize("name", MODELS)
def test_an_exported_network(name, tmp_path):
    torch.manual_seed(0)
    (make, drawn), path = MODELS[name], tmp_path / "model.onnx"
    model, varying = make().eval(), {"x": {0: "batch"} if name == "images" else {0: "batch", 1: "length"}}
    torch.onnx.export(model, (drawn(2, 5),), path, input_names=["x"], dynamo=False, dynamic_axes=varying)
    loaded, operators = graph.load(path), []
    for x in (drawn(2, 5), drawn(6, 7)):
        torch.testing.assert_close(*loaded.run({"x": x}).values(), model(x))
        operators.append([group.operator for group in loaded.groups({"x": x})])
    assert operators[0] == operators[1]  # a new length is no new formula


@pytest.mark.parametrize("on", ["cpu", *TRITON])
@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (9, "a = Unsqueeze<axes = [0]>(x) b = Slice<starts = [1], ends = [9], axes = [2]>(a) y = Squeeze(b)"),
        (10, "a, b = Split<axis = 1, split = [1, 2]>(x) y = Pad<pads = [0, 1, 0, 0, 0, 1], value = 2.0>(b)"),
        (18, "s = Shape(x) n = Size(x) f = Cast<to = 1>(n) c = ConstantOfShape(s) d = Add(c, f) y = Div(x, d)"),
        (18, "m = Less(x, x) k = Not(m) i = NonZero(k) t = Transpose(i) y = GatherND(x, t)"),
        (18, "s = Shape<start = 2>(x) t = Constant<value_ints = [-1]>() c = Concat<axis = 0>(t, s) y = Reshape(x, c)"),
    ],
)
def test_shapes_agree_with_onnx_runtime(opset, nodes, on, tmp_path, rng):
    model = onnx_text("(float[N, 3, M] x) => (float y)", nodes, opset)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    loaded, theirs = graph.load(saved(model, tmp_path)), onnxruntime.InferenceSession(model.SerializeToString())
    for shape in [(2, 3, 4), (1, 3, 5)]:
        inputs = {"x": rng.normal(size=shape).astype(np.float32)}
        np.testing.assert_allclose(loaded.run(inputs, on=on)["y"], theirs.run(None, inputs)[0], 1e-6, strict=True)


def test_building_with_indices_and_shapes():
    g = graph.Graph()
    table, ids = g.constant("table", np.arange(6.0).reshape(3, 2)), g.input("ids", "int64", ("n",))
    rows = g.add("Gather", table, ids, name="lookup")
    g.output("y", g.add("Reshape", g.add("MatMul", rows, [[1], [10]]), [1, -1]))
    assert str(rows.type) == "float64[n, 2]"
    assert g.run({"ids": [2, -3]})["y"].tolist() == [[54, 10]]
    with pytest.raises(ow.IndexRangeError, match="ids has the index 3, but axis 0 has length 3"):
        g.run({"ids": [3]})
    with pytest.raises(ow.ArgumentError, match="cannot be multiplied as matrices"):
        g.add("MatMul", rows, table)
