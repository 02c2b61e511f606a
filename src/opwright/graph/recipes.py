"""A group's calls with short names for their values. Groups that have equal recipes share an operator."""

import keyword
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.generated import Names
from opwright.graph.inference import Call
from opwright.graph.rules import Rule
from opwright.language.operator import Operator


@dataclass(frozen=True)
class Literal:
    dtype: DType
    number: float

    def __str__(self) -> str:
        shown = self.number
        if self.dtype == dtypes.float32:
            shortest = float(str(dtypes.convert(self.number, self.dtype)))
            if dtypes.convert(shortest, self.dtype) == self.number:
                shown = shortest
        return f"{self.dtype.name}({shown!r})"


@dataclass(frozen=True)
class Line:
    """One call. An empty name is an input that is left out, or an output that is not used.

    Lines are compared by their text and not by their numbers, so that -0.0 differs from 0.0 and NaN equals itself.
    """

    by: Operator | Rule
    title: str
    text: str
    inputs: tuple[str | Literal, ...] = field(compare=False)
    attributes: tuple[tuple[str, Any], ...] = field(compare=False)
    outputs: tuple[str, ...] = field(compare=False)


@dataclass(frozen=True)
class Recipe:
    name: str
    parameters: tuple[str, ...]
    lines: tuple[Line, ...]
    results: tuple[str, ...]

    @property
    def text(self) -> str:
        """The recipe as a Python function."""
        head = f"def {self.name}({', '.join(self.parameters)}):"
        ending = f"return {', '.join(self.results)}"
        return "\n    ".join([head, *(line.text for line in self.lines), ending.rstrip()]) + "\n"


def recipe_of(
    name: str,
    calls: Sequence[Call],
    inputs: Sequence[str],
    outputs: Sequence[str],
    literals: Mapping[Call, Container[str]],
    constants: Mapping[str, Array],
) -> Recipe:
    """The recipe of some calls. Only the names of functions begin with a capital, so no variable hides one."""
    names = Names([*keyword.kwlist, "inf", "nan", *(dtype.name for dtype in dtypes.ALL), "out", name])
    title_names = Names(["None", "True", "False"])
    variables = {"": ""}
    titles: dict[object, str] = {}

    def variable(value: str) -> str:
        if value not in variables:
            variables[value] = names.new(value.lower()).lower()
        return variables[value]

    def line(call: Call) -> Line:
        if (key := (call.matched.by, call.matched.node.op_type)) not in titles:
            title = title_names.new(call.matched.node.op_type)
            titles[key] = title[0].upper() + title[1:]
        operands = tuple(
            Literal(constants[value].dtype, constants[value].item()) if value in literals[call] else variable(value)
            for value in call.inputs
        )
        results = tuple(map(variable, call.outputs))
        arguments = [str(operand) or "None" for operand in operands]
        arguments += [f"{attribute}={value!r}" for attribute, value in call.attributes.items()]
        text = f"{titles[key]}({', '.join(arguments)})"
        if results:
            text = f"{', '.join(result or '_' for result in results)} = {text}"
        return Line(call.matched.by, titles[key], text, operands, tuple(call.attributes.items()), results)

    parameters = tuple(map(variable, inputs))
    lines = tuple(map(line, calls))
    return Recipe(name, parameters, lines, tuple(variable(value) for value in outputs if value))
