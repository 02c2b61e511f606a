// What the host takes from global memory and puts there, and the check that results are defined.
#include "machine.h"
#include "opwright/acl.h"

namespace sim {
namespace {
// The C library's functions write unseen, so bytes that no longer hold garbage count as written.
bool HoldsGarbage(const Region& region, int64_t at, int64_t width)
{
    const uint8_t* begin = region.data + at / width * width;
    const int64_t known = std::min<int64_t>(width, region.data + region.size - begin);
    return std::count(begin, begin + known, machine.garbage) == known;
}

// Reports the elements of a result that are undefined. `site` is where it is fetched, if anywhere.
void CheckResult(const Span& span, Site site)
{
    const Region& region = *span.region;
    const bool isAllocation = site.line;
    std::map<uint8_t, Pattern> patterns;
    for (int64_t at = span.begin; at < span.end && !region.origin.empty(); ++at) {
        const uint8_t origin = region.origin[at];
        if (!origin) continue;
        const int64_t element = at / region.itemSize;
        if (origin != kNeverWritten || HoldsGarbage(region, at, isAllocation ? sizeof(uint32_t) : region.itemSize))
            patterns[origin].Add(element, element);
        at = (element + 1) * region.itemSize - 1;
    }
    for (const auto& [origin, pattern] : patterns) {
        const Place place{region.name, region.declared, pattern.First(), pattern.Last(), &pattern};
        const std::string share =
            Format("%lld of the output's %lld %s", (long long)pattern.Count(),
                   (long long)((span.end - span.begin) / region.itemSize), isAllocation ? "bytes" : "elements");
        if (origin == kNeverWritten)
            Report("unwritten", site, place, share + " are never written");
        else
            Report("uninitialised", machine.origins[origin].first, place,
                   machine.origins[origin].second + ", and that reaches " + share);
    }
}
}  // namespace

std::vector<uint8_t> HostReads(const void* from, int64_t size, bool results, Site site)
{
    const Span span = WhollyInside("the host", site, from, size, "reads");
    NoteOnStream(span, false);
    if (results) CheckResult(span, site);
    span.region->origin.resize(span.region->size);
    return {span.region->origin.begin() + span.begin, span.region->origin.begin() + span.end};
}

void HostWrites(void* to, const std::vector<uint8_t>& origins, Site site)
{
    const Span span = WhollyInside("the host", site, to, origins.size(), "writes");
    NoteOnStream(span, true);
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
