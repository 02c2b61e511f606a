// y = sinh(x), and peak = the largest element of x. It is a subject of mutants.py.
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

namespace optiling {
constexpr uint32_t TILE_LENGTH = 4096;
constexpr uint32_t MOST_BLOCKS = 8;
constexpr uint32_t LINE_BYTES = 64;

BEGIN_TILING_DATA_DEF(SinhPeakTilingData)
TILING_DATA_FIELD_DEF(uint64_t, totalLength);
TILING_DATA_FIELD_DEF(uint32_t, tileLength);
TILING_DATA_FIELD_DEF(uint32_t, scratchBytes);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(SinhPeak, SinhPeakTilingData)

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    const uint64_t totalLength = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    const uint32_t blocks = std::min<uint64_t>((totalLength + TILE_LENGTH - 1) / TILE_LENGTH, MOST_BLOCKS);
    uint32_t mostScratch = 0, leastScratch = 0;
    AscendC::GetSinhMaxMinTmpSize(ge::Shape({TILE_LENGTH}), sizeof(float), false, mostScratch, leastScratch);

    SinhPeakTilingData tiling;
    tiling.set_totalLength(totalLength);
    tiling.set_tileLength(TILE_LENGTH);
    tiling.set_scratchBytes(leastScratch);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(blocks);
    const size_t workspaceBytes = blocks * LINE_BYTES;
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + workspaceBytes;
    return ge::GRAPH_SUCCESS;
}
}  // namespace optiling

namespace ops {
static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    *context->GetOutputShape(1) = gert::Shape({1});
    return ge::GRAPH_SUCCESS;
}

class SinhPeak : public OpDef {
public:
    explicit SinhPeak(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("peak").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        SetInferShape(InferShape);
        AICore().SetTiling(optiling::Tiling).AddConfig("ascend910b");
    }
};
OP_ADD(SinhPeak);
}  // namespace ops
