"""Matches a call's arguments to a signature and checks them. An operator that calls another goes through it too."""

import enum
import functools
import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import ArgumentError, ArgumentTypeError, brief, listing
from opwright.ir import reference
from opwright.ir.node import Parameter
from opwright.ir.program import Program, Requirement
from opwright.ir.shapes import Shapes
from opwright.ir.signature import REQUIRED, Attribute, AttributeValue, Signature, Statics, scalar_dtype
from opwright.ir.walks import walk
from opwright.runtime import torch_tensors

MOST_ITEMS = 4096
_DEEPEST = 4  # lists within lists
_WANTED: dict[type, str] = {bool: "True or False", int: "an int of at most 64 bits", float: "a number", str: "a str"}


def bind(signature: Signature, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, Any]:
    """The value of each parameter, by name. `out` is left to the caller."""

    def refusal(reason: str) -> ArgumentTypeError:
        return ArgumentTypeError(f"{signature.name}: {reason}. Call it as {signature}.")

    if len(args) > len(signature.ports):
        raise refusal(f"{len(args)} positional arguments were given, but it takes {len(signature.ports)}")
    given = {port.name: value for port, value in zip(signature.ports, args, strict=False)}
    for name, value in kwargs.items():
        if name in given:
            raise refusal(f"{name} was given twice")
        if name not in signature.parameters and name != "out":
            raise refusal(f"it has no argument named {name!r}")
        given[name] = value
    values = {name: given.get(name, parameter.default) for name, parameter in signature.parameters.items()}
    if missing := [name for name, value in values.items() if value is REQUIRED]:
        raise refusal(f"{listing(missing, 'and')} must be given")
    return values


def statics(signature: Signature, values: Mapping[str, object]) -> Statics:
    """The attributes that select a trace, and the inputs that are left out."""
    chosen = ((a.name, attribute(signature, a, values[a.name])) for a in signature.attributes if a.static)
    return *chosen, *((p.name, None) for p in signature.tensors if p.is_optional and values[p.name] is None)


def run_time_numbers(signature: Signature, values: Mapping[str, object]) -> dict[str, Any]:
    """The scalar inputs, and the attributes that are not static."""
    scalars = {port.name: number(signature, port.name, values[port.name]) for port in signature.scalars}
    return scalars | {a.name: attribute(signature, a, values[a.name]) for a in signature.attributes if not a.static}


def attribute(signature: Signature, declared: Attribute, value: Any) -> AttributeValue:
    """`value` as the attribute's own type."""
    if declared.takes_any:
        return frozen(f"{signature.name}: {declared.name}", value)
    if value is None and declared.is_optional:
        return None
    if declared.type is list:
        return _list(signature, declared, value)
    if declared.type is np.dtype:
        return _dtype(signature, declared, value)
    name = declared.name
    result = value.item() if isinstance(value, np.generic) else value
    wanted = listing([repr(choice) for choice in declared.choices]) or _WANTED.get(declared.type)
    complaint = f"{signature.name}: {name} is {brief(value)}. Pass {wanted}."
    if declared.type is float:
        result = number(signature, name, value)
    elif not isinstance(result, declared.type) or (declared.type is int and isinstance(result, bool)):
        raise ArgumentTypeError(complaint)
    if declared.choices and result not in declared.choices:
        raise ArgumentError(complaint)
    if declared.type is int and not -(2**63) <= operator.index(result) < 2**63:
        raise ArgumentError(complaint)
    return result


def _list(signature: Signature, declared: Attribute, value: Any) -> tuple[AttributeValue, ...]:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(items, list | tuple | range) or len(items) > MOST_ITEMS:
        wanted = f"a list of at most {MOST_ITEMS:,} {declared.items.__name__}s"
        raise ArgumentTypeError(f"{signature.name}: {declared.name} is {brief(value)}. Pass {wanted}.")
    each = (Attribute(f"{declared.name}[{place}]", declared.items, True) for place in range(len(items)))
    return tuple(attribute(signature, one, item) for one, item in zip(each, items, strict=True))


def _dtype(signature: Signature, declared: Attribute, value: Any) -> DType:
    if (dtype := dtypes.parse(value)) is None:
        raise ArgumentTypeError(
            f"{signature.name}: {declared.name} is {brief(value)}. Pass a dtype, such as ow.float32."
        )
    return dtype


class FrozenList(tuple[Any, ...]):
    """A list that can be hashed. `thawed` makes it a list again for the operator's function."""

    def __repr__(self) -> str:
        return repr(list(self))


def frozen(label: str, value: Any, depth: int = 0) -> AttributeValue:
    """An attribute's value in an immutable form, whose `repr` differs from that of any other value."""
    if isinstance(value, list | tuple) and len(value) <= MOST_ITEMS and depth < _DEEPEST:
        kind = FrozenList if isinstance(value, list | FrozenList) else tuple
        return kind(frozen(label, item, depth + 1) for item in value)
    if isinstance(value, np.generic):
        return value.item()
    is_of_pytorch = type(value).__module__ == "torch" and not torch_tensors.is_tensor(value)
    if value is None or isinstance(value, int | float | str | enum.Enum) or (is_of_pytorch and "0x" not in repr(value)):
        return value
    raise ArgumentTypeError(
        f"{label} is or holds {brief(value)}. Pass a number, a str, a dtype, None, or a list of at most "
        f"{MOST_ITEMS:,} of those. Pass tensors one by one or in a list, and not in a dict or an object."
    )


def thawed(value: AttributeValue) -> Any:
    """The value that `frozen` was given, with its lists as lists again."""
    if not isinstance(value, tuple):
        return value
    kind = list if isinstance(value, FrozenList) else tuple
    return kind(map(thawed, value))


def interned(value: AttributeValue) -> AttributeValue:
    """The one object for equal values, since shortcuts know a static attribute by its identity."""
    return _first_with(repr(value), value)


@functools.lru_cache(maxsize=4096)
def _first_with(text: str, value: AttributeValue) -> AttributeValue:
    return value


def number(signature: Signature, name: str, value: Any) -> float:
    """The value of a number, or of a tensor of one element."""
    prefix = f"{signature.name}: {name}"
    fix = "Pass a number, or a tensor of one element."
    if torch_tensors.is_tensor(value):
        value = torch_tensors.view(prefix, value, written=False)
    if isinstance(value, list | tuple) and len(value) == 1:
        (value,) = value
    if isinstance(value, np.ndarray | np.generic) and dtypes.parse(value.dtype.name):
        if value.size != 1:
            raise ArgumentError(f"{prefix} has shape {value.shape}. {fix}")
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ArgumentTypeError(f"{prefix} is {brief(value)}. {fix}")
    try:
        return float(value)
    except OverflowError:
        raise ArgumentError(f"{prefix} is too large for a float64. {fix}") from None


def choose_dtypes(signature: Signature, offered: Mapping[str, tuple[DType, bool]]) -> tuple[DType, ...]:
    """The signature's combination for the tensors that are present. Each has a dtype, and may be weak.

    A weak tensor is a list or a number, which has no dtype of its own. It takes any of its kind or a higher one.
    """
    tensors = list(offered.values())
    given = [dtype for dtype, _ in offered.values()]
    places = [place for place, port in enumerate(signature.tensors) if port.name in offered]
    taken = list(dict.fromkeys(tuple(row[place] for place in places) for row in signature.dtypes))

    def fits(row: Sequence[DType]) -> bool:
        return all(
            dtypes.kind(have) <= dtypes.kind(want) if is_weak else have == want
            for (have, is_weak), want in zip(tensors, row, strict=True)
        )

    def closeness(row: Sequence[DType]) -> list[tuple[bool, bool, int]]:
        return [(want == have, want in dtypes.FLOATS, want.itemsize) for have, want in zip(given, row, strict=True)]

    if rows := [row for row in taken if fits(row)]:
        return max(rows, key=closeness)
    if signature.takes_any_dtypes and all(dtype in dtypes.ALL for dtype in given):
        own = scalar_dtype([dtype for dtype, is_weak in tensors if not is_weak])
        return tuple(own if is_weak and dtype in dtypes.FLOATS else dtype for dtype, is_weak in tensors)
    have = listing([f"{name} is {dtype}" for name, dtype in zip(offered, given, strict=True)], "and")
    if signature.takes_any_dtypes:
        takes = "floats of at most 64 bits, integers and bools"
    elif all(len(set(row)) == 1 for row in taken):
        takes = listing([row[0].name for row in taken]) + (", the same for all" if len(given) > 1 else "")
    else:
        takes = listing([f"({', '.join(dtype.name for dtype in row)})" for row in taken])
    raise ArgumentTypeError(f"{signature.name}: {have}, but it takes {takes}. Convert with .astype() or .to().")


def check_requirements(
    program: Program, numbers: Mapping[str, float], shapes: Shapes, only: Sequence[Requirement] | None = None
) -> None:
    """Evaluates the requirements in Python, for callers that have no compiled guard."""
    requirements = program.requirements if only is None else only
    found = reference.evaluate([requirement.condition for requirement in requirements], numbers, shapes)
    for requirement in requirements:
        if not found[requirement.condition]:
            raise unmet(program.signature, requirement, numbers)


def unmet(signature: Signature, requirement: Requirement, numbers: Mapping[str, float]) -> ArgumentError:
    """The error for a call that fails a requirement."""

    def described(node: Parameter) -> str:
        value = numbers[node.name]
        vanishes = value != 0 and dtypes.convert(value, node.dtype) == 0
        shown = f"{value:.8g}" if isinstance(value, float) else value
        return f"{node.name} is {shown}" + (f", which is 0 in {node.dtype}" if vanishes else "")

    have = listing([described(node) for node in walk([requirement.condition]) if isinstance(node, Parameter)], "and")
    return ArgumentError(
        f"{signature.name}: {have or 'the shapes do not fit'}, but {requirement.text} is required. Nothing was updated."
    )
