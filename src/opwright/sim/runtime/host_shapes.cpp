// The shape inference helpers of Ops::Base.
#include "opwright/host/host.h"

namespace Ops::Base {
const gert::Shape& EnsureNotScalar(const gert::Shape& shape)
{
    static const gert::Shape one{1};
    return shape.IsScalar() ? one : shape;
}

bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result)
{
    if (a->GetDimNum() < b->GetDimNum()) std::swap(a, b);
    gert::Shape both = *a;
    for (size_t axis = 0; axis < b->GetDimNum(); ++axis) {
        int64_t& dim = both[axis + a->GetDimNum() - b->GetDimNum()];
        if (dim != 1 && (*b)[axis] != 1 && dim != (*b)[axis]) return false;
        if (dim == 1) dim = (*b)[axis];
    }
    *result = both;
    return true;
}

bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result)
{
    gert::Shape all;
    for (const gert::Shape* shape : shapes) {
        if (!shape || !BroadcastShape(&all, shape, &all)) return false;
    }
    *result = all;
    return true;
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs)
{
    std::vector<const gert::Shape*> shapes;
    for (size_t index = 0; index < inputs; ++index) shapes.push_back(context->GetInputShape(index));
    for (gert::Tensor& output : sim::call.outputs) {
        OP_CHECK_IF(!BroadcastShape(shapes, &output.storage.shape), OP_LOGE(context, "the shapes do not broadcast"),
                    return ge::GRAPH_FAILED);
    }
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) { return InferShape4Broadcast(context, 1); }

ge::graphStatus ReduceShape(const gert::Shape& shape, const std::vector<int64_t>& axes, bool keep, gert::Shape* result)
{
    const int64_t rank = shape.GetDimNum(), limit = std::max<int64_t>(rank, 1);
    std::set<int64_t> reduced;
    for (const int64_t axis : axes) {
        OP_CHECK_IF(axis < -limit || axis >= limit, OP_LOGE(nullptr, "there is no axis %lld", (long long)axis),
                    return ge::GRAPH_FAILED);
        reduced.insert((axis + limit) % limit);
    }
    gert::Shape left;
    for (int64_t axis = 0; axis < rank; ++axis) {
        if (keep || !reduced.count(axis)) left.AppendDim(reduced.count(axis) ? 1 : shape[axis]);
    }
    *result = left;
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context)
{
    const gert::Tensor* axes = context->GetInputTensor(1);
    const bool* keep = context->GetAttrs()->GetBool(0);
    OP_CHECK_NULL_WITH_CONTEXT(context, axes && keep);
    std::vector<int64_t> values;
    for (int64_t index = 0; index < axes->GetShapeSize(); ++index) {
        values.push_back(axes->type == ge::DT_INT64 ? axes->GetData<int64_t>()[index]
                                                    : axes->GetData<int32_t>()[index]);
    }
    return ReduceShape(*context->GetInputShape(0), values, *keep, context->GetOutputShape(0));
}
}  // namespace Ops::Base
