// The calls with which a unit test launches a kernel in the vendor's CPU mode.
#pragma once

#include "kernel.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE };

namespace AscendC {
void* GmAlloc(size_t size, SIM_SITE);  // a test fills it through the pointer, so all of it counts as defined
inline void GmFreeAt(void* pointer, sim::Site site) { simFree(pointer, site); }
inline void GmFree(void* pointer) { GmFreeAt(pointer, {}); }
inline void SetKernelMode(KernelMode) {}
}  // namespace AscendC

#define GmFree(...) GmFreeAt(__VA_ARGS__, ::sim::Site::Here())  // as for aclrtFree
#define ICPU_SET_TILING_KEY(key) ::sim::SetTilingKey(key)
#define ICPU_RUN_KF(kernel, blocks, ...) ::sim::Launch(blocks, [&] { kernel(__VA_ARGS__); }, ::sim::Site::Here())
