// Each row of 64 elements goes through one instruction: Exp, Ln, Sqrt, Rsqrt, Reciprocal, and Div by the last row.
#include "kernel_operator.h"

using namespace AscendC;
using T = DTYPE_X;
constexpr int ROW = 64, ROWS = 7;

void Plainly(const LocalTensor<T>& t)
{
    Exp(t, t, ROW);
    Ln(t[ROW], t[ROW], ROW, 1, {});
    Sqrt(t[2 * ROW], t[2 * ROW], ROW);
    Rsqrt(t[3 * ROW], t[3 * ROW], ROW);
    Reciprocal(t[4 * ROW], t[4 * ROW], ROW);
    Div(t[5 * ROW], t[5 * ROW], t[6 * ROW], ROW);
}

#if __NPU_ARCH__ == 3510
void Keeping(const LocalTensor<T>& t)
{
    static constexpr ExpConfig exp = {ExpAlgo::PRECISION_1ULP_FTZ_FALSE};
    static constexpr LnConfig ln = {LnAlgo::PRECISION_1ULP_FTZ_FALSE};
    static constexpr SqrtConfig sqrt = {SqrtAlgo::PRECISION_1ULP_FTZ_FALSE};
    static constexpr RsqrtConfig rsqrt = {RsqrtAlgo::PRECISION_1ULP_FTZ_FALSE};
    static constexpr ReciprocalConfig reciprocal = {ReciprocalAlgo::PRECISION_1ULP_FTZ_FALSE};
    static constexpr DivConfig div = {DivAlgo::PRECISION_1ULP_FTZ_FALSE};
    Exp<T, exp>(t, t, ROW);
    Ln<T, true, ln>(t[ROW], t[ROW], ROW, 1, {});
    Sqrt<T, sqrt>(t[2 * ROW], t[2 * ROW], ROW);
    Rsqrt<T, rsqrt>(t[3 * ROW], t[3 * ROW], ROW);
    Reciprocal<T, reciprocal>(t[4 * ROW], t[4 * ROW], ROW);
    Div<T, true, div>(t[5 * ROW], t[5 * ROW], t[6 * ROW], ROW, 1, {});
}

void CorrectlyRounded(const LocalTensor<T>& t)
{
    static constexpr SqrtConfig sqrt = {SqrtAlgo::FAST_INVERSE};
    static constexpr DivConfig div = {DivAlgo::DIFF_COMPENSATION};
    Sqrt<T, sqrt>(t[2 * ROW], t[2 * ROW], ROW);
    Div<T, div>(t[5 * ROW], t[5 * ROW], t[6 * ROW], ROW);
}
#endif

__global__ __aicore__ void flushing(GM_ADDR xAddress, GM_ADDR yAddress, GM_ADDR, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(int64_t, way, tiling);
    GlobalTensor<T> x, y;
    x.SetGlobalBuffer((T*)xAddress), y.SetGlobalBuffer((T*)yAddress);
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, ROWS * ROW * sizeof(T));
    const LocalTensor<T> t = buffer.Get<T>();
    DataCopy(t, x, ROWS * ROW);
    PipeBarrier<PIPE_ALL>();
    if (way == 0) Plainly(t);
#if __NPU_ARCH__ == 3510
    if (way == 1) Keeping(t);
    if (way == 2) CorrectlyRounded(t);
#endif
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, t, ROWS * ROW);
}
