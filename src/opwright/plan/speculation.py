"""The plan that emitted code tries first. It is fused for the shapes that calls usually have, which the host tests."""

import operator
from dataclasses import dataclass

from opwright.ir.node import Join
from opwright.ir.program import Program
from opwright.ir.symbols import Derived, Onto, Reduced, Shape, inputs_in
from opwright.plan.fusion import AreEqual, HoldsRows, fuse
from opwright.plan.kernels import Plan

_ANY_FULL_INPUT = ""  # one name for all the inputs that are guessed to have the full shape


@dataclass(frozen=True)
class Speculation:
    plan: Plan
    equal_shapes: tuple[tuple[Shape, Shape], ...]  # it serves a call in which the two of each pair are equal


def speculate(program: Program, holds_rows: HoldsRows, are_equal: AreEqual = operator.eq) -> Speculation:
    """Fuses `program` for a guess at its shapes.

    The guess is that the inputs whose rows are reduced have the full shape, and that others, such as a norm's weight
    and bias, are broadcast to them and get gradients of one shape. With no rows, it is that nothing is broadcast.
    """
    full = _full_inputs(program)
    testable = {node.shape for node in program.nodes}  # any other shape might not exist in the call
    testable |= {shape for node in program.nodes if isinstance(node, Join) for shape in node.cut.shapes}
    weights = {tensor.shape for tensor in program.inputs if tensor.shaped_like not in full}
    weights &= {node.shape for node in program.reductions if isinstance(node.axes, Onto)}
    assumed: dict[frozenset[Shape], tuple[Shape, Shape]] = {}

    def deciding(shape: Shape) -> set[str | Derived]:
        """The parts that set the shape's lengths, if the guess holds."""
        found: set[str | Derived] = set()
        for part in shape:
            if isinstance(part, str):
                if part in full:
                    found.add(_ANY_FULL_INPUT)
            elif not (isinstance(part, Reduced) and part.keepdims):
                found.add(part)
        return found

    def are_likely_equal(a: Shape, b: Shape) -> bool:
        if are_equal(a, b):
            return True
        are_alike = (bool(deciding(a)) and deciding(a) == deciding(b)) or {a, b} <= weights
        is_likely = {a, b} <= testable and are_alike
        if is_likely:
            assumed.setdefault(frozenset({a, b}), (a, b))
        return is_likely

    plan = fuse(program, are_likely_equal, holds_rows)
    return Speculation(plan, tuple(assumed.values()))


def _full_inputs(program: Program) -> set[str]:
    domains = [inputs_in(node.source.shape) for node in program.reductions if isinstance(node.axes, tuple)]
    domains = domains or [inputs_in(node.shape) for node in program.nodes if _is_cut(node.shape)]
    smallest = [names for names in domains if not any(other < names for other in domains)]
    return set[str]().union(*smallest) or {tensor.name for tensor in program.inputs}


def _is_cut(shape: Shape) -> bool:
    return any(not isinstance(part, str | Reduced) for part in shape)
