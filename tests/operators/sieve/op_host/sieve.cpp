// For each tensor of xs, `doubled` gets twice its elements. `kept` gets those of the first that are in `wanted`.
#include "../op_graph/sieve_proto.h"
#include "register/op_def_registry.h"

static ge::graphStatus Infer(gert::InferShapeContext* context)
{
    const int64_t count = *context->GetAttrs()->GetInt(0);
    *context->GetOutputShape(0) = {context->GetDynamicInputShape(0, 0)->GetShapeSize()};
    for (int64_t at = 0; at < count; ++at) *context->GetOutputShape(1 + at) = *context->GetDynamicInputShape(0, at);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    OP_CHECK_IF(context->GetInputDesc(0)->GetStorageFormat() == ge::FORMAT_NHWC, OP_LOGE(context, "xs is in NHWC"),
                return ge::GRAPH_FAILED);
    *context->GetTilingData<int64_t>() = *context->GetAttrs()->GetInt(1);
    return context->SetBlockDim(1);
}

struct Sieve : ops::OpDef {
    explicit Sieve(const char* name) : OpDef(name)
    {
        Input("xs")
            .ParamType(ops::DYNAMIC)
            .DataType({ge::DT_FLOAT, ge::DT_FLOAT})
            .Format({ge::FORMAT_ND, ge::FORMAT_NHWC});
        Input("wanted").DataTypeList({ge::DT_INT32});
        Output("kept").DataTypeList({ge::DT_FLOAT}).OutputShapeDependOnCompute();
        Output("doubled").ParamType(ops::DYNAMIC).DataTypeList({ge::DT_FLOAT});
        Attr("N").Int();
        Attr("miscount").AttrType(ops::OPTIONAL).Int(0);
        SetInferShape(Infer).AICore().SetTiling(Tiling).AddConfig("ascend910b");
    }
};
OP_ADD(Sieve);
