// The loads and stores between the UB and registers. Each also has its older name, which starts with DataCopy.
#pragma once

#include "types.h"

namespace AscendC::Reg {
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK = DIST_US };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };
// clang-format off
enum class LoadDist {
    DIST_NORM, DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32, DIST_US_B8, DIST_US_B16, DIST_DS_B8, DIST_DS_B16,
    DIST_UNPACK_B8, DIST_UNPACK_B16, DIST_UNPACK_B32, DIST_UNPACK4_B8, DIST_BLK, DIST_E2B_B16, DIST_E2B_B32,
    DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32
};
enum class StoreDist {
    DIST_NORM, DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32, DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64, DIST_PACK4_B32,
    DIST_FIRST_ELEMENT_B8, DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32, DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32
};
// clang-format on

template <typename T>
AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1 = 0, uint32_t stride1 = 0, uint16_t index2 = 0,
                      uint32_t stride2 = 0, uint16_t index3 = 0, uint32_t stride3 = 0)
{
    return {int32_t(index0 * stride0 + index1 * stride1 + index2 * stride2 + index3 * stride3) * int64_t(sizeof(T))};
}

template <MemType earlier, MemType later>
void LocalMemBar()
{
    if (earlier != MemType::VEC_STORE && earlier != MemType::VEC_ALL) return;
    sim::reg::OrderStores(later == MemType::VEC_LOAD || later == MemType::VEC_ALL,
                          later == MemType::VEC_STORE || later == MemType::VEC_ALL);
}
}  // namespace AscendC::Reg

namespace sim::reg {
using AscendC::Reg::LoadDist, AscendC::Reg::MaskDist, AscendC::Reg::PostLiteral, AscendC::Reg::StoreDist;

// In the order of LoadDist.
constexpr Distribution kLoads[] = {
    {kBytes, 1, 1, false, kBlock}, {1, 256, 1, true, 1},     {2, 128, 1, true, 2},     {4, 64, 1, true, 4},
    {1, 2, 1, true, kBlock},       {2, 2, 1, true, kBlock},  {1, 1, 2, false, kBlock}, {2, 1, 2, false, kBlock},
    {1, 2, 1, false, kBlock},      {2, 2, 1, false, kBlock}, {4, 2, 1, false, kBlock}, {1, 4, 1, false, kBlock},
    {kBlock, 8, 1, true, kBlock},  {2, 16, 1, true, 16},     {4, 8, 1, true, kBlock},
};

template <LoadDist dist>
SIM_INLINE void LoadOne(Call call, Operand dst, const void* from)
{
    static_assert(dist < LoadDist::DIST_DINTLV_B8, "this LoadDist needs two registers");
    Load(call, dst, from, kLoads[int(dist)]);
}
template <LoadDist dist>
SIM_INLINE void LoadTwo(Call call, Operand even, Operand odd, const void* from)
{
    static_assert(dist >= LoadDist::DIST_DINTLV_B8, "this LoadDist fills one register");
    LoadPair(call, even, odd, from, 1 << (int(dist) - int(LoadDist::DIST_DINTLV_B8)));
}
template <StoreDist dist>
SIM_INLINE void StoreOne(Call call, void* to, Operand src, const MaskReg& mask)
{
    static_assert(dist < StoreDist::DIST_INTLV_B8, "this StoreDist needs two registers");
    constexpr int lane[] = {0, 1, 2, 4, 2, 4, 8, 4, 1, 2, 4}, kept[] = {0, 1, 2, 4, 1, 2, 4, 1, 1, 2, 4};
    if (dist >= StoreDist::DIST_FIRST_ELEMENT_B8) return StoreFirst(call, to, src, kept[int(dist)]);
    const bool isOwn = dist == StoreDist::DIST_NORM || (src.type.size == 8 && dist != StoreDist::DIST_PACK_B64);
    Store(call, to, src, isOwn ? src.type.size : lane[int(dist)], isOwn ? src.type.size : kept[int(dist)], mask);
}
template <StoreDist dist>
SIM_INLINE void StoreTwo(Call call, void* to, Operand even, Operand odd)
{
    static_assert(dist >= StoreDist::DIST_INTLV_B8, "this StoreDist takes one register");
    StorePair(call, to, even, odd, 1 << (int(dist) - int(StoreDist::DIST_INTLV_B8)));
}
constexpr int LoadedBytes(MaskDist dist)
{
    return dist == MaskDist::DIST_US ? 16 : dist == MaskDist::DIST_DS ? 64 : 32;
}
constexpr int StoredBytes(MaskDist dist) { return dist == MaskDist::DIST_PACK ? 16 : 32; }

template <typename T>
SIM_INLINE void* Past(T* pointer, int64_t bytes = 0)
{
    return (uint8_t*)pointer + bytes;
}

// The address of this access. With POST_MODE_UPDATE the pointer then moves on, and otherwise `bytes` is an offset.
template <PostLiteral mode, typename T>
SIM_INLINE void* Stepped(T*& pointer, int64_t bytes)
{
    if (mode == PostLiteral::POST_MODE_NORMAL) return Past(pointer, bytes);
    return Past(std::exchange(pointer, static_cast<T*>(Past(pointer, bytes))));
}
}  // namespace sim::reg

#define SIM_TRANSFER(Spelling, Name, Template, Parameters, ...) \
    template <SIM_LIST Template>                                \
    SIM_CALLED void Spelling(SIM_LIST Parameters)               \
    {                                                           \
        using namespace sim::reg;                               \
        SIM_CALL("Reg::" #Name);                                \
        __VA_ARGS__;                                            \
    }
#define SIM_TWO_NAMES(Name, Older, Template, Parameters, ...)   \
    SIM_TRANSFER(Name, Name, Template, Parameters, __VA_ARGS__) \
    SIM_TRANSFER(Older, Name, Template, Parameters, __VA_ARGS__)
#define SIM_LOAD(...) SIM_TWO_NAMES(LoadAlign, DataCopy, __VA_ARGS__)
#define SIM_STORE(...) SIM_TWO_NAMES(StoreAlign, DataCopy, __VA_ARGS__)
#define SIM_LOAD_UNALIGNED(...) SIM_TWO_NAMES(LoadUnAlign, DataCopyUnAlign, __VA_ARGS__)
#define SIM_STORE_UNALIGNED(...) SIM_TWO_NAMES(StoreUnAlign, DataCopyUnAlign, __VA_ARGS__)
#define SIM_PRIME(...) SIM_TWO_NAMES(LoadUnAlignPre, DataCopyUnAlignPre, __VA_ARGS__)
#define SIM_FLUSH(...) SIM_TWO_NAMES(StoreUnAlignPost, DataCopyUnAlignPost, __VA_ARGS__)
#define SIM_POST PostLiteral post = PostLiteral::POST_MODE_UPDATE
#define SIM_STEPPED(pointer) Stepped<post>(pointer, step * int64_t(sizeof(T)))

// clang-format off
namespace AscendC::Reg {
SIM_LOAD((SIM_TYPE, LoadDist dist = LoadDist::DIST_NORM, typename U), (U& dst, T* from),
         LoadOne<dist>(call, Bits(dst), Past(from)))
SIM_LOAD((SIM_TYPE, LoadDist dist = LoadDist::DIST_NORM, typename U), (U& dst, T* from, AddrReg offset),
         LoadOne<dist>(call, Bits(dst), Past(from, offset.bytes)))
SIM_LOAD((SIM_TYPE, PostLiteral post, LoadDist dist = LoadDist::DIST_NORM, typename U), (U& dst, T*& from, int32_t step),
         LoadOne<dist>(call, Bits(dst), SIM_STEPPED(from)))
SIM_LOAD((SIM_TYPE, LoadDist dist, typename U), (U& even, U& odd, T* from),
         LoadTwo<dist>(call, Bits(even), Bits(odd), Past(from)))
SIM_LOAD((SIM_TYPE, LoadDist dist, typename U), (U& even, U& odd, T* from, AddrReg offset),
         LoadTwo<dist>(call, Bits(even), Bits(odd), Past(from, offset.bytes)))
SIM_LOAD((SIM_TYPE, PostLiteral post, LoadDist dist, typename U), (U& even, U& odd, T*& from, int32_t step),
         LoadTwo<dist>(call, Bits(even), Bits(odd), SIM_STEPPED(from)))
SIM_LOAD((SIM_TYPE, DataCopyMode, typename U), (U& dst, T* from, uint32_t stride, MaskReg& mask),
         LoadBlocks(call, Bits(dst), Past(from), stride, mask))
SIM_LOAD((SIM_TYPE, DataCopyMode, PostLiteral post, typename U),
         (U& dst, T*& from, uint32_t stride, uint32_t blocks, MaskReg& mask),
         LoadBlocks(call, Bits(dst), Stepped<post>(from, int32_t(blocks) * sim::kBlock), stride, mask))
SIM_LOAD((typename T, MaskDist dist = MaskDist::DIST_NORM), (MaskReg& mask, T* from),
         LoadMask(call, mask, Past(from), LoadedBytes(dist)))
SIM_LOAD((typename T, MaskDist dist = MaskDist::DIST_NORM), (MaskReg& mask, T* from, AddrReg offset),
         LoadMask(call, mask, Past(from, offset.bytes), LoadedBytes(dist)))
SIM_LOAD((typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM), (MaskReg& mask, T*& from, int32_t bytes),
         LoadMask(call, mask, Stepped<post>(from, bytes), LoadedBytes(dist)))

SIM_STORE((SIM_TYPE, StoreDist dist = StoreDist::DIST_NORM, typename U), (T* to, U& src, MaskReg& mask),
          StoreOne<dist>(call, Past(to), Bits(src), mask))
SIM_STORE((SIM_TYPE, StoreDist dist = StoreDist::DIST_NORM, typename U), (T* to, U& src, AddrReg offset, MaskReg& mask),
          StoreOne<dist>(call, Past(to, offset.bytes), Bits(src), mask))
SIM_STORE((SIM_TYPE, PostLiteral post, StoreDist dist = StoreDist::DIST_NORM, typename U),
          (T*& to, U& src, int32_t step, MaskReg& mask),
          StoreOne<dist>(call, SIM_STEPPED(to), Bits(src), mask))
SIM_STORE((SIM_TYPE, StoreDist dist, typename U), (T* to, U& even, U& odd, MaskReg&),
          StoreTwo<dist>(call, Past(to), Bits(even), Bits(odd)))
SIM_STORE((SIM_TYPE, StoreDist dist, typename U), (T* to, U& even, U& odd, AddrReg offset, MaskReg&),
          StoreTwo<dist>(call, Past(to, offset.bytes), Bits(even), Bits(odd)))
SIM_STORE((SIM_TYPE, DataCopyMode, typename U), (T* to, U& src, uint32_t stride, MaskReg& mask),
          StoreBlocks(call, Past(to), Bits(src), stride, mask))
SIM_STORE((SIM_TYPE, DataCopyMode, PostLiteral post, typename U),
          (T*& to, U& src, uint32_t stride, uint32_t blocks, MaskReg& mask),
          StoreBlocks(call, Stepped<post>(to, int32_t(blocks) * sim::kBlock), Bits(src), stride, mask))
SIM_STORE((typename T, MaskDist dist = MaskDist::DIST_NORM), (T* to, MaskReg& mask),
          StoreMask(call, Past(to), mask, StoredBytes(dist), nullptr))
SIM_STORE((typename T, MaskDist dist = MaskDist::DIST_NORM), (T* to, MaskReg& mask, AddrReg offset),
          StoreMask(call, Past(to, offset.bytes), mask, StoredBytes(dist), nullptr))
SIM_STORE((typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM), (T*& to, MaskReg& mask, int32_t bytes),
          StoreMask(call, Stepped<post>(to, bytes), mask, StoredBytes(dist), nullptr))

SIM_PRIME((typename T), (UnalignReg& held, T* from), Prime(held, Past(from)))
SIM_PRIME((typename T), (UnalignReg& held, T* from, AddrReg& offset), Prime(held, Past(from, offset.bytes)))
SIM_LOAD_UNALIGNED((SIM_TYPE, typename U), (U& dst, UnalignReg& held, T* from),
                   LoadUnaligned(call, Bits(dst), Past(from), &held, kBytes))
SIM_LOAD_UNALIGNED((SIM_TYPE, SIM_POST, typename U), (U& dst, UnalignReg& held, T*& from, uint32_t step),
                   LoadUnaligned(call, Bits(dst), SIM_STEPPED(from), &held, step * sizeof(T)))
SIM_LOAD_UNALIGNED((SIM_TYPE, typename U), (U& dst, UnalignReg& held, T*& from, AddrReg& offset, uint32_t),
                   LoadUnaligned(call, Bits(dst), Past(from, offset.bytes), &held, kBytes))
SIM_TRANSFER(Load, Load, (SIM_TYPE, typename U), (U& dst, T* from),
             LoadUnaligned(call, Bits(dst), Past(from), nullptr, 0))

SIM_STORE_UNALIGNED((SIM_TYPE, SIM_POST, typename U), (T*& to, U& src, UnalignReg& held, uint32_t step),
                    StoreUnaligned(call, SIM_STEPPED(to), Bits(src), step * sizeof(T), &held))
SIM_STORE_UNALIGNED((SIM_TYPE, SIM_POST, typename U), (T*& to, U& src, UnalignReg& held, AddrReg& offset),
                    StoreUnaligned(call, Past(to, offset.bytes), Bits(src), kBytes, &held))
SIM_STORE_UNALIGNED((SIM_TYPE, SIM_POST, typename U), (T* base, U& src, UnalignReg& held),
                    StoreSqueezed(call, Past(base), Bits(src), held, post == PostLiteral::POST_MODE_UPDATE))
SIM_STORE_UNALIGNED((typename T), (T*& to, MaskReg& mask, UnalignReg& held),
                    constexpr int bytes = sim::kBlock / sizeof(T);
                    StoreMask(call, Stepped<PostLiteral::POST_MODE_UPDATE>(to, bytes), mask, bytes, &held))
SIM_FLUSH((typename T, SIM_POST), (T*& to, UnalignReg& held, int32_t step), SIM_STEPPED(to); Flush(call, held))
SIM_FLUSH((typename T), (T*&, UnalignReg& held, AddrReg&), Flush(call, held))
SIM_FLUSH((typename T), (T*, UnalignReg& held), Flush(call, held))
SIM_TRANSFER(Store, Store, (SIM_TYPE, typename U), (T* to, U& src, uint32_t count = sim::reg::kBytes * U::REG_NUM / sizeof(T)),
             StoreUnaligned(call, Past(to), Bits(src), count * sizeof(T), nullptr))

SIM_TWO_NAMES(Gather, DataCopyGather, (SIM_TYPE, typename From, typename Index = DefaultType, typename U, typename V),
              (U& dst, From* base, V& indices, MaskReg& mask),
              sim::reg::Gather(call, Bits(dst), Past(base), sizeof(From), Bits(indices), mask))
SIM_TWO_NAMES(GatherB, DataCopyGatherB, (SIM_TYPE, typename U, typename V), (U& dst, T* base, V& offsets, MaskReg& mask),
              GatherBlocks(call, Bits(dst), Past(base), Bits(offsets), mask))
SIM_TWO_NAMES(Scatter, DataCopyScatter, (SIM_TYPES, typename U, typename V), (T* base, U& src, V& indices, MaskReg& mask),
              sim::reg::Scatter(call, Past(base), Bits(src), Bits(indices), mask))
}  // namespace AscendC::Reg
// clang-format on
