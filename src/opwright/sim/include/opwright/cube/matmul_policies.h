// The policies of Matmul. Here a policy only chooses the blocks that are computed, and has no modules to be replaced.
#pragma once

#include "fixpipe.h"
#include "matmul_unit.h"

namespace AscendC {
enum class McgShfMode { SINGLE_DST_MODE, DUAL_DST_SPLIT_M, DUAL_DST_SPLIT_N, RESERVED };

namespace Impl {
constexpr int32_t QUEUE_DEPTH = 1;
inline constexpr FixpipeConfig CFG_ROW_MAJOR_UB{CO2Layout::ROW_MAJOR, true}, CFG_NZ_UB{CO2Layout::NZ, true};
}  // namespace Impl

// Headers may name the vendor's modules, which have no definition here.
template <typename Type, typename Element>
struct MatmulInputAType;
template <typename Type, typename Element>
struct MatmulInputBType;

namespace Impl::Detail {
template <typename Unit, typename Input, SIM_OPTION(auto) config, typename = void,
          template <typename, typename, SIM_OPTION(auto)> class...>
class CopyCubeIn;
template <typename Unit, typename A, typename B, typename C, SIM_OPTION(auto) config, McgShfMode, typename = void,
          template <typename, typename, typename, typename, SIM_OPTION(auto)> class...>
class CopyCubeOut;

#define SIM_POLICY(Name, which, isNBuffer)                                                               \
    template <SIM_OPTION(auto) config, typename Unit, typename A, typename B, typename C, typename Bias> \
    struct Name {                                                                                        \
        static constexpr bool kIsNBuffer = isNBuffer;                                                    \
        static constexpr auto kBlocks = sim::MatmulUnit::which;                                          \
    };
SIM_POLICY(MatmulPolicy, kAll, false)
SIM_POLICY(MatmulWithScalePolicy, kAll, false)
SIM_POLICY(NBuffer33MatmulPolicy, kAll, true)
SIM_POLICY(TrianLowerMatmulPolicy, kLower, false)
SIM_POLICY(TrianUpperMatmulPolicy, kUpper, false)
}  // namespace Impl::Detail
}  // namespace AscendC

// clang-format off
#define SIM_MATMUL_MODULES(X) \
    X(CopyCubeInA) X(CopyCubeInB) X(CopyCubeOut) X(CubeInBufferA) X(CubeInBufferB) X(CubeOutBuffer) X(Context) \
    X(CopyCubeInScaleA) X(CopyCubeInScaleB) X(CubeInBufferScaleA) X(CubeInBufferScaleB) X(LoadToA2) X(LoadToB2) \
    X(MmadCompute) X(Scheduler) X(BatchScheduler) X(BiasScheduler)
#define SIM_DETECT_MODULE(Name) \
    template <typename Policy, typename = void> constexpr bool kHas##Name = false; \
    template <typename Policy> constexpr bool kHas##Name<Policy, std::void_t<typename Policy::Name>> = true;
#define SIM_REFUSE_MODULE(Name) static_assert(!kHas##Name<Policy>, "unsupported: a Matmul policy with its own " #Name);
// clang-format on

namespace sim {
SIM_MATMUL_MODULES(SIM_DETECT_MODULE)

template <typename Policy>
struct CheckedPolicy : Policy {
    SIM_MATMUL_MODULES(SIM_REFUSE_MODULE)
};
}  // namespace sim
