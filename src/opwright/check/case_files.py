"""The case files that users have: cann-bench's CSV, TTK's CSV or workbook, and ATK's JSON."""

import json
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from opwright import dtypes
from opwright.check import tables, ttk
from opwright.check.cases import Values
from opwright.check.listed import (
    OTHER_DTYPES,
    Listed,
    Stated,
    UnsupportedError,
    as_list,
    bounds_of,
    cell,
    check_spelling,
    from_aclnn,
    named_values,
    no_dtype,
    number_of,
    tensors_of,
    with_extras,
)
from opwright.check.tables import literal
from opwright.check.ties import Ties, ties_in
from opwright.dtypes import DType
from opwright.errors import ArgumentError, brief
from opwright.spelling import plain

PROTOTYPE = "proto.yaml"  # which lies beside the cases of a cann-bench task

_CANN_BENCH_COLUMNS = "operator", "attrs", "value_range"
_ATK_KEYS = "name", "type", "dtype", "shape", "range_values"
_ATK_TENSOR_LISTS = "tensors", "tensortuple"
_ATK_NUMBERS = "attr", "attrs", "attrtuple", "scalar", "scalars", "scalartuple"


@dataclass(frozen=True)
class CaseFile:
    cases: Sequence[Listed]
    rule: str = "mixed"  # the one that goes with the format
    thresholds: Mapping[DType, float] = field(default_factory=dict)
    ties: Mapping[int, Ties] = field(default_factory=dict)

    @property
    def numbers(self) -> set[str]:
        """The names for which some case has a value that is no tensor."""
        return {name for case in self.cases for name, value in case.numbers if value is not None}


def read(path: Path) -> CaseFile:
    content = tables.read_bytes(path)
    if path.suffix.lower() == ".json" or re.match(rb'\s*(\[\s*[{\]]|\{\s*")', content):
        entries = enumerate(_atk_cases(path, content), 1)
        found = CaseFile([_listed(path, f"entry {number}", _atk, case) for number, case in entries])
    else:
        found = _of_tables(
            path, tables.sheets(path, content, lambda names: _is_cann_bench(names) or ttk.has_columns(names))
        )
    if not found.cases:
        raise ArgumentError(f"{path} lists no case. Add some, or leave out --cases to have them generated.")
    return found


def _is_cann_bench(columns: Collection[str]) -> bool:
    return "inputshape" in columns and "dtype" in columns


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
            readers.add(reader := _cann_bench if _is_cann_bench(record.cells) else ttk.case_of)
            case = _listed(path, record.place, _commented_out if record.is_commented_out else reader, record.cells)
            cases.append(case if sheet.name in case.name else replace(case, name=f"{sheet.name}, {case.name}"))
    if len(readers) > 1:
        raise ArgumentError(f"{path} has cases of cann-bench and of TTK, whose rules differ. Give each a file.")
    if _cann_bench in readers:
        proto = path.with_name(PROTOTYPE)
        content = tables.read_yaml(proto) if proto.is_file() else {"operator": {}}
        return CaseFile(cases, "mere", _thresholds(proto, content), ties_in(content["operator"]))
    return CaseFile(cases)


def _listed(
    path: Path, place: str, reader: Callable[[str, Mapping[str, Any]], Listed], row: Mapping[str, Any]
) -> Listed:
    label = next((str(row[key]) for key in tables.LABELS if row.get(key) not in (None, "")), place)
    name = f"case {label.removesuffix('.0')}" if label.removesuffix(".0").isdigit() else label
    try:
        return replace(reader(name, row), place=f"{path}, {place}")
    except UnsupportedError as reason:
        return Listed(name, skipped=str(reason))
    except (ValueError, OverflowError) as error:
        raise ArgumentError(f"{path}, {place}: {error}. Mend or remove that case.") from None


def _commented_out(name: str, row: Mapping[str, str]) -> Listed:
    raise UnsupportedError("it is commented out")


def _cann_bench(name: str, row: Mapping[str, str]) -> Listed:
    def values(bounds: Any, dtype: DType) -> Values:
        low, high = bounds_of(bounds, (0, 1) if dtype in dtypes.FLOATS else (0, 100))[:2]
        if math.isnan(low) or math.isnan(high):
            return "nans", (-1, 1)
        return ("infinities", (-1, 1)) if math.isinf(low) or math.isinf(high) else ("uniform", (low, high))

    check_spelling(tuple(row), _CANN_BENCH_COLUMNS)
    tensors = tensors_of(cell(row, "input_shape"), cell(row, "dtype"), cell(row, "value_range"), values)
    return Listed(name, row.get("operator", ""), tensors, named_values(cell(row, "attrs")))


def _atk_cases(path: Path, content: bytes) -> list[Any]:
    text = tables.text_of(path, content)
    try:
        cases = json.loads(text, object_pairs_hook=lambda pairs: {plain(k): v for k, v in pairs})
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"{path} is not JSON ({error}). Mend it.") from None
    if not all(isinstance(case, dict) and isinstance(case.get("inputs"), list) for case in as_list(cases)):
        raise ArgumentError(f'{path} is not a list of ATK cases, each with "inputs". Pass one that is.')
    return as_list(cases)


def _atk(name: str, case: Mapping[str, Any]) -> Listed:
    tensors: list[Stated] = []
    names, numbers = [], []
    for item in case["inputs"]:
        members = as_list(item)
        if not all(isinstance(member, dict) for member in members) or not members:
            raise UnsupportedError("it has an empty or nested list among its inputs")
        first, kind = members[0], plain(members[0].get("type", "tensor"))
        check_spelling(tuple(first), _ATK_KEYS)
        if kind in _ATK_TENSOR_LISTS or (kind == "tensor" and len(members) > 1):
            raise UnsupportedError("it has a list of tensors")
        if kind in _ATK_NUMBERS:
            values = [_atk_value(member) for member in members]
            numbers.append((str(first.get("name") or ""), values if isinstance(item, list) else values[0]))
        elif kind == "tensor":
            tensors += tensors_of([first.get("shape")], [first.get("dtype")], [[first.get("rangevalues")]], _atk_values)
            names.append(str(first.get("name") or ""))
        else:
            raise ValueError(
                f"an input's type is {brief(first['type'])}, and not tensor, scalar, attr or a list of those"
            )
    return Listed(name, str(case.get("aclnnname") or ""), tensors, from_aclnn(numbers), tensor_names=names)


def _atk_value(item: Mapping[str, Any]) -> Any:
    value = item.get("rangevalues")
    value = value[0] if isinstance(value, list) and value else value  # of a range, its start
    return None if value in ("default", "null") or isinstance(value, dict) else value


def _atk_values(wrapped: Any, dtype: DType) -> Values:
    (bounds,) = wrapped
    bounds = bounds[0] if isinstance(bounds, list) and len(bounds) == 1 else bounds
    if isinstance(bounds, dict):
        return "normal", tuple(sum(bounds_of(bounds.get(key), (0, 1))[:2]) / 2 for key in ("mean", "std"))
    bounds = literal(bounds) if isinstance(bounds, str) else bounds
    low, high = bounds_of(None if bounds == "default" else bounds, (-5, 5))[:2]
    return ("infinities", (-1, 1)) if (low, high) == (-math.inf, math.inf) else with_extras((low, high))


def _thresholds(proto: Path, content: Any) -> dict[DType, float]:
    operator = content.get("operator") if isinstance(content, dict) else None
    stated = (operator.get("precision_thresholds") or {}) if isinstance(operator, dict) else None
    if not isinstance(stated, dict):
        raise ArgumentError(f"{proto} has no `operator`, or its precision_thresholds are no table. Mend or move it.")
    found = {}
    for name, text in stated.items():
        try:
            if (dtype := dtypes.parse(name)) is None and not OTHER_DTYPES.fullmatch(plain(name)):
                raise ValueError(no_dtype(name))
            if not isinstance(text, str) or not 0 <= (threshold := number_of(text)) < math.inf:
                raise ValueError(f"{brief(text)} is no threshold")
        except ValueError as error:
            raise ArgumentError(f"{proto}: in precision_thresholds, {error}. Mend it.") from None
        if dtype is not None:
            found[dtype] = threshold
    return found
