"""The errors that Opwright raises. Each is also the built-in that Python users expect."""

import reprlib


class OpwrightError(Exception):
    """The base of every error that Opwright raises."""


class ArgumentError(OpwrightError, ValueError):
    """An argument of a call has a value, shape or layout that the operator does not take."""


class IndexRangeError(ArgumentError, IndexError):
    """A tensor of indices has one that lies outside its axis."""


class ArgumentTypeError(OpwrightError, TypeError):
    """An argument of a call is missing, unknown, or of the wrong type or dtype."""


class TraceError(OpwrightError, TypeError):
    """An operator's definition is at fault. The message shows the author's line."""


class RankError(TraceError, ArgumentError):
    """A formula cannot be traced for inputs of these ranks. Either may be at fault."""


class EmitError(OpwrightError, ValueError):
    """An operator needs something that the Ascend chip, or the emitter, does not have."""


class RanksNeededError(EmitError):
    """A formula depends on the ranks of its inputs, and is being traced for all ranks at once."""


class FindingError(OpwrightError, RuntimeError):
    """The simulator found a fault while it ran an emitted operator."""


def brief(value: object) -> str:
    """`repr(value)`, cut to a length that fits in a message."""
    return reprlib.repr(value)


def listing(words: list[str], last: str = "or") -> str:
    """Words joined as in a sentence: "a, b or c"."""
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
