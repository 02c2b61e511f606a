"""Turns statements that repeat word for word back into a loop, which is less to read and less for a core to fetch."""

import re
from collections.abc import Iterator, Sequence

CALL = re.compile(r" *[A-Z].*\);")  # no declaration, comment or brace
_LONGEST_TURN, _LEAST_SAVED = 100, 6  # lines


def rolled(lines: Sequence[str], counter: str) -> Iterator[str]:
    start = 0
    while start < len(lines):
        length, turns = max(_repeats(lines, start), key=lambda found: found[0] * (found[1] - 1), default=(1, 1))
        if length * (turns - 1) < _LEAST_SAVED:
            yield lines[start]
            start += 1
            continue
        indent = lines[start].removesuffix(lines[start].lstrip())
        yield f"{indent}for (uint32_t {counter} = 0; {counter} < {turns}; ++{counter}) {{"
        yield from (f"    {line}" for line in lines[start : start + length])
        yield f"{indent}}}"
        start += length * turns


def _repeats(lines: Sequence[str], start: int) -> Iterator[tuple[int, int]]:
    """Each length of a run of calls from `start`, and how many times that run stands there."""
    for length, last in enumerate(lines[start : start + _LONGEST_TURN], 1):
        if not CALL.fullmatch(last):
            return
        turn, end = lines[start : start + length], start + length
        while lines[end : end + length] == turn:
            end += length
        yield length, (end - start) // length
