// The pointer-based C API on the UB. Each call is the instruction on tensors, at the buffers that its pointers lie in.
#pragma once

namespace sim {
template <typename T>
auto TensorAt(T* pointer, Site site)
{
    using Element = std::conditional_t<std::is_void_v<T>, uint8_t, std::remove_cv_t<T>>;
    const Local at = LocalThrough("this call", site, pointer, 1, "is given");
    return AscendC::LocalTensor<Element>(at, BytesFrom(at));
}
}  // namespace sim

// Each call has a second form, whose name ends in _sync, that waits for every pipe afterwards.
#define SIM_C_CALL(Template, name, Parameters, ...)       \
    template <SIM_LIST Template>                          \
    void asc_##name(SIM_LIST Parameters, SIM_SITE)        \
    {                                                     \
        __VA_ARGS__;                                      \
    }                                                     \
    template <SIM_LIST Template>                          \
    void asc_##name##_sync(SIM_LIST Parameters, SIM_SITE) \
    {                                                     \
        __VA_ARGS__;                                      \
        sim::BarrierAll();                                \
    }
#define SIM_AT(pointer) sim::TensorAt(pointer, site)

// The forms with strides take their mask from the mask register.
#define SIM_C_UNARY_STRIDES int64_t repeats, int64_t dstBlock, int64_t srcBlock, int64_t dstRepeat, int64_t srcRepeat
#define SIM_C_UNARY_REST AscendC::MASK_PLACEHOLDER, repeats, {dstBlock, srcBlock, dstRepeat, srcRepeat, site}, site
#define SIM_C_BINARY_STRIDES                                                                               \
    int64_t repeats, int64_t dstBlock, int64_t block0, int64_t block1, int64_t dstRepeat, int64_t repeat0, \
        int64_t repeat1
#define SIM_C_BINARY_REST \
    AscendC::MASK_PLACEHOLDER, repeats, {dstBlock, block0, block1, dstRepeat, repeat0, repeat1, site}, site

#define SIM_C_UNARY(name, Name)                                             \
    SIM_C_CALL((typename T), name, (T * dst, T * src, uint32_t count),      \
               AscendC::Name(SIM_AT(dst), SIM_AT(src), count, site))        \
    SIM_C_CALL((typename T), name, (T * dst, T * src, SIM_C_UNARY_STRIDES), \
               AscendC::Name<T, false>(SIM_AT(dst), SIM_AT(src), SIM_C_UNARY_REST))
#define SIM_C_WITH_SCALAR(name, Name)                                                            \
    SIM_C_CALL((typename T, typename U), name, (T * dst, T * src, U value, uint32_t count),      \
               AscendC::Name(SIM_AT(dst), SIM_AT(src), value, count, site))                      \
    SIM_C_CALL((typename T, typename U), name, (T * dst, T * src, U value, SIM_C_UNARY_STRIDES), \
               AscendC::Name<T, false>(SIM_AT(dst), SIM_AT(src), value, SIM_C_UNARY_REST))
#define SIM_C_BINARY(name, Name)                                                        \
    SIM_C_CALL((typename T), name, (T * dst, T * src0, T * src1, uint32_t count),       \
               AscendC::Name(SIM_AT(dst), SIM_AT(src0), SIM_AT(src1), count, site))     \
    SIM_C_CALL((typename T), name, (T * dst, T * src0, T * src1, SIM_C_BINARY_STRIDES), \
               AscendC::Name<T, false>(SIM_AT(dst), SIM_AT(src0), SIM_AT(src1), SIM_C_BINARY_REST))
#define SIM_C_COMPARE(name, MODE)                                                                                   \
    SIM_C_CALL((typename T), name, (uint8_t * dst, T * src0, T * src1, SIM_C_BINARY_STRIDES),                       \
               AscendC::Compare<T, uint8_t, false>(SIM_AT(dst), SIM_AT(src0), SIM_AT(src1), AscendC::CMPMODE::MODE, \
                                                   SIM_C_BINARY_REST))                                              \
    SIM_C_CALL((typename T, typename U), name##_scalar, (uint8_t * dst, T * src, U value, SIM_C_UNARY_STRIDES),     \
               AscendC::Compares<T, uint8_t, false>(SIM_AT(dst), SIM_AT(src), value, AscendC::CMPMODE::MODE,        \
                                                    SIM_C_UNARY_REST))
#define SIM_C_CAST(name, To, From, MODE)                                                                 \
    SIM_C_CALL((typename T = To), name, (T * dst, From * src, uint32_t count),                           \
               AscendC::Cast<To, From>(SIM_AT(dst), SIM_AT(src), AscendC::RoundMode::MODE, count, site)) \
    SIM_C_CALL((typename T = To), name, (T * dst, From * src, SIM_C_UNARY_STRIDES),                      \
               AscendC::Cast<To, From, false>(SIM_AT(dst), SIM_AT(src), AscendC::RoundMode::MODE, SIM_C_UNARY_REST))
#define SIM_C_ROUNDED_CASTS(name, To, From)      \
    SIM_C_CAST(name##_rn, To, From, CAST_RINT)   \
    SIM_C_CAST(name##_rna, To, From, CAST_ROUND) \
    SIM_C_CAST(name##_rd, To, From, CAST_FLOOR)  \
    SIM_C_CAST(name##_ru, To, From, CAST_CEIL)   \
    SIM_C_CAST(name##_rz, To, From, CAST_TRUNC)
#define SIM_C_REDUCE(name, Name)                                                                     \
    SIM_C_CALL(                                                                                      \
        (typename T), name,                                                                          \
        (T * dst, T * src, int64_t repeats, int64_t dstRepeat, int64_t srcBlock, int64_t srcRepeat), \
        AscendC::Name<T, false>(SIM_AT(dst), SIM_AT(src), SIM_C_REDUCED_##Name, dstRepeat, srcBlock, srcRepeat, site))
#define SIM_C_REDUCED_WholeReduceSum 0, repeats
#define SIM_C_REDUCED_BlockReduceSum repeats, 0
#define SIM_C_REDUCED_BlockReduceMax repeats, 0
#define SIM_C_REDUCED_BlockReduceMin repeats, 0

// clang-format off
SIM_C_UNARY(abs, Abs) SIM_C_UNARY(relu, Relu) SIM_C_UNARY(not, Not) SIM_C_UNARY(exp, Exp) SIM_C_UNARY(log, Ln)
SIM_C_UNARY(sqrt, Sqrt) SIM_C_UNARY(rsqrt, Rsqrt) SIM_C_UNARY(rcp, Reciprocal)
SIM_C_BINARY(add, Add) SIM_C_BINARY(sub, Sub) SIM_C_BINARY(mul, Mul) SIM_C_BINARY(div, Div) SIM_C_BINARY(max, Max)
SIM_C_BINARY(min, Min) SIM_C_BINARY(and, And) SIM_C_BINARY(or, Or) SIM_C_BINARY(add_relu, AddRelu)
SIM_C_BINARY(sub_relu, SubRelu)
SIM_C_WITH_SCALAR(add_scalar, Adds) SIM_C_WITH_SCALAR(mul_scalar, Muls) SIM_C_WITH_SCALAR(max_scalar, Maxs)
SIM_C_WITH_SCALAR(min_scalar, Mins) SIM_C_WITH_SCALAR(leakyrelu, LeakyRelu) SIM_C_WITH_SCALAR(shiftleft, ShiftLeft)
SIM_C_WITH_SCALAR(shiftright, ShiftRight)
SIM_C_COMPARE(eq, EQ) SIM_C_COMPARE(ne, NE) SIM_C_COMPARE(lt, LT) SIM_C_COMPARE(le, LE) SIM_C_COMPARE(gt, GT)
SIM_C_COMPARE(ge, GE)
SIM_C_REDUCE(repeat_reduce_sum, WholeReduceSum) SIM_C_REDUCE(datablock_reduce_sum, BlockReduceSum)
SIM_C_REDUCE(datablock_reduce_max, BlockReduceMax) SIM_C_REDUCE(datablock_reduce_min, BlockReduceMin)

SIM_C_CAST(half2float, float, half, CAST_NONE) SIM_C_CAST(bfloat162float, float, bfloat16_t, CAST_NONE)
SIM_C_CAST(float2half, half, float, CAST_NONE) SIM_C_CAST(float2half_ro, half, float, CAST_ODD)
SIM_C_CAST(int82half, half, int8_t, CAST_NONE) SIM_C_CAST(uint82half, half, uint8_t, CAST_NONE)
SIM_C_CAST(int162float, float, int16_t, CAST_NONE) SIM_C_CAST(int322float, float, int32_t, CAST_NONE)
SIM_C_CAST(int322int16, int16_t, int32_t, CAST_NONE) SIM_C_CAST(int322int64, int64_t, int32_t, CAST_NONE)
SIM_C_CAST(int642int32, int32_t, int64_t, CAST_NONE)
SIM_C_ROUNDED_CASTS(float2half, half, float) SIM_C_ROUNDED_CASTS(float2bfloat16, bfloat16_t, float)
SIM_C_ROUNDED_CASTS(float2float, float, float) SIM_C_ROUNDED_CASTS(float2int16, int16_t, float)
SIM_C_ROUNDED_CASTS(float2int32, int32_t, float) SIM_C_ROUNDED_CASTS(float2int64, int64_t, float)
SIM_C_ROUNDED_CASTS(half2int8, int8_t, half) SIM_C_ROUNDED_CASTS(half2uint8, uint8_t, half)
SIM_C_ROUNDED_CASTS(half2int16, int16_t, half) SIM_C_ROUNDED_CASTS(half2int32, int32_t, half)
SIM_C_ROUNDED_CASTS(bfloat162int32, int32_t, bfloat16_t) SIM_C_ROUNDED_CASTS(int162half, half, int16_t)
SIM_C_ROUNDED_CASTS(int322float, float, int32_t) SIM_C_ROUNDED_CASTS(int642float, float, int64_t)

SIM_C_CALL((typename T, typename U), duplicate, (T* dst, U value, uint32_t count),
           AscendC::Duplicate(SIM_AT(dst), value, count, site))
SIM_C_CALL((typename T, typename U), duplicate, (T* dst, U value, int64_t repeats, int64_t block, int64_t repeat),
           AscendC::Duplicate<T, false>(SIM_AT(dst), value, AscendC::MASK_PLACEHOLDER, repeats, block, repeat, site))
SIM_C_CALL((typename T), brcb, (T* dst, T* src, int64_t block, int64_t repeat, int64_t repeats),
           AscendC::Brcb(SIM_AT(dst), SIM_AT(src), repeats, {block, repeat, site}, site))
SIM_C_CALL((typename T), transpose, (T* dst, T* src), AscendC::Transpose(SIM_AT(dst), SIM_AT(src), site))

#define SIM_C_IN(Parameters, name, ...) \
    SIM_C_CALL((typename T, typename U), name, (T* dst, U* src, SIM_LIST Parameters), \
               const sim::Instruction copy(SIM_C_NAME_##name, sim::Pipe::MTE2, site); const sim::Local at = SIM_AT(dst).at; \
               sim::CopyIn(copy, at, src, __VA_ARGS__))
#define SIM_C_OUT(Parameters, name, ...) \
    SIM_C_CALL((typename T, typename U), name, (T* dst, U* src, SIM_LIST Parameters), \
               const sim::Instruction copy(SIM_C_NAME_##name, sim::Pipe::MTE3, site); const sim::Local at = SIM_AT(src).at; \
               sim::CopyOut(copy, dst, at, __VA_ARGS__))
#define SIM_C_NAME_copy_gm2ub "DataCopy"
#define SIM_C_NAME_copy_ub2gm "DataCopy"
#define SIM_C_NAME_copy_gm2ub_align "DataCopyPad"
#define SIM_C_NAME_copy_ub2gm_align "DataCopyPad"
#define SIM_C_WHOLE sim::Rows::Whole(copy, size, {at.buffer, at.address})

SIM_C_IN((uint32_t size), copy_gm2ub, SIM_C_WHOLE)
SIM_C_OUT((uint32_t size), copy_ub2gm, SIM_C_WHOLE)
SIM_C_IN((uint32_t size), copy_gm2ub_align, {1, size, 0, 0})
SIM_C_OUT((uint32_t size), copy_ub2gm_align, {1, size, 0, 0})
SIM_C_CALL((typename T, typename U), copy_ub2ub, (T* dst, U* src, uint32_t size),
           AscendC::DataCopy(SIM_AT((void*)dst), SIM_AT((void*)src), size, site))
SIM_C_CALL((typename T, typename U), copy_ub2ub, (T* dst, U* src, int64_t rows, int64_t size, int64_t from, int64_t to),
           AscendC::DataCopy(SIM_AT((void*)dst), SIM_AT((void*)src), {rows, size, from, to, site}, site))

#if __NPU_ARCH__ == 3510
// Here lengths are in bytes, and a stride runs from the start of one row to the start of the next.
enum class asc_load_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT, NOTALLOC_KEEP = 4, NOTALLOC_CLEAN, NOTALLOC_DROP
};
enum class asc_store_l2_cache_mode : uint8_t { NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT, NOTALLOC_CLEAN = 4 };

namespace sim {
struct CacheHint {  // which changes no result
    template <typename Mode>
    CacheHint(Mode) {}
};

// With rows adjacent, the UB side has no padding. Rows that overlap there are copied one by one.
template <typename Move>
void CopyByStrides(int64_t count, int64_t size, int64_t globalStride, int64_t localStride, int64_t padding, Move move)
{
    const int64_t pitch = RoundUp(size + padding, kBlock);
    const bool isCompact = count > 1 && localStride == size && size != pitch;
    if (count > 1 && (isCompact || localStride >= pitch))
        return move(0, 0, count, globalStride - size, isCompact ? 0 : localStride - pitch, isCompact);
    for (int64_t row = 0; row < count; ++row) move(row * globalStride, row * localStride, 1, 0, 0, false);
}
}  // namespace sim

#define SIM_C_PART int64_t global, int64_t local, int64_t count, int64_t globalGap, int64_t localGap, bool isCompact
SIM_C_CALL((typename T, typename U), copy_gm2ub_align,
           (T* dst, U* src, int64_t rows, int64_t size, int64_t left, int64_t right, bool isConstant, sim::CacheHint,
            int64_t from, int64_t to),
           const sim::Instruction copy("DataCopyPad", sim::Pipe::MTE2, site);
           sim::CopyByStrides(rows, size, from, to, (left + right) * sizeof(T), [&](SIM_C_PART) {
               sim::CopyIn(copy, SIM_AT(dst).at + local, (uint8_t*)src + global,
                           {count, size, globalGap, localGap, isCompact},
                           {isConstant && sim::Settings().pads, left, right, sim::Settings().padding});
           }))
SIM_C_CALL((typename T, typename U), copy_ub2gm_align,
           (T* dst, U* src, int64_t rows, int64_t size, sim::CacheHint, int64_t to, int64_t from),
           const sim::Instruction copy("DataCopyPad", sim::Pipe::MTE3, site);
           sim::CopyByStrides(rows, size, to, from, 0, [&](SIM_C_PART) {
               sim::CopyOut(copy, (uint8_t*)dst + global, SIM_AT(src).at + local,
                            {count, size, localGap, globalGap, isCompact});
           }))
#else
SIM_C_IN((int64_t rows, int64_t size, int64_t from, int64_t to), copy_gm2ub, sim::Rows::InBlocks({rows, size, from, to, site}))
SIM_C_OUT((int64_t rows, int64_t size, int64_t from, int64_t to), copy_ub2gm, sim::Rows::InBlocks({rows, size, from, to, site}))
SIM_C_IN((int64_t rows, int64_t size, int64_t left, int64_t right, int64_t from, int64_t to), copy_gm2ub_align,
         {rows, size, from, to * sim::kBlock}, {false, left, right, 0})
SIM_C_OUT((int64_t rows, int64_t size, int64_t, int64_t, int64_t from, int64_t to), copy_ub2gm_align,
          {rows, size, from * sim::kBlock, to})
#endif
// clang-format on

template <typename T>
void asc_set_copy_pad_val(T value)
{
    AscendC::SetPadValue(value);
}
