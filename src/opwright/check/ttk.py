"""A row of a case file of TTK, the vendor's test kit. It describes a call of a kernel, or of an aclnn function."""

from collections.abc import Collection, Mapping
from typing import Any

from opwright.check import listed
from opwright.check.listed import Listed, Stated, UnsupportedError, as_list, cell
from opwright.errors import brief
from opwright.spelling import plain

_COLUMNS = "op_name", "attributes", "input_data_ranges", "output_tensor_indexes", "is_enabled", "soc_series"
_OLDER_COLUMNS = {
    "stc_inputs": "input_shapes",
    "stc_input_dtypes": "input_dtypes",
    "stc_input_formats": "input_formats",
    "stc_outputs": "output_shapes",
    "other_runtime_params": "attributes",
}
RESERVED_WORD = "_in__"  # ends an attribute's name that Python would take for a value, as in nan_in__
_USUAL_RANGE = -2, 2


def has_columns(columns: Collection[str]) -> bool:
    return bool({"inputdtypes", "stcinputdtypes", "tensordtypes"} & {*columns})


def case_of(name: str, row: Mapping[str, str]) -> Listed:
    listed.check_spelling(tuple(row), _COLUMNS)
    if sum(map(bool, row.values())) == 1:
        raise ValueError("all of it is in one cell")
    enabled = plain(row.get("isenabled", "")) or "true"
    if enabled not in ("true", "1", "10", "yes"):
        if enabled not in ("false", "0", "00", "no"):
            raise ValueError(f"is_enabled is {brief(row['isenabled'])}, and not True or False")
        raise UnsupportedError("it is not enabled")
    row = {**{plain(new): row[plain(old)] for old, new in _OLDER_COLUMNS.items() if plain(old) in row}, **row}
    operator = row.get("opname") or row.get("apiname", "")
    socs = [soc for word in row.get("socseries", "").split(",") if (soc := word.strip("'\"()[] "))]
    stated = listed.named_values(cell(row, "other_compilation_params")) + listed.named_values(cell(row, "attributes"))
    numbers = list({key.removesuffix(RESERVED_WORD): value for key, value in stated}.items())

    if "tensordtypes" in row:
        return Listed(name, operator, _aclnn_inputs(row), listed.from_aclnn(numbers), socs)
    tensors = _tensors(row, "input_shapes", "input_dtypes", cell(row, "input_data_ranges"))
    outputs = _outputs(row)
    if not (tensors or outputs):
        raise UnsupportedError("it has no tensors")
    formats = _formats(row, "input_formats", len(tensors)), _formats(row, "output_formats", len(outputs))
    return Listed(name, operator, tensors, numbers, socs, outputs=outputs, formats=formats)


def _aclnn_inputs(row: Mapping[str, str]) -> list[Stated]:
    if not (tensors := _tensors(row, "tensor_view_shapes", "tensor_dtypes", cell(row, "input_data_ranges"))):
        raise UnsupportedError("it has no tensors")
    indexes = cell(row, "output_tensor_indexes")
    places = {int(listed.number_of(index)) % len(tensors) for index in as_list([] if indexes is None else indexes)}
    return [tensor for place, tensor in enumerate(tensors) if place not in places] or tensors


def _outputs(row: Mapping[str, str]) -> list[Stated]:
    """None if the row leaves their shapes to be inferred, as it does with a word such as ELEWISE."""
    shapes = cell(row, "output_shapes")
    if not isinstance(shapes, list) or any(isinstance(shape, str) for shape in shapes):
        return []
    return _tensors(row, "output_shapes", "output_dtypes", None) if cell(row, "output_dtypes") else []


def _tensors(row: Mapping[str, str], shapes_column: str, types_column: str, ranges: Any) -> list[Stated]:
    shapes, types = cell(row, shapes_column), cell(row, types_column)
    if shapes in (None, []) and types in (None, []):
        return []
    return listed.tensors_of(
        shapes, types, ranges, lambda bounds, _: listed.with_extras(listed.bounds_of(bounds, _USUAL_RANGE))
    )


def _formats(row: Mapping[str, str], column: str, count: int) -> list[str]:
    """The last serves any further tensors. The members of a list share that of the first."""
    stated = [str(next(iter(as_list(each)), None) or "ND") for each in as_list(cell(row, column))] or ["ND"]
    return [listed.item_at(stated, place) for place in range(count)]
