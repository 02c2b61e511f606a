"""The Triton modules that stand alone."""

import contextlib
import dataclasses
import importlib
import inspect
import os
import subprocess
import sys
from unittest import mock

import pytest
import torch

import opwright as ow
from opwright import ops
from opwright.backends.triton import host_functions

# Plain Triton runs each file, in a process that cannot import Opwright. PyTorch is the judge.
SCRIPT = """
import sys, importlib, pytest, torch
from torch.nn import functional as F
from torch.testing import assert_close
sys.modules["opwright"] = None
load = lambda name: getattr(importlib.import_module(f"{name}_triton"), name)
torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
torch.manual_seed(0)
x, t = torch.randn(6, 5, 40), torch.rand(6, 5, 40) + 0.1

for dtype in (torch.float32, torch.float16):
    assert_close(load("sinh")(x.to(dtype).transpose(0, 2)), x.to(dtype).transpose(0, 2).sinh())
assert_close(load("softmax")(x, dim=1), x.softmax(1))
assert load("softmax")(x[..., :0]).shape == (6, 5, 0)
assert_close(load("rms_norm")(x, t[0, 0], epsilon=0.5), F.rms_norm(x, (40,), t[0, 0], 0.5))
assert_close(load("rms_norm")(x[0], t[:1, :1]), F.rms_norm(x[:1], (40,), t[0, 0], 1e-6))
assert_close(load("swi_glu")(x, dim=0), F.silu(x[:3]) * x[3:])
long = torch.rand(3, 20_000)
assert_close(load("kl_div_v2")(-long, long, reduction="batchmean"), F.kl_div(-long, long, reduction="batchmean"))
assert_close(load("kl_div_v2")(x, t, reduction="none", log_target=True), t.exp() * (t - x))
a, b = x.clone().requires_grad_(), t[0, :, :1].clone().requires_grad_()
assert_close(load("maximum_grad")(x, b.detach(), t), torch.autograd.grad(torch.maximum(a, b), (a, b), t))

step, var, accum = load("apply_proximal_adagrad"), x.clone(), t.clone()
for call, words in [
    (lambda: step(var, accum, -1, 0, 0, x), "lr > 0"),
    (lambda: step(var, accum, 1e-50, 0, 0, x), "lr > 0"),
    (lambda: load("maximum_of_rows")(x[..., :0]), "at least one element"),
    (lambda: step(var, var, 1, 0, 0, x), "memory of its own"),
    (lambda: step(var[1:], var[:-1], 1, 0, 0, x[1:]), "memory of its own"),
    (lambda: step(torch.ones(4).unfold(0, 2, 1), torch.ones(3, 2), 1, 0, 0, torch.ones(3, 2)), "memory of its own"),
    (lambda: step(var, accum, 1, 0, 0, x[0]), "one shape"),
    (lambda: step(var, accum, 1, 0, 0, x.half()), "no kernel for"),
    (lambda: load("softmax")(x, dim=3), "there is no axis 3"),
    (lambda: load("swi_glu")(x, dim=1), "does not split"),
    (lambda: load("mask")(x, alpha=-4.0), "required"),
]:
    with pytest.raises((ValueError, TypeError), match=words):
        call()
assert step(var, accum, torch.tensor([0.5]), 0, 0, x) is var
assert_close((var, accum), (x - 0.5 * x / (t + x * x).sqrt(), t + x * x))
state = torch.ones(5000, 2)
step(state[:, 0], state[:, 1], state[0, 0], 0, 0, torch.full([5000], 3.0**0.5))
assert_close(state, torch.tensor([1 - 3**0.5 / 2, 4]).expand(5000, 2))
assert_close(load("mask")(x, alpha=4.0), (x > 0) * x.sum(-1, keepdim=True))
assert_close(load("mask")(x, t, alpha=0.5), t)
"""


@ow.operator
def mask(torch, tl=None, *, alpha: float):
    '''Its names are those that a module uses: """ \\N \x00'''
    ow.require(ow.sqrt(alpha) > 0.1)
    row = ow.sum(torch, -1, keepdims=True)
    index = ow.where((torch > 0) & (alpha > 1), row, 0)
    return index if tl is None else index + tl


@ow.operator
def maximum_of_rows(x):
    return ow.max(x, -1)


def test_the_files_run_without_opwright(tmp_path):
    chosen = [ops.sinh, ops.softmax, ops.rms_norm, ops.swi_glu, ops.kl_div_v2, ops.apply_proximal_adagrad]
    for operator in [*chosen, ops.maximum.gradient(), mask, maximum_of_rows]:
        (tmp_path / f"{operator._signature.name}_triton.py").write_text(operator.triton(licence="Mine.\n\rimport os"))
    interpret = {} if pytest.importorskip("torch").cuda.is_available() else {"TRITON_INTERPRET": "1"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | interpret, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ops.__all__)
def test_each_file_has_the_operators_own_parameters(name, tmp_path):
    operator = getattr(ops, name)
    (path := tmp_path / "module.py").write_text(operator.triton())
    scope = {"__name__": "module"}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    written, own = (inspect.signature(function).parameters.values() for function in (scope[name], operator))
    assert [(p.name, p.kind, p.default) for p in written] == [(p.name, p.kind, p.default) for p in own]


@pytest.mark.parametrize("backend", ["nvidia", "amd"])
def test_a_launch_passes_only_options_that_its_back_end_has(monkeypatch, backend):
    compiler = importlib.import_module(f"triton.backends.{backend}.compiler")
    known = {
        field.name for field in dataclasses.fields(compiler.CUDAOptions if backend == "nvidia" else compiler.HIPOptions)
    }
    monkeypatch.setattr(torch.version, "hip", "7.0" if backend == "amd" else None)  # ROCm's tensors are "cuda" too
    monkeypatch.setattr(torch.cuda, "device_of", lambda tensor: contextlib.nullcontext())
    passed = {}
    kernel = {(1,): lambda *arguments, **options: passed.update(options)}
    host_functions._launch(kernel, 1, [mock.Mock(torch.Tensor, is_cuda=True)], {})
    assert passed == dict.fromkeys(known & {"enable_fp_fusion", "enable_reflect_ftz"}, False)
