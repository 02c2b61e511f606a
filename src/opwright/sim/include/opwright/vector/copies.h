// DataCopy, DataCopyPad and atomics.
#pragma once

#include <algorithm>

#include "../blocks.h"
#include "../tensors.h"

namespace sim {
// The gap after a lone row means nothing.
template <typename T>
T GapOf(const char* parameter, int64_t gap, int64_t rows, Site site)
{
    return rows > 1 ? Narrowed<T>(parameter, gap, site) : T(gap);
}
}  // namespace sim

namespace AscendC {
struct DataCopyParams {
    DataCopyParams() = default;
    DataCopyParams(int64_t blockCount, int64_t blockLen, int64_t sourceGap, int64_t destinationGap, SIM_SITE)
        : SIM_NARROWED(blockCount),
          SIM_NARROWED(blockLen),
          srcStride(sim::GapOf<uint16_t>("srcStride", sourceGap, blockCount, site)),
          dstStride(sim::GapOf<uint16_t>("dstStride", destinationGap, blockCount, site))
    {
    }
    uint16_t blockCount = 1, blockLen = 0;
    union {
        uint16_t srcStride = 0, srcGap;
    };
    union {
        uint16_t dstStride = 0, dstGap;
    };
};
struct DataCopyExtParams {
    uint16_t blockCount = 1;
#if __NPU_ARCH__ == 3510
    using Gap = int64_t;  // a negative one reads a row again
#else
    using Gap = uint32_t;
#endif
    uint32_t blockLen = 0;
    Gap srcStride = 0, dstStride = 0;
    uint32_t rsv = 0;
    DataCopyExtParams() = default;
    DataCopyExtParams(int64_t blockCount, int64_t blockLen, int64_t sourceGap, int64_t destinationGap, uint32_t,
                      SIM_SITE)
        : SIM_NARROWED(blockCount),
          SIM_NARROWED(blockLen),
          srcStride(sim::GapOf<Gap>("srcStride", sourceGap, blockCount, site)),
          dstStride(sim::GapOf<Gap>("dstStride", destinationGap, blockCount, site))
    {
    }
};
template <typename T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() = default;
    DataCopyPadExtParams(bool pad, int64_t leftPadding, int64_t rightPadding, T value, SIM_SITE)
        : isPad(pad), SIM_NARROWED(leftPadding), SIM_NARROWED(rightPadding), paddingValue(value)
    {
    }
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = 0;
};
using DataCopyPadParams = DataCopyPadExtParams<uint64_t>;  // whose value is an element's bits
// Along one axis, from the innermost. There a piece is `burstLen` blocks, and on the others one row.
struct SliceInfo {
    uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 1, shapeValue = 0;
};
enum class PaddingMode : uint8_t { Normal, Compact };
}  // namespace AscendC

namespace sim {
template <typename T>
void CombineAtomically(uint8_t* into, const uint8_t* from, int64_t bytes, int operation)
{
    for (int64_t at = 0; at + int64_t(sizeof(T)) <= bytes; at += sizeof(T)) {
        T both[2];
        std::memcpy(&both[0], into + at, sizeof(T));
        std::memcpy(&both[1], from + at, sizeof(T));
        const Wide<T> a = both[0], b = both[1];
        const Wide<T> extreme = operation == kAtomicMax ? std::max(a, b) : std::min(a, b);
        both[0] = static_cast<T>(operation == kAtomicAdd ? a + b : extreme);
        std::memcpy(into + at, &both[0], sizeof(T));
    }
}

// Rows of `size` bytes. Each gap runs from the end of one row to the start of the next.
struct Rows {
    int64_t count, size, sourceGap, destinationGap;
    bool compact = false;  // whether the rows are adjacent in the UB, with no padding and no gap

    static Rows InBlocks(const AscendC::DataCopyParams& p)
    {
        return {p.blockCount, p.blockLen * kBlock, p.srcStride * kBlock, p.dstStride * kBlock};
    }
    static Rows Whole(const Instruction& copy, int64_t count, Local at)
    {
        copy.WholeUnits(count, at.itemSize, kBlock, at);
        return {1, count * at.itemSize / kBlock * kBlock, 0, 0};
    }
};

struct Padding {
    bool isSet;
    int64_t left, right;  // in elements
    uint64_t bits;
};

void CopyIn(const Instruction& copy, Local to, const void* from, const Rows& rows, Padding padding = {});
void CopyOut(const Instruction& copy, void* to, Local from, const Rows& rows);
void CopyWithin(const Instruction& copy, Local to, Local from, const Rows& rows);
Instruction CopyBetween(Local to, Local from, Site site);           // on the pipe that joins their memories
Rows RowsBetween(Local to, const AscendC::DataCopyParams& params);  // whose units depend on the destination
// Where each piece of a slice starts, in elements.
std::vector<int64_t> PiecesOf(const Instruction& copy, const AscendC::SliceInfo* axes, uint32_t rank,
                              const AscendC::ShapeInfo& shape, int64_t itemSize);

template <typename To, typename From, typename Move>
void CopySlice(const Instruction& copy, const To& dst, const From& src, const AscendC::SliceInfo* to,
               const AscendC::SliceInfo* from, uint32_t rank, Move move)
{
    constexpr int64_t item = sizeof(typename To::PrimType);
    const auto targets = PiecesOf(copy, to, rank, dst.GetShapeInfo(), item);
    const auto sources = PiecesOf(copy, from, rank, src.GetShapeInfo(), item);
    if (targets.size() != sources.size() || to->burstLen != from->burstLen)
        return copy.Require(false, "burstLen", to->burstLen, "the source's, in as many pieces");
    for (size_t piece = 0; piece < targets.size(); ++piece)
        move(dst[targets[piece]].at, src[sources[piece]].at, Rows{1, to->burstLen * kBlock, 0, 0});
}

template <typename T>
void SetAtomic(int operation, Site site)
{
    Instruction("SetAtomic", Pipe::S, site).Takes(NameOf<T>());
    Settings().atomic = operation;
    Settings().combine = CombineAtomically<T>;
}
}  // namespace sim

namespace AscendC {
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count, SIM_SITE)
{
    const sim::Instruction copy("DataCopy", sim::Pipe::MTE2, site);
    sim::CopyIn(copy, dst.at, src.at, sim::Rows::Whole(copy, count / (1 + sim::kIsHalfByte<T>), dst.at));
}
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, SIM_SITE)
{
    const sim::Instruction copy("DataCopy", sim::Pipe::MTE3, site);
    sim::CopyOut(copy, dst.at, src.at, sim::Rows::Whole(copy, count / (1 + sim::kIsHalfByte<T>), src.at));
}
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, SIM_SITE)
{
    const sim::Instruction copy = sim::CopyBetween(dst.at, src.at, site);
    sim::CopyWithin(copy, dst.at, src.at, sim::Rows::Whole(copy, count / (1 + sim::kIsHalfByte<T>), dst.at));
}
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params, SIM_SITE)
{
    sim::CopyIn({"DataCopy", sim::Pipe::MTE2, site}, dst.at, src.at, sim::Rows::InBlocks(params));
}
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params, SIM_SITE)
{
    sim::CopyOut({"DataCopy", sim::Pipe::MTE3, site}, dst.at, src.at, sim::Rows::InBlocks(params));
}
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params, SIM_SITE)
{
    sim::CopyWithin(sim::CopyBetween(dst.at, src.at, site), dst.at, src.at, sim::RowsBetween(dst.at, params));
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const SliceInfo* to, const SliceInfo* from,
              uint32_t rank = 1, SIM_SITE)
{
    const sim::Instruction copy("DataCopy", sim::Pipe::MTE2, site);
    sim::CopySlice(copy, dst, src, to, from, rank, [&](auto... each) { sim::CopyIn(copy, each...); });
}
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const SliceInfo* to, const SliceInfo* from,
              uint32_t rank = 1, SIM_SITE)
{
    const sim::Instruction copy("DataCopy", sim::Pipe::MTE3, site);
    sim::CopySlice(copy, dst, src, to, from, rank, [&](auto... each) { sim::CopyOut(copy, each...); });
}

// Lengths are in bytes. A gap is in bytes in global memory, and in blocks in the UB.
#define SIM_COPY_PAD(Params, PadParams, bits)                                                                         \
    template <typename T, PaddingMode mode = PaddingMode::Normal>                                                     \
    void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& p, const PadParams& pad,    \
                     SIM_SITE)                                                                                        \
    {                                                                                                                 \
        sim::CopyIn({"DataCopyPad", sim::Pipe::MTE2, site}, dst.at, src.at,                                           \
                    {p.blockCount, p.blockLen, p.srcStride, p.dstStride * sim::kBlock, mode == PaddingMode::Compact}, \
                    {pad.isPad, pad.leftPadding, pad.rightPadding, bits});                                            \
    }                                                                                                                 \
    template <typename T, PaddingMode mode = PaddingMode::Normal>                                                     \
    void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& p, SIM_SITE)                \
    {                                                                                                                 \
        sim::CopyOut(                                                                                                 \
            {"DataCopyPad", sim::Pipe::MTE3, site}, dst.at, src.at,                                                   \
            {p.blockCount, p.blockLen, p.srcStride * sim::kBlock, p.dstStride, mode == PaddingMode::Compact});        \
    }
SIM_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<T>, sim::BitCast<uint64_t>(pad.paddingValue))
SIM_COPY_PAD(DataCopyParams, DataCopyPadParams, pad.paddingValue)

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value)
{
    sim::Settings().pads = true;
    sim::Settings().padding = sim::BitCast<uint64_t>(value);
}

template <typename T>
void SetAtomicAdd(SIM_SITE)
{
    sim::SetAtomic<T>(sim::kAtomicAdd, site);
}
template <typename T>
void SetAtomicMax(SIM_SITE)
{
    sim::SetAtomic<T>(sim::kAtomicMax, site);
}
template <typename T>
void SetAtomicMin(SIM_SITE)
{
    sim::SetAtomic<T>(sim::kAtomicMin, site);
}
inline void SetAtomicNone() { sim::Settings().atomic = sim::kNotAtomic; }
inline void DisableDmaAtomic() { SetAtomicNone(); }

template <typename T, typename U>
void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, U value, SIM_SITE)
{
    if (sim::onCubeCore) return;
    sim::Bytes bytes(count * sizeof(T));
    for (uint64_t index = 0; index < count; ++index) bytes.Set(index, static_cast<T>(value));
    const sim::Instruction fill("InitGlobalMemory", sim::Pipe::MTE3, site);
    fill.Takes(sim::NameOf<T>());
    fill.Write(dst.at, bytes);
    sim::BarrierAll();
}
template <typename T, typename U>
void Fill(const GlobalTensor<T>& dst, uint64_t count, U value, SIM_SITE)
{
    InitGlobalMemory(dst, count, value, site);
}
template <typename T>
void InitOutput(const GlobalTensor<T>& dst, uint32_t count, std::common_type_t<T> value = 0, SIM_SITE)
{
    InitGlobalMemory(dst, count, value, site);
}
}  // namespace AscendC
