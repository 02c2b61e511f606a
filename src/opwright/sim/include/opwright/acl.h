// The part of the acl runtime that a direct-launch program needs. A launch is complete when it returns.
#pragma once

#include <functional>

#include "core.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclFloat16 = uint16_t;
constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000, ACL_ERROR_FAILURE = 500001;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE
};

// There is one device, which needs no setting up, and its work is never pending.
inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) { return *context = context, ACL_SUCCESS; }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtCreateStream(aclrtStream* stream) { return *stream = stream, ACL_SUCCESS; }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy policy, SIM_SITE);
aclError aclrtFree(void* pointer);
aclError aclrtMallocHost(void** pointer, size_t size);
aclError aclrtFreeHost(void* pointer);
aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind, SIM_SITE);
aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size, SIM_SITE);
aclFloat16 aclFloatToFloat16(float value);
float aclFloat16ToFloat(aclFloat16 value);

namespace sim {
// Copies by the host. A read gives the bytes' origins, and if they are `results`, reports the undefined ones.
std::vector<uint8_t> HostReads(const void* from, int64_t size, bool results, Site site);
void HostWrites(void* to, const std::vector<uint8_t>& origins, Site site);

void Launch(int64_t blocks, const std::function<void()>& kernel, Site site);

// The build turns kernel<<<blocks, ...>>>(arguments) into Launcher(kernel, site, blocks, ...)(arguments).
template <typename Kernel, typename... Unused>
auto Launcher(Kernel kernel, Site site, int64_t blocks, Unused...)
{
    return [=](auto... arguments) { Launch(blocks, [&] { kernel(arguments...); }, site); };
}
}  // namespace sim
