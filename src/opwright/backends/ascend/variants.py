"""Everything that an operator's files are written from: its variants, their tiling keys and what each key runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from opwright import dtypes
from opwright.backends.ascend import cpp, fixed_split, often_zero
from opwright.backends.ascend.host.numbers import HostNumbers
from opwright.backends.ascend.host.shapes import HostShapes
from opwright.backends.ascend.interface import Interface, Setting, Tensor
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
from opwright.backends.ascend.lowering.fields import Fields
from opwright.backends.ascend.lowering.integer_reductions import in_floats
from opwright.backends.ascend.lowering.kernels import Kernels, Style
from opwright.backends.ascend.lowering.passes import Graph, Operand, Pass, Passes
from opwright.backends.ascend.lowering.requirements import Check, Checks
from opwright.backends.ascend.lowering.thresholds import by_type
from opwright.chips import Chip
from opwright.ir.node import Input, Parameter
from opwright.ir.program import Program
from opwright.ir.signature import AttributeValue, Statics
from opwright.ir.symbols import Axes, Onto, Shape
from opwright.ir.walks import walk
from opwright.plan.fusion import fuse
from opwright.plan.kernels import Plan
from opwright.plan.speculation import Speculation, speculate

_IS_PADDED = "total % limits.alignment != 0"
_IS_SMALL = "total > 0 && launch.tiling.blockLength <= SMALL_LENGTH && SMALL_LENGTH <= limits.tileLength"


@dataclass(frozen=True)
class Variant:
    """The kernels for those values of the attributes that give one trace."""

    name: str
    traces: tuple[Statics, ...]
    condition: str
    meaning: str
    keys: tuple[Key, ...]
    shape_steps: tuple[str, ...]
    usual: Speculation  # the plan of the flat keys, or else of the fused one
    general: Plan
    usual_tests: tuple[str, ...]  # the host's conditions for the first of those, which may work out further shapes
    derives_shapes: bool
    numbers: HostNumbers
    check: Check | None

    @property
    def flat(self) -> list[Key]:
        return [key for key in self.keys if key.is_flat]

    @property
    def walked(self) -> Key | None:
        """For any call."""
        return next((key for key in self.keys if key.flags == KEY_WALKED), None)

    @property
    def fused(self) -> Key | None:
        """For the usual shapes, with rows that fit in the UB."""
        return next((key for key in self.keys if key.flags == KEY_FUSED), None)

    @property
    def walks(self) -> list[Invocation]:
        return [invocation for key in self.keys for invocation in key.walks]

    @property
    def host_scalars(self) -> list[Tensor]:
        """The scalar inputs that its host code looks at."""
        return [*self.numbers.scalars, *(tensor for key in self.keys for tensor in key.zeros)]


class Lowered:
    """An operator, lowered for a chip."""

    def __init__(self, interface: Interface, chip: Chip) -> None:
        self.interface, self.chip, self.options = interface, chip, interface.signature.ascend
        self.kernels = Kernels(interface, chip, often_zero.switches(interface))
        self.fields, self.shapes = Fields(interface), HostShapes(interface)
        self.checks = Checks(interface, self.kernels, self.fields)
        self._macros, self._names = cpp.Names(), cpp.Names()
        alike: dict[object, tuple[list[Program], list[Statics]]] = {}
        for statics in interface.traces:
            programs = [interface.program(row, statics) for row in interface.rows]
            content = tuple((p.stores, p.requirements, p.shape_rules) for p in programs)
            alike.setdefault(content, (programs, []))[1].append(statics)
        self.variants = [self._variant(number, *found) for number, found in enumerate(alike.values())]
        self.keys = [key for variant in self.variants for key in variant.keys]
        fixed_split.check(self.options, self.keys)

    @property
    def temporaries(self) -> dict[str, str]:
        """Those in the workspace, each with the constant that gives its place among the offsets."""
        operands = (o for variant in self.variants for each in variant.walks for o in (*each.of.reads, *each.of.writes))
        names = dict.fromkeys(operand.memory.name for operand in operands if operand.is_temporary)
        free = cpp.Names()
        return {name: free.new(f"{cpp.snake(name).upper()}_OFFSET") for name in names}

    def _variant(self, number: int, programs: Sequence[Program], traces: Sequence[Statics]) -> Variant:
        programs = [in_floats(program) for program in by_type(programs, self.kernels.types.columns)]
        passes = Passes(self.interface, programs, self.fields)
        general = [fuse(program, lambda a, b: False, lambda domain, axes: False) for program in programs]
        usual = [speculate(program, _holds_rows) for program in programs]
        general_passes = usual_passes = passes.of(general)
        if any(each.plan.kernels != plan.kernels for each, plan in zip(usual, general, strict=True)):
            usual_passes = passes.of([each.plan for each in usual])
        name, condition, meaning = self._described(traces)
        shape_steps = self.shapes.steps(programs)
        keys = self._keys(KEY_BASE + KEY_STEP * number, name, usual_passes, general_passes)
        for invocation in (invocation for key in keys for invocation in key.walks):
            self.shapes.note(invocation.of)
        pairs = list(dict.fromkeys(pair for each in usual for pair in each.equal_shapes))
        tests, derives = (
            self.shapes.tests(programs[0], pairs, usual_passes) if usual_passes != general_passes else ([], False)
        )

        values = [value for each in (*general_passes, *usual_passes) for graph in each.graphs for value in graph.values]
        used = {node.name for node in walk(values) if isinstance(node, Parameter)}
        check = self.checks.of(programs, name, passes.absent)
        used |= check.parameters if check else set()
        self.kernels.note_scalars(used)
        fields = {node: field for node, field in self.fields.names.items() if field in used}
        return Variant(
            name=self._names.new(name or "DEFAULT"),
            traces=tuple(traces),
            condition=condition,
            meaning=meaning,
            keys=tuple(keys),
            shape_steps=tuple(shape_steps),
            usual=usual[0],
            general=general[0],
            usual_tests=tuple(tests),
            derives_shapes=derives,
            numbers=HostNumbers(self.interface, programs, fields, self.shapes),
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

    def _keys(self, base: int, variant: str, usual: Sequence[Pass], general: Sequence[Pass]) -> list[Key]:
        def key(flags: int, title: str, meaning: str, invocations: Sequence[Invocation], test: str = "") -> Key:
            macro = self._macros.new("_".join(filter(None, [self.interface.name.upper(), "KEY", variant, title])))
            tests = ((f"is{title.title()}", test),) if test else ()
            return Key(macro, base + flags, meaning, tuple(invocations), tests)

        def flat(style: Style) -> list[Invocation]:
            return [Invocation(first, self.kernels.formula(first, variant), self.kernels.mover(first, style, variant))]

        keys, first = [], usual[0]
        if is_flat := len(usual) == 1 and first.is_plain:
            keys.append(key(0, "QUEUED", "double-buffered tiles", flat(Style.QUEUED)))
            if self.options.pad:
                keys.append(
                    key(
                        KEY_PADDED, "PADDED", "double-buffered tiles with a padded tail", flat(Style.QUEUED), _IS_PADDED
                    )
                )
            elif not fixed_split.is_chosen(self.options):
                keys.append(key(KEY_SMALL, "SMALL", "one static tile for each core", flat(Style.SMALL), _IS_SMALL))
            keys += often_zero.twins(self.interface, keys, self._macros)
        if not is_flat or usual != general or any(operand.shape != first.domain for operand in first.reads):
            title, meaning = "PASSES", "passes with all cores in step" if len(general) > 1 else "tiles of rows"
            if is_flat:
                title, meaning = "BROADCAST", "inputs that broadcast"
            keys.append(key(KEY_WALKED, title, meaning, [self._invocation(each, variant) for each in general]))
        if not is_flat and usual != general:
            title, meaning = "FUSED", "fewer passes, for the usual shapes"
            if any(each.is_resident for each in usual):
                title, meaning = "RESIDENT", "rows that stay in the UB"
            keys.append(key(KEY_FUSED, title, meaning, [self._invocation(each, variant) for each in usual]))
        return sorted(keys, key=lambda each: each.number)

    def _invocation(self, each: Pass, variant: str, *, last: bool = False) -> Invocation:
        style = Style.RESIDENT if each.is_resident else Style.REDUCE if each.folds else Style.MAP
        formula, mover = self.kernels.formula(each, variant), self.kernels.mover(each, style, variant)
        if last or not each.folds:
            return Invocation(each, formula, mover)
        parts = tuple(Operand(f"{operand.name}Parts", operand.shape) for operand in each.writes)
        graph = Graph(tuple(Input(dtypes.float32, f"{operand.name}In", "") for operand in parts), {})
        rest = Pass(each.domain, each.axes, each.folds, parts, each.writes, (graph,) * len(each.graphs))
        return Invocation(each, formula, mover, self._invocation(rest, variant, last=True))


def _holds_rows(domain: Shape, axes: Axes) -> bool:
    """The host tests whether the rows fit. Those of a sum over broadcast axes are usually a whole batch long."""
    return not isinstance(axes, Onto)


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
