"""The rules, on results that lie just inside and just outside each standard's limits."""

import numpy as np
import pytest

import opwright as ow
from opwright.check import rules

INF, NAN = np.inf, np.nan


def passes(rule, golden, actual, second=None, dtype=ow.float32, **options):
    """The values given lead 1,000 elements, of which the rest are exactly 1."""
    golden, actual, second = (
        np.pad(np.array(v, float), (0, 1000 - len(v)), constant_values=1) for v in (golden, actual, second or golden)
    )
    actual = actual.astype(dtype)
    errors = rules.measure(actual, golden)
    return not rules.Rule(rule, **options).faults(actual, golden, errors, lambda: second.astype(dtype), None)


@pytest.mark.parametrize(
    ("golden", "actual", "verdict"),
    [
        ([1] * 500, [1 + 2**-10] * 500, True),
        ([1] * 10, [1.005] * 10, True),  # 1% may miss
        ([1] * 11, [1.005] * 11, False),
        ([1], [1.011], False),  # but none the limit
        ([1e9], [1e9 + 31 * 64], True),  # unless it is within 32 ULP
        ([1e9], [1e9 + 34 * 64], False),
        ([0] * 500, [2**-16] * 500, True),
        ([0] * 500, [2**-15] * 500, False),
        ([NAN, INF, 1e39], [NAN, INF, INF], True),
        ([INF], [-INF], False),
        ([INF], [3e38], False),
        ([NAN], [1], False),
        ([1], [NAN], False),
    ],
)
def test_mixed_tolerance(golden, actual, verdict):
    assert passes("mixed", golden, actual) == verdict


@pytest.mark.parametrize(
    ("golden", "actual", "second", "verdict"),
    [
        ([1], [1 + 9 * 2**-13], None, True),
        ([1], [1 + 11 * 2**-13], None, False),
        ([1] * 2, [1.1] * 2, [1.1, 1], True),  # twice as many as the second implementation gets wrong
        ([1] * 3, [1.1] * 3, [1.1, 1, 1], False),
        ([1e-8] * 500, [1.05e-8] * 500, None, True),  # small values go by their absolute error
        ([1e-8] * 2, [2e-8] * 2, None, True),
        ([1e-8] * 3, [2e-8] * 3, None, False),
        ([1e-3] * 2, [0] * 2, None, True),  # cancellation
        ([1e-3] * 3, [0] * 3, None, False),
        ([INF], [3.4028e38], None, True),  # a lone infinity counts as the largest number
        ([INF], [-INF], None, False),
        ([NAN], [1], None, False),
    ],
)
def test_mere_and_mare(golden, actual, second, verdict):
    assert passes("mere", golden, actual, second) == verdict


@pytest.mark.parametrize(
    ("rule", "actual", "verdict"),
    [
        ("dual-l0", [1.019] * 900, True),
        ("dual-l1", [1.019] * 900, False),
        ("dual-l0", [1.021] * 900, False),
        ("dual-l0", [1.09] + [1] * 899, True),
        ("dual-l1", [1.09] + [1] * 899, False),
        ("dual-l2", [1.011] * 900, True),
        ("dual-l0", [INF] + [1] * 899, False),
    ],
)
def test_dual_benchmark(rule, actual, verdict):
    assert passes(rule, [1] * 900, actual, [1.01] * 900) == verdict


def test_integers_are_exact_unless_the_task_allows_a_step():
    assert not passes("mere", [5], [6], dtype=ow.int8)
    assert passes("mere", [5], [6], dtype=ow.int8, thresholds={ow.int8: 1})
    assert not passes("mere", [5], [7], dtype=ow.int8, thresholds={ow.int8: 1})
    actual, golden = np.array([2**60]), np.array([2**60 + 1])
    assert rules.Rule().faults(actual, golden, rules.measure(actual, golden), None, None)


def test_a_bound_in_ulp():
    assert [passes("mixed", [1], [1 + 3 * 2**-23], max_ulp=most) for most in (2, 3)] == [False, True]
