// Instructions that lay elements out anew: transposes, interleaving, gathered blocks, and the 950's broadcast of any
// rank.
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

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE,
    TRANSPOSE_ND2ND_B16 = 10,
    TRANSPOSE_NCHW2NHWC,
    TRANSPOSE_NHWC2NCHW
};
struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

struct GatherRepeatParams {
    GatherRepeatParams(uint8_t dstBlkStride = 1, uint8_t dstRepStride = 8)
        : dstBlkStride(dstBlkStride), dstRepStride(dstRepStride)
    {
    }
    uint8_t dstBlkStride, dstRepStride;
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
// Two tensors of `count` elements on each side, or one of twice that.
void Interleave(const Instruction& instruction, std::initializer_list<Local> dst, std::initializer_list<Local> src,
                int64_t count, bool undoes);
void TransposeMatrices(const Instruction& instruction, Local dst, Local src, int64_t matrices, int64_t rows,
                       int64_t columns);
void GatherBlocks(const Instruction& instruction, Local dst, Local src, Local offsets, int64_t repeats,
                  int64_t blockStride, int64_t repeatStride);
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

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
               const TransposeParamsExt& p, SIM_SITE)
{
    const sim::Instruction transpose = sim::Vector<T>("TransDataTo5HD", site);
    const int64_t area = p.hSize * p.wSize;
    if (p.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC)
        return sim::TransposeMatrices(transpose, dst.at, src.at, p.nSize, p.cSize, area);
    if (p.transposeType == TransposeType::TRANSPOSE_NHWC2NCHW)
        return sim::TransposeMatrices(transpose, dst.at, src.at, p.nSize, area, p.cSize);
    transpose.Require(p.hSize == 16 && p.wSize == 16 && sizeof(T) == 2, "hSize", p.hSize,
                      "16, as must wSize, in 16 bits");
    sim::TransposeMatrices(transpose, dst.at, src.at, 1, p.hSize, p.wSize);
}

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
             int64_t repeats, const GatherRepeatParams& p, SIM_SITE)
{
    sim::GatherBlocks(sim::Vector<T>("Gatherb", site), dst.at, src.at, offsets.at,
                      sim::Narrowed<uint8_t>("repeatTime", repeats, site), std::max<int>(p.dstBlkStride, 1),
                      p.dstRepStride);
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
