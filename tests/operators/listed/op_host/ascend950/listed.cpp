// An operator with a list among its inputs, whose host sets a template key without that key's header.
#include "lib/math/sin_tiling.h"
#include "op_host/tiling_util.h"
#include "register/op_def_registry.h"

static ge::graphStatus Infer(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = {int64_t(context->GetIrInputInstanceInfo(0)->GetInstanceNum() + 1)};
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const int64_t key = *context->GetAttrs()->GetInt(0);
    if (key < 0) {
        const size_t members = context->GetComputeNodeInfo()->GetInputsNum() - 1;
        const auto& last =
            Ops::NN::OpTiling::EnsureNotScalar(context->GetDynamicInputShape(0, members - 1)->GetShape());
        const ge::AscendString type =
            ge::TypeUtils::DataTypeToAscendString(context->GetRequiredInputDesc(1)->GetDataType());
        uint32_t most, least;
        uint64_t l1;
        AscendC::GetSinMaxMinTmpSize(ge::Shape({10, 100}), sizeof(float), false, most, least);
        platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreMemSize(platform_ascendc::CoreMemType::L1, l1);
        OP_LOGE(context, "%zu members, last %ld, %s, scratch %u to %u, L1 %lu", members, last[0], type.GetString(),
                least, most, l1);
        return ge::GRAPH_FAILED;
    }
    context->SetNeedAtomic(*context->GetAttrs()->GetBool(1));
    context->SetTilingKey(key);
    return context->SetBlockDim(1);
}

struct Listed : ops::OpDef {
    explicit Listed(const char* name) : OpDef(name)
    {
        Input("xs").ParamType(ops::DYNAMIC).DataType({ge::DT_FLOAT});
        Input("scale").DataType({ge::DT_INT32});
        Output("y").DataType({ge::DT_INT32, ge::DT_FLOAT}).InitValue(0).InitValue({ops::ScalarType::FLOAT32, 2.5});
        Attr("key").AttrType(ops::OPTIONAL).Int(1);
        Attr("clears").AttrType(ops::OPTIONAL).Bool(true);
        SetInferShape(Infer).AICore().SetTiling(Tiling).AddConfig("ascend910_95");
    }
};
OP_ADD(Listed);
IMPL_OP_INFERSHAPE(Listed).InferOutDataTypeSameWithFirstInput();

struct Untiled : ops::OpDef {
    using OpDef::OpDef;
};
OP_ADD(Untiled);
