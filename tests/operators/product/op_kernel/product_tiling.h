#pragma once

#include "ascendc/host_api/tiling/template_argument.h"
#include "kernel_tiling/kernel_tiling.h"

struct ProductTiling {
    TCubeTiling matmul;
    int32_t callsBack;
};

ASCENDC_TPL_ARGS_DECL(Product, ASCENDC_TPL_UINT_DECL(KIND, ASCENDC_TPL_2_BW, ASCENDC_TPL_UI_LIST, 5, 6, 7));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIC_ONLY),
                                     ASCENDC_TPL_UINT_SEL(KIND, ASCENDC_TPL_UI_LIST, 5)),
                ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_MIX_AIC_1_1),
                                     ASCENDC_TPL_UINT_SEL(KIND, ASCENDC_TPL_UI_LIST, 6),
                                     ASCENDC_TPL_TILING_STRUCT_SEL(ProductTiling)));
