// Tests AcoshGrad's shape inference.
// A length of -1 is unknown, and so is the rank of the shape {-2}.
#include <gtest/gtest.h>

#include "infershape_case_executor.h"
#include "../acosh_grad_test_call.h"

namespace AcoshGradTest {
namespace {
// In every combination of dtypes. The outputs' shapes are withheld, and must come back.
void ExpectShapes(Call call)
{
    Shapes expected;
    for (const size_t place : OUTPUTS) {
        expected.push_back(call.shapes[place]);
        if (place >= INPUTS.size()) {
            call.shapes[place] = {0, 0, 0};
        }
    }
    for (size_t mode = 0; mode < COMBINATIONS.size(); ++mode) {
        if (call.Takes(mode)) {
            auto para = MakePara<gert::InfershapeContextPara>(call, COMBINATIONS[mode]);
            ExecuteTestCase(para, ge::GRAPH_SUCCESS, expected);
        }
    }
}

void ExpectRefusal(const Call& call, const Dtypes& dtypes = COMBINATIONS[0])
{
    auto para = MakePara<gert::InfershapeContextPara>(call, dtypes);
    ExecuteTestCase(para, ge::GRAPH_FAILED);
}
} // namespace

TEST(AcoshGradInfershape, empty)
{
    const Shapes shapes = {{0}, {0}, {0}};
    const Call call{shapes};
    ExpectShapes(call);
}

TEST(AcoshGradInfershape, ragged)
{
    const Shapes shapes = {{7, 143}, {7, 143}, {7, 143}};
    const Call call{shapes};
    ExpectShapes(call);
}

TEST(AcoshGradInfershape, ragged_with_unknown_length)
{
    const Shapes shapes = {{7, -1}, {7, -1}, {7, -1}};
    const Call call{shapes};
    ExpectShapes(call);
}

TEST(AcoshGradInfershape, ragged_with_unknown_rank)
{
    const Shapes shapes = {{-2}, {-2}, {-2}};
    const Call call{shapes};
    ExpectShapes(call);
}

TEST(AcoshGradInfershape, refuses_unequal_shapes)
{
    const Shapes shapes = {{7, 143}, {7, 144}, {7, 143}};
    const Call call{shapes};
    ExpectRefusal(call);
}

TEST(AcoshGradInfershape, refuses_nine_dimensions)
{
    const Shapes shapes = {{1, 1, 1, 1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1, 1, 1, 1}, {7, 143}};
    const Call call{shapes};
    ExpectRefusal(call);
}

TEST(AcoshGradInfershape, refuses_another_dtype)
{
    const Shapes shapes = {{7, 143}, {7, 143}, {7, 143}};
    const Call call{shapes};
    Dtypes dtypes = COMBINATIONS[0];
    dtypes[0] = ge::DT_COMPLEX64;
    ExpectRefusal(call, dtypes);
}
} // namespace AcoshGradTest
