// A core's buffers, its pools, and the variables in its UB.
#include "machine.h"
#include "opwright/static_arrays.h"

namespace sim {
namespace {
constexpr int64_t kSelectScratch = 8 * 1024;

int64_t turns = 0;

void CheckRoom(int64_t needed, Site site, const Pool* pool, Space space = Space::UB)
{
    const int64_t room = pool ? pool->size : (*machine.core)[space].room;
    if (!pool && space == Space::L1 && needed > room && needed <= machine.l1Size) {  // so the kernel can go on
        return Report(
            "ub-overflow", site, {},
            Format("the buffers need %lld bytes, but L1 has %lld, since its end is kept for messages between cores",
                   (long long)needed, (long long)room));
    }
    if (needed > room) {
        Fail("ub-overflow", site, "the buffers need %lld bytes, but %s has %lld", (long long)needed,
             pool ? "their pool" : kSpaceNames[int(space)], (long long)room);
    }
}
}  // namespace

Local StartOf(int buffer) { return {buffer, machine.core->buffers[buffer].address}; }

Local BufferAt(int64_t address, int64_t size, Site site, Space space)
{
    CheckRoom(address + size, site, nullptr, space);
    auto& buffers = machine.core->buffers;
    for (size_t known = 0; known < buffers.size(); ++known) {
        Buffer& same = buffers[known];
        if (same.address != address || same.size != size || same.site.line != site.line || same.space != space || !size)
            continue;
        if (same.isRetired) same = {address, size, site, space};
        if (same.queue < 0) {
            same.turn = ++turns;
            return StartOf(known);
        }
    }
    buffers.push_back({address, size, site, space});
    buffers.back().turn = ++turns;
    return StartOf(buffers.size() - 1);
}

Local ViewAt(int64_t address, int64_t size, Site site, Space space)
{
    const int64_t left = (*machine.core)[space].room - address;
    return BufferAt(address, left > 0 ? std::min(size, left) : size, site, space);
}

Local NewBuffer(int64_t size, Site site, Pool* pool, Space space)
{
    const Pool taken = NewPool(size, site, pool, nullptr, space);
    return BufferAt(taken.address, taken.size, site, space);
}

Pool NewPool(int64_t size, Site site, Pool* parent, const Pool* shared, Space space)
{
    Pool borrowed = shared ? Pool{shared->address, shared->size} : Pool{};
    if (shared) parent = &borrowed;
    int64_t& used = parent ? parent->used : (*machine.core)[space].used;
    const Pool taken{(parent ? parent->address : 0) + used, RoundUp(size, kBlock)};
    used += taken.size;
    CheckRoom(used, site, parent, space);
    if (space == Space::UB) machine.ubUsed = std::max(machine.ubUsed, taken.address + taken.size);
    return taken;
}

Local SpareUb(Site site)
{
    return BufferAt(machine.core->ub.used, machine.core->ub.room - machine.core->ub.used, site);
}

// The arrays grow down from the UB's end. In a thread a gap lies between them, so that an overrun meets no buffer.
uint8_t* StaticMemory(const void* declaration, int64_t size, Site site)
{
    if (!machine.core) Fail("unsupported", site, "a variable in the UB must be declared within a function");
    Core& core = *machine.core;
    if (!core.arrays.count(declaration)) {
        const int64_t taken = RoundUp(size, kBlock) + (machine.threads ? kBlock : 0);
        CheckRoom(std::max(core.ub.used, machine.dynamicBytes) + taken, site, nullptr);
        core.ub.room -= taken;
        core.arrays[declaration] = core.ub.room;
        core.buffers.push_back({core.ub.room, machine.threads ? size : taken, site});
        core.buffers.back().turn = ++turns;
    }
    return Expose({-1, core.arrays[declaration]});
}

namespace {
std::map<void*, Site>& DynamicPointers()
{
    static std::map<void*, Site> pointers;  // a program may add to it while it is initialised
    return pointers;
}
}  // namespace

void* FollowDynamicMemory(void* pointer, Site site)
{
    DynamicPointers().emplace(pointer, site);
    return machine.core ? Expose(BufferAt(0, machine.dynamicBytes, site)) : nullptr;
}

void PointToDynamicMemory()
{
    for (const auto& [pointer, site] : DynamicPointers()) {
        if (machine.dynamicBytes) BufferAt(0, machine.dynamicBytes, site);
        *static_cast<void**>(pointer) = machine.core->ub.data;
    }
}

Local LocalAt(uint32_t exposed)
{
    const Core& core = *machine.core;
    const int64_t address = uint32_t(exposed - reinterpret_cast<uintptr_t>(core.ub.data));
    int found = -1;  // the latest buffer there, and one in use before one that is freed, since pools may share memory
    const auto rank = [&](int id) { return std::pair(!core.buffers[id].IsFreed(), core.buffers[id].turn); };
    for (int id = core.buffers.size() - 1; id >= 0; --id) {
        const Buffer& buffer = core.buffers[id];
        if (buffer.space != Space::UB || address < buffer.address || address >= buffer.address + buffer.size) continue;
        if (found < 0 || rank(id) > rank(found)) found = id;
    }
    return {found, address};
}

int32_t& UserTag(Local at)
{
    if (at.buffer < 0) Fail("queue-misuse", machine.latest, "a tensor that has no buffer has no tag");
    return machine.core->buffers[at.buffer].tag;
}

void ForgetBuffers()
{
    machine.core->queued = 0;
    for (Memory& memory : machine.core->memories) memory.used = 0;
    for (Buffer& buffer : machine.core->buffers) {
        DropEvent(buffer);
        buffer.isRetired = buffer.IsFreed();
    }
}

int64_t BytesFrom(Local at)
{
    if (at.buffer < 0) return 0;
    const Buffer& buffer = machine.core->buffers[at.buffer];
    return buffer.address + buffer.size - at.address;
}

void NeedsSpareUb(Site site)
{
    const int64_t spare = machine.core->ub.room - machine.core->ub.used;
    if (machine.needsSpareUb && spare < kSelectScratch) {
        Report("ub-overflow", site, {},
               Format("Select in this mode needs 8 KiB of the UB left free, but %lld bytes are", (long long)spare));
    }
}
}  // namespace sim
