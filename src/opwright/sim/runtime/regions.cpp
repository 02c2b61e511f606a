// Where tensors and allocations lie. Empty addresses surround each, so that a stray address still names it.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "machine.h"

namespace sim {
namespace {
constexpr int64_t kReach = int64_t(1) << 36, kUbReach = int64_t(1) << 33;
constexpr size_t kMostRemembered = 128;  // freed allocations whose addresses are not given out again

int64_t Reserved(int64_t size, int64_t reach) { return size + 2 * reach + 2 * sysconf(_SC_PAGESIZE); }

void Mark(const uint8_t* address, int64_t size, int64_t reach, Zone zone)
{
    const uintptr_t first = uintptr_t(address - reach) / kZoneBytes + 1;
    const uintptr_t end = uintptr_t(address + size + reach) / kZoneBytes;
    for (uintptr_t number = first; number < end; ++number) zones[number % kZones] = zone;
}

uint8_t* Mapped(void* at, int64_t size, int protection, int flags, int file = -1)
{
    void* mapped = mmap(at, std::max<int64_t>(size, 1), protection, flags | (at ? MAP_FIXED : 0), file, 0);
    if (mapped == MAP_FAILED) {
        std::perror("the simulator has no room for a tensor");
        _exit(1);
    }
    return static_cast<uint8_t*>(mapped);
}

uint8_t* Reserve(int64_t size, int64_t reach, Zone zone)
{
    uint8_t* address = Mapped(nullptr, Reserved(size, reach), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    Mark(address + reach, size, reach, zone);
    return address + reach;
}

template <typename Regions>
auto* Around(Regions& regions, const void* pointer)
{
    const auto found = std::find_if(regions.begin(), regions.end(), [=](const auto& region) {
        const int64_t offset = intptr_t(pointer) - intptr_t(region.address);
        return offset >= -kReach && offset <= region.size + kReach;
    });
    return found == regions.end() ? nullptr : &*found;
}
}  // namespace

Zone zones[kZones];

uint8_t* MapUb()
{
    uint8_t* address = Reserve(machine.ubSize, kUbReach, Zone::kLocal);
    return Mapped(address, machine.ubSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
}

void* MapStack(size_t size)
{
    void* stack = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mprotect(stack, 1, PROT_NONE);
    return stack;
}

Region& MapRegion(Region wanted, const std::string& path, bool defined)
{
    Region& region = machine.regions.emplace_back(std::move(wanted));
    const int file = path.empty() ? -1 : open(path.c_str(), O_RDWR);
    const int flags = (region.isOutput ? MAP_SHARED : MAP_PRIVATE) | (path.empty() ? MAP_ANONYMOUS : 0);
    const bool hidden = region.kind == Region::kTensor && !watchesPointers;
    region.address = Reserve(region.size, kReach, Zone::kGlobal);
    region.data = Mapped(hidden ? nullptr : region.address, region.size, PROT_READ | PROT_WRITE, flags, file);
    close(file);
    if (!defined) {
        std::fill_n(region.data, region.size, machine.garbage);
        region.origin.assign(region.size, kNeverWritten);
    }
    return region;
}

void Privatise(Region& region)
{
    const std::vector<uint8_t> kept(region.data, region.data + region.size);
    Mapped(region.data, region.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    std::copy(kept.begin(), kept.end(), region.data);
}

void UnmapRegion(const Region& region, Site site)
{
    Mapped(region.data, region.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    machine.freed.push_back({region.address, region.size, region.declared, site});
    machine.regions.remove_if([&](const Region& other) { return &other == &region; });
    if (machine.freed.size() > kMostRemembered) {
        const Freed& oldest = machine.freed.front();
        Mark(oldest.address, oldest.size, kReach, Zone::kHost);
        munmap(oldest.address - kReach, Reserved(oldest.size, kReach));
        machine.freed.pop_front();
    }
}

Region* RegionAround(const void* pointer) { return Around(machine.regions, pointer); }
const Freed* FreedAround(const void* pointer) { return Around(machine.freed, pointer); }

Place PlaceOf(const Span& span)
{
    const Region& region = *span.region;
    return {region.name, region.declared, span.begin / region.itemSize, (span.end - 1) / region.itemSize};
}

Span Inside(const char* name, Site site, const void* pointer, int64_t size, const char* verb)
{
    if (const Freed* freed = FreedAround(pointer)) {
        Report("bad-address", site, {"", freed->declared}, Format("%s %s memory that is already freed", name, verb),
               freed->site);
        Finish();
    }
    Region* region = RegionAround(pointer);
    if (!region) {
        Fail("bad-address", site, "%s %s an address that is %s", name, verb,
             pointer ? "in no tensor or live allocation" : "null");
    }
    const int64_t begin = intptr_t(pointer) - intptr_t(region->address), end = begin + size;
    if (begin < 0 || end > region->size) {
        Report(machine.core ? "global-bounds" : "bad-address", site, PlaceOf(Span{region, begin, end}),
               Format("%s %s bytes %lld to %lld of a tensor of %lld bytes", name, verb, (long long)begin,
                      (long long)end - 1, (long long)region->size));
    }
    return {region, std::clamp<int64_t>(begin, 0, region->size), std::clamp<int64_t>(end, 0, region->size)};
}

Span WhollyInside(const char* name, Site site, const void* pointer, int64_t size, const char* verb)
{
    const Span span = Inside(name, site, pointer, size, verb);
    if (span.end - span.begin < size) Finish();
    return span;
}
}  // namespace sim
