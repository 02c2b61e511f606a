"""Puts the tables that a script prints into the manual: `python -m tools.results REPORTS | python -m tools.tables`.

Each table replaces the one with the same header, which must stand once in `docs`. Other lines are passed on.
"""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"

_TABLE = re.compile(r"^(?P<header>\|.*\|)\n(?:\|.*\|\n)+", re.MULTILINE)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(_line(header), "|---" * len(header) + "|", *map(_line, rows), "", sep="\n")


def rows_of(header: Sequence[str], docs: Path = DOCS) -> dict[str, list[str]]:
    """The rows that the manual has under that header, by their first cells."""
    _, table = _only_table(_line(header), _pages(docs))
    rows = (line.removeprefix("| ").removesuffix(" |").split(" | ") for line in table[0].splitlines()[2:])
    return {cells[0]: cells for cells in rows}


def update_pages(printed: str, docs: Path) -> None:
    """Writes nothing unless every table has its place."""
    pages, changed = _pages(docs), set()
    for new in _TABLE.finditer(printed):
        path, old = _only_table(new["header"], pages)
        pages[path] = pages[path][: old.start()] + new[0] + pages[path][old.end() :]
        changed.add(path)
    for path in changed:
        path.write_text(pages[path], encoding="utf-8")


def _line(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _pages(docs: Path) -> dict[Path, str]:
    return {path: path.read_text(encoding="utf-8") for path in docs.rglob("*.md")}


def _only_table(header: str, pages: Mapping[Path, str]) -> tuple[Path, re.Match[str]]:
    tables = ((path, table) for path, text in pages.items() for table in _TABLE.finditer(text))
    found = [(path, table) for path, table in tables if table["header"] == header]
    if len(found) != 1:
        raise SystemExit(f"The manual has {len(found)} tables with the header {header}. It needs one.")
    return found[0]


if __name__ == "__main__":
    printed = sys.stdin.read()
    update_pages(printed, DOCS)
    print(_TABLE.sub("", printed).strip())
