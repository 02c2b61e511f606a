"""What a CUDA tensor goes through. With no GPU, CPU tensors pose as such, and the interpreter runs the kernels."""

import json
import sys

import numpy as np
import pytest
import torch
import triton.testing
from support import run_python
from torch.testing import assert_close

import opwright as ow
from opwright import ops
from opwright.backends.triton import loading
from opwright.bench import sides, sm90
from opwright.cli import main
from opwright.graph import Graph
from opwright.runtime import shortcuts, torch_tensors
from opwright.torch import ProximalAdagrad, _proximal_adagrad


@pytest.fixture
def launches(monkeypatch):
    """The name of each operator that has gone to the GPU back end."""
    names, build, is_real = [], loading.build, torch.cuda.is_available()

    def recorded(program, *call, interpreted):
        names.append(program.signature.name)
        launch = build(program, *call, interpreted=not is_real)
        if not is_real:
            monkeypatch.setitem(launch.__globals__, "_is_on_device", torch.is_tensor)
        return launch

    monkeypatch.setattr(loading, "build", recorded)
    if not is_real:
        monkeypatch.setattr(torch_tensors, "is_on_gpu", torch_tensors.is_tensor)
        monkeypatch.setattr(shortcuts.Shortcuts, "record", None)
        steps = _proximal_adagrad._step, _proximal_adagrad._step_with_master
        for operator in (*(getattr(ops, name) for name in ops.__all__), *steps):
            version = operator._versions.current()
            monkeypatch.setattr(version.dispatcher, "entry", version.call)  # past what other tests have recorded
            monkeypatch.setattr(version.dispatcher, "_on_device", {})
            monkeypatch.setattr(version, "_library", None)
    return names


def random(*shape):
    return torch.randn(*shape, generator=torch.manual_seed(sum(shape))).to(
        "cuda" if torch.cuda.is_available() else "cpu"
    )


def test_autograd(launches):
    x, gamma = random(7, 33).requires_grad_(), random(33).requires_grad_()
    results = ops.rms_norm(x, gamma, epsilon=0.1), torch.nn.functional.rms_norm(x, (33,), gamma, 0.1)
    assert_close(*([y, *torch.autograd.grad(y.sin().sum(), (x, gamma))] for y in results))
    assert launches == ["rms_norm", "rms_norm_grad"]


def test_a_scalar_on_the_device_is_read_there_and_has_a_gradient(launches):
    @ow.operator
    def scaled(x, by: ow.Scalar):
        ow.require(by > 0)
        return x * by

    x, by = random(50), (random(1) * 0 + 2).requires_grad_()
    assert_close(scaled(x, by), x * 2)
    assert_close(torch.autograd.grad(scaled(x, by).sum(), by)[0], x.sum(0, keepdim=True))
    with pytest.raises(ow.ArgumentError, match="by is -2"):
        scaled(x, -2)
    with pytest.raises(ow.ArgumentError, match=r"of shape \(50,\)"):
        scaled(x, x)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a failed assertion ends a process's use of its GPU")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_scalar_on_the_device_that_fails_a_requirement_stops_the_call(launches, dtype):
    var, accum, grad = torch.ones(3, 50).unbind()
    for numbers in [(-1, 0, 0), (torch.nan, 0, 0), (1, -1, 0), (1, 0, -0.5), (1e-50, 0, 0)]:
        lr, l1, l2 = torch.tensor(numbers, dtype=torch.float64).to(dtype)
        with pytest.raises(RuntimeError, match=r"lr > 0 and .*l2 >= 0.* is required\. Nothing was updated"):
            ops.inplace_apply_proximal_adagrad(var, accum, lr, l1, l2, grad)
    assert var.tolist() == accum.tolist() == [1] * 50
    ops.inplace_apply_proximal_adagrad(var, accum, torch.tensor(0.5, dtype=dtype), 0, 0, grad)
    assert_close(var, torch.full([50], 1 - 0.5 / 2**0.5))


def test_the_check_of_a_scalar_on_the_device_compiles_and_comes_first(monkeypatch):
    executed = sm90.executed
    monkeypatch.setattr(sm90, "executed", lambda *args: posing(executed(*args)))
    monkeypatch.setattr(torch, "_assert_async", lambda holds, message: None)  # no kernel runs, so there is no verdict

    def posing(scope):
        scope["_is_on_device"] = torch.is_tensor
        return scope

    def kernels(lr):
        var, accum, grad = torch.ones(3, 64).unbind()
        return [kernel.name for kernel in sm90.compiled(ops.apply_proximal_adagrad, var, accum, lr, 0, 0, grad)]

    monkeypatch.setattr(torch_tensors, "is_on_gpu", torch_tensors.is_tensor)
    assert kernels(torch.ones(())) == ["apply_proximal_adagrad_check_kernel", "apply_proximal_adagrad_kernel"]
    assert kernels(1.0) == ["apply_proximal_adagrad_kernel"]


def test_a_scalar_that_lies_in_an_updated_tensor_is_read_first(launches):
    @ow.operator
    def divided(x: ow.InOut, by: ow.Scalar):
        x /= by

    x = random(5000) * 0 + 4
    divided(x, x[0])
    assert x.unique().tolist() == [1]


def test_the_optimizer(launches):
    weight, grad = torch.nn.Parameter(random(9, 9)), random(81).view(9, 9).T
    wanted, weight.grad = weight.detach() - 0.5 * grad / (0.1 + grad * grad).sqrt(), grad
    ProximalAdagrad([weight], lr=0.5).step()
    assert_close(weight.detach(), wanted)
    assert launches == ["_step"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_optimizers_master_copy(launches, dtype):
    weight = torch.nn.Parameter((random(40) * 0 + 1).to(dtype))
    weight.grad = torch.ones_like(weight)
    optimizer = ProximalAdagrad([weight], lr=1e-4, initial_accumulator_value=0)
    optimizer.step()
    weight.data[0] = 0.5
    optimizer.step()
    wanted = torch.tensor([0.5] + [1 - 1e-4] * 39) - 1e-4 / 2**0.5
    assert_close(optimizer.state[weight]["master"].cpu(), wanted, rtol=3e-7, atol=0)
    assert_close(weight.detach().cpu(), wanted.to(dtype), rtol=0, atol=0)
    assert set(launches) == {"_step_with_master"}


def test_a_graph(launches):
    g, x = Graph(), random(4, 6)
    var, accum = (g.variable(name, np.ones((4, 6), np.float32)) for name in ("var", "accum"))
    grad = g.add("Mul", g.add("Tanh", g.input("x", "float32")), np.full(6, 2, np.float32))
    g.output("total", g.add("ReduceSum", g.add("ApplyProximalAdagrad", var, accum, 1, 0, 0, grad)))
    wanted, grad = 1, 2 * x.tanh()
    for step in (1, 2):
        wanted = wanted - grad / (1 + step * grad * grad).sqrt()
        assert_close(g.run({"x": x})["total"], wanted.sum((0, 1), keepdim=True))
    assert launches == ["fused_1", "apply_proximal_adagrad", "fused_3"] * 2
    assert g.variables["var"].device == x.device


def test_bench(launches, monkeypatch, tmp_path, capsys):
    if not torch.cuda.is_available():
        monkeypatch.setattr(sys.modules["opwright.cli.bench"], "device_of", lambda name: None)
        monkeypatch.setattr(sides.Job, "tensor", lambda job, array: torch_tensors.from_array(array).clone())
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a stand-in")
        monkeypatch.setattr(triton.testing, "do_bench_cudagraph", lambda call, return_mode: (call(), 2.0)[1])
    line = f"bench sinh kl_div --on cuda --size 2^10 --dtype fp16 --peer torch --rounds 1 --json {tmp_path}/out.json"
    monkeypatch.setattr(sys, "argv", ["opwright", *line.split()])
    with pytest.raises(SystemExit, match="0"):
        main()
    report = json.loads((tmp_path / "out.json").read_text())
    assert f"Measured on {report['machine']['gpu']}" in capsys.readouterr().out and {*launches} == {"sinh", "kl_div"}
    assert [[*case["seconds"]] for case in report["cases"]] == [["opwright (tensors)", "torch", "copy"]] * 2


def test_importing_loads_no_extra():
    code = (
        "import sys, opwright.cli, opwright.graph; print([n for n in ('torch', 'triton', 'onnx') if n in sys.modules])"
    )
    assert run_python(code) == "[]"
