// Fixpipe, which takes results out of L0C, and converts and lays them out on the way.
#pragma once

#include "elements.h"

// A mode, what it converts, and whether it has no scale, one scale or one for each column.
// clang-format off
#define SIM_SCALED_MODES(X, name, from, to) X(name, from, to, kOne) X(V##name, from, to, kEach)
#define SIM_QUANT_MODES(X) \
    X(NoQuant, "", "", kNone) X(F322F16, "float32", "float16", kNone) X(F322BF16, "float32", "bfloat16", kNone) \
    SIM_SCALED_MODES(X, DEQF16, "int32", "float16") SIM_SCALED_MODES(X, REQ8, "int32", "int8") \
    SIM_SCALED_MODES(X, QF322B8_PRE, "float32", "int8") SIM_SCALED_MODES(X, QF322FP8_PRE, "float32", "float8_e4m3fn") \
    SIM_SCALED_MODES(X, QF322HIF8_PRE, "float32", "hifloat8") SIM_SCALED_MODES(X, QF322HIF8_PRE_HYBRID, "float32", "hifloat8") \
    SIM_SCALED_MODES(X, QS322BF16_PRE, "int32", "bfloat16") SIM_SCALED_MODES(X, QF322F16_PRE, "float32", "float16") \
    SIM_SCALED_MODES(X, QF322BF16_PRE, "float32", "bfloat16") SIM_SCALED_MODES(X, QF322F32_PRE, "float32", "float32")
// clang-format on
#define SIM_MODE_NAME(name, ...) name,
enum QuantMode_t { SIM_QUANT_MODES(SIM_MODE_NAME) };

namespace AscendC {
enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};
#if __NPU_ARCH__ == 3510
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};
#endif
}  // namespace AscendC

namespace sim {
// One move of results out of L0C, whichever struct of parameters describes it.
struct Drain {
    enum { kWhole, kHalfTheRows, kHalfTheColumns };  // for each vector core, numbered as dualDstCtl is
    AscendC::CO2Layout layout;
    int64_t rows, columns;
    int64_t sourceStride;       // between strips of 16 columns, in rows
    int64_t destinationStride;  // in bytes, between rows, columns or strips
    QuantMode_t mode;
    uint64_t scale;
    bool rectifies, splitsChannels;
    int unitFlag;
    int64_t matrices = 1, sourceMatrixStride = 0, destinationMatrixStride = 0;  // in rows, and in elements
    int64_t rowStride = 1;
    int halves = kWhole;
    int vectorCore = 0;
    bool hasOtherRelu = false;  // whether preReluMode asks for more than `rectifies` does
};
void DrainResults(const char* name, const Address& to, const Address& from, const Local* scales, const Drain& job,
                  Site site);
}  // namespace sim

namespace AscendC {
struct FixpipeParamsV220 {
    FixpipeParamsV220() = default;
    FixpipeParamsV220(int64_t nSize, int64_t mSize, int64_t srcStride, int64_t dstStride, bool reluEn,
                      QuantMode_t quantPre = NoQuant, uint64_t deqScalar = 0, uint16_t ndNum = 1,
                      uint16_t srcNdStride = 0, uint16_t dstNdStride = 0, uint8_t unitFlag = 0,
                      bool isChannelSplit = false, SIM_SITE)
        : SIM_NARROWED(nSize),
          SIM_NARROWED(mSize),
          SIM_NARROWED(srcStride),
          SIM_NARROWED(dstStride),
          quantPre(quantPre),
          deqScalar(deqScalar),
          ndNum(ndNum),
          srcNdStride(srcNdStride),
          dstNdStride(dstNdStride),
          reluEn(reluEn),
          unitFlag(unitFlag),
          isChannelSplit(isChannelSplit)
    {
    }
    sim::Drain Job(CO2Layout layout, int64_t itemSize) const
    {
        const int64_t unit = layout == CO2Layout::NZ ? sim::kBlock : itemSize;
        return {layout,
                mSize,
                nSize,
                srcStride,
                dstStride * unit,
                quantPre,
                deqScalar,
                reluEn,
                isChannelSplit,
                unitFlag,
                layout == CO2Layout::NZ ? 1 : ndNum,
                srcNdStride * sim::kFractalRows,
                dstNdStride};
    }

    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;
};

#if __NPU_ARCH__ == 3510
enum class ReluMode { NO_RELU, NORMAL_RELU, SCALAR_RELU, VECTOR_RELU };
struct Nz2NdParams {
    uint16_t ndNum = 1, srcNdStride = 0;
    uint32_t dstNdStride = 0;
};
struct Nz2DnParams {
    uint16_t dnNum = 1, srcNzMatrixStride = 0;
    uint32_t dstDnMatrixStride = 0;
    uint16_t srcNzC0Stride = 0;
};
template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 {
    FixpipeParamsArch3510() = default;
    FixpipeParamsArch3510(int64_t nSize, int64_t mSize, int64_t srcStride, int64_t dstStride, SIM_SITE)
        : SIM_NARROWED(nSize), SIM_NARROWED(mSize), SIM_NARROWED(srcStride), SIM_NARROWED(dstStride)
    {
    }
    sim::Drain Job(CO2Layout, int64_t itemSize) const
    {
        sim::Drain job{format,   mSize,     nSize,  srcStride,      dstStride * itemSize,
                       quantPre, deqScalar, reluEn, isChannelSplit, unitFlag};
        if constexpr (format == CO2Layout::ROW_MAJOR) {
            job.matrices = params.ndNum;
            job.sourceMatrixStride = params.srcNdStride;
            job.destinationMatrixStride = params.dstNdStride;
        } else if constexpr (format == CO2Layout::COLUMN_MAJOR) {
            job.matrices = params.dnNum;
            job.sourceMatrixStride = params.srcNzMatrixStride;
            job.destinationMatrixStride = params.dstDnMatrixStride;
            job.rowStride = params.srcNzC0Stride;
        }
        job.hasOtherRelu = preReluMode > ReluMode(reluEn);
        job.halves = dualDstCtl;
        job.vectorCore = subBlockId;
        return job;
    }

    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0, dualDstCtl = 0;
    bool subBlockId = false, isChannelSplit = false;
    ReluMode preReluMode = ReluMode::NO_RELU;
    uint64_t reluScalar = 0, vectorRelu = 0;
    std::conditional_t<format == CO2Layout::NZ, uint8_t,
                       std::conditional_t<format == CO2Layout::ROW_MAJOR, Nz2NdParams, Nz2DnParams>>
        params{};
};
template <CO2Layout format = CO2Layout::ROW_MAJOR>
using FixpipeParamsC310 = FixpipeParamsArch3510<format>;
#endif

template <typename T, typename U, SIM_OPTION(FixpipeConfig) config = CFG_ROW_MAJOR,
          template <typename> class Destination, typename Params = FixpipeParamsV220, typename = decltype(&Params::Job)>
void Fixpipe(const Destination<T>& dst, const LocalTensor<U>& src, const Params& params, SIM_SITE)
{
    sim::DrainResults("Fixpipe", dst, src, nullptr, params.Job(config.format, sizeof(T)), site);
}
template <typename T, typename U, SIM_OPTION(FixpipeConfig) config = CFG_ROW_MAJOR,
          template <typename> class Destination, typename Params = FixpipeParamsV220>
void Fixpipe(const Destination<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,
             const Params& params, SIM_SITE)
{
    sim::DrainResults("Fixpipe", dst, src, &scales.at, params.Job(config.format, sizeof(T)), site);
}

// The same as a copy, whose other parameters are set beforehand.
struct DataCopyCO12DstParams {
    DataCopyCO12DstParams() = default;
    DataCopyCO12DstParams(int64_t nSize, int64_t mSize, int64_t dstStride, int64_t srcStride, QuantMode_t quantPre,
                          uint8_t reluPre, bool channelSplit, bool nz2ndEn, SIM_SITE)
        : SIM_NARROWED(nSize),
          SIM_NARROWED(mSize),
          SIM_NARROWED(dstStride),
          SIM_NARROWED(srcStride),
          quantPre(quantPre),
          reluPre(reluPre),
          channelSplit(channelSplit),
          nz2ndEn(nz2ndEn)
    {
    }
    uint8_t sid = 0;
    uint16_t nSize = 0, mSize = 0;
    uint32_t dstStride = 0;
    uint16_t srcStride = 0;
    uint8_t unitFlag = 0, clipReluPre = 0, eltWiseOp = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;
};
inline void SetFixpipePreQuantFlag(uint64_t scale) { sim::Settings().cube.scale = scale; }
inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t sourceStride, uint32_t destinationStride)
{
    sim::CubeSettings& cube = sim::Settings().cube;
    cube.matrices = matrices;
    cube.destinationMatrixStride = destinationStride;
    cube.sourceMatrixStride = sourceStride * (sim::IsArchitecture2201() ? sim::kFractalRows : 1);
}
template <typename T, bool setsRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool = false)
{
    static_assert(!setsRelu, "unsupported: a ReLU with a slope for each column");
    sim::Settings().cube.scales = scales.at;
}
template <typename T, typename U, template <typename> class Destination>
void DataCopy(const Destination<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p, SIM_SITE)
{
    const sim::CubeSettings& cube = sim::Settings().cube;
    const int64_t stride = p.dstStride * (p.nz2ndEn ? sizeof(T) : sim::kBlock);
    sim::DrainResults("DataCopy", dst, src, &cube.scales,
                      {p.nz2ndEn ? CO2Layout::ROW_MAJOR : CO2Layout::NZ, p.mSize, p.nSize, p.srcStride, stride,
                       p.quantPre, cube.scale, p.reluPre != 0, p.channelSplit, p.unitFlag,
                       p.nz2ndEn ? cube.matrices : 1, cube.sourceMatrixStride, cube.destinationMatrixStride},
                      site);
}
}  // namespace AscendC
