// The part of GE that builds a graph of one operator's nodes and runs it in a session.
#pragma once

#include <algorithm>
#include <map>
#include <memory>

#include "requests.h"

namespace ge {
enum Placement { kPlacementHost, kPlacementDevice };

class TensorDesc {
public:
    explicit TensorDesc(const Shape& shape = {}, Format = FORMAT_ND, DataType type = DT_FLOAT)
        : shape_(shape), type_(type)
    {
    }
    Shape GetShape() const { return shape_; }
    void SetShape(const Shape& shape) { shape_ = shape; }
    DataType GetDataType() const { return type_; }
    void SetDataType(DataType type) { type_ = type; }
    Format GetFormat() const { return FORMAT_ND; }
    // Every tensor is ND, and is fed from the host.
    void SetFormat(Format) {}
    void SetPlacement(Placement) {}
    void SetRealDimCnt(int64_t) {}

private:
    Shape shape_;
    DataType type_;
};

class Tensor {
public:
    Tensor() = default;
    Tensor(const TensorDesc& description, const uint8_t* data, size_t size)
        : description_(description), bytes_(data, data + size)
    {
    }
    TensorDesc GetTensorDesc() const { return description_; }
    uint8_t* GetData() const { return const_cast<uint8_t*>(bytes_.data()); }
    size_t GetSize() const { return bytes_.size(); }

private:
    TensorDesc description_;
    std::vector<uint8_t> bytes_;
};
}  // namespace ge

namespace sim {
struct Node {
    struct Edge {
        std::shared_ptr<Node> node;
        size_t port;
    };
    std::string type;
    std::map<std::string, Edge> inputs;
    std::vector<std::string> outputs;
    std::map<std::string, Argument> attributes;
    ge::Tensor value;  // of a Const node
};

// Lets each macro of a prototype follow a dot.
struct Link {
    constexpr int End() const { return 0; }
};
}  // namespace sim

namespace ge {
struct Operator {
    Operator(const char* = "", const char* type = "") : node(new sim::Node{type}) {}
    std::shared_ptr<sim::Node> node;
};
}  // namespace ge

// The descriptions that a node is given are not kept, since inference works from the tensors that are fed.
#define REG_OP(Type)                                                                   \
    namespace op {                                                                     \
    struct Type : Operator {                                                           \
        using Self = Type;                                                             \
        explicit Type(const std::string& name = "") : Operator(name.c_str(), #Type) {} \
        static constexpr int simStart = ::sim::Link()
#define INPUT(name, types)                                                \
    End();                                                                \
    Self& set_input_##name(const Operator& source, uint32_t port = 0)     \
    {                                                                     \
        node->inputs[#name] = {source.node, port};                        \
        return *this;                                                     \
    }                                                                     \
    graphStatus update_input_desc_##name(const TensorDesc&) { return 0; } \
    static constexpr int simInput_##name = ::sim::Link()
#define OPTIONAL_INPUT INPUT
#define OUTPUT(name, types)                                                \
    End();                                                                 \
    bool simListed_##name = (node->outputs.push_back(#name), true);        \
    graphStatus update_output_desc_##name(const TensorDesc&) { return 0; } \
    static constexpr int simOutput_##name = ::sim::Link()
#define DYNAMIC_INPUT(name, types)                                                            \
    End();                                                                                    \
    Self& create_dynamic_input_##name(uint32_t) { return *this; }                             \
    Self& set_dynamic_input_##name(uint32_t index, const Operator& source, uint32_t port = 0) \
    {                                                                                         \
        node->inputs[#name "." + std::to_string(index)] = {source.node, port};                \
        return *this;                                                                         \
    }                                                                                         \
    graphStatus update_dynamic_input_desc_##name(uint32_t, const TensorDesc&) { return 0; }   \
    static constexpr int simInput_##name = ::sim::Link()
#define DYNAMIC_OUTPUT(name, types)                                                                                  \
    End();                                                                                                           \
    Self& create_dynamic_output_##name(uint32_t count)                                                               \
    {                                                                                                                \
        for (uint32_t index = 0; index < count; ++index) node->outputs.push_back(#name "." + std::to_string(index)); \
        return *this;                                                                                                \
    }                                                                                                                \
    graphStatus update_dynamic_output_desc_##name(uint32_t, const TensorDesc&) { return 0; }                         \
    static constexpr int simOutput_##name = ::sim::Link()
#define REQUIRED_ATTR(name, Kind)                       \
    End();                                              \
    Self& set_attr_##name(const ::sim::Argument& value) \
    {                                                   \
        node->attributes[#name] = value;                \
        return *this;                                   \
    }                                                   \
    static constexpr int simAttribute_##name = ::sim::Link()
#define ATTR(name, Kind, ...) REQUIRED_ATTR(name, Kind)
#define OP_END_FACTORY_REG(Type) \
    End();                       \
    }                            \
    ;                            \
    }

namespace ge {
namespace op {
struct Data : Operator {
    explicit Data(const std::string& = "") : Operator("", "Data") {}
    Data& set_attr_index(int64_t) { return *this; }
    graphStatus update_input_desc_x(const TensorDesc&) { return GRAPH_SUCCESS; }
    graphStatus update_output_desc_y(const TensorDesc&) { return GRAPH_SUCCESS; }
};
struct Const : Operator {
    explicit Const(const std::string& = "") : Operator("", "Const") {}
    Const& set_attr_value(const Tensor& value)
    {
        node->value = value;
        return *this;
    }
    Const& SetAttr(const char*, const Tensor& value) { return set_attr_value(value); }
    graphStatus update_output_desc_y(const TensorDesc&) { return GRAPH_SUCCESS; }
};
}  // namespace op

struct Graph {
    explicit Graph(const std::string& = "") {}
    graphStatus AddOp(const Operator&) { return GRAPH_SUCCESS; }  // what the outputs need is found from them
    Graph& SetInputs(const std::vector<Operator>& nodes)
    {
        inputs = nodes;
        return *this;
    }
    Graph& SetOutputs(const std::vector<Operator>& nodes)
    {
        outputs = nodes;
        return *this;
    }
    std::vector<Operator> inputs, outputs;
};

inline Status GEInitialize(const std::map<AscendString, AscendString>&) { return SUCCESS; }
inline Status GEFinalize() { return SUCCESS; }
inline AscendString GEGetErrorMsgV2() { return "the simulator reports the cause when the program ends"; }
inline AscendString GEGetWarningMsgV2() { return ""; }

class Session {
public:
    explicit Session(const std::map<AscendString, AscendString>&) {}
    Status AddGraph(uint32_t id, const Graph& graph, const std::map<AscendString, AscendString>& = {})
    {
        return graphs_.emplace(id, graph).second ? SUCCESS : FAILED;
    }
    Status RemoveGraph(uint32_t id) { return graphs_.erase(id) ? SUCCESS : FAILED; }

    // `fed` are in the order of the graph's inputs.
    Status RunGraph(uint32_t id, const std::vector<Tensor>& fed, std::vector<Tensor>& results, SIM_SITE)
    {
        if (!graphs_.count(id)) return FAILED;
        Values values;
        size_t place = 0;
        for (const Operator& input : graphs_.at(id).inputs) {
            if (input.node->type == "Data" && place < fed.size()) values[input.node.get()] = {fed[place++]};
        }
        results.clear();
        for (const Operator& output : graphs_.at(id).outputs) {
            if (!Evaluate(*output.node, values, site)) return FAILED;
            results.insert(results.end(), values[output.node.get()].begin(), values[output.node.get()].end());
        }
        return SUCCESS;
    }

private:
    using Values = std::map<const sim::Node*, std::vector<Tensor>>;

    static bool Evaluate(const sim::Node& node, Values& values, sim::Site site)
    {
        if (node.type == "Const") values[&node] = {node.value};
        if (values.count(&node) || node.type == "Data") return values.count(&node) && !values[&node].empty();
        values[&node];  // so that a cycle fails
        sim::Request request{node.type};
        std::vector<Tensor> copies;  // the node may update them
        copies.reserve(node.inputs.size());
        for (const auto& [name, edge] : node.inputs) {
            if (!Evaluate(*edge.node, values, site) || edge.port >= values[edge.node.get()].size()) return false;
            const Tensor& tensor = copies.emplace_back(values[edge.node.get()][edge.port]);
            const TensorDesc description = tensor.GetTensorDesc();
            const sim::View view{
                description.GetDataType(), description.GetShape().GetDims(), {}, tensor.GetData(), true};
            if (size_t(view.Span()) > tensor.GetSize()) return false;
            request.Add(name, &view);
        }
        for (const auto& [name, value] : node.attributes) request.Add(name, value);
        for (const std::string& name : node.outputs) request.Add(name, nullptr);
        const sim::Reply reply = sim::Ask(request, true, site);
        for (const auto& [view, bytes] : reply.outputs)
            values[&node].emplace_back(TensorDesc(Shape(view.dims), FORMAT_ND, view.type), bytes.data(), bytes.size());
        return !reply.status;
    }

    std::map<uint32_t, Graph> graphs_;
};

inline graphStatus aclgrphDumpGraph(const Graph&, const char*, size_t) { return GRAPH_FAILED; }  // nothing is dumped
}  // namespace ge
