#pragma once
#include "graph/operator_reg.h"

namespace ge {
REG_OP(Sieve)
    .DYNAMIC_INPUT(xs, TensorType({DT_FLOAT}))
    .INPUT(wanted, TensorType({DT_INT32}))
    .OUTPUT(kept, TensorType({DT_FLOAT}))
    .DYNAMIC_OUTPUT(doubled, TensorType({DT_FLOAT}))
    .REQUIRED_ATTR(N, Int)
    .ATTR(miscount, Int, 0)
    .OP_END_FACTORY_REG(Sieve)
}
