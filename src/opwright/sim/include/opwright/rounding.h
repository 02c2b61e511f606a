// The integer helpers of Ops::Base, which hosts and kernels share.
#pragma once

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
