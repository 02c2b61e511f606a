"""The case files that users have: cann-bench's CSV, TTK's CSV or workbook, and ATK's JSON."""

import difflib
import functools
import json
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import ArgumentError, brief
from opwright.spelling import plain
from opwright.verify.check import tables
from opwright.verify.check.cases import Given, Values
from opwright.verify.check.tables import literal

PROTOTYPE = "proto.yaml"  # which lies beside the cases of a cann-bench task

_CANN_BENCH_COLUMNS = "operator", "attrs", "value_range"
_TTK_COLUMNS = "op_name", "attributes", "input_data_ranges", "output_tensor_indexes", "is_enabled", "soc_series"
_ATK_KEYS = "name", "type", "dtype", "shape", "range_values"
_ATK_TENSOR_LISTS = "tensors", "tensortuple"
_ATK_NUMBERS = "attr", "attrs", "attrtuple", "scalar", "scalars", "scalartuple"
# The dtypes of CANN and PyTorch that Opwright lacks, by their `plain` names. Any other is a slip of the pen.
_OTHER_DTYPES = re.compile(
    r"(torch|dt)?(complex(32|64|128)?|c(32|64|128)|c(half|float|double)|(float|fp)[468](e\dm\d(fn|fnuz|fnu)?)?(x2)?"
    r"|hif(loat|p)?[48]|hf32|u?int[124]|qu?int(8|16|32)|string|resource|variant|dual)"
)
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
    tensor_names: Sequence[str] = ()  # as far as the file names them
    place: str = ""  # the file, and where in it


@dataclass(frozen=True)
class CaseFile:
    cases: Sequence[Listed]
    rule: str = "mixed"  # the one that goes with the format
    thresholds: Mapping[DType, float] = field(default_factory=dict)


class _UnsupportedError(Exception):
    """A case is well formed, and cannot be run here."""


def read(path: Path) -> CaseFile:
    content = tables.read_bytes(path)
    if path.suffix.lower() == ".json" or re.match(rb'\s*(\[\s*[{\]]|\{\s*")', content):
        entries = enumerate(_atk_cases(path, content), 1)
        found = CaseFile([_listed(path, f"entry {number}", _atk, case) for number, case in entries])
    else:
        found = _of_tables(path, tables.sheets(path, content, lambda names: _is_cann_bench(names) or _is_ttk(names)))
    if not found.cases:
        raise ArgumentError(f"{path} lists no case. Add some, or leave out --cases to have them generated.")
    return found


def _is_cann_bench(columns: Collection[str]) -> bool:
    return "inputshape" in columns and "dtype" in columns


def _is_ttk(columns: Collection[str]) -> bool:
    return "inputdtypes" in columns or "tensordtypes" in columns


def _of_tables(path: Path, sheets: Sequence[tables.Sheet]) -> CaseFile:
    if all(sheet.records is None for sheet in sheets):
        raise ArgumentError(
            f"{path} has no header of cases. Pass cann-bench's CSV (input_shape, dtype), TTK's (input_shapes, "
            "input_dtypes, or tensor_view_shapes, tensor_dtypes), or ATK's JSON."
        )
    cases, readers = [], set()
    for sheet in sheets:
        if sheet.records is None:
            cases.append(Listed(sheet.name, skipped="it has no header of cases"))
        for record in sheet.records or ():
            readers.add(reader := _cann_bench if _is_cann_bench(record.cells) else _ttk)
            case = _listed(path, record.place, _commented_out if record.is_commented_out else reader, record.cells)
            cases.append(case if sheet.name in case.name else replace(case, name=f"{sheet.name}, {case.name}"))
    if len(readers) > 1:
        raise ArgumentError(f"{path} has cases of cann-bench and of TTK, whose rules differ. Give each a file.")
    if _cann_bench in readers:
        return CaseFile(cases, "mere", _thresholds(path.with_name(PROTOTYPE)))
    return CaseFile(cases)


def _listed(
    path: Path, place: str, reader: Callable[[str, Mapping[str, Any]], Listed], row: Mapping[str, Any]
) -> Listed:
    label = next((str(row[key]) for key in tables.LABELS if row.get(key) not in (None, "")), place)
    name = f"case {label.removesuffix('.0')}" if label.removesuffix(".0").isdigit() else label
    try:
        return replace(reader(name, row), place=f"{path}, {place}")
    except _UnsupportedError as reason:
        return Listed(name, skipped=str(reason))
    except (ValueError, OverflowError) as error:
        raise ArgumentError(f"{path}, {place}: {error}. Mend or remove that case.") from None


def _commented_out(name: str, row: Mapping[str, str]) -> Listed:
    raise _UnsupportedError("it is commented out")


@functools.cache
def _check_spelling(keys: tuple[str, ...], known: tuple[str, ...]) -> None:
    """Unknown columns and keys are passed over, so a misspelt one would silently leave its default."""
    others = [key for key in keys if key not in map(plain, known)]
    for name in known:
        if plain(name) not in keys and (near := difflib.get_close_matches(plain(name), others, 1, 0.88)):
            raise ValueError(f"{near[0]!r} looks like a misspelt {name}")


def _cell(row: Mapping[str, str], column: str) -> Any:
    try:
        return literal(row.get(plain(column), ""))
    except ValueError as error:
        raise ValueError(f"in {column}, {error}") from None


def _cann_bench(name: str, row: Mapping[str, str]) -> Listed:
    def values(bounds: Any, dtype: DType) -> Values:
        low, high = _bounds(bounds, (0, 1) if dtype in dtypes.FLOATS else (0, 100))[:2]
        if math.isnan(low) or math.isnan(high):
            return "nans", (-1, 1)
        return ("infinities", (-1, 1)) if math.isinf(low) or math.isinf(high) else ("uniform", (low, high))

    _check_spelling(tuple(row), _CANN_BENCH_COLUMNS)
    tensors = _tensors(_cell(row, "input_shape"), _cell(row, "dtype"), _cell(row, "value_range"), values)
    return Listed(name, row.get("operator", ""), tensors, _named(_cell(row, "attrs")))


def _ttk(name: str, row: Mapping[str, str]) -> Listed:
    _check_spelling(tuple(row), _TTK_COLUMNS)
    enabled = plain(row.get("isenabled", "")) or "true"
    if enabled not in ("true", "1", "10", "yes"):
        if enabled not in ("false", "0", "00", "no"):
            raise ValueError(f"is_enabled is {brief(row['isenabled'])}, and not True or False")
        raise _UnsupportedError("it is not enabled")
    is_api, numbers = "tensordtypes" in row, _named(_cell(row, "attributes"))
    columns = ("tensor_view_shapes", "tensor_dtypes") if is_api else ("input_shapes", "input_dtypes")
    shapes, types, ranges = (_cell(row, column) for column in (*columns, "input_data_ranges"))
    if shapes in (None, []) and types in (None, []):
        if sum(map(bool, row.values())) == 1:
            raise ValueError("all of it is in one cell")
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
    text = tables.text_of(path, content)
    try:
        cases = json.loads(text, object_pairs_hook=lambda pairs: {plain(k): v for k, v in pairs})
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"{path} is not JSON ({error}). Mend it.") from None
    if not all(isinstance(case, dict) and isinstance(case.get("inputs"), list) for case in _as_list(cases)):
        raise ArgumentError(f'{path} is not a list of ATK cases, each with "inputs". Pass one that is.')
    return _as_list(cases)


def _atk(name: str, case: Mapping[str, Any]) -> Listed:
    tensors: list[Given | None] = []
    names, numbers = [], []
    for item in case["inputs"]:
        members = _as_list(item)
        if not all(isinstance(member, dict) for member in members) or not members:
            raise _UnsupportedError("it has an empty or nested list among its inputs")
        first, kind = members[0], plain(members[0].get("type", "tensor"))
        _check_spelling(tuple(first), _ATK_KEYS)
        if kind in _ATK_TENSOR_LISTS or (kind == "tensor" and len(members) > 1):
            raise _UnsupportedError("it has a list of tensors")
        if kind in _ATK_NUMBERS:
            values = [_atk_value(member) for member in members]
            numbers.append((str(first.get("name") or ""), values if isinstance(item, list) else values[0]))
        elif kind == "tensor":
            tensors += _tensors([first.get("shape")], [first.get("dtype")], [[first.get("rangevalues")]], _atk_values)
            names.append(str(first.get("name") or ""))
        else:
            raise ValueError(
                f"an input's type is {brief(first['type'])}, and not tensor, scalar, attr or a list of those"
            )
    return Listed(name, str(case.get("aclnnname") or ""), tensors, _from_aclnn(numbers), tensor_names=names)


def _atk_value(item: Mapping[str, Any]) -> Any:
    value = item.get("rangevalues")
    value = value[0] if isinstance(value, list) and value else value  # of a range, its start
    return None if value in ("default", "null") or isinstance(value, dict) else value


def _atk_values(wrapped: Any, dtype: DType) -> Values:
    (bounds,) = wrapped
    bounds = bounds[0] if isinstance(bounds, list) and len(bounds) == 1 else bounds
    if isinstance(bounds, dict):
        return "normal", tuple(sum(_bounds(bounds.get(key), (0, 1))[:2]) / 2 for key in ("mean", "std"))
    bounds = literal(bounds) if isinstance(bounds, str) else bounds
    low, high = _bounds(None if bounds == "default" else bounds, (-5, 5))[:2]
    return ("infinities", (-1, 1)) if (low, high) == (-math.inf, math.inf) else _with_extras((low, high))


def _from_aclnn(numbers: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """That interface numbers the reductions, which operators name."""
    named = {str(number): word for number, word in enumerate(_ACLNN_REDUCTIONS)}
    return [
        (name, named.get(str(_whole(value)), value) if plain(name) == "reduction" else value) for name, value in numbers
    ]


def _tensors(shapes: Any, types: Any, ranges: Any, values: Callable[[Any, DType], Values]) -> list[Given | None]:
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
            if _OTHER_DTYPES.fullmatch(plain(spelling)):
                raise _UnsupportedError(f"Opwright has no dtype {brief(spelling)}")
            raise ValueError(_no_dtype(spelling))
        tensors.append(Given(dtype, tuple(_as_list(shape)), *values(bounds, dtype)))
    return tensors


def _no_dtype(spelling: object) -> str:
    near = difflib.get_close_matches(plain(spelling), [dtype.name for dtype in dtypes.ALL], 1, 0)
    return f"{brief(spelling)} is no dtype (the nearest is {near[0]})"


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


def _with_extras(numbers: tuple[float, ...]) -> Values:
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
    content = tables.read_yaml(proto)
    operator = content.get("operator") if isinstance(content, dict) else None
    stated = (operator.get("precision_thresholds") or {}) if isinstance(operator, dict) else None
    if not isinstance(stated, dict):
        raise ArgumentError(f"{proto} has no `operator`, or its precision_thresholds are no table. Mend or move it.")
    found = {}
    for name, text in stated.items():
        try:
            if (dtype := dtypes.parse(name)) is None and not _OTHER_DTYPES.fullmatch(plain(name)):
                raise ValueError(_no_dtype(name))
            if not isinstance(text, str) or not 0 <= (threshold := _number(text)) < math.inf:
                raise ValueError(f"{brief(text)} is no threshold")
        except ValueError as error:
            raise ArgumentError(f"{proto}: in precision_thresholds, {error}. Mend it.") from None
        if dtype is not None:
            found[dtype] = threshold
    return found
