// Divides AcoshGrad's work among the cores, and into tiles that fit the UB.
#ifndef ACOSH_GRAD_DIVISION_H
#define ACOSH_GRAD_DIVISION_H

#include "../op_kernel/acosh_grad_buffers.h"
#include "../op_kernel/acosh_grad_tiling_data.h"
#include "acosh_grad_shapes.h"

namespace NsAcoshGrad {
constexpr int64_t CORE_ELEMENTS = 2048; // a core is launched for each this many

struct Platform {
    int64_t cores;
    int64_t ubBytes;
};

// What the UB allows one kernel.
struct Limits {
    int64_t cores;
    int64_t tileLength;
    int64_t alignment; // the elements in a block of its narrowest dtype
};

inline int64_t DivideUp(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
inline int64_t AlignedUp(int64_t count, int64_t unit) { return DivideUp(count, unit) * unit; }

// The largest tile that fits with a queue for each of `queued`, and with the scratch.
inline bool FindLimits(const Platform& platform, const std::vector<ge::DataType>& queued, ScratchSize scratch,
                       Limits& limits)
{
    int64_t elementBytes = scratch.tiles * sizeof(float);
    limits = {platform.cores, 0, 1};
    for (const ge::DataType type : queued) {
        elementBytes += BUFFER_NUM * ge::GetSizeByDataType(type);
        limits.alignment = std::max<int64_t>(limits.alignment, BLOCK_BYTES / ge::GetSizeByDataType(type));
    }
    const int64_t room = platform.ubBytes;
    limits.tileLength = room / elementBytes / REPEAT_ELEMENTS * REPEAT_ELEMENTS;
    return limits.tileLength > 0 || Refuse("a UB of " + std::to_string(platform.ubBytes) + " bytes holds no tile");
}

// Gives each core one contiguous range of whole blocks, but for the last core's tail.
inline void DivideFlat(int64_t total, const Limits& limits, AcoshGradTilingData& tiling)
{
    const int64_t cores = std::clamp<int64_t>(DivideUp(total, CORE_ELEMENTS), 1, limits.cores);
    tiling.totalLength = total;
    tiling.blockLength = AlignedUp(DivideUp(total, cores), limits.alignment);
    tiling.coreNum = total == 0 ? 1 : DivideUp(total, tiling.blockLength);
    tiling.tailBlockLength = total - (tiling.coreNum - 1) * tiling.blockLength;
    tiling.tileLength = limits.tileLength;
    if (total > 0) {
        tiling.tileNum = DivideUp(tiling.blockLength, tiling.tileLength);
        tiling.lastTileLength = tiling.blockLength - (tiling.tileNum - 1) * tiling.tileLength;
        tiling.tailTileNum = DivideUp(tiling.tailBlockLength, tiling.tileLength);
        tiling.tailLastTileLength = tiling.tailBlockLength - (tiling.tailTileNum - 1) * tiling.tileLength;
    }
}
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_DIVISION_H
