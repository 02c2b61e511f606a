// Checked reads and writes of global memory, within a core and between cores.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "machine.h"
#include "opwright/acl.h"

namespace sim {
namespace {
constexpr int64_t kReach = int64_t(1) << 36;  // empty addresses around a tensor, so that a stray one still names it
constexpr int64_t kCacheLine = 64;

struct Span {
    Region* region;
    int64_t begin, end;
};

Place PlaceOfSpan(const void* subject)
{
    const Span& span = *static_cast<const Span*>(subject);
    return {span.region->name, span.region->declared, span.begin / span.region->itemSize,
            (span.end - 1) / span.region->itemSize};
}

// The part of an access that lies inside its tensor.
Span Inside(const char* name, Site site, const void* pointer, int64_t size, const char* verb)
{
    for (Region& region : machine.regions) {
        const int64_t begin = reinterpret_cast<intptr_t>(pointer) - reinterpret_cast<intptr_t>(region.data);
        if (begin < -kReach || begin > region.size + kReach) continue;
        const Span asked{&region, begin, begin + size};
        if (begin < 0 || asked.end > region.size) {
            Report(machine.core ? "global-bounds" : "bad-address", site, PlaceOfSpan(&asked),
                   Format("%s %s bytes %lld to %lld of a tensor of %lld bytes", name, verb, (long long)begin,
                          (long long)asked.end - 1, (long long)region.size));
        }
        return {&region, std::clamp<int64_t>(begin, 0, region.size), std::clamp<int64_t>(asked.end, 0, region.size)};
    }
    Fail("bad-address", site, "%s %s an address that is %s", name, verb,
         pointer ? "in no tensor or live allocation" : "null");
}

Span WhollyInside(Site site, const void* pointer, int64_t size, const char* verb)
{
    const Span span = Inside("the host", site, pointer, size, verb);
    if (span.end - span.begin < size) Finish();
    return span;
}

int64_t Reserved(int64_t size) { return size + 2 * kReach + 2 * sysconf(_SC_PAGESIZE); }

// Reports the elements of a result that are undefined. `site` is where it is fetched, if anywhere.
void CheckResult(const Span& span, Site site)
{
    struct Tally {
        int64_t count = 0, first = 0, last = 0;
    };
    const Region& region = *span.region;
    std::map<uint8_t, Tally> tallies;
    for (int64_t at = span.begin; at < span.end && !region.origin.empty(); ++at) {
        if (!region.origin[at]) continue;
        const int64_t element = at / region.itemSize;
        const uint8_t *begin = region.data + element * region.itemSize, origin = region.origin[at];
        at = (element + 1) * region.itemSize - 1;
        // Bytes that no longer hold garbage were written through a raw pointer. An allocation is judged by words.
        const int64_t width = site.line ? sizeof(uint32_t) : region.itemSize;
        begin -= (begin - region.data) % width;
        const int64_t known = std::min<int64_t>(width, region.data + region.size - begin);
        if (origin == kNeverWritten && std::count(begin, begin + known, machine.garbage) < known) continue;
        Tally& tally = tallies[origin];
        tally = {tally.count + 1, tally.count ? tally.first : element, element};
    }
    for (const auto& [origin, tally] : tallies) {
        const Place place{region.name, region.declared, tally.first, tally.last};
        const std::string share =
            Format("%lld of the output's %lld %s", (long long)tally.count,
                   (long long)((span.end - span.begin) / region.itemSize), site.line ? "bytes" : "elements");
        if (origin == kNeverWritten)
            Report("unwritten", site, place, share + " are never written");
        else
            Report("uninitialised", machine.origins[origin].first, place,
                   machine.origins[origin].second + ", and that reaches " + share);
    }
}

template <typename Visit>
void EachOverlap(const Touches& touches, const Span& span, Visit visit)
{
    auto entry = touches.upper_bound(span.begin);
    if (entry != touches.begin()) --entry;
    for (; entry != touches.end() && entry->first < span.end; ++entry) {
        const Span shared{span.region, std::max(entry->first, span.begin), std::min(entry->second.end, span.end)};
        if (shared.begin < shared.end && entry->second.epoch == machine.epoch) visit(entry->second, shared);
    }
}

// Makes `touch` the latest access to its range.
void Record(Touches& touches, int64_t begin, const Touch& touch)
{
    for (const int64_t edge : {begin, touch.end}) {
        auto entry = touches.lower_bound(edge);
        if (entry != touches.begin() && (--entry)->second.end > edge) {
            touches[edge] = entry->second;
            entry->second.end = edge;
        }
    }
    const auto next = touches.erase(touches.lower_bound(begin), touches.lower_bound(touch.end));
    if (next != touches.begin() && touch.access.pipe == Pipe::S) {  // a loop of SetValue keeps one entry
        Touch& before = std::prev(next)->second;
        const bool alike = before.core == touch.core && before.epoch == touch.epoch &&
                           before.access.site.line == touch.access.site.line;
        if (before.end == begin && alike && before.access.pipe == Pipe::S) return void(before = touch);
    }
    touches.emplace_hint(next, begin, touch);
}

void Conflicts(const Instruction& now, const Touches& earlier, const Span& span, bool atomic, const char* verb,
               const char* past)
{
    EachOverlap(earlier, span, [&](const Touch& touch, const Span& shared) {
        if (atomic && touch.atomic) return;
        if (touch.core == machine.core->index) {
            return Order(now, touch.access,
                         Format("%%s (%%s pipe) %s what %%s (%%s pipe) may not have %s yet", verb, past).c_str(),
                         PlaceOfSpan, &shared);
        }
        Report("core-race", now.site, PlaceOfSpan(&shared),
               Format("%s %s bytes that core %lld has %s, with no SyncAll between", now.name, verb,
                      (long long)touch.core, past),
               touch.access.site);
    });
}

// SetValue goes through the core's data cache, which writes back whole lines.
void SharedLines(const Instruction& now, const Span& span, const Touch& touch)
{
    const auto report = [&](const Touch& other, const Span& shared) {
        if (other.core == touch.core) return;
        Report("cache-line", now.site, PlaceOfSpan(&shared),
               Format("this core and core %lld write to one 64-byte line, and SetValue writes back all of it",
                      (long long)other.core),
               other.access.site);
    };
    if (now.pipe != Pipe::S) return EachOverlap(span.region->cachedLines, span, report);
    const Span line{span.region, span.begin / kCacheLine * kCacheLine,
                    (span.end + kCacheLine - 1) / kCacheLine * kCacheLine};
    EachOverlap(span.region->writes, line, report);
    Record(span.region->cachedLines, line.begin, {line.end, touch.core, touch.epoch, false, touch.access});
}

Touch TouchOf(const Instruction& now, const Span& span, bool atomic)
{
    return {span.end, machine.core->index, machine.epoch, atomic, {now.order, now.pipe, now.name, now.site}};
}
}  // namespace

Region& MapRegion(const std::string& name, const std::string& path, int64_t size, int64_t itemSize, bool defined,
                  bool isOutput)
{
    void* space = mmap(nullptr, Reserved(size), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const int file = open(path.c_str(), O_RDWR);
    const int flags = MAP_FIXED | (isOutput ? MAP_SHARED : MAP_PRIVATE) | (path.empty() ? MAP_ANONYMOUS : 0);
    uint8_t* data = static_cast<uint8_t*>(space) + kReach;
    if (space == MAP_FAILED ||
        mmap(data, std::max<int64_t>(size, 1), PROT_READ | PROT_WRITE, flags, file, 0) == MAP_FAILED) {
        std::perror(path.c_str());
        _exit(1);
    }
    close(file);
    if (!defined) std::fill_n(data, size, machine.garbage);
    return machine.regions.emplace_back(
        Region{name, isOutput, itemSize, size, data, std::vector<uint8_t>(defined ? 0 : size, kNeverWritten)});
}

Bytes Instruction::Read(const void* global, int64_t size) const
{
    Bytes bytes(size);
    if (!size) return bytes;
    const Span span = Inside(name, site, global, size, "reads");
    Region& region = *span.region;
    const int64_t skipped = region.data + span.begin - static_cast<const uint8_t*>(global);
    if (span.end - span.begin < size)
        std::fill(bytes.data.begin(), bytes.data.end(), machine.garbage);  // reported already
    if (span.begin == span.end) return bytes;
    std::copy(region.data + span.begin, region.data + span.end, &bytes.data[skipped]);
    uint16_t cause = 0;
    for (int64_t at = span.begin; at < span.end && !region.origin.empty(); ++at) {
        const uint8_t origin = region.origin[at];
        if (origin == kNeverWritten && !cause) cause = Garbage("reads global memory that nothing has written");
        if (origin) bytes.Taint(skipped + at - span.begin, 1, origin == kNeverWritten ? cause : origin << 8 | 0xFF);
    }
    Conflicts(*this, region.writes, span, false, "reads", "written");
    EachOverlap(region.reads, span, [&](Touch touch, const Span& shared) {
        touch.end = shared.end;
        if (touch.core != machine.core->index) Record(region.earlierReads, shared.begin, touch);
    });
    Record(region.reads, span.begin, TouchOf(*this, span, false));
    return bytes;
}

void Instruction::Write(void* global, const Bytes& bytes, Combine combine) const
{
    if (!bytes.Size()) return;
    const Span span = Inside(name, site, global, bytes.Size(), "writes");
    if (span.begin == span.end) return;
    Region& region = *span.region;
    const int64_t skipped = region.data + span.begin - static_cast<uint8_t*>(global), size = span.end - span.begin;
    const bool atomic = combine && machine.core->registers.atomic;
    const Touch touch = TouchOf(*this, span, atomic);
    Conflicts(*this, region.writes, span, atomic, "writes", "written");
    Conflicts(*this, region.reads, span, false, "writes", "read");
    Conflicts(*this, region.earlierReads, span, false, "writes", "read");
    SharedLines(*this, span, touch);
    Record(region.writes, span.begin, touch);

    if (atomic)
        combine(region.data + span.begin, &bytes.data[skipped], size, machine.core->registers.atomic);
    else
        std::copy_n(&bytes.data[skipped], size, region.data + span.begin);
    if (bytes.tainted) region.origin.resize(region.size);
    uint8_t cause = 0;
    for (int64_t index = 0; index < size && !region.origin.empty(); ++index) {
        uint8_t& origin = region.origin[span.begin + index];
        if (atomic && origin == kNeverWritten)
            origin = cause = cause ? cause : Garbage("combines atomically with memory that nothing has written") >> 8;
        if (!atomic || !origin) origin = bytes.shadow[skipped + index] >> 8;
    }
}

bool UnmapRegion(const void* data)
{
    const auto found =
        std::find_if(machine.regions.begin(), machine.regions.end(), [=](const Region& r) { return r.data == data; });
    if (found == machine.regions.end()) return false;
    munmap(found->data - kReach, Reserved(found->size));
    machine.regions.erase(found);
    return true;
}

std::vector<uint8_t> HostReads(const void* from, int64_t size, bool results, Site site)
{
    const Span span = WhollyInside(site, from, size, "reads");
    if (results) CheckResult(span, site);
    span.region->origin.resize(span.region->size);
    return {span.region->origin.begin() + span.begin, span.region->origin.begin() + span.end};
}

void HostWrites(void* to, const std::vector<uint8_t>& origins, Site site)
{
    const Span span = WhollyInside(site, to, origins.size(), "writes");
    span.region->origin.resize(span.region->size);
    std::copy(origins.begin(), origins.end(), span.region->origin.begin() + span.begin);
}

void CheckOutputs()
{
    for (Region& region : machine.regions) {
        if (region.isOutput) CheckResult({&region, 0, region.size}, {});
    }
}
}  // namespace sim
