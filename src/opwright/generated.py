"""For the Python that Opwright writes: names that are safe in it, and a way to run it."""

import hashlib
import linecache
import re
from collections.abc import Iterable
from typing import Any

from opwright.spelling import plain

_LONGEST_NAME = 40


class Names:
    """Makes any text a short ASCII identifier. No two are the same, even without their letter case and underscores."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(map(plain, taken), 1)

    def new(self, text: str, suffixes: Iterable[str] = ()) -> str:
        """An unused name made from `text`. The name followed by any of `suffixes` is unused too, and is reserved."""
        words = "_".join(re.findall("[A-Za-z0-9]+", text))[-_LONGEST_NAME:].lstrip("_")
        name = stem = words if words[:1].isalpha() else f"v{words}"
        key = plain(stem)
        endings = ["", *suffixes]
        while any(plain(name + ending) in self._counts for ending in endings):
            self._counts[key] = self._counts.get(key, 1) + 1
            name = f"{stem}_{self._counts[key]}"
        self._counts |= {plain(name + ending): 1 for ending in endings}
        return name


def executed(title: str, source: str, scope: dict[str, Any]) -> dict[str, Any]:
    """`scope`, after `source` has run in it. Tracebacks and `inspect` can find its lines."""
    file = f"<{title} {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    scope["__name__"] = title
    exec(compile(source, file, "exec"), scope)
    return scope
