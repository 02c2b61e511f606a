// Copies that cut a matrix into fractals, or join those, and Fill.
#include "opwright/cube/copies.h"

#include "matrices.h"

namespace sim {
namespace {
constexpr int64_t kNarrowRow = 4;  // elements

// The result is whether the rows are to be moved. A run that only times reads one byte instead, so that the tensor
// counts as an input.
bool LogRows(const Instruction& copy, const Address& from, int64_t rows, int64_t size, bool isDense)
{
    Logged& entry = EntryOf(copy);
    entry.rows += isDense ? 1 : rows;
    entry.bytes += rows * size;
    if (machine.timingOnly) Read(copy, from, 1);
    return !machine.timingOnly;
}

Address InBytes(Address at)  // elements of 4 bits are counted in pairs
{
    at.type.bits = std::max(at.type.bits, 8);
    return at;
}
}  // namespace

void CopyToFractals(const Address& destination, const Address& source, const Fractals& layout, Site site)
{
    const Address to = InBytes(destination), from = InBytes(source);
    const Instruction copy =
        from.isLocal ? CopyBetween(to.local, from.local, site) : Instruction("DataCopy", Pipe::MTE2, site);
    RequireIn(copy, "destination", to, {Space::L1, Space::UB}, kBlock);
    if ((from.isLocal && IsIdle(copy, from.local)) || IsIdle(copy, to.local) ||
        !(layout.matrices * layout.rows * layout.columns))
        return;
    copy.Require(layout.matrices <= 4095, "ndNum", layout.matrices, "at most 4095");
    copy.Require(layout.rows <= 16384, "nValue", layout.rows, "at most 16384");
    copy.Require(layout.stripStride <= 16384, "dstNzC0Stride", layout.stripStride, "at most 16384");
    if (layout.isNarrow && (layout.columns > kNarrowRow || layout.rowStride != 1))
        Fail("unsupported", site, "enableSmallC0 is modelled only with dValue of at most 4, and dstNzNStride = 1");
    const auto [lines, length] =
        layout.isByColumn ? std::pair(layout.columns, layout.rows) : std::pair(layout.rows, layout.columns);
    if (!LogRows(copy, from, layout.matrices * lines, from.type.BytesOf(length), layout.sourcePitch == length)) return;
    for (int64_t number = 0; number < layout.matrices; ++number) {
        const Address start = to + to.type.BytesOf(number * layout.destinationMatrixStride);
        Matrix matrix = ReadRows(copy, from + from.type.BytesOf(number * layout.sourceMatrixStride), lines, length,
                                 from.type.BytesOf(layout.sourcePitch));
        if (layout.isByColumn) matrix = matrix.Transposed();
        if (layout.isNarrow) {
            Write(copy, start, matrix.Part(0, matrix.rows, 0, kNarrowRow).bytes);
            continue;
        }
        if (layout.rowStride == 1) {
            WriteStrips(copy, start, matrix, kBlock, layout.stripStride * kBlock);
            continue;
        }
        for (int64_t row = 0; row < matrix.rows; ++row) {
            for (int64_t strip = 0; strip * kBlock < matrix.pitch; ++strip)
                Write(copy, start + (row * layout.rowStride + strip * layout.stripStride) * kBlock,
                      matrix.Strip(row, 1, strip * kBlock, kBlock));
        }
    }
}

// A strip has 16 elements, whatever their size.
void CopyFromFractals(const Address& to, const Address& from, const Fractals& layout, Site site)
{
    const Instruction copy("DataCopy", Pipe::MTE3, site);
    const int64_t width = from.type.BytesOf(kFractalRows);
    RequireIn(copy, "source", from, {Space::UB}, kBlock);
    if (IsIdle(copy, from.local) ||
        !LogRows(copy, from, layout.matrices * layout.rows, from.type.BytesOf(layout.columns), false))
        return;
    for (int64_t number = 0; number < layout.matrices; ++number) {
        const Address start = from + from.type.BytesOf(number * layout.destinationMatrixStride);
        WriteRows(copy, to + to.type.BytesOf(number * layout.sourceMatrixStride),
                  ReadStrips(copy, start, layout.rows, layout.columns, width, layout.stripStride * width),
                  to.type.BytesOf(layout.sourcePitch));
    }
}

void FillLocal(const Address& to, uint32_t bits, int64_t repeats, int64_t blocks, int64_t gap, Site site)
{
    const bool isL1 = SpaceOf(to.local) == Space::L1;
    const int64_t unit = isL1 ? kBlock : kFractal;
    const Instruction fill("Fill", isL1 ? Pipe::MTE2 : Pipe::MTE1, site);
    fill.Takes(to.type.name);
    RequireIn(fill, "destination", to, {Space::L1, Space::L0A, Space::L0B}, unit);
    if (IsIdle(fill, to.local)) return;
    EntryOf(fill).bytes = repeats * blocks * unit;
    Bytes run(machine.timingOnly ? 0 : blocks * unit);
    for (int64_t byte = 0; byte < run.Size(); ++byte) run.data[byte] = bits >> byte % to.type.BytesOf(1) * 8;
    for (int64_t repeat = 0; repeat < repeats; ++repeat) Write(fill, to + repeat * (blocks + gap) * unit, run);
}

void CopyWidened(const Address& to, const Address& from, const Rows& rows, Site site)
{
    const Instruction copy = CopyBetween(to.local, from.local, site);
    RequireIn(copy, "destination", to, {Space::BT}, 2 * kBlock);
    if (IsIdle(copy, to.local)) return;
    EntryOf(copy).bytes = rows.count * rows.size;
    for (int64_t row = 0; row < rows.count; ++row) {
        Matrix wide(to.type, 1, rows.size / 2);
        FillRows(wide, ReadRows(copy, from + row * (rows.size + rows.sourceGap), 1, wide.columns, 0));
        Write(copy, to + row * (wide.pitch + rows.destinationGap), wide.bytes);
    }
}
}  // namespace sim
