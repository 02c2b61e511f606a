// Runs a unit test's call through the operator's own inference or tiling. It follows host_runtime.cpp in one unit.
#include "opwright/host/unit_tests.h"

#include <gtest/gtest.h>

namespace sim {
namespace {
const Implementation& Begin(const FakeCall& fake)
{
    static const auto definitions = Definitions();  // one may register functions as it is made
    call = {fake.opType, Platform()};
    for (const auto& input : fake.inputs) call.inputs.push_back(input.tensor);
    for (const auto& output : fake.outputs) {
        call.results.push_back({call.outputs.size(), 1});
        call.outputs.push_back(output.tensor);
    }
    for (const auto& attribute : fake.attributes) call.attributes.values.push_back(attribute.value.bytes);
    size_t start = 0;
    for (const size_t count : fake.inputCounts.empty() ? FakeCall::Counts(fake.inputs.size(), 1) : fake.inputCounts) {
        call.parameters.push_back({start, count});
        start += count;
    }
    return ImplementationOf(fake.opType);
}

ge::graphStatus Logged(ge::graphStatus status)
{
    for (const std::string& error : std::exchange(TheRegistry().errors, {})) std::printf("%s\n", error.c_str());
    return status;
}

ge::graphStatus Tile(const gert::TilingContextPara& fake)
{
    const Implementation& functions = Begin(fake);
    call.platform.cores = fake.cores;
    call.platform.ubSize = fake.ubBytes;
    call.compileInfo = fake.compileInfo;
    call.tiling.bytes.resize(fake.room);
    gert::TilingContext context;
    EXPECT_TRUE(functions.tiling) << fake.opType << " has no tiling function";
    return functions.tiling ? Logged(functions.tiling(&context)) : ge::GRAPH_FAILED;
}

std::vector<size_t> Workspaces() { return {call.workspaces.begin(), call.workspaces.begin() + call.workspaceCount}; }
}  // namespace
}  // namespace sim

void ExecuteTestCase(gert::InfershapeContextPara& fake, ge::graphStatus status, const vector<vector<int64_t>>& shapes)
{
    const auto infer = sim::Begin(fake).inferShape;
    gert::InferShapeContext context;
    ASSERT_TRUE(infer) << fake.opType << " has no shape inference";
    ASSERT_EQ(sim::Logged(infer(&context)), status);
    for (size_t place = 0; place < shapes.size() && status == ge::GRAPH_SUCCESS; ++place) {
        const gert::Shape& shape = sim::call.outputs.at(place).GetStorageShape();
        EXPECT_EQ(vector<int64_t>(&shape[0], &shape[0] + shape.GetDimNum()), shapes[place]);
    }
}

bool ExecuteTiling(const gert::TilingContextPara& fake, TilingInfo& info)
{
    if (sim::Tile(fake) != ge::GRAPH_SUCCESS) return false;
    const gert::TilingData& tiling = sim::call.tiling;
    const vector<size_t> workspaces = sim::Workspaces();
    info = {int64_t(sim::call.key),
            {workspaces.begin(), workspaces.end()},
            std::make_unique<uint8_t[]>(tiling.size),
            tiling.size,
            sim::call.blocks};
    std::copy_n(tiling.bytes.data(), tiling.size, info.tilingData.get());
    return true;
}

void ExecuteTestCase(const gert::TilingContextPara& fake, ge::graphStatus status, uint64_t key, const string& data,
                     const vector<size_t>& workspaces)
{
    ASSERT_EQ(sim::Tile(fake), status);
    if (status != ge::GRAPH_SUCCESS) return;
    if (sim::call.workspaceCount) EXPECT_EQ(sim::Workspaces(), workspaces);
    EXPECT_EQ(sim::call.key, key);
    string numbers;
    for (size_t place = 0; place < sim::call.tiling.size / sizeof(int64_t); ++place)
        numbers += std::to_string(static_cast<const int64_t*>(sim::call.tiling.GetData())[place]) + " ";
    if (data != EMPTY_EXPECT_TILING_DATA) EXPECT_EQ(numbers, data);
}

void sim::RefuseCall(const char* reason)
{
    std::printf("the tiling calls %s, which is unsupported by the simulator\n", reason);
    std::exit(EXIT_FAILURE);
}
