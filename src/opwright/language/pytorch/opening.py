"""Traces a PyTorch function for as many calls as it can, since an emitted project cannot trace again.

Its numbers stay open as far as the function allows, and a test of one becomes a premise. A length may be 1. A function
that never looks at a shape gives one program for all ranks.
"""

import contextlib
import inspect
import math
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from opwright.dtypes import DType
from opwright.errors import OpwrightError, TraceError
from opwright.ir.node import Join, Primitive, Reindex, Update
from opwright.ir.program import Program
from opwright.ir.signature import Example, Signature, Statics
from opwright.ir.symbols import Piece, Ranked, Shape
from opwright.language import tracer

OWN_RULE = "PyTorch"  # the user of the shape rule that compares our results' shapes with PyTorch's
_MOST_CODES = 256


class PinnedError(OpwrightError):
    """The function needs the values of these attributes."""

    def __init__(self, names: Collection[str]) -> None:
        super().__init__(f"the function needs the value of {min(names)}.")
        self.names = names


@dataclass
class Opening:
    """What one trace leaves open, and what it finds out."""

    numbers: Mapping[str, float]  # the attributes, each with its value in the call at hand
    looks_at_shapes: bool = False
    lately_used: set[str] = field(default_factory=set)  # the numbers that the running operator has been given


class OpenTracer:
    def __init__(
        self, function: Callable[..., Any], signature: Signature, body: Callable[[Opening | None], Callable[..., Any]]
    ) -> None:
        """`body` gives the function of the language that does what `function` does."""
        self._signature = signature
        self._body = body
        self._pinned = {a.name for a in signature.attributes} if _asks_for_types(function) else set[str]()

    def __call__(self, types: tuple[DType, ...], statics: Statics, example: Example | None = None, /) -> Program:
        own = example or ((2, 3),) * len(types)
        with contextlib.suppress(TraceError):  # which the usual trace will raise too, if it is the function's fault
            program, opening = self._opened(types, statics, own)
            free = None if opening.looks_at_shapes else _for_all_ranks(program)
            if free and all(own) and self._is_same_at_a_higher_rank(program, types, statics, own):
                return free
            if example is not None:
                return program
        return tracer.trace(self._body(None), self._signature, types, statics, example)

    def _is_same_at_a_higher_rank(
        self, program: Program, types: tuple[DType, ...], statics: Statics, example: Example
    ) -> bool:
        """Each tensor gains a leading axis, of a length with which it still broadcasts."""
        longest = (2, *max(example, key=len))
        higher = tuple((longest[-len(dims) - 1], *dims) for dims in example)
        try:
            return self._opened(types, statics, higher)[0].stores == program.stores
        except TraceError:
            return False

    def _opened(self, types: tuple[DType, ...], statics: Statics, example: Example) -> tuple[Program, Opening]:
        while True:
            numbers = {name: value for name, value in statics if name not in self._pinned and _is_a_number(value)}
            attributes = tuple(
                replace(a, static=False, type=float if a.type is float else type(numbers[a.name]))
                if a.name in numbers
                else a
                for a in self._signature.attributes
            )
            opening = Opening({a.name: a.type(numbers[a.name]) for a in attributes if not a.static})
            signature = replace(self._signature, attributes=attributes)
            rest = tuple(s for s in statics if s[0] not in numbers)
            try:
                return tracer.trace(self._body(opening), signature, types, rest, example), opening
            except PinnedError as error:
                self._pinned.update(error.names)
            except TraceError:
                if not numbers:
                    raise
                self._pinned.update(opening.lately_used or numbers)


def _is_a_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _for_all_ranks(program: Program) -> Program | None:
    rules = tuple(rule for rule in program.shape_rules if rule.operator != OWN_RULE)
    shapes = [shape for rule in rules for _, shape in rule.tensors]
    for node in program.nodes:
        if isinstance(node, Primitive | Update) or (isinstance(node, Reindex) and not isinstance(node.view, Piece)):
            return None
        shapes.append(getattr(node, "of", node.shape))
        if isinstance(node, Join):
            shapes += node.cut.shapes
    if any(map(_has_a_rank, set(shapes))):
        return None
    return replace(program, ranks=None, assumptions=(), shape_rules=rules)


def _has_a_rank(shape: Shape) -> bool:
    derived = [part for part in shape if not isinstance(part, str)]
    return any(isinstance(part, Ranked) or any(map(_has_a_rank, part.sources)) for part in derived)


def _asks_for_types(function: Callable[..., Any]) -> bool:
    """Whether the function may test the type of a number, as one whose code cannot be seen may.

    An open number is no `float`, so such a function might take another branch.
    """
    function = inspect.unwrap(function)
    return not isinstance(function, types.FunctionType) or any(
        not {"isinstance", "type", "__class__"}.isdisjoint(code.co_names) for code in _codes(function)
    )


def _codes(function: types.FunctionType) -> Iterator[types.CodeType]:
    """The function's code, and that of the functions outside PyTorch that it names."""
    pending = [(function.__code__, function.__globals__)]
    seen: set[types.CodeType] = set()
    while pending and len(seen) < _MOST_CODES:
        code, names = pending.pop()
        if code not in seen:
            seen.add(code)
            yield code
            pending += [(inner, names) for inner in code.co_consts if isinstance(inner, types.CodeType)]
            named = (names.get(name) for name in code.co_names)
            others = (f for f in named if isinstance(f, types.FunctionType) and not f.__module__.startswith("torch"))
            pending += [(other.__code__, other.__globals__) for other in others]
