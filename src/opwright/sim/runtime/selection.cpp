// Compare and Select, and the compare register.
#include "opwright/vector/selection.h"

#include "instructions.h"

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
        instruction.WholeUnits(lanes.count, item, kRepeat, left.at);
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
        if (bits)
            instruction.Write(*bits + batch.repeat * width / 8, out);
        else
            machine.core->comparison = out;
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
}  // namespace sim
