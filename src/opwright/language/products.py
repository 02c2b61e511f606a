"""`@` and `einsum`. Each is a sum over the product of two views, so it has gradients and fuses as any formula does."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from opwright import dtypes
from opwright.errors import brief
from opwright.ir.node import Node, Product, Reduce, cast
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Condition, Index
from opwright.language import reductions
from opwright.language.lengths import dims_of
from opwright.language.tensor import Tensor, Value, lift
from opwright.language.trace import mistake, rank_error
from opwright.language.views import indexing, through

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


class _Labelled(NamedTuple):
    """A tensor with a label for each axis: a letter, or the place of a broadcast axis, counted from the end."""

    tensor: Tensor
    labels: Sequence[Hashable]


def matmul(a: Value, b: Value) -> Tensor:
    """`a @ b`. The axes before the last two broadcast."""
    left, right = lift(a), lift(b)
    if not left.ndim or not right.ndim:
        raise rank_error("@ needs tensors that have axes. To scale by a number, write *.")
    batch = range(2 - max(left.ndim, right.ndim), 0)
    first = _Labelled(left, [*range(2 - left.ndim, 0), *"ik"[-left.ndim :]])
    second = _Labelled(right, [*range(2 - right.ndim, 0), *"kj"[: right.ndim]])
    kept = [*batch, *(label for label in "ij" if label in (*first.labels, *second.labels))]
    difference = dims_of(left)[-1] - dims_of(right)[second.labels.index("k")]
    complaint = "{}, which cannot be multiplied as matrices. The first needs as many columns as the second has rows."
    return _contracted([first, second], kept, [Condition(difference, complaint, is_exact=True)]).tensor


def einsum(subscripts: str, *operands: Value) -> Tensor:
    """As `np.einsum`. Three or more operands are multiplied from left to right."""
    terms, arrow, output = str(subscripts).replace(" ", "").partition("->")
    if not isinstance(subscripts, str) or len(terms.split(",")) != len(operands):
        raise mistake(
            f"the subscripts {brief(subscripts)} are not for {len(operands)} operands.",
            "Give a term for each, as in 'ij,jk->ik'.",
        )
    tensors = list(map(lift, operands))
    given = [_Labelled(x, _labels(term, x.ndim)) for x, term in zip(tensors, terms.split(","), strict=True)]
    counts = Counter(label for each in given for label in each.labels)
    batch = sorted(label for label in counts if isinstance(label, int))
    kept: list[Hashable] = [*batch, *sorted(label for label, n in counts.items() if isinstance(label, str) and n == 1)]
    if arrow:
        letters = len(output.replace("...", ""))
        kept = _labels(output, letters + len(batch) if "..." in output else letters)
        if len(set(kept)) < len(kept) or not counts.keys() >= set(kept):
            raise mistake(f"the output of {subscripts!r} has a letter twice, or a new one.", "Use the inputs' letters.")

    while len(given) > 2:
        later = {*kept, *(label for each in given[2:] for label in each.labels)}
        needed = dict.fromkeys(label for each in given[:2] for label in each.labels if label in later)
        given[:2] = [_contracted(given[:2], list(needed))]
    return _contracted(given, kept).tensor


def _labels(term: str, rank: int) -> list[Hashable]:
    if not (parts := _TERM.fullmatch(term)):
        raise mistake(f"{term!r} cannot be a term of einsum.", "Use letters, and at most one `...`.")
    before, gap, after = parts.groups()
    others = rank - len(before) - len(after)
    if others < 0 or (others and not gap):
        raise rank_error(f"the term {term!r} of einsum is not for {rank} dimensions.")
    return [*before, *range(-others, 0), *after]


def _contracted(
    factors: Sequence[_Labelled], kept: Sequence[Hashable], conditions: Sequence[Condition] = ()
) -> _Labelled:
    """The product of the factors, summed over each label that is not `kept`.

    The last factor is read first, so that in a product with a vector the CPU follows the matrix's memory.
    """
    order = list(dict.fromkeys([*kept, *(label for factor in factors for label in factor.labels)]))
    product, *others = (_aligned(factor, order, conditions) for factor in reversed(factors))
    for other in others:
        product = product & other if product.dtype == other.dtype == dtypes.bool_ else product * other
    if len(order) == len(kept):
        return _Labelled(product, kept)
    summed = tuple(range(len(kept), len(order)))

    def total(terms: Node) -> Node:
        kind = Product if others else Reduce
        wide = cast(terms, dtypes.widened(terms.dtype))
        return cast(kind(wide.dtype, "add", wide, summed, False), terms.dtype)

    if product.dtype == dtypes.bool_:
        return _Labelled(reductions.sum(product, summed) > 0, kept)
    return _Labelled(Tensor(product._value.mapped(total)), kept)


def _aligned(factor: _Labelled, order: Sequence[Hashable], conditions: Iterable[Condition]) -> Tensor:
    """A view of the factor with an axis for each label of `order`. A label that it has twice picks a diagonal."""
    lengths: dict[Hashable, Expression] = {}
    squares = []
    for label, length in zip(factor.labels, dims_of(factor.tensor), strict=True):
        complaint = f"{{}}, whose two axes {label} of einsum differ. Give them one length."
        squares.append(Condition(lengths.setdefault(label, length) - length, complaint, is_exact=True))
    indices = (Index(order.index(label)) for label in factor.labels)
    dims = [lengths.get(label, 1) for label in order]
    shows_all = len(lengths) == len(factor.labels)
    return through(factor.tensor, indexing(factor.tensor, dims, indices, [*conditions, *squares], shows_all=shows_all))
