// Quantization to int8 and back, with one scale for the tensor or one for each column.
#pragma once

#include "matrix.h"

namespace AscendC {
struct DequantParams {
    uint32_t m, n, calCount;
};
enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };
}  // namespace AscendC

namespace sim::rows {
// A scale or an offset: one number, or a tensor of them.
template <typename Given>
Row Factors(Call& call, const Given& given, int64_t first = 0)
{
    if constexpr (std::is_convertible_v<Given, float>)
        return Row(call.columns, float(given));
    else
        return call.Get(given, first, call.columns);
}

inline Number InHalf(Number x) { return {half(x.value), x.shadow}; }

// The chip takes each step in half.
template <typename T, typename Scale, typename Offset>
void Quantize(Call&& call, SIM_TENSOR(int8_t) dst, SIM_TENSOR(T) src, const Scale& scale, const Offset& offset)
{
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row), a = Factors(call, scale), b = Factors(call, offset);
        call.PutRow(dst, row, [&](size_t at) { return InHalf(InHalf(InHalf(x[at]) * InHalf(a[at])) + InHalf(b[at])); });
    }
}

// By default, one row that is a multiple of `calCount` is taken as so many rows.
template <typename T>
Shape RowsToDequantize(AscendC::DequantParams shape, AscendC::DeQuantMode mode)
{
    const uint32_t count = shape.calCount;
    const bool isCut = mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW && shape.m == 1 && count > 0 &&
                       count % kPerBlock<T> == 0 && shape.n % count == 0;
    return isCut ? Shape{shape.n / count, count, count} : Shape{shape.m, count, shape.n};
}

// A row of the result is padded to whole blocks.
template <typename T, typename Scale>
void Dequantize(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(int32_t) src, const Scale& scale)
{
    static_assert(!std::is_same_v<Scale, AscendC::LocalTensor<uint64_t>>, "unsupported: scales packed in uint64_t");
    call.Require(call.pitch % kPerBlock<int32_t> == 0 && call.pitch >= call.columns, "n", call.pitch,
                 "calCount, padded to 32 bytes");
    call.RequireApart(dst, src);
    const int64_t pitch = RoundUp(call.pitch, kPerBlock<T>);
    for (int64_t row = 0; row < call.rows; ++row) {
        const Row x = call.GetRow(src, row), a = Factors(call, scale);
        call.Put(dst, row * pitch, Mapped(x.size(), [&](size_t at) { return x[at] * a[at]; }), pitch);
    }
}

// Each `group` rows share a row of the factors.
template <typename T, typename Factor>
void Widen(Call&& call, SIM_TENSOR(T) dst, SIM_TENSOR(int8_t) src, const Factor& offset, const Factor& scale,
           int64_t group)
{
    for (int64_t row = 0; row < call.rows; ++row) {
        const int64_t first = row / std::max<int64_t>(group, 1) * call.columns;
        const Row x = call.GetRow(src, row), a = Factors(call, scale, first), b = Factors(call, offset, first);
        call.PutRow(dst, row, [&](size_t at) {
            const Number sum = x[at] + b[at];
            return (std::is_same_v<T, half> && IsArchitecture2201() ? InHalf(sum) : sum) * a[at];
        });
    }
}

inline Shape Dense(int64_t count, int64_t columns) { return {columns ? count / columns : 0, columns, columns}; }
}  // namespace sim::rows

#define SIM_QUANTIZE(Parameters, count, columns)                                                                    \
    SIM_ROW_FORMS(                                                                                                  \
        (typename T, bool = false), void, AscendQuant, (SIM_TENSOR(int8_t) dst, SIM_TENSOR(T) src), Parameters,     \
        sim::rows::Quantize(sim::rows::Call::On<T>("AscendQuant", sim::rows::Dense(count, columns), scratch, site), \
                            dst, src, scale, offset))
#define SIM_WIDEN(Factor, group)                                                                                     \
    SIM_ROW_FORMS(                                                                                                   \
        (typename U, typename T, bool isTransposed), void, AscendAntiQuant,                                          \
        (SIM_TENSOR(T) dst, SIM_TENSOR(U) src, Factor offset, Factor scale), (uint32_t rows),                        \
        sim::rows::Widen(                                                                                            \
            sim::rows::Call::On<std::enable_if_t<!isTransposed, T>>(                                                 \
                "AscendAntiQuant", sim::rows::Dense(src.GetSize(), rows ? src.GetSize() / rows : 0), scratch, site), \
            dst, src, offset, scale, group))

// clang-format off
namespace AscendC {
SIM_QUANTIZE((float scale, float offset, uint32_t count), count, count)
SIM_QUANTIZE((float scale, float offset), src.GetSize(), src.GetSize())
SIM_QUANTIZE((SIM_TENSOR(T) scale, std::common_type_t<T> offset, uint32_t columns, uint32_t count), count, columns)
SIM_QUANTIZE((SIM_TENSOR(T) scale, SIM_TENSOR(T) offset, uint32_t columns, uint32_t, uint32_t count), count, columns)
SIM_ROW_FORMS((typename T, typename = void, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW, typename Scale),
              void, AscendDequant,
              (SIM_TENSOR(T) dst, SIM_TENSOR(int32_t) src, const Scale& scale), (DequantParams shape),
              sim::rows::Dequantize(sim::rows::Call::On<T>("AscendDequant", sim::rows::RowsToDequantize<T>(shape, mode),
                                                           scratch, site),
                                    dst, src, scale))
SIM_QUANTIZE((SIM_TENSOR(T) scale, std::common_type_t<T> offset), src.GetSize(), scale.GetSize())
SIM_QUANTIZE((SIM_TENSOR(T) scale, SIM_TENSOR(T) offset), src.GetSize(), scale.GetSize())
SIM_WIDEN(std::common_type_t<T>, rows)
SIM_WIDEN(SIM_TENSOR(T), src.GetSize() / std::max(scale.GetSize(), 1U))
}  // namespace AscendC
// clang-format on
