"""The names under which operators include what our headers declare. Any other header of the toolkit is unsupported."""


def _in(folders: str, names: str) -> list[str]:
    return [f"{folder}/{name}.h" for folder in folders.split() for name in names.split()]


_MATH = (
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc lgamma "
    "log floor ceil round trunc frac sign power fmod xor exp clamp axpy philox where cumsum fma rint hypot is_finite"
)
_LIBRARY = {
    "math": _MATH,
    "activation": "sigmoid gelu silu swish geglu swiglu reglu "
    "softmax simplesoftmax logsoftmax softmaxgrad softmaxflashv2",
    "normalization": "layernorm layernormgrad layernormgradbeta normalize rmsnorm deepnorm welfordfinalize",
    "quantization": "ascend_quant ascend_dequant ascend_antiquant",
    "filter": "dropout",
    "reduce": "reduce sum mean",
    "pad": "broadcast pad",
    "sort": "sort topk",
}


def _with_tiling(group: str, names: str) -> list[str]:
    """The headers of high-level functions: each has one for the kernel and one for the host."""
    folders = f"adv_api/{group} lib/{group}"
    tilings = " ".join(f"{name}_tiling" for name in names.split())
    return [*_in(folders, names), *_in(f"{folders} tiling/{group}", tilings)]


def _on_the_host(name: str) -> str:
    return f'#ifdef IMPL_OP\n#include "opwright/host/{name}.h"\n#endif\n'


_BASIC_PARTS = "atomic block_sync data_copy fixpipe mm"
_MATMUL = [
    *_in("lib adv_api", "matmul_intf"),
    *_in("lib/matmul adv_api/matmul lib/matrix/matmul", "matmul matmul_intf tiling matmul_config constant_tiling"),
    *_in("matmul", "tiling matmul_config"),
]
_MATMUL_TILING = _in(
    "tiling/matmul lib/matmul adv_api/matmul", "matmul_tiling bmm_tiling matmul_tiling_base matmul_tilingdata"
)

VENDOR_HEADERS = [
    *_MATMUL,
    *_MATMUL_TILING,
    *_in(". basic_api", "kernel_cube_intf"),
    *_in(". basic_api", " ".join(f"kernel_operator_{part}_intf" for part in _BASIC_PARTS.split())),
    *_in(".", "kernel_tpipe kernel_tensor"),
    *_in("std lib/std utils/std", "tuple algorithm type_traits"),
    *_in("utils", "init_global_memory"),
    *_in(".", "quantization/ascend_dequant quantization/ascend_dequant_utils pad/broadcast math/erf"),
    *_in(".", "kernel_operator kernel_operator_intf securec"),
    *_in("acl", "acl acl_base acl_rt"),
    *_in("utils/debug", "asc_printf asc_assert asc_dump asc_time"),
    *_in("c_api", "asc_simd"),
    *_in("kernel_tiling", "kernel_tiling"),
    *_in("ascendc/host_api/tiling", "template_argument"),
    *(header for group, names in _LIBRARY.items() for header in _with_tiling(group, names)),
    *_in(". basic_api", "kernel_operator_list_tensor_intf"),
    *_in("op_kernel", "math_util platform_util"),
    *_in("register", "op_def_registry op_def op_impl_registry tilingdata_base register_types"),
    *_in("exe_graph/runtime", "infer_shape_context infer_datatype_context tiling_context tiling_parse_context shape"),
    *_in("exe_graph/runtime", "infer_shape_range_context runtime_attrs tensor storage_shape continuous_vector"),
    *_in("exe_graph/runtime", "kernel_run_context extended_kernel_context compute_node_info"),
    *_in("runtime", "infer_shape_context infer_datatype_context tiling_context continuous_vector storage_shape"),
    *_in("base", "err_msg"),
    *_in("lib/math", " ".join(f"kernel_operator_{name}_intf" for name in _MATH.split())),
    *_in("impl/dav_c220", "kernel_operator_reg_others_impl"),
    *_in("graph", "types c_types tensor ascend_string utils/type_utils error_codes ge_error_codes"),
    *_in("utils", "extern_math_util"),
    *_in("tiling", "tiling_api platform/platform_ascendc"),
    *_in("platform", "platform_ascendc platform_info platform_info_def platform_infos_def soc_spec"),
    *_in("log op_common/log", "log"),
    *_in("util op_host/util op_common/op_host/util", "math_util platform_util shape_util fp16 bfloat16 opbase_export"),
    *_in(". op_host op_common/op_host", "infershape_elewise_util infershape_broadcast_util"),
    *_in(". op_common/op_host", "infershape_reduce_util"),
    *_in("op_host op_common/op_host", "tiling_base_util tiling_util"),
    *_in("aclnn", "aclnn_base acl_meta"),
    *_in("aclnn_kernels", "cast contiguous common/op_error_check"),
    *_in("opdev", "common_types data_type_utils format_utils make_op_executor op_def op_dfx op_executor op_log"),
    *_in("opdev", "shape_utils tensor_view_utils"),
    *_in("opdev aclnn/opdev", "platform"),
    *_in(". graph", "graph operator_reg operator"),
    *_in(". ge", "ge_api ge_api_types ge_error_codes ge_ir_build"),
    *_in(".", "array_ops tensor types experiment_ops nn_other aclnn_util tikicpulib"),
    *_in(".", "infershape_case_executor infershape_context_faker tiling_case_executor tiling_context_faker any_value"),
    *_in("basic_api", "kernel_basic_intf kernel_vec_intf reg_compute/kernel_reg_compute_intf"),
    *_in(". micro_api", "kernel_micro_intf"),
    *_in(".", "kernel_basic_intf kernel_vec_intf kernel_utils kernel_common kernel_type"),
    *_in("simt_api", "asc_simt asc_fp16 asc_bf16 common_functions math_functions math_constants vector_functions"),
    *_in("simt_api", "device_functions device_atomic_functions device_sync_functions device_warp_functions"),
    *_in("simt_api", "device_types cpp/kernel_simt_intf cpp/kernel_simt_math_intf"),
    *_in("tiling", "template_argument sort/sort_tiling_intf"),
    *_in("op_common/op_kernel", "math_util platform_util"),
]

# Only a source that includes one of these headers gets its contents, which take time to compile or have names that a
# kernel may use itself.
_TILING_IN_A_PROGRAM = '#ifdef SIM_PROGRAM\n#include "opwright/host/program_tiling.h"\n#endif\n'
_OF_TILING = (
    _MATMUL_TILING
    + _in("tiling", "tiling_api")
    + _in("register", "tilingdata_base")
    + _in("graph", "tensor")
    + _in(".", "securec")
)
CONTENTS = {
    **dict.fromkeys(_MATMUL, '#ifdef SIM_CUBE\n#include "opwright/cube/matmul.h"\n#endif\n'),
    "graph/operator_reg.h": '#ifndef REG_OP\n#include "opwright/host/prototypes.h"\n#endif\n',
    "c_api/asc_simd.h": '#ifdef SIM_SITE\n#include "opwright/c_api/all.h"\n#endif\n',
    **{name: _TILING_IN_A_PROGRAM for name in VENDOR_HEADERS if name in _OF_TILING},
    "tiling/tiling_api.h": _TILING_IN_A_PROGRAM + _on_the_host("tiling_constants"),
    "kernel_tiling/kernel_tiling.h": _on_the_host("plain_tiling"),
    **dict.fromkeys(_in("acl", "acl acl_base acl_rt"), _on_the_host("acl_base")),
}

# These stand in, empty, only where the user's trees lack them or a header that they include. Many an operator includes
# one and uses nothing of it.
LAST_RESORT = [
    *_in("torch_extension", "tiling_utils_math"),
    *_in("op_host", "math_tiling_templates_registry tiling_templates_registry tiling_base infershape_reduce_util"),
    *_in("atvoss/broadcast tiling/broadcast", "broadcast_tiling"),
    *_in(".", "error_util"),
]
