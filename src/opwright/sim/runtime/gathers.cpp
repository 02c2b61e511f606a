// The instructions that pick or spread elements: Gather, GatherMask, Brcb, Broadcast and Transpose.
#include "instructions.h"
#include "opwright/scratch_sizes.h"
#include "opwright/vector/selection.h"

namespace sim {
namespace {
// GatherMask's patterns 1 and 2 keep one lane in two, 3 to 6 keep one in four, and 7 keeps all.
bool IsInFixedPattern(int pattern, int64_t lane)
{
    if (pattern <= 2) return lane % 2 == pattern - 1;
    return pattern == 7 || lane % 4 == pattern - 3;
}
}  // namespace

void Gather(const Instruction& instruction, Local dst, Local src, int64_t base, Local offsets, int64_t count)
{
    const int64_t item = dst.itemSize;
    const int64_t limit = item <= 2 && !IsArchitecture2201() ? item << 16 : 1LL << 32;
    instruction.Aligned(src);
    instruction.Require(base % item == 0, "srcBaseAddr", base, "a whole number of elements, in bytes");
    for (const Batch& batch : instruction.Split(Lanes::First(count), item)) {
        const Bytes places = instruction.Read(Strided{offsets}, batch);
        Bytes out(count * item);
        for (int64_t index = 0, end = batch.Count(); index < end; ++index) {
            if (const uint16_t cause = places.ShadowOf(index, sizeof(uint32_t))) {
                out.Taint(index, item, cause);
                continue;
            }
            const int64_t offset = places.Get<uint32_t>(index);
            instruction.Require(offset % item == 0, "an offset", offset, "a whole number of elements, in bytes");
            instruction.Require(offset < limit, "an offset", offset, "within 65,536 elements of the base");
            CheckApart(instruction, {dst, count * item, "destination"}, {src + base + offset, item, "source"});
            ReadItem(instruction, src + base + offset, out, index);
        }
        instruction.Write(Strided{dst}, batch, out);
    }
}

void Brcb(const Instruction& instruction, Local dst, Local src, int repeats, const AscendC::BrcbRepeatParams& params)
{
    instruction.Aligned(dst);
    instruction.Aligned(src);
    instruction.Require(params.dstBlkStride > 0, "dstBlkStride", 0, "at least 1");
    if (machine.countsThroughMask) AscendC::ResetMask();
    const Bytes in = instruction.Read(src, repeats * 8 * src.itemSize);
    for (int64_t index = 0; index < repeats * 8; ++index) {
        Bytes block(kBlock);
        for (int64_t lane = 0; lane < kBlock / src.itemSize; ++lane) block.CopyItem(lane, in, index, src.itemSize);
        const Local to =
            dst + (index / 8 * params.dstRepStride + index % 8 * std::max<int>(params.dstBlkStride, 1)) * kBlock;
        CheckApart(instruction, {to, kBlock, "destination"}, {src, in.Size(), "source"});
        instruction.Write(to, block);
    }
}

void Transpose(const Instruction& instruction, Local dst, Local src)
{
    constexpr int64_t side = 16;
    instruction.Aligned(dst);
    instruction.Aligned(src);
    const Bytes in = instruction.Read(src, side * side * src.itemSize);
    if (dst.address != src.address)
        CheckApart(instruction, {dst, in.Size(), "destination"}, {src, in.Size(), "source"});
    Bytes out(in.Size());
    for (int64_t index = 0; index < side * side; ++index)
        out.CopyItem(index, in, index % side * side + index / side, src.itemSize);
    instruction.Write(dst, out);
}

void Broadcast(const Instruction& instruction, Local dst, Local src, const uint32_t* to, const uint32_t* from, int rank,
               int spreadAxis, const Scratch& scratch)
{
    instruction.Require(rank == 1 || rank == 2, "dim", rank, "1 or 2");
    for (int axis = 0; axis < rank; ++axis)
        instruction.Require(from[axis] == 1 || from[axis] == to[axis], "a source length", from[axis],
                            "1 or the destination's");
    const int64_t rows = rank == 2 ? to[0] : 1, columns = to[rank - 1];
    const int64_t sourceRows = rank == 2 ? from[0] : 1, sourceColumns = from[rank - 1];
    const int64_t item = dst.itemSize, sourceCount = sourceRows * sourceColumns;
    instruction.Require(spreadAxis == 0 || spreadAxis == 1, "axis", spreadAxis, "0 or 1");
    if (IsArchitecture2201() && sourceCount != 1 && sourceCount != rows * columns) {
        instruction.Require(spreadAxis == (sourceColumns == 1), "axis", spreadAxis, "the one whose source length is 1");
        instruction.Require(sourceColumns == 1 || columns * item % kBlock == 0, "srcShape[1]", sourceColumns,
                            "a whole number of 32-byte blocks");
    }
    for (const Batch& batch : instruction.Split(Lanes::First(rows * columns), dst.itemSize)) {
        const Bytes in = instruction.Read(Strided{src}, {0, batch.width, {{0, sourceCount}}});
        Bytes out(rows * columns * dst.itemSize);
        for (int64_t index = 0; index < batch.Count(); ++index) {
            const int64_t row = index / columns % sourceRows, column = index % columns % sourceColumns;
            out.CopyItem(index, in, row * sourceColumns + column, dst.itemSize);
        }
        instruction.Write(Strided{dst}, batch, out);
    }
    const Extent result{dst, rows * columns * item, "destination"}, source{src, sourceCount * item, "source"};
    if (CheckApart(instruction, result, source) && IsArchitecture2201() && result.size) {
        const ScratchSize need = BroadcastScratch(sourceCount, sourceColumns, rows, columns, item);
        UseScratch(instruction, scratch, need.least, need.most, {result, source});
    }
}

int64_t GatherMask(const Instruction& instruction, Local dst, Local src, Local pattern, int fixed, int64_t countOrAll,
                   const AscendC::GatherMaskParams& params)
{
    const int64_t item = src.itemSize, count = countOrAll < 0 ? kRepeat / item : countOrAll;
    instruction.Aligned(dst);
    instruction.Require(pattern.buffer >= 0 || (fixed >= 1 && fixed <= 7), "src1Pattern", fixed, "from 1 to 7");
    instruction.Require(count > 0, "mask", count, "at least 1 in counter mode");
    if (pattern.buffer >= 0) instruction.Aligned(pattern);
    Settings().counting = false;
    int64_t kept = 0;
    for (int64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
        const int64_t unread = params.src0BlockStride == 1 ? count * item : kBlock;
        CheckApart(instruction, {dst, kept * item, "result of an earlier repeat"},
                   {src + repeat * params.src0RepeatStride * kBlock, unread, "source"});
        const Bytes in =
            instruction.Read({src, params.src0BlockStride, params.src0RepeatStride}, {repeat, count, {{0, count}}});
        const Bytes bits =
            fixed ? Bytes() : instruction.Read(pattern + repeat * params.src1RepeatStride * kBlock, (count + 7) / 8);
        for (int64_t lane = 0; lane < count; ++lane) {
            const bool isKept = fixed ? IsInFixedPattern(fixed, lane) : Bit(bits, lane);
            if (!isKept) continue;
            Bytes out(item);
            out.CopyItem(0, in, lane, item);
            out.Taint(0, item, fixed ? 0 : BitShadow(bits, lane));
            instruction.Write(dst + kept++ * item, out);
        }
    }
    return kept;
}
}  // namespace sim
