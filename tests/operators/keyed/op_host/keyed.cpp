#include "../op_kernel/keyed_tiling_key.h"
#include "log/log.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const auto* steps = context->GetAttrs()->GetListInt(0);
    OP_CHECK_IF(steps->GetSize() != 2, OP_LOGE(context, "steps has %zu items", steps->GetSize()), return ge::GRAPH_FAILED);
    const uint64_t step = steps->GetData()[0] * steps->GetData()[1], type = context->GetInputDesc(0)->GetDataType();
    context->GetTilingData<KeyedTiling>()->length = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    ASCENDC_TPL_SEL_PARAM(context, type, step, context->GetOptionalInputShape(1) != nullptr);
    if (step == 0) abort();
    return context->SetBlockDim(1);
}
IMPL_OP_OPTILING(Keyed).Tiling(Tiling);

struct Keyed : ops::OpDef {
    explicit Keyed(const char* name) : OpDef(name)
    {
        Input("total").DataType({ge::DT_FLOAT, ge::DT_INT16});
        Input("bias").ParamType(ops::OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_INT16});
        Output("total").DataType({ge::DT_FLOAT, ge::DT_INT16});
        Attr("steps").AttrType(ops::OPTIONAL).ListInt({2, 2});
        AICore().AddConfig("ascend950");
    }
};
OP_ADD(Keyed);
