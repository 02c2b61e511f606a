"""No command overwrites one of its inputs, unless the operator updates that input."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import ROOT
from support.graph_files import ge_proto, onnx_text, op

from opwright.cli import main

OPERATOR = "import opwright as ow\n\n@ow.operator\ndef twice(x):\n    return 2 * x\n"
TENSOR = {"param_type": "required", "format": ["ND"], "type": ["float"]}
PROTOTYPE = [{"op": "Sinh", "input_desc": [{"name": "x", **TENSOR}], "output_desc": [{"name": "y", **TENSOR}]}]
STEP = "run apply_proximal_adagrad lr=1 l1=0 l2=0"


@pytest.fixture
def opwright(tmp_path, monkeypatch, capsys):
    """Runs a command in a home folder that holds an input of each kind, and gives its status and what it printed."""
    monkeypatch.chdir(tmp_path)
    if "XDG_CACHE_HOME" not in os.environ:  # or Zig, if it is the compiler, would put its cache among the inputs
        monkeypatch.setenv("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, value in {"x": 4, "y": 2, "var": 1, "accum": 9}.items():
        np.save(name, np.full(8, value, np.float32))
    np.save("one", np.int32(1))
    Path("link.npy").symlink_to("y.npy")
    Path("here").symlink_to(".")

    shutil.copytree(ROOT / "examples/scale", "scale")
    shutil.copytree(ROOT / "tests/operators/listed", "listed")
    texts = {
        "mine.py": OPERATOR,
        "importer.py": "from neighbour_of_importer import twice",
        "neighbour_of_importer.py": OPERATOR,
        "golden.py": "def golden(x):\n    return x",
        "cases.csv": "operator,case_id,input_shape,dtype\n",
        "proto.yaml": "operator: {}",
        "times.json": "{}",
        "scale/tests/st/results.json": "{}",
        "scale/op_kernel/more.cpp": '#include "../../common.h"',
        "common.h": "",
        "main.cpp": '#include "common.h"',
        "project/CMakeLists.txt": "My licence",
        "project/README.md": json.dumps(PROTOTYPE),
        "raw/y.npy": "1234",
    }
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)

    model = onnx_text("(float[8] x) => (float[8] y)", "y = Add(x, w)")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(8, np.float32), "w"))
    for folder in ("named", "weights"):
        Path(folder).mkdir()
    onnx.save(model, "model.onnx")
    onnx.save(model, "named/y.npy")
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "y.npy")
    onnx.save(model, "weights/model.onnx")
    step = op("step", "ApplyProximalAdagrad", "var:0", "accum:0", "one:0", "zero:0", "zero:0", "x:0")
    numbers = [op(name, "Const", value=np.float32([value])) for name, value in (("one", 1), ("zero", 0))]
    sources = [op("var", "Variable"), op("y", "Variable"), op("accum", "Data"), op("x", "Data"), *numbers]
    Path("dump.txt").write_text(ge_proto([*sources, step, op("out", "NetOutput", "var:0")]))

    def run(line):
        monkeypatch.setattr(sys, "argv", ["opwright", *line.split()])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code, "".join(capsys.readouterr())

    yield run
    sys.modules.pop("neighbour_of_importer", None)


def contents():
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run maximum x1=x.npy x2=y.npy -o .", "-o would overwrite y.npy, which is the input x2. Give -o another"),
        ("run sinh x=link.npy -o .", "the input x"),
        ("run sinh x=y.npy -o here", "here/y.npy, which is the input x (y.npy)"),
        ("run sinh x=~/y.npy -o .", "the input x"),
        ("run sinh x=y.npy -o ~", "the input x"),
        ("run sinh x=y.npy -o new/..", "the input x"),
        ("run sinh x=raw/y.npy:float32:1 -o raw", "the input x"),
        (f"{STEP} var=accum.npy accum=var.npy grad=x.npy -o .", "var.npy, which is the input accum"),
        (f"{STEP} var=var.npy accum=accum.npy grad=var.npy -o .", "var.npy, which is the input grad"),
        ("check weights/model.onnx:fused_1 --json weights/y.npy", "the model's external data"),
        ("graph model.onnx x=y.npy -o . --show", "y.npy, which is the input x"),
        ("graph named/y.npy x=x.npy -o named", "which is the model."),
        ("graph weights/model.onnx x=x.npy -o weights", "the model's external data"),
        ("graph dump.txt var=accum.npy accum=var.npy x=x.npy y=1 -o .", "var.npy, which is the input accum"),
        ("graph dump.txt var=x.npy accum=x.npy x=x.npy y=y.npy -o .", "y.npy, which is the input y"),
        ("sim scale x=y.npy --attr factor=3 -o .", "-o would overwrite y.npy, which is the input x"),
        ("sim scale x=x.npy y=y.npy --attr factor=3 --json y.npy", "--json would overwrite y.npy"),
        ("sim scale x=x.npy --trace scale/op_kernel/scale.cpp", "a source of scale"),
        ("sim scale x=x.npy --json common.h", "a source of scale"),
        ("sim listed xs=x.npy,y.npy scale=one.npy --op-type Listed --soc ascend950 -o .", "the input xs"),
        ("sim scale --example main.cpp --json main.cpp", "a source of --example"),
        ("sim main.cpp --json main.cpp", "a source of main.cpp"),
        ("sim main.cpp --trace common.h", "a source of main.cpp"),
        ("sim scale x=x.npy --json a.json --trace here/a.json", "--json would write a.json and --trace would write"),
        ("sim scale x=x.npy --attr factor=3 --json out/y.npy -o out", "need the same place"),
        ("sim scale x=x.npy --attr factor=3 --json out -o out", "need the same place"),
        ("check sinh x=x.npy --json x.npy", "--json would overwrite x.npy, which is the input x"),
        ("check mine.py:twice --report mine.py", "the operator's file"),
        ("check sinh --golden golden.py:golden --junit golden.py", "the golden's file"),
        ("check sinh --cases ~/cases.csv --report cases.csv", "the --cases file"),
        ("check sinh --cases cases.csv --json proto.yaml", "the prototype beside --cases"),
        ("check sinh --measured times.json --json times.json", "the --measured file"),
        ("check ~/scale --json scale/tests/st/results.json", "times on a card"),
        ("check ./scale --json scale/op_kernel/scale.cpp", "a source of ./scale"),
        ("check sinh --report out --junit ./out", "need the same place"),
        ("check sinh --report out/a.html --json out", "need the same place"),
        ("bench mine.py:twice --size 8 --json mine.py", "the operator's file"),
        ("bench model.onnx:fused_1 --size 8 --json model.onnx", "the model"),
        ("emit mine.py:twice --triton -o mine.py", "the operator's file"),
        ("emit mine.py:twice --triton -o mine.py --force", "the operator's file"),
        ("emit importer.py:twice --triton -o neighbour_of_importer.py --force", "imported by importer.py"),
        ("emit sinh --triton --licence golden.py -o golden.py --force", "the --licence file"),
        ("emit sinh --soc ascend950 --licence project/CMakeLists.txt -o project", "the --licence file"),
        ("emit sinh --soc ascend950 --prototype project/README.md -o project --force", "the --prototype file"),
    ],
)
def test_a_clash_is_refused_before_anything_happens(opwright, line, words):
    before = contents()
    status, text = opwright(line)
    assert status == 2 and text.startswith("error: ") and words in text
    assert contents() == before


def test_an_ops_file_is_an_input(opwright):
    Path("out").mkdir()
    Path("out/y.npy").symlink_to("../mine.py")
    status, text = opwright("graph model.onnx x=x.npy --ops mine.py -o out")
    assert status == 2 and "which is an --ops file (mine.py)" in text


def test_emit_removes_no_input(opwright):
    assert opwright("emit sinh --soc ascend950 --layout standalone --op-type Sinh -o made")[0] == 0
    before = contents()
    Path("made/build.sh").write_text("My licence")
    status, text = opwright("emit sinh --soc ascend950 --layout in-tree --licence made/build.sh -o made --force")
    assert status == 2 and "the --licence file" in text
    assert contents() == before | {Path("made/build.sh"): b"My licence"}


@pytest.mark.parametrize("command", [f"{STEP} grad=x.npy", "graph dump.txt x=x.npy y=0"])
def test_an_updated_input_replaces_its_own_file(opwright, command):
    assert opwright(f"{command} var=~/var.npy accum=accum.npy -o here")[0] == 0
    np.testing.assert_allclose([np.load("var.npy"), np.load("accum.npy")], [[1 - 4 / 5] * 8, [25] * 8], rtol=1e-6)


def test_sim_replaces_an_outputs_template_and_an_earlier_report(opwright):
    for _ in range(2):
        assert opwright("sim scale x=x.npy y=y.npy --attr factor=3 -o . --json scale/op_kernel/report.json")[0] == 0
    assert np.load("y.npy").tolist() == [12] * 8


def test_an_output_may_lie_beside_the_inputs(opwright):
    assert opwright("run mine.py:twice x=x.npy -o ~")[0] == 0 and np.load("y.npy").tolist() == [8] * 8
    Path("own").mkdir()
    shutil.copy("mine.py", "own")
    assert opwright("emit own/mine.py:twice --soc ascend950 -o own")[0] == 0
    assert Path("own/mine.py").read_text() == OPERATOR
