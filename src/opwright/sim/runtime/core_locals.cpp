// Variables that are declared __BLOCK_LOCAL__. They lie in one section, of which each core has its own copy.
#include "machine.h"

extern "C" uint8_t __start_sim_core_local[] __attribute__((weak)), __stop_sim_core_local[] __attribute__((weak));

namespace sim {
void SwitchCoreLocals(Core* from, Core& to)
{
    uint8_t *const begin = __start_sim_core_local, *const end = __stop_sim_core_local;
    static const std::vector<uint8_t> initial(begin, end);
    if (from) from->locals.assign(begin, end);
    std::copy_n((to.locals.empty() ? initial : to.locals).begin(), initial.size(), begin);
}
}  // namespace sim
