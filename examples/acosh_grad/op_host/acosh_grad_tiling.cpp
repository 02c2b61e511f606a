// AcoshGrad's tiling: which kernel serves a call, on how many cores, and with which tiles.

#include "tiling/platform/platform_ascendc.h"
#include "acosh_grad_context.h"
#include "acosh_grad_division.h"
#include "../op_kernel/acosh_grad_tiling_key.h"

namespace NsAcoshGrad {
struct CompileInfo {};

struct Launch {
    Platform platform;
    int64_t blocks = 1;
    AcoshGradTilingData tiling{};
};

// A caller of aclnn makes the outputs itself.
static bool CheckOutput(const gert::TilingContext* context, size_t index, const Operand& expected)
{
    Operand given{expected.name};
    if (!ReadOperand(context->GetOutputShape(index), context->GetOutputDesc(index), given)) {
        return false;
    }
    if (!IsKnown(expected) || Count(given) != Count(expected) || given.type != expected.type) {
        return Refuse(Describe(given) + TypeOf(given) + ", but the result " + Describe(expected) + TypeOf(expected));
    }
    return true;
}

static bool Plan(const Call& call, Launch& launch)
{
    Limits limits;
    if (!FindLimits(launch.platform, {call.y.type, call.dy.type, call.z.type}, FORMULA_SCRATCH, limits)) {
        return false;
    }
    const int64_t total = Count(call.y);
    DivideFlat(total, limits, launch.tiling);
    launch.blocks = launch.tiling.coreNum;
    const bool isSmall = total > 0 && launch.tiling.blockLength <= SMALL_LENGTH && SMALL_LENGTH <= limits.tileLength;
    launch.tiling.tilingKey = isSmall ? ACOSH_GRAD_KEY_SMALL : ACOSH_GRAD_KEY_QUEUED;
    return true;
}

// CANN 9.0 brought SetSimdNumBlocks, and is retiring SetBlockDim. An argument of 0 prefers the first overload.
template <typename Context>
static auto SetBlocks(Context* context, uint32_t blocks, int) -> decltype(context->SetSimdNumBlocks(blocks))
{
    return context->SetSimdNumBlocks(blocks);
}

template <typename Context>
static ge::graphStatus SetBlocks(Context* context, uint32_t blocks, long)
{
    return context->SetBlockDim(blocks);
}

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    Call call;
    if (!ReadCall(context, call) || !CheckOutput(context, Z_OUTPUT, call.z)) {
        return ge::GRAPH_FAILED;
    }
    auto* data = context->GetTilingData<AcoshGradTilingData>();
    size_t* workspace = context->GetWorkspaceSizes(1);
    if (context->GetPlatformInfo() == nullptr || data == nullptr || workspace == nullptr) {
        OP_LOGE(OP_NAME, "the context has no platform, tiling data or workspace");
        return ge::GRAPH_FAILED;
    }
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    uint64_t ubBytes = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
    Launch launch;
    launch.platform = {std::max<int64_t>(platform.GetCoreNumAiv(), 1), static_cast<int64_t>(ubBytes)};
    if (!Plan(call, launch)) {
        return ge::GRAPH_FAILED;
    }

    launch.tiling.dtypeMode = call.dtypeMode;
    launch.tiling.computeMode = 0;
    *data = launch.tiling;
    context->SetTilingKey(launch.tiling.tilingKey);
    SetBlocks(context, launch.blocks, 0);
    workspace[0] = 0;
    return ge::GRAPH_SUCCESS;
}

// The framework asks for this step, though tiling reads the platform itself.
static ge::graphStatus TilingParse(gert::TilingParseContext*) { return ge::GRAPH_SUCCESS; }

IMPL_OP_OPTILING(AcoshGrad).Tiling(Tiling).TilingParse<CompileInfo>(TilingParse);
} // namespace NsAcoshGrad
