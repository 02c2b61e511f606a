// One call of AcoshGrad, and the dtypes and shapes of its outputs. Nothing here needs CANN's runtime.
#ifndef ACOSH_GRAD_CALL_H
#define ACOSH_GRAD_CALL_H

#include "acosh_grad_shapes.h"

namespace NsAcoshGrad {
// Each combination has the dtypes of y, dy and z.
constexpr size_t TENSOR_COUNT = 3;
constexpr ge::DataType COMBINATIONS[][TENSOR_COUNT] = {
    {ge::DT_FLOAT, ge::DT_FLOAT, ge::DT_FLOAT},
    {ge::DT_FLOAT16, ge::DT_FLOAT16, ge::DT_FLOAT16},
    {ge::DT_BF16, ge::DT_BF16, ge::DT_BF16},
};

struct Call {
    Operand y{"y"};
    Operand dy{"dy"};
    Operand z{"z"};
    uint32_t dtypeMode = 0;
};

// Finds the inputs' combination, and gives the outputs their dtypes.
inline bool ChooseDtypes(Call& call)
{
    constexpr size_t INPUT_COUNT = 2;
    Operand* const tensors[TENSOR_COUNT] = {&call.y, &call.dy, &call.z};
    const auto fits = [](const Operand* tensor, ge::DataType type) { return tensor->type == type; };
    for (const auto& combination : COMBINATIONS) {
        if (std::equal(tensors, tensors + INPUT_COUNT, combination, fits)) {
            for (size_t place = INPUT_COUNT; place < TENSOR_COUNT; ++place) {
                tensors[place]->type = combination[place];
            }
            return true;
        }
        ++call.dtypeMode;
    }
    std::string given;
    for (size_t place = 0; place < INPUT_COUNT; ++place) {
        given += std::string(tensors[place]->name) + " has ge::DataType " + std::to_string(tensors[place]->type) + ", ";
    }
    const char* const wanted = "(float32, float32), (float16, float16) or (bfloat16, bfloat16)";
    return Refuse(given + "but the inputs must be " + wanted);
}

inline bool ResolveShapes(Call& call) { return Match(call.y, call.dy) && Produce(call.y, call.z); }
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_CALL_H
