"""For each ATen operator that is not taken apart, its formula in the language."""

from opwright.language.pytorch.rules import creating, indexing, layers, moving, pointwise, reducing, sampling, sliding
from opwright.language.pytorch.rules.table import RULES, Step

__all__ = ["RULES", "Step", "creating", "indexing", "layers", "moving", "pointwise", "reducing", "sampling", "sliding"]
