"""The attributes that CANN's Graph Engine puts on a node, and that say nothing about the node's values."""

import re

# What the ge_onnx writer adds to every node: its number, stream, edges, offsets and events.
_OF_THE_WRITER = """attr_groups dst_index dst_name id input_i input_name is_input_const output_i recv_event_id_list
send_event_id_list src_index src_name stream_id workspace workspace_bytes"""

# Where a node came from. TensorFlow's nodes also bring their dtypes, which their tensors state again.
_OF_THE_PARSERS = """DstT SrcT T Tidx framework_type func_def input_tensor_desc node_def op_def original_type
output_tensor_desc"""

# What the compiler's passes note down: inference, the choice of engine and kernel, fusion, tiling and memory.
_OF_THE_PASSES = """INPUT_IS_VAR OUTPUT_IS_VAR OwnerGraphIsUnknown atomic_input_index atomic_op_run_info
atomic_output_index bin_file_path compile_info_json compile_info_key continuous_input continuous_input_alloc
continuous_output core_type_value deterministic deterministic_level fusion_failed fusion_op_build_options fusion_scope
globalworkspace_size globalworkspace_spec_workspace globalworkspace_spec_workspace_bytes globalworkspace_type
has_infered_verified imply_type isCheckSupported isNeedInfer is_atomic_node is_connected_to_netoutput is_first_node
is_last_node json_file_path judge_match_idx funcName kernelSo local_memory_size memory_type_input memory_type_output
memory_type_workspace mix_tiling_with_ratio_attr needCheckCpu needCheckTf need_gentask_atomic need_re_precompile
no_need_constant_folding no_reuse_mem_flag opKernelLib op_para_size op_run_info op_unique_key ops_path_name_prefix
pass_name pass_name_ub reference support_dynamicshape workspaceSize"""

_NAMES = frozenset(f"{_OF_THE_WRITER} {_OF_THE_PARSERS} {_OF_THE_PASSES}".split())
_FAMILIES = re.compile(
    r"""
    (_|ge\.).*                  # GE's own mark of a private attribute, and its options
    | (input|output)_desc_.*    # the writer's description of each tensor
    | (tvm|tbe_op)_.*           # facts about the compiled kernel
    | .*_(pattern|kernelname)   # two more of those, which begin with the node's name
    """,
    re.VERBOSE | re.DOTALL,
)

# Attributes of CANN's op types that repeat what the inputs say, whatever their values are.
_REDUNDANT = {"AddN": ("N",), "ReadVariableOp": ("dtype",)}
# Switches that would change a value, so they are accepted only when they are off.
_SWITCHES = {"Cast": ("truncate", "Truncate")}


def is_bookkeeping(name: str) -> bool:
    """Whether GE itself may put this attribute on a node of any op type in a dump."""
    return name in _NAMES or _FAMILIES.fullmatch(name) is not None


def changes_nothing(op_type: str, name: str, value: object) -> bool:
    """Whether this attribute belongs to CANN's op type, and leaves its values as they are without it."""
    is_off = isinstance(value, int) and not value
    return name in _REDUNDANT.get(op_type, ()) or (is_off and name in _SWITCHES.get(op_type, ()))
