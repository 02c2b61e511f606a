"""A `Program`: one operator, for one choice of dtypes and static attributes."""

import contextlib
import itertools
import linecache
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from opwright.dtypes import FLOATS, DType
from opwright.errors import RanksNeededError, TraceError
from opwright.ir import nesting, sizes
from opwright.ir.cuts import pushed_in
from opwright.ir.node import Extent, Input, Join, Marked, Node, Parameter, Position, Primitive, Reduce, Reindex, Update
from opwright.ir.shape_rules import UNKNOWN_LENGTH, Dims
from opwright.ir.signature import Example, Ranks, Signature, Statics
from opwright.ir.symbols import Indexing, Reshape, Shape, count_name, inputs_in
from opwright.ir.walks import walk

_MOST_TRIED = 125  # combinations of ranks
_USUAL_LENGTH = 8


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
    assumptions: tuple[sizes.Expression, ...] = ()  # in the inputs' lengths. It serves a call where none is below 0.
    counts: tuple[Node, ...] = ()  # the lengths that depend on the data, each of which may depend on those before
    premises: tuple[Node, ...] = ()  # it serves a call whose attributes meet these
    template: Any = None  # of what a call returns, unless that is one tensor or a tuple of several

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
        return not any(isinstance(node, Position | Reduce | Reindex | Join | Update | Primitive) for node in self.nodes)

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

    @cached_property
    def slopes(self) -> dict[str, set[str]]:
        """For each store, the inputs and scalars that may get a gradient from it."""
        found: dict[Node, set[str]] = {}
        for node in walk(self.traced.values):
            if isinstance(node, Input | Parameter):
                found[node] = {node.name}
            elif node.dtype in FLOATS:
                sources = node.inputs if isinstance(node, Marked) else node.sources
                found[node] = set().union(*(found[source] for source in sources))
            else:
                found[node] = set()
        return {store.name: found[value] for store, value in zip(self.stores, self.traced.values, strict=True)}

    def serves(self, example: Example) -> bool:
        """Whether its assumptions hold for inputs of these shapes, which have its ranks."""
        dims = {frozenset({tensor.name}): dims for tensor, dims in zip(self.inputs, example, strict=True)}
        return all(sizes.evaluate(size, lambda key: dims[key.of][key.axis]) >= 0 for size in self.assumptions)

    def with_counts(self, inputs: Mapping[str, Dims], counts: Sequence[int] = ()) -> dict[str, Dims]:
        """The shapes that all others follow from. A count that is not given is unknown."""
        lengths = [*counts, *[UNKNOWN_LENGTH] * (len(self.counts) - len(counts))]
        return {**inputs, **{count_name(place): (length,) for place, length in enumerate(lengths)}}

    @cached_property
    def counting(self) -> tuple["Program", ...]:
        """For each of `counts`, the program that gives it once those before it are known."""
        found = []
        for place, count in enumerate(self.counts):
            known = {*(tensor.name for tensor in self.inputs), *map(count_name, range(place))}
            rules = tuple(r for r in self.shape_rules if all(inputs_in(shape) <= known for _, shape in r.tensors))
            requirements = tuple(r for r in self.requirements if _lengths_read(r.condition) <= known)
            store = Store("the count", count, count.dtype, count.shape, in_place=False)
            program = replace(
                self,
                stores=(store,),
                returns=(store.name,),
                counts=self.counts[:place],
                shape_rules=rules,
                requirements=requirements,
                template=None,
            )
            found.append(program)
        return tuple(found)

    def rewritten(self, rule: Callable[[Node, Node], Node]) -> "Program":
        """The program with `rule` applied from the inputs up. `rule` takes a node, and that node on its new sources."""
        new: dict[Node, Node] = {}
        for node in self.nodes:
            new[node] = rule(node, pushed_in(node.with_sources(new[source] for source in node.sources)))
        return self.with_nodes_and_origins(new)

    def with_nodes_and_origins(self, new: Mapping[Node, Node]) -> "Program":
        """As `with_nodes`, and each new node has the origin of the node that it replaces."""
        origins = {new[node]: origin for node, origin in self.origins.items() if node in new}
        return replace(self.with_nodes(new), origins=origins)

    def with_nodes(self, new: Mapping[Node, Node]) -> "Program":
        """The program with the values of its stores and counts replaced as `new` says."""
        stores = tuple(replace(store, value=new[store.value]) for store in self.stores)
        return replace(self, stores=stores, counts=tuple(new.get(count, count) for count in self.counts))

    def is_same_as(self, other: "Program") -> bool:
        """Whether another trace of the function has the same results, gradients and checks."""
        facts = ("stores", "returns", "requirements", "shape_rules", "ranks", "assumptions", "counts", "template")
        are_equal = (getattr(self, fact) == getattr(other, fact) for fact in facts)
        return self.traced.values == other.traced.values and all(are_equal)

    def returned(self, tensors: Mapping[str, Any]) -> Any:
        """What a call gives, from its tensors by name: one, a tuple of several, or None."""
        results = tuple(tensors[name] for name in self.returns)
        if len(results) == 1:
            return self.nested(results[0])
        return self.nested(results or None)

    def nested(self, result: Any) -> Any:
        return result if self.template is None else nesting.filled(self.template, iter(nesting.leaves(result)))

    def written(self, arguments: Mapping[str, Any], result: Any) -> list[Any]:
        """The tensor of each store, from a call's arguments by name and from what the call returned."""
        named = {**arguments, **dict(zip(self.returns, nesting.leaves(result), strict=True))}
        return [named[store.name] for store in self.stores]


def _lengths_read(condition: Node) -> set[str]:
    return {name for node in walk([condition]) if isinstance(node, Extent) for name in inputs_in(node.of)}


class Tracer(Protocol):
    def __call__(self, types: tuple[DType, ...], statics: Statics, example: Example | None = None, /) -> Program:
        """Without an `example`, it raises `RanksNeededError` unless the program serves all ranks."""


def example_of(ranks: Ranks) -> Example:
    return tuple((_USUAL_LENGTH,) * rank for rank in ranks)


def any_program(trace: Tracer, types: tuple[DType, ...], statics: Statics) -> Program:
    """A program for a caller with no shapes: the one for all ranks, or else one for the first ranks that trace."""
    with contextlib.suppress(RanksNeededError):
        return trace(types, statics)
    usual = (2, 3, 4, 1, 5)
    likely = ((first, *[other] * (len(types) - 1)) for first in usual for other in (first, *usual))
    others = itertools.islice(itertools.product(usual, repeat=len(types)), _MOST_TRIED)
    for ranks in dict.fromkeys([*likely, *others]):
        with contextlib.suppress(TraceError):
            return trace(types, statics, example_of(ranks))
    return trace(types, statics, example_of((usual[0],) * len(types)))


@dataclass(frozen=True)
class Source:
    """An operator's definition, which gives a program for any dtypes and static attributes."""

    signature: Signature
    trace: Tracer
    doc: str
    code: str
    differentiated: tuple[str, ...] = ()  # for a gradient, the inputs whose gradients it gives
    open_trace: Tracer | None = None  # slower than `trace`, but its programs serve more lengths and attributes
    # From the arguments of `trace` to the source for one member of each list, if the members are treated apart.
    member_wise: "Callable[..., Source | None] | None" = None
