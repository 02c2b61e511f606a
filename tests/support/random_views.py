"""Random formulas of views, assignments and sums, which run on NumPy's arrays and on traced tensors."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import opwright as ow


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
def formulas(draw, x, kinds=steps):
    taken = []
    for _ in range(draw(st.integers(1, 4))):
        if x.ndim < 6 and x.size < 1000:
            taken.append(draw(kinds(x)))
            x = np.asarray(taken[-1](x))

    def formula(x):
        for step in taken:
            x = step(x) if isinstance(x, ow.Tensor) else np.asarray(step(x))
        return x

    return formula
