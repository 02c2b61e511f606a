#include "kernel_operator.h"

using namespace AscendC;

template <typename T>
constexpr uint32_t kBits = std::is_same_v<T, int4b_t> || std::is_same_v<T, fp4x2_e2m1_t> ? 4 : 8 * sizeof(T);
constexpr RoundMode kMode = kBits<DTYPE_X> < kBits<DTYPE_Y>       ? RoundMode::CAST_NONE
                            : std::is_same_v<DTYPE_Y, hifloat8_t> ? RoundMode::CAST_ROUND
                                                                  : RoundMode::CAST_RINT;

__global__ __aicore__ void convert(GM_ADDR xAddress, GM_ADDR yAddress, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(int64_t, count, tiling);
    GlobalTensor<uint8_t> x, y;
    x.SetGlobalBuffer(xAddress), y.SetGlobalBuffer(yAddress);
    LocalMemAllocator<Hardware::UB> memory;
    const LocalTensor<uint8_t> from = memory.Alloc<uint8_t, 16384>(), to = memory.Alloc<uint8_t, 16384>();
    DataCopyPad(from, x, DataCopyExtParams(1, count * kBits<DTYPE_X> / 8, 0, 0, 0), {});
    PipeBarrier<PIPE_ALL>();
    Cast(to.ReinterpretCast<DTYPE_Y>(), from.ReinterpretCast<DTYPE_X>(), kMode, count);
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(y, to, DataCopyExtParams(1, count * kBits<DTYPE_Y> / 8, 0, 0, 0));
}
