"""Keeps a formula's squares from overflowing or vanishing where its result fits."""

import opwright as ow
from opwright.language.tensor import elementwise


def safe_scale(largest: ow.Tensor) -> ow.Tensor:
    """The power of two that brings `largest` near to 1. Multiplying by it changes no digit."""
    return elementwise("unit_scale", ow.stop_gradient(largest), floats=True)
