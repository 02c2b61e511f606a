"""Everything that an operator's files are written from: its variants, their tiling keys and what each key runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opwright import dtypes
from opwright.backends.ascend import cpp, fixed_split, often_zero
from opwright.backends.ascend.host import conditions
from opwright.backends.ascend.host.numbers import HostNumbers
from opwright.backends.ascend.host.ranked_shapes import RankedShapes
from opwright.backends.ascend.host.shapes import CallMembers, HostShapes
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.keys import (
    KEY_BASE,
    KEY_FUSED,
    KEY_PADDED,
    KEY_SMALL,
    KEY_STEP,
    KEY_WALKED,
    Invocation,
    Key,
)
from opwright.backends.ascend.launches import launches
from opwright.backends.ascend.lowering import passes
from opwright.backends.ascend.lowering.fields import Fields
from opwright.backends.ascend.lowering.folds import Folds
from opwright.backends.ascend.lowering.kernels import Kernels, Style
from opwright.backends.ascend.lowering.passes import Kind, Pass
from opwright.backends.ascend.lowering.requirements import Checks
from opwright.backends.ascend.lowering.thresholds import by_type
from opwright.backends.ascend.lowering.workspace import with_temporaries_shared
from opwright.backends.ascend.rewrites.pipeline import for_kernels
from opwright.backends.ascend.rewrites.rows import with_alternating_reductions_stored, with_row_work_stored
from opwright.backends.ascend.traces import Trace
from opwright.chips import Chip
from opwright.errors import EmitError
from opwright.ir.lengths import Lengths, lengths_in
from opwright.ir.node import Parameter
from opwright.ir.program import Program
from opwright.ir.symbols import Axes, Onto, Shape
from opwright.ir.walks import TENSORS, walk
from opwright.plan.fusion import fuse
from opwright.plan.kernels import Phase, Plan
from opwright.plan.speculation import Speculation, speculate

_IS_PADDED = "total % limits.alignment != 0"
_IS_SMALL = "total > 0 && launch.tiling.blockLength <= SMALL_LENGTH && SMALL_LENGTH <= limits.tileLength"


@dataclass(frozen=True)
class Variant:
    """The host's plan for the calls that have one trace, and the keys that it chooses among."""

    traces: tuple[Trace, ...]
    keys: tuple[Key, ...]
    shape_steps: tuple[str, ...]
    further_steps: tuple[str, ...]  # the steps that only tiling needs
    usual: Speculation  # the plan of the flat keys, or else of the fused one
    general: Plan
    usual_tests: tuple[str, ...]  # the host's conditions for `usual`, which may work out further shapes
    total: str  # the C++ for the number of elements under a flat key
    numbers: HostNumbers
    name: str = ""
    condition: str = ""
    meaning: str = ""

    @property
    def flat(self) -> list[Key]:
        return [key for key in self.keys if key.is_flat]

    @property
    def walked(self) -> Key | None:
        """The key that serves any call."""
        return next((key for key in self.keys if key.flags == KEY_WALKED), None)

    @property
    def fused(self) -> Key | None:
        """The key for the usual shapes, with rows that fit in the UB."""
        return next((key for key in self.keys if key.flags == KEY_FUSED), None)

    @property
    def host_scalars(self) -> list[Tensor]:
        """The scalar inputs that its host code looks at."""
        return [*self.numbers.scalars, *(tensor for key in self.keys for tensor in key.zeros)]

    @property
    def host_code(self) -> object:
        numbers = self.numbers.statements, self.numbers.refusals, self.numbers.fields
        keys = [(key.macro, key.launches and (key.launches.fits, key.launches.steps)) for key in self.keys]
        return self.shape_steps, self.further_steps, self.usual_tests, self.total, numbers, keys


@dataclass(frozen=True)
class _Planned:
    """One trace in one combination of dtypes."""

    traced: Program
    program: Program  # for the kernels
    lengths: Lengths
    general: Plan
    usual: Speculation
    general_passes: list[Pass]
    usual_passes: list[Pass]

    @property
    def outline(self) -> object:
        shapes = self.traced.ranks, self.traced.assumptions, self.traced.premises, self.usual.equal_shapes
        return passes.outline(self.general_passes), passes.outline(self.usual_passes), shapes


class Lowered:
    """An operator, lowered for a chip."""

    def __init__(self, interface: Interface, chip: Chip) -> None:
        self.interface = interface
        self.chip = chip
        self.options = interface.signature.ascend
        if interface.has_float8 and not chip.has_registers:
            raise EmitError(f"float8 needs the 950, and the project is for {chip.name}. Emit it for ascend950 alone.")
        self.kernels = Kernels(interface, chip, often_zero.switches(interface))
        self.members = CallMembers()
        self.folds = Folds(self.kernels, chip)
        self.fields: dict[str, dtypes.DType] = {}
        self.checks = Checks(interface, self.kernels)
        self.keys: list[Key] = []
        self.rows_of: dict[str, list[Row]] = {}  # the dtypes for which the host may choose each key, by its macro
        self._key_sets: list[list[Key]] = []
        self._macros = cpp.Names()
        self.variants = self._named(self._distinct_variants())
        fixed_split.check(self.options, self.keys)

    def _distinct_variants(self) -> list[Variant]:
        """The variants of all traces. Where calls chose the traces, variants with the same host code are one."""
        variants: list[Variant] = []
        for traces in self._equal_traces():
            for variant in self._variants(traces):
                same = (k for k, other in enumerate(variants) if other.host_code == variant.host_code)
                place = None if self.interface.is_complete else next(same, None)
                if place is None:
                    variants.append(variant)
                else:
                    variants[place] = replace(variants[place], traces=variants[place].traces + variant.traces)
        return variants

    def _named(self, variants: Sequence[Variant]) -> list[Variant]:
        names = cpp.Names()
        found = []
        for number, variant in enumerate(variants, 1):
            name, condition, meaning = self._described(variant.traces)
            name = names.new(name or ("DEFAULT" if self.interface.is_complete else f"CALLS_{number}"))
            found.append(replace(variant, name=name, condition=condition, meaning=meaning))
        return found

    def _equal_traces(self) -> list[list[Trace]]:
        """The traces, in groups that have the same programs."""
        alike: dict[object, list[Trace]] = {}
        for trace in self.interface.traces:
            programs = (self.interface.program(row, trace) for row in self.interface.rows_of(trace))
            content = tuple((p.stores, p.requirements, p.shape_rules, p.ranks, p.assumptions) for p in programs)
            alike.setdefault((trace.modes, content), []).append(trace)
        return list(alike.values())

    def _described(self, traces: Sequence[Trace]) -> conditions.Described:
        if self.interface.is_complete:
            return conditions.of_values(self.interface, traces)
        return conditions.of_calls(self.interface, traces, self.members)

    def _variants(self, traces: Sequence[Trace]) -> list[Variant]:
        """The variants of one group of traces. There are several if the passes differ among its dtypes."""
        modes = traces[0].modes
        rows = self.interface.rows_of(traces[0])
        columns = {name: [column[mode] for mode in modes] for name, column in self.kernels.types.columns.items()}
        programs = by_type([self.interface.program(row, traces[0]) for row in rows], columns)
        groups: dict[object, dict[int, _Planned]] = {}
        fields = Fields(self.interface, self.fields)
        for mode, row, program in zip(modes, rows, programs, strict=True):
            planned = self._planned(program, row, fields)
            groups.setdefault(planned.outline, {})[mode] = planned
        return [
            self._variant(tuple(replace(t, modes=tuple(group)) for t in traces), group, fields)
            for group in groups.values()
        ]

    def _planned(self, traced: Program, row: Row, fields: Fields) -> _Planned:
        lengths = lengths_in(traced)
        program = with_alternating_reductions_stored(for_kernels(traced, lengths, row, self.chip))
        of_integers = {node.axes for node in program.reductions if node.dtype not in dtypes.FLOATS}

        def holds_rows(domain: Shape, axes: Axes) -> bool:
            """Whether to plan for rows in the UB. The host then tests whether they fit.

            The rows of a sum over broadcast axes are usually a whole batch long, and so are not worth the try.
            """
            return not isinstance(axes, Onto) and axes not in of_integers

        general = fuse(with_row_work_stored(program, lengths, ()), lengths.are_equal, lambda domain, axes: False)
        usual = speculate(program, holds_rows, lengths.are_equal)
        held = set(walk((root for phase in _resident_phases(usual) for root in phase.roots), stop=TENSORS))
        leaner = speculate(with_row_work_stored(program, lengths, held), holds_rows, lengths.are_equal)
        usual = leaner if len(_resident_phases(leaner)) >= len(_resident_phases(usual)) else usual
        general_passes = with_temporaries_shared(passes.lowered(self.interface, general, lengths, row, fields))
        usual_passes = with_temporaries_shared(
            passes.lowered(self.interface, usual.plan, lengths, row, fields, is_usual=True)
        )
        return _Planned(traced, program, lengths, general, usual, general_passes, usual_passes)

    def _variant(self, traces: tuple[Trace, ...], by_mode: Mapping[int, _Planned], fields: Fields) -> Variant:
        first = next(iter(by_mode.values()))
        rows = self.interface.rows_of(traces[0])
        general = passes.merged([each.general_passes for each in by_mode.values()])
        usual = passes.merged([each.usual_passes for each in by_mode.values()])
        shapes = HostShapes(self.interface, self.members)
        if first.lengths.has_ranks:
            shapes = RankedShapes(self.interface, self.members, first.traced, first.lengths)
        shape_steps = shapes.steps([each.traced for each in by_mode.values()])
        name = self._described(traces).name if self.interface.is_complete else ""

        programs = {mode: each.program for mode, each in by_mode.items()}
        values = [value for each in (*general, *usual) for graph in each.graphs for value in graph.values]
        used = {node.name for node in walk(values) if isinstance(node, Parameter)}
        check = self.checks.of(list(programs.values()), fields, rows, name, general[0].absent)
        if check:
            used |= check.parameters
        self.kernels.note_scalars(used)
        needed = {node: field for node, field in fields.names.items() if field in used}
        numbers = HostNumbers(self.interface, programs, needed, shapes)

        is_flat = len(usual) == 1 and usual[0].is_plain
        is_fused = usual != general
        keys = self._flat_keys(usual[0], name) if is_flat else []
        broadcast = [o for o in usual[0].reads if is_flat and not first.lengths.are_equal(o.shape, usual[0].domain)]
        if not is_flat or is_fused or broadcast:
            if is_flat:
                title, meaning = "BROADCAST", "inputs that broadcast"
            elif len(general) > 1:
                title, meaning = "PASSES", "passes with all cores in step"
            else:
                title, meaning = "PASSES", "tiles of rows"
            keys.append(self._walked_key(KEY_WALKED, title, meaning, general, shapes, name))
        further = shapes.further()
        tests = [test for pair in first.usual.equal_shapes if is_fused for test in _equality_tests(shapes, *pair)]
        if is_fused and not is_flat:
            title, meaning = "FUSED", "fewer passes, for the usual shapes"
            if any(each.kind is Kind.RESIDENT for each in usual):
                title, meaning = "RESIDENT", "rows that stay in the UB"
            keys.append(self._walked_key(KEY_FUSED, title, meaning, usual, shapes, name))
        total = f"Count({shapes[usual[0].domain]})" if is_flat else ""
        if is_fused or len({key.is_flat for key in keys}) > 1:
            tests += shapes.further()
        else:
            further += shapes.further()
        tests += [f"Count({shapes[operand.shape]}) == {total}" for operand in broadcast]
        numbered = self._numbered([replace(key, check=check) for key in keys], name, rows)
        return Variant(
            traces=traces,
            keys=numbered,
            shape_steps=tuple(shape_steps),
            further_steps=tuple(further),
            usual=first.usual,
            general=first.general,
            usual_tests=tuple(tests),
            total=total,
            numbers=numbers,
        )

    def _flat_keys(self, each: Pass, variant: str) -> list[Key]:
        def key(flags: int, title: str, meaning: str, style: Style, test: str = "") -> Key:
            run = Invocation(each, self.kernels.formula(each, variant), self.kernels.flat_kernel(each, style, variant))
            tests = ((f"is{title.title()}", test),) if test else ()
            return Key(flags, title, meaning, (run,), tests)

        keys = [key(0, "QUEUED", "double-buffered tiles", Style.QUEUED)]
        if self.options.pad:
            keys.append(key(KEY_PADDED, "PADDED", "double-buffered tiles with a padded tail", Style.QUEUED, _IS_PADDED))
        elif not fixed_split.is_chosen(self.options):
            keys.append(key(KEY_SMALL, "SMALL", "one static tile for each core", Style.SMALL, _IS_SMALL))
        return keys + often_zero.zero_keys(self.interface, keys)

    def _walked_key(
        self, flags: int, title: str, meaning: str, own: Sequence[Pass], shapes: HostShapes, variant: str
    ) -> Key:
        found = launches(own, self.interface, self.kernels, self.folds, shapes, variant)
        return Key(flags, title, meaning, tuple(map(Invocation, own, found.formulas)), launches=found)

    def _numbered(self, keys: Sequence[Key], variant: str, rows: Sequence[Row]) -> tuple[Key, ...]:
        """`keys` with macros and numbers, which are those of an earlier variant if its kernels are the same."""
        keys = sorted(keys, key=lambda key: key.flags)
        alike = (known for known in self._key_sets if [key.kernel for key in known] == [key.kernel for key in keys])
        known = None if self.interface.is_complete else next(alike, None)
        if known is None:
            base = KEY_BASE + KEY_STEP * len(self._key_sets)
            stem = [self.interface.name.upper(), "KEY", variant]
            macros = [self._macros.new("_".join(filter(None, [*stem, key.title]))) for key in keys]
            known = [
                replace(key, macro=macro, number=base + key.flags) for key, macro in zip(keys, macros, strict=True)
            ]
            self._key_sets.append(known)
            self.keys += known
        for key in known:
            served = [*rows, *self.rows_of.get(key.macro, [])]
            self.rows_of[key.macro] = [row for row in self.interface.rows if row in served]
        return tuple(
            replace(key, macro=other.macro, number=other.number) for key, other in zip(keys, known, strict=True)
        )


def _resident_phases(usual: Speculation) -> list[Phase]:
    return [phase for kernel in usual.plan.kernels if kernel.holds_rows for phase in kernel.phases if not phase.per_row]


def _equality_tests(shapes: HostShapes, a: Shape, b: Shape) -> list[str]:
    comparison = f"{shapes[a]}.dims == {shapes[b]}.dims"
    return [*shapes.further(), comparison]
