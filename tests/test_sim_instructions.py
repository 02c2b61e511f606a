"""What the simulator's instructions compute, against NumPy."""

from pathlib import Path

import numpy as np
import pytest
from support import same_bits

import opwright as ow
from opwright.sim import Simulator

X = np.random.default_rng(0).integers(-40, 41, 256).astype(np.float32)
RINT, FLOOR, CEIL, ROUND, TRUNC, ODD = range(1, 7)


@pytest.fixture(scope="module")
def apply():
    probe = Simulator(Path(__file__).parent / "operators" / "probe")

    def run(kernel, variant=0, x=X, blocks=1):
        result = probe.run({"x": x}, {"kernel": kernel, "variant": variant, "blocks": blocks})
        assert result.findings == []
        return result.printed or result.outputs["y"]

    return run


def placed(places, values):
    y = np.zeros(256, np.float32)
    y[places] = values
    return y


LANES = np.add.outer(np.arange(0, 256, 64), [0, 2, 63]).ravel()
EXPECTED = {
    "BitMask": placed(LANES, X[LANES] + 1),
    "Strides": placed(np.r_[0:8, 16:24, 64:72, 80:88], X[np.r_[0:16, 32:48]] + np.tile(X[:8], 4)),
    "Accumulate": placed(np.s_[:64], X.reshape(4, 64).sum(0)),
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
}


@pytest.mark.parametrize("kernel", EXPECTED)
def test_results(apply, kernel):
    np.testing.assert_array_equal(apply(kernel), EXPECTED[kernel])


@pytest.mark.parametrize(
    ("mode", "compare"), list(enumerate([np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal]))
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
    assert printed == "core 0 has 1.0\nDumpTensor: desc=7, core=0, data_type=float32\n[255, ?]\n"
