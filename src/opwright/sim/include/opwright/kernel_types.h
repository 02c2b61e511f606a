// The names of a kernel's element types.
#pragma once

#include "numbers.h"

using half = sim::Float16<5>;
using float16_t = half;
using float32_t = float;
using bfloat16_t = sim::Float16<8>;

// These can be moved and converted, but not computed with. In the last four, a byte holds two numbers.
using hifloat8_t = sim::SmallNumber<sim::Small::kHiFloat8>;
using fp8_e4m3fn_t = sim::SmallNumber<sim::Small::kE4M3>;
using fp8_e5m2_t = sim::SmallNumber<sim::Small::kE5M2>;
using fp8_e8m0_t = sim::SmallNumber<sim::Small::kE8M0>;
using fp4x2_e2m1_t = sim::SmallNumber<sim::Small::kE2M1>;
using fp4x2_e1m2_t = sim::SmallNumber<sim::Small::kE1M2>;
using int4x2_t = sim::SmallNumber<sim::Small::kInt4>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;

namespace AscendC {
using int4b_t = sim::SmallNumber<sim::Small::kInt4, true>;
using sim::Complex;
}  // namespace AscendC
#if __NPU_ARCH__ == 3510  // a kernel for another chip may give these names a meaning of its own
using complex32 = AscendC::Complex<half>;
using complex64 = AscendC::Complex<float>;
#endif

namespace sim {
// The bytes that `count` elements of a tensor take. A tensor of int4x2_t counts its pairs, and the others their
// numbers.
template <typename T>
constexpr bool kIsHalfByte =
    std::is_same_v<T, AscendC::int4b_t> || std::is_same_v<T, fp4x2_e2m1_t> || std::is_same_v<T, fp4x2_e1m2_t>;
template <typename T>
constexpr int64_t SizeOf(int64_t count)
{
    return kIsHalfByte<T> ? count / 2 : count * int64_t(sizeof(T));
}
template <typename T>
constexpr int64_t CountIn(int64_t bytes)
{
    return kIsHalfByte<T> ? bytes * 2 : bytes / int64_t(sizeof(T));
}
}  // namespace sim

// The type of each number in ge::DataType.
template <int number>
struct TypeFromId {
    using type = void;
};
#define SIM_TYPE_FROM_ID(number, ...) \
    template <>                       \
    struct TypeFromId<number> {       \
        using type = __VA_ARGS__;     \
    };
// clang-format off
SIM_TYPE_FROM_ID(0, float) SIM_TYPE_FROM_ID(1, half) SIM_TYPE_FROM_ID(2, int8_t) SIM_TYPE_FROM_ID(3, int32_t)
SIM_TYPE_FROM_ID(4, uint8_t) SIM_TYPE_FROM_ID(6, int16_t) SIM_TYPE_FROM_ID(7, uint16_t) SIM_TYPE_FROM_ID(8, uint32_t)
SIM_TYPE_FROM_ID(9, int64_t) SIM_TYPE_FROM_ID(10, uint64_t) SIM_TYPE_FROM_ID(11, double) SIM_TYPE_FROM_ID(12, bool)
SIM_TYPE_FROM_ID(16, sim::Complex<float>) SIM_TYPE_FROM_ID(27, bfloat16_t) SIM_TYPE_FROM_ID(29, AscendC::int4b_t)
SIM_TYPE_FROM_ID(33, sim::Complex<half>) SIM_TYPE_FROM_ID(34, hifloat8_t) SIM_TYPE_FROM_ID(35, fp8_e5m2_t)
SIM_TYPE_FROM_ID(36, fp8_e4m3fn_t) SIM_TYPE_FROM_ID(37, fp8_e8m0_t) SIM_TYPE_FROM_ID(40, fp4x2_e2m1_t)
SIM_TYPE_FROM_ID(41, fp4x2_e1m2_t);
// clang-format on
