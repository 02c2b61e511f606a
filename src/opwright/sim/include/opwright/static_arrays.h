// Variables in the UB. ub_variables.py turns `__ubuf__ float a[8];` into a reference to what StaticArray gives.
#pragma once

#include "core.h"

namespace sim {
uint8_t* StaticMemory(const void* declaration, int64_t size, Site site);
void* FollowDynamicMemory(void* pointer, Site site);

// Each declaration passes a lambda of its own, whose type tells it from every other.
template <typename Array, typename Declaration>
Array& StaticArray(Declaration, SIM_SITE)
{
    static char key;
    return *reinterpret_cast<Array*>(StaticMemory(&key, sizeof(Array), site));
}

// An array with no length is the memory that the launch asks for. It may be declared outside any function, so it
// becomes a static pointer, which is set whenever a core takes its turn.
template <typename T>
T* DynamicArray(T*& pointer, SIM_SITE)
{
    return static_cast<T*>(FollowDynamicMemory(&pointer, site));
}
}  // namespace sim
