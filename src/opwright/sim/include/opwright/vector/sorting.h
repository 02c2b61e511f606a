// Sorting: in runs of 32 that are then merged, and on the 950 of a whole tensor.
#pragma once

#include "scratch.h"
#include "../sort_config.h"
#include "vector.h"

namespace AscendC {
constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

struct MrgSort4Info {
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t* lengths, bool stops, uint16_t validBit, uint16_t repeatTimes)
        : ifExhaustedSuspension(stops), validBit(validBit), repeatTimes(repeatTimes)
    {
        std::copy_n(lengths, MRG_SORT_ELEMENT_LEN, elementLengths);
    }
    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0, repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
    MrgSortSrcList() = default;
    MrgSortSrcList(LocalTensor<T> src1, LocalTensor<T> src2, LocalTensor<T> src3, LocalTensor<T> src4)
        : src1(src1), src2(src2), src3(src3), src4(src4)
    {
    }
    LocalTensor<T> src1, src2, src3, src4;
};
}  // namespace AscendC

namespace sim {
// A sorted run holds pairs of 8 bytes: a score, and in the high half its index.
constexpr int64_t kPairBytes = 8, kRunLength = 32;

// Whether one element's bytes come before another's in rising order. NaN is last.
using Ordering = bool (*)(const uint8_t* a, const uint8_t* b);
template <typename T>
bool Rises(const uint8_t* first, const uint8_t* second)
{
    T both[2];
    std::memcpy(&both[0], first, sizeof(T));
    std::memcpy(&both[1], second, sizeof(T));
    const Wide<T> a = both[0], b = both[1];
    return a < b || (a == a && b != b);
}

std::vector<int64_t> OrderOf(const Bytes& scores, int64_t item, bool falls, Ordering rises);
void SortRuns(const Instruction& instruction, Local dst, Local scores, Local indices, int64_t runs, int64_t length,
              Ordering rises);
void MergeRuns(const Instruction& instruction, Local dst, const Local (&runs)[4], const AscendC::MrgSort4Info& info,
               Ordering rises);
void ExtractPairs(const Instruction& instruction, Local scores, Local indices, Local pairs, int64_t count);

// An absent tensor of indices has no buffer. With none given, they count from 0.
void SortAll(const Instruction& instruction, Local dst, Local dstIndices, Local src, Local srcIndices, int64_t count,
             bool falls, Ordering rises);
}  // namespace sim

namespace AscendC {
template <typename T>
uint32_t GetSortLen(uint32_t count)
{
    return count * sim::kPairBytes / sizeof(T);
}
template <typename T>
uint32_t GetSortOffset(uint32_t offset)
{
    return GetSortLen<T>(offset);
}

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
            int32_t repeats, SIM_SITE)
{
    sim::SortRuns(sim::Vector<T>("Sort32", site), dst.at, scores.at, indices.at, repeats, sim::kRunLength,
                  sim::Rises<T>);
}

// These chips sort the scores where they lie.
template <typename T>
void Concat(LocalTensor<T>& joined, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t)
{
    joined = src;
}

template <typename T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
          const LocalTensor<T>& scratch, int32_t repeats, SIM_SITE)
{
    if (!isFullSort || repeats < 2) return Sort32(dst, scores, indices, repeats, site);
    const sim::Instruction sort = sim::Vector<T>("Sort32", site);
    const int64_t count = repeats * sim::kRunLength, bytes = count * sim::kPairBytes;
    sim::SortRuns(sort, dst.at, scores.at, indices.at, 1, count, sim::Rises<T>);
    const LocalTensor<T> whole{scratch.at, INT32_MAX};  // only its address counts, whatever SetSize has said
    sim::UseScratch(sort, whole, bytes, bytes, {{dst.at, bytes, "destination"}});
}

template <typename T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& info, SIM_SITE)
{
    sim::MergeRuns(sim::Vector<T>("MrgSort", site), dst.at, {src.src1.at, src.src2.at, src.src3.at, src.src4.at}, info,
                   sim::Rises<T>);
}
template <typename T, bool stops = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t* lengths, uint32_t* taken,
             uint16_t validBit, int32_t repeats, SIM_SITE)
{
    MrgSort(dst, src, MrgSort4Info(lengths, stops, validBit, repeats), site);
    if (stops) std::copy_n(sim::Settings().merged, MRG_SORT_ELEMENT_LEN, taken);
}
inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth)
{
    const uint16_t* taken = sim::Settings().merged;
    first = taken[0];
    second = taken[1];
    third = taken[2];
    fourth = taken[3];
}

template <typename T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& pairs,
             int32_t repeats, SIM_SITE)
{
    sim::ExtractPairs(sim::Vector<T>("Extract", site), scores.at, indices.at, pairs.at, repeats * sim::kRunLength);
}

#define SIM_SORT_FORM(Template, Parameters, dstIndices, srcIndices, ...)                                            \
    template <SIM_LIST Template, bool isReuseSource = false, SIM_OPTION(SortConfig) config = DEFAULT_SORT_CONFIG>   \
    void Sort(const LocalTensor<T>& dst, SIM_LIST Parameters, ##__VA_ARGS__, uint32_t count, SIM_SITE)              \
    {                                                                                                               \
        sim::SortAll(sim::Vector<T>("Sort", site), dst.at, dstIndices, src.at, srcIndices, count, config.isDescend, \
                     sim::Rises<T>);                                                                                \
    }
#define SIM_SORT(...) SIM_SORT_FORM(__VA_ARGS__) SIM_SORT_FORM(__VA_ARGS__, const LocalTensor<uint8_t>&)
SIM_SORT((typename T), (const LocalTensor<T>& src), {}, {})
SIM_SORT((typename T), (const LocalTensor<uint32_t>& order, const LocalTensor<T>& src), order.at, {})
SIM_SORT((typename T, typename U),
         (const LocalTensor<U>& order, const LocalTensor<T>& src, const LocalTensor<U>& given), order.at, given.at)
}  // namespace AscendC
