"""Which of the optional parts of the templates a project needs."""

from collections.abc import Mapping
from dataclasses import dataclass

from opwright import dtypes
from opwright.backends.ascend.lowering.kernels import Style
from opwright.backends.ascend.lowering.passes import Kind, Pass
from opwright.backends.ascend.variants import Lowered

_MOST_COPIED_BYTES = 8192  # of tiling data, to a core's stack


@dataclass(frozen=True)
class Features:
    """The templates know this as `has`."""

    flat: bool  # a kernel that takes its tensors as flat arrays
    small: bool
    padding: bool
    plain_copies: bool
    passes: bool  # any other kernel
    walks: bool
    views: bool  # operands of walks that are not just dense or broadcast
    folds: bool  # reductions, resident rows, scans or attention
    reductions: bool
    resident: bool
    scans: bool
    parts: bool  # passes whose items the cores divide
    sorts: bool
    scatters: bool
    fills: bool
    routines: bool  # sorts, scatters, fills, or a report of shapes
    cubes: bool  # products or attention
    products: bool
    attention: bool
    biases: bool
    row_folds: bool  # a reduction of any kind
    loops: bool
    positions: bool
    picked_rows: bool
    taken_elements: bool
    windows: bool  # elements that are taken by Gather
    threads: bool  # elements that are taken by SIMT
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


def walked_passes(lowered: Lowered) -> list[Pass]:
    """The passes of all keys that are not flat."""
    keys = [key for variant in lowered.variants for key in variant.keys if not key.is_flat]
    return [run.of for key in keys for run in key.invocations]


def features_of(lowered: Lowered, most: Mapping[str, int]) -> Features:
    kernels = lowered.kernels
    styles = {flat_kernel.style for flat_kernel in lowered.kernels.flat_kernels}
    passes = walked_passes(lowered)
    interface = lowered.interface
    kinds = {each.kind for each in passes}
    types = {dtype for row in interface.rows for dtype in row.values()}
    operands = [operand for each in passes for operand in each.operands]
    on_vectors = [operand for each in passes for operand in (each.reads if each.destination else each.operands)]
    picked_rows = any(operand.lookup and operand.lookup.by_rows for operand in operands)
    taken_elements = any(operand.lookup and not operand.lookup.by_rows for operand in operands)
    threads = taken_elements and lowered.chip.has_registers
    windows = taken_elements and not threads
    routines = bool(kinds & {Kind.SORT, Kind.SCATTER, Kind.FILL} or interface.computed)
    padding = Style.QUEUED in styles and bool(lowered.options.pad)
    statements = [text for key in lowered.keys if key.launches for text in key.launches.statements]
    walk_bytes = most["walks"] * (most["operands"] + 1) * (16 * most["axes"] + 48)
    product_bytes = most["products"] * 32 * (most["batch"] + 6)
    ends_passes = any(text.startswith("EndPass") for text in statements)
    return Features(
        flat=Style.QUEUED in styles,
        small=Style.SMALL in styles,
        padding=padding,
        plain_copies=(Style.QUEUED in styles and not padding) or routines or Kind.SCAN in kinds or taken_elements,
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
        positions=taken_elements or any(operand.place.counts for operand in operands),
        picked_rows=picked_rows,
        taken_elements=taken_elements,
        windows=windows,
        threads=threads,
        registers=lowered.chip.has_registers,
        scalar_reads=picked_rows or Kind.SCATTER in kinds or bool(interface.computed),
        ranks=any(variant.general.program.ranks is not None for variant in lowered.variants),
        optional=interface.has_optional_inputs,
        lists=interface.has_lists,
        workspace=most["offsets"] > 0,
        syncs=routines or Kind.ATTENTION in kinds or Kind.SCAN in kinds or ends_passes,
        large_tiling=interface.has_lists or walk_bytes + product_bytes > _MOST_COPIED_BYTES,
        shared_queues=any(side.shares_queue for flat_kernel in kernels.flat_kernels for side in flat_kernel.sides),
        scalars=bool(kernels.scalar_inputs or lowered.fields),
        float_attributes=any(attr.kind == "Float" for attr in interface.attributes),
        tile_checks=any(check.formula for check in lowered.checks.functions),
        scratch=bool(passes) or any(each.tiles or each.masks or "scratch" in each.uses for each in kernels.formulas),
        tiles=any(formula.tiles for formula in kernels.formulas),
        masks=any(formula.masks for formula in kernels.formulas),
        spare_ub=any(formula.needs_spare_ub for formula in kernels.formulas) or Kind.SCATTER in kinds or windows,
        bools=dtypes.bool_ in types,
        unsigned=not types.isdisjoint(dtypes.WIDE_UNSIGNED),
        bytes=any(dtype.itemsize == 1 for dtype in types),
        longs=any(dtype.itemsize == 8 for dtype in (*types, *(operand.place.workspace_dtype for operand in operands))),
        rare_lanes=kernels.uses("RareLanes") or kernels.uses("RareRemainders"),
        row_shapes=kernels.uses("RowShape"),
    )
