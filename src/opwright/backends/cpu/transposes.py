"""Transposes a matrix by way of registers."""

from llvmlite import ir

from opwright.native.llvm_builder import Code, Word

LANE_BYTES = 16  # a shuffle is cheap while it stays within this much of a register


def write_transpose(
    code: Code,
    itemsize: int,
    source: tuple[Word, Word],
    destination: tuple[Word, Word],
    shape: tuple[Word, Word],
    *,
    lanes: int,
    rows_outermost: bool,
) -> None:
    """Each matrix is an address and a pitch, and `shape` is the source's. A register has this many `lanes`.

    The source must have at least one block. The last block along each side overlaps the one before it.
    """
    side = LANE_BYTES // itemsize
    steps = side * lanes, side
    outer, inner = (0, 1) if rows_outermost else (1, 0)
    with code.count(shape[outer], step=steps[outer]) as slow, code.count(shape[inner], step=steps[inner]) as fast:
        wanted = (slow, fast) if rows_outermost else (fast, slow)
        row, column = (code.min(index, length - step) for index, length, step in zip(wanted, shape, steps, strict=True))
        first = source[0] + row * source[1] + column * itemsize
        vectors = [
            _load(code, itemsize, [first + (k + lane * side) * source[1] for lane in range(lanes)]) for k in range(side)
        ]
        for _ in range(side.bit_length() - 1):
            pairs = zip(vectors[: side // 2], vectors[side // 2 :], strict=True)
            vectors = [_interleaved(code, a, b, side, half) for a, b in pairs for half in (0, 1)]
        for k, vector in enumerate(vectors):
            address = destination[0] + (column + k) * destination[1] + row * itemsize
            code.builder.store(vector, address.pointer, align=1)


def every_nth(code: Code, first: Word, item: ir.IntType, lanes: int, step: int) -> ir.Value:
    """A vector of elements that lie `step` apart. It reads nothing before the first or after the last."""
    kind = ir.VectorType(item, lanes)
    size = item.width // 8
    span = (lanes - 1) * step + 1
    result = kind(ir.Undefined)
    for start in (*range(0, span - lanes, lanes), span - lanes):
        part = code.builder.load((first + start * size).pointer, typ=kind, align=1)
        places = [lanes + k * step - start if start <= k * step < start + lanes else k for k in range(lanes)]
        result = shuffled(code, result, part, places)
    return result


def _load(code: Code, itemsize: int, addresses: list[Word]) -> ir.Value:
    """One or two lanes, each from its own address."""
    kind = ir.VectorType(ir.IntType(8 * itemsize), LANE_BYTES // itemsize)
    parts = [code.builder.load(address.pointer, typ=kind, align=1) for address in addresses]
    return parts[0] if len(parts) == 1 else shuffled(code, parts[0], parts[1], list(range(2 * kind.count)))


def _interleaved(code: Code, a: ir.Value, b: ir.Value, side: int, half: int) -> ir.Value:
    """In each lane, one half of the elements of `a` by turns with those of `b`."""
    count = a.type.count
    places = [k // side * side + half * side // 2 + k % side // 2 + k % 2 * count for k in range(count)]
    return shuffled(code, a, b, places)


def shuffled(code: Code, a: ir.Value, b: ir.Value, places: list[int]) -> ir.Value:
    """The elements at these places of `a` followed by `b`."""
    return code.builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(places))(places))
