"""A project's cases as a file for TTK, the vendor's test kit."""

import csv
import io
from collections.abc import Callable, Sequence

from opwright import dtypes
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.project.cases import Case

_FLOATS = 0.05, 0.95
_INTEGERS = 0, 3


def text(interface: Interface, cases: Sequence[Case]) -> str:
    """The CSV file, with a line for each case in each combination of dtypes that serves it."""
    rows = [
        _cells(interface, case, mode, row)
        for case in cases
        for mode, row in enumerate(interface.rows)
        if not case.modes or mode in case.modes
    ]
    file = io.StringIO()
    writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def _cells(interface: Interface, case: Case, mode: int, row: Row) -> dict[str, object]:
    def column(tensors: Sequence[Tensor], fact: Callable[[Tensor], object]) -> tuple[object, ...]:
        return tuple((fact(tensor),) * 2 if tensor.is_list else fact(tensor) for tensor in tensors)

    def shape(tensor: Tensor) -> tuple[int, ...] | None:
        return tuple(map(int, case.dims[tensor.source])) if tensor.source in case.dims else None

    def bounds(tensor: Tensor) -> tuple[float, float]:
        if tensor.source in case.scalars:
            return case.scalars[tensor.source], case.scalars[tensor.source]
        if row[tensor.source] == dtypes.bool_:
            return 0, 1
        return (case.integers or _INTEGERS) if row[tensor.source] in dtypes.INTEGERS else _FLOATS

    cells: dict[str, object] = {"testcase_name": f"{interface.name}_{case.name}_{mode}", "op_name": interface.name}
    for side, tensors in (("input", interface.inputs), ("output", interface.outputs)):
        cells[f"{side}_shapes"] = column(tensors, shape)
        cells[f"{side}_dtypes"] = column(tensors, lambda tensor: row[tensor.source].name)
        cells[f"{side}_formats"] = column(tensors, lambda _: "ND")
    updated = [interface.inputs.index(tensor) if tensor in interface.inputs else None for tensor in interface.outputs]
    return cells | {
        "attributes": {s.name: s.carried(case.attributes[s.declared.name]) for s in interface.attributes},
        "input_data_ranges": column(interface.inputs, bounds),
        "output_inplace_indexes": tuple(updated) if any(place is not None for place in updated) else (),
        "output_shape_unknown_indexes": tuple(map(interface.outputs.index, interface.computed)),
        "is_enabled": True,
    }
