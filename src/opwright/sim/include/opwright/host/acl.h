// The part of the acl runtime that a direct-launch program needs.
#pragma once

#include <functional>

#include "../blocks.h"
#include "acl_base.h"

using aclrtStream = void*;
using aclrtContext = void*;
using aclFloat16 = uint16_t;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT
};

aclError aclrtCreateStream(aclrtStream* stream);
aclError aclrtSynchronizeStream(aclrtStream stream);
aclError aclrtSynchronizeDevice();
inline aclError aclrtDestroyStream(aclrtStream stream) { return aclrtSynchronizeStream(stream); }

// There is one device, which needs no setting up.
inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return aclrtSynchronizeDevice(); }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return aclrtSynchronizeDevice(); }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t)
{
    *context = context;
    return ACL_SUCCESS;
}
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }

enum aclrtDevAttr {
    ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
    ACL_DEV_ATTR_CUBE_CORE_NUM,
    ACL_DEV_ATTR_VECTOR_CORE_NUM = 201
};
aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value);

// A fault ends the run with a finding, so no error is ever left to be fetched.
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
namespace sim {
inline const char* recentError = nullptr;
}
inline const char* aclGetRecentErrMsg() { return sim::recentError; }
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }

// Programs take the address of a function that frees, so a macro, and not a default argument, gives a call's line.
aclError simFree(void* pointer, sim::Site site);
aclError simFreeHost(void* pointer, sim::Site site);
inline aclError aclrtFree(void* pointer) { return simFree(pointer, {}); }
inline aclError aclrtFreeHost(void* pointer) { return simFreeHost(pointer, {}); }
#define aclrtFree(...) simFree(__VA_ARGS__, ::sim::Site::Here())
#define aclrtFreeHost(...) simFreeHost(__VA_ARGS__, ::sim::Site::Here())

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy policy, SIM_SITE);
aclError aclrtMallocHost(void** pointer, size_t size);
aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind, SIM_SITE);
aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size, SIM_SITE);
aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind,
                          aclrtStream stream, SIM_SITE);
aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t size, aclrtStream stream, SIM_SITE);
aclFloat16 aclFloatToFloat16(float value);
float aclFloat16ToFloat(aclFloat16 value);

namespace sim {
// Copies by the host. A read gives the bytes' origins, and if they are `results`, reports the undefined ones.
std::vector<uint8_t> HostReads(const void* from, int64_t size, bool results, Site site);
void HostWrites(void* to, const std::vector<uint8_t>& origins, Site site);
void FreeTemporary(void* pointer);  // which on a card is part of the workspace

void Launch(int64_t blocks, const std::function<void()>& kernel, Site site, int64_t dynamicBytes = 0,
            BlockCores cores = CoresOf(nullptr));

// While one exists, what touches global memory is work on that stream.
struct OnStream {
    OnStream(aclrtStream stream, Site site);
    ~OnStream();
    aclrtStream stream;
    Site site;
};
}  // namespace sim
