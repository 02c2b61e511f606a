"""A case as its file states it, and the readers of the values that all the formats of case files have."""

import difflib
import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opwright import dtypes
from opwright.check.cases import COMPLEX, Given, Values
from opwright.check.tables import literal
from opwright.dtypes import DType
from opwright.errors import brief
from opwright.sim import tensor_types
from opwright.spelling import plain

Stated = Given | list[Given] | None  # a tensor, a list of them, or an omitted one

# The dtypes of CANN and PyTorch that Opwright lacks, by their `plain` names. Any other is a slip of the pen.
OTHER_DTYPES = re.compile(
    r"(torch|dt)?(complex(32|64|128)?|c(32|64|128)|c(half|float|double)|(float|fp)[468](e\dm\d(fn|fnuz|fnu)?)?(x2)?"
    r"|hif(loat|p)?[48]|hf32|u?int[124]|qu?int(8|16|32)|string|resource|variant|dual)"
)
_ACLNN_REDUCTIONS = ("none", "mean", "sum", "batchmean")


@dataclass(frozen=True)
class Listed:
    """A case as its file states it. An input that is omitted is None, and a number's name may be empty."""

    name: str
    operator: str = ""
    tensors: Sequence[Stated] = ()
    numbers: Sequence[tuple[str, Any]] = ()
    socs: Sequence[str] = ()  # a leading "-" excludes one
    skipped: str = ""
    tensor_names: Sequence[str] = ()  # as far as the file names them
    outputs: Sequence[Stated] = ()  # of which only the dtypes and shapes count
    formats: tuple[Sequence[str], Sequence[str]] = (), ()  # of the tensors, and of the outputs
    place: str = ""  # the file, and where in it


class UnsupportedError(Exception):
    """A case is well formed, and cannot be run here."""


@functools.cache
def check_spelling(keys: tuple[str, ...], known: tuple[str, ...]) -> None:
    """Unknown columns and keys are passed over, so a misspelt one would silently leave its default."""
    others = [key for key in keys if key not in map(plain, known)]
    for name in known:
        if plain(name) not in keys and (near := difflib.get_close_matches(plain(name), others, 1, 0.88)):
            raise ValueError(f"{near[0]!r} looks like a misspelt {name}")


def cell(row: Mapping[str, str], column: str) -> Any:
    try:
        return literal(row.get(plain(column), ""))
    except ValueError as error:
        raise ValueError(f"in {column}, {error}") from None


def from_aclnn(numbers: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """That interface numbers the reductions, which operators name."""
    named = {str(number): word for number, word in enumerate(_ACLNN_REDUCTIONS)}
    return [
        (name, named.get(str(_whole(value)), value) if plain(name) == "reduction" else value) for name, value in numbers
    ]


def tensors_of(shapes: Any, types: Any, ranges: Any, values: Callable[[Any, DType], Values]) -> list[Stated]:
    """One shape, dtype or range may stand bare. The last dtype and range serve any further tensors."""
    if shapes is None or types in (None, []):
        raise ValueError("its shapes or dtypes are missing")
    shapes, types = as_list(_whole(shapes)), as_list(types)
    if len(types) == 1 and all(isinstance(length, int) for length in shapes):
        shapes = [shapes]
    ranges = ranges if _is_nested(ranges) else [ranges]
    tensors: list[Stated] = []
    for place, shape in enumerate(shapes):
        spelling, bounds = item_at(types, place), item_at(ranges, place)
        if _is_nested(shape):
            spellings, members_bounds = as_list(spelling), bounds if _is_nested(bounds) else [bounds]
            tensors.append(
                [_tensor(s, item_at(spellings, k), item_at(members_bounds, k), values) for k, s in enumerate(shape)]
            )
        else:
            tensors.append(None if shape is None else _tensor(shape, spelling, bounds, values))
    return tensors


def _tensor(shape: Any, spelling: Any, bounds: Any, values: Callable[[Any, DType], Values]) -> Given:
    if not all(type(length) is int for length in as_list(shape)):
        raise ValueError(f"the shape {brief(shape)} is not a list of whole numbers")
    if min(as_list(shape), default=0) < 0 or len(as_list(shape)) > 32 or math.prod(as_list(shape)) >= 2**56:
        raise UnsupportedError(f"its shape {brief(shape)} is unknown or too large")
    if (dtype := tensor_types.parse(spelling)) is None or dtype not in (*dtypes.ALL, *COMPLEX):
        if OTHER_DTYPES.fullmatch(plain(spelling)):
            raise UnsupportedError(f"Opwright has no dtype {brief(spelling)}")
        raise ValueError(no_dtype(spelling))
    return Given(dtype, tuple(as_list(shape)), *values(bounds, dtype))


def _is_nested(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, list) for item in value)


def item_at(column: Sequence[Any], place: int) -> Any:
    """The last item serves any further places."""
    return column[min(place, len(column) - 1)] if column else None


def no_dtype(spelling: object) -> str:
    near = difflib.get_close_matches(plain(spelling), [dtype.name for dtype in dtypes.ALL], 1, 0)
    return f"{brief(spelling)} is no dtype (the nearest is {near[0]})"


def _whole(value: Any) -> Any:
    """Lengths that were saved as 8.0 or as "8" become ints."""
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(float(value)) if re.fullmatch(r" *-?\d{1,15}(\.0*)? *", str(value)) else value


def bounds_of(given: Any, usual: tuple[float, float]) -> tuple[float, ...]:
    """The lower and the upper one, and any further values."""
    numbers = as_list(given) or [None]
    numbers = numbers * 2 if len(numbers) == 1 else numbers
    pair = sorted(default if n is None else number_of(n) for n, default in zip(numbers, usual, strict=False))
    return *pair, *(number_of(n) for n in numbers[2:] if n is not None)


def with_extras(numbers: tuple[float, ...]) -> Values:
    """A bound that is not finite is a value that must appear."""
    finite = [n for n in numbers[:2] if math.isfinite(n)]
    if repr(numbers[0]) == repr(numbers[1]) or len(finite) == 2:
        return "uniform", numbers
    bounds = numbers[:2] if not any(map(math.isnan, numbers[:2])) else (*finite, *finite) or (-2, 2)
    return "uniform", (*bounds, *(n for n in numbers[:2] if not math.isfinite(n)), *numbers[2:])


def number_of(value: Any) -> float:
    if isinstance(value, list | dict):
        raise UnsupportedError(f"its range has {brief(value)} where a number belongs")
    try:
        return value if type(value) is int and abs(value) < 2**64 else float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{brief(value)} is not a number") from None


def named_values(attributes: Any) -> list[tuple[str, Any]]:
    if not isinstance(attributes or {}, dict):
        raise ValueError(f"the attributes {brief(attributes)} are not a dict")
    return [(str(name), value) for name, value in (attributes or {}).items()]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
