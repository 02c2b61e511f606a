// The high-level math functions. Each is one correctly rounded step here, and leaves its scratch buffer alone.
#pragma once

#include "precision.h"

namespace sim {
template <typename T, typename Lane>
void Apply(const char* name, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, int64_t count,
           Site site, Lane lane)
{
    const Form form{Lanes::First(count)};
    Map(Vector<T>(name, site), form.lanes, lane, form.At(0, dst), form.At(1, src));
}

inline double Gated(double x, double gate) { return x / (1 + std::exp(-gate)); }
}  // namespace sim

// The four call forms: with or without a scratch buffer, and with or without a count.
#define SIM_FUNCTION_FORMS(Template, Name, Parameters, Arguments, ...)                                               \
    template <SIM_LIST Template>                                                                                     \
    void Name(const LocalTensor<T>& dst, SIM_LIST Parameters, uint32_t count, SIM_SITE)                              \
    {                                                                                                                \
        const sim::Form form{sim::Lanes::First(count)};                                                              \
        sim::Map(sim::Vector<T>(#Name, site), form.lanes, __VA_ARGS__);                                              \
    }                                                                                                                \
    template <SIM_LIST Template>                                                                                     \
    void Name(const LocalTensor<T>& dst, SIM_LIST Parameters, const LocalTensor<uint8_t>&, uint32_t count, SIM_SITE) \
    {                                                                                                                \
        Name(dst, SIM_LIST Arguments, count, site);                                                                  \
    }                                                                                                                \
    template <SIM_LIST Template>                                                                                     \
    void Name(const LocalTensor<T>& dst, SIM_LIST Parameters, const LocalTensor<uint8_t>&, SIM_SITE)                 \
    {                                                                                                                \
        Name(dst, SIM_LIST Arguments, src.GetSize(), site);                                                          \
    }                                                                                                                \
    template <SIM_LIST Template>                                                                                     \
    void Name(const LocalTensor<T>& dst, SIM_LIST Parameters, SIM_SITE)                                              \
    {                                                                                                                \
        Name(dst, SIM_LIST Arguments, src.GetSize(), site);                                                          \
    }
#define SIM_FUNCTION(Name, expression)                                                                     \
    SIM_FUNCTION_FORMS((typename T, bool isReuseSource = false), Name, (const LocalTensor<T>& src), (src), \
                       [](double x) { return expression; }, form.At(0, dst), form.At(1, src))
#define SIM_FUNCTION_OF_TWO(Name, expression)                                                                       \
    SIM_FUNCTION_FORMS((typename T, bool isReuseSource = false), Name,                                              \
                       (const LocalTensor<T>& src, const LocalTensor<T>& other), (src, other),                      \
                       [](sim::Wide<T> a, sim::Wide<T> b) { return expression; }, form.At(0, dst), form.At(1, src), \
                       form.At(2, other))

// These always take a count.
#define SIM_COUNTED_FUNCTION(Template, Name, expression)                                                         \
    template <SIM_LIST Template>                                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, uint32_t count, \
              SIM_SITE)                                                                                          \
    {                                                                                                            \
        sim::Apply(#Name, dst, src, count, site, [](double x) { return expression; });                           \
    }                                                                                                            \
    template <SIM_LIST Template>                                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, SIM_SITE)                    \
    {                                                                                                            \
        sim::Apply(#Name, dst, src, count, site, [](double x) { return expression; });                           \
    }
#define SIM_CLAMP(Name, expression)                                                                               \
    template <typename T, bool isReuseSource = false>                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, std::common_type_t<T> scalar, uint32_t count, \
              SIM_SITE)                                                                                           \
    {                                                                                                             \
        sim::Apply(#Name, dst, src, count, site, [limit = double(scalar)](double x) { return expression; });      \
    }                                                                                                             \
    template <typename T, bool isReuseSource = false>                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,                  \
              std::common_type_t<T> scalar, uint32_t count, SIM_SITE)                                             \
    {                                                                                                             \
        Name(dst, src, scalar, count, site);                                                                      \
    }

namespace AscendC {
SIM_FUNCTION(Sin, std::sin(x))
SIM_FUNCTION(Cos, std::cos(x))
SIM_FUNCTION(Tan, std::tan(x))
SIM_FUNCTION(Asin, std::asin(x))
SIM_FUNCTION(Acos, std::acos(x))
SIM_FUNCTION(Atan, std::atan(x))
SIM_FUNCTION(Sinh, std::sinh(x))
SIM_FUNCTION(Cosh, std::cosh(x))
SIM_FUNCTION(Tanh, std::tanh(x))
SIM_FUNCTION(Asinh, std::asinh(x))
SIM_FUNCTION(Acosh, std::acosh(x))
SIM_FUNCTION(Atanh, std::atanh(x))
SIM_FUNCTION(Erf, std::erf(x))
SIM_FUNCTION(Erfc, std::erfc(x))
SIM_FUNCTION(Lgamma, std::lgamma(x))
SIM_FUNCTION(Log, std::log(x))
SIM_FUNCTION(Log2, std::log2(x))
SIM_FUNCTION(Log10, std::log10(x))
SIM_FUNCTION(Sigmoid, 1 / (1 + std::exp(-x)))
SIM_FUNCTION(Floor, std::floor(x))
SIM_FUNCTION(Ceil, std::ceil(x))
SIM_FUNCTION(Round, std::nearbyint(x))
SIM_FUNCTION(Trunc, std::trunc(x))
SIM_FUNCTION(Frac, x - std::trunc(x))
SIM_FUNCTION(Sign, double((x > 0) - (x < 0)))
SIM_FUNCTION_OF_TWO(Power, std::pow(a, b))
SIM_FUNCTION_OF_TWO(Fmod, std::fmod(a, b))
SIM_FUNCTION_OF_TWO(Xor, a ^ b)
SIM_FUNCTION_FORMS((typename T, bool isReuseSource = false), Power,
                   (const LocalTensor<T>& src, std::common_type_t<T> exponent), (src, exponent),
                   [=](double x) { return std::pow(x, double(exponent)); }, form.At(0, dst), form.At(1, src))

template <typename T, bool isReuseSource = false>
void Power(const LocalTensor<T>& dst, std::common_type_t<T> base, const LocalTensor<T>& src, uint32_t count, SIM_SITE)
{
    sim::Apply("Power", dst, src, count, site, [=](double x) { return std::pow(double(base), x); });
}
template <typename T, bool isReuseSource = false>
void Power(const LocalTensor<T>& dst, std::common_type_t<T> base, const LocalTensor<T>& src,
           const LocalTensor<uint8_t>&, uint32_t count, SIM_SITE)
{
    Power(dst, base, src, count, site);
}

SIM_COUNTED_FUNCTION((typename T, uint8_t taylorTerms, bool isReuseSource = false), Exp, std::exp(x))
SIM_COUNTED_FUNCTION((typename T, bool isReuseSource = false), Silu, sim::Gated(x, x))
SIM_COUNTED_FUNCTION((typename T, bool highPrecision = false, bool highPerformance = false), Gelu,
                     sim::Gated(x, std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)))
SIM_COUNTED_FUNCTION((typename T, bool highPrecision = false, bool highPerformance = false), FasterGelu,
                     sim::Gated(x, 1.702 * x))
SIM_CLAMP(ClampMax, x > limit ? limit : x)
SIM_CLAMP(ClampMin, x < limit ? limit : x)

template <typename T, bool isReuseSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, std::common_type_t<T> beta, SIM_SITE)
{
    sim::Apply("Swish", dst, src, count, site, [=](double x) { return sim::Gated(x, double(beta) * x); });
}

template <typename T, typename U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, std::common_type_t<U> scalar,
          const LocalTensor<uint8_t>&, uint32_t count, SIM_SITE)
{
    Axpy(dst, src, scalar, count, site);
}
}  // namespace AscendC
