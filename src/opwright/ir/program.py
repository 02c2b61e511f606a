"""A `Program`: one operator, for one choice of dtypes and static attributes."""

import functools
import linecache
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from opwright.dtypes import DType
from opwright.ir.cuts import pushed_in
from opwright.ir.node import Extent, Input, Join, Marked, Node, Parameter, Position, Reduce, View
from opwright.ir.signature import Signature, Statics
from opwright.ir.symbols import Axes, Piece, Shape
from opwright.ir.walks import walk


@dataclass(frozen=True)
class Origin:
    """Where the author wrote a node."""

    file: str
    line: int
    variable: str | None = None

    @property
    def source(self) -> str:
        """The text of that line, if the file is at hand."""
        return linecache.getline(self.file, self.line).strip()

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
class Patch:
    """One piece of a joined tensor, which is an output or else a temporary."""

    target: Store | Join
    piece: Piece
    value: Node

    @property
    def dtype(self) -> DType:
        return self.target.dtype

    @property
    def shape(self) -> Shape:
        return self.piece.shape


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
class Stage:
    """One pass over `domain`. It either reduces along `axes`, or writes `stores`."""

    domain: Shape
    axes: Axes = ()
    reductions: tuple[Reduce, ...] = ()
    stores: tuple[Store | Patch, ...] = ()

    @property
    def roots(self) -> list[Node]:
        """The terms that it reduces, or the values that it writes."""
        return [node.source for node in self.reductions] or [store.value for store in self.stores]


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
        return not any(isinstance(node, Position | Reduce | View | Join) for node in self.nodes)

    @cached_property
    def moves_elements(self) -> bool:
        return any(isinstance(node, View | Join) for node in self.nodes)

    @cached_property
    def temporaries(self) -> tuple[Join, ...]:
        """The joins that are read again, and so cannot be written straight to an output."""
        read = {source for node in self.nodes for source in node.sources}
        read |= {store.value for store in self.stores if not _is_patched(store)}
        return tuple(node for node in self.nodes if isinstance(node, Join) and node in read)

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        """The passes, in order. Reductions share a pass if they can, and the outputs are written last."""
        depth: dict[Node, int] = {}
        for node in self.nodes:
            below = max((depth[source] for source in node.sources), default=0)
            depth[node] = below + isinstance(node, Reduce | Join)
        reducing: dict[tuple[int, Shape, Axes], list[Reduce]] = {}
        for reduction in self.reductions:
            reducing.setdefault((depth[reduction], reduction.source.shape, reduction.axes), []).append(reduction)
        early = [(level, Stage(domain, axes, tuple(group))) for (level, domain, axes), group in reducing.items()]
        early += [(depth[join], stage) for join in self.temporaries for stage in _storing(_patches(join, join))]
        last: list[Store | Patch] = []
        for store in self.stores:
            last += _patches(store, store.value) if _is_patched(store) else [store]
        return *(stage for _, stage in sorted(early, key=lambda pair: pair[0])), *_storing(last)

    @cached_property
    def has_gradient_rules(self) -> bool:
        """Whether differentiating it runs a function of the author's."""
        return any(isinstance(node, Marked) and node.rule for node in walk(self.traced.values))

    def is_same_as(self, other: "Program") -> bool:
        """Whether another trace of the function has the same results, gradients and checks."""
        facts = [(p.stores, p.returns, p.requirements, p.shape_rules, p.traced.values) for p in (self, other)]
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


@functools.lru_cache(maxsize=1024)
def without_sums(program: Program, sums: frozenset[Reduce]) -> Program:
    """For a call in which each of `sums` has one term, as a gradient's does when nothing is broadcast."""
    if not sums:
        return program
    new: dict[Node, Node] = {}
    for node in program.nodes:
        sources = [new[source] for source in node.sources]
        new[node] = sources[0] if node in sums else pushed_in(node.with_sources(sources))
    origins = {new[node]: origin for node, origin in program.origins.items() if node in new}
    return replace(program, stores=tuple(replace(s, value=new[s.value]) for s in program.stores), origins=origins)


def _is_patched(store: Store) -> bool:
    return isinstance(store.value, Join) and not store.in_place and store.value.shape == store.shape


def _patches(target: Store | Join, join: Node) -> list[Patch]:
    assert isinstance(join, Join)
    return [Patch(target, piece, part) for piece, part in zip(join.cut.pieces, join.parts, strict=True)]


def _storing(stores: Iterable[Store | Patch]) -> list[Stage]:
    groups: dict[Shape, list[Store | Patch]] = {}
    for store in stores:
        groups.setdefault(store.shape, []).append(store)
    return [Stage(domain, stores=tuple(group)) for domain, group in groups.items()]


@dataclass(frozen=True)
class Source:
    """An operator's definition, which gives a program for any dtypes and static attributes."""

    signature: Signature
    trace: Callable[[tuple[DType, ...], Statics], Program]
    doc: str
    code: str
    differentiated: tuple[str, ...] = ()  # for a gradient, the inputs whose gradients it gives
