// The build turns kernel<<<...>>>(arguments) into Launcher(kernel, its name, site, ...)(arguments).
#pragma once

#include "host/acl.h"
#if __NPU_ARCH__ == 3510
#include "simt/runtime.h"
#endif

namespace sim {
template <typename Kernel>
auto Launcher(Kernel kernel, const char* name, Site site, int64_t blocks, int64_t dynamicBytes = 0,
              aclrtStream stream = nullptr)
{
    return [=](auto... arguments) {
        const OnStream queued(stream, site);
        Launch(blocks, [&] { kernel(arguments...); }, site, dynamicBytes, CoresOf(name));
    };
}
template <typename Kernel, typename Unused>
auto Launcher(Kernel kernel, const char* name, Site site, int64_t blocks, Unused unused, aclrtStream stream = nullptr,
              std::enable_if_t<std::is_pointer_v<Unused> || std::is_null_pointer_v<Unused>, int*> = nullptr)
{
    return Launcher(kernel, name, site, blocks, 0, stream);
}

#if __NPU_ARCH__ == 3510
// With four values, the kernel is SIMT as a whole.
template <typename Kernel>
auto Launcher(Kernel kernel, const char*, Site site, dim3 grid, dim3 threads, int64_t dynamicBytes, aclrtStream stream)
{
    return [=](auto... arguments) {
        const OnStream queued(stream, site);
        const auto block = [&] { simt::Launch(grid, threads, [&] { kernel(arguments...); }, site); };
        Launch(int64_t(grid.x) * grid.y * grid.z, block, site, dynamicBytes);
    };
}
#endif
}  // namespace sim
