"""The nodes of an expression graph. They are immutable and interned, so equal expressions are one object."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from opwright import dtypes
from opwright.dtypes import Array, DType
from opwright.ir.interning import Interned
from opwright.ir.symbols import Axes, Cut, Indexing, Onto, Reduced, Reshape, Shape, View, broadcast

if TYPE_CHECKING:
    from opwright.ir.shapes import Shapes

COMPARISONS = frozenset({"less", "less_equal", "equal", "not_equal"})


def _operator(op: str, *, swapped: bool = False) -> Callable[[Node, Operand], Node]:
    return lambda a, b: apply(op, b, a) if swapped else apply(op, a, b)


@dataclass(frozen=True, eq=False, repr=False)
class Node(metaclass=Interned):
    """A value for each element. Python's operators build new nodes, without promotion; `==` is identity."""

    dtype: DType

    @property
    def sources(self) -> tuple[Node, ...]:
        """The nodes that this one is computed from."""
        return ()

    @property
    def shape(self) -> Shape:
        return frozenset()

    def with_sources(self, sources: Iterable[Node]) -> Node:
        """The same computation on other nodes."""
        return self

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __lt__, __gt__ = _operator("less"), _operator("less", swapped=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", swapped=True)
    __and__, __or__, __xor__ = _operator("bitwise_and"), _operator("bitwise_or"), _operator("bitwise_xor")
    __lshift__, __rshift__ = _operator("left_shift"), _operator("right_shift")

    def __neg__(self) -> Node:
        return apply("negative", self)

    def __abs__(self) -> Node:
        return apply("abs", self)


Operand: TypeAlias = Node | float


@dataclass(frozen=True, eq=False)
class Constant(Node):
    """A number that `dtype` holds exactly."""

    value: float


@dataclass(frozen=True, eq=False)
class Blank(Constant):
    """Lends its shape to the value that it is `stretched` with."""

    of: Shape

    @property
    def shape(self) -> Shape:
        return self.of


@dataclass(frozen=True, eq=False)
class Input(Node):
    """A tensor input, in the dtype that it is stored in."""

    name: str
    shaped_like: str  # the input whose shape it must have, or else its own name

    @property
    def shape(self) -> Shape:
        return frozenset({self.shaped_like})


@dataclass(frozen=True, eq=False)
class Parameter(Node):
    """A scalar input or a number attribute: one value, given with each call."""

    name: str


@dataclass(frozen=True, eq=False)
class Extent(Node):
    """How many elements lie along `axes` of a shape."""

    of: Shape
    axes: Axes


@dataclass(frozen=True, eq=False)
class Position(Node):
    """Each element's index along `axes` of a shape, counted in C order."""

    of: Shape
    axes: Axes

    @property
    def shape(self) -> Shape:
        return self.of


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Node):
    """An element-wise function, by its name in `opwright.ir.functions`."""

    op: str
    args: tuple[Node, ...]

    def __post_init__(self) -> None:
        _ = self.shape  # cached now, while the arguments' shapes are, so that a long chain never recurses

    @property
    def sources(self) -> tuple[Node, ...]:
        return self.args

    @cached_property
    def shape(self) -> Shape:
        return broadcast(arg.shape for arg in self.args)

    def with_sources(self, sources: Iterable[Node]) -> Node:
        return Apply(self.dtype, self.op, tuple(sources))


@dataclass(frozen=True, eq=False, repr=False)
class Reduce(Node):
    """The elements along `axes`, combined by the element-wise function `op`: add, maximum or minimum."""

    op: str
    source: Node
    axes: Axes
    keepdims: bool

    @property
    def sources(self) -> tuple[Node, ...]:
        return (self.source,)

    @property
    def shape(self) -> Shape:
        if isinstance(self.axes, Onto):
            return self.axes.target
        if self.axes is None and not self.keepdims:
            return frozenset()
        return frozenset({Reduced(self.source.shape, self.axes, self.keepdims)})

    @property
    def identity(self) -> float:
        """The value that changes no result when it is combined in."""
        if self.op == "add":
            return 0
        extreme = dtypes.convert(math.inf if self.op == "minimum" else -math.inf, self.dtype)
        return extreme.item()  # type: ignore[no-any-return]

    def with_sources(self, sources: Iterable[Node]) -> Node:
        (source,) = sources
        return type(self)(self.dtype, self.op, source, self.axes, self.keepdims)


class Product(Reduce):
    """The sum of two factors' product, as in `a @ b`. The gradient of each factor is another such sum."""


class Bound(Reduce):
    """An extreme of integers, which is the identity where there are no elements."""


@dataclass(frozen=True, eq=False, repr=False)
class Reindex(Node):
    """Elements of a tensor that lies in memory, in the places that `view` gives them.

    Until the fuser has run, the source of a `Reshape` may be any node.
    """

    source: Node
    view: View

    @property
    def sources(self) -> tuple[Node, ...]:
        return (self.source,)

    @property
    def shape(self) -> Shape:
        return self.view.shape

    def with_sources(self, sources: Iterable[Node]) -> Node:
        (source,) = sources
        return Reindex(self.dtype, source, self.view)


@dataclass(frozen=True, eq=False, repr=False)
class Join(Node):
    """A tensor that has one of `parts` in each piece of `cut`."""

    parts: tuple[Node, ...]
    cut: Cut

    @property
    def sources(self) -> tuple[Node, ...]:
        return self.parts

    @property
    def shape(self) -> Shape:
        return self.cut.whole

    def with_sources(self, sources: Iterable[Node]) -> Node:
        return Join(self.dtype, tuple(sources), self.cut)


@dataclass(frozen=True, eq=False, repr=False)
class Update(Node):
    """`base`, but with `value` in the places that `view` shows. Each is broadcast as it must be."""

    base: Node
    value: Node
    view: Indexing | Reshape  # only the fuser writes through a reshape, which leaves nothing of `base`

    @property
    def sources(self) -> tuple[Node, ...]:
        return self.base, self.value

    @property
    def shape(self) -> Shape:
        return self.view.whole

    def with_sources(self, sources: Iterable[Node]) -> Node:
        base, value = sources
        return Update(self.dtype, base, value, self.view)


@dataclass(frozen=True, eq=False, repr=False)
class Temporary(Node):
    """`source`, computed once and kept in memory."""

    source: Node

    @property
    def sources(self) -> tuple[Node, ...]:
        return (self.source,)

    @cached_property
    def shape(self) -> Shape:
        return self.source.shape

    def with_sources(self, sources: Iterable[Node]) -> Node:
        (source,) = sources
        return Temporary(self.dtype, source)


@dataclass(frozen=True, eq=False, repr=False)
class Marked(Node):
    """`value`, which differentiation does not look into. No back end sees one.

    Its gradient goes to `inputs`, by way of `rule` if there is one, and otherwise unchanged.
    """

    value: Node
    inputs: tuple[Node, ...]
    rule: Callable[[Node, Sequence[Node]], Sequence[Node | None]] | None  # from its gradient to those of `inputs`
    owner: object  # tells marks on one value apart

    @property
    def sources(self) -> tuple[Node, ...]:
        return self.value, *self.inputs

    @property
    def shape(self) -> Shape:
        return self.value.shape

    def with_sources(self, sources: Iterable[Node]) -> Node:
        value, *inputs = sources
        return Marked(self.dtype, value, tuple(inputs), self.rule, self.owner)


@dataclass(frozen=True, eq=False, repr=False)
class Primitive(Node):
    """A tensor of the shape `of` that is no element-wise function of its `args`. Each kind has its own rules."""

    args: tuple[Node, ...]
    of: Shape

    @property
    def sources(self) -> tuple[Node, ...]:
        return self.args

    @property
    def shape(self) -> Shape:
        return self.of

    @property
    def shapes_used(self) -> tuple[Shape, ...]:
        """The shapes that a call must work out for this node."""
        return self.of, *(arg.shape for arg in self.args)

    def with_sources(self, sources: Iterable[Node]) -> Node:
        return type(self)(self.dtype, tuple(sources), *(getattr(self, field.name) for field in fields(self)[2:]))

    def reference(self, shapes: Shapes, *args: Array) -> Array:
        """Its value in NumPy. Each of `args` broadcasts to its node's shape."""
        raise NotImplementedError

    def backward(self, gradient: Node) -> Iterable[tuple[Node, Node]]:
        """Each source that gets a part of its gradient, with that part."""
        return ()

    def described(self, *args: str) -> str:
        return f"{type(self).__name__.lower()}({', '.join(args)})"


class Routine(Primitive):
    """A primitive that a kernel of its own computes, from `args` that lie in memory."""


def constant(value: float, dtype: DType) -> Node:
    """The number of `dtype` that is nearest to `value`."""
    return Constant(dtype, dtypes.convert(float(value) if dtype in dtypes.FLOATS else value, dtype).item())


def apply(op: str, *operands: Operand) -> Node:
    """An element-wise function of operands that share one dtype, which plain numbers take on."""
    args = _as_nodes(operands)
    return Apply(dtypes.bool_ if op in COMPARISONS else args[0].dtype, op, args)


def where(condition: Node, if_true: Operand, if_false: Operand) -> Node:
    args = _as_nodes((if_true, if_false))
    return Apply(args[0].dtype, "where", (condition, *args))


def cast(x: Node, dtype: DType) -> Node:
    """The value of `x` in another dtype, as `dtypes.convert` gives it."""
    if isinstance(x, Constant):
        return constant(x.value, dtype)
    if x.dtype == dtypes.float32 and isinstance(x, Apply) and x.op == "cast" and x.args[0].dtype in dtypes.HALVES:
        x = x.args[0]  # widening lost nothing
    return x if x.dtype == dtype else Apply(dtype, "cast", (x,))


def bitcast(x: Node, dtype: DType) -> Node:
    """The bits of `x`, read as another dtype of the same size."""
    return Apply(dtype, "bitcast", (x,))


def stretched(x: Node, shape: Shape) -> Node:
    """`x`, broadcast to at least `shape`."""
    if broadcast([x.shape, shape]) == x.shape:
        return x
    return Apply(x.dtype, "stretched", (x, Blank(x.dtype, 0.0, shape)))


def beneath_stretches(node: Node) -> Node:
    while isinstance(node, Apply) and node.op == "stretched":
        node = node.args[0]
    return node


def beneath_widening(node: Node) -> Node:
    """`node` without the outer casts that change no value."""
    while isinstance(node, Apply) and node.op == "cast" and dtypes.holds(node.dtype, node.args[0].dtype):
        node = node.args[0]
    return node


def differentiated_as(value: Node, surrogate: Node) -> Node:
    """`value`, with the derivatives of `surrogate`, which has no larger a shape."""
    return Marked(value.dtype, value, (stretched(cast(surrogate, value.dtype), value.shape),), None, None)


def _as_nodes(operands: tuple[Operand, ...]) -> tuple[Node, ...]:
    (dtype,) = {operand.dtype for operand in operands if isinstance(operand, Node)}
    return tuple(operand if isinstance(operand, Node) else constant(operand, dtype) for operand in operands)
