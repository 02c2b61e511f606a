// The two-phase aclnn interface. The first phase lists steps in an executor, and the second takes them.
#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <memory>

#include "requests.h"

#define SIM_ACL_DATA_TYPE(name, number, size) ACL_##name = number,
enum aclDataType { SIM_DATA_TYPES(SIM_ACL_DATA_TYPE) ACL_DT_UNDEFINED = -1 };
enum aclFormat { ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND };
using aclnnStatus = int32_t;
constexpr aclnnStatus ACLNN_SUCCESS = 0;

struct aclTensor : sim::View {
    ge::DataType GetDataType() const { return type; }
    gert::Shape GetViewShape() const
    {
        gert::Shape shape;
        for (const int64_t dim : dims) shape.AppendDim(dim);
        return shape;
    }
    ge::Format GetStorageFormat() const { return ge::FORMAT_ND; }
    ge::Format GetViewFormat() const { return ge::FORMAT_ND; }
    bool IsEmpty() const { return !Count(); }
    int64_t Size() const { return Count(); }
};
struct aclScalar : sim::Argument {
    ge::DataType GetDataType() const { return type; }

    ge::DataType type;
    alignas(16) uint8_t bytes[16];
};
struct aclIntArray : sim::Argument {};
struct aclFloatArray : sim::Argument {};
struct aclTensorList : sim::Argument {
    std::vector<std::unique_ptr<const aclTensor>> tensors;  // aclDestroyTensorList destroys them too
};

struct aclOpExecutor {
    ~aclOpExecutor()
    {
        for (void* memory : allocations) sim::FreeTemporary(memory);
    }
    uint64_t GetWorkspaceSize() const { return workspace; }
    aclTensor* AllocTensor(const gert::Shape& shape, ge::DataType type, ge::Format = ge::FORMAT_ND, SIM_SITE)
    {
        return Place(tensors.emplace_back(), {type, {&shape[0], &shape[0] + shape.GetDimNum()}}, site);
    }
    // The layer's header defines it.
    inline const aclTensor* ConvertToTensor(const aclScalar* scalar, ge::DataType type, SIM_SITE);
    aclTensor* Place(aclTensor& tensor, const sim::View& view, sim::Site site)
    {
        static_cast<sim::View&>(tensor) = view;
        aclrtMalloc(&allocations.emplace_back(), std::max<int64_t>(view.Span(), 1), ACL_MEM_MALLOC_HUGE_FIRST, site);
        tensor.data = static_cast<uint8_t*>(allocations.back());
        return &tensor;
    }
    aclnnStatus AddKernel(const sim::Request& request, sim::Site site)
    {
        const sim::Reply reply = sim::Ask(request, false, site);
        workspace = std::max(workspace, reply.workspace);
        steps.push_back([=] { return sim::Ask(request, true, site).status; });
        return reply.status;
    }

    std::vector<std::function<aclnnStatus()>> steps;
    std::list<aclTensor> tensors;
    std::vector<void*> allocations;
    uint64_t workspace = 0;
};

inline aclTensor* aclCreateTensor(const int64_t* dims, uint64_t rank, aclDataType type, const int64_t* strides,
                                  int64_t offset, aclFormat, const int64_t*, uint64_t, void* data)
{
    auto* tensor = new aclTensor{{ge::DataType(type), {dims, dims + rank}, {strides, strides + (strides ? rank : 0)}}};
    tensor->data = static_cast<uint8_t*>(data) + offset * tensor->ItemSize();
    return tensor;
}
inline aclScalar* aclCreateScalar(void* value, aclDataType type)
{
    auto* scalar = new aclScalar;
    const std::string bytes = sim::JsonBytes(value, sim::View{ge::DataType(type)}.ItemSize());
    scalar->type = ge::DataType(type);
    std::memcpy(scalar->bytes, value, sim::View{scalar->type}.ItemSize());
    scalar->json = "{\"type\": " + std::to_string(type) + ", \"scalar\": " + bytes + "}";
    return scalar;
}
inline aclIntArray* aclCreateIntArray(const int64_t* items, uint64_t count)
{
    return new aclIntArray{std::vector<int64_t>(items, items + count)};
}
inline aclFloatArray* aclCreateFloatArray(const float* items, uint64_t count)
{
    return new aclFloatArray{std::vector<float>(items, items + count)};
}
inline aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count)
{
    auto* list = new aclTensorList;
    for (uint64_t index = 0; index < count; ++index)
        list->members.push_back(*list->tensors.emplace_back(tensors[index]));
    return list;
}
inline aclnnStatus aclDestroyTensorList(const aclTensorList* list)
{
    delete list;
    return ACLNN_SUCCESS;
}
inline aclnnStatus aclDestroyTensor(const aclTensor* tensor)
{
    delete tensor;
    return ACLNN_SUCCESS;
}
inline aclnnStatus aclDestroyScalar(const aclScalar* scalar)
{
    delete scalar;
    return ACLNN_SUCCESS;
}
inline aclnnStatus aclDestroyIntArray(const aclIntArray* array)
{
    delete array;
    return ACLNN_SUCCESS;
}
inline aclnnStatus aclDestroyFloatArray(const aclFloatArray* array)
{
    delete array;
    return ACLNN_SUCCESS;
}
inline aclnnStatus aclDestroyOpExecutor(aclOpExecutor* executor)
{
    delete executor;
    return ACLNN_SUCCESS;
}

namespace sim {
inline bool IsDense(const View& view)
{
    bool dense = true;
    for (int64_t axis = view.strides.size(), step = 1; axis--; step *= view.dims[axis])
        dense &= view.dims[axis] == 1 || view.strides[axis] == step;
    return dense;
}

// The generated layer gives the kernel a dense copy of a strided input, and copies it back only if it is an output too.
inline void WatchForLostUpdate(aclOpExecutor& executor, const View& input, const char* name, Site site)
{
    const auto before = std::make_shared<std::vector<uint8_t>>();
    executor.steps.insert(executor.steps.begin(), [=] {
        before->assign(input.data, input.data + input.Span());
        return ACLNN_SUCCESS;
    });
    executor.steps.push_back([=] {
        if (!std::equal(before->begin(), before->end(), input.data))
            Fail("bad-parameter", site,
                 "the kernel's update of the strided input %s would be lost, because the generated aclnn layer copies "
                 "back only outputs. Make it an output too, or copy it back in an aclnn layer of your own",
                 name);
        return ACLNN_SUCCESS;
    });
}

// The first phase that the vendor's build derives from an OpDef. `inputs` has the name of each input that is no output.
inline aclnnStatus Plan(const Request& request, const std::map<size_t, const char*>& inputs, uint64_t* workspaceSize,
                        aclOpExecutor** executor, Site site)
{
    *executor = new aclOpExecutor;
    const aclnnStatus status = (*executor)->AddKernel(request, site);
    for (const auto& [place, name] : inputs) {
        const View& input = request.arguments[place].view;
        if (!IsDense(input)) WatchForLostUpdate(**executor, input, name, site);
    }
    if (status) recentError = "the simulator reports the cause when the program ends";
    *workspaceSize = (*executor)->workspace;
    return status;
}

inline aclnnStatus Execute(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream, Site site)
{
    const OnStream queued(stream, site);
    if (executor->workspace) HostReads(workspace, executor->workspace, false, site);  // it must be that large
    if (size < executor->workspace)
        Fail("bad-parameter", site, "the workspace's size is less than the first phase asked for");
    for (const auto& step : executor->steps) {
        if (const aclnnStatus status = step()) return status;
    }
    return ACLNN_SUCCESS;
}
}  // namespace sim
