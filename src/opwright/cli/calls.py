"""The calls and the golden that a command's words name."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from opwright.check import goldens
from opwright.check.cases import Case, Given, members_of, parse_given
from opwright.check.subjects import Subject
from opwright.cli import files, operators, settings
from opwright.errors import ArgumentError
from opwright.sim.definition import Expected, parameter_of


def one_case(subject: Subject, words: Sequence[str], attributes: Mapping[str, Any], guard: files.Guard) -> Case:
    names = [*subject.inputs, *subject.outputs] if subject.takes_layouts else subject.inputs
    texts: dict[str, str] = {}
    for name, text in settings.pairs(words, dict.fromkeys(names), "an input", subject.op_type).items():
        if name in subject.lists and text.isdecimal():
            raise ArgumentError(f"{name} is {text}. Give its members, as {name}=float32:8,float32:8.")
        if name not in subject.lists and re.fullmatch(r"\w+:[\dx]+(,\w+:[\dx]+)+", text):
            raise ArgumentError(
                f"{name} is {text}, which is a list, but {subject.op_type} takes one tensor there. "
                "Give one, or annotate that parameter as a list of tensors."
            )
        texts |= members_of(name, text) if name in subject.lists else {name: text}
    numbers = {name: value for name, text in texts.items() if isinstance(value := settings.typed(float, text), float)}
    inputs = {}
    for name in (name for name in texts if name not in numbers):
        if (given := parse_given(name, texts[name])) is None:
            array = files.read_tensor(name, texts[name], guard)
            given = Given(array.dtype.newbyteorder("="), array.shape, stored=(texts[name], array))
        inputs[name] = given
    outputs = {n: Expected(g.dtype, g.shape) for n, g in inputs.items() if parameter_of(n) not in subject.inputs}
    types = {parameter_of(name): given.dtype for name, given in inputs.items() if name not in outputs}
    row = subject.row_with(types) or subject.rows[0]
    for name, value in numbers.items():
        if name not in row:
            raise ArgumentError(f"{name} is {texts[name]}. Give a file or DTYPE:SHAPE for it.")
        inputs[name] = Given(row[name], (1,), "uniform", (value, value))
    ordered = {name: inputs[name] for own in subject.inputs for name in texts if parameter_of(name) == own}
    return Case("the given call", ordered, attributes, outputs=outputs)


def golden_of(spelling: str, subject: Subject, guard: files.Guard) -> goldens.Golden:
    if goldens.is_of_a_library(spelling):
        return goldens.LibraryGolden(spelling, subject.defaults)
    file, _, name = spelling.partition(".py:")
    module = operators.module_in(Path(f"{file}.py" if name else file), "the golden's file", guard)
    beside = Path(str(module.__file__)).with_name("input.py")
    is_ttks = beside.is_file() and b"__input__" in beside.read_bytes()
    inputs = operators.module_in(beside, "the golden's file for inputs", guard) if is_ttks else None
    return goldens.find(module, name or None, subject.op_type, inputs)
