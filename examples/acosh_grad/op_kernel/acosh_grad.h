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
    __aicore__ inline void Init(GM_ADDR yIn, GM_ADDR dyIn, GM_ADDR zOut, const AcoshGradTilingData& tiling, TPipe& pipe)
    {
        const uint64_t core = GetBlockIdx();
        const uint64_t start = core * tiling.blockLength;
        const bool isLast = core + 1 == tiling.coreNum;
        tileLength_ = tiling.tileLength;
        tileNum_ = isLast ? tiling.tailTileNum : tiling.tileNum;
        lastTileLength_ = isLast ? tiling.tailLastTileLength : tiling.lastTileLength;
        yIn_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(yIn) + start);
        dyIn_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(dyIn) + start);
        zOut_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(zOut) + start);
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
class AcoshGradSmallKernel {
public:
    __aicore__ inline void Init(GM_ADDR yIn, GM_ADDR dyIn, GM_ADDR zOut, const AcoshGradTilingData& tiling, TPipe& pipe)
    {
        const uint64_t core = GetBlockIdx();
        const uint64_t start = core * tiling.blockLength;
        count_ = core + 1 == tiling.coreNum ? tiling.tailBlockLength : tiling.blockLength;
        yIn_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(yIn) + start);
        dyIn_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(dyIn) + start);
        zOut_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(zOut) + start);
        pipe.InitBuffer(yInBuffer_, SMALL_LENGTH * sizeof(T));
        pipe.InitBuffer(dyInBuffer_, SMALL_LENGTH * sizeof(T));
        pipe.InitBuffer(zOutBuffer_, SMALL_LENGTH * sizeof(T));
        scratch_.Init(pipe, SMALL_LENGTH, Formula::SCRATCH);
    }

    __aicore__ inline void Process()
    {
        const LocalTensor<T> yIn = yInBuffer_.Get<T>();
        const LocalTensor<T> dyIn = dyInBuffer_.Get<T>();
        const LocalTensor<T> zOut = zOutBuffer_.Get<T>();
        CopyTileIn(yIn, yIn_, count_);
        CopyTileIn(dyIn, dyIn_, count_);
        Await<HardEvent::MTE2_V>();
        Formula::Compute(zOut, yIn, dyIn, scratch_, count_);
        Await<HardEvent::V_MTE3>();
        CopyTileOut(zOut_, zOut, count_);
    }

private:
    GlobalTensor<T> yIn_;
    GlobalTensor<T> dyIn_;
    GlobalTensor<T> zOut_;
    TBuf<TPosition::VECIN> yInBuffer_;
    TBuf<TPosition::VECIN> dyInBuffer_;
    TBuf<TPosition::VECOUT> zOutBuffer_;
    Scratch scratch_;
    uint32_t count_ = 0;
};

template <typename Kernel, typename... Arguments>
__aicore__ inline void Run(TPipe& pipe, const Arguments&... arguments)
{
    Kernel kernel;
    kernel.Init(arguments..., pipe);
    kernel.Process();
}
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_H
