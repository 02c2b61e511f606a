// y is a matrix times the windows of the image x, or those windows times a matrix.
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    *context->GetTilingData<int64_t>() = *context->GetAttrs()->GetBool(0);
    return context->SetBlockDim(1);
}

struct Windows : ops::OpDef {
    explicit Windows(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT});
        Input("w").DataType({ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT});
        Attr("on_the_right").Bool();
        AICore().SetTiling(Tiling).AddConfig("ascend950");
    }
};
OP_ADD(Windows);
