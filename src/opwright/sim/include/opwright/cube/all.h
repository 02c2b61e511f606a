// The cube unit, for a kernel that mentions it.
#pragma once

#include "constants.h"
#include "copies.h"
#include "fixpipe.h"
#include "layouts.h"
#include "loads.h"
#include "mmad.h"
#include "older_chips.h"
#if __NPU_ARCH__ == 3510
#include "packed_loads.h"
#endif

#if __NPU_ARCH__ == 3510  // the names of scaled elements in L0A and L0B
using mx_fp8_e4m3_t = fp8_e4m3fn_t;
using mx_fp8_e5m2_t = fp8_e5m2_t;
namespace AscendC {
using ::fp8_e8m0_t, ::mx_fp8_e4m3_t, ::mx_fp8_e5m2_t;
}
#endif

#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
