"""Values whose gradient is not that of the formula which computes them."""

from opwright import dtypes
from opwright.ir import node as nodes
from opwright.language.promotion import converted, result
from opwright.language.tensor import Tensor, Value, typed


def stop_gradient(x: Value) -> Tensor:
    """`x`, as a constant through which no gradient flows."""
    return Tensor(typed(x).mapped(detached))


def detached(node: nodes.Node) -> nodes.Node:
    return nodes.Marked(node.dtype, node, (), None, None)


def differentiated_as(x: Value, surrogate: Value) -> Tensor:
    """`x`, with the derivatives of `surrogate`. It settles the slope at a kink, and costs the forward pass nothing."""
    value, slopes = typed(x), typed(surrogate)
    if value.dtype not in dtypes.FLOATS:
        return Tensor(value)

    def build(dtype: dtypes.DType) -> nodes.Node:
        return nodes.differentiated_as(converted(value, dtype), converted(slopes, dtype))

    return Tensor(result([value], value.dtype, build))
