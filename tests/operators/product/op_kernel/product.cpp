#include "kernel_operator.h"
#include "lib/matmul_intf.h"
#include "product_tiling.h"

using namespace AscendC;

__BLOCK_LOCAL__ inline int32_t visits = 10;

// It has one name and two bodies, which the two builds must keep apart.
__attribute__((noinline)) inline int32_t KindOfCore()
{
#ifdef __DAV_C220_CUBE__
    return AIC;
#else
    return AIV;
#endif
}

// It takes the rows of each tile from the bottom up.
void CopyLeft(const LocalTensor<int8_t>& to, const void* from, int row, int column, int rows, int terms,
              uint64_t tiling, uint64_t)
{
    const TCubeTiling& t = *reinterpret_cast<const TCubeTiling*>(tiling);
    GlobalTensor<half> x;
    x.SetGlobalBuffer((half*)from + row * t.baseM * t.Ka + column * t.baseK);
    for (int line = 0; line < rows; ++line)
        DataCopy(to.ReinterpretCast<half>()[16 * line], x[(rows - 1 - line) * t.Ka],
                 Nd2NzParams(1, 1, terms, 0, t.Ka, 16, 1, 0));
}

void Drain(const void* to, const LocalTensor<int8_t>& from, const void* params, uint64_t, uint64_t rectifies)
{
    const auto& p = *static_cast<const DataCopyOutParams*>(params);
    GlobalTensor<float> y;
    y.SetGlobalBuffer((float*)to);
    Fixpipe(y, from.ReinterpretCast<float>(),
            FixpipeParamsV220(p.oriNSize, p.burstLen / 2, 16, p.dstStride, rectifies));
}

template <const auto& config, typename Unit, typename A, typename B, typename C, typename Bias>
struct Policy : Impl::Detail::MatmulPolicy<config, Unit, A, B, C, Bias> {
#ifdef OWN_MODULE
    struct CopyCubeInB {};
#endif
};
#ifdef TRAIT
TensorTrait<half> trait;
#endif

template <typename Callbacks>
void Multiply(GM_ADDR xAddress, GM_ADDR wAddress, GM_ADDR yAddress, const TCubeTiling* t)
{
    GlobalTensor<half> x, w;
    GlobalTensor<float> y;
    x.SetGlobalBuffer((half*)xAddress), w.SetGlobalBuffer((half*)wAddress), y.SetGlobalBuffer((float*)yAddress);
    using Result = MatmulType<TPosition::GM, CubeFormat::ND, float>;
    MatmulImpl<MatmulType<TPosition::GM, CubeFormat::ND, half>, MatmulType<TPosition::GM, CubeFormat::NZ, half>, Result,
               Result, CFG_NORM, Callbacks, Policy>
        matmul;
    matmul.Init(t), matmul.SetUserDefInfo(reinterpret_cast<uint64_t>(t)), matmul.SetSelfDefineData(true);
    matmul.SetTensorA(x[GetBlockIdx() * t->singleCoreM * t->Ka]), matmul.SetTensorB(w);
    matmul.IterateAll(y[GetBlockIdx() * t->singleCoreM * t->N], 0, true);  // which does not write in sequence
}

template <int KIND>
__global__ __aicore__ void product(GM_ADDR x, GM_ADDR, GM_ADDR w, GM_ADDR y, GM_ADDR cores, GM_ADDR, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    TPipe pipe;
    if (KindOfCore() == AIC) {
        COPY_TILING_WITH_STRUCT(TCubeTiling, data.matmul, copy);
        if (data.callsBack)
            Multiply<MatmulCallBackFunc<Drain, CopyLeft>>(x, w, y, copy);
        else
            Multiply<MatmulCallBackFunc<>>(x, w, y, copy);
        return;
    }
    visits += GetBlockIdx() + 1;
    SyncAll();
    WriteGmByPassDCache((int32_t*)cores + 16 * GetBlockIdx(), visits);
    for (int at = 1; at < 16; ++at) WriteGmByPassDCache((int32_t*)cores + 16 * GetBlockIdx() + at, GetSubBlockNum());
}
