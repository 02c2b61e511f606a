"""What the language means, against NumPy and PyTorch."""

import itertools
import operator as python
import pickle
from typing import Literal

import numpy as np
import pytest
import torch
from support import (
    SPECIALS,
    USUAL,
    as_array,
    as_tensor,
    every_value,
    random_bits,
    run_python,
    same_bits,
    twice,
    worst_ulp,
)

import opwright as ow
from opwright import dtypes, ops
from opwright.ir.node import Reduce
from opwright.plan.phases import levels_of

ARITHMETIC = [python.add, python.sub, python.mul, python.floordiv, python.mod]
COMPARISONS = [python.lt, python.le, python.gt, python.ge, python.eq, python.ne]


@ow.operator
def soft_shrink(x, *, lambd: float = 0.5):
    return ow.where(abs(x) > lambd, x - ow.sign(x) * lambd, 0.0)


def pairs(values, dtype):
    return np.array(list(itertools.product(values, repeat=2))).astype(dtype).T


@pytest.mark.parametrize("dtype", [*USUAL, ow.float64])
def test_soft_shrink(dtype, rng):
    x = rng.normal(size=(3, 100)).astype(dtype)
    same_bits(twice(soft_shrink, x), as_array(torch.nn.functional.softshrink(as_tensor(x))) + dtype.type(0))
    for lambd in (0.25, 1, np.float32(2)):
        same_bits(
            soft_shrink(x, lambd=lambd), as_array(torch.nn.functional.softshrink(as_tensor(x), lambd)) + dtype.type(0)
        )
    assert soft_shrink.op_type == "SoftShrink"


@pytest.mark.parametrize("dtype", [ow.float32, ow.float64])
def test_float_arithmetic_has_numpys_bits(dtype):
    functions = [*ARITHMETIC, python.truediv, *COMPARISONS]
    a, b = pairs([*SPECIALS, 0.1, 7, -7, 1e-40, 3e38], dtype)
    for got, function in zip(ow.operator(lambda a, b: [f(a, b) for f in functions])(a, b), functions, strict=True):
        same_bits(got, function(a, b))


@pytest.mark.parametrize("dtype", dtypes.INTEGERS)
def test_integer_arithmetic_has_numpys_bits(dtype):
    functions = [*ARITHMETIC, *COMPARISONS, python.and_, python.or_, python.xor, lambda a, b: -a + abs(b) + ~a + a**5]
    a, b = pairs([0, 1, -1, 7, -7, 3, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    everything = ow.operator(dtypes=[dtype])(lambda a, b: [f(a, b) for f in functions])
    for got, function in zip(everything(a, b), functions, strict=True):
        same_bits(got, function(a, b))


def test_other_functions_have_numpys_bits():
    names = ["abs", "sign", "floor", "ceil", "sqrt", "isnan", "isinf", "isfinite"]
    x = np.array([*SPECIALS, -0.3, 2.5, 1e30], np.float32)
    for got, name in zip(ow.operator(lambda x: [getattr(ow, n)(x) for n in names])(x), names, strict=True):
        same_bits(got, getattr(np, name)(x))
    same_bits(ow.operator(lambda x: ow.clip(x, -1, 2))(x), np.clip(x, -1, 2))


def test_maximum_and_minimum_keep_nan_and_order_zeros():
    a, b = np.array([[np.nan, 1, 0.0, -0.0, 2], [1, np.nan, -0.0, 0.0, 3]], np.float32)
    high, low = ow.operator(lambda a, b: (ow.maximum(a, b), ow.minimum(a, b)))(a, b)
    same_bits([high, low], np.array([[np.nan, np.nan, 0, 0, 3], [np.nan, np.nan, -0.0, -0.0, 2]], np.float32))
    high, low = ow.operator(lambda a: (ow.maximum(a, 0), ow.minimum(0, a)))(a)
    same_bits([high, low], np.array([[np.nan, 1, 0, 0, 2], [np.nan, 0, 0, -0.0, 0]], np.float32))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, -1, -2, 0.5, 1.5, 7, -0.5])
def test_powers(exponent, rng):
    x = np.concatenate([rng.uniform(-3, 3, 100), [0, 1]]).astype(np.float32)
    assert worst_ulp(ow.operator(lambda x: x**exponent)(x), x.astype(float) ** exponent) <= 3


PROMOTED = [dtype for dtype in dtypes.ALL if dtype not in dtypes.WIDE_UNSIGNED]  # PyTorch does not add the others


@pytest.mark.parametrize("source", dtypes.WIDE_UNSIGNED)
def test_casts_of_unsigned_integers_follow_numpy(source):
    x = np.array([0, 1, 200, np.iinfo(source).max // 2 + 2, np.iinfo(source).max] * 7, source)
    goals = [dtype for dtype in dtypes.ALL if dtype != ow.bfloat16]
    for got, goal in zip(ow.operator(dtypes=[source])(lambda x: [x.astype(g) for g in goals])(x), goals, strict=True):
        same_bits(got, x.astype(goal))
    floats = np.array([-1, 2.9, 40000, 1e30, np.nan], np.float32)
    assert ow.operator(lambda x: x.astype(source))(floats).tolist() == [0, 2, 40000, np.iinfo(source).max, 0]
    extremes = ow.operator(dtypes=[source])(lambda x: (ow.min(x), ow.max(x)))(x)
    assert extremes == (0, np.iinfo(source).max)


@pytest.mark.parametrize("source", PROMOTED)
def test_casts_and_promotion_follow_pytorch(source):
    x = np.array([0, 1, 2.5, 3.5, 100.9, 127] * 7).astype(source)
    casts = ow.operator(dtypes=[source])(lambda x: [x.astype(goal) for goal in PROMOTED])(x)
    sums = ow.operator(dtypes=[source])(lambda x: [x + x.astype(g) for g in PROMOTED[:-1]] + [x * 2, x * 0.5, x / 2])(x)
    t = as_tensor(x)
    wanted = [t.to(getattr(torch, goal.name)) for goal in PROMOTED]
    for got, expected in zip(
        [*casts, *sums], [*wanted, *(t + w for w in wanted[:-1]), t * 2, t * 0.5, t / 2], strict=True
    ):
        same_bits(got, as_array(expected))


def test_casts_round_once_and_saturate():
    to = ow.operator(lambda x: (x.astype(ow.float16), x.astype(ow.bfloat16), x.astype(ow.int8), x.astype(ow.int64)))
    x = np.array([1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, -300, 1e30, np.nan])
    half, brain, small, large = to(x)
    assert (half[0], brain[1]) == (1 + 2**-10, 1 + 2**-7)
    assert (small.tolist(), large.tolist()) == ([1, 1, -128, 127, 0], [1, 1, -300, 2**63 - 1, 0])
    for got, exact in zip(to(x), to.reference(x).values(), strict=True):
        np.testing.assert_array_equal(got.astype(exact.dtype), exact)


@pytest.mark.parametrize("half", [ow.float16, ow.bfloat16])
def test_16_bit_conversions_on_all_bit_patterns(half, rng):
    x = every_value(half)
    same_bits(ow.operator(lambda x: x.astype(ow.float32))(x), x.astype(np.float32))
    same_bits(ow.operator(lambda x: x * 1.5)(x), (x.astype(np.float32) * np.float32(1.5)).astype(half))
    wide = random_bits(rng, ow.float32, 200_000)
    same_bits(ow.operator(lambda x: x.astype(half))(wide), wide.astype(half))


def test_a_scalar_nan_with_any_payload_stays_nan():
    odd = np.array(0x7FFFFFFF, np.uint32).view(np.float32)
    assert np.isnan(ow.operator(lambda x, *, a=0.0: x + a)(np.ones(40, ow.bfloat16), a=odd)).all()


def test_16_bit_floats_round_at_the_end_unless_told_otherwise():
    def cancel(x):
        return (x + 2048) - 2048

    x = np.array([0.5], np.float16)
    assert ow.operator(cancel)(x) == 0.5
    assert ow.operator(widen=False)(cancel)(x) == 0
    assert ow.operator(lambda x: (x + 2048).astype(x.dtype) - 2048)(x) == 0


def test_small_integers_compare_with_any_number():
    below = ow.operator(dtypes=[ow.uint8])(lambda x, *, limit=0: (x < limit, x > -1))
    assert np.all(below(np.array([0, 255], np.uint8), limit=300))


def test_numpy_numbers_are_constants():
    same_bits(ow.operator(lambda x: np.sqrt(4) * x - np.float32(1) + (np.int64(1) < x))([1.0, 2.0]), [1.0, 4.0])


def test_tensors_of_several_dtypes():
    masked = ow.operator(dtypes=[(ow.float16, ow.bool_), (ow.float32, ow.int8)])(lambda x, mask: x * mask)
    same_bits(masked(np.array([2, 3], np.float16), np.array([True, False])), np.array([2, 0], np.float16))
    with pytest.raises(TypeError, match=r"takes \(float16, bool\) or \(float32, int8\)"):
        masked(np.ones(2, np.float16), np.ones(2, np.int8))


def test_outputs_have_their_own_shapes():
    @ow.operator
    def three(a, b):
        total, doubled = a + b, 2 * b
        count = ow.sum(a > 0)
        return total, doubled, count

    a, b = np.array([[1.0], [-1.0]]), np.array([1.0, 2.0, 3.0])
    for got, wanted in zip(twice(three, a, b), (a + b, 2 * b, np.int64(1)), strict=True):
        same_bits(got, wanted)
    assert list(three.reference(a, b)) == ["total", "doubled", "count"]


def test_static_attributes_select_a_trace_and_numbers_do_not():
    traced = []

    @ow.operator
    def scaled(x, *, by: float = 1, times: ow.Static[int] = 1, sign: Literal["+", "-"] = "+", shift: int = 0):
        traced.append((times, sign))
        for _ in range(times):
            x = x * by
        return (x if sign == "+" else -x) + shift

    x = np.ones(3)
    for _ in range(2):
        for by, times, sign, shift in itertools.product([2.0, 3], [1, 2], "+-", [0, 2**40]):
            assert scaled(x, by=by, times=times, sign=sign, shift=shift)[0] == float(f"{sign}{by**times}") + shift
    assert len(traced) == 4


def test_updates_read_as_python_does():
    @ow.operator
    def update(a: ow.InOut, b: ow.InOut, rate: ow.Scalar = 2):
        before = a[...]
        a *= rate
        b[...] = b + a
        return before

    a, b = np.array([1.0, 2.0]), np.array([[10.0, 20.0], [30.0, 40.0]])
    same_bits(update(a, b), [1.0, 2.0])
    same_bits(a, [2.0, 4.0])
    same_bits(b, [[12.0, 24.0], [32.0, 44.0]])
    with pytest.raises(ValueError, match=r"b has shape \(2,\), which cannot hold its new value of shape \(2, 2\)"):
        update(b, a)


def test_an_operator_need_return_nothing():
    @ow.operator
    def clear(x: ow.InOut):
        x[...] = 0

    x = np.ones(70, np.float16)
    assert [clear(x), clear(x)] == [None, None]
    assert not x.any()


def test_calling_an_operator_inlines_it_with_its_checks():
    @ow.operator
    def twice_the_loss(x, target, *, lambd: float):
        return 2 * ops.kl_div_v2(soft_shrink(x, lambd=lambd), target, reduction="sum")

    x, target = np.array([-3.0, -1.0]), np.array([0.5, 0.5])
    assert twice_the_loss(x, target, lambd=1) == pytest.approx(2 * (np.log(0.5) + 1))
    with pytest.raises(ValueError, match="kl_div_v2 does not broadcast"):
        twice_the_loss(x, target[:1], lambd=1)


def test_requirements_on_attributes_and_sizes():
    @ow.operator
    def windowed(x, *, width: int):
        ow.require((width > 0) & (width <= x.shape[-1]))
        return x / width

    same_bits(twice(windowed, np.ones(4), width=4), np.full(4, 0.25))
    with pytest.raises(ValueError, match=r"width is 4, but \(width > 0\) & \(width <= the size of axis -1\)"):
        windowed(np.ones(3), width=4)


def test_a_program_has_phases_and_the_authors_names():
    @ow.operator
    def softmax(x):
        peak = ow.max(x, axis=-1, keepdims=True)
        e = ow.exp(x - peak)
        return e / ow.sum(e, axis=-1, keepdims=True)

    program = softmax._dispatcher.program([np.ones(3, np.float32)], {})
    phases = [phase for level in levels_of(program) for phase in level]
    assert [([r.op for r in p.reductions], [w.target.name for w in p.writes]) for p in phases] == [
        (["maximum"], []),
        (["add"], []),
        ([], ["y"]),
    ]
    assert len({phase.domain for phase in phases}) == 1
    origin = program.origins[next(node for node in program.nodes if isinstance(node, Reduce))]
    assert (origin.variable, origin.file, origin.line) == (
        "peak",
        __file__,
        softmax.__wrapped__.__code__.co_firstlineno + 2,
    )


def test_a_long_chain_needs_no_recursion():
    @ow.operator
    def chain(x):
        for _ in range(1500):
            x = x + 1
        return x

    same_bits(chain([0.0]), [1500.0])


def test_an_operator_with_no_name_is_pickled_for_another_process(tmp_path):
    scale = 3
    local = ow.operator(lambda x: ops.sinh(x[::-1]) * scale, gradient=lambda x, dy: dy * 7)
    (path := tmp_path / "ops").write_bytes(pickle.dumps([local, local.gradient(), ops.sinh.on("triton-interpreter")]))
    script = f"""
        import pickle, numpy as np
        local, gradient, on_triton = pickle.load(open({str(path)!r}, "rb"))
        x = np.arcsinh([1.0, 2.0])
        print(*local(x), *gradient(x, np.ones(2)), *on_triton(x))
    """
    np.testing.assert_allclose(np.array(run_python(script).split(), float), [6, 3, 7, 7, 1, 2])


def test_operators_pickle_and_describe_themselves():
    assert pickle.loads(pickle.dumps(ops.sinh)) is ops.sinh
    assert repr(soft_shrink) == "<operator soft_shrink(x, *, lambd=0.5)>"
    assert ops.sinh.on("cpu")([0.0]) == 0
    with pytest.raises(ValueError, match=r"no back end 'tpu'. Pass 'cpu'"):
        ops.sinh.on("tpu")


@pytest.mark.parametrize("formula", [lambda x, s: s * 2, lambda x, s: ow.sum(s) * 2])
def test_a_result_that_ignores_the_tensors(formula):
    operator, x, room = ow.operator(lambda x, *, s=0.0: formula(x, s)), np.ones(8), np.zeros(8)
    for _ in range(3):
        same_bits(operator(x, s=3), 6.0)
        operator(x, s=3, out=room[0, ...])
        same_bits(room, [6.0, *[0] * 7])


@pytest.mark.parametrize("name", ["iadd", "isub", "imul", "ifloordiv", "imod", "ipow", "iand", "ior", "ixor"])
def test_every_augmented_assignment_updates(name):
    @ow.operator(dtypes=[ow.int32])
    def update(x: ow.InOut):
        x += 1
        getattr(python, name)(x, 3)

    update(x := np.array([4, 9], np.int32))
    same_bits(x, getattr(python, name)(np.array([5, 10], np.int32), 3))


def test_a_static_float_is_taken_at_its_present_value():
    @ow.operator
    def scaled(x, *, k: ow.Static[float]):
        return x * k

    k = np.array(0.0)
    for value in (2.0, 3.0, 0.0, -0.0):
        k[...] = value
        same_bits(scaled(np.ones(2), k=k), [value, value])


def test_integers_lose_nothing_silently():
    capped, x = ow.operator(dtypes=[ow.uint8])(lambda x, *, n=0: ow.minimum(x, n)), np.array([100, 200], np.uint8)
    assert capped(x, n=150).tolist() == [100, 150]
    with pytest.raises(ValueError, match="n is 300, but a value of n that fits in uint8 is required"):
        capped(x, n=300)
    same_bits(ow.operator(dtypes=[ow.int64])(lambda x: ow.floor(x))([2**24 + 1]), [2**24 + 1])
