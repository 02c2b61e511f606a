"""Emitting as users do it: the command, prototypes, licences, and a folder that holds their own changes."""

import json
from typing import Literal

import numpy as np
import pytest
from support import ROOT, emitting
from support.emitting import SOC, blend, command

import opwright as ow
from opwright import ops
from opwright.sim import Simulator

pytestmark = pytest.mark.filterwarnings("ignore:CANN has a built-in")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_one_command_goes_from_a_file_to_a_simulated_project(tmp_path):
    (tmp_path / "mine.py").write_text("import opwright as ow\n@ow.operator\ndef cube(x):\n    return x * x * x\n")
    done = command("mine.py:cube", "--soc", SOC, "-o", "out", "--dtypes", "bf16", "--simulate", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[1:]) == (0, ["bfloat16 on a simulated ascend910b: passed"])


def test_the_kept_example_is_current(tmp_path):
    """To renew it: opwright emit acosh_grad --soc ascend910b --soc ascend910_93 -o examples/acosh_grad"""
    ops.acosh_grad.emit(tmp_path, [SOC, "ascend910_93"])
    assert contents(tmp_path) == contents(ROOT / "examples/acosh_grad")


def test_another_process_emits_the_same(tmp_path, monkeypatch):
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        assert (
            command(f"{ROOT}/tests/support/ascend_operators.py:centred", "--soc", SOC, "-o", tmp_path / seed).returncode
            == 0
        )
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_a_sum_of_counted_lengths_is_emitted_in_one_order(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\nimport opwright as ow\n@ow.operator\ndef joined(x):\n"
        "    return np.concatenate([x, x[:3], x[x > 0]])\n"
    )
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        done = command("mine.py:joined", "--call", "x=float32:30", "--soc", SOC, "-o", seed, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_a_users_change_is_kept_unless_forced(tmp_path):
    blend.emit(tmp_path, SOC)
    (tmp_path / "notes.txt").write_text("mine")
    blend.emit(tmp_path, "ascend950")
    assert not (tmp_path / "op_kernel/blend.h").exists() and (tmp_path / "op_kernel/arch35/blend.h").exists()

    (tmp_path / "op_kernel/arch35/blend.h").write_text("// mine")
    before = contents(tmp_path)
    with pytest.raises(ow.ArgumentError, match=r"your own op_kernel/arch35/blend\.h.*--force"):
        blend.emit(tmp_path, SOC)
    assert contents(tmp_path) == before
    blend.emit(tmp_path, SOC, force=True)
    assert (tmp_path / "notes.txt").read_text() == "mine" and "// mine" not in contents(tmp_path).values()


def test_a_folder_that_was_never_emitted_keeps_its_files(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(ow.ArgumentError, match=r"your own README\.md"):
        blend.emit(tmp_path, SOC)
    assert contents(tmp_path) == {"README.md": "mine"}


def test_the_record_cannot_remove_a_file_outside(tmp_path):
    (tmp_path / "outside").write_text("")
    (folder := tmp_path / "project").mkdir()
    (folder / ".opwright.json").write_text(json.dumps({"version": 1, "files": {"../outside": ""}}))
    blend.emit(folder, SOC, force=True)
    assert (tmp_path / "outside").exists()


def test_a_licence_heads_each_source(tmp_path):
    paths = blend.emit(tmp_path, SOC, licence="/*\n * © Me */ \\\n * coding: latin-1\n */")
    for path in paths:
        lines = path.read_text().splitlines()
        if path.suffix in (".h", ".cpp"):
            assert lines[:2] == ["// © Me */ \\ .", "// coding: latin-1"]
        elif path.suffix in (".py", ".sh"):
            assert "# © Me */ \\ ." in lines[:5] and "coding" not in "".join(lines[:2])


def test_a_built_in_type_warns(tmp_path):
    with pytest.warns(UserWarning, match="built-in KLDivV2.*shadow"):
        ops.kl_div_v2.emit(tmp_path, SOC, attributes={"reduction": "none", "log_target": False})
    assert (tmp_path / "op_kernel/kl_div_v2_tiling_key.h").read_text().count("#define KL_DIV_V2_KEY") == 2


def tensor(name, *types):
    return {"name": name, "param_type": "required", "format": ["ND"] * len(types), "type": list(types)}


MSOPGEN = {
    "op": "MyLerp",
    "input_desc": [tensor("b", "fp16"), tensor("start", "float")],
    "output_desc": [tensor("result", "fp16")],
    "attr": [{"name": "alpha", "param_type": "optional", "type": "float", "default_value": "0.75"}],
}


def test_a_prototype_sets_names_order_and_dtypes(tmp_path):
    (tmp_path / "op.json").write_text(json.dumps([MSOPGEN, {"op": "Other"}]), "utf-16")
    done = command(
        f"{emitting.__file__}:blend", "--soc", SOC, "-o", tmp_path / "json", "--prototype", tmp_path / "op.json"
    )
    assert done.returncode == 2 and "has MyLerp and Other" in done.stderr

    (tmp_path / "op.json").write_text(json.dumps([MSOPGEN]), "utf-8-sig")
    blend.emit(tmp_path / "json", SOC, prototype=tmp_path / "op.json")
    dtypes = [(ow.float16, ow.float32, ow.float16)]
    same = ow.Prototype("MyLerp", {"b": "b", "start": "a"}, ["result"], dtypes, ["alpha"], {"alpha": 0.75})
    blend.emit(tmp_path / "python", SOC, prototype=same)
    assert contents(tmp_path / "json") == contents(tmp_path / "python")
    result = Simulator(tmp_path / "json").run({"start": np.float32([1, 2]), "b": np.float16([5, 2])})
    np.testing.assert_array_equal(result.outputs["result"], np.float16([4, 2]), strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"soc": "ascend310"}, "soc is 'ascend310'"),
        ({"layout": "flat"}, "layout is 'flat'. Pass in-tree or standalone"),
        ({"language": "fr"}, "language is 'fr'. Pass zh for Chinese, or en"),
        ({"attributes": {"weight": 1}}, "'weight' selects no kernel"),
        ({"prototype": ow.Prototype("X; rm")}, "op_type: 'X; rm' cannot be a name"),
        ({"prototype": ow.Prototype(inputs=["a", 'b")'])}, "cannot be a name"),
        ({"prototype": ow.Prototype(inputs=["a"])}, "the operator has a and b"),
        ({"prototype": ow.Prototype(inputs=["my_x", "myX"])}, "one name in C"),
        ({"prototype": ow.Prototype(dtypes=["complex64"])}, "dtypes holds 'complex64'"),
        ({"prototype": ow.Prototype(dtypes=[("float", "float", "int8")])}, "makes y int8, but the operator gives"),
        ({"prototype": ow.Prototype(defaults={"weight": "much"})}, "default of weight is 'much'"),
        ({"prototype": "missing.json"}, "cannot be read"),
        ({"licence": "x" * 70_000}, "licence has more than"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, options, message):
    with pytest.raises(ow.ArgumentError, match=message):
        blend.emit(tmp_path / "out", **{"soc": SOC} | options)
    assert not (tmp_path / "out").exists()


def whole_quotient(a, b):
    return a // b


def any_axis(x, *, axis: ow.Static[int]):
    return ow.sum(x, axis)


def many_kernels(x, *, a: Literal[tuple(range(9))], b: Literal[tuple(range(9))]):
    return x * a + b


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (ow.operator(lambda x: x[1:]), r"depends on the ranks(.|\n)*--cases or --call"),
        (ow.operator(any_axis), "each value of axis is a kernel of its own"),
        (ow.operator(dtypes=[ow.uint64])(whole_quotient), "floor_divide of uint64"),
        (ow.operator(many_kernels), "more than 64 kernels"),
        (ow.operator(ascend=ow.AscendOptions(fixed_split=(8, 8)))(whole_quotient), "fixed_split serves one"),
    ],
)
def test_what_a_chip_cannot_do_is_named(tmp_path, operator, message):
    with pytest.raises(ow.EmitError, match=f"cannot become Ascend C: .*{message}"):
        operator.emit(tmp_path, SOC)


@pytest.mark.parametrize(
    "options", [{"core_elements": 0}, {"pad": {"a": "1"}}, {"fixed_split": 8}, {"pad": {"c": 1}}, {"often_zero": "a"}]
)
def test_bad_ascend_options(options):
    with pytest.raises(ow.OpwrightError, match=next(iter(options))):
        ow.operator(ascend=ow.AscendOptions(**options))(whole_quotient)
