"""Each chip's sizes and rules, as data. Pages are those under `docs/zh/api` in the public repository asc-devkit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from opwright.chips.costs import SPEEDS_910, SPEEDS_950, Speeds
from opwright.chips.instructions import ARCH_2201, ARCH_3510
from opwright.errors import ArgumentError, brief, listing

QUEUE_EVENTS = 8  # the events between two pipes, which limit the queues' buffers at one position; the page of TQue

_KIB = 1024


class CubeMemories(NamedTuple):
    """The bytes in each memory of a cube core."""

    l1: int
    l0a: int
    l0b: int
    l0c: int
    bias_table: int
    fixpipe: int


@dataclass(frozen=True)
class Chip:
    name: str
    product: str  # as the vendor's documents name it
    architecture: int
    macros: tuple[tuple[str, int], ...]  # which the vendor's compiler defines for a kernel
    folders: tuple[str, ...]  # where an operator keeps sources for this architecture alone
    vector_cores: int
    ub_bytes: int  # the unified buffer of each core
    cube: CubeMemories
    withheld_ub_bytes: int  # which GetCoreMemSize leaves out; asc-devkit's platform_ascendc.cpp
    instructions: frozenset[str]  # each with a dtype or a combination that it takes, as "Add float16"
    approximate_reciprocals: bool  # the pages of Reciprocal and Rsqrt
    flushes_subnormals: bool  # in Exp, Ln, Sqrt, Rsqrt, Div and Reciprocal, unless configured not to; their pages
    nan_is_unequal: bool  # whether Compare's NE holds for NaN; the table of boundary values
    select_needs_spare_ub: bool  # the page of Select
    # Whether Compare drops the elements after the last whole repeat. 3510 computes them, though its page forbids
    # such a count.
    compares_whole_repeats: bool
    counts_through_mask: bool  # the page 接口内设置Mask: a count is a use of the mask register
    has_registers: bool  # the register API and SIMT
    speeds: Speeds
    system_workspace: int = 16 * 2**20

    @property
    def cube_cores(self) -> int:
        """Each cube core has two vector cores beside it."""
        return (self.vector_cores + 1) // 2

    @property
    def figures(self) -> str:
        """The chip's sizes, in the order in which the simulator's C++ reads them."""
        l2_bytes = int(self.speeds.l2_mb * 1e6 / 2**20 + 0.5) * 2**20  # rounded to whole MiB
        numbers = self.architecture, self.vector_cores, self.ub_bytes, self.system_workspace, *self.cube, l2_bytes
        return " ".join(map(str, numbers))


# The 910B2's and the 910_9382's figures are from CANN 8.1's `platform_config`, and the 950's from ops-math's tests.
_910B = Chip(
    name="ascend910b",
    product="Atlas A2 series",
    architecture=2201,
    macros=(("__CCE_AICORE__", 220), ("__DAV_C220_VEC__", 1)),
    folders=("arch22", "arch32"),
    vector_cores=48,
    ub_bytes=192 * _KIB,
    cube=CubeMemories(l1=512 * _KIB, l0a=64 * _KIB, l0b=64 * _KIB, l0c=128 * _KIB, bias_table=_KIB, fixpipe=2 * _KIB),
    withheld_ub_bytes=256,
    instructions=ARCH_2201,
    approximate_reciprocals=True,
    flushes_subnormals=False,
    nan_is_unequal=False,
    select_needs_spare_ub=True,
    compares_whole_repeats=True,
    counts_through_mask=True,
    has_registers=False,
    speeds=SPEEDS_910,
)
_950 = Chip(
    name="ascend950",
    product="Ascend 950PR and 950DT",
    architecture=3510,
    macros=(("__CCE_AICORE__", 310), ("__DAV_C310__", 1)),
    folders=("arch35",),
    vector_cores=64,
    ub_bytes=248 * _KIB,
    cube=CubeMemories(
        l1=512 * _KIB, l0a=64 * _KIB, l0b=64 * _KIB, l0c=256 * _KIB, bias_table=4 * _KIB, fixpipe=4 * _KIB
    ),
    withheld_ub_bytes=0,
    instructions=ARCH_3510,
    approximate_reciprocals=False,
    flushes_subnormals=True,
    nan_is_unequal=True,
    select_needs_spare_ub=False,
    compares_whole_repeats=False,
    counts_through_mask=False,
    has_registers=True,
    speeds=SPEEDS_950,
)
CHIPS = {chip.name: chip for chip in (_910B, replace(_910B, name="ascend910_93", product="Atlas A3 series"), _950)}


def canonical(soc: str) -> str:
    """The name under which a chip stands in CHIPS. Older operators know the 950 as ascend910_95."""
    return soc.lower().replace("ascend910_95", "ascend950")


def chip(soc: str, cores: int | None = None, ub_bytes: int | None = None) -> Chip:
    """The named chip, with the figures of the user's own card where they are given."""
    if (found := CHIPS.get(canonical(str(soc)))) is None:
        raise ArgumentError(f"soc is {brief(soc)}. Pass {listing(list(CHIPS))}.")
    for name, value, most in (("cores", cores, 1024), ("ub_bytes", ub_bytes, 2**22)):
        if value is not None and not (isinstance(value, int) and 1 <= value <= most):
            raise ArgumentError(f"{name} is {brief(value)}. Pass an int from 1 to {most:,}.")
    return replace(found, vector_cores=cores or found.vector_cores, ub_bytes=ub_bytes or found.ub_bytes)


def common(chips: Sequence[Chip]) -> Chip:
    """What code for all of `chips` may rely on."""
    return replace(
        chips[0],
        name=listing(list(dict.fromkeys(chip.name for chip in chips))),
        folders=tuple(folder for folder in chips[0].folders if all(folder in chip.folders for chip in chips)),
        cube=CubeMemories(*map(min, zip(*(chip.cube for chip in chips), strict=True))),
        instructions=frozenset.intersection(*(chip.instructions for chip in chips)),
        approximate_reciprocals=any(chip.approximate_reciprocals for chip in chips),
        flushes_subnormals=any(chip.flushes_subnormals for chip in chips),
        nan_is_unequal=all(chip.nan_is_unequal for chip in chips),
        select_needs_spare_ub=any(chip.select_needs_spare_ub for chip in chips),
        has_registers=all(chip.has_registers for chip in chips),
    )
