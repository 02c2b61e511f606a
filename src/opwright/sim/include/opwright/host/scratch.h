// How much scratch a tiling function should set aside for each high-level function.
#pragma once

#include "types.h"
#include "../platform.h"
#include "../scratch_sizes.h"
#include "../sort_config.h"

namespace sim {
inline bool HostIs2201() { return Platform().architecture == 2201; }

inline void GiveRange(ScratchSize size, uint32_t& most, uint32_t& least)
{
    most = size.most;
    least = size.least;
}
inline void GiveFactor(ScratchRate rate, uint32_t itemSize, uint32_t& factor, uint32_t& extra)
{
    factor = UnitsFor(rate.perElement, itemSize);
    extra = rate.extra;
}

inline ScratchSize HostScratch(std::string_view name, int64_t count, int64_t itemSize, bool reusesSource)
{
    if (!HostIs2201() && name == "Lgamma") return {count * 4, count * 4};
    if (!HostIs2201() && name == "Round") return {0, 0};
    return FunctionScratch(name, itemSize, reusesSource).For(count);
}

// The vendor's factors for these two differ from its sizes.
inline ScratchRate HostRate(std::string_view name, int64_t itemSize)
{
    if (name == "Lgamma" && itemSize == 2) return Temporaries(13, itemSize);
    if (name == "Axpy" && itemSize == 4) return Temporaries(1, itemSize);
    return FunctionScratch(name, itemSize, false);
}

// The 950's figure is for its most exact algorithm.
inline ScratchRate HostPowerRate(bool bothTensors, bool integers, int64_t itemSize)
{
    return HostIs2201() ? PowerScratch(bothTensors, integers, itemSize) : Temporaries(integers ? 0 : 3, sizeof(float));
}
}  // namespace sim

#define SIM_SCRATCH_RANGE(Function, Name)                                                                   \
    inline bool Function(const ge::Shape& shape, uint32_t itemSize, bool reusesSource, uint32_t& most,      \
                         uint32_t& least)                                                                   \
    {                                                                                                       \
        sim::GiveRange(sim::HostScratch(#Name, shape.GetShapeSize(), itemSize, reusesSource), most, least); \
        return true;                                                                                        \
    }
#define SIM_SCRATCH(Name)                                                                            \
    SIM_SCRATCH_RANGE(Get##Name##MaxMinTmpSize, Name)                                                \
    inline void Get##Name##TmpBufferFactorSize(uint32_t itemSize, uint32_t& factor, uint32_t& extra) \
    {                                                                                                \
        sim::GiveFactor(sim::HostRate(#Name, itemSize), itemSize, factor, extra);                    \
    }
#define SIM_REDUCTION_SCRATCH(Kind, fold)                                                                              \
    inline void GetReduce##Kind##MaxMinTmpSize(const ge::Shape& shape, ge::DataType type, ReducePattern pattern, bool, \
                                               bool reusesSource, uint32_t& most, uint32_t& least)                     \
    {                                                                                                                  \
        most = least = sim::PatternScratch(sim::Fold::fold, pattern == ReducePattern::AR, shape.GetDim(0),             \
                                           shape.GetDim(1), ge::GetSizeByDataType(type), reusesSource);                \
    }

namespace AscendC {
using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

SIM_SCRATCH(Sin)
SIM_SCRATCH(Cos)
SIM_SCRATCH(Tan)
SIM_SCRATCH(Asin)
SIM_SCRATCH(Acos)
SIM_SCRATCH(Atan)
SIM_SCRATCH(Sinh)
SIM_SCRATCH(Cosh)
SIM_SCRATCH(Tanh)
SIM_SCRATCH(Asinh)
SIM_SCRATCH(Acosh)
SIM_SCRATCH(Atanh)
SIM_SCRATCH(Erf)
SIM_SCRATCH(Erfc)
SIM_SCRATCH(Lgamma)
SIM_SCRATCH(Exp)
SIM_SCRATCH(Log)
SIM_SCRATCH(Log2)
SIM_SCRATCH(Log10)
SIM_SCRATCH(Floor)
SIM_SCRATCH(Ceil)
SIM_SCRATCH(Trunc)
SIM_SCRATCH(Frac)
SIM_SCRATCH(Fmod)
SIM_SCRATCH(Sign)
SIM_SCRATCH(Xor)
SIM_SCRATCH(Clamp)
SIM_SCRATCH(Sigmoid)
SIM_SCRATCH(Axpy)
SIM_SCRATCH_RANGE(GetSiluTmpSize, Silu)
SIM_SCRATCH_RANGE(GetSwishTmpSize, Swish)
SIM_REDUCTION_SCRATCH(Sum, Sum)
SIM_REDUCTION_SCRATCH(Mean, Sum)
SIM_REDUCTION_SCRATCH(Max, Max)
SIM_REDUCTION_SCRATCH(Min, Min)
SIM_REDUCTION_SCRATCH(Prod, Product)

inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t itemSize)
{
    return sim::HostScratch("Gelu", shape.GetShapeSize(), itemSize, false).most;
}
inline uint32_t GetGeluMinTmpSize(const ge::Shape& shape, uint32_t itemSize)
{
    return sim::HostScratch("Gelu", shape.GetShapeSize(), itemSize, false).least;
}
inline void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t itemSize, uint32_t& most, uint32_t& least)
{
    most = GetGeluMaxTmpSize(shape, itemSize);
    least = GetGeluMinTmpSize(shape, itemSize);
}

inline void GetRoundMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& shape, uint32_t itemSize,
                                  bool, uint32_t& most, uint32_t& least)
{
    sim::GiveRange(sim::HostScratch("Round", shape.GetShapeSize(), itemSize, false), most, least);
}

inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& exponent, bool integers, uint32_t itemSize,
                                  bool, uint32_t& most, uint32_t& least)
{
    const int64_t a = base.GetShapeSize(), b = exponent.GetShapeSize(), count = std::max(a, b);
    const sim::ScratchRate rate = sim::HostPowerRate(a > 1 && b > 1, integers, itemSize);
    sim::GiveRange(rate.For(count), most, least);
    if (!sim::HostIs2201()) most = least = rate.perElement * count;
}
inline void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool exponentIsTensor, bool integers, uint32_t itemSize,
                                        uint32_t& factor, uint32_t& extra)
{
    sim::GiveFactor(sim::HostPowerRate(baseIsTensor && exponentIsTensor, integers, itemSize), itemSize, factor, extra);
}

inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& from,
                                      const ge::Shape& to, uint32_t itemSize, bool, uint32_t& most, uint32_t& least)
{
    const size_t last = to.GetDimNum() - 1;
    const sim::ScratchSize size = sim::BroadcastScratch(from.GetShapeSize(), from.GetDim(last), last ? to.GetDim(0) : 1,
                                                        to.GetDim(last), itemSize);
    sim::GiveRange(sim::HostIs2201() ? size : sim::ScratchSize{}, most, least);
}

inline void GetSumMaxMinTmpSize(uint32_t length, uint32_t itemSize, bool, uint32_t& most, uint32_t& least)
{
    most = least = sim::SumScratch(length, itemSize);
}
inline void GetMeanMaxMinTmpSize(uint32_t length, uint32_t itemSize, uint32_t sumSize, bool, uint32_t& most,
                                 uint32_t& least)
{
    most = least = sim::MeanScratch(length, itemSize, sumSize);
}
}  // namespace AscendC

namespace AscendC {
inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) { return 0; }
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t) { return 8 * count; }

inline void GetSortMaxMinTmpSize(const ge::Shape& shape, ge::DataType values, ge::DataType indices, bool reusesSource,
                                 const SortConfig& config, uint32_t& most, uint32_t& least)
{
    const int64_t count = shape.GetShapeSize(), valueSize = ge::GetSizeByDataType(values);
    const int64_t copies = valueSize + (config.hasSrcIndex ? ge::GetSizeByDataType(indices) : 0);
    int64_t ownIndices = 0;
    if (config.hasDstIndex && !config.hasSrcIndex) ownIndices = valueSize == 1 ? -2 : 4;
    const int64_t each = 7 + ownIndices + (reusesSource || valueSize == 1 ? 0 : copies);
    most = least = config.type == SortType::MERGE_SORT ? 8 * count : 512 + sim::RoundUp(count, 32) * each;
}
}  // namespace AscendC
