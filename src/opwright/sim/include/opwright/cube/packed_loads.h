// The 950's forms of LoadData whose parameters are packed into two words, as the instruction takes them.
#pragma once

#include "loads.h"

// A field takes `bits` bits of a word, from bit `first` on.
#define SIM_PACKED_FIELD(Name, word, first, bits)                                       \
    uint32_t Get##Name() const { return words_[word] >> first & ((1ULL << bits) - 1); } \
    void Set##Name(uint64_t value) { words_[word] ^= (Get##Name() ^ (value & ((1ULL << bits) - 1))) << first; }

namespace sim {
class PackedWords {
public:
    uint64_t GetConfig0() const { return words_[0]; }
    uint64_t GetConfig1() const { return words_[1]; }
    void SetConfig0(uint64_t word) { words_[0] = word; }
    void SetConfig1(uint64_t word) { words_[1] = word; }

protected:
    uint64_t words_[3] = {};  // the third holds the fields that the instruction takes outside its two words
};
}  // namespace sim

namespace AscendC {
struct Load2DBitModeParam : sim::PackedWords {
    SIM_PACKED_FIELD(MStartPosition, 0, 0, 16)
    SIM_PACKED_FIELD(KStartPosition, 0, 16, 16)
    SIM_PACKED_FIELD(MStep, 0, 32, 8)
    SIM_PACKED_FIELD(KStep, 0, 40, 8)
    SIM_PACKED_FIELD(SrcStride, 1, 0, 16)
    SIM_PACKED_FIELD(DstStride, 1, 16, 16)
    SIM_PACKED_FIELD(IfTranspose, 2, 0, 1)
};

struct Load3DBitModeParam : sim::PackedWords {
    SIM_PACKED_FIELD(KExtension, 0, 0, 16)
    SIM_PACKED_FIELD(MExtension, 0, 16, 16)
    SIM_PACKED_FIELD(KStartPt, 0, 32, 16)
    SIM_PACKED_FIELD(MStartPt, 0, 48, 16)
    SIM_PACKED_FIELD(StrideW, 1, 0, 6)
    SIM_PACKED_FIELD(StrideH, 1, 6, 6)
    SIM_PACKED_FIELD(FilterW, 1, 12, 8)
    SIM_PACKED_FIELD(FilterH, 1, 20, 8)
    SIM_PACKED_FIELD(DilationFilterW, 1, 28, 8)
    SIM_PACKED_FIELD(DilationFilterH, 1, 36, 8)
    SIM_PACKED_FIELD(FilterSizeW, 1, 44, 1)
    SIM_PACKED_FIELD(FilterSizeH, 1, 45, 1)
    SIM_PACKED_FIELD(Transpose, 1, 46, 1)
    SIM_PACKED_FIELD(FMatrixCtrl, 1, 47, 1)
    SIM_PACKED_FIELD(ChannelSize, 1, 48, 16)
};

template <TPosition, TPosition, typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Load2DBitModeParam& p, SIM_SITE)
{
    LoadData2DParamsV2 plain;
    plain.mStartPosition = p.GetMStartPosition();
    plain.kStartPosition = p.GetKStartPosition();
    plain.mStep = p.GetMStep();
    plain.kStep = p.GetKStep();
    plain.ifTranspose = p.GetIfTranspose();
    plain.srcStride = p.GetSrcStride();
    plain.dstStride = p.GetDstStride();
    LoadData(dst, src, plain, site);
}

template <TPosition, TPosition, typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Load3DBitModeParam& p, SIM_SITE)
{
    if (p.GetFMatrixCtrl()) sim::Fail("unsupported", site, "LoadData with fMatrixCtrl is not modelled");
    sim::LoadWindows(
        dst, src,
        {p.GetChannelSize(), p.GetKExtension(), p.GetMExtension(), p.GetKStartPt(), p.GetMStartPt(), p.GetStrideW(),
         p.GetStrideH(), p.GetFilterW() + 256 * p.GetFilterSizeW(), p.GetFilterH() + 256 * p.GetFilterSizeH(),
         p.GetDilationFilterW(), p.GetDilationFilterH(), p.GetTranspose() != 0, true},
        site);
}
}  // namespace AscendC
