// What the unit tests in the vendor's repositories are written with: descriptions of a call, and case executors.
#pragma once

#include <memory>

#include "types.h"

namespace Ops::Math {
// An attribute's bytes, as the host code reads them.
struct AnyValue {
    template <typename T>
    static AnyValue CreateFrom(const T& value)
    {
        const auto kept = std::make_shared<T>(value);
        if constexpr (std::is_arithmetic_v<T>) {
            return {kept, kept.get()};
        } else if constexpr (std::is_same_v<T, std::string>) {
            return {kept, kept->c_str()};
        } else {
            const auto list = std::make_shared<std::pair<gert::ContinuousVector, std::shared_ptr<T>>>(
                gert::ContinuousVector{kept->size(), kept->data()}, kept);
            return {list, &list->first};
        }
    }
    std::shared_ptr<void> owner;
    const void* bytes;
};
}  // namespace Ops::Math
namespace Ops::NN {
using Math::AnyValue;
}

namespace sim {
struct FakeCall {
    struct TensorDescription {
        TensorDescription(const gert::StorageShape& shape, ge::DataType type, ge::Format format, bool isConst = false,
                          void* values = nullptr)
            : tensor(shape, {format, format, {}}, isConst ? gert::kOnHost : gert::kOnDeviceHbm, type,
                     isConst ? values : nullptr)
        {
        }
        gert::Tensor tensor;
    };
    struct OpAttr {
        OpAttr(const std::string&, const Ops::Math::AnyValue& value) : value(value) {}
        Ops::Math::AnyValue value;
    };
    using Tensors = std::vector<TensorDescription>;
    using Counts = std::vector<uint32_t>;  // how many tensors each of the OpDef's parameters stands for

    std::string opType;
    Tensors inputs, outputs;
    std::vector<OpAttr> attributes;
    Counts inputCounts;
};
}  // namespace sim

namespace gert {
struct InfershapeContextPara : sim::FakeCall {
    InfershapeContextPara(const std::string& opType, const Tensors& inputs, const Tensors& outputs,
                          const std::vector<OpAttr>& attributes = {}, const Counts& inputCounts = {},
                          const Counts& = {})
        : FakeCall{opType, inputs, outputs, attributes, inputCounts}
    {
    }
};

struct TilingContextPara : sim::FakeCall {
    TilingContextPara(const std::string& opType, const Tensors& inputs, const Tensors& outputs,
                      const std::vector<OpAttr>& attributes, const Counts& inputCounts, const Counts&,
                      void* compileInfo = nullptr, uint64_t cores = 64, uint64_t ubBytes = 262144, uint64_t room = 4096)
        : FakeCall{opType, inputs, outputs, attributes, inputCounts},
          compileInfo(compileInfo),
          cores(cores),
          ubBytes(ubBytes),
          room(room)
    {
    }
    template <typename... Figures>
    TilingContextPara(const std::string& opType, const Tensors& inputs, const Tensors& outputs,
                      const std::vector<OpAttr>& attributes, void* compileInfo = nullptr, Figures... figures)
        : TilingContextPara(opType, inputs, outputs, attributes, Counts(), Counts(), compileInfo, figures...)
    {
    }
    template <typename... Figures>
    TilingContextPara(const std::string& opType, const Tensors& inputs, const Tensors& outputs,
                      void* compileInfo = nullptr, Figures... figures)
        : TilingContextPara(opType, inputs, outputs, std::vector<OpAttr>(), Counts(), Counts(), compileInfo, figures...)
    {
    }
    void* compileInfo;
    uint64_t cores, ubBytes, room;
};
}  // namespace gert

using std::string, std::vector;  // as the repositories' headers do
const string EMPTY_EXPECT_TILING_DATA = "EMPTY_EXPECT_TILING_DATA";

struct TilingInfo {
    int64_t tilingKey = -1;
    vector<int64_t> workspaceSizes;
    std::unique_ptr<uint8_t[]> tilingData;
    size_t tilingDataSize = 0, blockNum = 0;
};

bool ExecuteTiling(const gert::TilingContextPara& call, TilingInfo& info);
void ExecuteTestCase(gert::InfershapeContextPara& call, ge::graphStatus status = ge::GRAPH_FAILED,
                     const vector<vector<int64_t>>& shapes = {});
// `data` is the tiling data as int64 numbers, each followed by a space.
void ExecuteTestCase(const gert::TilingContextPara& call, ge::graphStatus status = ge::GRAPH_FAILED, uint64_t key = 0,
                     const string& data = "", const vector<size_t>& workspaces = {});
inline void ExecuteTestCase(const gert::TilingContextPara& call, ge::graphStatus status, uint64_t key,
                            const vector<size_t>& workspaces)
{
    ExecuteTestCase(call, status, key, EMPTY_EXPECT_TILING_DATA, workspaces);
}
