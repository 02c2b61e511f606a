// The names of a kernel's element types.
#pragma once

#include "numbers.h"

using half = sim::Float16<5>;
using float16_t = half;
using float32_t = float;
using bfloat16_t = sim::Float16<8>;

// These can be moved, but not computed with.
#define SIM_STORAGE_TYPE(Name) \
    struct Name {              \
        uint8_t bits;          \
    };
SIM_STORAGE_TYPE(hifloat8_t)
SIM_STORAGE_TYPE(fp8_e4m3fn_t)
SIM_STORAGE_TYPE(fp8_e5m2_t)
SIM_STORAGE_TYPE(fp8_e8m0_t)
SIM_STORAGE_TYPE(fp4x2_e2m1_t)
SIM_STORAGE_TYPE(fp4x2_e1m2_t)
SIM_STORAGE_TYPE(int4x2_t)
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;

namespace AscendC {
SIM_STORAGE_TYPE(int4b_t)

template <typename T>
struct Complex {
    using EleType = T;
    Complex() = default;
    Complex(T real, T imag = 0) : real(real), imag(imag) {}
    T real, imag;
};
}  // namespace AscendC
#if __NPU_ARCH__ == 3510  // a kernel for another chip may give these names a meaning of its own
using complex32 = AscendC::Complex<half>;
using complex64 = AscendC::Complex<float>;
#endif
