"""An operator's own `OpDef`, and the checks of a call against it."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from opwright import chips
from opwright.chips.data_types import BY_NUMBER
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError, ArgumentTypeError, brief, listing
from opwright.sim.toolchain import BuildError

OPTIONAL, DYNAMIC = 1, 3
UNDEFINED = 28
_ND = 2


_ITEMS = {"bool": (np.bool_, bool | np.bool_), "int": (np.int64, numbers.Integral), "float": (np.float32, numbers.Real)}


@dataclass(frozen=True)
class Parameter:
    name: str
    option: int
    types: list[int]  # one for each combination
    formats: list[int]
    follows: str  # the input whose dtype it has, if it lists none
    combines: bool  # whether any of `types` goes with any combination
    initial: list[int | float]  # what InitValue fills it with: one value, or one for each combination

    @property
    def format(self) -> int:
        """ND if it takes that, and otherwise the first that it lists."""
        return _ND if _ND in self.formats or not self.formats else self.formats[0]

    def names(self, arrays: Mapping[str, Array]) -> list[str]:
        """The names of its tensors. The members of a list are NAME.0, NAME.1 and so on."""
        return [name for name in arrays if name.startswith(f"{self.name}.")] or [self.name]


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


def _native(value: Any) -> Array:
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


class Definition:
    """An `OpDef` as it holds for one chip."""

    def __init__(self, record: Mapping[str, Any], soc: str) -> None:
        self.op_type: str = record["op_type"]
        self.socs = [chips.canonical(chip["soc"]) for chip in record["chips"]]
        config: Mapping[str, Any] = (
            record["chips"][self.socs.index(soc)] if soc in self.socs else {"file": "", "inputs": [], "outputs": []}
        )
        self.structs: dict[str, str] = dict(record["structs"])  # the fields of each BEGIN_TILING_DATA_DEF
        self.tilings: dict[str, str] = dict(record["tilings"])  # the struct that is registered under each name
        self.kernel_file: str = config["file"]
        self.inputs, self.outputs = (
            [Parameter(**p) for p in ({p["name"]: p for p in record[side] + config[side]}).values()]
            for side in ("inputs", "outputs")
        )
        self.attributes = [Attribute(**attribute) for attribute in record["attributes"]]
        for parameter in self.outputs:
            if parameter.option == DYNAMIC:
                raise BuildError(
                    f"{self.op_type}: the output {parameter.name} is a list, which the simulator does not model."
                )

    @property
    def lists(self) -> list[str]:
        """The inputs that are lists of tensors."""
        return [p.name for p in self.inputs if p.option == DYNAMIC]

    def arrays(self, tensors: Mapping[str, Any]) -> dict[str, Array]:
        """Each tensor in the machine's byte order, under the name that `Parameter.names` gives."""
        arrays = {}
        for name, value in tensors.items():
            if name not in self.lists:
                arrays[name] = _native(value)
                continue
            members = [_native(member) for member in value] if isinstance(value, list | tuple) else []
            if len({member.dtype for member in members}) != 1:
                raise ArgumentTypeError(
                    f"{self.op_type}: {name} is {brief(value)}. Pass a list of arrays of one dtype."
                )
            arrays |= {f"{name}.{place}": member for place, member in enumerate(members)}
        return arrays

    def combinations(self, given: Mapping[str, DType]) -> list[dict[str, int]]:
        """Each dtype combination that fits the `given` tensors: a CANN number for every input and output."""
        parameters = [*self.inputs, *self.outputs]
        known = {
            name: next((n for n, t in BY_NUMBER.items() if t == dtype), UNDEFINED) for name, dtype in given.items()
        }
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
        takes = {
            ", ".join(str(BY_NUMBER[row[name]]) for name in given): None
            for row in rows
            if {*row.values()} <= {*BY_NUMBER}
        }
        raise ArgumentTypeError(f"{self.op_type}: {have}, but it takes {listing([f'({row})' for row in takes])}.")

    def check_names(self, tensors: Mapping[str, object], attributes: Mapping[str, object]) -> None:
        for given, declared, what in [
            (tensors, [p.name for p in (*self.inputs, *self.outputs)], "tensor"),
            (attributes, [a.name for a in self.attributes], "attribute"),
        ]:
            if unknown := [name for name in given if name not in declared]:
                raise ArgumentError(
                    f"{self.op_type} has no {what} {unknown[0]!r}. It has {listing(declared, 'and') or 'none'}."
                )
        if missing := [p.name for p in self.inputs if p.name not in tensors and p.option != OPTIONAL]:
            raise ArgumentTypeError(f"{self.op_type}: {listing(missing, 'and')} must be given.")
