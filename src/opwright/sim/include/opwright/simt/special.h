// The functions of SIMT threads that the C library lacks.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace sim::simt {
// Exact at every multiple of a half.
inline double SinPi(double x)
{
    const double whole = std::rint(x), rest = x - whole;
    return rest == 0 ? x * 0 : std::sin(M_PI * rest) * (std::fmod(whole, 2) ? -1 : 1);
}
inline double CosPi(double x) { return SinPi(0.5 - std::fmod(std::fabs(x), 2)) + 0.0; }

// By bisection, over the range in which a float can tell erfc from 0 and from 2.
inline double InverseErfc(double y)
{
    if (y == 0) return INFINITY;
    if (y == 1) return 0;
    if (y == 2) return -INFINITY;
    if (!(y > 0 && y < 2)) return NAN;
    double low = -11, high = 11;
    for (int step = 0; step < 64; ++step) {
        const double middle = (low + high) / 2;
        if (std::erfc(middle) > y)
            low = middle;
        else
            high = middle;
    }
    return low;
}
}  // namespace sim::simt

inline float sinpif(float x) { return sim::simt::SinPi(x); }
inline float cospif(float x) { return sim::simt::CosPi(x); }
inline float tanpif(float x) { return sim::simt::SinPi(x) / sim::simt::CosPi(x); }
inline void sincospif(float x, float* sine, float* cosine)
{
    *sine = sinpif(x);
    *cosine = cospif(x);
}
inline float erfcinvf(float x) { return sim::simt::InverseErfc(x); }
inline float erfinvf(float x) { return std::fabs(x) < 1e-4 ? x / M_2_SQRTPI : sim::simt::InverseErfc(1.0 - x); }
inline float normcdfinvf(float x) { return -M_SQRT2 * sim::simt::InverseErfc(2.0 * x) + 0.0; }
inline float erfcxf(float given)
{
    const double x = given, r = 1 / (2 * x * x);
    return x > 25 ? M_2_SQRTPI / (2 * x) * (1 - r + 3 * r * r) : std::exp(x * x) * std::erfc(x);
}
inline float norm3df(float x, float y, float z) { return std::hypot(std::hypot(double(x), y), z); }
inline float norm4df(float x, float y, float z, float w)
{
    return std::hypot(std::hypot(double(x), y), std::hypot(double(z), w));
}
inline float rnorm3df(float x, float y, float z) { return 1 / std::hypot(std::hypot(double(x), y), z); }
inline float rnorm4df(float x, float y, float z, float w)
{
    return 1 / std::hypot(std::hypot(double(x), y), std::hypot(double(z), w));
}

inline uint32_t umax(uint32_t a, uint32_t b) { return std::max(a, b); }
inline uint32_t umin(uint32_t a, uint32_t b) { return std::min(a, b); }
inline int64_t llmax(int64_t a, int64_t b) { return std::max(a, b); }
inline int64_t llmin(int64_t a, int64_t b) { return std::min(a, b); }
inline uint64_t ullmax(uint64_t a, uint64_t b) { return std::max(a, b); }
inline uint64_t ullmin(uint64_t a, uint64_t b) { return std::min(a, b); }
template <typename T>
T __brev(T x)
{
    T reversed = 0;
    for (size_t bit = 0; bit < 8 * sizeof(T); ++bit, x >>= 1) reversed = reversed << 1 | (x & 1);
    return reversed;
}
