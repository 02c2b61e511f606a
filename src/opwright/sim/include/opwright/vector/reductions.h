// Reductions over a whole operand, over each repeat and over each block.
#pragma once

#include "scratch.h"
#include "../scratch_sizes.h"
#include "vector.h"

namespace AscendC {
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
enum class ReduceType { SUM, MAX, MIN };
}  // namespace AscendC

namespace sim {
template <typename T>
struct Folded {
    T value;
    int64_t lane;
    uint16_t shadow;
};

// Neighbours are combined pairwise, as the chip adds within a repeat. Of equal extremes, the first wins.
template <typename T>
Folded<T> FoldAll(Fold fold, std::vector<Folded<T>> items)
{
    for (size_t step = 1; step < items.size(); step *= 2) {
        for (size_t left = 0; left + step < items.size(); left += 2 * step) {
            Folded<T>& first = items[left];
            Folded<T> second = items[left + step];
            const Wide<T> a = first.value, b = second.value;
            second.shadow = first.shadow = first.shadow ? first.shadow : second.shadow;
            if (fold == Fold::Sum || fold == Fold::Product)
                first.value = static_cast<T>(fold == Fold::Sum ? a + b : a * b);
            else if (a == a && (b != b || (fold == Fold::Max ? b > a : b < a)))
                first = second;
        }
    }
    return items[0];
}

// The result of each group of `width` lanes that has an active one, with the group's number. In a sum, a lane that
// is masked out keeps its place in the tree.
template <typename T>
std::vector<std::pair<int64_t, Folded<T>>> FoldGroups(const Instruction& instruction, Fold fold, const Lanes& lanes,
                                                      Strided src, int64_t width)
{
    std::vector<std::pair<int64_t, Folded<T>>> results;
    for (const Batch& batch : instruction.Split(lanes, sizeof(T), true)) {
        const Bytes in = instruction.Read(src, batch);
        std::vector<Folded<T>> group;
        for (int64_t index = 0, count = batch.Count(); index < count; ++index) {
            if (group.empty()) group.reserve(width);
            const int64_t lane = batch.Lane(index);
            while (fold == Fold::Sum && int64_t(group.size()) < lane % width) group.push_back({T(0), 0, 0});
            group.push_back({in.Get<T>(index), lane, in.ShadowOf(index, sizeof(T))});
            if (index + 1 == count || batch.Lane(index + 1) / width != lane / width) {
                results.emplace_back((batch.repeat * batch.width + lane) / width, FoldAll(fold, std::move(group)));
                group.clear();
            }
        }
    }
    return results;
}

constexpr int64_t ResultBytes(AscendC::ReduceOrder order, int64_t itemSize)
{
    if (order == AscendC::ReduceOrder::ORDER_ONLY_INDEX) return sizeof(uint32_t);
    return order == AscendC::ReduceOrder::ORDER_ONLY_VALUE ? itemSize : 2 * itemSize;
}

// An index takes the place of an element, as an integer.
template <typename T>
void WriteFolded(const Instruction& instruction, Local at, const Folded<T>& result, AscendC::ReduceOrder order)
{
    using AscendC::ReduceOrder;
    const bool pair = order == ReduceOrder::ORDER_VALUE_INDEX || order == ReduceOrder::ORDER_INDEX_VALUE;
    Bytes out(ResultBytes(order, sizeof(T)));
    if (order == ReduceOrder::ORDER_ONLY_INDEX)
        out.Set(0, uint32_t(result.lane));
    else
        out.Set(order == ReduceOrder::ORDER_INDEX_VALUE, result.value);
    if (pair) out.Set(order == ReduceOrder::ORDER_VALUE_INDEX, BitCast<T>(result.lane));
    out.Taint(0, out.Size(), result.shadow);
    instruction.Write(at, out);
}

// Combines the results of repeats: pairwise, or else each in turn with the total so far.
template <typename T>
Folded<T> FoldRepeats(Fold fold, const std::vector<std::pair<int64_t, Folded<T>>>& results, bool inSequence = false)
{
    std::vector<Folded<T>> repeats;
    for (auto [repeat, result] : results) {
        result.lane += repeat * (kRepeat / sizeof(T));
        repeats.push_back(result);
        if (inSequence) repeats = {FoldAll(fold, repeats)};
    }
    return FoldAll(fold, repeats);
}

// Adds up to four repeats lane by lane, in the 950's order, and then the lanes.
template <typename T>
Folded<T> SumByLanes(const Instruction& instruction, const Lanes& lanes, Strided src)
{
    std::vector<std::vector<Folded<T>>> columns(kRepeat / sizeof(T));
    const std::vector<Batch> batches = instruction.Split(lanes, sizeof(T), true);
    for (const Batch& batch : batches) {
        const Bytes in = instruction.Read(src, batch);
        for (int64_t lane = 0, count = batch.Count(); lane < count; ++lane)
            columns[lane].push_back({in.Get<T>(lane), 0, in.ShadowOf(lane, sizeof(T))});
    }
    std::vector<Folded<T>> sums;
    for (std::vector<Folded<T>>& column : columns) {
        column.resize(4, {T(0), 0, 0});
        if (batches.size() == 4) std::swap(column[1], column[3]);
        sums.push_back(FoldAll(Fold::Sum, column));
    }
    return FoldAll(Fold::Sum, sums);
}

// Leaves a result in the core's register. It is undefined there unless the register's page allows the call's form.
void KeepReduced(const Instruction& instruction, Fold fold, const Lanes& lanes, const Strided& src, bool byCount,
                 Reduced result);
template <typename T>
Reduced ReducedOf(const Folded<T>& result)
{
    Reduced reduced{BytesOf(result.value), result.lane};
    reduced.value.Taint(0, sizeof(T), result.shadow);
    return reduced;
}

template <typename T>
T ReadReduced(const char* name, const Reduced& kept, Site site)
{
    const Instruction read(name, Pipe::S, site);
    read.Takes(NameOf<T>());
    if (kept.value.Size() != sizeof(T)) Fail("bad-parameter", site, "%s follows no reduction of %s", name, NameOf<T>());
    Bytes value = kept.value;
    read.Escapes(value);
    return value.Get<T>(0);
}

// How a chip reduces a whole operand.
enum class Summation { Pairwise, RepeatsInSequence, LanesFirst };
Summation SummationOf(Fold fold, const Lanes& lanes, int64_t itemSize, bool byCount);
void UseWork(const Instruction& instruction, Fold fold, Summation order, const Lanes& lanes, bool withIndex,
             const Scratch& work, const Strided& src);
void CheckStrides(const Instruction& instruction, std::initializer_list<int64_t> strides);

template <typename T>
void ReduceAll(const char* name, Fold fold, Local dst, Strided src, const Scratch& work, Lanes lanes, bool byCount,
               bool withIndex, Site site)
{
    using AscendC::ReduceOrder;
    const Instruction instruction = Vector<T>(name, site);
    const Summation order = SummationOf(fold, lanes, sizeof(T), byCount);
    lanes.mostRepeats = INT32_MAX;
    instruction.Aligned(dst, (1 + withIndex) * sizeof(T));
    if (!byCount) CheckStrides(instruction, {src.repeatStride});
    Folded<T> result;
    if (order == Summation::LanesFirst) {
        result = SumByLanes<T>(instruction, lanes, src);
    } else {
        const auto results = FoldGroups<T>(instruction, fold, lanes, src, kRepeat / sizeof(T));
        if (results.empty()) return;
        result = FoldRepeats(fold, results, order == Summation::RepeatsInSequence);
    }
    instruction.Require(!withIndex || sizeof(T) > 2 || result.lane <= UINT16_MAX, "the result's index", result.lane,
                        "at most 65535 for a 16-bit dtype");
    UseWork(instruction, fold, order, lanes, withIndex, work, src);
    KeepReduced(instruction, fold, lanes, src, byCount, ReducedOf(result));
    WriteFolded(instruction, dst, result, withIndex ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE);
}

// Each repeat gives `kRepeat / groupBytes` results. `dstStride` counts in the size of those.
template <typename T>
void ReduceGroups(const char* name, Fold fold, Local dst, int64_t dstStride, Strided src, const Lanes& lanes,
                  int64_t groupBytes, AscendC::ReduceOrder order, Site site)
{
    using AscendC::ReduceOrder;
    const Instruction instruction = Vector<T>(name, site);
    const int64_t groups = kRepeat / groupBytes;
    if (fold == Fold::Sum || groups > 1) order = ReduceOrder::ORDER_ONLY_VALUE;
    const int64_t size = ResultBytes(order, sizeof(T));
    instruction.Aligned(dst, std::min(groups * size, kBlock));
    CheckStrides(instruction, {dstStride, src.blockStride, src.repeatStride});
    CheckResults(instruction, lanes, dst, groups * size, dstStride * groups * size, src);
    const auto results = FoldGroups<T>(instruction, fold, lanes, src, groupBytes / sizeof(T));
    if (results.empty()) return;
    const auto write = [&](int64_t group, const Folded<T>& result) {
        WriteFolded(instruction, dst + (group / groups * dstStride * groups + group % groups) * size, result, order);
    };
    if constexpr (kIsFloat<T>) {
        // The 950 gives an identity for a group that is masked out, where the 910s write nothing.
        const int64_t all = lanes.counted || IsArchitecture2201() ? 0 : (results.back().first / groups + 1) * groups;
        const float ofExtreme = fold == Fold::Max ? -INFINITY : INFINITY;
        const T identity = fold == Fold::Sum ? 0 : ofExtreme;
        for (int64_t group = 0; all > int64_t(results.size()) && group < all; ++group) write(group, {identity, 0, 0});
    }
    for (const auto& [group, result] : results) write(group, result);
    if (fold != Fold::Sum && groups == 1)
        KeepReduced(instruction, fold, lanes, src, false, ReducedOf(FoldRepeats(fold, results)));
}
}  // namespace sim

#define SIM_STRIDES int32_t dstStride, int32_t blockStride, int32_t repeatStride
#define SIM_REDUCE_GROUPS(name, fold, groupBytes, order)                                     \
    sim::ReduceGroups<T>(name, fold, dst.at, dstStride, {src.at, blockStride, repeatStride}, \
                         sim::Lanes::Masked(isSetMask, sim::MaskOf(mask), repeats), groupBytes, order, site)

// The older names have the kind of reduction in them, and some take the repeats before the mask.
#define SIM_REDUCTIONS(Kind)                                                                                           \
    template <typename T, bool isSetMask = true>                                                                       \
    void Reduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count, \
                      bool withIndex = false, SIM_SITE)                                                                \
    {                                                                                                                  \
        sim::ReduceAll<T>("Reduce" #Kind, sim::Fold::Kind, dst.at, {src.at}, work,                                     \
                          sim::Lanes::First(count, isSetMask), true, withIndex, site);                                 \
    }                                                                                                                  \
    template <typename T, typename Mask>                                                                               \
    void Reduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, Mask mask,     \
                      int32_t repeats, int32_t repeatStride, bool withIndex = false, SIM_SITE)                         \
    {                                                                                                                  \
        sim::ReduceAll<T>("Reduce" #Kind, sim::Fold::Kind, dst.at, {src.at, 1, repeatStride}, work,                    \
                          sim::Lanes::Masked(true, sim::MaskOf(mask), repeats), false, withIndex, site);               \
    }                                                                                                                  \
    template <typename T, bool isSetMask = true, typename Mask>                                                        \
    void WholeReduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask, int32_t repeats,           \
                           SIM_STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, SIM_SITE)                  \
    {                                                                                                                  \
        SIM_REDUCE_GROUPS("WholeReduce", sim::Fold::Kind, sim::kRepeat, order);                                        \
    }                                                                                                                  \
    template <typename T, bool isSetMask = true, typename Mask>                                                        \
    void BlockReduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, Mask mask,           \
                           SIM_STRIDES, SIM_SITE)                                                                      \
    {                                                                                                                  \
        SIM_REDUCE_GROUPS("BlockReduce", sim::Fold::Kind, sim::kBlock, {});                                            \
    }

namespace AscendC {
SIM_REDUCTIONS(Sum)
SIM_REDUCTIONS(Max)
SIM_REDUCTIONS(Min)

template <typename T, bool isSetMask = true, typename Mask>
void PairReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, Mask mask, SIM_STRIDES,
                   SIM_SITE)
{
    SIM_REDUCE_GROUPS("PairReduce", sim::Fold::Sum, 2 * sizeof(T), {});
}
template <typename T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, int32_t mask, int32_t,
                     int32_t blockStride, int32_t dstStride, int32_t repeatStride, SIM_SITE)
{
    SIM_REDUCE_GROUPS("WholeReduce", sim::Fold::Sum, sim::kRepeat, {});
}

template <ReduceType type, typename T, typename U = T, bool isSetMask = true, typename Mask>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask, int32_t repeats, SIM_STRIDES,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, SIM_SITE)
{
    SIM_REDUCE_GROUPS("WholeReduce", sim::Fold(type), sim::kRepeat, order);
}
template <ReduceType type, typename T, typename U = T, bool isSetMask = true, typename Mask>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask, int32_t repeats, SIM_STRIDES,
                     SIM_SITE)
{
    SIM_REDUCE_GROUPS("BlockReduce", sim::Fold(type), sim::kBlock, {});
}
template <ReduceType type, typename T, typename U = T, bool isSetMask = true, typename Mask>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask, int32_t repeats, SIM_STRIDES,
                    SIM_SITE)
{
    static_assert(type == ReduceType::SUM, "ReducePairElem only adds");
    SIM_REDUCE_GROUPS("PairReduce", sim::Fold::Sum, 2 * sizeof(T), {});
}

template <typename T>
T GetReduceRepeatSumSpr(SIM_SITE)
{
    return sim::ReadReduced<T>("GetReduceRepeatSumSpr", sim::Settings().sum, site);
}
template <typename T>
T GetAccVal(SIM_SITE)
{
    return GetReduceRepeatSumSpr<T>(site);
}
template <typename T>
void GetReduceRepeatMaxMinSpr(T& value, T& index, SIM_SITE)
{
    value = sim::ReadReduced<T>("GetReduceRepeatMaxMinSpr", sim::Settings().extreme, site);
    index = sim::BitCast<T>(sim::Settings().extreme.index);
}
template <typename T>
void GetReduceMaxMinCount(T& value, T& index, SIM_SITE)
{
    GetReduceRepeatMaxMinSpr(value, index, site);
}
}  // namespace AscendC
