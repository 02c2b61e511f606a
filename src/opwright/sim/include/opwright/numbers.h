// half, bfloat16_t and the smaller numbers, and conversion in each rounding mode.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "complex.h"

namespace AscendC {
enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID,
    UNKNOWN
};
}

namespace sim {
using AscendC::RoundMode;

template <typename To, typename From>
To BitCast(From from)
{
    To to{};
    std::memcpy(static_cast<void*>(&to), &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

long double RoundToInteger(long double value, RoundMode mode);
// To `digits` significant bits, in steps of no less than 2^lowestBit.
long double RoundToDigits(long double value, int digits, int lowestBit, RoundMode mode);

// A 16-bit float. Scalar arithmetic on it goes through float.
template <int ExponentBits>
struct Float16 {
    static constexpr int kDigits = 16 - ExponentBits, kBias = (1 << (ExponentBits - 1)) - 1;
    static constexpr int kLowestBit = 2 - kBias - kDigits;
    static constexpr uint16_t kInfinity = ((1 << ExponentBits) - 1) << (kDigits - 1);
    uint16_t bits;

    Float16() = default;
    template <typename T, std::enable_if_t<std::is_convertible_v<T, double>, int> = 0>
    constexpr Float16(T value) : bits(Encode(static_cast<double>(value)))
    {
    }

    constexpr operator float() const
    {
        const int size = bits & 0x7FFF, exponent = size >> (kDigits - 1), fraction = size & ((1 << (kDigits - 1)) - 1);
        const double value = size > kInfinity    ? std::numeric_limits<double>::quiet_NaN()
                             : size == kInfinity ? std::numeric_limits<double>::infinity()
                             : exponent == 0     ? fraction * Power(kLowestBit)
                                                 : (fraction + (1 << (kDigits - 1))) * Power(kLowestBit + exponent - 1);
        return static_cast<float>(bits >> 15 ? -value : value);
    }
    constexpr Float16 operator-() const { return -static_cast<float>(*this); }
    Float16& operator+=(float other) { return *this = *this + other; }
    Float16& operator-=(float other) { return *this = *this - other; }
    Float16& operator*=(float other) { return *this = *this * other; }
    Float16& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr double Power(int exponent) { return __builtin_bit_cast(double, uint64_t(exponent + 1023) << 52); }
    static constexpr uint16_t Encode(double value)
    {
        const uint64_t wide = __builtin_bit_cast(uint64_t, value);
        const uint16_t sign = wide >> 63 << 15;
        const int exponent = int(wide >> 52 & 0x7FF) - 1023;
        if (value != value) return kInfinity | 1 << (kDigits - 2);
        if (exponent > kBias) return sign | kInfinity;
        const int kept = exponent < 1 - kBias ? 1 - kBias : exponent;
        const double steps = (sign ? -value : value) * Power(kDigits - 1 - kept) + Power(52) - Power(52);  // to even
        return sign | (((kept + kBias - 1) << (kDigits - 1)) + int(steps));
    }
};

enum class Small : uint8_t { kHiFloat8, kE4M3, kE5M2, kE8M0, kE2M1, kE1M2, kInt4 };
double Decoded(Small format, uint8_t bits);  // of a format of 4 bits, the low ones
uint8_t Encoded(Small format, double value, RoundMode mode, bool saturates);

// A byte of such a format. An integer that is given to it is taken as its bits.
template <Small format, bool isAnotherName = false>
struct SmallNumber {
    static constexpr Small kFormat = format;
    SmallNumber() = default;
    template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
    constexpr SmallNumber(T bits) : bits(bits)
    {
    }
    uint8_t bits;
};

template <typename T>
constexpr bool kIsSmall = false;
template <Small format, bool isAnotherName>
constexpr bool kIsSmall<SmallNumber<format, isAnotherName>> = true;
template <typename T>
constexpr bool kIsFloat16 = std::is_same_v<T, Float16<5>> || std::is_same_v<T, Float16<8>>;
template <typename T>
constexpr bool kIsFloat = kIsFloat16<T> || std::is_floating_point_v<T>;

// The type in which a lane is computed before it is rounded.
template <typename T>
using Wide = std::conditional_t<
    kIsComplex<T>, Complex<double>,
    std::conditional_t<kIsFloat<T>, double, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>>;

template <typename T>
constexpr const char* NameOf()
{
    constexpr const char* kIntegers[2][4] = {{"uint8", "uint16", "uint32", "uint64"},
                                             {"int8", "int16", "int32", "int64"}};
    constexpr const char* kSmall[] = {"hifloat8",    "float8_e4m3fn", "float8_e5m2", "float8_e8m0",
                                      "float4_e2m1", "float4_e1m2",   "int4"};
    if constexpr (kIsSmall<T>)
        return kSmall[int(T::kFormat)];
    else if constexpr (kIsComplex<T>)
        return sizeof(T) == 4 ? "complex32" : sizeof(T) == 8 ? "complex64" : "complex128";
    else if constexpr (kIsFloat16<T>)
        return T::kDigits == 8 ? "bfloat16" : "float16";
    else if constexpr (std::is_floating_point_v<T>)
        return sizeof(T) == 4 ? "float32" : "float64";
    else if constexpr (std::is_same_v<T, bool>)
        return "bool";
    else
        return kIntegers[std::is_signed_v<T>][sizeof(T) == 8 ? 3 : sizeof(T) / 2];
}

// As the Cast instruction converts. Integers saturate, and NaN gives 0.
template <typename To, typename From>
To Convert(From from, RoundMode mode)
{
    const bool nearest = mode == RoundMode::CAST_NONE || mode == RoundMode::CAST_RINT;
    const long double value = static_cast<Wide<From>>(from);
    if constexpr (!kIsFloat<To>) {
        using Limits = std::numeric_limits<To>;
        const long double whole = RoundToInteger(value, mode);
        if (std::isnan(value)) return 0;
        if (whole >= Limits::max()) return Limits::max();
        return whole <= Limits::min() ? Limits::min() : To(whole);
    } else if constexpr (std::is_same_v<To, From>) {
        return static_cast<double>(RoundToInteger(value, mode));
    } else if constexpr (kIsFloat16<To>) {
        return nearest && sizeof(From) < 8 ? To(value) : To(RoundToDigits(value, To::kDigits, To::kLowestBit, mode));
    } else {
        using Limits = std::numeric_limits<To>;
        return To(nearest ? value : RoundToDigits(value, Limits::digits, Limits::min_exponent - Limits::digits, mode));
    }
}
}  // namespace sim
