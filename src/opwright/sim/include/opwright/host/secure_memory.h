// The calls of securec.h that tiling code uses.
#pragma once

#include <algorithm>
#include <cstring>

constexpr int EOK = 0;
using errno_t = int;
inline errno_t memset_s(void* to, size_t room, int value, size_t size)
{
    return std::memset(to, value, std::min(size, room)), size > room;
}
inline errno_t strcat_s(char* to, size_t room, const char* from)
{
    return std::strlen(to) + std::strlen(from) >= room ? 1 : (std::strcat(to, from), EOK);
}
inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t size)
{
    return size > room ? 1 : (std::memcpy(to, from, size), EOK);
}
