// The high-level reductions, along the rows or the columns of a matrix.
#pragma once

#include "reductions.h"

namespace AscendC {
struct SumParams {
    uint32_t outter = 1, inner, n;  // the rows, their padded length and their length
};
using MeanParams = SumParams;

namespace Pattern::Reduce {
struct AR {};  // a result for each row
struct RA {};  // a result for each column
}  // namespace Pattern::Reduce
}  // namespace AscendC

namespace sim {
struct Matrix {
    Local at;
    int64_t rows, columns, pitch;  // in elements
};

void FinishMatrix(const Instruction& instruction, Local dst, bool eachRow, const Matrix& src, const Scratch& scratch,
                  int64_t need, bool reusesSource);

template <typename T, typename Accumulator = T>
void ReduceMatrix(const Instruction& instruction, Fold fold, bool averages, bool eachRow, Local dst, const Matrix& src)
{
    instruction.Aligned(dst);
    instruction.Aligned(src.at);
    if (instruction.Split(Lanes::First(src.rows * src.columns), sizeof(T)).empty()) return;
    std::vector<std::vector<Folded<Accumulator>>> groups(eachRow ? src.rows : src.columns);
    for (int64_t row = 0; row < src.rows; ++row) {
        const Bytes in = instruction.Read(src.at + row * src.pitch * sizeof(T), src.columns * sizeof(T));
        for (int64_t column = 0; column < src.columns; ++column)
            groups[eachRow ? row : column].push_back({in.Get<T>(column), 0, in.ShadowOf(column, sizeof(T))});
    }
    Bytes out(groups.size() * sizeof(T));
    for (size_t index = 0; index < groups.size(); ++index) {
        const Folded<Accumulator> result = FoldAll(fold, groups[index]);
        out.Set(index, T(Wide<T>(result.value) / Wide<T>(averages ? groups[index].size() : 1)));
        out.Taint(index, sizeof(T), result.shadow);
    }
    instruction.Write(dst, out);
}

template <typename T, typename Accumulator>
void SumRows(const char* name, bool averages, Local dst, Local src, const Scratch& scratch, const AscendC::SumParams& p,
             Site site)
{
    const Instruction instruction = Vector<T>(name, site);
    instruction.Require(p.inner * sizeof(T) % kBlock == 0 && p.inner >= p.n, "inner", p.inner, "n, padded to 32 bytes");
    instruction.Require(p.n > 0, "n", p.n, "at least 1");
    static_assert(sizeof(Accumulator) >= sizeof(T), "accType may not be narrower than the operand's type");
    const Matrix matrix{src, p.outter, p.n, p.inner};
    ReduceMatrix<T, Accumulator>(instruction, Fold::Sum, averages, true, dst, matrix);
    const bool takesOneStep = sizeof(Accumulator) == sizeof(T) && p.n * sizeof(T) <= kRepeat;
    const int64_t need = averages ? MeanScratch(p.n, sizeof(T), sizeof(Accumulator)) : SumScratch(p.n, sizeof(T));
    FinishMatrix(instruction, dst, true, matrix, scratch, takesOneStep ? 0 : need, false);
}

template <typename T, typename Pattern>
void ReduceByPattern(const char* name, Fold fold, bool averages, Local dst, Local src, const Scratch& scratch,
                     bool reusesSource, const uint32_t* shape, bool padded, Site site)
{
    constexpr bool eachRow = std::is_same_v<Pattern, AscendC::Pattern::Reduce::AR>;
    const Instruction instruction = Vector<T>(name, site);
    if (!padded) instruction.Takes("srcInnerPad = false");
    const int64_t unit = padded && IsArchitecture2201() ? kBlock / sizeof(T) : 1;  // the 950 ignores srcInnerPad
    const Matrix matrix{src, shape[0], shape[1], RoundUp(shape[1], unit)};
    ReduceMatrix<T>(instruction, fold, averages, eachRow, dst, matrix);
    const int64_t need = PatternScratch(fold, eachRow, shape[0], shape[1], sizeof(T), reusesSource);
    FinishMatrix(instruction, dst, eachRow, matrix, scratch, need, reusesSource);
}
}  // namespace sim

// The two call forms: with and without a scratch buffer.
#define SIM_MATRIX_FORMS(Template, Name, Parameters, ...)                                                \
    template <SIM_LIST Template>                                                                         \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_LIST Parameters, SIM_SITE)       \
    {                                                                                                    \
        const sim::Scratch scratch;                                                                      \
        __VA_ARGS__;                                                                                     \
    }                                                                                                    \
    template <SIM_LIST Template>                                                                         \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, \
              SIM_LIST Parameters, SIM_SITE)                                                             \
    {                                                                                                    \
        __VA_ARGS__;                                                                                     \
    }
#define SIM_BY_PATTERN(Name, fold, averages)                                                                     \
    SIM_MATRIX_FORMS((typename T, typename Axes, bool isReuseSource = false), Name,                              \
                     (const uint32_t* shape, bool padded),                                                       \
                     sim::ReduceByPattern<T, Axes>(#Name "<pattern>", sim::Fold::fold, averages, dst.at, src.at, \
                                                   scratch, isReuseSource, shape, padded, site))

namespace AscendC {
SIM_MATRIX_FORMS((typename T, int32_t axis = -1, bool isReuseSource = false, bool isBasicBlock = false), Sum,
                 (const SumParams& params), sim::SumRows<T, T>("Sum", false, dst.at, src.at, scratch, params, site))
SIM_MATRIX_FORMS((typename T, typename Accumulator = T, bool isReuseSource = false, bool isBasicBlock = false,
                  int32_t axis = -1),
                 Mean, (const MeanParams& params),
                 sim::SumRows<T, Accumulator>("Mean", true, dst.at, src.at, scratch, params, site))
SIM_BY_PATTERN(ReduceSum, Sum, false)
SIM_BY_PATTERN(ReduceMean, Sum, true)
SIM_BY_PATTERN(ReduceMax, Max, false)
SIM_BY_PATTERN(ReduceMin, Min, false)
SIM_BY_PATTERN(ReduceProd, Product, false)
}  // namespace AscendC
