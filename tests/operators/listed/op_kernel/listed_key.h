#pragma once
#include "ascendc/host_api/tiling/template_argument.h"

ASCENDC_TPL_ARGS_DECL(Listed, ASCENDC_TPL_DTYPE_DECL(sign, 0, 1));
