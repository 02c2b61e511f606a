// Which cores make up the blocks of each kernel.
#include "machine.h"

namespace sim {
namespace {
struct Declarations {
    std::vector<KernelType> types;
    bool usesCube = false, servesMatmul = false;
};

Declarations& Declared()
{
    static Declarations declared;  // a program adds to it while it is initialised
    return declared;
}

std::string FunctionIn(const std::string& launched) { return launched.substr(launched.rfind(':') + 1); }
}  // namespace

bool Declare(const KernelType& type)
{
    Declared().types.push_back(type);
    return true;
}

bool NoteCubeUse(bool throughVectorCores)
{
    Declared().servesMatmul |= throughVectorCores;
    return Declared().usesCube = true;
}

bool HasVectorCores() { return machine.blockCores.vectors > 0; }
bool ServesMatmul() { return Declared().servesMatmul; }

BlockCores CoresOf(const char* launched)
{
    BlockCores cores = Declared().usesCube ? KERNEL_TYPE_MIX_AIC_1_2 : KERNEL_TYPE_AIV_ONLY;
    for (const KernelType& type : Declared().types) {
        if ((launched && FunctionIn(launched) != type.function) || type.cores.cubes + type.cores.vectors == 0) continue;
        if (type.hasKey && type.key == machine.key) return type.cores;
        if (!type.hasKey) cores = type.cores;
    }
    return cores;
}
}  // namespace sim
