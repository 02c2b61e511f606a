"""What a project's golden.py has: a NumPy function for each program, and how a call chooses among them."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opwright import dtypes, python_text
from opwright.backends.ascend.attributes import OpAttribute
from opwright.backends.ascend.interface import Interface, Row, Tensor
from opwright.backends.ascend.project.numpy_printer import RESERVED, NumpyPrinter
from opwright.backends.ascend.traces import open_attributes
from opwright.ir.program import Program


class Golden:
    """`formulas` has each function's body by its name, and `table` names the one for each trace and each of `rows`."""

    def __init__(self, interface: Interface, rows: Sequence[Row], written: Sequence[Tensor]) -> None:
        both: list[Tensor | OpAttribute] = [*interface.inputs, *interface.attributes]
        self.names = {part.name: f"{part.name}_" if part.name in RESERVED else part.name for part in both}
        leaves = {t.source: self.names[t.name] for t in interface.inputs}
        leaves |= {s.declared.name: self.names[s.name] for s in interface.attributes if not s.choices}
        self.arguments = list(leaves.values())
        self.statics = [s for s in interface.attributes if s.choices]
        self.optional = [tensor for tensor in interface.inputs if tensor.is_optional]
        formulas: dict[tuple[str, ...], str] = {}
        self.table: dict[tuple[object, ...], list[python_text.Code]] = {}
        self.choices: list[
            tuple[str, dict[int, python_text.Code]]
        ] = []  # in place of `table`, if calls chose the traces
        for trace in interface.traces:
            modes = [mode for mode, row in enumerate(rows) if interface.row_for(row) in interface.rows_of(trace)]
            programs = [interface.program(rows[mode], trace) for mode in modes]
            texts = [NumpyPrinter(leaves, program).body(written) for program in programs]
            names = [python_text.Code(formulas.setdefault(text, f"_formula_{len(formulas) + 1}")) for text in texts]
            values = dict(trace.statics)
            if interface.is_complete:
                chosen = [s.carried(values[s.declared.name]) for s in self.statics]
                key = (tuple(value) if isinstance(value, list) else value for value in chosen)
                self.table[*key, *(t.source in values for t in self.optional)] = names
            else:
                condition = self._condition(interface, values, programs[0], leaves)
                self.choices.append((condition, dict(zip(modes, names, strict=True))))
        self.formulas = {name: body for body, name in formulas.items()}
        nodes = [node for body in formulas for node in ast.walk(ast.parse("\n".join(body)))]
        self._called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
        stored = {dtype for row in rows for dtype in row.values()}
        self.has_bfloat16 = (
            dtypes.bfloat16 in stored
            or interface.has_float8
            or any(isinstance(node, ast.Constant) and node.value == "bfloat16" for node in nodes)
        )

    def _condition(
        self, interface: Interface, values: Mapping[str, object], program: Program, leaves: Mapping[str, str]
    ) -> str:
        free = open_attributes(program)
        tests: list[str] = []
        for attr in interface.attributes:
            if attr.declared.name in free or len(attr.choices) == 1:
                continue
            name = self.names[attr.name]
            carried = attr.carried(values[attr.declared.name])
            value = python_text.one_line(carried)
            if attr.is_list:
                name = f"list({name} or ())"
            elif None in attr.choices:
                name = f'({name} or "")'
            if attr.kind == "Float":
                tests.append(f"np.float32({name}) == np.float32({value})")
            elif isinstance(carried, bool):
                tests.append(name if carried else f"not {name}")
            else:
                tests.append(f"{name} == {value}")
        tests += [f"{self.names[t.name]} is {'' if t.source in values else 'not '}None" for t in self.optional]
        for tensor, rank in zip(program.inputs, program.ranks or (), strict=False):
            tests.append(f"np.ndim({leaves[tensor.name]}) == {rank}")
        printer = NumpyPrinter(leaves, replace(program, assumptions=()))
        tests += [f"{printer.length(size)} >= 0" for size in program.assumptions]
        return " and ".join([*tests, *map(printer.inline, program.premises)]) or "True"

    def uses(self, function: str) -> bool:
        return function in self._called
