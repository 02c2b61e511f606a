"""How a run of elements in memory is dealt out to several registers, and collected again."""

from collections.abc import Sequence

from llvmlite import ir

from opwright import dtypes
from opwright.backends.cpu.vectors import Vectors, splat
from opwright.dtypes import DType
from opwright.native.llvm_builder import Word


class Lanes:
    """`registers` vectors of `width` lanes hold consecutive runs of a group of elements.

    With `live`, there is one register, and only that many of its lanes have an element.
    """

    def __init__(self, v: Vectors, registers: int, width: int, live: Word | None = None) -> None:
        self._v = v
        self.registers = registers
        self.width = width
        self.live = live
        self.count = registers * width

    def load(self, address: Word, stored: DType, dtype: DType) -> list[ir.Value]:
        starts = (address + k * self.width * stored.itemsize for k in range(self.registers))
        return [self._v.convert(self._v.load(start, stored, self.width, self.live), stored, dtype) for start in starts]

    def counted(self, first: Word) -> list[ir.Value]:
        return [self._v.counted((first + k * self.width).value, self.width) for k in range(self.registers)]

    def store(
        self, address: Word, vectors: Sequence[ir.Value], dtype: DType, stored: DType, *, streams: bool = False
    ) -> None:
        for offset, vector, kind in self._packed(vectors, dtype, stored):
            if streams and self.live is None:
                self._v.stream(address + offset, vector, kind)
            else:
                self._v.store(address + offset, vector, kind, self.live)

    def _packed(self, vectors: Sequence[ir.Value], dtype: DType, stored: DType) -> list[tuple[int, ir.Value, DType]]:
        """Each vector as it lies in memory, with its offset in bytes and its dtype."""
        size = self.width * stored.itemsize
        return [(k * size, self._v.convert(vector, dtype, stored), stored) for k, vector in enumerate(vectors)]

    def spread(self, lane: ir.Value) -> list[ir.Value]:
        return [self._v.broadcast(lane, self.width)] * self.registers


class Bfloat16Lanes(Lanes):
    """For a loop whose tensors are all bfloat16 and are computed in float32.

    Two elements share each 32 bits of memory, and a bfloat16 is the top half of a float32. So the even elements go to
    one register by a shift and the odd ones to the next by a mask, and no lane ever crosses another.

    Rounding needs no test for NaN here. Each comes from a bfloat16 or is the default one, so its low half is 0.
    """

    def load(self, address: Word, stored: DType, dtype: DType) -> list[ir.Value]:
        b = self._v.builder
        vectors = []
        for k in range(self.registers // 2):
            pairs = self._v.load(address + 4 * k * self.width, dtypes.int32, self.width)
            vectors += [b.shl(pairs, splat(pairs.type, 16)), b.and_(pairs, splat(pairs.type, -(2**16)))]
        return [self._v.reinterpret(vector, dtypes.float32) for vector in vectors]

    def _packed(self, vectors: Sequence[ir.Value], dtype: DType, stored: DType) -> list[tuple[int, ir.Value, DType]]:
        """Both registers are rounded at once, in 16-bit lanes. A kept half that is odd tips a tie upward."""
        b = self._v.builder
        count = 2 * self.width
        kind = self._v.type(dtypes.int16, count)
        packed = []
        for k, pair in enumerate(zip(vectors[::2], vectors[1::2], strict=True)):
            halves = [b.bitcast(vector, kind) for vector in pair]
            places = ([lane // 2 * 2 + lane % 2 * count + half for lane in range(count)] for half in (0, 1))
            dropped, kept = (b.shuffle_vector(*halves, self._v.type(dtypes.int32, count)(each)) for each in places)
            up = b.icmp_unsigned(">", b.or_(dropped, b.and_(kept, splat(kind, 1))), splat(kind, -(2**15)))
            packed.append((4 * k * self.width, b.add(kept, b.zext(up, kind)), dtypes.int16))
        return packed
