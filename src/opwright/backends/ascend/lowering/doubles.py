"""Holds a program to the float64 that a chip can serve.

A core has none. The host computes in float64 from attributes and sizes, and an aclnn layer casts tensors to float32
and back. So a kernel may move a float64, choose between two, and round one, but a program that needs more is refused.
A scalar input's port is float32, and so is all arithmetic on it.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.lowering.scalars import on_host
from opwright.backends.ascend.rewrites.nodes import is_op, location_of, retyped
from opwright.dtypes import DType, bool_, float32, float64
from opwright.errors import EmitError, RanksNeededError
from opwright.ir.indexed import Data
from opwright.ir.node import (
    COMPARISONS,
    Apply,
    Constant,
    Extent,
    Input,
    Join,
    Node,
    Parameter,
    Reindex,
    Update,
    cast,
    constant,
    where,
)
from opwright.ir.program import Program, Requirement, Source
from opwright.ir.signature import Example, Statics
from opwright.ir.thresholds import Threshold
from opwright.ir.walks import beneath, rewrite, walk

_KEEP_DIGITS = ("where", "stretched", "negative", "abs")  # rounding before one of these is the same as rounding after
_FIT_IN_FLOAT32 = (float32, *dtypes.HALVES, bool_, dtypes.int8, dtypes.uint8, dtypes.int16)
_MOST_BRANCHES = 16
_FIX = "Cast to float32 first, with .astype(ow.float32) or in a graph with a Cast node."


class DoubleError(EmitError):
    """A program needs float64 on the chip."""


@functools.lru_cache(maxsize=256)
def for_chip(program: Program) -> Program:
    """The same program, in which a kernel may hold each float64 as a float32."""
    requirements = tuple(r for r in program.requirements if not _holds_for_float32(r))
    program = replace(program, requirements=requirements)
    branches = _Branches(known_to_host(program))
    new: dict[Node, Node] = {}
    for node in program.nodes:
        new[node] = branches.distributed(_rounding_tables(node.with_sources(new[source] for source in node.sources)))
    program = replace(
        program.with_nodes(new),
        requirements=tuple(replace(r, condition=new[r.condition]) for r in requirements),
        origins={new.get(node, node): origin for node, origin in program.origins.items()},
    )
    _refuse_doubles(program)
    return program


def refusal(source: Source, row: Sequence[DType], traces: Sequence[tuple[Statics, Example | None]]) -> str:
    """Why the kernel for float32 cannot serve the float64 among these dtypes of the tensor inputs, if it cannot."""
    if float64 not in row:
        return ""
    signature = source.signature
    named = dict(zip(signature.tensors, row, strict=True))
    for statics, example in traces:
        types = tuple(named[port] for port in signature.present(statics))
        try:
            wide = for_chip(source.trace(types, statics, example))
            narrow = for_chip(source.trace(tuple(map(on_chip, types)), statics, example))
        except DoubleError as error:
            return str(error)
        except RanksNeededError:  # a call will say
            return ""
        if _in_float32(wide) != _in_float32(narrow):
            return f"its formula for float64 is not that for float32, whose kernel would have to serve both. {_FIX}"
    return ""


def on_chip(dtype: DType) -> DType:
    return float32 if dtype == float64 else dtype


def known_to_host(program: Program) -> set[Node]:
    """The nodes that the host can compute in every call. It may not see a scalar input."""
    attributes = {attribute.name for attribute in program.signature.attributes}
    return on_host(program.nodes, lambda parameter: parameter.name in attributes)


def numbers_in(program: Program) -> set[Node]:
    """The nodes that no tensor goes into."""
    numbers: set[Node] = set()
    for node in program.nodes:
        is_computed = isinstance(node, Apply) and numbers.issuperset(node.args)
        if is_computed or isinstance(node, Constant | Extent | Parameter):
            numbers.add(node)
    return numbers


def _rounding_tables(node: Node) -> Node:
    """Rounds a constant tensor of float64, or a view of one, now and not in the kernel."""
    if not _rounds(node):
        return node
    data, views = beneath(node.sources[0])
    if not isinstance(data, Data) or data.dtype != float64:
        return node
    values = dtypes.convert(np.frombuffer(data.content, float64), node.dtype)
    rounded: Node = Data(node.dtype, (), data.of, values.tobytes(), data.dims)
    for view in views:
        rounded = Reindex(node.dtype, rounded, view)
    return rounded


def _holds_for_float32(requirement: Requirement) -> bool:
    """Whether a requirement only bounds the range of a scalar input or an attribute, which both come as float32."""
    steps = (node for node in walk([requirement.condition]) if isinstance(node, Apply) and node.dtype != bool_)
    return requirement.of_range and all(node.op in ("cast", "abs", "negative") for node in steps)


def _has_double(node: Node) -> bool:
    return any(part.dtype == float64 for part in (node, *node.sources))


def _rounds(node: Node) -> bool:
    return is_op(node, "cast") and node.dtype in (float32, *dtypes.HALVES)


def _keeps_digits(node: Node) -> bool:
    return isinstance(node, Reindex | Join | Update) or is_op(node, *_KEEP_DIGITS)


class _Branches:
    """Leaves arithmetic on a choice of the host's numbers to the host: `where(c, a, b) * k` is `where(c, a*k, b*k)`."""

    def __init__(self, known: set[Node]) -> None:
        self._counts: dict[Node, float] = dict.fromkeys(known, 1)  # how many such numbers each node chooses among

    def distributed(self, node: Node) -> Node:
        """`node`, with its arithmetic moved into the branches. Its sources must have been through this method."""
        if node in self._counts or not isinstance(node, Apply):
            return node
        computes = _has_double(node) and not _rounds(node) and node.op not in ("where", "stretched")
        if computes and math.prod(map(self._count, node.args)) <= _MOST_BRANCHES:
            return self._in_each_branch(node)
        if node.op == "where":
            self._counts[node] = self._count(node.args[1]) + self._count(node.args[2])
        return node

    def _count(self, node: Node) -> float:
        return self._counts.get(node, 2 if node.dtype == bool_ else math.inf)

    def _in_each_branch(self, node: Node) -> Node:
        assert isinstance(node, Apply)
        choice = next((arg for arg in node.args if self._count(arg) > 1), None)
        if choice is None:
            number = cast(node.args[0], node.dtype) if node.op == "cast" else node
            self._counts[number] = 1
            return number
        if choice.dtype == bool_:
            condition = choice
            sides = [constant(True, bool_), constant(False, bool_)]
            self._counts |= dict.fromkeys(sides, 1)
        else:
            condition, *sides = choice.sources
        branches = [node.with_sources(side if arg is choice else arg for arg in node.args) for side in sides]
        return self.distributed(where(condition, *map(self._in_each_branch, branches)))


def _refuse_doubles(program: Program) -> None:
    known = known_to_host(program)
    from_scalars = numbers_in(program) - known
    exact: set[Node] = set()  # the float64 values that lose nothing as float32
    for node in filter(_has_double, program.nodes):
        from_exact = all(source in exact for source in node.sources if source.dtype == float64)
        op = node.op if isinstance(node, Apply) else ""
        if isinstance(node, Constant):
            is_exact = constant(node.value, float32) is Constant(float32, node.value)
        elif node in from_scalars:
            is_exact = True
        elif op == "cast" and node.dtype == float64:
            is_exact = node.sources[0].dtype in _FIT_IN_FLOAT32
        elif _keeps_digits(node):
            is_exact = from_exact
        elif isinstance(node, Input) or node in known or _rounds(node):
            is_exact = False
        elif from_exact and (op == "cast" or op in COMPARISONS):
            continue
        else:
            raise DoubleError(
                f"it computes in float64, which the chips lack{location_of(node, program.origins)}. {_FIX} "
                "A cast does not help prod, cumprod or erfinv, which always compute floats in float64. Write those "
                "another way, such as a product as the exponential of a sum of logarithms."
            )
        if is_exact:
            exact.add(node)
    for store in program.stores:
        if store.dtype == float64 == store.value.dtype and store.value not in exact:
            raise DoubleError(
                f"its result {store.name} needs the digits of float64, which the chips lack"
                f"{location_of(store.value, program.origins)}. {_FIX}"
            )


def _in_float32(program: Program) -> list[Node]:
    """What a program stores and requires, with float32 for each float64."""

    def narrowed(node: Node) -> Node:
        if is_op(node, "cast"):
            return cast(node.args[0], on_chip(node.dtype))
        if (threshold := Threshold.of(node)) and threshold.dtype == float32:
            return threshold.number
        if node.dtype != float64:
            return node
        if isinstance(node, Constant) and not node.shape:
            return constant(node.value, float32)
        return retyped(node, float32)

    values = [cast(store.value, store.dtype) for store in program.stores]
    return rewrite([*values, *(requirement.condition for requirement in program.requirements)], narrowed)
