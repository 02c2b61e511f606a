"""The host program: the steps that work out a call's shapes and check them, before any kernel runs.

`run` takes them in this process. The Ascend and Triton back ends print them, as C++ and as Python.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from opwright.ir.node import Bound, Extent, Join, Primitive, Reduce, Reindex, Update
from opwright.ir.program import Program, ShapeRule, Store
from opwright.ir.shape_rules import has_rank
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.symbols import Axes, Onto, Reduced, Shape, in_order
from opwright.ir.walks import beneath
from opwright.plan.phases import levels_of


@dataclass(frozen=True)
class Derive:
    """Works out a shape from those that it is made of, which earlier steps have."""

    shape: Shape


@dataclass(frozen=True)
class HasAxes:
    shape: Shape
    axes: Axes


@dataclass(frozen=True)
class Match:
    """Two of a rule's tensors have one shape."""

    rule: ShapeRule
    first: tuple[str, Shape]
    other: tuple[str, Shape]


@dataclass(frozen=True)
class HasElements:
    rule: ShapeRule
    name: str
    shape: Shape


@dataclass(frozen=True)
class Output:
    """A new tensor gets its shape. One that is updated in place must have room for its new value."""

    store: Store

    @property
    def needed(self) -> Shape:
        return self.store.shape | self.store.value.shape if self.store.in_place else self.store.shape


@dataclass(frozen=True)
class HasTerms:
    """A maximum or a minimum has elements, unless all shapes in one of these groups are empty.

    Nothing that the call writes depends on it then, as in the softmax of empty rows.
    """

    reduction: Reduce
    unless_empty: tuple[tuple[Shape, ...], ...]


Step: TypeAlias = Derive | HasAxes | Match | HasElements | Output | HasTerms


@functools.lru_cache(maxsize=1024)
def steps_of(program: Program) -> tuple[Step, ...]:
    writer = _Writer()
    writer.add_program(program)
    return tuple(writer.steps)


def steps_for(shapes: Iterable[Shape]) -> list[Step]:
    """The steps that work out these shapes from the inputs'."""
    writer = _Writer()
    for shape in shapes:
        writer.derive(shape)
    return list(writer.steps)


def run(program: Program, inputs: Mapping[str, Dims], counts: Sequence[int] = ()) -> Shapes:
    """The shapes in a call whose tensor inputs have these. It raises if they do not fit."""
    shapes = Shapes(program.signature.name, program.with_counts(inputs, counts))
    check(program, shapes)
    return shapes


@functools.lru_cache(maxsize=1024)
def resolve(program: Program, inputs: tuple[Dims, ...], counts: tuple[int, ...] = ()) -> Shapes:
    """As `run`, for plain lengths in the order of the program's inputs."""
    return run(program, {tensor.name: dims for tensor, dims in zip(program.inputs, inputs, strict=True)}, counts)


def check(program: Program, shapes: Shapes) -> None:
    """Where lengths are unknown, it refuses only what fits for no value of them."""
    for step in steps_of(program):
        if reason := _fault(step, shapes):
            raise shapes.refusal(reason)


def _fault(step: Step, shapes: Shapes) -> str | None:
    match step:
        case Derive(shape):
            _ = shapes[shape]
        case HasAxes(shape, axes):
            shapes.axes(shape, axes)
        case Match(rule, (first, expected), (name, shape)) if not shapes.match(expected, shape):
            found = f"{name} has shape {shapes.shown(shape)}"
            if rule.follows:
                return f"{found}, but {first} has {shapes.shown(expected)}. Pass that shape."
            return (
                f"{found} and {first} has shape {shapes.shown(expected)}, but {rule.operator} does not broadcast. "
                "Give them one shape."
            )
        case HasElements(rule, name, shape) if 0 in shapes[shape]:
            return f"{name} has shape {shapes.shown(shape)}, but {rule.operator} needs at least one element."
        case Output(store) if store.in_place and not shapes.match(step.needed, store.shape):
            return (
                f"{store.name} has shape {shapes.shown(store.shape)}, which cannot hold its new value of shape "
                f"{shapes.shown(store.value.shape)}. Pass a tensor of the full shape."
            )
        case HasTerms(node, groups) if shapes.count(node.source.shape, node.axes) == 0:
            if not any(all(_may_be_empty(shapes[shape]) for shape in group) for group in groups):
                return (
                    f"the {node.op} of no elements is undefined, and {shapes.described(node.source.shape)}. "
                    "Pass at least one element along the reduced axes."
                )
    return None


def _may_be_empty(dims: Dims) -> bool:
    return not has_rank(dims) or any(length <= 0 for length in dims)


class _Writer:
    def __init__(self) -> None:
        self.steps: dict[Step, None] = {}  # a set that keeps its order

    def add_program(self, program: Program) -> None:
        for rule in program.shape_rules:
            self._add_rule(rule)
        for node in program.nodes:
            if isinstance(node, Reindex | Update):
                for shape in (node.view.shape, node.view.whole):
                    self.derive(shape)
            elif isinstance(node, Primitive):
                for shape in node.shapes_used:
                    self.derive(shape)
            elif isinstance(node, Join):
                for shape in (node.shape, *node.cut.shapes):
                    self.derive(shape)
        for reduction in program.reductions:
            self._add_axes(reduction.source.shape, reduction.axes)
            self.derive(reduction.shape)
        for extent in program.scalars:
            if isinstance(extent, Extent):
                self._add_axes(extent.of, extent.axes)
        for output in map(Output, program.stores):
            self.derive(output.needed)
            self.steps[output] = None
        for step in _terms_needed(program):
            for group in step.unless_empty:
                for shape in group:
                    self.derive(shape)
            self.steps[step] = None

    def _add_rule(self, rule: ShapeRule) -> None:
        first, *others = rule.tensors
        for _, shape in rule.tensors:
            self.derive(shape)
        if rule.equal:
            self.steps |= {Match(rule, first, other): None for other in others if other[1] != first[1]}
        if rule.non_empty:
            tested = [first] if rule.equal else rule.tensors
            self.steps |= {HasElements(rule, name, shape): None for name, shape in tested}

    def _add_axes(self, shape: Shape, axes: Axes) -> None:
        if isinstance(axes, Onto):
            self.derive(axes.target)
        self.derive(shape)
        if axes and isinstance(axes, tuple):
            self.steps[HasAxes(shape, axes)] = None

    def derive(self, shape: Shape) -> None:
        if Derive(shape) in self.steps:
            return
        match in_order(shape):
            case [] | [str()]:
                return
            case [Reduced(source, axes)]:
                self._add_axes(source, axes)
            case [part] if not isinstance(part, str):
                for source in part.sources:
                    self.derive(source)
            case parts:
                for part in parts:
                    self.derive(frozenset({part}))
        self.steps[Derive(shape)] = None


def _terms_needed(program: Program) -> Iterator[HasTerms]:
    extremes = (node for node in program.reductions if node.op != "add" and not isinstance(node, Bound))
    readers: dict[Reduce, dict[Shape, None]] = {node: {} for node in extremes}
    if not readers:
        return
    for phase in itertools.chain(*levels_of(program)):
        for tensor in (beneath(node)[0] for node in phase.reads):
            if isinstance(tensor, Reduce) and tensor in readers:
                readers[tensor][phase.domain] = None
    written = tuple(dict.fromkeys(store.shape for store in program.stores))
    for node, domains in readers.items():
        yield HasTerms(node, tuple(dict.fromkeys([written, tuple(domains)])))
