"""The language on a simulated chip, against the same functions run by NumPy. Any finding fails a call."""

import itertools
import types

import hypothesis
import numpy as np
import pytest
import scipy.special
import torch
from hypothesis import strategies as st
from support import SPECIALS, as_tensor, same_bits, within_tolerance
from support import ascend_operators as operators
from support.random_programs import STEPS

import opwright as ow

SOCS = ["sim:ascend910b", pytest.param("sim:ascend950", marks=pytest.mark.exhaustive)]
EDGES = [*SPECIALS, 2.0, -3.0, 7.5, -1e-3, 0.3, 0.36, 20.0, -88.0, 89.2, 1e10]

NUMPY = types.SimpleNamespace(
    **{name: getattr(np if hasattr(np, name) else ow, name) for name in ow.__all__ if name != "require"},
    require=lambda *conditions: None,
)
NUMPY.rsqrt, NUMPY.sigmoid = (lambda x: 1 / np.sqrt(x)), (lambda x: 1 / (1 + np.exp(-x)))
NUMPY.erf, NUMPY.ndtr = scipy.special.erf, scipy.special.ndtr
NUMPY.sum, NUMPY.max, NUMPY.min, NUMPY.mean = (
    lambda x, axis=None, keepdims=False, f=f: f(x, axis, keepdims=keepdims) for f in (np.sum, np.max, np.min, np.mean)
)


def by_numpy(operator, *args, **kwargs):
    function = operator.__wrapped__
    twin = types.FunctionType(function.__code__, {"ow": NUMPY})
    wide = [a.astype(float) if np.asarray(a).dtype in (ow.float32, ow.float16, ow.bfloat16) else a for a in args]
    results = twin(*wide, **(function.__kwdefaults__ or {}) | kwargs)
    return results if isinstance(results, tuple) else (results,)


def agrees(operator, soc, *args, **kwargs):
    results = operator.on(soc)(*args, **kwargs)
    wanted = by_numpy(operator, *args, **kwargs)
    for place, pair in enumerate(zip(results if isinstance(results, tuple) else (results,), wanted, strict=True)):
        within_tolerance(*pair, f"output {place}")


def every_pair(values, dtype):
    return np.array(list(itertools.product(values, repeat=2))).astype(dtype).T


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.exhaustive
def test_functions(soc, rng):
    x = np.concatenate([EDGES, rng.uniform(-1, 1, 500), rng.uniform(-30, 30, 500)]).astype(ow.float32)
    agrees(operators.functions, soc, x)
    agrees(operators.more_functions, soc, x)


def test_sines_are_right_where_the_scalar_unit_takes_over(rng):
    x = rng.uniform(-(2**25), 2**25, 5000).astype(ow.float32)
    sine = operators.more_functions.on("sim:ascend910b")(x)[4]
    np.testing.assert_allclose(sine, np.sin(x.astype(float)), rtol=4e-7)


@pytest.mark.parametrize("soc", SOCS)
def test_small_arguments_keep_their_digits(soc):
    x = np.geomspace(1e-30, 0.9, 300, dtype=ow.float32)
    *_, expm1, _, log1p, _, sinh, _, tanh, asin = operators.functions.on(soc)(x)
    for got, function in [(expm1, np.expm1), (log1p, np.log1p), (sinh, np.sinh), (tanh, np.tanh), (asin, np.arcsin)]:
        np.testing.assert_allclose(got, function(x.astype(float)), rtol=1e-6)


@pytest.mark.parametrize("soc", SOCS)
def test_pairs(soc, rng):
    agrees(operators.pairs, soc, *every_pair([*SPECIALS, 2, -3, 7.5, 0.1, 12], ow.float32))
    agrees(operators.pairs, soc, *rng.uniform(-9, 9, (2, 3000)).astype(ow.float32))


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(
    "dtype", [ow.float32, ow.int64, ow.int32, pytest.param(ow.float16, marks=pytest.mark.exhaustive), ow.int8]
)
@pytest.mark.exhaustive
def test_comparisons_and_masks(soc, dtype):
    values = SPECIALS if dtype.kind == "f" else [0, 1, -1, 2, np.iinfo(dtype).min, np.iinfo(dtype).max]
    agrees(operators.logic, soc, *every_pair(values, dtype))


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("dtype", [ow.int64, ow.int32, ow.int16, ow.int8, ow.uint8])
@pytest.mark.exhaustive
def test_integers_wrap(soc, dtype, rng):
    limits = np.iinfo(dtype)
    agrees(operators.integers, soc, *rng.integers(limits.min, limits.max, (2, 500), dtype))
    agrees(operators.integers, soc, *every_pair([0, 1, 5, 100, limits.min, limits.min + 9, limits.max], dtype))


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("dtype", [ow.int32, ow.int8, ow.uint8])
@pytest.mark.exhaustive
def test_integer_division_is_exact(soc, dtype, rng):
    limits = np.iinfo(dtype)
    a, b = rng.integers(limits.min, limits.max, (2, 50_000), dtype)
    b >>= rng.integers(0, limits.bits, b.size, dtype)
    edges = every_pair([0, 1, -1, 2, 7, limits.min, limits.min + 1, limits.max], dtype)
    for pair in ((a, b), (a - a % b, b), (a - a % b - 1, b), edges):
        agrees(operators.division, soc, *pair)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("dtype", [ow.int32, ow.int8, ow.bool_])
@pytest.mark.exhaustive
def test_reductions_of_integers_are_exact(soc, dtype, rng):
    low, high = (0, 2) if dtype == ow.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for shape in [(40, 70), (2, 60_001), (1, 200_000)]:
        agrees(operators.whole_reductions, soc, rng.integers(low, high, shape, dtype))


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.exhaustive
def test_conversions(soc):
    floats = np.array([0, 0.5, 1.5, 2.5, 100.99, 126.999, 1.00390625, 1.00048828125], ow.float32)
    for x in (floats, np.array([0, 1, 127, 128, 300, 70000, 2**24 + 1], ow.int32), np.array([True, False])):
        for got in operators.conversions.on(soc)(x):
            same_bits(got, as_tensor(x).to(as_tensor(got).dtype).double().numpy().astype(got.dtype))
    *_, int32, int16, int8, uint8, truth = operators.conversions.on(soc)(np.array([1e10, -1e10, np.nan], ow.float32))
    for got in (int32, int16, int8, uint8):
        assert got.tolist() == [np.iinfo(got.dtype).max, np.iinfo(got.dtype).min, 0]
    assert truth.all()


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("dtype", [ow.float16, ow.bfloat16])
def test_each_step_is_rounded_without_widening(soc, dtype, rng):
    a, b = (as_tensor(x) for x in rng.uniform(-4, 4, (2, 500)).astype(dtype))
    first, second = operators.rounded_steps.on(soc)(a, b, 1.5, shift=0.25)
    assert torch.equal(first, (a * b + 0.25) * 1.5 - a.abs().sqrt())
    assert torch.equal(second, torch.where(a > b, a / 3, -b))


@pytest.mark.parametrize("soc", SOCS)
def test_scalars_choose_a_branch(soc, rng):
    x, y = rng.uniform(-1, 1, (2, 3, 50)).astype(ow.float32)
    for gain, level, mode in [(2, 1, "a"), (0.5, 3, "a"), (-0.5, 1, "a"), (0.5, 0, "a"), (1, 1, "b")]:
        agrees(operators.branches, soc, x, y[0], gain, level=level, mode=mode)
    with pytest.raises(ow.ArgumentError, match="level is -1, but level >= 0 is required"):
        operators.branches.on(soc)(x, y, 1, level=-1)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 33), (5, 33), (5, 33)],
        [(700, 3), (3,), (700, 1)],
        [(1,), (40, 1, 70), (9, 1)],
        [(3, 20001), (3, 1), ()],
        [(2, 1, 2, 1, 2, 1, 2, 5), (3, 1, 3, 1, 3, 1, 1), (5,)],
        [(0, 4), (4,), (1, 1)],
    ],
    ids=str,
)
def test_broadcasting(soc, shapes, rng):
    dtypes = ow.float16, ow.int8, ow.int64
    agrees(operators.mixed, soc, *(np.asarray(rng.integers(-2, 3, s), d) for s, d in zip(shapes, dtypes, strict=True)))


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(
    "shape", [(1, 1), (300, 5), (3, 65), (7, 9, 130), (2, 30011), (20011, 2), (4, 1, 3, 2)], ids=str
)
def test_reductions(soc, shape, rng):
    x = rng.integers(-1, 200, shape).astype(ow.float32)
    agrees(operators.reductions, soc, x)
    x.flat[-1] = np.nan
    agrees(operators.reductions, soc, x)


@pytest.mark.parametrize("soc", SOCS)
def test_a_reduction_is_used_again(soc, rng):
    for shape in [(50, 7), (3, 9001)]:
        x = as_tensor(rng.normal(0, 3, shape).astype(ow.float32))
        torch.testing.assert_close(operators.softmax.on(soc)(x), x.softmax(-1))


@pytest.mark.parametrize("soc", SOCS)
def test_all_reads_precede_all_writes(soc, rng):
    x, running = rng.normal(size=(90, 70)).astype(ow.float32), np.ones(70, ow.float32)
    within_tolerance(operators.centred.on(soc)(running, x), x - 1.0)
    within_tolerance(running, 0.5 + 0.5 * x.mean(0, float))


@pytest.mark.parametrize("soc", SOCS)
def test_more_inputs_than_queues(soc, rng):
    agrees(operators.many_inputs, soc, *rng.uniform(-1, 1, (6, 500_003)).astype(ow.float32))


def random_graphs(examples, most_steps):
    step = st.tuples(st.sampled_from(STEPS), st.integers(1, 5), st.integers(1, 5))
    graphs = st.lists(step, min_size=most_steps // 2, max_size=most_steps)
    socs = st.sampled_from(["sim:ascend910b", "sim:ascend950"])

    @hypothesis.given(graphs, st.sampled_from([ow.float32, ow.float16, ow.bfloat16]), socs, st.integers(0, 2**16))
    @hypothesis.settings(max_examples=examples, phases=[hypothesis.Phase.generate])
    def check(graph, dtype, soc, seed):
        def formula(xp, *values):
            for step, a, b in graph:
                values += (step(xp, values[-a % len(values)], values[-b % len(values)]),)
            return values[-1], values[-2], values[len(values) // 2]

        operator, rng = ow.operator(lambda a, b, c: formula(ow, a, b, c)), np.random.default_rng(seed)
        for _ in range(4):
            full = rng.choice([1, 2, 3, 17, 64, 130], rng.integers(1, 4))
            shapes = [np.where(rng.random(len(full)) < 0.2, 1, full)[rng.integers(len(full)) * k :] for k in (0, 1, 1)]
            inputs = [rng.uniform(-1, 1, shape).astype(dtype) for shape in shapes]
            for pair in zip(operator.on(soc)(*inputs), formula(np, *(x.astype(float) for x in inputs)), strict=True):
                within_tolerance(*pair)

    check()


def test_a_64_bit_input_is_padded_as_the_copy_allows():
    @ow.operator(dtypes=[ow.int64], ascend=ow.AscendOptions(pad={"b": 1}))
    def total(a, b):
        return a + b

    a = np.arange(5) << 40
    same_bits(total.on("sim:ascend910b")(a, a + 1), 2 * a + 1)


@pytest.mark.exhaustive
def test_random_graphs():
    random_graphs(4, 10)


@pytest.mark.exhaustive
def test_many_random_graphs():
    random_graphs(60, 12)
