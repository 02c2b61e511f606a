"""The table of element-wise functions, and the two ways to enter one in it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from opwright.ir.node import Node, Operand, apply

Expansion: TypeAlias = Callable[..., Node]

# From the arguments, followed by the result, to the partial derivative by each argument.
Derivative: TypeAlias = Callable[..., tuple[Operand, ...]]


@dataclass(frozen=True)
class Function:
    """One element-wise function. Calling it makes a node."""

    name: str
    reference: Callable[..., Any]  # on NumPy arrays, where every float is a float64
    derivative: Derivative | None  # None where no gradient flows
    max_ulp: float | None = None  # of the first expansion, in float32 and float64, given a fused multiply-add
    expansions: list[Expansion] = field(default_factory=list)  # a back end takes the first that it has the parts for

    def __call__(self, *operands: Operand) -> Node:
        return apply(self.name, *operands)

    def otherwise(self, expansion: Expansion) -> Expansion:
        """Decorates a further expansion, for back ends that lack a part of the earlier ones."""
        self.expansions.append(expansion)
        return expansion


FUNCTIONS: dict[str, Function] = {}


def primitive(name: str, reference: Callable[..., Any], derivative: Derivative | None = None) -> Function:
    """A function that a back end must supply if it is to be used."""
    FUNCTIONS[name] = Function(name, reference, derivative)
    return FUNCTIONS[name]


def function(
    reference: Callable[..., Any], derivative: Derivative | None = None, max_ulp: float | None = None
) -> Callable[[Expansion], Function]:
    """Decorates a function's expansion, which back ends with no instruction for it use."""

    def define(expansion: Expansion) -> Function:
        name = expansion.__name__
        FUNCTIONS[name] = Function(name, reference, derivative, max_ulp, [expansion])
        return FUNCTIONS[name]

    return define
