// The host's tiling API, for a direct-launch program that computes its tiling beside its kernel.
#pragma once

#undef BEGIN_TILING_DATA_DEF
#undef TILING_DATA_FIELD_DEF
#undef TILING_DATA_FIELD_DEF_ARR
#undef TILING_DATA_FIELD_DEF_STRUCT
#define SIM_DECLARE_TILING(name, fields) true  // no build has to declare the struct for another unit

#include <algorithm>
#include <iostream>
#include <map>
#include <memory>

#include "matmul_tiling.h"
#include "rows.h"
#include "secure_memory.h"
