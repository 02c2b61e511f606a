// CrossCoreSetFlag and CrossCoreWaitFlag. A flag reaches its receivers once each of its senders has set it.
#include <numeric>

#include "machine.h"
#include "opwright/cores.h"

namespace sim {
namespace {
constexpr int kFlags = 16, kMostCounted = 15;
constexpr int kOfOneVectorCore = 32, kOfSyncAll = 64;  // the first IDs of mode 4's flags, and that of SyncAll

// The sets that wait for those of other senders: by the flag and its first receiver, and then by the sender.
std::map<std::tuple<int, int, int64_t>, std::map<int64_t, std::deque<Arrival>>> gathering;
std::map<std::pair<int64_t, int>, std::deque<Arrival>> arrivals;  // by the receiver and the flag

std::vector<int64_t> Indices(int64_t first, int64_t count)
{
    std::vector<int64_t> indices(count);
    std::iota(indices.begin(), indices.end(), first);
    return indices;
}

void Gather(int mode, int id, Arrival sent, size_t senders, const std::vector<int64_t>& receivers)
{
    auto& bySender = gathering[{mode, id, receivers[0]}];
    bySender[machine.core->index].push_back(sent);
    if (bySender.size() < senders) return;
    sent.orders.clear();
    for (auto sender = bySender.begin(); sender != bySender.end();) {
        Join(sent.seen, sender->second.front().seen);
        sent.orders.push_back(sender->second.front().orders[0]);
        sender->second.pop_front();
        sender = sender->second.empty() ? bySender.erase(sender) : std::next(sender);
    }
    for (const int64_t receiver : receivers) {
        std::deque<Arrival>& waiting = arrivals[{receiver, id}];
        waiting.push_back(sent);
        if (waiting.size() > kMostCounted) {
            Report("flag-overflow", sent.site, {},
                   Format("this flag can be set %d times before it is waited for, and its counter holds %d",
                          kMostCounted + 1, kMostCounted));
        }
    }
}

void AwaitArrival(const char* name, int id, Pipe pipe, Site site)
{
    std::deque<Arrival>& waiting = arrivals[{machine.core->index, id}];
    WaitUntil([&] { return !waiting.empty(); }, name, site);
    Receive(waiting.front(), name, pipe, site);
    waiting.pop_front();
}
}  // namespace

void Join(Seen& into, const Seen& from)
{
    for (const auto& [core, clock] : from) Join(into[core], clock);
}

Arrival Sent(const char* name, Pipe pipe, Site site)
{
    Core& core = *machine.core;
    const Clock complete = Signal(pipe);
    const Instruction set(name, pipe, site);
    EntryOf(set).waits[int(pipe)] = complete[int(pipe)];
    Arrival sent{core.seen, {set.order}, site};
    for (int other = 0; other < kPipes; ++other) {
        const auto later = core.seenBy[other].upper_bound(complete[other]);
        if (later != core.seenBy[other].begin()) Join(sent.seen, std::prev(later)->second);
    }
    Join(sent.seen[core.index], complete);
    return sent;
}

void Receive(const Arrival& arrival, const char* name, Pipe pipe, Site site)
{
    Core& core = *machine.core;
    for (const int64_t order : arrival.orders) EntryOf(Instruction(name, pipe, site)).peer = order;
    auto& earlier = core.seenBy[int(pipe)];
    if (pipe != Pipe::S) earlier.emplace(machine.order, earlier.empty() ? Seen() : earlier.rbegin()->second);
    Seen& seen = pipe == Pipe::S ? core.seen : earlier[machine.order];
    Join(seen, arrival.seen);
    Await(pipe, seen[core.index]);
    seen.erase(core.index);  // within a core, its own pipes' clocks decide
    if (pipe == Pipe::S) core.known[int(Pipe::S)][int(Pipe::S)] = machine.order;
}

void SetCoreFlag(int mode, Pipe pipe, int id, Site site)
{
    constexpr const char* kName = "CrossCoreSetFlag";
    const Core& core = *machine.core;
    const BlockCores kinds = machine.blockCores;
    if (mode != 0 && mode != 1 && mode != 2 && (mode != 4 || IsArchitecture2201()))
        Fail("bad-parameter", site, "%s has no mode %d on this chip", kName, mode);
    if (mode != 0 && !(kinds.cubes && kinds.vectors))
        Fail("deadlock", site, "%s in mode %d needs a kernel whose blocks have both kinds of core", kName, mode);
    if (!HasPipe(pipe)) {
        Report(
            "bad-parameter", site, {},
            Format("%s names the %s pipe, which %s lacks", kName, kPipeNames[int(pipe)], CoreName(core.index).c_str()));
    }
    const Arrival sent = Sent(kName, pipe, site);
    const auto cube = Indices(kFirstCube + core.block, 1), vectors = Indices(core.block * kinds.vectors, kinds.vectors);
    if (mode == 0) {
        RequireAllAtOnce(kName, site);
        const auto all = Indices(core.IsCube() ? kFirstCube : 0, machine.blocks * subBlocks);
        Gather(mode, id % kFlags, sent, all.size(), all);
    } else if (mode == 1) {
        if (!core.IsCube()) Gather(mode, id % kFlags, sent, vectors.size(), vectors);
    } else if (mode == 2) {
        Gather(mode, id % kFlags, sent, core.IsCube() ? 1 : vectors.size(), core.IsCube() ? vectors : cube);
    } else if (!core.IsCube()) {
        Gather(mode, kOfOneVectorCore + subBlock * kFlags + id % kFlags, sent, 1, cube);
    } else if (const size_t receiver = id / kFlags; receiver < vectors.size()) {
        Gather(mode, kOfOneVectorCore + id % kFlags, sent, 1, {vectors[receiver]});
    }
}

void WaitCoreFlag(int mode, Pipe pipe, int id, Site site)
{
    const bool isOfOne = mode == 4 && !IsArchitecture2201();
    AwaitArrival("CrossCoreWaitFlag", isOfOne ? kOfOneVectorCore + id : id % kFlags,
                 IsArchitecture2201() || !HasPipe(pipe) ? Pipe::S : pipe, site);  // the 910s stop every pipe
}

void Meet(int64_t count, Site site)
{
    if (machine.core->index % kFirstCube >= count) return;
    Gather(0, kOfSyncAll, Sent("SyncAll", Pipe::S, site), count,
           Indices(machine.core->IsCube() ? kFirstCube : 0, count));
    AwaitArrival("SyncAll", kOfSyncAll, Pipe::S, site);
}

void SettleCoreFlags()
{
    for (const auto& [flag, waiting] : arrivals) {
        if (!waiting.empty())
            Report("leak", waiting.front().site, {},
                   "nothing waits for this flag, so it is still set for the next kernel");
    }
    arrivals.clear();
    gathering.clear();
}
}  // namespace sim
