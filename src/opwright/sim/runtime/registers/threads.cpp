// Runs a SIMT function's threads in turn. Each goes on until it ends, or waits for its block or its warp.
#include <execinfo.h>
#include <ucontext.h>

#include <optional>

#include "opwright/simt/runtime.h"
#include "thread_races.h"

namespace sim::simt {
namespace {
constexpr int kMostThreads = 2048, kMostFrames = 64;
constexpr size_t kStack = 256 << 10;

struct Thread {
    enum { kReady, kAtBarrier, kAtWarpCall, kEnded } state = kReady;
    ucontext_t* context = nullptr;  // once it has waited
    Site site;
    uint64_t brought = 0;
    std::vector<void*> place;  // of its latest call of the warp: the return addresses, from the outermost
    bool hasGoneBack = false;  // whether a loop has brought it there from its call before
};

struct Worker {
    ucontext_t context;
    void* stack;
};

std::vector<Thread> threads;
std::vector<WarpExchange> exchanges;  // of each warp
std::deque<Worker> workers;           // whose stacks serve again in the next launch
size_t busyWorkers;
int current, unstarted;
ucontext_t scheduler, *runningContext;
const std::function<void()>* body;
const Instruction* launch;
Races races;
int64_t accesses;

void Become(int thread)
{
    current = thread;
    threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
}

// A worker takes one thread after another, so threads that never wait need no stack of their own.
void Work()
{
    while (unstarted < int(threads.size())) {
        Become(unstarted++);
        (*body)();
        races.Settle();
        threads[current].state = Thread::kEnded;
    }
}

void StartWorker()
{
    if (busyWorkers == workers.size()) workers.push_back({{}, MapStack(kStack)});
    Worker& worker = workers[busyWorkers++];
    runningContext = &worker.context;
    getcontext(runningContext);
    worker.context.uc_stack = {worker.stack, 0, kStack};
    worker.context.uc_link = &scheduler;
    makecontext(&worker.context, Work, 0);
    swapcontext(&scheduler, &worker.context);
}

void Wait(decltype(Thread::state) state, Site site)
{
    if (!launch) Fail("bad-parameter", site, "this call is only for the threads of a SIMT function");
    races.Settle();
    Thread& thread = threads[current];
    thread.state = state;
    thread.site = site;
    thread.context = runningContext;
    swapcontext(thread.context, &scheduler);
}

// Where a warp's threads have parted, those at the earliest call go first, and may so catch up with the others.
// If a loop has brought them there, nothing here tells whether they are behind the others or a turn ahead.
bool ReleaseWarps()
{
    bool any = false;
    for (size_t first = 0; first < threads.size(); first += warpSize) {
        Thread *const begin = &threads[first], *const end = begin + std::min<size_t>(warpSize, threads.size() - first);
        const Thread* earliest = nullptr;
        for (const Thread* thread = begin; thread != end; ++thread) {
            if (thread->state == Thread::kAtWarpCall && (!earliest || thread->place < earliest->place))
                earliest = thread;
        }
        if (!earliest) continue;
        WarpExchange& met = exchanges[first / warpSize] = {};
        bool isWhole = true;
        for (Thread* thread = begin; thread != end; ++thread) {
            if (thread->state == Thread::kAtWarpCall && thread->place == earliest->place) {
                met.present |= 1U << (thread - begin);
                met.values[thread - begin] = thread->brought;
                thread->state = Thread::kReady;
            } else if (thread->state == Thread::kAtWarpCall && earliest->hasGoneBack) {
                Fail("unsupported", earliest->site,
                     "a loop brings part of a warp to this call, while the rest waits at another");
            } else {
                isWhole = false;
            }
        }
        if (isWhole) races.OrderWarp(first / warpSize);
        any = true;
    }
    return any;
}

bool ReleaseBlock()
{
    const auto waits = [](const Thread& thread) { return thread.state == Thread::kAtBarrier; };
    const auto waiting = std::find_if(threads.begin(), threads.end(), waits);
    if (waiting == threads.end()) return false;
    if (const auto ended = std::find_if_not(threads.begin(), threads.end(), waits); ended != threads.end()) {
        Fail("deadlock", waiting->site, "the threads wait for ever at this barrier, because thread %d has ended",
             int(ended - threads.begin()));
    }
    for (Thread& thread : threads) thread.state = Thread::kReady;
    races.OrderAll(exchanges.size());
    return true;
}

void Watch(const void* pointer, int64_t size, bool writes, Site site)
{
    ++accesses;
    if (!machine.timingOnly) races.Note(current, pointer, size, writes ? Races::kWrite : Races::kRead, site);
}
}  // namespace

void Launch(dim3 grid, dim3 shape, const std::function<void()>& function, Site site)
{
    RequireWatchedPointers();
    const Instruction whole("a SIMT function", Pipe::V, site);
    const int64_t count = int64_t(shape.x) * shape.y * shape.z;
    if (count < 1 || count > kMostThreads)
        Fail("bad-parameter", whole.site, "a SIMT function has %lld threads, and may have from 1 to 2048",
             (long long)count);
    const uint32_t block = block_idx;
    blockDim = shape;
    gridDim = grid;
    blockIdx = {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y};
    const int running = machine.timingOnly ? std::min<int>(count, warpSize) : count;  // then one warp stands for all
    threads.assign(running, {});
    exchanges.resize((running + warpSize - 1) / warpSize);
    races.OrderAll(exchanges.size());
    body = &function;
    machine.threads = launch = &whole;
    machine.watchThread = Watch;
    accesses = busyWorkers = unstarted = 0;
    while (unstarted < running) StartWorker();
    while (ReleaseWarps() || ReleaseBlock()) {
        for (int thread = 0; thread < running; ++thread) {
            if (threads[thread].state != Thread::kReady) continue;
            Become(thread);
            runningContext = threads[thread].context;
            swapcontext(&scheduler, runningContext);
        }
    }
    machine.threads = launch = nullptr;
    const int64_t warpAccesses = (accesses * count / running + warpSize - 1) / warpSize;
    machine.work[whole.name] += warpAccesses;
    EntryOf(whole).repeats = warpAccesses;
    EntryOf(whole).width = warpSize;
}

void AwaitBlock(Site site) { Wait(Thread::kAtBarrier, site); }
int Lane() { return current % warpSize; }

const WarpExchange& Meet(uint64_t value, const void* caller)
{
    if (launch) {
        void* frames[kMostFrames];
        std::vector<void*> place(frames, frames + backtrace(frames, kMostFrames));
        std::reverse(place.begin(), place.end());
        Thread& thread = threads[current];
        thread.hasGoneBack = place <= thread.place;
        thread.place = std::move(place);
        thread.brought = value;
    }
    Wait(Thread::kAtWarpCall, SiteAt(caller));
    return exchanges[current / warpSize];
}

uint64_t FromAnAbsentLane(const void* caller)
{
    const Instruction shuffle("a shuffle", SiteAt(caller), *launch);
    Bytes bytes(sizeof(uint64_t));
    bytes.Set(0, machine.garbage * 0x0101010101010101ULL);
    bytes.Taint(0, bytes.Size(), shuffle.Garbage("reads a lane that does not take part"));
    shuffle.Escapes(bytes);
    return bytes.Get<uint64_t>(0);
}

bool IsInThread() { return launch; }

// The rest of the function counts as another instruction, so that an atomic publishes only what came before.
void Fence()
{
    static std::optional<Instruction> rest;
    Core& core = *machine.core;
    core.fenced = core.issued[int(Pipe::V)];
    if (!launch) return;
    const Instruction before = *launch;
    core.known[int(Pipe::V)][int(Pipe::V)] = before.order;
    machine.threads = launch = &rest.emplace(before.name, Pipe::V, before.site);
}

uint64_t Atomically(const void* address, int size, const Update& update, Site site)
{
    if (!launch) return AccessAtomically({"an atomic", Pipe::S, site}, address, size, update);
    const Instruction access("an atomic", site, *launch);
    ++accesses;
    if (ZoneOf(address) != Zone::kLocal) {
        WhollyInside(access.name, site, address, size, "updates");
        races.Note(current, address, size, Races::kAtomic, site);
        return AccessAtomically(access, address, size, update);
    }
    const Local at = LocalThrough(access.name, site, address, size, "updates");
    Bytes bytes = access.Read(at, size);
    races.Note(current, address, size, Races::kAtomic, site);
    uint64_t old = 0;
    std::memcpy(&old, address, size);
    const uint64_t updated = update(old);
    std::memcpy(bytes.data.data(), &updated, size);
    access.Write(at, bytes);
    return old;
}
}  // namespace sim::simt
