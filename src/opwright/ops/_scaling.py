"""Keeps a formula's squares from overflowing or vanishing where its result fits."""

import opwright as ow


def safe_scale(largest: ow.Tensor, square: ow.Tensor | None = None) -> ow.Tensor:
    """A power of two that brings numbers of up to this size to where their squares can be summed. Usually it is 1.

    `square` is a further term of the sum, which is to be scaled twice.
    """
    size = ow.stop_gradient(largest)
    reach = 8 if size.dtype == ow.float64 else 1  # its exponents go eight times as far as float32's
    huge, tiny = 2.0 ** (40 * reach), 2.0 ** (-50 * reach)
    is_huge, is_tiny = size > huge, size < tiny
    if square is not None:
        is_huge, is_tiny = is_huge | (abs(square) > huge**2), is_tiny & (abs(square) < tiny**2)
    scale = ow.where(is_huge, 2.0 ** (-80 * reach), ow.where(is_tiny, 2.0 ** (98 * reach), 1.0))
    return ow.copysign(scale, abs(size))  # which gives it the dtype of `largest`
