// AcoshGrad's dtype inference for GE graphs.
#include "../op_host/acosh_grad_context.h"

namespace NsAcoshGrad {
static ge::graphStatus InferDataType(gert::InferDataTypeContext* context)
{
    if (context == nullptr) {
        return ge::GRAPH_FAILED;
    }
    Call call;
    call.y.type = context->GetInputDataType(Y_INPUT);
    call.dy.type = context->GetInputDataType(DY_INPUT);
    if (!ChooseDtypes(call)) {
        return ge::GRAPH_FAILED;
    }
    context->SetOutputDataType(Z_OUTPUT, call.z.type);
    return ge::GRAPH_SUCCESS;
}

IMPL_OP(AcoshGrad).InferDataType(InferDataType);
} // namespace NsAcoshGrad
