// The simulated chip's state, which the parts of the runtime share.
#pragma once

#include <array>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <unordered_set>

#include "opwright/core.h"
#include "opwright/platform.h"

namespace sim {
constexpr int kPipes = 4;
constexpr const char* kPipeNames[kPipes] = {"scalar", "vector", "MTE2", "MTE3"};
constexpr uint8_t kNeverWritten = 1;  // the origin of bytes that no instruction has read yet

// For each pipe, the last of its instructions that is known to be complete.
using Clock = std::array<int64_t, kPipes>;

struct Access {
    int64_t order = 0;
    Pipe pipe = Pipe::S;
    const char* name = "";
    Site site;
};

struct Buffer {
    int64_t address, size;
    Site site;
    int queue = -1;
    enum { kFree, kAllocated, kQueued, kDequeued } state = kFree;
    Site taken;  // where it was last allocated
    int32_t tag = 0;
    int event = -1;  // the pipe whose event it holds, from FreeTensor until it is allocated again
    Clock signal{};  // what its last EnQue or FreeTensor waited for
};

struct Queue {
    std::vector<int> buffers;
    std::deque<int> waiting;
    int depth;
    bool pooled;
    Pipe writer = Pipe::V;
    size_t cursor = 0;
};

struct Core {
    int64_t index;
    Registers registers;
    Bytes comparison;  // the compare register, which is empty until it is written
    std::vector<uint8_t> ub;
    std::vector<uint16_t> shadow;
    struct Block {
        Access write, reads[kPipes];
    };
    std::vector<Block> blocks;
    std::vector<Buffer> buffers;
    std::vector<Queue> queues;
    int64_t used = 0;  // bytes
    int queued = 0;    // buffers that belong to queues
    int events[kPipes] = {};
    int64_t barrier = 0, neededBarrier = 0;  // the vector instructions before the last written barrier, and needed one
    Clock issued{};                          // each pipe's last instruction
    Clock known[kPipes] = {};                // what each pipe's next instruction waits for
    std::map<std::array<int, 3>, std::deque<std::pair<Clock, Site>>> flags;
};

// An access to a range of global memory. The map that holds it is keyed by the range's start.
struct Touch {
    int64_t end, core, epoch;
    bool atomic;
    Access access;
};
using Touches = std::map<int64_t, Touch>;

struct Region {
    std::string name;
    bool isOutput;
    int64_t itemSize, size;
    uint8_t* data;
    std::vector<uint8_t> origin;  // 0 for a defined byte
    Touches reads, writes, cachedLines;
    Touches earlierReads;  // by other cores, of bytes that a later core has read too
    Site declared;         // if a program allocated it
};

// What a finding is about.
struct Place {
    std::string tensor;
    Site declared;                  // for a buffer or an allocation, whose name is on that line
    int64_t first = -1, last = -1;  // elements
};

// An instruction as the timing model sees it. `log.py` has the same layout.
struct Logged {
    int32_t core, epoch, pipe, label;
    int32_t waits[kPipes];  // the order of the last instruction of each pipe that must be complete first
    int32_t repeats, width, rows, bytes;
};

struct Machine : fe::PlatFormInfos {
    std::string folder;  // of the job's files
    int64_t blocks;
    bool autoSync, approximates, flushes, needsSpareUb, wholeCompares, countsThroughMask;
    bool logs, skims;  // when it skims, an instruction touches one element, and nothing is judged
    uint8_t garbage;
    std::unordered_set<std::string> offered;  // "instruction variant"
    std::list<Region> regions;
    uint8_t* workspace = nullptr;
    Core* core = nullptr;
    int64_t order = 0, epoch = 0;  // SyncAll starts an epoch
    uint64_t key = 0;
    std::map<std::string, int64_t> work;  // the repeats of each vector instruction
    int64_t barriers = 0;                 // between vector instructions, written or implied
    int64_t needlessBarriers = 0, fullBarriers = 0, ubUsed = 0, loneBuffers = 0;
    std::vector<Logged> log;
    Site latest;
    std::vector<std::pair<Site, std::string>> origins = {{}, {}};
};
extern Machine machine;

std::string Format(const char* format, ...) __attribute__((format(printf, 1, 2)));
void Report(const char* kind, Site site, const Place& place, const std::string& text, Site other = {});
void WriteFindings(bool complete);
[[noreturn]] void Finish(bool complete = false);
uint8_t Origin(Site site, const std::string& text);

Local LocalAt(uint32_t exposed);  // from the low half of what Expose gave
Place PlaceOf(Local at, int64_t size);
// Reports a race unless `earlier`, of the running core, is complete before `instruction` starts.
void Order(const Instruction& instruction, const Access& earlier, const char* verbs, Place (*place)(const void*),
           const void* subject);
void Log(const Instruction& instruction);
void LogWaits(const Instruction& instruction);
Logged& EntryOf(const Instruction& instruction);
void SaveLog();
Clock Signal(Pipe pipe);
void Await(Pipe pipe, const Clock& signal);
void CheckLeftovers();
Region& MapRegion(const std::string& name, const std::string& path, int64_t size, int64_t itemSize, bool defined,
                  bool isOutput);
bool UnmapRegion(const void* data);
void CheckOutputs();
}  // namespace sim
