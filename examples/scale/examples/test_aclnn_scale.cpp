// Calls Scale through aclnn on every second element of a tensor, and checks the result.
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "aclnn_scale.h"

int main()
{
    constexpr int64_t count = 16, everySecond = 2, adjacent = 1;
    constexpr size_t bytes = count * everySecond * sizeof(float);
    std::vector<float> host(count * everySecond);
    for (size_t index = 0; index < host.size(); ++index) host[index] = index;

    aclrtStream stream;
    void *xData, *yData;
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    aclrtMalloc(&xData, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc(&yData, bytes / everySecond, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(xData, bytes, host.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    const int64_t stored = host.size();
    aclTensor* x = aclCreateTensor(&count, 1, ACL_FLOAT, &everySecond, 0, ACL_FORMAT_ND, &stored, 1, xData);
    aclTensor* y = aclCreateTensor(&count, 1, ACL_FLOAT, &adjacent, 0, ACL_FORMAT_ND, &count, 1, yData);

    uint64_t workspaceSize;
    aclOpExecutor* executor;
    if (aclnnScaleGetWorkspaceSize(x, 1.5, y, &workspaceSize, &executor) != ACL_SUCCESS) return 1;
    if (aclnnScale(nullptr, workspaceSize, executor, stream) != ACL_SUCCESS) return 1;
    aclrtSynchronizeStream(stream);
    aclrtMemcpy(host.data(), bytes, yData, bytes / everySecond, ACL_MEMCPY_DEVICE_TO_HOST);

    aclDestroyTensor(x);
    aclDestroyTensor(y);
    aclrtFree(xData);
    aclrtFree(yData);
    aclrtDestroyStream(stream);
    aclrtResetDevice(0);
    aclFinalize();
    std::printf("the last result is %g\n", host[count - 1]);
    return host[count - 1] == 1.5f * everySecond * (count - 1) ? 0 : 1;
}
