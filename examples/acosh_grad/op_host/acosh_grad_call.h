// Reads and checks one call of AcoshGrad. Shape inference and tiling both begin here.
#ifndef ACOSH_GRAD_CALL_H
#define ACOSH_GRAD_CALL_H

#include "acosh_grad_shapes.h"

namespace NsAcoshGrad {
constexpr size_t Y_INPUT = 0;
constexpr size_t DY_INPUT = 1;
constexpr size_t Z_OUTPUT = 0;

// Each combination has the dtypes of y, dy and z.
constexpr size_t TENSOR_COUNT = 3;
constexpr ge::DataType COMBINATIONS[][TENSOR_COUNT] = {
    {ge::DT_FLOAT, ge::DT_FLOAT, ge::DT_FLOAT},
    {ge::DT_FLOAT16, ge::DT_FLOAT16, ge::DT_FLOAT16},
    {ge::DT_BF16, ge::DT_BF16, ge::DT_BF16},
};

struct Call {
    Operand y{"y"};
    Operand dy{"dy"};
    Operand z{"z"};
    uint32_t dtypeMode = 0;
};

inline const gert::Shape& ShapeOf(const gert::Shape& shape) { return shape; }
inline const gert::Shape& ShapeOf(const gert::StorageShape& shape) { return shape.GetStorageShape(); }

template <typename Shape>
bool ReadOperand(const Shape* shape, const gert::CompileTimeTensorDesc* description, Operand& operand)
{
    if (shape == nullptr || description == nullptr) {
        return Refuse(std::string(operand.name) + " is missing");
    }
    for (size_t axis = 0; axis < ShapeOf(*shape).GetDimNum(); ++axis) {
        operand.dims.push_back(ShapeOf(*shape).GetDim(axis));
    }
    operand.type = description->GetDataType();
    return operand.dims.size() <= MAX_RANK || Refuse(Describe(operand) + ", but may have at most 8 dimensions");
}

// Finds the inputs' combination, and gives the outputs their dtypes.
inline bool ChooseDtypes(Call& call)
{
    constexpr size_t INPUT_COUNT = 2;
    Operand* const tensors[TENSOR_COUNT] = {&call.y, &call.dy, &call.z};
    const auto fits = [](const Operand* tensor, ge::DataType type) { return tensor->type == type; };
    for (const auto& combination : COMBINATIONS) {
        if (std::equal(tensors, tensors + INPUT_COUNT, combination, fits)) {
            for (size_t place = INPUT_COUNT; place < TENSOR_COUNT; ++place) {
                tensors[place]->type = combination[place];
            }
            return true;
        }
        ++call.dtypeMode;
    }
    std::string given;
    for (size_t place = 0; place < INPUT_COUNT; ++place) {
        given += std::string(tensors[place]->name) + " has ge::DataType " + std::to_string(tensors[place]->type) + ", ";
    }
    const char* const wanted = "(float32, float32), (float16, float16) or (bfloat16, bfloat16)";
    return Refuse(given + "but the inputs must be " + wanted);
}

inline bool ResolveShapes(Call& call)
{
    return Match(call.y, call.dy) && Produce(call.y, call.z);
}

template <typename Context>
bool ReadCall(const Context* context, Call& call)
{
    const auto read = [context](size_t index, Operand& input) {
        return ReadOperand(context->GetInputShape(index), context->GetInputDesc(index), input);
    };
    return context != nullptr && read(Y_INPUT, call.y) && read(DY_INPUT, call.dy) && ChooseDtypes(call) &&
        ResolveShapes(call);
}
}  // namespace NsAcoshGrad

#endif  // ACOSH_GRAD_CALL_H
