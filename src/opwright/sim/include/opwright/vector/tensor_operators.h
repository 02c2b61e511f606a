// Operators on whole tensors, as in `z = x + y`. The assignment runs the instruction on as many elements as z has.
#pragma once

#include "precision.h"
#include "selection.h"

#define SIM_TENSOR_OPERATOR(symbol, ...)                                        \
    template <typename T>                                                       \
    auto operator symbol(const LocalTensor<T>& a, const LocalTensor<T>& b)      \
    {                                                                           \
        const auto run = [=](const auto& dst, sim::Site site) { __VA_ARGS__; }; \
        return sim::Deferred<decltype(run)>{run};                               \
    }
#define SIM_ARITHMETIC_OPERATOR(symbol, Name) SIM_TENSOR_OPERATOR(symbol, Name(dst, a, b, dst.GetSize(), site))
#define SIM_COMPARING_OPERATOR(symbol, MODE) \
    SIM_TENSOR_OPERATOR(symbol, Compare(dst, a, b, CMPMODE::MODE, a.GetSize(), site))

namespace AscendC {
SIM_ARITHMETIC_OPERATOR(+, Add)
SIM_ARITHMETIC_OPERATOR(-, Sub)
SIM_ARITHMETIC_OPERATOR(*, Mul)
SIM_ARITHMETIC_OPERATOR(/, Div)
SIM_ARITHMETIC_OPERATOR(&, And)
SIM_ARITHMETIC_OPERATOR(|, Or)
SIM_COMPARING_OPERATOR(<, LT)
SIM_COMPARING_OPERATOR(>, GT)
SIM_COMPARING_OPERATOR(<=, LE)
SIM_COMPARING_OPERATOR(>=, GE)
SIM_COMPARING_OPERATOR(==, EQ)
SIM_COMPARING_OPERATOR(!=, NE)
}  // namespace AscendC
