// The functions on rows that pick, pad or add up their elements.
#pragma once

#include <numeric>

#include "../sorting.h"
#include "matrix.h"

namespace AscendC {
struct TopKInfo {
    int32_t outter = 1, inner, n;  // the rows, their padded length and their length
};
inline constexpr TopKConfig defaultTopKConfig;

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};
struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};

struct DropOutShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
using SelectWithBytesMaskShapeInfo = DropOutShapeInfo;

struct PadParams {
    PadParams(uint16_t leftPad = 0, uint16_t rightPad = 0, int32_t padValue = 0)
        : leftPad(leftPad), rightPad(rightPad), padValue(padValue)
    {
    }
    uint16_t leftPad, rightPad;
    int32_t padValue;
};
using UnPadParams = PadParams;
}  // namespace AscendC

namespace sim::rows {
// NaN comes first, and equal elements keep their order. It works on bytes, since a double does not hold every 64-bit
// integer.
template <typename T>
void TopK(Call&& call, SIM_TENSOR(T) values, SIM_TENSOR(int32_t) indices, SIM_TENSOR(T) src,
          const AscendC::LocalTensor<int32_t>* given, const AscendC::LocalTensor<bool>* finished, int64_t k,
          bool isSmall, bool falls)
{
    call.Require(call.pitch % kRunLength == 0 && call.pitch >= call.columns, "inner", call.pitch, "n, padded to 32");
    call.Require(!isSmall || call.pitch == kRunLength, "inner", call.pitch, "32 in the mode TOPK_NSMALL");
    if (k < 1 || k > call.columns) return call.Require(!call.rows, "k", k, "from 1 to n");
    call.RequireApart(values, src);
    call.RequireApart(indices, src);
    const int64_t pitch = isSmall ? k : RoundUp(k, kPerBlock<T>);
    const int64_t indexPitch = isSmall ? k : RoundUp(k, kPerBlock<int32_t>);
    for (int64_t row = 0; row < call.rows; ++row) {
        const Bytes x = call.GetBytes(src.at, row * call.pitch, call.columns);
        std::vector<int64_t> order = OrderOf(x, sizeof(T), falls, Rises<T>);
        std::stable_partition(order.begin(), order.end(), [&](int64_t at) { return std::isnan(double(x.Get<T>(at))); });
        const Row places = given ? call.Get(*given, isSmall ? row * call.pitch : 0, call.columns)
                                 : Mapped(call.columns, [](size_t at) { return double(at); });
        const bool isFinished = finished && call.GetOne(*finished, row).value;
        const uint16_t doubt = x.ShadowOf(0, x.Size());  // any element might have been among the first
        Bytes best(pitch * sizeof(T));
        for (int64_t at = 0; at < pitch; ++at) {
            if (at < k) best.CopyItem(at, x, order[at], sizeof(T));
            best.Taint(at, sizeof(T), at < k ? doubt : call.Garbage("leaves the padding of its rows undefined"));
        }
        call.PutBytes(values.at, row * pitch, best);
        const auto index = [&](size_t at) {
            return isFinished ? Number(call.columns) : places[order[at]] + Number(0, doubt);
        };
        call.Put(indices, row * indexPitch, Mapped(k, index), indexPitch);
    }
}

// Each sum is rounded to float, in which the chip keeps it.
template <typename T>
void RunningSums(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(T) lastRow, SIM_TENSOR(T) src, AscendC::CumSumConfig config)
{
    call.RequireWholeBlocks("inner");
    Row sums;
    for (int64_t row = 0; row < call.rows; ++row) {
        Row x = call.GetRow(src, row);
        for (size_t at = 0; at < x.size(); ++at) {
            if (config.isLastAxis ? at > 0 : row > 0) x[at] = x[at] + (config.isLastAxis ? x[at - 1] : sums[at]);
            x[at].value = float(x[at].value);
        }
        call.Put(dst, row * call.pitch, x);
        sums = x;
    }
    if (config.outputLastRow && call.rows) call.Put(lastRow, 0, sums);
}

// The mask has a byte for each element, or a bit if its rows are shorter than the source's.
template <typename T, typename U, typename Choose>
void ByMask(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(T) src, SIM_TENSOR(U) mask, int64_t maskPitch, Choose choose)
{
    const bool inBits = maskPitch < call.columns;
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row);
        const Row flags = call.Get(mask, row * maskPitch, inBits ? UnitsFor(call.columns, 8) : call.columns);
        call.PutRow(dst, row, [&](size_t at) {
            const Number flag = flags[inBits ? at / 8 : at];
            const Number chosen = choose(inBits ? int(flag.value) >> at % 8 & 1 : flag.value != 0, x[at]);
            return Joined(chosen.value, chosen, flag);
        });
    }
}

// Rows of whole blocks keep their length, and the padding takes the place of their last elements.
template <typename T>
void Pad(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(T) src, const AscendC::PadParams& padding)
{
    const int64_t pitch = RoundUp(call.pitch, kPerBlock<T>), kept = pitch - padding.leftPad - padding.rightPad;
    const bool isWhole = pitch == call.pitch;
    if (kept < 0 || (isWhole ? padding.leftPad != 0 : kept != call.pitch))
        return call.Require(false, "rightPad", padding.rightPad, "what fills a row up to whole blocks");
    for (int64_t row = 0; row < call.rows; ++row) {
        Row x = call.Get(src, row * call.pitch, kept);
        x.insert(x.begin(), padding.leftPad, padding.padValue);
        x.resize(pitch, padding.padValue);
        call.Put(dst, row * pitch, x);
    }
}

template <typename T>
void Unpad(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(T) src, int64_t dropped)
{
    call.RequireWholeBlocks("srcWidth");
    if (dropped < 1 || dropped >= kPerBlock<T>) return call.Require(false, "rightPad", dropped, "less than a block");
    for (int64_t row = 0; row < call.rows; ++row)
        call.Put(dst, row * (call.pitch - dropped), call.Get(src, row * call.pitch, call.pitch - dropped));
}
}  // namespace sim::rows

#define SIM_MASKED_ROWS(Name, ...)                                                                                  \
    sim::rows::ByMask(                                                                                              \
        sim::rows::Call::On<T>(#Name, {shape.firstAxis, shape.srcLastAxis, shape.srcLastAxis}, scratch, site), dst, \
        src, mask, shape.maskLastAxis, [&](bool isSet, sim::rows::Number x) { return __VA_ARGS__; })
#define SIM_PADDED_ROWS(Name) \
    sim::rows::Call::On<T>(#Name, {shape.srcHeight, shape.srcWidth, shape.srcWidth}, scratch, site)

// clang-format off
namespace AscendC {
SIM_ROW_FORMS((typename T, bool hasIndices = false, bool hasFinished = false, bool = false,
               TopKMode mode = TopKMode::TOPK_NORMAL, SIM_OPTION(TopKConfig) config = defaultTopKConfig), void, TopK,
              (SIM_TENSOR(T) values, SIM_TENSOR(int32_t) indices, SIM_TENSOR(T) src, SIM_TENSOR(int32_t) given,
               SIM_TENSOR(bool) finished),
              (int32_t k, const tiling::TopkTiling&, const TopKInfo& shape, bool isLargest = true),
              sim::rows::TopK(sim::rows::Call::On<T>("TopK", {shape.outter, shape.n, shape.inner}, scratch, site),
                              values, indices, src, hasIndices ? &given : nullptr, hasFinished ? &finished : nullptr, k,
                              mode == TopKMode::TOPK_NSMALL,
                              config.order == TopKOrder::UNSET ? isLargest : config.order == TopKOrder::LARGEST))
SIM_ROW_FORMS((typename T, SIM_OPTION(CumSumConfig) config = defaultCumSumConfig), void, CumSum,
              (SIM_TENSOR(T) dst, SIM_TENSOR(T) lastRow, SIM_TENSOR(T) src), (const CumSumInfo& shape),
              sim::rows::RunningSums(sim::rows::Call::On<T>("CumSum", {shape.outter, shape.inner, shape.inner}, scratch, site),
                                     dst, lastRow, src, config))
SIM_ROW_FORMS((typename T, bool = false, uint32_t = 0), void, DropOut,
              (SIM_TENSOR(T) dst, SIM_TENSOR(T) src, SIM_TENSOR(uint8_t) mask), (float kept, const DropOutShapeInfo& shape),
              SIM_MASKED_ROWS(DropOut, isSet ? x * double(1 / kept) : sim::rows::Number()))
#define SIM_SELECT_BY_BYTES(Name)                                                                            \
    SIM_ROW_FORMS((typename T, typename U, bool = true), void, Name,                                         \
                  (SIM_TENSOR(T) dst, SIM_TENSOR(T) src, std::common_type_t<T> scalar, SIM_TENSOR(U) mask),  \
                  (const SelectWithBytesMaskShapeInfo& shape),                                               \
                  SIM_MASKED_ROWS(SelectWithBytesMask, isSet ? sim::rows::Number(scalar) : x))               \
    SIM_ROW_FORMS((typename T, typename U, bool = true), void, Name,                                         \
                  (SIM_TENSOR(T) dst, std::common_type_t<T> scalar, SIM_TENSOR(T) src, SIM_TENSOR(U) mask),  \
                  (const SelectWithBytesMaskShapeInfo& shape),                                               \
                  SIM_MASKED_ROWS(SelectWithBytesMask, isSet ? x : sim::rows::Number(scalar)))
SIM_SELECT_BY_BYTES(Select)
SIM_SELECT_BY_BYTES(SelectWithBytesMask)
SIM_ROW_FORMS((typename T), void, Pad, (SIM_TENSOR(T) dst, SIM_TENSOR(T) src, const PadParams& padding),
              (const tiling::PadTiling& shape), sim::rows::Pad(SIM_PADDED_ROWS(Pad), dst, src, padding))
SIM_ROW_FORMS((typename T), void, UnPad, (SIM_TENSOR(T) dst, SIM_TENSOR(T) src, const UnPadParams& padding),
              (const tiling::UnPadTiling& shape), sim::rows::Unpad(SIM_PADDED_ROWS(UnPad), dst, src, padding.rightPad))
}  // namespace AscendC
// clang-format on
