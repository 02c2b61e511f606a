// y = factor * x. The cores take the tiles in turn. This kernel has the tail bug that docs/guides/debugging.md finds.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t TILE_LENGTH = 4096;
constexpr uint8_t BUFFER_COUNT = 2;

extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    GlobalTensor<DTYPE_X> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ DTYPE_X*)x, data.totalLength);
    yGm.SetGlobalBuffer((__gm__ DTYPE_X*)y, data.totalLength);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    pipe.InitBuffer(inQueue, BUFFER_COUNT, TILE_LENGTH * sizeof(DTYPE_X));
    pipe.InitBuffer(outQueue, BUFFER_COUNT, TILE_LENGTH * sizeof(DTYPE_X));

    for (uint64_t offset = GetBlockIdx() * TILE_LENGTH; offset < data.totalLength; offset += GetBlockNum() * TILE_LENGTH) {
        const uint32_t count = data.totalLength - offset < TILE_LENGTH ? data.totalLength - offset : TILE_LENGTH;
        const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(DTYPE_X)), 0, 0, 0};

        LocalTensor<DTYPE_X> xLocal = inQueue.AllocTensor<DTYPE_X>();
        DataCopyPad(xLocal, xGm[offset], bytes, {false, 0, 0, 0});
        inQueue.EnQue(xLocal);

        xLocal = inQueue.DeQue<DTYPE_X>();
        LocalTensor<DTYPE_X> yLocal = outQueue.AllocTensor<DTYPE_X>();
        Muls(yLocal, xLocal, static_cast<DTYPE_X>(data.factor), count);
        outQueue.EnQue(yLocal);
        inQueue.FreeTensor(xLocal);

        yLocal = outQueue.DeQue<DTYPE_X>();
        DataCopy(yGm[offset], yLocal, count);
        outQueue.FreeTensor(yLocal);
    }
}
