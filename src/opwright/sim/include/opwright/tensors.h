// LocalTensor and GlobalTensor.
#pragma once

#include "core.h"
#include "kernel_types.h"

namespace AscendC {
// clang-format off
enum class TPosition {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM, C2PIPE2GM,
    C2PIPE2LOCAL, MAX
};
// clang-format on
using QuePosition = TPosition;
using TTagType = int32_t;
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT };
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };
constexpr int K_MAX_DIM = 8;

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t* lengths, DataFormat format = DataFormat::ND, SIM_SITE)
        : ShapeInfo(rank, lengths, rank, lengths, format, site)
    {
    }
    ShapeInfo(uint8_t rank, const uint32_t* lengths, uint8_t originalRank, const uint32_t* originalLengths,
              DataFormat format, SIM_SITE)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format)
    {
        if (rank > K_MAX_DIM || originalRank > K_MAX_DIM)
            sim::Fail("bad-parameter", site, "a ShapeInfo may have at most %d dimensions", K_MAX_DIM);
        for (int axis = 0; axis < rank; ++axis) shape[axis] = lengths[axis];
        for (int axis = 0; axis < originalRank; ++axis) originalShape[axis] = originalLengths[axis];
    }

    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;
};

inline int GetShapeSize(const ShapeInfo& info)
{
    int size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
    return size;
}
}  // namespace AscendC

namespace sim {
constexpr Space SpaceOf(AscendC::TPosition position)
{
    using AscendC::TPosition;
    switch (position) {
        case TPosition::A1:
        case TPosition::B1:
        case TPosition::C1:
        case TPosition::TSCM: return Space::L1;
        case TPosition::A2: return Space::L0A;
        case TPosition::B2: return Space::L0B;
        case TPosition::CO1: return Space::L0C;
        case TPosition::C2: return Space::BT;
        case TPosition::C2PIPE2GM: return Space::FB;
        default: return Space::UB;
    }
}

template <typename T>
Bytes BytesOf(T value)
{
    Bytes bytes(sizeof(T));
    bytes.Set(0, value);
    return bytes;
}

class Shaped {
public:
    void SetShapeInfo(const AscendC::ShapeInfo& shape) { shape_ = shape; }
    AscendC::ShapeInfo GetShapeInfo() const { return shape_; }

private:
    AscendC::ShapeInfo shape_;
};

// An instruction that waits for its destination, which is what an operator on tensors gives.
template <typename Run>
struct Deferred {
    Run run;
};

#define SIM_UPDATING(symbol) \
    void operator symbol##=(T value) { *this = T(T(*this) symbol value); }

// What `tensor(index)` gives: it can be read and assigned to.
template <typename Tensor>
struct Element {
    using T = typename Tensor::PrimType;
    Tensor tensor;
    uint64_t index;
    Site site;
    operator T() const { return tensor.GetValue(index, site); }
    // A half is a class here, and C++ would not go through it to a float.
    template <typename U, std::enable_if_t<std::is_class_v<T> && std::is_same_v<U, float>, int> = 0>
    explicit operator U() const
    {
        return tensor.GetValue(index, site);
    }
    void operator=(T value) { tensor.SetValue(index, value, site); }
    void operator=(const Element& other) { *this = static_cast<T>(other); }
    SIM_UPDATING(+)
    SIM_UPDATING(-)
    SIM_UPDATING(*)
    SIM_UPDATING(/)
    SIM_UPDATING(&)
    SIM_UPDATING(|)
    void operator++(int) { *this += 1; }
};
}  // namespace sim

namespace AscendC {
// A place in a core's memory, by its address. The length is in bytes.
struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    uint8_t logicPos = 0;
};

template <typename T>
class LocalTensor : public sim::Shaped {
public:
    using PrimType = T;

    LocalTensor() = default;
    LocalTensor(sim::Local place, int64_t bytes) : at{place.buffer, place.address, sizeof(T)}, bytes_(bytes) {}
    LocalTensor(TPosition position, uint32_t address, uint32_t count, SIM_SITE)
        : LocalTensor(sim::ViewAt(address, sim::SizeOf<T>(count), site, sim::SpaceOf(position)), sim::SizeOf<T>(count))
    {
    }

    template <typename Run>
    __attribute__((noinline)) void operator=(const sim::Deferred<Run>& instruction) const
    {
        sim::RequireWatchedPointers();  // only that build can find the line, which an operator cannot be given
        instruction.run(*this, sim::SiteAt(__builtin_return_address(0)));
    }

    T GetValue(uint32_t index, SIM_SITE) const
    {
        const sim::Instruction read("GetValue", sim::Pipe::S, site);
        sim::Bytes bytes = read.Read(at + int64_t(index) * sizeof(T), sizeof(T));
        read.Escapes(bytes);
        return bytes.Get<T>(0);
    }
    template <typename U>
    void SetValue(uint32_t index, U value, SIM_SITE) const
    {
        sim::Instruction("SetValue", sim::Pipe::S, site).Write(at + int64_t(index) * sizeof(T), sim::BytesOf<T>(value));
    }
    sim::Element<LocalTensor> operator()(uint32_t index) const { return {*this, index, {}}; }
    LocalTensor operator[](uint32_t offset) const
    {
        const int64_t skipped = sim::SizeOf<T>(offset);
        return {at + skipped, bytes_ - skipped};
    }
    template <typename U>
    LocalTensor<U> ReinterpretCast() const
    {
        return {at, bytes_};
    }
    uint32_t GetSize() const { return sim::CountIn<T>(bytes_); }
    int32_t GetPosition() const  // the first that lies in its memory
    {
        int32_t position = int32_t(sim::SpaceOf(at) == sim::Space::UB ? TPosition::VECIN : TPosition::A1);
        while (sim::SpaceOf(TPosition(position)) != sim::SpaceOf(at)) ++position;
        return position;
    }
    uint32_t GetLength() const { return bytes_; }
    void SetSize(uint32_t count) { bytes_ = sim::SizeOf<T>(count); }
    void SetBufferLen(uint32_t count) { SetSize(count); }
    template <typename U>
    void SetAddrWithOffset(const LocalTensor<U>& base, uint32_t offset)
    {
        *this = base[offset].template ReinterpretCast<T>();
    }
    void SetAddr(const TBuffAddr& place, SIM_SITE)
    {
        const sim::Space space = sim::SpaceOf(TPosition(place.logicPos));
        if (space == sim::Space::UB) sim::Fail("unsupported", site, "SetAddr for a tensor in the UB is not modelled");
        *this = {sim::ViewAt(place.bufferAddr, place.dataLen, site, space), place.dataLen};
    }
    void SetUserTag(TTagType tag) const { sim::UserTag(at) = tag; }
    TTagType GetUserTag() const { return sim::UserTag(at); }
    uint64_t GetPhyAddr(uint32_t offset = 0) const
    {
        return reinterpret_cast<uint64_t>(sim::Expose(at)) + sim::SizeOf<T>(offset);
    }

    sim::Local at;

private:
    int64_t bytes_ = 0;
};

template <typename T>
class GlobalTensor : public sim::Shaped {
public:
    using PrimType = T;

    void SetGlobalBuffer(T* buffer, uint64_t count = 0)
    {
        at = buffer;
        count_ = count;
    }
    T GetValue(uint64_t index, SIM_SITE) const
    {
        const sim::Instruction read("GetValue", sim::Pipe::S, site);
        sim::Bytes bytes = read.Read(at + index, sizeof(T));
        read.Escapes(bytes);
        return bytes.Get<T>(0);
    }
    void SetValue(uint64_t index, T value, SIM_SITE) const
    {
        sim::Instruction("SetValue", sim::Pipe::S, site).Write(at + index, sim::BytesOf(value));
    }
    sim::Element<GlobalTensor> operator()(uint64_t index) const { return {*this, index, {}}; }
    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor rest;
        rest.SetGlobalBuffer(GetPhyAddr(offset), count_ > offset ? count_ - offset : 0);
        return rest;
    }
    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<U*>(at), sim::CountIn<U>(sim::SizeOf<T>(count_)));
        return other;
    }
    T* GetPhyAddr(uint64_t offset = 0) const { return at + (sim::kIsHalfByte<T> ? offset / 2 : offset); }
    uint64_t GetSize() const { return count_; }
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode)
    {
    }  // the L2 changes no result

    T* at = nullptr;

private:
    uint64_t count_ = 0;
};
}  // namespace AscendC
