// The two-phase aclnn interface. Each phase is a request to the simulator, through two pipes in the job's folder.
#pragma once

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "acl.h"
#include "data_types.h"

#define SIM_ACL_DATA_TYPE(name, number, size) ACL_##name = number,
enum aclDataType { SIM_DATA_TYPES(SIM_ACL_DATA_TYPE) ACL_DT_UNDEFINED = -1 };
enum aclFormat { ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND };
using aclnnStatus = int32_t;
constexpr aclnnStatus ACLNN_SUCCESS = 0;

namespace sim {
inline int64_t SizeOf(aclDataType type)
{
#define SIM_ACL_SIZE(name, number, size) \
    if (type == ACL_##name) return size;
    SIM_DATA_TYPES(SIM_ACL_SIZE)
    return 0;
}

template <typename T>
std::string JsonList(const T* items, uint64_t count)
{
    std::ostringstream text;
    text.precision(17);
    for (uint64_t index = 0; index < count; ++index) {
        const double value = items[index];
        text << (index ? ", " : "");
        if (std::isfinite(value))
            text << +items[index];
        else
            text << (value > 0 ? "Infinity" : value < 0 ? "-Infinity" : "NaN");
    }
    return "[" + text.str() + "]";
}

inline std::string JsonBytes(const void* bytes, uint64_t size)
{
    return JsonList(static_cast<const uint8_t*>(bytes), size);
}

// One argument of the first phase, as JSON. A tensor also has the bytes that its view spans.
struct Argument {
    std::string json = "null";
    uint8_t* data = nullptr;
    int64_t size = 0;

    Argument() = default;
    Argument(std::nullptr_t) {}
    Argument(const Argument* object) : Argument(object ? *object : Argument()) {}
    Argument(const char* text) : json("{\"text\": " + JsonBytes(text, std::strlen(text)) + "}") {}
    template <typename T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
    Argument(T number) : json("{\"number\": " + JsonList(&number, 1) + "}")
    {
    }
};

template <typename Object>
Object* Make(const std::string& json)
{
    auto* object = new Object;
    object->json = json;
    return object;
}
}  // namespace sim

struct aclTensor : sim::Argument {};
struct aclScalar : sim::Argument {};
struct aclIntArray : sim::Argument {};
struct aclFloatArray : sim::Argument {};
struct aclOpExecutor {
    std::vector<sim::Argument> arguments;
};

inline aclTensor* aclCreateTensor(const int64_t* dims, uint64_t rank, aclDataType type, const int64_t* strides,
                                  int64_t offset, aclFormat, const int64_t*, uint64_t, void* data)
{
    std::vector<int64_t> steps(rank);
    int64_t count = 1, last = 0;
    for (uint64_t axis = rank; axis--; count *= dims[axis]) {
        steps[axis] = strides ? strides[axis] : count;
        last += (dims[axis] - 1) * steps[axis];
    }
    auto* tensor =
        sim::Make<aclTensor>("{\"type\": " + std::to_string(type) + ", \"shape\": " + sim::JsonList(dims, rank) +
                             ", \"strides\": " + sim::JsonList(steps.data(), rank) + "}");
    tensor->data = static_cast<uint8_t*>(data) + offset * sim::SizeOf(type);
    tensor->size = count ? (last + 1) * sim::SizeOf(type) : 0;
    return tensor;
}
inline aclScalar* aclCreateScalar(void* value, aclDataType type)
{
    return sim::Make<aclScalar>("{\"type\": " + std::to_string(type) +
                                ", \"scalar\": " + sim::JsonBytes(value, sim::SizeOf(type)) + "}");
}
inline aclIntArray* aclCreateIntArray(const int64_t* items, uint64_t count)
{
    return sim::Make<aclIntArray>("{\"list\": " + sim::JsonList(items, count) + "}");
}
inline aclFloatArray* aclCreateFloatArray(const float* items, uint64_t count)
{
    return sim::Make<aclFloatArray>("{\"list\": " + sim::JsonList(items, count) + "}");
}
inline aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return delete tensor, ACLNN_SUCCESS; }
inline aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return delete scalar, ACLNN_SUCCESS; }
inline aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return delete array, ACLNN_SUCCESS; }
inline aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) { return delete array, ACLNN_SUCCESS; }
inline aclnnStatus aclDestroyOpExecutor(aclOpExecutor* executor) { return delete executor, ACLNN_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return "the simulator reports the cause when the program ends"; }

namespace sim {
// Each tensor's bytes travel in a file named by its place. The reply is a status and the workspace's size.
inline aclnnStatus Request(const aclOpExecutor& call, bool launch, uint64_t* workspaceSize, Site site)
{
    const std::string folder = std::getenv("OPWRIGHT_SIM_JOB") + std::string("/");
    std::string list;
    for (size_t place = 0; place < call.arguments.size(); ++place) {
        const Argument& argument = call.arguments[place];
        if (argument.size) HostReads(argument.data, argument.size, false, site);
        std::ofstream(folder + std::to_string(place))
            .write(reinterpret_cast<const char*>(argument.data), argument.size);
        list += (place ? ", " : "") + argument.json;
    }
    std::ofstream(folder + "request") << "{\"launch\": " << launch << ", \"arguments\": [" << list << "]}";
    std::ifstream reply(folder + "reply");
    aclnnStatus status = 1;
    reply >> status >> *workspaceSize;
    for (size_t place; reply >> place;) {  // the tensors that were written
        const Argument& output = call.arguments[place];
        if (output.size) HostWrites(output.data, std::vector<uint8_t>(output.size), site);
        std::ifstream(folder + std::to_string(place)).read(reinterpret_cast<char*>(output.data), output.size);
    }
    return status;
}

inline aclnnStatus Plan(std::vector<Argument> arguments, uint64_t* workspaceSize, aclOpExecutor** executor, Site site)
{
    *executor = new aclOpExecutor{arguments};
    return Request(**executor, false, workspaceSize, site);
}

inline aclnnStatus Execute(void* workspace, uint64_t size, aclOpExecutor* executor, Site site)
{
    uint64_t needed = 0;
    const aclnnStatus status = Request(*executor, true, &needed, site);
    if (needed) HostReads(workspace, needed, false, site);  // it must be that large
    if (size < needed) Fail("bad-parameter", site, "the workspace's size is less than the first phase asked for");
    return status;
}
}  // namespace sim
