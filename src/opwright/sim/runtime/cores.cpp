// Runs the kernel on each core in turn. Cores take turns only where they wait, so every run is the same.
#include <sys/mman.h>
#include <ucontext.h>

#include "machine.h"
#include "opwright/host/acl.h"

namespace sim {
namespace {
constexpr size_t kStack = 8 << 20;
constexpr int64_t kMostBlocks = 65535, kPollsInATurn = 64;

struct Fiber {
    Core core;
    ucontext_t context;
    void* stack;
    int64_t awaited = 0;  // it waits for this many cores from the first
    bool hasEnded = false;
    std::function<bool()> goesOn;  // if it waits for that instead
    const char* waitsIn = "";
    Site waitsAt;
    int64_t polls = 0;
};
using Fibers = std::vector<std::unique_ptr<Fiber>>;

ucontext_t scheduler;
Fiber* running;
const std::function<void()>* body;
std::vector<uint8_t*> spareUbs;
std::vector<int64_t> synchronised;  // for each core, the epoch that began with its latest SyncAll
int64_t firstEpoch;                 // of this launch

void RunCore()
{
    (*body)();
    CheckLeftovers();
    FlushDataCache();  // as the vendor's compiler does at a kernel's end
    running->hasEnded = true;
}

std::unique_ptr<Fiber> Start(int64_t index)
{
    auto fiber = std::make_unique<Fiber>();
    if (spareUbs.empty()) spareUbs.push_back(MapUb());
    fiber->core.index = index, fiber->core.room = machine.ubSize;
    fiber->core.ub = spareUbs.back(), spareUbs.pop_back();
    std::fill_n(fiber->core.ub, machine.ubSize, machine.garbage);
    fiber->core.shadow.assign(machine.ubSize, kNeverWritten << 8 | 0xFF);
    fiber->core.writes.resize(machine.ubSize / kBlock + 1);
    for (std::vector<Stamp>& reads : fiber->core.reads) reads = fiber->core.writes;
    fiber->stack = mmap(nullptr, kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mprotect(fiber->stack, 1, PROT_NONE);
    getcontext(&fiber->context);
    fiber->context.uc_stack = {fiber->stack, 0, kStack};
    fiber->context.uc_link = &scheduler;
    makecontext(&fiber->context, RunCore, 0);
    return fiber;
}

// Until it waits or ends. One that ends is removed.
void Resume(std::unique_ptr<Fiber>& fiber)
{
    running = fiber.get(), machine.core = &fiber->core;
    block_idx = fiber->core.index, block_num = machine.blocks;
    PointToDynamicMemory();
    swapcontext(&scheduler, &fiber->context);
    machine.core = nullptr;
    if (!fiber->hasEnded) return;
    munmap(fiber->stack, kStack);
    spareUbs.push_back(fiber->core.ub);
    fiber.reset();
}

// The cores whose SyncAll is complete. None are left once all have ended.
std::vector<int64_t> Released(const Fibers& fibers)
{
    for (const auto& fiber : fibers) {
        if (fiber && !fiber->awaited)
            Fail("deadlock", fiber->waitsAt, "%s waits for ever for a flag that no core changes", fiber->waitsIn);
    }
    const auto waits = [](const auto& fiber) { return fiber != nullptr; };
    const auto waiting = std::find_if(fibers.begin(), fibers.end(), waits);
    if (waiting == fibers.end()) return {};
    const int64_t awaited = (*waiting)->awaited;
    for (int64_t index = 0; index < awaited; ++index) {
        if (!fibers[index] || fibers[index]->awaited != awaited) {
            Fail("deadlock", (*waiting)->waitsAt, "SyncAll waits for ever for %lld cores, because core %lld %s",
                 (long long)awaited, (long long)index,
                 fibers[index] ? "waits for another number of cores" : "has ended");
        }
        synchronised[index] = machine.epoch;
    }
    std::vector<int64_t> released;
    for (const auto& fiber : fibers) {
        if (fiber && fiber->awaited == awaited) released.push_back(fiber->core.index);
    }
    return released;
}

// A block starts once a core is free for it.
void RunCores()
{
    Fibers fibers(machine.blocks);
    std::list<int64_t> started;
    int64_t next = 0;
    synchronised.assign(machine.blocks, firstEpoch = machine.epoch);
    while (next < machine.blocks || !started.empty()) {
        bool hasRun = false;
        for (auto index = started.begin(); index != started.end();) {
            std::unique_ptr<Fiber>& fiber = fibers[*index];
            if (!fiber->awaited && (!fiber->goesOn || fiber->goesOn())) Resume(fiber), hasRun = true;
            index = fiber ? std::next(index) : started.erase(index);
        }
        for (; next < machine.blocks && int64_t(started.size()) < machine.cores; ++next, hasRun = true) {
            Resume(fibers[next] = Start(next));
            if (fibers[next]) started.push_back(next);
        }
        if (hasRun && (next < machine.blocks || !started.empty())) continue;
        FinishFlushes();
        ++machine.epoch;
        const auto released = Released(fibers);
        for (const int64_t index : released) fibers[index]->awaited = 0;
        for (Region& region : machine.regions) {  // nothing can race with those any more
            if (int64_t(released.size()) == machine.blocks) region.reads.clear(), region.earlierReads.clear();
        }
    }
}

void WaitForCores(int64_t cores, Site site)
{
    RequireAllAtOnce("SyncAll", site);
    BarrierAll();
    running->awaited = cores, running->waitsAt = site;
    swapcontext(&running->context, &scheduler);
}

// The counters of a software SyncAll, a block for each core, must start at zero.
void CheckCounters(const void* counters, int64_t size, Site site)
{
    const Span span = Inside("SyncAll", site, counters, size, "uses");
    const Region& region = *span.region;
    for (int64_t at = span.begin; at < span.end && !machine.skims; ++at) {
        if (region.data[at] || (!region.origin.empty() && region.origin[at])) {
            return Report("uninitialised", site, PlaceOf(span),
                          "SyncAll counts in its global tensor, which must be set to zero first");
        }
    }
}
}  // namespace

bool IsConcurrent(int64_t core, int64_t epoch, const Access& access)
{
    if (epoch < firstEpoch || epoch < synchronised[core]) return false;
    const auto seen = machine.core->seen.find(core);
    return seen == machine.core->seen.end() || access.order > seen->second[int(access.pipe)];
}

void RequireAllAtOnce(const char* name, Site site)
{
    if (machine.blocks > machine.cores) {
        Fail("deadlock", site, "%s needs all %lld blocks at once, but the chip has %lld cores", name,
             (long long)machine.blocks, (long long)machine.cores);
    }
}

void WaitUntil(const std::function<bool()>& holds, const char* name, Site site)
{
    running->goesOn = holds, running->waitsIn = name, running->waitsAt = site;
    if (!holds()) swapcontext(&running->context, &scheduler);
    running->goesOn = nullptr;
}

void GiveWayAtTimes()
{
    if (!machine.threads && ++running->polls % kPollsInATurn == 0) swapcontext(&running->context, &scheduler);
}

void Launch(int64_t blocks, const std::function<void()>& kernel, Site site, int64_t dynamicBytes)
{
    if (blocks < 1 || blocks > kMostBlocks)
        Fail(blocks ? "bad-parameter" : "no-blocks", site, "the launch has %lld blocks", (long long)blocks);
    if (dynamicBytes < 0 || dynamicBytes > machine.ubSize)
        Fail("ub-overflow", site, "the launch asks for %lld bytes of the UB", (long long)dynamicBytes);
    machine.blocks = blocks, machine.dynamicBytes = dynamicBytes, machine.latest = site, body = &kernel;
    ForgetSignals();
    RunCores();
    JudgeEscapes();
}

void SyncCores(Site site) { WaitForCores(machine.blocks, site); }

void SyncCoresInSoftware(const void* counters, Local copy, int64_t usedCores, Site site)
{
    if (usedCores < 0 || usedCores > machine.blocks) {
        Fail("bad-parameter", site, "SyncAll has usedCores = %lld, which must be at most the launch's %lld blocks",
             (long long)usedCores, (long long)machine.blocks);
    }
    const int64_t cores = usedCores ? usedCores : machine.blocks;
    const int64_t size = std::max(cores, machine.core->index + 1) * kBlock;
    BarrierAll();
    CheckCounters(counters, size, site);
    const Instruction poll("SyncAll", Pipe::MTE2, site);
    Bytes counts(size);
    counts.Taint(0, size, poll.Garbage("leaves its counters in its local tensor"));
    poll.Aligned(copy);
    poll.Write(copy, counts);
    WaitForCores(cores, site);
}
}  // namespace sim
