"""ONNX files, against ONNX's own test cases, ONNX Runtime and PyTorch."""

import functools
import re
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from support import same_bits
from support.graph_files import onnx_text, saved

import opwright as ow
from opwright import graph
from opwright.graph import onnx_ops
from opwright.graph.model import ONNX_DTYPES

# LogSoftmax as older opsets spell it out, with a sum that rounds to 1. ONNX's own evaluator fails these too.
IMPOSSIBLE = r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?"
# ONNX Runtime and PyTorch do not count what lies beyond the padding either.
IMPOSSIBLE += "|test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
# Values of attributes that the manual says are not taken.
REFUSED = r"training_dropout(_default)?(_mask)?$|resize.*(exclude|crop|antialias|_not_)|scatter.*mean"
REFUSED += "|unique.*with_(negative_)?axis"


@functools.cache
def official_cases():
    """By the op type of the last node, those whose nodes are all accepted. Some are functions, expanded."""
    found = {}
    with warnings.catch_warnings(action="ignore"):
        for case in collect_testcases():
            if re.fullmatch(IMPOSSIBLE, case.name):
                continue
            if all(node.op_type in (*onnx_ops.RULES, "Constant") for node in case.model.graph.node):
                found.setdefault(case.model.graph.node[-1].op_type, []).append(case)
    return found


def is_of_our_dtypes(model):
    return all(v.type.tensor_type.elem_type in ONNX_DTYPES for v in (*model.graph.input, *model.graph.output))


def check_case(case, folder):
    loaded = graph.load(saved(case.model, folder))
    for data in case.data_sets:
        inputs, outputs = ([numpy_helper.to_array(v) if hasattr(v, "dims") else v for v in side] for side in data)
        results = loaded.run({value.name: x for value, x in zip(case.model.graph.input, inputs, strict=True)})
        for (name, got), wanted in zip(results.items(), outputs, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), case.name
            assert loaded.outputs[name].dtype == got.dtype and loaded.outputs[name].admits(got.shape), case.name
            if got.dtype.kind in "biu":
                np.testing.assert_array_equal(got, wanted, case.name)
            else:  # bfloat16's is that of ONNX's runner, and float16's allows for one rounding of a softmax
                rtol = {ow.bfloat16: 2**-6, ow.float16: 2**-9}.get(got.dtype, case.rtol)
                np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol, case.atol, err_msg=case.name)


@pytest.mark.parametrize("op_type", [*onnx_ops.RULES, "Constant"])
@pytest.mark.parametrize("are_all", [False, pytest.param(True, marks=pytest.mark.exhaustive)], ids=["some", "all"])
def test_onnxs_own_cases(op_type, are_all, tmp_path):
    cases = official_cases()[op_type]
    ours = [case for case in cases if is_of_our_dtypes(case.model) and not re.search(REFUSED, case.name)]
    single = [case for case in ours if len(case.model.graph.node) == 1]
    assert single
    for case in ours if are_all else single[:: len(single) // 4 + 1]:
        check_case(case, tmp_path)
    for case in (case for case in cases if are_all and not any(case is own for own in ours)):
        with pytest.raises(ow.OpwrightError, match=r"not supported|only tensors|Pass|random|takes"):
            check_case(case, tmp_path)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.gain = torch.nn.LayerNorm(48), torch.nn.Parameter(torch.randn(300, 1, 48))

    def forward(self, x, target):
        h = torch.nn.functional.gelu(self.norm(x) * self.gain + 0.25)
        h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)
        h = torch.where(h > 0, torch.exp(h.clamp(max=3)), torch.nn.functional.silu(h) / 2)
        logs = h.log_softmax(-1)
        return logs, (target * (target.log() - logs)).sum() / 7, h.argmax(1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [True, False])
def test_a_model_exported_by_pytorch(dynamo, tmp_path):
    torch.manual_seed(0)
    model, path = Block().eval(), tmp_path / "block.onnx"
    inputs = {"x": torch.randn(300, 5, 48), "target": torch.rand(300, 5, 48) + 0.01}
    varying = {"dynamic_shapes": [{1: "n"}] * 2} if dynamo else {"dynamic_axes": {name: {1: "n"} for name in inputs}}
    torch.onnx.export(model, tuple(inputs.values()), path, input_names=list(inputs), dynamo=dynamo, **varying)
    loaded = graph.load(path)
    assert [kind.shape for kind in loaded.outputs.values()] == [(300, "n", 48), (), (300, 48)]
    assert len(loaded.groups()) <= 4
    for rows in (5, 2):
        given = {name: tensor[:, :rows] for name, tensor in inputs.items()}
        for got, wanted in zip(loaded.run(given).values(), model(**given), strict=True):
            torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (11, "y = Softmax(x)"),
        (9, "y = LogSoftmax<axis = 0>(x)"),
        (13, "y = Softmax<axis = 1>(x)"),
        (8, "y = Clip<min = -0.5>(x)"),
        (11, "s = ReduceSum<axes = [0, -1]>(x) y = Sub(x, s)"),
        (13, "a = Constant<value_ints = [1]>() b = Neg(a) s = ReduceSum(x, b) y = Div(x, s)"),
        (18, "c = Constant<value = float[1, 1, 1, 1] {3}>() s = Mul(x, c) a = Constant<value_ints = [0]>() "
             "y = ReduceMax<keepdims = 0>(s, a)"),
        (18, "c = Constant<value_int = 3>() d = CastLike(c, x) y = Pow(x, d)"),
        (17, "c = Constant<value_floats = [2.0]>() y = LayerNormalization<axis = 1>(x, x, c)"),
    ],
)  # fmt: skip
def test_other_opsets_and_constants_agree_with_onnx_runtime(opset, nodes, tmp_path, rng):
    path = saved(onnx_text("(float[2, 3, 4] x) => (float[2, 3, 4] y)", nodes, opset), tmp_path)
    inputs = {"x": rng.normal(size=(2, 3, 4)).astype(np.float32)}
    (wanted,) = onnxruntime.InferenceSession(path).run(None, inputs)
    np.testing.assert_allclose(graph.load(path).run(inputs)["y"], wanted, rtol=1e-4, atol=1e-6, strict=True)


def test_integer_powers_are_exact(tmp_path):
    path = saved(onnx_text("(int64[N] a, int64[N] b) => (int64[N] y)", "y = Pow(a, b)"), tmp_path)
    results = graph.load(path).run({"a": [3, -1, 2, 0, -7, 1], "b": [39, -3, -1, 0, 21, 2**40]})
    assert results["y"].tolist() == [3**39, -1, 0, 1, (-7) ** 21, 1]


MODEL = onnx_text("(float[N] x) => (float[N] y) <float c = {2.0}>", "a = Mul(x, c) y = Sinh(a)")


@pytest.mark.parametrize("form", ["protobuf", "textproto", "json", "onnxtxt"])
def test_every_form_whatever_the_files_name_and_none_when_truncated(form, tmp_path):
    path, x = tmp_path / "model.txt", np.float32([0.25, -1])
    with warnings.catch_warnings(action="ignore"):
        onnx.save(MODEL, path, form)
    content = path.read_bytes().rstrip() if form != "protobuf" else path.read_bytes()
    for variant in [content] + [b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b"\r\n")] * (form != "protobuf"):
        path.write_bytes(variant)
        np.testing.assert_allclose(graph.load(path).run({"x": x})["y"], np.sinh(2 * x), rtol=1e-6)
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ow.ArgumentError, match=r"model.txt: .*(truncated|empty)"):
            graph.load(path)


def test_external_data_is_read_from_beside_the_model_alone(tmp_path):
    model = onnx_text("(float[N] x) => (float[N] y)", "y = Add(x, w)")
    model.graph.initializer.append(numpy_helper.from_array(np.arange(500, dtype=np.float32), "w"))
    (tmp_path / "inner").mkdir()
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    same_bits(graph.load(tmp_path / "m.onnx").run({"x": np.ones(500, "f")})["y"], np.arange(1, 501, dtype="f"))

    model.graph.initializer[0].external_data[0].value = "../m.data"
    (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "m.data").write_bytes(b"short")
    for path in ("m.onnx", "inner/m.onnx"):
        with pytest.raises(ow.ArgumentError, match="the data of 'w' is missing or truncated"):
            graph.load(tmp_path / path)


def test_an_initializer_that_is_an_input_is_a_default(tmp_path):
    model = onnx_text("(float[1] x, float w) => (float[1] y)", "y = Mul(x, w)")
    model.graph.initializer.append(numpy_helper.from_array(np.float32(3), "w"))
    loaded = graph.load(saved(model, tmp_path))
    assert list(loaded.inputs) == ["x"]
    assert [loaded.run({"x": [2], **more})["y"].item() for more in ({}, {"w": 5}, {})] == [6, 10, 6]


def test_unsupported_nodes_are_listed_in_one_error(tmp_path):
    nodes = "[m1] a = Det(x) b = Relu(a) [m2] c = Det(b) [low] d = relu(c) [own] y = my.Thing(d)"
    with pytest.raises(ow.ArgumentError) as caught:
        graph.load(saved(onnx_text("(float[2, 2] x) => (float[2, 2] y)", nodes), tmp_path))
    assert str(caught.value).splitlines()[1:4] == [
        "  Det: 2 nodes, the first of which is 'm1'",
        "  relu (did you mean Relu?): 'low'",
        "  Thing (of the unknown domain 'my'): 'own'",
    ]


@pytest.mark.parametrize(
    ("nodes", "opset", "words"),
    [
        ("[p] a = Add(x, c) [q] b = Relu(a) [r] c = Neg(b) y = Abs(c)", 18, "cycle: 'p' -> 'q' -> 'r' -> 'p'"),
        ("[p] y = Add(x, y)", 18, "cycle: 'p' -> 'p'"),
        ("[p] y = Add(x, w)", 18, "node 'p' (Add) reads 'w', which nothing gives"),
        ("[p] z = Neg(x)", 18, "an output reads 'y'"),
        ("[p] y = Neg(x) [q] y = Abs(x)", 18, "node 'q' (Abs) gives 'y', which the graph already has"),
        ("[p] y = Cast(x)", 18, "node 'p' (Cast): the attribute to is required"),
        ("[p] y = Cast<to = 17>(x)", 19, "node 'p' (Cast): to is 17. Pass 1 (float32), "),
        ("[loss] y = KLDiv(x, x)", 18, "node 'loss' (KLDiv): the attribute reduction is required"),
        ('[loss] y = npu.KLDiv<reduction = "avg">(x, x)', 18, "reduction is 'avg'. Pass 'none', 'sum', "),
        ("[p] y = Elu<alfa = 2.0>(x)", 18, "it has the attribute 'alfa', but takes alpha"),
        ('[p] y = Elu<alpha = "2">(x)', 18, "alpha is '2'. Pass a number"),
        ("[p] y = Neg(x, x)", 18, "it has 2 inputs, but takes at most 1"),
        ("[p] y = Add(x)", 18, "nothing is connected to input 1"),
        ("[p] z, y = Neg(x)", 18, "it has 1 outputs"),
        ("[p] y = Not(x)", 18, "'x' is float32, but it takes bool"),
        ("h = Cast<to = 10>(x) [p] y = Add(x, h)", 18, "'x' is float32 and 'h' is float16, but it takes one dtype"),
        (
            "[p] y = ReduceSum<axes = [2]>(x)",
            11,
            "node 'p' (ReduceSum): there is no axis 2, because input 0 has shape [N, 3]",
        ),
        ("[p] y = PRelu(x, x)", 6, "PRelu (of opset 6): 'p'"),
        ("[p] y = Add<broadcast = 1, axis = 0>(x, x)", 6, "it has the attribute 'axis'"),
    ],
)
def test_a_faulty_graph_is_refused_as_it_is_loaded(nodes, opset, words, tmp_path):
    with pytest.raises(ow.OpwrightError) as caught:
        graph.load(saved(onnx_text("(float[N, 3] x) => (float[N, 3] y)", nodes, opset), tmp_path))
    assert words in str(caught.value)


def test_a_long_chain_in_any_order_needs_no_recursion(tmp_path):
    model = onnx_text("(int32[N] v0) => (int32[N] v5000) <int32 one = {1}>", "v1 = Add(v0, one)")
    model.graph.node.extend(helper.make_node("Add", [f"v{k}", "one"], [f"v{k + 1}"]) for k in range(4999, 0, -1))
    loaded = graph.load(saved(model, tmp_path))
    assert len(loaded.groups()) == 79
    assert loaded.run({"v0": [7, -1]})["v5000"].tolist() == [5007, 4999]
