// Checked reads and writes of global memory, within a core and between cores.
#include "machine.h"

namespace sim {
namespace {
Place PlaceOfSpan(const void* subject) { return PlaceOf(*static_cast<const Span*>(subject)); }

void Conflicts(const Instruction& now, const Touches& earlier, const Span& span, bool atomic, const char* verb,
               const char* past)
{
    EachOverlap(earlier, span, [&](const Touch& touch, const Span& shared) {
        if ((atomic && touch.atomic) || touch.access.order == now.order) return;
        if (touch.core == machine.core->index) {
            return Order(now, touch.access,
                         Format("%%s (%%s pipe) %s what %%s (%%s pipe) may not have %s yet", verb, past).c_str(),
                         PlaceOfSpan, &shared);
        }
        Report("core-race", now.site, PlaceOf(shared),
               Format("%s %s bytes that %s has %s, with no %s between", now.name, verb, CoreName(touch.core).c_str(),
                      past, machine.blockCores.cubes ? "flag or SyncAll" : "SyncAll"),
               touch.access.site);
    });
}

void Note(const Instruction& now, const Span& span, bool writes)
{
    CheckDataCaches(now, span, writes);
    NoteOnStream(span, writes);
    if (machine.describes) span.region->touched[{machine.core->index, writes}].Add(span.begin, span.end);
}
}  // namespace

void Record(Touches& touches, int64_t begin, const Touch& touch)
{
    // Gives the first entry from `edge` on, which is `next` unless the one before it has to be cut there.
    const auto cut = [&](Touches::iterator next, int64_t edge) {
        if (next == touches.begin() || std::prev(next)->second.end <= edge) return next;
        Touch& before = std::prev(next)->second;
        next = touches.emplace_hint(next, edge, before);
        before.end = edge;
        return next;
    };
    auto first = touches.lower_bound(begin);
    if (first != touches.end() && first->first == begin && first->second.end == touch.end) {
        first->second = touch;
        return;
    }
    first = cut(first, begin);
    auto last = first;
    while (last != touches.end() && last->first < touch.end) ++last;
    const bool overlaps = last != first;
    const auto next = overlaps ? touches.erase(first, cut(last, touch.end)) : last;
    // A loop of SetValue, or of threads, keeps one entry.
    if (next != touches.begin() && touch.access.pipe <= Pipe::V) {
        Touch& before = std::prev(next)->second;
        const bool alike = before.core == touch.core && before.epoch == touch.epoch &&
                           before.access.site.line == touch.access.site.line && before.atomic == touch.atomic;
        if (before.end == begin && alike && before.access.pipe == touch.access.pipe) {
            before = touch;
            return;
        }
    }
    touches.emplace_hint(next, begin, touch);
}

Touch TouchOf(const Instruction& now, const Span& span, bool atomic)
{
    return {span.end, machine.core->index, machine.epoch, atomic, AccessOf(now)};
}

Bytes Instruction::Read(const void* global, int64_t size) const
{
    Bytes bytes(size);
    if (!size) return bytes;
    const Span span = Inside(name, site, global, size, "reads");
    Region& region = *span.region;
    const int64_t skipped = region.address + span.begin - static_cast<const uint8_t*>(global);
    const bool overruns = span.end - span.begin < size;  // which Inside has reported
    if (overruns) std::fill(bytes.data.begin(), bytes.data.end(), machine.garbage);
    if (span.begin == span.end) return bytes;
    std::copy(region.data + span.begin, region.data + span.end, &bytes.data[skipped]);
    const bool isDefined = region.origin.empty() || IsAllZero(&region.origin[span.begin], span.end - span.begin);
    uint16_t cause = 0;
    for (int64_t at = span.begin; at < span.end && !isDefined; ++at) {
        const uint8_t origin = region.origin[at];
        if (origin == kNeverWritten && !cause) cause = Garbage("reads global memory that nothing has written");
        if (origin) bytes.Taint(skipped + at - span.begin, 1, origin == kNeverWritten ? cause : UndefinedFrom(origin));
    }
    Conflicts(*this, region.writes, span, passesCache, "reads", "written");
    EachOverlap(region.reads, span, [&](Touch touch, const Span& shared) {
        touch.end = shared.end;
        if (touch.core != machine.core->index) Record(region.earlierReads, shared.begin, touch);
    });
    Note(*this, span, false);
    region.isRead = true;
    Record(region.reads, span.begin, TouchOf(*this, span, passesCache));
    return bytes;
}

void Instruction::Write(void* global, const Bytes& bytes, Combine combine) const
{
    if (!bytes.Size()) return;
    const Span span = Inside(name, site, global, bytes.Size(), "writes");
    if (span.begin == span.end) return;
    Region& region = *span.region;
    const int64_t skipped = region.address + span.begin - static_cast<uint8_t*>(global), size = span.end - span.begin;
    const bool atomic = combine && machine.core->registers.atomic;
    const Touch touch = TouchOf(*this, span, atomic);
    Conflicts(*this, region.writes, span, atomic && machine.core->registers.atomic != kWholeStore, "writes", "written");
    Conflicts(*this, region.reads, span, atomic, "writes", "read");
    Conflicts(*this, region.earlierReads, span, atomic, "writes", "read");
    Note(*this, span, true);
    Record(region.writes, span.begin, touch);

    if (atomic) {  // in a copy, since `combine` is the kernel's code, whose own accesses may be watched
        std::vector<uint8_t> combined(region.data + span.begin, region.data + span.end);
        combine(combined.data(), &bytes.data[skipped], size, machine.core->registers.atomic);
        std::copy(combined.begin(), combined.end(), region.data + span.begin);
    } else {
        std::copy_n(&bytes.data[skipped], size, region.data + span.begin);
    }
    if (bytes.tainted) region.origin.resize(region.size);
    if (region.origin.empty()) return;
    if (!atomic && !bytes.tainted) {
        std::fill_n(&region.origin[span.begin], size, 0);
        return;
    }
    uint8_t cause = 0;
    for (int64_t index = 0; index < size; ++index) {
        uint8_t& origin = region.origin[span.begin + index];
        if (atomic && origin == kNeverWritten) {
            if (!cause) cause = Garbage("combines atomically with memory that nothing has written") >> 8;
            origin = cause;
        }
        if (!atomic || !origin) origin = bytes.shadow[skipped + index] >> 8;
    }
}
}  // namespace sim
