"""LLVM vectors of our dtypes: their types, loads, stores and conversions.

In a register a bool is one bit, and a 16-bit float is its bits as an integer.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from opwright import dtypes
from opwright.dtypes import DType
from opwright.native.llvm_builder import Code, Word
from opwright.native.target import Target

_INDEX = ir.IntType(32)
_STREAM_ALIGNMENT = 16  # bytes, which is all that NumPy gives an array
_FLOAT_TYPES = {dtypes.float32: ir.FloatType(), dtypes.float64: ir.DoubleType()}


class Vectors:
    """Writes instructions on vectors of any number of lanes."""

    def __init__(self, code: Code, target: Target) -> None:
        self.code = code
        self.builder = code.builder
        self.target = target

    def type(self, dtype: DType, lanes: int) -> ir.VectorType:
        element = _FLOAT_TYPES.get(dtype) or ir.IntType(1 if dtype == dtypes.bool_ else 8 * dtype.itemsize)
        return ir.VectorType(element, lanes)

    def constant(self, value: float, dtype: DType, lanes: int) -> ir.Value:
        number = dtypes.convert(value, dtype)
        held = number.view(dtypes.int16) if dtype in dtypes.HALVES else number
        return splat(self.type(dtype, lanes), held.item())

    def pick(self, vector: ir.Value, lanes: Sequence[int]) -> ir.Value:
        """A vector of the given lanes of `vector`."""
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))(list(lanes)))

    def broadcast(self, vector: ir.Value, lanes: int) -> ir.Value:
        """The first lane of `vector`, in each of that many lanes."""
        return self.pick(vector, [0] * lanes)

    def below(self, lanes: int, count: Word) -> ir.Value:
        """The mask that is true in the first `count` of that many lanes."""
        limit = self.builder.bitcast(self.builder.trunc(count.value, _INDEX), ir.VectorType(_INDEX, 1))
        numbers = ir.VectorType(_INDEX, lanes)(list(range(lanes)))
        return self.builder.icmp_signed("<", numbers, self.broadcast(limit, lanes))

    def load(self, address: Word, dtype: DType, lanes: int, live: Word | None = None) -> ir.Value:
        """With `live`, only that many elements are touched, and the other lanes are 0."""
        builder = self.builder
        stored = stored_dtype(dtype)
        kind = self.type(stored, lanes)
        if live is None:
            return self.convert(builder.load(address.pointer, typ=kind, align=1), stored, dtype)
        result = self.code.slot(kind)
        with self.code.either(live >= lanes) as (whole, part):
            with whole:
                builder.store(builder.load(address.pointer, typ=kind, align=1), result)
            with part:
                arguments = address.pointer, _INDEX(1), self.below(lanes, live), kind(None)
                builder.store(self.code.intrinsic(f"llvm.masked.load.{_suffix(kind)}.p0", kind, *arguments), result)
        return self.convert(builder.load(result), stored, dtype)

    def lane(self, vector: ir.Value, place: int) -> ir.Value:
        return self.builder.extract_element(vector, _INDEX(place))

    def counted(self, first: ir.Value, lanes: int) -> ir.Value:
        """The int64 `first` and the numbers after it."""
        return self.builder.add(self.spread(first, lanes), self.type(dtypes.int64, lanes)(list(range(lanes))))

    def spread(self, word: ir.Value, lanes: int) -> ir.Value:
        return self.broadcast(self.builder.bitcast(word, self.type(dtypes.int64, 1)), lanes)

    def is_run(self, offsets: ir.Value) -> ir.Value:
        """Whether each lane is 1 more than the one before."""
        b = self.builder
        lanes = offsets.type.count
        differing = b.icmp_signed("!=", offsets, self.counted(self.lane(offsets, 0), lanes))
        return b.icmp_unsigned("==", b.bitcast(differing, ir.IntType(lanes)), ir.IntType(lanes)(0))

    def gathered(self, addresses: Sequence[Word], dtype: DType) -> ir.Value:
        """Where the addresses are not in a vector, plain loads are as quick as a gather instruction."""
        stored = stored_dtype(dtype)
        kind = self.type(stored, len(addresses))
        vector = kind(ir.Undefined)
        for place, address in enumerate(addresses):
            element = self.builder.load(address.pointer, typ=kind.element, align=1)
            vector = self.builder.insert_element(vector, element, _INDEX(place))
        return self.convert(vector, stored, dtype)

    def take(self, starts: ir.Value, offsets: ir.Value, dtype: DType) -> ir.Value:
        """The elements at these offsets from an address, which every lane of `starts` holds."""
        lanes = offsets.type.count
        start = Word(self.code, self.lane(starts, 0))

        def address(place: int) -> Word:
            return start + Word(self.code, self.lane(offsets, place)) * dtype.itemsize

        result = self.code.slot(self.type(dtype, lanes))
        with self.builder.if_else(self.is_run(offsets)) as (together, apart):
            with together:
                self.builder.store(self.load(address(0), dtype, lanes), result)
            with apart:
                if dtype.itemsize < 4:  # no gather instruction takes narrower elements
                    self.builder.store(self.gathered(list(map(address, range(lanes))), dtype), result)
                else:
                    self.builder.store(self._gather_instruction(starts, offsets, dtype), result)
        return self.builder.load(result)

    def _gather_instruction(self, starts: ir.Value, offsets: ir.Value, dtype: DType) -> ir.Value:
        """The instruction is quicker than taking each address out of its vector."""
        b = self.builder
        lanes = offsets.type.count
        kind = self.type(dtype, lanes)
        addresses = b.add(starts, b.mul(offsets, splat(offsets.type, dtype.itemsize)))
        pointers = b.inttoptr(addresses, ir.VectorType(ir.PointerType(), lanes))
        arguments = pointers, _INDEX(1), splat(self.type(dtypes.bool_, lanes), 1), kind(None)
        return self.code.intrinsic(f"llvm.masked.gather.{_suffix(kind)}.v{lanes}p0", kind, *arguments)

    def stream(self, address: Word, vector: ir.Value, dtype: DType) -> None:
        """Stores without reading the memory first or keeping it in the cache, where the address allows that."""
        if vector.type.count * dtype.itemsize < _STREAM_ALIGNMENT or dtype == dtypes.bool_:
            self.store(address, vector, dtype)
            return
        with self.code.either(address % _STREAM_ALIGNMENT) as (unaligned, aligned):
            with unaligned:
                self.store(address, vector, dtype)
            with aligned:
                store = self.builder.store(vector, address.pointer, align=_STREAM_ALIGNMENT)
                store.set_metadata("nontemporal", self.builder.module.add_metadata([_INDEX(1)]))

    def end_streams(self) -> None:
        """A fence, after which another core is sure to see what `stream` has stored."""
        self.code.intrinsic("llvm.x86.sse.sfence", ir.VoidType())

    def store(self, address: Word, vector: ir.Value, dtype: DType, live: Word | None = None) -> None:
        vector = self.convert(vector, dtype, stored_dtype(dtype))
        if live is None:
            self.builder.store(vector, address.pointer, align=1)
            return
        with self.code.either(live >= vector.type.count) as (whole, part):
            with whole:
                self.builder.store(vector, address.pointer, align=1)
            with part:
                arguments = vector, address.pointer, _INDEX(1), self.below(vector.type.count, live)
                self.code.intrinsic(f"llvm.masked.store.{_suffix(vector.type)}.p0", ir.VoidType(), *arguments)

    def prefetch(self, address: Word, level: int = 1) -> None:
        to_read, to_keep, as_data = _INDEX(0), _INDEX(4 - level), _INDEX(1)
        self.code.intrinsic("llvm.prefetch.p0", ir.VoidType(), address.pointer, to_read, to_keep, as_data)

    def intrinsic(self, name: str, *vectors: ir.Value) -> ir.Value:
        """An LLVM intrinsic whose result has the type of its first argument."""
        return self.code.intrinsic(f"llvm.{name}.{_suffix(vectors[0].type)}", vectors[0].type, *vectors)

    def convert(self, x: ir.Value, source: DType, goal: DType) -> ir.Value:
        """As `dtypes.convert`."""
        b = self.builder
        kind = self.type(goal, x.type.count)
        if source == goal:
            return x
        if source in dtypes.HALVES:
            wide = self._from_bfloat16(x) if source == dtypes.bfloat16 else self._from_float16(x)
            return self.convert(wide, dtypes.float32, goal)
        if goal in dtypes.HALVES:
            if source in (dtypes.float64, dtypes.int64, dtypes.int32, dtypes.uint64, dtypes.uint32):
                single = self._round_to_odd(self.convert(x, source, dtypes.float64))
            else:
                single = self.convert(x, source, dtypes.float32)
            return self._to_bfloat16(single) if goal == dtypes.bfloat16 else self._to_float16(single)
        if goal == dtypes.bool_:
            compare = b.fcmp_unordered if source in dtypes.FLOATS else b.icmp_signed
            return compare("!=", x, x.type(None))
        if source in dtypes.FLOATS:
            if goal in dtypes.FLOATS:
                return b.fpext(x, kind) if goal.itemsize > source.itemsize else b.fptrunc(x, kind)
            if goal.itemsize < 4:
                return b.trunc(b.fptosi(self._clamped(x, source, goal), self.type(dtypes.int32, x.type.count)), kind)
            name = "fptosi" if goal.kind == "i" else "fptoui"
            return self.code.intrinsic(f"llvm.{name}.sat.{_suffix(kind)}.{_suffix(x.type)}", kind, x)
        if goal in dtypes.FLOATS:
            return b.sitofp(x, kind) if source.kind == "i" else b.uitofp(x, kind)
        if goal.itemsize < source.itemsize:
            return b.trunc(x, kind)
        if x.type == kind:
            return x
        return b.sext(x, kind) if source.kind == "i" else b.zext(x, kind)

    def reinterpret(self, x: ir.Value, dtype: DType) -> ir.Value:
        return self.builder.bitcast(x, self.type(dtype, x.type.count))

    def _clamped(self, x: ir.Value, source: DType, goal: DType) -> ir.Value:
        """LLVM's own saturating conversion to a narrow integer goes one lane at a time."""
        b = self.builder
        limits = np.iinfo(goal)
        x = b.select(b.fcmp_ordered("ord", x, x), x, x.type(None))
        for sign, limit in (("<", limits.min), (">", limits.max)):
            bound = self.constant(limit, source, x.type.count)
            x = b.select(b.fcmp_ordered(sign, x, bound), bound, x)
        return x

    def _from_bfloat16(self, x: ir.Value) -> ir.Value:
        wide = self.builder.zext(x, self.type(dtypes.int32, x.type.count))
        return self.reinterpret(self.builder.shl(wide, splat(wide.type, 16)), dtypes.float32)

    def _to_bfloat16(self, x: ir.Value) -> ir.Value:
        b = self.builder
        bits = self.reinterpret(x, dtypes.int32)
        rounded = _round_off(b, bits, 16)
        top = b.select(b.fcmp_unordered("uno", x, x), splat(bits.type, 0x7FC0), rounded)  # rounding may carry NaN to 0
        return b.trunc(top, self.type(dtypes.int16, x.type.count))

    def _from_float16(self, x: ir.Value) -> ir.Value:
        b = self.builder
        lanes = x.type.count
        if self.target.converts_float16:
            return b.fpext(b.bitcast(x, ir.VectorType(ir.HalfType(), lanes)), self.type(dtypes.float32, lanes))
        bits = b.sext(x, self.type(dtypes.int32, lanes))
        moved = b.shl(b.and_(bits, splat(bits.type, 0x7FFF)), splat(bits.type, 13))
        rebias = self.constant(2.0**112, dtypes.float32, lanes)
        finite = b.fmul(self.reinterpret(moved, dtypes.float32), rebias)
        special = self.reinterpret(b.or_(moved, splat(bits.type, 0x7F800000)), dtypes.float32)
        size = b.select(b.icmp_signed(">=", moved, splat(bits.type, 0x7C00 << 13)), special, finite)
        return self.intrinsic("copysign", size, self.reinterpret(bits, dtypes.float32))

    def _to_float16(self, x: ir.Value) -> ir.Value:
        b = self.builder
        lanes = x.type.count
        if self.target.converts_float16:
            return self.reinterpret(b.fptrunc(x, ir.VectorType(ir.HalfType(), lanes)), dtypes.int16)
        size = self.intrinsic("fabs", x)
        bits = self.reinterpret(size, dtypes.int32)
        half = self.constant(0.5, dtypes.float32, lanes)
        normal = _round_off(b, b.sub(bits, splat(bits.type, 112 << 23)), 13)
        # Next to ½, float32 steps by 2^-24, as the subnormals of float16 do.
        subnormal = b.sub(self.reinterpret(b.fadd(size, half), dtypes.int32), self.reinterpret(half, dtypes.int32))
        result = self.intrinsic("umin", normal, splat(bits.type, 0x7C00))
        result = b.select(b.fcmp_ordered("<", size, splat(x.type, 2.0**-14)), subnormal, result)
        result = b.select(b.fcmp_unordered("uno", x, x), splat(bits.type, 0x7E00), result)
        sign = b.and_(b.lshr(self.reinterpret(x, dtypes.int32), splat(bits.type, 16)), splat(bits.type, 0x8000))
        return b.trunc(b.or_(result, sign), self.type(dtypes.int16, lanes))

    def _round_to_odd(self, x: ir.Value) -> ir.Value:
        """float64 to float32, marking an inexact result in its last bit, so that a second rounding is still right."""
        b = self.builder
        lanes = x.type.count
        nearest = b.fptrunc(x, self.type(dtypes.float32, lanes))
        back = b.fpext(nearest, x.type)
        bits = self.reinterpret(nearest, dtypes.int32)
        too_far = b.fcmp_ordered(">", self.intrinsic("fabs", back), self.intrinsic("fabs", x))
        inexact = b.zext(b.fcmp_ordered("!=", back, x), bits.type)
        return self.reinterpret(b.or_(b.sub(bits, b.zext(too_far, bits.type)), inexact), dtypes.float32)


def stored_dtype(dtype: DType) -> DType:
    """In memory a bool is a byte."""
    return dtypes.uint8 if dtype == dtypes.bool_ else dtype


def splat(kind: ir.VectorType, value: float) -> ir.Value:
    """A constant with `value` in every lane."""
    constant = ir.FormattedConstant(kind, "")
    constant.constant = f"splat ({kind.element(value)})"  # far quicker to print and parse than each lane
    return constant


def _round_off(builder: ir.IRBuilder, bits: ir.Value, dropped: int) -> ir.Value:
    """`bits` shifted right, rounding to the nearest and a tie to even."""
    shift = splat(bits.type, dropped)
    odd = builder.and_(builder.lshr(bits, shift), splat(bits.type, 1))
    return builder.lshr(builder.add(builder.add(bits, splat(bits.type, 2 ** (dropped - 1) - 1)), odd), shift)


def _suffix(kind: ir.VectorType) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}"
