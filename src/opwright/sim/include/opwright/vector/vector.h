// The element-wise vector instructions. Each states what one lane computes; its call forms differ only in their lanes.
#pragma once

#include <algorithm>

#include "overlap.h"
#include "../tensors.h"

namespace AscendC {
struct UnaryRepeatParams {
    UnaryRepeatParams() = default;
    UnaryRepeatParams(int64_t dstBlkStride, int64_t srcBlkStride, int64_t dstRepStride, int64_t srcRepStride, SIM_SITE)
        : SIM_NARROWED(dstBlkStride), SIM_NARROWED(srcBlkStride), SIM_NARROWED(dstRepStride), SIM_NARROWED(srcRepStride)
    {
    }
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
};
struct BinaryRepeatParams {
    BinaryRepeatParams() = default;
    BinaryRepeatParams(int64_t dstBlkStride, int64_t src0BlkStride, int64_t src1BlkStride, int64_t dstRepStride,
                       int64_t src0RepStride, int64_t src1RepStride, SIM_SITE)
        : SIM_NARROWED(dstBlkStride),
          SIM_NARROWED(src0BlkStride),
          SIM_NARROWED(src1BlkStride),
          SIM_NARROWED(dstRepStride),
          SIM_NARROWED(src0RepStride),
          SIM_NARROWED(src1RepStride)
    {
    }
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8,
            src1RepStride = 8;
};
struct CopyRepeatParams {
    CopyRepeatParams() = default;
    CopyRepeatParams(int64_t dstStride, int64_t srcStride, int64_t dstRepeatSize, int64_t srcRepeatSize, SIM_SITE)
        : SIM_NARROWED(dstStride), SIM_NARROWED(srcStride), SIM_NARROWED(dstRepeatSize), SIM_NARROWED(srcRepeatSize)
    {
    }
    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

enum class MaskMode : uint8_t { NORMAL, COUNTER };
constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {}, FULL_MASK = ~0ULL;
inline void SetMaskCount() { sim::Settings().counting = true; }
inline void SetMaskNorm() { sim::Settings().counting = false; }
template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low)
{
    sim::Settings().mask[0] = low;
    sim::Settings().mask[1] = high;
}
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t lanes)
{
    if (mode == MaskMode::COUNTER)
        SetVectorMask<T>(0, lanes);
    else
        sim::SetLeadingMask(lanes);
}
inline void ResetMask() { SetVectorMask<half>(~0ULL, ~0ULL); }
inline void SetDeqScale(half scale) { sim::Settings().deqScale = scale; }
}  // namespace AscendC

namespace sim {
// Which lanes an instruction touches, and the strides of its destination and sources.
struct Form {
    Lanes lanes;
    int64_t block[3] = {1, 1, 1}, repeat[3] = {-1, -1, -1};

    static Form Of(Lanes lanes, const AscendC::UnaryRepeatParams& p)
    {
        return {lanes, {p.dstBlkStride, p.srcBlkStride}, {p.dstRepStride, p.srcRepStride}};
    }
    static Form Of(Lanes lanes, const AscendC::BinaryRepeatParams& p)
    {
        return {lanes,
                {p.dstBlkStride, p.src0BlkStride, p.src1BlkStride},
                {p.dstRepStride, p.src0RepStride, p.src1RepStride}};
    }
    template <typename T>
    struct Operand : Strided {};
    template <typename T>
    Operand<T> At(int place, const AscendC::LocalTensor<T>& tensor) const
    {
        constexpr Strided::Role roles[] = {Strided::kDestination, Strided::kSource, Strided::kSecondSource};
        return {{tensor.at, block[place], repeat[place], roles[place]}};
    }
};

template <typename T>
struct Adding {
    Wide<T> operator()(Wide<T> a, Wide<T> b) const { return a + b; }
};

template <typename D, typename... S, typename Lane, size_t... I>
void MapBatch(Bytes& out, const Bytes* in, int64_t count, Lane lane, std::index_sequence<I...>)
{
    for (int64_t index = 0; index < count; ++index)
        out.Set(index, static_cast<D>(lane(in[I].template Get<S>(index)...)));
    if constexpr (std::is_integral_v<D> && std::is_same_v<Lane, Adding<D>>)
        (out.InheritUpwards(in[I], sizeof(D)), ...);  // kernels join masks by adding them
    else
        (out.Inherit(in[I], sizeof(S), sizeof(D)), ...);
}

// dst = lane(src...), with every check.
template <typename Lane, typename D, typename... S>
void Map(const Instruction& instruction, const Lanes& lanes, Lane lane, Form::Operand<D> dst, Form::Operand<S>... src)
{
    constexpr int64_t widest = std::max({sizeof(D), sizeof(S)...});
    CheckOperands(instruction, lanes, widest, dst, {src...});
    for (const Batch& batch : instruction.Split(lanes, widest)) {
        const Bytes in[] = {instruction.Read(src, batch)..., Bytes()};
        Bytes out(batch.Count() * sizeof(D));
        MapBatch<D, S...>(out, in, batch.Count(), lane, std::index_sequence_for<S...>());
        instruction.Write(dst, batch, out);
    }
}

Instruction Vector(const char* name, const char* dtype, Site site);
template <typename T>
Instruction Vector(const char* name, Site site)
{
    return Vector(name, NameOf<T>(), site);
}

Instruction Conversion(const char* name, Pipe pipe, const char* from, const char* to, RoundMode mode, Site site);
Lanes InPairs(const Instruction& instruction, Lanes lanes);  // for elements of half a byte

// An instruction that adds to a destination of type T, which may be float for sources in half.
template <typename T, typename U>
Instruction Accumulating(const char* name, Site site)
{
    const Instruction instruction = Vector<U>(name, site);
    if (!std::is_same_v<T, U> && !(std::is_same_v<T, float> && std::is_same_v<U, half>))
        instruction.Takes(std::string(NameOf<U>()) + " into " + NameOf<T>());
    return instruction;
}

// Bit by bit, since masks share their bytes with the garbage of padding lanes.
enum class Bitwise { And, Or, Not };
void MapBits(const Instruction& instruction, const Lanes& lanes, Bitwise operation, Strided dst, Strided a, Strided b);

// Given a count, the 910s also take 32-bit integers, but count their 16-bit halves.
template <typename T, typename Tensor>
void MapWords(const char* name, Site site, const Form& form, Bitwise operation, Tensor dst, Tensor a, Tensor b)
{
    if (std::is_integral_v<T> && sizeof(T) == 4 && form.lanes.IsCount() && IsArchitecture2201()) {
        dst.at.itemSize = a.at.itemSize = b.at.itemSize = sizeof(int16_t);
        return MapBits(Vector<int16_t>(name, site), form.lanes, operation, {dst.at}, {a.at}, {b.at});
    }
    MapBits(Vector<T>(name, site), form.lanes, operation, form.At(0, dst), form.At(1, a), form.At(2, b));
}

void CheckShift(const Instruction& shift, int64_t places, int64_t itemSize);

// A shift moves undefined bits as it moves any others.
template <typename T, typename Shift>
void MapShift(const Instruction& instruction, const Form& form, int64_t places, Shift shift,
              const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src)
{
    CheckShift(instruction, places, sizeof(T));
    CheckOperands(instruction, form.lanes, sizeof(T), form.At(0, dst), {form.At(1, src)});
    for (const Batch& batch : instruction.Split(form.lanes, sizeof(T))) {
        Bytes bytes = instruction.Read(form.At(1, src), batch);
        for (int64_t lane = 0, count = batch.Count(); lane < count; ++lane) {
            bytes.Set(lane, T(shift(bytes.Get<T>(lane))));
            if (const uint16_t cause = bytes.ShadowOf(lane, sizeof(T)) & 0xFF00) {
                uint16_t* shadow = &bytes.shadow[lane * sizeof(T)];
                uint64_t bad = 0;
                for (size_t byte = 0; byte < sizeof(T); ++byte) bad |= uint64_t(shadow[byte] & 0xFF) << 8 * byte;
                bad = shift(T(bad));
                for (size_t byte = 0; byte < sizeof(T); ++byte, bad >>= 8)
                    shadow[byte] = bad & 0xFF ? cause | (bad & 0xFF) : 0;
            }
        }
        instruction.Write(form.At(0, dst), batch, bytes);
    }
}

// NaN wins, and -0 is below 0.
template <typename W>
W Larger(W a, W b)
{
    return a != a || a > b || (a == b && std::signbit(b)) ? a : b;
}
template <typename W>
W Smaller(W a, W b)
{
    return a != a || a < b || (a == b && std::signbit(a)) ? a : b;
}
template <typename W>
W Magnitude(W x)
{
    if constexpr (std::is_floating_point_v<W>)
        return std::fabs(x);
    else
        return x < 0 ? -x : x;
}
template <typename W>
W Quotient(W a, W b)
{
    if constexpr (std::is_integral_v<W>) {
        if (b == 0 || (std::is_signed_v<W> && b == W(-1))) return b ? -a : -1;
    }
    return a / b;
}

// A signed element keeps its sign bit.
template <typename T>
T ShiftedLeft(T x, uint64_t places)
{
    const uint64_t sign = std::is_signed_v<T> ? uint64_t(1) << (8 * sizeof(T) - 1) : 0;
    if (places > 8 * sizeof(T)) return 0;
    return (places > 63 ? 0 : uint64_t(x) << places & ~sign) | (x & sign);
}
template <typename W>
W ShiftedRight(W x, uint64_t places, bool rounds = false)
{
    const auto shifted = [x](uint64_t by) -> W { return by > 63 ? -(x < 0) : x >> by; };
    return shifted(places) + (rounds && std::is_signed_v<W> && places ? shifted(places - 1) & 1 : 0);
}

// The exact bits of these two instructions are not published, only the order of their error.
template <typename T>
double Approximate(double exact)
{
    const int digits = sizeof(T) == 2 ? 9 : 12;
    return ApproximatesReciprocals() ? double(RoundToDigits(exact, digits, -1074, RoundMode::CAST_RINT)) : exact;
}
}  // namespace sim

#define SIM_LIST(...) __VA_ARGS__

// The call forms of an instruction: a count, and a leading mask or a bit mask. The body sees `form`.
#define SIM_COUNT_FORM(Template, Name, Parameters, setsMask, ...) \
    template <SIM_LIST Template>                                  \
    void Name(SIM_LIST Parameters, int32_t count, SIM_SITE)       \
    {                                                             \
        const sim::Form form{sim::Lanes::First(count, setsMask)}; \
        __VA_ARGS__;                                              \
    }
#define SIM_MASK_FORMS(Template, Name, Parameters, Params, ...)                                             \
    template <SIM_LIST Template, typename Mask>                                                             \
    void Name(SIM_LIST Parameters, Mask mask, int64_t repeats, const Params& params, SIM_SITE)              \
    {                                                                                                       \
        const auto form = sim::Form::Of(sim::Lanes::Masked(isSetMask, sim::MaskOf(mask), repeats), params); \
        __VA_ARGS__;                                                                                        \
    }
#define SIM_FORMS(Template, Name, Parameters, Params, ...)             \
    SIM_COUNT_FORM(Template, Name, Parameters, isSetMask, __VA_ARGS__) \
    SIM_MASK_FORMS(Template, Name, Parameters, Params, __VA_ARGS__)

namespace sim {
inline const uint64_t* MaskOf(const uint64_t* bits) { return bits; }
template <typename T, std::enable_if_t<!std::is_pointer_v<T>, int> = 0>
uint64_t MaskOf(T lanes)
{
    return lanes;
}
}  // namespace sim

// The count form has no isSetMask here.
#define SIM_UNARY_FORMS(Name, Parameters, ...)                        \
    SIM_COUNT_FORM((typename T), Name, Parameters, true, __VA_ARGS__) \
    SIM_MASK_FORMS((typename T, bool isSetMask = true), Name, Parameters, UnaryRepeatParams, __VA_ARGS__)
#define SIM_UNARY(Name, expression)                                                                         \
    SIM_UNARY_FORMS(Name, (const LocalTensor<T>& dst, const LocalTensor<T>& src),                           \
                    sim::Map(                                                                               \
                        sim::Vector<T>(#Name, site), form.lanes, [](sim::Wide<T> x) { return expression; }, \
                        form.At(0, dst), form.At(1, src)))
#define SIM_WITH_SCALAR(Name, expression)                                                              \
    SIM_FORMS((typename T, bool isSetMask = true, typename U), Name,                                   \
              (const LocalTensor<T>& dst, const LocalTensor<T>& src, U scalar), UnaryRepeatParams,     \
              const sim::Wide<T> b = static_cast<T>(scalar);                                           \
              sim::Map(                                                                                \
                  sim::Vector<T>(#Name, site), form.lanes, [b](sim::Wide<T> a) { return expression; }, \
                  form.At(0, dst), form.At(1, src)))
#define SIM_SHIFT(Name, expression)                                                          \
    SIM_FORMS(                                                                               \
        (typename T, bool isSetMask = true, typename U), Name,                               \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, U scalar), UnaryRepeatParams, \
        const sim::Wide<T> places = static_cast<T>(scalar);                                  \
        sim::MapShift(sim::Vector<T>(#Name, site), form, places, [places](T x) { return expression; }, dst, src))
#define SIM_BINARY_FORMS(Name, ...)                                                                                    \
    SIM_FORMS((typename T, bool isSetMask = true), Name,                                                               \
              (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1), BinaryRepeatParams, \
              __VA_ARGS__)
#define SIM_BINARY(Name, expression)                                                                                  \
    SIM_BINARY_FORMS(                                                                                                 \
        Name, sim::Map(                                                                                               \
                  sim::Vector<T>(#Name, site), form.lanes, [](sim::Wide<T> a, sim::Wide<T> b) { return expression; }, \
                  form.At(0, dst), form.At(1, src0), form.At(2, src1)))
#define SIM_ACCUMULATING(Name, expression)                                                                  \
    SIM_BINARY_FORMS(Name, sim::Map(                                                                        \
                               sim::Vector<T>(#Name, site), form.lanes,                                     \
                               [](sim::Wide<T> old, sim::Wide<T> a, sim::Wide<T> b) { return expression; }, \
                               form.At(0, dst), form.At(0, dst), form.At(1, src0), form.At(2, src1)))
#define SIM_BITWISE(Name) \
    SIM_BINARY_FORMS(Name, sim::MapWords<T>(#Name, site, form, sim::Bitwise::Name, dst, src0, src1))

namespace AscendC {
SIM_UNARY(Abs, sim::Magnitude(x))
SIM_UNARY(Neg, -x)
SIM_UNARY(Relu, sim::Larger<decltype(x)>(x, 0))

SIM_BINARY_FORMS(Add, sim::Map(sim::Vector<T>("Add", site), form.lanes, sim::Adding<T>(), form.At(0, dst),
                               form.At(1, src0), form.At(2, src1)))
SIM_BINARY(Sub, a - b)
SIM_BINARY(Mul, (a * b))
SIM_BINARY(Max, sim::Larger(a, b))
SIM_BINARY(Min, sim::Smaller(a, b))
SIM_BINARY(AddRelu, sim::Larger<decltype(a)>(a + b, 0))
SIM_BINARY(SubRelu, sim::Larger<decltype(a)>(a - b, 0))
SIM_ACCUMULATING(FusedMulAdd, (a * old + b))
SIM_ACCUMULATING(MulAddRelu, sim::Larger<decltype(a)>((a * old + b), 0))
SIM_BITWISE(And)
SIM_BITWISE(Or)

SIM_WITH_SCALAR(Adds, a + b)
SIM_WITH_SCALAR(Subs, a - b)
SIM_WITH_SCALAR(Muls, (a * b))
SIM_WITH_SCALAR(Maxs, sim::Larger(a, b))
SIM_WITH_SCALAR(Mins, sim::Smaller(a, b))
SIM_WITH_SCALAR(LeakyRelu, a < 0 ? a * b : a)
SIM_SHIFT(ShiftLeft, sim::ShiftedLeft<T>(x, places))
SIM_SHIFT(ShiftRight, sim::ShiftedRight<sim::Wide<T>>(x, places))

template <typename T, bool isSetMask = true, typename U, typename Mask>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, U places, Mask mask, int64_t repeats,
                const UnaryRepeatParams& params, bool rounds, SIM_SITE)
{
    const auto form = sim::Form::Of(sim::Lanes::Masked(isSetMask, sim::MaskOf(mask), repeats), params);
    const sim::Instruction shift = sim::Vector<T>("ShiftRight", site);
    if (rounds) shift.Takes("roundEn");
    sim::CheckShift(shift, places, sizeof(T));
    sim::Map(
        shift, form.lanes, [=](sim::Wide<T> x) { return sim::ShiftedRight(x, places, rounds); }, form.At(0, dst),
        form.At(1, src));
}

SIM_FORMS((typename T, typename U, bool isSetMask = true), MulAddDst,
          (const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1), BinaryRepeatParams,
          sim::Map(
              sim::Accumulating<T, U>("MulAddDst", site), form.lanes,
              [](sim::Wide<T> old, sim::Wide<U> a, sim::Wide<U> b) { return a * b + old; }, form.At(0, dst),
              form.At(0, dst), form.At(1, src0), form.At(2, src1)))

SIM_FORMS((typename T, bool isSetMask = true), Not, (const LocalTensor<T>& dst, const LocalTensor<T>& src),
          UnaryRepeatParams,
          sim::MapBits(sim::Vector<T>("Not", site), form.lanes, sim::Bitwise::Not, form.At(0, dst), form.At(1, src),
                       form.At(1, src)))

SIM_FORMS((typename T, typename U, bool isSetMask = true, typename V), Axpy,
          (const LocalTensor<T>& dst, const LocalTensor<U>& src, V scalar), UnaryRepeatParams,
          const sim::Wide<U> factor = static_cast<U>(scalar);
          sim::Map(
              sim::Accumulating<T, U>("Axpy", site), form.lanes,
              [factor](sim::Wide<T> old, sim::Wide<U> x) { return factor * x + old; }, form.At(0, dst), form.At(0, dst),
              form.At(1, src)))

template <typename T, bool isSetMask = true, typename U>
void Duplicate(const LocalTensor<T>& dst, U scalar, int32_t count, SIM_SITE)
{
    const sim::Form form{sim::Lanes::First(count)};
    sim::Map(
        sim::Vector<T>("Duplicate", site), form.lanes, [value = static_cast<T>(scalar)] { return value; },
        form.At(0, dst));
}
template <typename T, bool isSetMask = true, typename U, typename Mask>
void Duplicate(const LocalTensor<T>& dst, U scalar, Mask mask, int64_t repeats, int64_t blockStride,
               int64_t repeatStride, SIM_SITE)
{
    const sim::Form form{sim::Lanes::Masked(isSetMask, sim::MaskOf(mask), repeats),
                         {sim::Narrowed<uint16_t>("dstBlockStride", blockStride, site)},
                         {sim::Narrowed<uint8_t>("dstRepeatStride", repeatStride, site)}};
    sim::Map(
        sim::Vector<T>("Duplicate", site), form.lanes, [value = static_cast<T>(scalar)] { return value; },
        form.At(0, dst));
}

template <typename T, bool isSetMask = true, typename Mask>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask, int64_t repeats, const CopyRepeatParams& p,
          SIM_SITE)
{
    sim::Form form{sim::Lanes::Masked(isSetMask, sim::MaskOf(mask), repeats),
                   {p.dstStride, p.srcStride},
                   {p.dstRepeatSize, p.srcRepeatSize}};
    // In counter mode Copy alone keeps its repeats, and the mask counts the elements of each.
    const int rows = form.lanes.counted ? sim::Narrowed<uint8_t>("repeatTime", repeats, site) : 1;
    const int block = sim::kBlock / sizeof(T), step = std::max(p.dstRepeatSize, p.srcRepeatSize);
    if (form.lanes.counted) {
        form.repeat[0] = 8 * p.dstStride;
        form.repeat[1] = 8 * p.srcStride;
    }
    for (int row = 0; row < rows; ++row) {
        const sim::Instruction copy = sim::Vector<T>("Copy", site);
        copy.Require(repeats < 2 || step <= 4095, "a repeat's stride", step, "at most 4095");
        sim::Map(
            copy, form.lanes, [](T x) { return x; }, form.At(0, dst[row * p.dstRepeatSize * block]),
            form.At(1, src[row * p.srcRepeatSize * block]));
    }
}

template <typename T, typename U, typename V>
void ArithProgression(const LocalTensor<T>& dst, U first, V step, int32_t count, SIM_SITE)
{
    const sim::Form form{sim::Lanes::First(count)};
    const sim::Wide<T> start = static_cast<T>(first), stride = static_cast<T>(step);
    int64_t index = 0;
    sim::Map(
        sim::Vector<T>("CreateVecIndex", site), form.lanes, [&] { return start + stride * index++; }, form.At(0, dst));
}
template <typename T, typename U, typename V>
void Arange(const LocalTensor<T>& dst, U first, V step, int32_t count, SIM_SITE)
{
    ArithProgression(dst, first, step, count, site);
}
template <typename T, typename U>
void CreateVecIndex(const LocalTensor<T>& dst, U first, uint32_t count, SIM_SITE)
{
    ArithProgression(dst, first, 1, count, site);
}
}  // namespace AscendC
