"""Emitted projects in the simulator: their examples and unit tests, their kernel variants and their tiling."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import within_tolerance

import opwright as ow
from opwright import ops
from opwright.sim import Simulator

pytestmark = pytest.mark.filterwarnings("ignore:CANN has a built-in")

SOCS = dict.fromkeys(ops.__all__, "ascend910b") | {"inplace_apply_proximal_adagrad": "ascend950", "kl_div": "ascend950"}
PROGRAMS = {
    "aclnn": "examples/test_aclnn_{}.cpp",
    "graph": "examples/test_geir_{}.cpp",
    "inference": "tests/ut/op_host/test_{}_infershape.cpp",
    "tiling": "tests/ut/op_host/test_{}_tiling.cpp",
    "kernel": "tests/ut/op_kernel/test_{}.cpp",
}
QUICK = {("acosh_grad", kind) for kind in ("inference", "tiling", "kernel")}
QUICK |= {("asin_with_agent", "aclnn"), ("inplace_apply_proximal_adagrad", "graph")}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("projects")

    def emitted(name):
        getattr(ops, name).emit(root / name, SOCS[name], force=True)
        return root / name

    return emitted


@pytest.fixture(autouse=True)
def _this_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def run(folder, kind):
    try:
        return Simulator(folder, SOCS[folder.name]).run_example(folder / PROGRAMS[kind].format(folder.name))
    except ow.OpwrightError as error:
        if "needs GoogleTest" in str(error):
            pytest.skip("GoogleTest is not installed")
        raise


def spoil(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        pytest.param(name, kind, marks=[] if (name, kind) in QUICK else [pytest.mark.exhaustive])
        for name in SOCS
        for kind in PROGRAMS
    ],
)
def test_each_program_passes(project, name, kind):
    outcome = run(project(name), kind)
    assert (outcome.status, outcome.findings) == (0, []), outcome.printed
    assert re.search(r"^passed$|PASSED  \] [1-9]", outcome.printed, re.MULTILINE) and "note:" not in outcome.printed
    assert kind != "tiling" or "beyond_32_bits" in outcome.printed


@pytest.mark.parametrize(
    ("kind", "file", "old", "new"),
    [
        ("graph", "op_kernel/acosh_grad_formula.h", "TWO = 2.0f", "TWO = 2.01f"),
        ("kernel", "op_kernel/acosh_grad_formula.h", "TWO = 2.0f", "TWO = 2.01f"),
        ("tiling", "op_host/acosh_grad_division.h", "totalLength = total", "totalLength = uint32_t(total)"),
    ],
)
def test_a_program_fails_a_wrong_operator(project, kind, file, old, new):
    spoil((folder := project("acosh_grad")) / file, old, new)
    assert run(folder, kind).status == 1


def test_float64_goes_through_the_aclnn_layer(project):
    folder = project("asin_with_agent") / "tests/st"
    cases = ["--case", "ragged_bounds", "--case", "empty"]
    subprocess.run([sys.executable, folder / "run.py", "--simulate", "--dtype", "float64", *cases], check=True)
    results = json.loads((folder / "results.json").read_text())["cases"]
    assert [(case["dtypes"]["y"], case["verdict"]) for case in results] == [("float64", "passed")] * 2


STRIDED_ACCUM = """
#include <cstdio>
#include "acl/acl.h"
#include "aclnn_apply_proximal_adagrad.h"

float host[] = {1, 1, 16, -7, 9, -7, 0.5f, 0, 0, 3, 4};  // var, accum with gaps, lr, l1, l2 and grad
void* device = nullptr;

aclTensor* At(int64_t offset, int64_t length, int64_t stride = 1)
{
    return aclCreateTensor(&length, 1, ACL_FLOAT, &stride, offset, ACL_FORMAT_ND, &length, 1, device);
}

int main()
{
    aclrtStream stream = nullptr;
    aclInit(nullptr), aclrtSetDevice(0), aclrtCreateStream(&stream);
    aclrtMalloc(&device, sizeof(host), ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(device, sizeof(host), host, sizeof(host), ACL_MEMCPY_HOST_TO_DEVICE);
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    aclnnApplyProximalAdagradGetWorkspaceSize(
        At(0, 2), At(2, 2, 2), At(6, 1), At(7, 1), At(8, 1), At(9, 2), false, &size, &executor);
    aclnnApplyProximalAdagrad(nullptr, size, executor, stream);
    aclrtSynchronizeStream(stream);
    aclrtMemcpy(host, sizeof(host), device, sizeof(host), ACL_MEMCPY_DEVICE_TO_HOST);
    for (int place = 0; place < 6; ++place) std::printf("%.3g ", host[place]);
}
"""


def test_a_strided_update_that_is_no_output_is_kept(project, tmp_path):
    """The generated layer would lose it, which the simulator reports."""
    folder = project("apply_proximal_adagrad")
    assert "AutoContiguous(" not in (folder / "op_host/apply_proximal_adagrad_def.cpp").read_text()
    (example := tmp_path / "strided.cpp").write_text(STRIDED_ACCUM)
    outcome = Simulator(folder, "ascend910b").run_example(example)
    assert (outcome.printed, outcome.findings) == ("0.7 0.6 25 -7 25 -7 ", [])

    shutil.rmtree(folder / "op_api")
    (finding,) = Simulator(folder, "ascend910b").run_example(example).findings
    assert "update of the strided input accum would be lost" in str(finding)


def test_a_layer_that_does_not_build_is_named(project):
    spoil((folder := project("asin_with_agent")) / "op_api/asin_with_agent.cpp", "L0_DFX", "Unheard")
    outcome = run(folder, "aclnn")
    assert outcome.status == 0 and re.match(r"note: the aclnn layer.*\n.*asin_with_agent\.cpp", outcome.printed)


@pytest.mark.parametrize(
    "dtype", [ow.float32, *(pytest.param(d, marks=pytest.mark.exhaustive) for d in (ow.float16, ow.bfloat16))]
)
def test_adagrads_variants_need_no_help_from_the_compiler(project, rng, dtype):
    simulator = Simulator(project("inplace_apply_proximal_adagrad"), "ascend950", auto_sync=False)
    keys = {}
    for size, l1, on_device in [(n, l1, hidden) for n in (1024, 1001) for l1 in (0, 0.5) for hidden in (False, True)]:
        var, accum, grad = rng.uniform(0.1, 1, (3, size)).astype(dtype)
        scalars = {name: np.float32([value]) for name, value in {"lr": 0.5, "l1": l1, "l2": 1}.items()}
        result = simulator.run({"var": var, "accum": accum, "grad": grad, **scalars}, on_device=on_device)
        eta = 0.5 / np.sqrt(accum.astype(float) + grad.astype(float) ** 2)
        prox = var.astype(float) - eta * grad.astype(float)
        within_tolerance(result.outputs["var"], np.sign(prox) * np.maximum(abs(prox) - eta * l1, 0) / (1 + eta))
        assert result.findings == [] and ("Reg::Or" in result.repeats) == bool(l1)
        keys[size, not (l1 or on_device)] = result.tiling_key
    assert keys == {(1024, False): 1000, (1001, False): 1002, (1024, True): 1004, (1001, True): 1006}


def test_acosh_grad_has_the_required_tiling(project):
    folder = project("acosh_grad")
    fields = re.findall(r"_t (\w+);", (folder / "op_kernel/acosh_grad_tiling_data.h").read_text())
    wanted = """totalLength coreNum blockLength tailBlockLength tileLength tileNum lastTileLength tailTileNum
    tailLastTileLength dtypeMode computeMode tilingKey"""
    assert fields == wanted.split()
    assert "FORMULA_SCRATCH{3, 0}" in (folder / "op_kernel/acosh_grad_buffers.h").read_text()
    simulator = Simulator(folder, auto_sync=False)
    for size, blocks, key in [(2048, 1, 1001), (2049, 2, 1001), (48 * 2048, 48, 1001), (900_001, 48, 1000)]:
        result = simulator.run(dict.fromkeys(("y", "dy"), np.ones(size, ow.float16)))
        assert (result.blocks, result.tiling_key, result.findings) == (blocks, key, [])
