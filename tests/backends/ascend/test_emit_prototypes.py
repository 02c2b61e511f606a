"""Prototypes from a proto.yaml and from an operator's folder, the further aclnn forms, and the file for TTK."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.emitting import blend, command

import opwright as ow
from opwright.runtime import prototypes
from opwright.sim import Simulator

ROOT = Path(__file__).parents[3]
YAML = """\
# A comment
Operator:
  Name: MyBlend
  attrs:
  - {name: alpha, type: float, default: 1e-1}
  inputs:
  - {name: start, dtype: [float16, float32]}
  - {name: end, dtype: [float32, float16]}
  outputs:
  - {name: result, dtype: [float16, float32]}
"""


def test_a_proto_yaml_and_then_the_folder_give_one_prototype(tmp_path):
    (tmp_path / "proto.yaml").write_text(YAML, encoding="utf-8-sig", newline="\r\n")
    blend.emit(tmp_path / "first", "ascend910b", prototype=tmp_path / "proto.yaml")
    blend.emit(tmp_path / "second", "ascend910b", prototype=tmp_path / "first")
    found = prototypes.read(tmp_path / "second", "Blend", "ascend910b")
    assert (found.op_type, found.inputs, found.outputs) == ("MyBlend", ["start", "end"], ["result"])
    assert (found.dtypes, found.defaults) == ([("float16",) * 3, ("float32",) * 3], {"alpha": 0.1})


def test_a_combination_that_is_left_out_is_named(tmp_path):
    blend.emit(tmp_path, "ascend910b")
    path = tmp_path / "op_host/blend_def.cpp"
    path.write_text(path.read_text().replace("DT_BF16", "DT_COMPLEX64"))
    with pytest.warns(UserWarning, match=r"leaves out \(complex64\)"):
        assert len(prototypes.read(tmp_path, "Blend", "ascend910b").dtypes) == 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [("a: [", "is not YAML"), ("name: A", "no `operator`"), ("operator: {name: A, inputs: [{name: x}]}", "`dtype`")],
)
def test_a_bad_proto_yaml(text, reason, tmp_path):
    (tmp_path / "proto.yaml").write_text(text)
    with pytest.raises(ow.ArgumentError, match=reason):
        blend.emit(tmp_path / "project", "ascend910b", prototype=tmp_path)


FORMS = r"""
#include <cstdio>
#include "acl/acl.h"
#include "aclnn_blend.h"

int main()
{
    float host[] = {1, 2, 5, 10, 0, 0};
    double number = 9;
    void* device = nullptr;
    aclrtStream stream = nullptr;
    aclrtCreateStream(&stream);
    aclrtMalloc(&device, sizeof(host), ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(device, sizeof(host), host, sizeof(host), ACL_MEMCPY_HOST_TO_DEVICE);
    const auto at = [&](int64_t offset) {
        int64_t length = 2, stride = 1;
        return aclCreateTensor(&length, 1, ACL_FLOAT, &stride, offset, ACL_FORMAT_ND, &length, 1, device);
    };
    const aclScalar* scalar = aclCreateScalar(&number, ACL_DOUBLE);
    uint64_t size = 0;
    aclOpExecutor* call = nullptr;
    int status = aclnnBlendScalarGetWorkspaceSize(at(0), scalar, 0.5, at(4), &size, &call);
    status |= aclnnBlendScalar(nullptr, size, call, stream);
    status |= aclnnInplaceBlendGetWorkspaceSize(at(0), at(2), 0.25, &size, &call);
    status |= aclnnInplaceBlend(nullptr, size, call, stream);
    status |= aclnnInplaceBlendScalarGetWorkspaceSize(at(2), scalar, 2, &size, &call);
    status |= aclnnInplaceBlendScalar(nullptr, size, call, stream);
    aclrtSynchronizeStream(stream);
    aclrtMemcpy(host, sizeof(host), device, sizeof(host), ACL_MEMCPY_DEVICE_TO_HOST);
    for (const float value : host) std::printf("%g ", value);
    aclrtFree(device);
    return status;
}
"""


def test_in_place_and_with_a_scalar(tmp_path):
    blend.emit(tmp_path, "ascend910b", prototype=ow.Prototype(aclnn=["inplace", "scalar"]))
    (tmp_path / "examples/forms.cpp").write_text(FORMS)
    outcome = Simulator(tmp_path, "ascend910b").run_example(tmp_path / "examples/forms.cpp")
    assert (outcome.status, outcome.findings, outcome.printed.strip()) == (0, [], "2 4 13 8 5 5.5")
    assert "aclnnInplaceBlendScalarGetWorkspaceSize" in (tmp_path / "docs/aclnnBlend.md").read_text()
    with pytest.raises(ow.EmitError, match="two tensor inputs"):
        ow.operator(lambda x: -x).emit(tmp_path / "other", "ascend910b", prototype=ow.Prototype("A", aclnn="scalar"))


def test_check_takes_a_projects_own_ttk_file(tmp_path):
    folder = ROOT / "examples/acosh_grad"
    header, *rows = (folder / "tests/st/ttk_kernel_acosh_grad_st.csv").read_text().splitlines()
    (tmp_path / "few.csv").write_text("\n".join([header, *(row for row in rows if "grad_ragged_" in row)]))
    words = [sys.executable, "-m", "opwright", "check", folder, "--cases", tmp_path / "few.csv"]
    done = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0 and "3 passed" in done.stdout, done


def test_a_reduction_has_no_form_in_place(tmp_path):
    with pytest.raises(ow.EmitError, match="shape of its first input"):
        ow.operator(lambda x: x.sum(-1)).emit(tmp_path, "ascend910b", prototype=ow.Prototype("A", aclnn=["inplace"]))


@pytest.mark.exhaustive
def test_the_command_emits_a_pytorch_function_for_its_cases(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "golden.py").write_text(
        "import torch\ndef fe(x: torch.Tensor, to: torch.dtype, k: int):\n    return x.flip(0)[:, :k].to(to)\n"
    )
    (tmp_path / "cases.csv").write_text(
        "operator,case_id,input_shape,dtype,attrs,value_range\n"
        'Fe,1,"[[9, 40]]","[""float32""]","{""to"": ""int32"", ""k"": 3}","[-9, 9]"\n'
    )
    words = ["golden.py:fe", "--cases", "cases.csv", "--soc", "ascend950", "-o", "out", "--simulate"]
    done = command(*words, "--call", "x=float32:4x9 to=int32 k=2", cwd=tmp_path)
    assert done.returncode == 0 and "case 1 (float32) on a simulated ascend950: passed" in done.stdout, done
