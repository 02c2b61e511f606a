"""Puts a set of elements into words. `runtime/ranges.h` describes one."""

from collections.abc import Mapping
from typing import Any

_LEAST_REPEATS = 3


def in_words(pattern: Mapping[str, Any]) -> str:
    """Such as "0 to 63", "3, 8 to 9 (3 in all)" or "7 to 999, 1 in every 8 (125 in all)"."""
    listed, last = pattern["listed"], pattern["last"]
    first, end_of_first = listed[0]
    if pattern["runs"] == 1:
        return _run(first, last)
    total = f"({pattern['count']:,} in all)"
    if pattern["step"] and pattern["runs"] >= _LEAST_REPEATS:
        return f"{_run(first, last)}, {end_of_first - first + 1:,} in every {pattern['step']:,} {total}"
    runs = ", ".join(_run(*run) for run in listed)
    if pattern["runs"] > len(listed):
        return f"{runs} and others up to {last:,} {total}"
    return f"{runs} {total}"


def _run(first: int, last: int) -> str:
    return f"{first:,}" if first == last else f"{first:,} to {last:,}"
