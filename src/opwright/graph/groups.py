"""The calls that share a program, as one operator.

Each call adds its nodes to that program in turn. They are credited to a line that shows the call, so that errors and
emitted code have the graph's names. Those lines are only ever shown, and never run.
"""

import functools
import sys
import typing
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Any

from opwright import dtypes
from opwright.dtypes import DType
from opwright.graph.inference import Call, Inference, signature_of
from opwright.graph.recipes import Literal, Recipe, recipe_of
from opwright.graph.rules import Rule
from opwright.ir.node import cast, constant
from opwright.ir.program import Origin
from opwright.ir.signature import Port, Role, scalar_dtype
from opwright.language.operator import Operator
from opwright.language.promotion import Typed, computed_in
from opwright.language.tensor import Tensor
from opwright.language.trace import current


class Group:
    """Nodes that run as one kernel: `operator(*inputs, **attributes)` gives `outputs`.

    Attributes:
        name: fused_1, fused_2 and so on, in the order in which they run.
        nodes: The name of each node.
        inputs, outputs: The graph's names for the operator's tensors, and "" for one that is left out or not used.
        source: The nodes as Python.
    """

    def __init__(
        self,
        name: str,
        calls: Sequence[Call],
        inference: Inference,
        literals: Mapping[Call, Container[str]],
        outputs: Collection[str],
        operators: dict[object, Operator],
    ) -> None:
        """`outputs` are the values that are used outside it, and `operators` those that have been made before."""
        self.name = name
        self.nodes = tuple(call.matched.node.name for call in calls)
        self._calls = calls
        self._inference = inference
        self._literals = literals
        self._operators = operators
        # A group of one operator's call runs that operator as it is.
        self._alone = calls[0].matched.by if len(calls) == 1 and isinstance(calls[0].matched.by, Operator) else None
        self._updates = calls[0].updates
        self._has_ranks = any(call.program.ranks is not None for call in calls)  # it may then be many kernels
        self._scalars = calls[0].matched.places(Role.SCALAR) if self._alone else []
        if self._alone:
            self.inputs = calls[0].inputs
            self.outputs = calls[0].outputs
            self.attributes = dict(calls[0].attributes)
        else:
            made = {value for call in calls for value in call.gives}
            read = (n for call in calls for n in call.inputs if n and n not in made and n not in literals[call])
            self.inputs = tuple(dict.fromkeys(read))
            self.outputs = tuple(outputs)
            self.attributes = {}

    @property
    def source(self) -> str:
        return self._recipe.text

    @functools.cached_property
    def operator(self) -> Operator:
        """An operator like any other, which can be called, checked and emitted."""
        if self._alone:
            return self._alone
        row = tuple(self._inference.types[name].dtype for name in self.inputs)
        if (key := (self._recipe, row)) not in self._operators:
            self._operators[key] = _operator(self._recipe, typing.cast("tuple[DType, ...]", row))
        return self._operators[key]

    @functools.cached_property
    def _recipe(self) -> Recipe:
        literals = self._literals[self._calls[0]] if self._alone else ()
        inputs = [name for name in self.inputs if name and name not in literals]
        return recipe_of(self.name, self._calls, inputs, self.outputs, self._literals, self._inference.constants)

    def __repr__(self) -> str:
        return f"<group {self.name} of {', '.join(self.nodes)}>"


def _operator(recipe: Recipe, row: tuple[DType, ...]) -> Operator:
    ports = tuple(Port(name, Role.TENSOR) for name in recipe.parameters)
    signature = signature_of(recipe.name, recipe.name.title().replace("_", ""), ports, (row,), recipe.results)
    callees = tuple(line.by for line in recipe.lines)  # in the closure, so that what they read from outside is watched

    def build(*tensors: Tensor) -> tuple[Tensor, ...] | Tensor:
        values = dict(zip(recipe.parameters, tensors, strict=True))
        for number, (line, callee) in enumerate(zip(recipe.lines, callees, strict=True), 2):
            with current().written_at(sys._getframe(), Origin(recipe.name, number, text=line.text)):
                inputs = [_literal(each) if isinstance(each, Literal) else values.get(each) for each in line.inputs]
                for variable, value in zip(line.outputs, _results(callee, inputs, dict(line.attributes)), strict=True):
                    if variable:
                        values[variable] = value
                        current().name(value._node, variable)
        results = tuple(values[name] for name in recipe.results)
        return results if len(results) > 1 else results[0]

    build.__name__ = build.__qualname__ = recipe.name
    build.__doc__ = f"These nodes of a graph, fused: {', '.join(dict.fromkeys(line.title for line in recipe.lines))}."
    return Operator(build, signature, code=recipe.text)


def _literal(literal: Literal) -> Tensor:
    return Tensor(Typed(cast(constant(literal.number, literal.dtype), computed_in(literal.dtype)), literal.dtype))


def _results(by: Operator | Rule, inputs: Sequence[Tensor | None], attributes: Mapping[str, Any]) -> list[Tensor]:
    """The results of a node, rounded to their dtypes as if they were stored, so that fusing changes no value."""

    def stored(value: Tensor) -> Tensor:
        is_weak_float = value._value.weak and value.dtype in dtypes.FLOATS
        return value.astype(scalar_dtype([x.dtype for x in inputs if x is not None]) if is_weak_float else value.dtype)

    results = by(*inputs, **attributes)
    return list(map(stored, results if isinstance(results, tuple | list) else [results]))
