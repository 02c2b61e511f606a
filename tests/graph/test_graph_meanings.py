"""A graph never guesses: each domain has its own op types, and no attribute goes unread."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from support.graph_files import ge_onnx, ge_proto, onnx_text, op, saved
from torch.nn import functional

import opwright as ow
from opwright import graph, ops

X = np.linspace(-4, 4, 24, dtype=np.float32).reshape(4, 6)
BIAS = np.linspace(-1, 2, 6, dtype=np.float32)
both = pytest.mark.parametrize("write", [ge_onnx, ge_proto])


@pytest.fixture
def model(tmp_path):
    def model(nodes, opset=18):
        made = onnx_text("(float[4, 6] x, float[6] b) => (float[4, 6] y)", nodes, opset)
        made.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
        return saved(made, tmp_path)

    return model


@pytest.fixture
def dump(tmp_path):
    def dump(text, operators=()):
        (tmp_path / "dump.txt").write_text(text)
        return graph.load(tmp_path / "dump.txt", operators)

    return dump


def result(path, operators=()):
    return graph.load(path, operators).run({"x": X, "b": BIAS})["y"]


@pytest.mark.parametrize(
    "node", ["Gelu(x)", "BiasGelu(x, b)", "FastGelu(x)", "FastGelu(x, b)", "QuickGelu(x)", "QuickGelu<alpha = 0.5>(x)"]
)
def test_microsofts_op_types_agree_with_onnx_runtime(node, model):
    path = model(f"y = com.microsoft.{node}")
    (wanted,) = onnxruntime.InferenceSession(path).run(None, {"x": X, "b": BIAS})
    np.testing.assert_allclose(result(path), wanted, rtol=1e-6, atol=2e-6, strict=True)  # the two Gelus are 4e-4 apart


@pytest.mark.parametrize(("domain", "form"), [("", "none"), ("ai.onnx.", "none"), ("cann.", "tanh"), ("npu.", "tanh")])
def test_gelu_has_its_domains_meaning(domain, form, model):
    wanted = functional.gelu(torch.from_numpy(X).double(), approximate=form)
    np.testing.assert_allclose(result(model(f"y = {domain}Gelu(x)", 20)), wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("acme.Gelu(x)", "Gelu (of the unknown domain 'acme'): 'y'"),
        ("acme.Neg(x)", "belongs in 'cann' or 'npu'"),
        ("ai.onnx.ml.Sinh(x)", "Sinh (of the unknown domain 'ai.onnx.ml')"),
        ("com.microsoft.Sinh(x)", "Sinh (of the domain 'com.microsoft')"),
        ("com.microsoft.Relu6(x)", "Relu6 (of the domain 'com.microsoft')"),
    ],
)
def test_no_domain_borrows_anothers_meaning(node, words, model):
    with pytest.raises(ow.ArgumentError, match="operators= or --ops") as caught:
        graph.load(model(f"y = {node}"), [ops.asin])
    assert words in str(caught.value)


def test_an_operator_that_is_passed_serves_any_domain(model):
    @ow.operator(op_type="Gelu")
    def doubled(x):
        return 2 * x

    np.testing.assert_array_equal(result(model("y = acme.Gelu(x)"), [ops.gelu, doubled]), 2 * X)
    for domain in ("acme", "com.microsoft"):
        np.testing.assert_allclose(result(model(f"y = {domain}.Sinh(x)"), [ops.sinh]), np.sinh(X), rtol=1e-6)
    wanted = functional.gelu(torch.from_numpy(X), approximate="tanh")  # a built-in displaces no domain's own meaning
    np.testing.assert_allclose(result(model("y = cann.Gelu(x)"), [ops.gelu]), wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ('y = com.microsoft.Gelu<approximate = "tanh">(x)', "'approximate', but takes none"),
        ("y = cann.SoftmaxV2<axis = 0>(x)", "'axis', but takes axes and half_to_float"),
        ("y = npu.RmsNorm<eps = 0.1>(x, b)", "'eps', but takes epsilon"),
        ("y = RmsNorm<eps = 0.1>(x, b)", "'eps', but takes epsilon"),
        ("y = acme.Softmax<axis = 0>(x)", "'axis', but takes dim"),
        ("y = cann.Neg<stream_id = 0>(x)", "'stream_id', but takes none"),
        ("y = Add<broadcast = 0>(x, b)", "'broadcast', but takes none"),
        ("y = CastLike<to = 7>(x, b)", "'to', which its input 1 gives too"),
        ("a = Constant<value_ints = [0]>() y = ReduceSum<axes = [1]>(x, a)", "'axes', which its input 1 gives"),
        ("y = Constant<values = float[1] {3}>()", "it has 'values', but takes one of value, "),
    ],
)
def test_an_unknown_attribute_in_an_onnx_file(nodes, words, model):
    with pytest.raises(ow.ArgumentError, match=words):
        graph.load(model(nodes), [ops.softmax])


def test_an_old_opset_may_ask_for_broadcasting(model):
    np.testing.assert_array_equal(result(model("y = Add<broadcast = 1>(x, b)", 6)), X + BIAS)


def test_an_unknown_attribute_in_python():
    g = graph.Graph()
    x = g.input("x", "float32")
    with pytest.raises(ow.ArgumentError, match="the attribute 'axis', but takes dim"):
        g.add(ops.softmax, x, axis=0)
    with pytest.raises(ow.ArgumentError, match="the attribute 'log_targets', but takes reduction"):
        g.add(ops.kl_div, x, x, reduction="sum", log_targets=True)
    with pytest.warns(UserWarning, match="log_target is ignored"):
        g.output("y", g.add(ops.kl_div, x, x, reduction="sum", log_target=True))
    assert g.run({"x": [1.0]})["y"] == -1


@both
@pytest.mark.parametrize(
    ("kind", "attributes", "words"),
    [
        ("SoftmaxV2", {"axis": 0}, "'axis', but takes axes and half_to_float"),
        ("Gelu", {"approximate": "none"}, "'approximate', but takes none"),
        ("Sinh", {"N": 1}, "'N', but takes none"),
        ("Exp", {"y_scale": 2.0}, "'y_scale', but takes base, scale and shift"),
        ("Cast", {"dst_type": 1, "truncate": True}, "'truncate', but takes dst_type"),
    ],
)
def test_an_unknown_attribute_in_a_dump(write, kind, attributes, words, dump):
    with pytest.raises(ow.ArgumentError, match=words):
        dump(write([op("x", "Data", ""), op("y", kind, "x:0", **attributes)]))


def test_an_attribute_of_a_kind_that_is_not_read_is_not_lost(dump):
    text = ge_proto([op("x", "Data", ""), op("y", "SoftmaxV2", "x:0", axes=77)])
    with pytest.raises(ow.ArgumentError, match="axes is None"):
        dump(text.replace("i: 77", "list_list_int { list_list_i { list_i: 0 } }"))


@both
def test_ges_bookkeeping_is_passed_over(write, dump):
    """The names are those on the nodes of GE's own ge_proto dumps, and those that its ge_onnx writer adds."""
    notes = {"continuous_input": False, "continuous_output": False, "imply_type": 1, "isCheckSupported": True}
    notes |= {"fusion_scope": 3, "y_pattern": "ElemWise", "_fe_imply_type": 6, "is_input_const": [0]}
    notes |= {"stream_id": 0, "src_index": [0], "workspace_bytes": [64], "input_desc_attr_groups:0": "-"}
    nodes = [
        op("x", "Data", ""),
        ("read", "ReadVariableOp", ("x:0",), "DT_FLOAT", (), notes | {"dtype": 0}),
        op("half", "Cast", "read:0", dst_type=1, DstT=1, SrcT=0, truncate=False, **notes),
        op("y", "Sinh", "half:0", **notes),
    ]
    np.testing.assert_allclose(dump(write(nodes)).run({"x": X})["y"], np.sinh(X.astype("e")), rtol=1e-3, strict=True)


@both
def test_an_operators_own_attribute_is_never_taken_for_bookkeeping(write, dump):
    @ow.operator
    def shift(x, *, reference: float = 0.0):
        return x - reference

    loaded = dump(write([op("x", "Data", ""), op("y", "Shift", "x:0", reference=2.0)]), [shift])
    np.testing.assert_array_equal(loaded.run({"x": X})["y"], X - 2)


def test_a_python_float_keeps_its_digits_beside_a_wide_tensor():
    g, x = graph.Graph(), np.array([3.0, 1e300])
    wide, narrow = g.input("x", "float64", (2,)), g.input("narrow", "float32")
    g.output("power", g.add("Pow", wide, 0.1))
    g.output("of an array", g.add("Pow", x, 0.1))
    g.output("cast", g.add("CastLike", 0.1, wide))
    g.output("norm", g.add("RMSNormalization", np.array([2.0]), 0.1, epsilon=0.0))
    g.output("whole", g.add("Pow", g.input("n", "int64"), 1.1))
    g.output("narrow", g.add("Pow", narrow, 0.1))
    results = g.run({"x": x, "n": [10**9], "narrow": [2]})
    for name, wanted in [("power", x**0.1), ("of an array", x**0.1), ("cast", 0.1), ("norm", [0.1])]:
        np.testing.assert_allclose(results[name], wanted, rtol=1e-15, err_msg=name, strict=True)
    assert results["whole"].tolist() == [int(1e9**1.1)]
    assert [name for name, kind in g.infer().items() if kind.dtype == ow.float32 and name.startswith("constant")]
