"""Keeps a formula's squares from overflowing or vanishing where its result fits."""

import opwright as ow


def safe_scale(largest: ow.Tensor) -> ow.Tensor:
    """The power of two that brings `largest` near to 1. Multiplying by it changes no digit."""
    reach = 1022 if largest.dtype == ow.float64 else 126
    return ow.exp2(-ow.clip(ow.floor(ow.log2(abs(ow.stop_gradient(largest)))), -reach, reach))
