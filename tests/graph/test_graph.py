"""Building, fusing and running graphs."""

import hypothesis
import numpy as np
import pytest
import torch
from hypothesis import strategies as st
from support import TESTS, same_bits, within_tolerance
from support.back_ends import TRITON

import opwright as ow
from opwright import ops
from opwright.graph import Graph

RECORDED = np.load(TESTS / "data/proximal_adagrad_tf.npz")
BACK_ENDS = ["cpu", "sim:ascend950", *TRITON]
ADAGRADS = ["InplaceApplyProximalAdagrad", "ApplyProximalAdagrad", "ApplyProximalAdagradD"]


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_kl_div_in_each_reduction(back_end, rng):
    g, reductions = Graph(), ["none", "sum", "mean", "batchmean"]
    x, target = g.input("x", "float32", (-1, -1)), g.input("target", "float32")
    for reduction in reductions:
        g.output(reduction, g.add("KLDiv", x, target, reduction=reduction))
    x, target = torch.from_numpy(rng.normal(size=(2, 37, 301)).astype(np.float32))
    x, target = x.log_softmax(-1), target.softmax(-1)
    results = g.run({"x": x, "target": target}, on=back_end)
    losses = torch.nn.functional.kl_div(x.double(), target.double(), reduction="none")
    for reduction, wanted in zip(reductions, [losses, losses.sum(), losses.mean(), losses.sum() / 37], strict=True):
        within_tolerance(results[reduction], wanted, reduction)


def adagrad(run):
    g = Graph()
    state = [g.variable(name, RECORDED[f"{run}_{name}"]) for name in ("var", "accum")]
    return g, state, RECORDED[f"{run}_hyper"].tolist(), RECORDED[f"{run}_grads"]


def assert_as_tensorflow(g, run):
    for name in ("var", "accum"):
        np.testing.assert_allclose(g.variables[name], RECORDED[f"{run}_{name}_out"], rtol=2e-5, atol=1e-6)


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_twenty_adagrad_nodes_in_one_graph(back_end):
    g, (var, accum), hyper, grads = adagrad(3)
    for step in range(20):
        result = g.add(ADAGRADS[step % 3], var, accum, *hyper, g.input(f"grad{step}", "float32"))
        var = result[0] if isinstance(result, tuple) else result
    g.output("var", var)
    results = g.run({f"grad{step}": grad for step, grad in enumerate(grads)}, on=back_end)
    assert_as_tensorflow(g, 3)
    same_bits(results["var"], g.variables["var"])
    assert not np.shares_memory(results["var"], g.variables["var"])


@pytest.mark.parametrize(("op_type", "back_end"), [*((name, "cpu") for name in ADAGRADS), (ADAGRADS[0], BACK_ENDS[1])])
def test_variables_last_from_run_to_run(op_type, back_end):
    g, state, (lr, l1, l2), grads = adagrad(2)
    g.add(op_type, *state, g.input("lr", "float32", ()), l1, l2, g.input("grad", "float32"))
    for grad in grads:
        assert g.run({"grad": grad, "lr": lr}, on=back_end) == {}
    assert_as_tensorflow(g, 2)


def test_a_run_that_fails_changes_nothing():
    g = Graph()
    var, accum, grad = g.variable("var", [1.0, 2.0]), g.input("accum", "float32"), g.input("grad", "float32")
    g.output("before", g.add("Neg", var))
    for name in ("first", "second"):
        g.add("ApplyProximalAdagrad", var, accum, g.input(f"{name} lr", "float32"), 0, 0, grad, name=name)
    inputs = {"accum": np.float32([0, 0]), "grad": [3, 3], "first lr": 1}
    with pytest.raises(ow.ArgumentError, match=r"node 'second': .*lr is -1"):
        g.run(inputs | {"second lr": -1})
    assert (g.variables["var"].tolist(), inputs["accum"].tolist()) == ([1, 2], [0, 0])
    with pytest.raises(ow.ArgumentError, match="'accum', which the graph updates, is broadcast"):
        g.run(inputs | {"second lr": 1, "accum": np.broadcast_to(np.float32(0), 2)})
    assert g.run(inputs | {"second lr": 2**0.5})["before"].tolist() == [-1, -2]
    np.testing.assert_allclose([g.variables["var"], inputs["accum"]], [[-1, 0], [18, 18]], atol=1e-6)


def chain(dtype="float16", names=("x", "w", "y"), **options):
    g = Graph(**options)
    x, w = g.input(names[0], dtype, ("rows", 300)), g.constant(names[1], np.linspace(-1, 1, 300).astype(dtype))
    h = g.add("Sinh", g.add("Relu", g.add("Add", g.add("Mul", x, w), 0.1)))
    g.output("y", g.add("ReduceSum", g.add(ops.sigmoid, h), axes=[-1], keepdims=False, name=names[2]))
    return g


def exact(x):
    h = np.sinh(np.maximum(x.astype(float) * np.linspace(-1, 1, 300) + 0.1, 0))
    return (1 / (1 + np.exp(-h))).sum(-1)


@pytest.mark.parametrize("back_end", ["cpu", "sim:ascend910b", *TRITON])
def test_a_chain_and_its_reduction_are_one_kernel(back_end, rng):
    g, x = chain(), rng.normal(size=(9, 300)).astype(np.float16)
    (group,) = g.groups()
    assert (len(group.nodes), group.inputs, group.outputs) == (6, ("x", "w"), ("y",))
    assert str(g.outputs["y"]) == "float16[rows]"
    within_tolerance(g.run({"x": x}, on=back_end)["y"], exact(x))


@pytest.mark.filterwarnings("ignore:CANN will know float as float_input")
@pytest.mark.parametrize("names", [("x", "w", "y"), ("../a\n*/ #error", "float", "../A */ #error")])
def test_a_group_is_emitted_as_one_operator(names, tmp_path, rng):
    from opwright.sim import Simulator

    (group,) = chain("float32", names).groups()
    paths = group.operator.emit(tmp_path / "project", "ascend950")
    assert all(path.is_relative_to(tmp_path / "project") and "#error" not in path.read_text() for path in paths)
    x, w = rng.normal(size=(9, 300)).astype(np.float32), np.linspace(-1, 1, 300, dtype=np.float32)
    ports = [port.name.replace("float", "float_input") for port in group.operator._signature.ports]  # a word of C++
    result = Simulator(tmp_path / "project", "ascend950").run(dict(zip(ports, (x, w), strict=True)))
    assert not result.findings
    within_tolerance(*result.outputs.values(), exact(x))


@hypothesis.settings(max_examples=20)
@hypothesis.given(st.randoms(use_true_random=False), st.sampled_from([ow.float16, ow.float32]))
def test_fusing_changes_no_bit(random, dtype):
    def build(fuse):
        g = Graph(fuse=fuse)
        values = [g.input(f"x{k}", dtype) for k in range(14)]
        var, accum = (g.variable(name, np.ones((3, 5), dtype)) for name in ("var", "accum"))
        for kind, a, b in plan:
            a, b = values[-1 - a % len(values)], values[b % len(values)]
            if kind == "step":
                values += g.add(ADAGRADS[0], var, accum, 0.5, 0, 0, g.add("Add", a, values[0]))
            elif kind == "ReduceMax":
                values.append(g.add(kind, a, axes=[0]))
            else:
                values.append(g.add(kind, *[a, b, var][: {"Tanh": 1, "Sum": 3}.get(kind, 2)]))
        for place in {*outputs, 0}:
            g.output(str(place), values[-1 - place])
        return g

    kinds = ["Add", "Mul", "Sub", "Tanh", "Sum", "ReduceMax", "step"]
    plan = [(random.choice(kinds), random.randrange(3), random.randrange(99)) for _ in range(random.randint(1, 25))]
    outputs = [random.randrange(14) for _ in range(3)]
    inputs = {
        f"x{k}": np.random.default_rng(k).normal(size=(3, 5 if k % 3 == 0 else 1)).astype(dtype) for k in range(14)
    }
    fused, plain = build(True), build(False)
    for got, wanted in zip(*([*g.run(inputs).values(), *g.variables.values()] for g in (fused, plain)), strict=True):
        same_bits(got, wanted)


def test_users_operators_match_by_op_type_and_fuse():
    @ow.operator(op_type="Relu")
    def shifted(x, bias=None, *, by: float = 1.0, twice: bool = False):
        return (x + by) * (2 if twice else 1) + (0 if bias is None else bias)

    g = Graph([shifted, ops.softmax])
    y = g.add("Relu", g.input("x", "float32"))
    with pytest.raises(ow.ArgumentError, match="the attribute 'twise', but takes by and twice"):
        g.add("Relu", y, twise=True)
    g.output("y", g.add("Neg", g.add("Relu", y, y, by=2, twice=1)))
    g.output("z", g.add("Softmax", y, axis=0))
    assert len(g.groups()) == 1
    assert {name: y.tolist() for name, y in g.run({"x": [[-5, 0]]}).items()} == {"y": [[8, -7]], "z": [[1, 1]]}


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "wanted"),
    [
        ("Add", [("n", 1), (5,)], {}, ("n", 5)),
        ("Add", [("n", None, "k"), ("n", 1, "m")], {}, ("n", None, None)),
        ("Add", [(-1, 3), (4, -1)], {}, (4, 3)),
        ("Add", [(2,), (-2,)], {}, None),
        ("KLDiv", [None, (-1, 4)], {"reduction": "none"}, (None, 4)),
        ("KLDiv", [(3, -1), ("n", "m")], {"reduction": "none"}, (3, "m")),
        ("KLDiv", [None, None], {"reduction": "sum"}, ()),
        ("ReduceSum", [("n", 0, None)], {"axes": [-1]}, ("n", 0, 1)),
        ("ReduceSum", [None], {"keepdims": 0}, ()),
        ("ReduceSum", [None], {"axes": 1}, None),
        ("SwiGlu", [("n", 8)], {}, ("n", 4)),
        (ow.operator(lambda a, b: ow.concatenate([a, b], 1)), [("n", 2), (7, 3)], {}, (7, 5)),
    ],
)
def test_inference_with_unknown_lengths_and_ranks(op, shapes, attributes, wanted):
    g = Graph()
    value = g.add(op, *(g.input(f"x{k}", "fp16", shape) for k, shape in enumerate(shapes)), **attributes)
    assert (value.type.dtype, value.type.shape) == (ow.float16, wanted)


def test_any_op_type_and_any_name_may_meet_in_a_group():
    odd = [ow.operator(op_type=op_type)(lambda x: x + 1) for op_type in ("加", "none", "lambda", "v")]
    g = Graph(odd)
    value = g.input("减", "float32")
    for operator, name in zip(odd, ["None", "lambda", "fused_1", "V"], strict=True):
        value = g.add(operator.op_type, value, name=name)
    g.output("y", value)
    assert len(g.groups()) == 1 and g.run({"减": 1})["y"] == 5


def test_axes_may_be_an_input():
    g = Graph()
    g.output("y", g.add("ReduceSum", g.input("x", "int32", (2, 2)), g.input("axes", "int64")))
    assert g.outputs["y"].shape == (None, None)
    assert [g.run({"x": [[1, 2], [3, 4]], "axes": [a]})["y"].tolist() for a in (0, 1)] == [[[4, 6]], [[3], [7]]]
    with pytest.raises(ow.ArgumentError, match="depend on the value of 'axes'"):
        g.groups()


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (
            lambda g, x: g.add("Add", x, g.input("z", "float32", (2, 4))),
            r"shape \[n, 3\] and input 1 has shape \[2, 4\], which do not broadcast",
        ),
        (lambda g, x: g.add("KLDiv", x, g.input("z", "float32", (3,)), reduction="sum"), "Give them one shape"),
        (lambda g, x: g.add("KLDiv", *[g.input("z", "float64")] * 2, reduction="sum"), "x is float64 and target"),
        (lambda g, x: g.add(ADAGRADS[0], g.constant("c", [1.0]), x, 1, 0, 0, x), "'c', which is a constant"),
        (lambda g, x: g.add(ADAGRADS[0], x, x, 1, 0, 0, x), "also has that as another input"),
        (lambda g, x: g.add("Mul", g.input("z", "int8"), 0.5), "0.5, which does not fit in int8"),
        (lambda g, x: g.add("Neg", Graph().input("x", "float32")), "Pass a Value that this graph has given"),
        (lambda g, x: g.add("Neg", x, name="x"), "name is 'x'"),
        (lambda g, x: g.add("Det", x), "not supported"),
        (lambda g, x: g.input("z", "complex64"), "dtype is 'complex64'"),
        (lambda g, x: g.input("z", "float32", 3), "shape is 3"),
        (lambda g, x: g.run({}), r"needs a value for 'x' \(float32\[n, 3\]\)"),
        (lambda g, x: g.run({"X": 1}), "no input or variable named 'X'. Did you mean 'x'"),
        (lambda g, x: g.run({"x": np.ones((1, 3))}), "'x' is float64, but the graph takes float32"),
        (lambda g, x: g.run({"x": [[1, 2]]}), r"'x' has shape \[1, 2\], but the graph takes \[n, 3\]"),
        (lambda g, x: g.run({"x": [[1, 2, 3]]}), "has no output"),
        (lambda g, x: g.run({"x": [[1, 2, 3]]}, on="npu"), "no back end 'npu'"),
    ],
)
def test_mistakes(act, words):
    g = Graph()
    with pytest.raises(ow.OpwrightError, match=words):
        act(g, g.input("x", "float32", ("n", 3)))


def test_gradients_flow_through_a_run():
    x = torch.randn(4, 300, generator=torch.Generator().manual_seed(0), dtype=torch.float64, requires_grad=True)
    (got,) = torch.autograd.grad(chain("float64").run({"x": x})["y"].sum(), x)
    plain = (x * torch.linspace(-1, 1, 300, dtype=torch.float64) + 0.1).relu().sinh().sigmoid()
    torch.testing.assert_close(got, *torch.autograd.grad(plain.sum(), x))
