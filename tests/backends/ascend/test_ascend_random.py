"""Random programs of views, indices and reductions give the CPU's values and gradients on a simulated chip."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support.random_views import formulas, steps

import opwright as ow

SHAPES = hnp.array_shapes(min_dims=1, max_dims=3, min_side=1, max_side=9) | st.sampled_from([(3, 70), (130, 5), (2, 0)])


@st.composite
def steps_with_indices(draw, x):
    if not x.size or not x.ndim or draw(st.booleans()):
        return draw(steps(x))
    axis = draw(st.integers(0, x.ndim - 1))

    def index(x):
        """It depends on the data, and has repeats."""
        return (np.abs(x) * 3).astype(np.int32) % x.shape[axis]

    def scattered(x):
        y = np.zeros_like(x) + x
        np.add.at(y, index(x).reshape(x.shape[0], -1)[:, 0] % x.shape[0], x)
        return y

    choices = [
        lambda x: np.take_along_axis(x, index(x), axis),
        lambda x: np.take(x, index(x).reshape(-1)[:5], axis),
        lambda x: np.cumsum(x, axis),
        lambda x: np.sort(x, axis),
        lambda x: x - np.max(x, axis, keepdims=True),
        lambda x: np.min(x, axis),
        lambda x: x * np.expand_dims(np.argmax(x, axis), axis).astype(x.dtype),
        scattered,
    ]
    return draw(st.sampled_from(choices))


def agrees_with_the_cpu(soc, shape, data):
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 4, shape).astype(np.float32)
    formula = data.draw(formulas(x, steps_with_indices))
    operator = ow.operator(lambda x: formula(x), dtypes=[ow.float32])
    wanted = operator(x)
    hypothesis.assume(np.abs(wanted).max(initial=0) < 2**20)  # so that every sum is exact
    hypothesis.note(operator.explain(x))
    np.testing.assert_array_equal(operator.on(f"sim:{soc}")(x), wanted, strict=True)
    seed, gradient = rng.integers(-2, 3, wanted.shape).astype(np.float32), operator.gradient()
    np.testing.assert_allclose(gradient.on(f"sim:{soc}")(x, seed), gradient(x, seed), 1e-5, 1e-4)


@pytest.mark.exhaustive
@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@hypothesis.given(SHAPES, st.data())
@hypothesis.settings(max_examples=60, phases=[hypothesis.Phase.generate])
def test_random_programs(soc, shape, data):
    agrees_with_the_cpu(soc, shape, data)


@pytest.mark.exhaustive
def test_one_result_of_a_row_in_two_tensors():
    """Its copy is as long as the results, and not as the rows."""

    @ow.operator(dtypes=[ow.float32])
    def formula(x: ow.Tensor):
        x = x - np.max(x, 1, keepdims=True)
        least = np.min(x - np.max(x, 0, keepdims=True), 1)
        return least * least - least[::-1]

    x, seed = np.random.default_rng(0).integers(-3, 4, (3, 70)).astype(np.float32), np.arange(3, dtype=np.float32)
    gradient = formula.gradient()
    np.testing.assert_allclose(gradient.on("sim:ascend950")(x, seed), gradient(x, seed), 1e-5, 1e-4)
