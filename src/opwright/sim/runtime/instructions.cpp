// The parts of instructions that do not depend on a dtype: parameters, lanes, rounding, copies and bit masks.
#include "machine.h"
#include "opwright/copies.h"
#include "opwright/selection.h"

namespace sim {
namespace {
int64_t RoundUp(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

// Gives the rows that are to be moved.
Rows Checked(const Instruction& copy, Local at, const Rows& rows)
{
    copy.Aligned(at);
    if (rows.compact) copy.Takes("PaddingMode::Compact");
    copy.Require(rows.size % at.itemSize == 0, "blockLen", rows.size, "a whole number of elements");
    copy.Require(rows.count <= 4095, "blockCount", rows.count, "at most 4095");
    if (rows.size > machine.ubSize)
        Fail("local-bounds", copy.site, "%s moves %lld bytes at once, which is more than the UB", copy.name,
             (long long)rows.size);
    const bool dense = !(copy.pipe == Pipe::MTE2 ? rows.sourceGap : rows.destinationGap) && rows.size % kBlock == 0;
    Logged& entry = EntryOf(copy);
    entry.rows = dense ? 1 : rows.count, entry.bytes = rows.count * rows.size;
    return machine.skims ? Rows{std::min<int64_t>(rows.count, 1), std::min(rows.size, kBlock), 0, 0} : rows;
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
    for (int64_t byte = 0; byte < bytes.Size(); ++byte)
        bytes.data[byte] = second.scalar.data[byte % second.scalar.Size()];
    return bytes;
}

void Move(Bytes& to, int64_t index, const Bytes& from, int64_t fromIndex, int64_t size)
{
    std::copy_n(&from.data[fromIndex * size], size, &to.data[index * size]);
    std::copy_n(&from.shadow[fromIndex * size], size, &to.shadow[index * size]);
    to.tainted |= from.tainted;
}

bool Bit(const Bytes& bits, int64_t index) { return bits.data[index / 8] >> index % 8 & 1; }
uint16_t BitShadow(const Bytes& bits, int64_t index)
{
    return bits.shadow[index / 8] >> index % 8 & 1 ? bits.shadow[index / 8] | 0xFF : 0;
}
}  // namespace

Registers& Settings() { return machine.core->registers; }
bool IsArchitecture2201() { return machine.architecture == 2201; }
bool ApproximatesReciprocals() { return machine.approximates; }
bool FlushesSubnormals() { return machine.flushes; }

const char* LastingName(const char* name, const char* suffix)
{
    static auto& names = *new std::set<std::string>;  // the log reads them after static objects have gone
    return names.insert(std::string(name) + suffix).first->c_str();
}

void Instruction::Takes(const std::string& variant) const
{
    if (!machine.skims && !machine.offered.count(name + (" " + variant)))
        Report("bad-dtype", site, {}, Format("%s does not take %s on this chip", name, variant.c_str()));
}

void Instruction::Require(bool holds, const char* parameter, int64_t value, const char* rule) const
{
    if (!holds)
        Report("bad-parameter", site, {},
               Format("%s has %s = %lld, which must be %s", name, parameter, (long long)value, rule));
}

void Instruction::Aligned(Local at, int64_t multiple) const
{
    if (at.address % multiple) {
        Report("misaligned", site, PlaceOf(at, 1),
               Format("%s starts %lld bytes past a %lld-byte boundary of the UB", name,
                      (long long)(at.address % multiple), (long long)multiple));
    }
}

void Instruction::Whole(int64_t count, int64_t itemSize, int64_t multiple, Local at) const
{
    const int64_t done = count * itemSize / multiple * multiple;
    if (done == count * itemSize) return;
    Report("dropped-tail", site, PlaceOf(at + done, count * itemSize - done),
           Format("%s takes %lld of the %lld elements asked for, because it works in whole %lld-byte units", name,
                  (long long)(done / itemSize), (long long)count, (long long)multiple));
}

// A count is read here as a whole, but a repeat at a time on the chip, where an early result can reach a later source.
void Instruction::Apart(const Lanes& lanes, int64_t widestItem, Local dst, Local src) const
{
    if (machine.skims || !lanes.counted || lanes.leading == 0 || dst.buffer < 0 || src.buffer < 0) return;
    for (const Local& operand : {dst, src}) {
        if (lanes.count * operand.itemSize > BytesFrom(operand)) return;  // the overrun is the cause, and is reported
    }
    const int64_t width = kRepeat / widestItem;
    for (int64_t done = width; done < lanes.count; done += width) {
        const int64_t begin = std::max(dst.address, src.address + done * src.itemSize);
        const int64_t end = std::min(dst.address + done * dst.itemSize,
                                     src.address + std::min(done + width, lanes.count) * src.itemSize);
        if (begin < end) {
            return Report("overlap", site, PlaceOf(src + (begin - src.address), end - begin),
                          Format("%s overwrites part of its source in one repeat, and reads it in a later one", name));
        }
    }
}

void SetLeadingMask(int64_t lanes)
{
    const auto ones = [](int64_t count) { return count >= 64 ? ~0ULL : count > 0 ? (1ULL << count) - 1 : 0; };
    Settings().mask[0] = ones(lanes), Settings().mask[1] = ones(lanes - 64);
}

Lanes Lanes::First(int64_t count, bool setMask)
{
    if (machine.countsThroughMask) {
        if (!setMask) return Masked(false, nullptr, 1);
        Settings().counting = false, SetLeadingMask(128);
    }
    return {true, count, {}, -1};
}

Lanes Lanes::Masked(bool setMask, uint64_t mask, int64_t repeats)
{
    const uint64_t count[] = {mask, 0};
    if (!setMask || Settings().counting) return Masked(setMask, count, repeats);
    SetLeadingMask(mask);
    return {false, repeats, {}, int64_t(mask)};
}

Lanes Lanes::Masked(bool setMask, const uint64_t* given, int64_t repeats)
{
    uint64_t* mask = Settings().mask;
    if (setMask) std::copy_n(given, Settings().counting ? 1 : 2, mask);
    return Settings().counting ? Lanes{true, int64_t(mask[0]), {}, 0} : Lanes{false, repeats, {mask[0], mask[1]}, -1};
}

std::vector<Batch> Instruction::Split(const Lanes& lanes, int64_t widestItem, bool byRepeat) const
{
    const int64_t width = kRepeat / widestItem;
    if (lanes.count < 0 || lanes.count > machine.ubSize)
        Fail("local-bounds", site, "%s is given a count of %lld", name, (long long)lanes.count);
    const int64_t repeats = lanes.counted ? (lanes.count + width - 1) / width : lanes.count;
    EntryOf(*this).repeats += repeats, EntryOf(*this).width = width;
    if (machine.skims && repeats) return {{0, width, {{0, 1}}}};
    if (pipe == Pipe::V) machine.work[name] += repeats;
    std::vector<Batch> batches;
    if (lanes.counted) {
        const int64_t step = byRepeat || lanes.leading == 0 ? width : lanes.count;  // counter mode has strides
        for (int64_t first = 0; first < lanes.count; first += step)
            batches.push_back({first / width, width, {{0, std::min(step, lanes.count - first)}}});
        return batches;
    }
    Require(lanes.leading <= width, "mask", lanes.leading,
            Format("at most %lld for this dtype", (long long)width).c_str());
    std::vector<Batch::Run> runs;
    for (int64_t lane = 0; lane < width; ++lane) {
        if (!(lanes.leading >= 0 ? lane < lanes.leading : lane < 128 && lanes.mask[lane / 64] >> lane % 64 & 1))
            continue;
        if (runs.empty() || runs.back().first + runs.back().count != lane) runs.push_back({lane, 0});
        ++runs.back().count;
    }
    for (int64_t repeat = 0; repeat < lanes.count && !runs.empty(); ++repeat) batches.push_back({repeat, width, runs});
    return batches;
}

int64_t Batch::Count() const
{
    int64_t count = 0;
    for (const Run& run : runs) count += run.count;
    return count;
}

int64_t Batch::Lane(int64_t index) const
{
    const Run* run = runs.data();
    for (; index >= run->count; ++run) index -= run->count;
    return run->first + index;
}

long double RoundToInteger(long double value, RoundMode mode)
{
    switch (mode) {
        case RoundMode::CAST_FLOOR: return std::floor(value);
        case RoundMode::CAST_CEIL: return std::ceil(value);
        case RoundMode::CAST_ROUND: return std::round(value);
        case RoundMode::CAST_TRUNC: return std::trunc(value);
        case RoundMode::CAST_ODD: return std::trunc(value) == value ? value : 2 * std::floor(value / 2) + 1;
        default: return std::rint(value);
    }
}

long double RoundToDigits(long double value, int digits, int lowestBit, RoundMode mode)
{
    if (!std::isfinite(value) || value == 0) return value;
    const int step = std::max(std::ilogb(value) + 1 - digits, lowestBit);
    return std::ldexp(RoundToInteger(std::ldexp(value, -step), mode), step);
}

void CopyIn(const Instruction& copy, Local to, const void* from, const Rows& asked, Padding padding)
{
    const Rows rows = Checked(copy, to, asked);
    if (!padding.isSet && Settings().pads) padding.isSet = true, padding.bits = Settings().padding;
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

void CopyOut(const Instruction& copy, void* to, Local from, const Rows& asked, Combine atomic)
{
    const Rows rows = Checked(copy, from, asked);
    const int64_t pitch = rows.compact ? rows.size : RoundUp(rows.size, kBlock) + rows.sourceGap;
    for (int64_t row = 0; row < rows.count; ++row) {
        const Bytes bytes = copy.Read(from + row * pitch, rows.size);
        copy.Write(static_cast<uint8_t*>(to) + row * (rows.size + rows.destinationGap), bytes, atomic);
    }
}

void CopyWithin(const Instruction& copy, Local to, Local from, const Rows& asked)
{
    const Rows rows = Checked(copy, to, asked);
    copy.Aligned(from);
    machine.work[copy.name] += EntryOf(copy).repeats = asked.count * RoundUp(asked.size, kRepeat) / kRepeat;
    for (int64_t row = 0; row < rows.count; ++row) {
        copy.Write(to + row * (rows.size + rows.destinationGap),
                   copy.Read(from + row * (rows.size + rows.sourceGap), rows.size));
    }
}

void MapBits(const Instruction& instruction, const Lanes& lanes, Bitwise operation, Strided dst, Strided left,
             Strided right)
{
    for (const Strided& source : {left, right}) instruction.Apart(lanes, dst.at.itemSize, dst.at, source.at);
    for (const Batch& batch : instruction.Split(lanes, dst.at.itemSize)) {
        const Bytes a = instruction.Read(left, batch), b = instruction.Read(right, batch);
        Bytes out(a.Size());
        for (int64_t byte = 0; byte < out.Size(); ++byte) {
            const uint8_t x = a.data[byte], y = b.data[byte], badX = a.shadow[byte], badY = b.shadow[byte];
            out.data[byte] = operation == Bitwise::And ? x & y : operation == Bitwise::Or ? x | y : ~x;
            const uint8_t open = operation == Bitwise::And  ? (x | badX) & (y | badY)
                                 : operation == Bitwise::Or ? (~x | badX) & (~y | badY)
                                                            : 0xFF;
            if (const uint8_t bad = (badX | badY) & open)
                out.shadow[byte] = ((badX ? a : b).shadow[byte] & 0xFF00) | bad;
        }
        instruction.Write(dst, batch, out);
    }
}

void Compare(const Instruction& instruction, Lanes lanes, const Local* bits, Strided left, const Second& right,
             Comparison holds, AscendC::CMPMODE mode)
{
    const int64_t item = left.at.itemSize, width = kRepeat / item;
    if (bits) instruction.Aligned(*bits);
    if (bits && lanes.counted && machine.wholeCompares) {
        instruction.Whole(lanes.count, item, kRepeat, left.at);
        lanes.count -= lanes.count % width;
    }
    for (const Batch& batch : instruction.Split(lanes, item)) {
        const Bytes a = instruction.Read(left, batch), b = ReadSecond(instruction, right, batch);
        const int64_t count = batch.Count();
        Bytes out(std::max(batch.Lane(count - 1) / 8 + 1, bits ? 0 : kComparisonBytes));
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
    Move(scalar, 0, CompareRegister(instruction), 0, itemSize);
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
    for (const Batch& batch : instruction.Split(lanes, item, reusesBits)) {
        const int64_t count = batch.Count();
        const Bytes a = instruction.Read(left, batch), b = ReadSecond(instruction, right, batch);
        const Bytes choices = bits ? instruction.Read(*bits + (reusesBits ? 0 : batch.repeat * batch.width / 8),
                                                      batch.Lane(count - 1) / 8 + 1)
                                   : CompareRegister(instruction);
        Bytes out(a.Size());
        for (int64_t index = 0; index < count; ++index) {
            Move(out, index, Bit(choices, batch.Lane(index)) ? a : b, index, item);
            out.Taint(index, item, BitShadow(choices, batch.Lane(index)));
        }
        instruction.Write(dst, batch, out);
    }
}

void Gather(const Instruction& instruction, Local dst, Local src, Local offsets, int64_t count)
{
    for (const Batch& batch : instruction.Split(Lanes::First(count), dst.itemSize)) {
        const Bytes places = instruction.Read(Strided{offsets}, batch);
        Bytes out(count * dst.itemSize);
        for (int64_t index = 0; index < batch.Count(); ++index) {
            const uint16_t cause = places.ShadowOf(index, sizeof(uint32_t));
            if (!cause)
                Move(out, index, instruction.Read(src + places.Get<uint32_t>(index), dst.itemSize), 0, dst.itemSize);
            out.Taint(index, dst.itemSize, cause);
        }
        instruction.Write(Strided{dst}, batch, out);
    }
}

void Brcb(const Instruction& instruction, Local dst, Local src, int repeats, const AscendC::BrcbRepeatParams& params)
{
    instruction.Aligned(dst), instruction.Aligned(src);
    const Bytes in = instruction.Read(src, repeats * 8 * src.itemSize);
    for (int64_t index = 0; index < repeats * 8; ++index) {
        Bytes block(kBlock);
        for (int64_t lane = 0; lane < kBlock / src.itemSize; ++lane) Move(block, lane, in, index, src.itemSize);
        instruction.Write(
            dst + (index / 8 * params.dstRepStride + index % 8 * std::max<int>(params.dstBlkStride, 1)) * kBlock,
            block);
    }
}

void Transpose(const Instruction& instruction, Local dst, Local src)
{
    constexpr int64_t side = 16;
    instruction.Aligned(dst), instruction.Aligned(src);
    const Bytes in = instruction.Read(src, side * side * src.itemSize);
    Bytes out(in.Size());
    for (int64_t index = 0; index < side * side; ++index)
        Move(out, index, in, index % side * side + index / side, src.itemSize);
    instruction.Write(dst, out);
}

void Broadcast(const Instruction& instruction, Local dst, Local src, const uint32_t* to, const uint32_t* from, int rank)
{
    instruction.Require(rank == 1 || rank == 2, "dim", rank, "1 or 2");
    for (int axis = 0; axis < rank; ++axis)
        instruction.Require(from[axis] == 1 || from[axis] == to[axis], "a source length", from[axis],
                            "1 or the destination's");
    const int64_t rows = rank == 2 ? to[0] : 1, columns = to[rank - 1];
    const int64_t sourceRows = rank == 2 ? from[0] : 1, sourceColumns = from[rank - 1];
    for (const Batch& batch : instruction.Split(Lanes::First(rows * columns), dst.itemSize)) {
        const Bytes in = instruction.Read(Strided{src}, {0, batch.width, {{0, sourceRows * sourceColumns}}});
        Bytes out(rows * columns * dst.itemSize);
        for (int64_t index = 0; index < batch.Count(); ++index) {
            const int64_t row = index / columns % sourceRows, column = index % columns % sourceColumns;
            Move(out, index, in, row * sourceColumns + column, dst.itemSize);
        }
        instruction.Write(Strided{dst}, batch, out);
    }
}

int64_t GatherMask(const Instruction& instruction, Local dst, Local src, Local pattern, int fixed, int64_t countOrAll,
                   const AscendC::GatherMaskParams& params)
{
    const int64_t item = src.itemSize, count = countOrAll < 0 ? kRepeat / item : countOrAll;
    instruction.Aligned(dst);
    instruction.Require(pattern.buffer >= 0 || (fixed >= 1 && fixed <= 7), "src1Pattern", fixed, "from 1 to 7");
    int64_t kept = 0;
    for (int64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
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
            Move(out, 0, in, lane, item);
            out.Taint(0, item, fixed ? 0 : BitShadow(bits, lane));
            instruction.Write(dst + kept++ * item, out);
        }
    }
    return kept;
}
}  // namespace sim
