// Writes the sum of each tensor of `xs`, times `scale`. Key 1 negates them. The last element keeps its InitValue.
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"
#include "listed_key.h"

#ifdef __CCE_KT_TEST__
extern "C" __global__ __aicore__ void listed(GM_ADDR xs, GM_ADDR scale, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {}
#else
template <int sign>
__global__ __aicore__ void listed(GM_ADDR xs, GM_ADDR scale, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    AscendC::ListTensorDesc list(xs);
    AscendC::GlobalTensor<float> out;
    out.SetGlobalBuffer((float*)y);
    for (uint32_t index = 0; index < list.GetSize(); ++index) {
        uint64_t shape[8];
        AscendC::TensorDesc<float> desc;
        desc.SetShapeAddr(shape), list.GetDesc(desc, index);
        float sum = 0;
        for (uint64_t at = 0; at < desc.GetDataObj().GetSize(); ++at) sum += desc.GetDataObj().GetValue(at);
        out.SetValue(index, (sign ? -sum : sum) * *(int32_t*)scale);
    }
}
#endif
