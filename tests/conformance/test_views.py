"""Views, assignments and arrangements. One function runs on NumPy's arrays and is traced, and the two must agree."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support.back_ends import TRITON
from support.random_views import formulas

import opwright as ow

CALLED = pytest.mark.parametrize("on", ["cpu", *TRITON])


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
