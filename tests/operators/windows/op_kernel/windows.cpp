// The image has 4 by 4 pixels, w and y have 16 rows of 16, and all are float32.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint16_t kSide = 4, kPixels = 16;

template <HardEvent event>
void Order()
{
    SetFlag<event>(EVENT_ID0), WaitFlag<event>(EVENT_ID0);
}

// Windows of 2 by 2 pixels, with the bottom and the right padded. Three channels are stored as four.
void LoadNarrowWindows(const LocalTensor<float>& to, const LocalTensor<float>& stage, const GlobalTensor<float>& x)
{
    const uint8_t pads[] = {0, 1, 0, 1};
    DataCopy<float, true>(stage, x, Dn2NzParams{1, kPixels, 3, 0, kPixels, kPixels, 1, 0});
    Order<HardEvent::MTE2_MTE1>();
    Load3DSetFMatrixCal(kSide, kSide, pads), Load3DSetPaddingCal(0.0f), SetLoadDataRepeatWithStride({0, 1, 0, 1});
    Load3DBitModeParam windows;
    windows.SetConfig0(16 | kPixels << 16);
    windows.SetConfig1(1 | 1 << 6 | 2 << 12 | 2 << 20 | 1 << 28 | 1ULL << 36 | 4ULL << 48);
    LoadData<TPosition::A2, TPosition::A1, float>(to, stage, windows);
}

// Windows of one pixel. Each of two repeats brings eight of the 16 channels.
void LoadInHalves(const LocalTensor<float>& to, const LocalTensor<float>& stage, const GlobalTensor<float>& x)
{
    const uint8_t pads[4] = {};
    DataCopy(stage, x, Dn2NzParams{1, kPixels, 16, 0, kPixels, kPixels, 1, 0});
    Order<HardEvent::MTE2_MTE1>();
    SetLoadDataRepeatWithStride({1, 2, 1, 1});
    LoadDataWithStride(
        to, stage,
        LoadData3DParamsV2<float>(pads, kSide, kSide, 16, 8, kPixels, 0, 0, 1, 1, 1, 1, 1, 1, false, false, 0));
}

void MultiplyWindows(const LocalTensor<float>& sums, const LocalTensor<float>& stage, const LocalTensor<float>& matrix,
                     const GlobalTensor<float>& x, bool isOnTheRight)
{
    const LocalTensor<float> left(TPosition::A2, 0, 256), right(TPosition::B2, 0, 256);
    isOnTheRight ? LoadInHalves(right, stage, x) : LoadNarrowWindows(left, stage, x);
    Load2DBitModeParam whole;
    whole.SetMStep(1), whole.SetKStep(2), whole.SetSrcStride(1), whole.SetDstStride(1);
    if (isOnTheRight)
        LoadData<TPosition::A2, TPosition::A1, float>(left, matrix, whole);
    else
        LoadData<TPosition::B2, TPosition::A1, float>(right, matrix, whole);
    Order<HardEvent::MTE1_M>();
    Mmad(sums, left, right, {16, 16, 16, 0, false, true});
}

// The same bytes as 16 rows of 64 float8, with 2 as every scale of x and 4 as every scale of w.
void MultiplyScaled(const LocalTensor<float>& sums, const LocalTensor<float>& stage, const LocalTensor<float>& matrix,
                    const GlobalTensor<float>& x)
{
    const LocalTensor<uint16_t> exponents(TPosition::A1, 2048, 32);
    const LocalTensor<mx_fp8_e4m3_t> left(TPosition::A2, 0, 1024), right(TPosition::B2, 0, 1024);
    DataCopy(stage, x, Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0));
    Fill(exponents, {1, 1, 0, 0x8080}), Fill(exponents[16], {1, 1, 0, 0x8181});
    Order<HardEvent::MTE2_MTE1>();
    const auto scales = exponents.ReinterpretCast<fp8_e8m0_t>();
    LoadData(left, stage.ReinterpretCast<fp8_e4m3fn_t>(), scales, {0, 0, 1, 2, 1, 1}, {0, 0, 1, 1, 1, 1});
    LoadData(right, matrix.ReinterpretCast<fp8_e4m3fn_t>(), scales[32], {0, 0, 1, 2, 1, 1}, {0, 0, 1, 1, 1, 1});
    Order<HardEvent::MTE1_M>();
    Mmad(sums, left, right, {16, 16, 64, 0, false, true});
}

__global__ __aicore__ void windows(GM_ADDR xAddress, GM_ADDR wAddress, GM_ADDR yAddress, GM_ADDR, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
    GET_TILING_DATA_WITH_STRUCT(int64_t, way, tiling);
    GlobalTensor<float> x, w, y;
    x.SetGlobalBuffer((float*)xAddress), w.SetGlobalBuffer((float*)wAddress), y.SetGlobalBuffer((float*)yAddress);
    TPipe pipe;
    TQue<TPosition::A1, 1> queue;
    pipe.InitBuffer(queue, Std::make_tuple(4096U, 1024U));
    const LocalTensor<float> held = queue.AllocTensor<float>();
    DataCopy(held, w, Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0));
    LocalTensor<float> matrix, stage(TPosition::A1, 0, 256);
    matrix.SetAddr({1024, 4096, uint8_t(TPosition::A1)});  // the queue's buffer, by its address
    const LocalTensor<float> sums(TPosition::CO1, 0, 256);

    WaitFlag<HardEvent::M_MTE1>(EVENT_ID0);  // which the pipe has set
    way == 2 ? MultiplyScaled(sums, stage, matrix, x) : MultiplyWindows(sums, stage, matrix, x, way == 1);
    SetFlag<HardEvent::M_MTE1>(EVENT_ID0);
    Order<HardEvent::M_FIX>();
    Fixpipe(y, sums, FixpipeParamsArch3510<>(16, 16, 16, 16));
    queue.FreeTensor(held);
}
