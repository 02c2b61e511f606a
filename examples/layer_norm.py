"""The operator of the tutorial, and its golden."""

import numpy as np

import opwright as ow


@ow.operator(op_type="MyLayerNorm")
def layer_norm(x, gamma, beta=None, *, epsilon: float = 1e-5):
    """Each row of x with mean 0 and variance 1, times gamma, plus beta."""
    centred = x - ow.mean(x, -1, keepdims=True)
    variance = ow.mean(centred * centred, -1, keepdims=True)
    y = centred * ow.rsqrt(variance + epsilon) * gamma
    return y if beta is None else y + beta


def golden(x, gamma, beta=None, *, epsilon=1e-5):
    axis = -1 if x.ndim else None
    y = (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon) * gamma
    return y if beta is None else y + beta
