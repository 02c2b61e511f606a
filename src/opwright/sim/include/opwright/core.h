// What the Ascend C headers ask of the simulator's runtime: checked memory, ordering, queues and findings.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

inline int64_t block_idx, block_num;  // the language's built-in variables, set for the running core

namespace sim {

constexpr int64_t kBlock = 32;    // bytes in a data block
constexpr int64_t kRepeat = 256;  // bytes that a vector instruction takes in one repeat

// A line of the author's source. As a default argument, Here() gives the caller's.
struct Site {
    const char* file = "";
    int line = 0;
    static Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return {file, line}; }
};
Site SiteAt(const void* code);  // of the call that returns there
#define SIM_SITE ::sim::Site site = ::sim::Site::Here()

// A template parameter that is a configuration. The build asks for the second form where GCC 12 crashes on the first.
#ifdef SIM_OPTIONS_BY_VALUE
#define SIM_OPTION(Type) Type
#else
#define SIM_OPTION(Type) const Type&
#endif

// A vector core has the first four. A cube core has all but V.
enum class Pipe { S, V, MTE2, MTE3, MTE1, M, FIX };

// A core's memories. A vector core has the unified buffer (UB), and a cube core has the rest.
enum class Space { UB, L1, L0A, L0B, L0C, BT, FB, L0AScales, L0BScales };
constexpr int kSpaces = 9;
// The 910s keep this many bytes at the end of L1, in every type of kernel. GetCoreMemSize leaves out twice as much.
constexpr int64_t kL1ForMessages = 128;

// A place in one of a core's memories, and the buffer that it was derived from, which says which memory.
struct Local {
    int buffer = -1;
    int64_t address = 0;
    int64_t itemSize = 1;
    Local operator+(int64_t bytes) const { return {buffer, address + bytes, itemSize}; }
};

// Bytes on their way through an instruction. The shadow of a byte has its undefined bits in the low half, and in the
// high half the number of the place that they came from.
struct Bytes {
    std::vector<uint8_t> data;
    std::vector<uint16_t> shadow;
    bool tainted = false;  // whether any shadow may be set

    Bytes() = default;
    explicit Bytes(int64_t size);
    int64_t Size() const { return static_cast<int64_t>(data.size()); }
    template <typename T>
    T Get(int64_t index) const
    {
        T value;
        std::memcpy(static_cast<void*>(&value), data.data() + index * sizeof(T), sizeof(T));
        return value;
    }
    template <typename T>
    void Set(int64_t index, T value)
    {
        std::memcpy(data.data() + index * sizeof(T), &value, sizeof(T));
    }
    uint16_t ShadowOf(int64_t index, int64_t itemSize) const;  // 0 if all of that element is defined
    void Taint(int64_t index, int64_t itemSize, uint16_t cause);
    void CopyItem(int64_t index, const Bytes& source, int64_t sourceIndex, int64_t itemSize);
    void Inherit(const Bytes& source, int64_t sourceItemSize, int64_t itemSize);  // element by element
    // Likewise, but only from each element's lowest undefined bit upwards, as a carry goes.
    void InheritUpwards(const Bytes& source, int64_t itemSize);
};

// The lanes that a vector instruction touches.
struct Lanes {
    bool counted;  // the first `count` lanes, or else `mask` in each of `count` repeats
    int64_t count;
    uint64_t mask[2];
    int64_t leading;  // if not negative, the mask is this many lanes from the first
    int64_t mostRepeats = 255;

    bool IsCount() const { return counted && leading < 0; }  // given as a count, and not through the mask

    // Each leaves the mask register as the chip's instruction does. Without `setMask`, the lanes come from there.
    static Lanes First(int64_t count, bool setMask = true);
    static Lanes Masked(bool setMask, uint64_t mask, int64_t repeats);
    static Lanes Masked(bool setMask, const uint64_t* mask, int64_t repeats);
};

// Lanes that are read before any of them is written: one repeat, or all of a plain count.
struct Batch {
    struct Run {
        int64_t first, count;
    };
    int64_t repeat, width;  // `width` lanes make a full repeat
    std::vector<Run> runs;
    int64_t Count() const;
    int64_t Lane(int64_t index) const;  // within the repeat, of the index-th active lane
};

struct Strided {
    Local at;
    int64_t blockStride = 1, repeatStride = -1;  // in blocks; by default each repeat follows the last
    enum Role { kSource, kSecondSource, kDestination } role = kSource;
};

// An integer as a parameter of the narrow type T holds it. A value that does not fit is a finding.
void ReportNarrowed(const char* parameter, int64_t given, int64_t kept, Site site);
template <typename T>
T Narrowed(const char* parameter, int64_t given, Site site)
{
    if (T(given) != given) ReportNarrowed(parameter, given, T(given), site);
    return T(given);
}
#define SIM_NARROWED(field) field(::sim::Narrowed<decltype(this->field)>(#field, field, site))

// How a write to global memory combines with what is there. The first four are numbered as the vendor's enAtomic is.
// kWholeStore is a store that others may poll. Unlike an update, it does not commute with other writes.
constexpr int kNotAtomic = 0, kAtomicAdd = 1, kAtomicMax = 2, kAtomicMin = 3, kWholeStore = -1;
using Combine = void (*)(uint8_t* into, const uint8_t* from, int64_t bytes, int operation);

// One instruction on one pipe. All of its accesses go through here, and are checked.
class Instruction {
public:
    Instruction(const char* name, Pipe pipe, Site site);
    Instruction(const char* name, Site site, const Instruction& whole);  // a part of that, with no order of its own

    void Takes(const std::string& variant) const;  // a dtype, or a combination, that the chip must list for it
    bool Offers(const std::string& variant) const;
    void Require(bool holds, const char* parameter, int64_t value, const char* rule) const;
    void Aligned(Local at, int64_t multiple = kBlock) const;
    void WholeUnits(int64_t count, int64_t itemSize, int64_t multiple, Local at) const;  // reports a dropped tail
    uint16_t Garbage(const char* what) const;  // a shadow for bytes that this instruction leaves undefined

    std::vector<Batch> Split(const Lanes& lanes, int64_t widestItem, bool byRepeat = false) const;
    Bytes Read(const Strided& operand, const Batch& batch) const;
    void Write(const Strided& operand, const Batch& batch, const Bytes& bytes) const;
    Bytes Read(Local at, int64_t size) const;
    void Write(Local at, const Bytes& bytes) const;
    Bytes Read(const void* global, int64_t size) const;
    void Write(void* global, const Bytes& bytes, Combine atomic = nullptr) const;
    void WriteAtomically(void* global, const Bytes& bytes, bool keepsUndefined = false) const;
    void Escapes(Bytes& bytes) const;  // they go on into C++, where no shadow can follow

    const char* const name;
    const Pipe pipe;
    const Site site;
    const int64_t order;
    const char* dtype = "";    // of its sources, where that bears on its rules
    int sibling = -1;          // the core of the same block whose memory it uses, if its own core lacks that memory
    bool passesCache = false;  // a scalar access that goes straight to global memory, and is atomic
};

// The result of a core's latest reduction.
struct Reduced {
    Bytes value;  // empty before the first
    int64_t index = 0;
};

// The two loops around each copy in loop mode. Strides are in bytes.
struct CopyLoops {
    struct Loop {
        int64_t count = 1, sourceStride = 0, destinationStride = 0;
    } inner, outer;
};

// The image that LoadData cuts windows from, and how it repeats them.
struct ImageSettings {
    int64_t height = 0, width = 0, left = 0, right = 0, top = 0, bottom = 0;
    uint32_t padding = 0;  // an element's bits
    int64_t boundary = 0;
    int64_t repeats = 1, repeatStride = 0, destinationStride = 0;
    bool repeatsAlongWidth = false;
};

struct CubeSettings {
    ImageSettings image;
    bool usesHf32 = false, tiesHf32ToZero = false;
    uint64_t scale = 0;  // these are for a DataCopy out of L0C
    Local scales;
    int64_t matrices = 1, sourceMatrixStride = 0, destinationMatrixStride = 0;
};

// A core's settings, which instructions read.
struct Registers {
    bool counting = false;
    uint64_t mask[2] = {~0ULL, ~0ULL};
    int atomic = kNotAtomic;
    Combine combine = nullptr;  // in the dtype that SetAtomic named, whatever a copy's is
    float deqScale = 1;
    bool pads = false;  // whether SetPadValue has given `padding`
    uint64_t padding = 0;
    Reduced sum, extreme;
    void* pipe = nullptr;
    uint64_t control = 1ULL << 60 | 1ULL << 48;  // see control.h
    CopyLoops loops[2];                          // out of the UB, and into it
    uint16_t merged[4] = {};                     // of each run, by the latest MrgSort
    int64_t gathered = 0;                        // elements, by the latest GatherMask
    uint32_t takenMutexes = 0;
    int64_t squeezed = 0;  // bytes
    CubeSettings cube;
};
Registers& Settings();
void SetLeadingMask(int64_t lanes);

uint8_t* Workspace();
bool IsTimingOnly();
int64_t IssuedInstructions();
bool ApproximatesReciprocals();
bool FlushesSubnormals();
const char* InternedName(const char* name, const char* suffix);  // the two joined, in memory that is never freed
bool IsArchitecture2201();
uint64_t TilingKey();
void SetTilingKey(uint64_t key);
void ReadsTilingAs(const void* marker);
void SyncCores(Site site, bool ofOneKind = true);
void SyncCoresInSoftware(const void* counters, Local copy, int64_t usedCores, Site site);
void FlushCacheLine(const void* global);
void FlushDataCache();
void Barrier(Pipe pipe);
void BarrierAll();
void SetFlag(Pipe from, Pipe to, int id, Site site);
void WaitFlag(Pipe from, Pipe to, int id, Site site);
// On a cube core, a TPipe sets the first flags from M to MTE1 when it starts, and waits for them when it ends.
constexpr int kPresetFlags = 3;
void PresetFlags();
void AwaitPresetFlags();

int TakeMutex(Site site);
void Lock(Pipe pipe, int id, Site site);
void Unlock(Pipe pipe, int id, Site site);

// The part of a memory that a TBufPool hands out.
struct Pool {
    int64_t address = 0, size = 0, used = 0;
};

Space SpaceOf(Local at);
Local NewBuffer(int64_t size, Site site, Pool* pool = nullptr, Space space = Space::UB);
Pool NewPool(int64_t size, Site site, Pool* parent, const Pool* shared, Space space);
Local SpareUb(Site site);  // all that no buffer has taken
int32_t& UserTag(Local at);
Local BufferAt(int64_t address, int64_t size, Site site, Space space = Space::UB);
// As BufferAt, but cut at the end of the memory. ATVOSS declares tensors that run past that, and uses only their start.
Local ViewAt(int64_t address, int64_t size, Site site, Space space = Space::UB);
void ForgetBuffers();
int64_t BytesFrom(Local at);  // to the end of its buffer
uint8_t* Expose(Local at);    // a raw pointer
Local LocalThrough(const char* name, Site site, const void* pointer, int64_t size, const char* verb);  // or else fails
void RequireWatchedPointers();  // or else ends this run, and asks for another build
void NeedsSpareUb(Site site);

int NewQueue(int buffers, int64_t size, int depth, Site site, Pool* pool, Space space);
int QueueOver(const std::vector<Local>& buffers, int depth, bool isPooled, Site site);
Local Alloc(int queue, Pipe writer, Site site);
void EnQue(int queue, Local tensor, Pipe writer, Site site);
Local DeQue(int queue, Pipe reader, Site site);
void Free(int queue, Local tensor, Pipe reader, Site site);
void FreeEvents(int queue);
int Queued(int queue);
int Idle(int queue);

// Ends the simulation with a finding.
[[noreturn]] void Fail(const char* kind, Site site, const char* format, ...) __attribute__((format(printf, 3, 4)));

[[noreturn]] void RunJob(void (*kernel)(uint8_t** arguments));  // on the tensors of an operator's call
}  // namespace sim
