// What the host takes from global memory and puts there, and the check that results are defined.
#include <cmath>
#include <fstream>

#include "machine.h"
#include "opwright/host/acl.h"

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

void SettleShapes(Region& table, const std::vector<Computed>& outputs)
{
    constexpr int64_t kMostAxes = 8, kWord = sizeof(uint64_t);
    constexpr uint64_t kHasLongLengths = 1U << 31;
    std::ofstream file("shapes.txt");
    bool areLong = false;
    table.isOutput = false;  // its unused words need no values
    for (size_t place = 0; place < outputs.size(); ++place) {
        Region& output = *outputs[place].region;
        const auto word = [&](int64_t index, int64_t size) {
            const int64_t at = (place * (1 + kMostAxes) + index) * kWord;
            if (std::any_of(&table.origin[at], &table.origin[at] + size, [](uint8_t origin) { return origin; }))
                Fail("unwritten", {}, "the kernel does not write the whole shape of the %s", output.name.c_str());
            uint64_t value = 0;
            std::memcpy(&value, table.data + at, size);
            return value;
        };
        const uint64_t first = word(0, sizeof(uint32_t)), rank = first & ~kHasLongLengths;
        areLong |= first & kHasLongLengths;
        if (rank > kMostAxes)
            Fail("bad-parameter", {}, "the kernel gives the %s more than 8 dimensions", output.name.c_str());
        long double count = 1;
        for (uint64_t axis = 1; axis <= rank; ++axis) {
            const uint64_t length = word(axis, areLong ? kWord : sizeof(uint32_t));
            count *= length;
            file << length << " ";
        }
        const long double size = std::ceil(count * outputs[place].bytesOfTwo / 2);
        if (size > output.size) {
            Fail("global-bounds", {}, "the kernel gives the %s a shape of %.0Lf bytes, but it has room for %lld",
                 output.name.c_str(), size, (long long)output.size);
        }
        output.size = size;
        file << "\n";
    }
}

void CheckOutputs()
{
    for (Region& region : machine.regions) {
        if (region.isOutput) CheckResult({&region, 0, region.size}, {});
    }
}
}  // namespace sim
