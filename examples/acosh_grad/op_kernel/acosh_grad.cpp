// AcoshGrad: dy / sinh(y), with the older TBE operator's sinh, which is 1.4% off at y = 20.
#include "acosh_grad.h"
#include "acosh_grad_tiling_key.h"

extern "C" __global__ __aicore__ void acosh_grad(GM_ADDR y, GM_ADDR dy, GM_ADDR z, GM_ADDR workspace, GM_ADDR tiling)
{
    using namespace NsAcoshGrad;
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(AcoshGradTilingData);
    GET_TILING_DATA_WITH_STRUCT(AcoshGradTilingData, tilingData, tiling);
    TPipe pipe;

    if (TILING_KEY_IS(ACOSH_GRAD_KEY_QUEUED)) {
        AcoshGradKernel<DTYPE_Y, Formula<DTYPE_Y>> op;
        op.Init(pipe, y, dy, z, tilingData);
        op.Process();
    } else if (TILING_KEY_IS(ACOSH_GRAD_KEY_SMALL)) {
        AcoshGradSmallKernel<DTYPE_Y, Formula<DTYPE_Y>>(pipe, y, dy, z, tilingData);
    }
}
