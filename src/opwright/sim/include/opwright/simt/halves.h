// What SIMT threads compute on half and bfloat16, singly and in pairs. Each is computed in float and rounded once.
#pragma once

#include "math.h"

namespace sim::simt {
template <typename T>
struct alignas(2 * sizeof(T)) Pair {
    T x, y;
};
}  // namespace sim::simt
using half2 = sim::simt::Pair<half>;
using bfloat16x2_t = sim::simt::Pair<bfloat16_t>;
inline half2 make_half2(half x, half y) { return {x, y}; }
inline bfloat16x2_t make_bfloat162(bfloat16_t x, bfloat16_t y) { return {x, y}; }

#define SIM_SINGLE sim::Float16<exponentBits>
#define SIM_PAIR sim::simt::Pair<SIM_SINGLE>
#define SIM_ON_HALVES(single, paired, expression) \
    template <int exponentBits>                   \
    SIM_SINGLE single(SIM_SINGLE given)           \
    {                                             \
        const float x = given;                    \
        return expression;                        \
    }                                             \
    template <int exponentBits>                   \
    SIM_PAIR paired(SIM_PAIR a)                   \
    {                                             \
        return {single(a.x), single(a.y)};        \
    }
#define SIM_HALF_FUNCTION(name, expression) SIM_ON_HALVES(h##name, h2##name, expression)
#define SIM_ON_TWO_HALVES(Result, single, paired, expression) \
    template <int exponentBits>                               \
    Result single(SIM_SINGLE first, SIM_SINGLE second)        \
    {                                                         \
        const float x = first, y = second;                    \
        return expression;                                    \
    }                                                         \
    template <int exponentBits>                               \
    SIM_PAIR paired(SIM_PAIR a, SIM_PAIR b)                   \
    {                                                         \
        return {single(a.x, b.x), single(a.y, b.y)};          \
    }
#define SIM_HALF_ARITHMETIC(name, symbol)                                 \
    SIM_ON_TWO_HALVES(SIM_SINGLE, __h##name, __h##name##x2, (x symbol y)) \
    template <int exponentBits>                                           \
    SIM_PAIR operator symbol(SIM_PAIR a, SIM_PAIR b)                      \
    {                                                                     \
        return __h##name##x2(a, b);                                       \
    }
// The name that ends in u holds for NaN too.
#define SIM_HALF_COMPARISON(name, holds)                     \
    SIM_ON_TWO_HALVES(bool, __h##name, __h##name##x2, holds) \
    SIM_ON_TWO_HALVES(bool, __h##name##u, __h##name##ux2, std::isunordered(x, y) || (holds))

// clang-format off
SIM_HALF_FUNCTION(sin, std::sin(x)) SIM_HALF_FUNCTION(cos, std::cos(x)) SIM_HALF_FUNCTION(tanh, std::tanh(x))
SIM_HALF_FUNCTION(exp, expf(x)) SIM_HALF_FUNCTION(exp2, exp2f(x)) SIM_HALF_FUNCTION(exp10, exp10f(x))
SIM_HALF_FUNCTION(log, std::log(x)) SIM_HALF_FUNCTION(log2, std::log2(x)) SIM_HALF_FUNCTION(log10, std::log10(x))
SIM_HALF_FUNCTION(sqrt, sqrtf(x)) SIM_HALF_FUNCTION(rsqrt, rsqrtf(x)) SIM_HALF_FUNCTION(rcp, 1 / x)
SIM_HALF_FUNCTION(floor, std::floor(x)) SIM_HALF_FUNCTION(ceil, std::ceil(x)) SIM_HALF_FUNCTION(rint, std::rint(x))
SIM_HALF_FUNCTION(trunc, std::trunc(x))
SIM_ON_HALVES(__habs, __habsx2, std::fabs(x)) SIM_ON_HALVES(__hneg, __hnegx2, -x)
SIM_HALF_ARITHMETIC(add, +) SIM_HALF_ARITHMETIC(sub, -) SIM_HALF_ARITHMETIC(mul, *) SIM_HALF_ARITHMETIC(div, /)
SIM_ON_TWO_HALVES(SIM_SINGLE, __hmax, __hmaxx2, std::fmax(x, y))
SIM_ON_TWO_HALVES(SIM_SINGLE, __hmin, __hminx2, std::fmin(x, y))
SIM_ON_TWO_HALVES(SIM_SINGLE, __hmax_nan, __hmaxx2_nan, sim::Larger(x, y))
SIM_ON_TWO_HALVES(SIM_SINGLE, __hmin_nan, __hminx2_nan, sim::Smaller(x, y))
SIM_HALF_COMPARISON(eq, x == y) SIM_HALF_COMPARISON(ne, (x < y || x > y)) SIM_HALF_COMPARISON(lt, (x < y))
SIM_HALF_COMPARISON(le, x <= y) SIM_HALF_COMPARISON(gt, (x > y)) SIM_HALF_COMPARISON(ge, x >= y);
// clang-format on

template <int exponentBits>
SIM_SINGLE __hfma(SIM_SINGLE x, SIM_SINGLE y, SIM_SINGLE z)
{
    return double(x) * double(y) + double(z);
}
template <int exponentBits>
SIM_PAIR __hfmax2(SIM_PAIR a, SIM_PAIR b, SIM_PAIR c)
{
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

template <int exponentBits>
float __low2float(SIM_PAIR a)
{
    return a.x;
}
template <int exponentBits>
float __high2float(SIM_PAIR a)
{
    return a.y;
}
inline half __low2half(half2 a) { return a.x; }
inline half __high2half(half2 a) { return a.y; }
inline half2 __halves2half2(half x, half y) { return {x, y}; }
