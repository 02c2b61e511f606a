// What templates on the cube unit ask of a type or a position.
#pragma once

#include "../standard.h"
#include "elements.h"
#include "layouts.h"

#define __host_aicore__

namespace AscendC {
template <typename A, typename B>
constexpr bool IsSameTypeV = std::is_same_v<A, B>;
template <typename T, typename... Others>
constexpr bool IsTypeOneOfV = (std::is_same_v<T, Others> || ...);
template <typename T, typename... Others>
constexpr bool SupportType()
{
    return IsTypeOneOfV<T, Others...>;
}

template <typename T>
constexpr int32_t AuxGetC0Size()
{
    return 8 * sim::kBlock / sim::ElementOf<T>().bits;
}
template <typename T, bool isScaled = false>
struct GetL0DataType {
    using Type = T;
};
template <>
struct GetL0DataType<fp8_e4m3fn_t, true> {
    using Type = sim::mx_fp8_e4m3_t;
};
template <>
struct GetL0DataType<fp8_e5m2_t, true> {
    using Type = sim::mx_fp8_e5m2_t;
};

constexpr bool PhyPosIsGM(TPosition position) { return position == TPosition::GM; }
constexpr bool PhyPosIsL1(TPosition position) { return sim::SpaceOf(position) == sim::Space::L1; }
constexpr bool PhyPosIsL0C(TPosition position) { return sim::SpaceOf(position) == sim::Space::L0C; }
constexpr bool PhyPosIsUB(TPosition position)
{
    return !PhyPosIsGM(position) && sim::SpaceOf(position) == sim::Space::UB;
}

namespace Std {
template <typename T>
using remove_cvref_t = std::remove_cv_t<std::remove_reference_t<T>>;
template <typename T>
struct is_tuple : std::false_type {};
template <typename... Parts>
struct is_tuple<std::tuple<Parts...>> : std::true_type {};
template <typename T>
constexpr bool is_tuple_v = is_tuple<std::remove_cv_t<T>>::value;
}  // namespace Std

// Tensors that carry a layout are not modelled. Headers may name them, and a kernel that makes one does not build.
template <typename T, TPosition = TPosition::GM, typename = Layout<Shape<>, Stride<>>>
struct TensorTrait {
    static_assert(sizeof(T) == 0, "unsupported: TensorTrait");
};
template <typename T, TPosition position, typename Layout>
TensorTrait<T, position, Layout> MakeTensorTrait(const Layout&);
template <typename T>
constexpr bool is_tensorTrait_v = false;
template <typename T, TPosition position, typename Layout>
constexpr bool is_tensorTrait_v<TensorTrait<T, position, Layout>> = true;
}  // namespace AscendC
