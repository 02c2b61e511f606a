// A line that ends with a step's name is where the faults of that step are reported.
#include "cube_tiling.h"
#include "kernel_operator.h"

using namespace AscendC;

constexpr int kElements = kSide * kSide, kFractals = kSide / 16, kFractal = 256;

struct Kernel {
    bool Has(const char* name) const { return fault == name; }

    template <HardEvent event>
    void Order(const char* unless)
    {
        if (!Has(unless)) SetFlag<event>(EVENT_ID0), WaitFlag<event>(EVENT_ID0);
    }

    void Load()
    {
        const int rows = Has("a row too many") ? kSide + 1 : kSide;
        DataCopy(stage, x, Nd2NzParams(1, rows, kSide, 0, kSide, kSide + 16, 1, 0));  // fetch
        Order<HardEvent::MTE2_MTE1>("no flag before LoadData");
        for (int row = 0; row < kFractals; ++row) {
            const LoadData2DParams across(row, kFractals, kFractals + 1, 0, 0, false, 0);
            const LoadData2DParams down(row, kFractals, kFractals + 1, 0, kFractals - 1, false, 0);
            LoadData(left[row * kFractals * kFractal], stage, across);  // left
            if (row == kFractals - 1 && Has("a load too few")) break;
            LoadData(right[row * kFractal + (row == 0 && Has("half a fractal") ? 128 : 0)], stage, down);  // right
        }
        Order<HardEvent::MTE1_M>("no flag before Mmad");
    }

    void Multiply()
    {
        const MmadParams params(kSide, kSide, kSide, 0, false, !Has("no first value"));
        const bool swaps = Has("swapped factors");
        if (Has("no barrier in a small sum")) {
            for (int turn = 0; turn < 2; ++turn) Mmad(sums, left, right, {16, 16, 16, 0, false, turn == 0});  // small
            PipeBarrier<PIPE_M>();
        }
        Mmad(sums, swaps ? right : left, swaps ? left : right, params);  // multiply
        Order<HardEvent::M_FIX>("no flag before Fixpipe");
        FixpipeParamsV220 out(kSide, kSide, kSide, Has("rows too far apart") ? 2 * kSide : kSide, false);
        out.unitFlag = Has("a unit flag that nothing sets") ? 3 : 0;
        out.quantPre = Has("a conversion of integers") ? QuantMode_t::DEQF16 : QuantMode_t::NoQuant;
        Fixpipe(product, sums, out);  // drain
    }

    void OnCube()
    {
        TBuf<TPosition::A1> l1;
        TBuf<TPosition::A2> l0a;
        TBuf<TPosition::B2> l0b;
        TBuf<TPosition::CO1> l0c;
        pipe.InitBuffer(l1, 512 * 1024 - (Has("the end of L1") ? 96 : 128));               // reserve
        pipe.InitBuffer(l0a, Has("too much L0A") ? 66 * 1024 : kElements * sizeof(half));  // reserve
        pipe.InitBuffer(l0b, kElements * sizeof(half));
        pipe.InitBuffer(l0c, kElements * (Has("sums in 16 bits") ? sizeof(half) : sizeof(float)));
        stage = l1.Get<half>(), left = l0a.Get<half>(), right = l0b.Get<half>(), sums = l0c.Get<float>();
        Load();
        Multiply();
        if (Has("the flag on the wrong pipe")) return CrossCoreSetFlag<2, PIPE_M>(0);
        const int sets = Has("no flag between the cores") ? 0
                         : Has("a flag too many")         ? 2
                         : Has("sixteen flags")           ? 16
                                                          : 1;
        for (int set = 0; set < sets; ++set) CrossCoreSetFlag<2, PIPE_FIX>(0);  // tell
    }

    void OnVector()
    {
        TBuf<> buffer;
        pipe.InitBuffer(buffer, kElements / 2 * sizeof(float));
        const LocalTensor<float> half = buffer.Get<float>();
        const int start = GetSubBlockIdx() * kElements / 2;
        if (!Has("no flag between the cores")) CrossCoreWaitFlag(Has("another flag") ? 1 : 0);  // wait
        DataCopy(half, product[start], kElements / 2);                                          // take
        PipeBarrier<PIPE_ALL>();
        Adds(half, half, 1.0f, kElements / 2);
        PipeBarrier<PIPE_ALL>();
        DataCopy(y[start], half, kElements / 2);
    }

    std::string fault;
    TPipe pipe;
    GlobalTensor<half> x;
    GlobalTensor<float> y, product;
    LocalTensor<half> stage, left, right;
    LocalTensor<float> sums;
};

__global__ __aicore__ void cube(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    GET_TILING_DATA_WITH_STRUCT(CubeTiling, data, tiling);
    Kernel kernel;
    kernel.fault = data.fault;
    kernel.x.SetGlobalBuffer((half*)x), kernel.y.SetGlobalBuffer((float*)y);
    kernel.product.SetGlobalBuffer((float*)GetUserWorkspace(workspace));
    if ASCEND_IS_AIC {
        kernel.OnCube();
    } else {
        kernel.OnVector();
    }
}
