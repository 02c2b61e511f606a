// Runs the kernel on the CPU with the host's own tiling, and compares its results with the golden.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>

#include <gtest/gtest.h>

#include "tikicpulib.h"
#include "tiling_context_faker.h"
#if __has_include("kernel_run_context_facker.h") // in ops-nn, the rest of what the executor includes
#include "kernel_run_context_facker.h"
#endif
#include "../acosh_grad_test_call.h"

#ifndef DTYPE_Y
#define DTYPE_Y float
#endif
#ifndef DTYPE_DY
#define DTYPE_DY float
#endif
#ifndef DTYPE_Z
#define DTYPE_Z float
#endif

// This comes first, since a kernel's headers may define DT_FLOAT and the like as macros.
template <typename T>
constexpr ge::DataType TypeOf()
{
    if (std::is_same_v<T, float>) {
        return ge::DT_FLOAT;
    }
    if (std::is_same_v<T, half>) {
        return ge::DT_FLOAT16;
    }
    if (std::is_same_v<T, bfloat16_t>) {
        return ge::DT_BF16;
    }
    return ge::DT_UNDEFINED;
}

// A repository may also compile the kernel by itself, and link that copy with this one.
#pragma weak acosh_grad
#include "../../../op_kernel/acosh_grad.cpp"

// This comes last, since its `using namespace std` would make a name in the kernel's headers ambiguous.
#include "tiling_case_executor.h"

namespace AcoshGradTest {
namespace {
constexpr uint64_t CORES = 8; // few, since each is a process of its own
constexpr uint64_t UB_BYTES = 196608;

using Memory = std::unique_ptr<uint8_t, void (*)(void*)>;

Memory Allocate(size_t bytes)
{
    return Memory(static_cast<uint8_t*>(AscendC::GmAlloc(std::max<size_t>(bytes, 1))), AscendC::GmFree);
}

// A tensor in global memory, which starts as the file that gen_data.py wrote for it.
class StoredTensor {
public:
    explicit StoredTensor(const std::string& stem) : stem_(stem)
    {
        std::ifstream file(stem + ".bin", std::ios::binary);
        const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
        size_ = bytes.size();
        memory_ = Allocate(size_);
        std::copy(bytes.begin(), bytes.end(), memory_.get());
    }

    uint8_t* Get() const { return memory_.get(); }

    void Save() const
    {
        std::ofstream(stem_ + ".out.bin", std::ios::binary).write(reinterpret_cast<const char*>(Get()), size_);
    }

private:
    std::string stem_;
    size_t size_ = 0;
    Memory memory_{nullptr, AscendC::GmFree};
};

// The command that runs one of the scripts beside this file.
std::string Script(const std::string& name)
{
    const std::string file = __FILE__;
    std::string quoted;
    for (const char letter : file.substr(0, file.rfind('/') + 1)) {
        quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
    }
    return "python3 '" + quoted + "acosh_grad_data/" + name + "' ";
}

void Launch(const TilingInfo& info, const std::string& folder)
{
    const StoredTensor yData(folder + "/y");
    const StoredTensor dyData(folder + "/dy");
    const StoredTensor zData(folder + "/z");
    const Memory workspace = Allocate(info.workspaceSizes.at(0));
    const Memory tiling = Allocate(info.tilingDataSize);
    std::copy_n(info.tilingData.get(), info.tilingDataSize, tiling.get());

    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    ICPU_SET_TILING_KEY(info.tilingKey);
    ICPU_RUN_KF(::acosh_grad, info.blockNum, yData.Get(), dyData.Get(), zData.Get(), workspace.get(), tiling.get());
    zData.Save();
}

// `name` is the case in tests/assets/cases.py that has the shapes and attributes of `call`.
void ExpectGolden(const std::string& name, const Call& call)
{
    const Dtypes dtypes = {TypeOf<DTYPE_Y>(), TypeOf<DTYPE_DY>(), TypeOf<DTYPE_Z>()};
    const size_t combination = std::find(COMBINATIONS.begin(), COMBINATIONS.end(), dtypes) - COMBINATIONS.begin();
    ASSERT_LT(combination, COMBINATIONS.size()) << "the DTYPE_ macros give no combination that the operator takes";
    if (!call.Takes(combination)) {
        return;
    }
    char compileInfo = 0; // tiling reads the platform instead
    TilingInfo info;
    const auto para = MakePara<gert::TilingContextPara>(call, dtypes, &compileInfo, CORES, UB_BYTES, TILING_BYTES);
    ASSERT_TRUE(ExecuteTiling(para, info));

    std::string folder = "/tmp/acosh_grad_XXXXXX";
    ASSERT_TRUE(mkdtemp(folder.data()) != nullptr);
    const std::string arguments = name + " " + std::to_string(combination) + " " + folder;
    ASSERT_EQ(std::system((Script("gen_data.py") + arguments).c_str()), 0);
    Launch(info, folder);
    ASSERT_EQ(std::system((Script("compare_data.py") + arguments).c_str()), 0) << "the tensors are in " << folder;
    EXPECT_EQ(std::system(("rm -r " + folder).c_str()), 0);
}
} // namespace

TEST(AcoshGradKernelTest, ragged)
{
    const Shapes shapes = {{7, 143}, {7, 143}, {7, 143}};
    const Call call{shapes};
    ExpectGolden("ragged", call);
}

TEST(AcoshGradKernelTest, aligned)
{
    const Shapes shapes = {{16, 64}, {16, 64}, {16, 64}};
    const Call call{shapes};
    ExpectGolden("aligned", call);
}

TEST(AcoshGradKernelTest, large_ragged)
{
    const Shapes shapes = {{263, 1021}, {263, 1021}, {263, 1021}};
    const Call call{shapes};
    ExpectGolden("large_ragged", call);
}
} // namespace AcoshGradTest
