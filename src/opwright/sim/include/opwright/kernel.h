// Ascend C as a kernel sees it: the language's keywords, the system's calls, and every instruction.
#pragma once

#include <cassert>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <ctime>

#include "blocks.h"
#include "vector/casts.h"
#include "vector/copies.h"
#include "cores.h"
#include "data_cache.h"
#include "data_types.h"
#include "debugging.h"
#include "vector/functions.h"
#include "launches.h"
#include "vector/layouts.h"
#include "pipes.h"
#include "platform.h"
#include "vector/reductions.h"
#include "vector/rounding.h"
#include "vector/row_reductions.h"
#include "vector/rows/norms.h"
#include "vector/rows/picking.h"
#include "vector/rows/quantization.h"
#include "vector/rows/softmax.h"
#include "scalars.h"
#include "vector/selection.h"
#include "vector/sorting.h"
#include "standard.h"
#include "static_arrays.h"
#include "vector/strided_copies.h"
#include "vector/tensor_operators.h"
#include "tensor_lists.h"
#if __NPU_ARCH__ == 3510
#include "vector/only_950.h"
#include "registers/arithmetic.h"
#include "registers/rearranging.h"
#include "registers/transfers.h"
#include "simt/halves.h"
#endif
#ifdef SIM_CUBE
#include "cube/all.h"
#endif

#define __global__
#define __aicore__
#define __host__
#define __vector__
#define __gm__
#define __kfc_workspace__
#define __schedmode__(mode)
#define __ubuf__
#define __BLOCK_LOCAL__ __attribute__((section("sim_core_local")))  // see core_locals.cpp
#define __bf16 bfloat16_t
#define __tiling_data_ptr__ const
#define __forceinline__ inline
#define GM_ADDR uint8_t*
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

#define SIM_ASSERT(condition) \
    ((condition) ? void() : sim::Fail("assertion", sim::Site::Here(), "%s does not hold", #condition))
#define ASSERT(condition) SIM_ASSERT(condition)
#define ASCENDC_ASSERT(condition, ...) SIM_ASSERT(condition)
#define ascendc_assert(condition, ...) SIM_ASSERT(condition)

#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define REGISTER_TILING_DEFAULT(Struct) using SimDefaultTiling [[maybe_unused]] = Struct
#define REGISTER_TILING_FOR_TILINGKEY(expression, Struct)
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
    Struct name;                                           \
    std::memcpy(static_cast<void*>(&name), sim::TilingAt<Struct>(address), sizeof(name))
#define SIM_DEFAULT_TILING SimDefaultTiling
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(SIM_DEFAULT_TILING, name, address)
#define GET_TILING_DATA_MEMBER(Struct, member, name, address) const auto name = sim::TilingAt<Struct>(address)->member
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address) const Struct* name = sim::TilingAt<Struct>(address)
#define COPY_TILING_WITH_STRUCT(Struct, source, name)                                       \
    Struct name##Copy;                                                                      \
    std::memcpy(static_cast<void*>(&name##Copy), ::sim::AddressOf(source), sizeof(Struct)); \
    const Struct* name = &name##Copy
#define COPY_TILING_WITH_ARRAY(Type, count, source, name)                  \
    Type name##Copy[count];                                                \
    std::memcpy(name##Copy, ::sim::AddressOf(source), sizeof(name##Copy)); \
    const Type(*name)[count] = &name##Copy

// A kernel that includes the host's declarations gets a plain struct, and no use for the template keys' lists.
#define BEGIN_TILING_DATA_DEF(Name) struct Name {
#define TILING_DATA_FIELD_DEF(Type, name) Type name;
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name) Type name[count];
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
#define END_TILING_DATA_DEF \
    }                       \
    ;
#define REGISTER_TILING_DATA_CLASS(OpType, Name)
#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

namespace AscendC {
constexpr uint16_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256;
constexpr uint8_t DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8, MAX_REPEAT_TIMES = 255;
constexpr int32_t DEFAULT_BLK_NUM = 8, ONE_BYTE_BIT_SIZE = 8, BLOCK_CUBE = 16;
constexpr int32_t B16_BYTE_SIZE = 2, B16_DATA_NUM_PER_BLOCK = 16, B16_DATA_NUM_PER_REPEAT = 128;
constexpr int32_t B32_BYTE_SIZE = 4, B32_DATA_NUM_PER_BLOCK = 8, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_REPEAT_HALF_SIZE = 128, ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_FLOAT_SIZE = 64;

constexpr int16_t GetDataBlockSizeInBytes() { return sim::kBlock; }
inline int64_t GetSystemCycle() { return sim::IssuedInstructions(); }  // it rises, but is not a time
#if __NPU_ARCH__ == 3510
constexpr uint32_t GetUBSizeInBytes() { return 248 << 10; }
inline uint32_t GetRuntimeUBSize() { return sim::Platform().ubSize; }
#endif
inline void InitSocState()
{
    SetMaskNorm();
    ResetMask();
    SetAtomicNone();
}
template <typename... Range>
void OOMCheckAddrRange(Range...)  // every access is checked anyway
{
}
inline void Trap(SIM_SITE) { sim::Fail("assertion", site, "the kernel calls Trap"); }

// An operator's kernel is given only what follows the system's share of the workspace. A program's has all of it.
inline uint8_t* GetUserWorkspace(uint8_t* whole)
{
    return sim::Workspace() ? sim::Workspace() : whole + sim::Platform().systemWorkspace;
}
inline void SetSysWorkspace(uint8_t*) {}
}  // namespace AscendC

// Kernels only test this pointer and pass it on.
inline uint8_t* GetSysWorkSpacePtr()
{
    static uint8_t unused;
    return sim::Workspace() ? sim::Workspace() : &unused;
}
namespace AscendC {
using ::GetSysWorkSpacePtr;
}
using std::max, std::min;
SIM_TILING_STRUCTS(SIM_USING_STRUCT)

namespace Ops::Base {
constexpr uint32_t GetUbBlockSize() { return sim::kBlock; }
constexpr uint32_t GetVRegSize() { return sim::kRepeat; }
}  // namespace Ops::Base

// The program's debugging information gives the type of the variable at this address, and so the struct's fields.
template <typename Struct>
inline const Struct* opwright_tiling = nullptr;

namespace sim {
template <typename Struct>
const Struct* TilingAt(const void* address)
{
    ReadsTilingAs(&opwright_tiling<Struct>);
    return static_cast<const Struct*>(address);
}

// The pages pass a member of the tiling data, and kernels pass its address.
template <typename T>
auto AddressOf(const T& member)
{
    if constexpr (std::is_pointer_v<T>)
        return member;
    else
        return &member;
}

template <typename... Addresses, size_t... I>
void Call(void (*kernel)(Addresses...), uint8_t** arguments, std::index_sequence<I...>)
{
    kernel(reinterpret_cast<Addresses>(arguments[I])...);
}
template <size_t expected, typename... Addresses>
void Call(void (*kernel)(Addresses...), uint8_t** arguments)
{
    static_assert(sizeof...(Addresses) == expected,
                  "the kernel must take the OpDef's inputs and outputs, any shapes that it decides, the workspace "
                  "and the tiling");
    Call(kernel, arguments, std::index_sequence_for<Addresses...>());
}
}  // namespace sim
