"""What the templates see of a plan: its names, and which of the optional parts it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.host import carried_numbers
from opwright.backends.ascend.lowering.fields import field_dtype
from opwright.backends.ascend.lowering.kernels import Style, by_route
from opwright.backends.ascend.lowering.row_folds import FOLDS
from opwright.backends.ascend.project.generated_names import PYTHON_NAMES
from opwright.backends.ascend.variants import Plan, Variant
from opwright.chips.data_types import cpp_type
from opwright.errors import listing
from opwright.ir.symbols import Refit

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
    refits: bool
    positions: bool
    optional: bool
    workspace: bool
    steps: bool  # passes between which the cores wait for each other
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


def context_of(plan: Plan, socs: Sequence[str], *, standalone: bool) -> dict[str, Any]:
    interface, kernels, name = plan.interface, plan.kernels, plan.interface.name
    runs = [run for variant in plan.variants for run in variant.runs]
    walked = [*runs, *(variant.resident.runs[0] for variant in plan.variants if variant.resident)]
    arch = "arch35/" if plan.chip.folders == ("arch35",) and not standalone else ""
    host_text = "\n".join(_host_text(plan, variant) for variant in plan.variants)
    seen = [
        t for variant in plan.variants for t in (*variant.numbers.scalars, plan.often_zero if variant.flat else None)
    ]
    shape_groups: dict[tuple[str, ...], list[Variant]] = {}
    for variant in plan.variants:
        shape_groups.setdefault(variant.shape_steps, []).append(variant)
    inputs = [", ".join(row[tensor.source].name for tensor in interface.inputs) for row in interface.rows]
    return {
        "plan": plan,
        "temporaries": plan.temporaries,
        "interface": interface,
        "source": interface.source,
        "options": plan.options,
        "kernels": kernels,
        "types": kernels.types,
        "socs": socs,
        "standalone": standalone,
        "op_type": interface.op_type,
        "name": name,
        "namespace": f"Ns{interface.op_type}",
        "entry": f"{name}_kernel" if name in {*cpp.RESERVED, *_C_LIBRARY.split(), *PYTHON_NAMES} else name,
        "first_release": "9.0" if plan.chip.folders == ("arch35",) else "8.5",  # of CANN, for any of its chips
        "summary": cpp.one_line(interface.source.doc.partition("\n\n")[0]) or f"The operator {interface.op_type}.",
        "kernel_folder": arch,
        "to_host": "../" * bool(arch),
        "to_kernel": f"{'../' * bool(arch)}../op_kernel/{arch}",
        "has": _has(plan),
        "most": {
            "walks": max(len(variant.runs) for variant in plan.variants),
            "operands": max((len(run.of.reads) + len(run.of.writes) for run in walked), default=0),
        },
        "fields": {field: cpp_type(field_dtype(node)) for node, field in plan.fields.names.items()},
        "folds": {fold: FOLDS[f"fold_{fold}"] for run in runs for fold in run.of.folds},
        "routes": by_route(kernels.widened),
        "zero_flag": plan.often_zero and f"HAS_{cpp.snake(plan.often_zero.variable).upper()}",
        "decimal_digits": carried_numbers.DECIMAL_DIGITS,
        "host_scalars": [tensor for tensor in interface.inputs if tensor in seen],
        "host_halves": any(row[t.source] == dtypes.float16 for t in seen if t for row in interface.rows),
        "host_uses": lambda word: cpp.mentions(host_text, word),
        "input_kind": lambda tensor: "Optional" if tensor.is_optional else "Required" * _has(plan).optional,
        "shape_groups": shape_groups,
        "combinations": listing([f"({row})" if len(interface.inputs) > 1 else row for row in inputs]),
    }


def _host_text(plan: Plan, variant: Variant) -> str:
    numbers = variant.numbers
    whole = [plan.shapes.axes(run.of.domain, run.of.axes) for run in variant.runs if run.of.folds]
    conditions = [refusal.condition for refusal in numbers.refusals]
    return "\n".join([*variant.shape_steps, *numbers.statements, *numbers.fields.values(), *conditions, *whole])


def _has(plan: Plan) -> Has:
    kernels, styles = plan.kernels, {mover.style for mover in plan.kernels.movers}
    types = {dtype for row in plan.interface.rows for dtype in row.values()}
    operands = [o for variant in plan.variants for run in variant.runs for o in (*run.of.reads, *run.of.writes)]
    return Has(
        flat=Style.QUEUED in styles,
        small=Style.SMALL in styles,
        padding=Style.QUEUED in styles and bool(plan.options.pad),
        walks=bool(styles & {Style.MAP, Style.REDUCE}),
        reductions=Style.REDUCE in styles,
        resident=Style.RESIDENT in styles,
        views=any(operand.windows for operand in operands),
        refits=any(isinstance(window, Refit) for operand in operands for window in operand.windows),
        positions=any(operand.counts for operand in operands),
        optional=any(tensor.is_optional for tensor in plan.interface.inputs),
        workspace=bool(plan.temporaries),
        steps=any(len(variant.runs) > 1 for variant in plan.variants),
        shared_queues=any(side.shares_queue for mover in kernels.movers for side in mover.sides),
        scalars=bool(kernels.scalar_inputs or plan.fields.names),
        float_attributes=any(setting.declared.type is float for setting in plan.interface.attributes),
        tile_checks=any(check.formula for check in plan.checks.functions),
        tiles=any(formula.tiles for formula in kernels.formulas),
        masks=any(formula.masks for formula in kernels.formulas),
        spare_ub=any(formula.needs_spare_ub for formula in kernels.formulas),
        bools=dtypes.bool_ in types,
        bytes=any(dtype.itemsize == 1 for dtype in types),
        longs=dtypes.int64 in types,
        rare_lanes=kernels.uses("RowShape") or kernels.uses("scratch.rowShape"),
    )
