// The register instructions that compute. Several have two names, since the vendor has renamed them.
#pragma once

#include "types.h"

// A lane's formula in a, b and c: for any dtype, for floats alone, and for integers alone.
#define SIM_LANE(Number, ...) [](Number a, Number b, Number c) -> Number { return __VA_ARGS__; }
#define SIM_ANY(...) \
    ::sim::reg::Formula { SIM_LANE(double, __VA_ARGS__), SIM_LANE(::sim::reg::Whole, __VA_ARGS__) }
#define SIM_REAL(...) \
    ::sim::reg::Formula { SIM_LANE(double, __VA_ARGS__), nullptr }
#define SIM_WHOLE(spread, ...) \
    ::sim::reg::Formula { nullptr, SIM_LANE(::sim::reg::Whole, __VA_ARGS__), ::sim::reg::Formula::spread }

namespace sim::reg {
inline double Greater(double a, double b) { return Larger(a, b); }
inline double Lesser(double a, double b) { return Smaller(a, b); }
inline double Size(double a) { return std::fabs(a); }
inline Whole Greater(Whole a, Whole b) { return a > b ? a : b; }
inline Whole Lesser(Whole a, Whole b) { return a < b ? a : b; }
inline Whole Size(Whole a) { return a < 0 ? -a : a; }
inline double Divided(double a, double b) { return a / b; }
inline Whole Divided(Whole a, Whole b) { return b ? a / b : -1; }

template <AscendC::CMPMODE mode, typename Number>
bool Holds(Number a, Number b)
{
    const bool outcomes[] = {(a < b), (a > b), a == b, a <= b, a >= b, a != b};
    return outcomes[int(mode)];
}

template <auto mode>
SIM_INLINE Formula Flushing(Formula formula)
{
    if constexpr (std::is_pointer_v<decltype(mode)>)
        formula.flushes = !mode->Algorithm().keepsSubnormals;
    else
        formula.flushes = true;
    return formula;
}

// Two results of the same sources, either of which may be a destination.
SIM_INLINE void MapTwo(Call call, Formula first, Operand dst0, Formula second, Operand dst1,
                       std::initializer_list<Operand> sources, const MaskReg& mask)
{
    Vector held;
    Map(call, first, {&held, 1, dst0.type}, sources, {&mask});
    Map(call, second, dst1, sources, {&mask});
    *const_cast<Vector*>(dst0.registers) = held;
}
}  // namespace sim::reg

#define SIM_SPECIFIC_MODE(Name, ...)                                                           \
    struct Name##SpecificMode {                                                                \
        constexpr sim::Algorithm Algorithm() const { return AlgorithmOf(Name##Config{algo}); } \
        MaskMergeMode mrgMode = MaskMergeMode::ZEROING;                                        \
        __VA_ARGS__;                                                                           \
        Name##Algo algo = Name##Algo::INTRINSIC;                                               \
    };

#define SIM_REG_MAP(Name, formula, view, ...) \
    using namespace sim::reg;                 \
    SIM_CALL("Reg::" #Name);                  \
    Map(call, formula, view(dst), {__VA_ARGS__}, Under<mode>(mask))
#define SIM_REG_UNARY(Name, formula)                                    \
    template <SIM_TYPE, auto mode = MaskMergeMode::ZEROING, typename U> \
    SIM_CALLED void Name(U& dst, U& src, MaskReg& mask)                 \
    {                                                                   \
        SIM_REG_MAP(Name, (formula), Numbers, Numbers(src));            \
    }
// In the formula, c is the destination's old value.
#define SIM_REG_BINARY_AS(Spelling, Name, formula, view, ...)                      \
    template <SIM_TYPE, auto mode = MaskMergeMode::ZEROING, typename U>            \
    SIM_CALLED void Spelling(U& dst, U& src0, U& src1, MaskReg& mask)              \
    {                                                                              \
        SIM_REG_MAP(Name, (formula), view, view(src0), view(src1), ##__VA_ARGS__); \
    }
#define SIM_REG_BINARY(Name, formula) SIM_REG_BINARY_AS(Name, Name, (formula), Numbers)
#define SIM_REG_WITH_SCALAR(Name, formula, ...)                                                                  \
    template <SIM_TYPE, typename U, SIM_MODE, typename S>                                                        \
    SIM_CALLED void Name(S& dst, S& src, U scalar, MaskReg& mask)                                                \
    {                                                                                                            \
        SIM_REG_MAP(Name, (formula), Numbers, Numbers(src), Scalar<typename S::ActualT>(scalar), ##__VA_ARGS__); \
    }
#define SIM_REG_SHIFT(Name, expression)                                                                        \
    template <SIM_TYPES, SIM_MODE, typename S, typename V>                                                     \
    SIM_CALLED void Name(S& dst, S& src, V& places, MaskReg& mask)                                             \
    {                                                                                                          \
        using Lane = typename S::ActualT;                                                                      \
        SIM_REG_MAP(Name, (SIM_WHOLE(kAsShift, expression)), Numbers, Numbers(src), Bits(places));             \
    }                                                                                                          \
    template <SIM_TYPE, typename U, SIM_MODE, typename S>                                                      \
    SIM_CALLED void Name##s(S& dst, S& src, U places, MaskReg& mask)                                           \
    {                                                                                                          \
        using Lane = typename S::ActualT;                                                                      \
        SIM_REG_MAP(Name, (SIM_WHOLE(kAsShift, expression)), Numbers, Numbers(src), Scalar<uint16_t>(places)); \
    }
#define SIM_REG_BITWISE(Name, spread, expression)                        \
    SIM_REG_BINARY_AS(Name, Name, (SIM_WHOLE(spread, expression)), Bits) \
    SIM_REG_BINARY_AS(Mask##Name, Name, (SIM_WHOLE(spread, expression)), Bits)
#define SIM_REG_NOT(Spelling)                                                                    \
    template <SIM_TYPE, SIM_MODE, typename U>                                                    \
    SIM_CALLED void Spelling(U& dst, U& src, MaskReg& mask)                                      \
    {                                                                                            \
        constexpr uint64_t ones = std::is_same_v<U, MaskReg> ? 1 : ~0ULL;                        \
        SIM_REG_MAP(Not, (SIM_WHOLE(kInPlace, a ^ b)), Bits, Bits(src), Scalar<uint64_t>(ones)); \
    }

// A carry of 1 means, in a difference, that nothing is borrowed.
#define SIM_REG_CARRYING(Spelling, Name, sum, carried, ...)                                                      \
    template <SIM_TYPE, typename U>                                                                              \
    SIM_CALLED void Spelling(MaskReg& carry, U& dst, U& src0, U& src1, ##__VA_ARGS__, MaskReg& mask)             \
    {                                                                                                            \
        using namespace sim::reg;                                                                                \
        SIM_CALL("Reg::" #Name);                                                                                 \
        MapTwo(call, SIM_WHOLE(kToAllBits, sum), Bits(dst), SIM_WHOLE(kToAllBits, (sum) >> 32), Flags<U>(carry), \
               {Bits(src0), Bits(src1), carried}, mask);                                                         \
    }
#define SIM_SUM a + b + (c & 1)
#define SIM_DIFFERENCE a + (b ^ UINT32_MAX) + (c & 1)

#define SIM_REG_COMPARES(Spelling)                                          \
    template <SIM_TYPE, CMPMODE mode = CMPMODE::EQ, typename U, typename S> \
    SIM_CALLED void Spelling(MaskReg& dst, U& src, S scalar, MaskReg& mask) \
    {                                                                       \
        using namespace sim::reg;                                           \
        SIM_CALL("Reg::Compare");                                           \
        Map(call, SIM_ANY(sim::reg::Holds<mode>(a, b)), Flags<U>(dst),      \
            {Numbers(src), Scalar<typename U::ActualT>(scalar)}, {&mask});  \
    }

#define SIM_REG_EXP_SUB(Spelling)                                                                                   \
    template <SIM_TYPES, RegLayout layout = RegLayout::ZERO, SIM_MODE, typename S, typename V>                      \
    SIM_CALLED void Spelling(S& dst, V& src0, V& src1, MaskReg& mask)                                               \
    {                                                                                                               \
        using namespace sim::reg;                                                                                   \
        SIM_CALL("Reg::ExpSub");                                                                                    \
        S wide0, wide1;                                                                                             \
        constexpr bool widens = !std::is_same_v<S, V>;                                                              \
        if (widens) {                                                                                               \
            Convert(call, Numbers(wide0), Numbers(src0), {int(layout)}, {});                                        \
            Convert(call, Numbers(wide1), Numbers(src1), {int(layout)}, {});                                        \
        }                                                                                                           \
        Map(call, Flushing<mode>(SIM_REAL(std::exp(double(float(a - b))))), Numbers(dst),                           \
            {widens ? Numbers(wide0) : Numbers(src0), widens ? Numbers(wide1) : Numbers(src1)}, Under<mode>(mask)); \
    }
#define SIM_REG_MULS_CAST(Spelling)                                                                          \
    template <SIM_TYPES, typename U, RegLayout layout = RegLayout::ZERO, typename S, typename V>             \
    SIM_CALLED void Spelling(S& dst, V& src, U scalar, MaskReg& mask)                                        \
    {                                                                                                        \
        using namespace sim::reg;                                                                            \
        SIM_CALL("Reg::MulsCast");                                                                           \
        V product;                                                                                           \
        Map(call, SIM_REAL((a * b)), Numbers(product), {Numbers(src), Scalar<float>(scalar)}, {&mask});      \
        Convert(call, Numbers(dst), Numbers(product), {int(layout), false, RoundMode::CAST_ROUND}, {&mask}); \
    }

#define SIM_REG_REDUCE(Spelling, Name, Template, type, groupBytes)                                  \
    template <SIM_LIST Template, typename S, typename V>                                            \
    SIM_CALLED void Spelling(S& dst, const V& src, const MaskReg& mask)                             \
    {                                                                                               \
        using namespace sim::reg;                                                                   \
        SIM_CALL("Reg::" #Name);                                                                    \
        sim::reg::Reduce(call, sim::reg::Fold(type), groupBytes, Numbers(dst), Numbers(src), mask); \
    }
#define SIM_PAIR_BYTES 2 * sizeof(typename V::ActualT)

namespace AscendC::Reg {
SIM_SPECIFIC_MODE(Exp)
SIM_SPECIFIC_MODE(Ln)
SIM_SPECIFIC_MODE(Log)
SIM_SPECIFIC_MODE(Log2)
SIM_SPECIFIC_MODE(Log10)
SIM_SPECIFIC_MODE(Div, bool precisionMode = false)
SIM_SPECIFIC_MODE(Sqrt, bool precisionMode = false)

SIM_REG_UNARY(Abs, SIM_ANY(Size(a)))
template <SIM_TYPES, SIM_MODE, typename S, typename V, std::enable_if_t<sim::kIsComplex<typename V::ActualT>, int> = 0>
SIM_CALLED void Abs(S& dst, V& src, MaskReg& mask)
{
    SIM_REG_MAP(Abs, (SIM_REAL(a)), Numbers, Numbers(src));
}
SIM_REG_UNARY(Neg, SIM_ANY(-a))
SIM_REG_UNARY(Relu, SIM_ANY(Greater(a, decltype(a)(0))))
SIM_REG_UNARY(Exp, Flushing<mode>(SIM_REAL(std::exp(a))))
SIM_REG_UNARY(Sqrt, Flushing<mode>(SIM_REAL(std::sqrt(a))))
SIM_REG_UNARY(Ln, Flushing<mode>(SIM_REAL(std::log(a))))
SIM_REG_UNARY(Log, Flushing<mode>(SIM_REAL(std::log(a))))
SIM_REG_UNARY(Log2, Flushing<mode>(SIM_REAL(std::log2(a))))
SIM_REG_UNARY(Log10, Flushing<mode>(SIM_REAL(std::log10(a))))

SIM_REG_BINARY(Add, SIM_ANY(a + b))
SIM_REG_BINARY(Sub, SIM_ANY(a - b))
SIM_REG_BINARY(Mul, SIM_ANY((a * b)))
SIM_REG_BINARY(Div, Flushing<mode>(SIM_ANY(Divided(a, b))))
SIM_REG_BINARY(Max, SIM_ANY(Greater(a, b)))
SIM_REG_BINARY(Min, SIM_ANY(Lesser(a, b)))
SIM_REG_BINARY(Prelu, SIM_REAL(a > 0 ? a : a * b))
SIM_REG_BINARY(AbsSub, SIM_ANY(Size(a - b)))
SIM_REG_BINARY_AS(FusedAbsSub, AbsSub, SIM_ANY(Size(a - b)), Numbers)
SIM_REG_BINARY_AS(MulAddDst, MulAddDst, SIM_ANY((a * b + c)), Numbers, Numbers(dst))
SIM_REG_BINARY_AS(Mula, MulAddDst, SIM_ANY((a * b + c)), Numbers, Numbers(dst))
SIM_REG_BINARY_AS(MulDstAdd, MulDstAdd, SIM_ANY((c * a + b)), Numbers, Numbers(dst))
SIM_REG_BINARY_AS(FusedMulDstAdd, MulDstAdd, SIM_ANY((c * a + b)), Numbers, Numbers(dst))
SIM_REG_EXP_SUB(ExpSub)
SIM_REG_EXP_SUB(FusedExpSub)
SIM_REG_MULS_CAST(MulsCast)
SIM_REG_MULS_CAST(FusedMulsCast)

SIM_REG_WITH_SCALAR(Adds, SIM_ANY(a + b))
SIM_REG_WITH_SCALAR(Muls, SIM_ANY((a * b)))
SIM_REG_WITH_SCALAR(Maxs, SIM_ANY(Greater(a, b)))
SIM_REG_WITH_SCALAR(Mins, SIM_ANY(Lesser(a, b)))
SIM_REG_WITH_SCALAR(LeakyRelu, SIM_REAL(a < 0 ? a * b : a))
SIM_REG_WITH_SCALAR(Axpy, SIM_ANY((a * b + c)), Numbers(dst))

SIM_REG_BITWISE(And, kAsAnd, (a & b))
SIM_REG_BITWISE(Or, kAsOr, a | b)
SIM_REG_BITWISE(Xor, kInPlace, a ^ b)
SIM_REG_NOT(Not)
SIM_REG_NOT(MaskNot)
SIM_REG_SHIFT(ShiftLeft, sim::ShiftedLeft<Lane>(a, b))
SIM_REG_SHIFT(ShiftRight, sim::ShiftedRight<sim::Wide<Lane>>(Lane(a), b))

SIM_REG_CARRYING(Add, Add, SIM_SUM, Scalar<uint32_t>(0))
SIM_REG_CARRYING(AddCarryOut, Add, SIM_SUM, Scalar<uint32_t>(0))
SIM_REG_CARRYING(Sub, Sub, SIM_DIFFERENCE, Scalar<uint32_t>(1))
SIM_REG_CARRYING(SubCarryOut, Sub, SIM_DIFFERENCE, Scalar<uint32_t>(1))
SIM_REG_CARRYING(AddC, AddC, SIM_SUM, Flags<U>(carried), MaskReg& carried)
SIM_REG_CARRYING(AddCarryOuts, AddC, SIM_SUM, Flags<U>(carried), MaskReg& carried)
SIM_REG_CARRYING(SubC, SubC, SIM_DIFFERENCE, Flags<U>(carried), MaskReg& carried)
SIM_REG_CARRYING(SubCarryOuts, SubC, SIM_DIFFERENCE, Flags<U>(carried), MaskReg& carried)

template <SIM_TYPE, typename U>
SIM_CALLED void Mull(U& low, U& high, U& src0, U& src1, MaskReg& mask)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Mull");
    MapTwo(call, SIM_WHOLE(kToAllBits, (a * b)), Numbers(low), SIM_WHOLE(kToAllBits, (a * b) >> 32), Numbers(high),
           {Numbers(src0), Numbers(src1)}, mask);
}

template <SIM_TYPE, CMPMODE mode = CMPMODE::EQ, typename U>
SIM_CALLED void Compare(MaskReg& dst, U& src0, U& src1, MaskReg& mask)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Compare");
    Map(call, SIM_ANY(sim::reg::Holds<mode>(a, b)), Flags<U>(dst), {Numbers(src0), Numbers(src1)}, {&mask});
}
SIM_REG_COMPARES(Compares)
SIM_REG_COMPARES(CompareScalar)

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait;

template <SIM_TYPES, SIM_OPTION(CastTrait) trait = castTrait, typename S, typename V>
SIM_CALLED void Cast(S& dst, V& src, MaskReg& mask)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Cast");
    const Casting casting{int(trait.layoutMode), trait.satMode == SatMode::SAT, trait.roundMode};
    Convert(call, Numbers(dst), Numbers(src), casting, Under<trait.mrgMode>(mask));
}

template <SIM_TYPE, RoundMode rounding = RoundMode::CAST_NONE, SIM_MODE, typename S>
SIM_CALLED void Truncate(S& dst, S& src, MaskReg& mask)
{
    SIM_REG_MAP(Truncate, (SIM_REAL(sim::RoundToInteger(a, rounding))), Numbers, Numbers(src));
}

enum class PairReduce { SUM };
SIM_REG_REDUCE(Reduce, Reduce, (ReduceType type = ReduceType::SUM, SIM_TYPES, SIM_MODE), type, kBytes)
SIM_REG_REDUCE(ReduceSum, Reduce, (SIM_TYPES, SIM_MODE), ReduceType::SUM, kBytes)
SIM_REG_REDUCE(ReduceMax, Reduce, (SIM_TYPE, SIM_MODE), ReduceType::MAX, kBytes)
SIM_REG_REDUCE(ReduceMin, Reduce, (SIM_TYPE, SIM_MODE), ReduceType::MIN, kBytes)
SIM_REG_REDUCE(ReduceDataBlock, ReduceDataBlock, (ReduceType type = ReduceType::SUM, SIM_TYPE, SIM_MODE), type,
               sim::kBlock)
SIM_REG_REDUCE(ReduceDataBlock, ReduceDataBlock, (ReduceType type, typename T, typename U, SIM_MODE), type, sim::kBlock)
SIM_REG_REDUCE(ReduceSumWithDataBlock, ReduceDataBlock, (SIM_TYPE, SIM_MODE), ReduceType::SUM, sim::kBlock)
SIM_REG_REDUCE(ReduceMaxWithDataBlock, ReduceDataBlock, (SIM_TYPE, SIM_MODE), ReduceType::MAX, sim::kBlock)
SIM_REG_REDUCE(ReduceMinWithDataBlock, ReduceDataBlock, (SIM_TYPE, SIM_MODE), ReduceType::MIN, sim::kBlock)
SIM_REG_REDUCE(PairReduceElem, PairReduce, (PairReduce = PairReduce::SUM, SIM_TYPE, SIM_MODE), ReduceType::SUM,
               SIM_PAIR_BYTES)
SIM_REG_REDUCE(PairReduceSum, PairReduce, (SIM_TYPE, SIM_MODE), ReduceType::SUM, SIM_PAIR_BYTES)

enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };
template <SIM_TYPES, HistogramsBinType bin, HistogramsType type, typename S, typename V>
SIM_CALLED void Histograms(V& dst, S& src, MaskReg& mask)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Histograms");
    Count(call, Bits(dst), Bits(src), 128 * int(bin), type == HistogramsType::ACCUMULATE, mask);
}

enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
template <SIM_TYPE, IndexOrder order = IndexOrder::INCREASE_ORDER, typename U, typename S>
SIM_CALLED void Arange(S& dst, U least)
{
    using namespace sim::reg;
    SIM_CALL("Reg::Arange");
    sim::reg::Arange(call, Numbers(dst), Scalar<typename S::ActualT>(least), order == IndexOrder::DECREASE_ORDER);
}
}  // namespace AscendC::Reg
