// LoadData in its forms, which take fractals from L1 to L0A and L0B.
#pragma once

#include "elements.h"

namespace sim {
// A grid of fractals. Strides are in fractals, from one block column to the next.
struct Grid {
    int64_t first, rows, columns, sourceStride, destinationStride;
    bool transposes;
};
// Squares, each of as many fractals as that takes. Strides and steps are in fractals.
struct Squares {
    int64_t first, count, sourceStride, sourceStep, destinationStride, destinationStep;
};
// A part of the matrix that has a row for each window of an image, and a column for each element in a window.
struct Windows {
    int64_t channels, columns, rows, firstColumn, firstRow;
    int64_t strideAcross, strideDown, width, height, dilationAcross, dilationDown;
    bool transposes, usesStride;
};

void LoadFractals(const Address& to, const Address& from, const Grid& grid, bool eachAlone, Site site);
// Scales lie in blocks, each with two for each of 16 lines. The strides run from one such group of lines to the next.
void LoadScales(const Address& beside, const Address& from, const Grid& blocks, Site site);
void LoadSquares(const Address& to, const Address& from, const Squares& squares, Site site);
void LoadWindows(const Address& to, const Address& from, const Windows& windows, Site site);
}  // namespace sim

namespace AscendC {
constexpr int32_t PAD_SIZE = 4;

struct LoadData2DParams {
    LoadData2DParams() = default;
    LoadData2DParams(int64_t startIndex, int64_t repeatTimes, int64_t srcStride, uint8_t sid, int64_t dstGap,
                     bool ifTranspose, uint8_t addrMode, SIM_SITE)
        : SIM_NARROWED(startIndex),
          SIM_NARROWED(dstGap),
          SIM_NARROWED(srcStride),
          ifTranspose(ifTranspose),
          SIM_NARROWED(repeatTimes),
          sid(sid),
          addrMode(addrMode)
    {
    }
    uint16_t startIndex = 0, dstGap = 0, srcStride = 0;
    bool ifTranspose = false;
    uint8_t repeatTimes = 0, sid = 0, addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;
struct LoadData2DParamsV2 {
    uint32_t mStartPosition = 0, kStartPosition = 0;
    uint16_t mStep = 0, kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;
};
struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() = default;
    LoadData2dTransposeParams(int64_t startIndex, int64_t repeatTimes, int64_t srcStride, int64_t dstGap,
                              int64_t dstFracGap, uint8_t addrMode = 0, SIM_SITE)
        : SIM_NARROWED(startIndex),
          SIM_NARROWED(repeatTimes),
          SIM_NARROWED(srcStride),
          SIM_NARROWED(dstGap),
          SIM_NARROWED(dstFracGap),
          addrMode(addrMode)
    {
    }
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t addrMode = 0;
};
struct LoadData2dTransposeParamsV2 {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0, srcFracGap = 0;
    uint8_t addrMode = 0;
};

template <typename T, template <typename> class Source>
void LoadData(const LocalTensor<T>& dst, const Source<T>& src, const LoadData2DParams& p, SIM_SITE)
{
    sim::LoadFractals(
        dst, src,
        {p.startIndex, 1, p.repeatTimes, p.addrMode ? -p.srcStride : p.srcStride, p.dstGap + 1, p.ifTranspose}, true,
        site);
}
template <typename T, template <typename> class Source>
void LoadData(const LocalTensor<T>& dst, const Source<T>& src, const LoadData2DParamsV2& p, SIM_SITE)
{
    const int64_t first = int64_t(p.kStartPosition) * std::abs(p.srcStride) + p.mStartPosition;
    sim::LoadFractals(dst, src, {first, p.mStep, p.kStep, p.srcStride, p.dstStride, p.ifTranspose}, false, site);
}
#if __NPU_ARCH__ == 3510
struct LoadData2DMxParams {
    uint16_t xStartPosition = 0, yStartPosition = 0;
    uint8_t xStep = 0, yStep = 0;
    uint16_t srcStride = 0, dstStride = 0;
};
template <typename T, typename U = T>
void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& scales,
              const LoadData2DParamsV2& params, const LoadData2DMxParams& p, SIM_SITE)
{
    LoadData(dst.template ReinterpretCast<T>(), src, params, site);
    sim::LoadScales(dst, scales,
                    {p.xStartPosition * p.srcStride + p.yStartPosition, p.xStep, p.yStep, p.srcStride, p.dstStride},
                    site);
}
#endif
template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParams& p,
                           SIM_SITE)
{
    constexpr int64_t kOfWholeBytes = sizeof(T) == 2 ? 1 : 2;
    constexpr int64_t kEach = sim::kIsHalfByte<T> ? 4 : kOfWholeBytes;  // the fractals of a square
    sim::LoadSquares(dst, src,
                     {p.startIndex * kEach, p.repeatTimes, (p.addrMode ? -kEach : kEach) * p.srcStride, 1, p.dstGap + 1,
                      p.dstFracGap + 1},
                     site);
}
template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParamsV2& p,
                           SIM_SITE)
{
    static_assert(sizeof(T) < 4, "unsupported: LoadData2dTransposeParamsV2 for elements of 32 bits");
    sim::LoadSquares(dst, src,
                     {p.startIndex, p.repeatTimes, p.addrMode ? -p.srcStride : p.srcStride, p.srcFracGap + 1,
                      p.dstGap + 1, p.dstFracGap + 1},
                     site);
}

template <typename T>
struct LoadData3DParamsV2 {
    LoadData3DParamsV2() = default;
    LoadData3DParamsV2(const uint8_t* pads, uint16_t l1H, uint16_t l1W, uint16_t channelSize, uint16_t kExtension,
                       uint16_t mExtension, uint16_t kStartPt, uint16_t mStartPt, uint8_t strideW, uint8_t strideH,
                       uint8_t filterW, uint8_t filterH, uint8_t dilationFilterW, uint8_t dilationFilterH,
                       bool enTranspose, bool enSmallK, T padValue, bool filterSizeW = false, bool filterSizeH = false,
                       bool fMatrixCtrl = false)
        : padList{pads[0], pads[1], pads[2], pads[3]},
          l1H(l1H),
          l1W(l1W),
          channelSize(channelSize),
          kExtension(kExtension),
          mExtension(mExtension),
          kStartPt(kStartPt),
          mStartPt(mStartPt),
          strideW(strideW),
          strideH(strideH),
          filterW(filterW),
          filterH(filterH),
          dilationFilterW(dilationFilterW),
          dilationFilterH(dilationFilterH),
          enTranspose(enTranspose),
          enSmallK(enSmallK),
          padValue(padValue),
          filterSizeW(filterSizeW),
          filterSizeH(filterSizeH),
          fMatrixCtrl(fMatrixCtrl)
    {
    }
    uint8_t padList[PAD_SIZE] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    T padValue = 0;
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};
struct LoadData3DParamsV2Pro {
    LoadData3DParamsV2Pro() = default;
    LoadData3DParamsV2Pro(uint16_t channelSize, bool enTranspose, bool enSmallK, bool filterSizeW, bool filterSizeH,
                          bool fMatrixCtrl, uint64_t extConfig, uint64_t filterConfig)
        : channelSize(channelSize),
          enTranspose(enTranspose),
          enSmallK(enSmallK),
          filterSizeW(filterSizeW),
          filterSizeH(filterSizeH),
          fMatrixCtrl(fMatrixCtrl),
          extConfig(extConfig),
          filterConfig(filterConfig)
    {
    }
    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x10101010101;
};
struct IsResetLoad3dConfig {
    bool isSetFMatrix = true, isSetPadding = true;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;
struct LoadDataRepeatParam {
    LoadDataRepeatParam() = default;
    LoadDataRepeatParam(uint16_t repeatStride, uint8_t repeatTime, uint8_t repeatMode, uint16_t dstStride = 0)
        : repeatStride(repeatStride), repeatTime(repeatTime), repeatMode(repeatMode), dstStride(dstStride)
    {
    }
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
    uint16_t dstStride = 0;
};
using LoadDataRepeatParamWithStride = LoadDataRepeatParam;
enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t* pads, FmatrixMode = FmatrixMode::FMATRIX_LEFT)
{
    sim::ImageSettings& image = sim::Settings().cube.image;
    image.height = height;
    image.width = width;
    image.left = pads[0];
    image.right = pads[1];
    image.top = pads[2];
    image.bottom = pads[3];
}
template <typename T>
void SetLoadDataPaddingValue(T value)
{
    sim::Settings().cube.image.padding = sim::BitCast<uint32_t>(value);
}
inline void Load3DSetFMatrixCal(uint16_t height, uint16_t width, const uint8_t* pads)
{
    SetFmatrix(height, width, pads);
}
template <typename T>
void Load3DSetPaddingCal(T value)
{
    SetLoadDataPaddingValue(value);
}
inline void SetLoadDataRepeat(const LoadDataRepeatParam& p)
{
    sim::ImageSettings& image = sim::Settings().cube.image;
    image.repeats = p.repeatTime;
    image.repeatStride = p.repeatStride;
    image.repeatsAlongWidth = p.repeatMode;
    image.destinationStride = p.dstStride;
}
#if __NPU_ARCH__ == 2201
inline void SetLoadDataBoundary(uint32_t bytes) { sim::Settings().cube.image.boundary = bytes; }
#endif
}  // namespace AscendC

namespace sim {
template <typename T>
void LoadImage(const Address& to, const Address& from, const AscendC::LoadData3DParamsV2<T>& p,
               AscendC::IsResetLoad3dConfig resets, bool usesStride, Site site)
{
    if (resets.isSetFMatrix) AscendC::SetFmatrix(p.l1H, p.l1W, p.padList);
    if (resets.isSetPadding) AscendC::SetLoadDataPaddingValue(p.padValue);
    LoadWindows(to, from,
                {p.channelSize, p.kExtension, p.mExtension, p.kStartPt, p.mStartPt, p.strideW, p.strideH,
                 p.filterW + 256 * p.filterSizeW, p.filterH + 256 * p.filterSizeH, p.dilationFilterW, p.dilationFilterH,
                 p.enTranspose, usesStride},
                site);
}
}  // namespace sim

namespace AscendC {
template <typename T, SIM_OPTION(IsResetLoad3dConfig) resets = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params, SIM_SITE)
{
    sim::LoadImage(dst, src, params, resets, false, site);
}
template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& p, SIM_SITE)
{
    const auto extent = [&](int place) { return int64_t(p.extConfig >> 16 * place & 0xFFFF); };
    const auto filter = [&](int place) { return int64_t(p.filterConfig >> 8 * place & 0xFF); };
    sim::LoadWindows(
        dst, src,
        {p.channelSize, extent(0), extent(1), extent(2), extent(3), filter(0), filter(1),
         filter(2) + 256 * p.filterSizeW, filter(3) + 256 * p.filterSizeH, filter(4), filter(5), p.enTranspose, false},
        site);
}
#if __NPU_ARCH__ == 3510
inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParam& params) { SetLoadDataRepeat(params); }
template <typename T, SIM_OPTION(IsResetLoad3dConfig) resets = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U>
void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params,
                        SIM_SITE)
{
    sim::LoadImage(dst, src, params, resets, true, site);
}
#endif
}  // namespace AscendC
