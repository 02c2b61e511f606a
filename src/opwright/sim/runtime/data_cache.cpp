// The scalar unit reaches global memory through its core's data cache, which no copy and no other core can see into.
// A line stays there until DataCacheCleanAndInvalid or the kernel's end, and a changed line is written back whole.
// The bytes themselves reach memory at once here. What would differ on a card is a finding.
#include "machine.h"

namespace sim {
namespace {
constexpr int64_t kCacheLine = 64;

// A bit for each byte of `line` that `span` covers.
uint64_t Covered(const Span& span, int64_t line)
{
    const int64_t begin = std::max<int64_t>(span.begin - line, 0), end = std::min(span.end - line, kCacheLine);
    return begin < end ? ~0ULL >> (kCacheLine - (end - begin)) << begin : 0;
}

// An access that does not precede this one is left to the checks of races between cores.
bool Precedes(int64_t core, int64_t epoch, const Access& access)
{
    return core == machine.core->index || !IsConcurrent(core, epoch, access);
}

void SharedLines(const Instruction& now, const Span& span)
{
    const int64_t core = machine.core->index;
    const auto report = [&](const Touch& other, const Span& shared) {
        if (other.core == core) return;
        Report("cache-line", now.site, PlaceOf(shared),
               Format("this core and core %lld write to one 64-byte line, and SetValue writes back all of it",
                      (long long)other.core),
               other.access.site);
    };
    if (!IsCached(now)) return EachOverlap(span.region->writtenLines, span, report);
    const Span line{span.region, span.begin / kCacheLine * kCacheLine, RoundUp(span.end, kCacheLine)};
    EachOverlap(span.region->writes, line, report);
    Record(span.region->writtenLines, line.begin, TouchOf(now, line, false));
}

// An access that does not go through the caches that hold `lines`.
void Bypass(const Instruction& now, const Span& span, bool writes, CachedLines& lines, bool leaving)
{
    auto entry = lines.lower_bound({span.begin / kCacheLine * kCacheLine, 0});
    for (; entry != lines.end() && entry->first.first < span.end; ++entry) {
        const auto [line, core] = entry->first;
        CachedLine& held = entry->second;
        if (core == machine.core->index && (leaving || IsCached(now))) continue;
        const uint64_t bytes = Covered(span, line);
        if (held.dirty & (writes ? ~0ULL : bytes) && Precedes(core, held.dirtyEpoch, held.dirtyBy)) {
            const char* format =
                writes ? "%s writes to a line that core %lld has changed in its data cache, and will write back"
                       : "%s reads bytes whose new value is still in the data cache of core %lld";
            const Span shared{span.region, std::max(span.begin, line), std::min(span.end, line + kCacheLine)};
            Report("stale-cache", now.site, PlaceOf(shared), Format(format, now.name, (long long)core),
                   held.dirtyBy.site);
        }
        if (writes) held.Outdate(bytes, machine.core->index, machine.epoch, AccessOf(now));
    }
}

CachedLine& Load(Region& region, int64_t line)
{
    const auto [entry, isNew] = region.cached.try_emplace({line, machine.core->index});
    CachedLine& held = entry->second;
    if (isNew) {
        machine.core->cached.insert({&region, line});
        // On a card, the line may arrive before what other cores write meanwhile.
        EachOverlap(region.writes, {&region, line, line + kCacheLine}, [&](const Touch& touch, const Span& shared) {
            if (touch.core != machine.core->index)
                held.Outdate(Covered(shared, line), touch.core, touch.epoch, touch.access);
        });
    }
    return held;
}

void GoThrough(const Instruction& now, const Span& span, bool writes)
{
    for (int64_t line = span.begin / kCacheLine * kCacheLine; line < span.end; line += kCacheLine) {
        CachedLine& held = Load(*span.region, line);
        const uint64_t bytes = Covered(span, line);
        if (!held.dirty && held.stale & (writes ? ~bytes : bytes) &&
            Precedes(held.staleCore, held.staleEpoch, held.staleBy)) {
            const char* format =
                writes ? "%s writes to a line of the data cache that is out of date, and all of it goes back"
                       : "%s reads a line of the data cache that is out of date";
            Report("stale-cache", now.site, PlaceOf(span), Format(format, now.name), held.staleBy.site);
        }
        if (!writes) continue;
        held.stale &= ~bytes;
        held.dirty |= bytes;
        held.dirtyEpoch = machine.epoch;
        held.dirtyBy = AccessOf(now);
    }
}

void Flush(Region& region, int64_t line)
{
    auto node = region.cached.extract({line, machine.core->index});
    // Cores take turns here, but on a card the others do not wait for this one until the next SyncAll.
    if (node && node.mapped().dirty && node.mapped().dirtyEpoch < machine.epoch) region.leaving.insert(std::move(node));
}
}  // namespace

void CheckDataCaches(const Instruction& now, const Span& span, bool writes)
{
    if (machine.timingOnly) return;
    if (writes) SharedLines(now, span);
    Bypass(now, span, writes, span.region->cached, false);
    Bypass(now, span, writes, span.region->leaving, true);
    if (IsCached(now)) GoThrough(now, span, writes);
}

void FlushCacheLine(const void* global)
{
    Region* region = RegionAround(global);
    if (!region) return;
    const int64_t line = (static_cast<const uint8_t*>(global) - region->address) & -kCacheLine;
    Flush(*region, line);
    machine.core->cached.erase({region, line});
    GiveWayAtTimes();
}

void FlushDataCache()
{
    for (const auto& [region, line] : machine.core->cached) Flush(*region, line);
    machine.core->cached.clear();
}

void FinishFlushes()
{
    for (Region& region : machine.regions) region.leaving.clear();
}
}  // namespace sim
