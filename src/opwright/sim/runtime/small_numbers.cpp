// The numbers of 8 and 4 bits. Each format has so few values that a conversion searches among them.
#include <algorithm>

#include "machine.h"
#include "opwright/numbers.h"

namespace sim {
namespace {
double Plain(int code, int mantissaBits, int bias)
{
    const int exponent = code >> mantissaBits, mantissa = code & ((1 << mantissaBits) - 1);
    return std::ldexp(exponent ? mantissa + (1 << mantissaBits) : mantissa,
                      std::max(exponent, 1) - bias - mantissaBits);
}

// A prefix says how many bits the exponent has. That has a sign, and a leading 1 that is not stored.
double HiFloat(int code)
{
    if (code < 8) return code ? std::ldexp(1, code - 23) : 0;
    constexpr int kWidths[] = {0, 1, 2, 2, 3, 3, 4, 4};  // by the three bits after the sign
    const int width = kWidths[code >> 4];
    const int mantissaBits = std::min(5 - width, 3), field = code >> mantissaBits & ((1 << width) - 1);
    const int leading = (1 << width) / 2, size = width ? leading + field % leading : 0;
    const int mantissa = (1 << mantissaBits) + (code & ((1 << mantissaBits) - 1));
    return std::ldexp(mantissa, (field & leading ? -size : size) - mantissaBits);
}

struct Codes {
    int sign;      // its bit
    int largest;   // the code of the largest number
    int overflow;  // the code that comes after it, or `largest` if the format saturates
    int nan;
};

Codes CodesOf(Small format)
{
    switch (format) {
        case Small::kHiFloat8: return {0x80, 0x6E, 0x6F, 0x80};
        case Small::kE4M3: return {0x80, 0x7E, 0x7F, 0x7F};
        case Small::kE5M2: return {0x80, 0x7B, 0x7C, 0x7F};
        case Small::kE8M0: return {0, 0xFE, 0xFF, 0xFF};
        default: return {8, 7, 7, 0};
    }
}

// As if no code stood for an infinity or for NaN.
double MagnitudeOf(Small format, int code)
{
    switch (format) {
        case Small::kHiFloat8: return HiFloat(code);
        case Small::kE4M3: return Plain(code, 3, 7);
        case Small::kE5M2: return Plain(code, 2, 15);
        case Small::kE8M0: return std::ldexp(1, code - 127);
        case Small::kE2M1: return Plain(code, 1, 1);
        default: return code / 4.0;
    }
}

// The sizes in rising order with their codes, up to that of an overflow.
const std::vector<std::pair<double, int>>& SortedValuesOf(Small format)
{
    static std::map<Small, std::vector<std::pair<double, int>>> tables;
    auto& values = tables[format];
    const Codes codes = CodesOf(format);
    if (!values.empty()) return values;
    for (int code = 0; code < (codes.sign ? codes.sign : 256); ++code) {
        if (MagnitudeOf(format, code) <= MagnitudeOf(format, codes.overflow))
            values.emplace_back(MagnitudeOf(format, code), code);
    }
    std::sort(values.begin(), values.end());
    return values;
}
}  // namespace

double Decoded(Small format, uint8_t bits)
{
    if (format == Small::kInt4) return ((bits & 15) ^ 8) - 8;
    const Codes codes = CodesOf(format);
    const int code = codes.sign ? bits & (codes.sign - 1) : bits;
    double size = MagnitudeOf(format, code);
    if (size > MagnitudeOf(format, codes.largest)) size = code == codes.overflow && code != codes.nan ? INFINITY : NAN;
    if (format == Small::kHiFloat8 && bits == codes.nan) size = NAN;
    return bits & codes.sign ? -size : size;
}

uint8_t Encoded(Small format, double value, RoundMode mode, bool saturates)
{
    if (mode == RoundMode::CAST_HYBRID)
        Fail("unsupported", machine.latest, "the bits that CAST_HYBRID rounds by are not published");
    if (format == Small::kInt4)
        return value != value ? 0 : int(std::clamp<long double>(RoundToInteger(value, mode), -8, 7)) & 15;
    const Codes codes = CodesOf(format);
    if (value != value) return saturates ? 0 : codes.nan;
    const auto& values = SortedValuesOf(format);
    const double size = std::min(std::fabs(value), values.back().first);
    const auto above = std::lower_bound(values.begin(), values.end(), std::pair(size, 0));
    const auto below = above->first == size || above == values.begin() ? above : above - 1;
    // Where the size lies between its two neighbours, counted from a whole number that is even if the lower code is.
    const double lower = below->second % 2;
    const double share = above == below ? 0 : (size - below->first) / (above->first - below->first);
    const bool goesUp = std::fabs(RoundToInteger(std::copysign(lower + share, value), mode)) > lower;
    int code = (goesUp ? above : below)->second;
    if (saturates && code == codes.overflow) code = codes.largest;
    const bool hasSign = std::signbit(value) && (code || format != Small::kHiFloat8);  // which has one zero
    return code | (hasSign ? codes.sign : 0);
}
}  // namespace sim
