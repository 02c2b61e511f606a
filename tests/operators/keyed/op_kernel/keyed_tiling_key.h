#pragma once
#include "ascendc/host_api/tiling/template_argument.h"

ASCENDC_TPL_ARGS_DECL(Keyed, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_INT16),
                      ASCENDC_TPL_UINT_DECL(step, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 3, 5, 20),
                      ASCENDC_TPL_BOOL_DECL(biased, 0, 1));

struct KeyedTiling {
    int64_t length;
};
