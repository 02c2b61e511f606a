// Compare and Select, and the instructions that pick or spread elements.
#include "opwright/vector/selection.h"

#include "instructions.h"
#include "opwright/scratch_sizes.h"

namespace sim {
namespace {
constexpr int64_t kComparisonBytes = 16;

const Bytes& CompareRegister(const Instruction& reader)
{
    Bytes& bits = machine.core->comparison;
    if (!bits.Size()) {
        bits = Bytes(kComparisonBytes);
        bits.Taint(0, kComparisonBytes, reader.Garbage("reads the compare register before anything sets it"));
    }
    return bits;
}

Bytes ReadSecond(const Instruction& instruction, const Second& second, const Batch& batch)
{
    if (!second.scalar.Size()) return instruction.Read(second.tensor, batch);
    Bytes bytes(batch.Count() * second.scalar.Size());
    bytes.Taint(0, bytes.Size(), second.scalar.ShadowOf(0, second.scalar.Size()));
    std::copy_n(second.scalar.data.begin(), std::min(second.scalar.Size(), bytes.Size()), bytes.data.begin());
    for (int64_t filled = second.scalar.Size(); filled < bytes.Size(); filled *= 2)
        std::copy_n(bytes.data.begin(), std::min(filled, bytes.Size() - filled), bytes.data.begin() + filled);
    return bytes;
}

bool Bit(const Bytes& bits, int64_t index) { return bits.data[index / 8] >> index % 8 & 1; }
uint16_t BitShadow(const Bytes& bits, int64_t index)
{
    return bits.shadow[index / 8] >> index % 8 & 1 ? bits.shadow[index / 8] | 0xFF : 0;
}
}  // namespace

Instruction Comparing(const char* dtype, AscendC::CMPMODE mode, const char* operands, const char* result, Site site)
{
    const Instruction instruction = Vector("Compare", dtype, site);
    if (mode != AscendC::CMPMODE::EQ) instruction.Takes(std::string(dtype) + " in a mode other than EQ");
    instruction.Takes(std::string(operands) + " into " + result);
    return instruction;
}

void CheckBits(const Instruction& instruction, const char* dtype, int64_t itemSize)
{
    instruction.Takes(std::string(dtype) + " bits for " + std::to_string(8 * itemSize) + "-bit elements");
}

void Compare(const Instruction& instruction, Lanes lanes, const Local* bits, Strided left, const Second& right,
             Comparison holds, AscendC::CMPMODE mode)
{
    const int64_t item = left.at.itemSize, width = kRepeat / item;
    if (lanes.IsCount() && machine.wholeCompares) {
        instruction.Whole(lanes.count, item, kRepeat, left.at);
        lanes.count -= lanes.count % width;
    }
    if (lanes.IsCount() && lanes.count % width) {
        Report("against-the-page", instruction.site, {},
               Format("Compare has count = %lld, which must be a whole number of 256-byte repeats",
                      (long long)lanes.count));
    }
    if (bits) {
        instruction.Aligned(*bits);
        for (const Strided& source : {left, right.tensor})
            CheckResults(instruction, lanes, *bits, width / 8, width / 8, source);
    }
    for (const Batch& batch : instruction.Split(lanes, item)) {
        const Bytes a = instruction.Read(left, batch), b = ReadSecond(instruction, right, batch);
        const int64_t count = batch.Count();
        Bytes out(bits ? UnitsFor(std::max(batch.Lane(count - 1) + 1, width), 8) : kComparisonBytes);
        for (int64_t index = 0; index < count; ++index) {
            const int64_t lane = batch.Lane(index);
            out.data[lane / 8] |= holds(a, b, index, mode) << lane % 8;
            if (const uint16_t cause = std::max(a.ShadowOf(index, item), b.ShadowOf(index, item))) {
                out.shadow[lane / 8] = (cause & 0xFF00) | (out.shadow[lane / 8] & 0xFF) | 1 << lane % 8;
                out.tainted = true;
            }
        }
        bits ? instruction.Write(*bits + batch.repeat * width / 8, out) : void(machine.core->comparison = out);
    }
}

void GetComparison(const Instruction& instruction, Local dst)
{
    instruction.Aligned(dst, kComparisonBytes);
    instruction.Write(dst, CompareRegister(instruction));
}

void SetComparison(const Instruction& instruction, Local src)
{
    instruction.Aligned(src, kComparisonBytes);
    machine.core->comparison = instruction.Read(src, kComparisonBytes);
}

Bytes ComparisonAsScalar(const Instruction& instruction, int64_t itemSize)
{
    Bytes scalar(itemSize);
    scalar.CopyItem(0, CompareRegister(instruction), 0, itemSize);
    return scalar;
}

Local ComparisonAsAddress(const Instruction& instruction)
{
    const Local bits = LocalAt(CompareRegister(instruction).Get<uint32_t>(0));
    if (bits.buffer < 0) Fail("bad-address", instruction.site, "Select finds no UB address in the compare register");
    return bits;
}

void Select(const Instruction& instruction, const Lanes& lanes, Strided dst, const Local* bits, Strided left,
            const Second& right, AscendC::SELMODE mode)
{
    const int64_t item = dst.at.itemSize;
    const bool reusesBits = mode == AscendC::SELMODE::VSEL_CMPMASK_SPR;
    if (bits) instruction.Aligned(*bits);
    if (!reusesBits) NeedsSpareUb(instruction.site);
    CheckOperands(instruction, lanes, item, dst, {left, right.tensor});
    for (const Batch& batch : instruction.Split(lanes, item, reusesBits)) {
        const int64_t count = batch.Count();
        const Bytes a = instruction.Read(left, batch), b = ReadSecond(instruction, right, batch);
        const Bytes choices = bits ? instruction.Read(*bits + (reusesBits ? 0 : batch.repeat * batch.width / 8),
                                                      batch.Lane(count - 1) / 8 + 1)
                                   : CompareRegister(instruction);
        const bool areDefinedWords = item == 4 && !a.tainted && !b.tainted && !choices.tainted;
        Bytes out(a.Size());
        for (int64_t index = 0; index < count; ++index) {
            const Bytes& chosen = Bit(choices, batch.Lane(index)) ? a : b;
            if (areDefinedWords) {
                out.Set(index, chosen.Get<uint32_t>(index));
            } else {
                out.CopyItem(index, chosen, index, item);
                out.Taint(index, item, BitShadow(choices, batch.Lane(index)));
            }
        }
        instruction.Write(dst, batch, out);
    }
}

void Choose(const Instruction& instruction, int64_t count, Local dst, Local conditions, bool inBytes,
            const Second& chosen, const Second& other)
{
    const int64_t item = dst.itemSize;
    instruction.Aligned(conditions);
    CheckOperands(instruction, Lanes::First(count), item, {dst}, {chosen.tensor, other.tensor});
    for (const Batch& batch : instruction.Split(Lanes::First(count), item)) {
        const Bytes a = ReadSecond(instruction, chosen, batch), b = ReadSecond(instruction, other, batch);
        const Bytes choices = instruction.Read(conditions, inBytes ? count : UnitsFor(count, 8));
        Bytes out(a.Size());
        for (int64_t index = 0, end = batch.Count(); index < end; ++index) {
            out.CopyItem(index, (inBytes ? choices.data[index] : Bit(choices, index)) ? a : b, index, item);
            out.Taint(index, item, inBytes ? choices.ShadowOf(index, 1) : BitShadow(choices, index));
        }
        instruction.Write(Strided{dst}, batch, out);
    }
}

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
    instruction.Aligned(dst), instruction.Aligned(src);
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
    instruction.Aligned(dst), instruction.Aligned(src);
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
        const Bytes in = instruction.Read(Strided{src}, {0, batch.width, {{0, sourceRows * sourceColumns}}});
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
            if (!(fixed == 0   ? Bit(bits, lane)
                  : fixed <= 2 ? lane % 2 == fixed - 1
                               : fixed == 7 || lane % 4 == fixed - 3))
                continue;
            Bytes out(item);
            out.CopyItem(0, in, lane, item);
            out.Taint(0, item, fixed ? 0 : BitShadow(bits, lane));
            instruction.Write(dst + kept++ * item, out);
        }
    }
    return kept;
}
}  // namespace sim
