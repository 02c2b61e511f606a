"""A tiling key, and the passes that the kernel makes under it."""

from dataclasses import dataclass

from opwright.backends.ascend.interface import Tensor
from opwright.backends.ascend.launches import Launches
from opwright.backends.ascend.lowering.kernels import FlatKernel, Formula
from opwright.backends.ascend.lowering.passes import Pass
from opwright.backends.ascend.lowering.requirements import Check

# A tiling key is the sum of these: the base, the variant's number times a step, and each flag that holds.
KEY_BASE = 1000
KEY_STEP = 10
KEY_SMALL = 1
KEY_PADDED = 2
KEY_ZERO = 4
KEY_WALKED = 8
KEY_FUSED = KEY_WALKED + 1


@dataclass(frozen=True)
class Invocation:
    """One pass with its C++. Only a flat pass has a `flat_kernel`, and a sort or a scatter has no formula."""

    of: Pass
    formula: Formula | None
    flat_kernel: FlatKernel | None = None


@dataclass(frozen=True)
class Key:
    flags: int
    title: str
    meaning: str
    invocations: tuple[Invocation, ...]
    tests: tuple[tuple[str, str], ...] = ()  # the name and condition of each test before the host takes a flat key
    zeros: tuple[Tensor, ...] = ()  # the scalar inputs that are known to be 0 under this key
    launches: Launches | None = None  # None for a flat key
    check: Check | None = None
    macro: str = ""
    number: int = 0

    @property
    def is_flat(self) -> bool:
        """Whether the kernel takes its tensors as flat arrays of one size."""
        return self.flags < KEY_WALKED

    @property
    def kernel(self) -> object:
        """What the kernel does under this key. Variants share their keys if that is the same."""
        if self.launches:
            return self.flags, self.check, self.launches.statements
        (run,) = self.invocations
        return self.flags, self.check, run.formula, run.flat_kernel, [operand.place.name for operand in run.of.operands]

    @property
    def tensors(self) -> list[Tensor]:
        """The tensors that the key's passes read or write."""
        places = (place for run in self.invocations for place in run.of.needed)
        return list(dict.fromkeys(place.tensor for place in places if place.tensor))
