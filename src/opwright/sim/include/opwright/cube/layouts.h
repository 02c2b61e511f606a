// Shapes, strides and coordinates as flat tuples, and the layout that gives a coordinate its offset.
#pragma once

#include <tuple>

#define SIM_TUPLE(Name)                                        \
    template <typename... Parts>                               \
    using Name = std::tuple<Parts...>;                         \
    template <typename... Parts>                               \
    constexpr Name<Parts...> Make##Name(const Parts&... parts) \
    {                                                          \
        return {parts...};                                     \
    }

namespace AscendC {
SIM_TUPLE(Coord)
SIM_TUPLE(Shape)
SIM_TUPLE(Stride)

template <size_t place, typename... Parts>
constexpr auto Get(const std::tuple<Parts...>& parts)
{
    return std::get<place>(parts);
}

template <typename Lengths, typename Steps>
struct Layout {
    constexpr Lengths GetShape() const { return lengths; }
    constexpr Steps GetStride() const { return steps; }

    template <typename... Places>
    constexpr auto operator()(const Coord<Places...>& coordinates) const
    {
        static_assert(sizeof...(Places) == std::tuple_size_v<Steps>, "unsupported: a coordinate of another rank");
        return Offset(coordinates, std::index_sequence_for<Places...>());
    }
    template <typename Coordinates, size_t... axes>
    constexpr auto Offset(const Coordinates& coordinates, std::index_sequence<axes...>) const
    {
        return ((std::get<axes>(coordinates) * std::get<axes>(steps)) + ...);
    }

    Lengths lengths;
    Steps steps;
};

template <typename Lengths, typename Steps>
constexpr Layout<Lengths, Steps> MakeLayout(const Lengths& shape, const Steps& stride)
{
    return {shape, stride};
}
template <typename Coordinates, typename Lengths, typename Steps>
constexpr auto Crd2Idx(const Coordinates& coordinates, const Layout<Lengths, Steps>& layout)
{
    return layout(coordinates);
}
}  // namespace AscendC
