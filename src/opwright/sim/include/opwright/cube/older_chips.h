// Forms for chips whose cores are not split. Kernels keep them in code that the 910B and the 950 never run.
#pragma once

#include "fixpipe.h"

enum pad_t { PAD_NONE, PAD_MODE1, PAD_MODE2, PAD_MODE3, PAD_MODE4, PAD_MODE5, PAD_MODE6, PAD_MODE7, PAD_MODE8 };

namespace AscendC {
enum class BlockMode : uint8_t {
    BLOCK_MODE_NORMAL,
    BLOCK_MODE_MATRIX,
    BLOCK_MODE_VECTOR,
    BLOCK_MODE_SMALL_CHANNEL,
    BLOCK_MODE_DEPTHWISE
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

struct DataCopyEnhancedParams {
    DataCopyEnhancedParams() = default;
    DataCopyEnhancedParams(BlockMode blockMode, DeqScale deqScale, uint64_t deqValue, uint8_t, bool isRelu, pad_t,
                           uint64_t)
        : blockMode(blockMode), deqScale(deqScale), deqValue(deqValue), isRelu(isRelu)
    {
    }
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    bool isRelu = false;
};
template <typename Destination, typename Source>
void DataCopy(const Destination&, const Source&, const DataCopyParams&, const DataCopyEnhancedParams&, SIM_SITE)
{
    sim::Fail("unsupported", site, "DataCopy with DataCopyEnhancedParams is not modelled");
}

template <typename T>
struct FixpipeParams {
    FixpipeParams() = default;
    FixpipeParams(uint16_t, uint16_t, uint16_t, uint32_t) {}
    struct {
        bool nz2ndEn;
        uint16_t ndNum, srcNdStride, dstNdStride, originalNSize;
    } nz2ndParams{};
    struct {
        QuantMode_t quantPre;
        uint64_t deqScalar;
    } quantParams{};
    bool reluEn = false;
    uint8_t unitFlag = 0;
};
template <typename Destination, typename T>
void Fixpipe(const Destination&, const LocalTensor<T>&, const FixpipeParams<T>&, SIM_SITE)
{
    sim::Fail("unsupported", site, "Fixpipe with FixpipeParams is not modelled. Use FixpipeParamsV220");
}
}  // namespace AscendC
