"""The configuration that tells the vendor's build which kernels to compile ahead of time."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from opwright.backends.ascend import cpp
from opwright.backends.ascend.interface import Interface, Row, Tensor

_ANY_RANK = -2


def files(interface: Interface, socs: Sequence[str]) -> dict[str, str]:
    contents = {
        "binary.json": json.dumps({"op_type": interface.op_type, "op_list": list(_entries(interface))}, indent=2),
        "simplified_key.ini": f"; An Ascend C operator's simplified key mode is 0.\n[{interface.op_type}]\ndefault=0",
    }
    return {
        f"op_host/config/{soc}/{interface.name}_{ending}": f"{text}\n"
        for soc in socs
        for ending, text in contents.items()
    }


def _entries(interface: Interface) -> Iterator[dict[str, Any]]:
    """An entry for each combination of dtypes and of the strings' values. A null stands for any value."""
    choices = [
        [*map(attr.carried, attr.choices)] if attr.declared.type is str else (None,) for attr in interface.attributes
    ]
    for row, values in itertools.product(interface.rows, itertools.product(*choices)):
        entry = {"inputs": _described(interface.inputs, row), "outputs": _described(interface.outputs, row)}
        if values:
            entry["attrs"] = [
                {"name": attr.name, "dtype": cpp.snake(attr.kind), "value": value}
                for attr, value in zip(interface.attributes, values, strict=True)
            ]
        digest = hashlib.sha256(json.dumps(entry).encode()).hexdigest()[:32]
        yield {"bin_filename": f"{interface.op_type}_{digest}", **entry}


def _described(tensors: Sequence[Tensor], row: Row) -> list[object]:
    """An entry for each tensor. That of a list is itself a list."""
    entries: list[object] = []
    for index, tensor in enumerate(tensors):
        entry = {
            "name": tensor.name,
            "index": index,
            "dtype": row[tensor.source].name,
            "format": "ND",
            "paramType": _param_type(tensor),
            "shape": [_ANY_RANK],
        }
        entries.append([entry] if tensor.is_list else entry)
    return entries


def _param_type(tensor: Tensor) -> str:
    if tensor.is_list:
        return "dynamic"
    return "optional" if tensor.is_optional else "required"
