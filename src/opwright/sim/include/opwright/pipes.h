// TPipe, queues, buffers, flags and barriers.
#pragma once

#include <tuple>

#include "blocks.h"
#include "tensors.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

inline void pipe_barrier(pipe_t pipe)
{
    if (pipe == PIPE_ALL)
        sim::BarrierAll();
    else
        sim::Barrier(sim::Pipe(pipe));
}
inline void set_flag(pipe_t from, pipe_t to, int id, SIM_SITE)
{
    sim::SetFlag(sim::Pipe(from), sim::Pipe(to), id, site);
}
inline void wait_flag(pipe_t from, pipe_t to, int id, SIM_SITE)
{
    sim::WaitFlag(sim::Pipe(from), sim::Pipe(to), id, site);
}

namespace AscendC {
using TEventID = int8_t;

// Each names the pipe that sets, and the pipe that waits.
#define SIM_EVENT(from, to) from##_##to = PIPE_##from * PIPE_ALL + PIPE_##to
#define SIM_EVENTS(a, b) SIM_EVENT(a, b), SIM_EVENT(b, a)
// clang-format off
enum class HardEvent : uint8_t {
    SIM_EVENTS(S, V), SIM_EVENTS(S, MTE2), SIM_EVENTS(S, MTE3), SIM_EVENTS(V, MTE2), SIM_EVENTS(V, MTE3),
    SIM_EVENTS(MTE2, MTE3), SIM_EVENTS(MTE2, MTE1), SIM_EVENTS(MTE3, MTE1), SIM_EVENTS(V, MTE1), SIM_EVENTS(MTE1, M),
    SIM_EVENTS(MTE2, M), SIM_EVENTS(V, M), SIM_EVENTS(M, FIX), SIM_EVENTS(MTE2, FIX), SIM_EVENTS(MTE1, FIX),
    SIM_EVENT(V, V), SIM_EVENT(FIX, FIX), SIM_EVENT(FIX, S), SIM_EVENT(M, S), SIM_EVENT(FIX, MTE3),
    MAX = PIPE_ALL * PIPE_ALL
};
// clang-format on

template <HardEvent event>
void SetFlag(int32_t id, SIM_SITE)
{
    set_flag(pipe_t(int(event) / PIPE_ALL), pipe_t(int(event) % PIPE_ALL), id, site);
}
template <HardEvent event>
void WaitFlag(int32_t id, SIM_SITE)
{
    wait_flag(pipe_t(int(event) / PIPE_ALL), pipe_t(int(event) % PIPE_ALL), id, site);
}
template <pipe_t pipe>
void PipeBarrier()
{
    pipe_barrier(pipe);
}

inline void Barrier() {}  // it binds only the compiler

enum class MemDsbT { ALL, DDR, UB, SEQ };
template <MemDsbT>
void DataSyncBarrier()
{
    sim::BarrierAll();
}

template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id, SIM_SITE) { set_flag(from, to, id, site); }
    void WaitFlag(TEventID id, SIM_SITE) { wait_flag(from, to, id, site); }
};

template <TPosition source, TPosition destination, int32_t depth, auto mask = 0>
class TQueBind {
public:
    static constexpr sim::Space kSpace =
        sim::SpaceOf(destination == TPosition::GM || source == TPosition::CO1 ? source : destination);

private:
    static constexpr sim::Pipe Writer(TPosition from)
    {
        switch (kSpace) {
            case sim::Space::UB:
                return from == TPosition::GM || from == TPosition::VECIN ? sim::Pipe::MTE2 : sim::Pipe::V;
            case sim::Space::L1: return from == TPosition::GM ? sim::Pipe::MTE2 : sim::Pipe::MTE3;
            case sim::Space::L0C: return sim::Pipe::M;
            case sim::Space::FB: return sim::Pipe::FIX;
            default: return sim::Pipe::MTE1;
        }
    }
    static constexpr sim::Pipe Reader(TPosition to)
    {
        switch (kSpace) {
            case sim::Space::UB: return to == TPosition::GM || to == TPosition::VECOUT ? sim::Pipe::MTE3 : sim::Pipe::V;
            case sim::Space::L1: return to == TPosition::GM ? sim::Pipe::MTE3 : sim::Pipe::MTE1;
            case sim::Space::L0C:
            case sim::Space::FB: return sim::Pipe::FIX;
            default: return sim::Pipe::M;
        }
    }

public:
    template <typename T>
    LocalTensor<T> AllocTensor(SIM_SITE)
    {
        return Tensor<T>(sim::Alloc(queue, Writer(source), site));
    }
    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor, SIM_SITE)
    {
        tensor = AllocTensor<T>(site);
    }
    template <typename T>
    void DeQue(LocalTensor<T>& tensor, SIM_SITE)
    {
        tensor = DeQue<T>(site);
    }
    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor, SIM_SITE)
    {
        return EnQue<source, destination>(tensor, site);
    }
    template <typename T = uint8_t>
    LocalTensor<T> DeQue(SIM_SITE)
    {
        return DeQue<source, destination, T>(site);
    }
    template <TPosition from, TPosition to, typename T>
    bool EnQue(const LocalTensor<T>& tensor, SIM_SITE)
    {
        sim::EnQue(queue, tensor.at, Writer(from), site);
        return true;
    }
    template <TPosition from, TPosition to, typename T>
    LocalTensor<T> DeQue(SIM_SITE)
    {
        return Tensor<T>(sim::DeQue(queue, Reader(to), site));
    }
    template <typename T>
    void FreeTensor(const LocalTensor<T>& tensor, SIM_SITE)
    {
        sim::Free(queue, tensor.at, Reader(destination), site);
    }
    bool HasTensorInQue() const { return sim::Queued(queue) > 0; }
    int32_t GetTensorCountInQue() const { return sim::Queued(queue); }
    bool VacantInQue() const { return sim::Queued(queue) < depth; }
    bool HasIdleBuffer() const { return sim::Idle(queue) > 0; }
    void FreeAllEvent() { sim::FreeEvents(queue); }

    int queue = -1;

private:
    template <typename T>
    static LocalTensor<T> Tensor(sim::Local at)
    {
        return {at, sim::BytesFrom(at)};
    }
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECIN || sim::SpaceOf(position) == sim::Space::L1 ? TPosition::GM
                                                                                                      : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, mask> {};

template <TPosition source, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<source, TPosition::TSCM, depth, mask>;

template <TPosition position = TPosition::VECCALC>
class TBuf {
public:
    template <typename T>
    LocalTensor<T> Get() const
    {
        return {at, sim::BytesFrom(at)};
    }
    template <typename T>
    LocalTensor<T> Get(uint32_t count) const
    {
        return GetWithOffset<T>(count, 0);
    }
    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t bytes) const
    {
        return {at + bytes, sim::SizeOf<T>(count)};
    }
    template <typename T>
    LocalTensor<T> AllocTensor() const
    {
        return Get<T>();
    }
    template <typename T>
    void FreeTensor(const LocalTensor<T>&) const
    {
    }
    template <typename T>
    void EnQue(const LocalTensor<T>&) const  // which orders nothing
    {
    }
    template <typename T>
    LocalTensor<T> DeQue() const
    {
        return Get<T>();
    }

    sim::Local at;
};

enum class Hardware { UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, GM };  // as sim::Space
template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
public:
    template <typename T, uint32_t count>
    LocalTensor<T> Alloc(SIM_SITE)
    {
        return Alloc<T>(count, site);
    }
    template <TPosition, typename T, uint32_t count>
    LocalTensor<T> Alloc(SIM_SITE)
    {
        return Alloc<T>(count, site);
    }
    template <TPosition, typename T>
    LocalTensor<T> Alloc(uint32_t count, SIM_SITE)
    {
        return Alloc<T>(count, site);
    }
    template <typename T>
    LocalTensor<T> Alloc(uint32_t count, SIM_SITE)
    {
        return {sim::NewBuffer(sim::SizeOf<T>(count), site, nullptr, sim::Space(memory)), sim::SizeOf<T>(count)};
    }
};

template <typename T, TPosition>
bool PopStackBuffer(LocalTensor<T>& tensor, SIM_SITE)
{
    const sim::Local at = sim::SpareUb(site);
    tensor = {at, sim::BytesFrom(at)};
    return true;
}
}  // namespace AscendC

namespace sim {
// Where one of a queue's buffers is to lie, which a kernel gives as a tuple of the address and the size.
struct Placement {
    template <typename Address, typename Size>
    Placement(const std::tuple<Address, Size>& place, SIM_SITE)
        : address(std::get<0>(place)), size(std::get<1>(place)), site(site)
    {
    }
    int64_t address, size;
    Site site;
};

// Hands out whole memories for a TPipe, and a part of one for a TBufPool.
template <bool pooled>
class Allocator {
public:
    template <AscendC::TPosition from, AscendC::TPosition to, int32_t depth, auto mask>
    bool InitBuffer(AscendC::TQueBind<from, to, depth, mask>& queue, uint8_t buffers, uint32_t bytes, SIM_SITE)
    {
        queue.queue = NewQueue(buffers, bytes, depth, site, Source(), queue.kSpace);
        return true;
    }
    template <AscendC::TPosition from, AscendC::TPosition to, int32_t depth, auto mask, typename... Places>
    bool InitBuffer(AscendC::TQueBind<from, to, depth, mask>& queue, const Placement& first, const Places&... rest)
    {
        const auto at = [&](const Placement& place) {
            return BufferAt(place.address, place.size, first.site, queue.kSpace);
        };
        queue.queue = QueueOver({at(first), at(rest)...}, depth, false, first.site);
        return true;
    }
    template <AscendC::TPosition position>
    bool InitBuffer(AscendC::TBuf<position>& buffer, uint32_t bytes, SIM_SITE)
    {
        buffer.at = NewBuffer(bytes, site, Source(), SpaceOf(position));
        return true;
    }
    template <typename Part>
    bool InitBufPool(Part& part, uint32_t bytes, SIM_SITE)
    {
        part.pool = NewPool(bytes, site, Source(), nullptr, part.kSpace);
        return true;
    }
    template <typename Part, typename Shared>
    bool InitBufPool(Part& part, uint32_t bytes, const Shared& shared, SIM_SITE)
    {
        part.pool = NewPool(bytes, site, Source(), &shared.pool, part.kSpace);
        return true;
    }

    Pool pool;

private:
    Pool* Source() { return pooled ? &pool : nullptr; }
};
}  // namespace sim

namespace AscendC {
template <TPosition position, uint32_t buffers = 4>
struct TBufPool : sim::Allocator<true> {
    static constexpr sim::Space kSpace = sim::SpaceOf(position);
    void Reset()
    {
        sim::BarrierAll();
        pool.used = 0;
    }
};

class TPipe : public sim::Allocator<false> {
public:
    TPipe() { Init(); }
    ~TPipe() { Destroy(); }
    void Init()
    {
        sim::Settings().pipe = this;
        if (sim::onCubeCore) {
            sim::PresetFlags();
            taken_[int(HardEvent::M_MTE1)] = (1 << sim::kPresetFlags) - 1;
        }
    }
    void Reset()
    {
        sim::BarrierAll();
        sim::ForgetBuffers();
    }
    void Destroy()
    {
        if (sim::onCubeCore) sim::AwaitPresetFlags();
        Reset();
    }

    TEventID FetchEventID(HardEvent event) const { return __builtin_ctz(~taken_[int(event)]); }
    template <HardEvent event>
    TEventID FetchEventID() const
    {
        return FetchEventID(event);
    }
    template <HardEvent event>
    TEventID AllocEventID()
    {
        const TEventID id = FetchEventID(event);
        taken_[int(event)] |= 1U << id;
        return id;
    }
    template <HardEvent event>
    void ReleaseEventID(TEventID id)
    {
        taken_[int(event)] &= ~(1U << id);
    }

private:
    unsigned taken_[int(HardEvent::MAX)] = {};
};
}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(sim::Settings().pipe); }
