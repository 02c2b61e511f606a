// The simulated chip's state, which the parts of the runtime share.
#pragma once

#include <array>
#include <csignal>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <unordered_set>
#include <utility>

#include "opwright/blocks.h"
#include "opwright/platform.h"
#include "opwright/vector/rounding.h"
#include "ranges.h"

namespace sim {
constexpr int kPipes = 7, kMutexes = 32;
constexpr const char* kPipeNames[kPipes] = {"scalar", "vector", "MTE2", "MTE3", "MTE1", "cube", "FIX"};
constexpr const char* kSpaceNames[kSpaces] = {
    "the UB", "L1", "L0A", "L0B", "L0C", "the bias table", "the fixpipe buffer", "L0A_MX", "L0B_MX"};
constexpr int64_t kBytesForAScale = 16;  // the bytes of L0A that go with one of L0A_MX, and likewise for L0B
constexpr int64_t kFirstCube = 1 << 20;  // the index of the first cube core. A vector core's is its GetBlockIdx().
constexpr uint8_t kNeverWritten = 1;     // the origin of bytes that no instruction has read yet

// The shadow of a byte that has no defined bit.
constexpr uint16_t UndefinedFrom(uint8_t origin) { return origin << 8 | 0xFF; }
// The shadow of an element that one bit of a mask decides, from the shadow of that bit's byte.
constexpr uint16_t ShadowOfBit(uint16_t shadow, int bit) { return shadow >> bit & 1 ? shadow | 0xFF : 0; }

// It compares the items with themselves one place on, which compiles to a memcmp. `count` is at least 1.
template <typename T>
bool IsAllZero(const T* items, int64_t count)
{
    return !items[0] && std::equal(items + 1, items + count, items);
}

// Copies bytes with their shadows, and leaves `tainted` as it is.
inline void CopyRange(Bytes& to, int64_t at, const Bytes& from, int64_t first, int64_t size)
{
    std::copy_n(&from.data[first], size, &to.data[at]);
    std::copy_n(&from.shadow[first], size, &to.shadow[at]);
}

// For each pipe, the last of its instructions that is known to be complete.
using Clock = std::array<int64_t, kPipes>;

// The same for other cores, by their indices.
using Seen = std::map<int64_t, Clock>;

struct Access {
    int64_t order = 0;
    Pipe pipe = Pipe::S;
    const char* name = "";
    Site site;
    int member = 0;  // in a stamp, which core of the block made it
};

// An access in one word, since the UB has thousands of blocks: its order, and the number of its place in the code.
using Stamp = uint64_t;
Stamp StampOf(const Instruction& instruction);
Access AccessOf(Stamp stamp);

struct Buffer {
    bool IsFreed() const { return queue >= 0 && state == kFree; }

    int64_t address, size;
    Site site;
    Space space = Space::UB;
    int queue = -1;
    enum { kFree, kAllocated, kQueued, kDequeued } state = kFree;
    Site taken, freed;  // where it was last allocated, and last freed
    int32_t tag = 0;
    int event = -1;          // the pipe whose event it holds, from FreeTensor until it is allocated again
    Clock signal{};          // what its last EnQue or FreeTensor waited for
    int64_t turn = 0;        // when it was last made. A line that makes the same again gets the same buffer.
    bool isRetired = false;  // it was free when its pipe was reset
};

struct Queue {
    std::vector<int> buffers;
    std::deque<int> waiting;
    int depth;
    bool pooled;
    Pipe writer = Pipe::V;
    size_t cursor = 0;
};

struct Region;

struct Memory {
    int64_t size = 0;
    uint8_t* data = nullptr;       // none if it belongs to the other kind of core
    std::vector<uint8_t> storage;  // for all but the UB, which pointers reach
    std::vector<uint16_t> shadow;
    std::vector<Stamp> writes, reads[kPipes];  // the latest of each block. Those of a pipe begin with its first read.
    int64_t used = 0;                          // bytes
    int64_t room = 0;                          // for buffers. The arrays that the kernel declares lie above it.
};

// What a flag between cores brings: all that its senders knew to be complete, and the instructions that set it.
struct Arrival {
    Seen seen;
    std::vector<int64_t> orders;
    Site site;
};

// The flag of one fractal of L0C, by which Mmad and Fixpipe take turns.
struct UnitFlag {
    bool isSet = false;
    Clock signal{};  // of the instruction that last changed it
};

struct Core {
    bool IsCube() const { return index >= kFirstCube; }
    Memory& operator[](Space space) { return memories[int(space)]; }

    int64_t index, block;
    int member;                   // its place in `siblings`
    std::vector<Core*> siblings;  // the cores of its block: any cube core, and then the vector cores
    Registers registers;
    Bytes comparison;  // the compare register, which is empty until it is written
    Memory memories[kSpaces];
    Memory& ub = memories[int(Space::UB)];
    std::vector<Buffer> buffers;
    std::vector<Queue> queues;
    std::map<const void*, int64_t> arrays;  // their addresses, by their declarations
    int queued = 0;                         // buffers that belong to queues
    int events[kPipes] = {};
    int64_t barrier = 0, neededBarrier = 0;  // the orders of the latest written vector barrier, and the latest needed
    Clock issued{};                          // each pipe's last instruction
    Clock known[kPipes] = {};                // what each pipe's next instruction waits for
    std::map<std::array<int, 3>, std::deque<std::pair<Clock, Site>>> flags;
    enum Preset { kAbsent, kSet, kTaken } presets[kPresetFlags] = {};
    struct Mutex {
        int holder = -1;  // a pipe
        Clock released{};
    } mutexes[kMutexes];
    std::set<std::pair<Region*, int64_t>> cached;  // the lines in its data cache
    Seen seen;                                     // through flags and atomics
    // What one pipe alone has waited for, by the order of the wait. Each entry includes the one before it.
    std::map<int64_t, Seen> seenBy[kPipes];
    std::vector<UnitFlag> unitFlags;
    std::vector<uint8_t> locals;  // its __BLOCK_LOCAL__ variables, while another core runs
    int64_t fenced = 0;           // the order of the vector pipe at the latest asc_threadfence
};

// An access to a range of global memory. The map that holds it is keyed by the range's start.
struct Touch {
    int64_t end, core, epoch;
    bool atomic;
    Access access;
};
using Touches = std::map<int64_t, Touch>;

// One core's copy of a line of global memory. Its masks have a bit for each byte.
struct CachedLine {
    void Outdate(uint64_t bytes, int64_t core, int64_t epoch, const Access& access)
    {
        stale |= bytes;
        staleCore = core;
        staleEpoch = epoch;
        staleBy = access;
    }
    uint64_t dirty = 0, stale = 0;  // changed here, and changed in memory since the line was loaded
    int64_t dirtyEpoch = 0, staleEpoch = 0, staleCore = 0;
    Access dirtyBy, staleBy;
};
using CachedLines = std::map<std::pair<int64_t, int64_t>, CachedLine>;  // by their first byte and their core

// What the launches on one stream read, or write, since it was last awaited.
struct Pending {
    Ranges bytes;
    Site site;
};

struct Region {
    // A table is the tiling data or the description of a list, which kernels read as plain memory.
    enum Kind { kTensor, kTable, kDeviceAllocation, kTestAllocation } kind;
    std::string name;
    bool isOutput;
    int64_t itemSize, size;
    uint8_t* address;             // as the kernel sees it
    uint8_t* data;                // which is elsewhere if raw pointers must not reach it
    std::vector<uint8_t> origin;  // 0 for a defined byte
    bool isRead = false;
    Touches reads, writes, writtenLines;
    Touches earlierReads;  // by other cores, of bytes that a later core has read too
    CachedLines cached, leaving;
    std::map<std::pair<void*, bool>, Pending> pending;   // by the stream, and whether it writes
    std::map<std::pair<int64_t, bool>, Ranges> touched;  // by the core, likewise
    Site declared;                                       // if a program allocated it
};

struct Freed {
    uint8_t* address;
    int64_t size;
    Site declared, site;
};

struct Span {
    Region* region;
    int64_t begin, end;
};

// What lies in each 4 GiB of the address space.
enum class Zone : uint8_t { kHost, kGlobal, kLocal };
constexpr uintptr_t kZoneBytes = uintptr_t(1) << 32, kZones = 1 << 16;
extern Zone zones[kZones];
inline Zone ZoneOf(const void* pointer) { return zones[uintptr_t(pointer) / kZoneBytes % kZones]; }

// What a finding is about.
struct Place {
    std::string tensor;
    Site declared;                     // for a buffer or an allocation, whose name is on that line
    int64_t first = -1, last = -1;     // elements
    const Pattern* pattern = nullptr;  // if not all between those are meant
};

// An instruction as the timing model sees it. `log.py` has the same layout.
struct Logged {
    int32_t core, epoch, pipe, label;
    int32_t waits[kPipes];  // the order of the last instruction of each pipe that must be complete first
    int32_t peer;           // likewise, of another core
    int32_t repeats, width, rows, bytes;
    int32_t isIdle;  // it is meant for the other kind of core
};

struct Machine : fe::PlatFormInfos {
    static constexpr uint8_t garbage = 0xA5;  // what unwritten memory holds: tiny and negative as a float
    std::string folder;                       // of the job's files
    int64_t blocks, dynamicBytes = 0;
    BlockCores blockCores;
    bool autoSync, approximates, flushes, needsSpareUb, wholeCompares, countsThroughMask;
    bool logs, timingOnly;  // if it only times, an instruction touches one element, and nothing is checked
    bool describes;         // keeps what each core touches
    bool isTrial = false;   // see escapes.cpp
    std::unordered_set<std::string> offered;  // "instruction variant"
    std::list<Region> regions;
    std::deque<Freed> freed;
    uint8_t* workspace = nullptr;
    Core* core = nullptr;
    int64_t order = 0, epoch = 0;  // SyncAll starts an epoch
    uint64_t key = 0;
    std::map<std::string, int64_t> work;  // the repeats of each vector instruction
    int64_t barriers = 0;                 // between vector instructions, written or implied
    int64_t needlessBarriers = 0, fullBarriers = 0, ubUsed = 0, loneBuffers = 0;
    std::vector<Logged> log;
    Site latest;
    Pipe pipe = Pipe::S;                   // of the latest instruction
    const Instruction* threads = nullptr;  // the SIMT function that is running, which is told of each access
    void (*watchThread)(const void* pointer, int64_t size, bool writes, Site site) = nullptr;
    std::vector<std::pair<Site, std::string>> origins = {{}, {}};
};
extern Machine machine;
inline volatile std::sig_atomic_t isOutOfTime = false;
[[noreturn]] void StopAtTimeLimit();

std::string Format(const char* format, ...) __attribute__((format(printf, 1, 2)));
void Report(const char* kind, Site site, const Place& place, const std::string& text, Site other = {});
void WriteFindings(bool complete);
[[noreturn]] void Finish(bool complete = false);
uint8_t Origin(Site site, const std::string& text);

Local LocalAt(uint32_t exposed);  // from the low half of what Expose gave
Place PlaceOf(Local at, int64_t size);
void ReadItem(const Instruction& instruction, Local at, Bytes& into, int64_t index);
// Reports a race unless `earlier`, of the running core, is complete before `instruction` starts.
void Order(const Instruction& instruction, const Access& earlier, const char* verbs, Place (*place)(const void*),
           const void* subject);
bool HasPipe(Pipe pipe);  // whether the running core has it
// Whether the instruction is left to the block's other kind of core, as the vendor's headers leave it.
bool IsIdle(const Instruction& instruction, Local at);
void Log(const Instruction& instruction);
void LogWaits(const Instruction& instruction);
Logged& EntryOf(const Instruction& instruction);
void SaveLog();
void Join(Clock& into, const Clock& from);
Clock Signal(Pipe pipe);
void Await(Pipe pipe, const Clock& signal);
void CheckLeftovers();
void DropEvent(Buffer& buffer);
Local StartOf(int buffer);
void PointToDynamicMemory();  // that of the running core

uint8_t* MapUb();
void* MapStack(size_t size);  // for a coroutine, with a guard page at its low end
Region& MapRegion(Region wanted, const std::string& path, bool defined);
void UnmapRegion(const Region& region, Site site);
void Privatise(Region& region);  // so that this process's writes no longer reach its file
Region* RegionAround(const void* pointer);
const Freed* FreedAround(const void* pointer);
Place PlaceOf(const Span& span);
// The part of an access that lies inside its tensor. Any other part is a finding, after which WhollyInside ends the
// run.
Span Inside(const char* name, Site site, const void* pointer, int64_t size, const char* verb);
Span WhollyInside(const char* name, Site site, const void* pointer, int64_t size, const char* verb);
// An output whose shape the kernel decides. It shrinks to that shape, which is saved in `shapes.txt`.
struct Computed {
    Region* region;
    int64_t bytesOfTwo;  // elements, which may share a byte
};
void SettleShapes(Region& table, const std::vector<Computed>& outputs);
void CheckOutputs();
void SaveTouchedRanges();

// Whether no SyncAll, and no flag that the running core has seen, has followed that access.
bool IsConcurrent(int64_t core, int64_t epoch, const Access& access);
bool IsConcurrent(const Access& ofSibling);
bool ServesMatmul();  // whether vector cores hand their products to the cube core beside them
std::string CoreName(int64_t index);
void RunOn(Core& core);
void SwitchCoreLocals(Core* from, Core& to);
void Join(Seen& into, const Seen& from);
Arrival Sent(const char* name, Pipe pipe, Site site);  // an instruction that follows all that the pipe has been given
void Receive(const Arrival& arrival, const char* name, Pipe pipe, Site site);
void Meet(int64_t cores, Site site);  // waits for the first `cores` of the running core's kind
void SettleCoreFlags();               // at the end of a launch
void RequireAllAtOnce(const char* name, Site site);
void WaitUntil(const std::function<bool()>& holds, const char* name, Site site);
void GiveWay();
void GiveWayAtTimes();  // now and then, since the running core may be waiting in a loop for another
void ForgetSignals();
inline Access AccessOf(const Instruction& now) { return {now.order, now.pipe, now.name, now.site}; }
inline bool IsCached(const Instruction& now) { return now.pipe == Pipe::S && !now.passesCache; }
Touch TouchOf(const Instruction& now, const Span& span, bool atomic);
void Record(Touches& touches, int64_t begin, const Touch& touch);  // makes it the latest access to its range

template <typename Visit>
void EachOverlap(const Touches& touches, const Span& span, Visit visit)
{
    auto entry = touches.upper_bound(span.begin);
    if (entry != touches.begin()) --entry;
    for (; entry != touches.end() && entry->first < span.end; ++entry) {
        const Touch& touch = entry->second;
        const Span shared{span.region, std::max(entry->first, span.begin), std::min(touch.end, span.end)};
        if (shared.begin < shared.end && IsConcurrent(touch.core, touch.epoch, touch.access)) visit(touch, shared);
    }
}

void CheckDataCaches(const Instruction& now, const Span& span, bool writes);
void FinishFlushes();
void NoteOnStream(const Span& span, bool writes);
void CheckAwaited(const Span& span, bool writes, const char* action, Site site);
void JudgeEscapes();

extern bool watchesPointers;
constexpr const char* kCodeAddress = "@";  // the file of a Site whose line is an address in the program
uintptr_t InProgram(const void* pointer);  // the address that the program's file gives it
}  // namespace sim
