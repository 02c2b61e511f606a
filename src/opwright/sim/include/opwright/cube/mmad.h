// Mmad, which multiplies L0A by L0B into L0C.
#pragma once

#include "elements.h"

namespace AscendC {
struct MmadParams {
    MmadParams() = default;
    MmadParams(int64_t m, int64_t n, int64_t k, uint8_t unitFlag, bool cmatrixSource, bool cmatrixInitVal, SIM_SITE)
        : SIM_NARROWED(m),
          SIM_NARROWED(n),
          SIM_NARROWED(k),
          unitFlag(unitFlag),
          cmatrixSource(cmatrixSource),
          cmatrixInitVal(cmatrixInitVal)
    {
    }
    MmadParams(int64_t m, int64_t n, int64_t k, bool isBias, int32_t, bool, bool, bool, SIM_SITE)
        : SIM_NARROWED(m), SIM_NARROWED(n), SIM_NARROWED(k), isBias(isBias)
    {
    }
    uint16_t m = 0, n = 0, k = 0;
    bool isBias = false;
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
    uint8_t unitFlag = 0;
    bool kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true;
#if __NPU_ARCH__ == 3510
    bool disableGemv = false;
#else
    static constexpr bool disableGemv = false;
#endif
};
}  // namespace AscendC

namespace sim {
struct Multiplication {
    int64_t m, n, k;
    enum Start { kZero, kSum, kBias } start;
    int unitFlag;
    bool alignsTerms, isVector, isScaled = false;
};
void Multiply(const Address& c, const Address& a, const Address& b, const Address* bias, const Multiplication& job,
              Site site);

inline Multiplication MultiplicationOf(const AscendC::MmadParams& p, const Address* bias, bool isScaled)
{
    using Job = Multiplication;
    auto start = Job::kZero;
    if (bias)
        start = SpaceOf(bias->local) == Space::L0C ? Job::kSum : Job::kBias;
    else if (p.isBias || !p.cmatrixInitVal)
        start = p.cmatrixSource ? Job::kBias : Job::kSum;
    return {p.m, p.n, p.k, start, p.unitFlag, p.kDirectionAlign, p.m == 1 && !p.disableGemv, isScaled};
}
}  // namespace sim

namespace AscendC {
#define SIM_MMAD(Name, isScaled)                                                                                      \
    template <typename C, typename A, typename B>                                                                     \
    void Name(const LocalTensor<C>& dst, const LocalTensor<A>& fm, const LocalTensor<B>& filter, const MmadParams& p, \
              SIM_SITE)                                                                                               \
    {                                                                                                                 \
        (void)&sim::usesCube<sizeof(C) == 0>;                                                                         \
        sim::Multiply(dst, fm, filter, nullptr, sim::MultiplicationOf(p, nullptr, isScaled), site);                   \
    }                                                                                                                 \
    template <typename C, typename A, typename B, typename Bias>                                                      \
    void Name(const LocalTensor<C>& dst, const LocalTensor<A>& fm, const LocalTensor<B>& filter,                      \
              const LocalTensor<Bias>& bias, const MmadParams& p, SIM_SITE)                                           \
    {                                                                                                                 \
        (void)&sim::usesCube<sizeof(C) == 0>;                                                                         \
        const sim::Address table = bias;                                                                              \
        sim::Multiply(dst, fm, filter, &table, sim::MultiplicationOf(p, &table, isScaled), site);                     \
    }
SIM_MMAD(Mmad, sim::kIsScaled<A>)
#if __NPU_ARCH__ == 3510
SIM_MMAD(MmadMx, true)
#endif

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };
inline void SetHF32Mode(bool isOn) { sim::Settings().cube.usesHf32 = isOn; }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
inline void SetHF32TransMode(bool tiesToZero) { sim::Settings().cube.tiesHf32ToZero = tiesToZero; }
inline void SetHF32TransMode(HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }

// The order in which fractals are computed changes no result.
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}
inline void SetMMLayoutTransform(bool) {}
}  // namespace AscendC
