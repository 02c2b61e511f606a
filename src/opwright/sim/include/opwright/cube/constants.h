// The constants and small helpers that come with the vendor's cube and Matmul headers.
#pragma once

#include "../cores.h"

enum unit_flag_t { UFMode0 = 0, UFMode2 = 2, UFMode3 = 3 };

namespace AscendC {
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;
constexpr uint8_t DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0;
constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint32_t TOTAL_UB_SIZE = (__NPU_ARCH__ == 2201 ? 192 : 248) << 10;
constexpr size_t RESERVED_WORKSPACE = 16 << 20;
constexpr int32_t HALF_FACTOR = 2;

constexpr uint32_t ConstCeil(uint32_t count, uint32_t unit) { return (count + unit - 1) / unit; }
using TrueType = std::true_type;
using FalseType = std::false_type;

struct ReduceLastND {
    uint32_t originalSrcM, originalSrcK, srcM, srcK, dstM, dstK;
};

// These tell the hardware where its flags and the output of printf lie. The simulator keeps both itself.
inline void SetSyncBaseAddr(uint64_t) {}
inline void InitDump(bool, uint32_t) {}
inline void InitDump(bool, uint8_t*, uint32_t) {}
}  // namespace AscendC
