"""`opwright check`, on right and on wrong operators."""

import json
import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import ROOT
from typer.testing import CliRunner

import opwright as ow
from opwright import ops
from opwright.check import judging
from opwright.cli import app

SOCS = ["sim:ascend910b", "sim:ascend910_93", "sim:ascend950"]
MINE = """
import opwright as ow

@ow.operator(dtypes=[ow.float32])
def drift(x):
    shifted = x + 4096
    back = shifted - 4096
    return back * 2
"""


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


SLOW = {"apply_adam_w", "apply_proximal_adagrad", "distillation_loss", "masked_scale"}


def check(*words):
    result = CliRunner().invoke(app, ["check", *map(str, words), "--json", "report.json"], catch_exceptions=False)
    return result.exit_code, result.stdout, json.loads(Path("report.json").read_text())


@pytest.mark.parametrize(
    ("name", "on"),
    [
        pytest.param(name, on, marks=[pytest.mark.exhaustive] * (on != "cpu" or name in SLOW))
        for name in ops.__all__
        for on in ["cpu", *SOCS]
    ],
)
def test_the_built_ins_pass(name, on):
    status, text, report = check(name, "--on", on)
    assert (status, report["counts"]["skipped"]) == (0, 0), text


def test_a_report_covers_the_tiling_and_labels_its_times():
    words = "acosh_grad --on sim:ascend910b --dtype fp16 --report page.html --junit junit.xml"
    status, text, report = check(*words.split())
    cases = {
        case["name"]: (case["inputs"]["y"]["shape"], case["blocks"], case["tiling_key"]) for case in report["cases"]
    }
    assert status == 0 and cases["length 0"][0] == [0]
    assert (cases["below a second core"], cases["just past a second core"]) == (([2048], 1, 1001), ([2049], 2, 1001))
    assert cases["below tiling key 1000"] == ([48 * 2048], 48, 1001) and cases["just past tiling key 1000"][2] == 1000
    assert cases["below another tile"][0] == [48 * 8128]  # 192 KiB less 256 bytes, over 24, in whole repeats
    assert all(time["prediction"]["predicted"] and time["measured_card_us"] is None for time in report["times"])
    far = {distance["high"]: distance["max_relative"] for distance in report["distances"]}
    assert (far[8], far[20]) == pytest.approx((1.4e-5, 0.0146), rel=0.05)
    page = Path("page.html").read_text()
    assert "median error" in text and "median error" in page and page.count("<svg") == 3
    assert not re.search(r"<script|src=|href=", page)
    assert len(ElementTree.parse("junit.xml").findall(".//testcase")) == len(report["cases"])


@pytest.mark.parametrize("on", ["cpu", "sim:ascend910b"])
def test_a_failure_shrinks_and_names_the_intermediate(on):
    Path("my ops.py").write_text(MINE)
    status, text, _ = check("my ops.py:drift", "--on", on, "--fail-fast", "--junit", "junit.xml")
    assert status == 1 and re.search(r"wrong: back is .*my ops\.py:7    back = shifted - 4096", text)
    words = shlex.split(re.search("Repeat it with: opwright check (.*)", text)[1])
    status, _, again = check(*words)
    assert (status, [case["inputs"]["x"]["shape"] for case in again["cases"]]) == (1, [[1]])
    assert "back is" in ElementTree.parse("junit.xml").find(".//failure").text


def test_a_hand_written_folder_with_a_tail_bug():
    shutil.copytree(ROOT / "examples/scale", "scale")
    Path("golden.py").write_text("def times(x, factor):\n    return x * factor\n")
    status, text, _ = check("scale", "--golden", "golden.py:times", "--fail-fast")
    assert status == 1 and "dropped-tail" in text and "x=float32:1:" in text

    kernel = Path("scale/op_kernel/scale.cpp")
    kernel.write_text(
        kernel.read_text().replace("DataCopy(yGm[offset], yLocal, count)", "DataCopyPad(yGm[offset], yLocal, bytes)")
    )
    assert check("scale", "--golden", "golden.py:times", "x=float32:3x1001")[0] == 0
    Path("golden.py").write_text(
        "import torch\ndef scale(x: torch.Tensor, factor=2.0):\n    return x.mul(factor + 0.01)\n"
    )
    assert check("scale", "--golden", "golden.py", "x=float32:3x1001")[0] == 1


@pytest.mark.parametrize("spelling", ["./sinh", "sinh/", "../sinh", "sinh/."])
def test_a_slash_means_the_folder_and_not_the_built_in(spelling, monkeypatch):
    shutil.copytree(ROOT / "examples/scale", "sinh")
    if spelling.startswith(".."):
        monkeypatch.chdir("sinh")
    assert check(spelling, "x=float32:64")[2]["op_type"] == "Scale"


def test_times_from_a_card_stand_beside_the_predicted():
    shutil.copytree(ROOT / "examples/acosh_grad", "project")
    case = {"name": "<b>large", "time_us": 1234.5, "scalars": {}, "attributes": {}, "errors": {}}
    case["verdict"] = "passed"
    case |= {"dtypes": dict.fromkeys(("y", "dy"), "float16"), "shapes": dict.fromkeys(("y", "dy"), (1024, 1024))}
    results = {"version": 1, "op_type": "AcoshGrad", "soc": "ascend910b", "simulated": False, "cases": [case]}
    results["runner_status"] = 0
    Path("project/tests/st/results.json").write_text(json.dumps(results))
    status, text, report = check("project", "y=float16:7", "dy=float16:7", "--report", "page.html")
    assert (
        status == 0
        and re.search(r"<b>large .* \d+\.\d +1,234\.5", text)
        and "<b>large" not in Path("page.html").read_text()
    )
    assert report["times"][-1]["measured_card_us"] == 1234.5 and report["times"][-1]["prediction"]["blocks"] == 48
    with pytest.raises(ow.ArgumentError, match="it is of AcoshGrad on ascend910b, not of Sinh"):
        check("sinh", "--measured", "project/tests/st/results.json")


def test_raw_tensors_work_where_npy_does():
    x = np.linspace(-1, 1, 12, dtype=np.float16)
    x.tofile("x.bin")
    assert check("asin", "x=x.bin:fp16:3x4")[2]["cases"][0]["inputs"]["x"]["shape"] == [3, 4]
    CliRunner().invoke(app, ["run", "asin", "x=x.bin:float16:[3,4]", "-o", "out"], catch_exceptions=False)
    np.testing.assert_array_equal(np.load("out/y.npy"), np.arcsin(x.astype(float)).astype(x.dtype).reshape(3, 4))
    for text, message in [("x.bin", "does not say its dtype"), ("x.bin:float32:12", "has 24 bytes, but float32")]:
        with pytest.raises(ow.ArgumentError, match=message):
            check("asin", f"x={text}")


def test_a_case_too_large_is_skipped_by_name(monkeypatch):
    monkeypatch.setattr(judging, "memory", lambda: 2**30)
    Path("cases.csv").write_text('case_id,input_shape,dtype\n1,[[8]],fp32\n2,"[[65536,65536]]",fp32\n')
    status, text, _ = check("sinh", "--cases", "cases.csv")
    assert status == 0 and re.search(r"skipped, because it needs about \d+ GiB of memory.*: case 2", text)


def test_a_run_that_judges_nothing_does_not_pass():
    Path("cases.csv").write_text("case_id,input_shape,dtype\n1,[[8]],complex64\n")
    status, _, report = check("sinh", "--cases", "cases.csv")
    assert (status, report["passed"]) == (2, False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--rule tight", "the rule is 'tight'"),
        ("--dtype int8", "--dtype is 'int8'. Pass float32"),
        ("x=float32:7:uniform:2:1", "in rising order"),
        ("x=int8:7", "x is int8"),
        ("--cases none.csv", "cannot read none.csv"),
        ("--golden none.py:f", "not a Python file"),
        ("--golden torch.nn.functional.gleu", "has no attribute 'gleu'"),
        ("--golden numpy.pi", "is no function"),
        ("--golden numpy.add x=float32:7", "takes 2 inputs"),
        ("--limit y.size>0", "names y, but the operator has x"),
        ("--limit x.numel>0", r"asks for \.numel"),
        ("--limit x.size>", "is no Python expression"),
        ("--limit x>0 x=float32:7", "compares the elements"),
        ("--like x=uniform:1", "Write KIND:A:B"),
        ("--like x=wide", "Write a number"),
        ("--like x=1 x=float32:7", "none is generated"),
        ("--on-device", "is for one call"),
        ("--on npu", "no back end"),
    ],
)
def test_bad_arguments(words, message):
    with pytest.raises(ow.OpwrightError, match=message):
        check("sinh", *words.split())
    assert not Path("report.json").exists()
