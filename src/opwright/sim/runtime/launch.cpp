// Reads the job, runs it, and saves what it leaves besides the outputs.
#include <signal.h>
#include <unistd.h>

#include <fstream>

#include "json.h"
#include "machine.h"
#include "opwright/host/acl.h"

namespace sim {
namespace {
void OnSignal(int number, siginfo_t* cause, void*)
{
    if (number == SIGALRM) {
        if (isOutOfTime) StopAtTimeLimit();  // it is in a loop of plain C++
        isOutOfTime = true;                  // for the next instruction, since this may have interrupted malloc
        alarm(1);
        return;
    }
    if (number == SIGSEGV && machine.core && !machine.isTrial && ZoneOf(cause->si_addr) != Zone::kHost)
        RequireWatchedPointers();
    Fail("crash", machine.latest, "the kernel crashed (%s) at or after this instruction", strsignal(number));
}

void CatchSignals()
{
    static char room[1 << 18];
    const stack_t stack{room, 0, sizeof(room)};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_sigaction = OnSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigaction(number, &action, nullptr);
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigaction(SIGALRM, &action, nullptr);
}

void SaveWork()
{
    std::ofstream work("work.txt");
    work << "barriers " << machine.barriers << "\n";
    for (const auto& [name, repeats] : machine.work) work << name << " " << repeats << "\n";
}

void SaveChangedInputs()
{
    for (const Region& region : machine.regions) {
        if (machine.timingOnly || region.isOutput || region.writes.empty() || region.name.rfind("input ", 0)) continue;
        std::ofstream(region.name.substr(std::strlen("input ")) + ".changed")
            .write(reinterpret_cast<const char*>(region.data), region.size);
    }
}

Machine Configured()
{
    Machine made;
    made.folder = std::getenv("OPWRIGHT_SIM_JOB");
    std::ifstream text(made.folder + "/machine.txt");
    int seconds;
    made.Read(text);
    text >> made.autoSync >> made.approximates >> made.flushes >> made.needsSpareUb >> made.wholeCompares >>
        made.countsThroughMask >> made.logs >> made.timingOnly >> made.describes >> seconds;
    for (std::string line; std::getline(text, line);) made.offered.insert(line);
    CatchSignals();
    alarm(seconds);
    return made;
}
}  // namespace

void StopAtTimeLimit()
{
    Fail("endless-loop", machine.latest, "the kernel ran out of time at or after this instruction");
}

Machine machine = Configured();

fe::PlatFormInfos& Platform() { return machine; }
uint64_t TilingKey() { return machine.key; }
void SetTilingKey(uint64_t key) { machine.key = key; }
bool IsTimingOnly() { return machine.timingOnly; }
int64_t IssuedInstructions() { return machine.order; }
uint8_t* Workspace() { return machine.workspace; }

void SaveTouchedRanges()
{
    std::ofstream file(machine.folder + "/ranges.jsonl");
    for (const Region& region : machine.regions) {
        for (const auto& [key, ranges] : region.touched) {
            Pattern pattern;
            for (const auto& [begin, end] : ranges.ends)
                pattern.Add(begin / region.itemSize, (end - 1) / region.itemSize);
            file << "[" << key.first << ", " << Quoted(region.name) << ", " << key.second << ", " << pattern.Json()
                 << "]\n";
        }
    }
}

void ReadsTilingAs(const void* marker)
{
    static std::set<const void*> seen;
    if (machine.describes && !machine.isTrial && seen.insert(marker).second)
        std::ofstream(machine.folder + "/tilings.txt", std::ios::app) << InProgram(marker) << "\n";
}

void RunJob(void (*kernel)(uint8_t** arguments))
{
    std::ifstream job("job.txt");
    std::vector<uint8_t*> arguments, members;
    int64_t blocks;
    job >> blocks >> machine.key;

    // A line for each of the kernel's arguments. One that names an earlier one's file shares its memory.
    // The members of a list come before it, and their addresses end its table.
    std::map<std::string, Region*> mapped;
    std::vector<Computed> computed;
    std::string role, side, name, file;
    for (int64_t size, itemSize, defined, isOutput;
         job >> role >> side >> name >> file >> size >> itemSize >> defined >> isOutput;) {
        const Region::Kind kind = role == "table" ? Region::kTable : Region::kTensor;
        Region*& region = mapped[file];
        if (!region && file != "-") {
            const std::string label = name == "-" ? side : side + " " + name;
            region = &MapRegion({kind, label, isOutput != 0, itemSize, size}, file, defined || machine.timingOnly);
        }
        if (role == "computed") {
            computed.push_back({region, itemSize});
            continue;
        }
        (role == "member" ? members : arguments).push_back(region ? region->address : nullptr);
        if (side == "list") {
            std::copy_backward(members.begin(), members.end(), reinterpret_cast<uint8_t**>(region->address + size));
            members.clear();
        }
        if (side == "workspace") machine.workspace = arguments.back();
    }
    Launch(blocks, [&] { kernel(arguments.data()); }, {});
    if (!machine.timingOnly) {
        if (!computed.empty()) SettleShapes(*mapped["shapes.bin"], computed);
        CheckOutputs();
    }
    SaveWork();
    SaveChangedInputs();
    Finish(true);
}
}  // namespace sim

// The C library's `assert` ends here.
extern "C" void __assert_fail(const char* condition, const char* file, unsigned line, const char*) noexcept
{
    sim::Fail("assertion", {file, int(line)}, "%s does not hold", condition);
}
