// A hand-written kernel with what emitted ones never use: scratch buffers, the data cache and raw pointers.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t LINE_ELEMENTS = 16; // each core has one cache line of the workspace
constexpr uint32_t REPEAT_ELEMENTS = 64;

__aicore__ inline float Larger(float a, float b) { return a > b ? a : b; }

extern "C" __global__ __aicore__ void sinh_peak(GM_ADDR x, GM_ADDR y, GM_ADDR peak, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    const uint32_t tileLength = data.tileLength;
    GlobalTensor<float> xGm, yGm, peaksGm;
    xGm.SetGlobalBuffer((__gm__ float*)x, data.totalLength);
    yGm.SetGlobalBuffer((__gm__ float*)y, data.totalLength);
    peaksGm.SetGlobalBuffer((__gm__ float*)GetUserWorkspace(workspace));
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    TBuf<TPosition::VECCALC> sinhScratch, reduceScratch, resultBuffer;
    pipe.InitBuffer(inQueue, 2, tileLength * sizeof(float));
    pipe.InitBuffer(outQueue, 2, tileLength * sizeof(float));
    pipe.InitBuffer(sinhScratch, data.scratchBytes);
    pipe.InitBuffer(reduceScratch, 2 * tileLength / REPEAT_ELEMENTS * sizeof(float));
    pipe.InitBuffer(resultBuffer, 32);
    const LocalTensor<float> result = resultBuffer.Get<float>();

    float largest = -__builtin_inff();
    for (uint64_t offset = GetBlockIdx() * tileLength; offset < data.totalLength; offset += GetBlockNum() * tileLength) {
        const uint32_t count = data.totalLength - offset < tileLength ? data.totalLength - offset : tileLength;
        const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(float)), 0, 0, 0};

        LocalTensor<float> xLocal = inQueue.AllocTensor<float>();
        DataCopyPad(xLocal, xGm[offset], bytes, {false, 0, 0, 0});
        inQueue.EnQue(xLocal);

        xLocal = inQueue.DeQue<float>();
        LocalTensor<float> yLocal = outQueue.AllocTensor<float>();
        Sinh(yLocal, xLocal, sinhScratch.Get<uint8_t>(), count);
        ReduceMax(result, xLocal, reduceScratch.Get<float>(), count);
        largest = Larger(largest, result.GetValue(0));
        outQueue.EnQue(yLocal);
        inQueue.FreeTensor(xLocal);

        yLocal = outQueue.DeQue<float>();
        DataCopyPad(yGm[offset], yLocal, bytes);
        outQueue.FreeTensor(yLocal);
    }

    const GlobalTensor<float> own = peaksGm[GetBlockIdx() * LINE_ELEMENTS];
    own.SetValue(0, largest);
    DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(own);
    SyncAll();
    if (GetBlockIdx() == 0) {
        for (int64_t core = 1; core < GetBlockNum(); ++core) {
            largest = Larger(largest, peaksGm.GetValue(core * LINE_ELEMENTS));
        }
        ((__gm__ float*)peak)[0] = largest;
    }
}
