// What a Matmul is told when it is compiled. Most of it chooses a schedule, and changes no result.
#pragma once

#include "../tiling_structs.h"
#include "elements.h"
#include "formats.h"

#define L0AUF_SIZE 65536
#define L0BUF_SIZE 65536

using sim::CubeFormat, sim::LayoutMode;
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1,
    ITERATE_MODE_ALL = 2,
    ITERATE_MODE_BATCH = 4,
    ITERATE_MODE_N_BATCH = 8,
    ITERATE_MODE_DEFAULT = 255
};
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

// The fields are in the vendor's order, since kernels list them.
struct MatmulConfig {
    bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
    uint32_t basicM = 0, basicN = 0, basicK = 0;
    bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
    uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, stepM = 0, stepN = 0, baseMN = 0,
             singleCoreMN = 0;
    bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false, doIBShareNorm = false,
         doSpecialMDL = false, enableInit = true;
    BatchMode batchMode = BatchMode::NONE;
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true,
         enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse = false, enableL1CacheUB = false, intraBlockPartSum = false;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false, isPartialOutput = false,
         enableMixDualMaster = false, isA2B2Shared = false, isEnableChannelSplit = false, enableKdimReorderLoad = false,
         isCO1Shared = false;
    uint32_t sharedCO1BufferSize = 64 << 10;
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
    bool enableL1BankConflictOptimise = false, enableRelu = false;
};

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
    constexpr void Into(MatmulConfig& config) const
    {
        config.singleCoreM = singleCoreM;
        config.singleCoreN = singleCoreN;
        config.singleCoreK = singleCoreK;
        config.basicM = basicM;
        config.basicN = basicN;
        config.basicK = basicK;
    }
};
struct MatmulQuantParams {
    bool isPerTensor, hasAntiQuantOffset;
    constexpr void Into(MatmulConfig& config) const
    {
        config.isPerTensor = isPerTensor;
        config.hasAntiQuantOffset = hasAntiQuantOffset;
    }
};
struct MatmulBatchParams {
    bool isNBatch;
    BatchMode batchMode;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
    constexpr void Into(MatmulConfig& config) const
    {
        config.isNBatch = isNBatch;
        config.batchMode = batchMode;
        config.isBiasBatch = isBiasBatch;
        config.bmmOutMode = bmmOutMode;
    }
};
struct MatmulFuncParams {
    bool intrinsicsCheck, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
    uint32_t doMTE2Preload;
    IterateOrder iterateOrder;
    ScheduleType scheduleType;
    bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false,
         isEnableChannelSplit = false, enableKdimReorderLoad = false, enableL1BankConflictOptimise = false,
         enableRelu = false;
    constexpr void Into(MatmulConfig& config) const
    {
        config.iterateOrder = iterateOrder;
        config.scheduleType = scheduleType;
        config.isPartialOutput = isPartialOutput;
        config.isEnableChannelSplit = isEnableChannelSplit;
        config.enableRelu = enableRelu;
    }
};
struct MatmulBiasParams {
    bool enableSetBias = true;
    constexpr void Into(MatmulConfig& config) const { config.enableSetBias = enableSetBias; }
};

constexpr MatmulConfig GetNormalConfig(bool = false, bool batchLoop = false, bool = false,
                                       BatchMode mode = BatchMode::BATCH_LESS_THAN_L1, bool = true,
                                       IterateOrder order = IterateOrder::UNDEF,
                                       ScheduleType schedule = ScheduleType::INNER_PRODUCT, bool enUnitFlag = true,
                                       bool dualMaster = false, BatchOutMode output = BatchOutMode::SINGLE_BATCH)
{
    MatmulConfig config;
    config.doNorm = true;
    config.isNBatch = batchLoop;
    config.batchMode = mode;
    config.iterateOrder = order;
    config.scheduleType = schedule;
    config.enUnitFlag = enUnitFlag;
    config.enableMixDualMaster = dualMaster;
    config.bmmOutMode = output;
    return config;
}
constexpr MatmulConfig GetMDLConfig(bool = false, bool batchLoop = false, uint32_t preload = 0, bool = false,
                                    bool isPerTensor = false, bool hasOffset = false, bool enUnitFlag = false,
                                    bool = true, bool = true, bool = false, bool dualMaster = false, bool = false,
                                    bool = false)
{
    MatmulConfig config;
    config.doMultiDataLoad = true;
    config.isNBatch = batchLoop;
    config.doMTE2Preload = preload;
    config.isPerTensor = isPerTensor;
    config.hasAntiQuantOffset = hasOffset;
    config.enUnitFlag = enUnitFlag;
    config.enableMixDualMaster = dualMaster;
    return config;
}
template <typename... Options>
constexpr MatmulConfig GetSpecialMDLConfig(Options... options)
{
    MatmulConfig config = GetMDLConfig(options...);
    config.doMultiDataLoad = false;
    config.doSpecialMDL = true;
    return config;
}
constexpr MatmulConfig GetIBShareNormConfig(bool = false, bool batchLoop = false, bool = false,
                                            BatchMode mode = BatchMode::BATCH_LESS_THAN_L1, bool = false, bool = true)
{
    MatmulConfig config = GetNormalConfig(false, batchLoop, false, mode);
    config.doNorm = false;
    config.doIBShareNorm = true;
    return config;
}
constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool = false, bool batchLoop = false,
                                      BatchMode mode = BatchMode::BATCH_LESS_THAN_L1)
{
    MatmulConfig config = GetNormalConfig(false, batchLoop, false, mode);
    config.doNorm = false;
    config.doBasicBlock = true;
    config.basicM = m;
    config.basicN = n;
    config.basicK = k;
    return config;
}
inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig(),
                              MM_CFG_BB = GetBasicConfig(128, 128, 128), CFG_IBSHARE_NORM = GetIBShareNormConfig();

template <MatmulConfigMode mode, typename... Groups>
constexpr MatmulConfig GetMMConfig(const Groups&... groups)
{
    const MatmulConfig starts[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig config = starts[int(mode)];
    (groups.Into(config), ...);
    return config;
}

// A field that is -1 comes from the tiling data.
#define SIM_UNSET_FIELD(Type, name) Type name = -1;
struct MatmulApiStaticTiling {
    SIM_CUBE_FIELDS(, SIM_UNSET_FIELD)
    MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {
template <TPosition position, CubeFormat matrixFormat, typename Element, bool transposed = false,
          LayoutMode batchLayout = LayoutMode::NONE, bool isShared = false, TPosition source = TPosition::GM>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = position, srcPos = source;
    static constexpr CubeFormat format = matrixFormat, scaleFormat = matrixFormat;
    static constexpr LayoutMode layout = batchLayout;
    static constexpr bool isTrans = transposed, ibShare = isShared;
};
template <TPosition position, TPosition index, CubeFormat format, typename T, bool transposed = false,
          LayoutMode layout = LayoutMode::NONE, bool isShared = false>
struct SparseMatmulType : MatmulType<position, format, T, transposed, layout, isShared> {
    static constexpr TPosition indexPosition = index;
};
template <TPosition position, TPosition scales, CubeFormat format, typename T, bool transposed = false,
          TPosition source = TPosition::GM, CubeFormat formatOfScales = format, bool areScalesTransposed = transposed,
          TPosition sourceOfScales = source>
struct MatmulTypeWithScale : MatmulType<position, format, T, transposed, LayoutMode::NONE, false, source> {
    static constexpr TPosition scalePosition = scales, srcScalePos = sourceOfScales;
    static constexpr CubeFormat scaleFormat = formatOfScales;
    static constexpr bool isScaleTrans = areScalesTransposed;
};
template <typename T>
struct GetMmDstType {
    using Type = std::conditional_t<sim::ElementOf<T>().IsInteger(), int32_t, float>;
};

template <typename A, typename B, typename C, typename Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t = 0)
{
    MatmulApiStaticTiling tiling;
    const auto given = [](uint32_t length) { return length ? int32_t(length) : -1; };
    tiling.singleCoreM = given(config.singleCoreM);
    tiling.singleCoreN = given(config.singleCoreN);
    tiling.singleCoreK = given(config.singleCoreK);
    tiling.baseM = given(config.basicM);
    tiling.baseN = given(config.basicN);
    tiling.baseK = given(config.basicK);
    tiling.cfg = config;
    if (!config.singleCoreM) return tiling;
    tiling.stepM = tiling.stepN = tiling.stepKa = tiling.stepKb = 1;
    tiling.depthA1 = tiling.depthB1 = 2;
    tiling.isBias = config.enableSetBias;
    tiling.iterateOrder = 0;
    return tiling;
}
}  // namespace AscendC
