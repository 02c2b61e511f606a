"""Views, assignments and arrangements. One function runs on NumPy's arrays and is traced, and the two must agree."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import opwright as ow

CALLED = pytest.mark.parametrize("on", ["cpu", "triton-interpreter"])


@st.composite
def steps(draw, x):
    """Something to do to an array like `x`."""
    rank, axis = x.ndim, draw(st.integers(-x.ndim, x.ndim - 1)) if x.ndim else None
    key = draw(hnp.basic_indices(x.shape, allow_newaxis=True))
    order, count = draw(st.permutations(range(rank))), draw(st.integers(-3, 3))
    widths = draw(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=rank, max_size=rank))

    def assigned(x):
        y = np.zeros_like(x) + x * 2
        y = y[None]
        y[0, ...][key] = x[key] * x[key]
        return y

    def incremented(x):
        y = (x + 1)[None]
        early = y[..., ::-1]
        y[0, ...][key] += np.flip(x)[key]
        return early

    choices = [
        lambda x: x[key],
        lambda x: x * x - np.flip(x),
        lambda x: np.transpose(x, order),
        lambda x: np.reshape(x, -1),
        lambda x: np.stack([x, -x], -1),
        lambda x: np.tile(x, 2),
        lambda x: x - np.sum(x),
        assigned,
        incremented,
    ]
    if rank:
        choices += [
            lambda x: x + np.sum(x, axis, keepdims=True),
            lambda x: np.sum(x, axis),
            lambda x: np.roll(x, count, axis),
            lambda x: np.pad(x, widths, constant_values=3),
            lambda x: np.repeat(x, abs(count), axis),
            lambda x: np.concatenate(np.split(x, [count], axis)[::-1], axis),
            lambda x: (x + np.sum(x, 0)).reshape(x.shape[::-1]),
            lambda x: x.reshape(x.shape[-1], 1, *x.shape[:-1]),
            lambda x: x[..., x.shape[-1] // 2 :: count or 1],
        ]
    return draw(st.sampled_from(choices))


@st.composite
def formulas(draw, x):
    taken = []
    for _ in range(draw(st.integers(1, 4))):
        if x.ndim < 6 and x.size < 1000:
            taken.append(draw(steps(x)))
            x = np.asarray(taken[-1](x))

    def formula(x):
        for step in taken:
            x = step(x) if isinstance(x, ow.Tensor) else np.asarray(step(x))
        return x

    return formula


def inputs_like(shape, rng):
    """In C order, in Fortran's, and with gaps."""
    x = rng.integers(-2, 3, shape).astype(float)
    spread = np.zeros((*shape, 2))[..., 0]
    spread[...] = x
    return [x, x.copy("F"), spread]


def agrees_with_numpy(on, shape, data):
    rng = np.random.default_rng(0)
    formula = data.draw(formulas(np.zeros(shape)))
    operator = ow.operator(lambda x: formula(x))
    for x in [*inputs_like(shape, rng), *inputs_like([length + 2 for length in shape], rng)[:1]]:
        if x.shape == shape or x.ndim < 3:
            try:
                wanted = formula(x)
            except (IndexError, ValueError):
                continue
            np.testing.assert_array_equal(operator.on(on)(x), wanted, strict=True)
    np.testing.assert_array_equal(*operator.reference(x := x[tuple(map(slice, shape))]).values(), wanted := formula(x))

    seed, direction = rng.normal(size=wanted.shape), rng.normal(size=shape)
    slope = (formula(x + 1e-30j * direction).imag * seed).sum() * 1e30  # by a complex step, which does not cancel
    np.testing.assert_allclose((operator.gradient().on(on)(x, seed) * direction).sum(), slope, rtol=1e-9, atol=1e-7)

    if wanted.shape == shape:
        x = np.array(x)
        np.testing.assert_array_equal(operator.on(on)(x, out=x), wanted)


SHAPES = hnp.array_shapes(min_dims=0, max_dims=3, min_side=1, max_side=6) | st.sampled_from([(0, 3), (2, 0), (3, 70)])


@CALLED
@hypothesis.given(SHAPES, st.data())
@hypothesis.settings(max_examples=40)
def test_random_formulas(on, shape, data):
    agrees_with_numpy(on, shape, data)


@CALLED
@pytest.mark.exhaustive
@hypothesis.given(SHAPES, st.data())
@hypothesis.settings(max_examples=1000)
def test_many_random_formulas(on, shape, data):
    agrees_with_numpy(on, shape, data)
