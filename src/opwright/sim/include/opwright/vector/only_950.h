// The instructions on tensors, and the forms of others, that only the 950 has.
#pragma once

#include "functions.h"
#include "layouts.h"
#include "../pipes.h"
#include "selection.h"

namespace sim {
// One element, or a tensor of them.
template <typename T, typename Given>
Second TensorOrScalar(const Given& given)
{
    if constexpr (std::is_same_v<Given, AscendC::LocalTensor<T>>)
        return {{given.at}, Bytes()};
    else
        return {{}, BytesOf(static_cast<T>(given))};
}

template <typename T, typename Given>
const AscendC::LocalTensor<T>& TensorOr(const Given& given, const AscendC::LocalTensor<T>& other)
{
    if constexpr (std::is_same_v<Given, AscendC::LocalTensor<T>>)
        return given;
    else
        return other;
}
template <typename T, typename Given>
Wide<T> ElementOr(const Given& given, Wide<T> element)
{
    if constexpr (std::is_same_v<Given, AscendC::LocalTensor<T>>)
        return element;
    else
        return static_cast<T>(given);
}

// With one byte for each condition, or else one bit.
void Choose(const Instruction& instruction, int64_t count, Local dst, Local conditions, bool inBytes,
            const Second& chosen, const Second& other);

void TaintAll(const Instruction& instruction, Local at, int64_t count, uint16_t cause);

// Each row takes the counter on by a quarter of `stride`.
void FillRandomly(const Instruction& instruction, Local dst, const uint32_t* key, const uint32_t* counter, int rounds,
                  int64_t rows, int64_t columns, int64_t stride, bool asFloats);
}  // namespace sim

namespace AscendC {
struct BinaryDefaultType {};
struct BinaryConfig {
    int8_t scalarTensorIndex = 1;
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;
}  // namespace AscendC

// The scalar may come first, and may be the first element of a tensor.
#define SIM_SCALAR_FIRST(Name, expression)                                                                         \
    template <typename = void, bool = true, SIM_OPTION(BinaryConfig) config = DEFAULT_BINARY_CONFIG, typename T>   \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& first, const LocalTensor<T>& second, int32_t count, \
              SIM_SITE)                                                                                            \
    {                                                                                                              \
        constexpr bool isFirst = config.scalarTensorIndex == 0;                                                    \
        const sim::Form form{sim::Lanes::First(count)};                                                            \
        const sim::Instruction instruction = sim::Vector<T>(#Name, site);                                          \
        const sim::Bytes one = instruction.Read((isFirst ? first : second).at, sizeof(T));                         \
        const auto lane = [scalar = sim::Wide<T>(one.Get<T>(0))](sim::Wide<T> x) {                                 \
            const sim::Wide<T> a = isFirst ? scalar : x, b = isFirst ? x : scalar;                                 \
            return expression;                                                                                     \
        };                                                                                                         \
        sim::Map(instruction, form.lanes, lane, form.At(0, dst), form.At(1, isFirst ? second : first));            \
        sim::TaintAll(instruction, dst.at, count, one.ShadowOf(0, sizeof(T)));                                     \
    }                                                                                                              \
    template <typename = void, bool = true, SIM_OPTION(BinaryConfig) = DEFAULT_BINARY_CONFIG, typename T>          \
    void Name(const LocalTensor<T>& dst, std::common_type_t<T> scalar, const LocalTensor<T>& src, int32_t count,   \
              SIM_SITE)                                                                                            \
    {                                                                                                              \
        const sim::Form form{sim::Lanes::First(count)};                                                            \
        const auto lane = [a = sim::Wide<T>(scalar)](sim::Wide<T> b) { return expression; };                       \
        sim::Map(sim::Vector<T>(#Name, site), form.lanes, lane, form.At(0, dst), form.At(1, src));                 \
    }
#define SIM_COUNTED(Template, Name, Parameters, Source, lane, ...)                                  \
    template <SIM_LIST Template>                                                                    \
    void Name(const LocalTensor<T>& dst, SIM_LIST Parameters, uint32_t count, SIM_SITE)             \
    {                                                                                               \
        const sim::Form form{sim::Lanes::First(count)};                                             \
        sim::Map(sim::Vector<Source>(#Name, site), form.lanes, lane, form.At(0, dst), __VA_ARGS__); \
    }
#define SIM_OF_TWO_TENSORS(Name, expression)                                       \
    SIM_COUNTED((SIM_OPTION(auto) = sim::kNoConfig, typename T, typename U), Name, \
                (const LocalTensor<U>& src0, const LocalTensor<U>& src1), U,       \
                ([](sim::Wide<U> a, sim::Wide<U> b) { return expression; }), form.At(1, src0), form.At(2, src1))
#define SIM_OF_ONE_TENSOR(Name, expression)                                                                        \
    SIM_COUNTED((SIM_OPTION(auto) = sim::kNoConfig, typename T, typename U), Name, (const LocalTensor<U>& src), U, \
                [](sim::Wide<U> x) { return expression; }, form.At(1, src))
#define SIM_SHIFT_BY_TENSOR(Name, expression)                                                             \
    SIM_COUNTED((typename T, typename U), Name, (const LocalTensor<T>& src, const LocalTensor<U>& by), T, \
                ([](T x, U places) { return expression; }), form.At(1, src), form.At(2, by))

#define SIM_CONFIGURED (SIM_OPTION(auto) = sim::kNoConfig, typename T)
#define SIM_REUSE_CONFIG(Name) \
    struct Name##Config {      \
        bool isReuseSource;    \
    };

// Here every algorithm gives the correctly rounded result.
#define SIM_ALGORITHMS(Name, ...)       \
    enum class Name##Algo{__VA_ARGS__}; \
    struct Name##Config {               \
        Name##Algo algo{};              \
        uint32_t iterationNum = 0;      \
    };

namespace AscendC {
SIM_ALGORITHMS(Sin, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
SIM_ALGORITHMS(Cos, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
SIM_ALGORITHMS(Atan, TAYLOR_EXPANSION, POLYNOMIAL_APPROXIMATION)
SIM_ALGORITHMS(Erf, PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION)
SIM_ALGORITHMS(Tanh, INTRINSIC, SUBSECTION_COMPENSATION)
SIM_ALGORITHMS(Fmod, NORMAL, ITERATION_COMPENSATION)
SIM_ALGORITHMS(Power, INTRINSIC, DOUBLE_FLOAT_TECH)

SIM_REUSE_CONFIG(Clamp)
SIM_REUSE_CONFIG(Fma)
SIM_REUSE_CONFIG(Rint)
SIM_REUSE_CONFIG(IsNan)
SIM_REUSE_CONFIG(IsInf)

SIM_WITH_SCALAR(Ands, (a & b))
SIM_WITH_SCALAR(Ors, a | b)
SIM_SCALAR_FIRST(Ands, (a & b))
SIM_SCALAR_FIRST(Ors, a | b)
SIM_SCALAR_FIRST(Adds, a + b)
SIM_SCALAR_FIRST(Subs, a - b)
SIM_SCALAR_FIRST(Muls, (a * b))
SIM_SCALAR_FIRST(Maxs, sim::Larger(a, b))
SIM_SCALAR_FIRST(Mins, sim::Smaller(a, b))
SIM_SCALAR_FIRST(Divs, sim::Flushed<T>(sim::Quotient(sim::Flushed<T>(a), sim::Flushed<T>(b))))

SIM_OF_TWO_TENSORS(BitwiseAnd, (a & b))
SIM_OF_TWO_TENSORS(BitwiseOr, a | b)
SIM_OF_TWO_TENSORS(BitwiseXor, a ^ b)
SIM_OF_TWO_TENSORS(LogicalAnd, (a && b))
SIM_OF_TWO_TENSORS(LogicalOr, a || b)
SIM_OF_TWO_TENSORS(LogicalXor, !a != !b)
SIM_OF_ONE_TENSOR(BitwiseNot, ~x)
SIM_OF_ONE_TENSOR(LogicalNot, !x)
SIM_OF_ONE_TENSOR(IsNan, std::isnan(x))
SIM_OF_ONE_TENSOR(IsInf, std::isinf(x))
SIM_COUNTED((typename U, typename T), IsFinite, (const LocalTensor<U>& src), U,
            [](double x) { return std::isfinite(x); }, form.At(1, src))
SIM_COUNTED_FORMS(
    SIM_CONFIGURED, Rint, (const LocalTensor<T>& src), false, [](double x) { return std::nearbyint(x); }, src)
SIM_COUNTED_FORMS(
    SIM_CONFIGURED, Hypot, (const LocalTensor<T>& a, const LocalTensor<T>& b), false,
    [](double x, double y) { return std::hypot(x, y); }, a, b)
SIM_COUNTED_FORMS(
    SIM_CONFIGURED, Fma, (const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c), false,
    [](double x, double y, double z) { return std::fma(x, y, z); }, a, b, c)
SIM_SHIFT_BY_TENSOR(ShiftLeft, sim::ShiftedLeft<T>(x, places))
SIM_SHIFT_BY_TENSOR(ShiftRight, sim::ShiftedRight<sim::Wide<T>>(x, places))
SIM_COUNTED((typename T, typename U, std::enable_if_t<sim::kIsComplex<U>, int> = 0), Abs, (const LocalTensor<U>& src),
            U, [](sim::Wide<U> x) { return std::hypot(x.real, x.imag); }, form.At(1, src))
SIM_COUNTED((typename T, bool = true), Copy, (const LocalTensor<T>& src), T, [](T x) { return x; }, form.At(1, src))
SIM_COUNTED((typename T, RoundMode mode), Truncate, (const LocalTensor<T>& src), T,
            [](T x) { return sim::Convert<T>(x, mode); }, form.At(1, src))

// Each bound is a scalar or a tensor. The upper one wins, and NaN stays.
template <SIM_OPTION(auto) = sim::kNoConfig, typename T, typename Low, typename High>
void Clamp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Low& low, const High& high, uint32_t count,
           SIM_SITE)
{
    const auto tensor = [&](const auto& bound) { return sim::TensorOr(bound, src); };
    const auto lane = [&](sim::Wide<T> x, sim::Wide<T> least, sim::Wide<T> most) {
        least = sim::ElementOr<T>(low, least);
        most = sim::ElementOr<T>(high, most);
        x = x < least ? least : x;
        return x > most ? most : x;
    };
    sim::Apply({"Clamp", {}, false, count, site}, lane, dst, src, tensor(low), tensor(high));
}

template <typename T>
void Interleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,
                const LocalTensor<T>& src1, int32_t count, SIM_SITE)
{
    sim::Interleave(sim::Vector<T>("Interleave", site), {dst0.at, dst1.at}, {src0.at, src1.at}, count, false);
}
template <typename T>
void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,
                  const LocalTensor<T>& src1, int32_t count, SIM_SITE)
{
    sim::Interleave(sim::Vector<T>("Interleave", site), {dst0.at, dst1.at}, {src0.at, src1.at}, count, true);
}
template <typename T>
void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src, int32_t count,
                  SIM_SITE)
{
    sim::Interleave(sim::Vector<T>("Interleave", site), {dst0.at, dst1.at}, {src.at}, count / 2, true);
}

// It repeats the first element of `src`.
template <typename T>
void Duplicate(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, SIM_SITE)
{
    const uint32_t to = count, from = 1;
    sim::BroadcastAxes(sim::Vector<T>("Duplicate", site), dst.at, src.at, &to, &from, 1);
}

template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, std::common_type_t<T> scalar,
            const LocalTensor<T>& src, SELMODE, int32_t count, SIM_SITE)
{
    sim::Choose(sim::VectorWithBits<T, U>("Select", site), count, dst.at, bits.at, false,
                sim::TensorOrScalar<T>(scalar), sim::TensorOrScalar<T>(src));
}
template <typename T, typename Chosen, typename Other, typename U>
void Where(const LocalTensor<T>& dst, const Chosen& chosen, const Other& other, const LocalTensor<U>& conditions,
           uint32_t count, SIM_SITE)
{
    sim::Choose(sim::Vector<T>("Where", site), count, dst.at, conditions.at, true, sim::TensorOrScalar<T>(chosen),
                sim::TensorOrScalar<T>(other));
}

using PhiloxKey = uint32_t[2];
using PhiloxCounter = uint32_t[4];
struct PhiloxRandomParams {
    uint32_t stride, row, column;
};
template <uint16_t rounds = 7, typename T>
void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter,
                  const PhiloxRandomParams& p, SIM_SITE)
{
    static_assert(rounds == 7 || rounds == 10, "Philox takes 7 or 10 rounds");
    sim::FillRandomly(sim::Vector<T>("PhiloxRandom", site), dst.at, key, counter, rounds, p.row, p.column, p.stride,
                      sim::kIsFloat<T>);
}
template <uint16_t rounds = 7, typename T>
void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter, uint16_t count,
                  SIM_SITE)
{
    PhiloxRandom<rounds>(dst, key, counter, PhiloxRandomParams{0, 1, count}, site);
}

// With these, Simt::UintDiv divides by a multiplication.
template <typename T>
void GetUintDivMagicAndShift(T& magic, T& shift, T divisor)
{
    using Double = unsigned __int128;
    shift = divisor > 1 ? 64 - __builtin_clzll(divisor - 1) : 0;
    magic = divisor ? (((Double(1) << shift) - divisor) << 8 * sizeof(T)) / divisor + 1 : 0;
}

using MutexID = uint8_t;
inline MutexID AllocMutexID(SIM_SITE) { return sim::TakeMutex(site); }
inline void ReleaseMutexID(MutexID id) { sim::Settings().takenMutexes &= ~(1U << id); }
struct Mutex {
    template <pipe_t pipe>
    static void Lock(MutexID id, SIM_SITE)
    {
        sim::Lock(sim::Pipe(pipe), id, site);
    }
    template <pipe_t pipe>
    static void Unlock(MutexID id, SIM_SITE)
    {
        sim::Unlock(sim::Pipe(pipe), id, site);
    }
};
}  // namespace AscendC
