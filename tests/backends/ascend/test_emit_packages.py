"""Several operators as one package, whose Python side runs with simulated kernels behind it."""

import csv
import importlib
import json
import runpy
import sys
import types

import pytest
import torch
from support.bindings import define
from support.emitting import SOC, command

import opwright as ow

GOLDENS = """
import torch

def relu(x: torch.Tensor, bias: torch.Tensor | None = None):
    return torch.relu(x if bias is None else x + bias)

def permute(x: torch.Tensor, dims: list[int]):
    return x.permute(dims).contiguous()

def doubles(xs: list[torch.Tensor]):
    return [x + x for x in xs]

def neighbours(xs: list[torch.Tensor]):
    return [a - b for a, b in zip(xs, xs[1:])]
"""
HEADER = "case_id,input_shape,dtype,attrs\n"


@pytest.fixture
def words(tmp_path):
    (tmp_path / "goldens.py").write_text(GOLDENS)
    (tmp_path / "relu.csv").write_text(HEADER + '1,"[[4, 9]]","[""float32""]",{}\n')
    (tmp_path / "permute.csv").write_text(HEADER + '1,"[[4, 9]]","[""float32""]","{""dims"": [1, 0]}"\n')
    targets = [f"{tmp_path}/goldens.py:{name}" for name in ("relu", "permute")]
    return [*targets, "--cases", tmp_path / "relu.csv", "--cases", tmp_path / "permute.csv", "--soc", SOC]


def imported(root, name, monkeypatch):
    libraries = [define(folder) for folder in (root / "operators").iterdir()]
    monkeypatch.setattr(torch.ops, "load_library", lambda _: None)
    monkeypatch.setitem(sys.modules, "torch_npu", types.ModuleType("torch_npu"))
    monkeypatch.syspath_prepend(root)
    package = importlib.import_module(name)
    package.libraries = libraries  # its operators last as long as these
    return package


def test_a_submission_has_a_callable_for_each_operator(tmp_path, words, monkeypatch):
    done = command(*words, "--package", "cann_bench", "-o", (root := tmp_path / "submission"))
    assert done.returncode == 0 and "CannBenchRelu and CannBenchPermute" in done.stdout
    assert (root / "build.sh").is_file() and "set(package custom_ops)" in (root / "CMakeLists.txt").read_text()
    compile((root / "setup.py").read_text(), "setup.py", "exec")

    package, x = imported(root, "cann_bench", monkeypatch), torch.linspace(-1, 1, 35).reshape(5, 7)
    assert torch.equal(package.relu(x, bias=None), x.clamp(min=0)) and torch.equal(package.permute(x, dims=[1, 0]), x.T)
    with pytest.raises(ValueError, match="only for bias=None"):
        package.relu(x, x)


@pytest.mark.exhaustive
def test_lists_and_optional_outputs(tmp_path, monkeypatch):
    (tmp_path / "goldens.py").write_text(GOLDENS)
    rows = [[count, json.dumps([[[9]] * count]), json.dumps([["float32"] * count]), "{}"] for count in (2, 3)]
    with (tmp_path / "cases.csv").open("w", newline="") as file:
        csv.writer(file).writerows([HEADER.strip().split(","), *rows])
    targets = [f"{tmp_path}/goldens.py:{name}" for name in ("doubles", "neighbours")]
    done = command(
        *targets, *["--cases", tmp_path / "cases.csv"] * 2, "--soc", SOC, "--package", "lists", "-o", tmp_path / "out"
    )
    assert done.returncode == 0, done.stderr

    package, xs = imported(tmp_path / "out", "lists", monkeypatch), list(torch.tensor([[1.0, 2], [4, 8], [16, 32]]))
    assert [y.tolist() for y in package.doubles(xs)] == [[2, 4], [8, 16], [32, 64]]
    assert [y.tolist() for y in package.neighbours(xs)] == [[-3, -6], [-12, -24]]
    assert [y.tolist() for y in package.neighbours(xs[:2])] == [[-3, -6]]
    with pytest.raises(ValueError, match="xs has 6 members"):
        package.neighbours(xs * 2)


def test_a_binding_returns_what_each_call_does(tmp_path, monkeypatch):
    def added(xs: list[torch.Tensor], alone: bool):
        total = sum(xs)
        for x in xs:
            x.add_(total)
        return xs[0] if alone else xs

    calls = [
        {"xs": [torch.ones(2) for _ in range(n)], "alone": alone} for n, alone in [(2, False), (3, False), (2, True)]
    ]
    with pytest.warns(UserWarning, match="CANN will know the list"):
        ow.from_torch(added).emit(tmp_path, SOC, calls=calls, torch=True)
    monkeypatch.setattr(torch.ops, "load_library", lambda _: None)
    monkeypatch.setattr(torch.ops, "added_npu", types.SimpleNamespace(forward=lambda *_: None), raising=False)
    monkeypatch.setitem(sys.modules, "torch_npu", types.ModuleType("torch_npu"))
    bound = runpy.run_path(str(tmp_path / "torch_ops/added_npu/__init__.py"))["added"]
    for call in calls:
        found = bound(**call)
        assert found is call["xs"][0] if call["alone"] else list(map(id, found)) == list(map(id, call["xs"]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["sinh", "asin"], "Add --package NAME"),
        (["sinh", "sinh", "--package", "mine"], "would be named sinh"),
        (["sinh", "--package", "My Ops"], "the package's name"),
        (["sinh", "--package", "json"], "the package's name"),
        (["sinh", "--package", "mine", "--grad"], "does not go with --grad"),
    ],
)
def test_what_makes_no_package(tmp_path, given, message):
    done = command(*given, "--soc", SOC, "-o", tmp_path / "out")
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "out").exists()
