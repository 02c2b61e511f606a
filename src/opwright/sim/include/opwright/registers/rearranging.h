// The register instructions that make masks, or that move lanes without computing. Most serve masks too.
#pragma once

#include "types.h"

namespace sim::reg {
// A mask's lanes are as wide as T, and a register's are its own.
template <typename T, typename Register>
SIM_INLINE Operand Grouped(const Register& tensor)
{
    if constexpr (std::is_same_v<Register, MaskReg>)
        return As<Unsigned<sizeof(T)>>(tensor);
    else
        return Bits(tensor);
}

template <typename Register>
SIM_INLINE Operand Filled(uint64_t bits)
{
    return {nullptr, 0, kType<Unsigned<sizeof(typename Register::ActualT)>>, bits};
}
}  // namespace sim::reg

#define SIM_REG_MOVE(Spelling)                                                                 \
    template <SIM_TYPE, MaskMergeMode mode = MaskMergeMode::MERGING, typename U>               \
    SIM_CALLED void Spelling(U& dst, U& src, const MaskReg& mask)                              \
    {                                                                                          \
        using namespace sim::reg;                                                              \
        SIM_CALL("Reg::Move");                                                                 \
        constexpr bool merges = mode == MaskMergeMode::MERGING && !std::is_same_v<U, MaskReg>; \
        Choose(call, Bits(dst), Bits(src), merges ? Bits(dst) : Filled<U>(0), mask);           \
    }                                                                                          \
    template <SIM_TYPE, typename U>                                                            \
    void Spelling(U& dst, U& src)                                                              \
    {                                                                                          \
        dst = src;                                                                             \
    }
#define SIM_REG_SELECT(Spelling)                                      \
    template <SIM_TYPE, typename U>                                   \
    SIM_CALLED void Spelling(U& dst, U& src0, U& src1, MaskReg& mask) \
    {                                                                 \
        using namespace sim::reg;                                     \
        SIM_CALL("Reg::Select");                                      \
        Choose(call, Bits(dst), Bits(src0), Bits(src1), mask);        \
    }
#define SIM_REG_INTERLEAVE(Spelling, undoes)                                                                        \
    template <SIM_TYPE, typename U>                                                                                 \
    SIM_CALLED void Spelling(U& dst0, U& dst1, U& src0, U& src1)                                                    \
    {                                                                                                               \
        using namespace sim::reg;                                                                                   \
        SIM_CALL("Reg::Interleave");                                                                                \
        sim::reg::Interleave(call, Grouped<T>(dst0), Grouped<T>(dst1), Grouped<T>(src0), Grouped<T>(src1), undoes); \
    }
#define SIM_MASK_REPACK(Spelling, To, From)                                     \
    template <HighLowPart part = HighLowPart::LOWEST>                           \
    SIM_CALLED void Spelling(MaskReg& dst, MaskReg& src)                        \
    {                                                                           \
        using namespace sim::reg;                                               \
        SIM_CALL("Reg::Pack");                                                  \
        Repack(call, As<To>(dst), As<From>(src), part == HighLowPart::HIGHEST); \
    }
#define SIM_REG_REPACK(Spelling)                                                         \
    template <SIM_TYPES, HighLowPart part = HighLowPart::LOWEST, typename S, typename V> \
    SIM_CALLED void Spelling(S& dst, V& src)                                             \
    {                                                                                    \
        using namespace sim::reg;                                                        \
        SIM_CALL("Reg::Pack");                                                           \
        Repack(call, Numbers(dst), Numbers(src), part == HighLowPart::HIGHEST);          \
    }
#define SIM_REG_SQUEEZE(Spelling, Inverse)                                                       \
    template <SIM_TYPE, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, typename U>         \
    SIM_CALLED void Spelling(U& dst, U& src, MaskReg& mask)                                      \
    {                                                                                            \
        using namespace sim::reg;                                                                \
        SIM_CALL("Reg::Squeeze");                                                                \
        sim::reg::Squeeze(call, Bits(dst), Bits(src), mask, store == GatherMaskMode::STORE_REG); \
    }                                                                                            \
    template <SIM_TYPE, typename U>                                                              \
    SIM_CALLED void Inverse(U& dst, MaskReg& mask)                                               \
    {                                                                                            \
        SIM_CALL("Reg::Unsqueeze");                                                              \
        sim::reg::CountBefore(call, sim::reg::Bits(dst), mask);                                  \
    }

namespace AscendC::Reg {
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF = 15 };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };

template <typename T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& trait = RegTraitNumOne>
SIM_CALLED MaskReg CreateMask()
{
    SIM_CALL("Reg::CreateMask");
    constexpr int stride = sizeof(T) / trait.REG_NUM, all = sim::reg::kBytes / stride;
    constexpr int lanes[] = {all, 1, 2, 3, 4, 8, 16, 32, 64, 128, all, all, all / 2, all / 4, 0, 0};
    MaskReg mask;
    sim::reg::SetMask(call, mask, stride, lanes[int(pattern)],
                      pattern == MaskPattern::M3   ? 3
                      : pattern == MaskPattern::M4 ? 4
                                                   : 1);
    return mask;
}

template <typename T, const RegTrait& trait = RegTraitNumOne>
SIM_CALLED MaskReg UpdateMask(uint32_t& remaining)
{
    SIM_CALL("Reg::UpdateMask");
    constexpr uint32_t stride = sizeof(T) / trait.REG_NUM, all = sim::reg::kBytes / stride;
    MaskReg mask;
    sim::reg::SetMask(call, mask, stride, remaining);
    remaining = remaining > all ? remaining - all : 0;
    return mask;
}

template <SIM_TYPE, int16_t offset, typename U>
SIM_CALLED void MaskGenWithRegTensor(MaskReg& dst, U& src)
{
    SIM_CALL("Reg::MaskGenWithRegTensor");
    constexpr int width = sizeof(typename U::ActualT);
    sim::reg::SpreadBits(call, dst, src.reg[0], offset * sim::kBlock / width, width);
}

template <typename T>
SIM_CALLED MaskReg MoveMask()
{
    SIM_CALL("Reg::MoveMask");
    MaskReg bits, mask;
    sim::reg::SetMask(call, bits, 1, 0);
    std::memcpy(bits.data, sim::Settings().mask, sizeof(sim::Registers::mask));
    sim::reg::SpreadBits(call, mask, bits, 0, sizeof(T));
    return mask;
}

template <SIM_TYPE, typename U, typename S>
SIM_CALLED void Duplicate(S& dst, U scalar)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Duplicate");
    Pick(call, Bits(dst), Filled<S>(Scalar<typename S::ActualT>(scalar).bits), Scalar<uint8_t>(0));
}
template <SIM_TYPE, SIM_MODE, typename U, typename S, std::enable_if_t<!std::is_same_v<U, S>, int> = 0>
SIM_CALLED void Duplicate(S& dst, U scalar, MaskReg& mask)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Duplicate");
    Pick(call, Bits(dst), Filled<S>(Scalar<typename S::ActualT>(scalar).bits), Scalar<uint8_t>(0), Under<mode>(mask));
}
template <SIM_TYPE, HighLowPart part = HighLowPart::LOWEST, SIM_MODE, typename S>
SIM_CALLED void Duplicate(S& dst, S& src, MaskReg& mask)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Duplicate");
    Pick(call, Bits(dst), Bits(src), Scalar<uint8_t>(part == HighLowPart::LOWEST ? 0 : UINT8_MAX), Under<mode>(mask));
}

template <SIM_TYPES, typename S, typename V>
SIM_CALLED void Gather(S& dst, S& src, V& indices)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Gather");
    Pick(call, Bits(dst), Bits(src), Bits(indices));
}

SIM_REG_MOVE(Move)
SIM_REG_MOVE(Copy)
SIM_REG_MOVE(MaskMov)
SIM_REG_SELECT(Select)
SIM_REG_SELECT(MaskSel)
SIM_REG_INTERLEAVE(Interleave, false)
SIM_REG_INTERLEAVE(MaskInterleave, false)
SIM_REG_INTERLEAVE(DeInterleave, true)
SIM_REG_INTERLEAVE(MaskDeInterleave, true)
SIM_REG_REPACK(Pack)
SIM_REG_REPACK(UnPack)
SIM_MASK_REPACK(Pack, uint8_t, uint16_t)
SIM_MASK_REPACK(MaskPack, uint8_t, uint16_t)
SIM_MASK_REPACK(UnPack, uint16_t, uint8_t)
SIM_MASK_REPACK(MaskUnPack, uint16_t, uint8_t)
SIM_REG_SQUEEZE(Squeeze, Unsqueeze)
SIM_REG_SQUEEZE(GatherMask, PrefixSum)
}  // namespace AscendC::Reg

// The compiler's own names for Duplicate and UpdateMask. The mode of the latter is always POST_UPDATE.
#define SIM_MODE_MERGING AscendC::Reg::MaskMergeMode::MERGING
#define SIM_MODE_ZEROING AscendC::Reg::MaskMergeMode::ZEROING
#define vdup(dst, scalar, mask, mode) AscendC::Reg::Duplicate<AscendC::Reg::DefaultType, SIM_##mode>(dst, scalar, mask)
#define plt_b8(remaining, mode) AscendC::Reg::UpdateMask<uint8_t>(remaining)
#define plt_b16(remaining, mode) AscendC::Reg::UpdateMask<uint16_t>(remaining)
#define plt_b32(remaining, mode) AscendC::Reg::UpdateMask<uint32_t>(remaining)
