// The log from which a call's time is predicted: what each instruction moves or computes, and what it waits for.
#include <fstream>

#include "json.h"
#include "machine.h"

namespace sim {
namespace {
constexpr size_t kMostLogged = 1 << 25;

// Each instruction's name and line, by the addresses of its texts. It outlives the program's own static objects.
auto& labels = *new std::map<std::tuple<const char*, const char*, int>, int32_t>;
}  // namespace

Logged& EntryOf(const Instruction& instruction)
{
    static Logged unkept;
    if (machine.logs) return machine.log[instruction.order - 1];
    unkept = {};
    return unkept;
}

void Log(const Instruction& now)
{
    if (machine.log.size() == kMostLogged)
        Fail("endless-loop", now.site, "the call has more than %zu instructions, which is too many to time",
             kMostLogged);
    const int32_t label = labels.try_emplace({now.name, now.site.file, now.site.line}, labels.size()).first->second;
    const Core& core = *machine.core;
    const int64_t place = core.IsCube() || !machine.blockCores.cubes ? core.index : 2 * core.block + subBlock;
    machine.log.push_back({int32_t(place), int32_t(machine.epoch), int32_t(now.pipe), label});
    EntryOf(now).isIdle = !HasPipe(now.pipe);
    EntryOf(now).waits[int(Pipe::S)] = machine.core->issued[int(Pipe::S)];  // the scalar pipe issues in order
    LogWaits(now);
}

void LogWaits(const Instruction& now)
{
    int32_t* waits = EntryOf(now).waits;
    for (int pipe = 0; pipe < kPipes; ++pipe)
        waits[pipe] = std::max<int64_t>(waits[pipe], machine.core->known[int(now.pipe)][pipe]);
}

void SaveLog()
{
    if (!machine.logs) return;
    std::ofstream(machine.folder + "/log.bin")
        .write(reinterpret_cast<const char*>(machine.log.data()), machine.log.size() * sizeof(Logged));
    std::vector<std::string> texts(labels.size());
    for (const auto& [key, label] : labels) {
        const auto [name, file, line] = key;
        texts[label] = "[" + Quoted(name) + ", " + Quoted(file) + ", " + std::to_string(line) + "]";
    }
    int64_t footprint = 0, writable = 0;
    for (const Region& region : machine.regions) {
        if (region.isRead && region.name != "workspace") footprint += region.size;
        if (region.isOutput || region.name == "workspace" || !region.writes.empty()) writable += region.size;
    }
    std::ofstream facts(machine.folder + "/log.json");
    facts << "{\"blocks\": " << machine.blocks << ", \"ub_bytes\": " << machine.ubUsed
          << ", \"input_bytes\": " << footprint << ", \"output_bytes\": " << writable
          << ", \"needless_barriers\": " << machine.needlessBarriers << ", \"full_barriers\": " << machine.fullBarriers
          << ", \"lone_buffers\": " << machine.loneBuffers << ", \"labels\": [";
    for (const std::string& text : texts) facts << (&text == texts.data() ? "" : ", ") << text;
    facts << "]}";
}
}  // namespace sim
