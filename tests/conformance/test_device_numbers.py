"""Scalar inputs and attributes reach a kernel with their digits, and their requirements hold there too."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pytest
from support import within_tolerance
from support.back_ends import TRITON
from support.emitting import command

import opwright as ow
from opwright import ops
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.project.contents import Project
from opwright.backends.triton import module
from opwright.check.acceptance import Acceptance
from opwright.check.folder_subject import FolderSubject
from opwright.check.generation import Generator
from opwright.check.operator_subject import OperatorSubject
from opwright.check.rules import Rule
from opwright.ir.node import Parameter
from opwright.ir.program import Requirement
from opwright.sim import Simulator

pytestmark = pytest.mark.filterwarnings("ignore:CANN has a built-in")

SOCS = ["ascend910b", "ascend950"]
ON_DEVICES = pytest.mark.parametrize("back_end", [*TRITON, *(f"sim:{soc}" for soc in SOCS)])


@ow.operator(broadcast=False)
def moving_average(mean, x, beta: ow.Scalar):
    return beta * mean + (1 - beta) * x, x * beta


@ow.operator(dtypes=[ow.float32])
def by_attribute(x, *, beta: float = 0.999, limit: float = 1.0):
    return (1 - beta) * x, ow.minimum(limit, 5.0) * x, ow.log(limit) * x


@ow.operator(dtypes=[(ow.int64, ow.int32)])
def by_whole_number(x, small, *, n: int):
    return x + n, x == n, small < n, ow.where(small > 0, n * 2, ow.where(n > 0, 1, -1)), x + x.size


@ON_DEVICES
@pytest.mark.long_on_chips
def test_a_scalar_keeps_its_digits_beside_16_bit_tensors(back_end):
    average, _ = moving_average.on(back_end)(np.zeros(3, ow.bfloat16), np.full(3, 1000, ow.bfloat16), 0.999)
    assert average.tolist() == [1, 1, 1]
    _, product = moving_average.on(back_end)(np.zeros(3, ow.float16), np.full(3, 60000, ow.float16), 1e-8)
    assert product.tolist() == [np.float16(6e-4)] * 3


@pytest.mark.parametrize("back_end", [*TRITON, "sim:ascend910b"])
@pytest.mark.long_on_chips
def test_without_widening_a_scalar_keeps_its_digits_too(back_end):
    operator = ow.operator(dtypes=[ow.bfloat16], widen=False, broadcast=False)(moving_average.__wrapped__)
    average, _ = operator.on(back_end)(np.zeros(3, ow.bfloat16), np.full(3, 1000, ow.bfloat16), 0.999)
    assert average.tolist() == [1, 1, 1]


def dtypes_of(folder, name):
    text = next(folder.glob("op_host/*_def.cpp")).read_text()
    return re.findall(r"DT_(\w+)", re.search(rf'Input\("{name}"\).*?DataType\((.*?)\)', text, re.DOTALL)[1])


def test_a_scalar_port_is_float32_unless_a_prototype_says_otherwise(tmp_path):
    adagrad = ops.inplace_apply_proximal_adagrad
    adagrad.emit(tmp_path, "ascend950")
    assert dtypes_of(tmp_path, "var") == ["FLOAT", "FLOAT16", "BF16"] and dtypes_of(tmp_path, "lr") == ["FLOAT"] * 3
    adagrad.emit(tmp_path, "ascend950", prototype=ow.Prototype(dtypes=["float16", ("float16",) * 6]))
    assert dtypes_of(tmp_path, "lr") == ["FLOAT", "FLOAT16"]
    with pytest.raises(ow.ArgumentError, match=r"makes the scalar beta float64\. Give it float32"):
        moving_average.emit(tmp_path, "ascend950", prototype=ow.Prototype(dtypes=[("float", "float", "double")]))


@pytest.mark.exhaustive
def test_16_bit_scalar_ports_are_simulated_and_checked(tmp_path):
    done = command(
        f"{__file__}:moving_average", "--soc", SOCS[0], "-o", tmp_path, "--dtypes", "fp16,fp16,fp16", "--simulate"
    )
    assert done.returncode == 0 and dtypes_of(tmp_path, "beta") == ["FLOAT16"]
    generator = Generator(subject := FolderSubject(tmp_path, None), {})
    case = generator.case(generator.rows[0], (7, 143))
    tensors = case.tensors(0)
    assert tensors["beta"].dtype == ow.float16
    _, product = subject.run(tensors, {}).outputs.values()
    within_tolerance(product, tensors["x"].astype(float) * 0.25)


def test_check_gives_an_operator_float32_scalars_and_takes_any():
    generator = Generator(subject := OperatorSubject(moving_average, "sim:ascend910b"), {}, [ow.bfloat16])
    assert subject.row_with(dict.fromkeys(subject.inputs, ow.bfloat16)) == generator.rows[0]
    case = generator.case(generator.rows[0], (7, 143))
    assert case.inputs["beta"].dtype == ow.float32
    assert Acceptance(subject, Rule()).listed([case], []).passed


@ON_DEVICES
@pytest.mark.long_on_chips
def test_an_attribute_is_the_decimal_that_was_written(back_end):
    for beta in (0.999, 0.9999999, 0.1, 1 - 2**-24):
        complement, *_ = by_attribute.on(back_end)(np.ones(1, ow.float32), beta=beta)
        assert complement[0] == np.float32(1 - beta)


def test_a_number_that_float32_cannot_carry_is_refused_if_that_matters(tmp_path):
    call, x = by_attribute.on("sim:ascend910b"), np.ones(1, ow.float32)
    with pytest.raises(ow.ArgumentError, match=r"beta is 0\.9999999999, which reaches the chip as 1\.0\."):
        call(x, beta=0.9999999999)
    with pytest.raises(ow.ArgumentError, match=r"limit is 1e-50, which reaches the chip as 0\.0\."):
        call(x, limit=1e-50)
    np.testing.assert_allclose(call(x, beta=1 / 3, limit=np.pi), [[2 / 3], [np.pi], [np.log(np.pi)]], rtol=2e-7)
    with pytest.raises(ow.EmitError, match=r"by default beta is 0\.9999999999"):
        by_attribute.emit(tmp_path, SOCS[0], prototype=ow.Prototype(defaults={"beta": 0.9999999999}))


def test_a_float_that_selects_a_kernel_is_recognised():
    @ow.operator(dtypes=[ow.float32])
    def shifted(x, *, by: ow.Static[float] = 0.1):
        return x + by

    assert shifted.on("sim:ascend910b")(np.zeros(1, ow.float32))[0] == np.float32(0.1)


@ON_DEVICES
@pytest.mark.long_on_chips
def test_an_int_attribute_arrives_whole(back_end):
    small = np.array([-(2**31), 0, 1, 2**31 - 1], ow.int32)
    for n in (0, -1, 2**24 + 1, 2**31, -(2**31) - 1, 2**40 + 2**31 + 5, -(2**61) - 3):
        x = np.array([n, n + 1, n + 2**32, -n])
        wanted = x + n, x == n, small.astype(int) < n, np.where(small > 0, n * 2, 1 if n > 0 else -1), x + 4
        for got, exact in zip(by_whole_number.on(back_end)(x, small, n=n), wanted, strict=True):
            assert got.tolist() == exact.tolist()


def assert_trapped(result, text):
    assert [finding.kind for finding in result.findings] == ["assertion"] and text in str(result.findings[0])
    assert not any(name.startswith("DataCopy") for name in result.repeats)


@pytest.mark.parametrize("soc", SOCS)
def test_adagrad_stops_before_it_writes(soc, tmp_path):
    ops.inplace_apply_proximal_adagrad.emit(tmp_path, soc)
    simulator, tensors = Simulator(tmp_path, soc), dict.fromkeys(["var", "accum", "grad"], np.ones(5000, ow.float32))
    usual = {"lr": np.float32([0.5]), "l1": np.float32([0]), "l2": np.float32([0])}
    for name, value, text in [
        ("lr", -1, "lr > 0"),
        ("lr", np.nan, "lr > 0"),
        ("l1", -1, "l1 >= 0"),
        ("l2", -1, "l2 >="),
    ]:
        given = tensors | usual | {name: np.float32([value])}
        assert_trapped(simulator.run(given, on_device=True), text)
        with pytest.raises(ow.ArgumentError, match=f"{name} is .*, but {text}"):
            simulator.run(given)
    assert simulator.run(tensors | usual, on_device=True).findings == []


@pytest.mark.parametrize("of_range", [False, True])
def test_a_float32_needs_no_test_of_its_range(of_range):
    fits = Requirement(abs(Parameter(ow.float64, "beta")) < 2.0**127, "a beta that fits", of_range)

    def trace(types, statics, example=None):
        return replace(moving_average._source.trace(types, statics), requirements=(fits,))

    source = replace(moving_average._source, trace=trace)
    files = Project(Interface(source, ow.Prototype(), {}), SOCS).operator_files()
    assert any("a beta that fits" in text for text in files.values()) != of_range
    launched_if = "_is_double_on_device" if of_range else "_is_on_device"
    assert f"if {launched_if}(beta):" in module.standing_alone(source, [(ow.float32,) * 2], [()], "")


@ow.operator(dtypes=[ow.float32, ow.float16, ow.bfloat16], widen=False)
def demanding(x, a: ow.Scalar, b: ow.Scalar, *, most: float = 4.0, mode: Literal["strict", "loose"] = "strict"):
    ow.require(a > 1, a * x.size < most * 100)
    if mode == "strict":
        ow.require(ow.floor(b) == b, ow.sqrt(b) < most)  # nothing else reads b
    return x * a - ow.max(x, -1, keepdims=True)


@pytest.mark.parametrize(
    ("soc", "dtype"),
    [
        ("ascend910b", ow.float32),
        ("ascend950", ow.float16),
        ("ascend910b", ow.bfloat16),
    ],
)
@pytest.mark.exhaustive
def test_every_kind_of_requirement_is_tested_on_the_chip(soc, dtype, tmp_path):
    demanding.emit(tmp_path, soc)
    simulator, x = Simulator(tmp_path, soc, auto_sync=False), np.ones((4, 25), dtype)

    def run(a, b, **attributes):
        return simulator.run({"x": x, "a": np.float32([a]), "b": np.float32([b])}, attributes, on_device=True)

    for a, b, attributes in [(3, 9, {}), (5, 16, {"most": 6.0}), (3, 0.5, {"mode": "loose"})]:
        result = run(a, b, **attributes)
        assert result.findings == [] and (result.outputs["y"] == a - 1).all()
    for a, b, attributes in [(1, 9, {}), (5, 9, {}), (3, 0.5, {}), (3, 25, {}), (3, -1, {}), (0, 9, {"mode": "loose"})]:
        assert_trapped(run(a, b, **attributes), "Trap")
    assert run(1.0001, 9).findings == []  # though it would be 1 in 16 bits
