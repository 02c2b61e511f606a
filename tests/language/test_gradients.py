"""Gradient operators, against PyTorch's autograd and mpmath."""

import math

import hypothesis
import mpmath
import numpy as np
import pytest
import torch
from hypothesis import strategies as st
from support import as_array, within_tolerance, worst_ulp
from support import axis_operators as along

import opwright as ow
from opwright import ops


def listed(results):
    return results if isinstance(results, tuple) else (results,)


def compare(ours, theirs, *inputs, **attributes):
    """The gradients of a random weighting of the float outputs."""
    found = []
    for function, dtype in ((ours, inputs[0].dtype), (theirs, torch.float64)):
        leaves = [x.detach().to(dtype).requires_grad_() for x in inputs]
        outputs = [y for y in listed(function(*leaves, **attributes)) if y.requires_grad]
        random = torch.Generator().manual_seed(1)
        loss = sum((y * torch.rand(y.shape, generator=random)).sum() for y in outputs)
        found.append(torch.autograd.grad(loss, leaves, materialize_grads=True))
    tolerance = 1e-9 if inputs[0].dtype == torch.float64 else 2e-5
    torch.testing.assert_close(*found, check_dtype=False, rtol=tolerance, atol=tolerance)


def uniform(*shape, dtype=torch.float64):
    return (torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape))) * 0.8 + 0.1).to(dtype)


UNARY = "abs acos asin asinh atan atanh cos cosh erf exp exp2 expm1 log log1p log2 reciprocal rsqrt sigmoid sin sinh"


def test_every_function_of_one_argument():
    for names in (UNARY.split(), ["sqrt", "tan", "tanh", "floor", "ceil", "round", "trunc", "sign"]):

        def formula(xp, x, names=names):
            return tuple(getattr(xp, name)(x) for name in names)

        compare(ow.operator(lambda x: formula(ow, x)), lambda x, f=formula: f(torch, x), uniform(40))
    compare(
        ow.operator(lambda x: (ow.acosh(x), ow.ndtr(x))), lambda x: (x.acosh(), torch.special.ndtr(x)), uniform(9) + 1
    )


def test_every_function_of_two_arguments():
    def formula(xp, a, b):
        named = (getattr(xp, name)(a, b - 0.5) for name in ("maximum", "minimum", "atan2", "copysign", "pow"))
        return a + b, a - b, a * b, a / b, a % b, a**3, b**-2, 2**a, a / xp.sinh(b), xp.clip(a, 0.3, 0.6), *named

    compare(ow.operator(lambda a, b: formula(ow, a, b)), lambda a, b: formula(torch, a, b), uniform(5, 7), uniform(7))


class Torch:
    """PyTorch, with the language's names."""

    max, min = staticmethod(torch.amax), staticmethod(torch.amin)

    def __getattr__(self, name):
        return getattr(torch, name)


STEPS = [
    lambda xp, a, b: (a - b) * 0.5,
    lambda xp, a, b: xp.tanh(a * b),
    lambda xp, a, b: a / (1 + b * b),
    lambda xp, a, b: xp.maximum(a, b + 0.125),
    lambda xp, a, b: xp.where(a > 0.25, a, b * 0.5),
    lambda xp, a, b: a - xp.max(b, axis=-1, keepdims=True),
    lambda xp, a, b: b * xp.mean(a, axis=-1, keepdims=True),
    lambda xp, a, b: xp.min(a, axis=0, keepdims=True) * 0.5,
    lambda xp, a, b: xp.sin(xp.sum(a, axis=0, keepdims=True)) * b,
    lambda xp, a, b: b - xp.mean(a),
]


@hypothesis.given(
    st.lists(st.tuples(st.sampled_from(STEPS), *[st.integers(1, 5)] * 2), min_size=1, max_size=5), st.data()
)
@hypothesis.settings(max_examples=40)
def test_random_graphs_that_broadcast_and_reduce(graph, data):
    def formula(xp, *values):
        for step, a, b in graph:
            values += (step(xp, values[-a % len(values)], values[-b % len(values)]),)
        return values[-1], xp.sum(values[len(values) // 2], axis=-1)

    full = data.draw(st.lists(st.sampled_from([1, 2, 3, 17]), min_size=1, max_size=3))
    shapes = [
        [data.draw(st.sampled_from([n, n, 1])) for n in full[data.draw(st.integers(0, len(full) - 1)) :]] for _ in "abc"
    ]
    inputs = [uniform(*shape) * scale for shape, scale in zip(shapes, (1, -0.9, 0.7), strict=True)]
    compare(ow.operator(lambda a, b, c: formula(ow, a, b, c)), lambda *x: formula(Torch(), *x), *inputs)


@pytest.mark.parametrize(
    ("operator", "shapes", "attributes"),
    [
        (along.rotary, [(2, 3, 8), (3, 8), (1, 8)], {}),
        (along.gates, [(6, 5), (5,)], {"dim": 0}),
        (along.quarters, [(4, 6)], {}),
        (along.stacked, [(2, 3), (2, 4)], {"dim": 1}),
        (along.extremes, [(4, 5, 3)], {"dim": 1}),
        (along.layer_norm, [(4, 9)], {"dim": 0}),
        (along.layer_norm, [(3, 4, 9), (9,), (4, 1)], {}),
    ],
)
def test_parts_joins_and_optional_inputs(operator, shapes, attributes):
    compare(operator, along.TWINS[operator], *(uniform(*s, dtype=torch.float32) for s in shapes), **attributes)


def test_ties_share_a_gradient_as_in_pytorch():
    x, y = torch.tensor([[1.0, 3, 3], [0, 0, 0]]).double(), torch.tensor([1.0, 3, 0]).double()
    operator = ow.operator(lambda x, y: (ow.max(x, -1), ow.minimum(x, y), abs(x)))
    compare(operator, lambda x, y: (x.amax(-1), x.minimum(y), x.abs()), x, y)


def test_a_gradient_is_an_operator_on_arrays():
    gradient = ops.rms_norm.gradient()
    assert str(gradient._signature) == "rms_norm_grad(x, gamma, grad_y, *, epsilon=1e-06)"
    assert gradient.op_type == "RmsNormGrad" and gradient is ops.rms_norm.gradient()
    x, gamma, seed = uniform(3, 5).requires_grad_(), uniform(5).requires_grad_(), uniform(3, 5) - 0.5
    wanted = torch.autograd.grad(torch.nn.functional.rms_norm(x, [5], gamma, 1e-6), [x, gamma], seed)
    arrays = [as_array(tensor) for tensor in (x, gamma, seed)]
    np.testing.assert_allclose(np.vstack(gradient(*arrays)), np.vstack(wanted), rtol=1e-12)
    np.testing.assert_allclose(ops.rms_norm.gradient("gamma")(*arrays), wanted[1], rtol=1e-12)
    with pytest.raises(ValueError, match=r"grad_y.*\(5,\)"):
        gradient(*arrays[:2], arrays[1])


def slope(formula, *values, dtype=ow.float32):
    x = np.array(values, dtype)
    return ow.operator(formula).gradient()(x, np.ones_like(x))


@pytest.mark.parametrize(
    ("formula", "wanted"),
    [
        (lambda x: ow.where(x > 0, ow.sqrt(x), 0), [0, 0, 0.25]),
        (lambda x: ow.where(x <= 0, x, ow.log(x) + 1 / x), [1, 1, 0.1875]),
        (lambda x: ow.where(x > 0, ow.where(x < 9, ow.rsqrt(x), x), 0) * 2, [0, 0, -0.125]),
        (lambda x: ow.maximum(ow.log(abs(x)), 1), [0, 0, 0.25]),
        (lambda x: ow.clip(1 / x, 0, 1), [0, 0, -0.0625]),
        (lambda x: x * 0 + ow.max(ow.log(abs(x))) / 3, [0, 0, 0.25]),
        (lambda x: ow.where(x > 9, ow.sqrt(ow.sum(x * 0)), x), [1, 1, 1]),
    ],
)
def test_an_unused_branch_never_leaks_nan(formula, wanted):
    np.testing.assert_allclose(slope(formula, 0, -1, 4), wanted, rtol=1e-6)


def test_a_used_nan_is_not_hidden():
    assert np.isnan(slope(lambda x: ow.where(x < 0, ow.sqrt(x), 0), -1)).all()


def test_acosh_at_the_ends():
    found = slope(lambda x: ow.acosh(x), 1e20, -2, 1)
    assert worst_ulp(found[:1], [1 / float(np.float32(1e20))]) <= 1 and np.isnan(found[1]) and found[2] == math.inf
    assert worst_ulp(slope(lambda x: ow.acosh(x), 836, dtype=ow.bfloat16), [(836**2 - 1) ** -0.5]) <= 1


@pytest.mark.parametrize(
    ("name", "exact", "points"),
    [
        ("asinh", lambda x: 1 / mpmath.hypot(x, 1), [-1e30, 1e20, 1e-30]),
        ("atan", lambda x: 1 / (1 + x * x), [1e18, -3]),
        ("asin", lambda x: 1 / mpmath.sqrt(1 - x * x), [0.9999999, -0.9999]),
        ("atanh", lambda x: 1 / (1 - x * x), [0.9999999, -0.9999]),
        ("tanh", lambda x: mpmath.sech(x) ** 2, [9, -20, 40]),
        ("sigmoid", lambda x: mpmath.sech(x / 2) ** 2 / 4, [17, -17, 60]),
        ("expm1", mpmath.exp, [-17, -60]),
    ],
)
def test_slopes_neither_overflow_nor_cancel(name, exact, points):
    with mpmath.workprec(200):
        wanted = [float(exact(mpmath.mpf(float(np.float32(x))))) for x in points]
    assert worst_ulp(slope(lambda x: getattr(ow, name)(x), *points), wanted) <= 5


def test_an_author_overrides_a_gradient_also_inside_another_operator():
    @ow.operator(gradient=lambda x, grad, *, limit: ow.where(abs(x) <= limit, grad, 0))
    def rounded(x, *, limit: float = 2.0):
        return ow.round(x)

    assert slope(lambda x: rounded(x * 2) * 3, 0.4, 5).tolist() == [6, 0]
    x = torch.tensor([0.4, 5], requires_grad=True)
    assert torch.autograd.grad(rounded(x, limit=9).sum(), x)[0].tolist() == [1, 1]
    assert slope(lambda x: x * ow.stop_gradient(x), 3).tolist() == [3]


def test_mistakes_about_gradients_are_named():
    with pytest.raises(ValueError, match=r"asked for by \['z'\]\. Name some of x"):
        ops.sinh.gradient("z")
    with pytest.raises(TypeError, match="takes the names of inputs"):
        ops.sinh.gradient(np.ones(3))
    with pytest.raises(ValueError, match="gives no float"):
        ow.operator(lambda x: x > 0).gradient()
    for rule, message in [(lambda x: x, "cannot be called"), (lambda x, g: (g, g), "a tensor or None for each of x")]:
        with pytest.raises(ow.TraceError, match=message):
            ow.operator(gradient=rule)(lambda x: x).gradient()(np.ones(1), np.ones(1))


@pytest.mark.parametrize(
    ("name", "shapes", "attributes", "twin"),
    [
        ("gelu", [(3000,)], {}, torch.nn.functional.gelu),
        ("rms_norm", [(5, 30, 70), (70,)], {}, lambda x, g: torch.nn.functional.rms_norm(x, [70], g, 1e-6)),
        ("swi_glu", [(9, 70)], {}, lambda x: torch.nn.functional.silu(x[:, :35]) * x[:, 35:]),
        ("kl_div", [(7, 90)] * 2, {"reduction": "sum"}, lambda x, t: (t * (t.log() - x)).sum()),
    ],
)
@pytest.mark.exhaustive
def test_gradients_on_the_simulator(name, shapes, attributes, twin):
    inputs = [(uniform(*shape) * (1 - 0.3 * k)).float().double().requires_grad_() for k, shape in enumerate(shapes)]
    result = twin(*inputs)
    seed = uniform(*result.shape).float()
    arrays = [as_array(tensor.float()) for tensor in (*inputs, seed)]
    found = getattr(ops, name).gradient().on("sim:ascend910b")(*arrays, **attributes)
    for ours, theirs in zip(listed(found), torch.autograd.grad(result, inputs, seed.double()), strict=True):
        within_tolerance(ours, theirs)


def test_a_rule_for_an_operator_that_updates():
    @ow.operator(gradient=lambda x, grad: grad * 5)
    def double(x: ow.InOut):
        x *= 2

    assert double.gradient()(np.ones(1), np.ones(1)).tolist() == [5]
