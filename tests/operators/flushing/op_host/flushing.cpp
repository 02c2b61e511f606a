// An operator that applies each instruction that the 950 can configure, in one of three ways.
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    *context->GetTilingData<int64_t>() = *context->GetAttrs()->GetInt(0);
    context->SetBlockDim(1);
    return ge::GRAPH_SUCCESS;
}

struct Flushing : ops::OpDef {
    explicit Flushing(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        Output("y").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        Attr("way").Int();
        AICore().SetTiling(Tiling).AddConfig("ascend950").AddConfig("ascend910b");
    }
};
OP_ADD(Flushing);
