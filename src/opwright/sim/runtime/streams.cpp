// A launch runs at once here. On a card it only joins a stream, so its memory counts as in use until that is awaited.
#include "machine.h"
#include "opwright/host/acl.h"

namespace sim {
namespace {
const OnStream* current = nullptr;
}

OnStream::OnStream(aclrtStream stream, Site site) : stream(stream), site(site) { current = this; }
OnStream::~OnStream() { current = nullptr; }

void CheckAwaited(const Span& span, bool writes, const char* action, Site site)
{
    for (const auto& [key, pending] : span.region->pending) {
        const auto [stream, written] = key;
        if (current && current->stream == stream) continue;
        if (!(writes || written) || !pending.bytes.Overlaps(span.begin, span.end)) continue;
        return Report("stream-race", site, PlaceOf(span),
                      Format("%s memory that a launch%s may still be %s", action, current ? " on another stream" : "",
                             written ? "writing" : "reading"),
                      pending.site);
    }
}

void NoteOnStream(const Span& span, bool writes)
{
    if (!current) return;
    CheckAwaited(span, writes, writes ? "this launch writes" : "this launch reads", current->site);
    Pending& pending = span.region->pending[{current->stream, writes}];
    pending.bytes.Add(span.begin, span.end);
    pending.site = current->site;
}
}  // namespace sim

aclError aclrtCreateStream(aclrtStream* stream)
{
    static uintptr_t made = 0;
    *stream = reinterpret_cast<aclrtStream>(++made);
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    for (sim::Region& region : sim::machine.regions) {
        for (const bool written : {false, true}) region.pending.erase({stream, written});
    }
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeDevice()
{
    for (sim::Region& region : sim::machine.regions) region.pending.clear();
    return ACL_SUCCESS;
}
