"""PyTorch's symbolic numbers as scalars of the language, and its guards as the assumptions of a trace."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import torch

from opwright.errors import TraceError
from opwright.ir import sizes
from opwright.ir.sizes import Expression
from opwright.language import functions
from opwright.language.lengths import as_length
from opwright.language.tensor import Tensor
from opwright.language.trace import current, mistake
from opwright.runtime import torch_private

SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool


def _fold(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(function, operands)


# By the name of SymPy's class.
_OF_INTEGERS: dict[str, Callable[..., Any]] = {
    "Add": _fold(operator.add),
    "Mul": _fold(operator.mul),
    "Max": _fold(functions.maximum),
    "Min": _fold(functions.minimum),
    "Identity": operator.pos,
    "Pow": operator.pow,
    "PowByNatural": operator.pow,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
}
_OF_FLOATS: dict[str, Callable[..., Any]] = {
    "ToFloat": lambda x: x * 1.0,
    "FloatPow": operator.pow,
    "OpaqueUnaryFn_sqrt": functions.sqrt,
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), operator.truediv),
}
OF_NUMBERS = _OF_INTEGERS | _OF_FLOATS
# Each gives a size that is at least 0 just if the relation holds.
_RELATIONS: dict[str, Callable[[Expression], Expression]] = {
    "GreaterThan": lambda difference: difference,
    "StrictGreaterThan": lambda difference: difference - 1,
    "LessThan": lambda difference: -difference,
    "StrictLessThan": lambda difference: -difference - 1,
    "Equality": lambda difference: sizes.minimum(difference, -difference),
    "Unequality": lambda difference: sizes.maximum(difference, -difference) - 1,
}


class UnknownFormError(Exception):
    """An expression that we have no arithmetic for."""


class Symbols:
    """The symbolic numbers of one trace.

    Where it cannot follow an expression, it assumes that the lengths in that are those of the call at hand.
    """

    least = 2  # that PyTorch takes an open length to be
    is_open = False

    def __init__(self) -> None:
        self.environment = torch_private.ShapeEnv(duck_shape=False)
        self._values: dict[Any, Any] = {}
        self._examples: dict[Any, int] = {}
        self._assumptions: list[Expression] = []

    def length(self, length: Tensor, example: int, *, is_open: bool) -> Any:
        """The length that PyTorch is given for an axis of an input."""
        if example < 2 or not is_open:
            self._assume_equal(length, example)
            return example
        name = f"length{len(self._examples)}"
        symbol, symbolic = torch_private.new_length(self.environment, name, example, may_be_one=self.least < 2)
        self._values[symbol] = length
        self._examples[symbol] = example
        self._assumptions.append(as_length(length) - self.least)
        return symbolic

    def unknown(self, name: str, value: float) -> tuple[Any, Any]:
        """A symbol for any number, and PyTorch's number that has it."""
        return torch_private.new_number(self.environment, name, value)

    # A trace that leaves more open has work to do at each of these points.

    def number(self, name: str, value: Any) -> Any:
        """What the function is given for an attribute."""
        return value

    def watching(self) -> contextlib.AbstractContextManager[Any]:
        """The context in which the user's function runs."""
        return contextlib.nullcontext()

    def in_rule(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def for_shapes_alone(self, op: Any) -> contextlib.AbstractContextManager[Any]:
        """The context in which PyTorch itself runs an operator that has a rule."""
        return contextlib.nullcontext()

    def agree(self, fake: Any, ours: Tensor) -> None:
        """Notes that `fake` and `ours` are the same result of an operator that has a rule."""

    def restored(self, arguments: Any) -> Any:
        """An operator's arguments, with any symbolic numbers put back that PyTorch's parser has made plain."""
        return arguments

    def for_native_code(self, arguments: Any) -> None:
        """Notes that these arguments go to a decomposition whose tests cannot be seen."""

    def bind(self, number: Any, value: Callable[[], Tensor]) -> None:
        """Gives a value to a number that depends on the data, if it is a new one."""
        if not isinstance(number, SYMBOLIC):
            return
        symbol = torch_private.original_expression_of(number)
        if symbol.is_Symbol and symbol not in self._values:
            self._values[symbol] = value()

    def scalar(self, number: Any) -> Any:
        """One of PyTorch's numbers, as a Python number or a scalar of the language."""
        if not isinstance(number, SYMBOLIC):
            return number
        expression = torch_private.original_expression_of(number)
        if expression not in self._values:
            expression = torch_private.expression_of(number)
        try:
            return self._value(expression, OF_NUMBERS if isinstance(number, torch.SymFloat) else _OF_INTEGERS)
        except UnknownFormError:
            self._fix(expression)
            hint = torch_private.hint_of(number)
            return self._value(expression.xreplace(self._examples), {}) if hint is None else hint

    def hand_over(self) -> None:
        """Adds what PyTorch has assumed to the running trace."""
        for condition in torch_private.guards_of(self.environment):
            self._guard(condition)
        current().assumptions |= {size: None for size in self._assumptions if not sizes.is_at_most(0, size)}

    def _guard(self, condition: Any) -> None:
        try:
            if type(condition).__name__ == "Equality":
                left, right = (as_length(self._value(side, _OF_INTEGERS)) for side in condition.args)
                self._assumptions += [left - right, right - left]
            else:
                self._assumptions.append(self._truth(condition))
        except (UnknownFormError, TraceError):
            self._fix(condition)

    def _value(self, expression: Any, known: dict[str, Callable[..., Any]]) -> Any:
        if isinstance(expression, int | float):
            return expression
        takes_floats = "ToFloat" in known
        if expression.is_Integer:
            return int(expression)
        if expression.is_Number and takes_floats:
            return float(expression)
        if expression in self._values:
            return self._values[expression]
        if (function := known.get(type(expression).__name__)) is None:
            raise UnknownFormError
        if function is operator.pow and not takes_floats:
            exponent = expression.args[1]
            if not (exponent.is_Integer and exponent > 0):
                raise UnknownFormError
        operands = [self._value(argument, known) for argument in expression.args]
        if function in (operator.floordiv, operator.mod) and not expression.args[1].is_Number:
            operands[1] = self._as_divisor(expression.args[1], operands[1])
        return function(*operands)

    def _as_divisor(self, expression: Any, value: Tensor) -> Tensor:
        """The value as a divisor. A length may be divided only by what is known to be positive."""
        if not expression.free_symbols <= self._examples.keys():
            return value
        if expression.xreplace(self._examples) < 1:
            raise UnknownFormError
        self._assumptions.append(as_length(value) - 1)
        return functions.maximum(value, 1)

    def _truth(self, condition: Any) -> Expression:
        name = type(condition).__name__
        if name in _RELATIONS:
            left, right = (as_length(self._value(side, _OF_INTEGERS)) for side in condition.args)
            return _RELATIONS[name](left - right)
        if name not in ("And", "Or", "Not"):
            raise UnknownFormError
        parts = list(map(self._truth, condition.args))
        if name == "Not":
            return -1 - parts[0]
        return functools.reduce(sizes.minimum if name == "And" else sizes.maximum, parts)

    def _fix(self, expression: Any) -> None:
        for symbol in expression.free_symbols:
            if symbol not in self._examples:
                raise mistake(
                    "from_torch cannot follow this arithmetic on a number from the data.", "Keep it in a tensor."
                )
            self._assume_equal(self._values[symbol], self._examples[symbol])

    def _assume_equal(self, length: Tensor, example: int) -> None:
        self._assumptions += [as_length(length) - example, example - as_length(length)]
