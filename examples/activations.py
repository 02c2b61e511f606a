"""Operators as a user writes them. Try `opwright bench examples/activations.py:swish --size 2^20`."""

import opwright as ow


@ow.operator
def soft_shrink(x, *, lambd: float = 0.5):
    """Moves each element toward 0 by `lambd`, and no further than 0."""
    return ow.where(abs(x) > lambd, x - ow.sign(x) * lambd, 0.0)


@ow.operator
def swish(x, *, beta: float = 1.0):
    """x · sigmoid(beta · x)."""
    return x * ow.sigmoid(beta * x)


@ow.operator
def softmax(x):
    """Turns each row into probabilities."""
    e = ow.exp(x - ow.max(x, axis=-1, keepdims=True))
    return e / ow.sum(e, axis=-1, keepdims=True)
