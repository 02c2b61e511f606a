// The constants that tiling_api.h gives host code.
#pragma once

#include <cstdint>

#ifndef __NPU_ARCH__
namespace AscendC {
constexpr uint32_t BLOCK_CUBE = 16, ONE_BLK_SIZE = 32;
constexpr int32_t CUBE_MAX_SIZE = 256;
}  // namespace AscendC
#endif
