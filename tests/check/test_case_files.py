"""Case files, in the forms that users save them in."""

import csv
import io
import json

import numpy as np
import openpyxl
import pytest

import opwright as ow
from opwright import ops
from opwright.check import binding, case_files
from opwright.check.operator_subject import OperatorSubject

BENCH = [
    ["operator", "case_id", "input_shape", "dtype", "attrs", "value_range", "note"],
    ["KLDivV2", "1", "[[4, 5], [4, 5]]", '["float16"]', '{"log_target": true}', "[-1, 2]", "对齐"],
    [
        "KLDivV2",
        "2",
        "[[40], [40]]",
        "['fp32', 'fp32']",
        "{'reduction': 'sum'}",
        '[["-inf", "inf"], ["nan", "nan"]]',
        "",
    ],
]
WANTED = [
    "x=float16:4x5:uniform:-1:2 target=float16:4x5:uniform:-1:2 --attr log_target=True",
    "x=float32:40:infinities:-1:1 target=float32:40:nans:-1:1 --attr reduction=sum",
]


def as_csv(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def as_workbook(*sheets):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"L{number}")
        for row in rows:
            sheet.append([int(cell) if cell.isdigit() else cell for cell in row])
    book.save(content := io.BytesIO())
    return content.getvalue()


def cases(tmp_path, content, name="cases.csv", operator=ops.kl_div_v2):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return binding.bound(OperatorSubject(operator, "cpu"), case_files.read(path).cases, {})


def texts(found):
    return [case.skipped or " ".join(case.words()) for case in found]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(BENCH),
        as_csv(BENCH).encode("gbk"),
        as_csv(BENCH, delimiter=";").encode("utf-8-sig"),
        as_csv(BENCH, delimiter="\t").encode("utf-16"),
        as_csv([["用例表", "", ""], [], [name.upper().replace("_", " ") for name in BENCH[0]], *BENCH[1:], [""] * 7]),
        as_csv([[row[1], row[0], *row[2:]] for row in BENCH]),
        as_csv([[cell.replace(", ", "\uff0c") for cell in row] for row in BENCH]),
        as_workbook([["title"], *BENCH]),
    ],
    ids=["plain", "gbk", "semicolons", "unicode text", "title", "swapped", "full-width commas", "workbook"],
)
def test_cann_bench(tmp_path, content):
    assert texts(cases(tmp_path, content)) == WANTED


def test_cann_benchs_special_ranges_and_thresholds(tmp_path):
    (tmp_path / "proto.yaml").write_text("operator:\n  precision_thresholds:\n    int8: 1.0\n")
    tensors = cases(tmp_path, as_csv(BENCH))[1].tensors(0)
    assert tensors["x"][[0, 1, -2, -1]].tolist() == [-np.inf, -np.inf, np.inf, np.inf] and np.all(
        abs(tensors["x"][2:-2]) <= 1
    )
    assert 10 < np.isnan(tensors["target"]).sum() < 30
    found = case_files.read(tmp_path / "cases.csv")
    assert (found.rule, found.thresholds) == ("mere", {ow.int8: 1})


def test_ttk_kernel_form(tmp_path):
    rows = [
        [
            "testcase_name",
            "op_name",
            "input_shapes",
            "input_dtypes",
            "input_data_ranges",
            "is_enabled",
            "output_shapes",
        ],
        ["bare", "sinh", "((2,3,4))", "('float16')", "((None, 1, 0.5, -inf),)", "TRUE", "ELEWISE"],
        ["short", "sinh", "((),)", "('bf16',)"],
        ["off", "sinh", "((2,),)", "('float16',)", "", "0"],
        ["odd", "sinh", "((2,),)", "('hifloat8',)"],
        ["whole", "sinh", "((2,),)", "('int32',)"],
        ["other", "cosh", "((2,),)", "('float16',)"],
    ]
    found = cases(tmp_path, as_csv(rows), operator=ops.sinh)
    assert texts(found) == [
        "x=float16:2x3x4:uniform:-2:1:0.5:-inf",
        "x=bfloat16::uniform:-2:2",
        "it is not enabled",
        "Opwright has no dtype 'hifloat8'",
        "the operator does not take int32",
        "it is for cosh",
    ]
    assert {0.5, -np.inf} <= {*found[0].tensors(0)["x"].ravel().tolist()}


def test_ttk_api_form(tmp_path):
    rows = [
        ["testcase_name", "api_name", "tensor_view_shapes", "tensor_dtypes", "attributes", "output_tensor_indexes"],
        ["one", "aclnnKlDiv", "((3,), (3,), (1,))", "('float32',) ", "{'reduction': 3, 'logTarget': 0}", "(-1,)"],
    ]
    wanted = "x=float32:3:uniform:-2:2 target=float32:3:uniform:-2:2 --attr reduction=batchmean --attr log_target=False"
    assert texts(cases(tmp_path, as_csv(rows))) == [wanted]


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ([-5, 5], "uniform:-5:5"),
        (3, "uniform:3:3"),
        ("[0.5, 2]", "uniform:0.5:2"),
        ("inf", "uniform:inf:inf"),
        (["nan"], "uniform:nan:nan"),
        (["-inf", "inf"], "infinities:-1:1"),
        (["null"], "uniform:-5:5"),
        ({"name": "nd", "mean": [-1, 3], "std": [1, 2]}, "normal:1:1.5"),
    ],
)
def test_atk(tmp_path, values, wanted):
    tensor = {"name": "", "type": "tensor", "dtype": "fp16", "shape": [2], "range_values": values}
    attributes = [
        {"name": "reduction", "type": "attr", "range_values": 1},
        {"name": "", "type": "attr", "range_values": True},
    ]
    content = json.dumps([{"id": 0, "inputs": [tensor, tensor, *attributes]}]).encode("utf-16")
    (text,) = texts(cases(tmp_path, content, "atk.json"))
    assert text == f"x=float16:2:{wanted} target=float16:2:{wanted} --attr reduction=mean --attr log_target=True"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "no header of cases"),
        (as_csv(BENCH[:1]), "lists no case"),
        ("input_shape,dtype\n__import__('os').getcwd(),fp16\n", r"line 2: in input_shape, .* is not a Python or JSON"),
        ("input_shape,dtype\n" + "[" * 5000 + ",fp16\n", "is not a Python or JSON"),
        ("input_shape,dtype\n[[2.5]],fp16\n", "not a list of whole numbers"),
        ('[{"id": 1', "is not JSON"),
        ('[{"id": 1}]', "not a list of ATK cases"),
        ("input_shape,dtype\n[[2]],flaot16\n", r"line 2: 'flaot16' is no dtype \(the nearest is float16\)"),
        ("input_shape,dtype,value_rang\n[[2]],fp16,[1]\n", "'valuerang' looks like a misspelt value_range"),
        ("input_shape,dtype,attrs\n[[2]],fp16,{'reducton': 'sum'}\n", "line 2: .* 'reducton', but it has reduction"),
        ("input_shape,dtype,attrs\n[[2]],fp16,{'log_target': 2}\n", "log_target is 2, and not True or False"),
        ('id,input_shapes,input_dtypes\n"1,((2,),),fp16"\n', "line 2: all of it is in one cell"),
        ('[{"inputs": [{"type": "tensr"}]}]', "entry 1: an input's type is 'tensr'"),
        ('[{"inputs": [{"dtype": "fp16", "shape": [2], "range_value": 1}]}]', "misspelt range_values"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(ow.ArgumentError, match=message):
        cases(tmp_path, content)


def test_every_sheet_is_read(tmp_path):
    content = as_workbook([["notes"]], BENCH[:2], [BENCH[0], BENCH[2]], [["shape", "type"], ["[[2]]", "fp16"]])
    found = cases(tmp_path, content, "cases.xlsx")
    assert texts(found) == [*WANTED, "it has no header of cases"]
    assert [case.name for case in found] == ["sheet L2, case 1", "sheet L3, case 2", "sheet L4"]
    with pytest.raises(ow.ArgumentError, match="sheet L2, line 2: 'f16p' is no dtype"):
        cases(tmp_path, as_workbook(BENCH, [["input_shape", "dtype"], ["[[2]]", "f16p"]]), "cases.xlsx")


def test_no_case_is_taken_for_a_comment(tmp_path):
    content = "case_id,input_shape,dtype\n#2,[[8]],fp16\n# small ones, from the issue\n# 3,[9],fp16\n"
    found = cases(tmp_path, content, operator=ops.sinh)
    assert [case.name for case in found] == ["#2", "# 3"]
    assert texts(found) == ["x=float16:8:uniform:0.0:1", "it is commented out"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["对齐", "小", "非对齐 4 ㎡", "苪"])  # in GBK, the last one ends in an ASCII byte
def test_names_keep_their_letters(tmp_path, encoding, name):
    content = f"testcase_name,input_shapes,input_dtypes\n{name},[[8]],fp16\n".encode(encoding)
    assert [case.name for case in cases(tmp_path, content, operator=ops.sinh)] == [name]


def atk_tensor(name, low):
    return {"name": name, "type": "tensor", "dtype": "fp32", "shape": [2, 2], "range_values": [low, 9]}


@pytest.mark.parametrize(
    "inputs",
    [
        [atk_tensor("target", 2), atk_tensor("x", 1)],
        [atk_tensor("target", 2), atk_tensor("self", 1), atk_tensor("out", 3)],
        [atk_tensor("targetRef", 2), atk_tensor("", 1)],
    ],
)
def test_named_inputs_go_by_their_names(tmp_path, inputs):
    found = cases(tmp_path, json.dumps([{"inputs": inputs}]), "atk.json")
    assert texts(found) == ["x=float32:2x2:uniform:1:9 target=float32:2x2:uniform:2:9"]


def test_a_misspelt_input_out_of_its_place_is_refused(tmp_path):
    with pytest.raises(ow.ArgumentError, match="'targte' looks like a misspelt target"):
        cases(tmp_path, json.dumps([{"inputs": [atk_tensor("targte", 2), atk_tensor("self", 1)]}]), "atk.json")


def softmax_case(tmp_path, name, value):
    inputs = [atk_tensor("self", 1), {"name": name, "type": "attr", "range_values": value}]
    return cases(tmp_path, json.dumps([{"inputs": inputs}]), "atk.json", ops.softmax)[0]


@pytest.mark.parametrize(("name", "value"), [("dim", 0.0), ("dim", "0"), ("dim", "0.0"), ("axis", [0]), ("", 0.0)])
def test_a_whole_number_is_an_int(tmp_path, name, value):
    assert repr(softmax_case(tmp_path, name, value).attributes) == "{'dim': 0}"


def test_a_slip_in_an_attribute_is_the_files_fault(tmp_path):
    with pytest.raises(ow.ArgumentError, match=r"entry 1: dim is 0\.5, and not a whole number"):
        softmax_case(tmp_path, "dim", 0.5)
    for slip in ("dimm", "axsi"):
        with pytest.raises(ow.ArgumentError, match=f"no attribute '{slip}', but it has dim"):
            softmax_case(tmp_path, slip, 0)
    assert softmax_case(tmp_path, "halfToFloat", True).skipped == "the operator has no attribute halfToFloat"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("operator:\n  name: [a\n", r"proto\.yaml, line 3 is not YAML: expected ',' or '\]'"),
        ("name: a\n", "has no `operator`"),
        ("operator:\n  precision_thresholds:\n    flaot16: 1\n", "'flaot16' is no dtype"),
        ("operator:\n  precision_thresholds:\n    float16: nan\n", "'nan' is no threshold"),
    ],
)
def test_a_bad_prototype_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "proto.yaml").write_text(text)
    with pytest.raises(ow.ArgumentError, match=message):
        cases(tmp_path, as_csv(BENCH))
