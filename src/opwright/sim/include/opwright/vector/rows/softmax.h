// Softmax and its relatives. A row's maximum or sum fills a block of its own, unless the configuration says otherwise.
#pragma once

#include "matrix.h"

namespace AscendC {
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};
}  // namespace AscendC

namespace sim::rows {
// With no shape given, the source's own ShapeInfo has it.
template <typename T, bool isNz>
Call SoftmaxCall(const char* name, SIM_TENSOR(T) src, AscendC::SoftMaxShapeInfo info, const Scratch& scratch, Site site)
{
    static_assert(!isNz, "unsupported: softmax in the format NZ");
    if (const AscendC::ShapeInfo own = src.GetShapeInfo(); !info.srcM || !info.srcK) {
        if (!own.shapeDim)
            Fail("bad-parameter", site, "%s needs a SoftMaxShapeInfo, or a source with a ShapeInfo", name);
        const uint32_t pitch = own.shape[own.shapeDim - 1], count = GetShapeSize(own);
        info = {pitch ? count / pitch : 0, pitch, 0, own.originalShape[own.originalShapeDim - 1]};
    }
    const Shape shape{info.srcM, info.oriSrcK ? info.oriSrcK : info.srcK, info.srcK};
    if (std::string_view(name) != "SoftMax" || !IsArchitecture2201()) return Call::On<T>(name, shape, scratch, site);
    return Call::On<T>(name, shape, scratch, site, SoftmaxScratch(shape.rows, shape.pitch, sizeof(T), true));
}

template <typename U>
int64_t WidthOf(const AscendC::SoftmaxConfig& config)
{
    return config.mode == AscendC::SoftmaxMode::SOFTMAX_NORMAL ? kPerBlock<U> : 1;
}

// LogSoftMax takes the logarithm to the base 10, as its page says.
template <typename T, typename U>
void Softmax(Call&& call, SIM_TENSOR(T) dst, const AscendC::LocalTensor<U>* sums, const AscendC::LocalTensor<U>* maxima,
             SIM_TENSOR(T) src, int64_t width, bool takesLog = false)
{
    call.RequireWholeBlocks("srcK");
    if (takesLog) call.RequireApart(dst, src);
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row);
        const Number most = MaxOf(x), sum = SumOf(x.size(), [&](size_t at) { return Exp(x[at] - most); });
        call.PutRow(dst, row, [&](size_t at) {
            const Number share = Exp(x[at] - most) / sum;
            return takesLog ? Number(std::log10(float(share.value)), share.shadow) : share;
        });
        if (sums) {
            call.PutOne(*sums, row, sum, width);
            call.PutOne(*maxima, row, most, width);
        }
    }
}

template <typename T, typename U>
void SoftmaxWithGiven(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(U) sums, SIM_TENSOR(U) maxima, SIM_TENSOR(T) src,
                      int64_t width)
{
    call.RequireWholeBlocks("srcK");
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row);
        const Number sum = call.GetOne(sums, row, width), most = call.GetOne(maxima, row, width);
        call.PutRow(dst, row, [&](size_t at) { return Exp(x[at] - most) / sum; });
    }
}

// One step of a softmax whose rows come in pieces. `factors` rescales what the earlier pieces gave.
template <typename T, typename U>
void SoftmaxStep(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(U) sums, SIM_TENSOR(U) maxima, SIM_TENSOR(T) src,
                 SIM_TENSOR(T) factors, SIM_TENSOR(U) oldSums, SIM_TENSOR(U) oldMaxima, bool updates, int64_t width)
{
    call.RequireWholeBlocks("srcK");
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row);
        const Number before = updates ? call.GetOne(oldMaxima, row, width) : Number(-INFINITY);
        const Number most = Max(before, MaxOf(x));
        Number sum = SumOf(x.size(), [&](size_t at) { return Exp(x[at] - most); });
        if (updates) {
            sum = sum + Exp(before - most) * call.GetOne(oldSums, row, width);
            call.PutOne(factors, row, Exp(before - most), width == 1 ? 1 : kPerBlock<T>);
        }
        call.PutRow(dst, row, [&](size_t at) { return Exp(x[at] - most); });
        call.PutOne(sums, row, sum, width);
        call.PutOne(maxima, row, most, width);
    }
}

template <typename T>
void SoftmaxGradient(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(T) gradient, SIM_TENSOR(T) src, bool onlySums)
{
    call.RequireWholeBlocks("srcK");
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row dy = call.GetRow(gradient, row), y = call.GetRow(src, row);
        const Number sum = SumOf(y.size(), [&](size_t at) { return dy[at] * y[at]; });
        if (onlySums)
            call.PutOne(dst, row, sum, kPerBlock<T>);
        else
            call.PutRow(dst, row, [&](size_t at) { return (dy[at] - sum) * y[at]; });
    }
}
}  // namespace sim::rows

#define SIM_SOFTMAX_OPTIONS \
    bool = false, bool = false, bool isNz = false, SIM_OPTION(SoftmaxConfig) config = SOFTMAX_DEFAULT_CFG
#define SIM_SOFTMAX_SHAPE const tiling::SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}
#define SIM_SOFTMAX_CALL(Name, T, isNz) sim::rows::SoftmaxCall<T, isNz>(#Name, src, shape, scratch, site)

// clang-format off
namespace AscendC {
SIM_ROW_FORMS((typename = void, SIM_SOFTMAX_OPTIONS, typename T, typename U), void, SoftMax,
              (SIM_TENSOR(T) dst, SIM_TENSOR(U) sums, SIM_TENSOR(U) maxima, SIM_TENSOR(T) src), (SIM_SOFTMAX_SHAPE),
              sim::rows::Softmax(SIM_SOFTMAX_CALL(SoftMax, T, isNz), dst, &sums, &maxima, src,
                                 sim::rows::WidthOf<U>(config)))
SIM_ROW_FORMS((typename T, bool = false, bool = false, SIM_OPTION(SoftmaxConfig) = SOFTMAX_DEFAULT_CFG), void, SoftMax,
              (SIM_TENSOR(T) dst, SIM_TENSOR(T) src), (SIM_SOFTMAX_SHAPE),
              sim::rows::Softmax<T, T>(SIM_SOFTMAX_CALL(SoftMax, T, false), dst, nullptr, nullptr, src, 0))
SIM_ROW_FORMS((typename T, bool = false, bool isNz = false), void, LogSoftMax,
              (SIM_TENSOR(T) dst, SIM_TENSOR(T) sums, SIM_TENSOR(T) maxima, SIM_TENSOR(T) src),
              (const tiling::LogSoftMaxTiling&, const SoftMaxShapeInfo& shape = {}),
              sim::rows::Softmax(SIM_SOFTMAX_CALL(LogSoftMax, T, isNz), dst, &sums, &maxima, src,
                                 sim::rows::kPerBlock<T>, true))
SIM_ROW_FORMS((typename = void, SIM_SOFTMAX_OPTIONS, typename T, typename U), void, SimpleSoftMax,
              (SIM_TENSOR(T) dst, SIM_TENSOR(U) sums, SIM_TENSOR(U) maxima, SIM_TENSOR(T) src), (SIM_SOFTMAX_SHAPE),
              sim::rows::SoftmaxWithGiven(SIM_SOFTMAX_CALL(SimpleSoftMax, T, isNz), dst, sums, maxima, src,
                                          sim::rows::WidthOf<U>(config)))
SIM_ROW_FORMS((typename = void, bool updates = false, SIM_SOFTMAX_OPTIONS, typename T, typename U), void, SoftmaxFlashV2,
              (SIM_TENSOR(T) dst, SIM_TENSOR(U) sums, SIM_TENSOR(U) maxima, SIM_TENSOR(T) src, SIM_TENSOR(T) factors,
               SIM_TENSOR(U) oldSums, SIM_TENSOR(U) oldMaxima), (SIM_SOFTMAX_SHAPE),
              sim::rows::SoftmaxStep(SIM_SOFTMAX_CALL(SoftmaxFlashV2, T, isNz), dst, sums, maxima, src, factors, oldSums,
                                     oldMaxima, updates, sim::rows::WidthOf<U>(config)))
SIM_ROW_FORMS((typename T, bool = false, bool isNz = false), void, SoftmaxGrad,
              (SIM_TENSOR(T) dst, SIM_TENSOR(T) gradient, SIM_TENSOR(T) src),
              (const tiling::SoftMaxTiling&, bool onlySums = false, const SoftMaxShapeInfo& shape = {}),
              sim::rows::SoftmaxGradient(SIM_SOFTMAX_CALL(SoftmaxGrad, T, isNz), dst, gradient, src, onlySums))
SIM_ROW_FORMS((typename T, bool = false, bool isNz = false), void, SoftmaxGradFront,
              (SIM_TENSOR(T) dst, SIM_TENSOR(T) gradient, SIM_TENSOR(T) src), (SIM_SOFTMAX_SHAPE),
              sim::rows::SoftmaxGradient(SIM_SOFTMAX_CALL(SoftmaxGrad, T, isNz), dst, gradient, src, true))
// clang-format on

// Fills each row whose maximum has the bits `from`, and tells whether there is one.
template <typename T, typename U, bool isNz = false, uint8_t isDense = 0>
bool AdjustSoftMaxRes(SIM_TENSOR(T) rows, SIM_TENSOR(U) maxima, uint32_t from, std::common_type_t<T> to,
                      const SoftMaxShapeInfo& shape, SIM_SITE)
{
    static_assert(!isNz, "unsupported: softmax in the format NZ");
    bool isFound = false;
    for (uint32_t row = 0; row < shape.srcM; ++row) {
        const U most = maxima.GetValue(row * (isDense ? 1 : sim::rows::kPerBlock<U>), site);
        if (sim::BitCast<uint32_t>(most) != sim::BitCast<uint32_t>(sim::BitCast<U>(from))) continue;
        Duplicate(rows[row * shape.srcK], to, shape.srcK, site);
        isFound = true;
    }
    return isFound;
}
}  // namespace AscendC
