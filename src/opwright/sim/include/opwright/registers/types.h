// The registers of the 950, and the options of the instructions that work on them.
#pragma once

#include "../vector/precision.h"
#include "../vector/reductions.h"
#include "../vector/selection.h"
#include "core.h"

#define __simd_vf__
#define __simd_callee__
#define __local_mem__
#define __VEC_SCOPE__ if (const ::sim::reg::Scope simScope; true)

namespace AscendC {
constexpr uint32_t VECTOR_REG_WIDTH = sim::reg::kBytes, VECTOR_REG_WIDTH_2XVL = 2 * VECTOR_REG_WIDTH;
constexpr uint32_t ONE_BLOCK_SIZE = sim::kBlock;
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }

SIM_PLAIN_CONFIG(Log, Log)
SIM_PLAIN_CONFIG(Log2, Log2)
SIM_PLAIN_CONFIG(Log10, Log10)

enum class SpecialPurposeReg { AR = 74 };
template <SpecialPurposeReg>
int64_t GetSpr()
{
    return sim::reg::SqueezedTotal();
}
template <SpecialPurposeReg>
void ClearSpr()
{
    sim::reg::SqueezedTotal() = 0;
}

template <auto function, typename... Arguments>
void VF_CALL(Arguments&&... arguments)
{
    __VEC_SCOPE__ function(arguments...);
}

namespace Reg {
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };
enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class HighLowPart { LOWEST, HIGHEST };
using AscendC::ClearSpr, AscendC::GetSpr, AscendC::ReduceType;

struct DefaultType {};
struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

template <typename T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
    using ActualT = T;
    using RegType = sim::reg::Vector;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;

    RegType reg[REG_NUM];
};

struct MaskReg : sim::reg::Vector {
    using ActualT = uint8_t;
};

struct AddrReg {
    int64_t bytes = 0;
};
using UnalignReg = sim::reg::Remainder;
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;
}  // namespace Reg
namespace MicroAPI = Reg;
namespace Reg {
template <typename Element>
struct TypeGet {  // the compiler's own type for such a register
    using T = RegTensor<Element>;
};
}  // namespace Reg
}  // namespace AscendC

namespace sim::reg {
using AscendC::Reg::MaskMergeMode, AscendC::Reg::MaskReg, AscendC::Reg::RegTensor, AscendC::Reg::RegTrait;

template <int size>
using Unsigned =
    std::conditional_t<size == 1, uint8_t,
                       std::conditional_t<size == 2, uint16_t, std::conditional_t<size == 4, uint32_t, uint64_t>>>;

template <typename T>
constexpr Type TypeOf()
{
    if constexpr (kIsSmall<T>) return {NameOf<T>(), sizeof(T), Type::kSmall, T::kFormat};
    if constexpr (kIsComplex<T>) return {NameOf<T>(), sizeof(T), Type::kComplex};
    constexpr Type::Kind kind = std::is_same_v<T, half>         ? Type::kHalf
                                : std::is_same_v<T, bfloat16_t> ? Type::kBfloat16
                                : std::is_floating_point_v<T>   ? Type::kFloat
                                : std::is_signed_v<T>           ? Type::kSigned
                                                                : Type::kUnsigned;
    return {NameOf<T>(), sizeof(T), kind};
}
template <typename T>
constexpr Type kType = TypeOf<T>();

// A register's lanes, taken as T.
template <typename T, typename Own, const RegTrait& trait>
SIM_INLINE Operand As(const RegTensor<Own, trait>& tensor)
{
    return {tensor.reg, trait.REG_NUM, kType<T>};
}
template <typename T>
SIM_INLINE Operand As(const Vector& vector)
{
    return {&vector, 1, kType<T>};
}
template <typename Register>
SIM_INLINE Operand Numbers(const Register& tensor)
{
    return As<typename Register::ActualT>(tensor);
}
template <typename Register>
SIM_INLINE Operand Bits(const Register& tensor)
{
    return As<Unsigned<sizeof(typename Register::ActualT)>>(tensor);
}

// The lanes of a mask that go with those of `Register`.
template <typename Register>
SIM_INLINE Operand Flags(const MaskReg& mask)
{
    return As<Unsigned<sizeof(typename Register::ActualT) / Register::REG_NUM>>(mask);
}

template <typename T, typename Given>
SIM_INLINE Operand Scalar(Given value)
{
    return {nullptr, 0, kType<T>, BitCast<uint64_t>(static_cast<T>(value))};
}

// An instruction's mode is a MaskMergeMode, or the address of a struct that has one.
template <auto mode>
SIM_INLINE Predicate Under(const MaskReg& mask)
{
    if constexpr (std::is_pointer_v<decltype(mode)>)
        return {&mask, mode->mrgMode == MaskMergeMode::MERGING};
    else
        return {&mask, mode == MaskMergeMode::MERGING};
}
}  // namespace sim::reg

// The start of most of the instructions' lists of template parameters.
#define SIM_TYPE typename T = DefaultType
#define SIM_TYPES typename T = DefaultType, typename Other = DefaultType
#define SIM_MODE MaskMergeMode mode = MaskMergeMode::ZEROING

using vector_f32 = AscendC::Reg::RegTensor<float>;
