// What AcoshGrad's formula and kernels share: scratch tiles, casts and copies.
#ifndef ACOSH_GRAD_TILES_H
#define ACOSH_GRAD_TILES_H

#include <type_traits>

#include "kernel_operator.h"
#include "acosh_grad_buffers.h"

namespace NsAcoshGrad {
using namespace AscendC;

template <typename T>
__aicore__ inline GlobalTensor<T> Global(GM_ADDR address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

// Tiles and masks for intermediate values.
class Scratch {
public:
    __aicore__ inline void Init(TPipe& pipe, uint32_t tileLength, ScratchSize size)
    {
        tileLength_ = tileLength;
        const uint32_t bytes = size.tiles * tileLength * sizeof(float);
        if (bytes > 0) {
            pipe.InitBuffer(buffer_, bytes);
        }
    }

    template <typename T>
    __aicore__ inline LocalTensor<T> Tile(uint32_t number)
    {
        return buffer_.GetWithOffset<T>(tileLength_, number * tileLength_ * sizeof(float));
    }

private:
    TBuf<TPosition::VECCALC> buffer_;
    uint32_t tileLength_ = 0;
};

// `src` as float32: itself if it is that already, and otherwise a copy in `spare`.
template <typename T>
__aicore__ inline LocalTensor<float> Widen(const LocalTensor<T>& src, const LocalTensor<float>& spare, uint32_t count)
{
    if constexpr (std::is_same_v<T, float>) {
        return src;
    } else {
        Cast(spare, src, RoundMode::CAST_NONE, count);
        return spare;
    }
}

// Where to compute the float32 value of `dst`: in `dst` itself if it can be, and otherwise in `spare`.
template <typename T>
__aicore__ inline LocalTensor<float> Stage(const LocalTensor<T>& dst, const LocalTensor<float>& spare)
{
    if constexpr (std::is_same_v<T, float>) {
        return dst;
    } else {
        return spare;
    }
}

// Rounds a staged value into `dst`, to the nearest even.
template <typename T>
__aicore__ inline void Narrow(const LocalTensor<T>& dst, const LocalTensor<float>& staged, uint32_t count)
{
    if constexpr (!std::is_same_v<T, float>) {
        Cast(dst, staged, RoundMode::CAST_RINT, count);
    }
}

// A barrier that only the casts of Widen and Narrow need.
template <typename... Types>
__aicore__ inline void BarrierIfCast()
{
    if constexpr (!(std::is_same_v<Types, float> && ...)) {
        PipeBarrier<PIPE_V>();
    }
}

// Makes the second pipe of `EVENT` wait for what the first has been given so far.
template <HardEvent EVENT>
__aicore__ inline void Await()
{
    const TEventID id = GetTPipePtr()->FetchEventID(EVENT);
    SetFlag<EVENT>(id);
    WaitFlag<EVENT>(id);
}

// DataCopyPad counts in bytes, so a ragged tail stays inside its tensor.
template <typename T>
__aicore__ inline void CopyTileIn(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count)
{
    DataCopyPad(dst, src, DataCopyExtParams(1, count * sizeof(T), 0, 0, 0), DataCopyPadExtParams<T>());
}

template <typename T>
__aicore__ inline void CopyTileOut(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count)
{
    DataCopyPad(dst, src, DataCopyExtParams(1, count * sizeof(T), 0, 0, 0));
}
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_TILES_H
