// Reads and checks one call of AcoshGrad from CANN's context. Shape inference and tiling both begin here.
#ifndef ACOSH_GRAD_CONTEXT_H
#define ACOSH_GRAD_CONTEXT_H

#include "register/op_impl_registry.h"
#include "acosh_grad_call.h"

namespace NsAcoshGrad {
constexpr size_t Y_INPUT = 0;
constexpr size_t DY_INPUT = 1;
constexpr size_t Z_OUTPUT = 0;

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

template <typename Context>
bool ReadCall(const Context* context, Call& call)
{
    const auto read = [context](size_t index, Operand& input) {
        return ReadOperand(context->GetInputShape(index), context->GetInputDesc(index), input);
    };
    return context != nullptr && read(Y_INPUT, call.y) && read(DY_INPUT, call.dy) && ChooseDtypes(call) &&
           ResolveShapes(call);
}
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_CONTEXT_H
