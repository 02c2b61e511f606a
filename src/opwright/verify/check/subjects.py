"""What is checked: an Opwright operator on a back end, or a folder of Ascend C on a simulated chip."""

import abc
import itertools
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from opwright import chips, dtypes
from opwright.ascend import samples
from opwright.ascend.folder import RECORD
from opwright.ascend.interface import Interface
from opwright.chips.data_types import BY_NUMBER
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError
from opwright.ir.fitting import completed, near, parts_of
from opwright.ir.program import Program
from opwright.ir.shapes import Dims, Shapes
from opwright.ir.signature import REQUIRED, Role, scalar_dtype
from opwright.lang.operator import Operator
from opwright.runtime import arguments, dispatch, simulated
from opwright.runtime.on_device import CUDA, INTERPRETER, device_of
from opwright.sim import Finding, Simulator, Timing
from opwright.sim.definition import OPTIONAL
from opwright.verify.check import arithmetic, scaled
from opwright.verify.check.emitted import EmittedLimits
from opwright.verify.check.faults import REFUSALS, left_to_the_verdicts
from opwright.verify.check.goldens import Golden, Precision
from opwright.verify.check.limits import Limit
from opwright.verify.check.scaled import Arithmetic

Tensors = Mapping[str, Array]
Attributes = Mapping[str, Any]
Seen = Mapping[str, Sequence[Any]]  # the values that attributes have in some calls

_MOST_SETTINGS = 64
_KINDS = {"bool": bool, "int": int, "float": float, "string": str}


@dataclass(frozen=True)
class Ran:
    outputs: Tensors
    findings: Sequence[Finding] = field(default_factory=list)
    blocks: int | None = None
    tiling_key: int | None = None
    instructions: Collection[str] = ()  # the vector instructions that ran


class Subject(abc.ABC):
    op_type: str
    back_end: str
    chip: chips.Chip | None  # None unless it is simulated
    inputs: list[str]
    outputs: Sequence[str] = ()  # by the names that a case file may use
    rows: list[dict[str, DType]]  # each combination of the inputs' dtypes
    kinds: dict[str, type]  # of the attributes
    golden: Golden | None
    optional: Sequence[str] = ()  # the inputs that may be left out
    checks_shapes = True  # whether its definition states the shapes that it serves
    limits: Sequence[Limit] = ()  # those that the author has declared beside the definition
    unjudged = ""  # why its values cannot be judged, if they cannot

    @abc.abstractmethod
    def settings(self, fixed: Attributes, seen: Seen) -> list[dict[str, Any]]:
        """The values of the attributes to try, with the usual ones first."""

    @abc.abstractmethod
    def scalars(self, attributes: Attributes) -> dict[str, float]:
        """The inputs of one element, and a usual value for each."""

    @abc.abstractmethod
    def run(self, tensors: Tensors, attributes: Attributes, *, on_device: bool = False) -> Ran:
        """It leaves `tensors` as they are."""

    @abc.abstractmethod
    def expected(self, tensors: Tensors, attributes: Attributes, names: Sequence[str], precision: Precision) -> Tensors:
        """The golden of each output in `names`."""

    @abc.abstractmethod
    def arithmetic(self, tensors: Tensors, attributes: Attributes, ran: Ran) -> Arithmetic:
        """What is known of the precision with which it computed this call."""

    @abc.abstractmethod
    def simulator(self, tensors: Tensors, attributes: Attributes) -> tuple[Simulator, Tensors, Attributes]:
        """What runs this call on `chip`, and the call as that takes it."""

    @abc.abstractmethod
    def _check_definition(self, tensors: Tensors, attributes: Attributes) -> None:
        """Raises one of REFUSALS if its definition rules this call out."""

    def shapes_near(self, shape: Dims, names: Sequence[str], attributes: Attributes) -> list[dict[str, Dims]]:
        """Shapes to try for these inputs."""
        return list(near(shape, names, 2))

    def row_with(self, types: Mapping[str, DType]) -> dict[str, DType] | None:
        """The first combination that takes inputs of these dtypes."""
        return next((row for row in self.rows if types.items() <= row.items()), None)

    def broken_limit(self, tensors: Tensors, attributes: Attributes) -> str:
        """The first of `limits` that this call is outside of, if any."""
        broken = (limit.text for limit in self.limits if not limit.holds(tensors, self._with_defaults(attributes)))
        return next((f"it is outside the limit {text}" for text in broken), "")

    def exclusion(self, tensors: Tensors, attributes: Attributes) -> str:
        """Why the author has ruled this call out, by a limit or in the definition. The tensors may be blanks."""
        if limit := self.broken_limit(tensors, attributes):
            return limit
        with left_to_the_verdicts():
            try:
                self._check_definition(tensors, attributes)
            except REFUSALS as error:
                return str(error)
        return ""

    def refusal(self, tensors: Tensors, attributes: Attributes) -> str:
        """Why it does not take this call, whether the author has declared that or not."""
        return self.exclusion(tensors, attributes)

    def tiling(self, tensors: Tensors, attributes: Attributes) -> tuple[int, int]:
        simulator, *call = self.simulator(tensors, attributes)
        return simulator.tiling(*call)

    def predict(self, tensors: Tensors, attributes: Attributes) -> Timing:
        simulator, *call = self.simulator(tensors, attributes)
        return simulator.predict(*call)

    def _with_defaults(self, attributes: Attributes) -> Attributes:
        return attributes


class OperatorSubject(Subject):
    def __init__(self, operator: Operator, back_end: str, golden: Golden | None = None) -> None:
        self.operator, self.golden = operator, golden
        self.back_end = dispatch.back_end(operator._signature.name, back_end)
        if self.back_end in (CUDA, INTERPRETER):
            device_of(self.back_end)  # or else its absence would count against each case
        self.chip = chips.chip(self.back_end.removeprefix("sim:")) if self.back_end.startswith("sim:") else None
        self._signature = signature = simulated.served(operator._source) if self.chip else operator._signature
        self.op_type, self.inputs = signature.op_type, [port.name for port in signature.ports]
        self.kinds = {attribute.name: attribute.type for attribute in signature.attributes}
        self.optional, self.rows = [port.name for port in signature.tensors if port.is_optional], []
        for types in signature.dtypes:
            named = {port.name: dtype for port, dtype in zip(signature.tensors, types, strict=True)}
            self.rows.append({name: named.get(name, dtypes.widened(scalar_dtype(types))) for name in self.inputs})

    def row_with(self, types: Mapping[str, DType]) -> dict[str, DType] | None:
        """A call takes a scalar input in any dtype."""
        tensors = [port.name for port in self._signature.tensors]
        return super().row_with({name: dtype for name, dtype in types.items() if name in tensors})

    def settings(self, fixed: Attributes, seen: Seen) -> list[dict[str, Any]]:
        choices = {}
        for a in (attribute for attribute in self._signature.attributes if attribute.static):
            listed = a.choices or {bool: (False, True), int: (-1, 0)}.get(a.type, ())
            choices[a.name] = (
                [fixed[a.name]] if a.name in fixed else [*[a.default] * (a.default is not REQUIRED), *listed]
            )
        settings = sorted(_product(choices), key=lambda setting: not self._traces(setting))
        numbers = self._numbers(settings[0])
        return [{name: {**numbers, **setting, **fixed}[name] for name in self.kinds} for setting in settings]

    def scalars(self, attributes: Attributes) -> dict[str, float]:
        numbers = self._numbers(attributes)
        return {port.name: numbers[port.name] for port in self._signature.scalars}

    def shapes_near(self, shape: Dims, names: Sequence[str], attributes: Attributes) -> list[dict[str, Dims]]:
        with left_to_the_verdicts():
            program = self._program(attributes)
            return [completed(program, dims) for dims in near(shape, names, parts_of(program))]
        return super().shapes_near(shape, names, attributes)

    def run(self, tensors: Tensors, attributes: Attributes, *, on_device: bool = False) -> Ran:
        program = self.operator._dispatcher.program((), {**tensors, **attributes})
        if not self.chip:
            updated = [port.name for port in self._signature.ports if port.role is Role.IN_OUT]
            values = {**tensors, **attributes} | {name: tensors[name].copy() for name in updated}
            written = program.written(values, self.operator.on(self.back_end)(**values))
            return Ran({store.name: array for store, array in zip(program.stores, written, strict=True)})
        interface, simulator, bound = self._built(tensors, attributes)
        result = simulator.run(*simulated.translated(interface, bound), timeout=_seconds(tensors), on_device=on_device)
        found = simulated.written(interface, result)
        outputs = {s.name: found[s.name].astype(s.dtype, copy=False) for s in program.stores if s.name in found}
        return Ran(outputs, result.findings, result.blocks, result.tiling_key, result.repeats)

    def expected(self, tensors: Tensors, attributes: Attributes, names: Sequence[str], precision: Precision) -> Tensors:
        dispatcher, values = self.operator._dispatcher, {**tensors, **attributes}
        if self.golden:
            ordered = {name: tensors.get(name) for name in self.inputs}
            return self.golden(ordered, attributes, dispatcher.program((), values).returns or names, precision)
        narrow = precision in (Precision.OWN, Precision.SINGLE)
        return dispatcher.reference((), values, narrow=narrow, unrounded=precision is Precision.EXACT)

    def arithmetic(self, tensors: Tensors, attributes: Attributes, ran: Ran) -> Arithmetic:
        least = arithmetic.error_of_instructions(self.chip, ran.instructions)
        if self.back_end == CUDA and all(array.dtype in dtypes.HALVES for array in ran.outputs.values()):
            least = scaled.APPROXIMATIONS  # it takes the GPU's approximate functions
        program = self.operator._dispatcher.program((), {**tensors, **attributes})
        return arithmetic.of_program(program, least, is_goldens_formula=not self.golden)

    def simulator(self, tensors: Tensors, attributes: Attributes) -> tuple[Simulator, Tensors, Attributes]:
        interface, simulator, values = self._built(tensors, attributes)
        return simulator, *simulated.translated(interface, values)

    def _check_definition(self, tensors: Tensors, attributes: Attributes) -> None:
        values = arguments.bind(self._signature, (), {**tensors, **attributes})
        names = [port.name for port in self._signature.tensors if port.name in tensors]
        arguments.choose_dtypes(self._signature, {name: (tensors[name].dtype, False) for name in names})
        program = self.operator._dispatcher.program((), values)
        shapes = Shapes(program, {name: tensors[name].shape for name in names})
        arguments.check_requirements(program, arguments.run_time_numbers(self._signature, values), shapes)

    def _with_defaults(self, attributes: Attributes) -> Attributes:
        return {a.name: a.default for a in self._signature.attributes if a.default is not REQUIRED} | dict(attributes)

    def _built(self, tensors: Tensors, attributes: Attributes) -> tuple[Interface, Simulator, Attributes]:
        values = arguments.bind(self._signature, (), {**tensors, **attributes})
        back_end = self.operator._versions.current().on(self.back_end)
        assert isinstance(back_end, simulated.Simulated)
        program = self.operator._dispatcher.program((), values)
        return *back_end.build(program, arguments.statics(self._signature, values)), values

    def _program(self, attributes: Attributes) -> Program:
        """For the first dtypes with which it can be traced."""
        statics = tuple((a.name, attributes[a.name]) for a in self._signature.attributes if a.static)
        for types in self._signature.dtypes:
            with left_to_the_verdicts():
                return self.operator._dispatcher.trace(types, statics)
        return self.operator._dispatcher.trace(self._signature.dtypes[0], statics)

    def _traces(self, attributes: Attributes) -> bool:
        with left_to_the_verdicts():
            self._program(attributes)
            return True
        return False

    def _numbers(self, attributes: Attributes) -> dict[str, Any]:
        """Run-time attributes and scalar inputs that meet the requirements, for some shape."""
        signature, program = self._signature, self._program(attributes)
        shapes_to_try = ((length,) * rank for rank, length in itertools.product(range(2, 9), (2, 1, 3, 4)))
        names = [tensor.name for tensor in program.inputs]
        for dims in (dims for shape in shapes_to_try for dims in self.shapes_near(shape, names, attributes)):
            try:
                shapes = Shapes(program, dims)
            except ArgumentError:
                continue
            if (found := samples.numbers(program, shapes, attributes)) is not None:
                return found
        raise ArgumentError(f"no call of {signature.name} was found that meets its requirements. Pass --cases.")


class FolderSubject(Subject):
    """With no `soc`, it is on the first of our chips that its host code names."""

    def __init__(self, folder: Path, soc: str | None, op_type: str | None = None) -> None:
        text = "".join(path.read_text(errors="replace") for path in folder.glob("op_host/**/*.cpp"))
        soc = soc or next((name for name in chips.CHIPS if f'"{name}"' in chips.canonical(text)), "ascend910b")
        self.folder, self.chip, self.golden = folder, chips.chip(soc), None
        self.back_end = f"sim:{self.chip.name}"
        self._simulator = Simulator(folder, soc, op_type=op_type)
        self._definition = definition = self._simulator._definition
        if definition.lists:
            raise ArgumentError(f"{definition.lists[0]} is a list of tensors, for which there are no cases. Use sim.")
        self.op_type, self.inputs = definition.op_type, [p.name for p in definition.inputs]
        self.kinds = {attribute.name: _KINDS.get(attribute.type, list) for attribute in definition.attributes}
        self.outputs = [p.name for p in definition.outputs]
        self.optional = [p.name for p in definition.inputs if p.option == OPTIONAL]
        self.checks_shapes = (folder / RECORD).exists()
        self._emitted = EmittedLimits(folder) if self.checks_shapes else None
        rows = [[row[name] for name in self.inputs] for row in definition.combinations({})]
        known = [[BY_NUMBER[number] for number in row] for row in rows if {*row} <= {*BY_NUMBER}]
        distinct = dict.fromkeys(tuple(row) for row in known if {*row} <= {*dtypes.ALL})
        self.rows = [dict(zip(self.inputs, row, strict=True)) for row in distinct]

    def settings(self, fixed: Attributes, seen: Seen) -> list[dict[str, Any]]:
        """Strings take each value that is `seen` or in the binary configuration."""
        listed = {name: [value for value in values if isinstance(value, str)] for name, values in seen.items()}
        for path in sorted(self.folder.glob("op_host/config/*/*_binary.json")):
            try:
                for a in (a for entry in json.loads(path.read_bytes())["op_list"] for a in entry.get("attrs", [])):
                    listed.setdefault(a["name"], []).extend([a["value"]] * isinstance(a.get("value"), str))
            except (ValueError, KeyError, TypeError) as error:
                raise ArgumentError(f"{path} is not a binary configuration ({error!r}). Mend or remove it.") from None
        choices = {}
        for a in self._definition.attributes:
            default = [a.decoded_default()] if a.default is not None and a.option == OPTIONAL else []
            if a.name in seen and a.type != "bool":
                default = [seen[a.name][0], *default] if a.type == "string" else [seen[a.name][0]]
            usual: dict[str, list[Any]] = {
                "bool": [False, True],
                "int": [] if default else [1],
                "float": [] if default else [0.25],
            }
            choices[a.name] = (
                [fixed[a.name]] if a.name in fixed else default + usual.get(a.type, listed.get(a.name, []))
            )
        return _product(choices)

    def scalars(self, attributes: Attributes) -> dict[str, float]:
        """The fewest with which the host code takes a call."""
        others = self.inputs[1:9]
        for chosen in (c for count in range(len(others) + 1) for c in itertools.combinations(others, count)):
            tensors = {name: np.ones(1 if name in chosen else (16, 64), dtype) for name, dtype in self.rows[0].items()}
            if not self.refusal(tensors, attributes):
                return dict.fromkeys(chosen, 0.25)
        return {}

    def run(self, tensors: Tensors, attributes: Attributes, *, on_device: bool = False) -> Ran:
        result = self._simulator.run(tensors, attributes, timeout=_seconds(tensors), on_device=on_device)
        return Ran(result.outputs, result.findings, result.blocks, result.tiling_key, result.repeats)

    def expected(self, tensors: Tensors, attributes: Attributes, names: Sequence[str], precision: Precision) -> Tensors:
        assert self.golden
        values = self._with_defaults(attributes)
        if precision is Precision.SINGLE:  # as the host code gets them
            values = {name: float(np.float32(v)) if isinstance(v, float) else v for name, v in values.items()}
        return self.golden({name: tensors.get(name) for name in self.inputs}, values, names, precision)

    def arithmetic(self, tensors: Tensors, attributes: Attributes, ran: Ran) -> Arithmetic:
        assert self.chip and self.golden
        types = [array.dtype for array in (*tensors.values(), *ran.outputs.values())]
        least = arithmetic.error_of_instructions(self.chip, ran.instructions)
        return arithmetic.of_kernel(self.chip, types, least, is_goldens_formula=self.golden.is_operators_formula)

    def simulator(self, tensors: Tensors, attributes: Attributes) -> tuple[Simulator, Tensors, Attributes]:
        return self._simulator, tensors, attributes

    def refusal(self, tensors: Tensors, attributes: Attributes) -> str:
        return self.broken_limit(tensors, attributes) or self._hosts_refusal(tensors, attributes)

    def _hosts_refusal(self, tensors: Tensors, attributes: Attributes) -> str:
        with left_to_the_verdicts():
            try:
                self.tiling(tensors, attributes)
            except REFUSALS as error:
                return str(error)
        return ""

    def _check_definition(self, tensors: Tensors, attributes: Attributes) -> None:
        self._definition.check_names(tensors, attributes)
        self._definition.combinations({name: array.dtype for name, array in tensors.items()})
        for attribute in self._definition.attributes:
            attribute.encoded(self.op_type, attributes.get(attribute.name))
        if self._emitted and self._emitted.include(refusal := self._hosts_refusal(tensors, attributes)):
            raise ArgumentError(refusal)

    def _with_defaults(self, attributes: Attributes) -> Attributes:
        defaults = {a.name: a.decoded_default() for a in self._definition.attributes if a.default is not None}
        return defaults | dict(attributes)


def _product(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if missing := [name for name, values in choices.items() if not values]:
        raise ArgumentError(f"no value of the attribute {missing[0]} is known. Pass --attr {missing[0]}=VALUE.")
    distinct = [list({repr(value): value for value in values}.values()) for values in choices.values()]
    rows = list(itertools.islice(itertools.product(*distinct), _MOST_SETTINGS + 1))
    if len(rows) > _MOST_SETTINGS:
        raise ArgumentError(f"the attributes have more than {_MOST_SETTINGS} combinations. Fix some with --attr.")
    return [dict(zip(choices, row, strict=True)) for row in rows]


def _seconds(tensors: Tensors) -> float:
    """After which a kernel counts as endless."""
    return 20 + sum(array.size for array in tensors.values()) / 50_000
