"""Prints a command's tables."""

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

_WIDTH_IN_A_FILE = 120


def show(title: str, headings: list[str], rows: list[list[str]], text_columns: range) -> None:
    """The other columns hold numbers, and are aligned to the right. No cell is read as markup."""
    table = Table(box=SIMPLE_HEAD)
    for place, heading in enumerate(headings):
        table.add_column(Text(heading), justify="left" if place in text_columns else "right")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_FILE
    console.print(title, style="bold")
    console.print(table)
