"""The operators that CANN ships, which an installed package of the same op type takes the place of."""

import functools
from importlib import resources


def has(op_type: str) -> bool:
    """Whether CANN has that op type, or the aclnn function that it would be given."""
    return op_type in _names()


@functools.cache
def _names() -> frozenset[str]:
    lines = resources.files("opwright.backends.ascend.project").joinpath("built_in_types.txt").read_text().splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
