"""What becomes of a call's numbers on their way to the chip. CANN carries each as a float32."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.lowering import doubles
from opwright.dtypes import Array, float32, float64
from opwright.errors import listing
from opwright.ir import reference
from opwright.ir.node import Apply, Node, Parameter, cast
from opwright.ir.program import Program
from opwright.ir.shapes import Shapes
from opwright.ir.walks import walk

DECIMAL_DIGITS = 7  # nearly every float32 is some decimal of more digits, so finding one would say nothing

_TOLERANCE = 2.0**-16  # how far a number of the formula may move, as a share of itself
_FEW_ROUNDINGS = 2.0**-22  # the same, for a number that one of these functions depends on
_PERIODIC = ("remainder", "fmod", "floor_divide", "sin", "cos", "tan")


def single(value: float) -> float:
    return float(dtypes.convert(value, float32))


def decimal(value: float) -> float:
    """An attribute as the emitted host reads it: the shortest decimal that has its float32, or else that float32."""
    sent = single(value)
    decimals = (float(f"{sent:.{digits}g}") for digits in range(1, DECIMAL_DIGITS + 1))
    return next((number for number in decimals if single(number) == sent), sent)


def harm(program: Program, numbers: Mapping[str, Any], shapes: Shapes) -> str:
    """Says which of a call's numbers would change its result by more than rounding. It is "" if none would."""
    program = doubles.for_chip(program)
    signature = program.signature
    known = doubles.known_to_host(program)
    carried = {port.name: single(numbers[port.name]) for port in signature.scalars}
    carried |= {a.name: decimal(numbers[a.name]) for a in signature.attributes if a.type is float and not a.static}
    roots = _outermost_numbers(program)
    on_chip = _as_on_chip(roots, known)
    meant = reference.evaluate(roots, numbers, shapes)
    got = reference.evaluate([on_chip[root] for root in roots], {**numbers, **carried}, shapes)
    periodic = set(walk(node for node in program.nodes if isinstance(node, Apply) and node.op in _PERIODIC))
    for root in roots:
        tolerance = _FEW_ROUNDINGS if root in periodic else _TOLERANCE
        is_rounded = root.dtype in dtypes.FLOATS and (root.dtype != float64 or root in known)
        if not _agree(meant[root], got[on_chip[root]], doubles.on_chip(root.dtype) if is_rounded else None, tolerance):
            names = dict.fromkeys(node.name for node in walk([root]) if isinstance(node, Parameter))
            told = listing([_described(name, numbers[name], carried.get(name)) for name in names], "and")
            return f"{told}. A chip takes each number as a float32, and that would change the result"
    return ""


def _described(name: str, value: float, carried: float | None) -> str:
    if carried is None or carried == value:
        return f"{name} is {value!r}"
    return f"{name} is {value!r}, which reaches the chip as {carried!r}"


def _outermost_numbers(program: Program) -> list[Node]:
    """The values that depend on no tensor, and that are combined with a tensor, stored or required."""
    numbers = doubles.numbers_in(program)
    used = [*(r.condition for r in program.requirements), *(store.value for store in program.stores)]
    used += [source for node in program.nodes if node not in numbers for source in node.sources]
    return [node for node in dict.fromkeys(used) if node in numbers]


def _as_on_chip(roots: Sequence[Node], known: Container[Node]) -> dict[Node, Node]:
    """Each node, with every float64 rounded that a core reads or computes. The host computes the `known` nodes."""

    def rounded(node: Node) -> Node:
        return cast(cast(node, float32), float64) if node.dtype == float64 else node

    new: dict[Node, Node] = {}
    for node in walk(roots):
        new[node] = node if node in known else rounded(node.with_sources(rounded(new[s]) for s in node.sources))
    return new


def _agree(meant: Array, got: Array, rounded_to: dtypes.DType | None, tolerance: float) -> bool:
    if rounded_to is None:
        return np.array_equal(meant, got, equal_nan=True)
    meant, got = (dtypes.convert(value, rounded_to).astype(float64) for value in (meant, got))
    tolerance = max(tolerance, float(dtypes.finfo(rounded_to).eps))
    return np.allclose(got, meant, rtol=tolerance, atol=0, equal_nan=True)
