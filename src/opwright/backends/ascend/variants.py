"""Everything that an operator's files are written from: its variants, their tiling keys and what each key runs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from opwright import dtypes
from opwright.backends.ascend import cpp
from opwright.backends.ascend.host.numbers import HostNumbers
from opwright.backends.ascend.host.shapes import ShapeNames, shape_steps
from opwright.backends.ascend.interface import Interface, Setting, Tensor
from opwright.backends.ascend.lowering.fields import Fields
from opwright.backends.ascend.lowering.integer_reductions import in_floats
from opwright.backends.ascend.lowering.kernels import Formula, Kernels, Mover, Style
from opwright.backends.ascend.lowering.passes import Graph, Operand, Pass, passes_of
from opwright.backends.ascend.lowering.requirements import Check, Checks
from opwright.backends.ascend.lowering.thresholds import by_type
from opwright.chips import Chip
from opwright.errors import EmitError
from opwright.ir.node import Input, Parameter
from opwright.ir.program import Program
from opwright.ir.signature import AttributeValue, Statics
from opwright.ir.walks import walk

# A tiling key is the sum of these: the base, the variant's number times a step, and each flag that holds.
KEY_BASE, KEY_STEP = 1000, 10
KEY_SMALL, KEY_PADDED, KEY_ZERO, KEY_WALKED = 1, 2, 4, 8  # a walk that is small holds whole rows


@dataclass(frozen=True)
class Run:
    """One pass as the kernel makes it. A reduction's `rest` combines the parts that the cores leave."""

    of: Pass
    formula: Formula
    mover: Mover
    rest: "Run | None" = None


@dataclass(frozen=True)
class Key:
    macro: str
    number: int
    meaning: str
    runs: tuple[Run, ...]

    def has(self, flag: int) -> bool:
        return bool(self.number % KEY_STEP & flag)


@dataclass(frozen=True)
class Variant:
    """The kernels for those values of the attributes that give one trace."""

    name: str
    traces: tuple[Statics, ...]
    condition: str
    meaning: str
    keys: tuple[Key, ...]
    shape_steps: tuple[str, ...]
    numbers: HostNumbers
    check: Check | None

    @property
    def flat(self) -> list[Key]:
        """Those for tensors of one size, which are taken as flat arrays."""
        return [key for key in self.keys if not key.has(KEY_WALKED)]

    @property
    def walked(self) -> Key | None:
        return next((key for key in self.keys if key.has(KEY_WALKED)), None)

    @property
    def resident(self) -> Key | None:
        """For rows that fit in the UB. Its first run takes the place of the first walk."""
        return next((key for key in self.keys if key.has(KEY_WALKED) and key.has(KEY_SMALL)), None)

    @property
    def runs(self) -> list[Run]:
        """Those that each have a walk in the tiling data."""
        return [part for run in (self.walked.runs if self.walked else ()) for part in (run, run.rest) if part]


class Plan:
    def __init__(self, interface: Interface, chip: Chip) -> None:
        self.interface, self.chip, self.options = interface, chip, interface.signature.ascend
        self.kernels, self.fields, self.shapes = Kernels(interface, chip), Fields(interface), ShapeNames(interface)
        self.checks = Checks(interface, self.kernels, self.fields)
        self._macros, self._names = cpp.Names(), cpp.Names()
        alike: dict[object, tuple[list[Program], list[Statics]]] = {}
        for statics in interface.traces:
            programs = [interface.program(row, statics) for row in interface.rows]
            content = tuple((p.stores, p.requirements, p.shape_rules) for p in programs)
            alike.setdefault(content, (programs, []))[1].append(statics)
        self.variants = [self._variant(number, *found) for number, found in enumerate(alike.values())]
        self.keys = [key for variant in self.variants for key in variant.keys]
        if self.options.fixed_split and len(self.keys) > 1:
            raise EmitError("fixed_split serves one element-wise kernel that does not broadcast. Leave it out.")

    @property
    def often_zero(self) -> Tensor | None:
        return next((t for t in self.interface.inputs if t.source == self.options.often_zero), None)

    @property
    def temporaries(self) -> dict[str, str]:
        """Those in the workspace, each with the constant that gives its place among the offsets."""
        operands = (o for variant in self.variants for run in variant.runs for o in (*run.of.reads, *run.of.writes))
        names = dict.fromkeys(operand.memory.name for operand in operands if operand.is_temporary)
        free = cpp.Names()
        return {name: free.new(f"{cpp.snake(name).upper()}_OFFSET") for name in names}

    def _variant(self, number: int, programs: Sequence[Program], traces: Sequence[Statics]) -> Variant:
        programs = [in_floats(program) for program in by_type(programs, self.kernels.types.columns)]
        passes, resident = passes_of(self.interface, programs, self.fields)
        name, condition, meaning = self._described(traces)
        steps = shape_steps(self.interface, programs, self.shapes)
        keys = self._keys(KEY_BASE + KEY_STEP * number, name, passes, resident)
        passes = [*passes, *filter(None, [resident])]
        values = [value for each in passes for graph in each.graphs for value in graph.values]
        used = {node.name for node in walk(values) if isinstance(node, Parameter)}
        check = self.checks.of(programs, name, passes[0].absent)
        used |= check.parameters if check else set()
        self.kernels.note_scalars(used)
        fields = {node: field for node, field in self.fields.names.items() if field in used}
        numbers = HostNumbers(self.interface, programs, fields, self.shapes)
        return Variant(
            name=self._names.new(name or "DEFAULT"),
            traces=tuple(traces),
            condition=condition,
            meaning=meaning,
            keys=tuple(keys),
            shape_steps=tuple(steps),
            numbers=numbers,
            check=check,
        )

    def _described(self, traces: Sequence[Statics]) -> tuple[str, str, str]:
        """A name, a C++ condition and words for these values of the attributes, as far as they matter."""
        cases = [dict(statics) for statics in traces]
        given = {tensor: tensor.source not in cases[0] for tensor in self.interface.inputs if tensor.is_optional}
        settings = [setting for setting in self.interface.attributes if setting.choices]
        for setting in list(settings):
            own = setting.declared.name
            if all(case | {own: value} in cases for case in cases for value in setting.choices):
                settings.remove(setting)
        rows = list(dict.fromkeys(tuple((s, case[s.declared.name]) for s in settings) for case in cases))
        words = [s.name if value is True else str(value) for s, value in rows[0] if value is not False]
        words += [f"without_{tensor.name}" for tensor, is_given in given.items() if not is_given]
        presence = [f"{'!' * (not is_given)}call.{tensor.variable}.isGiven" for tensor, is_given in given.items()]
        tests = [[*(attribute_is(setting, value) for setting, value in row), *presence] for row in rows]
        told = [f"with{'out' * (not is_given)} {tensor.name}" for tensor, is_given in given.items()]
        return (
            cpp.snake(cpp.camel("_".join(words)))[:40].upper() if words else "",
            " || ".join(("({})" if len(rows) > 1 and len(t) > 1 else "{}").format(" && ".join(t)) for t in tests),
            "; ".join(", ".join([*(f"{setting.name}={value!r}" for setting, value in row), *told]) for row in rows),
        )

    def _keys(self, base: int, variant: str, passes: Sequence[Pass], resident: Pass | None) -> list[Key]:
        def key(flags: int, words: Sequence[str], meaning: Sequence[str], runs: Sequence[Run]) -> Key:
            name = "_".join(filter(None, [self.interface.name.upper(), "KEY", variant, *words]))
            return Key(self._macros.new(name), base + flags, ", ".join(filter(None, meaning)), tuple(runs))

        keys, first = [], passes[0]
        if flat := len(passes) == 1 and first.is_plain:
            formula = self.kernels.formula(first, variant)
            kinds = [(0, "QUEUED", "double-buffered tiles", Style.QUEUED)]
            if self.options.pad:
                kinds.append((KEY_PADDED, "PADDED", "double-buffered tiles with a padded tail", Style.QUEUED))
            elif not self.options.fixed_split:
                kinds.append((KEY_SMALL, "SMALL", "one static tile for each core", Style.SMALL))
            zeros = [(0, "", "")]
            if zero := self.often_zero:
                zeros.append((KEY_ZERO, f"NO_{cpp.snake(zero.variable).upper()}", f"{zero.name} known to be 0"))
            for (flag, word, meaning, style), special in itertools.product(kinds, zeros):
                run = Run(first, formula, self.kernels.mover(first, style, variant))
                keys.append(key(flag + special[0], [word, special[1]], [meaning, special[2]], [run]))
        if not flat or any(operand.shape != first.domain for operand in first.reads):
            word, meaning = "PASSES", "passes with all cores in step" if len(passes) > 1 else "tiles of rows"
            runs = [self._run(each, variant) for each in passes]
            keys.append(
                key(KEY_WALKED, ["BROADCAST" if flat else word], ["inputs that broadcast" if flat else meaning], runs)
            )
        if resident:
            mover = self.kernels.mover(resident, Style.RESIDENT, variant)
            rest = [run for place, run in enumerate(runs) if place not in resident.replaces]
            run = Run(resident, self.kernels.formula(resident, variant), mover)
            keys.append(key(KEY_WALKED + KEY_SMALL, ["RESIDENT"], ["rows that stay in the UB"], [run, *rest]))
        return sorted(keys, key=lambda each: each.number)

    def _run(self, each: Pass, variant: str, *, last: bool = False) -> Run:
        formula = self.kernels.formula(each, variant)
        mover = self.kernels.mover(each, Style.REDUCE if each.folds else Style.MAP, variant)
        if last or not each.folds:
            return Run(each, formula, mover)
        parts = tuple(Operand(f"{operand.name}Parts", operand.shape) for operand in each.writes)
        graph = Graph(tuple(Input(dtypes.float32, f"{operand.name}In", "") for operand in parts), {})
        rest = Pass(each.domain, each.axes, each.folds, parts, each.writes, (graph,) * len(each.graphs))
        return Run(each, formula, mover, self._run(rest, variant, last=True))


def attribute_is(setting: Setting, value: AttributeValue | None) -> str:
    """The host's test for that value."""
    assert value is not None
    member = f"call.{setting.variable}"
    if isinstance(value, float):
        member = f"static_cast<float>({member})"
    return f"{'!' * (not value)}{member}" if isinstance(value, bool) else f"{member} == {attribute_literal(value)}"


def attribute_literal(value: AttributeValue) -> str:
    """CANN holds a float attribute in 32 bits, and an int in 64."""
    if isinstance(value, str):
        return cpp.string(value)
    return cpp.literal(value, {bool: dtypes.bool_, int: dtypes.int64, float: dtypes.float32}[type(value)])
