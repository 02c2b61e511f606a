// The toolkit's helpers for host code, in Ops::Base.
#pragma once

#include <algorithm>

#include "contexts.h"
#include "../numbers.h"
#include "../vector/rounding.h"

#define OPBASE_API

namespace Ops::Base {
struct fp16_t {
    fp16_t(uint16_t bits = 0) : val(bits) {}
    template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    fp16_t(T number) : val(sim::Float16<5>(number).bits)
    {
    }
    float toFloat() const { return sim::BitCast<sim::Float16<5>>(val); }
    operator float() const { return toFloat(); }
    uint16_t val;
};
struct bfloat16 {
    struct from_bits_t {};
    static constexpr from_bits_t from_bits() { return {}; }
    bfloat16(uint16_t bits, from_bits_t) : value(bits) {}
    bfloat16(float number = 0) : value(sim::Float16<8>(number).bits) {}
    operator float() const { return sim::BitCast<sim::Float16<8>>(value); }
    uint16_t value;
};

#define SIM_FIGURE(Name, value)   \
    template <typename Context>   \
    uint32_t Name(const Context*) \
    {                             \
        return value;             \
    }
SIM_FIGURE(GetUbBlockSize, 32)
SIM_FIGURE(GetVRegSize, 256)
SIM_FIGURE(GetCacheLineSize, 256)
SIM_FIGURE(GetSectorCacheLineSize, 128)
SIM_FIGURE(GetNddmaDcacheSize, 8192)
SIM_FIGURE(GetSimtMaxThreadNum, 2048)
SIM_FIGURE(GetSimtMaxDCacheSize, 128 << 10)
SIM_FIGURE(GetAivCoreNum, sim::call.platform.cores)
SIM_FIGURE(GetAicCoreNum, sim::call.platform.CubeCores())
SIM_FIGURE(GetWorkspaceSize, sim::call.platform.systemWorkspace)
template <typename Context>
uint32_t GetUbSize(const Context*)
{
    uint64_t size = 0;
    platform_ascendc::PlatformAscendC(&sim::call.platform).GetCoreMemSize(platform_ascendc::CoreMemType::UB, size);
    return size;
}
template <typename Context>
bool IsRegbaseSocVersion(const Context*)
{
    return sim::call.platform.Is950();
}

template <typename T>
bool IsFloatEqual(T a, T b)
{
    return a == b || std::fabs(a - b) <= std::numeric_limits<T>::epsilon();
}
template <typename Rank, typename Axis>
bool CheckAxisBounds(Rank rank, Axis axis)
{
    return int64_t(axis) >= -int64_t(rank) && int64_t(axis) < std::max<int64_t>(rank, 1);
}

// These are in the toolkit's library, whose source --with can supply.
struct SplitResult {
    int32_t splitCount = 0;
    int64_t splitFactor = 0, splitTailFactor = 0;
};
uint64_t LastPow2(uint64_t n);
uint32_t MurmurHash(const void* bytes, uint32_t size, uint32_t seed = 271828);
bool SplitIntoEqualByParts(int64_t length, int32_t parts, SplitResult& result);
bool SplitIntoEqualByFactor(int64_t length, int32_t factor, SplitResult& result);

const gert::Shape& EnsureNotScalar(const gert::Shape& shape);
inline bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }
inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline void SetUnknownShape(int64_t rank, gert::Shape& shape)
{
    for (shape.SetScalar(); rank > 0; --rank) shape.AppendDim(ge::UNKNOWN_DIM);
}
inline bool IsUnknownShape(const gert::Shape& shape)
{
    return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM);
}

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::GetFormatName(format); }
inline std::string ToString(const gert::Shape& shape)
{
    std::string text;
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) text += (axis ? ", " : "") + std::to_string(shape[axis]);
    return "[" + text + "]";
}

bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result);
bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result);
ge::graphStatus ReduceShape(const gert::Shape& shape, const std::vector<int64_t>& axes, bool keep, gert::Shape* result);
template <typename T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result)
{
    return ReduceShape(*shape, {axes, axes + count}, true, result);
}
template <typename T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result)
{
    return ReduceShape(*shape, {axes, axes + count}, false, result);
}
template <typename T>
ge::graphStatus ReduceDims(const gert::Shape* shape, const gert::Tensor* axes, int32_t count, bool keep,
                           gert::Shape* result)
{
    return ReduceShape(*shape, {axes->GetData<T>(), axes->GetData<T>() + count}, keep, result);
}
ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context);  // the axes are input 1, and keep_dims attribute 0
ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs);
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context)
{
    return InferShape4Broadcast(context, 2);
}
}  // namespace Ops::Base

namespace Ops::Math::OpTiling {
using Base::EnsureNotScalar, Base::IsRegbaseSocVersion;
}
namespace Ops::NN::OpTiling {
using Base::EnsureNotScalar, Base::IsRegbaseSocVersion;
}
