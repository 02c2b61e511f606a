// An operator whose attributes choose one of many calls, each of which keeps or breaks one rule of the API's pages.
#include "../op_kernel/rules_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

static std::string ScratchSizes(const platform_ascendc::PlatformAscendC& platform)
{
    using namespace AscendC;
    std::string text;
    uint32_t most, least;
    const auto note = [&](const char* name) {
        text += std::string(name) + "=" + std::to_string(least) + ".." + std::to_string(most) + " ";
    };
    const ge::Shape line({1000}), matrix({10, 100});
    GetSinhMaxMinTmpSize(line, 2, false, most, least), note("Sinh");
    GetCosMaxMinTmpSize(line, 4, true, most, least), note("Cos");
    GetExpMaxMinTmpSize(line, 2, false, most, least), note("Exp");
    GetFmodMaxMinTmpSize(line, 2, false, most, least), note("Fmod");
    GetLgammaMaxMinTmpSize(line, 2, false, most, least), note("Lgamma");
    GetClampMaxMinTmpSize(line, 4, false, most, least), note("Clamp");
    GetGeluMaxMinTmpSize(line, 2, most, least), note("Gelu");
    GetPowerMaxMinTmpSize(line, line, false, 2, false, most, least), note("Power");
    GetBroadCastMaxMinTmpSize(platform, ge::Shape({10, 1}), matrix, 4, false, most, least), note("Broadcast");
    GetSumMaxMinTmpSize(1000, 4, false, most, least), note("Sum");
    GetReduceSumMaxMinTmpSize(matrix, ge::DT_FLOAT, ReducePattern::AR, true, false, most, least), note("ReduceSum");
    GetReduceMaxMaxMinTmpSize(matrix, ge::DT_FLOAT, ReducePattern::RA, true, false, most, least), note("ReduceMax");
    return text;
}

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const std::string kernel = context->GetAttrs()->GetStr(0);
    if (kernel == "sizes") {
        OP_LOGE(context, "%s", ScratchSizes(platform_ascendc::PlatformAscendC(context->GetPlatformInfo())).c_str());
        return ge::GRAPH_FAILED;
    }
    auto* tiling = context->GetTilingData<RulesTiling>();
    snprintf(tiling->kernel, sizeof(tiling->kernel), "%s", kernel.c_str());
    tiling->faulty = *context->GetAttrs()->GetBool(1);
    return context->SetBlockDim(1);
}

struct Rules : ops::OpDef {
    explicit Rules(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT});
        Attr("kernel").String();
        Attr("faulty").AttrType(ops::OPTIONAL).Bool(false);
        AICore().SetTiling(Tiling).AddConfig("ascend910b").AddConfig("ascend950");
    }
};
OP_ADD(Rules);
