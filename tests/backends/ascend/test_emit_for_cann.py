"""What CANN's build, its repositories and an installed toolkit ask of an emitted project."""

import math
import re
import shutil
import subprocess
from typing import Literal

import numpy as np
import pytest
from support.emitting import SOC, blend, command

import opwright as ow
from opwright import ops
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.project import built_ins
from opwright.backends.ascend.project.contents import Project
from opwright.sim import Simulator

pytestmark = pytest.mark.filterwarnings("ignore:CANN has a built-in")


def definition(folder):
    return re.sub(r"\s+", "", next(folder.glob("op_host/*_def.cpp")).read_text())


@ow.operator(dtypes=[ow.float32])
def awkward(
    workspace_size: ow.InOut,
    executor: ow.InOut,
    out_,
    x_ref,
    bias=None,
    *,
    lambda_: float = 2.0,
    low: float = -math.inf,
):
    executor += out_ * lambda_
    workspace_size += ow.maximum(executor - x_ref, low) + (0 if bias is None else bias)
    return workspace_size


def test_names_that_would_break_the_generated_code_are_replaced(tmp_path):
    with pytest.warns(UserWarning) as caught:
        awkward.emit(tmp_path, SOC)
    names = re.findall(r'(?:Input|Output|Attr)\("(\w+)', definition(tmp_path))
    inputs = ["workspace_size", "executor_input", "out_input", "x_ref_input", "bias"]  # the first is workspaceSizeRef
    assert names == [*inputs, "workspace_size", "lambda_attribute", "low"]
    assert any("know executor as executor_input" in str(warning.message) for warning in caught)
    tensors = {name: np.float32([place, 1]) for place, name in enumerate(inputs[:4])}
    result = Simulator(tmp_path).run(tensors, {"low": -math.inf})
    assert result.outputs["workspace_size"].tolist() == [2, 3] and result.changed["executor_input"].tolist() == [5, 3]


@pytest.mark.parametrize(
    ("side", "name"),
    [
        *(("inputs", name) for name in ["workspace_size", "executor", "out_", "x_", "x_ref", "out", "op_type", "new"]),
        *(("attributes", name) for name in ["lambda", "None", "attr", "kernel_name", "os", "tmp0", "time_stamp"]),
        ("outputs", "y_"),
    ],
)
def test_such_a_name_in_a_prototype_is_refused(tmp_path, side, name):
    prototype = ow.Prototype(**{side: [name, "b"] if side == "inputs" else [name]})
    with pytest.raises(ow.ArgumentError, match=f"{side}: the name {name} would break .* such as {name.strip('_')}_"):
        blend.emit(tmp_path, SOC, prototype=prototype)
    assert not any(tmp_path.iterdir())


def test_an_op_type_that_the_generated_code_uses(tmp_path):
    with pytest.raises(ow.ArgumentError, match="own code has the name Output"):
        blend.emit(tmp_path, SOC, prototype=ow.Prototype("Output"))
    files = Project(Interface(blend._source, ow.Prototype("Lambda"), {}), [SOC]).operator_files()
    assert '"opInterface.value", "lambda_kernel"' in files["op_host/lambda_def.cpp"]  # it names a function in Python


@ow.operator(dtypes=[ow.float32])
def defaults(
    x, *, a: float = 0.0, n: int = 0, how: Literal["sum", "", "均值", 'a"b', "a\\b", "a=b", "a\nb", " a"] = "sum"
):
    return x * a + n


@pytest.mark.parametrize(
    ("name", "kept", "lost"),
    [
        ("a", [0.999, 1e-8, 65504.0, 1e30, 0.0], [-math.inf, math.nan, 0.9999999, 1 / 3, 2.0**-23, -0.0, 1e39]),
        ("n", [-1, 2**63 - 1], [-(2**63)]),
        ("how", ["sum", "", "均值"], ['a"b', "a\\b", "a=b", "a\nb", " a"]),
    ],
)
def test_a_default_is_declared_only_if_it_survives_being_printed(name, kept, lost):
    """CANN's generator prints a float as `ostream <<` does, and pastes a string between quotes and after `=`."""
    for value in [*kept, *lost]:
        interface = Interface(
            defaults._source, ow.Prototype(defaults={name: value}), {"how": value} if name == "how" else {"how": "sum"}
        )
        (setting,) = (setting for setting in interface.attributes if setting.name == name)
        assert setting.declares_default == any(value is each for each in kept), value


def test_an_attribute_whose_default_would_not_survive_is_required(tmp_path):
    with pytest.warns(UserWarning, match="require the attribute weight.*default 0.9999999"):
        blend.emit(tmp_path, SOC, prototype=ow.Prototype(defaults={"weight": 0.9999999}))
    assert 'Attr("weight").AttrType(REQUIRED).Float();' in definition(tmp_path)
    assert "REQUIRED_ATTR(weight, Float)" in (tmp_path / "op_graph/blend_proto.h").read_text()


def mat_mul(x):
    return x * x


def silu(x):
    return x * ow.sigmoid(x)


def test_a_package_does_not_replace_a_built_in_unasked(tmp_path):
    assert all(map(built_ins.has, ["MatMul", "Conv2D", "FlashAttentionScore", "ResizeBilinearV2", "Add", "Unique"]))
    for operator, options, shadowed in [
        (ow.operator(mat_mul), {"layout": "standalone"}, "MatMul"),
        (ow.operator(silu), {"torch": True}, "Silu"),  # by aclnnSilu
        (ops.gelu.gradient(), {"layout": "standalone"}, "GeluGrad"),
        (ops.gelu, {"torch": True, "prototype": ow.Prototype("KlDivLoss")}, "KlDivLossGrad"),
    ]:
        with pytest.raises(ow.ArgumentError, match=f"built-in {shadowed}, .*--op-type My"):
            operator.emit(tmp_path, SOC, **options)
    done = command("sinh", "--soc", SOC, "--layout", "standalone", "-o", tmp_path)
    assert done.returncode == 2 and "Nothing was written" in done.stderr and not any(tmp_path.iterdir())

    for operator, prototype in [(ow.operator(op_type="MatMul")(mat_mul), None), (blend, ow.Prototype("MatMul"))]:
        with pytest.warns(UserWarning, match="built-in MatMul"):
            operator.emit(tmp_path, SOC, layout="standalone", prototype=prototype)
    assert (tmp_path / ".clang-format").is_file()


def test_nothing_that_is_being_retired_is_needed(tmp_path):
    ops.asin_with_agent.emit(tmp_path, "ascend950", layout="standalone")
    text = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert "libopapi_math.so" in text and "SetSimdNumBlocks" in text and "needs CANN 9.0 or later" in text
    assert "libopapi.so" not in text and "SetBlockDim" not in text


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_the_kernels_test_is_registered_in_each_repositorys_way(tmp_path):
    """ops-math takes a chip and the tiling's source. ops-nn takes a model, and reads only tests/CMakeLists.txt."""
    blend.emit(tmp_path / "blend", [SOC, "ascend910_93"])
    tests = tmp_path / "blend/tests"
    for number, (soc, setting, folder, wanted) in enumerate(
        [
            (SOC, "OPS_MATH_DIR", "ut/op_kernel", f"ascend910b;-DDTYPE_A=float .*;{tests}.*/op_host/blend_tiling.cpp"),
            ("ascend910_93", "OPS_MATH_DIR", "ut/op_kernel", "ascend910_93;"),
            (SOC, "OPS_NN_DIR", "", f"ascend910B1;-DDTYPE_A=float .*;UT_SRC_DIR;{tests}/ut/op_kernel"),
        ]
    ):
        (tmp_path / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.16)\nproject(repository NONE)\n"
            'function(AddOpTestCase)\n  message(STATUS "registered ${ARGV}")\nendfunction()\n'
            f"add_subdirectory(blend/tests/{folder})\n"
        )
        settings = ["-DOP_KERNEL_UT=ON", f"-DASCEND_COMPUTE_UNIT={soc}", f"-D{setting}={tmp_path}"]
        words = ["cmake", "-S", tmp_path, "-B", tmp_path / str(number), *settings]
        done = subprocess.run(words, capture_output=True, text=True, check=True)
        assert re.search(f"registered blend;{wanted}", done.stdout), done.stdout
