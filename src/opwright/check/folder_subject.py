"""A folder of Ascend C on a simulated chip, as a subject of `check`."""

import copy
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from opwright import chips, dtypes
from opwright.backends.ascend.project.folder import RECORD
from opwright.check import arithmetic, emitted
from opwright.check.cases import COMPLEX, Case
from opwright.check.faults import REFUSALS, ignoring_case_errors
from opwright.check.goldens import Facts, Precision
from opwright.check.scaled import Arithmetic
from opwright.check.subjects import Attributes, Ran, Seen, Subject, Tensors, combinations_of, seconds_allowed
from opwright.dtypes import Array, DType
from opwright.errors import ArgumentError
from opwright.sim import Simulator
from opwright.sim.definition import OPTIONAL, Expected, grouped, parameter_of
from opwright.sim.tensor_types import BY_NUMBER, FORMATS

OWN_GOLDEN = "tests/assets/golden.py"
_KINDS = {"bool": bool, "int": int, "float": float, "string": str}


class FolderSubject(Subject):
    """With no `soc`, it is on the first of our chips that its host code names. `options` are those of `Simulator`."""

    takes_layouts = True

    def __init__(self, folder: Path, soc: str | None, **options: Any) -> None:
        text = "".join(path.read_text(errors="replace") for path in folder.glob("op_host/**/*.cpp"))
        soc = soc or next((name for name in chips.CHIPS if f'"{name}"' in chips.canonical(text)), "ascend910b")
        self.folder, self.chip, self.golden, self.options = folder, chips.chip(soc), None, options
        self.back_end = f"sim:{self.chip.name}"
        self._simulator = Simulator(folder, soc, **options)
        self._definition = definition = self._simulator._definition
        self.lists = definition.lists
        self._outputs: Mapping[str, Expected] = {}
        self.op_type, self.inputs = definition.op_type, [p.name for p in definition.inputs]
        self.kinds = {attribute.name: _KINDS.get(attribute.type, list) for attribute in definition.attributes}
        self.defaults = {a.name: a.decoded_default() for a in definition.attributes if a.default is not None}
        self.outputs = [p.name for p in definition.outputs]
        self.optional = [p.name for p in definition.inputs if p.option == OPTIONAL]
        self.checks_shapes = (folder / RECORD).exists()
        self._emitted = emitted.EmittedLimits(folder) if self.checks_shapes else None
        self.updates = emitted.written(folder / OWN_GOLDEN) if self.checks_shapes else []  # inputs that it may change
        rows = [[row[name] for name in self.inputs] for row in definition.combinations({})]
        known = [[BY_NUMBER[number].dtype for number in row] for row in rows if {*row} <= {*BY_NUMBER}]
        distinct = dict.fromkeys(tuple(row) for row in known if {*row} <= {*dtypes.ALL, *COMPLEX})
        self.rows = [dict(zip(self.inputs, row, strict=True)) for row in distinct]
        self._all_rows = [dict(zip(self.inputs, row, strict=True)) for row in known]

    def row_with(self, types: Mapping[str, DType]) -> dict[str, DType] | None:
        """A dtype that only the simulator has is no obstacle in an optional input that is left out."""
        given = [name for name in self.inputs if name in types or name not in self.optional]
        rows = (row for row in self._all_rows if all(row[name] in (*dtypes.ALL, *COMPLEX) for name in given))
        return super().row_with(types) or next((row for row in rows if types.items() <= row.items()), None)

    def within(self, case: Case) -> "FolderSubject":
        other = copy.copy(self)
        other._outputs = case.outputs
        other._simulator = self._simulator.in_formats(case.formats)
        return other

    def prepared(self, tensors: Tensors, attributes: Attributes) -> Tensors:
        if not self.golden:
            return tensors
        inputs, values = self._in_order(tensors), {**self.defaults, **attributes}
        return self.golden.prepared(inputs, values, self._facts(inputs, self._outputs))

    def settings(self, fixed: Attributes, seen: Seen) -> list[dict[str, Any]]:
        """Strings take each value that is `seen` or in the binary configuration."""
        listed = {name: [value for value in values if isinstance(value, str)] for name, values in seen.items()}
        for path in sorted(self.folder.glob("op_host/config/*/*_binary.json")):
            try:
                for a in (a for entry in json.loads(path.read_bytes())["op_list"] for a in entry.get("attrs", [])):
                    values = listed.setdefault(a["name"], [])
                    if isinstance(a.get("value"), str):
                        values.append(a["value"])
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
        return combinations_of(choices)

    def scalars(self, attributes: Attributes) -> dict[str, float]:
        """The fewest with which the host code takes a call."""
        others = self.inputs[1:9]
        for chosen in (c for count in range(len(others) + 1) for c in itertools.combinations(others, count)):
            tensors = {name: np.ones(1 if name in chosen else (16, 64), dtype) for name, dtype in self.rows[0].items()}
            if not self.refusal(tensors, attributes):
                return dict.fromkeys(chosen, 0.25)
        return {}

    def run(self, tensors: Tensors, attributes: Attributes, *, on_device: bool = False) -> Ran:
        result = self._simulator.run(
            self._call(tensors), attributes, timeout=seconds_allowed(tensors), on_device=on_device
        )
        changed = {name: array for name, array in result.changed.items() if array.tobytes() != tensors[name].tobytes()}
        updated = {name: changed.get(name, tensors[name]) for name in self._updated(tensors) if result.outputs}
        spoiled = [name for name in changed if name not in updated]
        return Ran(
            outputs=result.outputs | updated,
            findings=result.findings,
            blocks=result.blocks,
            tiling_key=result.tiling_key,
            instructions=result.repeats,
            spoiled=spoiled,
            is_uninferred=result.is_uninferred,
            is_unlike_stated=self._is_unlike_stated(result.outputs),
        )

    def expected(self, tensors: Tensors, attributes: Attributes, names: Sequence[str], precision: Precision) -> Tensors:
        assert self.golden
        values = {
            **self.defaults,
            **self._definition.implied(self._definition.tensors(self._call(tensors))),
            **attributes,
        }
        if precision is Precision.SINGLE:  # as the host code gets them
            values = {name: float(np.float32(v)) if isinstance(v, float) else v for name, v in values.items()}
        inputs, outputs = self._in_order(tensors), [name for name in names if parameter_of(name) in self.outputs]
        planned = self._simulator.blank_outputs(self._call(tensors), attributes) if self.golden.registered else {}
        return self.golden(inputs, values, outputs, precision, self._updated(tensors), self._facts(inputs, planned))

    def arithmetic(self, tensors: Tensors, attributes: Attributes, ran: Ran) -> Arithmetic:
        assert self.chip and self.golden
        types = [array.dtype for array in (*tensors.values(), *ran.outputs.values())]
        return arithmetic.of_kernel(
            self.chip, types, ran.instructions, is_goldens_formula=self.golden.is_operators_formula
        )

    def simulator(self, tensors: Tensors, attributes: Attributes) -> tuple[Simulator, Tensors, Attributes]:
        return self._simulator, self._call(tensors), attributes

    def refusal(self, tensors: Tensors, attributes: Attributes) -> str:
        return self.broken_limit(tensors, attributes) or self._hosts_refusal(tensors, attributes)

    def _updated(self, tensors: Tensors) -> list[str]:
        updated = {*self.updates} - {*self.outputs}
        return [name for name in self._in_order(tensors) if name in tensors and parameter_of(name) in updated]

    def _is_unlike_stated(self, outputs: Tensors) -> bool:
        """A scalar may be stated as one element, and a shape that the kernel decides as its bound."""
        names = [name for p in self._definition.outputs if not p.is_computed for name in p.names(outputs)]
        shapes = [(outputs[n].shape, self._outputs[n].shape) for n in names if n in outputs and n in self._outputs]
        return any((found or (1,)) != (stated or (1,)) for found, stated in shapes)

    def _in_order(self, tensors: Tensors) -> dict[str, Array | None]:
        return {name: tensors.get(name) for p in self._definition.inputs for name in p.names(tensors)}

    def _call(self, tensors: Tensors) -> dict[str, Any]:
        """The tensors as the simulator takes them."""
        return grouped({**tensors, **self._outputs})

    def _facts(self, inputs: Mapping[str, Array | None], outputs: Mapping[str, Array | Expected]) -> Facts:
        facts: dict[str, Any] = {"short_soc_version": self.chip and self.chip.name.capitalize()}
        definition, spellings = self._simulator._definition, {number: name for name, number in FORMATS.items()}
        formats = {p.name: spellings.get(p.format, "ND") for p in (*definition.inputs, *definition.outputs)}
        for side, tensors in (("input", inputs), ("output", outputs)):
            shapes = grouped({name: getattr(tensor, "shape", None) for name, tensor in tensors.items()})
            types = grouped({name: getattr(tensor, "dtype", None) for name, tensor in tensors.items()})
            facts[f"{side}_dtypes"] = list(types.values())
            facts[f"{side}_shapes"] = facts[f"{side}_ori_shapes"] = list(shapes.values())
            facts[f"{side}_formats"] = facts[f"{side}_ori_formats"] = [formats[name] for name in types]
        return facts

    def _hosts_refusal(self, tensors: Tensors, attributes: Attributes) -> str:
        with ignoring_case_errors():
            try:
                self.tiling(tensors, attributes)
            except REFUSALS as error:
                return str(error)
        return ""

    def _check_definition(self, tensors: Tensors, attributes: Attributes) -> None:
        self._definition.check_names(call := self._call(tensors), attributes)
        self._definition.combinations((given := self._definition.tensors(call)).dtypes)
        attributes = {**self._definition.implied(given), **attributes}
        for attribute in self._definition.attributes:
            attribute.encoded(self.op_type, attributes.get(attribute.name))
        if self._emitted and self._emitted.include(refusal := self._hosts_refusal(tensors, attributes)):
            raise ArgumentError(refusal)
