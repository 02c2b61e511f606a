// Checked reads and writes of a core's memories, and the shadows that follow undefined bits.
#include <algorithm>

#include "machine.h"

namespace sim {
namespace {
struct Range {
    Local at;
    int64_t size;
};

constexpr int kPlaceBits = 20;
std::vector<Access>& places = *new std::vector<Access>(1);  // each place in the code that a stamp can name

Memory& MemoryOf(const Instruction& now, Local at)
{
    Memory& own = (*machine.core)[SpaceOf(at)];
    return own.data || now.sibling < 0 ? own : (*machine.core->siblings[now.sibling])[SpaceOf(at)];
}

// Checks bounds, ownership and order. Gives how many of the bytes lie in the memory at all.
int64_t Claim(const Instruction& now, Memory& memory, Local at, int64_t size, bool writes)
{
    Core& core = *machine.core;
    if (!memory.data && IsIdle(now, at)) return 0;
    if (at.buffer < 0) Fail("queue-misuse", now.site, "%s is given a tensor that has no buffer", now.name);
    const Buffer& buffer = core.buffers[at.buffer];
    const char* verb = writes ? "writes" : "reads";
    if (buffer.IsFreed()) {
        Report("use-after-free", now.site, PlaceOf(at, size),
               Format("%s %s a tensor that FreeTensor has given back to its queue", now.name, verb), buffer.freed);
    }
    if (at.address < buffer.address || size > BytesFrom(at)) {
        Report("local-bounds", now.site, PlaceOf(at, size),
               Format("%s %s bytes %lld to %lld of a buffer of %lld bytes", now.name, verb,
                      (long long)(at.address - buffer.address), (long long)(at.address - buffer.address + size - 1),
                      (long long)buffer.size));
    }
    const int64_t inside = at.address < 0 ? 0 : std::clamp<int64_t>(memory.size - at.address, 0, size);
    if (buffer.space != Space::UB && now.pipe <= Pipe::V)
        Fail("bad-address", now.site, "%s %s %s, and can reach only the UB", now.name, verb,
             kSpaceNames[int(buffer.space)]);
    if (now.pipe == Pipe::V && !writes) EntryOf(now).bytes += size;
    const Range range{at, size};
    const auto place = [](const void* subject) {
        return PlaceOf(static_cast<const Range*>(subject)->at, static_cast<const Range*>(subject)->size);
    };
    const int64_t first = at.address / kBlock, end = inside ? UnitsFor(at.address + inside, kBlock) : first;
    const auto order = [&](const std::vector<Stamp>& stamps, const char* verbs) {
        for (int64_t block = first; block < end; ++block) {  // neighbours mostly share their history
            const bool isNew = stamps[block] != (block == first ? 0 : stamps[block - 1]);
            if (!isNew || !stamps[block]) continue;
            const Access earlier = AccessOf(stamps[block]);
            if (earlier.member == core.member) {
                Order(now, earlier, verbs, place, &range);
            } else if (IsConcurrent(earlier)) {
                const std::string text =
                    Format(verbs, now.name, kPipeNames[int(now.pipe)], earlier.name, kPipeNames[int(earlier.pipe)]);
                Report("core-race", now.site, place(&range),
                       text + ", on " + CoreName(core.siblings[earlier.member]->index), earlier.site);
            }
        }
    };
    order(memory.writes, writes ? "%s (%s pipe) overwrites what %s (%s pipe) may still be writing"
                                : "%s (%s pipe) reads what %s (%s pipe) may not have written yet");
    for (const std::vector<Stamp>& reads : memory.reads) {
        if (writes && !reads.empty()) order(reads, "%s (%s pipe) overwrites what %s (%s pipe) may not have read yet");
    }
    std::vector<Stamp>& own = writes ? memory.writes : memory.reads[int(now.pipe)];
    own.resize(memory.writes.size());
    if (inside) std::fill_n(&own[first], end - first, StampOf(now));
    return inside;
}

void ReadInto(const Instruction& now, Local at, int64_t size, Bytes& into, int64_t offset)
{
    Memory& memory = MemoryOf(now, at);
    const int64_t inside = Claim(now, memory, at, size, false);
    if (!inside) return;
    std::copy_n(&memory.data[at.address], inside, &into.data[offset]);
    const uint16_t* shadow = &memory.shadow[at.address];
    const bool any = !IsAllZero(shadow, inside);
    uint16_t cause = 0;
    for (int64_t index = 0; any && index < inside; ++index) {
        const bool fresh = shadow[index] >> 8 == kNeverWritten;
        if (fresh && !cause) cause = now.Garbage("reads local memory that is not yet written");
        into.shadow[offset + index] = fresh ? cause : shadow[index];
    }
    into.tainted |= any;
}

void WriteFrom(const Instruction& now, Local at, int64_t size, const Bytes& from, int64_t offset)
{
    Memory& memory = MemoryOf(now, at);
    if (const int64_t inside = Claim(now, memory, at, size, true)) {
        std::copy_n(&from.data[offset], inside, &memory.data[at.address]);
        std::copy_n(&from.shadow[offset], inside, &memory.shadow[at.address]);
    }
}

// Calls visit(place, size, offset among the active lanes' bytes) for each contiguous part of an operand.
template <typename Visit>
void EachPart(const Instruction& now, const Strided& operand, const Batch& batch, Visit visit)
{
    now.Aligned(operand.at);
    const int64_t item = operand.at.itemSize;
    const int64_t step = operand.repeatStride < 0 ? batch.width * item : operand.repeatStride * kBlock;
    int64_t offset = 0;
    for (const Batch::Run& run : batch.runs) {
        for (int64_t byte = run.first * item, end = byte + run.count * item; byte < end;) {
            const int64_t size = operand.blockStride == 1 ? end - byte : std::min(end - byte, kBlock - byte % kBlock);
            visit(operand.at + (batch.repeat * step + byte / kBlock * operand.blockStride * kBlock + byte % kBlock),
                  size, offset);
            byte += size;
            offset += size;
        }
    }
}
}  // namespace

Stamp StampOf(const Instruction& now)
{
    using Key = std::tuple<int, const char*, const char*, Pipe, int>;
    static auto& numbers = *new std::map<Key, Stamp>;
    static std::pair<Key, Stamp> recent[1024];
    const Key key{now.site.line, now.site.file, now.name, now.pipe, machine.core->member};
    auto& [known, number] = recent[(now.site.line + uintptr_t(now.name)) % std::size(recent)];
    if (known != key) {
        const auto [entry, isNew] = numbers.emplace(key, places.size());
        if (isNew) places.push_back({0, now.pipe, now.name, now.site, machine.core->member});
        known = key;
        number = entry->second;
    }
    return now.order << kPlaceBits | number;
}

Access AccessOf(Stamp stamp)
{
    const Access& place = places[stamp % (1 << kPlaceBits)];
    return {int64_t(stamp >> kPlaceBits), place.pipe, place.name, place.site, place.member};
}

Space SpaceOf(Local at) { return at.buffer < 0 ? Space::UB : machine.core->buffers[at.buffer].space; }

bool IsIdle(const Instruction& now, Local at)
{
    const Space space = SpaceOf(at);
    if (MemoryOf(now, at).data) return false;
    if (machine.core->siblings.size() == 1) {
        Fail("bad-address", now.site, "%s uses %s, but the kernel's type gives it no %s core", now.name,
             kSpaceNames[int(space)], space == Space::UB ? "vector" : "cube");
    }
    EntryOf(now).isIdle = true;
    return true;
}

Place PlaceOf(Local at, int64_t size)
{
    if (at.buffer < 0) return {};
    const Buffer& buffer = machine.core->buffers[at.buffer];
    const int64_t offset = at.address - buffer.address;
    return {"", buffer.site, size ? offset / at.itemSize : -1, size ? (offset + size - 1) / at.itemSize : -1};
}

uint8_t* Expose(Local at)
{
    if (SpaceOf(at) != Space::UB) return reinterpret_cast<uint8_t*>(at.address);  // a number, which nothing may follow
    RequireWatchedPointers();
    return machine.core->ub.data + at.address;
}

void ReadItem(const Instruction& now, Local at, Bytes& into, int64_t index)
{
    ReadInto(now, at, at.itemSize, into, index * at.itemSize);
}

Bytes Instruction::Read(Local at, int64_t size) const
{
    Bytes bytes(size);
    if (size) ReadInto(*this, at, size, bytes, 0);
    return bytes;
}

void Instruction::Write(Local at, const Bytes& bytes) const
{
    if (bytes.Size()) WriteFrom(*this, at, bytes.Size(), bytes, 0);
}

Bytes Instruction::Read(const Strided& operand, const Batch& batch) const
{
    Bytes bytes(batch.Count() * operand.at.itemSize);
    EachPart(*this, operand, batch,
             [&](Local at, int64_t size, int64_t offset) { ReadInto(*this, at, size, bytes, offset); });
    return bytes;
}

void Instruction::Write(const Strided& operand, const Batch& batch, const Bytes& bytes) const
{
    EachPart(*this, operand, batch,
             [&](Local at, int64_t size, int64_t offset) { WriteFrom(*this, at, size, bytes, offset); });
}

Bytes Peek(const void* local, int64_t size, Site site)
{
    const int64_t address = LocalThrough("asc_dump", site, local, size, "reads").address;
    Bytes bytes(size);
    std::copy_n(&machine.core->ub.data[address], size, bytes.data.begin());
    std::copy_n(&machine.core->ub.shadow[address], size, bytes.shadow.begin());
    bytes.tainted = true;
    return bytes;
}

void TaintAll(const Instruction& instruction, Local at, int64_t count, uint16_t cause)
{
    if (!cause || machine.timingOnly) return;
    Bytes bytes = instruction.Read(at, count * at.itemSize);
    bytes.Taint(0, bytes.Size(), cause);
    instruction.Write(at, bytes);
}

uint16_t Instruction::Garbage(const char* what) const
{
    return UndefinedFrom(Origin(site, std::string(name) + " " + what));
}

Bytes::Bytes(int64_t size) : data(size), shadow(size) {}

uint16_t Bytes::ShadowOf(int64_t index, int64_t itemSize) const
{
    for (int64_t byte = index * itemSize; tainted && byte < (index + 1) * itemSize; ++byte) {
        if (shadow[byte]) return shadow[byte] | 0xFF;
    }
    return 0;
}

void Bytes::Taint(int64_t index, int64_t itemSize, uint16_t cause)
{
    if (cause) {
        std::fill_n(&shadow[index * itemSize], itemSize, cause);
        tainted = true;
    }
}

void Bytes::CopyItem(int64_t index, const Bytes& source, int64_t sourceIndex, int64_t itemSize)
{
    std::copy_n(&source.data[sourceIndex * itemSize], itemSize, &data[index * itemSize]);
    std::copy_n(&source.shadow[sourceIndex * itemSize], itemSize, &shadow[index * itemSize]);
    tainted |= source.tainted;
}

void Bytes::Inherit(const Bytes& source, int64_t sourceItemSize, int64_t itemSize)
{
    for (int64_t index = 0; source.tainted && index < Size() / itemSize; ++index)
        Taint(index, itemSize, source.ShadowOf(index, sourceItemSize));
}

void Bytes::InheritUpwards(const Bytes& source, int64_t itemSize)
{
    uint16_t carried = 0;
    for (int64_t byte = 0; source.tainted && byte < Size(); ++byte) {
        if (byte % itemSize == 0) carried = 0;
        const uint16_t own = source.shadow[byte], cause = own & 0xFF00;
        const uint16_t spread = own & 0xFF ? cause | uint8_t(own | -own) : 0;
        if (const uint16_t found = carried ? carried : spread) {
            shadow[byte] = found | (shadow[byte] & 0xFF);
            tainted = true;
        }
        if (spread) carried = cause | 0xFF;
    }
}
}  // namespace sim
