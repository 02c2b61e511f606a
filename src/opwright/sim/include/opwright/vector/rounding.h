// The integer helpers of Ops::Base, which hosts and kernels share, and the simulator's own.
#pragma once

#include <cstdint>

namespace sim {
constexpr int64_t UnitsFor(int64_t size, int64_t unit) { return (size + unit - 1) / unit; }
constexpr int64_t RoundUp(int64_t size, int64_t unit) { return UnitsFor(size, unit) * unit; }
}  // namespace sim

namespace Ops::Base {
template <typename T>
constexpr T FloorDiv(T x, T y)
{
    return y == 0 ? x : x / y;
}
template <typename T>
constexpr T CeilDiv(T x, T y)
{
    return y == 0 ? x : x / y + (x % y != 0 && (x < 0) == (y < 0));
}
template <typename T>
constexpr T FloorAlign(T x, T unit)
{
    return FloorDiv(x, unit) * unit;
}
template <typename T>
constexpr T CeilAlign(T x, T unit)
{
    return CeilDiv(x, unit) * unit;
}
}  // namespace Ops::Base
