// How AcoshGrad moves its tensors through the UB. What it computes is in acosh_grad_formula.h.
#ifndef ACOSH_GRAD_H
#define ACOSH_GRAD_H

#include "acosh_grad_formula.h"
#include "acosh_grad_tiling_data.h"

namespace NsAcoshGrad {
// Each core takes one contiguous range, tile by tile. With two buffers in each queue, copies overlap the arithmetic.
template <typename T, typename Formula>
class AcoshGradKernel {
public:
    __aicore__ inline void Init(TPipe& pipe, GM_ADDR yIn, GM_ADDR dyIn, GM_ADDR zOut, const AcoshGradTilingData& tiling)
    {
        const uint64_t core = GetBlockIdx();
        const uint64_t start = core * tiling.blockLength;
        const bool isLast = core + 1 == tiling.coreNum;
        tileLength_ = tiling.tileLength;
        tileNum_ = isLast ? tiling.tailTileNum : tiling.tileNum;
        lastTileLength_ = isLast ? tiling.tailLastTileLength : tiling.lastTileLength;
        yIn_ = Global<T>(yIn)[start];
        dyIn_ = Global<T>(dyIn)[start];
        zOut_ = Global<T>(zOut)[start];
        pipe.InitBuffer(yInQueue_, BUFFER_NUM, tileLength_ * sizeof(T));
        pipe.InitBuffer(dyInQueue_, BUFFER_NUM, tileLength_ * sizeof(T));
        pipe.InitBuffer(zOutQueue_, BUFFER_NUM, tileLength_ * sizeof(T));
        scratch_.Init(pipe, tileLength_, Formula::SCRATCH);
    }

    __aicore__ inline void Process()
    {
        for (uint64_t tile = 0; tile < tileNum_; ++tile) {
            const uint64_t offset = tile * tileLength_;
            const uint32_t count = tile + 1 < tileNum_ ? tileLength_ : lastTileLength_;
            CopyIn(offset, count);
            Compute(count);
            CopyOut(offset, count);
        }
    }

private:
    __aicore__ inline void CopyIn(uint64_t offset, uint32_t count)
    {
        LocalTensor<T> yIn = yInQueue_.AllocTensor<T>();
        LocalTensor<T> dyIn = dyInQueue_.AllocTensor<T>();
        CopyTileIn(yIn, yIn_[offset], count);
        CopyTileIn(dyIn, dyIn_[offset], count);
        yInQueue_.EnQue(yIn);
        dyInQueue_.EnQue(dyIn);
    }

    __aicore__ inline void Compute(uint32_t count)
    {
        LocalTensor<T> yIn = yInQueue_.DeQue<T>();
        LocalTensor<T> dyIn = dyInQueue_.DeQue<T>();
        LocalTensor<T> zOut = zOutQueue_.AllocTensor<T>();
        Formula::Compute(zOut, yIn, dyIn, scratch_, count);
        zOutQueue_.EnQue(zOut);
        yInQueue_.FreeTensor(yIn);
        dyInQueue_.FreeTensor(dyIn);
    }

    __aicore__ inline void CopyOut(uint64_t offset, uint32_t count)
    {
        LocalTensor<T> zOut = zOutQueue_.DeQue<T>();
        CopyTileOut(zOut_[offset], zOut, count);
        zOutQueue_.FreeTensor(zOut);
    }

    GlobalTensor<T> yIn_;
    GlobalTensor<T> dyIn_;
    GlobalTensor<T> zOut_;
    TQue<TPosition::VECIN, 1> yInQueue_;
    TQue<TPosition::VECIN, 1> dyInQueue_;
    TQue<TPosition::VECOUT, 1> zOutQueue_;
    Scratch scratch_;
    uint32_t tileLength_ = 0;
    uint32_t lastTileLength_ = 0;
    uint64_t tileNum_ = 0;
};

// For small shapes, where each core has a single tile and nothing can overlap: static buffers, and no queues.
template <typename T, typename Formula>
__aicore__ inline void AcoshGradSmallKernel(TPipe& pipe, GM_ADDR yInAddress, GM_ADDR dyInAddress, GM_ADDR zOutAddress,
                                            const AcoshGradTilingData& tiling)
{
    const uint64_t core = GetBlockIdx();
    const uint64_t start = core * tiling.blockLength;
    const uint32_t count = core + 1 == tiling.coreNum ? tiling.tailBlockLength : tiling.blockLength;
    TBuf<TPosition::VECCALC> buffers[3];
    pipe.InitBuffer(buffers[0], SMALL_LENGTH * sizeof(T));
    const LocalTensor<T> yIn = buffers[0].Get<T>();
    pipe.InitBuffer(buffers[1], SMALL_LENGTH * sizeof(T));
    const LocalTensor<T> dyIn = buffers[1].Get<T>();
    pipe.InitBuffer(buffers[2], SMALL_LENGTH * sizeof(T));
    const LocalTensor<T> zOut = buffers[2].Get<T>();
    Scratch scratch;
    scratch.Init(pipe, SMALL_LENGTH, Formula::SCRATCH);
    CopyTileIn(yIn, Global<T>(yInAddress)[start], count);
    CopyTileIn(dyIn, Global<T>(dyInAddress)[start], count);
    Await<HardEvent::MTE2_V>();
    Formula::Compute(zOut, yIn, dyIn, scratch, count);
    Await<HardEvent::V_MTE3>();
    CopyTileOut(Global<T>(zOutAddress)[start], zOut, count);
}
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_H
