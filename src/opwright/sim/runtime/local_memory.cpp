// Checked reads and writes of the UB, and the shadows that follow undefined bits.
#include <algorithm>

#include "machine.h"

namespace sim {
namespace {
struct Range {
    Local at;
    int64_t size;
};

constexpr int kPlaceBits = 20;
std::vector<Access>& places = *new std::vector<Access>(1);  // with no order

// Checks bounds, ownership and order. Gives how many of the bytes lie in the UB at all.
int64_t Claim(const Instruction& now, Local at, int64_t size, bool writes)
{
    Core& core = *machine.core;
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
    const int64_t inside = at.address < 0 ? 0 : std::clamp<int64_t>(machine.ubSize - at.address, 0, size);
    if (now.pipe == Pipe::V && !writes) EntryOf(now).bytes += size;
    const Range range{at, size};
    const auto place = [](const void* subject) {
        return PlaceOf(static_cast<const Range*>(subject)->at, static_cast<const Range*>(subject)->size);
    };
    const int64_t first = at.address / kBlock, end = inside ? UnitsFor(at.address + inside, kBlock) : first;
    const auto order = [&](const std::vector<Stamp>& stamps, const char* verbs) {
        for (int64_t block = first; block < end; ++block) {  // neighbours mostly share their history
            const bool isNew = stamps[block] != (block == first ? 0 : stamps[block - 1]);
            if (isNew) Order(now, AccessOf(stamps[block]), verbs, place, &range);
        }
    };
    order(core.writes, writes ? "%s (%s pipe) overwrites what %s (%s pipe) may still be writing"
                              : "%s (%s pipe) reads what %s (%s pipe) may not have written yet");
    for (int pipe = 0; writes && pipe < kPipes; ++pipe)
        order(core.reads[pipe], "%s (%s pipe) overwrites what %s (%s pipe) may not have read yet");
    if (inside) std::fill_n(&(writes ? core.writes : core.reads[int(now.pipe)])[first], end - first, StampOf(now));
    return inside;
}

void ReadInto(const Instruction& now, Local at, int64_t size, Bytes& into, int64_t offset)
{
    const int64_t inside = Claim(now, at, size, false);
    if (!inside) return;
    std::copy_n(&machine.core->ub[at.address], inside, &into.data[offset]);
    const uint16_t* shadow = &machine.core->shadow[at.address];
    const bool any = shadow[0] || !std::equal(shadow + 1, shadow + inside, shadow);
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
    if (const int64_t inside = Claim(now, at, size, true)) {
        std::copy_n(&from.data[offset], inside, &machine.core->ub[at.address]);
        std::copy_n(&from.shadow[offset], inside, &machine.core->shadow[at.address]);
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
            byte += size, offset += size;
        }
    }
}
}  // namespace

Stamp StampOf(const Instruction& now)
{
    using Key = std::tuple<int, const char*, const char*, Pipe>;
    static auto& numbers = *new std::map<Key, Stamp>;
    static std::pair<Key, Stamp> recent[1024];
    const Key key{now.site.line, now.site.file, now.name, now.pipe};
    auto& [known, number] = recent[(now.site.line + uintptr_t(now.name)) % std::size(recent)];
    if (known != key) {
        const auto [entry, isNew] = numbers.emplace(key, places.size());
        if (isNew) places.push_back({0, now.pipe, now.name, now.site});
        known = key, number = entry->second;
    }
    return now.order << kPlaceBits | number;
}

Access AccessOf(Stamp stamp)
{
    const Access& place = places[stamp % (1 << kPlaceBits)];
    return {int64_t(stamp >> kPlaceBits), place.pipe, place.name, place.site};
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
    RequireWatchedPointers();
    return machine.core->ub + at.address;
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
    std::copy_n(&machine.core->ub[address], size, bytes.data.begin());
    std::copy_n(&machine.core->shadow[address], size, bytes.shadow.begin());
    return bytes.tainted = true, bytes;
}

void TaintAll(const Instruction& instruction, Local at, int64_t count, uint16_t cause)
{
    if (!cause || machine.skims) return;
    Bytes bytes = instruction.Read(at, count * at.itemSize);
    bytes.Taint(0, bytes.Size(), cause);
    instruction.Write(at, bytes);
}

uint16_t Instruction::Garbage(const char* what) const
{
    return Origin(site, std::string(name) + " " + what) << 8 | 0xFF;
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
    if (cause) std::fill_n(&shadow[index * itemSize], itemSize, cause), tainted = true;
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
}  // namespace sim
