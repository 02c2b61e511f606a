// What Ascend C offers in place of the C++ library.
#pragma once

#include <algorithm>
#include <tuple>

#include "vector/vector.h"

namespace AscendC {
template <typename A, typename B>
using IsSameType = std::is_same<A, B>;
template <bool condition, typename A, typename B>
using Conditional = std::conditional<condition, A, B>;
namespace Std {
using std::abs, std::forward, std::forward_as_tuple, std::tie, std::tuple_size_v;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::is_same, std::is_same_v;
using std::false_type, std::is_floating_point, std::is_integral, std::max, std::min, std::integral_constant,
    std::true_type;
using std::get, std::index_sequence, std::make_index_sequence, std::make_tuple, std::tuple, std::tuple_element,
    std::tuple_size;
using std::is_array, std::is_base_of, std::is_const, std::is_convertible, std::is_pointer, std::is_reference,
    std::is_void;
using std::is_base_of_v, std::is_convertible_v, std::is_floating_point_v, std::is_integral_v, std::bool_constant;
#define SIM_TYPE_CHANGE(name) using std::name, std::name##_t;
SIM_TYPE_CHANGE(add_const)
SIM_TYPE_CHANGE(add_cv)
SIM_TYPE_CHANGE(add_volatile)
SIM_TYPE_CHANGE(add_pointer)
SIM_TYPE_CHANGE(add_lvalue_reference)
SIM_TYPE_CHANGE(add_rvalue_reference)
SIM_TYPE_CHANGE(remove_const)
SIM_TYPE_CHANGE(remove_cv)
SIM_TYPE_CHANGE(remove_volatile)
SIM_TYPE_CHANGE(remove_pointer)
SIM_TYPE_CHANGE(remove_reference)
template <typename A, typename B>
using IsSame = std::is_same<A, B>;
template <typename A, typename B, std::enable_if_t<!std::is_same_v<A, B>, int> = 0>
constexpr auto min(const A& a, const B& b)
{
    return a < b ? a : b;
}
template <typename A, typename B, std::enable_if_t<!std::is_same_v<A, B>, int> = 0>
constexpr auto max(const A& a, const B& b)
{
    return a > b ? a : b;
}
}  // namespace Std

}  // namespace AscendC

namespace sim {
template <typename T>
struct Limits : private std::numeric_limits<T> {
    static constexpr T Max() { return Limits::max(); }
    static constexpr T Min() { return Limits::min(); }
    static constexpr T Lowest() { return Limits::lowest(); }
    static constexpr T Infinity() { return Limits::infinity(); }
    static constexpr T NegativeInfinity() { return -Infinity(); }
    static constexpr T QuietNaN() { return Limits::quiet_NaN(); }
};
template <int exponentBits>
struct Limits<Float16<exponentBits>> {
    using T = sim::Float16<exponentBits>;
    static constexpr T Max() { return __builtin_bit_cast(T, uint16_t(T::kInfinity - 1)); }
    static constexpr T Min() { return __builtin_bit_cast(T, uint16_t(1 << (T::kDigits - 1))); }
    static constexpr T Lowest() { return -Max(); }
    static constexpr T Infinity() { return INFINITY; }
    static constexpr T NegativeInfinity() { return -INFINITY; }
    static constexpr T QuietNaN() { return NAN; }
};
}  // namespace sim

// Each limit is given as a number, or fills a tensor.
#define SIM_LIMIT(Name)                                          \
    static constexpr T Name() { return sim::Limits<T>::Name(); } \
    static void Name(const LocalTensor<T>& dst, uint32_t count, SIM_SITE) { Duplicate(dst, Name(), count, site); }

namespace AscendC {
template <typename T>
struct NumericLimits {
    SIM_LIMIT(Max)
    SIM_LIMIT(Min)
    SIM_LIMIT(Lowest)
    SIM_LIMIT(Infinity)
    SIM_LIMIT(NegativeInfinity)
    SIM_LIMIT(QuietNaN)
};
}  // namespace AscendC
