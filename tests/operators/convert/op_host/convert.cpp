// Converts at most 4,096 elements to the dtype that the call gives y.
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    *context->GetTilingData<int64_t>() = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    return context->SetBlockDim(1);
}

struct Convert : ops::OpDef {
    explicit Convert(const char* name) : OpDef(name)
    {
        using namespace ge;
        const std::vector<DataType> wide = {DT_FLOAT, DT_FLOAT, DT_FLOAT, DT_BF16, DT_FLOAT16};
        const std::vector<DataType> narrow = {DT_FLOAT8_E4M3FN, DT_FLOAT8_E5M2, DT_HIFLOAT8, DT_FLOAT4_E2M1, DT_INT4};
        std::vector<DataType> from = wide, to = narrow;
        from.insert(from.end(), narrow.begin(), narrow.end()), to.insert(to.end(), wide.begin(), wide.end());
        Input("x").DataType(from);
        Output("y").DataType(to);
        AICore().SetTiling(Tiling).AddConfig("ascend950");
    }
};
OP_ADD(Convert);
