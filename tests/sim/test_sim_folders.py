"""Building and calling an operator's folder, from Python and from the command."""

import json
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, edit, same_bits

from opwright.check.cases import Case, parse_given
from opwright.sim import BuildError, Simulator
from opwright.sim.build import compiler, toolchain
from opwright.sim.run import tiling_data

BUG, FIX = "DataCopy(yGm[offset], yLocal, count);", "DataCopyPad(yGm[offset], yLocal, bytes);"


@pytest.fixture
def scale(tmp_path):
    return Path(shutil.copytree(ROOT / "examples" / "scale", tmp_path / "with space" / "scale"))


def edit_kernel(folder, old, new):
    edit(folder / "op_kernel" / "scale.cpp", old, new)


def command(*words, cwd, **options):
    return subprocess.run(
        [sys.executable, "-m", "opwright", "sim", *words], cwd=cwd, capture_output=True, text=True, **options
    )


def test_the_command_reports_and_saves(scale, tmp_path):
    x = np.arange(1003, dtype=np.float32)
    np.save(tmp_path / "x.npy", x)
    words = [scale, "x=x.npy", "--attr", "factor=3", "-o", "out", "--json", "report.json"]
    done = command(*words, cwd=tmp_path)
    assert done.returncode == 1 and "out/y.npy: float32, shape (1003,)" in done.stdout
    report = json.loads((tmp_path / "report.json").read_text())
    assert [(f["kind"], f["elements"]) for f in report["findings"]] == [
        ("dropped-tail", [1000, 1002]),
        ("unwritten", [1000, 1002]),
    ]

    edit_kernel(scale, BUG, FIX)
    done = command(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (
        0,
        "out/y.npy: float32, shape (1003,)\nScale on a simulated ascend910b, 8 blocks: no findings\n",
    )
    same_bits(np.load(tmp_path / "out" / "y.npy"), 3 * x)


def test_any_size_and_layout_with_no_second_build(scale, monkeypatch):
    edit_kernel(scale, BUG, FIX)
    with (scale / "op_kernel" / "scale.cpp").open("a") as kernel:  # as the vendor's samples end
        kernel.write("void scale_do(int blocks, void* stream, GM_ADDR x) { scale<<<blocks, 0, stream>>>(x, x, x, x); }")
    Simulator(scale).run({"x": np.ones(1, np.float16)})
    monkeypatch.setattr(compiler, "run", None)
    for shape in [(), (0,), (7,), (300, 1001)]:
        x = np.asarray(np.random.default_rng(0).normal(size=shape), ">f2").T
        result = Simulator(scale).run({"x": x}, {"factor": 0.3})
        assert result.findings == []
        same_bits(result.outputs["y"], x * np.float16(0.3))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("DataCopy(yGm[offset], yLocal, count)", r"scale.cpp:3\d.*expected ';'"),
        ("AscendC::Sort32(yLocal, yLocal, 1);", "unsupported by the simulator as it is called here: Sort32"),
        ("AscendC::TransData(yLocal); AscendC::Conv3D(yLocal);", r"simulator: TransData and Conv3D\."),
        ('\n#include "lib/conv/conv.h"\n#include "more.h"\n', r"Not found: lib/conv/conv\.h and more\.h\."),
    ],
)
def test_what_does_not_compile(scale, new, message):
    edit_kernel(scale, BUG, new)
    with pytest.raises(BuildError, match=message) as caught:
        Simulator(scale).run({"x": np.ones(8, np.float32)})
    assert len(str(caught.value).splitlines()) <= 6


def test_what_is_no_operator(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="not an operator's folder"):
        Simulator(tmp_path)
    with pytest.raises(ValueError, match=r"soc is 'ascend310'\. Pass ascend910b"):
        Simulator(tmp_path, "ascend310")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(BuildError, match=r"needs a C\+\+17 compiler.*set CXX"):
        Simulator(ROOT / "examples" / "scale")


@pytest.fixture(scope="module")
def keyed():
    return Simulator(ROOT / "tests" / "operators" / "keyed", "ascend950")


def test_template_keys_optional_inputs_and_updates(keyed):
    total = np.arange(3, dtype=np.int16)
    result = keyed.run({"total": total})
    assert (result.findings, result.tiling_key, total.tolist()) == ([], 6 | 1 << 8, [0, 1, 2])
    same_bits(result.outputs["total"], total + 4)
    result = keyed.run({"total": np.zeros(2, np.float32), "bias": np.float32(0.5)}, {"steps": [4, 5]})
    assert (result.tiling_key, result.outputs["total"].tolist()) == (3 << 8 | 1 << 12, [20.5, 20.5])


@pytest.mark.parametrize(
    ("tensors", "attributes", "message"),
    [
        ({}, {}, "total must be given"),
        ({"totl": 1}, {}, "no tensor 'totl'. It has total"),
        ({"total": np.ones(2)}, {}, r"total is float64, but it takes \(float32\) or \(int16\)"),
        ({"total": np.float32(1)}, {"step": 1}, "no attribute 'step'"),
        ({"total": np.float32(1)}, {"steps": [1.5]}, "Pass a value of type list_int"),
        ({"total": np.float32(1)}, {"steps": [1]}, r"fails in tiling.*\n  keyed.cpp:8: steps has 1 items"),
        ({"total": np.float32(1)}, {"steps": [3, 3]}, "selects no kernel"),
        ({"total": np.float32(1)}, {"steps": [0, 0]}, "host code crashed"),
    ],
)
def test_bad_calls(keyed, tensors, attributes, message):
    with pytest.raises(Exception, match=message) as caught:
        keyed.run(tensors, attributes)
    assert type(caught.value).__module__.startswith("opwright")


LISTED = ROOT / "tests" / "operators" / "listed"
MEMBERS = {"xs": [np.ones((2, 3), np.float32), np.float32(4), np.ones(5, np.float32)], "scale": np.int32(2)}


@pytest.fixture(scope="module")
def listed():
    return Simulator(LISTED, "ascend950", op_type="Listed")


def test_lists_initial_values_and_a_key_that_only_the_kernel_declares(listed):
    result = listed.run(MEMBERS)
    assert (result.findings, result.outputs["y"].tolist()) == ([], [-12, -8, -10, 2.5])
    (finding,) = listed.run(MEMBERS, {"clears": False}).findings
    assert (finding.kind, finding.elements) == ("unwritten", (3, 3))
    with pytest.raises(BuildError, match="key 2 selects no kernel"):
        listed.run(MEMBERS, {"key": 2})


def test_an_operator_with_no_tensors_and_no_tiling():
    with pytest.raises(BuildError, match="Untiled has no tiling function for ascend950"):
        Simulator(LISTED, "ascend950", op_type="Untiled").run({})


def test_what_the_host_is_told(listed):
    with pytest.raises(ValueError, match="3 members, last 5, DT_INT32, scratch 768 to 12000, L1 524288"):
        listed.run(MEMBERS, {"key": -1})


@pytest.mark.parametrize("xs", [[], np.ones(2, np.float32), [np.float32(1), np.float16(1)]])
def test_what_is_no_list(listed, xs):
    with pytest.raises(TypeError, match="Pass a list of arrays of one dtype"):
        listed.run(MEMBERS | {"xs": xs})


def test_a_list_and_the_950s_older_name_on_the_command_line(tmp_path):
    for name, array in {"a": np.ones(3, np.float32), "b": np.ones(4, np.float32), "s": np.int32(1)}.items():
        np.save(tmp_path / name, array)
    words = ["xs=a.npy,b.npy", "scale=s.npy", "--op-type", "Listed", "--soc", "ascend910_95", "-o", "out"]
    done = command(LISTED, *words, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "") and "on a simulated ascend950" in done.stdout
    assert np.load(tmp_path / "out" / "y.npy").tolist() == [-3, -4, 2.5]


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_stops_at_a_finding(scale, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(3, np.float32))
    done = command(scale, "x=x.npy", "--gdb", cwd=tmp_path, input="continue\nprint count\ndelete\ny\ncontinue\nquit\n")
    stop = r"Temporary breakpoint 2, scale .*dropped-tail: DataCopy takes 0 .* in scale \(.*scale.cpp:36.*\$1 = 3\n"
    assert re.search(stop, done.stdout, re.DOTALL)


def test_the_tiling_by_field_and_each_cores_ranges_for_a_recipe(scale, tmp_path):
    edit_kernel(scale, BUG, FIX)
    words = ["x=float32:1003:uniform:1:2", "--attr", "factor=0.1", "--seed", "5", "--tiling", "--json", "report.json"]
    done = command(scale, *words, "-o", ".", cwd=tmp_path)
    assert done.returncode == 0 and "  factor = 0.1\n" in done.stdout
    assert "core 0\n  reads  input x, elements 0 to 1,002\n" in done.stdout
    division = json.loads((tmp_path / "report.json").read_text())["division"]
    assert sum(access["count"] for access in division["touched"] if access["writes"]) == 1003
    checked = Case("", {"x": parse_given("x", "float32:1003:uniform:1:2")}).tensors(5)["x"]
    same_bits(np.load(tmp_path / "y.npy"), checked * np.float32(0.1))


def test_a_header_beside_the_kernel_wins_over_the_systems(scale):
    """A kernel's file is built from an edited copy if it launches the kernel, and glibc has an error.h too."""
    edit_kernel(scale, BUG, FIX + " printf(WORD);")
    (scale / "op_kernel/error.h").write_text('#define WORD "mine"\n')
    kernel = scale / "op_kernel/scale.cpp"
    launch = "void launch(void* stream, GM_ADDR x) { scale<<<1, 0, stream>>>(x, x, x, x); }"
    kernel.write_text(f'#include "error.h"\n{kernel.read_text()}{launch}')
    assert "mine" in Simulator(scale).run({"x": np.ones(8, np.float32)}).printed


def test_any_struct_is_read_by_field(tmp_path):
    source = """
        template <int> struct Float16 { short bits; };
        struct Base { short low; Float16<5> small; };
        enum Mode : unsigned char { A, B };
        struct Tiling : Base {
            signed char grid[2][2];
            struct { Mode mode; bool flag; } inner[2];
            int bits : 3;
            static const int constant = 1;
            union { double wide; };
        };
        template <typename T> inline const T* opwright_tiling = nullptr;
        extern "C" int printf(const char*, ...);
        int main() { printf("%lu", &opwright_tiling<Tiling>); return opwright_tiling<Base> != nullptr; }
    """
    (tmp_path / "main.cpp").write_text(source)
    compiler.run([*toolchain._flags(["-gdwarf-4"]), "-no-pie", "main.cpp", "-o", "a.out"], str(tmp_path))
    marker = int(subprocess.check_output([tmp_path / "a.out"]))
    data = struct.pack("<he4bB?B?Id", -2, 1.5, 1, 2, 3, -4, 1, False, 0, True, 0b101, 0.1)
    inner = [{"mode": 1, "flag": False}, {"mode": 0, "flag": True}]
    fields = {"low": -2, "small": 1.5, "grid": [[1, 2], [3, -4]], "inner": inner, "bits": -3, "wide": 0.1}
    assert tiling_data.by_field(tmp_path / "a.out", [marker], data) == {"Tiling": fields}


def test_no_build_is_stale(scale):
    """The compiler finds includes after a byte-order mark, behind a macro, and in the nearest folder that has one."""
    edit_kernel(scale, BUG, FIX + " printf(WORD);")
    kernel = scale / "op_kernel" / "scale.cpp"
    kernel.write_text(
        '#include "first.h"\n#define SECOND "word.h"\n#include SECOND\n' + kernel.read_text(), "utf-8-sig"
    )
    (scale / "op_kernel" / "first.h").write_text('#define FIRST "a"')
    (scale / "word.h").write_text('#define WORD FIRST "b"')
    simulator = Simulator(scale)
    for file, text, expected in [
        ("word.h", '#define WORD FIRST "b"', "ab"),
        ("op_kernel/first.h", '#define FIRST "c"', "cb"),
        ("word.h", '#define WORD FIRST "d"', "cd"),
        ("op_kernel/word.h", '#define WORD FIRST "e"', "ce"),
    ]:
        (scale / file).write_text(text)
        assert simulator.run({"x": np.ones(8, np.float32)}).printed == expected


def test_an_aclnn_example(scale, tmp_path):
    example = scale / "examples" / "test_aclnn_scale.cpp"
    done = command(scale, "--example", example, cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "the last result is 45")

    original = example.read_text()
    example.write_text(original.replace("count = 16", "count = 13"))
    outcome = Simulator(scale).run_example(example)
    assert (outcome.status, [finding.kind for finding in outcome.findings]) == (1, ["dropped-tail", "unwritten"])

    example.write_text(original.replace("aclrtSynchronizeStream(stream)", "ACL_SUCCESS"))
    finding = Simulator(scale).run_example(example).findings[0]
    assert finding.kind == "stream-race" and "aclrtMemcpy" in finding.source

    example.write_text(original.replace("ACL_FLOAT, &adjacent", "ACL_INT16, &adjacent"))
    outcome = Simulator(scale).run_example(example)
    assert outcome.status == 1 and "x is float32 and y is int16" in outcome.printed
