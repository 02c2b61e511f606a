// How much scratch a tiling function should set aside for each high-level function. The pages give no figures.
#pragma once

#include <algorithm>

#include "host_types.h"
#include "platform.h"

namespace sim {
constexpr uint32_t kLeastScratch = 256;  // one repeat

// A function's scratch, as a multiple of its operand. The multiples are those of the vendor's library for the 910s.
struct Scratch {
    uint32_t forHalf, forFloat;

    uint32_t Factor(uint32_t itemSize) const { return itemSize == sizeof(float) ? forFloat : forHalf; }
    void Range(const ge::Shape& shape, uint32_t itemSize, uint32_t& most, uint32_t& least) const
    {
        least = Factor(itemSize) * kLeastScratch;
        most = std::max<uint32_t>(least, Factor(itemSize) * shape.GetShapeSize() * itemSize);
    }
};

constexpr Scratch PowerScratch(bool bothTensors, bool integers) { return {14, (integers ? 6U : 4U) + !bothTensors}; }
}  // namespace sim

#define SIM_SCRATCH(Name, forHalf, forFloat)                                                              \
    inline bool Get##Name##MaxMinTmpSize(const ge::Shape& shape, uint32_t itemSize, bool, uint32_t& most, \
                                         uint32_t& least)                                                 \
    {                                                                                                     \
        return sim::Scratch{forHalf, forFloat}.Range(shape, itemSize, most, least), true;                 \
    }                                                                                                     \
    inline void Get##Name##TmpBufferFactorSize(uint32_t itemSize, uint32_t& factor, uint32_t& extra)      \
    {                                                                                                     \
        factor = sim::Scratch{forHalf, forFloat}.Factor(itemSize), extra = 0;                             \
    }

// Where the real need is no plain multiple, this gives the least. Too much could overflow a UB that a card's would not.
#define SIM_LEAST_SCRATCH(Function, ...) \
    inline void Function(__VA_ARGS__, uint32_t& most, uint32_t& least) { most = least = sim::kLeastScratch; }
#define SIM_REDUCTION_SCRATCH(Kind) \
    SIM_LEAST_SCRATCH(GetReduce##Kind##MaxMinTmpSize, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)

namespace AscendC {
using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;
enum class ReducePattern : uint32_t { AR, RA, R };

SIM_SCRATCH(Sin, 8, 3)
SIM_SCRATCH(Cos, 8, 3)
SIM_SCRATCH(Tan, 10, 4)
SIM_SCRATCH(Asin, 6, 2)
SIM_SCRATCH(Acos, 6, 2)
SIM_SCRATCH(Atan, 12, 5)
SIM_SCRATCH(Sinh, 4, 1)
SIM_SCRATCH(Cosh, 6, 2)
SIM_SCRATCH(Tanh, 4, 1)
SIM_SCRATCH(Asinh, 3, 3)
SIM_SCRATCH(Acosh, 2, 1)
SIM_SCRATCH(Atanh, 4, 1)
SIM_SCRATCH(Erf, 8, 3)
SIM_SCRATCH(Erfc, 16, 7)
SIM_SCRATCH(Lgamma, 13, 8)
SIM_SCRATCH(Exp, 8, 3)
SIM_SCRATCH(Log, 0, 0)
SIM_SCRATCH(Log2, 2, 0)
SIM_SCRATCH(Log10, 0, 0)
SIM_SCRATCH(Floor, 2, 0)
SIM_SCRATCH(Ceil, 2, 1)
SIM_SCRATCH(Trunc, 2, 1)
SIM_SCRATCH(Frac, 4, 0)
SIM_SCRATCH(Fmod, 6, 0)
SIM_SCRATCH(Sign, 3, 3)
SIM_SCRATCH(Xor, 1, 1)
SIM_SCRATCH(Clamp, 1, 1)
SIM_SCRATCH(Sigmoid, 1, 1)

inline void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t itemSize, uint32_t& most, uint32_t& least)
{
    sim::Scratch{3, 3}.Range(shape, itemSize, most, least);
}
inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& exponent, bool integers, uint32_t itemSize,
                                  bool, uint32_t& most, uint32_t& least)
{
    const int64_t a = base.GetShapeSize(), b = exponent.GetShapeSize();
    sim::PowerScratch(a > 1 && b > 1, integers).Range(a > b ? base : exponent, itemSize, most, least);
}
inline void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool exponentIsTensor, bool integers, uint32_t itemSize,
                                        uint32_t& factor, uint32_t& extra)
{
    factor = sim::PowerScratch(baseIsTensor && exponentIsTensor, integers).Factor(itemSize), extra = 0;
}

SIM_LEAST_SCRATCH(GetAxpyMaxMinTmpSize, const ge::Shape&, uint32_t, bool)
SIM_LEAST_SCRATCH(GetRoundMaxMinTmpSize, const platform_ascendc::PlatformAscendC&, const ge::Shape&, uint32_t, bool)
SIM_LEAST_SCRATCH(GetBroadCastMaxMinTmpSize, const platform_ascendc::PlatformAscendC&, const ge::Shape&,
                  const ge::Shape&, uint32_t, bool)
SIM_LEAST_SCRATCH(GetSumMaxMinTmpSize, uint32_t, uint32_t, bool)
SIM_LEAST_SCRATCH(GetMeanMaxMinTmpSize, uint32_t, uint32_t, uint32_t, bool)
SIM_REDUCTION_SCRATCH(Sum)
SIM_REDUCTION_SCRATCH(Mean)
SIM_REDUCTION_SCRATCH(Max)
SIM_REDUCTION_SCRATCH(Min)
SIM_REDUCTION_SCRATCH(Prod)
}  // namespace AscendC
