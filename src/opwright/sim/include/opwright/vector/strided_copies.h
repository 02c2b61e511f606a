// The 950's copies of several dimensions: NDDMA, and the loop mode that repeats any other copy.
#pragma once

#include "copies.h"

namespace sim {
// One axis of such a copy, in elements.
struct CopyAxis {
    int64_t length, sourceStride, destinationStride, left, right;
};

// The innermost axis is first. With no `padding`, the nearest element takes its place.
void CopyAxes(const Instruction& copy, Local to, const void* from, const std::vector<CopyAxis>& axes,
              const uint64_t* padding);
}  // namespace sim

#if __NPU_ARCH__ == 3510
namespace AscendC {
struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xFFFF;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};
inline constexpr NdDmaConfig kDefaultNdDmaConfig, kDefaultMultiCopyConfig;

template <uint8_t rank>
struct NdDmaLoopInfo {
    static_assert(rank >= 1 && rank <= 5, "a copy has from 1 to 5 dimensions");
    uint64_t loopSrcStride[rank] = {};
    uint32_t loopDstStride[rank] = {}, loopSize[rank] = {};
    uint8_t loopLpSize[rank] = {}, loopRpSize[rank] = {};
};
template <typename T, uint8_t rank>
struct NdDmaParams {
    NdDmaLoopInfo<rank> loopInfo;
    T constantValue;
};
using MultiCopyConfig = NdDmaConfig;
template <uint8_t rank>
using MultiCopyLoopInfo = NdDmaLoopInfo<rank>;
template <typename T, uint8_t rank>
using MultiCopyParams = NdDmaParams<T, rank>;

template <typename T, uint8_t rank, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const NdDmaParams<T, rank>& params, SIM_SITE)
{
    const auto pad = [](uint16_t forAll, uint8_t own) { return forAll == NdDmaConfig::unsetPad ? own : forAll; };
    const NdDmaLoopInfo<rank>& loops = params.loopInfo;
    std::vector<sim::CopyAxis> axes(rank);
    for (int axis = 0; axis < rank; ++axis) {
        axes[axis] = {loops.loopSize[axis], int64_t(loops.loopSrcStride[axis]), loops.loopDstStride[axis],
                      pad(config.loopLpSize, loops.loopLpSize[axis]), pad(config.loopRpSize, loops.loopRpSize[axis])};
    }
    const uint64_t padding = sim::BitCast<uint64_t>(params.constantValue);
    sim::CopyAxes({"DataCopy", sim::Pipe::MTE2, site}, dst.at, src.at, axes,
                  config.isNearestValueMode ? nullptr : &padding);
}
inline void NdDmaDci() {}  // that cache is not modelled

enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };
struct LoopModeParams {
    LoopModeParams() = default;
    LoopModeParams(uint32_t size1, uint32_t size2, uint64_t source1, uint64_t destination1, uint64_t source2,
                   uint64_t destination2)
        : loop1Size(size1),
          loop2Size(size2),
          loop1SrcStride(source1),
          loop1DstStride(destination1),
          loop2SrcStride(source2),
          loop2DstStride(destination2)
    {
    }
    uint32_t loop1Size = 0, loop2Size = 0;
    uint64_t loop1SrcStride = 0, loop1DstStride = 0, loop2SrcStride = 0, loop2DstStride = 0;
};
inline void SetLoopModePara(const LoopModeParams& p, DataCopyMVType way)
{
    sim::Settings().loops[int(way)] = {{p.loop1Size, int64_t(p.loop1SrcStride), int64_t(p.loop1DstStride)},
                                       {p.loop2Size, int64_t(p.loop2SrcStride), int64_t(p.loop2DstStride)}};
}
inline void ResetLoopModePara(DataCopyMVType way) { sim::Settings().loops[int(way)] = {}; }
}  // namespace AscendC
#endif
