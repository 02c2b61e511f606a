"""The calls that a project is asked to serve, and the traces that serve them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from opwright.dtypes import DType
from opwright.errors import ArgumentTypeError
from opwright.ir import reference
from opwright.ir.program import Program
from opwright.ir.signature import AttributeValue, Example, Signature, Statics, list_lengths


class Wanted(NamedTuple):
    """One call, without its elements. A project that serves it serves every call with the same program."""

    types: Mapping[str, DType]  # of the tensors that it is given
    statics: Statics
    example: Example
    numbers: Mapping[str, AttributeValue] = {}  # its other attributes and its scalar inputs

    def as_calls_of(self, signature: Signature) -> list["Wanted"]:
        """One for each place in its lists if the signature stands for one member, and otherwise just itself."""
        if any(port.is_list for port in signature.ports):
            return self._by_member()
        attributes = tuple(pair for pair in self.statics if pair[0] not in {port.name for port in signature.ports})
        left_out = tuple((port.name, None) for port in signature.tensors if port.name not in self.types)
        return [self._replace(statics=attributes + left_out)]

    def _by_member(self) -> list["Wanted"]:
        lengths = list_lengths(self.types)
        tensors, found = dict(zip(self.types, self.example, strict=True)), []
        for place in range(max(lengths.values(), default=1)):
            own = {name.partition(".")[0]: name for name in tensors if name.partition(".")[2] in ("", str(place))}
            types = {whole: self.types[name] for whole, name in own.items()}
            found.append(self._replace(types=types, example=tuple(tensors[name] for name in own.values())))
        if mixed := [name for name in lengths if len({each.types[name] for each in found}) > 1]:
            raise ArgumentTypeError(f"the members of {mixed[0]} differ in dtype. On a chip, pass a list of one dtype.")
        return found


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
