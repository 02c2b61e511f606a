// The parts of element-wise instructions that do not depend on a dtype: parameters, lanes, rounding and bits.
#include "instructions.h"

#include "opwright/vector/vector.h"

namespace sim {
Registers& Settings() { return machine.core->registers; }
bool IsArchitecture2201() { return machine.architecture == 2201; }
bool ApproximatesReciprocals() { return machine.approximates; }
bool FlushesSubnormals() { return machine.flushes; }

const char* InternedName(const char* name, const char* suffix)
{
    static auto& names = *new std::set<std::string>;  // the log reads them after static objects have gone
    return names.insert(std::string(name) + suffix).first->c_str();
}

bool Instruction::Offers(const std::string& variant) const { return machine.offered.count(name + (" " + variant)); }

void Instruction::Takes(const std::string& variant) const
{
    if (!machine.timingOnly && !Offers(variant))
        Report("bad-dtype", site, {}, Format("%s does not take %s on this chip", name, variant.c_str()));
}

Instruction Vector(const char* name, const char* dtype, Site site)
{
    Instruction instruction(name, Pipe::V, site);
    instruction.dtype = dtype;
    instruction.Takes(dtype);
    return instruction;
}

Instruction Conversion(const char* name, Pipe pipe, const char* from, const char* to, RoundMode mode, Site site)
{
    constexpr const char* kModes[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD", "HYBRID", "UNKNOWN"};
    Instruction cast(name, pipe, site);
    cast.Takes(std::string(from) + " to " + to + " with CAST_" + kModes[int(mode)]);
    cast.dtype = std::strcmp(to, NameOf<double>()) == 0 ? to : from;
    return cast;
}

Lanes InPairs(const Instruction& instruction, Lanes lanes)
{
    const auto isPaired = [](uint64_t bits) { return !((bits ^ bits >> 1) & 0x5555555555555555); };
    int64_t& count = lanes.counted ? lanes.count : lanes.leading;
    if (count >= 0) {
        instruction.Require(count % 2 == 0, "count", count, "even, since a byte holds two elements");
        count /= 2;
        return lanes;
    }
    instruction.Require(isPaired(lanes.mask[0]) && isPaired(lanes.mask[1]), "mask", lanes.mask[0],
                        "in pairs of equal bits");
    uint64_t pairs = 0;
    for (int pair = 0; pair < 64; ++pair) pairs |= (lanes.mask[pair / 32] >> pair % 32 * 2 & 1) << pair;
    lanes.mask[0] = pairs;
    lanes.mask[1] = 0;
    return lanes;
}

void ReportNarrowed(const char* parameter, int64_t given, int64_t kept, Site site)
{
    Report("bad-parameter", site, {},
           Format("%s is given %lld, which its type cuts to %lld", parameter, (long long)given, (long long)kept));
}

void CheckShift(const Instruction& shift, int64_t places, int64_t itemSize)
{
    const bool isBounded = IsArchitecture2201();
    shift.Require(places >= 0 && (!isBounded || places <= 8 * itemSize), "scalarValue", places,
                  isBounded ? "from 0 to the element's bits" : "at least 0");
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

void Instruction::WholeUnits(int64_t count, int64_t itemSize, int64_t multiple, Local at) const
{
    const int64_t done = count * itemSize / multiple * multiple;
    if (done == count * itemSize) return;
    Report("dropped-tail", site, PlaceOf(at + done, count * itemSize - done),
           Format("%s takes %lld of the %lld elements asked for, because it works in whole %lld-byte units", name,
                  (long long)(done / itemSize), (long long)count, (long long)multiple));
}

void SetLeadingMask(int64_t lanes)
{
    const auto ones = [](int64_t count) { return count >= 64 ? ~0ULL : (1ULL << std::max<int64_t>(count, 0)) - 1; };
    Settings().mask[0] = ones(lanes);
    Settings().mask[1] = ones(lanes - 64);
}

Lanes Lanes::First(int64_t count, bool setMask)
{
    if (machine.countsThroughMask) {
        if (!setMask) return Masked(false, nullptr, 1);
        Settings().counting = false;
        SetLeadingMask(128);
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
    const int64_t repeats = RepeatsOf(lanes, width);
    EntryOf(*this).repeats += repeats;
    EntryOf(*this).width = width;
    if (machine.timingOnly && repeats) return {{0, width, {{0, 1}}}};
    if (pipe == Pipe::V) machine.work[name] += repeats;
    if (!lanes.IsCount() && Offers(std::string(dtype) + " only with a count"))
        Report("bad-dtype", site, {},
               Format("%s takes %s only with a count on this chip, and not a mask", name, dtype));
    if (!lanes.counted) {
        Require(repeats <= lanes.mostRepeats, "repeatTime", repeats, "at most 255");
        Require(lanes.leading <= width, "mask", lanes.leading,
                Format("at most %lld for this dtype", (long long)width).c_str());
    }
    return BatchesOf(lanes, width, byRepeat);
}

std::vector<Batch> BatchesOf(const Lanes& lanes, int64_t width, bool byRepeat)
{
    std::vector<Batch> batches;
    if (lanes.counted) {
        const int64_t step = byRepeat || lanes.leading == 0 ? width : lanes.count;  // counter mode has strides
        for (int64_t first = 0; first < lanes.count; first += step)
            batches.push_back({first / width, width, {{0, std::min(step, lanes.count - first)}}});
        return batches;
    }
    std::vector<Batch::Run> runs;
    for (int64_t lane = 0; lane < width; ++lane) {
        const bool isActive =
            lanes.leading >= 0 ? lane < lanes.leading : lane < 128 && lanes.mask[lane / 64] >> lane % 64 & 1;
        if (!isActive) continue;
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
    if (digits >= 24 && lowestBit <= -149 && float(value) == value) return value;
    const int step = std::max(std::ilogb(value) + 1 - digits, lowestBit);
    return std::ldexp(RoundToInteger(std::ldexp(value, -step), mode), step);
}

void MapBits(const Instruction& instruction, const Lanes& lanes, Bitwise operation, Strided dst, Strided left,
             Strided right)
{
    CheckOperands(instruction, lanes, dst.at.itemSize, dst, {left, right});
    for (const Batch& batch : instruction.Split(lanes, dst.at.itemSize)) {
        const Bytes a = instruction.Read(left, batch), b = instruction.Read(right, batch);
        Bytes out(a.Size());
        for (int64_t byte = 0; byte < out.Size(); ++byte) {
            const uint8_t x = a.data[byte], y = b.data[byte], badX = a.shadow[byte], badY = b.shadow[byte];
            uint8_t open = 0xFF;  // the bits that no defined bit of either source decides
            switch (operation) {
                case Bitwise::And:
                    out.data[byte] = x & y;
                    open = (x | badX) & (y | badY);
                    break;
                case Bitwise::Or:
                    out.data[byte] = x | y;
                    open = (~x | badX) & (~y | badY);
                    break;
                case Bitwise::Not: out.data[byte] = ~x;
            }
            if (const uint8_t bad = (badX | badY) & open)
                out.shadow[byte] = ((badX ? a : b).shadow[byte] & 0xFF00) | bad;
        }
        instruction.Write(dst, batch, out);
    }
}
}  // namespace sim
