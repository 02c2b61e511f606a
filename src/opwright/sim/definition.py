"""An operator's own `OpDef`, and the checks of a call against it."""

import copy
import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from opwright import chips
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, ArgumentTypeError, brief, listing
from opwright.sim.tensor_types import BY_NUMBER, FORMATS, NUMBERS, Original, parse_format

OPTIONAL, DYNAMIC = 1, 3
UNDEFINED = 28
_ND = FORMATS["ND"]
_MOST_MEMBERS = 2048  # of a list that is given by its length

_ITEMS = {"bool": (np.bool_, bool | np.bool_), "int": (np.int64, numbers.Integral), "float": (np.float32, numbers.Real)}


def parameter_of(tensor: str) -> str:
    """The input or output to which a tensor belongs: NAME, also for the member NAME.0 of a list."""
    return tensor.partition(".")[0]


def grouped(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """The same tensors, with the members of each list together under its name."""
    found: dict[str, Any] = {}
    for name, tensor in tensors.items():
        whole, is_member, _ = name.partition(".")
        if is_member:
            found.setdefault(whole, []).append(tensor)
        else:
            found[name] = tensor
    return found


class Expected(NamedTuple):
    """Stands for an output. Its shape serves only where the operator's inference gives none."""

    dtype: DType
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Parameter:
    name: str
    option: int
    types: list[int]  # one for each combination
    formats: list[int]
    follows: str  # the input whose dtype it has, if it lists none
    combines: bool  # whether any of `types` goes with any combination
    initial: list[int | float]  # what InitValue fills it with: one value, or one for each combination
    is_computed: bool  # whether the kernel decides its shape
    original: Original | None = None  # if it is stored in another format than that which its caller had

    @property
    def format(self) -> int:
        """ND if it takes that, and otherwise the first that it lists."""
        return _ND if _ND in self.formats or not self.formats else self.formats[0]

    def is_nd(self, combination: int) -> bool:
        return not self.formats or self.formats[combination % len(self.formats)] == _ND

    def names(self, tensors: Collection[str]) -> list[str]:
        """The names of its tensors. The members of a list are NAME.0, NAME.1 and so on."""
        return [name for name in tensors if name.startswith(f"{self.name}.")] or [self.name]


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str  # bool, int, float, string, list_int or list_float
    option: int
    default: list[int] | None  # its bytes

    def decoded_default(self) -> Any:
        data = bytes(self.default or ())
        if self.type == "string":
            return data.decode(errors="replace")
        items = np.frombuffer(data, _ITEMS[self.type.removeprefix("list_")][0]).tolist()
        return items if self.type.startswith("list_") else items[0]

    def encoded(self, op_type: str, value: Any) -> bytes:
        """The value as the host code reads it."""
        if value is None:
            if self.default is None or self.option != OPTIONAL:
                raise ArgumentTypeError(f"{op_type}: the attribute {self.name} ({self.type}) must be given.")
            return bytes(self.default)
        if self.type == "string" and isinstance(value, str):
            return value.encode()
        items = value if self.type.startswith("list_") else [value]
        stored, accepted = _ITEMS.get(self.type.removeprefix("list_"), (None, ()))
        if isinstance(items, list | tuple) and all(isinstance(item, accepted) for item in items):
            try:
                return np.array(items, stored).tobytes()
            except OverflowError:
                pass
        raise ArgumentTypeError(f"{op_type}: {self.name} is {brief(value)}. Pass a value of type {self.type}.")


@dataclass(frozen=True)
class Tensors:
    """The tensors of one call."""

    arrays: Mapping[str, Array]
    expected: Mapping[str, Expected]
    names: list[str]  # also of the members of output lists of which only the length is known

    @property
    def dtypes(self) -> dict[str, DType]:
        """The dtype of each parameter that has a tensor."""
        known: dict[str, Array | Expected] = {**self.arrays, **self.expected}
        return {parameter_of(name): tensor.dtype for name, tensor in known.items()}


def _native(value: Any) -> Array | Expected:
    if isinstance(value, Expected):
        return value
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _parameters(records: list[dict[str, Any]]) -> list[Parameter]:
    """A later record, from a chip's own configuration, replaces an earlier one of the same name."""
    by_name = {record["name"]: record for record in records}
    return [Parameter(**record) for record in by_name.values()]


class Definition:
    """An `OpDef` as it holds for one chip."""

    def __init__(self, record: Mapping[str, Any], soc: str) -> None:
        self.op_type: str = record["op_type"]
        self.socs = [chips.canonical(chip["soc"]) for chip in record["chips"]]
        config: Mapping[str, Any] = {"file": "", "inputs": [], "outputs": []}
        if soc in self.socs:
            config = record["chips"][self.socs.index(soc)]
        self.structs: dict[str, str] = dict(record["structs"])  # the fields of each BEGIN_TILING_DATA_DEF
        self.tilings: dict[str, str] = dict(record["tilings"])  # the struct that is registered under each name
        self.kernel_file: str = config["file"]
        self.inputs = _parameters(record["inputs"] + config["inputs"])
        self.outputs = _parameters(record["outputs"] + config["outputs"])
        self.attributes = [Attribute(**attribute) for attribute in record["attributes"]]

    @property
    def parameters(self) -> list[Parameter]:
        return [*self.inputs, *self.outputs]

    @property
    def lists(self) -> list[str]:
        """The inputs and outputs that are lists of tensors."""
        return [p.name for p in self.parameters if p.option == DYNAMIC]

    def in_formats(self, formats: Mapping[str, str]) -> "Definition":
        """A copy in which these tensors have these formats."""
        self._check_known(formats, [p.name for p in self.parameters], "tensor")

        def in_format(p: Parameter) -> Parameter:
            if p.name not in formats:
                return p
            stored, original = parse_format(p.name, formats[p.name])
            return replace(p, formats=[stored], original=original)

        other = copy.copy(self)
        other.inputs = list(map(in_format, self.inputs))
        other.outputs = list(map(in_format, self.outputs))
        return other

    def tensors(self, given: Mapping[str, Any]) -> Tensors:
        """Arrays get the machine's byte order, and the members of lists the names that `Parameter.names` gives."""
        found: dict[str, Array | Expected | None] = {}
        for name, value in given.items():
            if name not in self.lists:
                found[name] = _native(value)
            else:
                found |= {f"{name}.{place}": member for place, member in enumerate(self._members(name, value))}
        first_list = next((p.names(found) for p in self.inputs if p.option == DYNAMIC and p.name in given), None)
        for name in (p.name for p in self.outputs if p.option == DYNAMIC and p.name not in given):
            if not first_list:
                raise ArgumentTypeError(
                    f"{self.op_type}: the output {name} is a list. Give its members, or to sim its length, as {name}=2."
                )
            found |= {f"{name}.{place}": None for place in range(len(first_list))}
        return Tensors(
            arrays={name: value for name, value in found.items() if isinstance(value, np.ndarray)},
            expected={name: value for name, value in found.items() if isinstance(value, Expected)},
            names=list(found),
        )

    def _members(self, name: str, value: Any) -> list[Array | Expected | None]:
        is_input = name in [p.name for p in self.inputs]
        if not is_input and isinstance(value, int) and 1 <= value <= _MOST_MEMBERS:
            return [None] * value
        members = [_native(member) for member in value] if isinstance(value, list | tuple) else []
        if len({member.dtype for member in members}) != 1:
            length = "" if is_input else f", or its length, from 1 to {_MOST_MEMBERS:,}"
            raise ArgumentTypeError(
                f"{self.op_type}: {name} is {brief(value)}. Pass a list of arrays of one dtype{length}."
            )
        return list(members)

    def implied(self, tensors: Tensors) -> dict[str, int]:
        """By GE's convention, an attribute N is the length of the first list among the inputs."""
        lengths = [len(p.names(tensors.names)) for p in self.inputs if p.option == DYNAMIC]
        return {a.name: lengths[0] for a in self.attributes if (a.name, a.type) == ("N", "int") and lengths}

    def combinations(self, given: Mapping[str, DType]) -> list[dict[str, int]]:
        """Each dtype combination that fits the `given` tensors: a CANN number for every input and output."""
        parameters = self.parameters
        known = {name: NUMBERS.get(dtype, UNDEFINED) for name, dtype in given.items()}
        rows = []
        for place in range(max([1, *(len(parameter.types) for parameter in parameters)])):
            row: dict[str, int] = {}
            for p in parameters:
                if p.combines and known.get(p.name) in p.types:
                    row[p.name] = known[p.name]
                else:
                    row.setdefault(p.name, p.types[place % len(p.types)] if p.types else row.get(p.follows, UNDEFINED))
            rows.append(row)
        if fitting := [row for row in rows if all(row[name] == number for name, number in known.items())]:
            return fitting
        have = listing([f"{name} is {dtype}" for name, dtype in given.items()], "and")
        supported = [row for row in rows if all(number in BY_NUMBER for number in row.values())]
        takes = dict.fromkeys(", ".join(BY_NUMBER[row[name]].name for name in given) for row in supported)
        raise ArgumentTypeError(f"{self.op_type}: {have}, but it takes {listing([f'({row})' for row in takes])}.")

    def check_names(self, tensors: Mapping[str, object], attributes: Mapping[str, object]) -> None:
        self._check_known(tensors, [p.name for p in self.parameters], "tensor")
        self._check_known(attributes, [a.name for a in self.attributes], "attribute")
        if missing := [p.name for p in self.inputs if p.name not in tensors and p.option != OPTIONAL]:
            raise ArgumentTypeError(f"{self.op_type}: {listing(missing, 'and')} must be given.")

    def _check_known(self, given: Collection[str], declared: list[str], what: str) -> None:
        if unknown := [name for name in given if name not in declared]:
            raise ArgumentError(
                f"{self.op_type} has no {what} {unknown[0]!r}. It has {listing(declared, 'and') or 'none'}."
            )
