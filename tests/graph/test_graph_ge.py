"""GE's two dump formats."""

import numpy as np
import pytest
import torch
from support import as_tensor, within_tolerance
from support.graph_files import ge_onnx, ge_proto, op
from torch.nn import functional

import opwright as ow
from opwright import graph

both = pytest.mark.parametrize("write", [ge_onnx, ge_proto])


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "dump.txt").write_text(text)
        return graph.load(tmp_path / "dump.txt")

    return load


def loss(dtype="float32", kind="KLDiv", **attributes):
    return [
        op("Node_Output", "NetOutput", "net/loss:0"),
        op("x", "Data", "", dtype=dtype, shape=(-1, 6), index=0),
        op("target", "Data", "", dtype=dtype, shape=(-2,), index=1),
        op("net/loss", kind, "x:0", "target:0", **attributes),
    ]


@both
@pytest.mark.parametrize("dtype", [ow.float32, ow.bfloat16])
def test_kl_div(write, dtype, load, rng):
    loaded = load(write(loss(dtype.name, reduction="batchmean", log_target=False, _unknown=3)))
    assert [str(kind) for kind in loaded.inputs.values()] == [f"{dtype}[?, 6]", f"{dtype}[...]"]
    x, target = rng.uniform(0.1, 1, (2, 5, 6)).astype(dtype)
    wanted = functional.kl_div(as_tensor(x).double(), as_tensor(target).double(), reduction="batchmean")
    within_tolerance(loaded.run({"x": x, "target": target})["net/loss"], wanted)


@both
def test_log_target_on_kl_div_is_ignored_with_a_warning(write, load):
    with pytest.warns(UserWarning, match="'net/loss' .*log_target is ignored"):
        loaded = load(write(loss(reduction="sum", log_target=True)))
    assert loaded.run({"x": [[-1] * 6], "target": [[1] * 6]})["net/loss"] == 6


@pytest.mark.parametrize("kind", ["KLDiv", "KLDivV2"])
@pytest.mark.parametrize(("level", "words"), [(2, "only at DUMP_GE_GRAPH=1"), (3, "DUMP_GE_GRAPH=3 has no attributes")])
def test_no_default_stands_in_for_a_dropped_attribute(kind, level, words, load):
    with pytest.raises(ow.ArgumentError, match=f"'net/loss' .*reduction is missing.*{words}"):
        load(ge_onnx(loss(kind=kind, reduction="sum"), level))


@both
def test_dropped_constants_and_missing_attributes(write, load):
    ops = [op("c", "Const", value=np.float32([1, 2])), op("y", "Sinh", "c:0")]
    with pytest.raises(ow.ArgumentError, match=r"'c' \(Const\) has no value: only .*DUMP_GE_GRAPH=1"):
        load(write(ops, 2))
    with pytest.raises(ow.ArgumentError, match=r"'net/loss' \(KLDiv\): the attribute reduction is"):
        load(write(loss()))


def test_a_dump_with_no_attributes_runs_if_it_needs_none(load):
    loaded = load(ge_onnx([op("x", "Data", ""), op("s", "Sinh", "x:0"), op("y", "Mul", "s:0", "x:0")], 3, ["y"]))
    assert str(loaded.outputs["y"]) == "?[...]"
    with pytest.raises(ow.ArgumentError, match="depend on the dtypes"):
        loaded.groups()
    np.testing.assert_allclose(loaded.run({"x": np.array([2.0])})["y"], [2 * np.sinh(2)], rtol=1e-15, strict=True)


T = torch.linspace(-2, 3, 12).reshape(3, 4)


@both
@pytest.mark.parametrize(
    ("kind", "edges", "attributes", "wanted"),
    [
        ("Gelu", "x", {}, functional.gelu(T, approximate="tanh")),
        ("GeluV2", "x", {"approximate": "none"}, functional.gelu(T)),
        ("Exp", "x", {"base": 2.0, "scale": 1.0, "shift": 0.0}, 2**T),
        ("Log", "x", {"base": 10.0, "scale": 0.5, "shift": 4.0}, (T / 2 + 4).log10()),
        ("Muls", "x", {"value": 0.0}, T * 0),
        ("Adds", "x", {"value": 1.5}, T + 1.5),
        ("MaskedScale", "x x", {"value": 3.0}, T * T * 3),
        ("LeakyRelu", "x", {"negative_slope": 0.25}, functional.leaky_relu(T, 0.25)),
        ("Cast", "x", {"dst_type": 3}, T.int()),
        ("Cast", "x", {"dst_type": 27}, T.bfloat16()),
        ("AddN", "x x two", {"N": 3}, 2 * T + 2),
        ("FloorMod", "x two", {}, T % 2),
        ("FloorDiv", "x two", {}, T // 2),
        ("SquaredDifference", "x two", {}, (T - 2) ** 2),
        ("SoftmaxV2", "x", {"axes": [0]}, T.softmax(0)),
        ("ReduceSum", "x axes", {"keep_dims": False}, T.sum(-1)),
        ("ReduceMeanD", "x", {"axes": [0], "keep_dims": True}, T.mean(0, keepdim=True)),
    ],
)
def test_canns_op_types(write, kind, edges, attributes, wanted, load):
    ops = [op("x", "Data", ""), op("two", "Const", value=np.array(2, "f")), op("axes", "Const", value=np.int32([-1]))]
    loaded = load(write([*ops, op("y", kind, *(f"{e}:0" for e in edges.split()), **attributes)], outputs=["y"]))
    torch.testing.assert_close(loaded.run({"x": T})["y"], wanted)


@both
def test_control_edges_order_reads_and_updates_of_a_variable(write, load):
    step = ("var:0", "accum:0", "one:0", "zero:0", "zero:0", "grad:0")
    ops = [
        op("after", "Identity", "accum:0", "wait:-1"),
        op("wait", "NoOp", "step:-1"),
        op("step", "ApplyProximalAdagradD", *step, "before:-1", use_locking=False),
        op("before", "Identity", "accum:0"),
        *(op(name, "Variable", "", shape=(1,)) for name in ("var", "accum")),
        *(op(name, "Const", value=np.float32([value])) for name, value in (("one", 1), ("zero", 0))),
        op("grad", "Data", "", shape=(1,)),
        op("out", "NetOutput", "before:0", "after:0", "step:1", "step:0"),
    ]
    loaded = load(write(ops))
    with pytest.raises(ow.ArgumentError, match=r"needs a value for 'var' \(float32\[1\]\) and 'accum'"):
        loaded.run({"grad": 4})
    results = loaded.run({"grad": 4, "var": 1, "accum": 9})
    assert {name: y.item() for name, y in results.items()} == pytest.approx(
        {"before": 9, "after": 25, "step:1": 25, "step": 0.2}
    )
    assert loaded.run({"grad": 12})["after"] == 169


@both
@pytest.mark.parametrize(
    ("ops", "words"),
    [
        ([op("a", "Neg", "b:0"), op("b", "Neg", "a:0")], "cycle: 'a' -> 'b' -> 'a'"),
        ([op("x", "Data"), op("a", "Neg", "x:0", "n:-1"), op("n", "NoOp", "a:-1")], "cycle: 'n' -> 'a' -> 'n'"),
        ([op("a", "Neg", "gone:0")], "node 'a' reads 'gone:0', which nothing gives"),
        ([op("x", "Data"), op("x", "Neg", "x:0")], "two nodes are named 'x'"),
        ([op("x", "Data", dtype="DT_COMPLEX64"), op("c", "Conv2D", "x:0")], "Conv2D: 'c'\n.*\n.*DT_COMPLEX64"),
    ],
)
def test_faulty_dumps(write, ops, words, load):
    with pytest.raises(ow.ArgumentError, match=words):
        load(write(ops))


@both
def test_a_truncated_dump(write, load):
    text = write(loss(reduction="sum"))
    for length in range(1, text.index("\n}\n"), 37):
        with pytest.raises(ow.ArgumentError, match="truncated"):
            load(text[:length])
