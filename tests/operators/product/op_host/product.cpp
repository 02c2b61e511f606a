// y is x times w, which is stored as NZ. Each of two blocks takes half of the rows, and its vector core fills a row of
// `cores` with what it knows of itself.
#include "../op_kernel/product_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

namespace optiling {  // of the toolkit's closed library
struct BatchmatmulCompileParas {};
struct BatchmatmulRunParas {};
class CacheTilingData {};
bool TilingPrepareForOpCache(gert::TilingContext*);
bool GenTiling(const std::string&, const BatchmatmulCompileParas&, BatchmatmulRunParas&, CacheTilingData&,
               gert::TilingContext*);
}  // namespace optiling

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const std::string way = context->GetAttrs()->GetStr(0);
    optiling::BatchmatmulRunParas call;
    optiling::CacheTilingData cached;
    if (!optiling::TilingPrepareForOpCache(context)) return ge::GRAPH_FAILED;
    if (way == "the closed library") optiling::GenTiling("Product", {}, call, cached, context);

    // The operator has a launcher of its own, so the absent input takes no index.
    const gert::Shape &x = context->GetInputShape(0)->GetOriginShape(),
                      &w = context->GetInputShape(1)->GetOriginShape();
    if (context->GetInputDesc(1)->GetOriginFormat() != ge::FORMAT_ND) return ge::GRAPH_FAILED;
    auto* tiling = context->GetTilingData<ProductTiling>();
    using namespace matmul_tiling;
    MatmulApiTiling matmul;
    matmul.SetAType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
    matmul.SetBType(TPosition::GM, CubeFormat::NZ, DataType::DT_FLOAT16);
    matmul.SetOrgShape(x[0], w[1], w[0]), matmul.SetShape(x[0] / 2, w[1], w[0]), matmul.SetFixSplit(16, 32, 32);
    if (matmul.GetTiling(tiling->matmul) != 0) return ge::GRAPH_FAILED;
    tiling->callsBack = way == "callbacks";
    context->SetBlockDim(2), context->SetTilingKey(GET_TPL_TILING_KEY(way == "an unlisted key" ? 7U : 6U));
    return ge::GRAPH_SUCCESS;
}

struct Product : ops::OpDef {
    explicit Product(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT16});
        Input("absent").ParamType(ops::OPTIONAL).DataType({ge::DT_INT4});
        Input("w").DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_FRACTAL_NZ});
        Output("y").DataType({ge::DT_FLOAT});
        Output("cores").DataType({ge::DT_INT32});
        Attr("way").String();
        AICore().SetTiling(Tiling).AddConfig("ascend910b");
    }
};
OP_ADD(Product);
