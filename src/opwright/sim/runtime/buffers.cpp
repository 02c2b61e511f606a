// A core's buffers and queues.
#include "machine.h"
#include "opwright/vector/rounding.h"
#include "opwright/static_arrays.h"

namespace sim {
namespace {
constexpr int64_t kSelectScratch = 8 * 1024;
constexpr int kMostBuffers = 64, kEvents = 8;

int64_t turns = 0;

Queue& QueueOf(int queue, Site site)
{
    if (queue < 0) Fail("queue-misuse", site, "this queue has had no InitBuffer");
    return machine.core->queues[queue];
}

Local Start(int buffer) { return {buffer, machine.core->buffers[buffer].address}; }

// What an earlier tile left in a buffer is garbage to the next. A constant that Duplicate or Fill put there may be
// meant to stay, and another core may have written there ahead of this one.
void ForgetContents(const Buffer& buffer)
{
    Memory& memory = (*machine.core)[buffer.space];
    Stamp stamp = 0;
    bool stays = false;
    for (int64_t at = buffer.address; memory.data && at < buffer.address + buffer.size; at += kBlock) {
        if (std::exchange(stamp, memory.writes[at / kBlock]) != memory.writes[at / kBlock]) {
            const Access write = AccessOf(stamp);
            stays = !std::strcmp(write.name, "Duplicate") || !std::strcmp(write.name, "Fill") ||
                    (stamp && write.member != machine.core->member);
        }
        if (!stays) std::fill_n(&memory.shadow[at], kBlock, kNeverWritten << 8 | 0xFF);
    }
}

void CheckRoom(int64_t needed, Site site, const Pool* pool, Space space = Space::UB)
{
    const int64_t room = pool ? pool->size : (*machine.core)[space].room;
    if (!pool && space == Space::L1 && needed > room && needed <= machine.l1Size) {  // so the kernel can go on
        return Report(
            "ub-overflow", site, {},
            Format("the buffers need %lld bytes, but L1 has %lld, since its end is kept for messages between cores",
                   (long long)needed, (long long)room));
    }
    if (needed > room) {
        Fail("ub-overflow", site, "the buffers need %lld bytes, but %s has %lld", (long long)needed,
             pool ? "their pool" : kSpaceNames[int(space)], (long long)room);
    }
}

void DropEvent(Buffer& buffer)
{
    if (buffer.event >= 0) --machine.core->events[buffer.event];
    buffer.event = -1;
}

Buffer& Held(int queue, Local tensor, const char* call, Site site)
{
    QueueOf(queue, site);
    if (tensor.buffer < 0 || machine.core->buffers[tensor.buffer].queue != queue) {
        Fail("queue-misuse", site, "%s is given a tensor that is not from this queue", call);
    }
    return machine.core->buffers[tensor.buffer];
}
}  // namespace

Local BufferAt(int64_t address, int64_t size, Site site, Space space)
{
    CheckRoom(address + size, site, nullptr, space);
    auto& buffers = machine.core->buffers;
    for (size_t known = 0; known < buffers.size(); ++known) {
        Buffer& same = buffers[known];
        if (same.address != address || same.size != size || same.site.line != site.line || same.space != space || !size)
            continue;
        if (same.isRetired) same = {address, size, site, space};
        if (same.queue < 0) return same.turn = ++turns, Start(known);
    }
    buffers.push_back({address, size, site, space});
    buffers.back().turn = ++turns;
    return Start(buffers.size() - 1);
}

Local ViewAt(int64_t address, int64_t size, Site site, Space space)
{
    const int64_t left = (*machine.core)[space].room - address;
    return BufferAt(address, left > 0 ? std::min(size, left) : size, site, space);
}

Local NewBuffer(int64_t size, Site site, Pool* pool, Space space)
{
    const Pool taken = NewPool(size, site, pool, nullptr, space);
    return BufferAt(taken.address, taken.size, site, space);
}

Pool NewPool(int64_t size, Site site, Pool* parent, const Pool* shared, Space space)
{
    Pool borrowed = shared ? Pool{shared->address, shared->size} : Pool{};
    if (shared) parent = &borrowed;
    int64_t& used = parent ? parent->used : (*machine.core)[space].used;
    const Pool taken{(parent ? parent->address : 0) + used, (size + kBlock - 1) / kBlock * kBlock};
    CheckRoom(used += taken.size, site, parent, space);
    if (space == Space::UB) machine.ubUsed = std::max(machine.ubUsed, taken.address + taken.size);
    return taken;
}

Local SpareUb(Site site)
{
    return BufferAt(machine.core->ub.used, machine.core->ub.room - machine.core->ub.used, site);
}

// The arrays grow down from the UB's end. In a thread a gap lies between them, so that an overrun meets no buffer.
uint8_t* StaticMemory(const void* declaration, int64_t size, Site site)
{
    if (!machine.core) Fail("unsupported", site, "a variable in the UB must be declared within a function");
    Core& core = *machine.core;
    if (!core.arrays.count(declaration)) {
        const int64_t taken = RoundUp(size, kBlock) + (machine.threads ? kBlock : 0);
        CheckRoom(std::max(core.ub.used, machine.dynamicBytes) + taken, site, nullptr);
        core.buffers.push_back(
            {core.arrays[declaration] = core.ub.room -= taken, machine.threads ? size : taken, site});
        core.buffers.back().turn = ++turns;
    }
    return Expose({-1, core.arrays[declaration]});
}

namespace {
std::map<void*, Site>& DynamicPointers()
{
    static std::map<void*, Site> pointers;  // a program may add to it while it is initialised
    return pointers;
}
}  // namespace

void* FollowDynamicMemory(void* pointer, Site site)
{
    DynamicPointers().emplace(pointer, site);
    return machine.core ? Expose(BufferAt(0, machine.dynamicBytes, site)) : nullptr;
}

void PointToDynamicMemory()
{
    for (const auto& [pointer, site] : DynamicPointers()) {
        if (machine.dynamicBytes) BufferAt(0, machine.dynamicBytes, site);
        *static_cast<void**>(pointer) = machine.core->ub.data;
    }
}

Local LocalAt(uint32_t exposed)
{
    const Core& core = *machine.core;
    const int64_t address = uint32_t(exposed - reinterpret_cast<uintptr_t>(core.ub.data));
    int found = -1;  // the latest buffer there, and one in use before one that is freed, since pools may share memory
    const auto rank = [&](int id) { return std::pair(!core.buffers[id].IsFreed(), core.buffers[id].turn); };
    for (int id = core.buffers.size() - 1; id >= 0; --id) {
        const Buffer& buffer = core.buffers[id];
        if (buffer.space != Space::UB || address < buffer.address || address >= buffer.address + buffer.size) continue;
        if (found < 0 || rank(id) > rank(found)) found = id;
    }
    return {found, address};
}

int32_t& UserTag(Local at)
{
    if (at.buffer < 0) Fail("queue-misuse", machine.latest, "a tensor that has no buffer has no tag");
    return machine.core->buffers[at.buffer].tag;
}

void ForgetBuffers()
{
    machine.core->queued = 0;
    for (Memory& memory : machine.core->memories) memory.used = 0;
    for (Buffer& buffer : machine.core->buffers) DropEvent(buffer), buffer.isRetired = buffer.IsFreed();
}

int64_t BytesFrom(Local at)
{
    if (at.buffer < 0) return 0;
    const Buffer& buffer = machine.core->buffers[at.buffer];
    return buffer.address + buffer.size - at.address;
}

void NeedsSpareUb(Site site)
{
    const int64_t spare = machine.core->ub.room - machine.core->ub.used;
    if (machine.needsSpareUb && spare < kSelectScratch) {
        Report("ub-overflow", site, {},
               Format("Select in this mode needs 8 KiB of the UB left free, but %lld bytes are", (long long)spare));
    }
}

int NewQueue(int count, int64_t size, int depth, Site site, Pool* pool, Space space)
{
    std::vector<Local> buffers;
    for (int made = 0; made < count; ++made) buffers.push_back(NewBuffer(size, site, pool, space));
    return QueueOver(buffers, depth, pool != nullptr, site);
}

int QueueOver(const std::vector<Local>& buffers, int depth, bool isPooled, Site site)
{
    Core& core = *machine.core;
    const int count = buffers.size();
    Queue queue{{}, {}, depth ? depth : count, isPooled};  // the in-place forms, with depth 0, have no list to fill
    for (const Local& buffer : buffers) {
        queue.buffers.push_back(buffer.buffer);
        core.buffers[buffer.buffer].queue = core.queues.size();
    }
    core.queues.push_back(queue);
    if (!isPooled && (core.queued += count) > kMostBuffers) {
        Report("bad-parameter", site, {}, Format("the queues have %d buffers, but a kernel may have 64", core.queued));
    }
    return core.queues.size() - 1;
}

Local Alloc(int number, Pipe writer, Site site)
{
    Queue& queue = QueueOf(number, site);
    queue.writer = writer;
    machine.loneBuffers += queue.buffers.size() == 1 && queue.cursor > 0;
    for (size_t turn = 0; turn < queue.buffers.size(); ++turn) {
        const int id = queue.buffers[queue.cursor++ % queue.buffers.size()];
        Buffer& buffer = machine.core->buffers[id];
        if (buffer.state != Buffer::kFree) continue;
        buffer.state = Buffer::kAllocated, buffer.taken = site;
        Await(writer, buffer.signal), DropEvent(buffer);
        if (!machine.skims) ForgetContents(buffer);
        return Start(id);
    }
    Fail("deadlock", site, "AllocTensor waits for ever, because none of the queue's %zu buffers has been freed",
         queue.buffers.size());
}

void EnQue(int number, Local tensor, Pipe writer, Site site)
{
    Buffer& buffer = Held(number, tensor, "EnQue", site);
    Queue& queue = QueueOf(number, site);
    if (buffer.state == Buffer::kFree || buffer.state == Buffer::kQueued) {
        Fail("queue-misuse", site, "EnQue is given a tensor that is %s",
             buffer.state == Buffer::kFree ? "freed" : "already in the queue");
    }
    if (int(queue.waiting.size()) >= queue.depth) {
        Report("queue-misuse", site, PlaceOf(tensor, 0),
               Format("EnQue finds the queue full, since its depth is %d", queue.depth));
    }
    buffer.state = Buffer::kQueued, buffer.signal = Signal(writer);
    queue.waiting.push_back(tensor.buffer);
}

Local DeQue(int number, Pipe reader, Site site)
{
    Queue& queue = QueueOf(number, site);
    if (queue.waiting.empty()) Fail("deadlock", site, "DeQue waits for ever, because the queue is empty");
    const int id = queue.waiting.front();
    queue.waiting.pop_front();
    machine.core->buffers[id].state = Buffer::kDequeued;
    Await(reader, machine.core->buffers[id].signal);
    return Start(id);
}

void Free(int number, Local tensor, Pipe reader, Site site)
{
    Buffer& buffer = Held(number, tensor, "FreeTensor", site);
    if (buffer.state == Buffer::kFree || buffer.state == Buffer::kQueued) {
        Report("queue-misuse", site, PlaceOf(tensor, 0),
               Format("FreeTensor is given a tensor that is %s",
                      buffer.state == Buffer::kFree ? "already freed" : "still in the queue"));
    }
    buffer.state = Buffer::kFree, buffer.freed = site, buffer.signal = Signal(reader);
    const Queue& queue = QueueOf(number, site);
    if (queue.pooled || queue.writer == reader || buffer.event >= 0) return;
    if (++machine.core->events[buffer.event = int(reader)] > kEvents) {
        Report("queue-misuse", site, PlaceOf(tensor, 0),
               "more than 8 buffers of one position's queues are in use, and there are only 8 events for them");
    }
}

void FreeEvents(int queue)
{
    if (queue < 0) return;  // it has no buffers, and so no events
    for (int id : QueueOf(queue, machine.latest).buffers) DropEvent(machine.core->buffers[id]);
}

int Queued(int queue) { return QueueOf(queue, machine.latest).waiting.size(); }

int Idle(int queue)
{
    int idle = 0;
    for (int id : QueueOf(queue, machine.latest).buffers) idle += machine.core->buffers[id].state == Buffer::kFree;
    return idle;
}

void CheckLeftovers()
{
    const Core& core = *machine.core;
    for (size_t id = 0; id < core.buffers.size(); ++id) {
        if (core.buffers[id].state != Buffer::kFree)
            Report("leak", core.buffers[id].taken, PlaceOf(Start(id), 0), "this tensor is never freed");
    }
    for (const auto& [flag, set] : core.flags) {
        if (!set.empty())
            Report("leak", set.front().second, {},
                   "nothing waits for this flag, so it is still set for the next kernel");
    }
    if (core.registers.atomic) Report("leak", machine.latest, {}, "the kernel ends with atomic writes still turned on");
}
}  // namespace sim
