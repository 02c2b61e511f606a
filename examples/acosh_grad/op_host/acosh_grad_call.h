// One call of AcoshGrad, and the dtypes and shapes of its outputs. Nothing here needs CANN's runtime.
#ifndef ACOSH_GRAD_CALL_H
#define ACOSH_GRAD_CALL_H

#include "acosh_grad_shapes.h"

namespace NsAcoshGrad {
constexpr ge::DataType DTYPES[] = {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16};

struct Call {
    Operand y{"y"};
    Operand dy{"dy"};
    Operand z{"z"};
    uint32_t dtypeMode = 0;
};

// All tensors have one dtype.
inline bool ChooseDtypes(Call& call)
{
    call.dtypeMode = std::find(std::begin(DTYPES), std::end(DTYPES), call.y.type) - std::begin(DTYPES);
    if (call.dtypeMode == std::size(DTYPES) || call.dy.type != call.y.type) {
        return Refuse(Describe(call.y) + TypeOf(call.y) + ", " + Describe(call.dy) + TypeOf(call.dy) +
                      ", but the inputs must be "
                      "(float32, float32), (float16, float16) or (bfloat16, bfloat16)");
    }
    call.z.type = call.y.type;
    return true;
}

inline bool ResolveShapes(Call& call) { return Match(call.y, call.dy) && Produce(call.y, call.z); }
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_CALL_H
