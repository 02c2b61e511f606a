"""Reverse-mode differentiation of a graph.

A gradient travels as terms whose sums over broadcast axes are put off, so that a chain of element-wise nodes stays one
pass. Each term has a mask of the elements that count. The others may be NaN, and are dropped and never multiplied by 0.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from opwright import dtypes
from opwright.ir.cuts import viewed
from opwright.ir.functions import FUNCTIONS
from opwright.ir.functions.arithmetic import equal, not_equal
from opwright.ir.indexed import Table, held_within, offsets_of, scatter
from opwright.ir.loop_gradient import loop_gradients
from opwright.ir.loops import Loop, Outcome
from opwright.ir.node import (
    Apply,
    Constant,
    Join,
    Marked,
    Node,
    Operand,
    Primitive,
    Product,
    Reduce,
    Reindex,
    Temporary,
    Update,
    apply,
    cast,
    constant,
    stretched,
    where,
)
from opwright.ir.routines import factors_of
from opwright.ir.symbols import (
    AtTurn,
    Axes,
    Cut,
    Indexing,
    Onto,
    Piece,
    Refit,
    Shape,
    View,
    broadcast,
    inverse,
    kept_shape,
)
from opwright.ir.walks import walk

_CHOICES = ("maximum", "minimum")


@dataclass(frozen=True)
class Term:
    """Part of a node's gradient: `value` where `mask` holds, broadcast to `domain` and summed onto the node's shape."""

    value: Node
    domain: Shape
    mask: Node | None = None
    is_zeroed: bool = False  # whether `value` is already 0 outside the mask

    @property
    def masked(self) -> Node:
        return self.value if self.mask is None or self.is_zeroed else where(self.mask, self.value, 0)

    def within(self, mask: Node) -> "Term":
        return Term(self.value, self.domain, mask if self.mask is None else self.mask & mask)

    def of(self, value: Node) -> "Term":
        return Term(value, self.domain, self.mask)


def gradients(
    seeds: Iterable[tuple[Node, Term]], inputs: Sequence[Node], made: Callable[[Node, Iterable[Node]], None]
) -> list[Node]:
    """The gradient of each of `inputs`, from those of some results.

    `made` is called with a node of the forward graph, and with the nodes that its gradient has added.
    """
    terms: defaultdict[Node, list[Term]] = defaultdict(list)
    for node, term in seeds:
        terms[node].append(term)
    nodes = walk(terms, stop=set(inputs))
    wanted = set(inputs)
    for node in nodes:
        sources = node.inputs if isinstance(node, Marked) else node.sources
        if node.dtype in dtypes.FLOATS and not wanted.isdisjoint(sources):
            wanted.add(node)

    pieces: defaultdict[Node, dict[Cut, dict[int, Node]]] = defaultdict(dict)
    outcomes: defaultdict[Loop, dict[Outcome, Node]] = defaultdict(dict)
    for node in reversed(nodes):
        if isinstance(node, Loop) and outcomes[node]:
            for source, total in loop_gradients(node, outcomes[node], wanted, functools.partial(_of_body, made)):
                terms[source].append(Term(total, broadcast([source.shape, total.shape])))
                made(node, [total])
        from_pieces = [_joined(node, cut, parts) for cut, parts in pieces[node].items()]
        terms[node] = _merged([*terms[node], *from_pieces])
        if node in inputs or node not in wanted or not terms[node]:
            continue
        if isinstance(node, Reindex) and isinstance(node.view, Piece):
            whole = _onto(terms[node], node.shape).masked
            pieces[node.source].setdefault(node.view.cut, {})[node.view.place] = whole
            made(node, [whole])
            continue
        if isinstance(node, Outcome):
            outcomes[node.loop][node] = _whole(terms[node], node.shape)
            continue
        for source, term in _backward(node, terms[node], wanted):
            terms[source].append(term)
            made(node, [term.value, term.mask] if term.mask else [term.value])
    return [_whole(terms[x] or [Term(constant(0, dtypes.widened(x.dtype)), x.shape)], x.shape) for x in inputs]


def _of_body(
    made: Callable[[Node, Iterable[Node]], None], seeds: Iterable[tuple[Node, Node]], inputs: Sequence[Node]
) -> list[Node]:
    return gradients([(node, Term(seed, node.shape)) for node, seed in seeds], inputs, made)


def _whole(terms: Sequence[Term], shape: Shape) -> Node:
    """The sum of `terms`, as a tensor of exactly that shape."""
    return stretched(_onto(terms, shape).masked, shape)


def _backward(node: Node, terms: Sequence[Term], wanted: set[Node]) -> Iterator[tuple[Node, Term]]:
    match node:
        case Apply(op="take", args=(Table(args=(source,)), offset)):
            yield source, _scattered(_whole(terms, node.shape), offset, source.shape)
        case Reindex(view=Indexing(has_windows=True) as view):
            offset = held_within(viewed(offsets_of(view.whole), view), view.whole)
            yield node.source, _scattered(_whole(terms, node.shape), offset, view.whole)
        case Product() if factors_of(node):
            yield from _of_factors(node, terms)
        case Primitive():
            for source, part in node.backward(_whole(terms, node.shape)):
                yield source, Term(part, broadcast([source.shape, part.shape]))
        case Temporary():
            yield node.source, _onto(terms, node.shape)
        case Apply():
            for place, arg in enumerate(node.args):
                if arg in wanted:
                    found = (_by_argument(node, place, term) for term in terms)
                    yield from ((arg, term) for term in found if term)
        case Reduce():
            yield from ((node.source, _spread(node, term)) for term in _by_row(node, terms))
        case Reindex(view=Indexing(shows_all=False) as view):
            shown = _onto(terms, node.shape).masked
            yield node.source, Term(Update(shown.dtype, constant(0, shown.dtype), shown, view), view.whole)
        case Update():
            whole = _onto(terms, node.shape)
            is_kept = Update(dtypes.bool_, constant(1, dtypes.bool_), constant(0, dtypes.bool_), node.view)
            yield node.base, whole.within(is_kept)
            yield node.value, _moved(whole, node.view)
        case Reindex():
            assert not isinstance(node.view, Piece | AtTurn)
            yield node.source, _moved(_onto(terms, node.shape), inverse(node.view))
        case Join():
            whole = _onto(terms, node.shape)
            yield from ((part, _moved(whole, p)) for part, p in zip(node.parts, node.cut.pieces, strict=True))
        case Marked(rule=None):
            yield from ((x, term) for x in node.inputs for term in terms)
        case Marked(rule=rule) if rule:
            whole = _onto(terms, node.shape)
            for x, value in zip(node.inputs, rule(stretched(whole.masked, node.shape), node.inputs), strict=True):
                if value is not None and x in wanted:
                    domain = broadcast([x.shape, value.shape])
                    mask = whole.mask if broadcast([domain, node.shape]) == domain else None
                    yield x, Term(cast(value, dtypes.widened(x.dtype)), domain, mask)


def _scattered(gradient: Node, offset: Node, whole: Shape) -> Term:
    return Term(scatter(stretched(constant(0, gradient.dtype), whole), offset, gradient, "add"), whole)


def _of_factors(node: Product, terms: Sequence[Term]) -> Iterator[tuple[Node, Term]]:
    """The gradients of a product's factors.

    Their sums are not put off and have no mask, because they would then be no matrix products.
    """
    domain = node.source.shape
    first, second = factors_of(node)
    kept = kept_shape(domain, node.axes)
    gradient = _whole(terms, node.shape)
    if kept != node.shape:
        gradient = viewed(gradient, Refit(node.shape, kept))
    for factor, other in ((first, second), (second, first)):
        product = stretched(gradient * other, domain)
        yield factor, Term(Product(node.dtype, "add", product, Onto(factor.shape), False), factor.shape)


def _by_argument(node: Apply, place: int, term: Term) -> Term | None:
    if node.op == "cast":
        return replace(term, value=cast(term.value, dtypes.widened(node.args[0].dtype)))
    if node.op == "where":
        return term.within(node.args[0] if place == 1 else apply("invert", node.args[0]))
    if (derivative := FUNCTIONS[node.op].derivative) is None:
        return None
    slope = derivative(*(cast(n, dtypes.widened(n.dtype)) for n in (*node.args, node)))[place]
    if not isinstance(slope, Node) and slope == 0:
        return None
    scaled = term.of(_times(term.value, slope))
    return scaled.within(not_equal(slope, 0)) if node.op in _CHOICES else scaled


def _times(value: Node, slope: Operand) -> Node:
    match slope:
        case 1 | Constant(value=1):
            return value
        case -1 | Constant(value=-1):
            return -value
        case Apply(op="divide", args=(Constant(value=1), divisor)):
            if divisor.shape == broadcast([value.shape, divisor.shape]):
                return value / divisor  # one rounding fewer, and no overflow of the reciprocal
    return value * slope


def _by_row(node: Reduce, terms: Sequence[Term]) -> list[Term]:
    """The gradient of a reduction, in a shape that broadcasts to its source."""
    rows = node.source.shape
    if isinstance(node.axes, Onto) or not node.shape:
        return [_onto(terms, node.shape)]
    if not node.keepdims:
        return [_moved(_onto(terms, node.shape), Refit(node.shape, kept_shape(rows, node.axes)))]

    def summed(term: Term) -> Term:
        """It sums along the reduction's own axes where possible, since the kernel already has those rows."""
        from_end = isinstance(node.axes, tuple) and all(isinstance(axis, int) and axis < 0 for axis in node.axes)
        if term.domain == node.shape:
            return term
        if term.domain == rows or (from_end and broadcast([term.domain, rows]) == term.domain):
            return _summed(term, node.axes, keepdims=True)
        return _onto([term], node.shape)

    return _merged([summed(term) for term in terms])


def _spread(node: Reduce, term: Term) -> Term:
    """The extremes share a gradient equally, as in `torch.amax`."""
    term = replace(term, domain=broadcast([term.domain, node.source.shape]))
    if node.op == "add":
        return term
    chosen = equal(node.source, Reduce(node.dtype, node.op, node.source, node.axes, True))
    count = Reduce(node.dtype, "add", cast(chosen, node.dtype), node.axes, True)
    return term.of(term.value / count).within(chosen | not_equal(node.source, node.source))


def _onto(terms: Sequence[Term], shape: Shape) -> Term:
    """One term whose domain is `shape`."""
    axes = Onto(shape) if shape else None
    summed = [term if term.domain == shape else _summed(term, axes, keepdims=False) for term in terms]
    return _merged([replace(term, domain=shape) for term in summed])[0]


def _summed(term: Term, axes: Axes, *, keepdims: bool) -> Term:
    def total(x: Node) -> Node:
        return Reduce(x.dtype, "add", stretched(x, term.domain), axes, keepdims)

    domain = total(constant(0, dtypes.float32)).shape  # from the domain alone, which has fewer parts than the value's
    mask = None if term.mask is None else total(cast(term.mask, dtypes.float32)) > 0
    return Term(total(term.masked), domain, mask, is_zeroed=True)


def _moved(term: Term, view: View) -> Term:
    mask = None if term.mask is None else viewed(term.mask, view)
    return Term(viewed(term.value, view), view.shape, mask, term.is_zeroed)


def _joined(node: Node, cut: Cut, parts: dict[int, Node]) -> Term:
    zero = constant(0, dtypes.widened(node.dtype))
    return Term(Join(zero.dtype, tuple(parts.get(place, zero) for place in range(len(cut.shapes))), cut), cut.whole)


def _merged(terms: Iterable[Term]) -> list[Term]:
    """`terms`, added up into one term for each domain."""
    groups: defaultdict[Shape, dict[Node | None, Term]] = defaultdict(dict)
    for term in terms:
        if before := groups[term.domain].get(term.mask):
            term = Term(before.value + term.value, term.domain, term.mask, before.is_zeroed and term.is_zeroed)
        groups[term.domain][term.mask] = term
    merged: list[Term] = []
    for domain, by_mask in groups.items():
        if len(by_mask) == 1:
            merged += by_mask.values()
            continue
        total = functools.reduce(operator.add, (term.masked for term in by_mask.values()))
        mask = None if None in by_mask else functools.reduce(operator.or_, by_mask)
        merged.append(Term(total, domain, mask, is_zeroed=True))
    return merged
