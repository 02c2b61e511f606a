// What the host tells AcoshGrad's kernel.
#ifndef ACOSH_GRAD_TILING_DATA_H
#define ACOSH_GRAD_TILING_DATA_H

#include <cstdint>

struct AcoshGradTilingData {
    uint64_t totalLength;
    uint64_t coreNum;
    uint64_t blockLength; // the elements of each core but the last
    uint64_t tailBlockLength;
    uint64_t tileLength;
    uint64_t tileNum;
    uint64_t lastTileLength;
    uint64_t tailTileNum;
    uint64_t tailLastTileLength;
    uint32_t dtypeMode;   // the place of the dtypes in the definition's lists
    uint32_t computeMode; // 0 for float32, and 1 where each step is rounded to 16 bits
    uint64_t tilingKey;
};

#endif // ACOSH_GRAD_TILING_DATA_H
