// An operator whose attributes choose one of many small kernels, so that the tests build it once.
#include "../op_kernel/probe_tiling.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const auto* attributes = context->GetAttrs();
    auto* tiling = context->GetTilingData<ProbeTiling>();
    snprintf(tiling->kernel, sizeof(tiling->kernel), "%s", attributes->GetStr(0));
    tiling->variant = *attributes->GetInt(1);
    if (std::string(tiling->kernel) == "the host's UB") {
        OP_LOGE(context, "%u bytes", Ops::Base::GetUbSize(context));
        return ge::GRAPH_FAILED;
    }
    context->SetBlockDim(*attributes->GetInt(2));
    context->GetWorkspaceSizes(1)[0] = *attributes->GetInt(3);
    return ge::GRAPH_SUCCESS;
}

struct Probe : ops::OpDef {
    explicit Probe(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        Output("y").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        Attr("kernel").String();
        Attr("variant").AttrType(ops::OPTIONAL).Int(0);
        Attr("blocks").AttrType(ops::OPTIONAL).Int(1);
        Attr("workspace").AttrType(ops::OPTIONAL).Int(16 * 1024 * 1024 + 1024);
        AICore().SetTiling(Tiling).AddConfig("ascend910b");
    }
};
OP_ADD(Probe);
