"""Keeps the work on a row's results with its reduction, and out of the passes over all elements."""

import itertools
from collections.abc import Container
from dataclasses import replace

from opwright.backends.ascend.rewrites.memory import StaticMemory
from opwright.backends.ascend.rewrites.nodes import POSITIONS, PUTS, TAKE_ELEMENTS, TAKES, is_op
from opwright.ir.indexed import Table
from opwright.ir.lengths import Lengths
from opwright.ir.node import Apply, Node, Reduce, Reindex, Temporary
from opwright.ir.program import Program, Store
from opwright.ir.symbols import Reduced, Reshape, Shape
from opwright.ir.walks import TENSORS, beneath, frontier, rewrite, walk
from opwright.plan.accesses import access_of
from opwright.plan.phases import with_chains_cut

_LEAST_STEPS = 7  # of work that is worth a pass of its own. Loading a tensor counts as one.
_STEPS = {"cast": 0, "stretched": 0, "divide": 2, "sqrt": 2, "exp": 2, "log": 2, "rsqrt": 4}
_STEPS |= dict.fromkeys(("floor_divide", "remainder", "fmod", "power", "sin", "cos", "tanh"), _LEAST_STEPS)


def with_axes_kept(program: Program, lengths: Lengths, memory: StaticMemory) -> Program:
    """Gives `keepdims` to a reduction whose axes are put back afterwards.

    The fuser finds rows only by `keepdims`, and authors also write `unsqueeze` and `squeeze`.
    """

    def kept(node: Node) -> Reduce | None:
        """The reduction that `node` is, but for axes of length 1."""
        tensor = beneath(node)[0] if isinstance(node, Reindex | Reduce) else None
        if not (isinstance(tensor, Reduce) and isinstance(tensor.axes, tuple) and memory.is_dense(access_of(node))):
            return None
        return type(tensor)(tensor.dtype, tensor.op, tensor.source, tensor.axes, True)

    def is_restored(node: Node) -> bool:
        own = kept(node) if isinstance(node, Reindex) else None
        return own is not None and lengths.are_equal(own.shape, node.shape)

    widened = {beneath(node)[0] for node in program.nodes if is_restored(node)}

    def rule(old: Node, new: Node) -> Node:
        own = kept(new) if is_restored(old) or old in widened else None
        if own is None:
            return new
        if is_restored(old) or own is new:
            return own
        return Reindex(own.dtype, own, Reshape(own.shape, new.shape))

    def by_rows(store: Store) -> Store:
        """The store with its reductions' axes kept. A kernel sees only dense memory, so axes of length 1 do no harm."""
        leaves = [node for node in frontier([store.value]) if node.shape]
        own = {leaf: beneath(leaf)[0] for leaf in leaves if kept(leaf) is beneath(leaf)[0]}
        shapes = {lengths.of(result.shape) for result in own.values()}
        is_plain = all(lengths.are_equal(leaf.shape, store.shape) for leaf in leaves)
        if store.in_place or len(own) < len(leaves) or len(shapes) != 1 or not is_plain:
            return store
        (value,) = rewrite([store.value], given=own)
        return replace(store, value=value, shape=value.shape) if shapes == {lengths.of(value.shape)} else store

    program = program.rewritten(rule)
    return replace(program, stores=tuple(map(by_rows, program.stores)))


def with_alternating_reductions_stored(program: Program) -> Program:
    """Stores each link of a long chain of reductions that changes axes at each link.

    No kernel could hold two such links. Once each is stored, the links that are alike share their code.
    """
    axes = [node.axes for node in program.reductions]
    is_alternating = len(set(axes)) == 2 and all(a != b for a, b in itertools.pairwise(axes[2:]))
    return with_chains_cut(program, 0) if is_alternating else program


def with_row_work_stored(program: Program, lengths: Lengths, held: Container[Node]) -> Program:
    """What is computed from reductions alone gets a small pass, unless its user is `held` in the UB with its rows.

    So do the weights and masks around a gather, which are often the same for every channel.
    """
    gathers = any(isinstance(node, Table) for node in program.nodes)

    def is_smaller(shape: Shape, domain: Shape) -> bool:
        if not lengths.has_ranks:
            return all(isinstance(part, Reduced) for part in shape) and any(isinstance(part, str) for part in domain)
        pairs = itertools.zip_longest(lengths.of(shape)[::-1], lengths.of(domain)[::-1], fillvalue=1)
        return any(own == 1 != whole for own, whole in itertools.islice(pairs, None if gathers else 1))

    def is_worth_storing(node: Node, user: Node) -> bool:
        if not isinstance(node, Apply) or node.op == "stretched" or not node.shape:
            return False
        if not is_smaller(node.shape, user.shape):
            return False
        parts = walk([node], stop=TENSORS)
        if any(is_op(part, TAKE_ELEMENTS) for part in parts):
            return True
        steps = sum(_STEPS.get(part.op, 1) if isinstance(part, Apply) else 1 for part in parts if part.shape)
        return steps >= _LEAST_STEPS and (gathers or any(isinstance(beneath(part)[0], Reduce) for part in parts))

    def rule(old: Node, new: Node) -> Node:
        if not isinstance(old, Apply) or old.op in ("stretched", *TAKES, *PUTS, POSITIONS) or old in held:
            return new
        pairs = zip(old.sources, new.sources, strict=True)
        return new.with_sources(Temporary(b.dtype, b) if is_worth_storing(a, old) else b for a, b in pairs)

    return program.rewritten(rule) if program.reductions or gathers else program
