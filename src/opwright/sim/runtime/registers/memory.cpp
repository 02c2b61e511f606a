// The checks of a vector function's accesses to the UB. A load always takes a whole register, and a tail's load runs
// past its data. So a fault in the first block of a load is a finding, and one further on makes those bytes undefined.
#include "lanes.h"

namespace sim::reg {
namespace {
// The stores of the running function. Each byte of the UB has the number of the last one to it.
class Stores {
public:
    struct Store {
        const char* name;
        Site site;
        int64_t holder;
    };
    enum Later { kLoad, kStore };

    // The first of these bytes whose store nothing orders before this access, or else `size`.
    int64_t FirstUnordered(int64_t address, int64_t size, Later later, int64_t holder) const
    {
        for (int64_t byte = 0; byte < size && !numbers_.empty(); ++byte) {
            if (numbers_[address + byte] >= firstUnordered_[later] && To(address + byte).holder != holder) return byte;
        }
        return size;
    }
    const Store& To(int64_t address) const { return stores_[numbers_[address] - first_]; }

    void Add(const Store& store, int64_t address, int64_t size)
    {
        numbers_.resize(machine.ubSize);
        std::fill_n(&numbers_[address], size, first_ + stores_.size());
        stores_.push_back(store);
    }
    // A load that has waited at a barrier shows the stores before it to be complete, for later stores too.
    void NoteLoad() { firstUnordered_[kStore] = std::max(firstUnordered_[kStore], firstUnordered_[kLoad]); }
    void OrderBefore(Later later)
    {
        const int64_t next = first_ + stores_.size();
        firstUnordered_[later] = next;
        if (firstUnordered_[kLoad] == firstUnordered_[kStore]) {
            stores_.clear();
            first_ = next;
        }
    }

private:
    std::vector<Store> stores_;
    std::vector<int64_t> numbers_;
    int64_t first_ = 1, firstUnordered_[2] = {1, 1};
} stores;

void ReportUnordered(const Step& step, const char* verb, Local at)
{
    const Stores::Store& store = stores.To(at.address);
    Report("missing-barrier", step.site, PlaceOf(at, 1),
           Format("%s %s what %s may not have stored yet", step.name, verb, store.name), store.site);
}

// The bytes from `at` that one copy, or the vector pipe, has written.
int64_t WrittenTogether(Local at, int64_t size)
{
    const Core& core = *machine.core;
    const Access first = AccessOf(core.ub.writes[at.address / kBlock]);
    int64_t end = (at.address / kBlock + 1) * kBlock;
    for (; end < at.address + size; end += kBlock) {
        const Access next = AccessOf(core.ub.writes[end / kBlock]);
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
        const Access write = AccessOf(core.ub.writes[address / kBlock]);
        uint16_t shadow = core.ub.shadow[address];
        if (write.pipe == Pipe::MTE2 && write.order > core.known[int(Pipe::V)][int(Pipe::MTE2)]) {
            if (!early) early = step.Garbage("reads what a copy may not have written yet");
            shadow = early;
        } else if (shadow >> 8 == kNeverWritten) {
            if (!fresh) fresh = step.Garbage("reads local memory that is not yet written");
            shadow = fresh;
        }
        bytes.data[byte] = core.ub.data[address];
        bytes.shadow[byte] = shadow;
    }
}
}  // namespace

Local Resolve(const Step& step, const void* pointer, int itemSize, int alignment)
{
    const int64_t address = static_cast<const uint8_t*>(pointer) - machine.core->ub.data;
    if (ZoneOf(pointer) != Zone::kLocal)
        Fail("bad-address", step.site, "%s is given an address outside the UB", step.name);
    Local at = LocalAt(uintptr_t(pointer));
    at.address = address;
    at.itemSize = itemSize;
    step.Aligned(at, alignment);
    return at;
}

Bytes Fetch(const Step& step, Local at, int64_t size, int64_t holder)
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
    bytes.data.resize(size, machine.garbage);
    bytes.shadow.resize(size);
    FetchAhead(step, at, claimed, inside, bytes);
    if (inside < size)
        std::fill(&bytes.shadow[inside], &bytes.shadow[0] + size, step.Garbage("reads past the end of its buffer"));

    uint16_t unordered = 0;
    stores.NoteLoad();
    for (int64_t byte = 0; byte < inside; ++byte) {
        byte += stores.FirstUnordered(at.address + byte, inside - byte, Stores::kLoad, holder);
        if (byte == inside) break;
        if (!byte) {
            ReportUnordered(step, "reads", at);
            return bytes;
        }
        if (!unordered) unordered = step.Garbage("reads what is stored with no LocalMemBar between");
        bytes.shadow[byte] = unordered;
    }
    return bytes;
}

void Deposit(const Step& step, Local at, const Bytes& bytes, int64_t holder)
{
    if (!bytes.Size()) return;
    if (at.buffer < 0 || at.address < 0 || at.address + bytes.Size() > machine.ubSize) {
        return Report("local-bounds", step.site, {},
                      Format("%s writes byte %lld of the UB, which is in no buffer", step.name, (long long)at.address));
    }
    step.Write(at, bytes);
    const int64_t unordered = stores.FirstUnordered(at.address, bytes.Size(), Stores::kStore, holder);
    if (unordered < bytes.Size()) ReportUnordered(step, "overwrites", at + unordered);
    stores.Add({step.name, step.site, holder}, at.address, bytes.Size());
}

void OrderStores(bool beforeLoads, bool beforeStores)
{
    if (beforeLoads) stores.OrderBefore(Stores::kLoad);
    if (beforeStores) stores.OrderBefore(Stores::kStore);
}
}  // namespace sim::reg
