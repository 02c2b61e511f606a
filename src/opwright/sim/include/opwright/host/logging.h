// The macros with which host code logs and gives up. Only errors are kept, for the message of a refused call.
#pragma once

#include <sstream>
#include <string>

namespace sim {
void LogError(const char* file, int line, const char* format, ...);
[[noreturn]] void RefuseCall(const char* reason);  // which names what is not modelled
template <typename... Parts>
void LogInvalid(const char* file, int line, const char* what, const Parts&... parts)
{
    std::ostringstream text;
    ((text << " | " << parts), ...);
    LogError(file, line, "%s%s", what, text.str().c_str());
}
}  // namespace sim

#define OP_LOGE(context, ...) ::sim::LogError(__FILE__, __LINE__, __VA_ARGS__)
#define OP_LOGW(...) void()
#define OP_LOGI(...) void()
#define OP_LOGD(...) void()
#define D_OP_LOGE OP_LOGE
#define D_OP_LOGW OP_LOGW
#define D_OP_LOGI OP_LOGI
#define D_OP_LOGD OP_LOGD
#define REPORT_INNER_ERR_MSG(...) void()  // it repeats what has been logged
#define SIM_LOG_INVALID(what, context, ...) ::sim::LogInvalid(__FILE__, __LINE__, "invalid " what, __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) SIM_LOG_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_FOR_INVALID_SHAPE(...) SIM_LOG_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPEDIM OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPESIZE OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_FOR_INVALID_FORMAT(...) SIM_LOG_INVALID("format", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT OP_LOGE_FOR_INVALID_FORMAT
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON OP_LOGE_FOR_INVALID_FORMAT
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON OP_LOGE_FOR_INVALID_FORMAT
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) SIM_LOG_INVALID("list size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM OP_LOGE_FOR_INVALID_LISTSIZE
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON OP_LOGE_FOR_INVALID_LISTSIZE
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON OP_LOGE_FOR_INVALID_LISTSIZE
#define OP_LOGE_FOR_INVALID_VALUE(...) SIM_LOG_INVALID("value", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITH_INVALID_ATTR_SIZE OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITH_INVALID_INPUT OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_STRIDE OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_FILE_PATH OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_FILE_OPEN OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_FILE_PARSE OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_CONFIG OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_CONFIGS_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_GRAPH_NODE OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#ifndef likely
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#endif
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
