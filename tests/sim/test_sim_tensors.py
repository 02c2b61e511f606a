"""Narrow dtypes, lists of outputs, shapes that the kernel decides, and formats."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from support import TESTS, same_bits

import opwright as ow
from opwright.sim import Simulator
from opwright.sim.definition import Expected

OPERATORS = TESTS / "operators"
SIEVE = OPERATORS / "sieve"
HIFLOAT8 = np.dtype([("hifloat8", np.uint8)])
CALL = {"xs": [np.float32([[5, 1], [2, 9]]), np.float32([7])], "wanted": np.int32([2, 6]), "doubled": 2}


@pytest.fixture(scope="module")
def convert():
    simulator = Simulator(OPERATORS / "convert", "ascend950")

    def run(x, dtype):
        result = simulator.run({"x": x, "y": np.zeros(x.shape, dtype)})
        assert result.findings == []
        return result.outputs["y"]

    return run


@pytest.mark.parametrize(
    ("narrow", "wide", "count"),
    [
        (ml_dtypes.float8_e4m3fn, np.float32, 256),
        (ml_dtypes.float8_e5m2, np.float32, 256),
        (ml_dtypes.float4_e2m1fn, ow.bfloat16, 16),
        (ml_dtypes.int4, np.float16, 16),
    ],
)
def test_every_narrow_number_and_every_tie_against_ml_dtypes(convert, narrow, wide, count):
    every = np.arange(count, dtype=np.uint8).view(narrow)
    same_bits(convert(every, wide), every.astype(wide))
    ladder = np.unique(every.astype(float)[np.isfinite(every.astype(float))])
    between = (ladder[:-1, None] + np.diff(ladder)[:, None] * [0, 0.25, 0.5, 0.75]).ravel().astype(wide)
    expected = (np.rint(between) if narrow is ml_dtypes.int4 else between).astype(narrow)
    np.testing.assert_array_equal(convert(between, narrow).view(np.uint8), expected.view(np.uint8) & (count - 1))


def test_hifloat8_has_the_values_of_its_paper(convert):
    values = convert(np.arange(256, dtype=np.uint8).view(HIFLOAT8), np.float32)
    sizes = np.unique(values[np.isfinite(values) & (values > 0)])
    assert (len(sizes), sizes[0], sizes[-1], np.isnan(values).sum()) == (126, 2.0**-22, 2.0**15, 1)
    assert [((sizes >= 2.0**e) & (sizes < 2.0 ** (e + 1))).sum() for e in (-16, -8, -7, -3, 0, 3, 4, 8)] == [
        *(1, 2, 4, 8, 8, 8, 4, 2)
    ]
    rounded = convert(np.float32([1.0625, -1.0625, 1.06, 1e6]), HIFLOAT8)
    assert values[rounded.view(np.uint8)].tolist() == [1.125, -1.125, 1, np.inf]


@pytest.fixture(scope="module")
def sieve():
    return Simulator(SIEVE)


def test_a_list_of_outputs_and_a_shape_that_the_kernel_decides(sieve):
    result = sieve.run(CALL)
    assert result.findings == []
    outputs = {name: array.tolist() for name, array in result.outputs.items()}
    assert outputs == {"kept": [5, 2], "doubled.0": [[10, 2], [4, 18]], "doubled.1": [14]}


@pytest.mark.parametrize(("miscount", "kind"), [(1, "unwritten"), (3, "global-bounds")])
def test_a_shape_that_claims_too_much(sieve, miscount, kind):
    assert sieve.run(CALL, {"miscount": miscount}).findings[0].kind == kind


def test_a_format_reaches_the_host_code(sieve):
    with pytest.raises(ow.ArgumentError, match="xs is in NHWC"):
        sieve.in_formats({"xs": "nhwc"}).run(CALL)
    with pytest.raises(ow.ArgumentError, match="the format of xs is 'WHCN'"):
        sieve.in_formats({"xs": "WHCN"})


def command(*words, cwd):
    return subprocess.run([sys.executable, "-m", "opwright", *words], capture_output=True, text=True, cwd=cwd)


def test_lists_on_the_command_line(tmp_path):
    words = ["xs=float32:3:values:1:2:3,float32:2x2", "wanted=int32:2:values:2:9", "doubled=2", "-o", "out"]
    done = command("sim", SIEVE, *words, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert np.load(tmp_path / "out" / "kept.npy").tolist() == [2, 3]
    assert np.load(tmp_path / "out" / "doubled.1.npy").shape == (2, 2)


GOLDEN = """
import numpy as np
__golden__ = {"kernel": {"sieve": "sieve_golden"}}
__input__ = {"kernel": {"sieve": "sieve_inputs"}}

def sieve_inputs(xs, wanted, **facts):
    return [np.round(x) for x in xs], wanted

def sieve_golden(xs, wanted, *, N, **facts):
    assert len(xs) == N and facts["input_formats"][0] == "ND" and (xs[0] % 1 == 0).all()
    return xs[0][(xs[0] >= wanted[0]) & (xs[0] <= wanted[1])], [FACTOR * x for x in xs]
"""
CELLS = '''one,sieve,"('float32','int32')","(((4,5),(3,)),(2,))","('float32','float32')","((20,),((4,5),(3,)))",\
"{'wanted': [0, 1], 'kernel_name': 'k'}"'''
COLUMNS = "testcase_name,op_name,input_dtypes,input_shapes,output_dtypes,output_shapes,attributes"
OLDER_COLUMNS = "testcase_name,op_name,stc_input_dtypes,stc_inputs,output_dtypes,stc_outputs,other_runtime_params"


@pytest.mark.parametrize(("columns", "factor", "status"), [(COLUMNS, 2, 0), (OLDER_COLUMNS, 2, 0), (COLUMNS, 3, 1)])
def test_check_takes_a_ttk_case_with_lists_constants_and_a_function_for_inputs(tmp_path, columns, factor, status):
    (tmp_path / "golden.py").write_text(f"{GOLDEN}\nFACTOR = {factor}")
    (tmp_path / "cases.csv").write_text(f"{columns}\n{CELLS}")
    done = command("check", SIEVE, "--cases", "cases.csv", "--golden", "golden.py", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (status, "")
    assert "kernel_name" in done.stdout and ("doubled.0" in done.stdout) == bool(status)


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("[0, 1]", "[0, 1.5]", 2, "wanted has 1.5, and not a whole number"),
        ("[0, 1]", "[0, 4294967297]", 2, "int32 cannot hold"),
        ("'wanted'", "'wantedd'", 2, "but it has wanted"),
        ("(20,),((4,5)", "(20,),((5,4)", 0, "other outputs than are stated in one"),
    ],
)
def test_a_slip_in_such_a_case_is_named(tmp_path, old, new, status, said):
    (tmp_path / "golden.py").write_text(f"{GOLDEN}\nFACTOR = 2")
    (tmp_path / "cases.csv").write_text(f"{COLUMNS}\n{CELLS.replace(old, new)}")
    done = command("check", SIEVE, "--cases", "cases.csv", "--golden", "golden.py", cwd=tmp_path)
    assert done.returncode == status and said in done.stdout + done.stderr


def test_a_ttk_golden_gets_a_scalar_as_one_element_and_a_blocked_format_keeps_the_stated_shape(tmp_path):
    (tmp_path / "golden.py").write_text('__golden__ = {"kernel": {"scale": "f"}}\ndef f(x, **_): return x[:] * 2')
    cells = "\"('float32',)\"", '"((),)"'
    (tmp_path / "cases.csv").write_text(f"input_dtypes,input_shapes\n{','.join(cells)}")
    scale = OPERATORS.parents[1] / "examples" / "scale"
    done = command("check", scale, "--cases", "cases.csv", "--golden", "golden.py", "--json", "r.json", cwd=tmp_path)
    assert "golden raises" not in (tmp_path / "r.json").read_text() and done.returncode == 1  # its planted tail

    call = {"x": np.ones(256, np.float32), "y": Expected(np.dtype(np.float32), (1, 16, 16))}
    assert Simulator(scale).run(call).outputs["y"].shape == (256,)
    assert Simulator(scale, formats={"y": "FRACTAL_NZ"}).run(call).outputs["y"].shape == (1, 16, 16)


def test_a_narrow_output_is_read_back(tmp_path):
    words = ["sim", OPERATORS / "convert", "--soc", "ascend950"]
    assert command(*words, "x=float16:4:values:1:-8:7:0", "y=int4:4", "-o", "a", cwd=tmp_path).returncode == 0
    assert command(*words, "x=a/y.npy", "-o", "b", cwd=tmp_path).returncode == 0
    assert np.load(tmp_path / "b" / "y.npy").tolist() == [1, -8, 7, 0]
    assert "int4 cannot hold 9" in command(*words, "x=int4:2:values:1:9", cwd=tmp_path).stderr
