// AcoshGrad's shape inference.
#include "acosh_grad_context.h"

namespace NsAcoshGrad {
static bool SetShape(gert::Shape* shape, const Operand& output)
{
    if (shape == nullptr) {
        return Refuse(std::string(output.name) + " is missing");
    }
    shape->SetDimNum(0);
    for (const int64_t length : output.dims) {
        shape->AppendDim(length);
    }
    return true;
}

static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    Call call;
    const bool inferred = ReadCall(context, call) && SetShape(context->GetOutputShape(Z_OUTPUT), call.z);
    return inferred ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

IMPL_OP_INFERSHAPE(AcoshGrad).InferShape(InferShape);
} // namespace NsAcoshGrad
