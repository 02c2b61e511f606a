"""The case files that users have: cann-bench's CSV, TTK's CSV or workbook, and ATK's JSON."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import ArgumentError, brief
from opwright.spelling import plain
from opwright.verify.check import tables
from opwright.verify.check.cases import Given
from opwright.verify.check.tables import literal

PROTOTYPE = "proto.yaml"  # which lies beside the cases of a cann-bench task

_Values = tuple[str, tuple[float, ...]]
_ACLNN_REDUCTIONS = ("none", "mean", "sum", "batchmean")


@dataclass(frozen=True)
class Listed:
    """A case as its file states it. An input that is omitted is None, and a number's name may be empty."""

    name: str
    operator: str = ""
    tensors: Sequence[Given | None] = ()
    numbers: Sequence[tuple[str, Any]] = ()
    socs: Sequence[str] = ()  # a leading "-" excludes one
    skipped: str = ""


@dataclass(frozen=True)
class CaseFile:
    cases: Sequence[Listed]
    rule: str = "mixed"  # the one that goes with the format
    thresholds: Mapping[DType, float] = field(default_factory=dict)


class _UnsupportedError(Exception):
    """A case is well formed, and cannot be run here."""


def read(path: Path) -> CaseFile:
    content = tables.read_bytes(path)
    if path.suffix.lower() == ".json" or content.lstrip().startswith((b"[", b"{")):
        found = CaseFile(
            [_listed(path, f"entry {n}", _atk, case) for n, case in enumerate(_atk_cases(path, content), 1)]
        )
    elif (rows := tables.records(path, content, lambda names: {"inputshape", "dtype"} <= names)) is not None:
        cases = [_listed(path, f"line {line}", _cann_bench, row) for line, row in rows]
        found = CaseFile(cases, "mere", _thresholds(path.with_name(PROTOTYPE)))
    elif (
        rows := tables.records(path, content, lambda names: bool({"inputdtypes", "tensordtypes"} & names))
    ) is not None:
        found = CaseFile([_listed(path, f"line {line}", _ttk, row) for line, row in rows])
    else:
        raise ArgumentError(
            f"{path} has no header of cases. Pass cann-bench's CSV (input_shape, dtype), TTK's (input_shapes, "
            "input_dtypes, or tensor_view_shapes, tensor_dtypes), or ATK's JSON."
        )
    if not found.cases:
        raise ArgumentError(f"{path} lists no case. Add some, or leave out --cases to have them generated.")
    return found


def _listed(
    path: Path, place: str, reader: Callable[[str, Mapping[str, Any]], Listed], row: Mapping[str, Any]
) -> Listed:
    label = next((str(row[key]) for key in ("testcasename", "caseid", "id") if row.get(key) not in (None, "")), place)
    name = f"case {label.removesuffix('.0')}" if label.removesuffix(".0").isdigit() else label
    try:
        return reader(name, row)
    except _UnsupportedError as reason:
        return Listed(name, skipped=str(reason))
    except (ValueError, OverflowError) as error:
        raise ArgumentError(f"{path}, {place}: {error}. Mend or remove that case.") from None


def _cell(row: Mapping[str, str], column: str) -> Any:
    try:
        return literal(row.get(plain(column), ""))
    except ValueError as error:
        raise ValueError(f"in {column}, {error}") from None


def _cann_bench(name: str, row: Mapping[str, str]) -> Listed:
    def values(bounds: Any, dtype: DType) -> _Values:
        low, high = _bounds(bounds, (0, 1) if dtype in dtypes.FLOATS else (0, 100))[:2]
        if math.isnan(low) or math.isnan(high):
            return "nans", (-1, 1)
        return ("infinities", (-1, 1)) if math.isinf(low) or math.isinf(high) else ("uniform", (low, high))

    tensors = _tensors(_cell(row, "input_shape"), _cell(row, "dtype"), _cell(row, "value_range"), values)
    return Listed(name, row.get("operator", ""), tensors, _named(_cell(row, "attrs")))


def _ttk(name: str, row: Mapping[str, str]) -> Listed:
    enabled = plain(row.get("isenabled", "")) or "true"
    if enabled not in ("true", "1", "10", "yes"):
        if enabled not in ("false", "0", "00", "no"):
            raise ValueError(f"is_enabled is {brief(row['isenabled'])}, and not True or False")
        raise _UnsupportedError("it is not enabled")
    is_api, numbers = "tensordtypes" in row, _named(_cell(row, "attributes"))
    columns = ("tensor_view_shapes", "tensor_dtypes") if is_api else ("input_shapes", "input_dtypes")
    shapes, types, ranges = (_cell(row, column) for column in (*columns, "input_data_ranges"))
    if shapes in (None, []) and types in (None, []):
        raise _UnsupportedError("it has no tensors")
    tensors = _tensors(shapes, types, ranges, lambda bounds, _: _with_extras(_bounds(bounds, (-2, 2))))
    if is_api:
        indexes = _cell(row, "output_tensor_indexes")
        places = {int(_number(index)) % len(tensors) for index in _as_list([] if indexes is None else indexes)}
        tensors = [tensor for place, tensor in enumerate(tensors) if place not in places] or tensors
        numbers = _from_aclnn(numbers)
    socs = [word.strip("'\"()[] ") for word in row.get("socseries", "").split(",")]
    return Listed(name, row.get("opname") or row.get("apiname", ""), tensors, numbers, list(filter(None, socs)))


def _atk_cases(path: Path, content: bytes) -> list[Any]:
    try:
        cases = json.loads(tables.text_of(content), object_pairs_hook=lambda pairs: {plain(k): v for k, v in pairs})
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"{path} is not JSON ({error}). Mend it.") from None
    if not all(isinstance(case, dict) and isinstance(case.get("inputs"), list) for case in _as_list(cases)):
        raise ArgumentError(f'{path} is not a list of ATK cases, each with "inputs". Pass one that is.')
    return _as_list(cases)


def _atk(name: str, case: Mapping[str, Any]) -> Listed:
    tensors: list[Given | None] = []
    numbers = []
    for item in case["inputs"]:
        members = _as_list(item)
        if not all(isinstance(member, dict) for member in members) or not members:
            raise _UnsupportedError("it has an empty or nested list among its inputs")
        first, kind = members[0], plain(members[0].get("type", "tensor"))
        if kind == "tensors":
            raise _UnsupportedError("it has a list of tensors")
        if kind != "tensor":
            values = [_atk_value(member) for member in members]
            numbers.append((str(first.get("name") or ""), values if isinstance(item, list) else values[0]))
        elif plain(first.get("name")) not in ("out", "output"):
            tensors += _tensors([first.get("shape")], [first.get("dtype")], [[first.get("rangevalues")]], _atk_values)
    return Listed(name, str(case.get("aclnnname") or ""), tensors, _from_aclnn(numbers))


def _atk_value(item: Mapping[str, Any]) -> Any:
    value = item.get("rangevalues")
    value = value[0] if isinstance(value, list) and value else value  # of a range, its start
    return None if value in ("default", "null") or isinstance(value, dict) else value


def _atk_values(wrapped: Any, dtype: DType) -> _Values:
    (bounds,) = wrapped
    bounds = bounds[0] if isinstance(bounds, list) and len(bounds) == 1 else bounds
    if isinstance(bounds, dict):
        return "normal", tuple(sum(_bounds(bounds.get(key), (0, 1))[:2]) / 2 for key in ("mean", "std"))
    bounds = literal(bounds) if isinstance(bounds, str) else bounds
    low, high = _bounds(None if bounds == "default" else bounds, (-5, 5))[:2]
    return ("infinities", (-1, 1)) if (low, high) == (-math.inf, math.inf) else _with_extras((low, high))


def _from_aclnn(numbers: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """That interface numbers the reductions, which operators name."""
    return [
        (name, _ACLNN_REDUCTIONS[value] if name == "reduction" and type(value) is int and 0 <= value < 4 else value)
        for name, value in numbers
    ]


def _tensors(shapes: Any, types: Any, ranges: Any, values: Callable[[Any, DType], _Values]) -> list[Given | None]:
    """One shape, dtype or range may stand bare. The last dtype and range serve any further inputs."""
    if shapes is None or types in (None, []):
        raise ValueError("its shapes or dtypes are missing")
    shapes, types = _as_list(_whole(shapes)), _as_list(types)
    if len(types) == 1 and all(isinstance(length, int) for length in shapes):
        shapes = [shapes]
    ranges = ranges if isinstance(ranges, list) and any(isinstance(each, list) for each in ranges) else [ranges]
    tensors: list[Given | None] = []
    for place, shape in enumerate(shapes):
        spelling, bounds = (column[min(place, len(column) - 1)] for column in (types, ranges))
        if shape is None:
            tensors.append(None)
            continue
        if any(isinstance(length, list) for length in _as_list(shape)):
            raise _UnsupportedError("it has a list of tensors")
        if not all(type(length) is int for length in _as_list(shape)):
            raise ValueError(f"the shape {brief(shape)} is not a list of whole numbers")
        if min(_as_list(shape), default=0) < 0 or len(_as_list(shape)) > 32 or math.prod(_as_list(shape)) >= 2**56:
            raise _UnsupportedError(f"its shape {brief(shape)} is unknown or too large")
        if (dtype := dtypes.parse(spelling)) is None:
            raise _UnsupportedError(f"Opwright has no dtype {brief(spelling)}")
        tensors.append(Given(dtype, tuple(_as_list(shape)), *values(bounds, dtype)))
    return tensors


def _whole(value: Any) -> Any:
    """Lengths that were saved as 8.0 or as "8" become ints."""
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(float(value)) if re.fullmatch(r" *-?\d{1,15}(\.0*)? *", str(value)) else value


def _bounds(given: Any, usual: tuple[float, float]) -> tuple[float, ...]:
    """The lower and the upper one, and any further values."""
    numbers = _as_list(given) or [None]
    numbers = numbers * 2 if len(numbers) == 1 else numbers
    pair = sorted(default if n is None else _number(n) for n, default in zip(numbers, usual, strict=False))
    return *pair, *(_number(n) for n in numbers[2:] if n is not None)


def _with_extras(numbers: tuple[float, ...]) -> _Values:
    """A bound that is not finite is a value that must appear."""
    finite = [n for n in numbers[:2] if math.isfinite(n)]
    if repr(numbers[0]) == repr(numbers[1]) or len(finite) == 2:
        return "uniform", numbers
    bounds = numbers[:2] if not any(map(math.isnan, numbers[:2])) else (*finite, *finite) or (-2, 2)
    return "uniform", (*bounds, *(n for n in numbers[:2] if not math.isfinite(n)), *numbers[2:])


def _number(value: Any) -> float:
    if isinstance(value, list | dict):
        raise _UnsupportedError(f"its range has {brief(value)} where a number belongs")
    try:
        return value if type(value) is int and abs(value) < 2**64 else float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{brief(value)} is not a number") from None


def _named(attributes: Any) -> list[tuple[str, Any]]:
    if not isinstance(attributes or {}, dict):
        raise ValueError(f"the attributes {brief(attributes)} are not a dict")
    return [(str(name), value) for name, value in (attributes or {}).items()]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _thresholds(proto: Path) -> dict[DType, float]:
    if not proto.is_file():
        return {}
    import yaml

    try:
        stated = yaml.safe_load(tables.text_of(tables.read_bytes(proto)))["operator"].get("precision_thresholds") or {}
        return {dtype: float(value) for name, value in stated.items() if (dtype := dtypes.parse(name)) is not None}
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise ArgumentError(f"{proto} is not a task's prototype ({error!r}). Mend or move it.") from None
