import runpy
from pathlib import Path

import pytest

TOOL = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "tables.py"))
rows_of, update_pages = TOOL["rows_of"], TOOL["update_pages"]

PAGE = "Before.\n\n| A | B |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |\n\n| A | C |\n|---|---|\n| 5 | 6 |\n\nAfter.\n"
NEW = "| A | B |\n|---|---|\n| 7 | 8 |\n"


def test_a_printed_table_replaces_the_one_with_its_header(tmp_path):
    (tmp_path / "page.md").write_text(PAGE)
    update_pages(f"A remark.\n{NEW}\n", tmp_path)
    assert (tmp_path / "page.md").read_text() == PAGE.replace("| 1 | 2 |\n| 3 | 4 |", "| 7 | 8 |")


def test_a_tables_rows_are_read_by_their_first_cells(tmp_path):
    (tmp_path / "page.md").write_text(PAGE)
    assert rows_of(["A", "B"], tmp_path) == {"1": ["1", "2"], "3": ["3", "4"]}


@pytest.mark.parametrize(("header", "count"), [("| A | D |", 0), ("| A | C |", 2)])
def test_nothing_is_written_unless_each_table_stands_once(tmp_path, header, count):
    (tmp_path / "page.md").write_text(PAGE)
    (tmp_path / "other.md").write_text("| A | C |\n|---|---|\n")
    with pytest.raises(SystemExit, match=f"has {count} tables"):
        update_pages(f"{NEW}\n{header}\n|---|---|\n", tmp_path)
    assert (tmp_path / "page.md").read_text() == PAGE
