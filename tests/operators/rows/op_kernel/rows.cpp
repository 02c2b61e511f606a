// clang-format off
// Each case is one line. `a` holds the 256 floats of x, `b` starts as zeros and becomes y, and nothing has written `c`.
// A matrix has 4 rows of 16.
#include "../../rules/op_kernel/rules_tiling.h"
#include "kernel_operator.h"

using namespace AscendC;

#define CASE(text) if (std::strcmp(data.kernel, text) == 0)

template <typename Tiling> Tiling Norm() { Tiling tiling; tiling.bLength = tiling.sLength = 2, tiling.hLength = tiling.originalHLength = 16; return tiling; }
template <typename T> LocalTensor<T> As(const LocalTensor<float>& tensor) { return tensor.ReinterpretCast<T>(); }

__global__ __aicore__ void rows(GM_ADDR xAddress, GM_ADDR yAddress, GM_ADDR workspace, GM_ADDR tilingAddress)
{
    GET_TILING_DATA_WITH_STRUCT(RulesTiling, data, tilingAddress);
    TPipe pipe;
    TBuf<> buffers[3];
    GlobalTensor<float> x, y;
    x.SetGlobalBuffer((float*)xAddress), y.SetGlobalBuffer((float*)yAddress);
    for (TBuf<>& buffer : buffers) pipe.InitBuffer(buffer, 1024);
    const LocalTensor<float> a = buffers[0].Get<float>(), b = buffers[1].Get<float>(), c = buffers[2].Get<float>();
    const LocalTensor<float> other = a[64], gamma = a[128], beta = a[144];
    const tiling::SoftMaxTiling given;
    const SoftMaxShapeInfo shape{4, 16, 4, 16};
    const bool bad = data.faulty;
    DataCopy(a, x, 256), Duplicate(b, 0, 256), PipeBarrier<PIPE_ALL>();

    CASE("SoftMax") SoftMax(b, b[64], b[96], a, given, shape);
    CASE("SoftMax of ragged rows") { SoftMax(c, a, given, {4, 16, 4, 13}); for (int row = 0; row < 4; ++row) Adds(b[16 * row], c[16 * row], 0, 13); }
    CASE("LogSoftMax") LogSoftMax(b, c, c[32], a, tiling::LogSoftMaxTiling(), shape);
    CASE("SimpleSoftMax") SoftMax(c[64], c, c[32], a, given, shape), SimpleSoftMax(b, c, c[32], a, given, shape);
    CASE("SoftmaxFlashV2") SoftmaxFlashV2<float, false>(c[64], c, c[32], a, c[128], c, c[32], given, shape), SoftmaxFlashV2<float, true>(b, b[64], b[96], other, b[128], c, c[32], given, shape);
    CASE("SoftmaxGrad") SoftMax(c, a, given, shape), SoftmaxGrad(b, other, c, given, false, shape);
    CASE("LayerNorm") LayerNorm(b, b[64], b[72], a, gamma, beta, 0.5f, Norm<tiling::LayerNormTiling>());
    CASE("LayerNorm with rstd") LayerNorm(b, b[64], b[72], a, gamma, beta, 0.5f, LayerNormPara{4, 16, 16}, {});
    CASE("DeepNorm") DeepNorm(b, c, c[8], a, other, beta, gamma, 3.0f, 0.5f, Norm<tiling::DeepNormTiling>());
    CASE("RmsNorm") RmsNorm(b, a, gamma, 0.5f, Norm<tiling::RmsNormTiling>());
    CASE("LayerNormGrad") LayerNorm(c[64], c, c[8], a, gamma, beta, 0.5f, Norm<tiling::LayerNormTiling>()), LayerNormGrad(b, c[128], other, a, c[8], c, gamma, 0.5f, Norm<tiling::LayerNormGradTiling>()), LayerNormGradBeta(b[64], b[80], c[128], other, Norm<tiling::LayerNormGradBetaTiling>());
    CASE("Welford") { Duplicate(c, 0, 32); for (int row = 0; row < 4; ++row) WelfordUpdate(c, c[16], c, c[16], a[16 * row], {1, 16, 16, 1.0f / (row + 1)}); WelfordFinalizePara para{4, 16, 4, 16, 0, 0, 1.0f / 16, 1.0f / 64}; WelfordFinalize(b, b[8], c, c[16], para); }
    CASE("TopK") TopK<float>(b, As<int32_t>(c), a, {}, {}, 8, {}, {2, 32, 30}), Cast(b[16], As<int32_t>(c), RoundMode::CAST_RINT, 16);
    CASE("the smallest with a NaN") a.SetValue(5, NAN), TopK<float>(c[8], As<int32_t>(c), a, {}, {}, 8, {}, {1, 32, 32}, false), Cast(b, As<int32_t>(c), RoundMode::CAST_RINT, 1);
    CASE("CumSum") CumSum(b, c, a, {4, 16});
    CASE("AscendQuant") AscendQuant(As<int8_t>(c), a, 8.0f, 1.0f, 64), Cast(As<half>(c[64]), As<int8_t>(c), RoundMode::CAST_NONE, 64), Cast(b, As<half>(c[64]), RoundMode::CAST_NONE, 64);
    CASE("AscendDequant of one long row") Cast(As<int32_t>(c), a, RoundMode::CAST_RINT, 64), AscendDequant(b, As<int32_t>(c), gamma, {1, 64, 16});
    CASE("masks that are added") Adds(c, a, 0, 20), Compares(As<uint8_t>(c[64]), c, 1, CMPMODE::GT, 64), Compares(As<uint8_t>(c[72]), c, -1, CMPMODE::LT, 64), Add(As<int32_t>(c[64]), As<int32_t>(c[64]), As<int32_t>(c[72]), 1), Select(b, As<uint8_t>(c[64]), a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 20);
    CASE("DropOut") Compares(As<uint8_t>(c), other, 0, CMPMODE::GT, 64), DropOut(b, a, As<uint8_t>(c), 0.25f, {1, 64, 8});
    CASE("gates") GeGLU(b, a, other, 64), SwiGLU(b[64], a, other, 1.0f, 64), ReGlu(b[128], a, other, 64);
    CASE("Clamp and Hypot") Clamp(b, a, -1.0f, other, 64), Hypot(b[64], a, other, 64), Fma(b[128], a, other, a, 64);
    CASE("Interleave") Interleave(b, b[64], a, other, 64), DeInterleave(b[128], b[192], a, 128);
    CASE("complex numbers") Mul(As<complex64>(b), As<complex64>(a), As<complex64>(other), 32), Abs(b[64], As<complex64>(a), 32);

    CASE("a softmax of garbage") Adds(c, a, 0, 64 - bad), SoftMax(b, c, given, shape);
    CASE("a carry out of garbage") Duplicate(As<int32_t>(c[8]), 1, 1), As<uint8_t>(c).SetValue(1, 0), As<uint8_t>(c).SetValue(bad ? 2 : 0, 0), Add(As<int32_t>(c), As<int32_t>(c), As<int32_t>(c[8]), 1), Select(b, As<uint8_t>(c), a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, std::array<uint64_t, 2>{0xFF00, 0}.data(), 1, {});
    CASE("a softmax past the end") SoftMax(b[192], a, given, {4u + bad, 16, 4u + bad, 16});
    CASE("rows that are not whole blocks") SoftMax(b, a, given, {4, 16u - bad, 4, 16u - bad});
    CASE("a norm before its copy") { DataCopy(c, x, 16); if (!bad) PipeBarrier<PIPE_ALL>(); RmsNorm(b, a, c, 0.5f, Norm<tiling::RmsNormTiling>()); }
    CASE("a softmax one row on") SoftMax(a[16 * bad], a, given, shape);
    CASE("TopK in place") TopK<float>(bad ? a : b, As<int32_t>(c), a, {}, {}, 8, {}, {1, 32, 32});
    CASE("more than a row has") TopK<float>(b, As<int32_t>(c), a, {}, {}, 8 + 32 * bad, {}, {1, 32, 32});
    PipeBarrier<PIPE_ALL>(), DataCopy(y, b, 256);
}
