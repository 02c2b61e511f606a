// The cube unit, for a kernel that mentions it.
#pragma once

#include "constants.h"
#include "copies.h"
#include "fixpipe.h"
#include "layouts.h"
#include "loads.h"
#include "mmad.h"
#include "older_chips.h"
#include "type_queries.h"
#if __NPU_ARCH__ == 3510
#include "packed_loads.h"
#endif

#if __NPU_ARCH__ == 3510
using sim::mx_fp8_e4m3_t, sim::mx_fp8_e5m2_t;
namespace AscendC {
using ::fp8_e8m0_t, ::mx_fp8_e4m3_t, ::mx_fp8_e5m2_t;
}
#endif

#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
