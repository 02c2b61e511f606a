"""The files around an emitted operator: its golden, scripts, configuration, examples and documents."""

import ast
import csv
import importlib.util
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
import torch
from support import ROOT

import opwright as ow
from opwright import ops, python_text
from opwright.backends.ascend.project import formatting, markdown

pytestmark = pytest.mark.filterwarnings("ignore:CANN ", "ignore:asin's project leaves out")

HOSTILE = 'a"\'\'\'""" */ $(touch MARK) `touch MARK` ${MARK} | <script>MARK</script>\n```\n#error MARK \U0001f600 \\'


@ow.operator(dtypes=[ow.float32, ow.float64, ow.bfloat16])
def norm(
    x: ow.Tensor, gain: ow.Tensor, *, eps: float = 0.001, how: Literal["plain", HOSTILE] = HOSTILE
) -> tuple[ow.Tensor, ow.Tensor]:
    """*/ $(touch MARK) | <script>MARK</script> \"\"\" ``` \\"""
    ow.require(eps > 0)
    dtype, x, gain = x.dtype, x.astype(ow.float32), gain.astype(ow.float32)
    power = ow.mean(x * x, -1, keepdims=True)
    y = x * ow.rsqrt(power + eps) * gain
    y = y if how == "plain" else ow.sigmoid(y)
    y, power = y.astype(dtype), power.astype(dtype)
    return y, power


@ow.operator(dtypes=[(ow.bool_, ow.int8), (ow.bool_, ow.float16)])
def pick(mask: ow.Tensor, np: ow.Tensor) -> tuple[ow.Tensor, ow.Tensor, ow.Tensor]:
    return ow.where(mask, np, 1), np > 0, (np.astype(ow.float32) * 50).astype(ow.int8)


@ow.operator
def three_wide(x: ow.Tensor) -> ow.Tensor:
    ow.require(x.shape[-1] == 3)
    return ow.maximum(ow.max(x, 0), 0) / ow.min(x, 0).size


@ow.operator(op_type="AnOpTypeWhoseNameIsSoLongThatNoLineWhichHasItTwiceCanHoldIt", dtypes=[ow.float16])
def long_names(the_first_of_two_inputs_with_a_name_of_some_length, and_the_second_whose_name_is_no_shorter):
    return the_first_of_two_inputs_with_a_name_of_some_length / (2 + abs(and_the_second_whose_name_is_no_shorter))


OPERATORS = {name: getattr(ops, name) for name in ops.__all__} | {"norm": norm, "pick": pick, "three_wide": three_wide}
OPERATORS["long_names"] = long_names


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    root = tmp_path_factory.mktemp("projects")
    for name, op in OPERATORS.items():
        op.emit(root / name, "ascend910b")
    return root


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def assets(project, monkeypatch):
    golden = load(project / "tests/assets/golden.py")
    monkeypatch.setitem(sys.modules, "golden", golden)
    return golden, load(project / "tests/assets/cases.py")


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("name", OPERATORS)
def test_the_cpu_passes_the_projects_own_cases(projects, name, tmp_path, monkeypatch):
    golden, cases = assets(projects / name, monkeypatch)
    last = len(golden.COMBINATIONS) - 1
    for case_name, case in cases.CASES.items():
        for combination in {0, last} if re.search(r"(?<!large_)ragged|broadcast", case_name) else ():
            cases.generate(case_name, combination, tmp_path)
            tensors = {
                tensor: np.fromfile(tmp_path / f"{tensor}.bin", dtype).reshape(shape)
                for tensor, dtype, shape in zip(
                    cases.INPUTS, golden.COMBINATIONS[combination], case["shapes"], strict=False
                )
            }
            results = OPERATORS[name](*tensors.values(), **case["attributes"])
            results = results if isinstance(results, tuple) else (results,)
            for tensor, values in (tensors | dict(zip(cases.WRITTEN, results, strict=False))).items():
                np.asarray(values).tofile(tmp_path / f"{tensor}.out.bin")
            errors = cases.compare(combination, tmp_path)
            assert all(found["passed"] for found in errors.values()), (case_name, combination, errors)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "batchmean"])
@pytest.mark.filterwarnings("ignore:reduction")
def test_the_golden_agrees_with_pytorch(projects, rng, reduction):
    module = load(projects / "kl_div_v2/tests/assets/golden.py")
    golden = getattr(module, module.__golden__["kernel"]["kl_div_v2"])
    x, target = rng.random((2, 5, 7), np.float32)
    for log_target in (False, True):
        options = {"reduction": reduction, "log_target": log_target}
        expected = torch.nn.functional.kl_div(torch.tensor(x).double(), torch.tensor(target).double(), **options)
        result = golden(x, target, input_formats=["ND", "ND"], **options)
        np.testing.assert_allclose(result, expected.float().numpy(), rtol=2e-7, strict=True)


def test_the_golden_rounds_where_the_formula_does(projects):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    golden = load(projects / "sinh_custom/tests/assets/golden.py").sinh_custom_golden
    e = np.exp(x.astype(np.float64)).astype(np.float16)
    np.testing.assert_array_equal(golden(x), (e - 1 / e) * np.float16(0.5), strict=True)


def test_the_golden_tips_a_tie_as_float32_does(projects, rng):
    golden = load(projects / "dynamic_quant/tests/assets/golden.py").dynamic_quant_golden
    x = torch.tensor(rng.uniform(-1, 1, (2000, 64))).half()
    x[:, :2] = torch.tensor(rng.uniform(2, 4, (2000, 1))).half() * torch.tensor([1, 0.5])  # the second gives 63.5
    narrow, wide = ((v / (v.abs().amax(-1, keepdim=True) / 127)).round() for v in (x.float(), x.double()))
    assert (narrow != wide).any()
    np.testing.assert_array_equal(golden(x.numpy())[0], narrow.numpy())


def test_the_golden_takes_names_that_python_reserves(tmp_path):
    names = ow.Prototype(inputs=["in", "kwargs"], attributes={"exact": "eps", "how": "how"})
    norm.emit(tmp_path, "ascend910b", prototype=names)
    x = np.float32([[1, 2], [3, 4]])
    y, _ = load(tmp_path / "tests/assets/golden.py").norm_golden(x, x, how="plain", exact=2.0)
    np.testing.assert_allclose(y, norm(x, x, eps=2.0, how="plain")[0], rtol=1e-6)


def test_the_data_scripts_pass_only_a_right_result(projects, tmp_path):
    scripts = projects / "acosh_grad/tests/ut/op_kernel/acosh_grad_data"
    assert run(sys.executable, scripts / "gen_data.py", "ragged", 0, tmp_path).returncode == 0
    y, dy = (np.fromfile(tmp_path / f"{name}.bin", np.float32) for name in ("y", "dy"))
    (output,) = [path.name.split(".")[0] for path in tmp_path.glob("*.golden.npy")]
    for result, status in [(ops.acosh_grad(y, dy), 0), (ops.acosh_grad(y, dy) * np.float32(1.002), 1)]:
        result.tofile(tmp_path / f"{output}.out.bin")
        assert run(sys.executable, scripts / "compare_data.py", "ragged", 0, tmp_path).returncode == status


@pytest.mark.parametrize(
    "spoil",
    [
        lambda y: y[:-1],
        lambda y: np.append(y[:-1], np.float32("nan")),
        lambda y: np.append(y[:-1], y[-1] + np.float32(0.02)),
        lambda y: np.nan_to_num(y),
    ],
)
def test_one_bad_element_fails(projects, tmp_path, monkeypatch, spoil):
    _, cases = assets(projects / "sinh", monkeypatch)
    (output,) = cases.WRITTEN
    cases.generate("ragged_bounds", 0, tmp_path)
    assert not cases.compare(0, tmp_path)[output]["passed"]
    spoil(ops.sinh(np.fromfile(tmp_path / "x.bin", np.float32))).tofile(tmp_path / f"{output}.out.bin")
    assert not cases.compare(0, tmp_path)[output]["passed"]


def one_in_200_negated(y):
    return np.where(np.arange(y.size) % 200 == 7, -y, y)


@pytest.mark.parametrize(
    ("name", "dtype", "scale", "spoil"),
    [
        ("softmax", "bfloat16", 1, np.zeros_like),
        ("softmax", "float16", 1, one_in_200_negated),
        ("sinh", "float32", 1e-5, np.zeros_like),
        ("sinh", "bfloat16", 0.4, one_in_200_negated),
    ],
)
def test_what_the_mixed_tolerance_passes_can_fail_by_its_scale(
    projects, tmp_path, monkeypatch, name, dtype, scale, spoil
):
    golden, cases = assets(projects / name, monkeypatch)
    (output,), combination = cases.WRITTEN, golden.COMBINATIONS.index((dtype, dtype))
    cases.RANGES["signed"] = (-scale, scale)
    cases.CASES["ragged_signed"]["shapes"] = [(8, 1024)] * 2
    cases.generate("ragged_signed", combination, tmp_path)
    x = torch.tensor(np.fromfile(tmp_path / "x.bin", dtype).astype(float).reshape(8, 1024))
    right = (x.softmax(-1) if name == "softmax" else x.sinh()).numpy().ravel().astype(dtype)
    right.tofile(tmp_path / f"{output}.out.bin")
    assert cases.compare(combination, tmp_path)[output]["passed"]
    spoil(right).tofile(tmp_path / f"{output}.out.bin")
    found = cases.compare(combination, tmp_path)[output]
    assert found["outside_tolerance"] <= 0.01 * right.size and found["outside_scale"] and not found["passed"]


@ow.operator(dtypes=[ow.float32])
def all_but_cancelled(x):
    return (x + 10) - 10 - x * 0.999999


def test_the_rule_of_scale_allows_what_the_formula_itself_loses(tmp_path, monkeypatch):
    all_but_cancelled.emit(tmp_path, "ascend910b")
    _, cases = assets(tmp_path, monkeypatch)
    cases.generate("ragged", 0, tmp_path)
    x = torch.tensor(np.fromfile(tmp_path / "x.bin", np.float32))
    ((x + 10) - 10 - x * 0.999999).numpy().tofile(tmp_path / "y.out.bin")
    found = cases.compare(0, tmp_path)["y"]
    assert found["passed"] and found["max_relative"] > 0.1


def test_the_binary_configuration_has_each_dtype_and_string(projects):
    config = json.loads((projects / "kl_div/op_host/config/ascend910b/kl_div_binary.json").read_text())
    entries = config["op_list"]
    assert sorted((entry["inputs"][0]["dtype"], entry["attrs"][0]["value"]) for entry in entries) == [
        (dtype, reduction)
        for dtype in ("bfloat16", "float16", "float32")
        for reduction in ("batchmean", "mean", "none", "sum")
    ]
    assert len({entry["bin_filename"] for entry in entries}) == 12
    assert all(tensor["shape"] == [-2] for entry in entries for tensor in entry["inputs"] + entry["outputs"])


def test_only_float64_and_updates_that_are_no_outputs_get_an_aclnn_layer(projects):
    with_layer = ["asin_with_agent", "norm", "apply_proximal_adagrad"]
    for name in [*with_layer, "asin", "sinh", "inplace_apply_proximal_adagrad"]:
        has_layer = name in with_layer
        assert (projects / name / "op_api").exists() == has_layer
        assert ("aclnn_exclude" in (projects / name / "CMakeLists.txt").read_text()) == has_layer


def test_the_tiling_tests_reach_every_key(projects):
    for header in projects.glob("*/op_kernel/*_tiling_key.h"):
        (tests,) = header.parents[1].glob("tests/ut/op_host/*_tiling.cpp")
        for key in re.findall(r"#define (\w+) \d", header.read_text()):
            may_not_fit = key == "THREE_WIDE_KEY_RESIDENT"  # whether columns fit is known to the host alone
            assert (f"{key}}});" if may_not_fit else f"{{{key}}}") in tests.read_text()


def test_a_users_text_stays_inert(projects, monkeypatch):
    project = projects / "norm"
    for path in (path for path in project.rglob("*") if path.is_file() and path.suffix != ".pyc"):
        text = path.read_text()
        if path.suffix in (".h", ".cpp"):
            code = re.sub(r'"(?:\\.|[^"\\\n])*"|//.*[^\\\n]$', "", text, flags=re.M)
            assert not re.search(r"\bMARK\b", code), path
        elif path.suffix == ".py":
            assert not any(isinstance(node, ast.Name) and "MARK" in node.id for node in ast.walk(ast.parse(text)))
        elif path.suffix == ".md":
            prose = re.sub(r"^(`{3,})\w+\n.*?^\1$", "", text, flags=re.M | re.S)
            assert "<script>" not in prose and "`touch" not in prose.replace("\\`", ""), path
            for table in re.findall(r"(?:^ *\|.*\n)+", prose, re.M):
                assert len({re.sub(r"\\.", "", row).count("|") for row in table.splitlines()}) == 1, table
        elif path.suffix == ".csv":
            rows = list(csv.DictReader(io.StringIO(text)))
            assert {ast.literal_eval(row.pop("attributes"))["how"] for row in rows} == {"plain", HOSTILE}
            assert "MARK" not in str(rows)
        elif path.suffix != ".json":
            assert "MARK" not in text, path
    config = json.loads((project / "op_host/config/ascend910b/norm_binary.json").read_text())
    assert {entry["attrs"][1]["value"] for entry in config["op_list"]} == {"plain", HOSTILE}
    assert {case["attributes"]["how"] for case in assets(project, monkeypatch)[1].CASES.values()} == {"plain", HOSTILE}


def test_long_literals_and_fences():
    value = {HOSTILE * 3: [(HOSTILE * 9,), "\0\ud800"], "shapes": [(n, -n) for n in range(50)]}
    assert ast.literal_eval(python_text.literal(value)) == value
    assert max(map(len, python_text.literal(value).splitlines())) <= 120
    assert markdown.fenced("````\nx", "python") == "`````python\n````\nx\n`````"


def test_the_documents_links_lead_to_files(projects):
    for page in (projects / "asin").rglob("*.md"):
        assert re.search("vendor's compiler or run on a card|也未在 NPU 上运行", page.read_text())
        assert all((page.parent / link).is_file() for link in re.findall(r"\]\(([^)#]+)", page.read_text()))


def test_the_scripts_pass_ruff(projects):
    """With our own rules, and as ops-math's hooks run it, which is with no settings."""
    ours = ["check", "--config", ROOT / "pyproject.toml", "--ignore", "E501"]
    for words in (ours, ["check", "--isolated"], ["format", "--check", "--isolated"]):
        done = run(sys.executable, "-m", "ruff", *words, "--no-cache", projects)
        assert done.returncode == 0, done.stdout


def test_a_golden_that_chooses_by_a_truth_value_passes_ruff(tmp_path, monkeypatch):
    def doubled(x, negates: bool = False):
        return -2 * x if negates else 2 * x

    x = np.float32([1, -3])
    ow.from_torch(doubled).emit(tmp_path, "ascend910b", calls=[{"x": x, "negates": False}, {"x": x, "negates": True}])
    done = run(sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", tmp_path)
    assert done.returncode == 0, done.stdout
    golden, _ = assets(tmp_path, monkeypatch)
    assert np.ravel(golden.doubled_golden(x, negates=False)).tolist() == [2, -6]
    assert np.ravel(golden.doubled_golden(x, negates=True)).tolist() == [-2, 6]


def test_an_in_tree_folder_is_as_the_repositorys_hooks_leave_it(projects):
    assert [path.parent.name for path in projects.rglob(".clang-format")] == ["sinh_custom"]  # which is standalone
    files = [path for path in projects.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    for path in files:
        text = path.read_text()
        assert not re.search(r"[ \t]$", text, re.M) and text == text.rstrip("\n") + "\n", path
    sources = [path for path in files if path.suffix in (".h", ".cpp") and path.is_relative_to(projects / "long_names")]
    style = f"--style={json.dumps(formatting.CPP_STYLE)}"
    done = run(Path(sys.executable).with_name("clang-format"), style, "--dry-run", "--Werror", *sources)
    assert sources and done.returncode == 0, done.stderr


def test_the_build_script_keeps_somebody_elses_operator(projects, tmp_path):
    checkout = tmp_path / "ops math"
    (checkout / "cmake").mkdir(parents=True)
    (checkout / "cmake/func.cmake").touch()
    (checkout / "build.sh").write_text(
        """mkdir -p build_out; echo "$@" > asked; echo 'echo "$@"' > build_out/cann-ops-math-sinh_linux-x86_64.run"""
    )
    (theirs := checkout / "experimental/math/sinh").mkdir(parents=True)
    command = ["bash", projects / "sinh/build.sh", "--install-path", tmp_path / "opp", checkout]
    environment = os.environ | {"ASCEND_HOME_PATH": str(tmp_path)}
    assert "holds another operator" in run(*command, env=environment).stderr
    theirs.rmdir()
    for _ in range(2):
        assert run(*command, env=environment).stdout == f"--quiet --install-path={tmp_path / 'opp'}\n"
    assert (theirs / "op_kernel/sinh.cpp").is_file()
    assert "--soc=ascend910b --ops=sinh" in (checkout / "asked").read_text()
    assert "Pass ascend910b" in run(*command, "--soc", "ascend950", env=environment).stderr


def test_the_system_tests_run_without_a_card(projects):
    folder = projects / "sinh_custom/tests/st"
    done = run(sys.executable, folder / "run.py", "--simulate", "--case", "ragged_bounds", "--case", "empty")
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads((folder / "results.json").read_text())
    assert (results["version"], results["soc"], results["simulated"]) == (1, "ascend910b", True)
    assert [(case["verdict"], case["time_us"]) for case in results["cases"]] == [("passed", None)] * 2
    assert "float16" in results["cases"][0]["dtypes"].values()
    assert all("simulated" in (folder / f"{topic}_report.md").read_text() for topic in ("precision", "performance"))
