// AcoshGrad's definition. A combination of dtypes has the same place in each list.
#include <vector>

#include "register/op_def_registry.h"

namespace ops {
class AcoshGrad : public OpDef {
public:
    explicit AcoshGrad(const char* name) : OpDef(name)
    {
        const std::vector<ge::Format> formats(3, ge::FORMAT_ND);
        this->Input("y")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16})
            .Format(formats)
            .UnknownShapeFormat(formats)
            .AutoContiguous();
        this->Input("dy")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16})
            .Format(formats)
            .UnknownShapeFormat(formats)
            .AutoContiguous();
        this->Output("z")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16})
            .Format(formats)
            .UnknownShapeFormat(formats);

        OpAICoreConfig config;
        config.DynamicCompileStaticFlag(true)
            .DynamicFormatFlag(false)
            .DynamicRankSupportFlag(true)
            .DynamicShapeSupportFlag(true)
            .NeedCheckSupportFlag(false)
            .PrecisionReduceFlag(false)
            .ExtendCfgInfo("opFile.value", "acosh_grad")
            .ExtendCfgInfo("opInterface.value", "acosh_grad");
        this->AICore().AddConfig("ascend910b", config);
        this->AICore().AddConfig("ascend910_93", config);
    }
};

OP_ADD(AcoshGrad);
} // namespace ops
