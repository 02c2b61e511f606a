"""A shortcut serves other lengths and strides than those that it was traced on, so its guards must be complete."""

import functools

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import opwright as ow
from opwright import ops

LENGTHS = st.sampled_from([2, 3, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 257, 1025, 4097])
FORMULAS = {
    "map": lambda xp, x, y: x * y + 1,
    "rows": lambda xp, x, y: x - xp.max(x + y, -1, keepdims=True),
    "columns": lambda xp, x, y: xp.sum((x - xp.min(x, 0, keepdims=True)) * y, 0),
    "two kernels": lambda xp, x, y: xp.sum(x - xp.max(x * y, 0, keepdims=True), -1) + xp.sum(x),
    "transpose": lambda xp, x, y: xp.transpose(x + y, (1, 0)) * 2,
}


@functools.cache
def operator_of(formula):
    return ow.operator(lambda x, y: formula(ow, x, y))


@st.composite
def matrices(draw, shape):
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1])) for _ in shape]
    padded = [length * abs(step) + draw(st.sampled_from([0, 0, 3])) for length, step in zip(shape, steps, strict=True)]
    whole = np.random.default_rng(shape).integers(-2, 3, padded).astype(np.float32, order=draw(st.sampled_from("CF")))
    return whole[:: steps[0], :: steps[1]][: shape[0], : shape[1]]


@pytest.mark.parametrize("name", FORMULAS)
@hypothesis.given(st.tuples(LENGTHS, LENGTHS).filter(lambda shape: shape[0] * shape[1] < 2**19), st.data())
@hypothesis.settings(max_examples=150)
def test_one_operator_on_many_layouts_in_turn(name, shape, data):
    other = data.draw(st.sampled_from([shape, (1, shape[1]), (shape[0], 1)]))
    x, y = data.draw(matrices(shape)), data.draw(matrices(other))
    np.testing.assert_array_equal(operator_of(FORMULAS[name])(x, y), FORMULAS[name](np, x, y))


def test_a_new_shape_takes_no_python():
    softmax = ow.operator(ops.softmax.__wrapped__)
    softmax(np.zeros((4, 40), np.float32))
    for shape in [(5, 41), (9, 33), (2, 500)]:
        np.testing.assert_allclose(softmax(np.zeros(shape, np.float32)), 1 / shape[1], rtol=1e-6)
    assert len(softmax._dispatcher._shortcuts._recorded) == 1


@pytest.mark.parametrize(
    ("formula", "good", "bad", "message"),
    [
        (lambda x, y: x + y, [(4, 6), (4, 6)], [(4, 6), (4, 7)], "do not broadcast"),
        (lambda x, y: x + y, [(6, 6), (6,)], [(6, 5), (6,)], "do not broadcast"),
        (lambda x, y: ow.split(x + y, 2, -1)[0], [(4, 6), (6,)], [(4, 7), (7,)], "does not split"),
        (lambda x, y: ow.concatenate([x, y]), [(4, 6), (3, 6)], [(4, 6), (3, 5)], "cannot be joined"),
    ],
)
def test_a_shortcut_lets_no_misfit_through(formula, good, bad, message):
    operator = ow.operator(formula)
    for _ in range(2):
        operator(*map(np.ones, good))
    with pytest.raises(ow.ArgumentError, match=message):
        operator(*map(np.ones, bad))
