"""A tiling key, and the passes that the kernel makes under it."""

from dataclasses import dataclass

from opwright.backends.ascend.interface import Tensor
from opwright.backends.ascend.launches import Launches
from opwright.backends.ascend.lowering.kernels import Formula, Mover
from opwright.backends.ascend.lowering.passes import Pass
from opwright.backends.ascend.lowering.requirements import Check

# A tiling key is the sum of these: the base, the variant's number times a step, and each flag that holds.
KEY_BASE, KEY_STEP = 1000, 10
KEY_SMALL, KEY_PADDED, KEY_ZERO, KEY_WALKED = 1, 2, 4, 8
KEY_FUSED = KEY_WALKED + 1


@dataclass(frozen=True)
class Invocation:
    """One pass with its C++. Only a flat one has a class of its own, and a sort or a scatter has no formula."""

    of: Pass
    formula: Formula | None
    mover: Mover | None = None


@dataclass(frozen=True)
class Key:
    flags: int
    title: str
    meaning: str
    invocations: tuple[Invocation, ...]
    tests: tuple[tuple[str, str], ...] = ()  # what the host asks before it takes a flat one: a name and a condition
    zeros: tuple[Tensor, ...] = ()  # the scalar inputs that it takes to be 0
    launches: Launches | None = None  # unless it is flat
    check: Check | None = None
    macro: str = ""
    number: int = 0

    @property
    def is_flat(self) -> bool:
        """Whether it takes its tensors as flat arrays of one size."""
        return self.flags < KEY_WALKED

    @property
    def kernel(self) -> object:
        """What the kernel does under it. Variants share their keys if that is the same."""
        if self.launches:
            return self.flags, self.check, self.launches.statements
        (run,) = self.invocations
        return self.flags, self.check, run.formula, run.mover, [operand.place.name for operand in run.of.operands]

    @property
    def tensors(self) -> list[Tensor]:
        """Those that its passes read or write."""
        places = (place for run in self.invocations for place in run.of.needed)
        return list(dict.fromkeys(place.tensor for place in places if place.tensor))
