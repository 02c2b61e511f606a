"""The calls that a project is asked to serve, and the traces that serve them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from opwright.dtypes import DType
from opwright.errors import ArgumentTypeError
from opwright.ir import reference
from opwright.ir.program import Program
from opwright.ir.signature import AttributeValue, Example, Signature, Statics, list_lengths


class CallSpec(NamedTuple):
    """One call, without its elements. A project that serves it serves every call with the same program."""

    types: Mapping[str, DType]  # of the tensors that it is given
    statics: Statics
    example: Example
    numbers: Mapping[str, AttributeValue] = {}  # its other attributes and its scalar inputs

    def as_calls_of(self, signature: Signature) -> list["CallSpec"]:
        """The call, split into one for each member of its lists if `signature` is that of one member."""
        if any(port.is_list for port in signature.ports):
            return self._by_member()
        ports = {port.name for port in signature.ports}
        attributes = tuple((name, value) for name, value in self.statics if name not in ports)
        left_out = tuple((port.name, None) for port in signature.tensors if port.name not in self.types)
        return [self._replace(statics=attributes + left_out)]

    def _by_member(self) -> list["CallSpec"]:
        lengths = list_lengths(self.types)
        tensors = dict(zip(self.types, self.example, strict=True))
        found = []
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
    call: CallSpec | None = None  # the call that it was made for, if any
    modes: tuple[int, ...] = ()  # the indices in `Interface.rows` of the dtypes that it has a program for

    @property
    def example(self) -> Example | None:
        return self.call.example if self.call else None


def open_attributes(program: Program) -> set[str]:
    """The attributes for which `program` serves other values than it was traced with."""
    return {a.name for a in program.signature.attributes if not a.static or (a.is_axis and program.ranks is None)}


def serves(program: Program, traced_for: Statics, statics: Statics, example: Example) -> bool:
    """Whether `program` serves a call that has its dtypes, these `statics` and the shapes of `example`."""
    free = open_attributes(program)
    own, other = ([pair for pair in each if pair[0] not in free] for each in (traced_for, statics))
    values = dict(statics)
    if repr(own) != repr(other) or any(type(values[n]) is not type(v) for n, v in traced_for if n in free):
        return False
    if program.ranks is not None and not (program.ranks == tuple(map(len, example)) and program.serves(example)):
        return False
    truths = reference.evaluate(program.premises, {name: value for name, value in statics if value is not None})
    return all(truths[premise] for premise in program.premises)
