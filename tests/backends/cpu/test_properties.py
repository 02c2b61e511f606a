"""Random expression graphs, shapes and strides, against the same formula in NumPy float64."""

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import USUAL, twice
from support.random_programs import STEPS

import opwright as ow
from opwright import dtypes

steps = st.lists(st.tuples(st.sampled_from(STEPS), st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=7)


@st.composite
def arranged(draw, values):
    """`values` in memory with any order of axes, steps, directions, alignment and byte order."""
    order = draw(st.permutations(range(values.ndim)))
    strides = [draw(st.sampled_from([1, 1, 2, -1, -3])) for _ in order]
    shape = [values.shape[axis] * abs(stride) for axis, stride in zip(order, strides, strict=True)]
    dtype = values.dtype.newbyteorder() if values.dtype != ow.bfloat16 and draw(st.booleans()) else values.dtype
    offset = draw(st.integers(0, 3))
    room = np.ndarray(shape, dtype, bytearray(offset + dtype.itemsize * int(np.prod(shape))), offset)
    view = room[(*(slice(None, None, stride) for stride in strides), ...)].transpose(np.argsort(order))
    view[...] = values
    return view


@hypothesis.given(steps, st.sampled_from([*USUAL, ow.float64]), st.data())
@hypothesis.settings(max_examples=150)
def test_random_graphs(graph, dtype, data):
    def formula(xp, *values):
        for step, a, b in graph:
            values += (step(xp, values[-a % len(values)], values[-b % len(values)]),)
        return values[-1], values[len(values) // 2]

    full = data.draw(st.lists(st.sampled_from([1, 2, 3, 17, 40]), min_size=1, max_size=3))
    rng = np.random.default_rng(0)
    inputs = []
    for _ in range(3):
        shape = [
            1 if data.draw(st.integers(0, 3)) == 3 else n for n in full[data.draw(st.integers(0, len(full) - 1)) :]
        ]
        inputs.append(data.draw(arranged(rng.uniform(-1, 1, shape).astype(dtype))))
    operator = ow.operator(lambda a, b, c: formula(ow, a, b, c))
    exact = formula(np, *(x.astype(float) for x in inputs))
    slack = 50 * np.finfo(dtypes.widened(dtype)).eps
    for got, golden, wanted in zip(twice(operator, *inputs), operator.reference(*inputs).values(), exact, strict=True):
        assert (got.dtype, got.shape) == (dtype, wanted.shape)
        np.testing.assert_allclose(got.astype(float), wanted, rtol=float(dtypes.finfo(dtype).eps), atol=slack)
        np.testing.assert_allclose(golden, wanted, rtol=0, atol=slack)


@ow.operator(dtypes=[ow.uint8, ow.int16, ow.float32, ow.int64])
def accumulate(total: ow.InOut, x, y):
    total += x * y
    return x - total


@hypothesis.given(hnp.mutually_broadcastable_shapes(num_shapes=2, max_dims=5, min_side=0, max_side=9), st.data())
@hypothesis.settings(max_examples=300)
def test_random_layouts_of_updates_and_outs(shapes, data):
    dtype, rng = data.draw(st.sampled_from(["u1", "i2", "f4", "i8"])), np.random.default_rng(0)
    total, out, x, y = (
        data.draw(arranged(np.array(rng.integers(0, 9, shape), dtype)))
        for shape in [shapes.result_shape, shapes.result_shape, *shapes.input_shapes]
    )
    for _ in range(2):
        wanted = total + x * y
        accumulate(total, x, y, out=out)
        np.testing.assert_array_equal(total, wanted)
        np.testing.assert_array_equal(out, x - wanted)
