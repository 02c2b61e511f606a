// The host's part of softmax, the norms and the other functions on rows: their tiling data and their scratch.
#pragma once

#include "scratch.h"
#include "tiling_def.h"
#include "../tiling_structs.h"

#define SIM_DEFINED_FIELD(Type, name) TILING_DATA_FIELD_DEF(Type, name)
#define SIM_DEFINED_WORD(name) TILING_DATA_FIELD_DEF(uint32_t, name)
#define SIM_DEFINED_STRUCT(Name, FIELDS)             \
    struct Name : TilingDef {                        \
        static constexpr bool kKernelsHaveIt = true; \
        FIELDS(SIM_DEFINED_WORD, SIM_DEFINED_FIELD)  \
    };

namespace optiling {
SIM_TILING_STRUCTS(SIM_DEFINED_STRUCT)
}

namespace sim {
// A tiling function takes its struct in either form: the plain one, or the one with setters.
template <typename Plain, typename Given>
void Give(Given& given, const Plain& plain)
{
    if constexpr (std::is_same_v<Given, Plain>)
        given = plain;
    else
        given.LoadFrom(&plain);
}

inline uint32_t ColumnsOf(const ge::Shape& shape) { return shape.GetDim(shape.GetDimNum() - 1); }
inline uint32_t RowsOf(const ge::Shape& shape) { return shape.GetShapeSize() / std::max(ColumnsOf(shape), 1U); }

// All the rows go in one pass.
template <typename Plain, typename Given>
void GiveSoftmax(Given& given, const ge::Shape& shape, uint32_t statisticSize)
{
    const uint32_t m = RowsOf(shape), k = ColumnsOf(shape), block = kScratchBlock / statisticSize;
    Give(given, Plain{m, k, m * k, m, block, m * block, m, k, m * k, m, block, m * block, 1});
}

// The shape is B, S and H, and may end in the H before its padding.
template <typename Plain, typename Given>
bool GiveNorm(Given& given, const ge::Shape& shape, uint32_t originalLength = 0)
{
    Plain plain;
    plain.bLength = shape.GetDim(0);
    plain.sLength = shape.GetDim(1);
    plain.hLength = shape.GetDim(2);
    plain.originalHLength = originalLength ? originalLength : ColumnsOf(shape);
    Give(given, plain);
    return true;
}

inline bool GiveNominal(uint32_t& most, uint32_t& least)
{
    most = least = kNominalScratch;
    return true;
}
}  // namespace sim

// These give kNominalScratch, whatever comes before their last two parameters.
#define SIM_NOMINAL_SCRATCH(Name, ...)                                                 \
    inline bool Get##Name##MaxMinTmpSize(__VA_ARGS__, uint32_t& most, uint32_t& least) \
    {                                                                                  \
        return sim::GiveNominal(most, least);                                          \
    }
#define SIM_NOMINAL_SIZES(Name, ...)                                                    \
    inline uint32_t Get##Name##MinTmpSize(__VA_ARGS__) { return sim::kNominalScratch; } \
    inline uint32_t Get##Name##MaxTmpSize(__VA_ARGS__) { return sim::kNominalScratch; }
#define SIM_SHAPE const ge::Shape&
#define SIM_PLATFORM const platform_ascendc::PlatformAscendC&

namespace AscendC {
inline uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t itemSize, bool)
{
    return sim::SoftmaxScratch(sim::RowsOf(shape), sim::ColumnsOf(shape), itemSize, sim::HostIs2201()).least;
}
inline uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t itemSize, bool)
{
    return sim::SoftmaxScratch(sim::RowsOf(shape), sim::ColumnsOf(shape), itemSize, sim::HostIs2201()).most;
}
SIM_NOMINAL_SIZES(LogSoftMax, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SIZES(SoftMaxGrad, SIM_SHAPE, uint32_t, bool, bool)
SIM_NOMINAL_SIZES(SoftMaxFlashV2, SIM_SHAPE, uint32_t, uint32_t, bool, bool = false, bool = false)
SIM_NOMINAL_SIZES(DropOut, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(DropOut, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(GeGLU, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(ReGlu, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(Rint, SIM_PLATFORM, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(Fma, SIM_PLATFORM, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(CumSum, SIM_SHAPE, uint32_t, bool, bool)
SIM_NOMINAL_SCRATCH(Select, SIM_SHAPE, SIM_SHAPE, uint32_t, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(Pad, SIM_SHAPE, uint32_t)
SIM_NOMINAL_SCRATCH(UnPad, SIM_PLATFORM, SIM_SHAPE, uint32_t)
SIM_NOMINAL_SCRATCH(LayerNorm, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(LayerNorm, SIM_SHAPE, uint32_t, bool, bool, bool)
SIM_NOMINAL_SCRATCH(LayerNormGrad, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(LayerNormGradBeta, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(DeepNorm, SIM_SHAPE, uint32_t, bool, bool)
SIM_NOMINAL_SCRATCH(Normalize, SIM_SHAPE, uint32_t, uint32_t, bool, bool, bool)
SIM_NOMINAL_SCRATCH(WelfordUpdate, SIM_SHAPE, uint32_t, uint32_t, bool, bool)
SIM_NOMINAL_SCRATCH(WelfordFinalize, SIM_SHAPE, uint32_t, bool)
SIM_NOMINAL_SCRATCH(AscendQuant, SIM_SHAPE, uint32_t)
SIM_NOMINAL_SCRATCH(AscendDequant, SIM_SHAPE, uint32_t)
SIM_NOMINAL_SCRATCH(AscendAntiQuant, SIM_SHAPE, SIM_SHAPE, bool, ge::DataType, ge::DataType)
SIM_NOMINAL_SCRATCH(TopK, SIM_PLATFORM, int32_t, int32_t, bool, bool, TopKMode, bool, uint32_t)
SIM_NOMINAL_SCRATCH(TopK, int32_t, int32_t, int32_t, bool, bool, TopKMode, bool, ge::DataType, const TopKConfig&)
inline bool GetSwiGLUMaxMinTmpSize(SIM_SHAPE, uint32_t, uint32_t& most, uint32_t& least, bool)
{
    return sim::GiveNominal(most, least);
}
inline bool GetRmsNormMaxMinTmpSize(SIM_SHAPE, uint32_t, uint32_t& most, uint32_t& least, bool = false)
{
    return sim::GiveNominal(most, least);
}
inline void GetArangeMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }

template <typename Tiling>
void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t itemSize, uint32_t, Tiling& given)
{
    sim::GiveSoftmax<tiling::SoftMaxTiling>(given, shape, itemSize);
}
template <typename Tiling>
void LogSoftMaxTilingFunc(const ge::Shape& shape, uint32_t itemSize, uint32_t, Tiling& given)
{
    sim::GiveSoftmax<tiling::LogSoftMaxTiling>(given, shape, itemSize);
}
template <typename Tiling>
void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t itemSize, uint32_t, Tiling& given, bool = false)
{
    sim::GiveSoftmax<tiling::SoftMaxTiling>(given, shape, itemSize);
}
template <typename Tiling>
void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t, uint32_t statisticSize, uint32_t, Tiling& given, bool,
                              bool = false, bool = false)
{
    sim::GiveSoftmax<tiling::SoftMaxTiling>(given, shape, statisticSize);
}

template <typename Tiling>
void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, Tiling& given)
{
    sim::GiveNorm<tiling::LayerNormTiling>(given, shape);
}
template <typename Tiling>
void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, bool, Tiling& given)
{
    sim::Give(given, tiling::LayerNormSeparateTiling{sim::RowsOf(shape), sim::ColumnsOf(shape)});
}
template <typename Tiling>
void GetLayerNormGradNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, Tiling& given)
{
    sim::GiveNorm<tiling::LayerNormGradTiling>(given, shape);
}
template <typename Tiling>
void GetLayerNormGradBetaNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, Tiling& given)
{
    sim::GiveNorm<tiling::LayerNormGradBetaTiling>(given, shape);
}
template <typename Tiling>
bool GetDeepNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t, bool, bool,
                           Tiling& given)
{
    return sim::GiveNorm<tiling::DeepNormTiling>(given, shape, sim::ColumnsOf(original));
}
template <typename Tiling>
bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t, Tiling& given,
                          bool = false)
{
    return sim::GiveNorm<tiling::RmsNormTiling>(given, shape, sim::ColumnsOf(original));
}

template <typename Tiling>
bool TopKTilingFunc(SIM_PLATFORM, uint32_t inner, uint32_t rows, uint32_t, uint32_t, bool, TopKMode, bool,
                    Tiling& given)
{
    sim::Give(given, tiling::TopkTiling{0, inner * rows});
    return true;
}
template <typename Tiling>
void PadTilingFunc(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t, Tiling& given)
{
    sim::Give(given, tiling::PadTiling{sim::RowsOf(shape), sim::ColumnsOf(shape), sim::ColumnsOf(original)});
}
template <typename Tiling>
void UnPadTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, Tiling& given)
{
    sim::Give(given, tiling::UnPadTiling{sim::RowsOf(shape), sim::ColumnsOf(shape)});
}
}  // namespace AscendC
