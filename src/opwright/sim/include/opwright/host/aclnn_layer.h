// What an operator's own aclnn layer is written with: checks, the executor, casts and copies, and kernel launches.
#pragma once

#include <algorithm>
#include <cstdio>
#include <memory>

#include "aclnn.h"
#include "../numbers.h"

#define ACLNN_API
constexpr aclnnStatus ACLNN_ERR_PARAM_NULLPTR = 161001, ACLNN_ERR_PARAM_INVALID = 161002, ACLNN_ERR_INNER = 561000,
                      ACLNN_ERR_INNER_CREATE_EXECUTOR = 561101, ACLNN_ERR_INNER_NULLPTR = 561103;

#define OP_LOGE(status, format, ...) std::fprintf(stderr, "aclnn: " format "\n", ##__VA_ARGS__)
#define OP_LOGW(...) void()
#define OP_LOGI(...) void()
#define OP_LOGD(...) void()
#define OP_CHECK(holds, log, leave) \
    do {                            \
        if (!(holds)) {             \
            log;                    \
            leave;                  \
        }                           \
    } while (0)
#define SIM_CHECK(holds, leave) OP_CHECK(holds, OP_LOGE(0, "%s does not hold", #holds), leave)
#define CHECK_RET(holds, result) SIM_CHECK(holds, return result)
#define OP_CHECK_NULL(pointer, leave) SIM_CHECK(pointer != nullptr, leave)
#define OP_CHECK_MAX_DIM(tensor, most, leave) SIM_CHECK(tensor->GetViewShape().GetDimNum() <= size_t(most), leave)
#define OP_CHECK_SHAPE_NOT_EQUAL(a, b, leave) SIM_CHECK(a->GetViewShape() == b->GetViewShape(), leave)
#define OP_CHECK_DTYPE_NOT_SAME(a, b, leave) SIM_CHECK(a->GetDataType() == b->GetDataType(), leave)
#define OP_CHECK_DTYPE_NOT_MATCH(tensor, type, leave) SIM_CHECK(tensor->GetDataType() == type, leave)
#define OP_CHECK_DTYPE_NOT_SUPPORT(tensor, types, leave) SIM_CHECK(op::CheckType(tensor->GetDataType(), types), leave)

// These serve the vendor's profiler and registry.
#define L2_DFX_PHASE_1(...)
#define L2_DFX_PHASE_2(...)
#define L0_DFX(...)
#define OP_TYPE_REGISTER(OpType)

#define CREATE_EXECUTOR() ::op::UniqueExecutor()
#define OP_INPUT(...) (::sim::Side{"input", {__VA_ARGS__}})
#define OP_ATTR(...) (::sim::Side{"attribute", {__VA_ARGS__}})
#define OP_OUTPUT(...) (::sim::Outputs{{__VA_ARGS__}})
#define ADD_TO_LAUNCHER_LIST_AICORE(OpType, ...) \
    executor->AddKernel(::sim::Level0Call(#OpType, __VA_ARGS__).request, ::sim::Site::Here())
#define INFER_SHAPE(OpType, ...) ::sim::Level0Call(#OpType, __VA_ARGS__).Infer(executor, ::sim::Site::Here())

namespace op {
using DataType = ge::DataType;
using Format = ge::Format;
using Shape = gert::Shape;

inline bool CheckType(DataType type, const std::initializer_list<DataType>& types)
{
    return std::count(types.begin(), types.end(), type);
}
inline bool IsPrivateFormat(Format) { return false; }  // every tensor is ND

struct UniqueExecutor : std::unique_ptr<aclOpExecutor> {
    UniqueExecutor() : unique_ptr(new aclOpExecutor) {}
    void ReleaseTo(aclOpExecutor** owner) { *owner = release(); }
};
}  // namespace op

namespace sim {
struct Side {
    std::string role;
    std::vector<Argument> arguments;
};
struct Outputs {
    std::vector<const aclTensor*> tensors;
};

// A kernel's call at level 0.
struct Level0Call {
    template <typename... Sides>
    Level0Call(const char* opType, const Sides&... sides) : request{opType}
    {
        (Add(sides), ...);
    }
    void Add(const Side& side)
    {
        for (size_t place = 0; place < side.arguments.size(); ++place)
            request.Add(side.role + ":" + std::to_string(place), side.arguments[place]);
    }
    void Add(const Outputs& side)
    {
        outputs = side.tensors;
        Add(Side{"output", {outputs.begin(), outputs.end()}});
    }
    aclnnStatus Infer(aclOpExecutor* executor, Site site)
    {
        for (size_t place = 0; place < request.names.size(); ++place) {
            if (request.names[place].rfind("output:", 0) == 0) request.arguments[place] = nullptr;
        }
        const Reply reply = Ask(request, false, site);
        for (size_t place = 0; place < reply.outputs.size(); ++place) {
            const std::vector<int64_t>& dims = reply.outputs[place].view.dims;
            aclTensor& output = const_cast<aclTensor&>(*outputs[place]);
            if (dims != output.dims) executor->Place(output, {output.type, dims}, site);
        }
        return reply.status;
    }

    Request request;
    std::vector<const aclTensor*> outputs;
};

// Calls `visit` with a value of that dtype. Gives false if the simulator has none.
template <typename Visit>
bool WithType(ge::DataType type, Visit visit)
{
    const auto is = [&](ge::DataType known, auto value) {
        if (type == known) visit(value);
        return type == known;
    };
    return is(ge::DT_FLOAT, float()) || is(ge::DT_FLOAT16, Float16<5>()) || is(ge::DT_BF16, Float16<8>()) ||
           is(ge::DT_DOUBLE, double()) || is(ge::DT_INT8, int8_t()) || is(ge::DT_UINT8, uint8_t()) ||
           is(ge::DT_INT16, int16_t()) || is(ge::DT_INT32, int32_t()) || is(ge::DT_INT64, int64_t()) ||
           is(ge::DT_UINT16, uint16_t()) || is(ge::DT_UINT32, uint32_t()) || is(ge::DT_UINT64, uint64_t()) ||
           is(ge::DT_BOOL, bool());
}

// Adds a step that copies each element, converting it as C++ does. The vendor's own kernels for this are not run.
inline const aclTensor* AddCopy(const aclTensor* from, const aclTensor* to, aclOpExecutor* executor, Site site)
{
    const auto known = [](const aclTensor* tensor) { return WithType(tensor->type, [](auto) {}); };
    if (!known(from) || !known(to) || from->Count() != to->Count()) return nullptr;
    executor->steps.push_back([source = View(*from), target = View(*to), site] {
        if (!source.Count()) return ACLNN_SUCCESS;
        HostReads(source.data, source.Span(), false, site);
        HostWrites(target.data, std::vector<uint8_t>(target.Span()), site);
        for (int64_t element = 0; element < source.Count(); ++element) {
            const uint8_t* read = source.data + source.Offset(element);
            uint8_t* written = target.data + target.Offset(element);
            long double wide = 0;  // which holds every 64-bit integer
            WithType(source.type, [&](auto value) {
                wide = Wide<decltype(value)>(*reinterpret_cast<const decltype(value)*>(read));
            });
            WithType(target.type, [&](auto value) {
                using T = decltype(value);
                *reinterpret_cast<T*>(written) = T(std::conditional_t<kIsFloat16<T>, double, T>(wide));
            });
        }
        return ACLNN_SUCCESS;
    });
    return to;
}
}  // namespace sim

namespace op {
inline bool IsFloatingType(DataType type)
{
    return type == ge::DT_FLOAT || type == ge::DT_FLOAT16 || type == ge::DT_BF16 || type == ge::DT_DOUBLE;
}
}  // namespace op

inline const aclTensor* aclOpExecutor::ConvertToTensor(const aclScalar* scalar, ge::DataType type, sim::Site site)
{
    const aclTensor* given = AllocTensor({1}, scalar->type, ge::FORMAT_ND, site);
    aclrtMemcpy(given->data, given->Span(), scalar->bytes, given->Span(), ACL_MEMCPY_HOST_TO_DEVICE, site);
    return sim::AddCopy(given, AllocTensor({1}, type, ge::FORMAT_ND, site), this, site);
}

namespace l0op {
inline const aclTensor* Cast(const aclTensor* tensor, op::DataType type, aclOpExecutor* executor, SIM_SITE)
{
    if (tensor->type == type) return tensor;
    return sim::AddCopy(tensor, executor->AllocTensor(tensor->GetViewShape(), type), executor, site);
}
inline const aclTensor* Contiguous(const aclTensor* tensor, aclOpExecutor* executor, SIM_SITE)
{
    if (sim::IsDense(*tensor)) return tensor;
    return sim::AddCopy(tensor, executor->AllocTensor(tensor->GetViewShape(), tensor->type), executor, site);
}
inline const aclTensor* ViewCopy(const aclTensor* from, const aclTensor* to, aclOpExecutor* executor, SIM_SITE)
{
    return from->type == to->type ? sim::AddCopy(from, to, executor, site) : nullptr;
}
}  // namespace l0op

inline aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream,
                                       SIM_SITE)
{
    const aclnnStatus status = sim::Execute(workspace, size, executor, stream, site);
    delete executor;
    return status;
}
