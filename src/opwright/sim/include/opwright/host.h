// Everything that an operator's host code sees, with the logging and the helpers that such code commonly uses.
#pragma once

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <sstream>

#include "host_definition.h"
#include "host_scratch.h"
#include "host_tiling.h"
#include "numbers.h"
#include "rounding.h"

namespace sim {
void LogError(const char* file, int line, const char* format, ...);
template <typename... Parts>
void LogInvalid(const char* file, int line, const char* what, const Parts&... parts)
{
    std::string text = what;
    ((text += " | " + std::string(parts)), ...);
    LogError(file, line, "%s", text.c_str());
}
}  // namespace sim

#define OP_LOGE(context, ...) ::sim::LogError(__FILE__, __LINE__, __VA_ARGS__)
#define OP_LOGW(...) void()
#define OP_LOGI(...) void()
#define OP_LOGD(...) void()
#define SIM_LOG_INVALID(what, context, ...) ::sim::LogInvalid(__FILE__, __LINE__, "invalid " what, __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) SIM_LOG_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_FOR_INVALID_SHAPE(...) SIM_LOG_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPEDIM OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPESIZE OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_VALUE(...) SIM_LOG_INVALID("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_FORMAT(...) SIM_LOG_INVALID("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) SIM_LOG_INVALID("list size", __VA_ARGS__)
#define OP_CHECK_IF(failed, log, leave) \
    do {                                \
        if (failed) {                   \
            log;                        \
            leave;                      \
        }                               \
    } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF(!(pointer), OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)
#define OP_TILING_CHECK OP_CHECK_IF
#define OPS_CHECK_NULL_WITH_CONTEXT OP_CHECK_NULL_WITH_CONTEXT
#define VECTOR_INNER_ERR_REPORT_TILIING OP_LOGE  // as ops-nn spells it

constexpr int EOK = 0;
using errno_t = int;
inline errno_t memset_s(void* to, size_t room, int value, size_t size)
{
    return std::memset(to, value, std::min(size, room)), size > room;
}
inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t size)
{
    return size > room ? 1 : (std::memcpy(to, from, size), EOK);
}

namespace Ops::Base {
using fp16_t = half;
using bfloat16 = bfloat16_t;

template <typename Context>
uint32_t GetUbBlockSize(const Context*)
{
    return 32;
}
template <typename Context>
uint32_t GetVRegSize(const Context*)
{
    return 256;
}
template <typename Context>
uint32_t GetAivCoreNum(const Context*)
{
    return sim::call.platform.cores;
}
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
    return NpuArch(sim::call.platform.architecture) == NpuArch::DAV_3510;
}

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape)
{
    static const gert::Shape one{1};
    return shape.IsScalar() ? one : shape;
}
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
