"""Integers, 16-bit floats and Python's numbers as they meet, against Python's exact arithmetic, NumPy and PyTorch."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
import torch
from support import HALVES, as_tensor
from support.back_ends import TRITON

import opwright as ow
from opwright import ops

SLOW = pytest.mark.exhaustive
EVERYWHERE = pytest.mark.parametrize(
    "on", ["cpu", *TRITON, "sim:ascend910b", pytest.param("sim:ascend950", marks=SLOW)]
)
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
WHOLE = [ow.bool_, ow.int8, ow.uint8, ow.int32, ow.uint32, ow.int64, ow.uint64]
REALS = [0.0, -0.5, 1.0, 2.0000000001, 127.5, -128.0, 255.0, 2.0**24, 2.0**24 + 1, -(2.0**31), 2.0**31 - 0.5]
REALS += [2.0**31, 2.0**40 + 1, 1e30, -1e30, math.inf, -math.inf, math.nan]


def integers(dtype):
    if dtype == ow.bool_:
        return np.array([False, True])
    limits = np.iinfo(dtype)
    near = [0, 1, 2, -1, 127, 2**24, 2**24 + 1, -(2**24) - 1, 2**40 + 1, 2**53 + 1, limits.min, limits.max]
    return np.array([n for n in near if limits.min <= n <= limits.max], dtype)


def compared(a, b):
    return tuple(compare(a, b) for compare in COMPARISONS)


def assert_as_in_python(found, left, right):
    pairs = list(zip(*(np.ravel(side).tolist() for side in np.broadcast_arrays(left, right)), strict=True))
    for compare, result in zip(COMPARISONS, found, strict=True):
        assert np.ravel(result).tolist() == [compare(a, b) for a, b in pairs], (compare, right)


@pytest.mark.parametrize("dtype", WHOLE, ids=str)
def test_integers_are_compared_with_floats_exactly(dtype):
    @ow.operator(dtypes=[dtype])
    def with_scalar(x, s: ow.Scalar):
        return compared(x, s)

    @ow.operator(dtypes=[dtype])
    def with_constant(x, *, c: ow.Static[float]):
        return compared(x, c)

    @ow.operator(dtypes=[(dtype, real) for real in (ow.float16, ow.float32, ow.float64)])
    def with_tensor(x, y):
        return compared(x, y)

    x = integers(dtype)
    for real in REALS:
        assert_as_in_python(with_scalar(x, real), x, real)
        assert_as_in_python(with_constant(x, c=real), x, real)
    for kind in (ow.float16, ow.float32, ow.float64):
        with np.errstate(over="ignore"):
            y = np.array([*REALS, 2.0**53, 2.0**63, -(2.0**63), 2.0**64], kind)[:, None]
        assert_as_in_python(with_tensor(x, y), x, y)


@EVERYWHERE
@pytest.mark.parametrize("dtype", [ow.int32, ow.int64], ids=str)
@pytest.mark.long_on_chips
def test_wide_integers_meet_floats_on_every_back_end(on, dtype):
    @ow.operator(dtypes=[(dtype, ow.float32)])
    def meet(x, y, s: ow.Scalar):
        return x == s, x > s, x <= y, x - y, (0 * y - 1) ** x

    x, y = np.array([2**24, 2**24 + 1], dtype), np.full(2, 2**24, np.float32)
    found = [np.asarray(result).tolist() for result in meet.on(on)(x, y, 2**24)]
    assert found == [[True, False], [False, True], [True, False], [0, 1], [1, -1]]
    if on.startswith("sim"):
        with pytest.raises(ow.ArgumentError, match="16777217"):
            meet.on(on)(x, y, 2**24 + 1)
    else:
        assert np.asarray(meet.on(on)(x, y, 2**24 + 1)[0]).tolist() == [False, True]


def test_a_scalar_that_a_float64_may_have_rounded_is_refused():
    @ow.operator(dtypes=[ow.int64])
    def is_at(x, s: ow.Scalar):
        return x == s

    with pytest.raises(ow.ArgumentError, match=r"\|s\| < 2\^53"):
        is_at(np.array([2**53, 2**53 + 1]), 2**53 + 1)


def test_signed_and_unsigned_integers_are_compared_exactly():
    x, y = integers(ow.uint64), np.array([*integers(ow.int64), 2**53])[:, None]
    assert_as_in_python(ow.operator(dtypes=[(ow.uint64, ow.int64)])(lambda a, b: compared(a, b))(x, y), x, y)
    assert_as_in_python(ow.operator(dtypes=[ow.uint64])(lambda a: compared(a, -1))(x), x, -1)


@pytest.mark.parametrize("dtype", [ow.int32, ow.uint32, ow.int64, ow.uint64], ids=str)
def test_a_float_that_cancels_an_integer_leaves_its_last_digits(dtype):
    @ow.operator(dtypes=[(dtype, ow.float32)])
    def differences(x, y, *, start: float):
        return x - y, y - x, x + -y, x - start

    x = integers(dtype)
    for real in [2.0**24, -(2.0**24), 2.0**31, 2.0**40, 2.0**53, 2.0**63, 2.0**64, 0.5, 1.5, -3.25]:
        exact = np.array([float(n - Fraction(real)) for n in x.tolist()])
        found = differences(x, np.float32([real]), start=real)
        np.testing.assert_allclose(found, [exact, -exact, exact, exact], rtol=2**-22)


def test_periodic_functions_see_every_digit_of_an_integer():
    x = np.array([2**24 + 1, 2**31 - 1], np.int32)
    found = ow.operator(dtypes=[ow.int32])(lambda x: (x % 2.0, x % 0.75, ow.sin(x)))(x)
    np.testing.assert_allclose(found, [x % 2.0, x % 0.75, np.sin(x)], rtol=2**-23)
    assert {result.dtype for result in found} == {ow.float32}


def test_numbers_keep_their_digits_on_the_way_to_float64():
    @ow.operator(dtypes=[(ow.float32, ow.float64)])
    def mixed(single, x, s: ow.Scalar):
        share = ow.mean(x > 1)
        return x * ((x > 0) * 0.1), x * s, x * share, ((x > 0) / 3).astype(ow.float64), x * ow.sqrt((x > 0) + 1)

    x = np.array([1.0, 1.0, 2.0])
    expected = [x * 0.1, x * 0.1, x * (1 / 3), np.full(3, 1 / 3), x * math.sqrt(2)]
    np.testing.assert_array_equal(mixed(np.float32([1]), x, 0.1), expected)
    assert mixed.gradient("s")(np.float32([1]), x, 0.1, *np.ones((5, 3))) == 4


@EVERYWHERE
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_a_number_takes_the_dtype_of_the_16_bit_tensor_that_it_is_compared_with(on, dtype):
    @ow.operator(dtypes=[dtype])
    def near(x, s: ow.Scalar, *, a: float):
        return *compared(x, 0.3), x == s, x <= a, 2 * x == 0.6, abs(x) >= a

    x = (np.array([0.3], dtype).view(np.int16) + np.int16([-1, 0, 1])).view(dtype)
    t = as_tensor(x)
    expected = [*compared(t, 0.3), t == 0.3, t <= 0.3, 2 * t == 0.6, abs(t) >= 0.3]
    np.testing.assert_array_equal(near.on(on)(x, 0.3, a=0.3), expected)
    assert expected[4].tolist() == [False, True, False]


@EVERYWHERE
@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.long_on_chips
def test_a_computed_16_bit_value_is_compared_as_if_it_were_rounded(on, dtype, rng):
    @ow.operator(dtypes=[ow.float32, *HALVES])
    def near(x, y, s: ow.Scalar, *, a: float):
        return *compared(x + y, a), x + y < s, x + y <= ow.sqrt(s * s), x + y > 0.3

    for number in [0.3, 1e-5, 1e-7, 65470, 1.0001, 0.9999, *rng.uniform(1, 100, 3).tolist()]:
        centre = np.array([number], dtype)
        step = float(np.spacing(centre)[0])
        x = np.repeat((centre.view(np.int16) + np.int16([-1, 0, 1])).view(dtype), 7)
        y = np.tile(np.array([-0.51, -0.5, -0.25, 0, 0.25, 0.5, 0.51]) * step, 3).astype(dtype)
        for sign in (1, -1):
            total, a = sign * (as_tensor(x) + as_tensor(y)), sign * number
            expected = [*compared(total, a), total < a, total <= number, total > 0.3]
            found = near.on(on)(x * dtype.type(sign), y * dtype.type(sign), a, a=a)
            np.testing.assert_array_equal(found, expected)


def test_one_emitted_formula_compares_in_every_dtype(tmp_path):
    @ow.operator
    def band(x, *, low: float = 0.1):
        return ow.where((abs(x) > low) & (x < 0.7), x, 0)

    (formula,) = (path for path in band.emit(tmp_path, "ascend910b") if path.name.endswith("formula.h"))
    assert formula.read_text().count("GreatestAlike<T>(scalars.low)") == 1
    assert formula.read_text().count("NearestIn<T>(") == 1


def test_the_largest_float16_equals_what_rounds_to_it():
    found = ow.operator(lambda x, *, a=0.0: compared(abs(x), a))(np.float16([65472, 65504, np.inf]), a=65500)
    np.testing.assert_array_equal(found, compared(np.float16([65472, 65504, np.inf]), 65500))


def test_a_bound_too_small_for_float16_still_clips_the_gradient():
    assert ow.operator(lambda x: ow.log(ow.clip(x, 1e-8))).gradient()(np.float16([0]), np.float16([1])) == 0


def test_a_computed_16_bit_value_is_not_rounded_out_of_range():
    @ow.operator
    def guards(x, *, limit: float):
        return abs(x) < 1e-9, x * x > 1e5, x * x > limit

    found = guards(np.float16([0, 300, 400]), limit=1e5)
    np.testing.assert_array_equal(found, [[True, False, False], [False, False, True], [False, False, True]])


def test_a_number_beyond_float32_is_used_whole_or_refused():
    @ow.operator
    def scaled(x, s: ow.Scalar = 1.0, *, a: float = 1.0):
        return x * 1e50, x * 1e-50, x * s, x / a, ow.minimum(x, 1e300) - 1e300

    x = np.float32([0, 1e-30, 1e30])
    found = scaled(x)
    np.testing.assert_allclose(found[:2], [[0, 1e20, np.inf], [0, 0, 1e-20]], rtol=1e-6)
    assert found[-1].tolist() == [-np.inf] * 3
    for name in ("s", "a"):
        with pytest.raises(ow.ArgumentError, match=rf"{name} is 1e\+50, but a value of {name} that fits in float32"):
            scaled(x, **{name: 1e50})
    assert scaled(x, math.inf)[2][1] == np.inf
    assert scaled(x.astype(float), 1e50)[2][1] == pytest.approx(1e20)


@pytest.mark.parametrize("lr", [1e50, math.inf])
def test_adagrad_refuses_a_rate_that_is_not_finite(lr):
    var, accum, grad = np.ones((3, 4), np.float32)
    with pytest.raises(ow.ArgumentError, match="Nothing was updated"):
        ops.inplace_apply_proximal_adagrad(var, accum, lr, 0, 0, grad)
    assert var.tolist() == accum.tolist() == [1] * 4


def test_a_negative_power_outlasts_the_overflow_of_the_positive_one():
    x = np.float32([1e20, 1e10, 3, 0])
    with np.errstate(divide="ignore", over="ignore"):
        expected = [(x.astype(float) ** n).astype(np.float32) for n in (-2, -3, -4)]
    np.testing.assert_allclose(ow.operator(lambda x: (x**-2, x**-3, x**-4))(x), expected, 3e-7, 2e-45)


@pytest.mark.parametrize("on", ["cpu", *TRITON])
def test_the_mean_of_integers_whose_sum_wraps(on):
    @ow.operator(dtypes=[ow.int64, ow.uint64])
    def row_means(x):
        return ow.mean(x, -1)

    x = np.array([[1_700_000_000_000_000_000] * 6, [-(2**63)] * 6, [2**62 + 7, -(2**62), 5, 0, 0, 0]])
    np.testing.assert_allclose(row_means.on(on)(x), [1.7e18, -(2.0**63), 2], rtol=2**-23)
    assert row_means.on(on)(np.full(3, 2**64 - 1, np.uint64)) == 2.0**64


@EVERYWHERE
@pytest.mark.long_on_chips
def test_statistics_at_both_ends_of_float16(on):
    def statistics(x):
        wide = x.astype(np.float32)
        centred = wide - np.mean(wide, -1, keepdims=True)
        return np.mean(centred * centred * centred * centred, -1), np.std(wide, -1), np.linalg.norm(wide, axis=-1)

    x = np.float16([[65504, -65504, 65504, 1] * 50, [2**-24, 0, 2**-23, 0] * 50])
    for found, wanted in zip(ow.operator(statistics).on(on)(x), statistics(x), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5)


@EVERYWHERE
@pytest.mark.long_on_chips
def test_the_mean_of_floats_whose_sum_overflows(on):
    narrow = ow.operator(widen=False, dtypes=[ow.float16])(lambda x: ow.mean(x))
    assert narrow.on(on)(np.full(70_000, 0.5, np.float16)) == 0.5
    row_means = ow.operator(dtypes=[ow.float32])(lambda x: ow.mean(x, -1))
    x = np.float32([[3e38, 3e38, 3e38, -3e38], [1e-42] * 4, [np.inf, 1, 1, 1], [np.inf, -np.inf, 1, 1]])
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(row_means.on(on)(x), x.astype(float).mean(-1), rtol=2e-7)


@EVERYWHERE
def test_a_number_that_float16_cannot_hold_is_used_whole(on):
    @ow.operator(widen=False, dtypes=[ow.float16])
    def narrow(x, s: ow.Scalar, *, a: float):
        ow.require(s > 0)
        return x * s, x * a, x / x.size, 0 * x + (1 + s * 1e4 - 1)

    x = torch.full([70_000], 60_000, dtype=torch.float16)
    *found, small = narrow.on(on)(x.numpy(), 1e-8, a=1e-8)
    np.testing.assert_array_equal(found, [x * 1e-8, x * 1e-8, x / 70_000])
    np.testing.assert_allclose(small, 1e-4, rtol=2e-3)


BY_DTYPE = {torch.float16: 1}


def test_a_tensors_dtype_equals_each_spelling_of_it():
    @ow.operator
    def spelt(x):
        same = [x.dtype == torch.float16, torch.float16 == x.dtype, x.dtype in (torch.half,), x.dtype == ow.float16]
        same += [ow.float16 == x.dtype, x.dtype == np.float16, np.dtype(x.dtype) == "e", x.dtype.itemsize == 2]
        return (x * (sum(same) - 100 * (x.dtype != torch.float16))).astype(x.dtype)

    assert spelt(np.float16([1])) == 8
    assert spelt(np.float32([1])) == -100
    assert ow.operator(lambda x: x * (x.dtype == "fp16"))(np.float16([1])) == 1
    assert ow.operator(lambda x: x * (x.dtype is ow.float16) * {ow.float16: 2}[x.dtype])(np.float16([1])) == 2
    unrelated = ow.operator(lambda x: x.astype(torch.float32) * (spelt is ops.sinh or isinstance(x.dtype, np.dtype)))
    assert unrelated(np.float16([1])) == 1
    with pytest.raises(ow.TraceError, match="Write == for `is`"):
        ow.operator(lambda x: x * (x.dtype is torch.float16))(np.float16([1]))
    with pytest.raises(ow.TraceError, match="Compare with =="):
        ow.operator(lambda x: x * BY_DTYPE.get(x.dtype, 0))(np.float16([1]))
