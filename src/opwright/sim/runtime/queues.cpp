// A core's queues, and what a kernel must not leave behind at its end.
#include "machine.h"

namespace sim {
namespace {
constexpr int kMostBuffers = 64, kEvents = 8;

Queue& QueueOf(int queue, Site site)
{
    if (queue < 0) Fail("queue-misuse", site, "this queue has had no InitBuffer");
    return machine.core->queues[queue];
}

// What an earlier tile left in a buffer is garbage to the next. A constant that Duplicate or Fill put there may be
// meant to stay, and another core may have written there ahead of this one.
void ForgetContents(const Buffer& buffer)
{
    Memory& memory = (*machine.core)[buffer.space];
    Stamp stamp = 0;
    bool stays = false;
    for (int64_t at = buffer.address; memory.data && at < buffer.address + buffer.size; at += kBlock) {
        if (stamp != memory.writes[at / kBlock]) {
            stamp = memory.writes[at / kBlock];
            const Access write = AccessOf(stamp);
            stays = !std::strcmp(write.name, "Duplicate") || !std::strcmp(write.name, "Fill") ||
                    (stamp && write.member != machine.core->member);
        }
        if (!stays) std::fill_n(&memory.shadow[at], kBlock, UndefinedFrom(kNeverWritten));
    }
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

void DropEvent(Buffer& buffer)
{
    if (buffer.event >= 0) --machine.core->events[buffer.event];
    buffer.event = -1;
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
    if (!isPooled) core.queued += count;
    if (!isPooled && core.queued > kMostBuffers) {
        Report("bad-parameter", site, {}, Format("the queues have %d buffers, but a kernel may have 64", core.queued));
    }
    return core.queues.size() - 1;
}

Local Alloc(int number, Pipe writer, Site site)
{
    Queue& queue = QueueOf(number, site);
    queue.writer = writer;
    if (queue.buffers.size() == 1 && queue.cursor > 0) ++machine.loneBuffers;
    for (size_t turn = 0; turn < queue.buffers.size(); ++turn) {
        const int id = queue.buffers[queue.cursor++ % queue.buffers.size()];
        Buffer& buffer = machine.core->buffers[id];
        if (buffer.state != Buffer::kFree) continue;
        buffer.state = Buffer::kAllocated;
        buffer.taken = site;
        Await(writer, buffer.signal);
        DropEvent(buffer);
        if (!machine.timingOnly) ForgetContents(buffer);
        return StartOf(id);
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
    buffer.state = Buffer::kQueued;
    buffer.signal = Signal(writer);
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
    return StartOf(id);
}

void Free(int number, Local tensor, Pipe reader, Site site)
{
    Buffer& buffer = Held(number, tensor, "FreeTensor", site);
    if (buffer.state == Buffer::kFree || buffer.state == Buffer::kQueued) {
        Report("queue-misuse", site, PlaceOf(tensor, 0),
               Format("FreeTensor is given a tensor that is %s",
                      buffer.state == Buffer::kFree ? "already freed" : "still in the queue"));
    }
    buffer.state = Buffer::kFree;
    buffer.freed = site;
    buffer.signal = Signal(reader);
    const Queue& queue = QueueOf(number, site);
    if (queue.pooled || queue.writer == reader || buffer.event >= 0) return;
    buffer.event = int(reader);
    if (++machine.core->events[buffer.event] > kEvents) {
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
            Report("leak", core.buffers[id].taken, PlaceOf(StartOf(id), 0), "this tensor is never freed");
    }
    for (const auto& [flag, set] : core.flags) {
        if (!set.empty())
            Report("leak", set.front().second, {},
                   "nothing waits for this flag, so it is still set for the next kernel");
    }
    if (core.registers.atomic) Report("leak", machine.latest, {}, "the kernel ends with atomic writes still turned on");
}
}  // namespace sim
