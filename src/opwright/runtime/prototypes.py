"""Reads a prototype from msopgen's JSON, from cann-bench's proto.yaml, or from the folder of an operator."""

import itertools
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from opwright import chips
from opwright.backends.ascend.prototype import Prototype
from opwright.chips.data_types import parse_stored
from opwright.errors import ArgumentError, brief, listing
from opwright.sim.build.host import definitions_in
from opwright.sim.definition import DYNAMIC, OPTIONAL, Definition
from opwright.sim.tensor_types import BY_NUMBER
from opwright.spelling import plain

_MOST_BYTES = 2**20
_MOST_COMBINATIONS = 256
_WANTED = "Pass msopgen's JSON file, a proto.yaml, or an operator's folder."


def read(path: Path, op_type: str, soc: str, *, has_calls: bool = False) -> Prototype:
    """The prototype at `path`.

    If it has several operators, the one of this op type is taken. With `has_calls`, the dtypes in a proto.yaml are not
    read, since the calls give them.
    """
    path = path.expanduser()
    if path.is_dir() and not (path / "op_host").is_dir() and (path / "proto.yaml").is_file():
        path /= "proto.yaml"
    try:
        if path.is_dir():
            definitions = {record["op_type"]: record for record in definitions_in(path, chips.chip(soc))}
            return _of_definition(Definition(_chosen(definitions, op_type), chips.chip(soc).name))
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ArgumentError(f"is larger than 1 MiB. {_WANTED}")
        if path.suffix.lower() in (".yaml", ".yml"):
            return _of_yaml(content, has_calls=has_calls)
        listed = json.loads(content, object_pairs_hook=lambda pairs: {plain(k): value for k, value in pairs})
        entries = listed if isinstance(listed, list) else [listed]
        operators = {str(entry["op"]): entry for entry in entries if isinstance(entry, dict) and entry.get("op")}
        return _of_msopgen(_chosen(operators, op_type))
    except OSError as error:
        reason = f"cannot be read: {error.strerror}. {_WANTED}"
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        reason = f"is not JSON in UTF-8 or UTF-16 ({error}). Mend it, or save it again as UTF-8."
    except ArgumentError as error:
        reason = str(error)
    raise ArgumentError(f"prototype: {path} {reason}")


def _chosen(operators: Mapping[str, Any], op_type: str) -> Any:
    chosen = [each for name, each in operators.items() if len(operators) == 1 or plain(name) == plain(op_type)]
    if len(chosen) != 1:
        has = listing(list(operators), "and") or 'no object with an "op", or no OP_ADD'
        raise ArgumentError(f"has {has}. Keep one operator in it, or set the op type to one of them.")
    return chosen[0]


def _of_definition(definition: Definition) -> Prototype:
    """The prototype of an `OpDef`. A warning names the combinations whose dtypes or formats Opwright lacks."""
    parameters = [*definition.inputs, *definition.outputs]
    rows: list[Any] = []
    others: list[Any] = []
    for place, row in enumerate(definition.combinations({})):
        names = tuple(BY_NUMBER[row[p.name]].name if row[p.name] in BY_NUMBER else "undefined" for p in parameters)
        is_served = all(map(parse_stored, names)) and "float64" not in names and all(p.is_nd(place) for p in parameters)
        if is_served:
            rows.append(names)
        else:
            others.append(names)
    unserved = [f"({', '.join(dict.fromkeys(row))})" for row in others if row not in rows]
    if left := listing(list(dict.fromkeys(unserved)), "and"):
        if not rows:
            raise ArgumentError(f"has only {left}, or formats other than ND. Opwright serves none of those.")
        warnings.warn(f"{definition.op_type}'s project leaves out {left}, for the dtypes or the format.", stacklevel=2)
    return Prototype(
        definition.op_type,
        [p.name for p in definition.inputs],
        [p.name for p in definition.outputs],
        list(dict.fromkeys(rows)),
        [a.name for a in definition.attributes],
        {
            a.name: _default(a.decoded_default()) if a.option == OPTIONAL and a.default is not None else None
            for a in definition.attributes
        },
        [p.name for p in definition.inputs if p.option == OPTIONAL],
        [p.name for p in definition.inputs if p.option == DYNAMIC],
    )


def _default(value: Any) -> Any:
    """A default as its author wrote it: the shortest decimal for the 32 bits in which an `OpDef` holds a float."""
    return float(str(np.float32(value))) if isinstance(value, float) else value


def _of_yaml(content: bytes, *, has_calls: bool) -> Prototype:
    import yaml  # which takes long to load

    try:
        whole = yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ArgumentError(f"is not YAML in UTF-8 or UTF-16 ({' '.join(str(error).split())}). Mend it.") from None
    entry = _with_plain_keys(_with_plain_keys(whole).get("operator"))
    if not isinstance(entry.get("name"), str):
        raise ArgumentError("has no `operator` with a `name`. Add them.")
    inputs, outputs, attributes = (_described(entry, key) for key in ("inputs", "outputs", "attrs"))
    return Prototype(
        entry["name"].strip(),
        [tensor["name"] for tensor in inputs],
        [tensor["name"] for tensor in outputs],
        None if has_calls else _combinations([tuple(_items(tensor.get("dtype", []))) for tensor in inputs]),
        [attribute["name"] for attribute in attributes],
        {a["name"]: a["default"] for a in attributes if plain(a.get("default", "null")) not in ("null", "none")},
    )


def _combinations(columns: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The inputs' combinations of dtypes. Inputs that list the same dtypes share one, and others combine freely."""
    groups = {frozenset(column): column for column in reversed(columns)}
    choices = list(itertools.islice(itertools.product(*groups.values()), _MOST_COMBINATIONS + 1))
    if not 0 < len(choices) <= _MOST_COMBINATIONS:
        raise ArgumentError(
            f"needs a `dtype` for each input, with at most {_MOST_COMBINATIONS} combinations. Mend it, or give cases."
        )
    return [
        tuple(dict(zip(groups, choice, strict=True))[frozenset(column)] for column in columns) for choice in choices
    ]


def _with_plain_keys(table: object) -> dict[str, Any]:
    return {plain(key): value for key, value in table.items()} if isinstance(table, dict) else {}


def _of_msopgen(entry: Mapping[str, Any]) -> Prototype:
    inputs, outputs, attributes = (_described(entry, key) for key in ("input_desc", "output_desc", "attr"))
    columns = []
    for tensor in (*inputs, *outputs):
        name = tensor["name"]
        if (kind := plain(tensor.get("paramtype", "required"))) not in ("required", "optional", "dynamic"):
            raise ArgumentError(f"has {name} as {kind}. Make it required, optional or dynamic.")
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
        [tensor["name"] for tensor in inputs if plain(tensor.get("paramtype")) == "dynamic"],
    )


def _described(entry: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    items = entry.get(plain(key)) or []
    tables = list(map(_with_plain_keys, items)) if isinstance(items, list) else [{}]
    if not all(isinstance(table.get("name"), str) for table in tables):
        raise ArgumentError(f'has {brief(items)} as "{key}". Write a list of objects, each with a "name".')
    return [item | {"name": item["name"].strip()} for item in tables]


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else str(value).replace(",", " ").split()
