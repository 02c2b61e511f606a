"""Reduces integers exactly by way of float32, the only dtype of the reductions."""

import functools
import operator
from dataclasses import replace

import numpy as np

from opwright import dtypes
from opwright.dtypes import float32, int32
from opwright.errors import EmitError
from opwright.ir.cuts import pushed_in
from opwright.ir.functions.arithmetic import equal
from opwright.ir.node import Apply, Constant, Extent, Node, Position, Reduce, cast, where
from opwright.ir.program import Program, Requirement
from opwright.ir.text import text
from opwright.ir.walks import beneath, rewrite

EXACT = 2**24  # float32 holds every whole number up to this

_BYTE = 255


@functools.lru_cache(maxsize=256)
def limited(program: Program) -> Program:
    """With a requirement on each length beyond which an index or a sum would be rounded."""
    most: dict[Node, int] = {}
    for node in program.nodes:
        if isinstance(node, Position):
            most.setdefault(Extent(dtypes.int64, node.of, node.axes), EXACT)
        elif isinstance(node, Reduce) and node.op == "add" and node.dtype not in dtypes.FLOATS:
            extent = Extent(dtypes.int64, node.source.shape, node.axes)
            most[extent] = min(most.get(extent, EXACT), EXACT // min(max(largest(node.source), 1), _BYTE))
    limits = (Requirement(extent <= limit, text(extent <= limit)) for extent, limit in most.items())
    return replace(program, requirements=(*program.requirements, *limits)) if most else program


def in_floats(program: Program) -> Program:
    """With every reduction in a float dtype."""
    new: dict[Node, Node] = {}
    origins = dict(program.origins)
    for node in program.nodes:
        made = node.with_sources(new[source] for source in node.sources)
        if isinstance(made, Reduce) and made.dtype not in dtypes.FLOATS:
            if (size := largest(node.sources[0])) > 2**31:
                raise EmitError(f"it reduces int64 values ({program.origins[node]}). Convert them with .astype first.")
            made = cast((_summed if made.op == "add" else _extreme)(made, size), made.dtype)
        new[node] = pushed_in(made)
        if node in program.origins:
            origins.setdefault(new[node], program.origins[node])
    values = rewrite((store.value for store in program.stores), given=new)
    stores = tuple(replace(store, value=value) for store, value in zip(program.stores, values, strict=True))
    return replace(program, stores=stores, origins=origins)


def largest(node: Node, depth: int = 8) -> int:
    """A bound on the size of an integer."""
    own = 1 if node.dtype == dtypes.bool_ else max(-int(np.iinfo(node.dtype).min), int(np.iinfo(node.dtype).max))
    if isinstance(node, Constant):
        return abs(int(node.value))
    if isinstance(node, Apply) and node.op == "where" and isinstance(beneath(node.args[1])[0], Position):
        return EXACT  # the other side is the extent
    passes_on = isinstance(node, Apply) and node.op in ("cast", "where", "maximum", "minimum")
    if depth and (passes_on or not isinstance(node, Apply | Reduce) or (isinstance(node, Reduce) and node.op != "add")):
        sources = node.sources[-2:] if passes_on else node.sources
        if sources and not any(source.dtype in dtypes.FLOATS for source in sources):
            found = max(largest(source, depth - 1) for source in sources)
            return own if node.dtype == dtypes.uint8 and found > 1 else min(own, found)
    return own


def _reduced(like: Reduce, terms: Node, *, keepdims: bool = False) -> Node:
    return cast(Reduce(float32, like.op, cast(terms, float32), like.axes, keepdims or like.keepdims), int32)


def _summed(node: Reduce, size: int) -> Node:
    """Each byte has a sum of its own."""
    terms, places = _word(node.source), range(0, max((size - 1).bit_length(), 1), 8)
    digits = [terms >> bits if bits else terms for bits in places]
    sums = [cast(_reduced(node, digit if digit is digits[-1] else digit & _BYTE), node.dtype) for digit in digits]
    return functools.reduce(operator.add, (s << bits if bits else s for s, bits in zip(sums, places, strict=True)))


def _extreme(node: Reduce, size: int) -> Node:
    """First the upper 24 bits, and then the lowest byte among the elements that have those."""
    terms = _word(node.source)
    if size <= EXACT:
        return _reduced(node, terms)
    tied = equal(terms >> 8, _reduced(node, terms >> 8, keepdims=True))
    lowest = where(tied, terms & _BYTE, 0 if node.op == "maximum" else _BYTE)
    return _reduced(node, terms >> 8) << 8 | _reduced(node, lowest)


def _word(x: Node) -> Node:
    return cast(x.args[0] if isinstance(x, Apply) and x.op == "cast" and x.dtype == dtypes.int64 else x, int32)
