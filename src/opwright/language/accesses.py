"""How a function's bytecode uses its variables: `cfg.model["eps"]` reads that one item of `cfg`, and no other."""

import dis
import functools
import operator
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_CONSTANT_LOADS = ("LOAD_CONST", "LOAD_SMALL_INT")
_SKIPPED = ("EXTENDED_ARG", "PUSH_NULL", "PRECALL", "NOP")


class Access(NamedTuple):
    """A variable, and the attributes, constant items and lengths that are taken of it one after another."""

    variable: str
    is_global: bool
    steps: tuple[Callable[[Any], Any], ...]


@functools.lru_cache(maxsize=1024)
def accesses(code: types.CodeType) -> tuple[Access, ...]:
    """The accesses that `code` and the functions that it defines make, each once."""
    found: dict[object, Access] = {}
    for each in nested(code):
        instructions = [step for step in dis.get_instructions(each) if step.opname not in _SKIPPED]
        for access in _accesses(instructions):
            found[repr(access)] = access
    return tuple(found.values())


@functools.lru_cache(maxsize=1024)
def imports(code: types.CodeType) -> frozenset[str]:
    steps = (step for each in nested(code) for step in dis.get_instructions(each))
    return frozenset(step.argval for step in steps if step.opname == "IMPORT_NAME")


def nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested(constant)


def _accesses(instructions: Sequence[dis.Instruction]) -> Iterator[Access]:
    for place, load in enumerate(instructions):
        is_global = load.opname in _GLOBAL_LOADS
        if not (is_global or "LOAD_FAST" in load.opname or load.opname.endswith("DEREF")):
            continue
        *others, variable = load.argval if isinstance(load.argval, tuple) else [load.argval]
        if load.opname.startswith(("STORE_DEREF", "DELETE")):
            continue
        yield from (Access(other, False, ()) for other in others)
        steps, end = _steps(instructions, place + 1)
        before, after = instructions[place - 1], instructions[end]
        if before.opname in _GLOBAL_LOADS and before.argval == "len" and (after.opname, after.arg) == ("CALL", 1):
            steps.append(len)
        if after.opname != "STORE_ATTR":
            yield Access(variable, is_global, tuple(steps))


def _steps(instructions: Sequence[dis.Instruction], place: int) -> tuple[list[Callable[[Any], Any]], int]:
    """The attributes and constant items that are taken from `place` on, and the place after them."""
    steps: list[Callable[[Any], Any]] = []
    while True:
        first = instructions[place]
        if first.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            steps.append(operator.attrgetter(first.argval))
            place += 1
        elif first.opname in _CONSTANT_LOADS and _is_subscript(instructions[place + 1]):
            steps.append(operator.itemgetter(first.argval))
            place += 2
        else:
            return steps, place


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or (step.opname, step.argrepr) == ("BINARY_OP", "[]")
