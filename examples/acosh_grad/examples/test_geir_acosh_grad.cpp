// Runs AcoshGrad as a GE graph of one node, and checks the result.
// The exit status is 0 only if it is right.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "array_ops.h"
#include "ge_api.h"
#include "graph.h"
#include "tensor.h"
#include "types.h"
#include "../op_graph/acosh_grad_proto.h"

namespace {
using Options = std::map<ge::AscendString, ge::AscendString>;

void Check(ge::Status status, const char* step)
{
    if (status != ge::SUCCESS) {
        std::fprintf(stderr, "%s failed with status %d\n", step, static_cast<int>(status));
        std::exit(EXIT_FAILURE);
    }
}

ge::TensorDesc Describe(const std::vector<int64_t>& shape, ge::DataType type)
{
    ge::TensorDesc description(ge::Shape(shape), ge::FORMAT_ND, type);
    description.SetPlacement(ge::kPlacementHost);
    description.SetRealDimCnt(shape.size());
    return description;
}

// A graph's input nodes, and the tensors that are fed to them.
struct Inputs {
    std::vector<ge::Operator> nodes;
    std::vector<ge::Tensor> tensors;

    template <typename T>
    ge::op::Data Add(const ge::TensorDesc& description, const std::vector<T>& values)
    {
        ge::op::Data node(("input" + std::to_string(nodes.size())).c_str());
        node.set_attr_index(static_cast<int64_t>(nodes.size()));
        node.update_input_desc_x(description);
        node.update_output_desc_y(description);
        nodes.push_back(node);
        tensors.emplace_back(description, reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T));
        return node;
    }
};

template <typename T>
std::vector<T> Read(const ge::Tensor& tensor)
{
    std::vector<T> values(tensor.GetSize() / sizeof(T));
    std::memcpy(values.data(), tensor.GetData(), values.size() * sizeof(T));
    return values;
}

template <typename T>
double AsDouble(T value)
{
    return static_cast<double>(value);
}

struct Expected {
    const char* name;
    double relativeTolerance;
    double absoluteTolerance;
    std::vector<double> values;
};

// Prints a result beside its golden. Infinities and NaN must be met exactly.
template <typename T>
bool Matches(const std::vector<T>& result, double (*decode)(T), const Expected& expected)
{
    bool matches = result.size() == expected.values.size();
    for (size_t index = 0; index < result.size() && index < expected.values.size(); ++index) {
        const double value = decode(result[index]);
        const double golden = expected.values[index];
        const double allowed = expected.absoluteTolerance + expected.relativeTolerance * std::fabs(golden);
        const bool same = value == golden || (std::isnan(value) && std::isnan(golden));
        const bool good = same || (std::isfinite(golden) && std::fabs(value - golden) <= allowed);
        std::printf("%s[%zu] = %.7g, expected %.7g%s\n", expected.name, index, value, golden, good ? "" : " (wrong)");
        matches = matches && good;
    }
    return matches;
}

bool RunExample()
{
    ge::op::AcoshGrad node("acosh_grad");
    Inputs inputs;

    const ge::TensorDesc yDescription = Describe({2, 4}, ge::DT_FLOAT);
    const std::vector<float> yValues = {0.1015625f, 0.390625f,  0.6796875f, 0.0859375f,
                                        0.375f,     0.6640625f, 0.0703125f, 0.359375f};
    ge::op::Data yNode = inputs.Add(yDescription, yValues);
    node.set_input_y(yNode);
    node.update_input_desc_y(yDescription);

    const ge::TensorDesc dyDescription = Describe({2, 4}, ge::DT_FLOAT);
    const std::vector<float> dyValues = {0.1875f,    0.5859375f, 0.1015625f, 0.5f,
                                         0.8984375f, 0.4140625f, 0.8125f,    0.328125f};
    ge::op::Data dyNode = inputs.Add(dyDescription, dyValues);
    node.set_input_dy(dyNode);
    node.update_input_desc_dy(dyDescription);

    const ge::TensorDesc zDescription = Describe({2, 4}, ge::DT_FLOAT);
    node.update_output_desc_z(zDescription);

    constexpr uint32_t GRAPH_ID = 0;
    ge::Graph graph("acosh_grad_example");
    graph.SetInputs(inputs.nodes).SetOutputs(std::vector<ge::Operator>{node});
    ge::Session session(Options{});
    std::vector<ge::Tensor> outputs;
    Check(session.AddGraph(GRAPH_ID, graph), "AddGraph");
    Check(session.RunGraph(GRAPH_ID, inputs.tensors, outputs), "RunGraph");

    const std::vector<double> zGolden = {1.842984, 1.462521, 0.1385114, 5.811027,
                                         2.340589, 0.579955, 11.54604,  0.8936823};
    bool passed = Matches(Read<float>(outputs.at(0)), AsDouble<float>, {"z", 0.0009765625, 1.5e-05, zGolden});
    return passed;
}
} // namespace

int main()
{
    const Options options = {{"ge.exec.deviceId", "0"}, {"ge.graphRunMode", "1"}};
    Check(ge::GEInitialize(options), "GEInitialize");
    const bool passed = RunExample();
    Check(ge::GEFinalize(), "GEFinalize");
    std::puts(passed ? "passed" : "FAILED");
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
