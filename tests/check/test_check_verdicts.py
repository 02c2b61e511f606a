"""What `opwright check` makes of refusals, crashes and missing goldens, and where a folder's cases come from."""

import json
import re
import shlex
import shutil
import types
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import ROOT, edit
from typer.testing import CliRunner

import opwright as ow
from opwright import ops
from opwright.check import goldens, own_calls, trial, usage
from opwright.check.cases import Case, parse_given
from opwright.check.folder_subject import FolderSubject
from opwright.check.generation import Generator
from opwright.check.goldens import Golden
from opwright.check.limits import Limit
from opwright.check.operator_subject import OperatorSubject
from opwright.cli import app

FAULTY_TILING = """
    const int64_t length = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    if (length == 129) __builtin_trap();
    if (length % 8 || length > 20000) return ge::GRAPH_FAILED;
    ScaleTilingData tiling;
"""
MINE = """
import numpy as np
import opwright as ow

@ow.operator(dtypes=[ow.float32])
def moody(x, *, twice: bool = False):
    if twice and x > 0:
        return x
    return x + x

@ow.operator(dtypes=[ow.float32])
def naive(x):
    return (ow.exp(x) - 1) * x

def doubled(x, twice=False):
    if x.size == 2:
        raise RuntimeError("not two")
    return 2 * x

@ow.operator(dtypes=[ow.float32])
def leaky(x, *, alpha: float = 0.01):
    return ow.where(x > 0, x, 0.01 * x)

def leaving(x, twice=False):
    raise SystemExit

def tripled(x, twice=False):
    return doubled(x) * 1.5 if x.size > 1 else 2 * x
"""


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE)


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    """The example with its tail mended, and a tiling that refuses ragged lengths and crashes at one of them."""
    folder = shutil.copytree(ROOT / "examples/scale", tmp_path_factory.mktemp("faulty") / "scale")
    edit(folder / "op_host/scale.cpp", "    ScaleTilingData tiling;", FAULTY_TILING)
    edit(
        folder / "op_kernel/scale.cpp",
        "DataCopy(yGm[offset], yLocal, count)",
        "DataCopyPad(yGm[offset], yLocal, bytes)",
    )
    (folder / "golden.py").write_text("def scale(x, factor):\n    return x * factor\n")
    return folder


def check(*words):
    files = "--json", "report.json", "--junit", "junit.xml", "--report", "page.html"
    result = CliRunner().invoke(app, ["check", *map(str, words), *files], catch_exceptions=False)
    return result.exit_code, result.stdout, json.loads(Path("report.json").read_text())


def listed(*shapes, dtype="fp32"):
    rows = (f'{shape},"[[{shape}]]",{dtype}\n' for shape in shapes)
    Path("cases.csv").write_text("case_id,input_shape,dtype\n" + "".join(rows))
    return "--cases", "cases.csv"


def statuses(report):
    return {case["name"]: case["status"] for case in report["cases"]}


def test_a_refusal_and_a_crash_each_fail_their_own_case(scale):
    status, text, report = check(scale, "--golden", scale / "golden.py", "--dtype", "float32")
    cases = {case["name"]: case for case in report["cases"]}
    assert (status, report["counts"]["skipped"], cases["length 8"]["status"]) == (1, 0, "passed")
    assert "declares no such limit" in cases["length 7"]["reason"] and "--limit" in text
    assert "host code crashed" in cases["length 129"]["reason"] and cases["length 129"]["status"] == "failed"


def test_declared_limits_are_skipped_and_counted(scale, tmp_path):
    declared = scale / "tests/assets/check.yaml"
    declared.parent.mkdir(parents=True, exist_ok=True)
    declared.write_text("version: 1\nlimits:\n  - x.size % 8 == 0\n")
    try:
        words = "--golden", scale / "golden.py", "--dtype", "float32", "--limit", "x.size <= 20000"
        status, text, report = check(scale, *words)
        declared.write_text("version: 1\nlimit: x.size > 0\n")
        with pytest.raises(ow.ArgumentError, match="has the key 'limit'"):
            check(scale)
    finally:
        declared.unlink()
    assert (status, statuses(report)["length 7"], statuses(report)["near zero"]) == (0, "skipped", "passed")
    assert len(report["skipped_because"]) == 2
    for reason, count in report["skipped_because"].items():
        assert f"{count} skipped because {reason}" in text.splitlines()[-1]


def test_without_a_golden_no_format_says_passed(scale):
    status, text, report = check(scale, *listed(8, 64))
    assert (status, report["passed"], report["counts"]["passed"], report["counts"]["unjudged"]) == (3, False, 0, 2)
    assert "no findings, but values NOT JUDGED" in text.splitlines()[-1]
    assert "values not judged</b>" in Path("page.html").read_text()
    assert len(ElementTree.parse("junit.xml").findall(".//testcase/skipped")) == 2
    status, text, _ = check(ROOT / "examples/scale", *listed(7))
    assert status == 1 and "dropped-tail" in text


def test_an_edited_project_keeps_only_the_limits_that_it_was_emitted_with():
    ops.apply_proximal_adagrad.emit("project", "ascend910b", prototype=ow.Prototype(dtypes=[ow.float32]))
    (tiling,) = Path("project/op_host").rglob("*_tiling.cpp")
    start = re.search(r"\(gert::TilingContext\* context\)\n\{\n", tiling.read_text())[0]
    refusal = """    if (context->GetInputShape(0)->GetStorageShape().GetShapeSize() == 7) {
        OP_LOGE(OP_NAME, "the length is 7, but another is required");
        return ge::GRAPH_FAILED;
    }
"""
    edit(tiling, start, start + refusal)
    subject = FolderSubject(Path("project"), None)
    generator = Generator(subject, {})

    def declared(length, lr=0.5):
        tensors = generator._made(subject.rows[0], dict.fromkeys(subject.inputs, (length,)), {}, {}).blanks()
        tensors["lr"][...] = lr
        return bool(subject.refusal(tensors, {})), bool(subject.exclusion(tensors, {}))

    assert declared(8) == (False, False) and declared(7) == (True, False)
    assert declared(0) == declared(8, lr=-1) == (True, True)


def test_an_emitted_formula_may_cancel_as_it_is_written_but_not_be_off():
    words = ["emit", "mine.py:naive", "--soc", "ascend910b", "-o", "project", "--simulate"]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert check("project", "x=float32:3000:magnitudes:1e-8:1")[0] == 0
    (formula,) = Path("project/op_kernel").rglob("*_formula.h")
    edit(formula, "1.0f", "1.00001f")
    status, _, report = check("project", "x=float32:3000:uniform:0.1:1")
    assert status == 1 and {name: rule["passed"] for name, rule in report["cases"][0]["rules"].items()} == {
        "mixed": True,
        "scaled": False,
    }
    assert "mixed tolerance: met\nscaled tolerance: y" in ElementTree.parse("junit.xml").find(".//failure").text
    assert "<td>met</td><td>not met</td>" in Path("page.html").read_text()


def test_a_trial_fails_small_results_that_are_wrong(monkeypatch):
    real = trial.simulated.written
    monkeypatch.setattr(trial.simulated, "written", lambda *call: {n: a * 1.0001 for n, a in real(*call).items()})
    words = ["emit", "mine.py:naive", "--soc", "ascend910b", "-o", "project", "--simulate"]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 1 and "further off than rounding explains" in result.stdout


def test_a_trace_error_fails_only_its_cases():
    status, _, report = check("mine.py:moody")
    assert status == 1
    for case in report["cases"]:
        assert case["status"] == ("failed" if case["attributes"]["twice"] else "passed")
        assert ("one truth value" in case["reason"]) == case["attributes"]["twice"]


def test_a_golden_that_raises_leaves_its_case_unjudged():
    status, text, report = check("mine.py:moody", "--golden", "mine.py:doubled", *listed(1, 2))
    assert (status, statuses(report)) == (3, {"case 1": "passed", "case 2": "unjudged"})
    assert re.search(r"golden raises .*mine\.py:17: RuntimeError: not two: case 2", text) and "NOT ALL JUDGED" in text
    status, text, _ = check("mine.py:moody", "--golden", "mine.py:tripled", *listed(64))  # it raises while shrinking
    assert status == 1 and check(*shlex.split(re.search("Repeat it with: opwright check (.*)", text)[1]))[0] == 1


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("gelu --golden torch.nn.functional.gelu --attr approximate=tanh", 0),
        ("gelu --golden torch.nn.functional.silu", 1),
        ("softmax --golden torch.softmax --attr dim=0", 0),
        ("sinh --golden np.sinh", 0),
        ("mine.py:leaky --golden torch.nn.functional.leaky_relu --attr alpha=0.01", 0),
        ("mine.py:leaky --golden torch.nn.functional.leaky_relu --attr alpha=0.5", 3),
        ("mine.py:moody --golden mine.py:leaving", 3),
        ("sigmoid --golden scipy.special.expit", 0),
    ],
)
def test_a_golden_may_be_a_librarys_function(words, status):
    assert check(*words.split(), "x=float32:30x100")[0] == status


def call(attributes=None, **texts):
    return Case("own", {name: parse_given(name, text) for name, text in texts.items()}, attributes or {})


def test_the_example_shows_the_call(scale):
    found, notes = own_calls.usage_of(FolderSubject(scale, None))
    assert (found.source, notes) == ("examples/test_aclnn_scale.cpp", []) and found.values.keys() == {"x"}
    assert found.attributes.keys() == {"factor"}


def test_shapes_follow_a_known_call():
    texts = {"x": "fp32:4x6x8", "lr": "fp32:1x1", "gamma": "fp32:8", "mean": "fp32:4x6x1", "scale": "fp32:4x6"}
    found = usage.of_calls([call({"dim": 2}, **texts)], "")
    assert found.scalars == {"lr": (1, 1)}
    shapes = found.shapes((7, 9), ["x", "gamma", "mean", "scale"])
    assert shapes == {"x": (1, 7, 9), "gamma": (9,), "mean": (1, 7, 1), "scale": (1, 7)}
    assert not usage.of_calls([call(a="fp32:4x6", b="fp32:6x3")], "").resizes
    assert not usage.of_calls([call(x="fp32:4x6", indices="int32:4:uniform:0:3")], "").resizes


def test_an_input_keeps_its_range_only_if_it_needs_it():
    subject = OperatorSubject(ops.kl_div_v2, "cpu")
    known = usage.of_calls([call(x="fp32:4x6:uniform:-1:0", target="fp32:4x6:uniform:0.1:1")], "")
    for given, kinds in ((known, 3), (usage.amended(known, {"x": "uniform:-2:0"}, "x"), 1)):
        generator = Generator(subject, {"reduction": "none", "log_target": False}, usage=given)
        cases = generator.cases(subject.rows[0])
        assert len({case.inputs["x"].kind for case in cases}) == kinds
        assert {case.inputs["target"].numbers for case in cases} == {(0.1, 1)}


def test_a_folders_case_file_and_the_user_give_its_ranges(scale):
    (own := scale / "tests/st/cases.csv").parent.mkdir(parents=True, exist_ok=True)
    own.write_text("input_shapes,input_dtypes,input_data_ranges,attributes\n[[8]],fp32,[[2]],{'factor': 7}\n")
    try:
        words = "--dtype", "float32", "--limit", "x.size == 64"
        _, text, report = check(scale, *words)
        pinned = check(scale, *words, "--like", "x=uniform:3:4")[2]
    finally:
        own.unlink()
    case = next(case for case in report["cases"] if case["name"] == "length 64")
    assert (case["inputs"]["x"]["made_by"], case["attributes"]) == ("float32:64:uniform:1:2", {"factor": 7})
    assert "shapes and ranges follow tests/st/cases.csv" in text
    assert all(case["inputs"]["x"]["made_by"].endswith("uniform:3:4") for case in pinned["cases"])


def test_every_value_of_an_attribute_in_the_known_calls_is_run():
    calls = [call({"dim": dim}, x="fp32:4x6x8") for dim in (2, 2, 1, 0)]
    subject = OperatorSubject(ops.softmax, "cpu")
    cases = Generator(subject, {}, usage=usage.of_calls(calls, "")).cases(subject.rows[0])
    assert [case.attributes["dim"] for case in cases if case.name == "own"] == [2, 1, 0]


def test_the_golden_and_not_the_kernel_says_which_ranges_are_finite():
    @ow.operator(dtypes=[ow.float32])
    def squared(x, w):
        return ow.exp(2 * ow.log(x)) * w

    subject = OperatorSubject(squared, "cpu")
    subject.golden = Golden(lambda x, w: x * x * w, None)
    known = usage.of_calls([call(x="fp32:4x6:uniform:1:2", w="fp32:4x6:uniform:1:2")], "")
    assert (-5, 5) in {case.inputs["x"].numbers for case in Generator(subject, {}, usage=known).cases(subject.rows[0])}


@pytest.mark.parametrize("longest", [700_000, 2**23])
def test_a_refusal_of_long_tensors_fails_unless_it_is_declared(scale, tmp_path, longest):
    folder = shutil.copytree(scale, tmp_path / "long", ignore=shutil.ignore_patterns("examples"))
    edit(folder / "op_host/scale.cpp", "length % 8 || length > 20000", f"length > {longest}")
    words = folder, "--dtype", "float32", "--limit", "x.size != 129"
    status, text, _ = check(*words)
    assert status == 1 and "declares no such limit" in text
    status, _, report = check(*words, "--limit", f"x.size <= {longest}")
    assert (status, statuses(report)["just past another tile"]) == (3, "unjudged")


def test_an_input_that_changes_is_declared_and_judged(scale, tmp_path):
    folder = shutil.copytree(scale, tmp_path / "updating")
    copy = "DataCopyPad(yGm[offset], yLocal, bytes);"
    edit(folder / "op_kernel/scale.cpp", copy, f"{copy} DataCopyPad(xGm[offset], yLocal, bytes);")
    with (folder / "golden.py").open("a") as file:
        file.write("def both(x, factor): return x * factor, x * factor\ndef kept(x, factor): return x * factor, x\n")
    status, text, _ = check(folder, "x=float32:64")
    assert status == 1 and "changes the input x" in text
    for golden, status in (("scale", 3), ("both", 0), ("kept", 1)):
        assert check(folder, "x=float32:64", "--updates", "x", "--golden", f"{folder}/golden.py:{golden}")[0] == status


def test_an_emitted_project_may_not_lose_an_update():
    ops.apply_proximal_adagrad.emit("project", "ascend910b", prototype=ow.Prototype(dtypes=[ow.float32]))
    words = "var=float32:99", "accum=float32:99:uniform:1:2", "lr=0.1", "l1=0.1", "l2=0.1", "grad=float32:99"
    assert check("project", *words)[0] == 0
    kernel = Path("project/op_kernel/apply_proximal_adagrad.h")
    kernel.write_text(re.sub(r"CopyTileOut\(accumOut_.*", "", kernel.read_text()))
    status, _, report = check("project", *words)
    assert status == 1 and report["cases"][0]["reason"].startswith("accum:")


def test_a_limit_reads_dtypes_as_the_command_line_does():
    assert not Limit("x.dtype != 'fp16'", ["x"]).holds({"x": np.ones(1, np.float16)}, {})
    with pytest.raises(ow.ArgumentError, match="'flaot16', which is no dtype"):
        Limit("x.dtype in ('fp32', 'flaot16')", ["x"])


def test_a_sum_that_is_wrong_only_at_zero_fails():
    Path("entropy.py").write_text("""
import opwright as ow
from scipy import special

@ow.operator(dtypes=[ow.float32])
def entropy(p):
    return -ow.sum(p * ow.log(p))

def right(p):
    return -special.xlogy(p, p).sum()
""")
    status, _, report = check("entropy.py:entropy", "--golden", "entropy.py:right")
    assert (status, [name for name, found in statuses(report).items() if found == "failed"]) == (1, ["some zeros"])


def test_a_golden_on_tensors_is_not_narrowed_by_float():
    torch = pytest.importorskip("torch")

    def third(x: torch.Tensor):
        return (x.float() / 3).to(x.dtype)

    golden = goldens.find(types.SimpleNamespace(third=third), "third", "Third")
    assert golden({"x": np.ones(1, np.float32)}, {}, ["y"], goldens.Precision.USUAL)["y"].tolist() == [1 / 3]
