"""What the templates of the host and the kernel see of a lowered operator."""

import functools
import re
from collections.abc import Sequence
from typing import Any

from opwright import chips, dtypes
from opwright.backends.ascend import cpp, fixed_split
from opwright.backends.ascend.host import carried_numbers
from opwright.backends.ascend.interface import Tensor
from opwright.backends.ascend.keys import Key
from opwright.backends.ascend.launches import LOAD, NO_BIAS, ON_CUBES, ON_VECTORS, SCALARS, scattered_class
from opwright.backends.ascend.lowering.kernels import by_route
from opwright.backends.ascend.project.features import Features, features_of, walked_passes
from opwright.backends.ascend.project.generated_names import PYTHON_NAMES
from opwright.backends.ascend.variants import Lowered, Variant
from opwright.chips.data_types import cpp_type
from opwright.errors import listing
from opwright.ir.signature import MOST_CHIP_MEMBERS

# A kernel's entry has C linkage, so it cannot share a name with a function of the C library.
_C_LIBRARY = """abort abs access acos acosh asin asinh atan atan2 atanh cbrt ceil clock close copysign cos cosh div drem
erf erfc exit exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod free frexp gamma hypot index isinf isnan j0
j1 jn ldexp lgamma link log log10 log1p log2 logb modf nan nearbyint nextafter nice open pause pipe pow raise rand
random read remainder remove rename rint round scalb select signal significand sin sincos sinh sleep sqrt step sync
system tan tanh tgamma time trunc truncate wait write y0 y1 yn"""
_NAMESPACES = "fe ge gert l0op op ops optiling platform_ascendc std"
_TAKEN = {*cpp.RESERVED, *_C_LIBRARY.split(), *_NAMESPACES.split(), *PYTHON_NAMES}
_TILING_SIZES = "walks sortings scatterings products attentions turns offsets operands axes batch"


def context_of(lowered: Lowered, socs: Sequence[str], *, standalone: bool) -> dict[str, Any]:
    interface = lowered.interface
    kernels = lowered.kernels
    name = lowered.interface.name
    most = _most(lowered)
    has = features_of(lowered, most)
    arch = "arch35/" if lowered.chip.folders == ("arch35",) and not standalone else ""
    to_host = "../" if arch else ""
    host_functions = lowered.members.functions.union(*(variant.numbers.functions for variant in lowered.variants))
    seen = [tensor for variant in lowered.variants for tensor in variant.host_scalars]
    shape_groups: dict[tuple[str, ...], list[Variant]] = {}
    for variant in lowered.variants:
        shape_groups.setdefault(variant.shape_steps, []).append(variant)
    inputs = [", ".join(row[tensor.source].name for tensor in interface.inputs) for row in interface.rows]
    return {
        "lowered": lowered,
        "interface": interface,
        "source": interface.source,
        "options": lowered.options,
        "kernels": kernels,
        "types": kernels.types,
        "socs": socs,
        "standalone": standalone,
        "op_type": interface.op_type,
        "name": name,
        "namespace": f"Ns{interface.op_type}",
        "entry": f"{name}_kernel" if name in _TAKEN else name,
        "first_release": "9.0" if lowered.chip.folders == ("arch35",) else "8.5",  # of CANN, for any of its chips
        "summary": cpp.one_line(interface.source.doc.partition("\n\n")[0]) or f"The operator {interface.op_type}.",
        "kernel_folder": arch,
        "to_host": to_host,
        "to_kernel": f"{to_host}../op_kernel/{arch}",
        "has": has,
        "vector_cores": "GetBlockNum() * VECTORS_PER_CUBE" if has.cubes else "GetBlockNum()",
        "architectures": sorted({chips.chip(soc).architecture for soc in socs}),
        "cube": lowered.chip.cube,
        "most": most,
        "fields": {field: cpp_type(dtype) for field, dtype in lowered.fields.items()},
        "folds": list(lowered.folds.used.values()),
        "atomics": {
            operand.lookup.op
            for each in walked_passes(lowered)
            for operand in each.writes
            if operand.lookup and operand.lookup.by_rows
        },
        "scattered": {
            scattered_class(operand.lookup, is_written=operand in each.writes)
            for each in walked_passes(lowered)
            for operand in each.operands
            if operand.lookup and not operand.lookup.by_rows
        },
        "statements": functools.partial(_statements, has=has),
        "cpp_types": {cpp_type(dtype) for row in interface.rows for dtype in row.values()},
        "routes": by_route(kernels.widened),
        "overrides": fixed_split.OVERRIDES if fixed_split.is_chosen(lowered.options) else None,
        "decimal_digits": carried_numbers.DECIMAL_DIGITS,
        "host_scalars": [tensor for tensor in interface.inputs if tensor in seen],
        "host_halves": any(row[t.source] == dtypes.float16 for t in seen for row in interface.rows),
        "host_uses": host_functions.__contains__,
        "input_kind": functools.partial(_input_kind, has=has),
        "most_members": MOST_CHIP_MEMBERS,
        "output_index": functools.partial(_output_index, has=has),
        "shape_groups": shape_groups,
        "has_one_dtype": all(len(set(row.values())) == 1 for row in interface.rows) and not has.optional,
        "combinations": listing([f"({row})" if len(interface.inputs) > 1 else row for row in inputs]),
    }


def _input_kind(tensor: Tensor, has: Features) -> str:
    """The word in the name of the context's getter for an input."""
    if tensor.is_optional:
        return "Optional"
    return "Required" if has.optional or has.lists else ""


def _output_index(tensor: Tensor, has: Features) -> str:
    index = f"{cpp.snake(tensor.variable).upper()}_OUTPUT"
    return f"{index} * members + member" if has.lists else index


def _most(lowered: Lowered) -> dict[str, int]:
    """The length of each array in the tiling data."""
    sizes = [key.launches.sizes for variant in lowered.variants for key in variant.keys if key.launches]
    return {array: max((own.get(array, 0) for own in sizes), default=0) for array in _TILING_SIZES.split()}


def _statements(key: Key, has: Features) -> list[str]:
    """The kernel's statements under a key, with their placeholders filled in."""
    assert key.launches
    lines = []
    for text in key.launches.statements:
        text = text.replace(SCALARS, "scalars, " if has.scalars else "")
        text = text.replace(NO_BIAS, "{}, " if has.biases else "")
        text = re.sub(LOAD + r"\((.*?)\)", r"Load(\1)" if has.large_tiling else r"\1", text)
        lines += _on_its_cores(text, has)
    return lines


def _on_its_cores(statement: str, has: Features) -> list[str]:
    for mark, test in ((ON_VECTORS, "ASCEND_IS_AIV"), (ON_CUBES, "ASCEND_IS_AIC")):
        if statement.startswith(mark):
            own = statement.removeprefix(mark)
            return [f"if {test} {{", own, "}"] if has.cubes else [own]
    return [statement]
