// Describes a call to the repository's fakers. Include it after the header of a faker or a case executor.
#ifndef ACOSH_GRAD_TEST_CALL_H
#define ACOSH_GRAD_TEST_CALL_H

#include <array>
#include <cstdint>
#include <set>
#include <vector>

namespace AcoshGradTest {
// Shapes and dtypes are listed in this order.
constexpr size_t Y_PLACE = 0;
constexpr size_t DY_PLACE = 1;
constexpr size_t Z_PLACE = 2;
constexpr size_t TENSOR_COUNT = 3;

constexpr uint64_t TILING_BYTES = 65536; // the room that the tiling data is given

using Dtypes = std::array<ge::DataType, TENSOR_COUNT>;
using Shapes = std::vector<std::vector<int64_t>>;

inline const std::vector<size_t> INPUTS = {Y_PLACE, DY_PLACE};
inline const std::vector<size_t> OUTPUTS = {Z_PLACE};
inline const std::vector<Dtypes> COMBINATIONS = {
    {ge::DT_FLOAT, ge::DT_FLOAT, ge::DT_FLOAT},
    {ge::DT_FLOAT16, ge::DT_FLOAT16, ge::DT_FLOAT16},
    {ge::DT_BF16, ge::DT_BF16, ge::DT_BF16},
};

struct Call {
    Shapes shapes;
    std::set<size_t> zeros = {}; // the scalar inputs that the host sees to be 0
    std::set<size_t> modes = {}; // the combinations that serve it, unless all do

    bool Takes(size_t mode) const { return modes.empty() || modes.count(mode) > 0; }
};

template <typename Para>
auto Describe(const Call& call, const Dtypes& dtypes, const std::vector<size_t>& places)
{
    static uint64_t zero = 0;
    std::vector<typename Para::TensorDescription> descriptions;
    for (const size_t place : places) {
        gert::Shape lengths;
        for (const int64_t length : call.shapes[place]) {
            lengths.AppendDim(length);
        }
        gert::StorageShape shape;
        shape.MutableOriginShape() = lengths;
        shape.MutableStorageShape() = lengths;
        const bool isZero = call.zeros.count(place) > 0;
        descriptions.emplace_back(shape, dtypes[place], ge::FORMAT_ND, isZero, isZero ? &zero : nullptr);
    }
    return descriptions;
}

// `Para` is gert::InfershapeContextPara or gert::TilingContextPara, and `more` are its further arguments.
template <typename Para, typename... More>
Para MakePara(const Call& call, const Dtypes& dtypes, More... more)
{
    const auto inputs = Describe<Para>(call, dtypes, INPUTS);
    const auto outputs = Describe<Para>(call, dtypes, OUTPUTS);
    return Para("AcoshGrad", inputs, outputs, more...);
}
} // namespace AcoshGradTest

#endif // ACOSH_GRAD_TEST_CALL_H
