// Calls AcoshGrad through aclnn for each case that run.py has prepared in the current folder.
// A line of cases.txt has a case's folder, and then each tensor's aclDataType, rank and lengths. The folder has each
// tensor and attribute in NAME.bin. It gets NAME.out.bin for each result, and with TIMED_CALLS defined, times.txt.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnn_acosh_grad.h"

namespace {
using Bytes = std::vector<char>;

void Check(int status, const char* step)
{
    if (status != ACL_SUCCESS) {
        std::fprintf(stderr, "%s failed with status %d\n", step, static_cast<int>(status));
        std::exit(EXIT_FAILURE);
    }
}

// Memory on the device, which is freed with this object.
class DeviceMemory {
public:
    explicit DeviceMemory(size_t bytes)
    {
        if (bytes > 0) {
            Check(aclrtMalloc(&address_, bytes, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
        }
    }
    DeviceMemory(const DeviceMemory&) = delete;
    DeviceMemory& operator=(const DeviceMemory&) = delete;
    ~DeviceMemory()
    {
        if (address_ != nullptr) {
            aclrtFree(address_);
        }
    }

    void* Get() const { return address_; }

private:
    void* address_ = nullptr;
};

// A contiguous tensor on the device, which starts as a copy of `values`.
template <typename T>
class DeviceTensor {
public:
    DeviceTensor(const std::vector<int64_t>& shape, aclDataType type, const std::vector<T>& values)
        : bytes_(values.size() * sizeof(T)), memory_(bytes_)
    {
        Copy(memory_.Get(), values.data(), ACL_MEMCPY_HOST_TO_DEVICE);
        std::vector<int64_t> strides(shape.size(), 1);
        for (size_t axis = shape.size(); axis > 1; --axis) {
            strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
        }
        tensor_ = aclCreateTensor(shape.data(), shape.size(), type, strides.data(), 0, ACL_FORMAT_ND, shape.data(),
                                  shape.size(), memory_.Get());
    }
    ~DeviceTensor() { aclDestroyTensor(tensor_); }

    aclTensor* Get() const { return tensor_; }

    std::vector<T> Read() const
    {
        std::vector<T> values(bytes_ / sizeof(T));
        Copy(values.data(), memory_.Get(), ACL_MEMCPY_DEVICE_TO_HOST);
        return values;
    }

private:
    void Copy(void* to, const void* from, aclrtMemcpyKind kind) const
    {
        if (bytes_ > 0) {
            Check(aclrtMemcpy(to, bytes_, from, bytes_, kind), "aclrtMemcpy");
        }
    }

    size_t bytes_;
    DeviceMemory memory_;
    aclTensor* tensor_ = nullptr;
};

Bytes ReadFile(const std::string& stem)
{
    std::ifstream file(stem + ".bin", std::ios::binary);
    return Bytes(std::istreambuf_iterator<char>(file), {});
}

template <typename Device = DeviceTensor<char>>
Device ReadTensor(std::istream& cases, const std::string& stem)
{
    int type = 0;
    size_t rank = 0;
    cases >> type >> rank;
    std::vector<int64_t> shape(rank);
    for (int64_t& length : shape) {
        cases >> length;
    }
    return {shape, static_cast<aclDataType>(type), ReadFile(stem)};
}

template <typename Device>
void Save(const Device& tensor, const std::string& stem)
{
    const Bytes bytes = tensor.Read();
    std::ofstream(stem + ".out.bin", std::ios::binary).write(bytes.data(), bytes.size());
}

#ifdef TIMED_CALLS
// Writes each call's time in microseconds, between two events around its second phase.
template <typename Prepare>
void Time(const Prepare& prepare, aclrtStream stream, const std::string& path)
{
    constexpr float MICROSECONDS_PER_MILLISECOND = 1000.0f;
    aclrtEvent start = nullptr;
    aclrtEvent end = nullptr;
    Check(aclrtCreateEvent(&start), "aclrtCreateEvent");
    Check(aclrtCreateEvent(&end), "aclrtCreateEvent");
    std::ofstream times(path);
    for (int call = 0; call < TIMED_CALLS; ++call) {
        uint64_t workspaceSize = 0;
        aclOpExecutor* executor = nullptr;
        Check(prepare(&workspaceSize, &executor), "aclnnAcoshGradGetWorkspaceSize");
        const DeviceMemory workspace(workspaceSize);
        Check(aclrtRecordEvent(start, stream), "aclrtRecordEvent");
        Check(aclnnAcoshGrad(workspace.Get(), workspaceSize, executor, stream), "aclnnAcoshGrad");
        Check(aclrtRecordEvent(end, stream), "aclrtRecordEvent");
        Check(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream");
        float milliseconds = 0.0f;
        Check(aclrtEventElapsedTime(&milliseconds, start, end), "aclrtEventElapsedTime");
        times << milliseconds * MICROSECONDS_PER_MILLISECOND << '\n';
    }
    Check(aclrtDestroyEvent(start), "aclrtDestroyEvent");
    Check(aclrtDestroyEvent(end), "aclrtDestroyEvent");
}
#endif

bool RunCase(std::istream& cases, const std::string& folder, aclrtStream stream)
{
    const auto yDevice = ReadTensor(cases, folder + "/y");
    const auto dyDevice = ReadTensor(cases, folder + "/dy");
    const auto zDevice = ReadTensor(cases, folder + "/z");
    const auto prepare = [&](uint64_t* workspaceSize, aclOpExecutor** executor) {
        return aclnnAcoshGradGetWorkspaceSize(yDevice.Get(), dyDevice.Get(), zDevice.Get(), workspaceSize, executor);
    };

    uint64_t workspaceSize = 0;
    aclOpExecutor* executor = nullptr;
    if (const aclnnStatus status = prepare(&workspaceSize, &executor); status != ACL_SUCCESS) {
        std::fprintf(stderr, "%s was refused with status %d\n", folder.c_str(), status);
        return false;
    }
    const DeviceMemory workspace(workspaceSize);
    Check(aclnnAcoshGrad(workspace.Get(), workspaceSize, executor, stream), folder.c_str());
    Check(aclrtSynchronizeStream(stream), folder.c_str());
    Save(zDevice, folder + "/z");
#ifdef TIMED_CALLS
    Time(prepare, stream, folder + "/times.txt");
#endif
    return true;
}

bool RunCases(aclrtStream stream)
{
    std::ifstream cases("cases.txt");
    bool allRan = cases.is_open();
    for (std::string folder; cases >> folder;) {
        allRan &= RunCase(cases, folder, stream);
    }
    return allRan;
}
} // namespace

int main()
{
    constexpr int32_t DEVICE = 0;
    aclrtStream stream = nullptr;
    Check(aclInit(nullptr), "aclInit");
    Check(aclrtSetDevice(DEVICE), "aclrtSetDevice");
    Check(aclrtCreateStream(&stream), "aclrtCreateStream");
    const bool allRan = RunCases(stream);
    Check(aclrtDestroyStream(stream), "aclrtDestroyStream");
    Check(aclrtResetDevice(DEVICE), "aclrtResetDevice");
    Check(aclFinalize(), "aclFinalize");
    return allRan ? EXIT_SUCCESS : EXIT_FAILURE;
}
