"""How the host tells which variant serves a call, and the words for that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from opwright.backends.ascend import cpp
from opwright.backends.ascend.host.numbers import among_modes, premise
from opwright.backends.ascend.host.ranked_shapes import RankedShapes
from opwright.backends.ascend.host.shapes import CallMembers
from opwright.backends.ascend.interface import Interface, Tensor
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
    """Describes a variant by the values of its attributes. Those that make no difference are left out.

    This needs an interface in which every choice of the attributes has a trace.
    """
    cases = [dict(trace.statics) for trace in traces]
    given = {tensor: tensor.source not in cases[0] for tensor in interface.inputs if tensor.is_optional}
    attrs = [attr for attr in interface.attributes if attr.choices]
    for attr in list(attrs):
        own = attr.declared.name
        if all(case | {own: value} in cases for case in cases for value in attr.choices):
            attrs.remove(attr)
    rows = list(dict.fromkeys(tuple((s, case[s.declared.name]) for s in attrs) for case in cases))
    words = [s.name if value is True else str(value) for s, value in rows[0] if value is not False]
    words += [f"without_{tensor.name}" for tensor, is_given in given.items() if not is_given]
    presence = [_presence_test(tensor, is_given) for tensor, is_given in given.items()]
    modes = _dtype_tests(interface, traces[0])
    tests = [[*(attr.test(value) for attr, value in row), *presence, *modes] for row in rows]
    told = [f"{'with' if is_given else 'without'} {tensor.name}" for tensor, is_given in given.items()]
    name = cpp.snake(cpp.camel("_".join(words)))[:40].upper() if words else ""
    meanings = (", ".join([*(f"{attr.name}={value!r}" for attr, value in row), *told]) for row in rows)
    return Described(name, _any_of(tests), "; ".join(meanings))


def of_calls(interface: Interface, traces: Sequence[Trace], members: CallMembers) -> Described:
    """Describes a variant whose traces were each made for a call."""
    tests = []
    meanings = []
    for trace in traces:
        program = interface.first_program(trace)
        own = _tests(interface, trace, program, members)
        tests.append([*_dtype_tests(interface, trace), *(test for test, _ in own)])
        meanings.append(", ".join(dict.fromkeys(words for _, words in own if words)))
    return Described("", _any_of(tests), "; ".join(dict.fromkeys(filter(None, meanings))))


def _tests(interface: Interface, trace: Trace, program: Program, members: CallMembers) -> list[tuple[str, str]]:
    """The host's tests for a trace, each with its meaning. Ranks come before the lengths that they make readable."""
    values = dict(trace.statics)
    free = open_attributes(program)
    found = []
    for attr in interface.attributes:
        own = attr.declared.name
        if own not in free and len(attr.choices) != 1:
            found.append((attr.test(values[own]), f"{attr.name}={values[own]!r}"))
    found += [(premise(condition, interface), text(condition)) for condition in program.premises]
    tensors = {tensor.source: tensor for tensor in interface.inputs}
    for tensor in interface.inputs:
        if tensor.is_optional:
            is_given = tensor.source not in values
            found.append((_presence_test(tensor, is_given), "" if is_given else f"no {tensor.name}"))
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


def _presence_test(tensor: Tensor, is_given: bool) -> str:
    test = f"call.{tensor.variable}.isGiven"
    return test if is_given else f"!{test}"


def _dtype_tests(interface: Interface, trace: Trace) -> list[str]:
    if len(trace.modes) == len(interface.rows):
        return []
    return [among_modes(trace.modes)]


def _any_of(alternatives: Sequence[Sequence[str]]) -> str:
    """The test that all conditions of some alternative hold. Leading conditions that all share are tested once."""
    rows = [list(row) for row in dict.fromkeys(map(tuple, alternatives))]
    shared = []
    while all(rows) and len({row[0] for row in rows}) == 1:
        shared.append(rows[0][0])
        rows = [row[1:] for row in rows]
    if not all(rows):
        return " && ".join(shared)
    either = " || ".join(f"({' && '.join(row)})" if len(row) > 1 else row[0] for row in rows)
    return " && ".join([*shared, f"({either})"]) if shared else either
