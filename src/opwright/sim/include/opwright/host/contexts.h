// What shape inference and tiling are given, and how they are registered.
#pragma once

#include <cstring>
#include <map>

#include "types.h"
#include "../platform.h"

namespace gert {
struct TilingData {
    void* GetData() { return bytes.data(); }
    size_t GetCapacity() const { return bytes.size(); }
    size_t GetDataSize() const { return size; }
    void SetDataSize(size_t used) { size = used; }
    template <typename T>
    ge::graphStatus Append(const T* items, size_t count)
    {
        if (size > bytes.size() || count > (bytes.size() - size) / sizeof(T)) return ge::GRAPH_ADD_OVERFLOW;
        std::memcpy(bytes.data() + size, items, count * sizeof(T));
        size += count * sizeof(T);
        return ge::GRAPH_SUCCESS;
    }
    template <typename T>
    ge::graphStatus Append(const T& item)
    {
        return Append(&item, 1) == ge::GRAPH_SUCCESS ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
    }

    std::vector<uint8_t> bytes = std::vector<uint8_t>(1 << 18);
    size_t size = 0;
};
}  // namespace gert

namespace sim {
// The one call that the host program plans.
struct HostCall {
    std::string opType;
    fe::PlatFormInfos platform;
    std::vector<gert::Tensor> inputs, outputs;
    std::vector<gert::AnchorInstanceInfo> parameters, results;  // of each input and output of the OpDef
    gert::RuntimeAttrs attributes;
    gert::TilingData tiling;
    std::vector<size_t> workspaces = std::vector<size_t>(16);
    size_t workspaceCount = 0;
    uint64_t key = 0;
    uint32_t blocks = 0;
    bool clears = false;  // whether outputs get their InitValue
    void* compileInfo = nullptr;
};
extern HostCall call;

inline gert::Tensor* Present(std::vector<gert::Tensor>& tensors, size_t index)
{
    return index < tensors.size() && tensors[index].present ? &tensors[index] : nullptr;
}
}  // namespace sim

// A plain input's index counts each member of a list. The other three take the place in the OpDef.
#define SIM_INPUT_GETTERS(Result, What, expression)                                                     \
    Result GetInput##What(size_t index) const                                                           \
    {                                                                                                   \
        const Tensor* tensor = sim::Present(sim::call.inputs, index);                                   \
        return expression;                                                                              \
    }                                                                                                   \
    Result GetDynamicInput##What(size_t index, size_t member) const                                     \
    {                                                                                                   \
        const AnchorInstanceInfo* members = GetIrInputInstanceInfo(index);                              \
        return GetInput##What(members && member < members->count ? members->start + member : SIZE_MAX); \
    }                                                                                                   \
    Result GetOptionalInput##What(size_t index) const { return GetDynamicInput##What(index, 0); }       \
    Result GetRequiredInput##What(size_t index) const { return GetDynamicInput##What(index, 0); }

namespace gert {
struct ComputeNodeInfo {
    const char* GetNodeName() const { return sim::call.opType.c_str(); }
    const char* GetNodeType() const { return GetNodeName(); }
    const RuntimeAttrs* GetAttrs() const { return &sim::call.attributes; }
    size_t GetInputsNum() const
    {
        size_t count = 0;
        for (const Tensor& tensor : sim::call.inputs) count += tensor.present;
        return count;
    }
    size_t GetOutputsNum() const { return sim::call.outputs.size(); }
    size_t GetIrInputsNum() const { return sim::call.parameters.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t index) const
    {
        return index < GetIrInputsNum() ? &sim::call.parameters[index] : nullptr;
    }
    size_t GetIrOutputsNum() const { return sim::call.results.size(); }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t index) const
    {
        return index < GetIrOutputsNum() ? &sim::call.results[index] : nullptr;
    }
    const Tensor* GetInputTdInfo(size_t index) const { return sim::Present(sim::call.inputs, index); }
    const Tensor* GetOutputTdInfo(size_t index) const { return sim::Present(sim::call.outputs, index); }
};

struct ExtendedKernelContext : ComputeNodeInfo {
    const ComputeNodeInfo* GetComputeNodeInfo() const { return this; }
    size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t index) const { return GetInputInstanceInfo(index); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t index) const { return GetOutputInstanceInfo(index); }
    const Tensor* GetOutputDesc(size_t index) const { return GetOutputTdInfo(index); }
    fe::PlatFormInfos* GetPlatformInfo() const { return &sim::call.platform; }
    SIM_INPUT_GETTERS(const Tensor*, Desc, tensor)
    SIM_INPUT_GETTERS(const Tensor*, Tensor, tensor)
    SIM_INPUT_GETTERS(const Stride*, Stride, nullptr)
    bool InputIsView(size_t) const { return false; }
    int64_t GetInputOffset(size_t) const { return -1; }  // which only a view has
    bool DynamicInputIsView(size_t, size_t) const { return false; }
};

struct InferShapeContext : ExtendedKernelContext {
    SIM_INPUT_GETTERS(const Shape*, Shape, tensor ? &tensor->GetOriginShape() : nullptr)
    Shape* GetOutputShape(size_t index)
    {
        return GetOutputDesc(index) ? &sim::call.outputs[index].storage.MutableOriginShape() : nullptr;
    }
};

// It bounds the shapes that the kernel decides. Those of the inputs are known, so each is its own range.
struct InferShapeRangeContext : ExtendedKernelContext {
    SIM_INPUT_GETTERS(const Range<Shape>*, ShapeRange, tensor ? Exactly(tensor->GetOriginShape()) : nullptr)
    SIM_INPUT_GETTERS(const Range<Tensor>*, TensorRange, tensor ? Exactly(*tensor) : nullptr)
    Range<Shape>* GetOutputShapeRange(size_t index)
    {
        return GetOutputDesc(index) ? outputs.emplace(index, Exactly(Shape{-1})).first->second : nullptr;
    }

    std::map<size_t, Range<Shape>*> outputs;

private:
    template <typename T>
    static Range<T>* Exactly(const T& value)
    {
        return new Range<T>{new T(value), new T(value)};
    }
};

struct InferDataTypeContext : ExtendedKernelContext {
    SIM_INPUT_GETTERS(ge::DataType, DataType, tensor ? tensor->type : ge::DT_UNDEFINED)
    ge::DataType GetOutputDataType(size_t index) const
    {
        return GetOutputDesc(index) ? GetOutputDesc(index)->type : ge::DT_UNDEFINED;
    }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type)
    {
        if (!GetOutputDesc(index)) return ge::GRAPH_FAILED;
        sim::call.outputs[index].type = type;
        return ge::GRAPH_SUCCESS;
    }
};

struct TilingParseContext : ExtendedKernelContext {
    const char* GetCompiledJson() const { return "{}"; }  // only an operator in TBE has any
    template <typename T>
    T* GetCompiledInfo()
    {
        return static_cast<T*>(sim::call.compileInfo);
    }
};

struct TilingContext : ExtendedKernelContext {
    SIM_INPUT_GETTERS(const StorageShape*, Shape, tensor ? &tensor->storage : nullptr)
    const StorageShape* GetOutputShape(size_t index) const
    {
        return GetOutputDesc(index) ? &GetOutputDesc(index)->storage : nullptr;
    }
    template <typename T = void>
    const T* GetCompileInfo() const
    {
        return static_cast<const T*>(sim::call.compileInfo);
    }
    TilingData* GetRawTilingData() { return &sim::call.tiling; }
    template <typename T>
    T* GetTilingData()
    {
        sim::call.tiling.SetDataSize(sizeof(T));
        return sizeof(T) <= sim::call.tiling.GetCapacity() ? static_cast<T*>(sim::call.tiling.GetData()) : nullptr;
    }
    size_t* GetWorkspaceSizes(size_t count)
    {
        sim::call.workspaceCount = std::min(count, sim::call.workspaces.size());
        return count <= sim::call.workspaces.size() ? sim::call.workspaces.data() : nullptr;
    }
    size_t GetWorkspaceNum() const { return sim::call.workspaceCount; }
    uint64_t GetTilingKey() const { return sim::call.key; }
    uint32_t GetBlockDim() const { return sim::call.blocks; }
    ge::graphStatus SetTilingKey(uint64_t key)
    {
        sim::call.key = key;
        return ge::GRAPH_SUCCESS;
    }
    ge::graphStatus SetBlockDim(uint32_t blocks)
    {
        sim::call.blocks = blocks;
        return ge::GRAPH_SUCCESS;
    }
    ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return SetBlockDim(blocks); }
    ge::graphStatus SetNeedAtomic(bool needed)
    {
        sim::call.clears = needed;
        return ge::GRAPH_SUCCESS;
    }
    bool NeedAtomic() const { return sim::call.clears; }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }
    // These tune how a card schedules the kernel.
    ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetLocalMemorySize(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetDynUBufSize(uint32_t) { return ge::GRAPH_SUCCESS; }
};
}  // namespace gert

namespace sim {
struct Implementation {
    ge::graphStatus (*inferShape)(gert::InferShapeContext*) = nullptr;
    ge::graphStatus (*inferDataType)(gert::InferDataTypeContext*) = nullptr;
    ge::graphStatus (*inferRange)(gert::InferShapeRangeContext*) = nullptr;
    ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
    ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
    void* (*newCompileInfo)() = nullptr;
    std::vector<const void*> privateAttributes;  // they follow those of the OpDef

    Implementation& InferShape(decltype(inferShape) function)
    {
        inferShape = function;
        return *this;
    }
    Implementation& InferDataType(decltype(inferDataType) function)
    {
        inferDataType = function;
        return *this;
    }
    Implementation& InferOutDataTypeSameWithFirstInput()
    {
        return InferDataType([](gert::InferDataTypeContext* context) {
            for (gert::Tensor& output : call.outputs) output.type = context->GetInputDataType(0);
            return ge::GRAPH_SUCCESS;
        });
    }
    Implementation& Tiling(decltype(tiling) function, size_t = 0)
    {
        tiling = function;
        return *this;
    }
    template <typename Info>
    Implementation& TilingParse(decltype(parse) function)
    {
        newCompileInfo = []() -> void* { return new Info(); };
        parse = function;
        return *this;
    }
    Implementation& InferShapeRange(decltype(inferRange) function)
    {
        inferRange = function;
        return *this;
    }
    Implementation& PrivateAttr(const char*, int64_t value) { return Private(new int64_t(value)); }
    Implementation& PrivateAttr(const char*, float value) { return Private(new float(value)); }
    Implementation& PrivateAttr(const char*, bool value) { return Private(new bool(value)); }
    Implementation& PrivateAttr(const char*, const char* value) { return Private((new std::string(value))->c_str()); }
    template <typename T>
    Implementation& PrivateAttr(const char*, const std::vector<T>& values)
    {
        return Private(new gert::ContinuousVector{values.size(), (new std::vector<T>(values))->data()});
    }
    Implementation& GenSimplifiedKey(ge::graphStatus (*)(gert::TilingContext*, char*)) { return *this; }  // for a cache
    // The values of every input are at hand.
    Implementation& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    Implementation& TilingInputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    Implementation& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }  // as the OpDef says

private:
    Implementation& Private(const void* value)
    {
        privateAttributes.push_back(value);
        return *this;
    }
};
Implementation& ImplementationOf(const std::string& opType);
}  // namespace sim

#define SIM_JOIN(a, b) a##b
#define SIM_UNIQUE(prefix, number) SIM_JOIN(prefix, number)
#define IMPL_OP(OpType) \
    [[maybe_unused]] static auto& SIM_UNIQUE(simImplementation, __COUNTER__) = ::sim::ImplementationOf(#OpType)
#define IMPL_OP_INFERSHAPE IMPL_OP
#define IMPL_OP_OPTILING IMPL_OP
