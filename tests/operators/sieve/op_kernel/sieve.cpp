#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"

using namespace AscendC;

// `wanted` holds the least and the greatest value to keep.
__global__ __aicore__ void sieve(GM_ADDR xs, GM_ADDR wanted, GM_ADDR kept, GM_ADDR doubled, GM_ADDR shapes,
                                 GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(miscount, tiling);
    REGISTER_TILING_DEFAULT(int64_t);
    ListTensorDesc inputs(xs), outputs(doubled);
    uint64_t found = 0, shape[8];
    for (uint32_t index = 0; index < inputs.GetSize(); ++index) {
        TensorDesc<float> x;
        x.SetShapeAddr(shape), inputs.GetDesc(x, index);
        for (uint64_t at = 0; at < x.GetDataObj().GetSize(); ++at) {
            const float value = x.GetDataObj().GetValue(at);
            outputs.GetDataPtr<float>(index)[at] = 2 * value;
            if (index == 0 && value >= ((int32_t*)wanted)[0] && value <= ((int32_t*)wanted)[1])
                ((float*)kept)[found++] = value;
        }
    }
    ((uint64_t*)shapes)[0] = 0x80000001, ((uint64_t*)shapes)[1] = found + miscount;
}
