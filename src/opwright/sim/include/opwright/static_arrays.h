// Arrays in the UB. The build turns `__ubuf__ float a[8];` into a reference to what StaticArray gives.
#pragma once

#include "core.h"

namespace sim {
uint8_t* StaticMemory(const void* declaration, int64_t size, Site site);
uint8_t* DynamicMemory(Site site);  // what the launch has asked for

// Each declaration passes a lambda of its own, whose type tells it from every other.
template <typename Array, typename Declaration>
Array& StaticArray(Declaration, SIM_SITE)
{
    static char key;
    if constexpr (std::extent_v<Array> == 0)
        return *reinterpret_cast<Array*>(DynamicMemory(site));
    else
        return *reinterpret_cast<Array*>(StaticMemory(&key, sizeof(Array), site));
}
}  // namespace sim
