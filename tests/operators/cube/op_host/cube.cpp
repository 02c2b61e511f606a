// y is x times its own transpose, plus 1. `fault` plants one mistake in the kernel.
#include "../op_kernel/cube_tiling.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    auto* tiling = context->GetTilingData<CubeTiling>();
    snprintf(tiling->fault, sizeof(tiling->fault), "%s", context->GetAttrs()->GetStr(0));
    uint64_t l1Size = 0;
    platform_ascendc::PlatformAscendC(context->GetPlatformInfo())
        .GetCoreMemSize(platform_ascendc::CoreMemType::L1, l1Size);
    if (l1Size != 512 * 1024 - 256) return ge::GRAPH_FAILED;  // as the vendor's platform_ascendc.cpp has it
    context->SetBlockDim(1);
    context->GetWorkspaceSizes(1)[0] = 16 * 1024 * 1024 + kSide * kSide * sizeof(float);
    return ge::GRAPH_SUCCESS;
}

struct Cube : ops::OpDef {
    explicit Cube(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT16});
        Output("y").DataType({ge::DT_FLOAT});
        Attr("fault").String();
        AICore().SetTiling(Tiling).AddConfig("ascend910b");
    }
};
OP_ADD(Cube);
