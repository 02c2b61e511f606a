"""What the templates see of a plan: its names, and which of the optional parts it needs."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opwright import chips, dtypes
from opwright.backends.ascend import cpp, fixed_split
from opwright.backends.ascend.host import carried_numbers
from opwright.backends.ascend.keys import Key
from opwright.backends.ascend.launches import LOAD, NO_BIAS, ON_CUBES, ON_VECTORS, SCALARS, scattered_class
from opwright.backends.ascend.lowering.kernels import Style, by_route
from opwright.backends.ascend.lowering.passes import Kind, Pass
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

_MOST_COPIED_BYTES = 8192  # of tiling data, to a core's stack


@dataclass(frozen=True)
class Has:
    flat: bool  # a kernel that takes its tensors as flat arrays
    small: bool
    padding: bool
    plain_copies: bool
    passes: bool  # any other kernel
    walks: bool
    views: bool  # operands of those that are not just dense or broadcast
    folds: bool  # reductions, resident rows, scans or attention
    reductions: bool
    resident: bool
    scans: bool
    parts: bool  # passes whose items the cores divide
    sorts: bool
    scatters: bool
    fills: bool
    routines: bool  # any of the three before, or a report of shapes
    cubes: bool  # either of the next two
    products: bool
    attention: bool
    biases: bool
    row_folds: bool  # a reduction of any kind
    loops: bool
    positions: bool
    picked_rows: bool
    taken_elements: bool
    windows: bool  # those are taken by Gather
    threads: bool  # or else by SIMT
    registers: bool
    scalar_reads: bool  # of what an earlier pass has written
    ranks: bool
    optional: bool
    lists: bool
    workspace: bool
    syncs: bool  # passes between which the cores wait for each other
    large_tiling: bool
    shared_queues: bool
    scalars: bool
    float_attributes: bool
    tile_checks: bool  # requirements that the vector unit tests
    scratch: bool
    tiles: bool
    masks: bool
    spare_ub: bool
    bools: bool
    unsigned: bool
    bytes: bool
    longs: bool
    rare_lanes: bool  # functions that the scalar unit computes for some lanes
    row_shapes: bool  # functions that must pass over the lanes between rows


def context_of(lowered: Lowered, socs: Sequence[str], *, standalone: bool) -> dict[str, Any]:
    interface, kernels, name = lowered.interface, lowered.kernels, lowered.interface.name
    most = _most(lowered)
    has = _has(lowered, most)
    arch = "arch35/" if lowered.chip.folders == ("arch35",) and not standalone else ""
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
        "to_host": "../" * bool(arch),
        "to_kernel": f"{'../' * bool(arch)}../op_kernel/{arch}",
        "has": has,
        "vector_cores": "GetBlockNum() * VECTORS_PER_CUBE" if has.cubes else "GetBlockNum()",
        "architectures": sorted({chips.chip(soc).architecture for soc in socs}),
        "cube": lowered.chip.cube,
        "most": most,
        "fields": {field: cpp_type(dtype) for field, dtype in lowered.fields.items()},
        "folds": list(lowered.folds.used.values()),
        "atomics": {
            operand.lookup.op
            for each in _passes(lowered)
            for operand in each.writes
            if operand.lookup and operand.lookup.by_rows
        },
        "scattered": {
            scattered_class(operand.lookup, is_written=operand in each.writes)
            for each in _passes(lowered)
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
        "input_kind": lambda tensor: "Optional" if tensor.is_optional else "Required" * (has.optional or has.lists),
        "most_members": MOST_CHIP_MEMBERS,
        "output_index": lambda t: f"{cpp.snake(t.variable).upper()}_OUTPUT" + " * members + member" * has.lists,
        "shape_groups": shape_groups,
        "has_one_dtype": all(len(set(row.values())) == 1 for row in interface.rows) and not has.optional,
        "combinations": listing([f"({row})" if len(interface.inputs) > 1 else row for row in inputs]),
    }


def _passes(lowered: Lowered) -> list[Pass]:
    """Those that are not flat."""
    return [
        run.of for variant in lowered.variants for key in variant.keys if not key.is_flat for run in key.invocations
    ]


def _most(lowered: Lowered) -> dict[str, int]:
    """The length of each array in the tiling data."""
    sizes = [key.launches.sizes for variant in lowered.variants for key in variant.keys if key.launches]
    arrays = (
        "walks",
        "sortings",
        "scatterings",
        "products",
        "attentions",
        "turns",
        "offsets",
        "operands",
        "axes",
        "batch",
    )
    return {array: max((own.get(array, 0) for own in sizes), default=0) for array in arrays}


def _statements(key: Key, has: Has) -> list[str]:
    assert key.launches
    load = r"Load(\1)" if has.large_tiling else r"\1"
    texts = (
        text.replace(SCALARS, "scalars, " * has.scalars).replace(NO_BIAS, "{}, " * has.biases)
        for text in key.launches.statements
    )
    return [line for text in texts for line in _on_its_cores(re.sub(LOAD + r"\((.*?)\)", load, text), has)]


def _on_its_cores(statement: str, has: Has) -> list[str]:
    for mark, test in ((ON_VECTORS, "ASCEND_IS_AIV"), (ON_CUBES, "ASCEND_IS_AIC")):
        if statement.startswith(mark):
            own = statement.removeprefix(mark)
            return [f"if {test} {{", own, "}"] if has.cubes else [own]
    return [statement]


def _has(lowered: Lowered, most: Mapping[str, int]) -> Has:
    kernels, styles, passes = lowered.kernels, {mover.style for mover in lowered.kernels.movers}, _passes(lowered)
    interface, kinds = lowered.interface, {each.kind for each in passes}
    types = {dtype for row in interface.rows for dtype in row.values()}
    operands = [operand for each in passes for operand in each.operands]
    on_vectors = [operand for each in passes for operand in (each.reads if each.destination else each.operands)]
    by_rows = {operand.lookup.by_rows for operand in operands if operand.lookup}
    threads = False in by_rows and lowered.chip.has_registers
    routines = bool(kinds & {Kind.SORT, Kind.SCATTER, Kind.FILL} or interface.computed)
    padding = Style.QUEUED in styles and bool(lowered.options.pad)
    statements = [text for key in lowered.keys if key.launches for text in key.launches.statements]
    walk_bytes = most["walks"] * (most["operands"] + 1) * (16 * most["axes"] + 48)
    return Has(
        flat=Style.QUEUED in styles,
        small=Style.SMALL in styles,
        padding=padding,
        plain_copies=(Style.QUEUED in styles and not padding) or routines or Kind.SCAN in kinds or False in by_rows,
        passes=bool(passes),
        walks=any(each.is_walked for each in passes),
        views=any(not operand.is_plain or operand.positions for operand in on_vectors) or Kind.SCAN in kinds,
        folds=bool(kinds & {Kind.REDUCTION, Kind.RESIDENT, Kind.SCAN, Kind.ATTENTION}),
        reductions=Kind.REDUCTION in kinds,
        resident=Kind.RESIDENT in kinds,
        scans=Kind.SCAN in kinds,
        parts=bool(kinds & {Kind.REDUCTION, Kind.SCAN}),
        sorts=Kind.SORT in kinds,
        scatters=Kind.SCATTER in kinds,
        fills=Kind.FILL in kinds,
        routines=routines,
        cubes=bool(kinds & {Kind.PRODUCT, Kind.ATTENTION}),
        products=Kind.PRODUCT in kinds,
        attention=Kind.ATTENTION in kinds,
        biases=any(each.bias for each in passes),
        row_folds=bool(kinds & {Kind.REDUCTION, Kind.RESIDENT, Kind.ATTENTION}),
        loops=any(each.turns for each in passes),
        positions=False in by_rows or any(operand.place.counts for operand in operands),
        picked_rows=True in by_rows,
        taken_elements=False in by_rows,
        windows=False in by_rows and not threads,
        threads=threads,
        registers=lowered.chip.has_registers,
        scalar_reads=True in by_rows or Kind.SCATTER in kinds or bool(interface.computed),
        ranks=any(variant.general.program.ranks is not None for variant in lowered.variants),
        optional=any(tensor.is_optional for tensor in interface.inputs),
        lists=interface.has_lists,
        workspace=most["offsets"] > 0,
        syncs=routines
        or Kind.ATTENTION in kinds
        or Kind.SCAN in kinds
        or any(text.startswith("EndPass") for text in statements),
        large_tiling=interface.has_lists
        or walk_bytes + most["products"] * 32 * (most["batch"] + 6) > _MOST_COPIED_BYTES,
        shared_queues=any(side.shares_queue for mover in kernels.movers for side in mover.sides),
        scalars=bool(kernels.scalar_inputs or lowered.fields),
        float_attributes=any(setting.kind == "Float" for setting in interface.attributes),
        tile_checks=any(check.formula for check in lowered.checks.functions),
        scratch=bool(passes) or any(each.tiles or each.masks or "scratch" in each.uses for each in kernels.formulas),
        tiles=any(formula.tiles for formula in kernels.formulas),
        masks=any(formula.masks for formula in kernels.formulas),
        spare_ub=any(formula.needs_spare_ub for formula in kernels.formulas)
        or Kind.SCATTER in kinds
        or (False in by_rows and not threads),
        bools=dtypes.bool_ in types,
        unsigned=not types.isdisjoint(dtypes.WIDE_UNSIGNED),
        bytes=any(dtype.itemsize == 1 for dtype in types),
        longs=any(dtype.itemsize == 8 for dtype in (*types, *(operand.place.workspace_dtype for operand in operands))),
        rare_lanes=kernels.uses("RareLanes") or kernels.uses("RareRemainders"),
        row_shapes=kernels.uses("RowShape"),
    )
