// Copies that cut a matrix into fractals, and those between a core's memories.
#pragma once

#include "../vector/copies.h"
#include "elements.h"

namespace sim {
// Strides are in elements, except those within one destination matrix, which are in blocks.
struct Fractals {
    int64_t matrices, rows, columns, sourceMatrixStride, sourcePitch, stripStride, rowStride, destinationMatrixStride;
    bool isByColumn = false;  // whether the source is column-major
    bool isNarrow = false;    // a row of the destination has four elements, and not a block
};
void CopyToFractals(const Address& to, const Address& from, const Fractals& layout, Site site);
void CopyFromFractals(const Address& to, const Address& from, const Fractals& layout, Site site);
void FillLocal(const Address& to, uint32_t bits, int64_t repeats, int64_t blocks, int64_t gap, Site site);
void CopyWidened(const Address& to, const Address& from, const Rows& rows, Site site);
}  // namespace sim

namespace AscendC {
struct Nd2NzParams {
#if __NPU_ARCH__ == 3510
    using Length = uint32_t;
    using Stride = uint64_t;
#else
    using Length = uint16_t;
    using Stride = uint16_t;
#endif
    Nd2NzParams() = default;
    Nd2NzParams(int64_t ndNum, int64_t nValue, int64_t dValue, int64_t srcNdMatrixStride, int64_t srcDValue,
                int64_t dstNzC0Stride, int64_t dstNzNStride, int64_t dstNzMatrixStride, SIM_SITE)
        : SIM_NARROWED(ndNum),
          SIM_NARROWED(nValue),
          SIM_NARROWED(dValue),
          srcNdMatrixStride(sim::GapOf<Stride>("srcNdMatrixStride", srcNdMatrixStride, ndNum, site)),
          srcDValue(sim::GapOf<Stride>("srcDValue", srcDValue, nValue, site)),
          SIM_NARROWED(dstNzC0Stride),
          SIM_NARROWED(dstNzNStride),
          dstNzMatrixStride(sim::GapOf<Length>("dstNzMatrixStride", dstNzMatrixStride, ndNum, site))
    {
    }
    uint16_t ndNum = 0, nValue = 0;
    Length dValue = 0;
    Stride srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    Length dstNzMatrixStride = 0;
};
struct Nz2NdParamsFull {
    Nz2NdParamsFull() = default;
    Nz2NdParamsFull(int64_t ndNum, int64_t nValue, int64_t dValue, int64_t srcNdMatrixStride, int64_t srcNStride,
                    int64_t dstDStride, int64_t dstNdMatrixStride, SIM_SITE)
        : SIM_NARROWED(ndNum),
          SIM_NARROWED(nValue),
          SIM_NARROWED(dValue),
          srcNdMatrixStride(sim::GapOf<uint16_t>("srcNdMatrixStride", srcNdMatrixStride, ndNum, site)),
          SIM_NARROWED(srcNStride),
          SIM_NARROWED(dstDStride),
          dstNdMatrixStride(sim::GapOf<uint16_t>("dstNdMatrixStride", dstNdMatrixStride, ndNum, site))
    {
    }
    uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0, dstDStride = 0,
             dstNdMatrixStride = 1;
};

template <typename T, bool enableSmallC0 = false, template <typename> class Source>
void DataCopy(const LocalTensor<T>& dst, const Source<T>& src, const Nd2NzParams& p, SIM_SITE)
{
#if __NPU_ARCH__ != 3510
    static_assert(!enableSmallC0, "only the 950 has enableSmallC0");
#endif
    sim::CopyToFractals(dst, src,
                        {p.ndNum, p.nValue, p.dValue, int64_t(p.srcNdMatrixStride), int64_t(p.srcDValue),
                         p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride, false, enableSmallC0},
                        site);
}
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& p, SIM_SITE)
{
    sim::CopyFromFractals(dst, src,
                          {p.ndNum, p.nValue, p.dValue, p.dstNdMatrixStride, p.dstDStride, p.srcNStride, 1,
                           p.srcNdMatrixStride * CUBE_MAX_SIZE},
                          site);
}

#if __NPU_ARCH__ == 3510
struct Dn2NzParams {
    uint16_t dnNum = 0, nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcDnMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
};
template <typename T, bool enableSmallC0 = false>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& p, SIM_SITE)
{
    sim::CopyToFractals(dst, src,
                        {p.dnNum, p.nValue, p.dValue, int64_t(p.srcDnMatrixStride), int64_t(p.srcDValue),
                         p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride, true, enableSmallC0},
                        site);
}
#endif

// A bias of 16 bits is widened on its way to the bias table.
template <typename T, typename U, std::enable_if_t<!std::is_same_v<T, U>, int> = 0>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params, SIM_SITE)
{
    if (!std::is_same_v<T, float> || !sim::kIsFloat16<U>)
        sim::Fail("bad-dtype", site, "DataCopy does not convert %s to %s", sim::NameOf<U>(), sim::NameOf<T>());
    sim::CopyWidened(dst, src, sim::RowsBetween(dst.at, params), site);
}

template <typename T>
struct InitConstValueParams {
    InitConstValueParams() = default;
    InitConstValueParams(int64_t repeatTimes, int64_t blockNum, int64_t dstGap, T value, SIM_SITE)
        : SIM_NARROWED(repeatTimes), SIM_NARROWED(blockNum), SIM_NARROWED(dstGap), initValue(value)
    {
    }
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = 0;
};
template <typename T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<T>& p, SIM_SITE)
{
    sim::FillLocal(dst, sim::BitCast<uint32_t>(p.initValue), p.repeatTimes, p.blockNum, p.dstGap, site);
}
template <typename T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& p, SIM_SITE)
{
    Fill(dst, p, site);
}
}  // namespace AscendC
