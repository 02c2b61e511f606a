"""What a long command shows while it works."""

from rich.console import Console
from rich.status import Status


def working(step: str) -> Status:
    """A spinner on a terminal, which leaves nothing behind. Anywhere else it shows nothing."""
    return Console(stderr=True).status(step)
