// Compare and Select, and the instructions that pick or spread elements.
#pragma once

#include "vector.h"

namespace AscendC {
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
struct BrcbRepeatParams {
    BrcbRepeatParams() = default;
    BrcbRepeatParams(uint16_t block, uint16_t repeat) : dstBlkStride(block), dstRepStride(repeat) {}
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};
struct GatherMaskParams {
    GatherMaskParams() = default;
    GatherMaskParams(uint8_t block, uint16_t repeats, uint16_t src0Repeat, uint8_t src1Repeat)
        : src0BlockStride(block), repeatTimes(repeats), src0RepeatStride(src0Repeat), src1RepeatStride(src1Repeat)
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
template <typename T>
Instruction Comparing(const char* name, AscendC::CMPMODE mode, Site site)
{
    const Instruction instruction(name, Pipe::V, site);
    instruction.Takes(std::string(NameOf<T>()) + (mode == AscendC::CMPMODE::EQ ? "" : " in a mode other than EQ"));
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
void Gather(const Instruction& instruction, Local dst, Local src, Local offsets, int64_t count);
void Brcb(const Instruction& instruction, Local dst, Local src, int repeats, const AscendC::BrcbRepeatParams& params);
void Broadcast(const Instruction& instruction, Local dst, Local src, const uint32_t* to, const uint32_t* from,
               int rank);
// `pattern` is a tensor of bits, or if it names no buffer, `fixed` is the number of a built-in one.
int64_t GatherMask(const Instruction& instruction, Local dst, Local src, Local pattern, int fixed, int64_t countOrAll,
                   const AscendC::GatherMaskParams& params);
}  // namespace sim

#define SIM_COMPARE_SCALAR(Name)                                                                                 \
    SIM_FORMS((typename T, typename U, bool isSetMask = true, typename V), Name,                                 \
              (const LocalTensor<U>& dst, const LocalTensor<T>& src, V scalar, CMPMODE mode), UnaryRepeatParams, \
              sim::Compare(sim::Comparing<T>("Compare", mode, site), form.lanes, &dst.at, form.At(1, src),       \
                           {{}, sim::BytesOf(static_cast<T>(scalar))}, sim::Holds<T>, mode))

namespace AscendC {
SIM_COMPARE_SCALAR(Compares)
SIM_COMPARE_SCALAR(CompareScalar)
SIM_FORMS((typename T, typename U, bool isSetMask = true), Compare,
          (const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode),
          BinaryRepeatParams,
          sim::Compare(sim::Comparing<T>("Compare", mode, site), form.lanes, &dst.at, form.At(1, src0),
                       {form.At(2, src1), sim::Bytes()}, sim::Holds<T>, mode))

SIM_FORMS((typename T, typename U, bool isSetMask = true), Select,
          (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
           const LocalTensor<T>& src1, SELMODE mode),
          BinaryRepeatParams,
          sim::Select(sim::Vector<T>("Select", site), form.lanes, form.At(0, dst), &bits.at, form.At(1, src0),
                      {form.At(2, src1), sim::Bytes()}, mode))
SIM_FORMS((typename T, typename U, bool isSetMask = true), Select,
          (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
           std::common_type_t<T> scalar, SELMODE mode),
          BinaryRepeatParams,
          sim::Select(sim::Vector<T>("Select", site), form.lanes, form.At(0, dst), &bits.at, form.At(1, src0),
                      {{}, sim::BytesOf(scalar)}, mode))

// The forms that go through the compare register.
template <typename T, bool isSetMask = true, typename Mask>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, Mask mask,
             const BinaryRepeatParams& params, SIM_SITE)
{
    const auto form = sim::Form::Of(sim::Lanes::Masked(isSetMask, sim::MaskOf(mask), 1), params);
    sim::Compare(sim::Comparing<T>("Compare", mode, site), form.lanes, nullptr, form.At(1, src0), {form.At(2, src1)},
                 sim::Holds<T>, mode);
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
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, uint8_t repeats,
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
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, uint8_t repeats,
            const BinaryRepeatParams& params, SIM_SITE)
{
    const auto form = sim::Form::Of(sim::Lanes::Masked(false, nullptr, repeats), params);
    const sim::Instruction select = sim::Vector<T>("Select", site);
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
    sim::Gather(sim::Vector<T>("Gather", site), dst.at, src.at + base, offsets.at, count);
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeats, const BrcbRepeatParams& params,
          SIM_SITE)
{
    sim::Brcb(sim::Vector<T>("Brcb", site), dst.at, src.at, repeats, params);
}

#define SIM_BROADCAST(Name)                                                                                   \
    template <typename T, int32_t rank, int32_t axis, bool isReuseSource = false>                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* to, const uint32_t* from, \
              const LocalTensor<uint8_t>& = {}, SIM_SITE)                                                     \
    {                                                                                                         \
        sim::Broadcast({"Broadcast", sim::Pipe::V, site}, dst.at, src.at, to, from, rank);                    \
    }
SIM_BROADCAST(Broadcast)
SIM_BROADCAST(BroadCast)

template <typename T, typename U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern, bool counted,
                uint32_t count, const GatherMaskParams& params, uint64_t& kept, SIM_SITE)
{
    kept = sim::GatherMask(sim::Vector<T>("GatherMask", site), dst.at, src.at, pattern.at, 0,
                           counted ? int64_t(count) : -1, params);
}
template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counted, uint32_t count,
                const GatherMaskParams& params, uint64_t& kept, SIM_SITE)
{
    kept = sim::GatherMask(sim::Vector<T>("GatherMask", site), dst.at, src.at, {}, pattern,
                           counted ? int64_t(count) : -1, params);
}
}  // namespace AscendC
