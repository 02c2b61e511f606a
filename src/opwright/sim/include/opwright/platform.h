// The chip's figures, as tiling code and the main function of a direct-launch program ask for them.
#pragma once

#include <cstdint>
#include <istream>
#include <string>

enum class NpuArch : uint32_t {
    DAV_1001 = 1001,
    DAV_2002 = 2002,
    DAV_2201 = 2201,
    DAV_3002 = 3002,
    DAV_3003 = 3003,
    DAV_3102 = 3102,
    DAV_3113 = 3113,
    DAV_3510 = 3510,
    DAV_5102 = 5102,
    DAV_RESV = 0xFFFF
};

namespace fe {
enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };

struct PlatFormInfos {
    uint32_t GetCoreNum() const { return cores; }
    uint32_t GetCoreNumByType(const std::string& type) const { return type == "VectorCore" ? cores : CubeCores(); }
    void GetLocalMemSize(LocalMemType type, uint64_t& size) const
    {
        const int64_t sizes[] = {l0aSize, l0bSize, l0cSize, l1Size, l2Size, ubSize, int64_t(64) << 30};
        size = sizes[int(type)];
    }
    // Of the chip's configuration, only these entries are known.
    bool GetPlatformRes(const std::string& label, const std::string& key, std::string& value) const
    {
        if (label == "version" && (key == "Short_SoC_version" || key == "SoC_version"))
            value = Family();
        else if (label == "SoCInfo" && (key == "ai_core_cnt" || key == "cube_core_cnt"))
            value = std::to_string(CubeCores());
        else if (label == "SoCInfo" && key == "vector_core_cnt")
            value = std::to_string(cores);
        else if (label == "version" && key == "NpuArch")
            value = std::to_string(architecture);
        else if (label == "SoCInfo" && key == "cube_vector_combine")
            value = "split";
        else if (label == "AICoreSpec" && key == "cube_freq")
            value = Is950() ? "1650" : "1800";
        else if (label == "AICoreintrinsicDtypeMap" && key == "Intrinsic_fix_pipe_l0c2out")
            value = "f32,s32,f16";
        else if (label == "AICoreintrinsicDtypeMap" && key == "Intrinsic_data_move_l12bt")
            value = Is950() ? "f32,s32,f16,bf16" : "f32,s32,f16";
        else
            return false;
        return true;
    }
    bool GetPlatformResWithLock(const std::string& label, const std::string& key, std::string& value) const
    {
        return GetPlatformRes(label, key, value);
    }
    bool Is950() const { return NpuArch(architecture) == NpuArch::DAV_3510; }
    const char* Family() const { return Is950() ? "Ascend950" : "Ascend910B"; }
    int64_t CubeCores() const { return (cores + 1) / 2; }
    void Read(std::istream& text)  // as `Chip.figures` has them
    {
        text >> architecture >> cores >> ubSize >> systemWorkspace >> l1Size >> l0aSize >> l0bSize >> l0cSize >>
            biasTableSize >> fixpipeSize >> l2Size;
    }
    int64_t architecture, cores, ubSize, systemWorkspace;
    int64_t l1Size, l0aSize, l0bSize, l0cSize, biasTableSize, fixpipeSize, l2Size;
};
}  // namespace fe

namespace sim {
fe::PlatFormInfos& Platform();
}

namespace fe {
struct OptionalInfo {};
struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
    struct {
        uint32_t ai_core_cnt = 0, vector_core_cnt = 0;
    } soc_info;
};
struct PlatformInfoManager {
    static PlatformInfoManager& Instance()
    {
        static PlatformInfoManager instance;
        return instance;
    }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& found, OptionalInfo&) const
    {
        const PlatFormInfos& chip = sim::Platform();
        found = {{chip.Family()}, {uint32_t(chip.CubeCores()), chip.GetCoreNum()}};
        return 0;
    }
};
}  // namespace fe

namespace platform_ascendc {
enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT };
enum class SocVersion {
    ASCEND910,
    ASCEND910B,
    ASCEND310P,
    ASCEND310B,
    ASCEND950,
    ASCEND910_95 = ASCEND950,
    ASCEND910_93 = 100,
    ASCEND910_55,
    ASCEND350,
    KIRINX90,
    KIRIN9030,
    RESERVED_VERSION = 99999
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* platform) : platform_(platform) {}
    uint32_t GetCoreNumAiv() const { return platform_->cores; }
    uint32_t GetCoreNumAic() const { return platform_->CubeCores(); }
    uint32_t GetCoreNumVector() const { return 0; }  // only the 310P has cores of this kind
    uint32_t GetCoreNum() const { return platform_->cores; }
    void GetCoreMemSize(CoreMemType type, uint64_t& size) const
    {
        if (type <= CoreMemType::HBM)
            platform_->GetLocalMemSize(fe::LocalMemType(type), size);
        else
            size = type == CoreMemType::FB ? platform_->fixpipeSize : platform_->biasTableSize;
        // The 910s keep the end of these two for messages between cores.
        if ((type == CoreMemType::UB || type == CoreMemType::L1) && GetCurNpuArch() == NpuArch::DAV_2201) size -= 256;
    }
    // In bytes for each cycle of a core. These are the 910s' figures, and they stand for the 950's too.
    void GetCoreMemBw(CoreMemType type, uint64_t& rate) const
    {
        switch (type) {
            case CoreMemType::L2: rate = 110; break;
            case CoreMemType::HBM: rate = 32; break;
            default: rate = 0;
        }
    }
    // The blocks that `slices` of vector work need, in a kernel that uses so many cores of each kind.
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubes, uint32_t vectors) const
    {
        if (cubes == 0 || vectors == 0 || cubes > vectors) return slices;
        const uint32_t ratio = vectors / cubes;
        return (slices + ratio - 1) / ratio;
    }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const
    {
        return CalcTschNumBlocks(slices, cubes, vectors);
    }
    uint32_t GetLibApiWorkSpaceSize() const { return platform_->systemWorkspace; }
    NpuArch GetCurNpuArch() const { return NpuArch(platform_->architecture); }
    SocVersion GetSocVersion() const { return platform_->Is950() ? SocVersion::ASCEND950 : SocVersion::ASCEND910B; }

private:
    fe::PlatFormInfos* platform_;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr)  // the simulated chip is the one that is present
    {
        static PlatformAscendC instance(&sim::Platform());
        return &instance;
    }
};
}  // namespace platform_ascendc
