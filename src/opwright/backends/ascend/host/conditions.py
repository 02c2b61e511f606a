"""How the host tells which variant serves a call, and the words for that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from opwright.backends.ascend import cpp
from opwright.backends.ascend.host.numbers import among_modes, premise
from opwright.backends.ascend.host.ranked_shapes import RankedShapes
from opwright.backends.ascend.host.shapes import Members
from opwright.backends.ascend.interface import Interface
from opwright.backends.ascend.traces import Trace, open_attributes
from opwright.ir.lengths import lengths_in
from opwright.ir.program import Program
from opwright.ir.symbols import lengths_of
from opwright.ir.text import text


class Described(NamedTuple):
    name: str
    condition: str
    meaning: str


def of_values(interface: Interface, traces: Sequence[Trace]) -> Described:
    """Where every choice of the attributes has a trace. Those that do not matter are left out."""
    cases = [dict(trace.statics) for trace in traces]
    given = {tensor: tensor.source not in cases[0] for tensor in interface.inputs if tensor.is_optional}
    settings = [setting for setting in interface.attributes if setting.choices]
    for setting in list(settings):
        own = setting.declared.name
        if all(case | {own: value} in cases for case in cases for value in setting.choices):
            settings.remove(setting)
    rows = list(dict.fromkeys(tuple((s, case[s.declared.name]) for s in settings) for case in cases))
    words = [s.name if value is True else str(value) for s, value in rows[0] if value is not False]
    words += [f"without_{tensor.name}" for tensor, is_given in given.items() if not is_given]
    presence = [f"{'!' * (not is_given)}call.{tensor.variable}.isGiven" for tensor, is_given in given.items()]
    modes = _modes(interface, traces[0])
    tests = [[*(setting.test(value) for setting, value in row), *presence, *modes] for row in rows]
    told = [f"with{'out' * (not is_given)} {tensor.name}" for tensor, is_given in given.items()]
    return Described(
        cpp.snake(cpp.camel("_".join(words)))[:40].upper() if words else "",
        _any_of(tests),
        "; ".join(", ".join([*(f"{setting.name}={value!r}" for setting, value in row), *told]) for row in rows),
    )


def of_calls(interface: Interface, traces: Sequence[Trace], members: Members) -> Described:
    """Where each trace was made for a call."""
    tests, meanings = [], []
    for trace in traces:
        program = interface.program(interface.rows_of(trace)[0], trace)
        own = _tests(interface, trace, program, members)
        tests.append([*_modes(interface, trace), *(test for test, _ in own)])
        meanings.append(", ".join(dict.fromkeys(words for _, words in own if words)))
    return Described("", _any_of(tests), "; ".join(dict.fromkeys(filter(None, meanings))))


def _tests(interface: Interface, trace: Trace, program: Program, members: Members) -> list[tuple[str, str]]:
    """Each with its words. The ranks come before the lengths that they make safe to read."""
    values, free, found = dict(trace.statics), open_attributes(program), []
    for setting in interface.attributes:
        own = setting.declared.name
        if own not in free and len(setting.choices) != 1:
            found.append((setting.test(values[own]), f"{setting.name}={values[own]!r}"))
    found += [(premise(condition, interface), text(condition)) for condition in program.premises]
    tensors = {tensor.source: tensor for tensor in interface.inputs}
    for tensor in (tensor for tensor in interface.inputs if tensor.is_optional):
        is_given = tensor.source not in values
        found.append((f"{'!' * (not is_given)}call.{tensor.variable}.isGiven", f"no {tensor.name}" * (not is_given)))
    if program.ranks is None:
        return found
    for tensor, rank in zip((tensors[each.name] for each in program.inputs), program.ranks, strict=True):
        found.append((f"call.{tensor.variable}.dims.size() == {rank}", f"{tensor.name} of rank {rank}"))
    shapes = RankedShapes(interface, members, program, lengths_in(replace(program, assumptions=())))
    left = dict.fromkeys(program.assumptions)
    for each, rank in zip(program.inputs, program.ranks, strict=True):
        positive = [length - 1 for length in lengths_of(frozenset({each.name}), rank)]
        if rank and left.keys() >= {*positive}:
            found.append((f"Count(call.{tensors[each.name].variable}) > 0", "no empty input"))
            left = {size: None for size in left if size not in positive or -size in left}
    for size in list(left):
        if size in left:
            relation = shapes.relation(size, is_exact=-size in left)
            found.append((relation, relation.replace("call.", "")))
            left.pop(-size, None)
    return found


def _modes(interface: Interface, trace: Trace) -> list[str]:
    if len(trace.modes) == len(interface.rows):
        return []
    return [among_modes(trace.modes)]


def _any_of(alternatives: Sequence[Sequence[str]]) -> str:
    """What they share is tested once, if it comes first."""
    rows = [list(row) for row in dict.fromkeys(map(tuple, alternatives))]
    shared = []
    while all(rows) and len({row[0] for row in rows}) == 1:
        shared.append(rows[0][0])
        rows = [row[1:] for row in rows]
    if not all(rows):
        return " && ".join(shared)
    either = " || ".join(("({})" if len(row) > 1 else "{}").format(" && ".join(row)) for row in rows)
    return " && ".join([*shared, f"({either})"]) if shared else either
