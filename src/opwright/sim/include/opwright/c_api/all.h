// The pointer-based C API, which only a kernel that includes c_api/asc_simd.h gets.
// This file has the calls for a core's settings and flags.
#pragma once

#include "memory.h"
#if __NPU_ARCH__ == 3510
#include "registers.h"
#endif

inline void asc_init() { AscendC::InitSocState(); }
inline int64_t asc_get_block_idx() { return block_idx; }
inline int64_t asc_get_block_num() { return block_num; }
inline int64_t asc_get_sub_block_id() { return AscendC::GetSubBlockIdx(); }
inline int64_t asc_get_sub_block_num() { return AscendC::GetSubBlockNum(); }
inline int64_t asc_get_system_cycle() { return AscendC::GetSystemCycle(); }

inline void asc_set_mask_count() { AscendC::SetMaskCount(); }
inline void asc_set_mask_norm() { AscendC::SetMaskNorm(); }
inline void asc_set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }

inline void asc_sync() { sim::BarrierAll(); }
inline void asc_sync_pipe(pipe_t pipe) { pipe_barrier(pipe); }
inline void asc_sync_notify(pipe_t from, pipe_t to, int id, SIM_SITE) { set_flag(from, to, id, site); }
inline void asc_sync_wait(pipe_t from, pipe_t to, int id, SIM_SITE) { wait_flag(from, to, id, site); }
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
inline void asc_sync_data_barrier(mem_dsb_t) { sim::BarrierAll(); }

inline void asc_dcci_single(const void* global) { sim::FlushCacheLine(global); }
inline void asc_dcci_entire_out() { sim::FlushDataCache(); }
inline void asc_dcci_entire_all() { sim::FlushDataCache(); }

#define SIM_C_ATOMICS(word, T)                                                          \
    inline void asc_set_atomic_add_##word(SIM_SITE) { AscendC::SetAtomicAdd<T>(site); } \
    inline void asc_set_atomic_max_##word(SIM_SITE) { AscendC::SetAtomicMax<T>(site); } \
    inline void asc_set_atomic_min_##word(SIM_SITE) { AscendC::SetAtomicMin<T>(site); }
SIM_C_ATOMICS(float, float)
SIM_C_ATOMICS(float16, half)
SIM_C_ATOMICS(bfloat, bfloat16_t)
SIM_C_ATOMICS(int, int32_t)
SIM_C_ATOMICS(int16, int16_t)
SIM_C_ATOMICS(int8, int8_t)
inline void asc_set_atomic_none() { AscendC::SetAtomicNone(); }
