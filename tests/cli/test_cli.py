import importlib.metadata
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from support import same_bits
from support.graph_files import ge_proto, onnx_text, op, saved

import opwright as ow
from opwright import ops
from opwright.bench import workloads
from opwright.cli import COMMANDS, app, main

USERS_FILE = """
import math
import opwright as ow

@ow.operator
def scaled_softmax(x, *, scale: float = 1.0):
    e = ow.exp(x * scale - ow.max(x * scale, -1, keepdims=True))
    return e / ow.sum(e, -1, keepdims=True)

@ow.operator
def wrong(x):
    return math.exp(x)

@ow.operator
def misspelt(x):
    return y
"""


@pytest.fixture
def opwright(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds x.npy and mine.py, and gives its status and what it printed."""
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.array([[0.25, 0.5]], np.float32))
    Path("mine.py").write_text(USERS_FILE)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["opwright", *line.split()])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code, "".join(capsys.readouterr())

    return run


def test_list(opwright, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = opwright("list")[1].splitlines()
    assert {line.split()[0] for line in lines} == {*ops.__all__} and len(lines) <= 24 and max(map(len, lines)) <= 80
    status, text = opwright("list --long")
    assert status == 0 and all(f"\n{name}(" in f"\n{text}" for name in ops.__all__)
    assert "KLDivV2: float32, float16, bfloat16, float64" in text
    assert "scaled_softmax(x, *, scale=1.0)" in opwright("list mine.py --long")[1]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_ends_with_an_example_that_parses(opwright, name):
    words = opwright(f"{name} --help")[1].partition("Example: opwright ")[2].split()
    assert words[0] == name
    typer.main.get_command(app).commands[name].make_context(name, words[1:])


def test_version(opwright):
    assert opwright("--version") == (0, f"opwright {importlib.metadata.version('opwright')}\n")


def test_findings_and_failed_cases_as_sarif(opwright):
    def results():
        log = json.loads(Path("out.sarif").read_text())
        assert log["version"] == "2.1.0"
        places = [(each["ruleId"], each["locations"][0]["physicalLocation"]) for each in log["runs"][0]["results"]]
        return [(kind, place["artifactLocation"]["uri"], place["region"]["startLine"]) for kind, place in places]

    shutil.copytree(Path(__file__).parents[2] / "examples/scale", "my scale")
    Path("scale").symlink_to("my scale")
    lines = Path("scale/op_kernel/scale.cpp").read_text().splitlines()
    copy_out = (
        "dropped-tail",
        "my%20scale/op_kernel/scale.cpp",
        next(k for k, line in enumerate(lines, 1) if "DataCopy(yGm" in line),
    )
    for command in ("sim", "check"):
        assert opwright(f"{command} scale x=float32:1003 --attr factor=3 --sarif out.sarif")[0] == 1
        assert copy_out in results()
    assert opwright("sim scale x=float32:1024 --attr factor=3 --sarif out.sarif")[0] == 0 and results() == []
    assert opwright("check mine.py:scaled_softmax x=float32:2x8 --golden numpy.exp --sarif out.sarif")[0] == 1
    assert results() == [("failed-case", "mine.py", 1)]


def test_explain(opwright):
    status, text = opwright("explain mine.py:scaled_softmax x=float16:8x100 --attr scale=2 --on sim:ascend910b")
    assert status == 0 and "kernel 1 of 1: rows of [8, 100]" in text and "rows that stay in the UB" in text
    assert "reads x: float32[1, 2], dense" in opwright("explain sinh x=x.npy")[1]
    assert opwright("explain softmax x=float32:64x32x8192x8192")[0] == 0
    status, text = opwright("explain sinh x=float33:8")
    assert status == 2 and "float33" in text


@pytest.mark.exhaustive
def test_bench_of_layouts(opwright):
    assert opwright("bench --layouts --rounds 1 --json out.json")[0] == 0
    report = json.loads(Path("out.json").read_text())
    assert len(report["cases"]) >= 24 and report["overall"]


@pytest.mark.parametrize("name", ["kl_div_v2", "KLDivV2", "kl-div-v2"])
def test_run(opwright, name):
    assert opwright(f"run {name} x=x.npy Target=x.npy --attr reduction=None --attr log_target=TRUE -o a/b")[0] == 0
    same_bits(np.load("a/b/y.npy"), np.zeros((1, 2), np.float32))


def test_run_a_users_operator(opwright):
    assert opwright("run mine.py:scaled_softmax x=x.npy --attr scale=0 -o out") == (
        0,
        "out/y.npy: float32, shape (1, 2)\n",
    )
    assert np.load("out/y.npy").tolist() == [[0.5, 0.5]]


def test_run_writes_every_updated_tensor_and_leaves_its_files(opwright):
    np.save("lr.npy", np.float32(1))
    before = Path("x.npy").read_bytes()
    assert opwright("run apply_proximal_adagrad var=x.npy accum=x.npy grad=x.npy lr=lr.npy l1=9 l2=0 -o .")[0] == 0
    assert (np.load("var.npy").tolist(), np.load("accum.npy").tolist()) == ([[0, 0]], [[0.3125, 0.75]])
    assert Path("x.npy").read_bytes() == before


@pytest.mark.parametrize(
    "x", [np.ones(3, ow.bfloat16), np.ones((2, 3), ">f4", order="F"), np.ones((0, 2), np.float16), np.array(1.0)]
)
def test_run_reads_what_numpy_saves(opwright, x):
    np.save("x.npy", x)
    assert opwright("run sinh x=x.npy -o .")[0] == 0
    wanted = np.sinh(x.astype(float)).astype(x.dtype.name)
    assert np.load("y.npy").shape == x.shape
    np.testing.assert_allclose(np.load("y.npy").view(wanted.dtype).astype(float), wanted.astype(float), rtol=2e-7)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run sinhh x=x.npy -o out", "Did you mean sinh?"),
        ("run sinh -o out", "x must be given"),
        ("run sinh x.npy -o out", "NAME=VALUE, where NAME is x"),
        ("run sinh x=x.npy x=x.npy -o out", "x is given twice"),
        ("run sinh x=gone.npy -o out", "x: cannot read gone.npy"),
        ("run sinh x=mine.py -o out", "not a whole .npy file"),
        ("run sinh x=cut.npy -o out", "not a whole .npy file"),
        ("run sinh x=pickled.npy -o out", "not a whole .npy file"),
        ("run sinh x=x.npy --on tpu -o out", "no back end 'tpu'"),
        ("run sinh x=x.npy --attr a=1 -o out", "It has none"),
        ("run sinh x=x.npy -o x.npy", "not a writable folder"),
        ("run kl_div x=x.npy target=x.npy --attr reduction=avg -o out", "reduction is 'avg'"),
        ("run apply_proximal_adagrad var=x.npy accum=x.npy grad=x.npy lr=-1 l1=0 l2=0 -o out", "lr is -1"),
        ("run mine.py x=x.npy -o out", "mine.py:FUNCTION"),
        ("run gone.py:f x=x.npy -o out", "gone.py is not a Python file"),
        ("run mine.py:f x=x.npy -o out", "it has scaled_softmax, wrong and misspelt"),
        ("run mine.py:wrong x=x.npy -o out", "mine.py:12    return math.exp(x)"),
        ("run mine.py:misspelt x=x.npy -o out", "mine.py:16: NameError"),
        ("run mine.py:scaled_softmax x=x.npy --attr scale=big -o out", "scale is 'big'"),
        ("bench --size 2^99", "from 1 to 2^26"),
        ("bench sinh --training", "has its own cases"),
        ("bench --peer cupy", "--peer is 'cupy'"),
        ("bench sinh_custom --dtype fp32", "takes float16"),
        ("bench --json x.npy/out", "not a writable folder"),
    ],
)
def test_bad_input_writes_nothing(opwright, line, message):
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    np.save("pickled.npy", np.array([{}]))
    status, text = opwright(line)
    assert status == 2 and message in text
    assert not Path("out").exists()


def test_bench_every_operator_and_a_users(opwright):
    status, text = opwright(
        "bench mine.py:scaled_softmax --all --size 2^11 --dtype fp16 --rounds 1 --peer numpy --peer torch --json b.json"
    )
    report = json.loads(Path("b.json").read_text())
    assert status == 0 and "geometric mean" in text and report["version"] == 1
    assert [case["operator"] for case in report["cases"]] == ["scaled_softmax", *ops.__all__]
    for case in report["cases"]:
        seconds = case["seconds"]
        assert (
            case["ratios"]["opwright (tensors)"]
            == min(seconds["numpy"], seconds["torch"]) / seconds["opwright (tensors)"]
        )
    ratios = [case["ratios"]["opwright (arrays)"] for case in report["cases"]]
    assert report["summary"]["2048"]["opwright (arrays)"] == pytest.approx(
        {"geometric_mean": np.exp(np.log(ratios).mean()), "worst": min(ratios)}
    )


@pytest.mark.exhaustive
def test_bench_training(opwright):
    status, _ = opwright("bench --training --size 4x300 --rounds 1 --peer torch --json b.json")
    cases = json.loads(Path("b.json").read_text())["cases"]
    assert status == 0 and [case["fastest_peer"] for case in cases] == ["torch"] * 3
    assert cases[-1]["operator"] == "ProximalAdagrad, 200 tensors" and not any(case["notes"] for case in cases)


def test_bench_checks_results_before_timing(opwright, monkeypatch):
    monkeypatch.setitem(workloads.HEADLINE, ops.sinh, workloads.Workload(formula=lambda xp, x: (xp.cosh(x),)))
    status, text = opwright("bench sinh --size 8 --dtype float32 --rounds 1 --peer numpy")
    assert status == 0 and "numpy differs from the float64 reference in 8 of 8 elements" in text
    monkeypatch.setattr(ops.sinh._dispatcher, "entry", ops.asin)
    status, text = opwright("bench sinh --size 8 --dtype float32 --rounds 1 --peer numpy")
    assert status == 1 and "opwright (arrays) differs" in text


def test_graph_runs_a_file_and_shows_what_is_fused(opwright):
    nodes = "[twice] a = Add(x, x) [own] b = my.ScaledSoftmax<scale = 0.0>(a) [total] y = ReduceSum<keepdims = 0>(b)"
    saved(onnx_text("(float[N, 2] x) => (float y, float[N, 2] a)", nodes), Path())
    assert opwright("graph model.onnx x=x.npy -o out")[0] == 2 and not Path("out").exists()
    status, text = opwright("graph model.onnx x=x.npy --ops mine.py --show -o out")
    assert status == 0 and "3 nodes run as 1 kernel." in text and "fused_1: 'twice', 'own', 'total'" in text
    assert (np.load("out/y.npy").tolist(), np.load("out/a.npy").tolist()) == (1, [[0.5, 1]])
    assert (
        "output 'a': float32[N, 2]\n3 nodes run as 3 kernels"
        in opwright("graph model.onnx --ops mine.py --show --no-fuse")[1]
    )


def test_a_fused_group_is_an_operator_of_any_command(opwright):
    saved(onnx_text("(float[N, 2] x) => (float[N, 2] y)", "a = Add(x, x) y = Neg(a)"), Path())
    assert opwright("run model.onnx:fused_1 x=x.npy -o out")[0] == 0
    assert np.load("out/y.npy").tolist() == [[-0.5, -1]]
    assert "Fused1 for ascend950" in opwright("emit model.onnx:fused_1 --soc ascend950 -o project")[1]
    assert "has no group 'fused_2'" in opwright("run model.onnx:fused_2 x=x.npy -o out")[1]


def test_a_graphs_names_never_decide_where_a_file_goes(opwright):
    names = ["../y", "/tmp/y", "Y", "y", "..", "长" * 300]
    step = op("step", "ApplyProximalAdagrad", "../var:0", "accum:0", "lr:0", "lr:0", "lr:0", "x:0")
    sources = [op("../var", "Variable"), *(op(name, "Data") for name in ("x", "lr", "accum"))]
    Path("dump.txt").write_text(ge_proto([*sources, step, *(op(name, "Neg", "x:0") for name in names)]), "utf-8")
    before = set(Path().rglob("*"))
    status, text = opwright("graph dump.txt x=x.npy ../var=x.npy accum=x.npy lr=1 -o a/b")
    written = {path for path in set(Path().rglob("*")) - before if path.is_file()}
    assert status == 0 and len(written) == 9 and {path.parent for path in written} == {Path("a/b")}
    assert "a/b/var.npy: '../var', float32" in text
    assert (np.load("a/b/accum.npy").tolist(), np.load("x.npy").tolist()) == ([[0.3125, 0.75]], [[0.25, 0.5]])
    assert opwright("graph dump.txt x=1 ../var=2 accum=3 lr=1 -o c")[0] == 0 and np.load("c/accum.npy") == 4


def test_bench_of_graphs(opwright):
    assert opwright("bench --graph --size 2^12 --rounds 1 --json out.json")[0] == 0
    assert [case["fastest_peer"] for case in json.loads(Path("out.json").read_text())["cases"]] == ["onnxruntime"] * 3


def test_emit_for_triton(opwright):
    assert opwright("emit sinh --triton")[0] == opwright("emit sinh --triton")[0] == 0
    assert opwright("emit kl_div --triton --grad --attr reduction=sum --dtypes fp16 -o a/b.py")[0] == 0
    assert "def kl_div_grad(" in (text := Path("a/b.py").read_text()) and text.count('torch.float16, "sum"') == 1
    Path("sinh_triton.py").write_text("edited")
    for line, words in [
        ("emit sinh --triton", "Pass --force"),
        ("emit sinh --triton --soc ascend950", "does not go with --soc"),
        ("emit sinh --triton --dtypes int8", "takes float32, float16"),
        ("emit sinh -o project", "needs --soc"),
    ]:
        status, text = opwright(line)
        assert status == 2 and words in text
    assert Path("sinh_triton.py").read_text() == "edited" and opwright("emit sinh --triton --force")[0] == 0


def test_check_in_the_interpreter(opwright):
    status, text = opwright("check softmax x=fp16:3x50 --on triton-interpreter --json out.json --report out.html")
    assert status == 0 and "Triton's interpreter" in text and "measured" not in text.lower()
    assert json.loads(Path("out.json").read_text())["back_end"] == "triton-interpreter"
