// How an example asks the simulator to plan or to run one call: through two pipes in the job's folder.
#pragma once

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <utility>

#include "acl.h"
#include "types.h"

namespace sim {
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
        else if (std::isnan(value))
            text << "NaN";
        else
            text << (value > 0 ? "Infinity" : "-Infinity");
    }
    return "[" + text.str() + "]";
}

inline std::string JsonBytes(const void* bytes, uint64_t size)
{
    return JsonList(static_cast<const uint8_t*>(bytes), size);
}

struct View {
    ge::DataType type;
    std::vector<int64_t> dims, strides;  // with no strides, it is contiguous
    uint8_t* data = nullptr;
    bool onHost = false;

    int64_t ItemSize() const { return std::max(ge::GetSizeByDataType(type), 0); }
    int64_t Count() const
    {
        int64_t count = 1;
        for (const int64_t dim : dims) count *= dim;
        return count;
    }
    int64_t Offset(int64_t element) const  // in bytes
    {
        int64_t offset = strides.empty() ? element : 0;
        for (size_t axis = strides.size(); axis--; element /= dims[axis])
            offset += element % dims[axis] * strides[axis];
        return offset * ItemSize();
    }
    int64_t Span() const { return Count() ? Offset(Count() - 1) + ItemSize() : 0; }
};

// One argument, as JSON. A tensor also has the bytes that its view spans.
struct Argument {
    std::string json = "null";
    View view{ge::DT_UNDEFINED};
    std::vector<View> members;  // of a list of tensors

    Argument() = default;
    Argument(std::nullptr_t) {}
    Argument(const Argument* object) : Argument(object ? *object : Argument()) {}
    Argument(const char* text) : json("{\"text\": " + JsonBytes(text, std::strlen(text)) + "}") {}
    Argument(const std::string& text) : Argument(text.c_str()) {}
    template <typename T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
    Argument(T number) : json("{\"number\": " + JsonList(&number, 1) + "}")
    {
    }
    template <typename T>
    Argument(const std::vector<T>& items) : json("{\"list\": " + JsonList(items.data(), items.size()) + "}")
    {
    }
    Argument(const View* tensor)
    {
        if (!tensor) return;
        view = *tensor;
        json = "{\"type\": " + std::to_string(view.type) +
               ", \"shape\": " + JsonList(view.dims.data(), view.dims.size()) +
               ", \"strides\": " + JsonList(view.strides.data(), view.strides.size()) + "}";
    }
};

// An argument's name is the OpDef's, or a role and a place such as "input:0". With no names, they are in aclnn's order.
struct Request {
    std::string opType;
    std::vector<Argument> arguments;
    std::vector<std::string> names;

    void Add(const std::string& name, const Argument& argument)
    {
        names.push_back(name);
        arguments.push_back(argument);
    }
};

struct Reply {
    int32_t status = 1;
    uint64_t workspace = 0;
    struct Made {
        View view;
        std::vector<uint8_t> bytes;
    };
    std::vector<Made> outputs;  // those that the request left null, with bytes only after a launch
};

// Each member of a list becomes an argument, which knows its number.
inline Request Flattened(Request request)
{
    for (const Argument& argument : std::exchange(request.arguments, {})) {
        if (argument.members.empty()) request.arguments.push_back(argument);
        for (size_t number = 0; number < argument.members.size(); ++number) {
            Argument& member = request.arguments.emplace_back(&argument.members[number]);
            member.json.insert(1, "\"member\": " + std::to_string(number) + ", ");
        }
    }
    return request;
}

// Each tensor's bytes travel in a file named by its place.
inline Reply Ask(const Request& given, bool launch, Site site)
{
    const Request request = Flattened(given);
    const std::string folder = std::getenv("OPWRIGHT_SIM_JOB") + std::string("/");
    std::string arguments, names;
    for (size_t place = 0; place < request.arguments.size(); ++place) {
        const View& view = request.arguments[place].view;
        if (view.Span() && !view.onHost) HostReads(view.data, view.Span(), false, site);
        std::ofstream(folder + std::to_string(place)).write(reinterpret_cast<const char*>(view.data), view.Span());
        arguments += (place ? ", " : "") + request.arguments[place].json;
    }
    for (const std::string& name : request.names) names += (names.empty() ? "\"" : ", \"") + name + "\"";
    std::ofstream(folder + "request") << "{\"op_type\": \"" << request.opType << "\", \"launch\": " << launch
                                      << ", \"names\": [" << names << "], \"arguments\": [" << arguments << "]}";
    std::ifstream text(folder + "reply");
    Reply reply;
    text >> reply.status >> reply.workspace;
    for (size_t place, type, rank; text >> place >> type >> rank;) {  // the tensors that were written
        View view{ge::DataType(type), std::vector<int64_t>(rank)};
        for (int64_t& dim : view.dims) text >> dim;
        if (request.arguments[place].json == "null") {
            reply.outputs.push_back({view, std::vector<uint8_t>(launch ? view.Span() : 0)});
            view.data = reply.outputs.back().bytes.data();
            view.onHost = true;
        } else {
            view = request.arguments[place].view;
        }
        if (!launch || !view.Span()) continue;
        if (!view.onHost) HostWrites(view.data, std::vector<uint8_t>(view.Span()), site);
        std::ifstream(folder + std::to_string(place)).read(reinterpret_cast<char*>(view.data), view.Span());
    }
    return reply;
}
}  // namespace sim
