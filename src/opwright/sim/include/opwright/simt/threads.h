// SIMT functions: their launch, barriers, warps and atomics. Their plain accesses go through runtime/pointers.cpp.
#pragma once

#include "../registers/types.h"
#include "runtime.h"

#define __simt_vf__
#define __simt_callee__
#define __launch_bounds__(...)
#define LAUNCH_BOUND(...)

namespace sim::simt {
template <typename T, typename Update>
T Atomic(const volatile T* address, Update update, Site site)
{
    const auto onBits = [&](uint64_t bits) { return BitCast<uint64_t>(T(update(BitCast<T>(bits)))); };
    return BitCast<T>(Atomically(const_cast<const T*>(address), sizeof(T), onBits, site));
}

// A thread keeps its own value if `source` is outside its group of `width` lanes.
template <typename T>
SIM_INLINE T Shuffled(T value, int source, int width, const void* caller)
{
    const int lane = Lane();
    const WarpExchange& met = Meet(BitCast<uint64_t>(value), caller);
    if (source < 0 || source / width != lane / width) return value;
    return BitCast<T>(met.present >> source & 1 ? met.values[source] : FromAnAbsentLane(caller));
}

template <typename T, typename Combine>
SIM_INLINE T Combined(T value, Combine combine, const void* caller)
{
    const WarpExchange& met = Meet(BitCast<uint64_t>(value), caller);
    const int first = __builtin_ctz(met.present);
    T total = BitCast<T>(met.values[first]);
    for (int lane = first + 1; lane < warpSize; ++lane) {
        if (met.present >> lane & 1) total = combine(total, BitCast<T>(met.values[lane]));
    }
    return total;
}
}  // namespace sim::simt

template <auto function, typename... Arguments>
SIM_CALLED void asc_vf_call(Arguments&&... arguments)
{
    AscendC::VF_CALL<function>(arguments...);
}

// Each call has a name in C's style and one in AscendC::Simt.
#define SIM_IN_BOTH(Define, plain, Named, ...) \
    Define(plain, __VA_ARGS__) namespace AscendC::Simt { Define(Named, __VA_ARGS__) }

#define SIM_LAUNCH(Name, ...)                                                                             \
    template <auto function, typename Shape, typename... Arguments,                                       \
              std::enable_if_t<std::is_same_v<std::decay_t<Shape>, dim3>, int> = 0>                       \
    SIM_CALLED void Name(Shape&& shape, Arguments&&... arguments)                                         \
    {                                                                                                     \
        sim::simt::Launch(                                                                                \
            block_num, shape, [&] { function(arguments...); }, sim::SiteAt(__builtin_return_address(0))); \
    }
SIM_IN_BOTH(SIM_LAUNCH, asc_vf_call, VF_CALL)

#define SIM_ATOMIC(Name, expression)                                                \
    template <typename T>                                                           \
    T Name(const volatile T* address, std::common_type_t<T> value, SIM_SITE)        \
    {                                                                               \
        return sim::simt::Atomic(address, [=](T old) { return expression; }, site); \
    }
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_add, AtomicAdd, old + value)
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_sub, AtomicSub, old - value)
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_exch, AtomicExch, value)
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_max, AtomicMax, old > value ? old : value)
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_min, AtomicMin, old < value ? old : value)
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_inc, AtomicInc, old >= value ? 0 : old + 1)
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_dec, AtomicDec, old == 0 || old > value ? value : old - 1)
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_and, AtomicAnd, (old & value))
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_or, AtomicOr, old | value)
SIM_IN_BOTH(SIM_ATOMIC, asc_atomic_xor, AtomicXor, old ^ value)

#define SIM_COMPARE_AND_SWAP(Name, ...)                                                                      \
    template <typename T>                                                                                    \
    T Name(const volatile T* address, std::common_type_t<T> expected, std::common_type_t<T> value, SIM_SITE) \
    {                                                                                                        \
        return sim::simt::Atomic(address, [=](T old) { return old == expected ? value : old; }, site);       \
    }
SIM_IN_BOTH(SIM_COMPARE_AND_SWAP, asc_atomic_cas, AtomicCas)

#define SIM_SHUFFLE(Name, source)                                                             \
    template <typename T>                                                                     \
    SIM_CALLED T Name(T value, int32_t given, int32_t width = warpSize)                       \
    {                                                                                         \
        if (width < 1 || width > warpSize || width & (width - 1))                             \
            sim::Fail("bad-parameter", sim::SiteAt(__builtin_return_address(0)),              \
                      "a shuffle's width is %d, and must be a power of two up to 32", width); \
        const int lane = sim::simt::Lane();                                                   \
        return sim::simt::Shuffled(value, source, width, __builtin_return_address(0));        \
    }
SIM_IN_BOTH(SIM_SHUFFLE, asc_shfl, WarpShflSync, lane / width * width + (given & (width - 1)))
SIM_IN_BOTH(SIM_SHUFFLE, asc_shfl_up, WarpShflUpSync, lane - given)
SIM_IN_BOTH(SIM_SHUFFLE, asc_shfl_down, WarpShflDownSync, lane + given)
SIM_IN_BOTH(SIM_SHUFFLE, asc_shfl_xor, WarpShflXorSync, lane ^ given)

#define SIM_COMBINE(Name, Result, brought, expression)                                     \
    template <typename T = int32_t>                                                        \
    SIM_CALLED Result Name(T value = 1)                                                    \
    {                                                                                      \
        const auto combine = [](Result a, Result b) -> Result { return expression; };      \
        return sim::simt::Combined<Result>(brought, combine, __builtin_return_address(0)); \
    }
SIM_IN_BOTH(SIM_COMBINE, asc_reduce_add, WarpReduceAddSync, T, value, a + b)
SIM_IN_BOTH(SIM_COMBINE, asc_reduce_max, WarpReduceMaxSync, T, value, a > b ? a : b)
SIM_IN_BOTH(SIM_COMBINE, asc_reduce_min, WarpReduceMinSync, T, value, a < b ? a : b)
SIM_IN_BOTH(SIM_COMBINE, asc_all, WarpAllSync, int32_t, value != 0, (a & b))
SIM_IN_BOTH(SIM_COMBINE, asc_any, WarpAnySync, int32_t, value != 0, a | b)
SIM_IN_BOTH(SIM_COMBINE, asc_ballot, WarpBallotSync, uint32_t, uint32_t(value != 0) << sim::simt::Lane(), a | b)
SIM_IN_BOTH(SIM_COMBINE, asc_activemask, WarpActiveMask, uint32_t, 1U << sim::simt::Lane(), a | b)

inline void asc_syncthreads(SIM_SITE) { sim::simt::AwaitBlock(site); }
inline int32_t laneid() { return sim::simt::Lane(); }
inline int32_t lanemask_eq() { return 1U << laneid(); }
inline int32_t lanemask_lt() { return lanemask_eq() - 1U; }
inline int32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
inline int32_t lanemask_gt() { return ~lanemask_le(); }
inline int32_t lanemask_ge() { return ~lanemask_lt(); }

// After a fence, an atomic tells other blocks that what this one has written is complete.
inline void asc_threadfence() { sim::simt::Fence(); }

// Every access reaches memory at once here, so these change nothing.
inline void asc_threadfence_block() {}
#define asc_ldcg(address) (*(address))
#define asc_ldca(address) (*(address))
#define asc_stcg(address, ...) void(*(address) = __VA_ARGS__)
#define asc_stwt asc_stcg

namespace AscendC::Simt {
using Dim3 = dim3;
template <int32_t axis = 0>
uint32_t GetThreadIdx()
{
    return axis == 0 ? threadIdx.x : axis == 1 ? threadIdx.y : threadIdx.z;
}
template <int32_t axis = 0>
uint32_t GetThreadNum()
{
    return axis == 0 ? blockDim.x : axis == 1 ? blockDim.y : blockDim.z;
}
inline uint32_t GetBlockIdx() { return block_idx; }
inline uint32_t GetBlockNum() { return block_num; }
constexpr int32_t GetWarpSize() { return warpSize; }
inline void ThreadBarrier(SIM_SITE) { asc_syncthreads(site); }
inline void ThreadFence() { asc_threadfence(); }
}  // namespace AscendC::Simt
