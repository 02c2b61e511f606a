// What a kernel computes on single numbers. Several have two names, since the vendor has renamed them.
#pragma once

#include "vector/vector.h"

namespace AscendC {
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
template <typename T>
float ToFloat(const T& value)
{
    return value;
}
inline bfloat16_t ToBfloat16(float value) { return value; }
template <typename From, typename To, RoundMode mode>
To ScalarCast(From value, SIM_SITE)
{
    sim::Conversion("ScalarCast", sim::Pipe::S, sim::NameOf<From>(), sim::NameOf<To>(), mode, site);
    return sim::Convert<To>(value, mode);
}
template <typename T, typename U = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>>
U GetScalarBitcodeValue(T value)
{
    return sim::BitCast<U>(value);
}
inline bfloat16_t Cast(float value) { return value; }
inline float Cast(bfloat16_t value) { return value; }
template <typename From, typename To, RoundMode mode>
To Cast(From value, SIM_SITE)
{
    return ScalarCast<From, To, mode>(value, site);
}

inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }
inline int64_t CountBitsCntSameAsSignBit(int64_t value)
{
    return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}
template <int bit>
int64_t GetBitCount(uint64_t value)
{
    return __builtin_popcountll(bit ? value : ~value);
}
template <int bit>
int64_t ScalarGetCountOfValue(uint64_t value)
{
    return GetBitCount<bit>(value);
}
template <int bit>
int64_t GetSFFValue(uint64_t value)
{
    return __builtin_ffsll(bit ? value : ~value) - 1;
}
template <int bit>
int64_t ScalarGetSFFValue(uint64_t value)
{
    return GetSFFValue<bit>(value);
}
}  // namespace AscendC

// The compiler's own names for some of these.
inline int64_t clz(uint64_t value) { return AscendC::CountLeadingZero(value); }
inline int64_t bcnt0(uint64_t value) { return AscendC::GetBitCount<0>(value); }
inline int64_t bcnt1(uint64_t value) { return AscendC::GetBitCount<1>(value); }
inline int64_t sff0(uint64_t value) { return AscendC::GetSFFValue<0>(value); }
inline int64_t sff1(uint64_t value) { return AscendC::GetSFFValue<1>(value); }
