"""What kernels call. This file is never imported: `module` copies from it the functions that a module uses."""

import triton
import triton.language as tl


@triton.jit
def _offset(index: tl.tensor, sizes: tl.tuple, strides: tl.tuple) -> tl.tensor:
    """Where the element of this index lies in a tensor. The innermost axis comes first."""
    offset = index * 0
    for axis in tl.static_range(len(sizes) - 1):
        offset += index % sizes[axis] * strides[axis]
        index = index // sizes[axis]
    return offset + index * strides[len(sizes) - 1]


@triton.jit
def _scalar(value: tl.tensor, pointer: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """A number from the host or, if there is a pointer, from the device."""
    if pointer is None:
        return tl.full((), value, tl.float64).to(dtype)
    else:  # noqa: RET505 (Triton would compile both branches)
        return tl.load(pointer).to(tl.float64 if dtype == tl.float64 else tl.float32).to(dtype)


@triton.jit
def _keeping_nan(extreme: tl.tensor, tile: tl.tensor) -> tl.tensor:
    """tl.max and tl.min pass over a NaN."""
    return tl.where(tl.max((tile != tile).to(tl.int32), 1, keep_dims=True) != 0, float("nan"), extreme)


@triton.jit
def _copysign(size: tl.tensor, sign: tl.tensor) -> tl.tensor:
    whole: tl.constexpr = tl.int64 if size.dtype == tl.float64 else tl.int32
    top: tl.constexpr = -(1 << 63) if size.dtype == tl.float64 else -(1 << 31)
    return (size.to(whole, bitcast=True) & ~top | sign.to(whole, bitcast=True) & top).to(size.dtype, bitcast=True)


@triton.jit
def _trunc(x: tl.tensor) -> tl.tensor:
    return tl.where(x < 0, tl.ceil(x), tl.floor(x))


@triton.jit
def _round(x: tl.tensor) -> tl.tensor:
    """From `large` on, every float is whole. Adding it rounds a smaller one, and a tie to even."""
    large: tl.constexpr = 4503599627370496.0 if x.dtype == tl.float64 else 8388608.0
    return tl.where(tl.abs(x) < large, _copysign(tl.abs(x) + large - large, x), x)


@triton.jit
def _tan(x: tl.tensor) -> tl.tensor:
    return tl.sin(x) / tl.cos(x)


@triton.jit
def _divide_to_zero(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """As in NumPy, a divisor of 0 gives 0, and the lowest number over -1 wraps."""
    flips = (b < 0) & (b + 1 == 0)
    quotient = a // tl.where((b == 0) | flips, 1, b)
    return tl.where(b == 0, 0, tl.where(flips, -a, quotient)).to(a.dtype)


@triton.jit
def _fmod(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """The exact remainder, with the sign of `a`. On a GPU, Triton's own % rounds the quotient of floats."""
    a, b = tl.broadcast(a, b)
    if a.dtype.is_floating():
        size, step = tl.abs(a), tl.abs(b)
        divides = (size >= step) & (step > 0) & (size < float("inf"))
        rest = _long_remainder(tl.where(divides, size, 1.0), tl.where(divides, step, 1.0))
        return tl.where(divides, _copysign(rest, a), tl.where(size < step, a, float("nan")))
    else:  # noqa: RET505 (Triton would compile both branches)
        return tl.where(b == 0, 0, a - b * _divide_to_zero(a, b)).to(a.dtype)


@triton.jit
def _long_remainder(size: tl.tensor, step: tl.tensor) -> tl.tensor:
    """By long division of their digits. In float32 one turn is enough unless some quotient is above 2^39."""
    whole: tl.constexpr = tl.int64 if size.dtype == tl.float64 else tl.int32
    digits: tl.constexpr = 52 if size.dtype == tl.float64 else 23
    size_bits, step_bits = size.to(whole, bitcast=True), step.to(whole, bitcast=True)
    size_field, step_field = tl.maximum(size_bits >> digits, 1), tl.maximum(step_bits >> digits, 1)
    divisor = (step_bits - (step_field - 1 << digits)).to(tl.int64)
    rest = (size_bits - (size_field - 1 << digits)).to(tl.int64)
    places = (size_field - step_field).to(tl.int32)
    turns = tl.max(places + tl.full((1,), 0, tl.int32), None, keep_dims=False) // (62 - digits)
    while turns >= 0:
        taken = tl.minimum(places, 62 - digits)
        rest = (rest << taken.to(tl.int64)) % divisor
        places -= taken
        turns -= 1
    return rest.to(size.dtype) * (1.0 / (1 << digits)) * (step_field << digits).to(size.dtype, bitcast=True)


@triton.jit
def _gcd(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    a, b = tl.broadcast(a, b)
    while tl.max((b != 0).to(tl.int32) + tl.full((1,), 0, tl.int32), None, keep_dims=False) != 0:
        a, b = tl.where(b == 0, a, b), _fmod(a, b)
    return tl.abs(a)


@triton.jit
def _product_kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    terms: tl.tensor,
    sizes: tl.tuple,
    a_strides: tl.tuple,
    b_strides: tl.tuple,
    c_strides: tl.tuple,
    ADDS: tl.constexpr,
    WIDENS: tl.constexpr,
    PRECISION: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TERMS: tl.constexpr,
    INDEX: tl.constexpr,
) -> None:
    """c = a @ b. Each tuple has the sizes or strides of the batch, the rows, the columns and the terms."""
    program, down, along = tl.program_id(0).to(INDEX), (rows + ROWS - 1) // ROWS, (columns + COLUMNS - 1) // COLUMNS
    batch = program // along // down
    row = program // along % down * ROWS + tl.arange(0, ROWS)[:, None]
    column = program % along * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    a += _offset(batch, sizes[0], a_strides[0]) + _offset(row, sizes[1], a_strides[1])
    b += _offset(batch, sizes[0], b_strides[0]) + _offset(column, sizes[2], b_strides[2])
    c += _offset(batch, sizes[0], c_strides[0]) + _offset(row, sizes[1], c_strides[1])
    c += _offset(column, sizes[2], c_strides[2])
    dtype: tl.constexpr = c.dtype.element_ty
    total, term = tl.full((ROWS, COLUMNS), 0, dtype), tl.arange(0, TERMS).to(INDEX)
    for _ in range((terms + TERMS - 1) // TERMS):
        left = tl.load(a + _offset(term, sizes[3], a_strides[3])[None, :], (row < rows) & (term < terms)[None, :], 0.0)
        right = tl.load(
            b + _offset(term, sizes[3], b_strides[3])[:, None], (column < columns) & (term < terms)[:, None], 0.0
        )
        if WIDENS:
            left, right = _widened(left, dtype), _widened(right, dtype)
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=dtype)
        term += TERMS
    mask = (row < rows) & (column < columns)
    if ADDS:
        total += tl.load(c, mask)
    tl.store(c, total, mask)


@triton.jit
def _widened(x: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    return x.to(tl.float32 if x.dtype == tl.bfloat16 else dtype).to(dtype)
