"""What an operator takes, as data. It drives the argument checks and whatever else describes the operator."""

import collections
import enum
import inspect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import EmitError
from opwright.ir.node import Input
from opwright.ir.options import AscendOptions

REQUIRED: Any = inspect.Parameter.empty
MOST_CHIP_MEMBERS = 50  # of a list of tensors, as in the vendor's operators on lists
MOST_TRACES = 64

AttributeValue: TypeAlias = Any  # a bool, a number, a str, a dtype, a tuple of such values, or None
# What selects a trace: the value of each static attribute, and then None for each optional input that is left out.
Statics: TypeAlias = tuple[tuple[str, AttributeValue | None], ...]
Ranks: TypeAlias = tuple[int, ...]  # of the tensor inputs that are present
Example: TypeAlias = tuple[tuple[int, ...], ...]  # their shapes in one call


class Role(enum.Enum):
    TENSOR = "Tensor"
    IN_OUT = "InOut"  # a tensor that is updated in place
    SCALAR = "Scalar"  # a number, or a tensor of one element


@dataclass(frozen=True)
class Port:
    """A positional parameter."""

    name: str
    role: Role
    default: float | None = REQUIRED  # a number for a scalar, and None for a tensor that may be left out
    is_list: bool = False  # it stands for each member of a list in turn

    @property
    def is_optional(self) -> bool:
        return self.default is None


@dataclass(frozen=True)
class Attribute:
    """A keyword-only parameter. A static one selects a trace, and any other is a run-time scalar."""

    name: str
    type: type[AttributeValue]  # bool, int, float, str, list or np.dtype
    static: bool
    default: AttributeValue = REQUIRED
    choices: tuple[AttributeValue, ...] = ()  # empty if any value will do
    is_axis: bool = False  # it is static, but one trace holds for all of its values
    is_optional: bool = False  # it may be None
    items: Any = float  # of a list
    takes_any: bool = False  # its type is only a hint for commands, and a call's value is passed on as it is

    def listed(self, default: AttributeValue) -> tuple[AttributeValue, ...]:
        """The values of a static attribute that each get a kernel, unless the user fixes the attribute."""
        if self.is_axis:
            return (-1 if default is REQUIRED else default,)
        if self.choices:
            return self.choices
        if self.type is bool:
            return False, True
        if default is REQUIRED:
            raise EmitError(f"each value of {self.name} is a kernel of its own. Give one, or list them with Literal.")
        return (default,)


@dataclass(frozen=True)
class Signature:
    name: str
    op_type: str
    ports: tuple[Port, ...]
    attributes: tuple[Attribute, ...]
    dtypes: tuple[tuple[DType, ...], ...]  # each combination that is taken, with one dtype for each tensor
    outputs: tuple[str, ...]  # the names that the author chose, if any
    broadcast: bool
    allow_empty: bool
    widen: bool  # whether 16-bit floats are computed in float32
    stated_dtypes: bool  # if not, float64 is among them for the CPU alone
    ascend: AscendOptions
    stated_op_type: bool = False  # if not, it follows from the function's name
    takes_any_dtypes: bool = False  # `dtypes` are then those that are emitted, checked and given to Python's numbers

    @cached_property
    def tensors(self) -> tuple[Port, ...]:
        return tuple(port for port in self.ports if port.role is not Role.SCALAR)

    @cached_property
    def scalars(self) -> tuple[Port, ...]:
        return tuple(port for port in self.ports if port.role is Role.SCALAR)

    @cached_property
    def parameters(self) -> dict[str, Port | Attribute]:
        """Ports and attributes by name, in the order of the definition."""
        both: tuple[Port | Attribute, ...] = (*self.ports, *self.attributes)
        return {parameter.name: parameter for parameter in both}

    @property
    def has_lists(self) -> bool:
        return any(port.is_list or "." in port.name for port in self.ports)

    def present(self, statics: Statics) -> tuple[Port, ...]:
        """The tensor inputs of one trace."""
        return tuple(port for port in self.tensors if (port.name, None) not in statics)

    def rows_with(self, types: Mapping[str, DType]) -> list[tuple[DType, ...]]:
        """The combinations in which the named tensors have these dtypes."""
        names = [port.name for port in self.tensors]
        return [row for row in self.dtypes if types.items() <= dict(zip(names, row, strict=True)).items()]

    def row_of(self, inputs: Iterable[Input]) -> tuple[DType, ...]:
        """The first combination that serves a trace with these inputs."""
        types = {tensor.name: tensor.dtype for tensor in inputs}
        own = tuple(types.get(port.name, scalar_dtype(list(types.values()))) for port in self.tensors)
        return next(iter(self.rows_with(types)), own)

    def traces(self, values: Mapping[str, Sequence[Any]]) -> list[Statics]:
        """The statics of each trace that can be listed. It stops at one more than MOST_TRACES.

        `values` may give the values of a static attribute. For an optional input it may give True for present, and
        None for left out.
        """
        axes: list[list[Statics]] = []
        for attribute in self.attributes:
            if attribute.static:
                choices = values.get(attribute.name) or attribute.listed(attribute.default)
                axes.append([((attribute.name, value),) for value in choices])
        for port in self.tensors:
            if port.is_optional:
                axes.append([() if given else ((port.name, None),) for given in values.get(port.name, [True, None])])
        return [sum(parts, ()) for parts in itertools.islice(itertools.product(*axes), MOST_TRACES + 1)]

    def traces_to_emit(self, values: Mapping[str, Sequence[Any]]) -> list[Statics]:
        traces = self.traces(values)
        if len(traces) > MOST_TRACES:
            raise EmitError(
                f"its attributes select more than {MOST_TRACES} kernels, which is the limit. Fix some values."
            )
        return traces

    def off_cpu(self) -> "Signature":
        """The signature with only the dtypes that back ends other than the CPU take."""
        kept = tuple(row for row in self.dtypes if self.stated_dtypes or dtypes.float64 not in row)
        return replace(self, dtypes=kept)

    def __str__(self) -> str:
        words = [p.name if p.default is REQUIRED else f"{p.name}={p.default!r}" for p in self.parameters.values()]
        if self.attributes:
            words.insert(len(self.ports), "*")
        return f"{self.name}({', '.join(words)})"


def list_lengths(names: Iterable[str]) -> dict[str, int]:
    """The length of each list among these tensors, whose members are NAME.0, NAME.1 and so on."""
    return dict(collections.Counter(name.partition(".")[0] for name in names if "." in name))


def scalar_dtype(types: Sequence[DType]) -> DType:
    """The dtype of the scalar inputs when the tensors have these."""
    return next((dtype for dtype in types if dtype in dtypes.FLOATS), dtypes.float32)
