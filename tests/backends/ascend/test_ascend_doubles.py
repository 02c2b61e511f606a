"""A chip has no float64. It serves a formula that casts, and refuses any other."""

import numpy as np
import pytest
from support import same_bits
from support.back_ends import TRITON

import opwright as ow
from opwright import ops
from opwright.check.operator_subject import OperatorSubject
from opwright.graph import Graph

pytestmark = pytest.mark.filterwarnings("ignore:CANN has a built-in")

SOC = "ascend910b"
ON_CHIPS = pytest.mark.parametrize("back_end", ["sim:ascend910b", "sim:ascend950"])
LATER, EARLIER = np.array([1700000001.0]), np.array([1700000000.0])
CAST = r"Cast to float32 first, with \.astype\(ow\.float32\)"


@ow.operator(dtypes=[ow.float32, ow.float64])
def difference(a, b):
    return a - b


@ON_CHIPS
def test_arithmetic_in_float64_is_refused(back_end):
    with pytest.raises(ow.ArgumentTypeError, match=f"b is float64, but it computes in float64.*return a - b.*{CAST}"):
        difference.on(back_end)(LATER, EARLIER)
    with pytest.raises(ow.ArgumentTypeError, match=f"asin: x is float64.*{CAST}"):
        ops.asin.on(back_end)(np.zeros(1))


def test_triton_computes_in_float64():
    assert difference.on("triton-interpreter")(LATER, EARLIER).tolist() == [1]


@ON_CHIPS
@pytest.mark.parametrize("fuse", [True, False])
def test_a_graph_in_float64_is_refused(back_end, fuse, tmp_path):
    g = Graph(fuse=fuse)
    g.output("y", g.add("Abs", g.add("Sub", g.input("a", "float64"), g.input("b", "float64"))))
    feeds = {"a": LATER, "b": EARLIER}
    with pytest.raises(ow.ArgumentTypeError, match=r"is float64, but it computes in float64.*Cast node"):
        g.run(feeds, on=back_end)
    with pytest.raises(ow.EmitError, match="it computes in float64"):
        g.groups(feeds)[0].operator.emit(tmp_path, SOC)


def test_a_graph_that_casts_runs():
    g = Graph()
    g.output("y", g.add("Cast", g.add("Sqrt", g.add("Cast", g.input("x", "float64"), to=1)), to=11))
    same_bits(g.run({"x": np.array([2.0])}, on=f"sim:{SOC}")["y"], np.sqrt(np.float32([2])).astype(float))


def copied(x):
    return ow.where(x.astype(ow.float32) > 0, x, 0)


def compared(x):
    return x > 1700000000


def truncated(x):
    return x.astype(ow.int32)


def largest(x):
    return ow.max(x)


def counted(x):
    return x.astype(ow.float32).astype(ow.int32).astype(x.dtype)


def by_dtype(x):
    return x.astype(ow.float32) * (2 if x.dtype == ow.float64 else 1)


@pytest.mark.parametrize("function", [copied, compared, truncated, largest, counted, by_dtype])
def test_whatever_needs_the_digits_of_float64_is_refused(function):
    with pytest.raises(ow.ArgumentTypeError, match=f"x is float64, but .*{CAST}"):
        ow.operator(dtypes=[ow.float32, ow.float64])(function).on(f"sim:{SOC}")(LATER)


def test_float64_inside_a_formula_is_refused(tmp_path):
    @ow.operator(dtypes=[ow.int32])
    def elapsed(a, b):
        return (a.astype(ow.float64) - b.astype(ow.float64)).astype(ow.float32)

    with pytest.raises(ow.EmitError, match=f"it computes in float64.*a.astype.*{CAST}"):
        elapsed.on(f"sim:{SOC}")(LATER.astype(ow.int32), EARLIER.astype(ow.int32))
    with pytest.raises(ow.EmitError, match="elapsed cannot become Ascend C: it computes in float64"):
        elapsed.emit(tmp_path, SOC)


@pytest.mark.parametrize("product", [ow.prod, ow.cumprod])
def test_a_product_of_floats_is_refused_by_name(product):
    operator = ow.operator(lambda x: product(x, -1))
    with pytest.raises(ow.EmitError, match=r"A cast does not help prod, cumprod .* a sum of logarithms"):
        operator.on(f"sim:{SOC}")(np.ones((4, 8), ow.float32))


def test_a_listed_row_is_left_out_and_one_that_is_asked_for_is_an_error(tmp_path):
    with pytest.warns(UserWarning, match=r"leaves out .* for \(float64, float64\), it computes in float64"):
        difference.emit(tmp_path, SOC)
    assert not (tmp_path / "op_api").exists() and "| float64" not in (tmp_path / "docs/design.md").read_text()
    with pytest.raises(ow.EmitError, match=rf"for \(float64, float64\).*{CAST}"):
        difference.emit(tmp_path, SOC, prototype=ow.Prototype(dtypes=["float32", "float64"]))


def test_check_tries_the_float64_that_a_chip_serves():
    def tries_float64(operator, back_end):
        return {"x": ow.float64} in OperatorSubject(operator, back_end).rows

    assert tries_float64(ops.asin_with_agent, f"sim:{SOC}") and tries_float64(ops.asin, "cpu")
    assert not tries_float64(ops.asin, f"sim:{SOC}")


@pytest.mark.parametrize("back_end", ["cpu", *TRITON, "sim:ascend910b", "sim:ascend950"])
def test_asin_with_agent_and_its_gradient_cast_by_themselves(back_end):
    x = np.array([-0.9, 0.1, 0.5, 1 + 1e-12])
    y, single = (ops.asin_with_agent.on(back_end)(x.astype(dtype)) for dtype in (ow.float64, ow.float32))
    same_bits(y, single.astype(float))
    slope = ops.asin_with_agent.gradient().on(back_end)(x[:3], np.ones(3))
    assert slope.dtype == ow.float64
    np.testing.assert_allclose(slope, 1 / np.sqrt(1 - x[:3] ** 2), rtol=1e-4)


@ON_CHIPS
def test_the_hosts_float64_stays_in_the_branches_of_a_where(back_end):
    @ow.operator(dtypes=[ow.float32])
    def offsets(x, *, start: float = 1.7e9):
        chosen = ow.where(x > 0, start + 1, ow.where(x < 0, start - 2, start))
        return x * chosen, x + (chosen - start), x + ow.where(x > 0, 1, 0) / x.size, chosen > start

    x = np.float32([1, -1, 0, 2])
    product, shifted, share, above = offsets.on(back_end)(x)
    same_bits(product, x * np.float32(1.7e9))
    assert shifted.tolist() == [2, -3, 0, 3] and share.tolist() == [1.25, -1, 0, 2.25]
    assert above.tolist() == [True, False, False, True]


def test_a_scalar_beside_float64_tensors_must_be_cast_or_fit():
    @ow.operator(dtypes=[ow.float64])
    def scaled(x, by: ow.Scalar, limit: ow.Scalar):
        return x.astype(ow.float32) * by.astype(ow.float32), x.astype(ow.float32).astype(x.dtype) < limit

    call, x = scaled.on(f"sim:{SOC}"), np.array([1.0, 2.0])
    assert [y.tolist() for y in call(x, 0.1, 1.5)] == [np.float32([0.1, 0.2]).tolist(), [True, False]]
    with pytest.raises(ow.ArgumentError, match=r"limit is 1\.000000001, which reaches the chip as 1\.0\."):
        call(x, 0.1, 1.000000001)
