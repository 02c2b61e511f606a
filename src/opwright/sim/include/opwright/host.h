// Everything that an operator's host code sees.
#pragma once

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstdio>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>

#include "host_definition.h"
#include "host_helpers.h"
#include "host_logging.h"
#include "host_scratch.h"
#include "host_tiling.h"

using std::map, std::string, std::vector;  // as the toolkit's headers leave them

constexpr int EOK = 0;
using errno_t = int;
inline errno_t memset_s(void* to, size_t room, int value, size_t size)
{
    return std::memset(to, value, std::min(size, room)), size > room;
}
inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t size)
{
    return size > room ? 1 : (std::memcpy(to, from, size), EOK);
}
