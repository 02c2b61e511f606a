"""The calls that a project is asked to serve, and the traces that serve them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from opwright.dtypes import DType
from opwright.ir import reference
from opwright.ir.program import Program
from opwright.ir.signature import AttributeValue, Example, Statics


class Wanted(NamedTuple):
    """One call, without its elements. A project that serves it serves every call with the same program."""

    types: Mapping[str, DType]  # of the tensors that it is given
    statics: Statics
    example: Example
    numbers: Mapping[str, AttributeValue] = {}  # its other attributes and its scalar inputs


@dataclass(frozen=True, eq=False)
class Trace:
    statics: Statics
    wanted: Wanted | None = None  # the call that it was made for, if any
    modes: tuple[int, ...] = ()  # the places of the combinations of dtypes that it has a program for

    @property
    def example(self) -> Example | None:
        return self.wanted.example if self.wanted else None


def open_attributes(program: Program) -> set[str]:
    """Those whose other values it serves too."""
    return {a.name for a in program.signature.attributes if not a.static or (a.is_axis and program.ranks is None)}


def serves(program: Program, traced_for: Statics, statics: Statics, example: Example) -> bool:
    """Whether a call with the program's dtypes has that program."""
    free = open_attributes(program)
    own, other = ([pair for pair in each if pair[0] not in free] for each in (traced_for, statics))
    values = dict(statics)
    if repr(own) != repr(other) or any(type(values[n]) is not type(v) for n, v in traced_for if n in free):
        return False
    if program.ranks is not None and not (program.ranks == tuple(map(len, example)) and program.serves(example)):
        return False
    truths = reference.evaluate(program.premises, {name: value for name, value in statics if value is not None})
    return all(truths[premise] for premise in program.premises)
