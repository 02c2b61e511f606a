"""Emitted gradients, and the Python side of the torch_npu binding, with simulated kernels behind it."""

import re
import runpy
import sys
import types

import pytest
import torch
from support import axis_operators as along
from support.bindings import define
from support.emitting import SOC, command

import opwright as ow
from opwright import ops

pytestmark = pytest.mark.filterwarnings("ignore:CANN has a built-in")


def test_the_command_emits_a_gradient(tmp_path):
    done = command("maximum", "--grad", "--wrt", "x2", "--soc", SOC, "-o", tmp_path, "--dtypes", "fp16", "--simulate")
    assert done.returncode == 0 and "MaximumGrad" in done.stdout and done.stdout.endswith("passed\n")
    assert re.findall(r'Output\("(\w+)', (tmp_path / "op_host/maximum_grad_def.cpp").read_text()) == ["grad_x2"]
    done = command("maximum", "--wrt", "x2", "--soc", SOC, "-o", tmp_path / "other")
    assert done.returncode == 2 and "Add --grad or --torch" in done.stderr


@pytest.fixture
def bound(tmp_path, monkeypatch):
    """Imports an emitted binding, whose C++ is stood for by its own schema and the simulator."""
    libraries = []

    def load(operator, **options):
        operator.emit(tmp_path, SOC, **options)
        folders = [path.parents[1] for path in tmp_path.rglob("binding.cpp")]
        monkeypatch.setattr(torch.ops, "load_library", lambda _: libraries.extend(map(define, folders)))
        monkeypatch.setitem(sys.modules, "torch_npu", types.ModuleType("torch_npu"))
        return types.SimpleNamespace(**runpy.run_path(next(tmp_path.glob("torch_ops/*/__init__.py"))))

    return load


@pytest.mark.exhaustive
def test_forward_and_backward_under_another_prototype(bound):
    names = {"b": "bias", "input": "x", "w": "weight"}
    prototype = ow.Prototype("MyNorm", names, ["out"], [ow.float32], ["axis"])
    norm = bound(along.layer_norm, prototype=prototype, torch=["x", "weight"]).my_norm
    x, weight, bias = torch.rand(4, 9, requires_grad=True), torch.rand(9, requires_grad=True), torch.rand(9)
    ours, (theirs,) = norm(x, weight, bias, dim=0), along.TWINS[along.layer_norm](x, weight, bias, 0)
    found = [(y, *torch.autograd.grad(y.sin().sum(), [x, weight])) for y in (ours, theirs)]
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)
    with pytest.raises(ValueError, match="bias requires grad, but MyNormGrad gives none"):
        norm(x, weight, bias.requires_grad_())


def test_an_update_takes_numbers_and_has_no_backward(bound):
    step = bound(ops.apply_proximal_adagrad, prototype=ow.Prototype("MyAdagrad"), torch=True).my_adagrad
    var, accum, grad = torch.ones(5), torch.full([5], 16.0), torch.full([5], 3.0)
    assert step(var, accum, 0.5, 0, 0, grad) is var and var._version > 0
    assert [var[0], accum[0]] == pytest.approx([0.7, 25])
    with pytest.raises(ValueError, match="grad requires grad"):
        step(var, accum, 0.5, 0, 0, grad.requires_grad_())


@ow.operator
def scaled(x, by: ow.Scalar):
    return x * by


def test_a_scalar_and_its_gradient_keep_float32_beside_halves(bound):
    call = bound(scaled, prototype=ow.Prototype("Scaled", dtypes=[ow.float16]), torch=["by"]).scaled
    x, by = torch.full([4], 60000, dtype=torch.float16), torch.tensor(1e-8, requires_grad=True)
    assert call(x, 1e-8).tolist() == pytest.approx([6e-4] * 4, rel=1e-3)
    assert call(x, torch.tensor(0.5, dtype=torch.float16)).tolist() == [30000] * 4
    assert torch.autograd.grad(call(x, by).sum(), by)[0] == 240_000  # which float16 does not hold


@pytest.mark.exhaustive
def test_a_number_takes_the_dtype_that_a_prototype_gives_its_port(bound):
    prototype = ow.Prototype("ScaledByHalf", dtypes=[("float16", "float16"), "float32"])
    call = bound(scaled, prototype=prototype, torch=True).scaled_by_half
    for dtype in (torch.float16, torch.float32):
        assert call(torch.ones(1, dtype=dtype), 0.1) == torch.tensor(0.1, dtype=dtype)


def test_the_binding_needs_no_header_of_the_toolkit(tmp_path):
    """torch_npu has its own GE headers, graph/types.h among them, and the toolkit's clash with those."""
    ops.rms_norm.emit(tmp_path, SOC, prototype=ow.Prototype("MyNorm"), torch=True)
    due, outside = list(tmp_path.rglob("binding.cpp")), set()
    assert len(due) == 2
    while due:
        path = due.pop()
        names = re.findall(r'#include "(.*)"', path.read_text())
        due += [path.parent / name for name in names if (path.parent / name).is_file()]
        outside |= {name for name in names if not (path.parent / name).is_file()}
    assert outside == {"graph/types.h", "op_plugin/include/npu_cpp_extension.h"}
    assert "ASCEND_HOME_PATH" not in (tmp_path / "torch_ops/setup.py").read_text()


def test_what_the_binding_cannot_do(tmp_path):
    for operator, options, message in [
        (ops.sinh, {"torch": True, "layout": "in-tree"}, "needs standalone"),
        (ops.sinh, {"torch": ["y"]}, "Name some of x"),
        (ops.sinh, {"torch": "x"}, "Pass True, or a list"),
        (ops.apply_proximal_adagrad, {"torch": ["grad"]}, "has no backward"),
    ]:
        with pytest.raises(ow.OpwrightError, match=message):
            operator.emit(tmp_path, SOC, **options)
    assert not any(tmp_path.iterdir())
    with pytest.warns(UserWarning, match="no backward.*gives no float"):
        ow.operator(op_type="Positive")(lambda x: x > 0).emit(tmp_path, SOC, torch=True)
    assert not (tmp_path / "grad").exists()
