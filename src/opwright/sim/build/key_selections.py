"""Reads what ASCENDC_TPL_SEL says of one tiling key. Like the vendor's build, it reads the preprocessed text."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from opwright.sim.build.errors import CallError

_USE = re.compile(r"\bASCENDC_TPL_(?:KERNEL_TYPE|TILING_STRUCT)_SEL\b")
_SELECTION = re.compile(r"\bASCENDC_TPL_ARGS_SEL\b")
_PART = re.compile(r"\bASCENDC_TPL_(\w+)_SEL\s*\(((?:[^()]|\([^()]*\))*)\)")
_INTEGER = re.compile(r"\(?(0x[0-9a-f]+|\d+)[ul]*\)?", re.IGNORECASE)
_RANGED_STYLES = ("ASCENDC_TPL_UI_RANGE", "ASCENDC_TPL_UI_MIX", "0", "2")


class Selection(NamedTuple):
    kernel_type: str | None = None  # as KERNEL_TASK_TYPE spells it
    tiling_struct: str | None = None


class _Part(NamedTuple):
    """One ASCENDC_TPL_KIND_SEL(name, words...) within an ASCENDC_TPL_ARGS_SEL."""

    kind: str
    name: str
    words: list[str]


def are_in(source: str) -> bool:
    return bool(_USE.search(source))


def selected(text: str, key: int, arguments: Mapping[str, int]) -> Selection:
    """`text` has the ASCENDC_TPL macros unexpanded, and `arguments` are the values in `key`, by their names."""
    pieces = [piece.partition(";")[0] for piece in _SELECTION.split(text)[1:]]
    entries = [parts for parts in map(_parts, pieces) if parts]  # an #if may leave one empty
    found = {_selection_of(entry) for entry in entries if _matches(entry, arguments)}
    if entries and not found:
        raise CallError(f"the tiling key {key} selects no kernel. Set one that ASCENDC_TPL_SEL lists for these dtypes.")
    if len(found) > 1:
        raise CallError(f"ASCENDC_TPL_SEL gives the tiling key {key} more than one kernel type or tiling struct.")
    return found.pop() if found else Selection()


def _parts(entry: str) -> list[_Part]:
    parts = []
    for kind, listed in _PART.findall(entry):
        name, *words = (word.strip() for word in listed.split(","))
        parts.append(_Part(kind, name, words))
    return parts


def _selection_of(entry: list[_Part]) -> Selection:
    names = {part.kind: part.name for part in entry}
    kernel_type = names.get("KERNEL_TYPE")
    if kernel_type:
        kernel_type = kernel_type.replace("ASCENDC_TPL_", "KERNEL_TYPE_")
    return Selection(kernel_type, names.get("TILING_STRUCT"))


def _matches(entry: list[_Part], arguments: Mapping[str, int]) -> bool:
    return all(_allows(part, arguments[part.name]) for part in entry if part.name in arguments)


def _allows(part: _Part, value: int) -> bool:
    """Whether a part lists `value`. A word that is no number may stand for any value."""
    words = part.words
    is_ranged = False
    if part.kind == "UINT" and words:
        style, *words = words
        is_ranged = style in _RANGED_STYLES
    parsed = [_number(word) for word in words if word]
    numbers = [number for number in parsed if number is not None]
    if len(numbers) < len(parsed):
        return True
    if not is_ranged or not numbers:
        return value in numbers
    end = 1 + 2 * numbers[0]  # the count of ranges comes before their bounds, and single values come after them
    ranges = zip(numbers[1:end:2], numbers[2:end:2], strict=False)
    return value in numbers[end:] or any(low <= value <= high for low, high in ranges)


def _number(word: str) -> int | None:
    if match := _INTEGER.fullmatch(word):
        return int(match[1], 16 if match[1].lower().startswith("0x") else 10)
    return {"false": 0, "true": 1}.get(word)
