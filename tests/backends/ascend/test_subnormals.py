"""The simulated 950 flushes subnormals as its pages say, and emitted kernels keep them where it matters."""

import itertools
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import TESTS, same_bits

import opwright as ow
from opwright import chips, ops
from opwright.backends.ascend.lowering.legalize import legalize
from opwright.backends.ascend.lowering.ranges import of_dtype, ranges
from opwright.ir.functions import FUNCTIONS
from opwright.ir.node import Apply, Constant, Input, apply, cast, where
from opwright.ir.walks import walk
from opwright.sim import Simulator

FLUSHING = TESTS / "operators" / "flushing"
PLAINLY, KEEPING, CORRECTLY_ROUNDED = range(3)


def rows_of(dtype):
    limits = np.finfo(dtype)
    tiny, normal, most = (float(x) for x in (limits.smallest_subnormal, limits.smallest_normal, limits.max))
    sizes = np.array([tiny, normal / 4, normal - tiny, normal, 1, 4, most / 2, most])
    exponents = np.log(normal) + np.linspace(-8, 2, 64)
    return np.array([exponents, *[np.tile(sizes, 8)] * 3, *[np.tile(sizes, 8) * -1] * 2, sizes.repeat(8)], dtype)


def exactly(x):
    wide = x.astype(float)
    roots = np.sqrt(wide[2:4])
    rows = [np.exp(wide[0]), np.log(wide[1]), roots[0], 1 / roots[1], 1 / wide[4], wide[5] / wide[6], wide[6]]
    return np.array(rows).astype(x.dtype)


def flushed(x):
    return np.where(abs(x) < np.finfo(x.dtype).smallest_normal, x * 0, x)


def run(soc, x, way, **options):
    return Simulator(FLUSHING, soc).run({"x": x}, {"way": way}, **options)


@pytest.mark.parametrize("dtype", [ow.float32, ow.float16])
def test_the_950_flushes_operands_and_results_unless_it_is_configured(dtype):
    x = rows_of(dtype)
    plain, keeping = (run("ascend950", x, way) for way in (PLAINLY, KEEPING))
    assert plain.findings == keeping.findings == []
    same_bits(plain.outputs["y"][:6], flushed(exactly(flushed(x)))[:6])
    same_bits(keeping.outputs["y"], exactly(x))
    assert (plain.outputs["y"] != keeping.outputs["y"])[:6].any(axis=1).all()


def test_the_correctly_rounded_forms_have_their_documented_limits():
    x = rows_of(ow.float32)
    y = run("ascend950", x, CORRECTLY_ROUNDED).outputs["y"]
    same_bits(y[2], np.where(x[2] > 2.0**126, 0, np.sqrt(x[2])))
    same_bits(y[5], flushed(exactly(flushed(x)))[5])
    findings = run("ascend950", rows_of(ow.float16), CORRECTLY_ROUNDED).findings
    assert [finding.kind for finding in findings] == ["bad-dtype"] * 2


def test_a_configuration_takes_time():
    plain, keeping = (run("ascend950", rows_of(ow.float32), way, timed=True).timing for way in (PLAINLY, KEEPING))
    assert (keeping.microseconds - plain.microseconds) * chips.chip("ascend950").speeds.clock_mhz > 200


def test_the_910b_flushes_nothing_and_has_no_configurations(tmp_path):
    x = rows_of(ow.float32)
    exact_rows = [0, 1, 2, 5]
    same_bits(run("ascend910b", x, PLAINLY).outputs["y"][exact_rows], exactly(x)[exact_rows])
    kernel = shutil.copytree(FLUSHING, tmp_path / "flushing") / "op_kernel" / "flushing.cpp"
    kernel.write_text(kernel.read_text().replace("__NPU_ARCH__ == 3510", "1"))
    with pytest.raises(ow.OpwrightError, match="ExpConfig"):
        Simulator(tmp_path / "flushing", "ascend910b").run({"x": x}, {"way": KEEPING})


@pytest.mark.filterwarnings("ignore:CANN has a built-in")
def test_one_source_keeps_subnormals_on_both_chips(tmp_path):
    ops.kl_div.emit(tmp_path, soc=["ascend910b", "ascend950"], attributes={"reduction": "none"})
    (folder,) = {path.parents[1] for path in tmp_path.rglob("op_kernel/*.cpp") if "tests" not in path.parts}
    x, target = np.float32([-1, -1]), np.float32([1e-40, 0.5])
    for soc in ("ascend910b", "ascend950"):
        result = Simulator(folder, soc).run({"x": x, "target": target}, {"reduction": "none"})
        assert result.findings == []
        np.testing.assert_allclose(result.outputs["y"], target * (np.log(target.astype(float)) + 1), rtol=1e-6)


@ow.operator(dtypes=[ow.float32])
def by_scalars(x, s: ow.Scalar):
    return x / s, s / x, x / 3e-41, x / 7e37, x / (1 + abs(x * s)), ow.sqrt(x * s), ow.exp(x) / ow.sqrt(s)


@pytest.mark.parametrize("scalar", [1e-42, 2e-38, 1e-31, 0.25, 3.0, 1e30, 3e38, 0.0, np.inf])
def test_scalars_and_constants_divide_as_on_the_cpu(scalar):
    sizes = np.geomspace(2e-45, 3e38, 400)
    x = np.concatenate([sizes, -sizes, [0, -0.0, np.inf, -100, -95]]).astype(ow.float32)
    for got, wanted in zip(by_scalars.on("sim:ascend950")(x, scalar), by_scalars(x, scalar), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=5e-7, atol=3e-45)


@pytest.mark.parametrize("dtype", [ow.float32, pytest.param(ow.bfloat16, marks=pytest.mark.exhaustive)])
def test_adagrad_with_subnormal_state(dtype):
    values = itertools.product([1e-39, -3e-38, 1, 3e38], [1e-39, 1e-30, 1], [0, 1e-39, -1e-20, 0.5])
    var, accum, grad = np.array(list(values)).astype(dtype).T
    for l2 in (0.25, 2.0**100):
        state, twin = [var.copy(), accum.copy()], [var.copy(), accum.copy()]
        ops.inplace_apply_proximal_adagrad.on("sim:ascend950")(*state, 0.5, 0, l2, grad)
        ops.inplace_apply_proximal_adagrad(*twin, 0.5, 0, l2, grad)
        limits = ow.dtypes.finfo(dtype)
        rtol, atol = 4 * float(limits.eps), 2 * float(limits.smallest_subnormal)
        np.testing.assert_allclose(np.array(state, float), np.array(twin, float), rtol, atol)


@ow.operator(dtypes=[ow.float32])
def decayed(x, y, s: ow.Scalar):
    ow.require(s >= 0)
    return x / (1 + abs(y) * s)


@pytest.mark.parametrize("scalar", [0.0, 1e-40, 0.25, 0.2500001, 1.0, 1e30])
def test_a_divisor_is_scaled_once_its_scalar_factor_is_large(scalar):
    sizes = [0, 1e-42, 1e-20, 1, 8e37, 1e38, np.finfo(ow.float32).max, np.inf]
    x, y = np.array(list(itertools.product(sizes, repeat=2)), ow.float32).T
    np.testing.assert_allclose(decayed.on("sim:ascend950")(x, y, scalar), decayed(x, y, scalar), rtol=5e-7, atol=3e-45)


STEPS = [
    *(lambda a, b, op=op: apply(op, a, b) for op in ("add", "subtract", "multiply", "divide", "maximum", "minimum")),
    *(lambda a, b, op=op: apply(op, a) for op in ("exp", "log", "sqrt", "rsqrt", "reciprocal", "abs", "negative")),
    *(lambda a, b, c=c: a + c for c in (1, -0.3, 1e-37)),
    *(lambda a, b, c=c: a * c for c in (-2, 1e-30, 1e30)),
    lambda a, b: a * a,
    lambda a, b: apply("maximum", a, 0.3),
    lambda a, b: apply("minimum", a, 1e-20),
    lambda a, b: where(a < b, a, b * b),
]


def in_float32(root, arrays):
    """Each node's value, with every step rounded."""
    values = {}
    for node in walk([root]):
        if isinstance(node, Apply) and node.op != "cast":
            values[node] = FUNCTIONS[node.op].reference(*(values[arg] for arg in node.args)).astype(node.dtype)
        elif isinstance(node, Constant):
            values[node] = np.float32([node.value])
        else:
            values[node] = arrays[node.name] if isinstance(node, Input) else values[node.args[0]].astype(node.dtype)
    return values


@pytest.mark.parametrize("dtype", [ow.float32, ow.float16])
def test_no_value_leaves_its_range(dtype, rng):
    limits = np.finfo(dtype)
    sizes = [
        0,
        limits.smallest_subnormal,
        limits.smallest_normal,
        1e-3,
        0.3,
        1 - limits.epsneg,
        1,
        87,
        100,
        limits.max,
        np.inf,
    ]
    x, y = np.array(list(itertools.product([*sizes, *(-float(size) for size in sizes)], repeat=2)), dtype).T
    for _ in range(1500):
        nodes = [cast(Input(dtype, name, ""), ow.float32) for name in "xy"]
        for step, back in zip(rng.integers(len(STEPS), size=8), rng.integers(1, 5, size=8), strict=True):
            nodes.append(STEPS[step](nodes[-1], nodes[-back % len(nodes)]))
        values = in_float32(nodes[-1], {"x": x, "y": y})
        for node, bounds in ranges(values, dict.fromkeys("xy", of_dtype(dtype))).items():
            found = values[node].astype(float)
            found = found[~np.isnan(found)]
            if node.dtype == ow.float32:
                assert not (found < bounds.low - abs(bounds.low) * 1e-3).any(), node.op
                assert not (found > bounds.high + abs(bounds.high) * 1e-3).any(), node.op
                assert (abs(found[found != 0]) >= bounds.least / 3).all(), node.op
                assert bounds.may_be_minus_zero or not np.signbit(found[found == 0]).any(), node.op


@pytest.mark.parametrize(
    ("formula", "dtype", "is_plain"),
    [
        (lambda x: apply("log", x), ow.float16, True),
        (lambda x: apply("log", x), ow.bfloat16, False),
        (lambda x: apply("exp", x), ow.float16, True),
        (lambda x: apply("exp", x), ow.float32, False),
        (lambda x: apply("exp", x) + 1, ow.float32, True),
        (lambda x: apply("exp", x) * x, ow.float16, False),  # x may be infinite
        (lambda x: apply("sqrt", x * x + 1), ow.float32, True),
        (lambda x: apply("sqrt", x * x), ow.float32, False),
        (lambda x: apply("sqrt", x * x) + 1, ow.float32, True),
        (lambda x: apply("sqrt", x) + 1, ow.float32, False),  # the root of a negative subnormal is NaN
        (lambda x: x / (x - 3), ow.float16, True),
        (lambda x: x / (x - 3), ow.float32, False),
        (lambda x: apply("sinh", x), ow.float32, True),
    ],
)
def test_nothing_is_added_where_no_subnormal_matters(formula, dtype, is_plain):
    value, chip = formula(cast(Input(dtype, "x", ""), ow.float32)), chips.chip("ascend950")
    kept, plain = (legalize([value], [dtype], {}, replace(chip, flushes_subnormals=flag)) for flag in (True, False))
    assert (kept.results == plain.results) == is_plain
