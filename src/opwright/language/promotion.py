"""The dtype that each value of the language has, and the one in which values of different dtypes meet."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.ir import node as nodes
from opwright.ir.cuts import viewed
from opwright.ir.node import Apply, Constant, Input, Node, Parameter, Position, Primitive
from opwright.ir.program import Requirement
from opwright.ir.symbols import View
from opwright.ir.text import text
from opwright.ir.walks import walk
from opwright.language.trace import current, mistake


@dataclass(frozen=True)
class Typed:
    """A node, with what promotion needs to know of it.

    Attributes:
        dtype: The dtype that the author sees. A 16-bit float's node is usually float32.
        weak: It comes from Python's numbers, attributes and sizes alone, and takes the dtype of a tensor that it meets.
        double: The same value computed in float64, if no float tensor has a part in it. A scalar input has one, and so
            has `(x > 0) * 0.1`. It stands in for `node` when the value meets a float64, so that no digit is lost.
    """

    node: Node
    dtype: DType
    weak: bool = False
    double: Node | None = None

    def mapped(self, function: Callable[[Node], Node]) -> "Typed":
        """With `function`, which keeps a node's dtype, applied to the value."""
        return Typed(function(self.node), self.dtype, self.weak, self.double and function(self.double))

    def through(self, view: View) -> "Typed":
        return self.mapped(lambda node: nodes.stretched(viewed(node, view), view.shape))

    @property
    def is_number(self) -> bool:
        """Whether it is known before any element of a tensor is read."""
        return not self.node.shape and not any(
            isinstance(node, Input | Position | Primitive) for node in walk([self.node])
        )

    @property
    def precise(self) -> Node:
        """The node with the most digits that can be had without float64 work on tensors."""
        return self.double if self.double is not None and self.is_number else self.node


def computed_in(dtype: DType) -> DType:
    return dtypes.widened(dtype) if current().widen else dtype


def scalar(name: str, dtype: DType) -> Typed:
    """A scalar input, which counts as a tensor of `dtype`."""
    double = None if dtype == dtypes.float64 else Parameter(dtypes.float64, name)
    return Typed(Parameter(computed_in(dtype), name), dtype, double=double)


def common_dtype(values: Sequence[Typed], *, floats: bool = False) -> DType:
    """The dtype of a result. With `floats`, or if a weak operand is a float, integers become float32."""
    strong = [value.dtype for value in values if not value.weak]
    dtype = functools.reduce(dtypes.promote, strong or [value.dtype for value in values])
    needed = dtypes.kind(dtypes.float32) if floats else max(dtypes.kind(value.dtype) for value in values)
    if needed <= dtypes.kind(dtype):
        return dtype
    if needed == dtypes.kind(dtypes.int64):
        return dtypes.int64
    return dtypes.float32 if strong else dtypes.float64


def result(values: Sequence[Typed], dtype: DType, build: Callable[[DType], Node]) -> Typed:
    """The value of `dtype` that `build` makes from `values`. It is told which dtype to compute in."""
    is_weak = all(value.weak for value in values)
    has_float_tensor = any(v.dtype in dtypes.FLOATS and not v.weak and v.double is None for v in values)
    has_double = dtype in dtypes.FLOATS and dtype != dtypes.float64 and not has_float_tensor
    return Typed(build(computed_in(dtype)), dtype, is_weak, build(dtypes.float64) if has_double else None)


def combined(build: Callable[..., Node], values: Sequence[Typed], *, floats: bool = False) -> Typed:
    """What `build` makes of the values as nodes of their common dtype."""
    dtype = common_dtype(values, floats=floats)
    return result(values, dtype, lambda computed: build(*(converted(value, computed) for value in values)))


def converted(value: Typed, dtype: DType) -> Node:
    """The value as an operand of `dtype`. A number that an integer dtype cannot hold is refused."""
    node = value.node
    if dtype in dtypes.INTEGERS and not fits(value, dtype):
        if isinstance(node, Constant):
            raise mistake(f"{node.value} does not fit in {dtype}.", "Widen the tensor with .astype(ow.int64).")
        limits = np.iinfo(dtype)
        inside = (node >= int(limits.min)) & (node <= min(int(limits.max), np.iinfo(node.dtype).max))
        require(Requirement(inside, f"a value of {text(node)} that fits in {dtype}"))
    if value.weak and node.shape and dtype in dtypes.FLOATS:
        return _cast_in_branches(node, dtype)
    if value.double is not None and dtype == dtypes.float64:
        node = value.double
    elif node.dtype in dtypes.HALVES:  # arithmetic on scalars alone is never done in 16 bits
        node = value.precise
    return nodes.cast(node, dtype)


def _cast_in_branches(choice: Node, dtype: DType) -> Node:
    """Casts each branch of a choice among Python's numbers, so that no element is ever a float64."""
    pending = [choice]
    new: dict[Node, Node] = {}
    while pending:
        node = pending[-1]
        if not (isinstance(node, Apply) and node.op == "where" and node.shape):
            new[pending.pop()] = nodes.cast(node, dtype)
        elif branches := [branch for branch in node.args[1:] if branch not in new]:
            pending += branches
        else:
            new[pending.pop()] = nodes.where(node.args[0], *(new[branch] for branch in node.args[1:]))
    return new[choice]


def rounded(value: Typed, dtype: DType) -> Typed:
    """The value rounded to `dtype`, for a cast that the author wrote."""
    source = value.precise if dtype in dtypes.INTEGERS else converted(value, dtype)
    return Typed(nodes.cast(nodes.cast(source, dtype), computed_in(dtype)), dtype)


def retyped(value: Typed, dtype: DType) -> Typed:
    """The value as one of `dtype`. A 16-bit float is not rounded, as it is not after any other step."""
    return Typed(converted(value, computed_in(dtype)), dtype)


def concrete(value: Typed) -> Typed:
    """A value that is no longer weak. A float takes the dtype of the operator's first float input."""
    dtype = current().float_dtype if value.dtype in dtypes.FLOATS else value.dtype
    return retyped(value, dtype) if value.weak else value


def assigned(value: Typed, target: Typed) -> Typed:
    """The value as it is stored in `target`, whose dtype stays."""
    dtype = concrete(target).dtype
    node = value.node
    is_exact = isinstance(node, Constant) and node.value in (0, 1)  # which every dtype holds
    if dtypes.kind(value.dtype) > dtypes.kind(dtype) and not is_exact:
        raise mistake(
            f"a {value.dtype} value would lose digits in this {dtype} tensor.",
            "Convert it yourself, with value.astype(x.dtype).",
        )
    return retyped(value, dtype)


def fits(value: Typed, dtype: DType) -> bool:
    """Whether the value is sure to survive in the integer `dtype`."""
    node = value.node
    if isinstance(node, Constant):
        return bool(np.iinfo(dtype).min <= node.value <= np.iinfo(dtype).max)
    return not value.weak or np.can_cast(node.dtype, dtype)


def loses_digits(whole: Node, dtype: DType) -> bool:
    """Whether an integer may be rounded on its way to the float `dtype`."""
    if whole.dtype not in dtypes.INTEGERS:
        return False
    largest = abs(whole.value) if isinstance(whole, Constant) else np.iinfo(whole.dtype).max
    return bool(largest > 2 ** (dtypes.finfo(dtype).nmant + 1))


def require(requirement: Requirement) -> None:
    if requirement not in current().requirements:
        current().requirements.append(requirement)
