// Instructions that lay elements out anew: TransDataTo5HD, and the 950's broadcast of any rank.
#pragma once

#include "vector.h"

namespace AscendC {
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
    constexpr TransDataTo5HDParams(bool dstHighHalf = false, bool srcHighHalf = false, uint8_t repeatTimes = 1,
                                   uint16_t dstRepStride = 0, uint16_t srcRepStride = 0)
        : dstHighHalf(dstHighHalf),
          srcHighHalf(srcHighHalf),
          repeatTimes(repeatTimes),
          dstRepStride(dstRepStride),
          srcRepStride(srcRepStride)
    {
    }
    bool dstHighHalf, srcHighHalf;
    uint8_t repeatTimes;
    uint16_t dstRepStride, srcRepStride;
};

struct BroadcastTiling {
    uint32_t rank;
};
}  // namespace AscendC

namespace sim {
// Sixteen places in the UB.
struct BlockList {
    template <typename T>
    BlockList(const AscendC::LocalTensor<T>* tensors)
    {
        for (Local& place : at) place = tensors++->at;
    }
    BlockList(const uint64_t* addresses);
    BlockList(const AscendC::LocalTensor<uint64_t>& addresses, Site site);
    Local at[AscendC::NCHW_CONV_ADDR_LIST_SIZE];
};

void TransposeBlocks(const Instruction& instruction, int64_t itemSize, const BlockList& dst, const BlockList& src,
                     const AscendC::TransDataTo5HDParams& params);
void BroadcastAxes(const Instruction& instruction, Local dst, Local src, const uint32_t* to, const uint32_t* from,
                   int rank);
}  // namespace sim

namespace AscendC {
template <typename T>
void TransDataTo5HD(const LocalTensor<T>* dst, const LocalTensor<T>* src, const TransDataTo5HDParams& params, SIM_SITE)
{
    sim::TransposeBlocks(sim::Vector<T>("TransDataTo5HD", site), sizeof(T), dst, src, params);
}
template <typename T>
void TransDataTo5HD(const uint64_t* dst, const uint64_t* src, const TransDataTo5HDParams& params, SIM_SITE)
{
    sim::TransposeBlocks(sim::Vector<T>("TransDataTo5HD", site), sizeof(T), dst, src, params);
}
template <typename T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& params, SIM_SITE)
{
    const sim::BlockList to(dst, site), from(src, site);
    sim::TransposeBlocks(sim::Vector<T>("TransDataTo5HD", site), sizeof(T), to, from, params);
}

#if __NPU_ARCH__ == 3510
template <typename T, int = -1, uint32_t* = nullptr, uint32_t* = nullptr>
void GetBroadcastTilingInfo(uint32_t rank, const uint32_t*, const uint32_t*, bool padded, BroadcastTiling& tiling,
                            SIM_SITE)
{
    if (padded) sim::Fail("bad-parameter", site, "GetBroadcastTilingInfo takes only srcInnerPad = false");
    tiling.rank = rank;
}
template <typename T, int = -1, uint32_t* = nullptr, uint32_t* = nullptr, bool = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* to, const uint32_t* from,
               BroadcastTiling* tiling, SIM_SITE)
{
    sim::BroadcastAxes(sim::Vector<T>("Broadcast", site), dst.at, src.at, to, from, tiling->rank);
}
#endif
}  // namespace AscendC
