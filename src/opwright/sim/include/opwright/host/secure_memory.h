// The calls of securec.h that tiling code uses.
#pragma once

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>

constexpr int EOK = 0;
using errno_t = int;
inline errno_t memset_s(void* to, size_t room, int value, size_t size)
{
    std::memset(to, value, std::min(size, room));
    return size > room;
}
inline errno_t strcat_s(char* to, size_t room, const char* from)
{
    if (std::strlen(to) + std::strlen(from) >= room) return 1;
    std::strcat(to, from);
    return EOK;
}
inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t size)
{
    if (size > room) return 1;
    std::memcpy(to, from, size);
    return EOK;
}
// These give -1 if the text has been cut.
inline int vsnprintf_s(char* to, size_t room, size_t most, const char* format, va_list values)
{
    const size_t size = std::min(room, most + 1);
    const int length = std::vsnprintf(to, size, format, values);
    return size_t(length) < size ? length : -1;
}
template <typename... Values>
int snprintf_s(char* to, size_t room, size_t most, const char* format, Values... values)
{
    const size_t size = std::min(room, most + 1);
    const int length = std::snprintf(to, size, format, values...);
    return size_t(length) < size ? length : -1;
}
