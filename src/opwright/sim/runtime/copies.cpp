// DataCopy and DataCopyPad, row by row.
#include "opwright/vector/copies.h"

#include "instructions.h"
#include "opwright/vector/overlap.h"

namespace sim {
namespace {
constexpr int kOutOfUb = 0, kIntoUb = 1;  // as DataCopyMVType

// Only the 950's gaps have a type that can hold values outside these ranges.
void CheckGaps(const Instruction& copy, const Rows& rows)
{
    if (rows.count < 2 || IsArchitecture2201()) return;
    const bool reads = copy.pipe == Pipe::MTE2;
    const int64_t global = reads ? rows.sourceGap : rows.destinationGap;
    const int64_t blocks = (reads ? rows.destinationGap : rows.sourceGap) / kBlock;
    copy.Require(global >= (reads ? -rows.size : 0) && global < 1LL << 40, reads ? "srcStride" : "dstStride", global,
                 reads ? "from -blockLen to 2^40 - 1" : "from 0 to 2^40 - 1");
    copy.Require(rows.compact || (blocks >= 0 && blocks <= UINT16_MAX), reads ? "dstStride" : "srcStride", blocks,
                 "from 0 to 65535");
}

void CheckGlobalAddress(const Instruction& copy, const void* global, int64_t itemSize)
{
    const int64_t past = reinterpret_cast<uintptr_t>(global) % itemSize;
    if (past && !copy.Offers("any global address")) {
        Report("misaligned", copy.site, {},
               Format("%s starts %lld bytes into an element of global memory", copy.name, (long long)past));
    }
}

// Gives the rows that are to be moved.
Rows Checked(const Instruction& copy, Local at, const Rows& rows)
{
    copy.Aligned(at);
    if (rows.compact) copy.Takes("PaddingMode::Compact");
    copy.Require(rows.size % at.itemSize == 0, "blockLen", rows.size, "a whole number of elements");
    copy.Require(rows.count <= 4095, "blockCount", rows.count, "at most 4095");
    CheckGaps(copy, rows);
    if (rows.size > (*machine.core)[SpaceOf(at)].size)
        Fail("local-bounds", copy.site, "%s moves %lld bytes at once, which is more than %s", copy.name,
             (long long)rows.size, kSpaceNames[int(SpaceOf(at))]);
    const bool dense = !(copy.pipe == Pipe::MTE2 ? rows.sourceGap : rows.destinationGap) && rows.size % kBlock == 0;
    Logged& entry = EntryOf(copy);
    entry.rows += dense ? 1 : rows.count;
    entry.bytes += rows.count * rows.size;
    return machine.timingOnly ? Rows{std::min<int64_t>(rows.count, 1), std::min(rows.size, kBlock), 0, 0} : rows;
}

// Fills `row` from byte `first` on, with the element `bits` or else with garbage.
void Pad(const Instruction& copy, Bytes& row, int64_t first, int64_t item, const uint64_t* bits)
{
    const uint16_t cause =
        bits || first == row.Size() ? 0 : copy.Garbage("pads each row to 32 bytes with no set value");
    for (int64_t byte = first; byte < row.Size(); ++byte) {
        row.data[byte] = bits ? *bits >> byte % item * 8 : machine.garbage;
        row.Taint(byte, 1, cause);
    }
}

void CopyInCompactly(const Instruction& copy, Local to, const void* from, const Rows& rows, const Padding& padding)
{
    for (int64_t row = 0; row < rows.count; ++row) {
        copy.Write(to + row * rows.size,
                   copy.Read(static_cast<const uint8_t*>(from) + row * (rows.size + rows.sourceGap), rows.size));
    }
    const int64_t size = rows.count * rows.size;
    Bytes tail(RoundUp(size, kBlock) - size);
    Pad(copy, tail, 0, to.itemSize, padding.isSet ? &padding.bits : nullptr);
    copy.Write(to + size, tail);
}

void CopyInOnce(const Instruction& copy, Local to, const void* from, const Rows& asked, Padding padding)
{
    const Rows rows = Checked(copy, to, asked);
    CheckGlobalAddress(copy, from, to.itemSize);
    const bool padsLongs = padding.isSet && padding.left + padding.right && to.itemSize == 8;
    copy.Require(!padsLongs || !padding.bits, "paddingValue", padding.bits, "0 for a 64-bit dtype");
    if (!padding.isSet && Settings().pads) {
        padding.isSet = true;
        padding.bits = Settings().padding;
    }
    if (rows.compact) return CopyInCompactly(copy, to, from, rows, padding);
    const int64_t item = to.itemSize, left = padding.left * item, right = padding.right * item;
    copy.Require(left <= kBlock && right <= kBlock, "padding in bytes", std::max(left, right),
                 "at most 32 on each side");
    const int64_t size = RoundUp(left + rows.size + right, kBlock);
    const bool filled = padding.isSet && left + right;
    for (int64_t row = 0; row < rows.count && rows.size; ++row) {
        const Bytes in = copy.Read(static_cast<const uint8_t*>(from) + row * (rows.size + rows.sourceGap), rows.size);
        Bytes out(size);
        Pad(copy, out, left ? 0 : rows.size, item, filled ? &padding.bits : nullptr);
        std::copy(in.data.begin(), in.data.end(), &out.data[left]);
        std::copy(in.shadow.begin(), in.shadow.end(), &out.shadow[left]);
        copy.Write(to + row * (size + rows.destinationGap), out);
    }
}

void CopyOutOnce(const Instruction& copy, void* to, Local from, const Rows& asked)
{
    const Rows rows = Checked(copy, from, asked);
    CheckGlobalAddress(copy, to, from.itemSize);
    const int64_t pitch = rows.compact ? rows.size : RoundUp(rows.size, kBlock) + rows.sourceGap;
    for (int64_t row = 0; row < rows.count; ++row) {
        const Bytes bytes = copy.Read(from + row * pitch, rows.size);
        copy.Write(static_cast<uint8_t*>(to) + row * (rows.size + rows.destinationGap), bytes, Settings().combine);
    }
}

bool IsCopied(const Instruction& copy, Local at)
{
    if (SpaceOf(at) > Space::L1)
        Fail("bad-address", copy.site, "%s in this form has no path between global memory and %s", copy.name,
             kSpaceNames[int(SpaceOf(at))]);
    return !IsIdle(copy, at);
}

// Calls copy(source offset, destination offset) for each turn of the loop mode.
template <typename Copy>
void EachTurn(const CopyLoops& loops, Copy copy)
{
    const auto &inner = loops.inner, &outer = loops.outer;
    for (int64_t slow = 0; slow < outer.count; ++slow) {
        for (int64_t fast = 0; fast < inner.count; ++fast)
            copy(slow * outer.sourceStride + fast * inner.sourceStride,
                 slow * outer.destinationStride + fast * inner.destinationStride);
    }
}
}  // namespace

void CopyIn(const Instruction& copy, Local to, const void* from, const Rows& rows, Padding padding)
{
    if (!IsCopied(copy, to)) return;
    EachTurn(Settings().loops[kIntoUb], [&](int64_t source, int64_t destination) {
        CopyInOnce(copy, to + destination, static_cast<const uint8_t*>(from) + source, rows, padding);
    });
}

void CopyOut(const Instruction& copy, void* to, Local from, const Rows& rows)
{
    if (!IsCopied(copy, from)) return;
    EachTurn(Settings().loops[kOutOfUb], [&](int64_t source, int64_t destination) {
        CopyOutOnce(copy, static_cast<uint8_t*>(to) + destination, from + source, rows);
    });
}

std::vector<int64_t> PiecesOf(const Instruction& copy, const AscendC::SliceInfo* axes, uint32_t rank,
                              const AscendC::ShapeInfo& shape, int64_t itemSize)
{
    if (rank < 1 || rank > AscendC::K_MAX_DIM)
        Fail("bad-parameter", copy.site, "dimValue is %u, and must be from 1 to 8", rank);
    std::vector<int64_t> starts = {0};
    int64_t pitch = 1;
    for (uint32_t axis = 0; axis < rank; ++axis) {
        const AscendC::SliceInfo& slice = axes[axis];
        const int64_t length = axis ? 1 : std::max<int64_t>(slice.burstLen * kBlock / itemSize, 1);
        copy.Require(!axis || slice.burstLen == 1, "burstLen", slice.burstLen, "1 on every axis but the first");
        std::vector<int64_t> more;
        for (int64_t at = slice.startIndex; at + length <= int64_t(slice.endIndex) + 1; at += length + slice.stride) {
            for (const int64_t inner : starts) more.push_back(at * pitch + inner);
            if (int64_t(more.size()) * kBlock > machine.ubSize)
                Fail("local-bounds", copy.site, "this slice is larger than the UB");
        }
        starts = more;
        pitch *= axes->shapeValue ? slice.shapeValue : shape.shape[axis];
    }
    return starts;
}

Instruction CopyBetween(Local to, Local from, Site site)
{
    static const std::map<std::pair<Space, Space>, Pipe> kPaths = {{{Space::UB, Space::UB}, Pipe::V},
                                                                   {{Space::UB, Space::L1}, Pipe::MTE3},
                                                                   {{Space::L1, Space::UB}, Pipe::MTE1},
                                                                   {{Space::L1, Space::BT}, Pipe::MTE1},
                                                                   {{Space::L1, Space::FB}, Pipe::FIX}};
    const Space source = SpaceOf(from), destination = SpaceOf(to);
    const auto path = kPaths.find({source, destination});
    const bool joinsCores = (source == Space::UB) != (destination == Space::UB);
    if (path == kPaths.end() || (joinsCores && IsArchitecture2201() && !ServesMatmul()))
        Fail("bad-address", site, "DataCopy has no path from %s to %s on this chip", kSpaceNames[int(source)],
             kSpaceNames[int(destination)]);
    Instruction copy("DataCopy", path->second, site);
    if (joinsCores && HasPipe(copy.pipe) && (*machine.core)[source].data && machine.core->siblings.size() > 1)
        copy.sibling = machine.core->IsCube();
    return copy;
}

Rows RowsBetween(Local to, const AscendC::DataCopyParams& p)
{
    const Space space = SpaceOf(to);
    const int64_t blocks = (space == Space::BT ? 1 : 2) * (IsArchitecture2201() ? 2 : 1);
    const int64_t unit = space == Space::BT || space == Space::FB ? blocks * kBlock : kBlock;
    return {p.blockCount, p.blockLen * unit, p.srcStride * kBlock, p.dstStride * unit};
}

void CopyWithin(const Instruction& copy, Local to, Local from, const Rows& asked)
{
    if (IsIdle(copy, from) || IsIdle(copy, to)) return;
    const Rows rows = Checked(copy, to, asked);
    copy.Aligned(from);
    if (SpaceOf(to) == Space::BT) copy.Aligned(to, 2 * kBlock);
    if (copy.pipe == Pipe::V && rows.count == 1)
        CheckOperands(copy, {true, rows.size / to.itemSize, {}, -1}, to.itemSize, {to}, {{from}});
    if (copy.pipe == Pipe::V) {
        const int64_t repeats = asked.count * UnitsFor(asked.size, kRepeat);
        EntryOf(copy).repeats = repeats;
        machine.work[copy.name] += repeats;
    }
    for (int64_t row = 0; row < rows.count; ++row) {
        copy.Write(to + row * (rows.size + rows.destinationGap),
                   copy.Read(from + row * (rows.size + rows.sourceGap), rows.size));
    }
}
}  // namespace sim
