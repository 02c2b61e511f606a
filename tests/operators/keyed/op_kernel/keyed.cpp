// Adds the product of `steps`, and an optional bias, to `total` in place. Template arguments choose its kernel.
#include "keyed_tiling_key.h"
#include "kernel_operator.h"

template <typename T, int step, bool biased>
__global__ __aicore__ void keyed(GM_ADDR total, GM_ADDR bias, GM_ADDR totalOut, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(KeyedTiling);
    GET_TILING_DATA(data, tiling);
    AscendC::GlobalTensor<T> in, extra, out;
    in.SetGlobalBuffer((T*)total), extra.SetGlobalBuffer((T*)bias), out.SetGlobalBuffer((T*)totalOut);
    for (int64_t index = 0; index < data.length; ++index)
        out.SetValue(index, in.GetValue(index) + step + (biased ? extra.GetValue(0) : 0));
}
