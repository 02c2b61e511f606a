// The C API on the 950's registers. Each call is the register instruction of the same meaning.
#pragma once

#define SIM_C_REGISTER(T) using vector_##T = AscendC::Reg::RegTensor<T>;
// clang-format off
SIM_C_REGISTER(int8_t) SIM_C_REGISTER(int16_t) SIM_C_REGISTER(int32_t) SIM_C_REGISTER(int64_t)
SIM_C_REGISTER(uint8_t) SIM_C_REGISTER(uint16_t) SIM_C_REGISTER(uint32_t) SIM_C_REGISTER(uint64_t)
SIM_C_REGISTER(half) SIM_C_REGISTER(bfloat16_t) SIM_C_REGISTER(float);
// clang-format on
using vector_bool = AscendC::Reg::MaskReg;
using vector_load_unalign = AscendC::Reg::UnalignReg;
using vector_store_unalign = AscendC::Reg::UnalignReg;

// The register comes first in every call here, which keeps these apart from the calls on pointers.
#define SIM_C_REG(name, ...)                                                  \
    template <typename R, typename T = typename R::ActualT, typename... Rest> \
    SIM_INLINE void asc_##name(R& first, Rest&&... rest)                      \
    {                                                                         \
        using namespace AscendC::Reg;                                         \
        AscendC::Reg::__VA_ARGS__(first, rest...);                            \
    }
#define SIM_C_STORE(name, ...)                                \
    template <typename T, typename R, typename... Rest>       \
    SIM_INLINE void asc_##name(T* to, R& src, Rest&&... rest) \
    {                                                         \
        using namespace AscendC::Reg;                         \
        AscendC::Reg::__VA_ARGS__(to, src, rest...);          \
    }
#define SIM_C_REG_COMPARE(name, MODE)                             \
    SIM_C_REG(name, Compare<DefaultType, AscendC::CMPMODE::MODE>) \
    SIM_C_REG(name##_scalar, Compares<DefaultType, AscendC::CMPMODE::MODE>)
#define SIM_C_BY_SIZE(Enum, NAME, T) Enum(int(Enum::NAME##_B8) + sizeof(T) / 2)
#define SIM_C_MASKS(bits)                                          \
    SIM_INLINE vector_bool asc_update_mask_b##bits(uint32_t& left) \
    {                                                              \
        return AscendC::Reg::UpdateMask<uint##bits##_t>(left);     \
    }

// clang-format off
SIM_C_REG(abs, Abs) SIM_C_REG(neg, Neg) SIM_C_REG(relu, Relu) SIM_C_REG(exp, Exp) SIM_C_REG(ln, Ln) SIM_C_REG(sqrt, Sqrt)
SIM_C_REG(add, Add) SIM_C_REG(sub, Sub) SIM_C_REG(mul, Mul) SIM_C_REG(div, Div) SIM_C_REG(max, Max) SIM_C_REG(min, Min)
SIM_C_REG(and, And) SIM_C_REG(or, Or) SIM_C_REG(xor, Xor) SIM_C_REG(not, Not) SIM_C_REG(select, Select)
SIM_C_REG(abs_sub, AbsSub) SIM_C_REG(prelu, Prelu) SIM_C_REG(mull, Mull) SIM_C_REG(addc, AddC) SIM_C_REG(subc, SubC)
SIM_C_REG(shiftleft, ShiftLeft) SIM_C_REG(shiftright, ShiftRight)
SIM_C_REG(shiftleft_scalar, ShiftLefts) SIM_C_REG(shiftright_scalar, ShiftRights)
SIM_C_REG(add_scalar, Adds) SIM_C_REG(mul_scalar, Muls) SIM_C_REG(max_scalar, Maxs) SIM_C_REG(min_scalar, Mins)
SIM_C_REG(leakyrelu, LeakyRelu) SIM_C_REG(axpy, Axpy)
SIM_C_REG(duplicate, Duplicate) SIM_C_REG(duplicate_scalar, Duplicate) SIM_C_REG(arange, Arange)
SIM_C_REG(reduce_sum, ReduceSum) SIM_C_REG(reduce_max, ReduceMax) SIM_C_REG(reduce_min, ReduceMin)
SIM_C_REG(reduce_sum_datablock, ReduceSumWithDataBlock) SIM_C_REG(reduce_max_datablock, ReduceMaxWithDataBlock)
SIM_C_REG(reduce_min_datablock, ReduceMinWithDataBlock) SIM_C_REG(pair_reduce_sum, PairReduceSum)
SIM_C_REG(intlv, Interleave) SIM_C_REG(deintlv, DeInterleave) SIM_C_REG(gather, Gather)
SIM_C_REG_COMPARE(eq, EQ) SIM_C_REG_COMPARE(ne, NE) SIM_C_REG_COMPARE(lt, LT) SIM_C_REG_COMPARE(le, LE)
SIM_C_REG_COMPARE(gt, GT) SIM_C_REG_COMPARE(ge, GE)
SIM_C_MASKS(8) SIM_C_MASKS(16) SIM_C_MASKS(32)

SIM_C_REG(load, Load) SIM_C_REG(loadalign, LoadAlign)
SIM_C_REG(loadalign_brc, LoadAlign<T, SIM_C_BY_SIZE(LoadDist, DIST_BRC, T)>)
SIM_C_REG(loadalign_deintlv, LoadAlign<T, SIM_C_BY_SIZE(LoadDist, DIST_DINTLV, T)>)
SIM_C_STORE(store, Store) SIM_C_STORE(storealign, StoreAlign) SIM_C_STORE(scatter, Scatter);
// clang-format on

#define SIM_C_PATTERN(pattern) AscendC::Reg::MaskPattern::SIM_C_##pattern
#define SIM_C_PAT_ALL ALL
#define SIM_C_PAT_ALLF ALLF
#define SIM_C_PAT_VL1 VL1
#define SIM_C_PAT_VL2 VL2
#define SIM_C_PAT_VL3 VL3
#define SIM_C_PAT_VL4 VL4
#define SIM_C_PAT_VL8 VL8
#define SIM_C_PAT_VL16 VL16
#define SIM_C_PAT_VL32 VL32
#define SIM_C_PAT_VL64 VL64
#define SIM_C_PAT_VL128 VL128
#define SIM_C_PAT_M3 M3
#define SIM_C_PAT_M4 M4
#define SIM_C_PAT_H H
#define SIM_C_PAT_Q Q
#define asc_create_mask_b8(pattern) AscendC::Reg::CreateMask<uint8_t, SIM_C_PATTERN(pattern)>()
#define asc_create_mask_b16(pattern) AscendC::Reg::CreateMask<uint16_t, SIM_C_PATTERN(pattern)>()
#define asc_create_mask_b32(pattern) AscendC::Reg::CreateMask<uint32_t, SIM_C_PATTERN(pattern)>()

constexpr int64_t asc_get_vf_len() { return sim::reg::kBytes; }
inline void asc_lock(pipe_t pipe, uint8_t id, SIM_SITE) { sim::Lock(sim::Pipe(pipe), id, site); }
inline void asc_unlock(pipe_t pipe, uint8_t id, SIM_SITE) { sim::Unlock(sim::Pipe(pipe), id, site); }
