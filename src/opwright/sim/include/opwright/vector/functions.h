// The high-level math functions. Each is one correctly rounded step here.
#pragma once

#include "precision.h"
#include "scratch.h"

namespace sim {
inline constexpr bool kNoConfig = false;

// One call of a function.
struct Function {
    const char* name;
    Scratch scratch;
    bool reusesSource;
    int64_t count;
    Site site;
};

template <typename T, typename Lane, typename... Sources>
void Apply(const Function& call, Lane lane, const AscendC::LocalTensor<T>& dst, const Sources&... sources)
{
    const Form form{Lanes::First(call.count)};
    const Instruction instruction = Vector<T>(call.name, call.site);
    Map(instruction, form.lanes, lane, form.At(0, dst), form.At(1, sources)...);
    FinishFunction(instruction, call.scratch, call.reusesSource, call.count, dst.at, {sources.at...});
}

inline double Gated(double x, double gate) { return x / (1 + std::exp(-gate)); }
}  // namespace sim

// A call form. After the lane come the tensors that it reads.
#define SIM_FUNCTION_FORM(Template, Name, Parameters, scratch, reuses, count, lane, ...) \
    template <SIM_LIST Template>                                                         \
    void Name(const LocalTensor<T>& dst, SIM_LIST Parameters, SIM_SITE)                  \
    {                                                                                    \
        sim::Apply({#Name, scratch, reuses, count, site}, lane, dst, __VA_ARGS__);       \
    }
#define SIM_SCRATCH_TENSOR const LocalTensor<uint8_t>& scratch

// With or without a scratch buffer.
#define SIM_COUNTED_FORMS(Template, Name, Parameters, reuses, ...)                                                \
    SIM_FUNCTION_FORM(Template, Name, (SIM_LIST Parameters, uint32_t count), {}, reuses, count, __VA_ARGS__)      \
    SIM_FUNCTION_FORM(Template, Name, (SIM_LIST Parameters, SIM_SCRATCH_TENSOR, uint32_t count), scratch, reuses, \
                      count, __VA_ARGS__)

// Those two, and the same with no count.
#define SIM_REUSING (typename T, bool isReuseSource = false, SIM_OPTION(auto) config = sim::kNoConfig)
#define SIM_FUNCTION_FORMS(Name, Parameters, ...)                                                           \
    SIM_COUNTED_FORMS(SIM_REUSING, Name, Parameters, isReuseSource, __VA_ARGS__)                            \
    SIM_FUNCTION_FORM(SIM_REUSING, Name, Parameters, {}, isReuseSource, src.GetSize(), __VA_ARGS__)         \
    SIM_FUNCTION_FORM(SIM_REUSING, Name, (SIM_LIST Parameters, SIM_SCRATCH_TENSOR), scratch, isReuseSource, \
                      src.GetSize(), __VA_ARGS__)

#define SIM_FUNCTION(Name, expression) \
    SIM_FUNCTION_FORMS(Name, (const LocalTensor<T>& src), [](double x) { return expression; }, src)
#define SIM_FUNCTION_OF_TWO(Name, expression)                           \
    SIM_FUNCTION_FORMS(                                                 \
        Name, (const LocalTensor<T>& src, const LocalTensor<T>& other), \
        [](sim::Wide<T> a, sim::Wide<T> b) { return expression; }, src, other)
#define SIM_COUNTED_FUNCTION(Template, Name, expression) \
    SIM_COUNTED_FORMS(Template, Name, (const LocalTensor<T>& src), false, [](double x) { return expression; }, src)
#define SIM_CLAMP(Name, expression)                                                                                    \
    SIM_FUNCTION_FORM(                                                                                                 \
        SIM_REUSING, Name, (const LocalTensor<T>& src, std::common_type_t<T> scalar, uint32_t count), {}, false,       \
        count, [limit = double(scalar)](double x) { return expression; }, src)                                         \
    SIM_FUNCTION_FORM(                                                                                                 \
        SIM_REUSING, Name,                                                                                             \
        (const LocalTensor<T>& src, SIM_SCRATCH_TENSOR, std::common_type_t<T> scalar, uint32_t count), scratch, false, \
        count, [limit = double(scalar)](double x) { return expression; }, src)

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
SIM_FUNCTION_FORMS(
    Power, (const LocalTensor<T>& src, std::common_type_t<T> exponent),
    [=](double x) { return std::pow(x, double(exponent)); }, src)
SIM_FUNCTION_FORMS(
    Power, (std::common_type_t<T> base, const LocalTensor<T>& src), [=](double x) { return std::pow(double(base), x); },
    src)
SIM_COUNTED_FUNCTION((typename T, bool isReuseSource = false), Silu, sim::Gated(x, x))
SIM_COUNTED_FUNCTION((typename T, bool highPrecision = false, bool highPerformance = false), Gelu,
                     sim::Gated(x, std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)))
SIM_COUNTED_FUNCTION((typename T, bool highPrecision = false, bool highPerformance = false), FasterGelu,
                     sim::Gated(x, 1.702 * x))
SIM_CLAMP(ClampMax, x > limit ? limit : x)
SIM_CLAMP(ClampMin, x < limit ? limit : x)

SIM_FUNCTION_FORM(
    SIM_REUSING, Swish, (const LocalTensor<T>& src, uint32_t count, std::common_type_t<T> beta), {}, false, count,
    [=](double x) { return sim::Gated(x, double(beta) * x); }, src)

SIM_FUNCTION_OF_TWO(GeGLU, a* sim::Gated(b, std::sqrt(8 / M_PI) * (b + 0.044715 * b * b * b)))
SIM_FUNCTION_OF_TWO(ReGlu, a* sim::Larger<double>(b, 0))
SIM_FUNCTION_FORMS(
    SwiGLU, (const LocalTensor<T>& src, const LocalTensor<T>& gate, float beta),
    [=](double a, double b) { return a * (beta ? sim::Gated(b, beta * b) : b); }, src, gate)

// With no Taylor terms, it is the plain instruction.
template <typename T, uint8_t taylorTerms, bool isReuseSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch& scratch, uint32_t count, SIM_SITE)
{
    if (taylorTerms == 0) return Exp<T>(dst, src, count, site);
    sim::Apply({"Exp", scratch, isReuseSource, count, site}, [](double x) { return std::exp(x); }, dst, src);
}
template <typename T, uint8_t taylorTerms, bool isReuseSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, SIM_SITE)
{
    Exp<T, taylorTerms, isReuseSource>(dst, src, sim::Scratch(), count, site);
}

template <typename T, typename U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, std::common_type_t<U> scalar, SIM_SCRATCH_TENSOR,
          uint32_t count, SIM_SITE)
{
    const sim::Form form{sim::Lanes::First(count)};
    const sim::Instruction axpy = sim::Accumulating<T, U>("Axpy", site);
    const auto lane = [factor = sim::Wide<U>(scalar)](sim::Wide<T> old, sim::Wide<U> x) { return factor * x + old; };
    sim::Map(axpy, form.lanes, lane, form.At(0, dst), form.At(0, dst), form.At(1, src));
    sim::FinishFunction(axpy, scratch, false, count, dst.at, {src.at});
}
}  // namespace AscendC
