"""Tells an error that is the result of one case from one that leaves no case to run."""

import contextlib
import traceback
from collections.abc import Iterator

from opwright.check.goldens import GoldenError
from opwright.check.limits import LimitError
from opwright.errors import ArgumentError, ArgumentTypeError, OpwrightError
from opwright.sim.build.toolchain import BuildError, CallError

REFUSALS = ArgumentError, ArgumentTypeError


def is_of_one_case(error: Exception) -> bool:
    if isinstance(error, BuildError):
        return isinstance(error, CallError)
    return not isinstance(error, GoldenError | LimitError)


def described(error: Exception) -> str:
    """With its line, if it comes from a file of the user's."""
    if isinstance(error, OpwrightError):
        return str(error)
    frames = traceback.walk_tb(error.__traceback__)
    places = [
        f"{f.f_code.co_filename}:{line}: " for f, line in frames if "opwright_user_" in str(f.f_globals.get("__name__"))
    ]
    return f"{''.join(places[-1:])}{type(error).__name__}: {error}"


@contextlib.contextmanager
def left_to_the_verdicts() -> Iterator[None]:
    """For work beside the cases, such as timing. The caller sees to it that a case meets the same fault."""
    try:
        yield
    except Exception as error:
        if not is_of_one_case(error):
            raise
