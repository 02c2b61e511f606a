// Compare and Select, and the instructions that pick or spread elements.
#pragma once

#include "scratch.h"
#include "vector.h"

namespace AscendC {
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
struct BrcbRepeatParams {
    BrcbRepeatParams() = default;
    BrcbRepeatParams(int64_t dstBlkStride, int64_t dstRepStride, SIM_SITE)
        : SIM_NARROWED(dstBlkStride), SIM_NARROWED(dstRepStride)
    {
    }
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};
struct GatherMaskParams {
    GatherMaskParams() = default;
    GatherMaskParams(int64_t src0BlockStride, int64_t repeatTimes, int64_t src0RepeatStride, int64_t src1RepeatStride,
                     SIM_SITE)
        : SIM_NARROWED(src0BlockStride),
          SIM_NARROWED(repeatTimes),
          SIM_NARROWED(src0RepeatStride),
          SIM_NARROWED(src1RepeatStride)
    {
    }
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 0;
};
}  // namespace AscendC

namespace sim {
// A second operand: a tensor, or if `tensor.at` names no buffer, the element in `scalar`.
struct Second {
    Strided tensor;
    Bytes scalar;
};

using Comparison = bool (*)(const Bytes& a, const Bytes& b, int64_t index, AscendC::CMPMODE mode);
template <typename T>
bool Holds(const Bytes& left, const Bytes& right, int64_t index, AscendC::CMPMODE mode)
{
    const Wide<T> a = left.Get<T>(index), b = right.Get<T>(index);
    const bool differ = IsArchitecture2201() ? a < b || a > b : a != b;  // there NaN is not even unequal
    const bool outcomes[] = {(a < b), (a > b), a == b, a <= b, a >= b, differ};
    return outcomes[int(mode)];
}
Instruction Comparing(const char* dtype, AscendC::CMPMODE mode, const char* operands, const char* result, Site site);

// The 910s compare whole repeats into a tensor, whatever the mask is, and leave the mask register alone.
template <typename Mask>
Lanes ComparedLanes(bool setMask, Mask mask, int64_t repeats)
{
    return IsArchitecture2201() ? Lanes{false, repeats, {~0ULL, ~0ULL}, -1}
                                : Lanes::Masked(setMask, MaskOf(mask), repeats);
}

void CheckBits(const Instruction& instruction, const char* dtype, int64_t itemSize);

// A vector instruction that takes a tensor of mask bits, whose dtype is U.
template <typename T, typename U>
Instruction VectorWithBits(const char* name, Site site)
{
    const Instruction instruction = Vector<T>(name, site);
    CheckBits(instruction, NameOf<U>(), sizeof(T));
    return instruction;
}

// Where `bits` is null, the compare register takes their place.
void Compare(const Instruction& instruction, Lanes lanes, const Local* bits, Strided a, const Second& b,
             Comparison holds, AscendC::CMPMODE mode);
void Select(const Instruction& instruction, const Lanes& lanes, Strided dst, const Local* bits, Strided a,
            const Second& b, AscendC::SELMODE mode);
void GetComparison(const Instruction& instruction, Local dst);
void SetComparison(const Instruction& instruction, Local src);
Bytes ComparisonAsScalar(const Instruction& instruction, int64_t itemSize);
Local ComparisonAsAddress(const Instruction& instruction);
void Transpose(const Instruction& instruction, Local dst, Local src);
void Gather(const Instruction& instruction, Local dst, Local src, int64_t base, Local offsets, int64_t count);
void Brcb(const Instruction& instruction, Local dst, Local src, int repeats, const AscendC::BrcbRepeatParams& params);
void Broadcast(const Instruction& instruction, Local dst, Local src, const uint32_t* to, const uint32_t* from, int rank,
               int spreadAxis, const Scratch& scratch);
// `pattern` is a tensor of bits, or if it names no buffer, `fixed` is the number of a built-in one.
int64_t GatherMask(const Instruction& instruction, Local dst, Local src, Local pattern, int fixed, int64_t countOrAll,
                   const AscendC::GatherMaskParams& params);
}  // namespace sim

#define SIM_COMPARE(Template, Name, Parameter, Params, operands, ...)                                                 \
    template <SIM_LIST Template>                                                                                      \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, Parameter, CMPMODE mode, int32_t count, SIM_SITE) \
    {                                                                                                                 \
        const sim::Form form{{true, count, {}, -1}};                                                                  \
        sim::Compare(sim::Comparing(sim::NameOf<T>(), mode, operands, sim::NameOf<U>(), site), form.lanes, &dst.at,   \
                     form.At(1, src), __VA_ARGS__, sim::Holds<T>, mode);                                              \
    }                                                                                                                 \
    template <SIM_LIST Template, typename Mask>                                                                       \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, Parameter, CMPMODE mode, Mask mask,               \
              int64_t repeats, const Params& params, SIM_SITE)                                                        \
    {                                                                                                                 \
        const auto form = sim::Form::Of(sim::ComparedLanes(isSetMask, mask, repeats), params);                        \
        sim::Compare(sim::Comparing(sim::NameOf<T>(), mode, operands, sim::NameOf<U>(), site), form.lanes, &dst.at,   \
                     form.At(1, src), __VA_ARGS__, sim::Holds<T>, mode);                                              \
    }
// The 950 takes the dtypes from the operands, whatever the first two template arguments say.
#if __NPU_ARCH__ == 3510
#define SIM_SCALAR_COMPARISON_TYPES typename = void, typename = void, bool isSetMask = true, typename T, typename U
#else
#define SIM_SCALAR_COMPARISON_TYPES typename T, typename U, bool isSetMask = true
#endif
#define SIM_COMPARE_SCALAR(Name)                                                                          \
    SIM_COMPARE((SIM_SCALAR_COMPARISON_TYPES, typename V), Name, V scalar, UnaryRepeatParams, "a scalar", \
                {{}, sim::BytesOf(static_cast<T>(scalar))})

// Its isSetMask has no effect.
#define SIM_SELECT(Parameter, ...)                                                                            \
    template <typename T, typename U, bool isSetMask = true>                                                  \
    void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, Parameter, \
                SELMODE mode, int32_t count, SIM_SITE)                                                        \
    {                                                                                                         \
        const sim::Form form{sim::Lanes::First(count)};                                                       \
        sim::Select(sim::VectorWithBits<T, U>("Select", site), form.lanes, form.At(0, dst), &bits.at,         \
                    form.At(1, src0), __VA_ARGS__, mode);                                                     \
    }                                                                                                         \
    template <typename T, typename U, bool isSetMask = true, typename Mask>                                   \
    void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, Parameter, \
                SELMODE mode, Mask mask, int64_t repeats, const BinaryRepeatParams& params, SIM_SITE)         \
    {                                                                                                         \
        const auto form = sim::Form::Of(sim::Lanes::Masked(true, sim::MaskOf(mask), repeats), params);        \
        sim::Select(sim::VectorWithBits<T, U>("Select", site), form.lanes, form.At(0, dst), &bits.at,         \
                    form.At(1, src0), __VA_ARGS__, mode);                                                     \
    }

namespace AscendC {
SIM_COMPARE_SCALAR(Compares)
SIM_COMPARE_SCALAR(CompareScalar)
SIM_COMPARE((typename T, typename U, bool isSetMask = true), Compare, const LocalTensor<T>& src1, BinaryRepeatParams,
            "a tensor", {form.At(2, src1), sim::Bytes()})
SIM_SELECT(const LocalTensor<T>& src1, {form.At(2, src1), sim::Bytes()})
SIM_SELECT(std::common_type_t<T> scalar, {{}, sim::BytesOf(scalar)})

// The forms that go through the compare register.
template <typename T, bool isSetMask = true, typename Mask>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, Mask mask,
             const BinaryRepeatParams& params, SIM_SITE)
{
    const auto form = sim::Form::Of(sim::Lanes::Masked(isSetMask, sim::MaskOf(mask), 1), params);
    sim::Compare(sim::Comparing(sim::NameOf<T>(), mode, sim::NameOf<T>(), "the register", site), form.lanes, nullptr,
                 form.At(1, src0), {form.At(2, src1)}, sim::Holds<T>, mode);
}
template <typename T>
void GetCmpMask(const LocalTensor<T>& dst, SIM_SITE)
{
    sim::GetComparison({"GetCmpMask", sim::Pipe::V, site}, dst.at);
}
template <typename T>
void SetCmpMask(const LocalTensor<T>& src, SIM_SITE)
{
    sim::SetComparison({"SetCmpMask", sim::Pipe::V, site}, src.at);
}
template <typename T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, int64_t repeats,
            const BinaryRepeatParams& params, SIM_SITE)
{
    static_assert(mode != SELMODE::VSEL_TENSOR_SCALAR_MODE && sizeof(T) > 1,
                  "this form of Select takes two tensors of 16 bits or more");
    const auto form = sim::Form::Of(sim::Lanes::Masked(false, nullptr, repeats), params);
    const sim::Instruction select = sim::Vector<T>("Select", site);
    const bool indirect = mode == SELMODE::VSEL_TENSOR_TENSOR_MODE;
    const sim::Local bits = indirect ? sim::ComparisonAsAddress(select) : sim::Local();
    sim::Select(select, form.lanes, form.At(0, dst), indirect ? &bits : nullptr, form.At(1, src0), {form.At(2, src1)},
                mode);
}
template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, int64_t repeats,
            const BinaryRepeatParams& params, SIM_SITE)
{
    const auto form = sim::Form::Of(sim::Lanes::Masked(false, nullptr, repeats), params);
    const sim::Instruction select = sim::VectorWithBits<T, U>("Select", site);
    sim::Select(select, form.lanes, form.At(0, dst), &bits.at, form.At(1, src0),
                {{}, sim::ComparisonAsScalar(select, sizeof(T))}, SELMODE::VSEL_TENSOR_SCALAR_MODE);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_SITE)
{
    sim::Transpose(sim::Vector<T>("Transpose", site), dst.at, src.at);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            uint32_t count, SIM_SITE)
{
    sim::Gather(sim::Vector<T>("Gather", site), dst.at, src.at, base, offsets.at, count);
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats, const BrcbRepeatParams& params,
          SIM_SITE)
{
    sim::Brcb(sim::Vector<T>("Brcb", site), dst.at, src.at, sim::Narrowed<uint8_t>("repeatTime", repeats, site),
              params);
}

#define SIM_BROADCAST(Name)                                                                                   \
    template <typename T, int32_t rank, int32_t axis, bool isReuseSource = false>                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* to, const uint32_t* from, \
              const sim::Scratch& scratch = {}, SIM_SITE)                                                     \
    {                                                                                                         \
        sim::Broadcast(sim::Vector<T>("Broadcast", site), dst.at, src.at, to, from, rank, axis, scratch);     \
    }
SIM_BROADCAST(Broadcast)
SIM_BROADCAST(BroadCast)

template <typename T, typename U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern, bool counted,
                uint32_t count, const GatherMaskParams& params, uint64_t& kept, SIM_SITE)
{
    kept = sim::Settings().gathered = sim::GatherMask(sim::VectorWithBits<T, U>("GatherMask", site), dst.at, src.at,
                                                      pattern.at, 0, counted ? int64_t(count) : -1, params);
}
template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counted, uint32_t count,
                const GatherMaskParams& params, uint64_t& kept, SIM_SITE)
{
    kept = sim::Settings().gathered = sim::GatherMask(sim::Vector<T>("GatherMask", site), dst.at, src.at, {}, pattern,
                                                      counted ? int64_t(count) : -1, params);
}
}  // namespace AscendC
