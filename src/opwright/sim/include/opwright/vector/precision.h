// The instructions that flush subnormals on the 950, and the configurations with which they keep them there.
#pragma once

#include "vector.h"

namespace sim {
// How an instruction computes. The chip's dtypes and costs list it under the instruction's name and `suffix`.
struct Algorithm {
    const char* suffix;
    bool keepsSubnormals;
    bool isLimited = false;  // whether it takes the root of a huge number as 0
};
constexpr Algorithm kIntrinsic{"", false}, kKeeping{"<1ULP_FTZ_FALSE>", true};
constexpr Algorithm kCompensated{"<0ULP_FTZ_TRUE>", false}, kCompensatedKeeping{"<0ULP_FTZ_FALSE>", true};
constexpr Algorithm kFastInverse{"<0ULP_FTZ_FALSE>", true, true};

template <typename T>
Wide<T> Flushed(Wide<T> x)
{
    if constexpr (kIsFloat<T>) {
        const double leastNormal = std::is_same_v<T, half> ? 0x1p-14 : 0x1p-126;
        const bool isSubnormal = std::fabs(x) < leastNormal && std::fabs(double(T(x))) < leastNormal;
        return isSubnormal ? std::copysign(0.0, x) : x;
    } else {
        return x;
    }
}

inline double Root(double x, const Algorithm& algorithm)
{
    constexpr double kLimit = 85070596800837026223494223584045301760.0;  // from the pages of Sqrt and Rsqrt
    return algorithm.isLimited && x > kLimit && std::isfinite(x) ? 0 : std::sqrt(x);
}

// As Map, with the sources and the result flushed where the chip and the algorithm do so.
template <typename T, typename Lane, typename... Sources>
void MapFlushing(const char* name, const Algorithm& algorithm, Site site, const Lanes& lanes, Lane lane,
                 Form::Operand<T> dst, Sources... sources)
{
    const bool flushes = FlushesSubnormals() && !algorithm.keepsSubnormals;
    const auto flushing = [=](auto... x) -> Wide<T> {
        return flushes ? Flushed<T>(lane(Flushed<T>(x)...)) : lane(Wide<T>(x)...);
    };
    Map(Vector<T>(*algorithm.suffix ? InternedName(name, algorithm.suffix) : name, site), lanes, flushing, dst,
        sources...);
}
}  // namespace sim

#if __NPU_ARCH__ == 3510
// An instruction's choices, and the algorithm that each stands for.
#define SIM_CONFIG(Name, NAME, choices, ...)                        \
    enum class Name##Algo{SIM_LIST choices};                        \
    struct Name##Config {                                           \
        Name##Algo algo = Name##Algo::INTRINSIC;                    \
    };                                                              \
    constexpr Name##Config DEFAULT_##NAME##_CONFIG{};               \
    constexpr sim::Algorithm AlgorithmOf(const Name##Config& given) \
    {                                                               \
        using namespace sim;                                        \
        constexpr Algorithm algorithms[] = {__VA_ARGS__};           \
        return algorithms[int(given.algo)];                         \
    }
#define SIM_PLAIN_CONFIG(Name, NAME)                                                                               \
    SIM_CONFIG(Name, NAME, (INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE), kIntrinsic, kIntrinsic, \
               kKeeping)
#define SIM_ROOT_CONFIG(Name, NAME)                                                                                    \
    SIM_CONFIG(Name, NAME,                                                                                             \
               (INTRINSIC, FAST_INVERSE, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE, PRECISION_1ULP_FTZ_FALSE), \
               kIntrinsic, kFastInverse, kIntrinsic, kFastInverse, kKeeping)

namespace AscendC {
SIM_PLAIN_CONFIG(Exp, EXP)
SIM_PLAIN_CONFIG(Ln, LN)
SIM_PLAIN_CONFIG(Reciprocal, RECIPROCAL)
SIM_ROOT_CONFIG(Sqrt, SQRT)
SIM_ROOT_CONFIG(Rsqrt, RSQRT)
SIM_CONFIG(Div, DIV,
           (INTRINSIC, DIFF_COMPENSATION, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE,
            PRECISION_1ULP_FTZ_FALSE),
           kIntrinsic, kCompensated, kIntrinsic, kCompensated, kCompensatedKeeping, kKeeping)
}  // namespace AscendC

#define SIM_CONFIG_PARAMETER(Name, NAME) , SIM_OPTION(Name##Config) config = DEFAULT_##NAME##_CONFIG
#define SIM_ALGORITHM AlgorithmOf(config)
#else
#define SIM_CONFIG_PARAMETER(Name, NAME)
#define SIM_ALGORITHM sim::kIntrinsic
#endif

// The count form has no isSetMask, which leaves `Exp<T, 0>` to the high-level function.
#define SIM_CONFIGURED_FORMS(Name, NAME, Parameters, Params, ...)                                                  \
    SIM_COUNT_FORM((typename T SIM_CONFIG_PARAMETER(Name, NAME)), Name, Parameters, true, __VA_ARGS__)             \
    SIM_MASK_FORMS((typename T, bool isSetMask = true SIM_CONFIG_PARAMETER(Name, NAME)), Name, Parameters, Params, \
                   __VA_ARGS__)
#define SIM_FLUSHING(Name, NAME, expression)                                                                    \
    SIM_CONFIGURED_FORMS(Name, NAME, (const LocalTensor<T>& dst, const LocalTensor<T>& src), UnaryRepeatParams, \
                         sim::MapFlushing(                                                                      \
                             #Name, SIM_ALGORITHM, site, form.lanes, [](sim::Wide<T> x) { return expression; }, \
                             form.At(0, dst), form.At(1, src)))

namespace AscendC {
SIM_FLUSHING(Exp, EXP, std::exp(x))
SIM_FLUSHING(Ln, LN, std::log(x))
SIM_FLUSHING(Sqrt, SQRT, sim::Root(x, SIM_ALGORITHM))
SIM_FLUSHING(Rsqrt, RSQRT, sim::Approximate<T>(1 / sim::Root(x, SIM_ALGORITHM)))
SIM_FLUSHING(Reciprocal, RECIPROCAL, sim::Approximate<T>(1.0 / x))
SIM_CONFIGURED_FORMS(Div, DIV, (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1),
                     BinaryRepeatParams,
                     sim::MapFlushing("Div", SIM_ALGORITHM, site, form.lanes, sim::Quotient<sim::Wide<T>>,
                                      form.At(0, dst), form.At(1, src0), form.At(2, src1)))

// It takes no configuration, and is built on the plain Div.
SIM_FORMS((typename T, bool isSetMask = true, typename U), Divs,
          (const LocalTensor<T>& dst, const LocalTensor<T>& src, U scalar), UnaryRepeatParams,
          const sim::Wide<T> given = static_cast<T>(scalar);
          const sim::Wide<T> b = sim::FlushesSubnormals() ? sim::Flushed<T>(given) : given; sim::MapFlushing(
              "Divs", sim::kIntrinsic, site, form.lanes, [b](sim::Wide<T> a) { return sim::Quotient(a, b); },
              form.At(0, dst), form.At(1, src)))
}  // namespace AscendC
