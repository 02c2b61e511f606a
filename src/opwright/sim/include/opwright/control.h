// The bits of a core's control register that choose how conversions saturate.
#pragma once

#include "core.h"
#include "kernel_types.h"

namespace sim {
// With the first bit set, the other two decide for every conversion, whatever the instruction asks.
constexpr int kSaturationIsGlobal = 60, kFloatsOverflow = 48, kIntegersWrap = 59;
constexpr uint64_t kControlAfterReset = 1ULL << kSaturationIsGlobal | 1 << 3;  // unlike that at a kernel's start

inline bool Saturates(bool asked, bool toFloat)
{
    const uint64_t control = Settings().control;
    return control >> kSaturationIsGlobal & 1 ? !(control >> (toFloat ? kFloatsOverflow : kIntegersWrap) & 1) : asked;
}

// NaN becomes 0, and an infinity the largest number.
template <typename T>
T Saturated(T x)
{
    if (x != x) return 0;
    x.bits -= (x.bits & 0x7FFF) == T::kInfinity;
    return x;
}
template <typename T>
T SaturatedIfAsked(T x)
{
    return Saturates(true, true) ? Saturated(x) : x;
}
}  // namespace sim

namespace AscendC {
template <int8_t first, int8_t last>
int64_t GetCtrlSpr()
{
    return sim::Settings().control >> first & ~0ULL >> (63 - last + first);
}
template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t value)
{
    sim::Settings().control ^= uint64_t(GetCtrlSpr<first, last>() ^ value) << first;
}
template <int8_t first, int8_t last>
void ResetCtrlSpr()
{
    SetCtrlSpr<first, last>(sim::kControlAfterReset >> first & ~0ULL >> (63 - last + first));
}

struct AscendCUtils {
    template <typename T, bool isSetMask = true>
    static void SetMask(int32_t lanes)
    {
        if (isSetMask) sim::SetLeadingMask(lanes);
    }
    template <typename T, bool isSetMask = true>
    static void SetMask(uint64_t high, uint64_t low)
    {
        if (isSetMask) {
            sim::Settings().mask[0] = low;
            sim::Settings().mask[1] = high;
        }
    }
    static constexpr int32_t GetC0Count(int32_t itemSize) { return sim::kBlock / itemSize; }
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
    static int64_t GetRsvdCnt() { return sim::Settings().gathered; }
    static void SetOverflow(bool overflows) { SetCtrlSpr<sim::kFloatsOverflow, sim::kFloatsOverflow>(overflows); }
};
}  // namespace AscendC

// The compiler's own names.
inline int64_t get_ctrl() { return sim::Settings().control; }
inline void set_ctrl(uint64_t bits) { sim::Settings().control = bits; }
inline uint64_t sbitset0(uint64_t bits, int64_t place) { return bits & ~(1ULL << place); }
inline uint64_t sbitset1(uint64_t bits, int64_t place) { return bits | 1ULL << place; }
