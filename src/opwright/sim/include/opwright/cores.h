// What cores share: barriers and flags between them, and scalar accesses that pass the data cache by.
#pragma once

#include <functional>

#include "blocks.h"
#include "pipes.h"

namespace sim {
// Replaces the `size` bytes at a global address by what `update` makes of them, and gives the old ones.
// With no update it only reads. An access of this kind is no race with another of its kind.
using Update = std::function<uint64_t(uint64_t)>;
uint64_t AccessAtomically(const Instruction& access, const void* address, int size, const Update& update);

// A flag that one core raises and another takes down. It lies in global memory, in a block of its own.
void RaiseFlag(const char* name, const void* flag, Local copy, Site site);
void AwaitFlag(const char* name, const void* flag, Local copy, Site site);
void ClearFlags(const char* name, void* flags, int64_t count, Site site);

// The hardware's counters between cores.
void SetCoreFlag(int mode, Pipe pipe, int id, Site site);
void WaitCoreFlag(int mode, Pipe pipe, int id, Site site);

template <typename T, typename Change>
T UpdateScalar(const char* name, const volatile T* address, Change change, Site site)
{
    const Instruction access(name, Pipe::S, site);
    access.Takes(NameOf<T>());
    const auto onBits = [&](uint64_t bits) { return BitCast<uint64_t>(T(change(BitCast<T>(bits)))); };
    return BitCast<T>(AccessAtomically(access, const_cast<const T*>(address), sizeof(T), onBits));
}

inline const void* FlagAt(const AscendC::GlobalTensor<int32_t>& flags, int64_t place)
{
    return flags.at + place * kBlock / sizeof(int32_t);
}
}  // namespace sim

#define SIM_SCALAR_ATOMIC(Name, expression)                                                \
    template <typename T>                                                                  \
    T Name(T* address, std::common_type_t<T> value, SIM_SITE)                              \
    {                                                                                      \
        return sim::UpdateScalar(#Name, address, [=](T old) { return expression; }, site); \
    }

namespace AscendC {
template <bool vectorCoresOnly = true>
void SyncAll(SIM_SITE)
{
    sim::SyncCores(site, vectorCoresOnly);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id, SIM_SITE)
{
    static_assert(pipe != PIPE_ALL && (pipe != PIPE_S || mode == 4), "CrossCoreSetFlag does not take this pipe");
    sim::SetCoreFlag(mode, sim::Pipe(pipe), id, site);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, SIM_SITE)
{
    sim::WaitCoreFlag(mode, pipe == PIPE_ALL ? sim::Pipe::S : sim::Pipe(pipe), id, site);
}
template <pipe_t pipe, uint8_t mode = 2>
void NotifyEvent(uint16_t id, SIM_SITE)
{
    CrossCoreSetFlag<mode, pipe>(id, site);
}
template <pipe_t pipe = PIPE_S, uint8_t mode = 0>
void WaitEvent(uint16_t id, SIM_SITE)
{
    CrossCoreWaitFlag<mode, pipe>(id, site);
}
template <bool vectorCoresOnly = true>
void SyncAll(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>& copy, int32_t usedCores = 0, SIM_SITE)
{
    sim::SyncCoresInSoftware(counters.at, copy.at, usedCores, site);
}

template <bool vectorCoresOnly = true>
void IBSet(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& copy, int32_t block, int32_t event, SIM_SITE)
{
    sim::RaiseFlag("IBSet", sim::FlagAt(flags, event * block_num * (vectorCoresOnly ? 1 : 2) + block), copy.at, site);
}
template <bool vectorCoresOnly = true>
void IBWait(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& copy, int32_t block, int32_t event,
            SIM_SITE)
{
    sim::AwaitFlag("IBWait", sim::FlagAt(flags, event * block_num * (vectorCoresOnly ? 1 : 2) + block), copy.at, site);
}

// With these three, the cores take a stretch of the kernel in the order of their indices.
inline void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>&, SIM_SITE)
{
    if (GetBlockIdx() == 0)
        sim::ClearFlags("InitDetermineComputeWorkspace", flags.at, block_num * GetTaskRatio(), site);
    sim::SyncCores(site);
}
inline void WaitPreBlock(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& copy, SIM_SITE)
{
    sim::BarrierAll();
    if (GetBlockIdx() > 0) sim::AwaitFlag("WaitPreBlock", sim::FlagAt(flags, GetBlockIdx() - 1), copy.at, site);
}
inline void NotifyNextBlock(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& copy, SIM_SITE)
{
    sim::BarrierAll();
    if (GetBlockIdx() + 1 < block_num * GetTaskRatio())
        sim::RaiseFlag("NotifyNextBlock", sim::FlagAt(flags, GetBlockIdx()), copy.at, site);
}

SIM_SCALAR_ATOMIC(AtomicAdd, old + value)
SIM_SCALAR_ATOMIC(AtomicMax, old > value ? old : value)
SIM_SCALAR_ATOMIC(AtomicMin, old < value ? old : value)
SIM_SCALAR_ATOMIC(AtomicExch, value)
template <typename T>
T AtomicCas(T* address, std::common_type_t<T> expected, std::common_type_t<T> value, SIM_SITE)
{
    return sim::UpdateScalar("AtomicCas", address, [=](T old) { return old == expected ? value : old; }, site);
}

template <typename T>
void WriteGmByPassDCache(T* address, std::common_type_t<T> value, SIM_SITE)
{
    const sim::Instruction write("WriteGmByPassDCache", sim::Pipe::S, site);
    write.Takes(sim::NameOf<T>());
    write.WriteAtomically(address, sim::BytesOf(value));
}
template <typename T>
T ReadGmByPassDCache(T* address, SIM_SITE)
{
    const sim::Instruction read("ReadGmByPassDCache", sim::Pipe::S, site);
    read.Takes(sim::NameOf<T>());
    return sim::BitCast<T>(sim::AccessAtomically(read, address, sizeof(T), nullptr));
}

// These let a kernel overlap its neighbours in a SuperKernel. Here each launch ends before the next starts.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_MTE3, bool = false>
void SetNextTaskStart()
{
}
template <bool = false>
void WaitPreTaskEnd()
{
}
}  // namespace AscendC
