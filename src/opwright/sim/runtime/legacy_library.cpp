// Stand-ins for what tiling code calls in the toolkit's closed library, libophost_comm_legacy. The calling repository
// declares these functions and their types. They are weak symbols, so a source of the user's may define one instead.
#include "opwright/host/host.h"

#define SIM_IN_THE_LIBRARY __attribute__((weak))

namespace tuningtiling {
class TuningTilingDef;

// Operators register how their entries are keyed and read. With an empty bank, nothing asks for that again.
using KeyMaker = std::function<bool(const gert::TilingContext*, std::shared_ptr<void>&, size_t&)>;
using KeyWriter = std::function<bool(const std::shared_ptr<void>&, size_t, ge::AscendString&)>;
using KeyReader = std::function<bool(std::shared_ptr<void>&, size_t&, const ge::AscendString&)>;
struct OpBankKeyFuncRegistryV2 {
    OpBankKeyFuncRegistryV2(const ge::AscendString&, const KeyMaker&);
    OpBankKeyFuncRegistryV2(const ge::AscendString&, const KeyWriter&, const KeyReader&);
    static void* RegisteredOpFuncInfoV2();
};
struct OpBankKeyFuncInfoV2 {
    const KeyWriter& GetBankKeyParseFuncV2() const;
};
struct TuningTilingClassFactory {
    static void RegisterTilingData(const ge::AscendString&, std::shared_ptr<TuningTilingDef> (*)());
};
SIM_IN_THE_LIBRARY OpBankKeyFuncRegistryV2::OpBankKeyFuncRegistryV2(const ge::AscendString&, const KeyMaker&) {}
SIM_IN_THE_LIBRARY OpBankKeyFuncRegistryV2::OpBankKeyFuncRegistryV2(const ge::AscendString&, const KeyWriter&,
                                                                    const KeyReader&)
{
}
SIM_IN_THE_LIBRARY void TuningTilingClassFactory::RegisterTilingData(const ge::AscendString&,
                                                                     std::shared_ptr<TuningTilingDef> (*)())
{
}

// Only code that writes debugging logs reads the registry, and those logs are not kept.
SIM_IN_THE_LIBRARY void* OpBankKeyFuncRegistryV2::RegisteredOpFuncInfoV2()
{
    sim::RefuseCall("RegisteredOpFuncInfoV2");
}
SIM_IN_THE_LIBRARY const KeyWriter& OpBankKeyFuncInfoV2::GetBankKeyParseFuncV2() const
{
    sim::RefuseCall("GetBankKeyParseFuncV2");
}
}  // namespace tuningtiling

// The bank holds the tilings that a user has tuned on a card, so here it has no entry.
namespace RuntimeKb {
SIM_IN_THE_LIBRARY uint32_t QueryBank(const void*, size_t, const std::string&, const std::string&, uint32_t,
                                      std::shared_ptr<tuningtiling::TuningTilingDef>&)
{
    constexpr uint32_t kNoSuchKey = 1;
    return kNoSuchKey;
}
}  // namespace RuntimeKb

namespace optiling {
struct BatchmatmulCompileParas;
struct BatchmatmulRunParas;
class CacheTilingData;
struct QuantBatchMatmulRunParas;
enum class QbmmType : uint32_t;
struct WeightQuantBatchMatmulCacheTilingParas;
struct WeightQuantBatchMatmulCacheTilingData;
struct Conv3dBackpropV2TBETilingData;
enum OpTypeV2 : size_t;

// These hand the chip's figures to the functions below, which need none.
SIM_IN_THE_LIBRARY bool TilingPrepareForOpCache(gert::TilingContext*) { return true; }
SIM_IN_THE_LIBRARY bool TilingPrepareForOpCache(gert::TilingParseContext*) { return true; }

// The library prefers other tilings for some shapes. Here it knows no shape, so callers use their general method.
SIM_IN_THE_LIBRARY bool CheckSupportConditionQbmm(QbmmType, QuantBatchMatmulRunParas&, uint64_t, bool) { return false; }
SIM_IN_THE_LIBRARY bool GenWqbmmTiling(const std::string&, const WeightQuantBatchMatmulCacheTilingParas&,
                                       WeightQuantBatchMatmulCacheTilingData&)
{
    return false;
}

// No page says what these two compute, and some callers go on with the result even after a failure.
SIM_IN_THE_LIBRARY bool GenTiling(const std::string&, const BatchmatmulCompileParas&, BatchmatmulRunParas&,
                                  CacheTilingData&, gert::TilingContext*)
{
    sim::RefuseCall("GenTiling, in the toolkit's closed library");
}
SIM_IN_THE_LIBRARY bool GetTbeTiling(gert::TilingContext*, Conv3dBackpropV2TBETilingData&, OpTypeV2)
{
    sim::RefuseCall("GetTbeTiling, in the toolkit's closed library");
}
}  // namespace optiling
