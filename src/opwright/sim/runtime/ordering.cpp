// What happens before what, on one core. Each pipe has a vector clock, which flags, queues and barriers advance.
#include "machine.h"

namespace sim {
namespace {
constexpr int kUsersMutexes = 28;

Core::Mutex& MutexOf(int id, Site site)
{
    if (id >= kMutexes) Fail("bad-parameter", site, "the mutex's ID is %d, but must be below %d", id, kMutexes);
    return machine.core->mutexes[id];
}
}  // namespace

void Join(Clock& into, const Clock& from)
{
    for (int pipe = 0; pipe < kPipes; ++pipe) into[pipe] = std::max(into[pipe], from[pipe]);
}

Instruction::Instruction(const char* name, Pipe pipe, Site site)
    : name(name), pipe(pipe), site(site.line ? site : machine.latest), order(++machine.order)
{
    Core& core = *machine.core;
    machine.latest = this->site;
    machine.pipe = pipe;
    if (isOutOfTime) StopAtTimeLimit();
    Join(core.known[int(pipe)], core.known[int(Pipe::S)]);  // the scalar pipe issues every instruction
    if (machine.logs) Log(*this);
    core.issued[int(pipe)] = order;
}

Instruction::Instruction(const char* name, Site site, const Instruction& whole)
    : name(name), pipe(whole.pipe), site(site), order(whole.order)
{
    machine.latest = site;
}

bool HasPipe(Pipe pipe) { return machine.core->IsCube() ? pipe != Pipe::V : pipe <= Pipe::MTE3; }

Clock Signal(Pipe pipe)
{
    Clock signal = machine.core->known[int(pipe)];
    Join(signal, machine.core->known[int(Pipe::S)]);
    signal[int(pipe)] = machine.core->issued[int(pipe)];
    return signal;
}

void Await(Pipe pipe, const Clock& signal) { Join(machine.core->known[int(pipe)], signal); }

void Barrier(Pipe pipe)
{
    if (pipe == Pipe::V) {
        ++machine.barriers;
        ++machine.needlessBarriers;  // until an instruction needs it
        machine.core->barrier = machine.core->issued[int(pipe)];
    }
    Await(pipe, Signal(pipe));
}

void BarrierAll()
{
    ++machine.fullBarriers;
    Await(Pipe::S, machine.core->issued);
}

void Order(const Instruction& now, const Access& earlier, const char* verbs, Place (*place)(const void*),
           const void* subject)
{
    Core& core = *machine.core;
    const bool vectors = now.pipe == Pipe::V && earlier.pipe == Pipe::V;
    if (vectors && earlier.order > core.neededBarrier && earlier.order <= core.barrier) {
        --machine.needlessBarriers;
        core.neededBarrier = core.barrier;
    }
    if (earlier.order <= core.known[int(now.pipe)][int(earlier.pipe)] || earlier.order == now.order) return;
    const bool same = now.pipe == earlier.pipe, scalar = now.pipe == Pipe::S || earlier.pipe == Pipe::S;
    if (same && scalar) return;
    if (machine.autoSync && (vectors || scalar)) {
        if (vectors) {
            ++machine.barriers;
            core.known[int(Pipe::V)][int(Pipe::V)] = now.order - 1;
        } else {
            Await(now.pipe, Signal(earlier.pipe));
        }
        return LogWaits(now);
    }
    Report("race", now.site, place(subject),
           Format(verbs, now.name, kPipeNames[int(now.pipe)], earlier.name, kPipeNames[int(earlier.pipe)]),
           earlier.site);
}

void SetFlag(Pipe from, Pipe to, int id, Site site)
{
    if (id < 0 || id > 7) Report("bad-parameter", site, {}, Format("the event ID is %d, but must be from 0 to 7", id));
    if (!HasPipe(from) || !HasPipe(to)) return;
    machine.core->flags[{int(from), int(to), id}].emplace_back(Signal(from), site);
}

void WaitFlag(Pipe from, Pipe to, int id, Site site)
{
    if (!HasPipe(from) || !HasPipe(to)) return;
    auto& set = machine.core->flags[{int(from), int(to), id}];
    if (set.empty() && from == Pipe::M && to == Pipe::MTE1 && unsigned(id) < kPresetFlags) {
        Core::Preset& preset = machine.core->presets[id];
        if (preset == Core::kSet) {
            preset = Core::kTaken;
            return;
        }
    }
    if (set.empty()) {
        Fail("deadlock", site, "the %s pipe waits for flag %d of the %s pipe, which is not set", kPipeNames[int(to)],
             id, kPipeNames[int(from)]);
    }
    Await(to, set.front().first);
    set.pop_front();
}

void PresetFlags()
{
    for (Core::Preset& preset : machine.core->presets) preset = std::max(preset, Core::kSet);
}

void AwaitPresetFlags()
{
    for (int id = 0; id < kPresetFlags; ++id) {
        if (std::exchange(machine.core->presets[id], Core::kAbsent) == Core::kTaken)
            WaitFlag(Pipe::M, Pipe::MTE1, id, machine.latest);
    }
}

int TakeMutex(Site site)
{
    const int id = __builtin_ctz(~Settings().takenMutexes);
    if (id >= kUsersMutexes) Fail("bad-parameter", site, "all %d of the mutexes are taken", kUsersMutexes);
    Settings().takenMutexes |= 1U << id;
    return id;
}

void Lock(Pipe pipe, int id, Site site)
{
    Core::Mutex& mutex = MutexOf(id, site);
    if (mutex.holder >= 0)
        Fail("deadlock", site, "Lock waits for ever for mutex %d, which the %s pipe has not unlocked", id,
             kPipeNames[mutex.holder]);
    mutex.holder = int(pipe);
    Await(pipe, mutex.released);
}

void Unlock(Pipe pipe, int id, Site site)
{
    Core::Mutex& mutex = MutexOf(id, site);
    if (mutex.holder != int(pipe))
        Report("queue-misuse", site, {},
               Format("the %s pipe unlocks mutex %d, which it has not locked", kPipeNames[int(pipe)], id));
    mutex = {-1, Signal(pipe)};
}
}  // namespace sim
