// Reads the job, and runs the kernel on each core in turn. Cores take turns at SyncAll, so every run is the same.
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <fstream>

#include "machine.h"
#include "opwright/acl.h"

namespace sim {
namespace {
constexpr size_t kStack = 8 << 20;
constexpr int64_t kMostBlocks = 65535;

struct Fiber {
    Core core;
    ucontext_t context;
    void* stack;
    bool done = false;
    Site waitsAt;
};
ucontext_t scheduler;
Fiber* running;
const std::function<void()>* body;

void RunCore()
{
    (*body)();
    CheckLeftovers();
    running->done = true;
}

std::unique_ptr<Fiber> Start(int64_t index)
{
    auto fiber = std::make_unique<Fiber>();
    fiber->core.index = index;
    fiber->core.ub.assign(machine.ubSize, machine.garbage);
    fiber->core.shadow.assign(machine.ubSize, kNeverWritten << 8 | 0xFF);
    fiber->core.blocks.resize(machine.ubSize / kBlock + 1);
    fiber->stack = mmap(nullptr, kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mprotect(fiber->stack, 1, PROT_NONE);
    getcontext(&fiber->context);
    fiber->context.uc_stack = {fiber->stack, 0, kStack};
    fiber->context.uc_link = &scheduler;
    makecontext(&fiber->context, RunCore, 0);
    return fiber;
}

void RunCores()
{
    std::vector<std::unique_ptr<Fiber>> fibers(machine.blocks);
    for (int64_t ended = 0, first = machine.epoch; ended < machine.blocks; ++machine.epoch) {
        Site waiting;
        for (int64_t index = 0; index < machine.blocks; ++index) {
            if (machine.epoch == first) fibers[index] = Start(index);
            running = fibers[index].get(), machine.core = &running->core;
            block_idx = index, block_num = machine.blocks;
            swapcontext(&scheduler, &running->context);
            machine.core = nullptr;
            if (!running->done) {
                waiting = running->waitsAt;
                continue;
            }
            munmap(running->stack, kStack);
            fibers[index].reset(), ++ended;
        }
        if (ended && ended < machine.blocks) {
            Fail("deadlock", waiting, "SyncAll waits for ever, because %lld of the %lld cores have ended",
                 (long long)ended, (long long)machine.blocks);
        }
    }
}

void OnSignal(int number)
{
    if (number == SIGALRM)
        Fail("endless-loop", machine.latest, "the kernel ran out of time at or after this instruction");
    Fail("crash", machine.latest, "the kernel crashed (%s) at or after this instruction", strsignal(number));
}

void CatchSignals()
{
    static char room[1 << 18];
    const stack_t stack{room, 0, sizeof(room)};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_handler = OnSignal, action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM}) sigaction(number, &action, nullptr);
}

// The vector work, and each input that the kernel has written to.
void SaveAftermath()
{
    std::ofstream work("work.txt");
    work << "barriers " << machine.barriers << "\n";
    for (const auto& [name, repeats] : machine.work) work << name << " " << repeats << "\n";
    for (const Region& region : machine.regions) {
        if (machine.skims || region.isOutput || region.writes.empty() || region.name.rfind("input ", 0)) continue;
        std::ofstream(region.name.substr(std::strlen("input ")) + ".changed")
            .write(reinterpret_cast<const char*>(region.data), region.size);
    }
}

Machine Configured()
{
    Machine made;
    made.folder = std::getenv("OPWRIGHT_SIM_JOB");
    std::ifstream text(made.folder + "/machine.txt");
    int garbage, seconds;
    text >> made.architecture >> made.cores >> made.ubSize >> made.systemWorkspace >> made.autoSync >>
        made.approximates >> made.flushes >> made.needsSpareUb >> made.wholeCompares >> made.countsThroughMask >>
        made.logs >> made.skims >> garbage >> seconds;
    made.garbage = garbage;
    for (std::string line; std::getline(text, line);) made.offered.insert(line);
    CatchSignals();
    alarm(seconds);
    return made;
}
}  // namespace

Machine machine = Configured();

void Launch(int64_t blocks, const std::function<void()>& kernel, Site site)
{
    if (blocks < 1 || blocks > kMostBlocks)
        Fail(blocks ? "bad-parameter" : "no-blocks", site, "the launch has %lld blocks", (long long)blocks);
    machine.blocks = blocks, machine.latest = site, body = &kernel;
    RunCores();
}

fe::PlatFormInfos& Platform() { return machine; }
uint64_t TilingKey() { return machine.key; }
void SetTilingKey(uint64_t key) { machine.key = key; }
uint8_t* Workspace() { return machine.workspace; }

void SyncCores(Site site)
{
    if (machine.blocks > machine.cores) {
        Fail("deadlock", site, "SyncAll needs all %lld blocks at once, but the chip has %lld cores",
             (long long)machine.blocks, (long long)machine.cores);
    }
    BarrierAll();
    running->waitsAt = site;
    swapcontext(&running->context, &scheduler);
}

void RunJob(void (*kernel)(uint8_t** arguments))
{
    std::ifstream job("job.txt");
    std::vector<uint8_t*> arguments, members;
    int64_t blocks;
    job >> blocks >> machine.key;

    // A line for each of the kernel's arguments. One that names an earlier one's file shares its memory.
    // The members of a list come before it, and their addresses end its table.
    std::map<std::string, uint8_t*> mapped = {{"-", nullptr}};
    std::string role, name, file;
    for (int64_t size, itemSize, defined, isOutput;
         job >> role >> name >> file >> size >> itemSize >> defined >> isOutput;) {
        const std::string label = name == "-" ? role : (role == "member" ? "input" : role) + " " + name;
        if (!mapped.count(file))
            mapped[file] = MapRegion(label, file, size, itemSize, defined || machine.skims, isOutput).data;
        (role == "member" ? members : arguments).push_back(mapped[file]);
        if (role == "list") {
            std::copy_backward(members.begin(), members.end(), reinterpret_cast<uint8_t**>(mapped[file] + size));
            members.clear();
        }
        if (role == "workspace") machine.workspace = arguments.back();
    }
    Launch(blocks, [&] { kernel(arguments.data()); }, {});
    if (!machine.skims) CheckOutputs();
    SaveAftermath();
    Finish(true);
}
}  // namespace sim
