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
#include "host_rows.h"
#include "host_tiling.h"
#include "secure_memory.h"

using std::map, std::string, std::vector;  // as the toolkit's headers leave them
