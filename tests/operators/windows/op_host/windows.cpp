// By its way, y is the windows of the image x times w, or w times those windows, or a scaled product of x and w.
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    *context->GetTilingData<int64_t>() = *context->GetAttrs()->GetInt(0);
    return context->SetBlockDim(1);
}

struct Windows : ops::OpDef {
    explicit Windows(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT});
        Input("w").DataType({ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT});
        Attr("way").Int();
        AICore().SetTiling(Tiling).AddConfig("ascend950");
    }
};
OP_ADD(Windows);
