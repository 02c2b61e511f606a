// A prototype that host code includes. It declares nothing, since the operator's OpDef says the same.
#pragma once

namespace sim {
struct Prototype {
    constexpr Prototype Next() const { return {}; }
};
}  // namespace sim

#define REG_OP(Type) [[maybe_unused]] constexpr auto simPrototype##Type = ::sim::Prototype()
#define INPUT(...) Next()
#define OPTIONAL_INPUT INPUT
#define DYNAMIC_INPUT INPUT
#define OUTPUT INPUT
#define DYNAMIC_OUTPUT INPUT
#define ATTR INPUT
#define REQUIRED_ATTR INPUT
#define DATATYPE INPUT
#define OP_END_FACTORY_REG(Type) Next();
