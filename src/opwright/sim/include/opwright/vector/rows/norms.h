// LayerNorm, RmsNorm, their parts and their gradients. A row's mean or variance takes one element.
#pragma once

#include "matrix.h"

namespace AscendC {
struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
inline constexpr LayerNormConfig LNCFG_NORM;
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
inline constexpr NormalizeConfig NLCFG_NORM;
struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
using NormalizePara = LayerNormPara;

struct WelfordUpdateConfig {
    bool isInplace = false;
};
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG;
struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};
struct WelfordFinalizeConfig {
    bool isCorrection = false;
};
inline constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG;
struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection;
};
}  // namespace AscendC

namespace sim::rows {
template <typename Tiling>
Shape NormShape(const Tiling& tiling)
{
    return {int64_t(tiling.bLength) * tiling.sLength, tiling.originalHLength, tiling.hLength};
}
inline Shape NormShape(const AscendC::LayerNormPara& para)
{
    return {para.aLength, para.rLength, para.rLengthWithPadding};
}

struct Moments {
    Number mean, variance;
};
inline Moments MomentsOf(const Row& x)
{
    const Number mean = SumOf(x.size(), [&](size_t at) { return x[at]; }) / x.size();
    return {mean, SumOf(x.size(), [&](size_t at) { return (x[at] - mean) * (x[at] - mean); }) / x.size()};
}

// The scale and the shift, either of which may be left out.
struct Affine {
    template <typename U>
    Affine(Call& call, SIM_TENSOR(U) gamma, SIM_TENSOR(U) beta, bool hasGamma = true, bool hasBeta = true)
        : gamma(hasGamma && call.rows ? call.GetRow(gamma) : Row(call.columns, 1)),
          beta(hasBeta && call.rows ? call.GetRow(beta) : Row(call.columns))
    {
        call.RequireWholeBlocks("the length of a row");
    }
    template <typename T>
    void Put(Call& call, SIM_TENSOR(T) dst, int64_t row, const Row& x, Moments moments, double epsilon) const
    {
        const Number scale = Rsqrt(moments.variance + epsilon);
        call.PutRow(dst, row, [&](size_t at) { return (x[at] - moments.mean) * scale * gamma[at] + beta[at]; });
    }
    Row gamma, beta;
};

template <typename T, typename S, typename U>
void LayerNorm(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(S) means, SIM_TENSOR(S) spreads, SIM_TENSOR(T) src,
               SIM_TENSOR(U) gamma, SIM_TENSOR(U) beta, double epsilon, AscendC::LayerNormConfig config)
{
    const Affine affine(call, gamma, beta, !config.isNoGamma, !config.isNoBeta);
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row);
        const Moments moments = MomentsOf(x);
        affine.Put(call, dst, row, x, moments, epsilon);
        if (config.isOnlyOutput) continue;
        call.PutOne(means, row, moments.mean);
        call.PutOne(spreads, row, config.isOutputRstd ? Rsqrt(moments.variance + epsilon) : moments.variance);
    }
}

template <typename T, typename U>
void Normalize(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(float) scales, SIM_TENSOR(float) means,
               SIM_TENSOR(float) variances, SIM_TENSOR(T) src, SIM_TENSOR(U) gamma, SIM_TENSOR(U) beta, double epsilon,
               AscendC::NormalizeConfig config)
{
    call.RequireApart(dst, src);
    const Affine affine(call, gamma, beta, !config.isNoGamma, !config.isNoBeta);
    for (int64_t row = 0; row < call.rows; ++row) {
        const Moments moments{call.GetOne(means, row), call.GetOne(variances, row)};
        affine.Put(call, dst, row, call.GetRow(src, row), moments, epsilon);
        call.PutOne(scales, row, Rsqrt(moments.variance + epsilon));
    }
}

// Its page calls the third result the reciprocal deviation, but the implementation and its example give the variance.
template <typename T>
void DeepNorm(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(T) means, SIM_TENSOR(T) variances, SIM_TENSOR(T) src,
              SIM_TENSOR(T) added, SIM_TENSOR(T) beta, SIM_TENSOR(T) gamma, double alpha, double epsilon)
{
    call.Require(call.pitch <= 2040, "hLength", call.pitch, "at most 2040");
    const Affine affine(call, gamma, beta);
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row a = call.GetRow(src, row), b = call.GetRow(added, row);
        const Row x = Mapped(a.size(), [&](size_t at) { return alpha * a[at] + b[at]; });
        const Moments moments = MomentsOf(x);
        affine.Put(call, dst, row, x, moments, epsilon);
        call.PutOne(means, row, moments.mean);
        call.PutOne(variances, row, moments.variance);
    }
}

template <typename T>
void RmsNorm(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(T) src, SIM_TENSOR(T) gamma, double epsilon)
{
    call.RequireApart(dst, gamma);
    const Affine affine(call, gamma, gamma, true, false);
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row);
        affine.Put(call, dst, row, x, {0, SumOf(x.size(), [&](size_t at) { return x[at] * x[at]; }) / x.size()},
                   epsilon);
    }
}

template <typename T>
void LayerNormGradient(Call&& call, SIM_TENSOR(T) dx, SIM_TENSOR(T) normalised, SIM_TENSOR(T) gradient,
                       SIM_TENSOR(T) src, SIM_TENSOR(T) variances, SIM_TENSOR(T) means, SIM_TENSOR(T) gamma,
                       double epsilon)
{
    const Affine affine(call, gamma, gamma, true, false);
    const size_t count = call.columns;
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row), dy = call.GetRow(gradient, row);
        const Number mean = call.GetOne(means, row), scale = Rsqrt(call.GetOne(variances, row) + epsilon);
        const Row z = Mapped(count, [&](size_t at) { return (x[at] - mean) * scale; });
        const Row dz = Mapped(count, [&](size_t at) { return dy[at] * affine.gamma[at]; });
        const Number along = SumOf(count, [&](size_t at) { return dz[at] * z[at]; }) / count;
        const Number shift = SumOf(count, [&](size_t at) { return dz[at] - along * z[at]; }) / count;
        call.PutRow(dx, row, [&](size_t at) { return (dz[at] - along * z[at] - shift) * scale; });
        call.PutRow(normalised, row, [&](size_t at) { return z[at]; });
    }
}

template <typename T>
void AffineGradient(Call&& call, SIM_TENSOR(T) dGamma, SIM_TENSOR(T) dBeta, SIM_TENSOR(T) normalised,
                    SIM_TENSOR(T) gradient)
{
    call.RequireWholeBlocks("hLength");
    Row ofGamma(call.columns), ofBeta(call.columns);
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row z = call.GetRow(normalised, row), dy = call.GetRow(gradient, row);
        for (size_t at = 0; at < z.size(); ++at) {
            ofGamma[at] = ofGamma[at] + dy[at] * z[at];
            ofBeta[at] = ofBeta[at] + dy[at];
        }
    }
    if (call.rows) {
        call.Put(dGamma, 0, ofGamma, call.pitch);
        call.Put(dBeta, 0, ofBeta, call.pitch);
    }
}

// Each lane has a mean and a sum of squared deviations of its own. With `copiesRest`, the idle lanes are copied.
template <typename T>
void WelfordStep(Call&& call, SIM_TENSOR(float) means, SIM_TENSOR(float) squares, SIM_TENSOR(float) oldMeans,
                 SIM_TENSOR(float) oldSquares, SIM_TENSOR(T) src, double share, bool copiesRest)
{
    call.RequireWholeBlocks("abLength");
    call.Require(call.rows <= 1, "rnLength", call.rows, "1");
    if (!call.rows) return;
    const Row x = call.GetRow(src);
    const int64_t count = copiesRest ? call.pitch : call.columns;
    Row mean = call.Get(oldMeans, 0, count), square = call.Get(oldSquares, 0, count);
    for (size_t at = 0; at < x.size(); ++at) {
        const Number step = x[at] - mean[at];
        mean[at] = mean[at] + step * share;
        square[at] = square[at] + step * (x[at] - mean[at]);
    }
    call.Put(means, 0, mean);
    call.Put(squares, 0, square);
}

inline void WelfordJoin(Call&& call, SIM_TENSOR(float) mean, SIM_TENSOR(float) variance, SIM_TENSOR(float) means,
                        SIM_TENSOR(float) squares, const AscendC::LocalTensor<int32_t>* given,
                        const AscendC::WelfordFinalizePara& para, bool corrects)
{
    call.RequireWholeBlocks("abLength");
    if (!call.rows) return;
    const bool isEven = !given && (!para.tailCount || !para.tailCountLength);
    const auto stated = [&](size_t at) {
        if (isEven) return para.rnLength;
        return at < para.headCountLength ? para.headCount : para.tailCount;
    };
    const Row m = call.GetRow(means);
    const Row s = call.GetRow(squares);
    const Row n = given ? call.GetRow(*given) : Mapped(m.size(), stated);
    const Number whole = SumOf(m.size(), [&](size_t at) { return m[at] * (isEven ? para.abRec : n[at] * para.rRec); });
    const Number spread = SumOf(m.size(), [&](size_t at) { return s[at] + n[at] * (m[at] - whole) * (m[at] - whole); });
    call.PutOne(mean, 0, whole);
    call.PutOne(variance, 0, spread * (corrects ? para.rRecWithCorrection : para.rRec));
}
}  // namespace sim::rows

#define SIM_NORM_CALL(Name, shape) sim::rows::Call::On<T>(#Name, sim::rows::NormShape(shape), scratch, site)
#define SIM_WELFORD_JOIN(counts, ...)                                                                                  \
    SIM_ROW_FORMS((bool = false, SIM_OPTION(WelfordFinalizeConfig) config = WFFINALIZE_DEFAULT_CFG), void,             \
                  WelfordFinalize,                                                                                     \
                  (SIM_TENSOR(float) mean, SIM_TENSOR(float) variance, SIM_TENSOR(float) means,                        \
                   SIM_TENSOR(float) squares, ##__VA_ARGS__),                                                          \
                  (const WelfordFinalizePara& para),                                                                   \
                  sim::rows::WelfordJoin(                                                                              \
                      sim::rows::Call::On<float>("WelfordFinalize", {1, para.abLength, para.abLength}, scratch, site), \
                      mean, variance, means, squares, counts, para, config.isCorrection))

// clang-format off
namespace AscendC {
SIM_ROW_FORMS((typename T, bool = false), void, LayerNorm,
              (SIM_TENSOR(T) dst, SIM_TENSOR(T) means, SIM_TENSOR(T) variances, SIM_TENSOR(T) src, SIM_TENSOR(T) gamma,
               SIM_TENSOR(T) beta), (std::common_type_t<T> epsilon, const tiling::LayerNormTiling& shape),
              sim::rows::LayerNorm(SIM_NORM_CALL(LayerNorm, shape), dst, means, variances, src, gamma, beta, epsilon,
                                   {false, false, false, false}))
SIM_ROW_FORMS((typename U, typename T, bool = false, SIM_OPTION(LayerNormConfig) config = LNCFG_NORM), void, LayerNorm,
              (SIM_TENSOR(T) dst, SIM_TENSOR(float) means, SIM_TENSOR(float) spreads, SIM_TENSOR(T) src,
               SIM_TENSOR(U) gamma, SIM_TENSOR(U) beta, float epsilon),
              (const LayerNormPara& shape, const tiling::LayerNormSeparateTiling&),
              sim::rows::LayerNorm(SIM_NORM_CALL(Normalize, shape), dst, means, spreads, src, gamma, beta, epsilon, config))
SIM_ROW_FORMS((typename U, typename T, bool = false, SIM_OPTION(NormalizeConfig) config = NLCFG_NORM), void, Normalize,
              (SIM_TENSOR(T) dst, SIM_TENSOR(float) scales, SIM_TENSOR(float) means, SIM_TENSOR(float) variances,
               SIM_TENSOR(T) src, SIM_TENSOR(U) gamma, SIM_TENSOR(U) beta), (float epsilon, const NormalizePara& shape),
              sim::rows::Normalize(SIM_NORM_CALL(Normalize, shape), dst, scales, means, variances, src, gamma, beta,
                                   epsilon, config))
SIM_ROW_FORMS((typename T, bool = false, bool = false), void, DeepNorm,
              (SIM_TENSOR(T) dst, SIM_TENSOR(T) means, SIM_TENSOR(T) variances, SIM_TENSOR(T) src, SIM_TENSOR(T) added,
               SIM_TENSOR(T) beta, SIM_TENSOR(T) gamma),
              (std::common_type_t<T> alpha, std::common_type_t<T> epsilon, const tiling::DeepNormTiling& shape),
              sim::rows::DeepNorm(SIM_NORM_CALL(DeepNorm, shape), dst, means, variances, src, added, beta, gamma, alpha,
                                  epsilon))
SIM_ROW_FORMS((typename T, bool = false), void, RmsNorm, (SIM_TENSOR(T) dst, SIM_TENSOR(T) src, SIM_TENSOR(T) gamma),
              (std::common_type_t<T> epsilon, const tiling::RmsNormTiling& shape),
              sim::rows::RmsNorm(SIM_NORM_CALL(RmsNorm, shape), dst, src, gamma, epsilon))
SIM_ROW_FORMS((typename T, bool = false), void, LayerNormGrad,
              (SIM_TENSOR(T) dx, SIM_TENSOR(T) normalised, SIM_TENSOR(T) gradient, SIM_TENSOR(T) src,
               SIM_TENSOR(T) variances, SIM_TENSOR(T) means, SIM_TENSOR(T) gamma),
              (std::common_type_t<T> epsilon, const tiling::LayerNormGradTiling& shape),
              sim::rows::LayerNormGradient(SIM_NORM_CALL(LayerNormGrad, shape), dx, normalised, gradient, src, variances,
                                           means, gamma, epsilon))
SIM_ROW_FORMS((typename T, bool = false), void, LayerNormGradBeta,
              (SIM_TENSOR(T) dGamma, SIM_TENSOR(T) dBeta, SIM_TENSOR(T) normalised, SIM_TENSOR(T) gradient),
              (const tiling::LayerNormGradBetaTiling& shape),
              sim::rows::AffineGradient(SIM_NORM_CALL(LayerNormGradBeta, shape), dGamma, dBeta, normalised, gradient))
SIM_ROW_FORMS((typename T, typename U, bool = false, SIM_OPTION(WelfordUpdateConfig) config = WFUPDATE_DEFAULT_CFG), void,
              WelfordUpdate,
              (SIM_TENSOR(U) means, SIM_TENSOR(U) squares, SIM_TENSOR(U) oldMeans, SIM_TENSOR(U) oldSquares,
               SIM_TENSOR(T) src), (const WelfordUpdateParam& para),
              sim::rows::WelfordStep(sim::rows::Call::On<T>("WelfordUpdate",
                                                            {para.rnLength, para.abComputeLength, para.abLength},
                                                            scratch, site),
                                     means, squares, oldMeans, oldSquares, src, para.nRec, config.isInplace))
SIM_WELFORD_JOIN(nullptr)
SIM_WELFORD_JOIN(&counts, SIM_TENSOR(int32_t) counts)
}  // namespace AscendC
// clang-format on
