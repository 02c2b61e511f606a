"""A `Program`: one operator, for one choice of dtypes and static attributes."""

import contextlib
import itertools
import linecache
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from opwright.dtypes import DType
from opwright.errors import RanksNeededError, TraceError
from opwright.ir.cuts import pushed_in
from opwright.ir.node import Extent, Input, Join, Marked, Node, Parameter, Position, Reduce, Reindex, Update
from opwright.ir.signature import Ranks, Signature, Statics
from opwright.ir.symbols import Indexing, Reshape, Shape
from opwright.ir.walks import walk

_MOST_TRIED = 125


@dataclass(frozen=True)
class Origin:
    """Where the author wrote a node."""

    file: str
    line: int
    variable: str | None = None
    text: str | None = None  # in place of the file's line, for a node that no Python made

    @property
    def source(self) -> str:
        """The text of that line, if the file is at hand."""
        return self.text or linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.line}    {self.source}".rstrip()


@dataclass(frozen=True)
class Store:
    """A tensor that the operator writes: a new one, or with `in_place` the input of that name."""

    name: str
    value: Node  # rounded to `dtype` as it is written
    dtype: DType
    shape: Shape
    in_place: bool


@dataclass(frozen=True)
class Requirement:
    """A condition on scalars that must hold before anything is written."""

    condition: Node
    text: str
    of_range: bool = False  # it only says that a double narrows to float32 without overflow


@dataclass(frozen=True)
class ShapeRule:
    """What the operator, or one that it calls, asks of the shapes of its tensors."""

    operator: str
    tensors: tuple[tuple[str, Shape], ...]
    equal: bool
    non_empty: bool
    follows: bool = False  # the second tensor is an input that has the shape of the first, as a gradient does


@dataclass(frozen=True)
class Traced:
    """The value of each store as the author's function left it, with the marks that steer differentiation."""

    values: tuple[Node, ...]
    origins: Mapping[Node, Origin]


@dataclass(frozen=True, eq=False)
class Program:
    """Every value is computed from the inputs as they were before the call: all reads precede all writes."""

    signature: Signature
    inputs: tuple[Input, ...]
    stores: tuple[Store, ...]
    returns: tuple[str, ...]  # the names of the stores that are output ports
    requirements: tuple[Requirement, ...]
    shape_rules: tuple[ShapeRule, ...]
    origins: Mapping[Node, Origin]
    traced: Traced
    ranks: Ranks | None = None  # of the inputs, if it serves no others

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Every node, after its sources."""
        return tuple(walk([*(r.condition for r in self.requirements), *(store.value for store in self.stores)]))

    @cached_property
    def reductions(self) -> tuple[Reduce, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Reduce))

    @cached_property
    def scalars(self) -> tuple[Parameter | Extent, ...]:
        """The single numbers that a call must supply."""
        return tuple(node for node in self.nodes if isinstance(node, Parameter | Extent))

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether each element of a result depends only on the inputs' elements in its own place."""
        return not any(isinstance(node, Position | Reduce | Reindex | Join | Update) for node in self.nodes)

    @cached_property
    def moves_elements(self) -> bool:
        return any(isinstance(node, Reindex | Join | Update) for node in self.nodes)

    @cached_property
    def has_ranked_shapes(self) -> bool:
        views = (node.view for node in self.nodes if isinstance(node, Reindex))
        return self.ranks is not None or any(isinstance(view, Indexing) for view in views)

    @cached_property
    def reshapes(self) -> tuple[Reindex, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Reindex) and isinstance(node.view, Reshape))

    @cached_property
    def has_gradient_rules(self) -> bool:
        """Whether differentiating it runs a function of the author's."""
        return any(isinstance(node, Marked) and node.rule for node in walk(self.traced.values))

    def rewritten(self, rule: Callable[[Node, Node], Node]) -> "Program":
        """With `rule` applied from the inputs up. It is given each node, and that node on its new sources."""
        new: dict[Node, Node] = {}
        for node in self.nodes:
            new[node] = rule(node, pushed_in(node.with_sources(new[source] for source in node.sources)))
        origins = {new[node]: origin for node, origin in self.origins.items() if node in new}
        return replace(self, stores=tuple(replace(s, value=new[s.value]) for s in self.stores), origins=origins)

    def is_same_as(self, other: "Program") -> bool:
        """Whether another trace of the function has the same results, gradients and checks."""
        facts = [(p.stores, p.returns, p.requirements, p.shape_rules, p.traced.values, p.ranks) for p in (self, other)]
        return facts[0] == facts[1]

    def returned(self, tensors: Mapping[str, Any]) -> Any:
        """What a call gives, from its tensors by name: one, a tuple of several, or None."""
        results = tuple(tensors[name] for name in self.returns)
        return results[0] if len(results) == 1 else results or None

    def written(self, arguments: Mapping[str, Any], result: Any) -> list[Any]:
        """The tensor of each store, from a call's arguments by name and from what the call returned."""
        results = result if isinstance(result, tuple) else () if result is None else (result,)
        named = {**arguments, **dict(zip(self.returns, results, strict=True))}
        return [named[store.name] for store in self.stores]


class Tracer(Protocol):
    def __call__(self, types: tuple[DType, ...], statics: Statics, ranks: Ranks | None = None, /) -> Program:
        """Without `ranks`, it raises `RanksNeededError` unless the program serves all."""


def any_program(trace: Tracer, types: tuple[DType, ...], statics: Statics) -> Program:
    """For a caller that has no shapes: that for all ranks, or else for the first usual ones that can be traced."""
    with contextlib.suppress(RanksNeededError):
        return trace(types, statics)
    usual = (2, 3, 4, 1, 5)
    for ranks in ((first, *[other] * (len(types) - 1)) for first in usual for other in (first, *usual)):
        with contextlib.suppress(TraceError):
            return trace(types, statics, ranks)
    for ranks in itertools.islice(itertools.product(usual, repeat=len(types)), _MOST_TRIED):
        with contextlib.suppress(TraceError):
            return trace(types, statics, ranks)
    return trace(types, statics, (usual[0],) * len(types))


@dataclass(frozen=True)
class Source:
    """An operator's definition, which gives a program for any dtypes and static attributes."""

    signature: Signature
    trace: Tracer
    doc: str
    code: str
    differentiated: tuple[str, ...] = ()  # for a gradient, the inputs whose gradients it gives
