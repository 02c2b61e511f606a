#include "kernel_operator.h"
#include "probe_tiling.h"

using namespace AscendC;

struct Kernels {
    // Two buffers of 1,024 floats. `In` and `Out` are fully ordered, so that a kernel shows one fault alone.
    Kernels(GM_ADDR xAddress, GM_ADDR yAddress, GM_ADDR workspace)
    {
        x.SetGlobalBuffer((float*)xAddress), y.SetGlobalBuffer((float*)yAddress);
        shared.SetGlobalBuffer((float*)GetUserWorkspace(workspace));
        pipe.InitBuffer(first, 4096);
        pipe.InitBuffer(second, 4096);
        a = first.Get<float>(), b = second.Get<float>();
    }
    void In(int count, int offset = 0)
    {
        DataCopyPad(a, x[offset], {1, uint32_t(4 * count), 0, 0, 0}, {});
        PipeBarrier<PIPE_ALL>();
    }
    void Out(const LocalTensor<float>& from, int count, int offset = 0)
    {
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(y[offset], from, {1, uint32_t(4 * count), 0, 0, 0});
    }
    void Faults(const std::string& name, bool faulty);
    void Instructions(const std::string& name, int variant);
    void Library(const std::string& name, int variant);
    void Resources(const std::string& name);

    TPipe pipe;
    TBuf<> first, second;
    LocalTensor<float> a, b;
    GlobalTensor<float> x, y, shared;
};

#include "faults.h"
#include "instructions.h"
#include "library.h"

__global__ __aicore__ void probe(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(ProbeTiling, data, tiling);
    Kernels kernels(x, y, workspace);
    kernels.Faults(data.kernel, data.variant);
    kernels.Instructions(data.kernel, data.variant);
}
