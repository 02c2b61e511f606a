// Copies of several dimensions, and the instructions that lay elements out anew.
#include "opwright/vector/layouts.h"

#include "instructions.h"
#include "opwright/vector/strided_copies.h"

namespace sim {
namespace {
constexpr int kBlocks = AscendC::NCHW_CONV_ADDR_LIST_SIZE;

// The source of a place along a padded axis, or -1 where that is a constant.
int64_t SourceOf(const CopyAxis& axis, int64_t place, bool takesNearest)
{
    const int64_t inside = std::clamp<int64_t>(place - axis.left, 0, axis.length - 1);
    return takesNearest || inside == place - axis.left ? inside : -1;
}

// `from` is null for a row that is all padding.
void CopyRow(const Instruction& copy, Local to, const uint8_t* from, const CopyAxis& axis, const uint64_t* padding)
{
    const int64_t item = to.itemSize, places = axis.left + axis.length + axis.right;
    const bool isDense = axis.sourceStride == 0 || axis.sourceStride == 1;
    const Bytes dense = from && isDense ? copy.Read(from, ((axis.length - 1) * axis.sourceStride + 1) * item) : Bytes();
    Bytes row(places * item);
    for (int64_t place = 0; place < places; ++place) {
        const int64_t source = from ? SourceOf(axis, place, !padding) : -1;
        if (source < 0)
            std::memcpy(&row.data[place * item], padding, item);
        else if (isDense)
            row.CopyItem(place, dense, source * axis.sourceStride, item);
        else
            row.CopyItem(place, copy.Read(from + source * axis.sourceStride * item, item), 0, item);
    }
    if (axis.destinationStride == 1) return copy.Write(to, row);
    Bytes one(item);
    for (int64_t place = 0; place < places; ++place) {
        one.CopyItem(0, row, place, item);
        copy.Write(to + place * axis.destinationStride * item, one);
    }
}

void CopyFrom(const Instruction& copy, Local to, const uint8_t* from, const CopyAxis* inner, const CopyAxis* axis,
              const uint64_t* padding)
{
    if (axis == inner) return CopyRow(copy, to, from, *axis, padding);
    for (int64_t place = 0; place < axis->left + axis->length + axis->right; ++place) {
        const int64_t source = from ? SourceOf(*axis, place, !padding) : -1;
        CopyFrom(copy, to + place * axis->destinationStride * to.itemSize,
                 source < 0 ? nullptr : from + source * axis->sourceStride * to.itemSize, inner, axis - 1, padding);
    }
}
}  // namespace

void CopyAxes(const Instruction& copy, Local to, const void* from, const std::vector<CopyAxis>& axes,
              const uint64_t* padding)
{
    double count = 1;
    for (const CopyAxis& axis : axes) count *= axis.length ? axis.left + axis.length + axis.right : 0;
    if (count * to.itemSize > machine.ubSize)
        Fail("local-bounds", copy.site, "%s moves %.0f bytes at once, which is more than the UB", copy.name,
             count * to.itemSize);
    if (!count) return;
    EntryOf(copy).bytes = count * to.itemSize;
    EntryOf(copy).rows = count / axes[0].length;
    if (machine.timingOnly) return copy.Write(to, copy.Read(from, to.itemSize));
    CopyFrom(copy, to, static_cast<const uint8_t*>(from), &axes.front(), &axes.back(), padding);
}

BlockList::BlockList(const uint64_t* addresses)
{
    for (Local& place : at) place = LocalAt(*addresses++);
}

BlockList::BlockList(const AscendC::LocalTensor<uint64_t>& addresses, Site site)
{
    for (int block = 0; block < kBlocks; ++block) at[block] = LocalAt(addresses.GetValue(block, site));
}

// The same element of all the source's blocks goes to one place, which for 32 bits is two blocks and for 8 is a half.
void TransposeBlocks(const Instruction& instruction, int64_t item, const BlockList& dst, const BlockList& src,
                     const AscendC::TransDataTo5HDParams& p)
{
    if (instruction.Split(Lanes::First(2 * p.repeatTimes * kRepeat / item), item).empty() || machine.timingOnly) return;
    const int64_t size = item == 1 ? kBlock / 2 : kBlock, count = size / item;
    for (int64_t repeat = 0; repeat < p.repeatTimes; ++repeat) {
        const int64_t steps = p.repeatTimes == 1 ? 1 : repeat;  // as the page says of a lone repeat
        const auto place = [&](Local at, int64_t stride, bool high) {
            at.itemSize = item;
            instruction.Aligned(at);
            return at + (steps * stride * kBlock + (high ? kBlock - size : 0));
        };
        Bytes in[kBlocks], out(size);
        for (int block = 0; block < kBlocks; ++block)
            in[block] = instruction.Read(place(src.at[block], p.srcRepStride, p.srcHighHalf), size);
        for (int block = 0; block < kBlocks; ++block) {
            for (int64_t index = 0, first = block * count; index < count; ++index)
                out.CopyItem(index, in[(first + index) % kBlocks], (first + index) / kBlocks, item);
            instruction.Write(place(dst.at[block], p.dstRepStride, p.dstHighHalf), out);
        }
    }
}

void Interleave(const Instruction& instruction, std::initializer_list<Local> dst, std::initializer_list<Local> src,
                int64_t count, bool undoes)
{
    const int64_t item = dst.begin()->itemSize, each = 2 * count / src.size();
    instruction.Require(each % 2 == 0, "count", each, "even");
    if (instruction.Split(Lanes::First(2 * count), item).empty() || machine.timingOnly) return;
    std::vector<Bytes> parts;
    for (const Local& from : src) {
        instruction.Aligned(from);
        parts.push_back(instruction.Read(from, each * item));
        for (const Local& to : dst)
            CheckApart(instruction, {to, count * item, "destination"}, {from, each * item, "source"});
    }
    for (int64_t half = 0; half < 2; ++half) {
        Bytes out(count * item);
        for (int64_t at = 0; at < count; ++at) {
            const int64_t place = half * count + at, from = undoes ? 2 * at + half : place % 2 * count + place / 2;
            out.CopyItem(at, parts[from / each], from % each, item);
        }
        instruction.Aligned(dst.begin()[half]);
        instruction.Write(dst.begin()[half], out);
    }
}

void TransposeMatrices(const Instruction& instruction, Local dst, Local src, int64_t matrices, int64_t rows,
                       int64_t columns)
{
    const int64_t item = src.itemSize, area = rows * columns;
    if (instruction.Split(Lanes::First(matrices * area), item).empty() || machine.timingOnly) return;
    instruction.Aligned(dst);
    instruction.Aligned(src);
    const Bytes in = instruction.Read(src, matrices * area * item);
    Bytes out(in.Size());
    for (int64_t at = 0; at < matrices * area; ++at)
        out.CopyItem(at, in, at / area * area + at % area % rows * columns + at % area / rows, item);
    instruction.Write(dst, out);
}

void GatherBlocks(const Instruction& instruction, Local dst, Local src, Local offsets, int64_t repeats,
                  int64_t blockStride, int64_t repeatStride)
{
    constexpr int64_t kBlocks = kRepeat / kBlock;
    if (instruction.Split(Lanes::First(repeats * kBlocks), kBlock).empty() || machine.timingOnly) return;
    instruction.Aligned(dst);
    instruction.Aligned(offsets);
    Bytes places = instruction.Read(offsets, repeats * kBlocks * sizeof(uint32_t));
    for (int64_t at = 0; at < repeats * kBlocks; ++at) {
        Bytes block(kBlock);
        if (const uint16_t cause = places.ShadowOf(at, sizeof(uint32_t))) {
            block.Taint(0, kBlock, cause);
        } else {
            const Local from = src + places.Get<uint32_t>(at);
            instruction.Aligned(from);
            block = instruction.Read(from, kBlock);
        }
        instruction.Write(dst + (at / kBlocks * repeatStride + at % kBlocks * blockStride) * kBlock, block);
    }
}

void BroadcastAxes(const Instruction& instruction, Local dst, Local src, const uint32_t* to, const uint32_t* from,
                   int rank)
{
    int64_t count = 1, sourceCount = 1;
    for (int axis = 0; axis < rank; ++axis) {
        instruction.Require(from[axis] == 1 || from[axis] == to[axis], "a source length", from[axis],
                            "1 or the destination's");
        count *= to[axis];
        sourceCount *= from[axis];
    }
    for (const Batch& batch : instruction.Split(Lanes::First(sourceCount ? count : 0), dst.itemSize)) {
        const Bytes in = instruction.Read(Strided{src}, {0, batch.width, {{0, sourceCount}}});
        Bytes out(count * dst.itemSize);
        for (int64_t index = 0, end = batch.Count(); index < end; ++index) {
            int64_t source = 0;
            int64_t rest = index, stride = 1;
            for (int axis = rank - 1; axis >= 0; --axis) {
                source += rest % to[axis] % from[axis] * stride;
                rest /= to[axis];
                stride *= from[axis];
            }
            out.CopyItem(index, in, source, dst.itemSize);
        }
        instruction.Write(Strided{dst}, batch, out);
    }
}
}  // namespace sim
