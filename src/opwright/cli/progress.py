"""What a long command shows while it works. It shows only on a terminal, and leaves nothing behind."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress
from rich.status import Status


def working(step: str) -> Status:
    return Console(stderr=True).status(step)


@contextlib.contextmanager
def counting(first_step: str) -> Iterator[Callable[[str, int, int], None]]:
    """A bar. It gives a function that takes the current step, how much of it is done, and how much there is."""
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(first_step, total=None)
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total)
