// The high-level Matmul.
#pragma once

#include "../scalars.h"
#include "../vector/copies.h"
#include "matmul_config.h"
#include "matmul_policies.h"
#include "matmul_unit.h"

namespace AscendC {
// These two take 16 bits, as the vendor's do.
inline uint16_t CeilDiv(uint16_t count, uint16_t unit) { return DivCeil(count, unit); }
inline uint16_t CeilAlign(uint16_t count, uint16_t unit) { return AlignUp(count, unit); }
template <typename T>
constexpr T Ceil(T count, T unit)
{
    return (count + unit - 1) / unit;
}
template <typename T>
constexpr T CeilAlign(T count, T unit)
{
    return Ceil(count, unit) * unit;
}

template <typename T>
constexpr T Align(T count, T unit)
{
    return CeilAlign(count, unit);
}

constexpr MatmulConfig ToMatmulConfig(const MatmulConfig& config) { return config; }
constexpr MatmulConfig ToMatmulConfig(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }

using sim::DataCopyOutParams;
template <sim::MatmulCopyOut copyOut = nullptr, sim::MatmulCopyIn copyA = nullptr, sim::MatmulCopyIn copyB = nullptr>
struct MatmulCallBackFunc {
    static constexpr sim::MatmulCopyOut DataCopyOutPtr = copyOut;
    static constexpr sim::MatmulCopyIn CopyA1Ptr = copyA, CopyB1Ptr = copyB;
};
}  // namespace AscendC

#define SIM_MATMUL_PARAMETERS                                                                 \
    typename A, typename B, typename C,                                                       \
        typename Bias = C, SIM_OPTION(auto) config = CFG_NORM,                                \
                 typename Callbacks = AscendC::MatmulCallBackFunc<nullptr, nullptr, nullptr>, \
                 template <SIM_OPTION(auto), typename...>                                     \
                 class Policy = AscendC::Impl::Detail::MatmulPolicy

namespace sim {
#ifdef ASCENDC_CUBE_ONLY
constexpr bool kIsCubeOnly = true;
#else
constexpr bool kIsCubeOnly = false;
#endif
}  // namespace sim

namespace AscendC {
template <SIM_MATMUL_PARAMETERS>
class MatmulImpl {
    using TA = typename A::T;
    using TB = typename B::T;
    using TC = typename C::T;

public:
    using AType = A;
    using BType = B;
    using CType = C;
    using BiasType = Bias;
    static constexpr MatmulConfig kConfig = ToMatmulConfig(config);

    void Init(const tiling::TCubeTiling* tiling, TPipe* = nullptr)
    {
        (void)&sim::usesCube<sizeof(TA) == 0>;
        unit.tiling = tiling ? *tiling : tiling::TCubeTiling();
        if constexpr (std::is_same_v<std::decay_t<decltype(config)>, MatmulApiStaticTiling>) {
#define SIM_TAKE_IF_SET(Type, name) unit.tiling.name = config.name < 0 ? unit.tiling.name : config.name;
            SIM_CUBE_FIELDS(, SIM_TAKE_IF_SET)
        }
        if (kConfig.iterateOrder != IterateOrder::UNDEF) unit.tiling.iterateOrder = int(kConfig.iterateOrder);
        Describe<A>(unit.a);
        Describe<B>(unit.b);
        Describe<C>(unit.c);
        unit.blocks = sim::CheckedPolicy<Policy<config, MatmulImpl, A, B, C, Bias>>::kBlocks;
        unit.a.copy = Callbacks::CopyA1Ptr;
        unit.b.copy = Callbacks::CopyB1Ptr;
        unit.c.copyOut = Callbacks::DataCopyOutPtr;
        unit.loadsSteps = kConfig.doMultiDataLoad || kConfig.doSpecialMDL;
        unit.givesParts = kConfig.isPartialOutput;
        unit.splitsChannels = kConfig.isEnableChannelSplit;
        unit.rectifies = kConfig.enableRelu;
        unit.hasBatchedBias = kConfig.isBiasBatch;
        SetSingleShape(unit.tiling.singleCoreM, unit.tiling.singleCoreN, unit.tiling.singleCoreK);
    }

    void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
    void SetOrgShape(int m, int n, int ka, int kb, int kc = 0)
    {
        unit.tiling.M = m;
        unit.tiling.N = n;
        unit.tiling.Ka = ka;
        unit.tiling.Kb = kb;
        unit.resultPitch = kc;
    }
    void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
    void SetTail(int m = -1, int n = -1, int k = -1)
    {
        if (m >= 0) unit.rows = m;
        if (n >= 0) unit.columns = n;
        if (k >= 0) unit.terms = k;
        unit.Restart();
    }
    template <template <typename> class Tensor>
    void SetTensorA(const Tensor<TA>& tensor, bool isTransposed = false)
    {
        unit.a.at = tensor;
        unit.a.isSet = true;
        unit.a.isTransposed = isTransposed;
        unit.Restart();
    }
    template <template <typename> class Tensor>
    void SetTensorB(const Tensor<TB>& tensor, bool isTransposed = false)
    {
        unit.b.at = tensor;
        unit.b.isSet = true;
        unit.b.isTransposed = isTransposed;
        unit.Restart();
    }
    void SetTensorScaleA(const sim::Address& scales, bool isTransposed = false)
    {
        unit.a.scales = scales;
        unit.a.hasScales = true;
        unit.a.areScalesTransposed = isTransposed;
    }
    void SetTensorScaleB(const sim::Address& scales, bool isTransposed = true)
    {
        unit.b.scales = scales;
        unit.b.hasScales = true;
        unit.b.areScalesTransposed = isTransposed;
    }
    void SetSparseIndex(const GlobalTensor<uint8_t>& index)
    {
        unit.b.index = index;
        unit.b.isSparse = true;
    }
    template <template <typename> class Tensor>
    void SetBias(const Tensor<typename Bias::T>& tensor)
    {
        unit.bias.at = tensor;
        unit.bias.isSet = true;
    }
    void DisableBias() { unit.bias.isSet = false; }
    void ClearBias() { DisableBias(); }
    void SetQuantScalar(uint64_t scale)
    {
        unit.quantScale = scale;
        unit.quantisation = sim::MatmulUnit::kOneScale;
    }
    template <template <typename> class Tensor>
    void SetQuantVector(const Tensor<uint64_t>& scales)
    {
        unit.quantScales = scales;
        unit.quantisation = sim::MatmulUnit::kScales;
    }
    void SetUserDefInfo(uint64_t tiling) { unit.userTiling = tiling; }
    void SetSelfDefineData(uint64_t data) { unit.userData = data; }
    void SetHF32(bool isOn = false, int32_t rounding = 0)
    {
        unit.usesHf32 = isOn;
        unit.tiesHf32ToZero = rounding == 1;
    }
    void SetNBatchOutNum(int32_t) {}  // how many results leave L0C together changes none of them
    void SetBatchNum(int32_t ofA, int32_t ofB)
    {
        batch_.ofA = ofA;
        batch_.ofB = ofB;
    }
    template <typename T>
    void SetWorkspace(const GlobalTensor<T>& workspace)
    {
        workspace_ = workspace.template ReinterpretCast<TC>();
    }
    template <typename T>
    void SetWorkspace(const T* address, int size)
    {
        workspace_.SetGlobalBuffer(reinterpret_cast<TC*>(const_cast<T*>(address)), size / sizeof(TC));
    }
    void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}  // the 910s and the 950 use none
    void SetSubBlockIdx(uint8_t index) { subBlock_ = index; }
    uint8_t GetSubBlockIdx() const { return subBlock_; }

    // Without `sync`, each block is computed when GetTensorC asks for it.
    template <bool sync = true>
    bool Iterate(bool accumulates = false, SIM_SITE)
    {
        taken_ = 0;
        return IsDeferred<sync>() || unit.Iterate(accumulates, site);
    }
    template <bool sync = true, typename T>
    bool Iterate(bool accumulates, const LocalTensor<T>& sums, SIM_SITE)
    {
        if (!unit.Iterate(accumulates, site)) return false;
        unit.GetResult({sums, sim::kNotAtomic, true}, site);
        return true;
    }
    template <bool sync = true, template <typename> class Tensor>
    void GetTensorC(const Tensor<TC>& result, uint8_t atomic = 0, bool isSequential = false, SIM_SITE)
    {
        if (IsDeferred<sync>()) unit.Iterate(false, site);
        unit.GetResult(Output(result, atomic, isSequential || IsDeferred<sync>()), site);
    }
    template <bool sync = true>
    GlobalTensor<TC> GetTensorC(uint8_t atomic = 0, bool = false, SIM_SITE)
    {
        const GlobalTensor<TC> block = workspace_[taken_++ * unit.tiling.baseM * unit.tiling.baseN];
        GetTensorC<sync>(block, atomic, true, site);
        return block;
    }
    void AsyncGetTensorC(const LocalTensor<TC>& result, SIM_SITE) { GetTensorC<false>(result, 0, true, site); }
    void WaitGetTensorC() {}

    template <bool sync = true, template <typename> class Tensor>
    void IterateAll(const Tensor<TC>& result, uint8_t atomic = 0, bool isSequential = false, bool = false,
                    bool isFake = false, SIM_SITE)
    {
        // Whatever its page says, the vendor's passes `isSequential` on only under one policy.
        isSequential &= Policy<config, MatmulImpl, A, B, C, Bias>::kIsNBuffer;
        if (!isFake) unit.IterateAll(Output(result, atomic, isSequential), sync, site);
    }
    void WaitIterateAll(SIM_SITE) { unit.Wait(site); }

    template <bool sync = true, bool waitsLater = false, template <typename> class Tensor>
    void IterateBatch(const Tensor<TC>& result, uint32_t ofA, uint32_t ofB, bool isSequential, uint32_t strideA = 0,
                      uint32_t strideB = 0, uint32_t strideC = 0, bool accumulates = false, uint8_t atomic = 0,
                      SIM_SITE)
    {
        // MatmulImpl's own form has no counts. It has enPartialSum and enAtomic in their place.
        const bool isOwnForm = unit.caller == sim::MatmulUnit::kCubeCore && !isClient;
        if (isOwnForm ? ofA : accumulates)
            sim::Fail("unsupported", site, "IterateBatch with enPartialSum is not modelled");
        if (isOwnForm) {
            const sim::MatmulBatch batch{batch_.ofA ? batch_.ofA : unit.tiling.BatchNum,
                                         batch_.ofB ? batch_.ofB : unit.tiling.BatchNum, strideA, strideB, strideC};
            return unit.IterateBatch(Output(result, ofB, isSequential), batch, sync, site);
        }
        unit.IterateBatch(Output(result, atomic, isSequential), {ofA, ofB, strideA, strideB, strideC}, sync, site);
    }
    template <bool sync = true, bool waitsLater = false>
    void IterateNBatch(uint32_t loops, uint32_t ofA, uint32_t ofB, bool isSequential, uint32_t strideA = 0,
                       uint32_t strideB = 0, uint32_t strideC = 0, SIM_SITE)
    {
        taken_ = 0;
        for (uint32_t loop = 0; loop < loops; ++loop) {
            const sim::MatmulBatch batch{ofA, ofB, strideA, strideB, strideC, loop * std::max(ofA, ofB)};
            unit.IterateBatch(Output(workspace_, 0, isSequential), batch, sync, site);
        }
    }
    template <bool sync = true>
    GlobalTensor<TC> GetBatchTensorC(uint32_t ofA, uint32_t ofB, bool = false, SIM_SITE)
    {
        unit.Wait(site);
        return workspace_[unit.BatchOffset(sim::MatmulUnit::kC, taken_++ * std::max(ofA, ofB))];
    }
    void WaitIterateBatch(SIM_SITE) { unit.Wait(site); }
    void End() { unit.Restart(); }

    sim::MatmulUnit unit;
    bool isClient = false;

private:
    template <typename Type>
    static void Describe(sim::MatmulOperand& operand)
    {
        operand.format = Type::format;
        operand.scaleFormat = Type::scaleFormat;
        operand.layout = Type::layout;
    }
    static sim::MatmulOutput Output(const sim::Address& at, int atomic, bool isSequential)
    {
        if constexpr (sim::kIsSmall<TC>)
            return {at, atomic, isSequential};
        else
            return {at, atomic, isSequential, sim::CombineAtomically<TC>};
    }
    template <bool sync>
    bool IsDeferred() const
    {
        return !sync && unit.caller != sim::MatmulUnit::kCubeCore;
    }

    GlobalTensor<TC> workspace_;
    sim::MatmulBatch batch_{0, 0};
    int64_t taken_ = 0;
    uint8_t subBlock_ = 0;
};

// Unless ASCENDC_CUBE_ONLY is defined, vector cores call it, and the cube core beside them serves their calls.
template <SIM_MATMUL_PARAMETERS>
struct Matmul : MatmulImpl<A, B, C, Bias, config, Callbacks, Policy> {
    Matmul()
    {
        using Unit = sim::MatmulUnit;
        this->isClient = true;
        if (sim::kIsCubeOnly || !sim::HasVectorCores()) return;
        if (this->kConfig.enableMixDualMaster)
            this->unit.caller = Unit::kEveryCore;
        else
            this->unit.caller = A::ibShare && B::ibShare ? Unit::kBothVectorCores : Unit::kEachVectorCore;
    }
};
}  // namespace AscendC
namespace matmul {
using namespace AscendC;
}

namespace sim {
// Each object may be followed by its tiling. The result is whether this core has nothing more to do in the kernel.
template <typename Object, typename... Rest>
bool RegisterMatmuls(Object& object, Rest&&... rest)
{
    (void)&usesCube<!kIsCubeOnly && sizeof(Object)>;
    if constexpr (sizeof...(rest) > 0) {
        [&](auto&& next, auto&&... others) {
            if constexpr (std::is_convertible_v<decltype(next), const AscendC::tiling::TCubeTiling*>) {
                object.Init(next);
                if constexpr (sizeof...(others) > 0) RegisterMatmuls(others...);
            } else {
                RegisterMatmuls(next, others...);
            }
        }(rest...);
    }
    const MatmulUnit::Caller caller = object.unit.caller;
    return caller != MatmulUnit::kEveryCore && (caller == MatmulUnit::kCubeCore) != onCubeCore;
}
}  // namespace sim

#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
    if (::sim::RegisterMatmuls(__VA_ARGS__)) return
#define REGIST_CUBE_OBJ REGIST_MATMUL_OBJ
