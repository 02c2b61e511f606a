// Cores that signal through global memory. Whoever sees a signal comes after all that its writer knew to be complete.
#include <unordered_map>

#include "machine.h"
#include "opwright/cores.h"

namespace sim {
namespace {
std::unordered_map<const void*, Seen> published;  // by the signal's address

void Acquire(const void* address)
{
    const auto found = published.find(address);
    if (found == published.end()) return;
    Join(machine.core->seen, found->second);
    machine.core->seen.erase(machine.core->index);  // within a core, its own pipes' clocks decide
}

// Threads publish their plain accesses only after a fence.
void Release(const Instruction& access, const void* address)
{
    Clock complete = Signal(access.pipe);
    if (access.pipe == Pipe::V) {
        if (!machine.core->fenced) return;
        complete[int(Pipe::V)] = machine.core->fenced;
    }
    Join(published[address], machine.core->seen);
    Join(published[address], {{machine.core->index, complete}});
}

void Replace(uint8_t* into, const uint8_t* from, int64_t bytes, int) { std::copy_n(from, bytes, into); }

// A card copies the flag's block through the UB, again and again.
int32_t& FlagOf(const char* name, const void* flag, Local copy, Site site)
{
    RequireAllAtOnce(name, site);
    BarrierAll();
    const Instruction poll(name, Pipe::MTE2, site);
    Bytes block(kBlock);
    block.Taint(0, kBlock, poll.Garbage("leaves its flag in its local tensor"));
    poll.Aligned(copy);
    poll.Write(copy, block);
    BarrierAll();
    const Span span = WhollyInside(name, site, flag, kBlock, "uses");
    Instruction look(name, Pipe::S, site);
    look.passesCache = true;
    look.Read(flag, sizeof(int32_t));
    Region& region = *span.region;
    int32_t& value = *reinterpret_cast<int32_t*>(region.data + span.begin);
    if (!region.origin.empty() && region.origin[span.begin]) {
        Report("uninitialised", site, PlaceOf(span),
               Format("%s needs its global tensor to be set to zero first", name));
        value = 0;
        std::fill_n(&region.origin[span.begin], kBlock, 0);
    }
    return value;
}
}  // namespace

void ForgetSignals() { published.clear(); }

void Instruction::WriteAtomically(void* global, const Bytes& bytes, bool keepsUndefined) const
{
    Instruction past = *this;
    past.passesCache = true;
    const int mode = std::exchange(Settings().atomic, keepsUndefined ? kAtomicAdd : kWholeStore);
    const Span span = WhollyInside(name, site, global, bytes.Size(), "writes");
    if (!keepsUndefined && !span.region->origin.empty()) std::fill_n(&span.region->origin[span.begin], bytes.Size(), 0);
    past.Write(global, bytes, Replace);
    Settings().atomic = mode;
    Release(*this, global);
}

uint64_t AccessAtomically(const Instruction& access, const void* address, int size, const Update& update)
{
    if (access.pipe == Pipe::S) GiveWayAtTimes();
    const Span span = WhollyInside(access.name, access.site, address, size, update ? "updates" : "reads");
    if (span.begin % size)
        Report("misaligned", access.site, PlaceOf(span),
               Format("%s is not at a multiple of %d bytes", access.name, size));
    Acquire(address);
    Bytes bytes(size);
    std::copy_n(span.region->data + span.begin, size, bytes.data.begin());
    if (!update) {
        Instruction past = access;
        past.passesCache = true;
        bytes = past.Read(address, size);
        access.Escapes(bytes);
    }
    uint64_t old = 0;
    std::memcpy(&old, bytes.data.data(), size);
    if (update) {
        const uint64_t updated = update(old);
        std::memcpy(bytes.data.data(), &updated, size);
        access.WriteAtomically(const_cast<void*>(address), bytes, true);
    }
    return old;
}

void RaiseFlag(const char* name, const void* flag, Local copy, Site site)
{
    int32_t& value = FlagOf(name, flag, copy, site);
    WaitUntil([&] { return value == 0; }, name, site);
    value = 1;
    Release({name, Pipe::S, site}, flag);
}

void AwaitFlag(const char* name, const void* flag, Local copy, Site site)
{
    int32_t& value = FlagOf(name, flag, copy, site);
    WaitUntil([&] { return value == 1; }, name, site);
    value = 0;
    Acquire(flag);
}

void ClearFlags(const char* name, void* flags, int64_t count, Site site)
{
    Instruction(name, Pipe::MTE3, site).Write(flags, Bytes(count * kBlock));
}
}  // namespace sim
