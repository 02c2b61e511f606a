// For host code that includes kernel_tiling.h: the tiling structs as a kernel sees them, with no namespace.
#pragma once

#include "../tiling_structs.h"

SIM_TILING_STRUCTS(SIM_USING_STRUCT)
