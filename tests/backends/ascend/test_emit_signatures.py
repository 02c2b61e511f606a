"""Lists of tensors, unsigned integers and float8 on a simulated chip, and the projects of operators that need calls."""

import os
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from typer.testing import CliRunner

import opwright as ow
from opwright.cli import app
from opwright.sim import Simulator

exhaustive = pytest.mark.exhaustive
PROGRAMS = [
    "examples/test_aclnn_{}.cpp",
    "examples/test_geir_{}.cpp",
    "tests/ut/op_host/test_{}_infershape.cpp",
    "tests/ut/op_host/test_{}_tiling.cpp",
    "tests/ut/op_kernel/test_{}.cpp",
]


@ow.operator(dtypes=[ow.float32])
def each_step(weights: list[ow.InOut], grads: list[ow.Tensor], rate: ow.Scalar):
    for weight, grad in zip(weights, grads, strict=True):
        weight -= rate * grad
    return weights, [np.sum(grad * grad, None) for grad in grads]


@pytest.mark.parametrize("soc", ["ascend910b", pytest.param("ascend950", marks=exhaustive)])
def test_each_member_of_a_list_has_its_own_shape(soc, rng):
    shapes = [(3, 5), (70000,), (), (0, 2), (2, 3, 999)]
    weights, grads = ([rng.standard_normal(shape).astype(np.float32) for shape in shapes] for _ in range(2))
    weights, grads = list(map(np.array, weights)), list(map(np.array, grads))
    wanted = [weight - np.float32(0.25) * grad for weight, grad in zip(weights, grads, strict=True)]
    _, norms = each_step.on(f"sim:{soc}")(weights, grads, 0.25)
    for weight, expected, norm, grad in zip(weights, wanted, norms, grads, strict=True):
        np.testing.assert_allclose(weight, expected, 1e-6, 1e-6)
        np.testing.assert_allclose(norm, np.sum(np.float64(grad) ** 2), 1e-5)
    with pytest.raises(ow.ArgumentError, match=r"weights has 51 members.* at most 50"):
        each_step.on(f"sim:{soc}")([np.ones(1, np.float32) for _ in range(51)], [grads[2]] * 51, 0.25)


@pytest.mark.exhaustive
def test_a_project_on_lists_is_checked_against_its_own_golden(tmp_path):
    each_step.emit(tmp_path, "ascend910b")
    call = ["check", str(tmp_path), "weights=float32:8,float32:3x5", "grads=float32:8,float32:3x5", "rate=0.25"]
    assert CliRunner().invoke(app, call, catch_exceptions=False).exit_code == 0
    golden = tmp_path / "tests/assets/golden.py"
    golden.write_text(golden.read_text().replace("weights - ", "weights + "))
    assert CliRunner().invoke(app, call, catch_exceptions=False).exit_code == 1


def total(xs: list[ow.Tensor]):
    return [sum(xs)]


def shares(xs: list[ow.Tensor]):
    return [x / len(xs) for x in xs]


def late(xs: list[ow.Tensor]):
    return [x * (2 if place > 20 else 3) for place, x in enumerate(xs)]


def fourfold(xs: list[ow.Tensor]):
    return [x * (2 if len(xs) == 4 else 1) for x in xs]


def by_first_rank(xs: list[ow.Tensor]):
    return [x * xs[0].ndim for x in xs]


def test_members_that_are_not_treated_alike_become_inputs_of_their_own(tmp_path):
    def thirteenth(xs: list[ow.Tensor]):
        return [x * (len(xs) == 13) for x in xs]

    x = np.ones(2, np.float32)
    assert [y.tolist() for y in ow.operator(thirteenth).on("sim:ascend910b")([x] * 13)] == [[1, 1]] * 13
    with pytest.warns(UserWarning, match="the list xs as xs_0,"):
        ow.operator(by_first_rank).emit(tmp_path, "ascend910b", calls=[{"xs": [x]}])


@ow.operator
def chain(x, weights: list[ow.Tensor], biases: list[ow.Tensor] | None = None):
    for place, weight in enumerate(weights):
        x = x * weight + (biases[place] if biases else 1)
    return x


def emit_chain(folder):
    """No call has every input."""
    x = np.zeros((3, 20), np.float32)
    with pytest.warns(UserWarning, match="CANN will know the list"):
        chain.emit(folder, "ascend950", calls=[{"x": x, "weights": [x] * 3}, {"x": x, "weights": [x], "biases": [x]}])


def test_a_project_serves_the_lengths_of_its_calls(tmp_path, rng):
    emit_chain(tmp_path)
    simulator, (x, a, b, c) = Simulator(tmp_path, "ascend950"), rng.standard_normal((4, 5, 7), np.float32)
    three = simulator.run({"x": x, "weights_0": a, "weights_1": b, "weights_2": c})
    np.testing.assert_allclose(three.outputs["y"], ((x * a + 1) * b + 1) * c + 1, 1e-6, 1e-6)
    one = simulator.run({"x": x, "weights_0": a, "biases_0": b})
    np.testing.assert_allclose(one.outputs["y"], x * a + b, 1e-6, 1e-6)
    with pytest.raises(ow.OpwrightError, match="no kernel serves that"):
        simulator.run({"x": x, "weights_0": a, "weights_1": b})


@pytest.mark.parametrize("body", [total, shares, late, fourfold])
def test_members_that_are_not_treated_alike_are_refused(body, tmp_path):
    with pytest.raises(ow.EmitError, match="alike and apart"):
        ow.operator(body).emit(tmp_path / "project", "ascend910b")
    assert not (tmp_path / "project").exists()


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])
@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.exhaustive
def test_unsigned_integers(dtype, soc, rng):
    def formulas(a, b):
        found = a * b - a, np.maximum(a, b), a < b, a >> 3, a.astype(np.float32), a.astype(np.int8), a.max(-1)
        found += np.sign(a), a >> 0
        return found if dtype == np.uint64 else (*found, a // (b | 1), a.astype(np.int64))

    most = np.iinfo(dtype).max
    a, b = rng.integers(0, most, (2, 5, 77), dtype, endpoint=True)
    a[0, :4], b[0, :4] = [0, most, most // 2, most // 2 + 1], [most, 0, most // 2 + 1, 1]
    for found, wanted in zip(ow.operator(formulas).on(f"sim:{soc}")(a, b), formulas(a, b), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
    floats = np.array([-5, 0.9, np.nan, np.inf, 40000.5, 3e9, 1e19, 1e30], np.float32)
    saturated = [0, 0, 0, most, *(min(int(number), most) for number in floats[4:])]
    assert ow.operator(lambda x: x.astype(dtype)).on(f"sim:{soc}")(floats).tolist() == saturated


@ow.operator
def requantise(x, *, scale: float = 3.0):
    return x * scale


FLOAT8 = ow.Prototype(dtypes=[("float8_e4m3fn", "float8_e5m2"), ("float8_e5m2", "float8_e4m3fn")])


@pytest.mark.parametrize("row", [FLOAT8.dtypes[0], pytest.param(FLOAT8.dtypes[1], marks=exhaustive)])
def test_every_float8(row, tmp_path):
    with pytest.raises(ow.EmitError, match="float8 needs the 950"):
        requantise.emit(tmp_path, ["ascend950", "ascend910b"], prototype=FLOAT8)
    requantise.emit(tmp_path, "ascend950", prototype=FLOAT8)
    x = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, row[0]))
    result = Simulator(tmp_path, "ascend950").run({"x": x})
    with np.errstate(all="ignore"):
        wanted = (x.astype(np.float32) * 3).astype(getattr(ml_dtypes, row[1]))
    assert (result.findings, result.outputs["y"].dtype) == ([], wanted.dtype)
    np.testing.assert_array_equal(result.outputs["y"].astype(np.float32), wanted.astype(np.float32))


ZEROS = {"x": np.zeros((9, 40), np.float16), "index": np.zeros(5, np.int32)}
PROJECTS = {
    "each_step": lambda folder: each_step.emit(folder, "ascend950"),
    "chain": emit_chain,
    "requantise": lambda folder: requantise.emit(folder, "ascend950", prototype=FLOAT8),
    "ranked": lambda folder: ow.from_torch(torch_ranked()).emit(folder, "ascend950", calls=[ZEROS | {"k": 2}]),
    "doubled": lambda folder: ow.operator(dtypes=[ow.uint32], op_type="Doubled")(lambda x: x + x).emit(
        folder, "ascend950"
    ),
}


def torch_ranked():
    torch = pytest.importorskip("torch")

    def ranked(x: torch.Tensor, index: torch.Tensor, k: int):
        return torch.topk(x[index], k).values.T, torch.unique(index)

    return ranked


@pytest.mark.parametrize(
    ("name", "program"),
    [
        pytest.param(name, program, marks=[] if (name, program) == ("each_step", PROGRAMS[0]) else [exhaustive])
        for name in PROJECTS
        for program in [*PROGRAMS, "tests/st/run.py"]
    ],
)
def test_each_program_passes(name, program, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    PROJECTS[name](tmp_path)
    if program.endswith(".py"):
        subprocess.run([sys.executable, tmp_path / program, "--simulate", "--max-elements", "20000"], check=True)
        return
    outcome = Simulator(tmp_path, "ascend950").run_example(tmp_path / program.format(name))
    assert (outcome.status, outcome.findings) == (0, []), outcome.printed
    assert re.search(r"^passed$|PASSED  \] [1-9]", outcome.printed, re.MULTILINE)


def test_inputs_may_have_the_names_of_the_kernels_own_variables():
    total = ow.operator(lambda op, pipe, buffers, start: op + pipe + buffers + start, broadcast=False)
    assert total.on("sim:ascend910b")(*np.float32([[1], [2], [4], [8]])).tolist() == [15]


def test_a_pytorch_function_with_weights_of_a_lower_rank_serves_every_shape(tmp_path):
    torch = pytest.importorskip("torch")

    def scaled_rows(x: torch.Tensor, weight: torch.Tensor, epsilon: float = 1e-6):
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + epsilon) * weight

    call = {"x": np.zeros((4, 64), np.float32), "weight": np.zeros(64, np.float32)}
    ow.from_torch(scaled_rows).emit(tmp_path, "ascend910b", calls=[call])
    x, weight = torch.linspace(-1, 2, 21).reshape(3, 1, 7), torch.linspace(1, 2, 7)
    result = Simulator(tmp_path).run({"x": x.numpy(), "weight": weight.numpy()}, {"epsilon": 0.5})
    np.testing.assert_allclose(result.outputs["y"], scaled_rows(x, weight, 0.5), rtol=1e-5)
