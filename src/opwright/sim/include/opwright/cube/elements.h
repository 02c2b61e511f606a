// The cube unit's element types as values, so that one compiled routine serves them all.
#pragma once

#include "../blocks.h"
#include "../tensors.h"

namespace sim {
constexpr int64_t kFractal = 512, kFractalRows = 16;  // a fractal has a block in each row

struct ElementType {
    enum Kind { kInteger, kUnsigned, kFloat32, kFloat16, kBfloat16, kSmall } kind;
    int bits;
    const char* name;
    Small format{};

    constexpr bool IsInteger() const { return kind <= kUnsigned || (kind == kSmall && format == Small::kInt4); }
    int64_t PerBlock() const { return 8 * kBlock / bits; }  // the vendor's C0
    int64_t BytesOf(int64_t count) const { return (count * bits + 7) / 8; }
};

template <typename T>
constexpr ElementType ElementOf()
{
    constexpr int kBits = kIsHalfByte<T> ? 4 : 8 * sizeof(T);
    if constexpr (kIsSmall<T>)
        return {ElementType::kSmall, kBits, NameOf<T>(), T::kFormat};
    else if constexpr (kIsFloat16<T>)
        return {T::kDigits == 8 ? ElementType::kBfloat16 : ElementType::kFloat16, kBits, NameOf<T>()};
    else if constexpr (kIsFloat<T>)
        return {ElementType::kFloat32, kBits, NameOf<T>()};
    else
        return {std::is_signed_v<T> ? ElementType::kInteger : ElementType::kUnsigned, kBits, NameOf<T>()};
}

// The types of elements in L0A and L0B that have scales beside them. Floats of 4 bits always do.
using mx_fp8_e4m3_t = SmallNumber<Small::kE4M3, true>;
using mx_fp8_e5m2_t = SmallNumber<Small::kE5M2, true>;
template <typename T>
constexpr bool kIsScaled = std::is_same_v<T, mx_fp8_e4m3_t> || std::is_same_v<T, mx_fp8_e5m2_t> ||
                           std::is_same_v<T, fp4x2_e2m1_t> || std::is_same_v<T, fp4x2_e1m2_t>;

// The start of a tensor, in global memory or in one of a core's.
struct Address {
    Address() = default;
    template <typename T>
    Address(const AscendC::GlobalTensor<T>& tensor)
        : global(reinterpret_cast<uint8_t*>(tensor.at)), type(ElementOf<T>())
    {
    }
    template <typename T>
    Address(const AscendC::LocalTensor<T>& tensor) : isLocal(true), local(tensor.at), type(ElementOf<T>())
    {
    }
    Address(Local at, ElementType type) : isLocal(true), local(at), type(type) {}
    Address operator+(int64_t bytes) const
    {
        Address moved = *this;
        moved.global += bytes;
        moved.local.address += bytes;
        return moved;
    }

    bool isLocal = false;
    uint8_t* global = nullptr;
    Local local;
    ElementType type{};
};
}  // namespace sim

namespace AscendC {
constexpr int32_t DEFAULT_C0_SIZE = 32, CUBE_MAX_SIZE = 256, BYTE_PER_FRACTAL = 512;
#ifdef __NPU_ARCH__
constexpr uint32_t TOTAL_L1_SIZE = (512 << 10) - (__NPU_ARCH__ == 2201 ? sim::kL1ForMessages : 0),
                   TOTAL_L0A_SIZE = 64 << 10, TOTAL_L0B_SIZE = 64 << 10,
                   TOTAL_L0C_SIZE = (__NPU_ARCH__ == 2201 ? 128 : 256) << 10;
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = (__NPU_ARCH__ == 2201 ? 184 : 248) << 10;
#endif
}  // namespace AscendC
