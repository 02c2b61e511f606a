"""Options for one back end. They shape its code, and never change a result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from opwright.errors import ArgumentError, brief


@dataclass(frozen=True, eq=False)
class AscendOptions:
    """How an element-wise operator's Ascend C kernel divides its work.

    Args:
        core_elements: A core is launched for each this many elements, up to all of the chip's.
        pad: Fills a ragged tail up to 32 bytes, in kernel variants of their own. It gives the value for each input
            that is not to be filled with 0. A 64-bit input always is.
        often_zero: A scalar input. Further kernel variants serve calls in which the host sees that it is 0.
        fixed_split: Always this many blocks, with at least this many tiles each, as in the vendor's tutorials.
    """

    core_elements: int = 2048
    pad: Mapping[str, float] = field(default_factory=dict)
    often_zero: str | None = None
    fixed_split: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        def are_counts(*values: object) -> bool:
            return all(type(value) is int and 0 < value < 2**16 for value in values)

        pad, split = self.pad, self.fixed_split
        is_valid_pad = isinstance(pad, Mapping) and all(isinstance(value, int | float) for value in pad.values())
        is_valid_split = split is None or (isinstance(split, tuple) and len(split) == 2 and are_counts(*split))
        for name, valid, fix in [
            ("core_elements", are_counts(self.core_elements), "an int from 1 to 65,535"),
            ("pad", is_valid_pad, "a dict from an input's name to a number"),
            ("fixed_split", is_valid_split, "a tuple (blocks, tiles) of ints from 1 to 65,535"),
            ("fixed_split", not (split and (pad or self.often_zero)), "neither pad nor often_zero with it"),
        ]:
            if not valid:
                raise ArgumentError(f"AscendOptions: {name} is {brief(getattr(self, name))}. Pass {fix}.")
        object.__setattr__(self, "pad", MappingProxyType(dict(pad)))
