"""Turns Python that plans one call into integer expressions that plan every call like it.

The Python runs on `Traced` numbers, each of which has an expression and its value in the call at hand. Whenever it
compares two, the outcome becomes a guard. The expressions hold for any call that passes all the guards.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any, cast

from opwright.ir import sizes
from opwright.ir.sizes import Expression


class HostTrace:
    def __init__(self) -> None:
        self.guards: dict[tuple[str, Expression], None] = {}  # each compares an expression with 0, by >=, == or !=

    def length(self, key: Hashable, value: int, least: int) -> int:
        """A variable that is at least `least`. It stands in for an int wherever only arithmetic is done."""
        return cast("int", Traced(self, sizes.variable(key, least), value))

    def number(self, expression: Expression, value: int) -> Any:
        return expression if isinstance(expression, int) else Traced(self, expression, value)

    def at_least_0(self, number: Any) -> bool:
        if isinstance(number, int):
            return number >= 0
        holds = bool(number.value >= 0)
        expression = number.expression if holds else -1 - number.expression
        if sizes.bounds(expression).low < 0:
            self.guards[">=", expression] = None
        return holds

    def is_0(self, number: Any) -> bool:
        if isinstance(number, int):
            return number == 0
        low, high = sizes.bounds(number.expression)
        sign = "==" if number.value == 0 else "!="
        if low <= 0 <= high and (sign, -number.expression) not in self.guards:
            self.guards[sign, number.expression] = None
        return sign == "=="


def _arithmetic(function: Callable[[Any, Any], Any], *, swapped: bool = False) -> Callable[[Traced, Any], Any]:
    def method(a: Traced, b: Any) -> Any:
        first, second = (b, a) if swapped else (a, b)
        expression = function(expression_of(first), expression_of(second))
        return a.trace.number(expression, function(value_of(first), value_of(second)))

    return method


class Traced:
    def __init__(self, trace: HostTrace, expression: sizes.Size, value: int) -> None:
        self.trace = trace
        self.expression = expression
        self.value = value

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, swapped=True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv), _arithmetic(operator.floordiv, swapped=True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, swapped=True)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __ge__(self, other: Any) -> bool:
        return self.trace.at_least_0(self - other)

    def __gt__(self, other: Any) -> bool:
        return self.trace.at_least_0(self - other - 1)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Traced | int) and self.trace.is_0(self - other)

    def __bool__(self) -> bool:
        return self != 0

    def __repr__(self) -> str:
        return repr(self.value)


def expression_of(number: Any) -> Expression:
    return number.expression if isinstance(number, Traced) else int(number)


def value_of(number: Any) -> int:
    return number.value if isinstance(number, Traced) else int(number)


def least(a: int, b: int) -> int:
    """As `min`, but with no guard."""
    return _extreme(sizes.minimum, min, a, b)


def most(a: int, b: int) -> int:
    """As `max`, but with no guard."""
    return _extreme(sizes.maximum, max, a, b)


def ceil_div(total: int, size: int) -> int:
    """The quotient, rounded up. Either number may be traced."""
    return (total + size - 1) // size


def round_up(total: int, multiple: int) -> int:
    return ceil_div(total, multiple) * multiple


def _extreme(of_sizes: Callable[..., Expression], of_values: Callable[..., int], a: Any, b: Any) -> int:
    value = of_values(value_of(a), value_of(b))
    trace = next((number.trace for number in (a, b) if isinstance(number, Traced)), None)
    return trace.number(of_sizes(expression_of(a), expression_of(b)), value) if trace else value
