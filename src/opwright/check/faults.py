"""Tells an error that is the result of one case from one that leaves no case to run."""

import contextlib
import traceback
from collections.abc import Iterator

from opwright.check.goldens import GoldenError
from opwright.check.limits import LimitError
from opwright.errors import ArgumentError, ArgumentTypeError, OpwrightError
from opwright.sim.build.errors import BuildError, CallError

REFUSALS = ArgumentError, ArgumentTypeError
USERS_MODULE = "opwright_user_"  # how the name of a module begins if a command has loaded it from a user's file


def is_of_one_case(error: Exception) -> bool:
    if isinstance(error, BuildError):
        return isinstance(error, CallError)
    return not isinstance(error, GoldenError | LimitError)


def described(error: BaseException) -> str:
    """With its line, if it comes from a file of the user's."""
    if isinstance(error, OpwrightError):
        return str(error)
    return ": ".join(filter(None, [users_line(error), f"{type(error).__name__}: {error}"]))


def users_line(error: BaseException) -> str:
    """The innermost line of a user's file through which the error passed, as FILE:LINE. Empty if there is none."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if str(frame.f_globals.get("__name__")).startswith(USERS_MODULE):
            return f"{frame.f_code.co_filename}:{line}"
    return ""


@contextlib.contextmanager
def ignoring_case_errors() -> Iterator[None]:
    """For work beside the cases, such as timing. The caller makes sure that some case reports the same error."""
    try:
        yield
    except Exception as error:
        if not is_of_one_case(error):
            raise
