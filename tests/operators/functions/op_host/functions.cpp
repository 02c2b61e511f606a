// An operator whose attributes choose one of many vector functions, each with or without its fault.
#include "../../rules/op_kernel/rules_tiling.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    auto* tiling = context->GetTilingData<RulesTiling>();
    snprintf(tiling->kernel, sizeof(tiling->kernel), "%s", context->GetAttrs()->GetStr(0));
    tiling->faulty = *context->GetAttrs()->GetBool(1);
    return context->SetBlockDim(1);
}

struct Functions : ops::OpDef {
    explicit Functions(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT});
        Attr("kernel").String();
        Attr("faulty").AttrType(ops::OPTIONAL).Bool(false);
        AICore().SetTiling(Tiling).AddConfig("ascend950");
    }
};
OP_ADD(Functions);
