// The checks of a vector function's accesses to the UB. A load always takes a whole register, and a tail's load runs
// past its data. So a fault in the first block of a load is a finding, and one further on makes those bytes undefined.
#include "lanes.h"

namespace sim::reg {
namespace {
// The stores that no LocalMemBar has yet ordered. Each byte of the UB has the number of the last store to it.
struct Stored {
    const char* name;
    Site site;
    const void* holder;
};
std::vector<Stored> stores;
std::vector<int64_t> lastStores;
int64_t firstStore = 1, firstBeforeLoads = 1, firstBeforeStores = 1;

const Stored* Unordered(int64_t address, int64_t first, const void* holder)
{
    if (lastStores.empty() || lastStores[address] < first) return nullptr;
    const Stored& store = stores[lastStores[address] - firstStore];
    return store.holder == holder ? nullptr : &store;
}

void ReportUnordered(const Step& step, const char* verb, const Stored& store, Local at)
{
    Report("missing-barrier", step.site, PlaceOf(at, 1),
           Format("%s %s what %s may not have stored yet", step.name, verb, store.name), store.site);
}

// The bytes from `at` that one copy, or the vector pipe, has written.
int64_t WrittenTogether(Local at, int64_t size)
{
    const Core& core = *machine.core;
    const Access& first = core.blocks[at.address / kBlock].write;
    int64_t end = (at.address / kBlock + 1) * kBlock;
    for (; end < at.address + size; end += kBlock) {
        const Access& next = core.blocks[end / kBlock].write;
        if (next.pipe != first.pipe || (next.pipe != Pipe::V && next.order != first.order)) break;
    }
    return std::min(end - at.address, size);
}

void FetchAhead(const Step& step, Local at, int64_t begin, int64_t end, Bytes& bytes)
{
    const Core& core = *machine.core;
    uint16_t fresh = 0, early = 0;
    for (int64_t byte = begin; byte < end; ++byte) {
        const int64_t address = at.address + byte;
        const Access& write = core.blocks[address / kBlock].write;
        uint16_t shadow = core.shadow[address];
        if (write.pipe == Pipe::MTE2 && write.order > core.known[int(Pipe::V)][int(Pipe::MTE2)])
            shadow = early = early ? early : step.Garbage("reads what a copy may not have written yet");
        else if (shadow >> 8 == kNeverWritten)
            shadow = fresh = fresh ? fresh : step.Garbage("reads local memory that is not yet written");
        bytes.data[byte] = core.ub[address], bytes.shadow[byte] = shadow;
    }
}
}  // namespace

Local Resolve(const Step& step, const void* pointer, int itemSize, int alignment)
{
    const int64_t address = static_cast<const uint8_t*>(pointer) - machine.core->ub;
    if (ZoneOf(pointer) != Zone::kLocal)
        Fail("bad-address", step.site, "%s is given an address outside the UB", step.name);
    Local at = LocalAt(uintptr_t(pointer));
    at.address = address, at.itemSize = itemSize;
    step.Aligned(at, alignment);
    return at;
}

Bytes Fetch(const Step& step, Local at, int64_t size, const void* holder)
{
    if (at.address < 0 || at.address >= machine.ubSize) {
        Report("local-bounds", step.site, {},
               Format("%s reads byte %lld, which is outside the UB", step.name, (long long)at.address));
        return Bytes(size);
    }
    const bool startsInside = at.buffer >= 0 && at.address >= machine.core->buffers[at.buffer].address;
    const int64_t inside = startsInside ? std::clamp<int64_t>(BytesFrom(at), 0, size) : 0;
    Bytes bytes = step.Read(at, inside ? WrittenTogether(at, inside) : 0);
    const int64_t claimed = bytes.Size();
    bytes.data.resize(size, machine.garbage), bytes.shadow.resize(size);
    FetchAhead(step, at, claimed, inside, bytes);
    if (inside < size)
        std::fill(&bytes.shadow[inside], &bytes.shadow[0] + size, step.Garbage("reads past the end of its buffer"));

    uint16_t unordered = 0;
    for (int64_t byte = 0; byte < inside && firstBeforeLoads < firstStore + int64_t(stores.size()); ++byte) {
        const Stored* store = Unordered(at.address + byte, firstBeforeLoads, holder);
        if (store && !byte) return ReportUnordered(step, "reads", *store, at), bytes;
        if (store)
            bytes.shadow[byte] = unordered =
                unordered ? unordered : step.Garbage("reads what is stored with no LocalMemBar between");
    }
    return bytes;
}

void Deposit(const Step& step, Local at, const Bytes& bytes, const void* holder)
{
    if (!bytes.Size()) return;
    if (at.buffer < 0 || at.address < 0 || at.address + bytes.Size() > machine.ubSize) {
        return Report("local-bounds", step.site, {},
                      Format("%s writes byte %lld of the UB, which is in no buffer", step.name, (long long)at.address));
    }
    step.Write(at, bytes);
    if (stores.empty() || stores.back().site.line != step.site.line ||
        firstBeforeLoads == firstStore + int64_t(stores.size()) ||
        firstBeforeStores == firstStore + int64_t(stores.size()))
        stores.push_back({step.name, step.site, holder});
    lastStores.resize(machine.ubSize);
    bool isReported = false;
    for (int64_t byte = 0; byte < bytes.Size(); ++byte) {
        const Stored* store = isReported ? nullptr : Unordered(at.address + byte, firstBeforeStores, holder);
        if (store) ReportUnordered(step, "overwrites", *store, at + byte), isReported = true;
        lastStores[at.address + byte] = firstStore + stores.size() - 1;
    }
}

void OrderStores(bool beforeLoads, bool beforeStores)
{
    const int64_t next = firstStore + stores.size();
    if (beforeLoads) firstBeforeLoads = next;
    if (beforeStores) firstBeforeStores = next;
    if (firstBeforeLoads == next && firstBeforeStores == next) stores.clear(), firstStore = next;
}
}  // namespace sim::reg
