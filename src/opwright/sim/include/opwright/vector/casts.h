// The Cast of tensors.
#pragma once

#include "../control.h"
#include "vector.h"

namespace sim {
// Two elements, which share a byte on the other side of a conversion.
template <typename T>
struct Two {
    T first, second;
};

template <typename To, typename From>
To CastOne(From x, RoundMode mode, double scale)
{
    if constexpr (kIsSmall<To>)
        return BitCast<To>(Encoded(To::kFormat, Wide<From>(x), mode, Saturates(false, true)));
    else if constexpr (kIsSmall<From>)
        return To(Decoded(From::kFormat, x.bits));
    else if constexpr (kIsComplex<To>)
        return {Convert<typename To::EleType>(x.real, mode), Convert<typename To::EleType>(x.imag, mode)};
    else if constexpr (std::is_same_v<From, int32_t> && std::is_same_v<To, half>)
        return To(x * scale);
    else
        return Convert<To>(x, mode);
}

template <typename T, typename U>
void Cast(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src, RoundMode mode, Form form, Site site)
{
    const Instruction cast = Conversion("Cast", Pipe::V, NameOf<U>(), NameOf<T>(), mode, site);
    const double scale = Settings().deqScale;
    if constexpr (!kIsHalfByte<T> && !kIsHalfByte<U>) {
        Map(cast, form.lanes, [=](U x) { return CastOne<T>(x, mode, scale); }, form.At(0, dst), form.At(1, src));
    } else if constexpr (kIsHalfByte<T>) {
        const auto pack = [=](Two<U> x) {
            return CastOne<T>(x.first, mode, scale).bits | CastOne<T>(x.second, mode, scale).bits << 4;
        };
        Map(cast, InPairs(cast, form.lanes), pack, form.At(0, dst.template ReinterpretCast<uint8_t>()),
            form.At(1, src.template ReinterpretCast<Two<U>>()));
    } else {
        const auto unpack = [=](uint8_t x) {
            return Two<T>{T(Decoded(U::kFormat, x)), T(Decoded(U::kFormat, x >> 4))};
        };
        Map(cast, InPairs(cast, form.lanes), unpack, form.At(0, dst.template ReinterpretCast<Two<T>>()),
            form.At(1, src.template ReinterpretCast<uint8_t>()));
    }
}
}  // namespace sim

namespace AscendC {
SIM_FORMS((typename T, typename U, bool isSetMask = true), Cast,
          (const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode), UnaryRepeatParams,
          sim::Cast(dst, src, mode, form, site))
}
