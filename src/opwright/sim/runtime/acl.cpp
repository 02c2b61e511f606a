// The memory calls of the acl runtime.
#include "opwright/acl.h"

#include "machine.h"
#include "opwright/numbers.h"

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy, sim::Site site)
{
    if (!size) return ACL_ERROR_INVALID_PARAM;
    sim::Region& region = sim::MapRegion("", "", size, 1, false, false);
    region.declared = site;
    *pointer = region.data;
    return ACL_SUCCESS;
}

namespace AscendC {
void* GmAlloc(size_t size, sim::Site site)
{
    sim::Region& region = sim::MapRegion("", "", size, 1, true, false);
    region.declared = site;
    return region.data;
}
}  // namespace AscendC

aclError aclrtFree(void* pointer) { return sim::UnmapRegion(pointer) ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM; }

aclError aclrtMallocHost(void** pointer, size_t size)
{
    return (*pointer = std::malloc(size)) ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}

aclError aclrtFreeHost(void* pointer)
{
    std::free(pointer);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind, sim::Site site)
{
    if (size > room) return ACL_ERROR_INVALID_PARAM;
    const bool fromDevice = kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
    const bool toDevice = kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
    const auto origins = fromDevice ? sim::HostReads(from, size, !toDevice, site) : std::vector<uint8_t>(size);
    if (toDevice) sim::HostWrites(to, origins, site);
    std::memmove(to, from, size);
    return ACL_SUCCESS;
}

aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size, sim::Site site)
{
    return aclrtMemcpy(to, room, std::vector<uint8_t>(size, value).data(), size, ACL_MEMCPY_HOST_TO_DEVICE, site);
}

aclFloat16 aclFloatToFloat16(float value) { return half(value).bits; }
float aclFloat16ToFloat(aclFloat16 value) { return sim::BitCast<half>(value); }
