// No shadow can follow a value into C++. So when an undefined one goes there, a copy of this process runs the rest of
// the launch with another value. Whatever then differs in global memory is undefined too.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "machine.h"

namespace sim {
namespace {
constexpr size_t kMostTrials = 16;                 // in a launch; the last two change the values of every origin
constexpr uint8_t kOtherGarbage[] = {0x7B, 0x00};  // large and positive, where the usual is tiny and negative; and zero

struct Trial {
    uint8_t origin, garbage;
    Site site;
    bool ended;
};
std::vector<Trial> trials;

std::string ResultFile(size_t trial, size_t region)
{
    return Format("%s/trial-%zu-%zu", machine.folder.c_str(), trial, region);
}

void BeginTrial(uint8_t origin, uint8_t garbage, Site site)
{
    trials.push_back({origin, garbage, site, false});
    std::fflush(nullptr);
    const unsigned secondsLeft = alarm(0);
    const pid_t child = fork();
    if (child < 0) {
        std::perror("the simulator cannot try another value for an undefined scalar");
        _exit(1);
    }
    if (child == 0) {
        machine.isTrial = true;
        for (const int output : {STDOUT_FILENO, STDERR_FILENO}) dup2(open("/dev/null", O_WRONLY), output);
        for (Region& region : machine.regions) {
            if (region.isOutput) Privatise(region);
        }
    } else {
        int status = 1;
        waitpid(child, &status, 0);
        trials.back().ended = status == 0;
    }
    alarm(secondsLeft);
}

[[noreturn]] void EndTrial()
{
    size_t number = 0;
    for (const Region& region : machine.regions) {
        const std::string file = ResultFile(trials.size() - 1, number++);
        if (!region.writes.empty()) std::ofstream(file).write(reinterpret_cast<const char*>(region.data), region.size);
    }
    _exit(0);
}

// A trial that has written nothing there leaves no file.
void TaintDifferences(Region& region, const std::string& file, uint8_t origin)
{
    std::ifstream stream(file);
    if (region.writes.empty() && !stream) return;
    region.origin.resize(region.size);
    for (int64_t at = 0; at < region.size; ++at) {
        if (stream.rdbuf()->sbumpc() != region.data[at] && !region.origin[at]) region.origin[at] = origin;
    }
    unlink(file.c_str());
}
}  // namespace

void Instruction::Escapes(Bytes& bytes) const
{
    const uint8_t origin = bytes.ShadowOf(0, bytes.Size()) >> 8;
    if (!origin || machine.timingOnly) return;
    const bool settled = std::any_of(trials.begin(), trials.end(),
                                     [=](const Trial& trial) { return trial.origin == origin || !trial.ended; });
    for (const uint8_t garbage : kOtherGarbage) {
        if (!settled && !machine.isTrial && trials.size() < kMostTrials) BeginTrial(origin, garbage, site);
    }
    if (!machine.isTrial || (trials.back().origin != origin && trials.size() + 1 < kMostTrials)) return;
    const uint8_t garbage = trials.back().garbage;
    for (int64_t at = 0; at < bytes.Size(); ++at) {
        const uint8_t undefined = bytes.shadow[at];
        const bool isReplaced = undefined == 0xFF && bytes.data[at] != garbage;
        bytes.data[at] = isReplaced ? garbage : bytes.data[at] ^ undefined;
    }
}

void JudgeEscapes()
{
    if (machine.isTrial) EndTrial();
    for (size_t index = 0; index < trials.size(); ++index) {
        const Trial& trial = trials[index];
        const auto [site, cause] = machine.origins[trial.origin];
        if (!trial.ended) {
            Report("uninitialised", site, {},
                   cause + "; a scalar is read from there, and with another value the kernel does not run to its end",
                   trial.site);
            continue;
        }
        size_t number = 0;
        for (Region& region : machine.regions) TaintDifferences(region, ResultFile(index, number++), trial.origin);
    }
    trials.clear();
}
}  // namespace sim
