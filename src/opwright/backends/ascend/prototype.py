"""The prototype that an emitted operator must match, from Python or from a msopgen JSON file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opwright.errors import ArgumentError, brief, listing
from opwright.spelling import plain

_MOST_BYTES = 2**20


@dataclass(frozen=True)
class Prototype:
    """What CANN is to know an operator by. Whatever is left out comes from the operator's definition.

    Args:
        op_type: The op type.
        inputs: The inputs' names, in order. A name stands for the parameter that has it, and the others are paired in
            order. Or a dict from each name, in order, to the parameter that it stands for.
        outputs: The outputs' names, likewise.
        dtypes: The combinations. Each is one dtype for all tensors, or a tuple with one for each input in the order of
            `inputs`, which may go on with one for each output. A scalar input is float32 unless a tuple says otherwise.
        attributes: The attributes' names, likewise.
        defaults: A default for an attribute, by its name here. None makes it required.
        optional: The inputs that a caller may leave out, by their names here.
    """

    op_type: str | None = None
    inputs: Sequence[str] | Mapping[str, str] | None = None
    outputs: Sequence[str] | Mapping[str, str] | None = None
    dtypes: Sequence[object] | None = None
    attributes: Sequence[str] | Mapping[str, str] | None = None
    defaults: Mapping[str, object] | None = None
    optional: Sequence[str] = ()


def read(path: Path, op_type: str) -> Prototype:
    """The operator in a msopgen JSON file. Of several, it is the one of this op type."""

    def refusal(reason: str) -> ArgumentError:
        return ArgumentError(f"prototype: {path} {reason}")

    try:
        with path.expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise refusal("is larger than 1 MiB. Pass msopgen's JSON file of the operator.")
        listed = json.loads(content, object_pairs_hook=lambda pairs: {plain(k): value for k, value in pairs})
    except OSError as error:
        raise refusal(f"cannot be read: {error.strerror}. Pass msopgen's JSON file of the operator.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise refusal(f"is not JSON in UTF-8 or UTF-16 ({error}). Mend it, or save it again as UTF-8.") from None
    entries = [e for e in (listed if isinstance(listed, list) else [listed]) if isinstance(e, dict) and e.get("op")]
    chosen = entries if len(entries) == 1 else [e for e in entries if plain(e["op"]) == plain(op_type)]
    if len(chosen) != 1:
        has = listing([str(entry["op"]) for entry in entries], "and") or 'no object with an "op"'
        raise refusal(f"has {has}. Keep one operator in it, or set the op type to one of them.")
    try:
        return _prototype(chosen[0])
    except ArgumentError as error:
        raise refusal(str(error)) from None


def _prototype(entry: Mapping[str, Any]) -> Prototype:
    inputs, outputs, attributes = (_described(entry, key) for key in ("input_desc", "output_desc", "attr"))
    columns = []
    for tensor in (*inputs, *outputs):
        name = tensor["name"]
        if (kind := plain(tensor.get("paramtype", "required"))) != "required" and not (
            kind == "optional" and tensor in inputs
        ):
            raise ArgumentError(f"has {name} as {kind}, but an output is required, and an input is that or optional.")
        if other := [form for form in _items(tensor.get("format", "ND")) if plain(form) != "nd"]:
            raise ArgumentError(f"has {name} in the format {other[0]}. Change it to ND.")
        if not (types := _items(tensor.get("type", []))):
            raise ArgumentError(f'gives {name} no "type". List its dtypes.')
        columns.append([str(dtype).lower().removeprefix("dt_") for dtype in types])
    rows = max(map(len, columns), default=0)
    if not inputs or any(len(column) not in (1, rows) for column in columns):
        raise ArgumentError('needs an "input_desc", and "type" lists of one length. Give each tensor as many dtypes.')
    return Prototype(
        str(entry["op"]).strip(),
        [tensor["name"] for tensor in inputs],
        [tensor["name"] for tensor in outputs],
        [tuple(column[row % len(column)] for column in columns) for row in range(rows)],
        [attribute["name"] for attribute in attributes],
        {a["name"]: a.get("defaultvalue") if plain(a.get("paramtype")) != "required" else None for a in attributes},
        [tensor["name"] for tensor in inputs if plain(tensor.get("paramtype")) == "optional"],
    )


def _described(entry: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    items = entry.get(plain(key)) or []
    if not isinstance(items, list) or not all(isinstance(i, dict) and isinstance(i.get("name"), str) for i in items):
        raise ArgumentError(f'has {brief(items)} as "{key}". Write a list of objects, each with a "name".')
    return [item | {"name": item["name"].strip()} for item in items]


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else str(value).replace(",", " ").split()
