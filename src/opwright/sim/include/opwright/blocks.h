// The kinds of core that make up a block, and how a kernel declares them.
#pragma once

#include "core.h"

namespace sim {
struct BlockCores {
    int cubes = 0, vectors = 1;
};

// The vendor's compiler reads these from a kernel's text, so here they are known before the program starts.
struct KernelType {
    const char* function;
    BlockCores cores;
    bool hasKey = false;
    uint64_t key = 0;
};
bool Declare(const KernelType& type);
template <typename Declaration>
inline const bool isDeclared = Declare(Declaration::Type());

// With no declaration, a kernel in a program that uses the cube unit has a cube core and two vector cores in a block.
bool NoteCubeUse(bool throughVectorCores);
template <bool throughVectorCores>
inline const bool usesCube = NoteCubeUse(throughVectorCores);

BlockCores CoresOf(const char* launched);  // the function as a launch spells it, or null for an operator's kernel

bool HasVectorCores();   // in this launch
inline bool onCubeCore;  // these describe the running core
inline int64_t subBlock, subBlocks = 1;
}  // namespace sim

#define SIM_DECLARE_KERNEL(...)                                                    \
    do {                                                                           \
        static constexpr const char* simFunction = __func__;                       \
        struct SimDeclaration {                                                    \
            static ::sim::KernelType Type() { return {simFunction, __VA_ARGS__}; } \
        };                                                                         \
        (void)&::sim::isDeclared<SimDeclaration>;                                  \
    } while (false)
#define KERNEL_TASK_TYPE_DEFAULT(type) SIM_DECLARE_KERNEL(type)
#define KERNEL_TASK_TYPE(key, type) SIM_DECLARE_KERNEL(type, true, key)

// The last three are for chips whose cores are not split, and here mean what the build would choose.
constexpr sim::BlockCores KERNEL_TYPE_AIV_ONLY{0, 1}, KERNEL_TYPE_AIC_ONLY{1, 0}, KERNEL_TYPE_MIX_AIV_1_0{0, 1},
    KERNEL_TYPE_MIX_AIC_1_0{1, 0}, KERNEL_TYPE_MIX_AIC_1_1{1, 1}, KERNEL_TYPE_MIX_AIC_1_2{1, 2},
    KERNEL_TYPE_AICORE{0, 0}, KERNEL_TYPE_MIX_AICORE{0, 0}, KERNEL_TYPE_MIX_VECTOR_CORE{0, 0};

namespace AscendC {
constexpr int32_t AIC = 1, AIV = 2;
inline int64_t GetBlockIdx() { return block_idx * sim::subBlocks + sim::subBlock; }
inline int64_t GetBlockNum() { return block_num; }
inline int64_t GetSubBlockIdx() { return sim::subBlock; }
inline int64_t GetSubBlockNum() { return sim::subBlocks; }
inline int64_t GetTaskRatio() { return sim::subBlocks; }
inline int64_t GetTaskRation() { return GetTaskRatio(); }
}  // namespace AscendC
using AscendC::AIC, AscendC::AIV;

// One build serves both kinds of core, as in the vendor's CPU mode, unless cube_kernels.py redefines these.
#ifdef SIM_CUBE
#define ASCEND_IS_AIV (!::sim::onCubeCore)
#define ASCEND_IS_AIC (::sim::onCubeCore)
#else
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#endif
#define ASC_IS_AIV ASCEND_IS_AIV
#define ASC_IS_AIC ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV

namespace AscendC {
#ifdef SIM_CUBE
inline constexpr struct {
    operator int32_t() const { return sim::onCubeCore ? AIC : AIV; }
} g_coreType;
#else
constexpr int32_t g_coreType = AIV;
#endif
constexpr int32_t simCoreAIC = AIC, simCoreAIV = AIV;  // for g_coreType, in a build that is for one kind of core
}  // namespace AscendC
using AscendC::g_coreType, AscendC::simCoreAIC, AscendC::simCoreAIV;
