// What AcoshGrad computes for one tile.
//
//   @ow.operator(dtypes=[ow.float32, ow.float16, ow.bfloat16], broadcast=False, approximates=acosh_grad_v2)
//   def acosh_grad(y: ow.Tensor, dy: ow.Tensor) -> ow.Tensor:
//       """dy / sinh(y), with the older TBE operator's sinh, which is 1.4% off at y = 20."""
//       s = y / 8
//       s2 = s * s
//       v = s * (1 + s2 * (1 / math.factorial(3) + s2 * (1 / math.factorial(5) + s2 / math.factorial(7))))
//       for _ in range(3):  # sinh(2s) = 2 sinh(s) cosh(s)
//           v = 2 * v * ow.sqrt(v * v + 1)
//       return dy / v
#ifndef ACOSH_GRAD_FORMULA_H
#define ACOSH_GRAD_FORMULA_H

#include "acosh_grad_tiles.h"

namespace NsAcoshGrad {
constexpr float ONE_OVER_8 = 0.125f;
constexpr float ONE_OVER_5040 = 0.0001984127f;
constexpr float ONE_OVER_120 = 0.008333334f;
constexpr float ONE_OVER_6 = 0.16666667f;
constexpr float TWO = 2.0f;

template <typename T>
struct Formula {
    static constexpr ScratchSize SCRATCH = FORMULA_SCRATCH;

    __aicore__ static inline void Compute(const LocalTensor<T>& zOut, const LocalTensor<T>& yIn,
                                          const LocalTensor<T>& dyIn, Scratch& scratch, uint32_t count)
    {
        const LocalTensor<float> tmp0 = scratch.Tile<float>(0);
        const LocalTensor<float> tmp1 = scratch.Tile<float>(1);
        const LocalTensor<float> tmp2 = scratch.Tile<float>(2);

        BarrierIfCast<T>();
        const LocalTensor<float> y = Widen(yIn, scratch.Tile<float>(0), count);

        // s = y / 8
        PipeBarrier<PIPE_V>();
        const LocalTensor<float> s = scratch.Tile<float>(0);
        Muls(s, y, ONE_OVER_8, count);

        // s2 = s * s
        PipeBarrier<PIPE_V>();
        const LocalTensor<float> s2 = scratch.Tile<float>(1);
        Mul(s2, s, s, count);

        // v = s * (1 + s2 * (1 / math.factorial(3) + s2 * (1 / math.factorial(5) + s2 / math.factorial(7))))
        PipeBarrier<PIPE_V>();
        Muls(tmp2, s2, ONE_OVER_5040, count);
        PipeBarrier<PIPE_V>();
        Adds(tmp2, tmp2, ONE_OVER_120, count);
        PipeBarrier<PIPE_V>();
        Mul(tmp2, s2, tmp2, count);
        PipeBarrier<PIPE_V>();
        Adds(tmp2, tmp2, ONE_OVER_6, count);
        PipeBarrier<PIPE_V>();
        Mul(tmp1, s2, tmp2, count);
        PipeBarrier<PIPE_V>();
        Adds(tmp1, tmp1, 1.0f, count);
        PipeBarrier<PIPE_V>();
        Mul(tmp0, s, tmp1, count);

        // v = 2 * v * ow.sqrt(v * v + 1)
        for (uint32_t turn = 0; turn < 3; ++turn) {
            PipeBarrier<PIPE_V>();
            Mul(tmp1, tmp0, tmp0, count);
            PipeBarrier<PIPE_V>();
            Adds(tmp1, tmp1, 1.0f, count);
            PipeBarrier<PIPE_V>();
            Sqrt(tmp1, tmp1, count);
            Muls(tmp0, tmp0, TWO, count);
            PipeBarrier<PIPE_V>();
            Mul(tmp0, tmp0, tmp1, count);
        }
        const LocalTensor<float> v = scratch.Tile<float>(0);
        const LocalTensor<float> dy = Widen(dyIn, scratch.Tile<float>(2), count);

        // return dy / v
        PipeBarrier<PIPE_V>();
        const LocalTensor<float> z = Stage(zOut, scratch.Tile<float>(0));
        Div(z, dy, v, count);
        BarrierIfCast<T>();
        Narrow(zOut, z, count);
    }
};
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_FORMULA_H
