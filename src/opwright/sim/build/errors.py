"""What goes wrong in building an operator's C++."""

from opwright.errors import OpwrightError


class BuildError(OpwrightError, RuntimeError):
    """An operator cannot be built or planned here."""


class CallError(BuildError):
    """The operator's code has been built, but crashes, hangs or finds no kernel in one call."""
