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
    std::function<bool()> goesOn;  // the condition that it waits for instead, if any
    const char* waitsIn = "";
    Site waitsAt;
    int64_t polls = 0;
};

ucontext_t scheduler;
Fiber* running;
const std::function<void()>* body;
std::vector<std::unique_ptr<Fiber>> fibers;  // the vector cores, and then the cube cores; none once its block has ended
std::vector<uint8_t*> spareUbs;
std::vector<int64_t> synchronised;  // for each of those, the epoch that began with its latest SyncAll
int64_t firstEpoch;                 // of this launch
std::vector<int64_t> epochEnds;     // the order of each epoch's last instruction

Core* latestCore = nullptr;  // the last to have run, if it is still alive

int64_t VectorCores() { return machine.blocks * machine.blockCores.vectors; }
int64_t SlotOf(int64_t index) { return index < kFirstCube ? index : VectorCores() + index - kFirstCube; }
int64_t MostBlocksAtOnce() { return machine.blockCores.cubes ? machine.CubeCores() : machine.cores; }

void RunCore()
{
    (*body)();
    CheckLeftovers();
    FlushDataCache();  // as the vendor's compiler does at a kernel's end
    running->hasEnded = true;
}

void SetUpMemories(Core& core)
{
    const int64_t sizes[kSpaces] = {machine.ubSize,
                                    machine.l1Size,
                                    machine.l0aSize,
                                    machine.l0bSize,
                                    machine.l0cSize,
                                    machine.biasTableSize,
                                    machine.fixpipeSize,
                                    machine.l0aSize / kBytesForAScale,
                                    machine.l0bSize / kBytesForAScale};
    for (int space = 0; space < kSpaces; ++space) {
        Memory& memory = core.memories[space];
        memory.size = memory.room = sizes[space];
        if (Space(space) == Space::L1 && IsArchitecture2201()) memory.room -= kL1ForMessages;
        // A vector core that calls Matmul has a share of L1, which is kept apart here.
        const bool isUb = Space(space) == Space::UB, isShare = Space(space) == Space::L1 && ServesMatmul();
        if (isUb == core.IsCube() && !isShare) continue;
        if (isUb) {
            if (spareUbs.empty()) spareUbs.push_back(MapUb());
            memory.data = spareUbs.back();
            spareUbs.pop_back();
        } else {
            memory.storage.resize(memory.size);
            memory.data = memory.storage.data();
        }
        std::fill_n(memory.data, memory.size, machine.garbage);
        memory.shadow.assign(memory.size, UndefinedFrom(kNeverWritten));
        memory.writes.resize(memory.size / kBlock + 1);
    }
}

std::unique_ptr<Fiber> NewFiber(int64_t index, int64_t block)
{
    auto fiber = std::make_unique<Fiber>();
    fiber->core.index = index;
    fiber->core.block = block;
    SetUpMemories(fiber->core);
    fiber->stack = MapStack(kStack);
    getcontext(&fiber->context);
    fiber->context.uc_stack = {fiber->stack, 0, kStack};
    fiber->context.uc_link = &scheduler;
    makecontext(&fiber->context, RunCore, 0);
    return fiber;
}

std::vector<int64_t> SlotsOf(int64_t block)
{
    const auto [cubes, vectors] = machine.blockCores;
    std::vector<int64_t> slots(cubes, VectorCores() + block);
    for (int vector = 0; vector < vectors; ++vector) slots.push_back(block * vectors + vector);
    return slots;
}

void Start(int64_t block)
{
    std::vector<Core*> siblings;
    for (const int64_t slot : SlotsOf(block)) {
        fibers[slot] = NewFiber(slot < VectorCores() ? slot : kFirstCube + block, block);
        fibers[slot]->core.member = siblings.size();
        siblings.push_back(&fibers[slot]->core);
    }
    for (Core* core : siblings) core->siblings = siblings;
}

void End(int64_t block)
{
    for (const int64_t slot : SlotsOf(block)) {
        if (latestCore == &fibers[slot]->core) latestCore = nullptr;
        munmap(fibers[slot]->stack, kStack);
        if (uint8_t* ub = fibers[slot]->core.ub.data) spareUbs.push_back(ub);
        fibers[slot].reset();
    }
}

// Runs each core of a block until it waits or ends. The result is whether any has run.
bool Resume(int64_t block)
{
    bool hasRun = false, hasEnded = true;
    for (const int64_t slot : SlotsOf(block)) {
        Fiber& fiber = *fibers[slot];
        if (!fiber.hasEnded && !fiber.awaited && (!fiber.goesOn || fiber.goesOn())) {
            running = &fiber;
            hasRun = true;
            RunOn(fiber.core);
            if (!onCubeCore) PointToDynamicMemory();
            swapcontext(&scheduler, &fiber.context);
            machine.core = nullptr;
        }
        hasEnded &= fiber.hasEnded;
    }
    if (hasEnded) End(block);
    return hasRun;
}

// The cores whose SyncAll is complete. None are left once all have ended.
std::vector<int64_t> Released()
{
    const auto isAlive = [](const auto& fiber) { return fiber && !fiber->hasEnded; };
    for (const auto& fiber : fibers) {
        if (!isAlive(fiber) || fiber->awaited) continue;
        if (machine.blockCores.cubes) machine.core = &fiber->core;
        Fail("deadlock", fiber->waitsAt, "%s waits for ever for a flag that no core changes", fiber->waitsIn);
    }
    const auto waiting = std::find_if(fibers.begin(), fibers.end(), isAlive);
    if (waiting == fibers.end()) return {};
    const int64_t awaited = (*waiting)->awaited;
    for (int64_t slot = 0; slot < awaited; ++slot) {
        if (!isAlive(fibers[slot]) || fibers[slot]->awaited != awaited) {
            Fail("deadlock", (*waiting)->waitsAt, "SyncAll waits for ever for %lld cores, because %s %s",
                 (long long)awaited, CoreName(slot < VectorCores() ? slot : kFirstCube + slot - VectorCores()).c_str(),
                 isAlive(fibers[slot]) ? "waits for another number of cores" : "has ended");
        }
        synchronised[slot] = machine.epoch;
    }
    std::vector<int64_t> released;
    for (size_t slot = 0; slot < fibers.size(); ++slot) {
        if (isAlive(fibers[slot]) && fibers[slot]->awaited == awaited) released.push_back(slot);
    }
    return released;
}

// A block starts once its cores are free.
void RunCores()
{
    fibers = std::vector<std::unique_ptr<Fiber>>(VectorCores() + machine.blocks * machine.blockCores.cubes);
    std::list<int64_t> started;
    int64_t next = 0;
    const auto hasEnded = [](int64_t block) { return !fibers[SlotsOf(block)[0]]; };
    firstEpoch = machine.epoch;
    synchronised.assign(fibers.size(), firstEpoch);
    while (next < machine.blocks || !started.empty()) {
        bool hasRun = false;
        for (auto block = started.begin(); block != started.end();) {
            hasRun |= Resume(*block);
            block = hasEnded(*block) ? started.erase(block) : std::next(block);
        }
        for (; next < machine.blocks && int64_t(started.size()) < MostBlocksAtOnce(); ++next) {
            hasRun = true;
            Start(next);
            Resume(next);
            if (!hasEnded(next)) started.push_back(next);
        }
        if (hasRun && (next < machine.blocks || !started.empty())) continue;
        FinishFlushes();
        ++machine.epoch;
        epochEnds.push_back(machine.order);
        const auto released = Released();
        for (const int64_t slot : released) fibers[slot]->awaited = 0;
        for (Region& region : machine.regions) {  // nothing can race with those any more
            if (released.size() == fibers.size()) {
                region.reads.clear();
                region.earlierReads.clear();
            }
        }
    }
}

// With a cube core in each block, the cores of one kind meet through flags, while those of the other go on.
void WaitForCores(int64_t cores, bool ofOneKind, Site site)
{
    RequireAllAtOnce("SyncAll", site);
    BarrierAll();
    if (ofOneKind && machine.core->siblings.size() > 1) {
        Meet(cores, site);
        return FinishFlushes();
    }
    running->awaited = cores;
    running->waitsAt = site;
    swapcontext(&running->context, &scheduler);
}

int64_t CoresOfThisKind() { return machine.core->IsCube() ? machine.blocks : VectorCores(); }

// The counters of a software SyncAll, a block for each core, must start at zero.
void CheckCounters(const void* counters, int64_t size, Site site)
{
    const Span span = Inside("SyncAll", site, counters, size, "uses");
    const Region& region = *span.region;
    for (int64_t at = span.begin; at < span.end && !machine.timingOnly; ++at) {
        if (region.data[at] || (!region.origin.empty() && region.origin[at])) {
            return Report("uninitialised", site, PlaceOf(span),
                          "SyncAll counts in its global tensor, which must be set to zero first");
        }
    }
}
}  // namespace

void RunOn(Core& core)
{
    SwitchCoreLocals(std::exchange(latestCore, &core), core);
    machine.core = &core;
    onCubeCore = core.IsCube();
    block_idx = core.block;
    block_num = machine.blocks;
    subBlock = onCubeCore ? 0 : core.member - machine.blockCores.cubes;
    subBlocks = onCubeCore ? 1 : machine.blockCores.vectors;
}

std::string CoreName(int64_t index)
{
    const char* kind = machine.blockCores.cubes ? "vector " : "";
    if (index >= kFirstCube) kind = "cube ";
    return Format("%score %lld", kind, (long long)(index % kFirstCube));
}

bool IsConcurrent(int64_t core, int64_t epoch, const Access& access)
{
    if (epoch < firstEpoch || epoch < synchronised[SlotOf(core)]) return false;
    const auto includes = [&](const Seen& seen) {
        const auto clock = seen.find(core);
        return clock != seen.end() && access.order <= clock->second[int(access.pipe)];
    };
    const Core& own = *machine.core;
    for (int pipe = 0; pipe < kPipes; ++pipe) {
        if (own.seenBy[pipe].empty()) continue;
        const auto later =
            own.seenBy[pipe].upper_bound(Pipe(pipe) == machine.pipe ? INT64_MAX : own.known[int(machine.pipe)][pipe]);
        if (later != own.seenBy[pipe].begin() && includes(std::prev(later)->second)) return false;
    }
    return !includes(own.seen);
}

bool IsConcurrent(const Access& ofSibling)
{
    const int64_t epoch = std::lower_bound(epochEnds.begin(), epochEnds.end(), ofSibling.order) - epochEnds.begin();
    return IsConcurrent(machine.core->siblings[ofSibling.member]->index, epoch, ofSibling);
}

void RequireAllAtOnce(const char* name, Site site)
{
    if (machine.blocks > MostBlocksAtOnce()) {
        Fail("deadlock", site, "%s needs all %lld blocks at once, but the chip has %lld %scores", name,
             (long long)machine.blocks, (long long)MostBlocksAtOnce(), machine.blockCores.cubes ? "cube " : "");
    }
}

void WaitUntil(const std::function<bool()>& holds, const char* name, Site site)
{
    running->goesOn = holds;
    running->waitsIn = name;
    running->waitsAt = site;
    if (!holds()) swapcontext(&running->context, &scheduler);
    running->goesOn = nullptr;
}

void GiveWay() { swapcontext(&running->context, &scheduler); }

void GiveWayAtTimes()
{
    if (!machine.threads && ++running->polls % kPollsInATurn == 0) GiveWay();
}

void Launch(int64_t blocks, const std::function<void()>& kernel, Site site, int64_t dynamicBytes, BlockCores cores)
{
    if (blocks < 1 || blocks > kMostBlocks)
        Fail(blocks ? "bad-parameter" : "no-blocks", site, "the launch has %lld blocks", (long long)blocks);
    if (dynamicBytes < 0 || dynamicBytes > machine.ubSize)
        Fail("ub-overflow", site, "the launch asks for %lld bytes of the UB", (long long)dynamicBytes);
    machine.blocks = blocks;
    machine.dynamicBytes = dynamicBytes;
    machine.latest = site;
    body = &kernel;
    machine.blockCores = cores;
    ForgetSignals();
    RunCores();
    SettleCoreFlags();
    JudgeEscapes();
}

void SyncCores(Site site, bool ofOneKind)
{
    WaitForCores(ofOneKind ? CoresOfThisKind() : fibers.size(), ofOneKind, site);
}

void SyncCoresInSoftware(const void* counters, Local copy, int64_t usedCores, Site site)
{
    if (machine.core->IsCube()) return;
    if (usedCores < 0 || usedCores > VectorCores()) {
        Fail("bad-parameter", site, "SyncAll has usedCores = %lld, which must be at most the launch's %lld blocks",
             (long long)usedCores, (long long)VectorCores());
    }
    const int64_t cores = usedCores ? usedCores : VectorCores();
    const int64_t size = std::max(cores, machine.core->index + 1) * kBlock;
    BarrierAll();
    CheckCounters(counters, size, site);
    const Instruction poll("SyncAll", Pipe::MTE2, site);
    Bytes counts(size);
    counts.Taint(0, size, poll.Garbage("leaves its counters in its local tensor"));
    poll.Aligned(copy);
    poll.Write(copy, counts);
    WaitForCores(cores, true, site);
}
}  // namespace sim
