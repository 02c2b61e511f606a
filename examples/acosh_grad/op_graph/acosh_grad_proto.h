// AcoshGrad's prototype for GE graphs.
#ifndef ACOSH_GRAD_PROTO_H
#define ACOSH_GRAD_PROTO_H

#include "graph/operator_reg.h"

namespace ge {
// dy / sinh(y), with the older TBE operator's sinh, which is 1.4% off at y = 20.
REG_OP(AcoshGrad)
    .INPUT(y, TensorType({DT_FLOAT, DT_FLOAT16, DT_BF16}))
    .INPUT(dy, TensorType({DT_FLOAT, DT_FLOAT16, DT_BF16}))
    .OUTPUT(z, TensorType({DT_FLOAT, DT_FLOAT16, DT_BF16}))
    .OP_END_FACTORY_REG(AcoshGrad)
} // namespace ge

#endif // ACOSH_GRAD_PROTO_H
