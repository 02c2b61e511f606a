"""What the templates see of a plan: its names, and which of the optional parts it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opwright import dtypes
from opwright.backends.ascend import cpp, fixed_split
from opwright.backends.ascend.host import carried_numbers
from opwright.backends.ascend.lowering.fields import field_dtype
from opwright.backends.ascend.lowering.kernels import Style, by_route
from opwright.backends.ascend.lowering.row_folds import FOLDS
from opwright.backends.ascend.project.generated_names import PYTHON_NAMES
from opwright.backends.ascend.variants import Lowered, Variant
from opwright.chips.data_types import cpp_type
from opwright.errors import listing

# A kernel's entry has C linkage, so it cannot share a name with a function of the C library.
_C_LIBRARY = """abort abs access acos acosh asin asinh atan atan2 atanh cbrt ceil clock close copysign cos cosh div drem
erf erfc exit exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod free frexp gamma hypot index isinf isnan j0
j1 jn ldexp lgamma link log log10 log1p log2 logb modf nan nearbyint nextafter nice open pause pipe pow raise rand
random read remainder remove rename rint round scalb select signal significand sin sincos sinh sleep sqrt step sync
system tan tanh tgamma time trunc truncate wait write y0 y1 yn"""


@dataclass(frozen=True)
class Has:
    flat: bool  # a kernel that takes its tensors as flat arrays
    small: bool
    padding: bool
    walks: bool
    reductions: bool
    resident: bool
    views: bool
    positions: bool
    optional: bool
    workspace: bool
    syncs: bool  # passes between which the cores wait for each other
    shared_queues: bool
    scalars: bool
    float_attributes: bool
    tile_checks: bool  # requirements that the vector unit tests
    tiles: bool
    masks: bool
    spare_ub: bool
    bools: bool
    bytes: bool
    longs: bool
    rare_lanes: bool  # functions that the scalar unit computes for some lanes


def context_of(lowered: Lowered, socs: Sequence[str], *, standalone: bool) -> dict[str, Any]:
    interface, kernels, name = lowered.interface, lowered.kernels, lowered.interface.name
    walks = [invocation for variant in lowered.variants for invocation in variant.walks]
    arch = "arch35/" if lowered.chip.folders == ("arch35",) and not standalone else ""
    host_functions = lowered.shapes.functions.union(*(variant.numbers.functions for variant in lowered.variants))
    seen = [tensor for variant in lowered.variants for tensor in variant.host_scalars]
    shape_groups: dict[tuple[str, ...], list[Variant]] = {}
    for variant in lowered.variants:
        shape_groups.setdefault(variant.shape_steps, []).append(variant)
    inputs = [", ".join(row[tensor.source].name for tensor in interface.inputs) for row in interface.rows]
    return {
        "lowered": lowered,
        "temporaries": lowered.temporaries,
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
        "entry": f"{name}_kernel" if name in {*cpp.RESERVED, *_C_LIBRARY.split(), *PYTHON_NAMES} else name,
        "first_release": "9.0" if lowered.chip.folders == ("arch35",) else "8.5",  # of CANN, for any of its chips
        "summary": cpp.one_line(interface.source.doc.partition("\n\n")[0]) or f"The operator {interface.op_type}.",
        "kernel_folder": arch,
        "to_host": "../" * bool(arch),
        "to_kernel": f"{'../' * bool(arch)}../op_kernel/{arch}",
        "has": _has(lowered),
        "most": {
            "walks": max(len(key.walks) for key in lowered.keys),
            "operands": max((len(each.of.reads) + len(each.of.writes) for each in walks), default=0),
        },
        "fields": {field: cpp_type(field_dtype(node)) for node, field in lowered.fields.names.items()},
        "folds": {fold: FOLDS[f"fold_{fold}"] for each in walks for fold in each.of.folds},
        "routes": by_route(kernels.widened),
        "overrides": fixed_split.OVERRIDES if fixed_split.is_chosen(lowered.options) else None,
        "decimal_digits": carried_numbers.DECIMAL_DIGITS,
        "host_scalars": [tensor for tensor in interface.inputs if tensor in seen],
        "host_halves": any(row[t.source] == dtypes.float16 for t in seen for row in interface.rows),
        "host_uses": host_functions.__contains__,
        "input_kind": lambda tensor: "Optional" if tensor.is_optional else "Required" * _has(lowered).optional,
        "shape_groups": shape_groups,
        "combinations": listing([f"({row})" if len(interface.inputs) > 1 else row for row in inputs]),
    }


def _has(lowered: Lowered) -> Has:
    kernels, styles = lowered.kernels, {mover.style for mover in lowered.kernels.movers}
    types = {dtype for row in lowered.interface.rows for dtype in row.values()}
    operands = [o for variant in lowered.variants for each in variant.walks for o in (*each.of.reads, *each.of.writes)]
    return Has(
        flat=Style.QUEUED in styles,
        small=Style.SMALL in styles,
        padding=Style.QUEUED in styles and bool(lowered.options.pad),
        walks=bool(styles & {Style.MAP, Style.REDUCE}),
        reductions=Style.REDUCE in styles,
        resident=Style.RESIDENT in styles,
        views=any(operand.views for operand in operands),
        positions=any(operand.counts for operand in operands),
        optional=any(tensor.is_optional for tensor in lowered.interface.inputs),
        workspace=bool(lowered.temporaries),
        syncs=any(len(key.walks) > 1 for key in lowered.keys),
        shared_queues=any(side.shares_queue for mover in kernels.movers for side in mover.sides),
        scalars=bool(kernels.scalar_inputs or lowered.fields.names),
        float_attributes=any(setting.declared.type is float for setting in lowered.interface.attributes),
        tile_checks=any(check.formula for check in lowered.checks.functions),
        tiles=any(formula.tiles for formula in kernels.formulas),
        masks=any(formula.masks for formula in kernels.formulas),
        spare_ub=any(formula.needs_spare_ub for formula in kernels.formulas),
        bools=dtypes.bool_ in types,
        bytes=any(dtype.itemsize == 1 for dtype in types),
        longs=dtypes.int64 in {*types, *(operand.workspace_dtype for operand in operands)},
        rare_lanes=kernels.uses("RowShape"),
    )
