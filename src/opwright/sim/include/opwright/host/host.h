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
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>

#include "definition.h"
#include "helpers.h"
#include "logging.h"
#include "matmul_tiling.h"
#include "rows.h"
#include "tiling.h"
#include "secure_memory.h"

#define FMK_FUNC_HOST_VISIBILITY
#define FMK_FUNC_DEV_VISIBILITY

using std::map, std::string, std::vector;  // as the toolkit's headers leave them
