"""Makes one routine of a product, a softmax along its rows, and the product that takes those weights."""

from opwright.backends.ascend import layouts, matrices
from opwright.backends.ascend.rewrites.memory import StaticMemory
from opwright.backends.ascend.rewrites.nodes import POSITIONS, TAKES, Attention, Scores, is_op
from opwright.backends.ascend.rewrites.products import gives_16_bits
from opwright.backends.ascend.rewrites.softmax import softmax_beneath
from opwright.dtypes import float32
from opwright.ir.lengths import Lengths
from opwright.ir.loops import Loop
from opwright.ir.node import Input, Node, Reindex, Temporary, beneath_stretches
from opwright.ir.program import Program
from opwright.ir.routines import Contract
from opwright.ir.symbols import Indexing
from opwright.ir.walks import TENSORS, beneath, frontier, rewrite, walk
from opwright.plan.accesses import access_of


def with_attention_fused(program: Program, lengths: Lengths, memory: StaticMemory) -> Program:
    """Fuses nothing if something else needs the scores too, as a gradient does, since they must then be in memory."""
    if any(isinstance(node, Loop) for node in program.nodes):
        return program
    fusion = _Fusion(lengths, memory, skips_roundings=gives_16_bits(program))

    def rule(_: Node, new: Node) -> Node:
        return (fusion.of(new) or new) if isinstance(new, Contract) else new

    fused = program.rewritten(rule)
    return fused if fusion.absorbed.isdisjoint(fused.nodes) else program


class _Fusion:
    def __init__(self, lengths: Lengths, memory: StaticMemory, *, skips_roundings: bool) -> None:
        self._lengths = lengths
        self._memory = memory
        self._skips_roundings = skips_roundings
        self.absorbed: set[Node] = set()  # the products that gave scores

    def of(self, second: Contract) -> Attention | None:
        """The attention that ends in the product `second`, if there is one."""
        if len(second.args) != 2:
            return None
        weights, values = second.args if softmax_beneath(second.args[0]) else second.args[::-1]
        softmax = softmax_beneath(weights)
        if not softmax or not self._is_in_order(weights):
            return None
        logits = softmax.largest.source
        known = self._lengths
        found = [leaf for leaf in frontier([logits]) if isinstance(beneath(leaf)[0], Contract)]
        if len(found) != 1 or not self._has_scores(logits, found[0]):
            return None
        first = beneath(found[0])[0]
        assert isinstance(first, Contract)
        if len(first.args) != 2 or first in walk(leaf for leaf in frontier([logits]) if leaf is not found[0]):
            return None
        sums = (first.domain, first.axes), (second.domain, second.axes)
        is_along_rows = known.axes(logits.shape, softmax.largest.axes) == [len(known.of(logits.shape)) - 1]
        if not is_along_rows or first.dtype != float32:
            return None
        for queries, keys in (first.args, first.args[::-1]):
            factors = [layouts.of_tensor(known, factor) for factor in (queries, keys, values)]
            arranged = matrices.attention(known, factors, sums)
            if (
                arranged
                and known.is_within(arranged.keys.length, known.of(logits.shape)[-1])
                and self._sums_keys(second, weights)
            ):
                self.absorbed.add(first)
                (logits,) = rewrite([logits], given={found[0]: Scores(float32, found[0].shape, None)})
                source = self._source_of_copy(queries, arranged)
                views = tuple(beneath(queries)[1]) if source else None
                args = logits, source or queries, keys, values
                return Attention(float32, args, second.of, sums, softmax.zeroes_masked_rows, views)
        return None

    def _source_of_copy(self, queries: Node, arranged: matrices.Attention) -> Node | None:
        """The input that the queries are a dense copy of, if its rows can be read where they lie."""
        copy = beneath(queries)[0]
        terms = arranged.terms
        if not isinstance(copy, Temporary) or not self._memory.is_dense(access_of(queries)):
            return None
        source = beneath_stretches(copy.source)
        is_stored = isinstance(beneath(source)[0], Input) and source.dtype == copy.dtype
        if not is_stored or not self._lengths.are_equal(source.shape, copy.shape):
            return None
        layout = layouts.of_tensor(self._lengths, source)
        has_rows = (layout.lengths[-1], layout.strides[-1], terms.left) == (terms.length, 1, 1)
        return source if has_rows and arranged.rows.left == terms.length else None

    def _is_in_order(self, weights: Node) -> bool:
        """Whether the product sees the softmax as it is, apart from reshapes."""
        while isinstance(weights, Reindex | Temporary) or is_op(weights, "cast"):
            if isinstance(weights, Reindex) and not self._memory.is_dense(access_of(weights)):
                return False
            if weights.dtype != float32 and not self._skips_roundings:
                return False
            weights = weights.sources[0]
        return weights is beneath_stretches(weights)

    def _has_scores(self, logits: Node, scores: Node) -> bool:
        """Whether each score has one logit, and the kernel can read a tile of all else that goes into the logits."""
        views = [view for leaf in frontier([logits]) for view in beneath(leaf)[1] if isinstance(view, Indexing)]
        return (
            self._memory.is_dense(access_of(scores))
            and matrices.are_within(self._lengths, *map(self._lengths.of, (scores.shape, logits.shape)))
            and not any(is_op(node, *TAKES, POSITIONS) for node in walk([logits], stop=TENSORS))
            and all(step > 0 for view in views for index in view.indices for _, step in index.moves)
        )

    def _sums_keys(self, second: Contract, weights: Node) -> bool:
        """Whether `second` sums along the weights' last axis, and the weights have every other axis but its last."""
        domain = self._lengths.of(second.domain)
        own = self._lengths.of(weights.shape)
        summed = self._lengths.axes(second.domain, second.axes)
        *rows, _ = (axis for axis, length in enumerate(domain) if axis not in summed and length != 1)
        return [axis for axis, length in enumerate(own, len(domain) - len(own)) if length != 1] == [*rows, *summed]
