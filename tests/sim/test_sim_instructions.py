"""What the simulator's instructions compute, against NumPy."""

import numpy as np
import pytest
from support import TESTS, same_bits

import opwright as ow
from opwright.sim import Simulator

PROBE = TESTS / "operators" / "probe"
X = np.random.default_rng(0).integers(-40, 41, 256).astype(np.float32)
RINT, FLOOR, CEIL, ROUND, TRUNC, ODD = range(1, 7)


@pytest.fixture(scope="module")
def apply():
    probe = Simulator(PROBE)

    def run(kernel, variant=0, x=X, blocks=1):
        result = probe.run({"x": x}, {"kernel": kernel, "variant": variant, "blocks": blocks})
        assert result.findings == []
        return result.printed or result.outputs["y"]

    return run


def unequal_on_the_910s(a, b):
    """The vendor's table of boundary values gives false for NaN."""
    return (a < b) | (a > b)


def placed(places, values):
    y = np.zeros(256, np.float32)
    y[places] = values
    return y


LANES = np.add.outer(np.arange(0, 256, 64), [0, 2, 63]).ravel()
ROWS, SMALL = X[:48].reshape(3, 16)[:, :13], X[:32].reshape(4, 8)[:, :5]
EXPECTED = {
    "BitMask": placed(LANES, X[LANES] + 1),
    "Strides": placed(np.r_[0:8, 16:24, 64:72, 80:88], X[np.r_[0:16, 32:48]] + np.tile(X[:8], 4)),
    "Accumulate": placed(np.s_[:64], X.reshape(4, 64).sum(0)),
    "ShiftedOutGarbage": placed(0, (X[:1].view(np.uint32) & 0xFF000000).view(np.float32)[0]),
    "AndOfWords": placed(np.s_[:10], X[:10]),
    "CountedCopy": placed(np.r_[0:70, 80:150], X[np.r_[0:70, 128:198]]),
    "UnequalToNan": placed(np.s_[:64], 5),
    "BuildMacros": placed(0, 1),
    "CounterMask": placed(np.s_[:100], 2 * X[:100]),
    "ReduceSum": placed(0, X[:201].sum()),
    "ReduceMax": placed([0, 1], [X[:201].max(), np.uint32(X[:201].argmax()).view(np.float32)]),
    "WholeReduce": placed(np.s_[:8:2], X.reshape(4, 64)[:, :50].sum(1)),
    "BlockReduce": placed(np.s_[:32], X.reshape(32, 8).min(1)),
    "BroadcastRow": placed(np.s_[:80], np.tile(X[:16], 5)),
    "BroadcastColumn": placed(np.s_[:80], np.repeat(X[:5], 16)),
    "Brcb": np.repeat(X[:32], 8),
    "Gather": X[::-1],
    "GatherMask": placed(np.r_[0:128, 255], [*X[1::2], 128]),
    "Fused": 2 * X * X + 4 * X,
    "Padding": placed(np.r_[0:8, 16:24], [7, *X[0:3], 7, 7, 7, 7, 7, *X[4:7], 7, 7, 7, 7]),
    "Tanh": np.tanh(X.astype(float)).astype(np.float32),
    "MaskStays": placed(np.r_[0:5, 64:69], [*X[:5] + 1, *X[:5] + 2]),
    "CountResetsMask": placed(np.r_[0:70, 128:131, 192:256], [*X[:70] + 1, *X[:3] + 2, *X[:64] + 3]),
    "CompareRegister": placed(np.s_[:128], np.sort(X[:128].reshape(2, 64), axis=0).ravel()),
    "SelectByRegister": np.where(np.tile(X[:128] > 0, 2), np.tile(X[:128], 2), [*[9] * 128, *X[128:]]),
    "Transpose": X.reshape(16, 16).T.ravel(),
    "Widening": X * X,
    "Shifts": placed([0, 16], [np.uint16(0b1101010101010000).view(np.int16), 1]),  # the pages' own examples
    "PairReduce": placed(np.s_[:128], X[::2] + X[1::2]),
    "RepeatReduce": placed(np.s_[:16], [*np.tile(X.reshape(4, 64).sum(1), 2), *X[:64].reshape(8, 8).max(1)]),
    "ReductionRegisters": placed(np.s_[:3], [X[:100].sum(), X.min(), X.argmin()]),
    "PadValue": placed(np.s_[:8], [*X[:3], 7, 7, 7, 7, 7]),
    "Scalars": placed(np.s_[:7], [8, -1, 61, 6, 63, 3, 48]),
    "Clamp": np.r_[X[:128].clip(None, 5), X[128:].clip(-5, None)],
    "SumAndMean": placed(np.r_[0:3, 8:11], [*ROWS.sum(1), *ROWS.mean(1)]),
    "Patterns": placed(np.r_[0:4, 8:13, 16:21, 24:29], [*SMALL.sum(1), *SMALL.max(0), *SMALL.mean(0), *SMALL.prod(0)]),
    "InPlace": X,
    "Pools": X,
    "Stack": placed(0, 192 * 1024 - 8192 - 512),
    "TwoPipes": np.zeros(256),
}
FUNCTIONS = {
    "Gelu": lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    "FasterGelu": lambda x: x / (1 + np.exp(-1.702 * x)),
    "Silu": lambda x: x / (1 + np.exp(-x)),
    "Swish": lambda x: x / (1 + np.exp(-x / 2)),
    "TaylorExp": np.exp,
    "PowerOfScalar": np.exp2,
}


@pytest.mark.parametrize("kernel", EXPECTED)
def test_results(apply, kernel):
    np.testing.assert_array_equal(apply(kernel), EXPECTED[kernel])


@pytest.mark.parametrize("kernel", FUNCTIONS)
def test_high_level_functions(apply, kernel):
    np.testing.assert_allclose(apply(kernel, x=X / 8), FUNCTIONS[kernel](X.astype(float) / 8), rtol=1e-7)


def test_only_the_950_copies_compactly():
    result = Simulator(PROBE, "ascend950").run({"x": X}, {"kernel": "Compact"})
    assert result.findings == []
    same_bits(result.outputs["y"], placed(np.r_[0:5, 6:11], [*X[0:3], *X[4:7], *X[8:11], 7]))
    findings = Simulator(PROBE).run({"x": X}, {"kernel": "Compact"}).findings
    assert {finding.message for finding in findings} == {"DataCopyPad does not take PaddingMode::Compact on this chip"}


@pytest.mark.parametrize(
    ("mode", "compare"),
    list(enumerate([np.less, np.greater, np.equal, np.less_equal, np.greater_equal, unequal_on_the_910s])),
)
def test_compare_and_select(apply, mode, compare):
    x = np.where(X == 40, np.nan, X // 20).astype(np.float32)
    same_bits(apply("Select", mode, x), placed(np.s_[:128], np.where(compare(x[:128], x[128:]), x[:128], -1)))


@pytest.mark.parametrize(
    ("kernel", "dtype", "mode"),
    [
        *(("CastHalf", ow.float16, mode) for mode in (RINT, FLOOR, CEIL, ROUND, TRUNC, ODD)),
        *(("CastBfloat", ow.bfloat16, mode) for mode in (RINT, FLOOR, CEIL, ROUND, TRUNC)),
    ],
)
def test_rounding_to_16_bits(apply, kernel, dtype, mode, rng):
    """Each input lies 0, ¼, ½ or ¾ of the way from one 16-bit float to the next, subnormals included."""
    bits = np.concatenate([[0, 1, 2, 1023], rng.integers(0, 0x7BFE, 28)]).astype(np.uint16).repeat(8)
    inner, outer = (b.view(dtype).astype(np.float32) for b in (bits, bits + 1))
    way, sign = np.tile([0, 0.25, 0.5, 0.75], 64), np.tile([1] * 4 + [-1] * 4, 32)
    goes_out = {
        RINT: (way > 0.5) | (way == 0.5) & (bits % 2 == 1),
        FLOOR: (way > 0) & (sign < 0),
        CEIL: (way > 0) & (sign > 0),
        ROUND: way >= 0.5,
        TRUNC: way > 1,
        ODD: (way > 0) & (bits % 2 == 0),
    }[mode]
    x = (sign * (inner + way * (outer - inner))).astype(np.float32)
    same_bits(apply(kernel, mode, x), (sign * np.where(goes_out, outer, inner)).astype(np.float32))


@pytest.mark.parametrize(
    ("mode", "rounded"),
    [
        (RINT, np.rint),
        (FLOOR, np.floor),
        (CEIL, np.ceil),
        (TRUNC, np.trunc),
        (ROUND, lambda x: np.trunc(x + np.sign(x) / 2)),
    ],
)
def test_rounding_to_integers_saturates(apply, mode, rounded):
    x = np.concatenate([X[4:] / 4, [1e9, -1e9, np.inf, np.nan]]).astype(np.float32)
    np.testing.assert_array_equal(apply("CastInt", mode, x), np.nan_to_num(rounded(x).clip(-32768, 32767)))


def test_reciprocal_is_an_approximation(apply):
    x = np.linspace(1, 2, 256, dtype=np.float32)
    assert 1e-4 < abs(apply("Reciprocal", x=x) * x - 1).max() < 3e-4


def test_atomic_writes_add_up_across_cores(apply):
    np.testing.assert_array_equal(apply("Atomic", blocks=5), 5 * X)


def test_printing_marks_what_is_undefined(apply):
    printed = apply("Print", x=np.arange(256, dtype=np.float32))
    dumped = "DumpTensor: desc=7, core=0, data_type=float32\n[248, 249, 250, 251, 252, 253, 254, 255, ?]\n"
    assert printed == f"core 0 has 1.0\n{dumped}"
