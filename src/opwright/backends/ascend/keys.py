"""A tiling key, and the passes that the kernel makes under it."""

from dataclasses import dataclass

from opwright.backends.ascend.interface import Tensor
from opwright.backends.ascend.lowering.kernels import Formula, Mover
from opwright.backends.ascend.lowering.passes import Pass

# A tiling key is the sum of these: the base, the variant's number times a step, and each flag that holds.
KEY_BASE, KEY_STEP = 1000, 10
KEY_SMALL, KEY_PADDED, KEY_ZERO, KEY_WALKED = 1, 2, 4, 8
KEY_FUSED = KEY_WALKED + 1


@dataclass(frozen=True)
class Invocation:
    """One pass with its C++. A reduction's `rest` combines the parts that the cores leave."""

    of: Pass
    formula: Formula
    mover: Mover
    rest: "Invocation | None" = None


@dataclass(frozen=True)
class Key:
    macro: str
    number: int
    meaning: str
    invocations: tuple[Invocation, ...]
    tests: tuple[tuple[str, str], ...] = ()  # what the host asks before it takes a flat one: a name and a condition
    zeros: tuple[Tensor, ...] = ()  # the scalar inputs that it takes to be 0

    @property
    def flags(self) -> int:
        return self.number % KEY_STEP

    @property
    def is_flat(self) -> bool:
        """Whether it takes its tensors as flat arrays of one size."""
        return self.flags < KEY_WALKED

    @property
    def walks(self) -> list[Invocation]:
        """Those that each have a walk in the tiling data, in its order."""
        return [] if self.is_flat else [part for each in self.invocations for part in (each, each.rest) if part]
