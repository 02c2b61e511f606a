"""A loop's graph in terms of the CPU's instructions, in the two versions that its code is written from."""

import math
from collections.abc import Mapping, Sequence

from opwright import dtypes
from opwright.backends.cpu.instructions import NATIVE
from opwright.backends.cpu.loops import Loop, Pattern
from opwright.ir.expand import expand, widen_halves
from opwright.ir.functions.arithmetic import at_least, at_most
from opwright.ir.indexed import Table
from opwright.ir.node import Apply, Constant, Input, Node, cast
from opwright.ir.walks import dependents, rewrite, walk

_LONG = 1000  # nodes. A longer loop has enough to overlap within one register, and is slow to compile.
_TAKE_COST = 16


class Lowered:
    """`careful` is right for any element. `quick` gives the same bits unless one of the conditions `rare` holds.

    Each is the terms to reduce and then the values to write, and starts from `leaves`: a stand-in for each read.
    """

    def __init__(self, loop: Loop) -> None:
        placeholders: dict[Node, Node] = {r.node: Input(r.node.dtype, str(k), "") for k, r in enumerate(loop.reads)}
        self.is_long = len(walk(_in_instructions(loop.roots, placeholders))) > _LONG
        self.in_pairs = _suits_bfloat16_lanes(loop) and not self.is_long
        self.leaves, given = _leaves(loop, in_pairs=self.in_pairs)
        both = _in_instructions(loop.roots, given)

        self.careful = rewrite(both, _careful)
        streamed = {leaf for leaf, read in zip(self.leaves, loop.reads, strict=True) if loop.streams(read)}
        self.varying = dependents(walk(self.careful), streamed)
        self.rare: list[Node] = []
        varying = set(streamed)

        def quick(node: Node) -> Node:
            if not varying.isdisjoint(node.sources):
                varying.add(node)
            if _is_usually(node) and node in varying:
                self.rare.append(node.sources[0])
                return node.sources[1]
            return _careful(node)

        self.quick = rewrite(both, quick)

    @property
    def cost(self) -> int:
        """Roughly how many vector instructions each element takes part in."""
        takes = sum(isinstance(node, Apply) and node.op == "take" for node in self.varying)
        return len(self.varying) + len(self.leaves) + 2 * len(self.careful) + _TAKE_COST * takes


def _leaves(loop: Loop, *, in_pairs: bool) -> tuple[list[Node], dict[Node, Node]]:
    """A stand-in for each of the loop's reads, and what replaces each node that one of them supplies."""
    leaves: list[Node] = []
    given: dict[Node, Node] = {}
    for place, (node, _, pattern, _) in enumerate(loop.reads):
        if isinstance(node, Table):  # its stand-in is its address
            leaves.append(given.setdefault(node, Input(dtypes.int64, f"leaf {place}", "")))
            continue
        dtype = dtypes.float32 if in_pairs and pattern is Pattern.DENSE else node.dtype
        leaf = Input(dtype, f"leaf {place}", "")
        leaves.append(leaf)
        given.setdefault(cast(node, dtype), leaf)
        given[node] = cast(leaf, node.dtype)
    return leaves, given


def lower(roots: Sequence[Node]) -> list[Node]:
    """`roots` in instructions, right for any value."""
    return rewrite(_in_instructions(roots, {}), _careful)


def division_depths(nodes: Sequence[Node]) -> dict[Node, int]:
    """For each of `nodes`, how many divisions and square roots among them it must wait for, one after another."""
    depths: dict[Node, int] = {}
    for node in nodes:
        waits = (depths[source] + (1 if _is_slow(source) else 0) for source in node.sources if source in depths)
        depths[node] = max(waits, default=0)
    return depths


def _is_slow(node: Node) -> bool:
    return isinstance(node, Apply) and node.op in ("divide", "sqrt")


def _in_instructions(roots: Sequence[Node], given: Mapping[Node, Node]) -> list[Node]:
    return rewrite(expand(widen_halves(rewrite(roots, given=given)), NATIVE | {"usually"}), _bound_by_constant)


def _bound_by_constant(node: Node) -> Node:
    """A maximum that heeds NaN and signed zeros takes several instructions, but against a constant it takes one."""
    if not isinstance(node, Apply) or node.op not in ("maximum", "minimum") or node.dtype not in dtypes.FLOATS:
        return node
    x, limit = sorted(node.args, key=lambda arg: isinstance(arg, Constant))
    if not isinstance(limit, Constant) or math.isnan(limit.value) or repr(limit.value) == "-0.0":
        return node
    if node.op == "minimum":
        return at_most(x, limit)
    return at_least(x, limit) if limit.value else at_least(x, limit) + 0.0  # the sum turns -0 into 0


def _is_usually(node: Node) -> bool:
    return isinstance(node, Apply) and node.op == "usually"


def _careful(node: Node) -> Node:
    return node.sources[2] if _is_usually(node) else node


def _suits_bfloat16_lanes(loop: Loop) -> bool:
    dense = [read.node for read in loop.reads if read.pattern is Pattern.DENSE]
    tensors_fit = {*(node.dtype for node in dense), *(output.dtype for output in loop.outputs)} <= {dtypes.bfloat16}
    values_fit = all(output.value.dtype == dtypes.float32 for output in loop.outputs)
    no_other_floats = all(node.dtype not in (dtypes.float16, dtypes.float64) for node in dependents(loop.nodes, dense))
    is_indirect = loop.scatter or any(isinstance(read.node, Table) for read in loop.reads)
    return tensors_fit and values_fit and no_other_floats and not loop.across and not is_indirect
