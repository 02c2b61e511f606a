// The memory calls of the acl runtime.
#include "opwright/host/acl.h"

#include <sys/mman.h>

#include <utility>

#include "machine.h"
#include "opwright/kernel_types.h"

namespace sim {
namespace {
struct HostAllocation {
    size_t size;
    bool isFreed;
};
// No address is used twice. The map outlives the program's own static objects.
auto& hostAllocations = *new std::map<const char*, HostAllocation>;

void CheckHostAccess(const void* pointer, size_t size, const char* action, Site site)
{
    const auto* begin = static_cast<const char*>(pointer);
    const auto after = hostAllocations.upper_bound(begin);
    if (after == hostAllocations.begin()) return;
    const auto& [start, allocation] = *std::prev(after);
    if (begin >= start + allocation.size) return;
    if (allocation.isFreed) Fail("bad-address", site, "this copy %s host memory that is freed", action);
    if (const size_t room = start + allocation.size - begin; size > room)
        Fail("bad-address", site, "this copy %s %zu bytes of host memory, where %zu are left", action, size, room);
}

uint8_t* Allocate(Region::Kind kind, size_t size, bool defined, Site site)
{
    Region& region = MapRegion({kind, "", false, 1, int64_t(size)}, "", defined);
    region.declared = site;
    return region.address;
}

// aclrtMemcpy ignores its `kind`, and goes by the addresses.
bool IsOnDevice(const void* pointer) { return !pointer || ZoneOf(pointer) != Zone::kHost; }
}  // namespace

void FreeTemporary(void* pointer) { UnmapRegion(*RegionAround(pointer), {}); }
}  // namespace sim

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy, sim::Site site)
{
    if (!size) return ACL_ERROR_INVALID_PARAM;
    *pointer = sim::Allocate(sim::Region::kDeviceAllocation, size, false, site);
    return ACL_SUCCESS;
}

namespace AscendC {
void* GmAlloc(size_t size, sim::Site site) { return sim::Allocate(sim::Region::kTestAllocation, size, true, site); }
}  // namespace AscendC

aclError simFree(void* pointer, sim::Site site)
{
    if (!pointer) return ACL_ERROR_INVALID_PARAM;
    sim::Region* region = sim::RegionAround(pointer);
    if (region && region->address == pointer) {
        sim::CheckAwaited({region, 0, region->size}, true, "this call frees", site);
        sim::UnmapRegion(*region, site);
        return ACL_SUCCESS;
    }
    if (const sim::Freed* freed = sim::FreedAround(pointer))
        sim::Report("bad-free", site, {"", freed->declared}, "this memory is already freed", freed->site);
    else
        sim::Report("bad-free", site, {}, "this address is not the start of a live allocation on the device");
    return ACL_ERROR_INVALID_PARAM;
}

aclError aclrtMallocHost(void** pointer, size_t size)
{
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return ACL_ERROR_INVALID_PARAM;
    *pointer = mapped;
    sim::hostAllocations[static_cast<char*>(mapped)] = {size, false};
    return ACL_SUCCESS;
}

aclError simFreeHost(void* pointer, sim::Site site)
{
    if (!pointer) return ACL_ERROR_INVALID_PARAM;
    const auto found = sim::hostAllocations.find(static_cast<char*>(pointer));
    if (found == sim::hostAllocations.end() || std::exchange(found->second.isFreed, true)) {
        sim::Report("bad-free", site, {}, "this memory is already freed, or is not from aclrtMallocHost");
        return ACL_ERROR_INVALID_PARAM;
    }
    madvise(pointer, found->second.size, MADV_DONTNEED);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind, sim::Site site)
{
    if (size > room) return ACL_ERROR_INVALID_PARAM;
    if (!size) return ACL_SUCCESS;
    sim::CheckHostAccess(from, size, "reads", site);
    sim::CheckHostAccess(to, size, "writes", site);
    std::vector<uint8_t> origins(size);
    if (sim::IsOnDevice(from)) {
        sim::CheckAwaited(sim::WhollyInside("the host", site, from, size, "reads"), false, "the host reads", site);
        origins = sim::HostReads(from, size, !sim::IsOnDevice(to), site);
    }
    if (sim::IsOnDevice(to)) {
        sim::CheckAwaited(sim::WhollyInside("the host", site, to, size, "writes"), true, "the host writes", site);
        sim::HostWrites(to, origins, site);
    }
    std::memmove(to, from, size);
    return ACL_SUCCESS;
}

aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size, sim::Site site)
{
    return aclrtMemcpy(to, room, std::vector<uint8_t>(size, value).data(), size, ACL_MEMCPY_HOST_TO_DEVICE, site);
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind,
                          aclrtStream stream, sim::Site site)
{
    const sim::OnStream queued(stream, site);
    return aclrtMemcpy(to, room, from, size, kind, site);
}

aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t size, aclrtStream stream, sim::Site site)
{
    const sim::OnStream queued(stream, site);
    return aclrtMemset(to, room, value, size, site);
}

aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value)
{
    *value = attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? sim::machine.cores : sim::machine.CubeCores();
    return ACL_SUCCESS;
}

aclFloat16 aclFloatToFloat16(float value) { return half(value).bits; }
float aclFloat16ToFloat(aclFloat16 value) { return sim::BitCast<half>(value); }
