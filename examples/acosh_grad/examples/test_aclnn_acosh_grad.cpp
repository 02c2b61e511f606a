// Calls AcoshGrad through aclnn, and checks the result.
// The exit status is 0 only if it is right.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "aclnn_acosh_grad.h"

namespace {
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

template <typename T>
double AsDouble(T value)
{
    return static_cast<double>(value);
}

struct Expected {
    const char* name;
    double relativeTolerance;
    double absoluteTolerance;
    std::vector<double> values;
};

// Prints a result beside its golden. Infinities and NaN must be met exactly.
template <typename T>
bool Matches(const std::vector<T>& result, double (*decode)(T), const Expected& expected)
{
    bool matches = result.size() == expected.values.size();
    for (size_t index = 0; index < result.size() && index < expected.values.size(); ++index) {
        const double value = decode(result[index]);
        const double golden = expected.values[index];
        const double allowed = expected.absoluteTolerance + expected.relativeTolerance * std::fabs(golden);
        const bool same = value == golden || (std::isnan(value) && std::isnan(golden));
        const bool good = same || (std::isfinite(golden) && std::fabs(value - golden) <= allowed);
        std::printf("%s[%zu] = %.7g, expected %.7g%s\n", expected.name, index, value, golden, good ? "" : " (wrong)");
        matches = matches && good;
    }
    return matches;
}

bool RunExample(aclrtStream stream)
{
    const std::vector<float> yValues = {0.1015625f, 0.390625f,  0.6796875f, 0.0859375f,
                                        0.375f,     0.6640625f, 0.0703125f, 0.359375f};
    const DeviceTensor<float> yDevice({2, 4}, ACL_FLOAT, yValues);
    const std::vector<float> dyValues = {0.1875f,    0.5859375f, 0.1015625f, 0.5f,
                                         0.8984375f, 0.4140625f, 0.8125f,    0.328125f};
    const DeviceTensor<float> dyDevice({2, 4}, ACL_FLOAT, dyValues);
    const std::vector<float> zValues(8);
    const DeviceTensor<float> zDevice({2, 4}, ACL_FLOAT, zValues);

    uint64_t workspaceSize = 0;
    aclOpExecutor* executor = nullptr;
    const aclnnStatus status = aclnnAcoshGradGetWorkspaceSize(yDevice.Get(), dyDevice.Get(), zDevice.Get(),
                                                              &workspaceSize, &executor);
    Check(status, "aclnnAcoshGradGetWorkspaceSize");
    const DeviceMemory workspace(workspaceSize);
    Check(aclnnAcoshGrad(workspace.Get(), workspaceSize, executor, stream), "aclnnAcoshGrad");
    Check(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream");

    const std::vector<double> zGolden = {1.842984, 1.462521, 0.1385114, 5.811027,
                                         2.340589, 0.579955, 11.54604,  0.8936823};
    bool passed = Matches(zDevice.Read(), AsDouble<float>, {"z", 0.0009765625, 1.5e-05, zGolden});
    return passed;
}
} // namespace

int main()
{
    constexpr int32_t DEVICE = 0;
    aclrtStream stream = nullptr;
    Check(aclInit(nullptr), "aclInit");
    Check(aclrtSetDevice(DEVICE), "aclrtSetDevice");
    Check(aclrtCreateStream(&stream), "aclrtCreateStream");
    const bool passed = RunExample(stream);
    Check(aclrtDestroyStream(stream), "aclrtDestroyStream");
    Check(aclrtResetDevice(DEVICE), "aclrtResetDevice");
    Check(aclFinalize(), "aclFinalize");
    std::puts(passed ? "passed" : "FAILED");
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
