"""Keeps a formula's squares from overflowing or vanishing where its result fits."""

import opwright as ow


def safe_scale(largest: ow.Tensor) -> ow.Tensor:
    """A power of two that brings numbers of up to this size to where their squares can be summed. Usually it is 1."""
    size = ow.stop_gradient(largest)
    reach = 8 if size.dtype == ow.float64 else 1  # its exponents go eight times as far as float32's
    is_huge, is_tiny = size > 2.0 ** (40 * reach), size < 2.0 ** (-50 * reach)
    scale = ow.where(is_huge, 2.0 ** (-80 * reach), ow.where(is_tiny, 2.0 ** (98 * reach), 1.0))
    return ow.copysign(scale, abs(size))  # which gives it the dtype of `largest`
