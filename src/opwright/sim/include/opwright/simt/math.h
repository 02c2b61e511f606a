// What SIMT threads compute on single numbers, beyond the C library.
#pragma once

#include "../control.h"
#include "special.h"
#include "threads.h"

using std::isfinite, std::isinf, std::isnan, std::signbit;

#define ASCRT_INF_F __builtin_inff()
#define ASCRT_NAN_F __builtin_nanf("")
#define ASCRT_ZERO_F 0.0f
#define ASCRT_ONE_F 1.0f
#define ASCRT_PI_F float(M_PI)

#define SIM_SHORT_VECTORS(word, T)                             \
    struct alignas(2 * sizeof(T)) word##2 { T x, y; };         \
    struct alignas(4 * sizeof(T)) word##4 { T x, y, z, w; };   \
    inline word##2 make_##word##2(T x, T y) { return {x, y}; } \
    inline word##4 make_##word##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIM_SHORT_VECTORS(char, int8_t)
SIM_SHORT_VECTORS(uchar, uint8_t)
SIM_SHORT_VECTORS(short, int16_t)
SIM_SHORT_VECTORS(ushort, uint16_t)
SIM_SHORT_VECTORS(int, int32_t)
SIM_SHORT_VECTORS(uint, uint32_t)
SIM_SHORT_VECTORS(long, int64_t)
SIM_SHORT_VECTORS(ulong, uint64_t)
SIM_SHORT_VECTORS(float, float)

namespace sim::simt {
inline float Kept(float x) { return IsInThread() ? Flushed<float>(x) : x; }

template <typename... Floats>
float Flushing(float (*function)(Floats...), std::common_type_t<Floats>... x)
{
    return Kept(function(Kept(x)...));
}
inline int64_t Whole(float x) { return IsInThread() ? Convert<int64_t>(x, RoundMode::CAST_RINT) : std::llrint(x); }
}  // namespace sim::simt

// In a thread, these differ from the C library's: the first take subnormals as 0, and the others saturate.
inline float simExpf(float x) { return sim::simt::Flushing(expf, x); }
inline float simExp2f(float x) { return sim::simt::Flushing(exp2f, x); }
inline float simExp10f(float x) { return sim::simt::Flushing(exp10f, x); }
inline float simSqrtf(float x) { return sim::simt::Flushing(sqrtf, x); }
inline float simPowf(float x, float y) { return sim::simt::Flushing(powf, x, y); }
inline int64_t simLrintf(float x) { return sim::simt::Whole(x); }
inline int64_t simLroundf(float x) { return sim::simt::Whole(std::round(x)); }
namespace std {
using ::simExp2f, ::simExpf, ::simLrintf, ::simLroundf, ::simPowf, ::simSqrtf;
}
#define expf(...) simExpf(__VA_ARGS__)
#define exp2f(...) simExp2f(__VA_ARGS__)
#define exp10f(...) simExp10f(__VA_ARGS__)
#define sqrtf(...) simSqrtf(__VA_ARGS__)
#define powf(...) simPowf(__VA_ARGS__)
#define lrintf(...) simLrintf(__VA_ARGS__)
#define llrintf(...) simLrintf(__VA_ARGS__)
#define lroundf(...) simLroundf(__VA_ARGS__)
#define llroundf(...) simLroundf(__VA_ARGS__)

inline float rsqrtf(float x) { return 1 / std::sqrt(double(sim::simt::Kept(x))); }
inline float rcbrtf(float x) { return 1 / std::cbrt(double(x)); }
inline float rhypotf(float x, float y) { return 1 / std::hypot(double(x), double(y)); }
inline float normcdff(float x) { return std::erfc(-x * M_SQRT1_2) / 2; }
inline float fdividef(float x, float y) { return sim::simt::Kept(sim::simt::Kept(x) / sim::simt::Kept(y)); }
inline float __fdividef(float x, float y) { return fdividef(x, y); }
inline float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }

inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t(a) * b >> 32; }
inline int32_t __mulhi(int32_t a, int32_t b) { return int64_t(a) * b >> 32; }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }
inline int64_t __mul64hi(int64_t a, int64_t b) { return __int128(a) * b >> 64; }
inline int64_t __mul_i32toi64(int32_t a, int32_t b) { return int64_t(a) * b; }
inline uint64_t __mul_i32toi64(uint32_t a, uint32_t b) { return uint64_t(a) * b; }
template <typename T>
int32_t __popc(T x)
{
    return __builtin_popcountll(std::make_unsigned_t<T>(x));
}
template <typename T>
int32_t __clz(T x)
{
    return x ? __builtin_clzll(std::make_unsigned_t<T>(x)) - (64 - 8 * sizeof(T)) : 8 * sizeof(T);
}
inline int32_t __ffs(int64_t x) { return __builtin_ffsll(x); }

inline float __int_as_float(int32_t x) { return sim::BitCast<float>(x); }
inline float __uint_as_float(uint32_t x) { return sim::BitCast<float>(x); }
inline int32_t __float_as_int(float x) { return sim::BitCast<int32_t>(x); }
inline uint32_t __float_as_uint(float x) { return sim::BitCast<uint32_t>(x); }
inline half __ushort_as_half(uint16_t x) { return sim::BitCast<half>(x); }
inline bfloat16_t __ushort_as_bfloat16(uint16_t x) { return sim::BitCast<bfloat16_t>(x); }
inline float __half2float(half x) { return x; }
inline float __bfloat162float(bfloat16_t x) { return x; }
inline half __float2half(float x) { return x; }
inline bfloat16_t __float2bfloat16(float x) { return x; }
inline bool __hisnan(float x) { return std::isnan(x); }
inline bool __hisinf(float x) { return std::isinf(x); }

// A conversion's name ends in its rounding. These are templates so that only those in use are compiled.
#define SIM_CONVERSION(name, To, From, MODE, ...)                          \
    template <typename = void>                                             \
    To name(From x)                                                        \
    {                                                                      \
        return __VA_ARGS__(sim::Convert<To>(x, AscendC::RoundMode::MODE)); \
    }
#define SIM_ROUNDINGS(name, To, From, ending, ...)                       \
    SIM_CONVERSION(name##_rn##ending, To, From, CAST_RINT, __VA_ARGS__)  \
    SIM_CONVERSION(name##_rz##ending, To, From, CAST_TRUNC, __VA_ARGS__) \
    SIM_CONVERSION(name##_rd##ending, To, From, CAST_FLOOR, __VA_ARGS__) \
    SIM_CONVERSION(name##_ru##ending, To, From, CAST_CEIL, __VA_ARGS__)  \
    SIM_CONVERSION(name##_rna##ending, To, From, CAST_ROUND, __VA_ARGS__)
#define SIM_BOTH_WAYS(word, Float, other, Integer)      \
    SIM_ROUNDINGS(__##word##2##other, Integer, Float, ) \
    SIM_ROUNDINGS(__##other##2##word, Float, Integer, )
#define SIM_CONVERSIONS(word, Float)                 \
    SIM_ROUNDINGS(__##word##2##word, Float, Float, ) \
    SIM_BOTH_WAYS(word, Float, int, int32_t)         \
    SIM_BOTH_WAYS(word, Float, uint, uint32_t)       \
    SIM_BOTH_WAYS(word, Float, ll, int64_t)          \
    SIM_BOTH_WAYS(word, Float, ull, uint64_t)
SIM_CONVERSIONS(float, float)
SIM_CONVERSIONS(half, half)
SIM_CONVERSIONS(bfloat16, bfloat16_t)
SIM_ROUNDINGS(__float2half, half, float, )
SIM_ROUNDINGS(__float2half, half, float, _sat, sim::SaturatedIfAsked)
SIM_ROUNDINGS(__float2bfloat16, bfloat16_t, float, )
SIM_ROUNDINGS(__float2bfloat16, bfloat16_t, float, _sat, sim::SaturatedIfAsked)

#define SIM_OF_ONE(Name, expression)  \
    template <typename T>             \
    T Name(T given)                   \
    {                                 \
        const sim::Wide<T> x = given; \
        return T(expression);         \
    }
#define SIM_OF_TWO(Name, expression)              \
    template <typename T>                         \
    T Name(T first, T second)                     \
    {                                             \
        const sim::Wide<T> x = first, y = second; \
        return T(expression);                     \
    }

namespace AscendC::Simt {
SIM_OF_ONE(Abs, sim::Magnitude(x))
SIM_OF_ONE(Sin, std::sin(x))
SIM_OF_ONE(Cos, std::cos(x))
SIM_OF_ONE(Tan, std::tan(x))
SIM_OF_ONE(Asin, std::asin(x))
SIM_OF_ONE(Acos, std::acos(x))
SIM_OF_ONE(Atan, std::atan(x))
SIM_OF_ONE(Sinh, std::sinh(x))
SIM_OF_ONE(Cosh, std::cosh(x))
SIM_OF_ONE(Tanh, std::tanh(x))
SIM_OF_ONE(Asinh, std::asinh(x))
SIM_OF_ONE(Acosh, std::acosh(x))
SIM_OF_ONE(Atanh, std::atanh(x))
SIM_OF_ONE(Exp, expf(x))
SIM_OF_ONE(Exp2, exp2f(x))
SIM_OF_ONE(Exp10, exp10f(x))
SIM_OF_ONE(Expm1, std::expm1(x))
SIM_OF_ONE(Log, std::log(x))
SIM_OF_ONE(Log2, std::log2(x))
SIM_OF_ONE(Log10, std::log10(x))
SIM_OF_ONE(Log1p, std::log1p(x))
SIM_OF_ONE(Sqrt, sqrtf(x))
SIM_OF_ONE(Rsqrt, rsqrtf(x))
SIM_OF_ONE(Cbrt, std::cbrt(x))
SIM_OF_ONE(Erf, std::erf(x))
SIM_OF_ONE(Erfc, std::erfc(x))
SIM_OF_ONE(Lgamma, std::lgamma(x))
SIM_OF_ONE(Tgamma, std::tgamma(x))
SIM_OF_ONE(Floor, std::floor(x))
SIM_OF_ONE(Ceil, std::ceil(x))
SIM_OF_ONE(Trunc, std::trunc(x))
SIM_OF_ONE(Round, std::round(x))
SIM_OF_ONE(Rint, std::rint(x))
SIM_OF_TWO(Max, y != y || x > y ? x : y)
SIM_OF_TWO(Min, y != y || x < y ? x : y)
SIM_OF_TWO(Pow, powf(x, y))
SIM_OF_TWO(Mod, std::fmod(x, y))
SIM_OF_TWO(Atan2, std::atan2(x, y))
SIM_OF_TWO(Hypot, std::hypot(x, y))
SIM_OF_TWO(CopySign, std::copysign(x, y))
SIM_OF_TWO(MulHi, (std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>(x) * y >> 8 * sizeof(T)))

template <typename T>
T Fma(T x, T y, T z)
{
    return std::fma(double(x), double(y), double(z));
}
template <typename T>
void Sincos(T x, T& sine, T& cosine)
{
    sine = Sin(x);
    cosine = Cos(x);
}
// Divides by the number from which the host has made `magic` and `shift`.
template <typename T>
T UintDiv(T dividend, T magic, T shift)
{
    return T(MulHi(dividend, magic) + dividend) >> shift;
}
inline bool IsNan(float x) { return std::isnan(x); }
inline bool IsInf(float x) { return std::isinf(x); }
inline bool IsFinite(float x) { return std::isfinite(x); }
}  // namespace AscendC::Simt
