"""The calls that share a kernel, as one operator.

That is written out as Python and traced as any other, so that its errors and its emitted code show the graph's names.
Nothing of the user's enters the text but through `Names`, and as the `repr` of a number, a tuple or a string.
"""

import functools
import keyword
import math
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from typing import Any

from opwright import dtypes
from opwright.dtypes import DType
from opwright.generated import Names, executed
from opwright.graph.inference import Call, Inference
from opwright.graph.rules import Rule
from opwright.ir.node import cast, constant
from opwright.ir.signature import Role, scalar_dtype
from opwright.language.operator import Operator, operator
from opwright.language.promotion import Typed, computed_in
from opwright.language.tensor import Tensor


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
        self.name, self.nodes = name, tuple(call.step.node.name for call in calls)
        self._calls, self._inference, self._literals, self._operators = calls, inference, literals, operators
        self._alone = calls[0].step.by if len(calls) == 1 and isinstance(calls[0].step.by, Operator) else None
        self._updates = calls[0].updates
        self._scalars = calls[0].step.places(Role.SCALAR) if self._alone else []
        if self._alone:
            self.inputs, self.outputs, self.attributes = calls[0].inputs, calls[0].outputs, dict(calls[0].attributes)
        else:
            made = {value for call in calls for value in call.gives}
            read = (n for call in calls for n in call.inputs if n and n not in made and n not in literals[call])
            self.inputs, self.outputs, self.attributes = tuple(dict.fromkeys(read)), tuple(outputs), {}

    @property
    def source(self) -> str:
        return self._text.source

    @functools.cached_property
    def operator(self) -> Operator:
        """An operator like any other, which can be called, checked and emitted."""
        if self._alone:
            return self._alone
        text, row = self._text, tuple(self._inference.types[name].dtype for name in self.inputs)
        if (key := (text.source, row, *text.functions)) not in self._operators:
            scope = _LITERALS | {name: _node(by) for (by, _), name in text.functions.items()}
            function = executed(self.name, text.source, scope)[self.name]
            function.__doc__ = f"These nodes of a graph, fused: {', '.join(text.functions.values())}."
            self._operators[key] = operator(dtypes=[row], outputs=text.results)(function)
        return self._operators[key]

    @functools.cached_property
    def _text(self) -> "_Text":
        return _Text(self)

    def __repr__(self) -> str:
        return f"<group {self.name} of {', '.join(self.nodes)}>"


class _Text:
    def __init__(self, group: Group) -> None:
        self._constants = group._inference.constants
        callees = dict.fromkeys((call.step.by, call.step.node.op_type) for call in group._calls)
        titles = Names(["None", "True", "False"])  # a function begins with a capital, and no variable has one
        self.functions = {key: (title := titles.new(key[1]))[0].upper() + title[1:] for key in callees}
        self._names, self._variables = Names([*keyword.kwlist, *_LITERALS, "out", group.name]), dict[str, str]()
        parameters = [self._variable(name) for name in group.inputs if name and not self._is_literal(group, name)]
        lines = [self._line(call, group._literals[call]) for call in group._calls]
        self.results = [self._variable(name) for name in group.outputs if name]
        ending = f"return {', '.join(self.results)}".rstrip()
        self.source = "\n    ".join([f"def {group.name}({', '.join(parameters)}):", *lines, ending]) + "\n"

    @staticmethod
    def _is_literal(group: Group, name: str) -> bool:
        return bool(group._alone) and name in group._literals[group._calls[0]]

    def _line(self, call: Call, literals: Container[str]) -> str:
        words = [self._literal(n) if n in literals else self._variable(n) if n else "None" for n in call.inputs]
        words += [f"{name}={value!r}" for name, value in call.attributes.items()]
        targets = ", ".join(self._variable(name) if name else "_" for name in call.outputs)
        expression = f"{self.functions[call.step.by, call.step.node.op_type]}({', '.join(words)})"
        return f"{targets} = {expression}" if targets else expression

    def _literal(self, name: str) -> str:
        array = self._constants[name]
        number = array.item()
        if array.dtype == dtypes.float32 and dtypes.convert(short := float(str(array.flat[0])), array.dtype) == number:
            number = short
        return f"{array.dtype.name}({number!r})"

    def _variable(self, value: str) -> str:
        if value not in self._variables:
            self._variables[value] = self._names.new(value.lower()).lower()
        return self._variables[value]


def _literal(dtype: DType, number: float) -> Tensor:
    return Tensor(Typed(cast(constant(number, dtype), computed_in(dtype)), dtype))


_LITERALS = {"inf": math.inf, "nan": math.nan} | {
    dtype.name: functools.partial(_literal, dtype) for dtype in dtypes.ALL
}


def _node(by: Operator | Rule) -> Callable[..., Any]:
    """A node's results are rounded to their dtypes as if they were stored, so that fusing changes no value."""

    def node(*inputs: Tensor | None, **attributes: Any) -> Any:
        def stored(value: Tensor) -> Tensor:
            is_loose = value._value.weak and value.dtype in dtypes.FLOATS
            return value.astype(scalar_dtype([x.dtype for x in inputs if x is not None]) if is_loose else value.dtype)

        results = (by.function if isinstance(by, Rule) else by)(*inputs, **attributes)
        results = tuple(map(stored, results if isinstance(results, tuple | list) else [results]))
        return results if len(results) > 1 else results[0]

    return node
