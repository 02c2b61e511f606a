// An OpDef may name a function that tells a graph's compiler whether to take its kernel. A simulated call has already
// chosen the kernel, so such a function only has to build.
#pragma once

#include <cstdlib>

#include "types.h"

#define FUNC_CHECK_SUPPORTED "check_supported"

namespace ge {
struct TensorDesc {
    DataType GetDataType() const { std::abort(); }
    Format GetFormat() const { std::abort(); }
    Shape GetShape() const { std::abort(); }
};

struct Operator {
    graphStatus GetName(AscendString&) const { std::abort(); }
    TensorDesc GetInputDesc(uint32_t) const { std::abort(); }
    TensorDesc GetOutputDesc(uint32_t) const { std::abort(); }
    TensorDesc GetInputDescByName(const char*) const { std::abort(); }
    TensorDesc GetOutputDescByName(const char*) const { std::abort(); }
    template <typename T>
    graphStatus GetAttr(const char*, T&) const
    {
        std::abort();
    }
};
}  // namespace ge

namespace optiling {
using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
struct OpCheckFuncHelper {
    OpCheckFuncHelper(const char*, const char*, OP_CHECK_FUNC) {}
};
}  // namespace optiling
