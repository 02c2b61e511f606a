// Sorts and merges. Equal elements keep their order. An undefined score leaves open where it belongs, and so makes
// all that is sorted with it undefined.
#include "opwright/vector/sorting.h"

#include <numeric>

#include "instructions.h"

namespace sim {
namespace {
constexpr int64_t kIndexBytes = 4;

// Checks the operands' alignment and counts the work. The result is whether there is anything to compute.
bool IsWorthDoing(const Instruction& instruction, int64_t count, std::initializer_list<Local> operands)
{
    for (const Local& operand : operands) instruction.Aligned(operand);
    return !instruction.Split(Lanes::First(count), kPairBytes).empty() && !machine.timingOnly;
}
}  // namespace

std::vector<int64_t> OrderOf(const Bytes& scores, int64_t item, bool falls, Ordering rises)
{
    std::vector<int64_t> order(scores.Size() / item);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
        return rises(&scores.data[(falls ? b : a) * item], &scores.data[(falls ? a : b) * item]);
    });
    return order;
}

void SortRuns(const Instruction& instruction, Local dst, Local scores, Local indices, int64_t runs, int64_t length,
              Ordering rises)
{
    instruction.Require(runs <= 255, "repeatTime", runs, "at most 255");
    if (!IsWorthDoing(instruction, runs * length, {dst, scores, indices})) return;
    const int64_t item = scores.itemSize;
    for (int64_t first = 0; first < runs * length; first += length) {
        const Bytes values = instruction.Read(scores + first * item, length * item);
        const Bytes places = instruction.Read(indices + first * kIndexBytes, length * kIndexBytes);
        Bytes out(length * kPairBytes);
        int64_t at = 0;
        for (const int64_t from : OrderOf(values, item, true, rises)) {
            CopyRange(out, at, values, from * item, item);
            CopyRange(out, at + kIndexBytes, places, from * kIndexBytes, kIndexBytes);
            at += kPairBytes;
        }
        out.Taint(0, out.Size(), values.ShadowOf(0, values.Size()));
        instruction.Write(dst + first * kPairBytes, out);
    }
}

void MergeRuns(const Instruction& instruction, Local dst, const Local (&runs)[4], const AscendC::MrgSort4Info& info,
               Ordering rises)
{
    const int count = __builtin_popcount(info.validBit);
    instruction.Require(info.validBit == 3 || info.validBit == 7 || info.validBit == 15, "validBit", info.validBit,
                        "3, 7 or 15");
    const uint16_t* lengths = info.elementLengths;
    const int64_t total = std::accumulate(lengths, lengths + std::min(count, 4), 0);
    if (!IsWorthDoing(instruction, total * info.repeatTimes, {dst}) || count > 4) return;
    for (int64_t skipped = 0; skipped < info.repeatTimes * total * kPairBytes; skipped += total * kPairBytes) {
        Bytes in[4], out(total * kPairBytes);
        uint16_t* taken = Settings().merged;
        uint16_t doubt = 0;
        std::fill_n(taken, 4, 0);
        for (int run = 0; run < count; ++run) {
            instruction.Aligned(runs[run], kPairBytes);
            in[run] = instruction.Read(runs[run] + skipped, lengths[run] * kPairBytes);
        }
        int64_t done = 0;
        for (bool goesOn = true; goesOn && done < total; ++done) {
            const auto head = [&](int run) { return &in[run].data[taken[run] * kPairBytes]; };
            int best = -1;
            for (int run = 0; run < count; ++run) {
                if (taken[run] == lengths[run]) continue;
                if (!doubt) doubt = in[run].ShadowOf(taken[run] * kPairBytes / dst.itemSize, dst.itemSize);
                if (best < 0 || rises(head(best), head(run))) best = run;
            }
            CopyRange(out, done * kPairBytes, in[best], taken[best]++ * kPairBytes, kPairBytes);
            out.Taint(done, kPairBytes, doubt);
            goesOn = !info.ifExhaustedSuspension || taken[best] < lengths[best];
        }
        out.data.resize(done * kPairBytes);
        out.shadow.resize(done * kPairBytes);
        instruction.Write(dst + skipped, out);
    }
}

void ExtractPairs(const Instruction& instruction, Local scores, Local indices, Local pairs, int64_t count)
{
    if (!IsWorthDoing(instruction, count, {scores, indices, pairs})) return;
    const Bytes in = instruction.Read(pairs, count * kPairBytes);
    Bytes values(count * scores.itemSize), places(count * kIndexBytes);
    for (int64_t pair = 0; pair < count; ++pair) {
        CopyRange(values, pair * scores.itemSize, in, pair * kPairBytes, scores.itemSize);
        CopyRange(places, pair * kIndexBytes, in, pair * kPairBytes + kIndexBytes, kIndexBytes);
    }
    instruction.Write(scores, values);
    instruction.Write(indices, places);
}

void SortAll(const Instruction& instruction, Local dst, Local dstIndices, Local src, Local srcIndices, int64_t count,
             bool falls, Ordering rises)
{
    if (!IsWorthDoing(instruction, count, {dst, dstIndices, src, srcIndices})) return;
    const Bytes values = instruction.Read(src, count * src.itemSize);
    Bytes places =
        srcIndices.buffer < 0 ? Bytes(count * kIndexBytes) : instruction.Read(srcIndices, count * srcIndices.itemSize);
    for (int64_t index = 0; srcIndices.buffer < 0 && index < count; ++index) places.Set(index, uint32_t(index));
    const std::vector<int64_t> order = OrderOf(values, src.itemSize, falls, rises);
    for (const auto& [to, from] : {std::pair(dst, &values), std::pair(dstIndices, &std::as_const(places))}) {
        if (to.buffer < 0) continue;
        Bytes out(count * to.itemSize);
        for (int64_t index = 0; index < count; ++index)
            CopyRange(out, index * to.itemSize, *from, order[index] * to.itemSize, to.itemSize);
        out.Taint(0, out.Size(), values.ShadowOf(0, values.Size()));
        instruction.Write(to, out);
    }
}
}  // namespace sim
