"""Reads what ASCENDC_TPL_SEL says of one tiling key. Like the vendor's build, it reads the preprocessed text."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from opwright.sim.build.toolchain import CallError

_USE = re.compile(r"\bASCENDC_TPL_(?:KERNEL_TYPE|TILING_STRUCT)_SEL\b")
_SELECTION = re.compile(r"\bASCENDC_TPL_ARGS_SEL\b")
_PART = re.compile(r"\bASCENDC_TPL_(\w+)_SEL\s*\(((?:[^()]|\([^()]*\))*)\)")
_INTEGER = re.compile(r"\(?(0x[0-9a-f]+|\d+)[ul]*\)?", re.IGNORECASE)
_RANGED_STYLES = ("ASCENDC_TPL_UI_RANGE", "ASCENDC_TPL_UI_MIX", "0", "2")


class Selection(NamedTuple):
    kernel_type: str | None = None  # as KERNEL_TASK_TYPE spells it
    tiling_struct: str | None = None


def are_in(source: str) -> bool:
    return bool(_USE.search(source))


def selected(text: str, key: int, arguments: Mapping[str, int]) -> Selection:
    """`text` has the ASCENDC_TPL macros unexpanded, and `arguments` are the values in `key`, by their names."""
    lists = [piece.partition(";")[0] for piece in _SELECTION.split(text)[1:]]
    lists = [each for each in lists if _PART.search(each)]  # an #if may leave one empty
    found = {selection for each in lists if (selection := _if_it_takes(each, arguments)) is not None}
    if lists and not found:
        raise CallError(f"the tiling key {key} selects no kernel. Set one that ASCENDC_TPL_SEL lists for these dtypes.")
    if len(found) > 1:
        raise CallError(f"ASCENDC_TPL_SEL gives the tiling key {key} more than one kernel type or tiling struct.")
    return found.pop() if found else Selection()


def _if_it_takes(text: str, arguments: Mapping[str, int]) -> Selection | None:
    selection = Selection()
    for kind, listed in _PART.findall(text):
        name, *words = (word.strip() for word in listed.split(","))
        if kind == "KERNEL_TYPE":
            selection = selection._replace(kernel_type=name.replace("ASCENDC_TPL_", "KERNEL_TYPE_"))
        elif kind == "TILING_STRUCT":
            selection = selection._replace(tiling_struct=name)
        elif name in arguments and not _lists(kind, words, arguments[name]):
            return None
    return selection


def _lists(kind: str, words: list[str], value: int) -> bool:
    """A word that is no number may stand for any value."""
    style = words.pop(0) if kind == "UINT" else ""
    numbers = [number for word in words if word and (number := _number(word)) is not None]
    if len(numbers) < len(list(filter(None, words))):
        return True
    if style not in _RANGED_STYLES:
        return value in numbers
    end = 1 + 2 * numbers[0]  # their count comes before the ranges' bounds, and single values after them
    ranges = zip(numbers[1:end:2], numbers[2:end:2], strict=False)
    return value in numbers[end:] or any(low <= value <= high for low, high in ranges)


def _number(word: str) -> int | None:
    if match := _INTEGER.fullmatch(word):
        return int(match[1], 16 if match[1].lower().startswith("0x") else 10)
    return {"false": 0, "true": 1}.get(word)
